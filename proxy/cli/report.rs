//! `outwarden report`

use std::time::Duration;

use serde_json::json;

use crate::client::Client;
use crate::job::say;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How the run ended. Three in a row that are not ok alert the operator
    #[arg(value_parser = ["ok", "error", "empty"])]
    outcome: String,
    /// Count this job apart from the agent's others
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    /// The upstream that made it fail, such as openai
    #[arg(long, value_name = "NAME")]
    upstream: Option<String>,
    /// A line for the alert to quote
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    client: Client,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let Args { outcome, job, upstream, note, client } = args;
    let params = json!({ "outcome": outcome, "job": job, "upstream": upstream, "note": note });
    if client.post("report", &params, Duration::ZERO).await?["watched"] == false {
        say("nobody is told of bad runs until the rule file has [operator.notify]");
    }
    Ok(())
}
