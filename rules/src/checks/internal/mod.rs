//! `internal`: what a model meant for its runtime and not for the chat.
//!
//! People also talk about these things, so where a token or a tag stands decides: a leak starts a
//! line or a sentence, and a mention sits inside one, or in code.

mod block;
mod forms;
mod marker;
mod payload;
mod position;
mod scan;
mod shown;
mod silence;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use self::scan::marked_text;
use self::shown::Shown;
use self::silence::silence_tokens;
use crate::message::apart_from_media;
use crate::policy::Internal;
use crate::{Act, Action, Message, Role, RuleId, Text, Verdict};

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

    let is_draft = message.act == Act::Draft;
    let prose = message.texts.iter().enumerate().filter(|(_, text)| text.role.is_prose());
    let mut stripped: Vec<_> = prose
        .filter_map(|(index, text)| Some((index, stripped(text, &rule.tokens, is_draft)?)))
        .collect();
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
            && marked_text(&Shown::new(&message.texts[*index], is_draft)).is_empty();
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
    if stripped(text, &rule.tokens, false).is_some() {
        verdict.add(RuleId::Internal, rule.action, HELD);
    }
}

fn stripped(text: &Text, tokens: &[String], is_draft: bool) -> Option<Text> {
    let without_silence = |shown: &Shown<'_>| shown.without(&silence_tokens(shown, tokens));
    let shown = Shown::new(text, is_draft);
    match shown.without(&marked_text(&shown)) {
        Some(rest) => without_silence(&Shown::new(&rest, is_draft)).or(Some(rest)),
        None => without_silence(&shown),
    }
}

const HELD: &str = "The message holds text that is meant for the runtime, so send it without that.";
