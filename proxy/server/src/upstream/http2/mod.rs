//! An HTTP/2 connection, and what shows that it is fit for another request.
//!
//! This uses h2 itself. hyper's client cannot PING on demand, queues requests past the server's
//! limit, and gives a request that it has written the same error as one that it has not.

mod stream;

use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use bytes::Bytes;
use h2::client::{Builder, SendRequest};
use h2::{Ping, PingPong};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::io::InspectReader;

use crate::limits;

pub(super) struct Connection {
    sender: SendRequest<Bytes>,
    shared: Arc<Shared>,
}

/// One of a connection's streams, reserved until its request and its response have both ended.
pub(super) struct Slot {
    sender: SendRequest<Bytes>,
    shared: Arc<Shared>,
}

struct Shared {
    state: Mutex<State>,
    ping_wanted: Notify,
    pong_or_close: Notify,
}

struct State {
    slots: usize,
    last_read: Instant,
    /// When the first request since the last response went out.
    unanswered_since: Option<Instant>,
    /// It takes no more requests, though those under way may finish.
    is_retired: bool,
}

impl Connection {
    /// Returns after a first PING, by when the server has said how many streams it allows.
    pub(super) async fn open(
        io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> Option<Self> {
        let state = State {
            slots: 0,
            last_read: Instant::now(),
            unanswered_since: None,
            is_retired: false,
        };
        let shared = Arc::new(Shared {
            state: Mutex::new(state),
            ping_wanted: Notify::new(),
            pong_or_close: Notify::new(),
        });
        let reader = shared.clone();
        let io = InspectReader::new(io, move |_| reader.state.lock().last_read = Instant::now());
        let mut builder = Builder::new();
        builder
            .initial_window_size(limits::HTTP2_STREAM_WINDOW)
            .initial_connection_window_size(limits::HTTP2_CONNECTION_WINDOW)
            .max_header_list_size(limits::HTTP2_ANSWER_HEAD)
            .enable_push(false);
        let (sender, mut connection) = builder.handshake(io).await.ok()?;

        let (pings, driver) = (connection.ping_pong()?, shared.clone());
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = driver.ping_until_dead(pings) => {}
            }
            driver.state.lock().is_retired = true;
            driver.pong_or_close.notify_waiters();
        });
        shared.ping().await.then_some(Self { sender, shared })
    }

    /// False for good after a GOAWAY, a close or a refusal.
    pub(super) fn is_open(&mut self) -> bool {
        let ready = self.sender.poll_ready(&mut Context::from_waker(Waker::noop()));
        matches!(ready, Poll::Ready(Ok(()))) && !self.shared.state.lock().is_retired
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.shared.is_quiet()
    }

    /// A front end can go on answering PINGs after it has stopped answering requests.
    pub(super) fn is_stalled(&self) -> bool {
        let since = self.shared.state.lock().unanswered_since;
        since.is_some_and(|since| since.elapsed() >= limits::HTTP2_UNANSWERED)
    }

    pub(super) fn is_expired(&self) -> bool {
        let state = self.shared.state.lock();
        let idle_since = state.unanswered_since.unwrap_or(state.last_read);
        state.slots == 0 && idle_since.elapsed() >= limits::HTTP2_IDLE
    }

    pub(super) fn capacity(&self) -> usize {
        self.sender.current_max_send_streams().min(limits::HTTP2_STREAMS)
    }

    pub(super) fn reserve(&self) -> Option<Slot> {
        let capacity = self.capacity();
        let mut state = self.shared.state.lock();
        if state.slots >= capacity {
            return None;
        }
        state.slots += 1;
        drop(state);
        Some(Slot { sender: self.sender.clone(), shared: self.shared.clone() })
    }
}

impl Slot {
    /// Whether the server has spoken just now, or answers a PING.
    pub(super) async fn is_alive(&self) -> bool {
        !self.shared.is_quiet() || timeout(limits::HTTP2_PONG, self.shared.ping()).await == Ok(true)
    }

    pub(super) fn retire(&self) {
        self.shared.state.lock().is_retired = true;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.shared.state.lock().slots -= 1;
    }
}

impl Shared {
    fn is_quiet(&self) -> bool {
        self.state.lock().last_read.elapsed() >= limits::HTTP2_QUIET
    }

    /// Waits for the next pong, which all who wait share. False if the connection is retired.
    async fn ping(&self) -> bool {
        let pong_or_close = self.pong_or_close.notified();
        if self.state.lock().is_retired {
            return false;
        }
        self.ping_wanted.notify_one();
        pong_or_close.await;
        !self.state.lock().is_retired
    }

    async fn ping_until_dead(&self, mut pings: PingPong) {
        loop {
            let is_wanted = timeout(limits::HTTP2_PING, self.ping_wanted.notified()).await.is_ok();
            if !is_wanted && self.state.lock().last_read.elapsed() < limits::HTTP2_DEAD {
                continue;
            }
            let mut pong = std::pin::pin!(pings.ping(Ping::opaque()));
            loop {
                match timeout(limits::HTTP2_DEAD, &mut pong).await {
                    Ok(Ok(_)) => break,
                    // On a slow link, a pong can be far behind other frames.
                    Err(_) if self.state.lock().last_read.elapsed() < limits::HTTP2_DEAD => {}
                    Ok(Err(_)) | Err(_) => return,
                }
            }
            self.pong_or_close.notify_waiters();
        }
    }
}
