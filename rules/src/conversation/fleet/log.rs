//! Who said what in a chat lately. It holds no text: `history` keeps that, in declared rooms only.

use serde::{Deserialize, Serialize};

use super::ChatContext;
use super::history::Said;
use super::markers::Marker;
use crate::Time;
use crate::conversation::DAY;
use crate::conversation::scope::Digest;
use crate::ledger::{Kind, Ledger, Record, Slot};

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub(in crate::conversation) struct Log {
    /// Oldest first.
    pub(super) lines: Vec<Line>,
    /// The serial of the next line.
    pub(super) next: u64,
    /// When a send last failed, which puts its turn up for the taking again.
    pub(super) released: Time,
}

impl Record for Log {
    const KIND: Kind = Kind::Log;
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Line {
    pub(super) serial: u64,
    /// When it was first seen.
    pub(super) at: Time,
    /// By the channel's clock. An agent's send has none.
    pub(super) written: Option<Time>,
    /// Several where each account is given its own.
    pub(super) ids: Vec<Digest>,
    pub(super) thread: Digest,
    /// The threads that it starts or loosely belongs to.
    pub(super) other_threads: Vec<Digest>,
    pub(super) words: Digest,
    pub(super) speaker: Digest,
    /// The bots that it mentions or replies to.
    pub(super) to: Vec<Digest>,
    /// The agents that have been handed it.
    pub(super) handed: Vec<Digest>,
    pub(super) speech: Speech,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) enum Speech {
    Person(Prompt),
    Bot(Remark),
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Prompt {
    pub(super) by_operator: bool,
    pub(super) is_emergency: bool,
    pub(super) specialists: Vec<Digest>,
    /// Answers that are held, in the order that they came.
    pub(super) waiting: Vec<Waiter>,
}

#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Waiter {
    pub(super) owner: u64,
    pub(super) agent: Digest,
    pub(super) rank: usize,
}

#[derive(Clone, Default, PartialEq, Deserialize, Serialize)]
pub(super) struct Remark {
    pub(super) marker: Option<Marker>,
    /// The serial of the request that opened its exchange.
    pub(super) exchange: Option<u64>,
    /// The request that sent it, if it went through us.
    pub(super) owner: Option<u64>,
    /// That request's deadline, while it is under way.
    pub(super) busy_until: Option<Time>,
    /// The serials of the person's messages that it answers.
    pub(super) answers: Vec<u64>,
}

impl Log {
    pub(super) fn read(ledger: &Ledger<'_>) -> Self {
        let mut log: Self = ledger.get(Slot::sole()).unwrap_or_default();
        // A send that never reported back is not known to have been said.
        log.lines.retain(|line| line.busy_until().is_none_or(|until| until > ledger.now()));
        log
    }

    pub(super) fn push(&mut self, line: Line) {
        self.next += 1;
        self.lines.push(line);
    }

    pub(in crate::conversation) fn has_sends_under_way(&self) -> bool {
        self.lines.iter().any(|line| line.busy_until().is_some())
    }

    /// Forgets the sends under way whose owner `is_dead`, so that no peer waits for them.
    pub(in crate::conversation) fn abandon(&mut self, is_dead: impl Fn(u64) -> bool) {
        self.lines
            .retain(|line| line.busy_until().is_none() || !line.owner().is_some_and(&is_dead));
    }

    pub(super) fn with_id(&self, id: Digest) -> Option<&Line> {
        self.lines.iter().rfind(|line| line.ids.contains(&id))
    }

    /// The person's messages in a thread, newest first.
    pub(super) fn prompts(&self, thread: Digest) -> impl Iterator<Item = (&Line, &Prompt)> {
        let lines = self.lines.iter().rev().filter(move |line| line.is_in(thread));
        lines.filter_map(|line| Some((line, line.prompt()?)))
    }
}

impl ChatContext<'_> {
    /// Writes nothing that is unchanged, since each write wakes every held answer.
    pub(super) fn write(&self, mut log: Log, ledger: &mut Ledger<'_>) {
        for line in log.lines.drain(..log.lines.len().saturating_sub(LINES)) {
            self.unsay(&line, ledger);
        }
        if ledger.get(Slot::sole()).as_ref() != Some(&log) {
            ledger.put(Slot::sole(), &log, ledger.now() + DAY);
        }
    }

    pub(super) fn unsay(&self, line: &Line, ledger: &mut Ledger<'_>) {
        if self.room.is_some() {
            ledger.remove::<Said>(line.text_slot());
        }
    }
}

impl Line {
    pub(super) fn is_in(&self, thread: Digest) -> bool {
        self.thread == thread || self.other_threads.contains(&thread)
    }

    pub(super) fn prompt(&self) -> Option<&Prompt> {
        match &self.speech {
            Speech::Person(prompt) => Some(prompt),
            Speech::Bot(_) => None,
        }
    }

    pub(super) fn remark(&self) -> Option<&Remark> {
        match &self.speech {
            Speech::Bot(remark) => Some(remark),
            Speech::Person(_) => None,
        }
    }

    pub(super) fn owner(&self) -> Option<u64> {
        self.remark()?.owner
    }

    pub(super) fn busy_until(&self) -> Option<Time> {
        self.remark()?.busy_until
    }

    pub(super) fn text_slot(&self) -> Slot<Said> {
        Slot::numbered(self.serial)
    }
}

/// The longest history that is given out, with some to spare for sends under way.
const LINES: usize = 64;
