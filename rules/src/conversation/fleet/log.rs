//! Who said what in a chat lately. It holds no text: `history` keeps that, in declared rooms only.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::ChatContext;
use super::history::Said;
use super::markers::Marker;
use crate::Time;
use crate::conversation::DAY;
use crate::conversation::scope::Digest;
use crate::ledger::{Kind, Ledger, Record, Slot};

/// It is stored as a [`Head`] and some [`Page`]s, so that a new line rewrites little.
#[derive(Default)]
pub(super) struct Log {
    /// Oldest first.
    pub(super) lines: Vec<Line>,
    /// The serial of the next line.
    pub(super) next: u64,
    /// When a send last failed, which puts its turn up for the taking again.
    pub(super) released: Time,
}

#[derive(Default, PartialEq, Deserialize, Serialize)]
struct Head {
    /// Version 1 kept all lines here.
    unpaged: Vec<Line>,
    next: u64,
    released: Time,
    /// The lines in their order, each by how far its serial is below `next`.
    ages: Vec<u64>,
}

impl Record for Head {
    const KIND: Kind = Kind::Log;
    const VERSION: u8 = 2;
}

/// Lines with neighbouring serials. Only those that the head lists count.
#[derive(Default, Deserialize, Serialize)]
pub(in crate::conversation) struct Page(Vec<Line>);

impl Record for Page {
    const KIND: Kind = Kind::LogPage;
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
        let head: Head = ledger.get(Slot::sole()).unwrap_or_default();
        let pages = pages(head.serials()).into_iter().filter_map(|page| ledger.get(page));
        let mut found: VecDeque<_> = pages.flat_map(|Page(lines)| lines).collect();
        let take = |serial| found.remove(found.iter().position(|line| line.serial == serial)?);
        let mut lines: Vec<_> = head.serials().filter_map(take).collect();
        lines.extend(head.unpaged);
        // A send that never reported back is not known to have been said.
        lines.retain(|line| line.busy_until().is_none_or(|until| until > ledger.now()));
        Self { lines, next: head.next, released: head.released }
    }

    pub(super) fn push(&mut self, line: Line) {
        self.next += 1;
        self.lines.push(line);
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

impl Head {
    fn serials(&self) -> impl Iterator<Item = u64> {
        self.ages.iter().map(|age| self.next.wrapping_sub(*age))
    }
}

impl Page {
    pub(in crate::conversation) fn has_sends_under_way(&self) -> bool {
        self.0.iter().any(|line| line.busy_until().is_some())
    }

    /// Forgets the sends under way whose owner `is_dead`, so that no peer waits for them.
    pub(in crate::conversation) fn abandon(&mut self, is_dead: impl Fn(u64) -> bool) {
        self.0.retain(|line| line.busy_until().is_none() || !line.owner().is_some_and(&is_dead));
    }
}

fn pages(serials: impl Iterator<Item = u64>) -> Vec<Slot<Page>> {
    let mut numbers: Vec<_> = serials.map(|serial| serial / LINES_A_PAGE).collect();
    numbers.sort_unstable();
    numbers.dedup();
    numbers.into_iter().map(Slot::numbered).collect()
}

impl ChatContext<'_> {
    /// Writes nothing that is unchanged, since each write wakes every held answer.
    pub(super) fn write(&self, mut log: Log, ledger: &mut Ledger<'_>) {
        // Old lines go a page at a time, so that the oldest page is not written again for each.
        let page = |line: &Line| line.serial / LINES_A_PAGE;
        let excess = &log.lines[..log.lines.len().saturating_sub(LINES - 1)];
        let old = excess.iter().rposition(|line| Some(page(line)) != excess.last().map(page));
        for line in log.lines.drain(..old.map_or(0, |last| last + 1)) {
            self.unsay(&line, ledger);
        }
        let Log { mut lines, next, released } = log;
        let ages = lines.iter().map(|line| next.wrapping_sub(line.serial)).collect();
        let (head, expires) =
            (Head { unpaged: Vec::new(), next, released, ages }, ledger.now() + DAY);
        let old: Head = ledger.get(Slot::sole()).unwrap_or_default();
        let mut unused = pages(old.serials());

        lines.sort_by_key(|line| line.serial);
        let (mut lines, mut here) = (lines.into_iter().peekable(), Page::default());
        while let Some(number) = lines.peek().map(page) {
            here.0.clear();
            here.0.extend(std::iter::from_fn(|| lines.next_if(|line| page(line) == number)));
            ledger.put_if_changed(Slot::numbered(number), &here, expires);
            unused.retain(|slot| *slot != Slot::numbered(number));
        }
        unused.into_iter().for_each(|slot| ledger.remove(slot));
        if head != old {
            ledger.put(Slot::sole(), &head, expires);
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
const LINES_A_PAGE: u64 = 4;
