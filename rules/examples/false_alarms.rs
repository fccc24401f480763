//! Counts the paragraphs of ordinary docs and code that the message rules block or alter:
//! `false_alarms [--list] [--one-in N] [--channel telegram|discord|slack] PATH...`.
//!
//! Each distinct paragraph is judged as one message to a group, under the defaults and under the
//! chat-runtime preset. `--one-in` samples by a paragraph's hash, so a run can be repeated.
//! `--list` prints the paragraphs.

use std::collections::{BTreeMap, HashSet};
use std::error::Error;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use outwarden_rules::checks::{Context, judge_message};
use outwarden_rules::pii::Secrets;
use outwarden_rules::{Act, Action, Channel, Chat, Markup, Message, Policy, Role, RuleFile, Text};

const USAGE: &str = "usage: false_alarms [--list] [--one-in N] [--channel NAME] PATH...";

/// In bytes: more than a closing bracket, and no more than any channel takes.
const PARAGRAPH: RangeInclusive<usize> = 40..=2000;

#[rustfmt::skip]
const DOCS_AND_CODE: &[&str] = &[
    "md", "mdx", "rst", "txt", "c", "h", "go", "js", "cjs", "mjs", "ts", "py", "pyi", "rs", "sh",
    "cfg", "ini", "toml", "yaml", "yml",
];

fn main() -> Result<(), Box<dyn Error>> {
    let options = Options::read()?;
    let mut files = Vec::new();
    options.paths.iter().try_for_each(|path| collect(path, &mut files))?;
    files.sort();

    let rules = RuleFile::parse("agent.chat.runtime = 'openclaw'").map_err(|_| "bad rules")?;
    let mut tallies = [("defaults", "default"), ("chat-runtime preset", "chat")]
        .map(|(name, agent)| Tally::new(name, rules.chat_policy(agent, options.channel, None)));
    let mut seen = HashSet::new();
    for file in &files {
        // What is not UTF-8 is no text.
        let Ok(content) = String::from_utf8(fs::read(file)?) else { continue };
        for paragraph in paragraphs(&content) {
            let hash = siphasher::sip::SipHasher13::new().hash(paragraph.as_bytes());
            if hash.is_multiple_of(options.one_in) && seen.insert(hash) {
                let message = message(paragraph, options.channel);
                let alarms = tallies.each_mut().map(|tally| tally.judge(&message));
                if options.list && alarms.iter().any(|rules| !rules.is_empty()) {
                    println!("--- {alarms:?} {}\n{paragraph}\n", file.display());
                }
            }
        }
    }

    println!("{} paragraphs from {} files", seen.len(), files.len());
    tallies.iter().for_each(|tally| tally.print(seen.len()));
    Ok(())
}

struct Options {
    list: bool,
    one_in: u64,
    channel: Channel,
    paths: Vec<PathBuf>,
}

impl Options {
    fn read() -> Result<Self, Box<dyn Error>> {
        let mut options =
            Self { list: false, one_in: 1, channel: Channel::Telegram, paths: vec![] };
        let mut arguments = env::args().skip(1);
        while let Some(argument) = arguments.next() {
            let mut value = || arguments.next().ok_or(USAGE);
            match &*argument {
                "--list" => options.list = true,
                "--one-in" => options.one_in = value()?.parse()?,
                "--channel" => options.channel = value()?.parse().map_err(|_| USAGE)?,
                _ => options.paths.push(argument.into()),
            }
        }
        if options.paths.is_empty() { Err(USAGE.into()) } else { Ok(options) }
    }
}

/// Links to folders are not followed, since they may form a cycle.
fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
    if path.symlink_metadata()?.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| collect(&entry?.path(), files));
    }
    if path.is_file() && (DOCS_AND_CODE.contains(&extension) || path.ends_with("METADATA")) {
        files.push(path.to_owned());
    }
    Ok(())
}

fn paragraphs(content: &str) -> impl Iterator<Item = &str> {
    let blocks = content.split("\n\n").flat_map(|block| block.split("\r\n\r\n"));
    blocks.map(str::trim).filter(|block| PARAGRAPH.contains(&block.len()))
}

fn message(paragraph: &str, channel: Channel) -> Message {
    let markup = match channel {
        Channel::Discord => Markup::Discord,
        Channel::Slack => Markup::Slack,
        _ => Markup::Plain,
    };
    let texts = vec![Text::new("text", Role::Body, paragraph, markup)];
    Message { texts, ..Message::new(channel, Act::Send, Chat::shared("-1001")) }
}

struct Tally<'a> {
    name: &'static str,
    policy: &'a Policy,
    /// Paragraphs that were blocked or altered.
    alarms: usize,
    by_rule: BTreeMap<(&'static str, &'static str), usize>,
}

impl<'a> Tally<'a> {
    fn new(name: &'static str, policy: &'a Policy) -> Self {
        Self { name, policy, alarms: 0, by_rule: BTreeMap::new() }
    }

    /// Returns the rules that did more than flag it.
    fn judge(&mut self, message: &Message) -> Vec<&'static str> {
        let context = Context {
            chat: &message.chat,
            secrets: &Secrets::default(),
            earlier: "",
            operator: &Default::default(),
        };
        let (verdict, _) = judge_message(message, self.policy, context);
        let mut rules = Vec::new();
        for finding in &verdict.findings {
            *self.by_rule.entry((finding.rule.name(), finding.action.name())).or_default() += 1;
            rules.extend((finding.action > Action::Flag).then(|| finding.rule.name()));
        }
        self.alarms += usize::from(!rules.is_empty());
        rules
    }

    fn print(&self, paragraphs: usize) {
        let rate = 10_000.0 * self.alarms as f64 / paragraphs.max(1) as f64;
        println!("\n{}: {} blocked or altered, {rate:.2} in 10,000", self.name, self.alarms);
        for ((rule, action), count) in &self.by_rule {
            println!("  {rule:<20} {action:<10} {count:>6}");
        }
    }
}
