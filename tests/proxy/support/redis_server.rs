//! A real Redis on loopback. The store's own tests use this file too.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

pub(crate) struct Redis {
    pub(crate) port: u16,
    dir: TempDir,
    settings: String,
    child: Child,
}

impl Redis {
    pub(crate) async fn start() -> Self {
        Self::start_with("port PORT").await
    }

    /// `settings` are lines of redis.conf, in which PORT stands for a free port.
    pub(crate) async fn start_with(settings: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        // Below the ports that the system hands out, so that it is still free after a restart. So
        // is the port of a Cluster's bus, which is 10,000 higher.
        let ports = std::iter::repeat_with(|| fastrand::u16(10_000..22_000)).take(20);
        for port in ports.filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()) {
            let settings = settings.replace("PORT", &port.to_string());
            if let Some(child) = serve(dir.path(), &settings).await {
                return Self { port, dir, settings, child };
            }
        }
        panic!("Redis does not start: {}", log(dir.path()));
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs a command whose words are set apart by spaces.
    pub(crate) fn ask<T: redis::FromRedisValue>(&self, command: &str) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        let words: Vec<_> = command.split(' ').collect();
        redis::Cmd::new().arg(words).query(&mut connection).unwrap()
    }

    pub(crate) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// It comes back empty, unless it was told to `SAVE`.
    pub(crate) async fn restart(&mut self) {
        self.kill();
        let child = serve(self.dir.path(), &self.settings).await;
        self.child = child.unwrap_or_else(|| panic!("{}", log(self.dir.path())));
    }

    /// While it is stalled it takes connections, and answers nothing.
    pub(crate) fn stall(&self, stalled: bool) {
        let signal = if stalled { Signal::STOP } else { Signal::CONT };
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}

async fn serve(dir: &Path, settings: &str) -> Option<Child> {
    fs::write(dir.join("redis.conf"), format!("bind 127.0.0.1\nsave \"\"\n{settings}\n")).unwrap();
    let output = File::create(dir.join("log")).unwrap();
    let mut command = Command::new(&*PROGRAM);
    command.arg("./redis.conf").current_dir(dir).stdout(output.try_clone().unwrap()).stderr(output);
    command.args(settings.contains("sentinel monitor").then_some("--sentinel"));
    let (mut child, deadline) =
        (command.spawn().unwrap(), Instant::now() + Duration::from_secs(30));
    while child.try_wait().unwrap().is_none() && Instant::now() < deadline {
        if ["Ready to accept", "+monitor"].iter().any(|sign| log(dir).contains(sign)) {
            return Some(child);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    let _ = child.kill();
    let _ = child.wait();
    None
}

fn log(dir: &Path) -> String {
    fs::read_to_string(dir.join("log")).unwrap()
}

static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let mut script = Command::new("bash");
    script.args([
        "-c",
        include_str!("../../find-redis"),
        "find-redis",
        env!("CARGO_TARGET_TMPDIR"),
    ]);
    let found = script.output().unwrap();
    assert!(found.status.success(), "no Redis: {}", String::from_utf8_lossy(&found.stderr));
    String::from_utf8(found.stdout).unwrap().trim().to_owned()
});
