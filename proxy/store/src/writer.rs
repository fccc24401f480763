//! Writes a file on a thread of its own, so that a stalled disk holds up only those who wait for it.
//!
//! All that is appended while one write is under way goes into the next.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

pub(crate) struct Writer<S: Sink> {
    shared: Arc<Shared<S>>,
    thread: Thread,
}

pub(crate) trait Sink: Send + 'static {
    /// `dropped` records found the queue full since the last call.
    fn write(&mut self, records: &[u8], dropped: usize);
}

struct Shared<S> {
    queue: Mutex<Queue>,
    /// The sink, and the buffer that it was last given.
    sink: Mutex<(S, Vec<u8>)>,
    wake_tasks: Notify,
    wake_threads: Condvar,
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    dropped: usize,
    /// Counts of records.
    appended: u64,
    written: u64,
    writing_since: Option<Instant>,
    is_closed: bool,
}

impl<S: Sink> Writer<S> {
    pub(crate) fn start(name: &str, sink: S) -> std::io::Result<Self> {
        let shared = Arc::new(Shared {
            queue: Mutex::default(),
            sink: Mutex::new((sink, Vec::new())),
            wake_tasks: Notify::new(),
            wake_threads: Condvar::new(),
        });
        let own = shared.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            let mut is_closed = false;
            while !is_closed {
                thread::park();
                is_closed = own.queue.lock().is_closed;
                drop(own.flush());
            }
        })?;
        Ok(Self { shared, thread: thread.thread().clone() })
    }

    /// Queues the one record that `encode` adds to the buffer.
    pub(crate) fn append(&self, encode: impl FnOnce(&mut Vec<u8>)) {
        let mut queue = self.shared.queue.lock();
        queue.appended += 1;
        match queue.bytes.len() < MOST_BYTES {
            true => encode(&mut queue.bytes),
            false => queue.dropped += 1,
        }
    }

    /// Starts a write of what is queued.
    pub(crate) fn wake(&self) {
        if self.shared.queue.lock().goal().is_some() {
            self.thread.unpark();
        }
    }

    /// Waits until all that is queued is written, or a write has taken longer than `patience`.
    pub(crate) async fn written(&self, patience: Duration) {
        let Some(goal) = self.shared.queue.lock().goal() else { return };
        // The other requests that are ready get their records into the same write.
        tokio::task::yield_now().await;
        loop {
            let done = self.shared.wake_tasks.notified();
            let Some(deadline) = self.shared.queue.lock().deadline(goal, patience) else { return };
            self.thread.unpark();
            let _ = tokio::time::timeout_at(deadline.into(), done).await;
        }
    }

    /// The same, for a caller that cannot await.
    pub(crate) fn block_until_written(&self, patience: Duration) {
        self.wake();
        let mut queue = self.shared.queue.lock();
        let goal = queue.appended;
        while let Some(deadline) = queue.deadline(goal, patience) {
            self.shared.wake_threads.wait_until(&mut queue, deadline);
        }
    }

    /// Whether the write that is under way has taken longer than `patience`.
    pub(crate) fn is_stalled(&self, patience: Duration) -> bool {
        self.shared.queue.lock().writing_since.is_some_and(|since| since.elapsed() > patience)
    }

    pub(crate) fn is_backed_up(&self) -> bool {
        self.shared.queue.lock().bytes.len() > USUAL_BYTES
    }

    /// Writes what is queued on this thread, and hands over the sink. Blocks.
    pub(crate) fn flush(&self) -> impl std::ops::DerefMut<Target = S> {
        MutexGuard::map(self.shared.flush(), |(sink, _)| sink)
    }
}

impl<S: Sink> Drop for Writer<S> {
    fn drop(&mut self) {
        self.shared.queue.lock().is_closed = true;
        self.thread.unpark();
    }
}

impl<S: Sink> Shared<S> {
    fn flush(&self) -> MutexGuard<'_, (S, Vec<u8>)> {
        let mut guard = self.sink.lock();
        let ((sink, bytes), mut queue) = (&mut *guard, self.queue.lock());
        if let Some(goal) = queue.goal() {
            std::mem::swap(bytes, &mut queue.bytes);
            let dropped = std::mem::take(&mut queue.dropped);
            queue.writing_since = Some(Instant::now());
            MutexGuard::unlocked(&mut queue, || sink.write(bytes, dropped));
            (queue.written, queue.writing_since) = (goal, None);
            drop(queue);
            bytes.clear();
            bytes.shrink_to(2 * USUAL_BYTES);
            self.wake_threads.notify_all();
            self.wake_tasks.notify_waiters();
        }
        guard
    }
}

impl Queue {
    fn goal(&self) -> Option<u64> {
        Some(self.appended).filter(|goal| *goal > self.written)
    }

    /// `None` if there is no more to wait for.
    fn deadline(&self, goal: u64, patience: Duration) -> Option<Instant> {
        let now = (self.written < goal).then(Instant::now)?;
        Some(self.writing_since.unwrap_or(now) + patience).filter(|deadline| *deadline > now)
    }
}

const USUAL_BYTES: usize = 64 << 10;
const MOST_BYTES: usize = 32 << 20;
