//! A room's deliberations in the ledger: one open at a time, and the last few that have ended.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Deliberation, End, Outcome, Refusal, Times};
use crate::Time;
use crate::ledger::{Key, Keyer, Kind, Ledger, Record, Slot};

/// How many of a room's deliberations can be read.
pub const KEPT: u64 = 20;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// One room's deliberations. In its methods, a `number` of `None` means the latest.
#[derive(Clone, Copy, Debug)]
pub struct Forum(Key);

/// What opens a deliberation. It is stored as given, so its texts must be masked by now.
#[derive(Clone, Copy)]
pub struct Proposal<'a> {
    pub opener: &'a str,
    pub question: &'a str,
    pub options: &'a [String],
    pub seats: &'a [String],
    /// The highest rank first.
    pub order: &'a [String],
    pub times: Times,
}

/// An event to announce to the operator.
#[derive(Debug, PartialEq)]
pub enum Notice {
    Opened(Deliberation),
    Ended(Deliberation),
}

impl Forum {
    pub fn new(keyer: &Keyer, room: &str) -> Self {
        Self(keyer.key([b"deliberation", room.as_bytes()]))
    }

    /// The scope whose ledger the other methods take.
    pub fn scope(self) -> Key {
        self.0
    }

    pub fn open(
        self,
        ledger: &mut Ledger<'_>,
        proposal: Proposal<'_>,
    ) -> Result<Deliberation, Refusal> {
        let Proposal { opener, question, options, seats, order, times } = proposal;
        if let Some(open) = self.read(ledger, None).filter(|latest| latest.end.is_none()) {
            let is_retry =
                open.opener == opener && open.question == question && open.options == options;
            return if is_retry { Ok(open) } else { Err(Refusal::Busy(open.number)) };
        }
        let (mut docket, now) = (self.docket(ledger), ledger.now());
        docket.latest += 1;
        let opened = Deliberation {
            number: docket.latest,
            opener: opener.to_owned(),
            question: question.to_owned(),
            options: options.to_vec(),
            seats: seats.to_vec(),
            order: order.to_vec(),
            opened: now,
            deadline: now + times.total,
            round: 1,
            round_ends: now + times.round.min(times.total),
            round_length: times.round,
            inputs: Vec::new(),
            end: None,
        };
        self.write_docket(ledger, docket);
        self.write(ledger, &opened);
        Ok(opened)
    }

    pub fn say(
        self,
        ledger: &mut Ledger<'_>,
        number: Option<u64>,
        agent: &str,
        (choice, text): (&str, &str),
    ) -> Result<Deliberation, Refusal> {
        let mut deliberation = self.read(ledger, number).ok_or(Refusal::NoSuch)?;
        deliberation.say(agent, choice, text, ledger.now())?;
        self.write(ledger, &deliberation);
        Ok(deliberation)
    }

    /// Ends the open deliberation, if any, with no decision.
    pub fn stop(self, ledger: &mut Ledger<'_>) {
        if let Some(mut open) = self.read(ledger, None).filter(|latest| latest.end.is_none()) {
            open.end = Some(End { at: ledger.now(), outcome: Outcome::Stopped });
            self.write(ledger, &open);
        }
    }

    /// The deliberation, brought up to the current time.
    pub fn read(self, ledger: &Ledger<'_>, number: Option<u64>) -> Option<Deliberation> {
        let number = number.unwrap_or_else(|| self.docket(ledger).latest);
        let mut found = ledger.get(self.slot(number)).filter(|found| found.number == number)?;
        found.catch_up(ledger.now());
        Some(found)
    }

    /// The newest first.
    pub fn list(self, ledger: &Ledger<'_>) -> Vec<Deliberation> {
        let kept = self.docket(ledger).kept().rev();
        kept.filter_map(|number| self.read(ledger, Some(number))).collect()
    }

    /// The starts and ends that have not been announced, in order. Only one caller gets each.
    pub fn take_notices(self, ledger: &mut Ledger<'_>) -> Vec<Notice> {
        let before = self.docket(ledger);
        let (mut docket, mut notices) = (before, Vec::new());
        for number in before.kept().filter(|number| *number > before.end_told) {
            let Some(deliberation) = self.read(ledger, Some(number)) else {
                docket.end_told = number;
                continue;
            };
            if number > docket.start_told {
                docket.start_told = number;
                notices.push(Notice::Opened(deliberation.clone()));
            }
            if deliberation.end.is_some() {
                docket.end_told = number;
                // Store the end, so that setting the clock back cannot reopen it.
                self.write(ledger, &deliberation);
                notices.push(Notice::Ended(deliberation));
            }
        }
        if docket != before {
            self.write_docket(ledger, docket);
        }
        notices
    }

    fn write(self, ledger: &mut Ledger<'_>, deliberation: &Deliberation) {
        ledger.put(self.slot(deliberation.number), deliberation, deliberation.deadline + KEPT_FOR);
    }

    /// The slots form a ring, so a new deliberation takes the place of the oldest.
    fn slot(self, number: u64) -> Slot<Deliberation> {
        let mut key = self.0;
        key.0[15] = (number % KEPT) as u8;
        key.into()
    }

    fn docket(self, ledger: &Ledger<'_>) -> Docket {
        ledger.get(Slot::from(self.0)).unwrap_or_default()
    }

    fn write_docket(self, ledger: &mut Ledger<'_>, docket: Docket) {
        ledger.put(Slot::from(self.0), &docket, Time(u64::MAX));
    }
}

/// A room's counters. They never expire, so that no number is used twice.
#[derive(Clone, Copy, Default, PartialEq, Deserialize, Serialize)]
struct Docket {
    latest: u64,
    start_told: u64,
    end_told: u64,
}

impl Docket {
    fn kept(self) -> RangeInclusive<u64> {
        self.latest.saturating_sub(KEPT) + 1..=self.latest
    }
}

impl Record for Docket {
    const KIND: Kind = Kind::Docket;
}

impl Record for Deliberation {
    const KIND: Kind = Kind::Deliberation;
}
