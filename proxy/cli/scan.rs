//! `outwarden scan`

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, bail, ensure};
use outwarden_rules::detect::{Detection, Recording, Scanner};
use outwarden_rules::file::{Case, STRICT};
use outwarden_rules::{Channel, Finding};
use outwarden_server::{Config, DryRun, RuleSource};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value, json};

use crate::terminal::{json_line, print, printable};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// JSON files with one session, a list of them, or one on each line; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The rule file [default: the built-in rules]
    #[arg(long, value_name = "FILE", conflicts_with = "strict")]
    rules: Option<PathBuf>,
    /// Use the textbook limits
    #[arg(long)]
    strict: bool,
    /// Print one JSON object for each finding
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let config = match load_rules(&args) {
        Ok(config) => config,
        Err(report) => {
            eprintln!("{report}");
            return Ok(ExitCode::from(BAD_INPUT));
        }
    };
    let mut scan =
        Scan { config: &config, json: args.json, sessions: 0, findings: 0, is_flawed: false };
    for path in &args.files {
        if let Err(error) = scan.file(path) {
            scan.complain(&error);
        }
    }
    if !args.json && scan.sessions > 0 {
        _ = print(&format!(
            "{} in {}",
            counted(scan.findings, "finding"),
            counted(scan.sessions, "session")
        ));
    }
    Ok(ExitCode::from(if scan.is_flawed { BAD_INPUT } else { u8::from(scan.findings > 0) }))
}

fn load_rules(args: &Args) -> anyhow::Result<Config> {
    let source = RuleSource::required(args.rules.clone().unwrap_or_default());
    let text = match &args.rules {
        Some(_) => source.read()?,
        None if args.strict => STRICT.to_owned(),
        None => String::new(),
    };
    Ok(Config::parse(&source, &text)?)
}

struct Scan<'a> {
    config: &'a Config,
    json: bool,
    sessions: usize,
    findings: usize,
    is_flawed: bool,
}

impl Scan<'_> {
    /// A session of the wrong shape is reported and passed over. Broken JSON ends its file.
    fn file(&mut self, path: &Path) -> anyhow::Result<()> {
        let name =
            if path == "-" { "standard input".into() } else { printable(&path.to_string_lossy()) };
        let text = read(path, &name)?;
        let text = text.trim_start_matches('\u{feff}');
        ensure!(!text.trim().is_empty(), "{name}:1: there is no session here. {SHAPES}");

        let mut scanner = Scanner::new(&self.config.rules);
        let mut lines = Lines { rest: text, line: 1 };
        for value in Deserializer::from_str(text).into_iter::<&RawValue>() {
            let value = value.map_err(|error| {
                let remedy = remedy(text, &error);
                anyhow!("{name}:{}: this is not JSON: {error}. {remedy}", error.line())
            })?;
            for session in serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]) {
                let place = format!("{name}:{}", lines.reach(session.get()));
                match recording(session) {
                    Ok(recording) => self.session(&mut scanner, &recording, &place),
                    Err(error) => self.complain(&error.context(place)),
                }
            }
        }
        Ok(())
    }

    fn session(&mut self, scanner: &mut Scanner<'_>, recording: &Recording, place: &str) {
        let findings =
            scanner.scan(recording, |agent, channel, text| self.outbound(agent, channel, text));
        self.sessions += 1;
        self.findings += findings.len();

        let id = recording.id.as_deref().unwrap_or(place);
        if !self.json && !findings.is_empty() {
            _ = print(&format!("{} ({place})", printable(id)));
        }
        for finding in &findings {
            let Some(detection) = &finding.detection else { continue };
            _ = print(&if self.json { as_json(id, finding) } else { as_text(finding, detection) });
        }
    }

    fn outbound(&self, agent: &str, channel: Channel, text: &str) -> Vec<Finding> {
        let (agent, chat, text) = (agent.into(), Case::ANY_CHAT.into(), Some(text.into()));
        let (parse_mode, tool, input, cwd) = Default::default();
        let case = Case { agent, channel, chat, text, parse_mode, tool, input, cwd };
        DryRun::of(self.config, &case).map(|dry_run| dry_run.verdict.findings).unwrap_or_default()
    }

    fn complain(&mut self, error: &anyhow::Error) {
        eprintln!("error: {error:#}");
        self.is_flawed = true;
    }
}

fn read(path: &Path, name: &str) -> anyhow::Result<String> {
    let mut piped = Vec::new();
    let bytes = if path == "-" {
        io::stdin().read_to_end(&mut piped).map(|_| piped)
    } else {
        fs::read(path)
    };
    match bytes.map(String::from_utf8) {
        Ok(Ok(text)) => Ok(text),
        Ok(Err(error)) => {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            bail!(
                "{name}:{}: this is not UTF-8. Save the file as UTF-8",
                valid.split(|byte| *byte == b'\n').count()
            )
        }
        Err(error) => bail!(
            "cannot read {name}: {error}. Give the path of a JSON file, or - for standard input"
        ),
    }
}

/// Names what people and their tools often put in JSON, which has no place for it.
fn remedy(text: &str, error: &serde_json::Error) -> &'static str {
    let line_start: usize =
        text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let at = text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let (before, rest) = text.split_at(at);
    let starts = |starts: &[&str]| starts.iter().any(|start| rest.starts_with(start));
    match () {
        () if starts(&["```"]) => "Remove the code fence",
        () if starts(&["//", "/*", "#"]) => "Remove the comment",
        () if starts(&["NaN", "Infinity"]) => "Write null in place of NaN or Infinity",
        () if starts(&["}", "]"]) && before.trim_end().ends_with(',') => "Remove the last comma",
        () => SHAPES,
    }
}

fn recording(session: &RawValue) -> anyhow::Result<Recording> {
    let value: Value = serde_json::from_str(session.get()).map_err(|error| {
        anyhow!("this session cannot be read: {error} of it. Mend or remove it")
    })?;
    Ok(Recording::read(&value)?)
}

/// Counts lines through a text, as its parts are visited in order.
struct Lines<'a> {
    rest: &'a str,
    line: usize,
}

impl Lines<'_> {
    fn reach(&mut self, part: &str) -> usize {
        let (passed, rest) = self.rest.split_at(part.as_ptr().addr() - self.rest.as_ptr().addr());
        (self.rest, self.line) = (rest, self.line + passed.matches('\n').count());
        self.line
    }
}

fn as_json(session_id: &str, finding: &Finding) -> String {
    let mut object = serde_json::Map::from_iter([("session_id".to_owned(), json!(session_id))]);
    if let Value::Object(fields) = json!(finding) {
        object.extend(fields);
    }
    // JSON escapes only the first 32 of the characters that a terminal obeys.
    json_line(&Value::Object(object))
}

fn as_text(finding: &Finding, detection: &Detection) -> String {
    let Detection { detector, sub_type, severity, confidence, events, categories, .. } = detection;
    let mut notes = vec![format!("confidence {:.2}", confidence.share()), ranges(events)];
    notes.extend((!categories.is_empty()).then(|| categories.join(", ")));
    notes.extend(detection.multi_vector.then(|| "multi-vector".to_owned()));
    notes.extend(detection.children.map(|children| format!("children: {children}")));
    let name = if detector == sub_type {
        (*detector).to_owned()
    } else {
        format!("{detector}.{sub_type}")
    };
    format!(
        "  {:<8}  {name}: {}\n            {}",
        severity.name(),
        notes.join("; "),
        finding.reason
    )
}

/// `events 0-2, 7`
fn ranges(events: &[usize]) -> String {
    let runs = events.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    format!(
        "event{} {}",
        if events.len() == 1 { "" } else { "s" },
        runs.collect::<Vec<_>>().join(", ")
    )
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

const BAD_INPUT: u8 = 2;
const SHAPES: &str = "Give one session as a JSON object, a list of them, or one on each line";
