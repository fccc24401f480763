//! Starts each proxy on its core, and reads what it uses.

use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::Bench;
use crate::load::{FIRST_CHAT, ROOMS};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Way {
    /// No proxy, for the latency that the others add to.
    Direct,
    Nginx,
    Mitmproxy,
    Outwarden,
    /// TLS in as well as out.
    Connect,
    /// The same requests to an upstream that is no channel, so that nothing is checked or written.
    Relay,
    Http2,
    /// Each chat is a declared room.
    Rooms,
    /// It may also use the core that the callers and the upstream have.
    TwoCores,
    Redis,
}

impl Way {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Direct => "no proxy",
            Self::Nginx => "nginx",
            Self::Mitmproxy => "mitmproxy",
            Self::Outwarden => "Outwarden",
            Self::Connect => "Outwarden, by CONNECT",
            Self::Relay => "Outwarden, only relaying",
            Self::Http2 => "Outwarden, HTTP/2 upstream",
            Self::Rooms => "Outwarden, in rooms",
            Self::TwoCores => "Outwarden, on two cores",
            Self::Redis => "Outwarden, on Redis",
        }
    }
}

pub(crate) struct Contender<'a> {
    pub(crate) bench: &'a Bench,
    pub(crate) way: Way,
    pub(crate) address: SocketAddr,
    process: Option<Process>,
    redis: Option<(Process, SocketAddr)>,
    dir: TempDir,
}

impl<'a> Contender<'a> {
    /// `rules` are Outwarden's, besides those that name the upstream.
    pub(crate) async fn start(bench: &'a Bench, way: Way, rules: &str) -> anyhow::Result<Self> {
        // Beside the binary, since the system's own temporary folder may be in memory.
        let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let address = if way == Way::Direct { bench.upstream.address } else { free_address()? };
        let upstream =
            if way == Way::Http2 { bench.upstream.http2_address } else { bench.upstream.address };
        let port = upstream.port();
        let room = |n| format!("[room.r{n}]\nchannel = 'telegram'\nchat = -{}\n", FIRST_CHAT + n);
        let rooms: String = (0..ROOMS).filter(|_| way == Way::Rooms).map(room).collect();
        let serve = |name| {
            format!(
                "[upstream.{name}]\nurl = 'https://localhost:{port}'\nca_file = 'upstream.pem'\n"
            )
        };
        let nginx = include_str!("nginx.conf").replace("UPSTREAM", &upstream.to_string());
        for (name, content) in [
            ("upstream.pem", bench.upstream.ca.clone()),
            ("checks.py", include_str!("checks.py").to_owned()),
            ("nginx.conf", nginx.replace("LISTEN", &address.to_string())),
            (
                "rules.toml",
                format!(
                    "{rules}\n{rooms}{}dialect = 'opaque'\n",
                    ["telegram", "anthropic", "discord-gateway", "plain"].map(serve).concat()
                ),
            ),
        ] {
            fs::write(dir.path().join(name), content)?;
        }

        let mut contender = Self { bench, way, address, process: None, redis: None, dir };
        if way == Way::Redis {
            contender.restart_redis().await?;
        }
        contender.restart().await?;
        Ok(contender)
    }

    /// Redis comes back empty, at the same address.
    pub(crate) async fn restart_redis(&mut self) -> anyhow::Result<()> {
        let at = self.redis.take().map_or_else(free_address, |(_, at)| Ok(at))?;
        let line = format!("--bind 127.0.0.1 --port {} --save \"\"", at.port());
        let (core, program) = (self.bench.own_core.to_string(), std::env::var("REDIS_SERVER")?);
        self.redis = Some((self.spawn(&core, &program, &line, at).await?, at));
        Ok(())
    }

    /// Kills it, if it runs, and returns how long it then takes to serve.
    pub(crate) async fn restart(&mut self) -> anyhow::Result<Duration> {
        self.process = None;
        let (address, port) = (self.address, self.bench.upstream.address.port());
        let store =
            self.redis.as_ref().map_or("embedded".into(), |(_, at)| format!("redis://{at}"));
        let outwarden = outwarden();
        let (program, line) = match self.way {
            Way::Direct => return Ok(Duration::ZERO),
            Way::Nginx => ("nginx", "-p . -e stderr -c nginx.conf".to_owned()),
            Way::Mitmproxy => (
                "mitmdump",
                format!(
                    "--quiet --scripts checks.py --mode reverse:https://localhost:{port}@{address} \
                     --set confdir=. --set ssl_verify_upstream_trusted_ca=upstream.pem"
                ),
            ),
            _ => (
                outwarden.as_str(),
                format!(
                    "serve --rules rules.toml --state-dir state --listen {address} \
                     --admin 127.0.0.1:0 --store {store}"
                ),
            ),
        };
        let mut cores = self.bench.proxy_core.to_string();
        if self.way == Way::TwoCores {
            cores += &format!(",{}", self.bench.own_core);
        }
        let announcement = self.state("server.json");
        let _ = fs::remove_file(&announcement);
        let started = Instant::now();
        self.process = Some(self.spawn(&cores, program, &line, address).await?);
        // It listens before it has read its journal, and announces itself after.
        while program == outwarden && !announcement.exists() {
            anyhow::ensure!(started.elapsed() < PATIENCE, "Outwarden did not start");
            tokio::time::sleep(POLL).await;
        }
        Ok(started.elapsed())
    }

    pub(crate) fn state(&self, name: &str) -> PathBuf {
        self.dir.path().join("state").join(name)
    }

    /// User and system time so far, over all its threads.
    pub(crate) fn cpu(&self) -> anyhow::Result<Duration> {
        let Some(stat) = self.read("stat")? else { return Ok(Duration::ZERO) };
        let fields = stat.rsplit_once(") ").context("a name in /proc")?.1.split(' ');
        let ticks: u64 = fields.skip(11).take(2).map(str::parse::<u64>).sum::<Result<_, _>>()?;
        Ok(Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64))
    }

    /// Resident, in MB.
    pub(crate) fn memory(&self) -> anyhow::Result<f64> {
        let Some(status) = self.read("status")? else { return Ok(0.0) };
        let kib = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(kib.context("VmRSS in /proc")?.parse::<f64>()? * 1024.0 / 1e6)
    }

    fn read(&self, name: &str) -> std::io::Result<Option<String>> {
        let read =
            |Process(child): &Process| fs::read_to_string(format!("/proc/{}/{name}", child.id()));
        self.process.as_ref().map(read).transpose()
    }

    async fn spawn(
        &self,
        cores: &str,
        program: &str,
        line: &str,
        at: SocketAddr,
    ) -> anyhow::Result<Process> {
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", cores, program]).args(shlex::Shlex::new(line));
        let mut process = Process(command.current_dir(&self.dir).stdout(Stdio::null()).spawn()?);
        let started = Instant::now();
        while TcpStream::connect(at).await.is_err() {
            let is_starting = process.0.try_wait()?.is_none() && started.elapsed() < PATIENCE;
            anyhow::ensure!(is_starting, "{program} did not start");
            tokio::time::sleep(POLL).await;
        }
        Ok(process)
    }
}

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn outwarden() -> String {
    std::env::var("OUTWARDEN_BIN").unwrap_or(env!("CARGO_BIN_EXE_outwarden").into())
}

fn free_address() -> std::io::Result<SocketAddr> {
    TcpListener::bind("127.0.0.1:0")?.local_addr()
}

const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(5);
