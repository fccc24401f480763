//! Graceful shutdown: the signal that it has begun, and the tasks that it waits for.

use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub(crate) struct Shutdown {
    tasks: TaskTracker,
    draining: CancellationToken,
}

impl Shutdown {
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

    /// `None` if a drain begins first.
    pub(crate) fn until_drain<F: Future>(
        &self,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> {
        self.draining.run_until_cancelled(work)
    }

    pub(crate) fn draining(&self) -> impl Future<Output = ()> {
        self.draining.cancelled()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// False if some tasks outlast the deadline.
    pub(crate) async fn drain(&self, deadline: Instant) -> bool {
        self.draining.cancel();
        self.tasks.close();
        timeout_at(deadline, self.tasks.wait()).await.is_ok()
    }
}
