//! What containment adds to the start of `run`, and to each connection.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::time::Instant;

use anyhow::ensure;
use tokio::process::Command;

use crate::contender::{Contender, Way, outwarden};
use crate::{Bench, quantile, table_head};

/// The argument with which this program is the agent.
pub(crate) const AS_AGENT: &str = "--dial";
const STARTS: usize = 20;
const CONNECTIONS: usize = 1000;
const REQUEST: &[u8] = b"GET /outwarden/v1/whoami HTTP/1.1\r\nHost: localhost\r\n\r\n";
const ANSWER: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

impl Bench {
    pub(crate) async fn containment(&self) -> anyhow::Result<()> {
        let (local, other) = (answer_all()?, answer_all()?);
        // A port of loopback that `deny` names is reached through the rules, as another host is.
        let rules = format!(
            "[egress]\nallow = ['{local}', '{other}']\ndeny = ['127.0.0.2:{}']\n\
             [agent.loose]\ncontain = false\n[agent.contained]\n[agent.sandboxed]\nsandboxed = true",
            other.port()
        );
        let server = Contender::start(self, Way::Outwarden, &rules).await?;
        let agents = ["loose", "contained", "sandboxed"];
        let measure = async |agent| {
            let mut starts = Vec::new();
            for _ in 0..STARTS {
                let started = Instant::now();
                run(&server, agent, &["true"]).await?;
                starts.push(milliseconds(started));
            }
            let mut figures = [quantile(starts, 0.5); 4];
            for (figure, to) in figures[1..].iter_mut().zip([other, server.address, local]) {
                let program = std::env::current_exe()?.display().to_string();
                *figure = run(&server, agent, &[&program, AS_AGENT, &to.to_string()])
                    .await?
                    .trim()
                    .parse()?;
            }
            Ok(figures)
        };
        table_head(&[
            "",
            "`run -- true` (ms)",
            "To another host (ms)",
            "To the proxy (ms)",
            "To a service on localhost (ms)",
        ]);
        for (agent, [start, other, proxy, local]) in
            agents.iter().zip(self.medians(&agents, measure).await?)
        {
            println!("| {agent} | {start:.1} | {other:.2} | {proxy:.2} | {local:.2} |");
        }
        Ok(())
    }
}

/// Prints the median time from dialling to the status of an answer.
pub(crate) async fn dial(to: SocketAddr) -> anyhow::Result<()> {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    let mut times = Vec::new();
    for _ in 0..CONNECTIONS {
        let started = Instant::now();
        let mut stream = tokio::net::TcpStream::connect(to).await?;
        stream.write_all(REQUEST).await?;
        let mut status = [0; "HTTP/1.1 200".len()];
        stream.read_exact(&mut status).await?;
        times.push(milliseconds(started));
        ensure!(ANSWER.starts_with(&status), "{to} answered {}", status.escape_ascii());
    }
    println!("{}", quantile(times, 0.5));
    Ok(())
}

async fn run(server: &Contender<'_>, agent: &str, command: &[&str]) -> anyhow::Result<String> {
    let mut run = Command::new(outwarden());
    run.args(["run", "--agent", agent, "--state-dir"]).arg(server.state(""));
    let output = run.arg("--").args(command).output().await?;
    let said = String::from_utf8_lossy(&output.stderr);
    let is_as_asked = said.contains("NOT contained") == (agent == "loose");
    ensure!(output.status.success() && is_as_asked, "{said}");
    Ok(String::from_utf8(output.stdout)?)
}

fn answer_all() -> std::io::Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?;
    let answer = |mut caller: TcpStream| {
        BufReader::new(&caller).lines().map_while(Result::ok).find(String::is_empty);
        caller.write_all(ANSWER)
    };
    // The agent notices a failure.
    std::thread::spawn(move || listener.incoming().flatten().map(answer).for_each(drop));
    Ok(address)
}

fn milliseconds(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e3
}
