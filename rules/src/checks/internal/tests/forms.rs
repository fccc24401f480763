//! Every entry of `data/internal.toml`, however it is escaped.

use super::super::forms::FORMS;
use super::super::marker::Kind;
use super::*;

#[test]
fn every_form_leaves_the_answer() {
    assert!(FORMS.irregular.iter().all(|form| !form.examples.is_empty()));
    let examples = FORMS.irregular.iter().flat_map(|form| &form.examples);
    assert_left(
        examples.map(|raw| (raw, raw.find("https://").map_or("Six.", |address| &raw[address..]))),
    );
}

#[test]
fn every_tag_is_removed_and_can_be_talked_about() {
    for (kind, name) in
        FORMS.tags.iter().flat_map(|(kind, all)| all.iter().map(move |it| (kind, it)))
    {
        let raw = match kind {
            Kind::Answer => format!("<think>Hm</think><{name}>Six.</{name}>"),
            _ => format!("<{name}>\nBe brief.\n</{name}>\nSix."),
        };
        assert_left([(raw, "Six.")]);
        assert_kept([format!("It goes between <{name}> and </{name}>, as a rule.")]);
    }
}

#[test]
fn every_narration_is_silence_only_in_brackets() {
    for words in &FORMS.narrations {
        assert_left([(format!("({words})"), ""), (format!("*[{words}]*"), "")]);
        assert_kept([format!("{words}."), format!("Pat ({words})")]);
    }
}

#[test]
fn every_example_passes_in_a_code_block() {
    let examples = FORMS.irregular.iter().flat_map(|form| &form.examples);
    assert_kept(examples.map(|raw| format!("I got this.\n````\n{raw}\n````")));
}

#[test]
fn no_beginning_or_end_of_an_example_panics() {
    for raw in FORMS.irregular.iter().flat_map(|form| &form.examples) {
        for (at, _) in raw.char_indices() {
            for part in [&raw[..at], &raw[at..]] {
                assert!(strip(Plain, part).is_none_or(|left| left.len() < part.len()), "{part}");
            }
        }
    }
}
