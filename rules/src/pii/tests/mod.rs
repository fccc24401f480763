mod addresses;
mod languages;
mod national_ids;
mod numbers;
mod operator;
mod secrets;

use proptest::prelude::*;

use super::{AllowList, Hit, Kind, Patterns, Scanner, Secrets};
use crate::Credential;

/// Owns what a [`Scanner`] borrows.
#[derive(Default)]
struct Setup {
    unwanted: Vec<Kind>,
    secrets: Secrets,
    credentials: Vec<Credential>,
    patterns: Patterns,
    allow: AllowList,
}

impl Setup {
    fn scan(&self, text: &str) -> Vec<Hit> {
        let Self { unwanted, secrets, credentials, patterns, allow } = self;
        let wanted = &|kind| !unwanted.contains(&kind);
        Scanner { wanted, secrets, credentials, patterns, allow }.scan(text)
    }

    /// Checks that each text has exactly the hits that it shows in `«»`, and none once masked.
    #[track_caller]
    fn finds(&self, kind: Kind, cases: &[&str]) {
        for case in cases {
            let text = case.replace(['«', '»'], "");
            let hits = self.scan(&text);
            assert_eq!(replace(&text, &hits, |value| format!("«{value}»")), *case);
            assert!(hits.iter().all(|hit| hit.kind == kind), "{case}: {hits:?}");
            let masks: [fn(&str) -> String; 3] =
                [|_| "‹redacted›".into(), |_| "REDACTED".into(), |value| "X".repeat(value.len())];
            for masked in masks.map(|mask| replace(&text, &hits, mask)) {
                assert_eq!(self.scan(&masked), [], "{masked}");
            }
        }
    }
}

#[track_caller]
fn finds(kind: Kind, cases: &[&str]) {
    Setup::default().finds(kind, cases);
}

fn replace(text: &str, hits: &[Hit], with: impl Fn(&str) -> String) -> String {
    let mut replaced = text.to_owned();
    for Hit { range, .. } in hits.iter().rev() {
        replaced.replace_range(range.clone(), &with(&text[range.clone()]));
    }
    replaced
}

#[test]
fn only_wanted_kinds_are_found() {
    let setup = Setup { unwanted: vec![Kind::CreditCard], ..Setup::default() };
    setup.finds(Kind::Ssn, &["4111111111111111, «123-45-6789»"]);
}

#[test]
fn ordinary_chat_has_no_hits() {
    for line in include_str!("../../../../tests/samples/pii-negatives.jsonl").lines() {
        let sample: serde_json::Value = serde_json::from_str(line).unwrap();
        let text = sample["text"].as_str().unwrap();
        assert_eq!(Setup::default().scan(text), [], "{text}");
    }
}

const PIECES: &str = "(4111|4242424242424242|123-45-6789|[0-9４٤]{1,4}|card |ssn |tel |national id |\\||AB |%20|%C3%A9|%E2%80%8B\
    |NO9386011117947|a@b\\.cd|sk-|eyJ|[a-zA-Z0-9]{24}|://|-----BEGIN PRIVATE KEY-----\
    |[- .,:<@()+%\n\u{200b}]|.){0,40}";

proptest! {
    #[test]
    fn hits_are_ordered_slices_of_the_text(text in PIECES) {
        let mut end = 0;
        for Hit { range, .. } in Setup::default().scan(&text) {
            prop_assert!(end <= range.start && !range.is_empty());
            end = range.end;
            prop_assert!(text.get(range).is_some());
        }
    }
}
