//! `outwarden log`

mod files;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, bail};
use jiff::Timestamp;
use outwarden_rules::{RuleId, parse_duration};
use serde_json::Value;

use self::files::AuditFiles;
use crate::job::say;
use crate::state_dir::{StateDirArg, refuse_contained_agent};
use crate::terminal::{items, json_line, print, text, time};

const DEFAULT_LINES: usize = 20;
const FOLLOW_PAUSE: Duration = Duration::from_millis(200);
const ACTIONS: [&str; 19] = [
    "allow",
    "flag",
    "redirect",
    "reformat",
    "split",
    "strip",
    "redact",
    "approve",
    "drop",
    "block",
    "halt",
    "resume",
    "would_reformat",
    "would_split",
    "would_strip",
    "would_redact",
    "would_drop",
    "would_ask",
    "would_block",
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Go on printing decisions as they are made
    #[arg(short, long)]
    follow: bool,
    #[command(flatten)]
    filter: Filter,
    /// Only this recent, such as 10m, or from a moment on, such as 2026-12-25T09:00Z
    #[arg(long, value_name = "TIME", value_parser = moment)]
    since: Option<Timestamp>,
    /// Only the last N [default: 20, or with --since all]
    #[arg(short = 'n', long, value_name = "N")]
    lines: Option<usize>,
    /// Print each record whole, as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[derive(clap::Args)]
struct Filter {
    /// Only this agent's
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Only where this rule spoke, or one of this group, such as pii
    #[arg(long, value_parser = rule_or_group)]
    rule: Option<String>,
    /// Only with this action
    #[arg(long, value_parser = ACTIONS)]
    action: Option<String>,
    /// Only what a rule really kept from going out: refused, dropped quietly or not approved
    #[arg(long)]
    blocked: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let folder = args.state_dir.path()?;
    let unreadable = || {
        let folder = folder.display();
        format!("cannot read the audit log in {folder} (run this as the user that runs Outwarden)")
    };
    let Some(mut files) = AuditFiles::open(&folder).with_context(unreadable)? else {
        refuse_contained_agent()?;
        bail!(
            "there is no audit log in {}. Start `outwarden serve`, or give --state-dir",
            folder.display()
        );
    };

    let found = rewind(&mut files, &args).with_context(unreadable)?;
    if found == 0 && !args.follow && !args.json {
        say("no decision on record matches");
    }
    let mut left = if args.follow { usize::MAX } else { found };
    while left > 0 {
        let batch = files.next_batch().with_context(unreadable)?;
        for record in batch.iter().filter(|record| args.filter.takes(record)).take(left) {
            if !print(&if args.json { json_line(record) } else { describe(record) })? {
                return Ok(ExitCode::SUCCESS);
            }
            left -= 1;
        }
        match (batch.is_empty(), args.follow) {
            (true, true) => std::thread::sleep(FOLLOW_PAUSE),
            (true, false) => break,
            (false, _) => {}
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Goes back to the first record to print, and says how many there are from there on.
fn rewind(files: &mut AuditFiles, args: &Args) -> std::io::Result<usize> {
    let wanted =
        args.lines.unwrap_or(if args.since.is_some() { usize::MAX } else { DEFAULT_LINES });
    let mut found = 0;
    files.rewind(|record| {
        let is_too_old =
            time(&record["time"]).zip(args.since).is_some_and(|(at, since)| at < since);
        let goes_on = found < wanted && !is_too_old;
        found += usize::from(goes_on && args.filter.takes(record));
        goes_on
    })?;
    Ok(found)
}

impl Filter {
    fn takes(&self, record: &Value) -> bool {
        let findings = std::iter::once(record).chain(items(&record["findings"]));
        let mut rules = findings.filter_map(|finding| finding["rule"].as_str());
        let agent = record["agent"].as_str().unwrap_or_default();
        self.agent.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(agent))
            && self.action.as_ref().is_none_or(|action| record["action"] == *action)
            && self.rule.as_ref().is_none_or(|wanted| rules.any(|rule| covers(wanted, rule)))
            && (!self.blocked || matches!(record["action"].as_str(), Some("block" | "drop")))
    }
}

fn covers(rule_or_group: &str, rule: &str) -> bool {
    rule.strip_prefix(rule_or_group).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

fn describe(record: &Value) -> String {
    let words = |keys: &[&str]| {
        let words = keys.iter().map(|key| text(&record[key])).filter(|word| !word.is_empty());
        words.collect::<Vec<_>>().join(" ")
    };
    let made = time(&record["time"]).map(|made| made.strftime("%FT%TZ").to_string());
    let mut line = format!(
        "{}  {:<10}  {:<24}  {}  {}",
        made.unwrap_or_default(),
        words(&["agent"]),
        words(&["action", "rule"]),
        words(&["kind", "channel", "chat", "tool", "category", "host", "path"]),
        words(&["outcome"]),
    );
    if record["command"].is_string() {
        line += &format!("  `{}`", words(&["command"]));
    }
    if record["late"] == true {
        line += " (learnt later)";
    }
    for why in items(&record["unscanned"]) {
        line += &format!(" (file not scanned: {})", text(why).replace('_', " "));
    }
    if record["reason"].is_string() {
        line += &format!("  {}", words(&["reason"]));
    }
    if record["excerpt"].is_string() {
        line += &format!("  \"{}\"", words(&["excerpt"]));
    }
    line
}

fn moment(written: &str) -> Result<Timestamp, &'static str> {
    match parse_duration(written) {
        Ok(length) => Ok(Timestamp::now().checked_sub(length).unwrap_or(Timestamp::MIN)),
        Err(_) => written.parse().map_err(|_| "write it as 10m, 2h or 2026-12-25T09:00Z"),
    }
}

/// A misspelt rule would match nothing, which reads as "never blocked".
fn rule_or_group(written: &str) -> Result<String, String> {
    let names = || RuleId::ALL.iter().map(|rule| rule.name());
    if names().any(|rule| covers(written, rule)) {
        return Ok(written.to_owned());
    }
    Err(format!("the rules are {}", names().collect::<Vec<_>>().join(", ")))
}
