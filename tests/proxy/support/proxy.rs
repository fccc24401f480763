//! The real binary, in a folder of its own.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};

use bytes::Bytes;
use http::Request;
use outwarden_server::Addresses;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Reply, call, eventually, get, post};

pub(crate) struct Proxy {
    pub(crate) listen: SocketAddr,
    pub(crate) admin: SocketAddr,
    pub(crate) dir: TempDir,
    child: Child,
}

impl Proxy {
    pub(crate) async fn start(rules: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("rules.toml"), rules).unwrap();
        Self::start_in(dir).await
    }

    pub(crate) async fn start_in(dir: TempDir) -> Self {
        let (child, Addresses { listen, admin, .. }) = serve(dir.path()).await;
        Self { listen, admin, dir, child }
    }

    /// Kills it, as a crash would, and starts it again on the same state.
    pub(crate) async fn crash_and_restart(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        let (child, addresses) = serve(self.dir.path()).await;
        (self.child, self.listen, self.admin) = (child, addresses.listen, addresses.admin);
    }

    pub(crate) async fn call(&self, request: Request<Bytes>) -> Reply {
        call(self.dial().await, request).await
    }

    pub(crate) async fn dial(&self) -> TcpStream {
        TcpStream::connect(self.listen).await.unwrap()
    }

    pub(crate) async fn call_admin(&self, request: Request<Bytes>) -> Reply {
        call(TcpStream::connect(self.admin).await.unwrap(), request).await
    }

    /// A GET, or with a body a POST, under the admin token.
    pub(crate) async fn operate(&self, path: &str, body: Option<Value>) -> Reply {
        let mut request = body.map_or_else(|| get(path), |body| post(path, &body));
        let token = fs::read_to_string(self.state("admin.token")).unwrap();
        request.headers_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        self.call_admin(request).await
    }

    pub(crate) async fn asks(&self, questions: u64) {
        let has_them = async || self.metric(&["pending_approvals"]).await == questions;
        eventually(&format!("it has {questions} questions"), has_them).await;
    }

    /// Waits for the one pending question, answers it, and returns it.
    pub(crate) async fn decide(&self, answer: &str) -> Value {
        self.asks(1).await;
        let question = self.operate("/v1/approvals", None).await.json()["approvals"][0].take();
        let path = format!("/v1/approvals/{}/{answer}", question["id"].as_str().unwrap());
        for status in [200, 404] {
            assert_eq!(self.operate(&path, Some(json!({}))).await.status, status);
        }
        question
    }

    /// Sends a request, and hangs up once `has_begun`.
    pub(crate) async fn abandon(
        &self,
        request: Request<Bytes>,
        has_begun: impl AsyncFnMut() -> bool,
    ) {
        let (mut caller, length) = (self.dial().await, request.body().len());
        let mut head = format!("{} {} HTTP/1.1\r\n", request.method(), request.uri());
        for (name, value) in request.headers() {
            head += &format!("{name}: {}\r\n", value.to_str().unwrap());
        }
        head += &format!("content-length: {length}\r\n\r\n");
        caller.write_all(&[head.as_bytes(), request.body()].concat()).await.unwrap();
        eventually("it has begun", has_begun).await;
        caller.shutdown().await.unwrap();
        caller.read_to_end(&mut Vec::new()).await.unwrap();
    }

    /// The sum of the series whose line holds every one of `parts`.
    pub(crate) async fn metric(&self, parts: &[&str]) -> u64 {
        let text = self.call_admin(get("/metrics")).await.text();
        let series = text.lines().filter(|line| !line.starts_with('#'));
        let matching = series.filter(|line| parts.iter().all(|part| line.contains(part)));
        matching.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }

    pub(crate) fn audit(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.state("audit.jsonl")).unwrap();
        log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Everything that it has printed.
    pub(crate) fn output(&self) -> String {
        fs::read_to_string(self.dir.path().join("output")).unwrap()
    }

    pub(crate) async fn prints(&self, text: &str) {
        eventually(&format!("it prints {text:?}"), async || self.output().contains(text)).await;
    }

    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.dir.path().join("state").join(name)
    }

    pub(crate) fn rules(&self) -> PathBuf {
        self.dir.path().join("rules.toml")
    }

    pub(crate) fn pid(&self) -> String {
        self.child.id().to_string()
    }

    /// In bytes: `VmRSS` for now, `VmHWM` for the peak.
    #[cfg(target_os = "linux")]
    pub(crate) fn memory(&self, field: &str) -> usize {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let kib = status.split_whitespace().skip_while(|word| !word.starts_with(field)).nth(1);
        kib.unwrap().parse::<usize>().unwrap() * 1024
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.pid());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub(crate) async fn exit_status(&mut self) -> ExitStatus {
        eventually("it exits", async || self.child.try_wait().unwrap().is_some()).await;
        self.child.wait().unwrap()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The binary, to be run in `dir` with nothing from this environment.
pub(crate) fn outwarden(dir: &Path) -> Command {
    in_folder(Command::new(BINARY), dir)
}

/// The same, from a shell that has run `script` first.
pub(crate) fn outwarden_after(script: &str, dir: &Path) -> Command {
    let mut command = in_folder(Command::new("/bin/sh"), dir);
    command.args(["-c", &format!("{script} && exec \"$0\" \"$@\""), BINARY]);
    command
}

const BINARY: &str = env!("CARGO_BIN_EXE_outwarden");

fn in_folder(mut command: Command, dir: &Path) -> Command {
    command.current_dir(dir).env_clear().env("OUTWARDEN_STATE_DIR", "state");
    command.env("OUTWARDEN_LISTEN", "127.0.0.1:0").env("OUTWARDEN_ADMIN", "127.0.0.1:0");
    command.env("SCOUT_TOKEN", "scout-secret");
    command
}

/// The files `args` and `ulimit` in `dir` hold further arguments, and limits to run under.
/// `preload.so` is a library to load into it, and `roots.pem` replaces the public roots.
async fn serve(dir: &Path) -> (Child, Addresses) {
    let output = File::options().create(true).append(true).open(dir.join("output")).unwrap();
    let mut command = outwarden(dir);
    if let Ok(limit) = fs::read_to_string(dir.join("ulimit")) {
        command = outwarden_after(&format!("ulimit {limit}"), dir);
    }
    command
        .args(["serve", "--rules", "rules.toml"])
        .args(fs::read_to_string(dir.join("args")).unwrap_or_default().lines())
        .envs(dir.join("preload.so").canonicalize().map(|library| ("LD_PRELOAD", library)))
        .envs(dir.join("roots.pem").canonicalize().map(|roots| ("SSL_CERT_FILE", roots)))
        // The tests for leaks are to see the most verbose log.
        .env("OUTWARDEN_DEBUG", "1")
        .stdout(output.try_clone().unwrap())
        .stderr(output);
    let mut child = command.spawn().unwrap();

    let mut announced = None;
    eventually("it serves", async || {
        let exited = child.try_wait().unwrap();
        assert!(exited.is_none(), "{}", fs::read_to_string(dir.join("output")).unwrap());
        let json = fs::read(dir.join("state/server.json")).unwrap_or_default();
        announced =
            serde_json::from_slice(&json).ok().filter(|at: &Addresses| at.pid == child.id());
        announced.is_some()
    })
    .await;
    (child, announced.unwrap())
}
