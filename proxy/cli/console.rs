//! `outwarden console`

use anyhow::Context;
use serde_json::json;

use crate::admin::Admin;
use crate::state_dir::StateDirArg;

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(state_dir: StateDirArg) -> anyhow::Result<()> {
    let admin = Admin::find(&state_dir)?;
    let answer = admin.post("/v1/console/link", &json!({})).await?;
    let link = answer["link"].as_str().context("the server's answer holds no link")?;
    // The link alone goes to standard output, so that it can be handed to a browser.
    eprintln!("Open this link within {} minutes. It signs in one browser.", answer["minutes"]);
    println!("{link}");
    Ok(())
}
