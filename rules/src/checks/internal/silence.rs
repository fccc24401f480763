//! Silence tokens, such as `NO_REPLY`.

use std::collections::BTreeMap;
use std::ops::Range;

use super::forms::FORMS;
use super::position::{is_sentence_start, last_line, lead_in, leads_up_to_a_name};
use super::shown::Shown;
use crate::Markup;

/// What to remove: the whole text if it only says to be silent, or else the tokens at its ends.
pub(super) fn silence_tokens(shown: &Shown<'_>, tokens: &[String]) -> Vec<Range<usize>> {
    let text = &*shown.text;
    let is_begun = || text.contains('_') && tokens.iter().any(|token| token.starts_with(text));
    let is_narrated = || !tokens.is_empty() && is_narration(text);
    let is_silent = is_only(text, tokens) || is_narrated() || shown.is_preview && is_begun();
    let (start, end) = match is_silent {
        true => (text.len(), text.len()),
        false => (answer_start(shown, tokens), answer_end(shown, tokens)),
    };
    [0..start, end.max(start)..text.len()].into_iter().filter(|cut| !cut.is_empty()).collect()
}

/// Whether `text` is nothing but tokens, in any punctuation, tags or JSON.
fn is_only(text: &str, tokens: &[String]) -> bool {
    let text = text.trim_matches(|c: char| is_blank(c) || c == '`');
    let json = text.strip_prefix("json").unwrap_or(text).trim_start();
    if json.starts_with('{') && is_envelope(json, tokens) {
        return true;
    }
    let is_tagged = text.starts_with('<') && text.len() < SHORT;
    is_row(text, tokens) || is_tagged && is_row(Markup::Html.read(text).text(), tokens)
}

fn is_row(text: &str, tokens: &[String]) -> bool {
    let mut rest = text.trim_start_matches(is_decoration);
    while let Some(after) = tokens.iter().find_map(|token| after_token(rest, token, text)) {
        rest = after.trim_start_matches(is_decoration);
        if rest.is_empty() {
            return true;
        }
    }
    false
}

/// What follows `token` at the start of `rest`, which is the end of `whole`.
fn after_token<'a>(rest: &'a str, token: &str, whole: &str) -> Option<&'a str> {
    let word = Some(token.trim_matches(is_decoration)).filter(|word| !word.is_empty())?;
    // A token with no underscore is an ordinary word, so it must match exactly.
    if !word.contains('_') {
        let is_written = || whole[..whole.floor_char_boundary(SHORT)].contains(token);
        return rest.strip_prefix(word).filter(|_| is_written());
    }
    match rest.split_at_checked(word.len()) {
        Some((start, after)) if start.eq_ignore_ascii_case(word) => Some(after),
        // An underscore may have been swallowed as markup, or written as a space.
        _ => word.split('_').try_fold(rest, |rest, part| rest.trim_start().strip_prefix(part)),
    }
}

/// `{"action": "NO_REPLY"}`, perhaps with a reason. An object with other fields is data.
fn is_envelope(json: &str, tokens: &[String]) -> bool {
    let is_token = |value: &String| is_row(value, tokens);
    // With one field, the quotes may be wrong or missing.
    let is_one_field = |(_, value)| !json.contains(',') && is_row(value, tokens);
    json.split_once(':').is_some_and(is_one_field)
        || json.len() < SHORT
            && serde_json::from_str::<BTreeMap<String, String>>(json).is_ok_and(|mut fields| {
                fields.retain(|key, _| key != "reason" && key != "type");
                !fields.is_empty() && fields.values().all(is_token)
            })
}

/// "(No reply)". Without brackets it may be an answer.
fn is_narration(text: &str) -> bool {
    let bare = text.trim_matches(|c: char| is_blank(c) || "*_~`.".contains(c));
    let words = bare.trim_matches(is_decoration);
    bare.starts_with(['(', '['])
        && bare.ends_with([')', ']'])
        && FORMS.narrations.iter().any(|narration| narration.eq_ignore_ascii_case(words))
}

/// Passes over the tokens that stand before a new sentence.
fn answer_start(shown: &Shown<'_>, tokens: &[String]) -> usize {
    let (text, mut start) = (&*shown.text, 0);
    let mut rest = text.trim_start();
    if rest.starts_with(['*', '[', '(', '{'])
        && let Some((_, answer)) = rest.split_once("\n\n").filter(|(it, _)| is_only(it, tokens))
    {
        rest = answer.trim_start();
        start = text.len() - rest.len();
    }
    while let Some(after) = listed(tokens).find_map(|token| rest.strip_prefix(token)) {
        rest = after.trim_start_matches(|c: char| is_blank(c) || c == '.');
        let gap = &after[..after.len() - rest.len()];
        let mut letters = rest.chars();
        let is_capital = letters.next().is_some_and(char::is_uppercase);
        let is_word = letters.next().is_some_and(|c| c.is_lowercase() || " '".contains(c));
        if gap.contains('\n') || is_capital && is_word {
            start = text.len() - rest.len();
        }
    }
    if start > 0 && shown.is_quoted(0) { 0 } else { start }
}

/// Where the tokens start that are appended to the text.
fn answer_end(shown: &Shown<'_>, tokens: &[String]) -> usize {
    let mut kept = &*shown.text;
    while let Some((before, after)) = last_token(kept, tokens) {
        let rest = before.trim_end_matches(['*', '_', '~', '[']);
        // After a colon the token is an example or an item of a list, so it stays.
        if shown.is_quoted(before.len()) || lead_in(rest).is_some() {
            return shown.text.len();
        }
        // The words that lead up to a name are known only in English.
        let is_named = || leads_up_to_a_name(rest) || !last_line(rest).is_ascii();
        if !is_sentence_start(rest) && (after.contains('.') || is_named()) {
            break;
        }
        kept = rest.trim_end().trim_end_matches(',');
    }
    kept.len()
}

/// What stands before and after a token that ends `text`.
fn last_token<'a>(text: &'a str, tokens: &[String]) -> Option<(&'a str, &'a str)> {
    let end = text.trim_end_matches(|c: char| is_blank(c) || "*_~.".contains(c));
    let bare = [Some(end), end.strip_suffix(']')].into_iter().flatten().find_map(|end| {
        let token = listed(tokens).find(|token| end.ends_with(token))?;
        Some((end.trim_end_matches(token), &text[end.len()..]))
    });
    bare.or_else(|| {
        let (before, line) =
            end.ends_with(['}', ')', '"']).then(|| end.split_at(line_start(end)))?;
        is_only(line, tokens).then_some((before, ""))
    })
}

fn line_start(text: &str) -> usize {
    text.rfind('\n').map_or(0, |at| at + 1)
}

fn listed(tokens: &[String]) -> impl Iterator<Item = &str> {
    tokens.iter().map(String::as_str).filter(|token| !token.is_empty())
}

fn is_decoration(c: char) -> bool {
    !c.is_alphanumeric() && !"?？".contains(c)
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// A longer text is not parsed as a wrapper around a token.
const SHORT: usize = 300;
