//! `markers`: bots talk to each other in short, marked exchanges.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::ChatContext;
use super::log::{Line, Log, Remark};
use super::outbound::Speaker;
use crate::conversation::scope::Digest;
use crate::{Action, Finding, RuleId, Text, Time};

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize)]
pub(super) enum Marker {
    Request,
    Escalation,
    Ack,
}

impl Marker {
    /// The first marker in a text.
    pub(super) fn of(text: &Text) -> Option<Self> {
        let found = MARKERS.iter().filter_map(|(written, marker)| {
            // Unescaped, a marker's brackets or its underscore can read as markup.
            let at = text.rendered().text().find(written).or_else(|| text.raw().find(written));
            Some((at?, *marker))
        });
        found.min_by_key(|(at, _)| *at).map(|(_, marker)| marker)
    }
}

pub fn is_escalation(text: &Text) -> bool {
    Marker::of(text) == Some(Marker::Escalation)
}

/// What the `markers` rule needs to know of a bot's message.
pub(super) struct Utterance<'a> {
    pub(super) speaker: Digest,
    pub(super) marker: Option<Marker>,
    pub(super) quoted: Option<&'a Line>,
    pub(super) thread: Digest,
    pub(super) to: &'a [Digest],
}

impl Utterance<'_> {
    /// Whether it starts or continues the speaker's first answer to a person in its thread.
    fn is_first_answer(&self, log: &Log) -> bool {
        let Some((asked, _)) = log.prompts(self.thread).next() else { return false };
        let here = log.lines.iter().filter(|line| line.is_in(self.thread));
        let since = here.skip_while(|line| line.serial != asked.serial);
        let is_own = |line: &Line| line.speaker == self.speaker;
        since.skip_while(|line| !is_own(line)).all(is_own)
    }
}

impl Speaker<'_> {
    pub(super) fn markers(&self, log: &Log, said: &Utterance<'_>) -> Option<Finding> {
        let rule = &self.context.policy.markers;
        if rule.action == Action::Off || self.is_addressed_by_operator(log) {
            return None;
        }
        let reason = self.context.objection(self.context.parent(said, log, self.now)?, log)?;
        Some(rule.answer.finding(RuleId::Markers, rule.action, reason))
    }
}

impl ChatContext<'_> {
    /// The exchange that a message continues or opens, if it becomes the log's next line.
    pub(super) fn exchange(&self, said: &Utterance<'_>, log: &Log, now: Time) -> Option<u64> {
        let parent = self.parent(said, log, now).filter(|it| self.objection(it, log).is_none());
        let opens = matches!(said.marker, Some(Marker::Request | Marker::Escalation));
        parent.and_then(|parent| parent.exchange).or(opens.then_some(log.next))
    }

    /// Why `parent` may not be answered.
    fn objection(&self, parent: &Remark, log: &Log) -> Option<&'static str> {
        let remarks = log.lines.iter().filter_map(Line::remark);
        let length = remarks.filter(|remark| remark.exchange == parent.exchange).count();
        match parent.marker {
            Some(Marker::Ack) => Some("An acknowledgement ends an exchange, so do not answer it."),
            None => Some("That bot's message asks for nothing, so do not answer it."),
            Some(_) if length >= self.policy.markers.limit => {
                Some("This exchange has had all its messages, so leave it there.")
            }
            Some(_) => None,
        }
    }

    /// The other bot's message that this one answers.
    fn parent<'a>(&self, said: &Utterance<'a>, log: &'a Log, now: Time) -> Option<&'a Remark> {
        let by_others = |line: &&Line| line.speaker != said.speaker;
        if let Some(quoted) = said.quoted {
            return Some(quoted).filter(by_others)?.remark();
        }
        let here = || log.lines.iter().rev().filter(by_others).filter(|it| it.is_in(said.thread));
        let is_open = |remark: &&Remark| self.objection(remark, log).is_none();
        let is_request = matches!(said.marker, Some(Marker::Request | Marker::Escalation));

        // Telegram hides bots from each other, so there an answer cannot quote, and mentions instead.
        let recent = || here().take_while(|line| now < line.at + ANSWERED_WITHIN);
        let is_for_me = |line: &Line| line.to.contains(&said.speaker);
        let could_be_for_me = |line: &Line| line.to.is_empty() || is_for_me(line);
        let implied = if self.scope.channel.quirks().replies_by_thread
            && said.thread != Digest::NONE
        {
            let is_apart = |line: &Line| {
                let is_unmarked = line.remark().is_some_and(|remark| remark.marker.is_none());
                is_unmarked && !is_for_me(line) && !said.to.contains(&line.speaker)
            };
            here().next().filter(|line| !(is_apart(line) && said.is_first_answer(log)))
        } else if !said.to.is_empty() {
            let asks = |line: &Line| line.remark().is_some_and(|remark| remark.marker.is_some());
            let mut theirs = recent()
                .take_while(|line| line.remark().is_some())
                .filter(|line| said.to.contains(&line.speaker));
            theirs.find(|line| is_for_me(line) || line.to.is_empty() && asks(line))
        } else if said.marker == Some(Marker::Ack) {
            recent().find(|line| could_be_for_me(line) && line.remark().filter(is_open).is_some())
        } else {
            None
        };
        implied?.remark().filter(|remark| !is_request || is_open(remark))
    }
}

const MARKERS: [(&str, Marker); 4] = [
    ("[STATUS_REQUEST]", Marker::Request),
    ("[REVIEW_REQUEST]", Marker::Request),
    ("[ESCALATION_NOTICE]", Marker::Escalation),
    ("[ACK]", Marker::Ack),
];

/// After this long, only a message that quotes another is taken to answer it.
const ANSWERED_WITHIN: Duration = Duration::from_secs(5 * 60);
