//! `notice`: a runtime's own provider errors, stack traces and retry lines.
//!
//! `find` goes through a text, and asks `trace` and `statement` about each line. What they know is
//! in `data/notices.toml`. Repeats are dropped by the chat's locks, which go by a notice's gist.

mod find;
mod shapes;
mod statement;
#[cfg(test)]
mod tests;
mod trace;

use std::cell::LazyCell;
use std::ops::Range;

use self::find::{between, is_prose};
use self::statement::is_progress;
use super::code::quoted_in;
use super::{Context, Repair, masked};
use crate::pii::Secrets;
use crate::policy::{Notices, Pii};
use crate::{Act, Action, Credential, Message, Role, RuleId, Splice, Text, Verdict};

/// What was found in a message that is a notice, or holds one.
pub struct Notice {
    /// What all its repeats say. `None` if the message has more to say, such as an answer.
    pub(crate) gist: Option<String>,
    /// Whether the rule keeps it from this chat.
    pub is_withheld: bool,
    detail: Text,
}

impl Notice {
    /// The notice with no personal data of any kind. A long one loses its middle, since a trace
    /// gives its cause last.
    pub fn detail(&self, credentials: &[Credential], rules: &Pii, secrets: &Secrets) -> String {
        let mut detail = masked(&self.detail, credentials, rules, secrets).trim().to_owned();
        if detail.len() > 2 * DETAIL_END {
            let start = detail.floor_char_boundary(DETAIL_END);
            detail
                .replace_range(start..detail.ceil_char_boundary(detail.len() - DETAIL_END), " … ");
        }
        detail
    }

    /// The same for notices that differ only in numbers and ids. It is not masked.
    pub fn topic(&self) -> String {
        without_ids(self.detail.rendered().text())
    }
}

pub(super) fn check(
    repair: &mut Repair<'_>,
    rule: &Notices,
    context: Context<'_>,
    verdict: &mut Verdict,
) {
    let message = &*repair.message;
    if rule.action == Action::Off || repair.is_empty || !may_start_notice(message, context.earlier)
    {
        return;
    }
    let found = in_message(message);
    let Some((first, ranges)) = found.first() else { return };
    let (text, is_alone) = (&message.texts[*first], is_alone(message, &found));
    let rest = between(ranges, text.rendered().text().len()).filter(|gap| !gap.is_empty());
    let detail = edited(text, rest.map(|gap| Splice::new(gap, "\n")));

    let is_owners = |chat| context.operator.owns(message.channel, chat);
    let is_progress = ranges.iter().all(|it| is_progress(&text.rendered().text()[it.clone()]));
    let (action, reason) = match rule.action {
        Action::Redact if is_progress => (Action::Flag, KEPT),
        Action::Redact if is_owners(&message.chat) || is_owners(context.chat) => {
            (Action::Flag, KEPT)
        }
        Action::Redact => (Action::Redact, REPLACED),
        action => (action, HELD),
    };
    verdict.add(RuleId::Notice, action, reason);
    let gist = is_alone.then(|| match action {
        Action::Redact => rule.text.clone(),
        _ => without_ids(text.rendered().text()),
    });
    repair.notice = Some(Box::new(Notice { gist, is_withheld: action > Action::Flag, detail }));

    if action == Action::Redact {
        repair.is_empty = is_alone && rule.text.trim().is_empty();
        for (index, ranges) in found {
            let text = &mut repair.message.to_mut().texts[index];
            *text = replaced(text, &ranges, &rule.text);
        }
    }
}

/// A piece of a stream may go on with a sentence or with code, unless what came before is known.
fn may_start_notice(message: &Message, earlier: &str) -> bool {
    match message.act {
        Act::Append => earlier.is_empty() || earlier.ends_with('\n') && !earlier.contains("```"),
        act => act.speaks(),
    }
}

/// The notices in each text. Fields under other words are a report, as in a monitor's embed.
fn in_message(message: &Message) -> Vec<(usize, Vec<Range<usize>>)> {
    let mut found = Vec::new();
    for (index, text) in spoken(message) {
        let quoted = LazyCell::new(|| quoted_in(text));
        let ranges = find::notices(text.rendered().text(), |at| quoted.covers(at));
        if !ranges.is_empty() {
            found.push((index, ranges));
        } else if found.is_empty() {
            break;
        }
    }
    found
}

fn spoken(message: &Message) -> impl Iterator<Item = (usize, &Text)> {
    let texts = message.texts.iter().enumerate();
    texts.filter(|(_, text)| text.role.is_prose() && !text.raw().trim().is_empty())
}

fn is_alone(message: &Message, found: &[(usize, Vec<Range<usize>>)]) -> bool {
    let has_prose = |(index, ranges): &(usize, Vec<_>)| {
        let shown = message.texts[*index].rendered().text();
        between(ranges, shown.len()).any(|gap| is_prose(&shown[gap]))
    };
    matches!(message.act, Act::Send | Act::Edit)
        && message.media.is_empty()
        && message.texts.iter().all(|text| text.role != Role::Attachment)
        && spoken(message).count() == found.len()
        && !found.iter().any(has_prose)
}

/// Takes the notices out. `line` goes in the place of the last, unless an answer came after all.
fn replaced(text: &Text, notices: &[Range<usize>], line: &str) -> Text {
    let shown = text.rendered().text();
    let edits = notices.iter().enumerate().map(|(index, notice)| {
        let after = &shown[notice.end..];
        match index + 1 == notices.len() && !is_prose(after) {
            true if after.trim().is_empty() => Splice::new(notice.start..shown.len(), PLACE),
            true => Splice::new(notice.clone(), PLACE),
            false => {
                let next = notices.get(index + 1).map_or(shown.len(), |next| next.start);
                Splice::new(notice.start..next.min(shown.len() - after.trim_start().len()), "")
            }
        }
    });
    // An edit of what is shown may bring in no sign that the markup gives a meaning.
    let mut text = edited(text, edits);
    if let Some(at) = text.raw().rfind(PLACE) {
        text.edit(&[Splice::new(at..at + PLACE.len(), text.markup().write_text(line))]);
    }
    text
}

fn edited(text: &Text, shown: impl Iterator<Item = Splice>) -> Text {
    let mut edited = text.clone();
    edited.edit(&text.rendered().splices(text.raw(), &Vec::from_iter(shown)));
    edited
}

/// Its words, but for numbers and ids such as `req_kQzXw` and `deadbeef`.
fn without_ids(text: &str) -> String {
    let is_id = |word: &str| {
        word.contains(|c: char| c.is_ascii_digit())
            || word.split_once(['_', '-']).is_some_and(|(prefix, rest)| {
                !prefix.contains(char::is_uppercase) && rest.contains(char::is_uppercase)
            })
            || word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    Vec::from_iter(words.filter(|word| !word.is_empty() && !is_id(word))).join(" ")
}

/// A noncharacter, which no text holds.
const PLACE: &str = "\u{fdd0}";
/// How many bytes of each end of a long notice are kept.
const DETAIL_END: usize = 700;
const HELD: &str = "The message holds a runtime's own notice, so send it without that.";
const KEPT: &str = "It holds a runtime's own notice, which this chat may see once.";
const REPLACED: &str = "A runtime's own notice was kept out of this chat.";
