//! `chatter`: bots that go on answering each other while no person speaks.

use serde::{Deserialize, Serialize};

use super::outbound::Speaker;
use super::{ChatContext, include};
use crate::capped::push_capped;
use crate::conversation::scope::Digest;
use crate::ledger::{Kind, Ledger, Record, Slot};
use crate::{Action, Finding, RuleId, Time};

#[derive(Default, Deserialize, Serialize)]
pub(super) struct Chatter {
    /// Bot-to-bot replies since a person last spoke, oldest first.
    trades: Vec<BotReply>,
    closed_until: Time,
    /// Recent messages of outside bots, kept to recognise replies to them.
    overheard: Vec<Overheard>,
}

impl Record for Chatter {
    const KIND: Kind = Kind::Chatter;
}

/// One bot's message to another.
#[derive(Deserialize, Serialize)]
struct BotReply {
    at: Time,
    from: Digest,
    to: Digest,
}

#[derive(PartialEq, Deserialize, Serialize)]
pub(super) struct Overheard {
    /// The same for every agent that receives the message, unlike `id`.
    pub(super) identity: Digest,
    pub(super) id: Digest,
    pub(super) speaker: Digest,
}

/// The bot that wrote last in a Slack thread.
#[derive(Deserialize, Serialize)]
struct LastVoice(Digest);

impl Record for LastVoice {
    const KIND: Kind = Kind::LastVoice;
}

impl Chatter {
    pub(super) fn author_of(id: Digest, ledger: &Ledger<'_>) -> Option<Digest> {
        let chatter: Self = ledger.get(Slot::sole())?;
        chatter.overheard.iter().find(|message| message.id == id).map(|message| message.speaker)
    }

    pub(super) fn person_spoke(ledger: &mut Ledger<'_>) {
        if let Some(Self { overheard, .. }) = ledger.get(Slot::sole()) {
            ledger.update(Slot::sole(), &Self { overheard, ..Self::default() });
        }
    }
}

impl Speaker<'_> {
    pub(super) fn chatter(&self, ledger: &Ledger<'_>) -> Option<Finding> {
        let rule = Some(&self.context.policy.chatter).filter(|rule| rule.action != Action::Off)?;
        ledger.get(Slot::sole()).filter(|chatter: &Chatter| self.now < chatter.closed_until)?;
        // Only flag if we cannot see inbound messages, since a person may have spoken.
        let action = if self.intent.sender.sees_inbound { rule.action } else { Action::Flag };
        let reason =
            "Bots have only been answering each other here, so wait until a person writes.";
        Some(rule.answer.finding(RuleId::Chatter, action, reason))
    }
}

impl ChatContext<'_> {
    /// Records an outside bot's message. It counts once, however many agents receive it.
    pub(super) fn note_other_bot(
        &self,
        message: Overheard,
        thread: Digest,
        to: &[Digest],
        ledger: &mut Ledger<'_>,
    ) {
        if self.policy.chatter.action == Action::Off {
            return;
        }
        let mut chatter: Chatter = ledger.get(Slot::sole()).unwrap_or_default();
        let (speaker, known) = (message.speaker, &chatter.overheard);
        let is_new = message.identity == Digest::NONE
            || known.iter().all(|it| it.identity != message.identity);
        include(&mut chatter.overheard, message, OVERHEARD);
        ledger.keep(Slot::sole(), &chatter, ledger.now() + self.policy.chatter.window);
        if is_new {
            self.count_reply(speaker, thread, to, ledger);
        }
    }

    pub(super) fn count_reply(
        &self,
        from: Digest,
        thread: Digest,
        to: &[Digest],
        ledger: &mut Ledger<'_>,
    ) {
        let (rule, now) = (&self.policy.chatter, ledger.now());
        if rule.action == Action::Off {
            return;
        }
        // Where a thread is the only way to reply, it answers the other bot that wrote there last.
        let mut before = None;
        if self.scope.channel.quirks().replies_by_thread && thread != Digest::NONE {
            let slot = self.scope.slot([thread]);
            before = ledger.get(slot).map(|LastVoice(bot)| bot).filter(|bot| *bot != from);
            ledger.put(slot, &LastVoice(from), now + rule.window);
        }
        let Some(to) = to.first().copied().or(before) else { return };
        let mut chatter: Chatter = ledger.get(Slot::sole()).unwrap_or_default();
        let trades = &mut chatter.trades;
        trades.retain(|trade| now < trade.at + rule.window);
        let run = trades.iter().rev().take_while(|trade| (trade.from, trade.to) == (from, to));
        if now < chatter.closed_until || run.count() >= LONGEST_RUN {
            return;
        }
        push_capped(trades, BotReply { at: now, from, to }, rule.limit);

        // One bot writing to many, or many to one, is a broadcast and not a loop.
        let goes_both_ways = trades.iter().any(|trade| trade.from != from)
            && trades.iter().any(|trade| trade.to != to);
        if trades.len() >= rule.limit && goes_both_ways {
            trades.clear();
            chatter.closed_until = now + rule.window;
        }
        ledger.keep(Slot::sole(), &chatter, now + rule.window);
    }
}

/// Only this many messages in a row from one bot to another count as replies.
const LONGEST_RUN: usize = 3;
const OVERHEARD: usize = 64;
