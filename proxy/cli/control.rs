//! `outwarden halt`, `resume`, `approvals`, `approve` and `deny`

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::admin::Admin;
use crate::state_dir::StateDirArg;
use crate::terminal::{ago, items, json_line, print, printable, quoted, roughly, text, time};
use crate::values;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Stop sends and tool calls at once, until `resume`
    Halt(Scope),
    /// Lift a halt
    Resume(Scope),
    /// Show the messages and tool calls that wait for approval
    Approvals(Listing),
    /// Let a waiting message or tool call through, once
    Approve(Pending),
    /// Refuse a waiting message or tool call
    Deny(Pending),
}

#[derive(clap::Args)]
pub(crate) struct Scope {
    /// Only this agent [default: every agent]
    #[arg(long, value_name = "NAME", value_parser = values::name)]
    agent: Option<String>,
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[derive(clap::Args)]
pub(crate) struct Listing {
    /// Print one JSON object for each
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[derive(clap::Args)]
pub(crate) struct Pending {
    /// As `outwarden approvals` shows it
    id: String,
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(command: Command) -> anyhow::Result<()> {
    let lines = match command {
        Command::Halt(scope) => halt(&scope).await?,
        Command::Resume(scope) => resume(&scope).await?,
        Command::Approvals(listing) => list(&listing).await?,
        Command::Approve(pending) => decide(&pending, "approve", "Approved").await?,
        Command::Deny(pending) => decide(&pending, "deny", "Denied").await?,
    };
    for line in lines {
        print(&line)?;
    }
    Ok(())
}

async fn halt(scope: &Scope) -> anyhow::Result<Vec<String>> {
    let admin = Admin::find(&scope.state_dir)?;
    let answer = admin.post("/v1/halt", &scope.body()).await?;
    let mut lines: Vec<_> = items(&answer["halts"]).iter().map(describe_halt).collect();
    // A misspelt name would otherwise look like a halt that works.
    if let Some(name) = &scope.agent
        && let Ok(status) = admin.get("/v1/status").await
        && !items(&status["agents"]).iter().any(|agent| {
            let is_listed = agent["listed"] == true;
            is_listed && text(&agent["name"]).eq_ignore_ascii_case(name)
                || agent["name"] == *name && !agent["last_seen"].is_null()
        })
    {
        lines.push(format!(
            "No agent called {name} is listed or has been seen. Check the name in `outwarden status`"
        ));
    }
    Ok(lines)
}

async fn resume(scope: &Scope) -> anyhow::Result<Vec<String>> {
    let answer = Admin::find(&scope.state_dir)?.post("/v1/resume", &scope.body()).await?;
    let halts = items(&answer["halts"]);
    if let Some(name) = &scope.agent {
        ensure!(
            !halts.iter().any(|halt| halt["agent"].is_null()),
            "{name} is still halted, as every agent is. Lift that with `outwarden resume`"
        );
    }
    let mut lines = match halts {
        [] => vec!["No agent is halted".to_owned()],
        _ => halts.iter().map(describe_halt).collect(),
    };
    lines.extend(items(&answer["stops"]).iter().map(describe_stop));
    Ok(lines)
}

impl Scope {
    fn body(&self) -> Value {
        self.agent.as_ref().map_or(json!({}), |agent| json!({ "agent": agent }))
    }
}

pub(crate) fn describe_halt(halt: &Value) -> String {
    let (agent, since) = (text(&halt["agent"]), ago(&halt["since"]));
    if agent.is_empty() {
        format!("Every agent was halted {since}. Lift that with `outwarden resume`")
    } else {
        format!("{agent} was halted {since}. Lift that with `outwarden resume --agent {agent}`")
    }
}

pub(crate) fn describe_stop(stop: &Value) -> String {
    let (what, remedy) = stop_and_remedy(stop);
    format!("{what}. To lift that, {remedy}")
}

/// A stop that was ordered in a chat, and how to lift it.
pub(crate) fn stop_and_remedy(stop: &Value) -> (String, String) {
    let except: Vec<_> = items(&stop["except"]).iter().map(text).collect();
    let who = match text(&stop["agent"]) {
        name if !name.is_empty() => name,
        _ if except.is_empty() => "Every agent".to_owned(),
        _ => format!("Every agent but {}", except.join(", ")),
    };
    let remedy = match text(&stop["lifted_by"]) {
        word if word.is_empty() => "give `operator.resume` a word, and write it there".to_owned(),
        word => format!("write {word} in that chat"),
    };
    (format!("{who} was stopped in {} {}", text(&stop["place"]), ago(&stop["since"])), remedy)
}

async fn list(listing: &Listing) -> anyhow::Result<Vec<String>> {
    let answer = Admin::find(&listing.state_dir)?.get("/v1/approvals").await?;
    Ok(match items(&answer["approvals"]) {
        approvals if listing.json => approvals.iter().map(json_line).collect(),
        [] => vec!["Nothing waits for approval".to_owned()],
        approvals => {
            let hint = "Answer with `outwarden approve ID` or `outwarden deny ID`".to_owned();
            approvals.iter().map(describe_approval).chain([hint]).collect()
        }
    })
}

fn describe_approval(approval: &Value) -> String {
    let left = time(&approval["expires"]).map(|end| end.duration_since(Timestamp::now()).as_secs());
    format!(
        "{}  {} ({}, {} left)\n{}\n",
        text(&approval["id"]),
        subject(approval),
        text(&approval["rule"]),
        roughly(left.unwrap_or(0)),
        // The margin keeps an agent from writing what looks like another entry.
        quoted(&approval["content"], "  | "),
    )
}

async fn decide(pending: &Pending, verb: &str, done: &str) -> anyhow::Result<Vec<String>> {
    let (admin, id) = (Admin::find(&pending.state_dir)?, &pending.id);
    let waiting = admin.get("/v1/approvals").await?;
    let Some(approval) = items(&waiting["approvals"]).iter().find(|held| held["id"] == *id) else {
        anyhow::bail!(
            "nothing waits as {}. It may have been answered or have run out of time: see \
             `outwarden approvals`",
            printable(id)
        );
    };
    admin.post(&format!("/v1/approvals/{id}/{verb}"), &json!({})).await?;
    Ok(vec![format!("{done} {}", subject(approval))])
}

fn subject(approval: &Value) -> String {
    let what = if approval["kind"] == "message" { "message to" } else { "call of" };
    format!("{}'s {what} {}", text(&approval["agent"]), text(&approval["target"]))
}
