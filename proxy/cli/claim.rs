//! `outwarden claim`

use std::convert::Infallible;
use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::client::{ApiResponse, Client};
use crate::job::{self, cannot_run, say};
use crate::values;

/// Enough to outlast a restart of the server.
const RELEASE_RETRIES: usize = 5;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Names the work, such as digest/monday
    topic: String,
    /// How long the claim outlives this process, should it be killed
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = values::duration)]
    ttl: Duration,
    /// Wait this long for the holder, then run only if it failed or its claim expired
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = values::duration)]
    wait: Duration,
    #[command(flatten)]
    client: Client,
    /// The job and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let route = format!("claims/{}", utf8_percent_encode(&args.topic, NON_ALPHANUMERIC));
    let params = json!({ "ttl": args.ttl.as_secs_f64(), "wait": args.wait.as_secs_f64() });
    let answer = args.client.call(Method::POST, &route, &params, args.wait).await?;
    let skip = |holder: &Value, did: &str| {
        let holder = holder.as_str().unwrap_or("another runner");
        say(&format!("skipped, as {holder} {did} {}", args.topic));
        Ok(ExitCode::SUCCESS)
    };
    let granted = match answer.status {
        StatusCode::OK => answer.body,
        StatusCode::CONFLICT => return skip(&answer.body["holder"], "holds"),
        _ => return Err(answer.into_error()),
    };

    let claim = Claim::new(&args.client, route, &granted).context("the answer holds no claim")?;
    if granted["previous"]["outcome"] == "finished" {
        claim.release("skipped").await;
        return skip(&granted["previous"]["holder"], "finished");
    }
    let mut command = job::command(&args.command);
    let ended = tokio::select! {
        ended = job::run(&mut command) => ended,
        never = claim.keep() => match never {},
    };
    let code = ended.unwrap_or_else(|error| cannot_run(&args.command[0], &error));
    claim.release(if code == 0 { "finished" } else { "failed" }).await;
    Ok(code.into())
}

/// A claim that the server has granted.
struct Claim<'a> {
    client: &'a Client,
    route: String,
    token: &'a str,
    ttl: Duration,
}

impl<'a> Claim<'a> {
    fn new(client: &'a Client, route: String, granted: &'a Value) -> Option<Self> {
        let ttl = Duration::try_from_secs_f64(granted["ttl"].as_f64()?).ok()?;
        Some(Self { client, route, token: granted["token"].as_str()?, ttl })
    }

    /// Renews it for as long as this is polled. A job that has lost its claim is left to run,
    /// since half of a job may be worse than two.
    async fn keep(&self) -> Infallible {
        let params = json!({ "token": self.token, "ttl": self.ttl.as_secs_f64() });
        let mut pause = self.ttl / 3;
        loop {
            sleep(pause).await;
            pause = match self.call(Method::POST, &params).await.map(|answer| answer.status) {
                Ok(StatusCode::OK) => self.ttl / 3,
                Ok(StatusCode::CONFLICT | StatusCode::NOT_FOUND) => break,
                _ => pause.min(RETRY_PAUSE),
            };
        }
        say("the claim was lost, so another runner may start this job too");
        std::future::pending().await
    }

    async fn release(&self, outcome: &str) {
        let params = json!({ "token": self.token, "outcome": outcome });
        let mut answer = self.call(Method::DELETE, &params).await;
        for _ in 0..RELEASE_RETRIES {
            if answer.is_ok() {
                break;
            }
            sleep(RETRY_PAUSE).await;
            answer = self.call(Method::DELETE, &params).await;
        }
        let error = match answer {
            Ok(answer) if answer.status == StatusCode::OK => return,
            Ok(answer) => answer.into_error(),
            Err(error) => error,
        };
        say(&format!("cannot release the claim: {error:#}"));
    }

    async fn call(&self, method: Method, params: &Value) -> anyhow::Result<ApiResponse> {
        self.client.call(method, &self.route, params, Duration::ZERO).await
    }
}
