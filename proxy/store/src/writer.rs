//! Writes files on one thread of their own, so that a stalled disk holds up only those who wait.
//!
//! Waking that thread costs more than a write does. So requests share it, by group commit: the first
//! to wait lets the others that are ready add their records, and only then wakes it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::*};
use std::sync::{Arc, LazyLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use tokio::sync::Notify;

/// The queue in front of one file.
pub(crate) struct Writer<S: ?Sized> {
    queue: Mutex<Queue>,
    wake_tasks: Notify,
    wake_threads: Condvar,
    sink: Mutex<S>,
}

pub(crate) trait Sink: Send + 'static {
    /// `dropped` records found the queue full since the last call.
    fn write(&mut self, records: &[u8], dropped: usize);
}

#[derive(Default)]
struct Queue {
    bytes: Vec<u8>,
    /// The buffer of the last write, for the one after next.
    spare: Vec<u8>,
    dropped: usize,
    /// Counts of records.
    appended: u64,
    written: u64,
}

impl<S: Sink> Writer<S> {
    pub(crate) fn new(sink: S) -> Arc<Self> {
        let (queue, wake_tasks, wake_threads) = Default::default();
        let writer = Arc::new(Self { queue, wake_tasks, wake_threads, sink: Mutex::new(sink) });
        let mut writers = DISK.writers.lock();
        writers.retain(|writer| writer.strong_count() > 0);
        writers.push(Arc::<Self>::downgrade(&writer));
        writer
    }
}

impl<S: Sink + ?Sized> Writer<S> {
    /// Queues the one record that `encode` adds to the buffer.
    pub(crate) fn append(&self, encode: impl FnOnce(&mut Vec<u8>)) {
        DISK.appended.fetch_add(1, Relaxed);
        let mut queue = self.queue.lock();
        queue.appended += 1;
        match queue.appended - queue.written <= MOST_RECORDS {
            true => encode(&mut queue.bytes),
            false => queue.dropped += 1,
        }
    }

    /// Starts a write of what is queued.
    pub(crate) fn wake(&self) {
        if self.queue.lock().goal().is_some() {
            DISK.thread.unpark();
        }
    }

    /// Waits until all that is queued is written, or a write has taken longer than `patience`.
    pub(crate) async fn written(&self, patience: Duration) {
        let Some(goal) = self.queue.lock().goal() else { return };
        Group::gather().await;
        loop {
            let done = self.wake_tasks.notified();
            let Some(deadline) = self.queue.lock().deadline(goal, patience) else { return };
            if tokio::time::timeout_at(deadline.into(), done).await.is_err() {
                // The task that gathers the write may itself be held up.
                DISK.thread.unpark();
            }
        }
    }

    /// The same, for a caller that cannot await.
    pub(crate) fn block_until_written(&self, patience: Duration) {
        let mut queue = self.queue.lock();
        let Some(goal) = queue.goal() else { return };
        // Only now, so that the write covers all of the goal.
        DISK.thread.unpark();
        while let Some(deadline) = queue.deadline(goal, patience) {
            self.wake_threads.wait_until(&mut queue, deadline);
        }
    }

    pub(crate) fn is_backed_up(&self) -> bool {
        self.queue.lock().bytes.len() > USUAL_BYTES
    }

    /// Writes what is queued on this thread, and hands over the sink. Blocks.
    pub(crate) fn flush(&self) -> MutexGuard<'_, S> {
        let (mut sink, mut queue) = (self.sink.lock(), self.queue.lock());
        if let Some(goal) = queue.goal() {
            let (spare, dropped) =
                (std::mem::take(&mut queue.spare), std::mem::take(&mut queue.dropped));
            let mut bytes = std::mem::replace(&mut queue.bytes, spare);
            MutexGuard::unlocked(&mut queue, || sink.write(&bytes, dropped));
            bytes.clear();
            bytes.shrink_to(2 * USUAL_BYTES);
            (queue.written, queue.spare) = (goal, bytes);
            drop(queue);
            self.wake_threads.notify_all();
            self.wake_tasks.notify_waiters();
        }
        sink
    }
}

impl Queue {
    fn goal(&self) -> Option<u64> {
        Some(self.appended).filter(|goal| *goal > self.written)
    }

    /// `None` if there is no more to wait for.
    fn deadline(&self, goal: u64, patience: Duration) -> Option<Instant> {
        let now = (self.written < goal).then(Instant::now)?;
        Some(DISK.busy_since.lock().unwrap_or(now) + patience).filter(|deadline| *deadline > now)
    }
}

/// Whether the write that is under way has taken longer than `patience`.
pub(crate) fn is_stalled(patience: Duration) -> bool {
    DISK.busy_since.lock().is_some_and(|since| since.elapsed() > patience)
}

struct Disk {
    thread: Thread,
    writers: Mutex<Vec<Weak<Writer<dyn Sink>>>>,
    busy_since: Mutex<Option<Instant>>,
    appended: AtomicU64,
    is_gathering: AtomicBool,
}

static DISK: LazyLock<Disk> = LazyLock::new(|| {
    let run = || loop {
        thread::park();
        *DISK.busy_since.lock() = Some(Instant::now());
        let writers: Vec<_> = DISK.writers.lock().iter().filter_map(Weak::upgrade).collect();
        writers.iter().for_each(|writer| drop(writer.flush()));
        *DISK.busy_since.lock() = None;
    };
    let thread =
        thread::Builder::new().name("disk".into()).spawn(run).expect("a thread at the start");
    let (writers, busy_since, appended, is_gathering) = Default::default();
    Disk { thread: thread.thread().clone(), writers, busy_since, appended, is_gathering }
});

/// Held by the request that gathers the next write. Dropping it starts the write.
struct Group;

impl Group {
    async fn gather() {
        let Some(_group) = (!DISK.is_gathering.swap(true, SeqCst)).then(|| Self) else { return };
        for _ in 0..MOST_YIELDS {
            let before = DISK.appended.load(Relaxed);
            tokio::task::yield_now().await;
            if DISK.appended.load(Relaxed) == before {
                break;
            }
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        DISK.is_gathering.store(false, SeqCst);
        DISK.thread.unpark();
    }
}

const USUAL_BYTES: usize = 64 << 10;
const MOST_RECORDS: u64 = 100_000;
const MOST_YIELDS: usize = 8;
