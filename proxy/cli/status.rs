//! `outwarden status`

use serde_json::Value;

use crate::admin::Admin;
use crate::control::{describe_halt, describe_stop};
use crate::state_dir::StateDirArg;
use crate::terminal::{ago, items, json_line, print, table, text};

const HEADINGS: [&str; 9] =
    ["AGENT", "RUNTIME", "STATE", "SEEN", "MESSAGES", "TOOLS", "REPAIRED", "STOPPED", "LAST STOP"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print everything that the server reports, as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let status = Admin::find(&args.state_dir)?.get("/v1/status").await?;
    print(&if args.json {
        json_line(&status)
    } else {
        format!("{}\n\n{}", headlines(&status).join("\n"), agents(items(&status["agents"])))
    })?;
    Ok(())
}

fn headlines(status: &Value) -> Vec<String> {
    let (version, mode) = (text(&status["version"]), text(&status["mode"]));
    let mut lines =
        vec![format!("Outwarden {version} in {mode} mode, started {}", ago(&status["started"]))];
    lines.extend(items(&status["halts"]).iter().map(describe_halt));
    lines.extend(items(&status["stops"]).iter().map(describe_stop));
    if let Some(pending @ 1..) = status["pending_approvals"].as_u64() {
        lines.push(format!("Waiting for approval: {pending}. See `outwarden approvals`"));
    }
    if status["rules"]["error"].is_string() || status["rules"]["needs_restart"] == true {
        lines.push("The rule file is not what is in force. See `outwarden doctor`".to_owned());
    }
    if status["store"]["lost"].is_string() {
        lines.push("The shared store is lost. See `outwarden doctor`".to_owned());
    }
    if status["journal_failing"] == true || status["audit_failing"] == true {
        lines.push("The state folder cannot be written. See `outwarden doctor`".to_owned());
    }
    lines
}

fn agents(agents: &[Value]) -> String {
    if agents.is_empty() {
        return "No agent has called yet. Start one with `outwarden run --agent NAME -- COMMAND`"
            .to_owned();
    }
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    rows.extend(agents.iter().map(row));
    table(&rows)
}

fn row(agent: &Value) -> [String; 9] {
    let mut stopped = text(&agent["stopped"]);
    if let Some(would @ 1..) = agent["would_stop"].as_u64() {
        stopped += &format!(" (would: {would})");
    }
    let stop = &agent["last_stop"];
    let last_stop =
        format!("{} {}, {}", text(&stop["action"]), text(&stop["rule"]), ago(&stop["time"]));
    [
        text(&agent["name"]),
        if agent["runtime"].is_null() { "-".to_owned() } else { text(&agent["runtime"]) },
        state(agent),
        ago(&agent["last_seen"]),
        text(&agent["messages"]),
        text(&agent["tool_calls"]),
        text(&agent["repaired"]),
        stopped,
        if stop.is_null() { "-".to_owned() } else { last_stop },
    ]
}

fn state(agent: &Value) -> String {
    let mode = if agent["halted"] == true { "halted".to_owned() } else { text(&agent["mode"]) };
    let sandboxed = if agent["sandboxed"] == true { ", sandboxed" } else { "" };
    let contained = match agent["containment"].as_str() {
        Some("none") => ", not contained",
        Some(_) => ", contained",
        None => "",
    };
    format!("{mode}{sandboxed}{contained}")
}
