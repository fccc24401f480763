//! Graceful shutdown, in two phases so that the ports are closed for as short a time as possible.
//!
//! 1. **Stopping.** The server waits for the [`Work`] under way, and still accepts and serves.
//! 2. **Draining.** The ports are closed. Polls, sockets and connections end, and only the chat
//!    messages that came during the first phase are waited for.

use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub(crate) use tokio_util::task::task_tracker::TaskTrackerToken as Work;

use crate::limits;

#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    work: TaskTracker,
    sends: TaskTracker,
    tasks: TaskTracker,
    stopping: CancellationToken,
    draining: CancellationToken,
}

impl Shutdown {
    /// The drain does not begin while this is held. What comes during a stop gets none, or steady
    /// traffic would put off the drain until its deadline.
    pub(crate) fn work(&self) -> Option<Work> {
        (!self.is_stopping()).then(|| self.work.token())
    }

    /// Held until a chat message is answered.
    pub(crate) fn sending(&self) -> impl Send + use<> {
        (self.sends.token(), self.work())
    }

    /// Spawns a task that a drain waits for.
    pub(crate) fn spawn<F>(&self, task: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.tasks.spawn(task)
    }

    /// Spawns a task that a drain cancels.
    pub(crate) fn spawn_until_drain(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(self.draining.clone().run_until_cancelled_owned(task));
    }

    /// `None` if a stop begins first.
    pub(crate) fn until_stop<F: Future>(&self, wait: F) -> impl Future<Output = Option<F::Output>> {
        self.stopping.run_until_cancelled(wait)
    }

    /// `None` if a drain begins first.
    pub(crate) fn until_drain<F: Future>(
        &self,
        wait: F,
    ) -> impl Future<Output = Option<F::Output>> {
        self.draining.run_until_cancelled(wait)
    }

    /// The same, with a moment more for a caller that had connected just before the drain.
    pub(crate) async fn until_closing<F: Future>(&self, wait: F) -> Option<F::Output> {
        tokio::select! {
            biased;
            output = wait => Some(output),
            () = self.closing() => None,
        }
    }

    pub(crate) async fn closing(&self) {
        self.draining.cancelled().await;
        // Boxed, or every connection would keep room for the timer.
        Box::pin(sleep(limits::DRAIN_GRACE)).await;
    }

    /// Completes in a drain, once the last requests have had their answers and time to write them.
    /// Chat messages get as long as they need.
    pub(crate) async fn answered(&self) {
        let _ = tokio::join!(self.sends.wait(), timeout(limits::DRAIN_GRACE * 2, self.work.wait()));
        self.closing().await;
    }

    pub(crate) fn draining(&self) -> impl Future<Output = ()> + use<> {
        self.draining.clone().cancelled_owned()
    }

    pub(crate) fn is_stopping(&self) -> bool {
        self.work.is_closed()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.tasks.is_closed()
    }

    /// The first phase. False if some work outlasts the deadline.
    pub(crate) async fn stop(&self, deadline: Instant) -> bool {
        self.work.close();
        self.stopping.cancel();
        timeout_at(deadline, self.work.wait()).await.is_ok()
    }

    /// The second phase. False if some tasks outlast the deadline.
    pub(crate) async fn drain(&self, deadline: Instant) -> bool {
        self.sends.close();
        self.tasks.close();
        self.draining.cancel();
        timeout_at(deadline, self.tasks.wait()).await.is_ok()
    }
}
