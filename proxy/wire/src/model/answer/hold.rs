//! Everything since the first event of a call, and what it amounts to.

use std::collections::{BTreeSet, HashSet};

use outwarden_rules::ToolCall;

use super::dialect::{Dialect, Summary};
use super::framing::{Event, Framer};
use super::held::Held;
use super::{Client, GateError, Result};

pub(super) struct Hold {
    pub(super) dialect: &'static dyn Dialect,
    pub(super) held: Held,
    pub(super) calls: Option<Vec<ToolCall>>,
    /// The choices that have made calls and have not said that they are done.
    unfinished: BTreeSet<u64>,
    /// The calls that the provider may yet answer itself. None once any is surely the client's.
    doubtful: Option<HashSet<String>>,
}

impl Hold {
    pub(super) fn new(dialect: &'static dyn Dialect, framer: &Framer) -> Self {
        let (held, doubtful) = (Held::new(framer), Some(HashSet::new()));
        Self { dialect, held, calls: None, unfinished: BTreeSet::new(), doubtful }
    }

    pub(super) fn add(&mut self, event: Event, summary: Summary) -> Result<()> {
        self.held.push(&event.raw);
        drop(event);
        self.unfinished.extend(&summary.calling);
        for choice in &summary.finished {
            self.unfinished.remove(choice);
        }
        if summary.has_calls() && summary.doubtful.is_none() {
            self.doubtful = None;
        }
        if let Some(doubtful) = &mut self.doubtful {
            doubtful.extend(summary.doubtful);
            summary.answered.iter().for_each(|id| _ = doubtful.remove(id));
        }

        if self.doubtful.as_ref().is_some_and(HashSet::is_empty) {
            self.calls = Some(Vec::new());
        } else if summary.is_last || (self.unfinished.is_empty() && !self.dialect.has_last_event())
        {
            self.assemble()?;
        }
        Ok(())
    }

    /// Some servers leave out the last event, so a stop reason and a clean end will do.
    pub(super) fn end(&mut self) -> Result<()> {
        if self.unfinished.is_empty() { self.assemble() } else { Err(GateError::Cut) }
    }

    pub(super) fn keep_alive(&mut self, client: Client, response_id: &str) -> Option<Event> {
        let mut first = self.held.events().next()?.ok()?;
        let mut event = self.dialect.keep_alive(&first, client, response_id)?;
        if self.dialect.move_opening(&mut first.json, &mut event.json) {
            self.held.replace_first(&first);
        }
        Some(event)
    }

    fn assemble(&mut self) -> Result<()> {
        let calls = self.dialect.calls(&self.held)?;
        if calls.iter().any(|call| call.name.is_empty() && call.id.is_none()) {
            return Err(GateError::Unreadable);
        }
        self.calls = Some(calls);
        Ok(())
    }
}
