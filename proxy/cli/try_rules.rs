//! `outwarden try`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use outwarden_rules::Channel;
use outwarden_rules::file::{Case, DEFAULT_AGENT};
use outwarden_server::{Config, DryRun, RuleSource};
use serde_json::Value;

use crate::state_dir::{StateDirArg, refuse_contained_agent};
use crate::terminal::{print, quoted};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The message [default: standard input]
    #[arg(conflicts_with = "tool")]
    text: Option<String>,
    /// Judge a call of this tool instead
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// The tool's arguments, such as '{"command": "uptime"}'
    #[arg(long, value_name = "JSON", requires = "tool", value_parser = json)]
    input: Option<Value>,
    /// What the tool's relative paths start from [default: unknown]
    #[arg(long, value_name = "DIR", requires = "tool")]
    cwd: Option<String>,
    /// Whose rules apply
    #[arg(long, env = "OUTWARDEN_AGENT", value_name = "NAME", default_value = DEFAULT_AGENT)]
    agent: String,
    /// telegram, discord, slack or whatsapp
    #[arg(long, value_name = "NAME", default_value = "telegram", value_parser = channel)]
    channel: Channel,
    /// The chat's id, for rooms and destinations
    #[arg(long, value_name = "ID", default_value = Case::ANY_CHAT, hide_default_value = true, allow_hyphen_values = true)]
    chat: String,
    /// Telegram's HTML, MarkdownV2 or Markdown
    #[arg(long, value_name = "MODE")]
    parse_mode: Option<String>,
    /// The rule file [default: as for serve]
    #[arg(long, env = "OUTWARDEN_RULES", value_name = "FILE")]
    rules: Option<PathBuf>,
    #[command(flatten)]
    state_dir: StateDirArg,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { text, tool, input, cwd, agent, channel, chat, parse_mode, rules, state_dir } = args;
    let is_default = rules.is_none();
    let source = RuleSource::given_or_default(rules, &state_dir.path()?);
    // The built-in rules would give another verdict than the agent's own.
    if is_default && !source.path().exists() {
        refuse_contained_agent()?;
    }
    let config = Config::parse(&source, &source.read()?)?;
    let text = match (text, &tool) {
        (None, None) => {
            anyhow::ensure!(!io::stdin().is_terminal(), "give a text, pipe one in, or use --tool");
            let piped = io::read_to_string(io::stdin()).context("cannot read the text as UTF-8")?;
            Some(piped.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
        }
        (text, _) => text,
    };
    let case = Case { agent, channel, chat, text, parse_mode, tool, input, cwd };
    let dry_run = DryRun::of(&config, &case).map_err(|why| anyhow!(why))?;

    print(dry_run.action())?;
    for finding in &dry_run.verdict.findings {
        print(&format!("  {} ({}): {}", finding.rule, finding.action.name(), finding.reason))?;
    }
    let parts = dry_run.repaired.unwrap_or_default();
    for (number, part) in (1..).zip(&parts) {
        let heading = format!("part {number} of {}", parts.len());
        let heading = if parts.len() > 1 { &heading } else { "as sent" };
        print(&format!("\n--- {heading}\n{}", quoted(&part.as_str().into(), "")))?;
    }
    Ok(if dry_run.verdict.refusal().is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|error| format!("this is not JSON: {error}"))
}

fn channel(name: &str) -> Result<Channel, &'static str> {
    name.parse().or(Err("expected telegram, discord, slack or whatsapp"))
}
