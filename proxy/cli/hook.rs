//! `outwarden hook`
//!
//! A runtime runs the tool when its hook merely fails or is late, so every failure here is a denial.
//! Whatever could hang or panic runs on another thread, and this one answers in time.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{iter, thread};

use anyhow::{Context, bail, ensure};
use clap::Parser;
use serde_json::{Value, json};

use crate::client::{Client, unchecked};
use crate::integrate::HookHost;
use crate::job::say;

const EVENT_BYTES: u64 = 32 << 20;
/// Nearly every event has come by then, which spares reading the other runtimes' settings.
const USUAL_EVENT_WAIT: Duration = Duration::from_millis(250);
const EVENT_WAIT: Duration = Duration::from_secs(10);
/// The most that is kept in hand for an answer to reach whoever waits for it.
const MARGIN: Duration = Duration::from_secs(5);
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
    let started = Instant::now();
    let flags = Flags::try_parse_from(iter::once("outwarden hook".into()).chain(args.flags));
    let client = match flags {
        Ok(flags) => flags.client.or_as_ancestor(),
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) => bail!("{}", error.to_string().lines().next().unwrap_or_default()),
    };
    let time_left = |host: HookHost| less_margin(host.timeout()).saturating_sub(started.elapsed());
    let reading = in_background(HookEvent::read);
    let event = reading.recv_timeout(USUAL_EVENT_WAIT).or_else(|_| {
        reading.recv_timeout(HookHost::ALL.map(time_left).into_iter().fold(EVENT_WAIT, Ord::min))
    });
    let event = event.ok().context("no event came on standard input")??;
    event.answer(client, time_left(event.host()))
}

fn less_margin(time: Duration) -> Duration {
    time - MARGIN.min(time / 4)
}

fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Receiver<T> {
    let (sender, done) = mpsc::channel();
    thread::spawn(move || sender.send(work()));
    done
}

fn ask_server<T: Send + 'static>(
    time: Duration,
    exchange: impl Future<Output = T> + Send + 'static,
) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let answer = in_background(move || runtime.block_on(exchange)).recv_timeout(time);
    answer.ok().context("the server gave no answer in the time that the runtime gives this hook")
}

struct HookEvent(Value);

impl HookEvent {
    fn read() -> anyhow::Result<Self> {
        let json = io::read_to_string(io::stdin().take(EVENT_BYTES))?;
        let event: Value = serde_json::from_str(&json).context("the event is no whole JSON")?;
        ensure!(event["tool_name"].is_string(), "the event names no tool");
        Ok(Self(event))
    }

    fn answer(&self, client: Client, time: Duration) -> anyhow::Result<Value> {
        let denial = match self.0["hook_event_name"].as_str() {
            Some("PreToolUse") => self.refusal(client, time).map(|why| Self::denial(&why)),
            Some("pre_tool_call") => self.refusal(client, time).map(|why| hermes_denial(&why)),
            Some("PostToolUse" | "PostToolUseFailure" | "post_tool_call") => {
                let result = self.result();
                let reported = ask_server(time, async move { client.report(&result).await });
                if let Err(error) = reported.flatten() {
                    say(&format!("cannot report the result: {error:#}"));
                }
                None
            }
            _ => bail!("this hook is for the events before and after a tool call"),
        };
        // Never "allow", which would skip the runtime's own permission prompts.
        Ok(denial.unwrap_or_else(|| json!({})))
    }

    fn refusal(&self, client: Client, time: Duration) -> Option<String> {
        let call = self.call();
        let checked = ask_server(time, async move { client.check(call, less_margin(time)).await });
        checked.map_err(unchecked).flatten().err()
    }

    fn host(&self) -> HookHost {
        match self.0["hook_event_name"].as_str() {
            Some("pre_tool_call" | "post_tool_call") => HookHost::Hermes,
            _ if self.0.get("turn_id").is_some() => HookHost::Codex,
            _ => HookHost::ClaudeCode,
        }
    }

    fn call(&self) -> Value {
        json!({
            "tool": self.0["tool_name"],
            "input": self.0["tool_input"],
            "id": self.call_id(),
            "cwd": self.0["cwd"],
            "project": self.host().project().as_deref().and_then(Path::to_str),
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
