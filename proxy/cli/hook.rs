//! `outwarden hook`
//!
//! A runtime runs the tool when its hook merely fails, so every failure here is a denial.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use anyhow::{Context, bail, ensure};
use clap::Parser;
use serde_json::{Value, json};

use crate::client::{Client, unchecked};
use crate::job::say;

const EVENT_BYTES: u64 = 32 << 20;
const EVENT_WAIT: Duration = Duration::from_secs(10);
/// Claude Code and Codex block on this code, and on no other.
const BLOCKING_EXIT: u8 = 2;

/// The flags are parsed later, so that a wrong one can be answered with a denial.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub(crate) struct Args {
    /// See `outwarden hook --help`
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    flags: Vec<OsString>,
}

/// Answer a Claude Code, Codex or Hermes hook on standard input. Any failure denies the call
#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    client: Client,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (answer, code) = match answer(args) {
        Ok(answer) => (answer, 0),
        Err(error) => {
            // The runtime is not known, so this denies in every way at once.
            let sentence = unchecked(error);
            say(&sentence);
            (hermes_denial(&sentence), BLOCKING_EXIT)
        }
    };
    Ok(writeln!(io::stdout(), "{answer}").map_or(BLOCKING_EXIT, |()| code).into())
}

fn answer(args: Args) -> anyhow::Result<Value> {
    let flags = Flags::try_parse_from(iter::once("outwarden hook".into()).chain(args.flags));
    let client = match flags {
        Ok(flags) => flags.client,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => bail!("{}", error.to_string().lines().next().unwrap_or_default()),
    };
    let event = HookEvent::read()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(event.answer(&client))
}

struct HookEvent(Value);

impl HookEvent {
    fn read() -> anyhow::Result<Self> {
        let (sender, read) = mpsc::channel();
        thread::spawn(move || sender.send(io::read_to_string(io::stdin().take(EVENT_BYTES))));
        let json = read.recv_timeout(EVENT_WAIT).context("no event came on standard input")??;
        let event: Value = serde_json::from_str(&json).context("the event is no whole JSON")?;
        ensure!(event["tool_name"].is_string(), "the event names no tool");
        Ok(Self(event))
    }

    async fn answer(&self, client: &Client) -> anyhow::Result<Value> {
        let refusal = async || client.check(&self.call()).await.err();
        let denial = match self.0["hook_event_name"].as_str() {
            Some("PreToolUse") => refusal().await.map(|refusal| Self::denial(&refusal)),
            Some("pre_tool_call") => refusal().await.map(|why| hermes_denial(&why)),
            Some("PostToolUse" | "PostToolUseFailure" | "post_tool_call") => {
                if let Err(error) = client.report(&self.result()).await {
                    say(&format!("cannot report the result: {error:#}"));
                }
                None
            }
            _ => bail!("this hook is for the events before and after a tool call"),
        };
        // Never "allow", which would skip the runtime's own permission prompts.
        Ok(denial.unwrap_or_else(|| json!({})))
    }

    fn call(&self) -> Value {
        json!({
            "tool": self.0["tool_name"],
            "input": self.0["tool_input"],
            "id": self.call_id(),
            "cwd": self.0["cwd"],
            "session": self.session(),
            "parent": self.text(&["/agent_id"]).and(self.text(&["/session_id"])),
            "turn": self.text(&["/prompt_id", "/turn_id", "/extra/turn_id"]),
        })
    }

    fn result(&self) -> Value {
        let content = self.first(&["/tool_response", "/error", "/extra/result"]);
        let failed = self.0["hook_event_name"] == "PostToolUseFailure"
            || self.text(&["/extra/status"]).is_some_and(|status| status == "error");
        json!({
            "tool": self.0["tool_name"],
            "id": self.call_id(),
            "session": self.session(),
            "failed": failed,
            "content": content.map(|content| content.as_str().map_or(content.to_string(), Into::into)),
        })
    }

    fn denial(reason: &str) -> Value {
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }})
    }

    /// Claude Code's sub-agents share their parent's id.
    fn session(&self) -> Option<String> {
        let session = self.text(&["/session_id"])?;
        Some(self.text(&["/agent_id"]).map_or(session.into(), |agent| format!("{session}/{agent}")))
    }

    fn call_id(&self) -> Option<&str> {
        self.text(&["/tool_use_id", "/extra/tool_call_id"])
    }

    fn text(&self, pointers: &[&str]) -> Option<&str> {
        self.first(pointers)?.as_str().filter(|text| !text.is_empty())
    }

    fn first(&self, pointers: &[&str]) -> Option<&Value> {
        pointers.iter().filter_map(|pointer| self.0.pointer(pointer)).find(|value| !value.is_null())
    }
}

fn hermes_denial(reason: &str) -> Value {
    json!({"decision": "block", "reason": reason})
}
