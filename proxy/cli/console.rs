//! `outwarden console`

use std::process::ExitCode;

use anyhow::Context;
use serde_json::json;

use crate::state_dir::StateDirArg;
use crate::status::admin::Admin;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let admin = Admin::find(&args.state_dir.path()?)?;
    let answer = admin.post("/v1/console/link", &json!({})).await?;
    let link = answer["link"].as_str().context("the server's answer holds no link")?;
    // The link alone goes to standard output, so that it can be handed to a browser.
    eprintln!("Open this link within {} minutes. It signs in one browser.", answer["minutes"]);
    println!("{link}");
    Ok(ExitCode::SUCCESS)
}
