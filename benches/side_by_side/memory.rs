//! What locks and idle connections cost.

use std::any::Any;
use std::time::{Duration, Instant};

use tokio::net::TcpListener;

use crate::contender::{Contender, Way};
use crate::load::exchange_heads;
use crate::{Bench, table_head};

impl Bench {
    /// One run, since it takes a minute.
    pub(crate) async fn locks(&self) -> anyhow::Result<()> {
        let mut contender =
            Contender::start(self, Way::Outwarden, "duplicate.window = '1h'").await?;
        let mut callers = contender.callers().await?;
        let (empty, mut locks) = (contender.memory()?, 0);
        table_head(&["Live locks", "CPU a send (µs)", "Memory (MB)", "Bytes a lock"]);
        for until in [10_000, 100_000, 500_000, 1_000_000] {
            let [cpu, _] = contender.cost(&mut callers, until - locks, 300).await?;
            let memory = contender.memory()?;
            let each = (memory - empty) * 1e6 / until as f64;
            println!("| {locks} to {until} | {cpu:.1} | {memory:.0} | {each:.0} |");
            locks = until;
        }
        let [unwatched, _] = contender.cost(&mut callers, 50_000, 300).await?;
        let [watched, _] = tokio::select! {
            cost = contender.cost(&mut callers, 50_000, 300) => cost?,
            failed = contender.watch_locks() => failed?,
        };
        println!("\nWith the console open, a send cost {:.2} times as much.", watched / unwatched);
        let start = contender.restart().await?.as_secs_f64();
        println!(
            "\nAfter a kill it served again in {start:.2} s, in {:.0} MB.",
            contender.memory()?
        );
        Ok(())
    }

    /// What a shared ledger costs the host that wrote it, and a host that did not.
    pub(crate) async fn shared(&self) -> anyhow::Result<()> {
        table_head(&[
            "Locks in Redis",
            "Its host puts them back (s)",
            "A new host starts (s)",
            "Its memory (MB)",
        ]);
        for locks in [10_000, 100_000] {
            let mut host = Contender::start(self, Way::Redis, "duplicate.window = '1h'").await?;
            let mut callers = host.callers().await?;
            host.flood(&mut callers, locks, 300).await?;
            host.restart_redis().await?;
            let emptied = Instant::now();
            host.send(&mut callers[0], 300).await?;
            let restored = emptied.elapsed().as_secs_f64();

            std::fs::remove_dir_all(host.state("journal"))?;
            let started = host.restart().await?.as_secs_f64();
            host.send(&mut host.caller().await?, 300).await?;
            println!("| {locks} | {restored:.2} | {started:.2} | {:.0} |", host.memory()?);
        }
        self.upstream.verify()
    }

    pub(crate) async fn idle(&self) -> anyhow::Result<()> {
        const HELD: usize = 5000;
        table_head(&["Held open", "Memory (MB)"]);
        for kind in [Idle::Nothing, Idle::Blind, Idle::Intercepted, Idle::Socket] {
            let contender = Contender::start(self, Way::Connect, "").await?;
            let (far_end, mut held) = (TcpListener::bind("127.0.0.1:0").await?, Vec::new());
            for _ in 0..if kind == Idle::Nothing { 1 } else { HELD } {
                held.push(contender.hold(kind, &far_end).await?);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
            let what = match kind {
                Idle::Nothing => "Nothing, after one send".to_owned(),
                Idle::Blind => format!("{HELD} blind tunnels"),
                Idle::Intercepted => format!("{HELD} intercepted tunnels, each after a send"),
                Idle::Socket => {
                    format!("{HELD} WebSockets that are listened to, TLS on both sides")
                }
            };
            println!("| {what} | {:.0} |", contender.memory()?);
        }
        self.upstream.verify()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Idle {
    Nothing,
    Blind,
    Intercepted,
    Socket,
}

impl Contender<'_> {
    async fn hold(&self, kind: Idle, far_end: &TcpListener) -> anyhow::Result<Box<dyn Any>> {
        Ok(match kind {
            Idle::Nothing => Box::new(self.send(&mut self.caller().await?, 300).await?),
            Idle::Blind => {
                let near_end = self.tunnel(&far_end.local_addr()?.to_string()).await?;
                Box::new((near_end, far_end.accept().await?))
            }
            Idle::Intercepted => {
                let mut caller = self.caller().await?;
                self.send(&mut caller, 300).await?;
                Box::new(caller)
            }
            Idle::Socket => {
                let mut socket = self.intercepted("gateway.discord.gg").await?;
                let head = "GET /?v=10&encoding=json HTTP/1.1\r\nHost: gateway.discord.gg\r\n\
                            Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
                exchange_heads(&mut socket, head, 101).await?;
                Box::new(socket)
            }
        })
    }
}
