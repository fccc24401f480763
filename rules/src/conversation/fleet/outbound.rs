//! Applies the fleet's rules to a send, and records its outcome in the chat's log.

use super::chatter::Chatter;
use super::history::{AuthorKind, Said};
use super::log::{Line, Log, Remark, Speech};
use super::markers::{Marker, Utterance};
use super::roster::Roster;
use super::words::mentions;
use super::{AGENTS, ChatContext, Delay, include};
use crate::conversation::Intent;
use crate::conversation::handle::Posted;
use crate::conversation::scope::Digest;
use crate::ledger::Ledger;
use crate::{Finding, Receipt, Text, Time};

/// One agent's send, as the fleet's rules see it.
pub(in crate::conversation) struct Speaker<'a> {
    pub(super) intent: &'a Intent<'a>,
    pub(super) context: ChatContext<'a>,

    pub(super) owner: u64,

    pub(super) agent: Digest,
    pub(super) thread: Digest,
    reply_to: Option<&'a str>,
    pub(super) now: Time,
}

impl<'a> Speaker<'a> {
    /// `thread` and `reply_to` are real ids.
    pub(in crate::conversation) fn new(
        intent: &'a Intent<'a>,
        (thread, reply_to): (Option<&str>, Option<&'a str>),
        now: Time,
    ) -> Self {
        let Intent { scope, sender, policy, .. } = intent;
        let (context, thread) =
            (ChatContext::new(scope, policy, sender.book), scope.thread(thread));
        Self { intent, context, owner: sender.id, agent: intent.agent, thread, reply_to, now }
    }

    /// The findings of `chatter`, `markers`, `stale_reply` and `turn`.
    pub(in crate::conversation) fn objections(
        &self,
        ledger: &mut Ledger<'_>,
        may_wait: bool,
    ) -> Result<Vec<Finding>, Delay> {
        let mut findings = Vec::from_iter(self.chatter(ledger));
        if !self.context.is_logged() {
            return Ok(findings);
        }
        let (mut log, to) = (Log::read(ledger), self.addressees(ledger));
        findings.extend(self.markers(&log, &self.utterance(&log, &to)));
        findings.extend(self.stale_reply(&log));

        let is_stopped = |all: &[Finding]| self.context.policy.withholds_any(all);
        let turn = if is_stopped(&findings) { Ok(None) } else { self.turn(&mut log, may_wait) };
        let findings = turn.map(|turn| findings.into_iter().chain(turn).collect::<Vec<_>>());
        if findings.as_deref().is_ok_and(is_stopped) {
            self.leave_queue(&mut log);
        }
        self.context.write(log, ledger);
        findings
    }

    /// Notes the send as under way, so that peers wait for its outcome.
    pub(in crate::conversation) fn begin(&self, deadline: Time, ledger: &mut Ledger<'_>) {
        if !self.context.is_logged() {
            return;
        }
        let (mut log, to) = (Log::read(ledger), self.addressees(ledger));
        let said = self.utterance(&log, &to);
        let remark = Remark {
            marker: said.marker,
            exchange: self.context.exchange(&said, &log, self.now),
            owner: Some(self.owner),
            busy_until: Some(deadline),
            answers: self.answered(&log),
        };
        self.leave_queue(&mut log);
        log.push(Line {
            serial: log.next,
            at: self.now,
            written: None,
            ids: Vec::new(),
            thread: self.thread,
            other_threads: Vec::new(),
            words: self.intent.fingerprint.words_digest,
            speaker: self.agent,
            to,
            handed: Vec::new(),
            speech: Speech::Bot(remark),
        });
        self.context.write(log, ledger);
    }

    /// Records the outcome. A send with no receipt frees its turn: two answers beat none.
    pub(in crate::conversation) fn end(
        &self,
        receipt: Option<&Receipt>,
        other_parts: &[String],
        ledger: &mut Ledger<'_>,
    ) {
        let (context, message) = (&self.context, self.intent.message);
        if let Some(receipt) = receipt {
            context.count_reply(self.agent, self.thread, &self.addressees(ledger), ledger);
            // In a chat with no log, register a bot only once it replies or mentions someone.
            let is_social =
                || self.reply_to.is_some() || self.texts().any(|it| it.raw().contains('@'));
            if let Some(author) =
                receipt.author.as_ref().filter(|_| context.is_logged() || is_social())
            {
                context.register(author, Some(self.agent), ledger);
            }
        }
        if !context.is_logged() {
            return;
        }

        let mut log = Log::read(ledger);
        let Some(index) = log.lines.iter().position(|line| line.owner() == Some(self.owner)) else {
            return;
        };
        let line = &mut log.lines[index];
        if let (Some(Receipt { message_id, .. }), Speech::Bot(remark)) = (receipt, &mut line.speech)
        {
            remark.busy_until = None;
            for id in other_parts.iter().chain(message_id) {
                include(&mut line.ids, context.scope.message_id(id), AGENTS);
            }
            line.other_threads.extend(message_id.iter().map(|id| context.scope.thread(Some(id))));
            let mask = |id: &String| context.book.mask(id, &message.credentials, context.policy);
            let said = || Said {
                time: line.at,
                voice: AuthorKind::Agent,
                author: self.intent.sender.note.agent.clone(),
                id: message_id.clone(),
                thread: message.thread.as_ref().map(mask),
                text: self.masked_text(),
            };
            context.keep(line, said, ledger);
        } else {
            log.lines.remove(index);
            log.released = self.now;
        }
        context.write(log, ledger);
    }

    /// Updates the history after an edit, since a streamed answer starts as a few words.
    pub(in crate::conversation) fn note_edit(&self, id: &str, ledger: &mut Ledger<'_>) {
        let log = self.context.room.map(|_| Log::read(ledger)).unwrap_or_default();
        if let Some(line) = log.with_id(self.context.scope.message_id(id))
            && let Some(said) = ledger.get(line.text_slot())
            && self.texts().next().is_some()
        {
            self.context.keep(line, || Said { text: self.masked_text(), ..said }, ledger);
        }
    }

    /// Removes deleted messages from the history. The turn stays taken, since a runtime may delete
    /// a preview and then send the final text.
    pub(in crate::conversation) fn note_delete(&self, ids: &[String], ledger: &mut Ledger<'_>) {
        let log = self.context.room.map(|_| Log::read(ledger)).unwrap_or_default();
        for line in ids.iter().filter_map(|id| log.with_id(self.context.scope.message_id(id))) {
            self.context.unsay(line, ledger);
        }
    }

    pub(super) fn quoted<'l>(&self, log: &'l Log) -> Option<&'l Line> {
        log.with_id(self.context.scope.message_id(self.reply_to?))
    }

    fn utterance<'l>(&self, log: &'l Log, to: &'l [Digest]) -> Utterance<'l> {
        let marker = self.texts().find_map(Marker::of);
        Utterance { speaker: self.agent, marker, quoted: self.quoted(log), thread: self.thread, to }
    }

    /// The other bots that it replies to or mentions.
    fn addressees(&self, ledger: &Ledger<'_>) -> Vec<Digest> {
        let mut bots = Vec::from_iter(self.reply_to.and_then(|id| self.author_of(id, ledger)));
        let names: Vec<&str> = self.texts().flat_map(mentions).take(AGENTS).collect();
        if !names.is_empty() {
            let roster = Roster::read(ledger);
            bots.extend(names.iter().flat_map(|it| self.context.bots_called(it, false, &roster)));
        }
        bots.retain(|bot| *bot != self.agent);
        bots.truncate(AGENTS);
        bots
    }

    /// `None` for a person's message, and for one that is not remembered.
    fn author_of(&self, id: &str, ledger: &Ledger<'_>) -> Option<Digest> {
        let ours = ledger.get::<Posted>(self.context.scope.of_message(id)).and_then(|posted| {
            let lock = ledger.get(posted.content_key.lock).unwrap_or_default();
            let copy = lock.0.iter().find(|copy| copy.owner == posted.owner);
            let other_account = Some(posted.account).filter(|it| *it != self.intent.account());
            copy.map(|copy| copy.agent).or(other_account)
        });
        ours.or(Chatter::author_of(self.context.scope.message_id(id), ledger))
    }

    fn texts(&self) -> impl Iterator<Item = &'a Text> {
        self.intent.message.texts.iter().filter(|text| text.role.is_prose())
    }

    fn masked_text(&self) -> String {
        let credentials = &self.intent.message.credentials;
        Vec::from_iter(self.texts().map(|text| self.context.masked(text, credentials))).join("\n")
    }
}
