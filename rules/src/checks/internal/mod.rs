//! `internal`: what a model meant for its runtime and not for the chat.
//!
//! People also talk about these things, so where a token or a tag stands decides: a leak starts a
//! line or a sentence, and a mention sits inside one, or in code.

mod position;
mod tag;
mod tags;
#[cfg(test)]
mod tests;
mod tokens;

use std::borrow::Cow;
use std::ops::Range;

use self::tags::tagged_blocks;
use self::tokens::silence_token;
use crate::message::apart_from_media;
use crate::policy::Internal;
use crate::{Act, Action, Message, Role, RuleId, Splice, Text, Verdict};

/// Returns whether nothing is left of the message.
pub(super) fn check(
    message: &mut Cow<'_, Message>,
    rule: &Internal,
    verdict: &mut Verdict,
) -> bool {
    // A piece of a stream lacks the context to tell a leak from a mention.
    if rule.action == Action::Off || !matches!(message.act, Act::Send | Act::Edit | Act::Draft) {
        return false;
    }

    let prose = message.texts.iter().enumerate().filter(|(_, text)| text.role.is_prose());
    let mut stripped: Vec<_> =
        prose.filter_map(|(index, text)| Some((index, stripped(text, &rule.tokens)?))).collect();
    if stripped.is_empty() {
        return false;
    }
    if rule.action != Action::Strip {
        verdict.add(RuleId::Internal, rule.action, HELD);
        return false;
    }

    let is_blank = |text: &Text| text.rendered().text().trim().is_empty();
    let emptied =
        stripped.iter().filter(|(_, text)| is_blank(text) && text.role != Role::Caption).count();
    let has_blocks = message.texts.iter().any(|text| text.role == Role::Detail);
    let shown = apart_from_media(&message.texts, &message.media)
        .filter(|text| text.role != Role::Data)
        .count();
    let needs_body = message.channel.quirks().buttons_need_text;
    let lost_body =
        needs_body && stripped.iter().any(|(_, text)| text.role == Role::Body && is_blank(text));
    let is_empty = lost_body || emptied == shown && (has_blocks || message.media.is_empty());

    // A button or a field may really be labelled with a token's name, so keep those.

    stripped.retain(|(index, text)| {
        let is_label = text.role == Role::Detail
            && is_blank(text)
            && tagged_blocks(&message.texts[*index]).is_empty();
        is_empty || !is_label
    });
    if !stripped.is_empty() {
        let reason = if is_empty {
            "It was all internal text, so nothing was sent."
        } else {
            "Internal text was removed."
        };
        verdict.add(RuleId::Internal, Action::Strip, reason);
    }
    stripped.into_iter().for_each(|(index, text)| message.to_mut().texts[index] = text);
    is_empty
}

/// For a message that cannot be changed.
pub(super) fn check_tool(text: &Text, rule: &Internal, verdict: &mut Verdict) {
    if stripped(text, &rule.tokens).is_some() {
        verdict.add(RuleId::Internal, rule.action, HELD);
    }
}

fn stripped(text: &Text, tokens: &[String]) -> Option<Text> {
    let mut text = Cow::Borrowed(text);
    let blocks = tagged_blocks(&text);
    remove(&mut text, blocks);
    let token = silence_token(&text, tokens);
    remove(&mut text, token);
    match text {
        Cow::Owned(changed) => Some(changed),
        Cow::Borrowed(_) => None,
    }
}

fn remove(text: &mut Cow<'_, Text>, shown: impl IntoIterator<Item = Range<usize>>) {
    let edits: Vec<_> = shown.into_iter().map(|range| Splice::new(range, "")).collect();
    let splices = match &edits[..] {
        [] => return,
        [all] if all.range.len() == text.rendered().text().len() => {
            vec![Splice::new(0..text.raw().len(), "")]
        }
        edits => text.rendered().splices(text.raw(), edits),
    };
    text.to_mut().edit(&splices);
}

const HELD: &str = "The message holds text that is meant for the runtime, so send it without that.";
