//! One scope's rules, and how scopes are laid over each other.

use std::sync::LazyLock;

use toml::{Table, Value};

use super::problem::{Problem, deserialize};
use super::{Agent, Runtime};
use crate::{Action, Policy, RuleId};

/// The rules that one scope sets. They have been checked, so any stack of layers resolves.
#[derive(Debug)]
pub(super) struct Layer {
    /// As they were written, but with every list emptied.
    settings: Table,
    /// The dotted keys of those lists.
    lists: Vec<String>,
    /// The built-in rules under this layer alone. It holds the one parsed copy of each list.
    pub(super) policy: Policy,
}

impl Layer {
    /// Checks the rules of the scope at `path`. `own` are the other keys that it may have.
    pub(super) fn read(
        table: Table,
        path: &[&str],
        own: &[&str],
        problems: &mut Vec<Problem>,
    ) -> Self {
        Self::new(table.clone()).unwrap_or_else(|_| {
            // One key at a time, so that one mistake does not hide the next.
            for (key, value) in table {
                let known = own.iter().copied().chain(BUILT_IN.keys().map(String::as_str));
                let problem = match BUILT_IN.contains_key(&key) {
                    true => Self::new(Table::from_iter([(key, value)])).err(),
                    false => Some(Problem::unknown_key(&key, known)),
                };
                problems.extend(problem.map(|problem| problem.under(path)));
            }
            Self::preset("")
        })
    }

    pub(super) fn preset(source: &str) -> Self {
        source.parse().ok().and_then(|table| Self::new(table).ok()).expect("the presets are tested")
    }

    fn new(mut settings: Table) -> Result<Self, Problem> {
        let mut merged = BUILT_IN.clone();
        overlay(&mut merged, &settings, &[])?;
        let lists = empty_lists(&mut settings, "");
        Ok(Self { settings, lists, policy: deserialize(merged)? })
    }

    /// The policy of `agent` under the file's `scopes`, of which the later wins.
    pub(super) fn resolve<'a>(agent: &Agent, scopes: impl Iterator<Item = &'a Self>) -> Policy {
        let runtime = agent.runtime.map(|runtime| match runtime {
            Runtime::OpenClaw | Runtime::Hermes | Runtime::ZeroClaw => &*CHAT_RUNTIME,
            Runtime::ClaudeCode | Runtime::Codex => &*CODING_RUNTIME,
        });
        let scopes: Vec<_> = scopes.collect();
        let audit = |layer: &&Self| layer.settings.get("sandbox")?.get("audit")?.as_bool();
        let audited = scopes.iter().rev().find_map(audit).unwrap_or(false).then_some(&*AUDITED);
        let presets = [audited, agent.sandboxed.then_some(&*SANDBOXED), runtime];
        let layers: Vec<_> = presets.into_iter().flatten().chain(scopes).collect();
        let mut merged = DEFAULTS.settings.clone();
        for layer in &layers {
            overlay(&mut merged, &layer.settings, &[]).expect("each layer was checked alone");
        }
        let mut policy: Policy = deserialize(merged).expect("no key's check depends on another");
        for layer in [&*DEFAULTS].into_iter().chain(layers) {
            layer.lists.iter().for_each(|key| policy.inherit_list(key, &layer.policy));
        }
        let workspace = agent.workspace.clone().filter(|folder| folder.starts_with('/'));
        Policy { sandboxed: agent.sandboxed, elevated: agent.elevated, workspace, ..policy }
    }

    pub(super) fn sets_list(&self, key: &str) -> bool {
        self.lists.iter().any(|own| own == key)
    }
}

/// Empties every list in `table`, and returns their dotted keys.
fn empty_lists(table: &mut Table, prefix: &str) -> Vec<String> {
    let mut keys = Vec::new();
    for (key, value) in table {
        match value {
            Value::Table(inner) => keys.extend(empty_lists(inner, &format!("{prefix}{key}."))),
            Value::Array(list) => {
                *list = Vec::new();
                keys.push(format!("{prefix}{key}"));
            }
            _ => {}
        }
    }
    keys
}

/// Lays `over` on `base`, which has every key that exists and so serves as the schema.
fn overlay(base: &mut Table, over: &Table, path: &[&str]) -> Result<(), Problem> {
    for (key, value) in over {
        let Some(slot) = base.get_mut(key) else {
            return Err(Problem::unknown_key(key, base.keys().map(String::as_str)).under(path));
        };
        let path = [path, &[key]].concat();
        match (slot, value, RuleId::named(&path.join("."))) {
            (Value::Table(settings), _, Some(rule)) => set_rule(rule, settings, value, &path)?,
            (Value::Table(group), Value::Table(members), None) => overlay(group, members, &path)?,
            (Value::Table(_), _, None) if key == "deliberation" => {
                return Err(Problem::error(&path, "`deliberation` takes no action")
                    .help("set its times, as in `deliberation.round = \"1m\"`"));
            }
            (Value::Table(group), _, None) => {
                let member = group.keys().next().map_or("", String::as_str);
                return Err(Problem::error(&path, format!("`{key}` is a group of rules"))
                    .help(format!("set them one by one, as in `{key}.{member} = \"flag\"`")));
            }

            (slot, ..) => *slot = value.clone(),
        }
    }
    Ok(())
}

fn set_rule(
    rule: RuleId,
    settings: &mut Table,
    value: &Value,
    path: &[&str],
) -> Result<(), Problem> {
    match value {
        Value::Table(given) => {
            if settings["action"].as_str() == Some(Action::Off.name()) {
                let strongest = rule.actions().iter().max().unwrap_or(&Action::Flag);
                settings["action"] = strongest.name().into();
            }
            overlay(settings, given, path)?;
            lower_action(settings);
            // `{ action = "flag", limit = 20 }` must not flag earlier, at the default `flag_limit`.
            if given.contains_key("action")
                && settings["action"].as_str() == Some(Action::Flag.name())
                && !given.contains_key("flag_limit")
                && let (Some(limit), Some(earlier)) =
                    (given.get("limit"), settings.get_mut("flag_limit"))
                && limit.as_integer().is_some_and(|limit| limit >= 0)
            {
                *earlier = limit.clone();
            }
        }
        bare_action => {
            settings["action"] = bare_action.clone();
            lower_action(settings);
        }
    }

    let action = settings["action"].as_str();
    let actions = rule.actions().iter().map(|action| action.name());
    if actions.clone().any(|known| Some(known) == action) {
        return Ok(());
    }
    Err(Problem::error(&[path, &["action"]].concat(), format!("`{rule}` has no such action"))
        .suggest(action.unwrap_or_default(), actions))
}

fn lower_action(settings: &mut Table) {
    if let Value::String(action) = &mut settings["action"] {
        action.make_ascii_lowercase();
    }
}

pub(super) static BUILT_IN: LazyLock<Table> =
    LazyLock::new(|| super::BUILT_IN.parse().expect("the presets are tested"));
static DEFAULTS: LazyLock<Layer> = LazyLock::new(|| Layer::preset(super::BUILT_IN));
static AUDITED: LazyLock<Layer> =
    LazyLock::new(|| Layer::preset(include_str!("../../presets/audited.toml")));
static SANDBOXED: LazyLock<Layer> =
    LazyLock::new(|| Layer::preset(include_str!("../../presets/sandboxed.toml")));
static CHAT_RUNTIME: LazyLock<Layer> =
    LazyLock::new(|| Layer::preset(include_str!("../../presets/chat-runtime.toml")));
static CODING_RUNTIME: LazyLock<Layer> =
    LazyLock::new(|| Layer::preset(include_str!("../../presets/coding-runtime.toml")));
