//! No wait for the disk depends on someone else to start the write. Any other write in the process
//! would hide a missed one, so this test runs alone.

use std::sync::{Arc, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;
use std::{fs, thread};

use outwarden_store::{AuditLog, Rotation};

const PATIENCE: Duration = Duration::from_millis(50);
const HUNG: Duration = Duration::from_secs(60);

#[tokio::test]
async fn a_wait_ends_whatever_other_writers_do() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let rotation = Rotation { bytes: 1 << 30, keep: 1 };
    let log = Arc::new(AuditLog::open(file.path().into(), rotation).unwrap());

    // One thread queues lines and never asks for them to be written.
    let (done, ended) = mpsc::channel();
    let shared = log.clone();
    thread::spawn(move || {
        for _ in 0..2000 {
            thread::scope(|scope| {
                let other = scope.spawn(|| shared.append("queued"));
                while !other.is_finished() {
                    shared.block_until_written(PATIENCE);
                }
            });
            shared.block_until_written(PATIENCE);
        }
        done.send(()).unwrap();
    });
    ended.recv_timeout(HUNG).expect("a thread waits for a write that nobody started");

    // The task that gathers the next write is not run again.
    log.append("first");
    let mut gatherer = Box::pin(log.written(PATIENCE));
    assert!(gatherer.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    log.append("second");
    let waited = tokio::time::timeout(HUNG, log.written(PATIENCE)).await;
    waited.expect("a task waits for a write that nobody started");

    log.block_until_written(HUNG);
    assert!(fs::read_to_string(&file).unwrap().ends_with("queued\nfirst\nsecond\n"));
}
