//! `outwarden mcp`
//!
//! Calls and results share one queue, so the proxy learns of them in the order that they happened.
//! Every other message goes straight through.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufRead, Read, Write};
use std::pin::pin;
use std::process::{ExitCode, Stdio};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use outwarden_rules::ToolResult;
use outwarden_wire::Unreadable;
use outwarden_wire::mcp::{self, Call, Calls, RequestId, Tracker};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::{Mutex, mpsc};

use crate::client::{Client, unchecked};
use crate::job::{self, Job, cannot_run, say};

/// A longer line from the client is refused, and one from the server passes unread.
const LINE_BYTES: u64 = 32 << 20;
/// How long the server may hold a check while it asks the operator.
const OPERATOR_WAIT: Duration = Duration::from_secs(120);
const QUEUED: usize = 64;
/// For the output of a server that has exited, which a child of its own may be holding open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(5);
/// There is one client, so its request ids need nothing to keep them apart.
const SCOPE: u64 = 0;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    client: Client,
    /// The MCP server and its arguments
    #[arg(last = true, required = true, value_name = "SERVER")]
    command: Vec<OsString>,
}

pub(crate) fn run(Args { client, command }: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let ended = runtime.block_on(wrap(client.or_as_ancestor(), &command));
    // A write to a client that has stopped reading would never end.
    runtime.shutdown_background();
    Ok(ended.unwrap_or_else(|error| cannot_run(&command[0], &error)).into())
}

async fn wrap(client: Client, command: &[OsString]) -> io::Result<u8> {
    let mut job = Job::start(job::command(command).stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let output = job.child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let (queue, queued) = mpsc::channel(QUEUED);
    let relay = Relay {
        client,
        session: format!("stdio-{:016x}", fastrand::u64(..)),
        tracker: RefCell::new(Tracker::new(fastrand::u64(..))),
        wanted: RefCell::default(),
        queue,
        to_server: Mutex::new(job.child.stdin.take()),
        to_client: Mutex::new(ToClient),
    };

    let (mut traffic, mut exit) = (pin!(relay.run(output, queued)), pin!(job.exit_code()));
    tokio::select! {
        code = &mut exit => {
            let _ = tokio::time::timeout(DRAIN_TIMEOUT, traffic).await;
            code
        }
        () = &mut traffic => exit.await,
    }
}

struct Relay {
    client: Client,
    session: String,
    tracker: RefCell<Tracker>,
    /// The queued calls that the client has not cancelled.
    wanted: RefCell<HashSet<RequestId>>,
    queue: mpsc::Sender<Task>,
    to_server: Mutex<Option<ChildStdin>>,
    to_client: Mutex<ToClient>,
}

enum Task {
    Check(Calls, Vec<u8>),
    Report(ToolResult),
    ClientEnded,
    ServerEnded,
}

impl Relay {
    /// Runs until the server's output has ended and its results are reported.
    async fn run(&self, output: ChildStdout, queued: mpsc::Receiver<Task>) {
        let from_client = async {
            self.read_client().await;
            self.enqueue(Task::ClientEnded).await;
            std::future::pending().await
        };
        let from_server = async {
            // An error means that one end has closed, which ends the session either way.
            let _ = self.read_server(output).await;
            self.enqueue(Task::ServerEnded).await;
            std::future::pending().await
        };
        tokio::select! {
            () = from_client => {}
            () = from_server => {}
            () = self.work(queued) => {}
        }
        self.to_server.lock().await.take();
    }

    async fn read_client(&self) {
        let mut lines = read_standard_input();
        while let Some(line) = lines.recv().await {
            let Some(mut line) = line else {
                self.reject(b"", Unreadable::Oversize).await;
                continue;
            };
            // JSON takes a lone carriage return for a space, and Python for the start of a message.
            let end = line.trim_ascii_end().len();
            line[..end].iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b' ');

            match mcp::decode(&line) {
                Ok(Some(calls)) => {
                    self.wanted
                        .borrow_mut()
                        .extend(calls.calls().iter().flat_map(|call| call.request));
                    self.enqueue(Task::Check(calls, line)).await;
                }
                Ok(None) => {
                    if let Some(request) = mcp::cancelled(&line) {
                        self.wanted.borrow_mut().remove(&request);
                    }
                    self.forward(&line).await;
                }
                Err(why) => self.reject(&line, why).await,
            }
        }
    }

    async fn read_server(&self, output: ChildStdout) -> io::Result<()> {
        let mut output = BufReader::new(output);
        // Kept between the pieces of a long line, so that no refusal lands inside it.
        let mut mid_line = None;
        loop {
            let mut piece = Vec::new();
            if (&mut output).take(LINE_BYTES).read_until(b'\n', &mut piece).await? == 0 {
                return Ok(());
            }
            for result in self.tracker.borrow_mut().results(SCOPE, &piece) {
                // Waiting for room could deadlock with a server that is waiting to be read.
                let _ = self.queue.try_send(Task::Report(result));
            }
            let mut to_client = match mid_line.take() {
                Some(held) => held,
                None => self.to_client.lock().await,
            };
            let is_whole = piece.ends_with(b"\n");
            to_client.write(piece.into()).await?;
            mid_line = (!is_whole).then_some(to_client);
        }
    }

    async fn work(&self, mut queued: mpsc::Receiver<Task>) {
        while let Some(task) = queued.recv().await {
            match task {
                Task::Check(calls, line) => self.check(&calls, &line).await,
                Task::Report(ToolResult { id, failed, content, .. }) => {
                    let session = &self.session;
                    let result =
                        json!({"session": session, "id": id, "failed": failed, "content": content});
                    if let Err(error) = self.client.report(&result).await {
                        say(&format!("cannot report a result: {error:#}"));
                    }
                }
                Task::ClientEnded => drop(self.to_server.lock().await.take()),
                Task::ServerEnded => return,
            }
        }
    }

    async fn check(&self, calls: &Calls, line: &[u8]) {
        let mut reasons = Vec::new();
        for call in calls.calls() {
            reasons.push(self.reason_to_refuse(call).await);
        }
        if reasons.iter().all(Option::is_none) {
            self.forward(line).await;
        } else {
            self.answer(calls.refusal(&reasons).body()).await;
        }
    }

    async fn reason_to_refuse(&self, call: &Call) -> Option<String> {
        let tool = self.tracker.borrow_mut().open(SCOPE, call);
        let definition = tool.definition.as_ref();
        let question = json!({
            "door": "mcp", "session": self.session, "id": tool.id, "tool": tool.name, "input": tool.input,
            "definition": definition.map(|it| json!({"schema": it.schema, "annotations": it.annotations})),
        });
        let refusal = match self.client.require_name().await {
            Ok(()) => self.client.check(question, OPERATOR_WAIT).await.err(),
            Err(cause) => Some(unchecked(cause)),
        };
        // Its cancellation was forwarded first, so the server would run the call regardless.
        let is_cancelled = call.request.is_some_and(|id| !self.wanted.borrow_mut().remove(&id));
        refusal.or(is_cancelled.then(|| "The call was cancelled before it ran.".into()))
    }

    async fn enqueue(&self, task: Task) {
        let _ = self.queue.send(task).await;
    }

    async fn forward(&self, line: &[u8]) {
        if let Some(server) = &mut *self.to_server.lock().await {
            // A server that has stopped reading tells why by how it exits.
            let _ = server.write_all(line).await;
        }
    }

    /// A server might find a call in what we cannot read, so that is never passed on.
    async fn reject(&self, line: &[u8], why: Unreadable) {
        self.answer(mcp::rejection(line, &why.to_string()).body()).await;
    }

    async fn answer(&self, message: &[u8]) {
        if !message.is_empty() {
            let _ = self.to_client.lock().await.write([message, b"\n"].concat().into()).await;
        }
    }
}

/// Standard output, for whoever holds its lock.
struct ToClient;

impl ToClient {
    async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        let write = move || io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush());
        tokio::task::spawn_blocking(write).await?
    }
}

/// The client's lines, with None in place of one that is too long.
fn read_standard_input() -> mpsc::Receiver<Option<Vec<u8>>> {
    let (sender, lines) = mpsc::channel(1);
    thread::spawn(move || {
        let mut input = io::stdin().lock();
        loop {
            let mut line = Vec::new();
            let len = input.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).ok()?;
            let is_cut = len as u64 == LINE_BYTES && !line.ends_with(b"\n");
            if len == 0 {
                return Some(());
            } else if is_cut {
                input.skip_until(b'\n').ok()?;
            }
            sender.blocking_send((!is_cut).then_some(line)).ok()?;
        }
    });
    lines
}
