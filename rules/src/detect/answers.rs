//! The operator's answers, which follow a call from door to door so that it is asked about once.

use std::time::Duration;

use super::digest::Digest;
use super::likeness::{Form, Likeness};
use super::sessions::CountedCall;
use crate::capped::push_capped;
use crate::{Door, Time};

#[derive(Default)]
pub(super) struct Answers(Vec<Answer>);

/// For one run of one call.
struct Answer {
    call: CountedCall,
    id: Option<Digest>,
    forms: Vec<Form>,
    /// The last door that it was used at.
    stage: u8,
    is_approved: bool,
    at: Time,
}

impl Answers {
    pub(super) fn add(
        &mut self,
        call: CountedCall,
        likeness: Likeness,
        door: Door,
        is_approved: bool,
        at: Time,
    ) {
        let (id, stage) = (likeness.id, stage(Some(door)));
        for forms in likeness.runs {
            push_capped(&mut self.0, Answer { call, id, forms, stage, is_approved, at }, KEPT);
        }
    }

    /// Whether this call was approved or denied on its way to `door`, or with none to a channel.
    /// A call only moves forward through the doors, so at any other it is a second run.
    pub(super) fn take(&mut self, later: &Likeness, door: Option<Door>, now: Time) -> Option<bool> {
        self.0.retain(|it| now.since(it.at) < if it.is_approved { APPROVAL } else { DENIAL });
        // An MCP client numbers its own requests.
        let has_id = |it: &Answer| it.id.is_some() && it.id == later.id && door != Some(Door::Mcp);
        let applies = |it: &Answer| {
            let covers = |own: &Form| later.forms.iter().any(|form| own.covers(form, has_id(it)));
            (it.stage < stage(door) || !it.is_approved && has_id(it)) && it.forms.iter().any(covers)
        };
        let answers = self.0.iter_mut().filter(|it| applies(it));
        let answer = answers.max_by_key(|it| (has_id(it), it.is_approved))?;
        if answer.is_approved {
            answer.stage = stage(door);
        }
        Some(answer.is_approved)
    }

    /// A call that has run, or never will, needs its approval no longer.
    pub(super) fn finish(&mut self, call: CountedCall) {
        self.0.retain(|answer| answer.call != call || !answer.is_approved);
    }
}

fn stage(door: Option<Door>) -> u8 {
    match door {
        Some(Door::Model) => 0,
        Some(Door::Check) => 1,
        Some(Door::Mcp) => 2,
        None => 3,
    }
}

/// A call may wait behind the others of its answer.
const APPROVAL: Duration = Duration::from_secs(30 * 60);
const DENIAL: Duration = Duration::from_secs(120);
const KEPT: usize = 256;
