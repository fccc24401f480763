//! A request that stays open until something changes in the store.

use tokio::time::{Duration, Instant, sleep_until};

use super::Call;
use super::params::Params;
use crate::failure::Failure;
use crate::limits::LONGEST_WAIT;
use crate::shares::{Resource, SharePermit};

pub(super) struct Wait {
    deadline: Instant,
    /// Taken from the agent's share at the first pause.
    permit: Option<SharePermit>,
}

impl Wait {
    /// For as long as the parameter `wait` says.
    pub(super) fn new(params: &Params) -> Result<Self, Failure> {
        let wait = params.duration("wait")?.unwrap_or_default().min(LONGEST_WAIT);
        Ok(Self { deadline: Instant::now() + wait, permit: None })
    }

    pub(super) fn is_over(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// Waits for `changed`, but for no longer than `most`.
    pub(super) async fn pause(
        &mut self,
        call: &Call,
        changed: impl Future<Output = ()>,
        most: Duration,
    ) -> Result<(), Failure> {
        if self.permit.is_none() {
            self.permit = Some(call.account.take(Resource::Waiters, 1)?);
        }
        tokio::select! {
            () = changed => Ok(()),
            () = sleep_until(self.deadline.min(Instant::now() + most)) => Ok(()),
            () = call.api.shutdown.draining() => Err(Failure::NoRoom("it is shutting down".into())),
        }
    }
}
