//! Outwarden beside nginx and mitmproxy, on loopback. Start it with `benches/run`.
//!
//! The proxy under test has the second core. This process, which is both the callers and the
//! upstream, has the first, and so does Redis.

mod containment;
mod contender;
mod load;
mod memory;
mod speed;
mod upstream;

use rustix::process::{Resource, getrlimit, setrlimit};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use self::upstream::Upstream;

/// What every measurement shares.
struct Bench {
    upstream: Upstream,
    own_core: usize,
    proxy_core: usize,
    rounds: usize,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    if let [_, flag, to] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == containment::AS_AGENT
    {
        return containment::dial(to.parse()?).await;
    }
    let allowed = sched_getaffinity(None)?;
    let mut cores = (0..CpuSet::MAX_CPU).filter(|core| allowed.is_set(*core));
    let (own_core, proxy_core) = cores.next().zip(cores.next_back()).expect("two cores");
    let mut own = CpuSet::new();
    own.set(own_core);
    sched_setaffinity(None, &own)?;
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, rustix::process::Rlimit { current: files.maximum, ..files })?;

    let rounds = std::env::var("ROUNDS").map_or(Ok(5), |rounds| rounds.parse())?;
    let bench = Bench { upstream: Upstream::start().await?, own_core, proxy_core, rounds };
    let mut parts: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    if parts.is_empty() {
        parts = PARTS.map(String::from).into();
    }
    for part in parts {
        println!("\n## {part}\n");
        match part.as_str() {
            "sends" => bench.sends().await?,
            "latency" => bench.latency().await?,
            "models" => bench.models().await?,
            "size" => bench.size().await?,
            "locks" => bench.locks().await?,
            "shared" => bench.shared().await?,
            "idle" => bench.idle().await?,
            "containment" => bench.containment().await?,
            _ => anyhow::bail!("the parts are: {}", PARTS.join(", ")),
        }
    }
    Ok(())
}

const PARTS: [&str; 8] =
    ["sends", "latency", "models", "size", "locks", "shared", "idle", "containment"];

impl Bench {
    /// For each case, the median of each figure. Cases alternate, so that drift hits all alike.
    async fn medians<C: Copy, const N: usize>(
        &self,
        cases: &[C],
        measure: impl AsyncFn(C) -> anyhow::Result<[f64; N]>,
    ) -> anyhow::Result<Vec<[f64; N]>> {
        let mut runs = vec![Vec::new(); cases.len()];
        for _ in 0..self.rounds {
            for (case, runs) in cases.iter().zip(&mut runs) {
                runs.push(measure(*case).await?);
            }
        }
        let median = |runs: &[[f64; N]], n| quantile(runs.iter().map(|run| run[n]).collect(), 0.5);
        Ok(runs.iter().map(|runs| std::array::from_fn(|n: usize| median(runs, n))).collect())
    }
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() as f64 * share) as usize]
}

fn table_head(columns: &[&str]) {
    println!("| {} |\n{}|", columns.join(" | "), "|---".repeat(columns.len()));
}
