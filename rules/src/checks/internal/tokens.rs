//! Silence tokens, such as `NO_REPLY`.

use std::ops::Range;

use super::position::{code_in, is_sentence_start};
use crate::{Markup, Text};

/// Finds a token that is the whole text, ignoring punctuation, or that is appended to it.
pub(super) fn silence_token(text: &Text, tokens: &[String]) -> Option<Range<usize>> {
    let shown = text.rendered().text();
    if shown.len() < SHORT && tokens.iter().any(|token| is_only(token, shown)) {
        return Some(0..shown.len());
    }
    let mut kept = shown;
    while let Some((before, after)) = last_token(kept, tokens) {
        if kept.len() == shown.len() && code_in(text).covers(before.len()) {
            return None;
        }
        let rest = before.trim_end_matches(['*', '_', '~', '[']);
        // After a colon the token is an example or an item of a list, so it stays.
        if rest.trim_end().ends_with(':') {
            return None;
        }
        if !is_sentence_start(rest) && (after.contains('.') || leads_up_to_a_name(rest)) {
            break;
        }
        kept = rest.trim_end().trim_end_matches(',');
    }
    (kept.len() < shown.len()).then_some(kept.len()..shown.len())
}

/// What stands before and after a token that ends `text`.
fn last_token<'a>(text: &'a str, tokens: &[String]) -> Option<(&'a str, &'a str)> {
    let end = text.trim_end_matches(|c: char| is_blank(c) || "*_~.".contains(c));
    let mut ends = [Some(end), end.strip_suffix(']')].into_iter().flatten();
    ends.find_map(|end| {
        let before = tokens
            .iter()
            .filter(|token| !token.is_empty())
            .find_map(|token| end.strip_suffix(token))?;
        Some((before, &text[end.len()..]))
    })
}

/// Whether the sentence is about the token, as in "just reply NO_REPLY".
fn leads_up_to_a_name(before: &str) -> bool {
    let before = &before[before.floor_char_boundary(before.len().saturating_sub(SENTENCE))..];
    let sentence = before.rsplit(['\n', '!', '?']).next().unwrap_or(before);
    let words = sentence.split_whitespace().rev().take(CUE_REACH);
    let is_cue = |word: &str| {
        word.contains(['_', ':']) || CUES.split(' ').any(|cue| cue.eq_ignore_ascii_case(word))
    };
    let is_joined = !sentence.ends_with(' ') || !sentence.is_ascii();
    is_joined || !sentence.contains(char::is_alphabetic) || words.into_iter().any(is_cue)
}

fn is_only(token: &str, shown: &str) -> bool {
    let bare = |text: &str| -> String {
        let is_decoration =
            |c: char| is_blank(c) || c.is_ascii_punctuation() && c != '?' || "“”‘’«»…".contains(c);
        text.trim_matches(is_decoration).chars().filter(|c| *c != '\\').collect()
    };
    let untagged = shown.starts_with('<').then(|| Markup::Html.read(shown));
    let (word, wanted) = (bare(untagged.as_ref().map_or(shown, |html| html.text())), bare(token));
    // A token with no underscore is an ordinary word, so it must match exactly. An underscore may
    // have been swallowed as markup.
    match token.contains('_') {
        true => word.eq_ignore_ascii_case(&wanted) || word == wanted.replace('_', ""),
        false => !word.is_empty() && word == wanted && shown.contains(token),
    }
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// A longer text cannot be just a token with punctuation around it.
const SHORT: usize = 120;
/// How many bytes are read before each token. It keeps the work linear.
const SENTENCE: usize = 512;
const CUE_REACH: usize = 2;
const CUES: &str = "a about and answer answered answers as be by called emit emits for get gets got in is \
    it just like literal means meaning named of on only or output outputs print prints printed replied \
    replies reply respond responds return returned returns said say says see send sends sent string than \
    the token to try type use uses using was with word write writes wrote";
