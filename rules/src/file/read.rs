//! From the text of a rule file to a [`RuleFile`], or to what is wrong with it.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::layer::Layer;
use super::problem::{Problem, Severity, deserialize};
use super::{Agent, AgentRules, Room, RuleFile, SecretSource, is_valid_name, spelt_in};
use crate::parse::keys_of;
use crate::{Channel, Policy};

pub(super) fn rule_file(source: &str) -> Result<RuleFile, Vec<Problem>> {
    let mut top: Table = source.parse().map_err(|error| vec![Problem::syntax(&error, source)])?;
    let mut reader = Reader::default();

    let server = top.remove("server").and_then(|table| reader.typed(table, &["server"]));
    let operator = top.remove("operator").and_then(|table| reader.typed(table, &["operator"]));
    let mut upstreams = BTreeMap::new();
    for (name, table) in reader.section(&mut top, "upstream") {
        let upstream = reader.typed(table, &["upstream", &name]);
        upstreams.extend(upstream.map(|upstream| (name, upstream)));
    }
    let channels = reader.channels(&mut top);
    let rooms = reader.rooms(&mut top);
    let (mut agents, keys) = (BTreeMap::new(), keys_of::<Agent>());
    let agent_rules = |agent, layer| AgentRules { agent, layer, policies: Default::default() };
    for (name, mut table) in reader.section(&mut top, "agent") {
        let path = ["agent", name.as_str()];
        let mut agent: Option<Agent> = reader.typed(take(&mut table, keys), &path);
        for (variable, secret) in agent.iter_mut().flat_map(|agent| &mut agent.secrets) {
            // The built-in upstreams' names are in lower case.
            secret.upstream = spelt_in(&upstreams, &secret.upstream)
                .map_or_else(|| secret.upstream.to_ascii_lowercase(), str::to_owned);
            let at = ["agent", name.as_str(), "secrets", variable];
            reader.problems.extend(secret.fault(variable).map(|problem| problem.under(&at)));
        }
        if let Some(other) = spelt_in(&agents, &name) {
            let message = format!("this differs from [agent.{other}] only in letter case");
            let problem = Problem::warning(&path, message);
            reader.problems.push(problem.help("merge the two, or rename one"));
        }
        let layer = reader.layer(table, &path, keys);
        agents.extend(agent.map(|agent| (name, agent_rules(agent, layer))));
    }
    let tests =
        top.remove("test").and_then(|tests| reader.typed(tests, &["test"])).unwrap_or_default();
    let top = reader.layer(top, &[], SECTIONS);

    rooms.iter().for_each(|(room, _)| reader.check_members(room, &agents));
    let members = rooms.iter().flat_map(|(room, _)| &room.agents);
    reader.check_ranked(&agents.keys().chain(members).map(String::as_str).collect());

    let Reader { mut problems, secrets, .. } = reader;
    problems.sort_by_key(|problem| problem.severity != Severity::Error);
    problems.truncate(MOST_PROBLEMS);
    if problems.iter().any(|problem| problem.severity == Severity::Error) {
        problems.sort_by_cached_key(|problem| problem.span(source).map(|span| span.start));
        return Err(problems);
    }
    Ok(RuleFile {
        server: server.unwrap_or_default(),
        operator: operator.unwrap_or_default(),
        upstreams,
        tests,
        secrets,
        warnings: problems,
        top,
        channels,
        rooms,
        agents,
        unlisted: agent_rules(Agent::default(), Layer::preset("")),
    })
}

#[derive(Default)]
struct Reader {
    problems: Vec<Problem>,
    secrets: Vec<SecretSource>,
    /// Each name in a `turn.order`, with the keys that lead to it.
    ranked: Vec<(Vec<String>, String)>,
}

impl Reader {
    fn channels(&mut self, top: &mut Table) -> BTreeMap<Channel, Layer> {
        let mut channels = BTreeMap::new();
        for (name, table) in self.section(top, "channel") {
            let path = ["channel", name.as_str()];
            let channel: Option<Channel> = self.typed(name.as_str(), &path);
            let layer = self.message_layer(table, &path, &[]);
            if channel.and_then(|channel| channels.insert(channel, layer)).is_some() {
                let problem = Problem::error(&path, "this channel already has a table");
                self.problems.push(problem.help("merge the two"));
            }
        }
        channels
    }

    fn rooms(&mut self, top: &mut Table) -> Vec<(Room, Layer)> {
        let mut rooms: Vec<(Room, Layer)> = Vec::new();
        for (name, mut table) in self.section(top, "room") {
            let path = ["room", name.as_str()];
            let room: Option<Room> = self.typed(take(&mut table, keys_of::<Room>()), &path);
            let layer = self.message_layer(table, &path, keys_of::<Room>());
            let Some(room) = room else { continue };
            self.problems.extend(room.fault().map(|problem| problem.under(&path)));
            if rooms.iter().any(|(it, _)| it.channel == room.channel && it.chat == room.chat) {
                let problem = Problem::error(&["chat"], "another room already has this chat");
                self.problems.push(problem.help("merge the two rooms").under(&path));
            }
            rooms.push((Room { name, index: rooms.len(), ..room }, layer));
        }
        rooms
    }

    /// Takes out the tables `[SECTION.NAME]`.
    fn section(&mut self, top: &mut Table, section: &str) -> Vec<(String, Table)> {
        let misshapen = |path: &[&str]| {
            Problem::error(path, format!("each {section} needs a table with a name"))
                .help(format!("write `[{section}.NAME]`, and its keys below that"))
        };
        let mut tables = Vec::new();
        match top.remove(section) {
            None => {}
            Some(Value::Table(members)) => {
                for (name, member) in members {
                    match member {
                        Value::Table(table) if is_valid_name(&name) => tables.push((name, table)),
                        Value::Table(_) => self.problems.push(
                            Problem::error(&[section, &name], "this name cannot stand in a URL")
                                .help("use up to 64 letters, digits, dots, dashes and underscores"),
                        ),
                        _ => self.problems.push(misshapen(&[section, &name])),
                    }
                }
            }
            Some(_) => self.problems.push(misshapen(&[section])),
        }
        tables
    }

    fn message_layer(&mut self, mut table: Table, path: &[&str], own: &[&str]) -> Layer {
        for key in take(&mut table, TOOL_RULES).keys() {
            let problem = Problem::error(&[key], format!("`{key}` is no message rule"));
            self.problems.push(problem.help("move it to the top level or to an agent").under(path));
        }
        self.layer(table, path, own)
    }

    fn layer(&mut self, table: Table, path: &[&str], own: &[&str]) -> Layer {
        let layer = Layer::read(table, path, own, &mut self.problems);
        let Policy { tools, destination, pii, turn, .. } = &layer.policy;
        for (rule, is_empty, meaning) in [
            ("tools", tools.allow.is_empty(), NO_TOOLS),
            ("destination", destination.allow.is_empty(), NO_CHATS),
        ] {
            if is_empty && layer.sets_list(&format!("{rule}.allow")) {
                let problem = Problem::warning(&[rule, "allow"], "this allow-list is empty");
                self.problems.push(problem.help(meaning).under(path));
            }
        }
        for useless in tools.useless_allows() {
            let key = ["tools", "allow", &useless.index.to_string()];
            let problem = match useless.is_whole {
                true => Problem::error(&key, useless.why),
                false => Problem::warning(&key, useless.why),
            };
            self.problems.push(problem.help(useless.help).under(path));
        }
        for (index, name) in turn.order.iter().enumerate() {
            let index = index.to_string();
            let path = [path, &["turn", "order", &index]].concat();
            self.ranked.push((path.into_iter().map(str::to_owned).collect(), name.clone()));
        }
        for (key, names) in [("env", &pii.secret.env), ("files", &pii.secret.files)] {
            for (index, name) in names.iter().cloned().enumerate() {
                let index = index.to_string();
                let path = [path, &["pii", "secret", key, &index]].concat();
                let path = path.into_iter().map(str::to_owned).collect();
                self.secrets.push(SecretSource { path, is_file: key == "files", name });
            }
        }
        layer
    }

    /// A listed agent goes by its table's spelling, so any other would match nobody.
    fn check_members(&mut self, room: &Room, agents: &BTreeMap<String, AgentRules>) {
        for (index, name) in room.agents.iter().enumerate() {
            if let Some(listed) = spelt_in(agents, name).filter(|listed| listed != name) {
                let path = ["room", &room.name, "agents", &index.to_string()];
                let problem =
                    Problem::warning(&path, format!("[agent.{listed}] is spelt otherwise"));
                self.problems.push(problem.help(format!("write `{listed}`")));
            }
        }
    }

    /// A file that names no agent anywhere else gives nothing to compare with.
    fn check_ranked(&mut self, known: &BTreeSet<&str>) {
        for (path, name) in self.ranked.iter().filter(|_| !known.is_empty()) {
            if !known.contains(name.as_str()) {
                let path: Vec<_> = path.iter().map(String::as_str).collect();
                let message =
                    format!("`{name}` has no [agent] table, and is in no room's `agents`");
                self.problems.push(Problem::warning(&path, message).suggest(name, known.clone()));
            }
        }
    }

    fn typed<T: DeserializeOwned>(&mut self, value: impl Into<Value>, path: &[&str]) -> Option<T> {
        deserialize(value).map_err(|problem| self.problems.push(problem.under(path))).ok()
    }
}

fn take(table: &mut Table, keys: &[&str]) -> Table {
    keys.iter().filter_map(|key| table.remove_entry(*key)).collect()
}

/// Capped, since the file is parsed again to locate each problem.
const MOST_PROBLEMS: usize = 50;
const SECTIONS: &[&str] = &["server", "operator", "upstream", "channel", "agent", "room", "test"];
pub(super) const TOOL_RULES: &[&str] = &[
    "tools",
    "sandbox",
    "session_loop",
    "tool_abuse",
    "elevated_risk",
    "spawn_chain",
    "write_conflict",
];
const NO_TOOLS: &str =
    "it makes no exception to the sandbox; it forbids every tool only beside `only = true`";
const NO_CHATS: &str = "it leaves no chat to write to; remove it to allow all but those in `deny`";
