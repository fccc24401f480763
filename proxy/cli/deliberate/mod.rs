//! `outwarden deliberate`

mod report;

use std::io::{self, Read};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use http::{Method, StatusCode};
use serde_json::{Value, json};

use crate::client::Client;
use crate::job::say;
use crate::terminal::{json_line, print};
use crate::values;

/// The exit code of a wait that ran out.
const NOT_YET: u8 = 3;
/// Well past what the server takes, so that it is the one to name the limit.
const STDIN_BYTES: u64 = 16 * 1024;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Put a question to a room's agents
    Open {
        #[arg(value_parser = values::name)]
        room: String,
        question: String,
        /// A choice that may be named. Repeat it for each [default: any choice]
        #[arg(long = "option", value_name = "CHOICE")]
        options: Vec<String>,
        #[command(flatten)]
        caller: Caller,
    },
    /// Give this round's input: a choice, and why
    Say {
        #[command(flatten)]
        selected: Selector,
        choice: String,
        /// The reasons, or - to read them from standard input
        text: Option<String>,
        /// Then wait for the next round, or for the end
        #[arg(long)]
        wait: bool,
    },
    /// Show what has been said, and how it stands
    Show(Selector),
    /// Wait, then show it: exit 3 if the wait runs out
    Wait {
        #[command(flatten)]
        selected: Selector,
        /// turn: this agent may speak, or it has ended. open: the room has one that is open
        #[arg(long, default_value = "turn", value_parser = ["turn", "end", "open"])]
        until: String,
        #[arg(long, value_name = "TIME", default_value = "1h", value_parser = values::duration)]
        timeout: Duration,
    },
    /// List the deliberations of this agent's rooms, newest first
    List {
        #[arg(value_parser = values::name)]
        room: Option<String>,
        #[command(flatten)]
        caller: Caller,
    },
    /// Print the notes of one that has ended, as Markdown
    Notes(Selector),
}

#[derive(clap::Args)]
pub(crate) struct Selector {
    #[arg(value_parser = values::name)]
    room: String,
    /// The deliberation's number [default: the room's latest]
    #[arg(long, value_name = "NUMBER")]
    id: Option<u64>,
    #[command(flatten)]
    caller: Caller,
}

#[derive(clap::Args)]
pub(crate) struct Caller {
    /// Print the server's answer as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    client: Client,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Open { room, question, options, caller } => {
            let params = json!({ "question": question, "options": options });
            caller.print(&caller.call(Method::POST, &room, params).await?, report::deliberation)
        }
        Command::Say { selected, choice, text, wait } => {
            let text = if text.as_deref() == Some("-") { Some(standard_input()?) } else { text };
            let params = json!({ "choice": choice, "text": text });
            let said = selected.caller.call(Method::POST, &selected.route(), params).await?;
            if !wait {
                return selected.caller.print(&said, report::deliberation);
            }
            Selector { id: said["id"].as_u64(), ..selected }
                .wait("turn", Duration::from_secs(3600))
                .await
        }
        Command::Show(selected) => {
            selected.caller.show(&selected.route(), report::deliberation).await
        }
        Command::Wait { selected, until, timeout } => selected.wait(&until, timeout).await,
        Command::List { room, caller } => {
            caller.show(&room.unwrap_or_default(), report::list).await
        }
        Command::Notes(selected) => {
            selected.caller.show(&format!("{}/notes", selected.route()), report::notes).await
        }
    }
}

impl Selector {
    async fn wait(&self, until: &str, timeout: Duration) -> anyhow::Result<ExitCode> {
        let route = format!("deliberations/{}", self.route());
        let params = json!({ "until": until, "wait": timeout.as_secs_f64() });
        let answer = self.caller.client.call(Method::GET, &route, &params, timeout).await?;
        let is_open = answer.body["state"] == "open";
        let has_come = match (answer.status, until) {
            (StatusCode::OK, "open") => is_open,
            (StatusCode::OK, "turn") => !is_open || answer.body["your_turn"] == true,
            (StatusCode::OK, _) => !is_open,
            (StatusCode::NOT_FOUND, "open") if answer.body["error"]["type"] == "deliberation" => {
                false
            }
            _ => return Err(answer.into_error()),
        };
        if has_come {
            return self.caller.print(&answer.body, report::deliberation);
        }
        if is_open {
            self.caller.print(&answer.body, report::deliberation)?;
        }
        say(if is_open { "the wait ran out, and it is still open" } else { "none is open" });
        Ok(NOT_YET.into())
    }

    fn route(&self) -> String {
        format!("{}/{}", self.room, self.id.map_or("latest".to_owned(), |id| id.to_string()))
    }
}

impl Caller {
    async fn show(&self, route: &str, report: fn(&Value) -> String) -> anyhow::Result<ExitCode> {
        self.print(&self.call(Method::GET, route, json!({})).await?, report)
    }

    async fn call(&self, method: Method, route: &str, params: Value) -> anyhow::Result<Value> {
        let route = format!("deliberations/{route}");
        self.client.call(method, &route, &params, Duration::ZERO).await?.into_body()
    }

    fn print(&self, answer: &Value, report: fn(&Value) -> String) -> anyhow::Result<ExitCode> {
        print(&if self.json { json_line(answer) } else { report(answer) })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn standard_input() -> anyhow::Result<String> {
    let mut bytes = Vec::new();
    io::stdin().take(STDIN_BYTES).read_to_end(&mut bytes).context("cannot read standard input")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
