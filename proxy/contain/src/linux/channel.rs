//! What `run` and the supervisor say to each other, as lines of JSON on a socket pair.

use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;

use serde::{Deserialize, Serialize};

use super::sys;
use crate::error::Error;
use crate::plan::{Plan, Protected};

/// Holds the number of the supervisor's end.
pub(super) const VARIABLE: &str = "OUTWARDEN_CHANNEL";

#[derive(Deserialize, Serialize)]
pub(super) enum Order {
    /// Sent once the supervisor's ids are mapped.
    Prepare(Box<Plan>),
    Start,
    Signal(i32),
    Protect(Protected),
}

#[derive(Deserialize, Serialize)]
pub(super) enum Report {
    /// The supervisor has a user namespace, whose ids only a process outside it can map.
    Unshared,
    Ready,
    Failed(Error),
    /// Why a file that appeared after the start is within the command's reach.
    Uncovered(String),
    /// The command's raw wait status.
    Ended(i32),
}

pub(super) fn line(message: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok([serde_json::to_vec(message)?, vec![b'\n']].concat())
}

/// The supervisor's end.
pub(super) struct Channel(BufReader<UnixStream>);

impl Channel {
    pub(super) fn inherited() -> Result<Self, Error> {
        let number = std::env::var(VARIABLE).ok().and_then(|number| number.parse().ok());
        let number = number.ok_or(Error::Failed("only `outwarden run` starts this".into()))?;
        Ok(Self(BufReader::new(sys::inherit(number)?.into())))
    }

    pub(super) fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(BufReader::new(self.0.get_ref().try_clone()?)))
    }

    /// `None` once `run` has gone.
    pub(super) fn order(&mut self) -> Option<Order> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        serde_json::from_str(&line).ok()
    }

    pub(super) fn report(&self, report: &Report) {
        // The command outlives a `run` that was killed.
        let _ = line(report).and_then(|line| self.0.get_ref().write_all(&line));
    }
}
