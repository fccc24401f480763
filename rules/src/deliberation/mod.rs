//! Private deliberation: a room's agents settle a question outside the chat.
//!
//! Its state follows from its record and the time alone. So no host owns it, and every host that
//! reads it works out the same result.

mod forum;
mod notes;
#[cfg(test)]
mod tests;
mod words;

use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::forum::{Forum, KEPT, Notice, Proposal};
pub use self::words::{line, paragraphs};
use crate::Time;
use crate::time::duration;

/// An agent may speak once in each round.
pub const ROUNDS: u8 = 3;
/// The most agents that may speak in one deliberation.
pub const SPEAKERS: usize = 32;
const LONGEST: Duration = Duration::from_secs(60 * 60);

/// `deliberation` in the rule file.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Times {
    #[serde(deserialize_with = "within_reason")]
    pub round: Duration,
    #[serde(deserialize_with = "within_reason")]
    pub total: Duration,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Deliberation {
    /// Counts from 1 in each room.
    pub number: u64,
    pub opener: String,
    pub question: String,
    /// With none, any choice may be named.
    pub options: Vec<String>,
    /// The agents that a round waits for. If empty, any may speak, so each round runs its full
    /// time.
    pub seats: Vec<String>,
    order: Vec<String>,
    pub opened: Time,
    pub deadline: Time,
    pub round: u8,
    pub round_ends: Time,
    round_length: Duration,
    pub inputs: Vec<Input>,
    pub end: Option<End>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Input {
    pub agent: String,
    pub round: u8,
    pub at: Time,
    pub choice: String,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct End {
    pub at: Time,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Outcome {
    Agreed { choice: String },
    Ranked { choice: String, agent: String },
    NoInput,
    Stopped,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("This room has no such deliberation. List those that it has, or open one.")]
    NoSuch,
    #[error("Deliberation {0} is still open in this room. Take part in it, or wait for its end.")]
    Busy(u64),
    #[error("This deliberation has ended. Read its outcome.")]
    Ended,
    #[error("This agent has had its input in round {0}. Wait for the next round or for the end.")]
    HasSpoken(u8),
    #[error("The choice must be one of this deliberation's options. Show it to see them.")]
    NoOption,
    #[error("{SPEAKERS} agents have spoken, which is the most. Wait for the outcome.")]
    Crowded,
}

impl Deliberation {
    pub fn may_speak(&self, agent: &str) -> bool {
        self.end.is_none() && self.input_this_round(agent).is_none()
    }

    /// The members that have not spoken in this round.
    pub fn awaited(&self) -> impl Iterator<Item = &str> {
        self.seats.iter().map(String::as_str).filter(|agent| self.may_speak(agent))
    }

    /// Ended, where it is open here and another host heard the operator stop it.
    pub(crate) fn stopped_as(self, other: &Self) -> Option<Self> {
        let stop = other.end.clone().filter(|end| end.outcome == Outcome::Stopped)?;
        let is_same = (self.number, self.opened) == (other.number, other.opened);
        (is_same && self.end.is_none()).then_some(Self { end: Some(stop), ..self })
    }

    /// Each speaker's last input, by rank. Of equals, the one that spoke first comes first.
    pub fn positions(&self) -> Vec<&Input> {
        let mut positions: Vec<&Input> = Vec::new();
        for input in &self.inputs {
            match positions.iter_mut().find(|earlier| earlier.agent == input.agent) {
                Some(earlier) => *earlier = input,
                None => positions.push(input),
            }
        }
        let rank = |agent| self.order.iter().position(|ranked| ranked == agent);
        positions.sort_by_key(|input| rank(&input.agent).unwrap_or(usize::MAX));
        positions
    }

    /// The members that have not spoken at all.
    fn silent(&self) -> impl Iterator<Item = &str> {
        self.seats.iter().map(String::as_str).filter(|agent| !self.has_heard(agent))
    }

    fn say(&mut self, agent: &str, choice: &str, text: &str, now: Time) -> Result<(), Refusal> {
        let option = self.options.iter().find(|option| words::same(option, choice));
        let (is_offered, choice) = (option.is_some(), option.map_or(choice, String::as_str));
        match self.input_this_round(agent) {
            // A retry, by a caller that missed the answer.
            Some(input) if input.choice == choice && input.text == text => return Ok(()),
            _ if self.end.is_some() => return Err(Refusal::Ended),
            Some(_) => return Err(Refusal::HasSpoken(self.round)),
            None if !is_offered && !self.options.is_empty() => return Err(Refusal::NoOption),
            None if !self.has_heard(agent) && self.positions().len() >= SPEAKERS => {
                return Err(Refusal::Crowded);
            }
            None => {}
        }
        let (agent, choice, text) = (agent.to_owned(), choice.to_owned(), text.to_owned());
        self.inputs.push(Input { agent, round: self.round, at: now, choice, text });

        if self.seats.is_empty() {
            return Ok(());
        }
        if self.silent().next().is_none() && matches!(self.outcome(), Outcome::Agreed { .. }) {
            self.end = Some(End { at: now, outcome: self.outcome() });
        } else if self.awaited().next().is_none() {
            self.close_round(now);
        }
        Ok(())
    }

    /// Closes the rounds whose time is up, each as of the moment when it was.
    fn catch_up(&mut self, now: Time) {
        while self.end.is_none() && self.round_ends <= now {
            self.close_round(self.round_ends);
        }
    }

    fn close_round(&mut self, at: Time) {
        if self.round >= ROUNDS || at >= self.deadline {
            self.end = Some(End { at, outcome: self.outcome() });
        } else {
            self.round += 1;
            self.round_ends = (at + self.round_length).min(self.deadline);
        }
    }

    /// What wins if nothing more is said.
    fn outcome(&self) -> Outcome {
        let positions = self.positions();
        let Some(Input { agent, choice, .. }) = positions.first() else { return Outcome::NoInput };
        match positions.iter().all(|other| words::same(&other.choice, choice)) {
            true => Outcome::Agreed { choice: choice.clone() },
            false => Outcome::Ranked { choice: choice.clone(), agent: agent.clone() },
        }
    }

    fn has_heard(&self, agent: &str) -> bool {
        self.inputs.iter().any(|input| input.agent == agent)
    }

    fn input_this_round(&self, agent: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.agent == agent && input.round == self.round)
    }
}

fn within_reason<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    match duration(input)? {
        length if length.as_millis() > 0 && length <= LONGEST => Ok(length),
        _ => Err(D::Error::custom("expected a length of time above zero, and of an hour at most")),
    }
}
