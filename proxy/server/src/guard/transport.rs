//! What differs between the ways that a message comes in.

use std::time::Duration;

use outwarden_rules::conversation::{Cleanup, Intent, Plan, Rewrites, Unfinished};
use outwarden_rules::{Finding, Outcome, Verdict};

use super::Judged;
use crate::failure::Failure;

pub(crate) trait Transport {
    /// What forwarding gives, for the caller's answer.
    type Reply;
    /// How long a duplicate waits for the outcome of the first.
    const DUPLICATE_WAIT: Duration;
    /// Whether a message can be sent after its caller has been answered.
    const CAN_RESEND: bool;

    /// The longest that the outcome can take.
    fn timeout(&self, judged: &Judged<'_>) -> Duration;

    /// Makes up a message id in the channel's form.
    fn synthetic_id(&self) -> String;

    fn rewrites(&self) -> Rewrites;

    /// Whether the caller is still there to get its answer.
    fn is_waiting(&self) -> bool;

    /// Completes if there is no point in waiting for the operator any longer.
    async fn abandoned(&mut self);

    /// Gets the message to its channel as the plan and the repair have it, and adds to `verdict`
    /// what happens on the way.
    async fn forward(
        &mut self,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        plan: &Plan,
        verdict: &mut Verdict,
    ) -> Result<(Outcome, Self::Reply), Unwritable>;

    /// Tells the caller, and does what is left to do.
    async fn answer(
        &mut self,
        judged: &Judged<'_>,
        intent: &Intent<'_>,
        conclusion: Conclusion<Self::Reply>,
    );
}

/// The channel's API cannot express the repair.
pub(crate) struct Unwritable;

pub(crate) struct Conclusion<Reply> {
    pub(crate) ending: Ending<Reply>,
    pub(crate) verdict: Verdict,
    pub(crate) cleanup: Cleanup,
    /// A preview that this message's text should be written into.
    pub(crate) unfinished: Option<Unfinished>,
}

/// What the caller is to be told.
pub(crate) enum Ending<Reply> {
    Forwarded(Reply),
    /// A synthetic success, which gives this message id.
    Accepted {
        id: Option<String>,
    },
    /// The response that it missed to its request `first`, which was delivered as `id`.
    Replayed {
        id: Option<String>,
        first: u64,
    },
    Refused(Finding),
    Failed(Failure),
}
