//! What a request costs in CPU and in time.

use std::time::Instant;

use crate::contender::{Contender, Way};
use crate::load::{Caller, model_request};
use crate::{Bench, quantile, table_head};

impl Bench {
    pub(crate) async fn sends(&self) -> anyhow::Result<()> {
        let ways = [
            Way::Nginx,
            Way::Outwarden,
            Way::Relay,
            Way::Connect,
            Way::Http2,
            Way::Rooms,
            Way::TwoCores,
            Way::Redis,
            Way::Mitmproxy,
        ];
        // While tuning, `WAYS=2` leaves out all but the first two.
        let ways = &ways[..std::env::var("WAYS").map_or(Ok(ways.len()), |count| count.parse())?];
        let measure = async |way| {
            let sends = match way {
                Way::Mitmproxy => 2_000,
                Way::Redis | Way::Rooms => 20_000,
                _ => 50_000,
            };
            let contender = Contender::start(self, way, "").await?;
            let [cpu, rate] = contender.cost(&mut contender.callers().await?, sends, 300).await?;
            Ok([cpu, rate, contender.memory()?])
        };
        let figures = self.medians(ways, measure).await?;
        table_head(&[
            "",
            "CPU a send (µs)",
            "Times nginx's",
            "Sends a second",
            "Memory after (MB)",
        ]);
        for (way, [cpu, rate, memory]) in ways.iter().zip(&figures) {
            let ratio = cpu / figures[0][0];
            println!("| {} | {cpu:.1} | {ratio:.2} | {rate:.0} | {memory:.0} |", way.name());
        }
        Ok(())
    }

    pub(crate) async fn latency(&self) -> anyhow::Result<()> {
        let ways =
            [Way::Direct, Way::Nginx, Way::Outwarden, Way::Connect, Way::Redis, Way::Mitmproxy];
        // mitmproxy cannot keep up with the others' rate.
        let rate = |way| if way == Way::Mitmproxy { 250 } else { 1000 };
        let measure = async |way| {
            let contender = Contender::start(self, way, "").await?;
            let latencies =
                contender.pace(&mut contender.callers().await?, rate(way), 3 * rate(way)).await?;
            Ok([0.5, 0.99].map(|share| quantile(latencies.clone(), share)))
        };
        let figures = self.medians(&ways, measure).await?;
        table_head(&["", "Sends a second", "Added at p50 (ms)", "Added at p99 (ms)"]);
        for (way, [p50, p99]) in ways.iter().zip(&figures).skip(1) {
            let (p50, p99) = (p50 - figures[0][0], p99 - figures[0][1]);
            println!("| {} | {} | {p50:.2} | {p99:.2} |", way.name(), rate(*way));
        }
        Ok(())
    }

    pub(crate) async fn models(&self) -> anyhow::Result<()> {
        table_head(&["Request", "", "Added to the first text (ms)", "CPU a request (ms)"]);
        for (name, bytes, requests) in
            [("20 kB", 20_000, 400), ("1 MB", 1_000_000, 200), ("10 MB", 10_000_000, 20)]
        {
            let (ways, body) = ([Way::Direct, Way::Nginx, Way::Outwarden], model_request(bytes));
            let measure = async |way| {
                let contender = Contender::start(self, way, "").await?;
                let (mut caller, mut waits) = (contender.caller().await?, Vec::new());
                contender.ask_model(&mut caller, body.clone()).await?;
                let before = contender.cpu()?;
                for _ in 0..requests {
                    waits.push(contender.ask_model(&mut caller, body.clone()).await?);
                }
                let cpu = (contender.cpu()? - before).as_secs_f64() * 1e3 / f64::from(requests);
                Ok([quantile(waits, 0.5), cpu])
            };
            let figures = self.medians(&ways, measure).await?;
            for (way, [wait, cpu]) in ways.iter().zip(&figures).skip(1) {
                println!("| {name} | {} | {:.2} | {cpu:.2} |", way.name(), wait - figures[0][0]);
            }
        }
        Ok(())
    }

    /// Telegram takes 4,096 characters, so the largest text is only flagged for its length.
    pub(crate) async fn size(&self) -> anyhow::Result<()> {
        let sizes = [300, 3_000, 30_000];
        let measure = async |bytes: usize| {
            let contender = Contender::start(self, Way::Outwarden, "length = 'flag'").await?;
            contender
                .cost(&mut contender.callers().await?, 60_000_000 / (bytes + 1200), bytes)
                .await
        };
        let figures = self.medians(&sizes, measure).await?;
        table_head(&["Text (bytes)", "CPU a send (µs)", "For each further byte (ns)"]);
        for (n, (bytes, [cpu, _])) in sizes.iter().zip(&figures).enumerate() {
            let slope = |less: usize| (cpu - figures[less][0]) * 1e3 / (bytes - sizes[less]) as f64;
            let slope = n.checked_sub(1).map(|less| format!("{:.1}", slope(less)));
            println!("| {bytes} | {cpu:.1} | {} |", slope.unwrap_or_default());
        }
        Ok(())
    }
}

impl Contender<'_> {
    /// Microseconds of CPU a send, and sends a second.
    pub(crate) async fn cost(
        &self,
        callers: &mut [Caller],
        sends: usize,
        bytes: usize,
    ) -> anyhow::Result<[f64; 2]> {
        let (cpu, started) = (self.cpu()?, Instant::now());
        self.flood(callers, sends, bytes).await?;
        let (cpu, sends) = ((self.cpu()? - cpu).as_secs_f64(), sends as f64);
        Ok([cpu * 1e6 / sends, sends / started.elapsed().as_secs_f64()])
    }
}
