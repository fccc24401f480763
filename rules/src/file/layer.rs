//! One scope's rules, and how scopes are laid over each other.

use std::sync::LazyLock;

use toml::{Table, Value};

use super::problem::{Problem, deserialize};
use super::{Agent, Runtime};
use crate::{Action, Policy, RuleId};

/// The rule keys of one scope. A `Layer` has been checked, so any stack of them resolves.
#[derive(Debug, Default)]
pub(super) struct Layer(Table);

impl Layer {
    /// Checks the rules of the scope at `path`, which may also have the keys in `own`.
    pub(super) fn read(
        table: Table,
        path: &[&str],
        own: &[&str],
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut layer = Table::new();
        for (key, value) in table {
            if !BUILT_IN.contains_key(&key) {
                let known = own.iter().copied().chain(BUILT_IN.keys().map(String::as_str));
                problems.push(Problem::unknown_key(&key, known).under(path));
                continue;
            }
            // One key at a time, so that one mistake does not hide the next.
            let alone = Table::from_iter([(key, value)]);
            let mut merged = BUILT_IN.clone();
            match overlay(&mut merged, &alone, &[]).and_then(|()| deserialize::<Policy>(merged)) {
                Ok(_) => layer.extend(alone),
                Err(problem) => problems.push(problem.under(path)),
            }
        }
        Self(layer)
    }

    /// What applies to an agent before anything in the file does.
    pub(super) fn presets<'a>(agent: &Agent) -> impl Iterator<Item = &'a Self> {
        let runtime = agent.runtime.map(|runtime| match runtime {
            Runtime::OpenClaw | Runtime::Hermes | Runtime::ZeroClaw => &*CHAT_RUNTIME,
            Runtime::ClaudeCode | Runtime::Codex => &*CODING_RUNTIME,
        });
        [agent.sandboxed.then_some(&*SANDBOXED), runtime].into_iter().flatten()
    }

    /// The built-in rules under `layers`, where the later wins.
    pub(super) fn resolve<'a>(layers: impl Iterator<Item = &'a Self>) -> Policy {
        let mut merged = BUILT_IN.clone();
        for layer in layers {
            overlay(&mut merged, &layer.0, &[]).expect("each layer was checked alone");
        }
        deserialize(merged).expect("keys are valid or not whatever the others say")
    }

    /// The list that this scope itself gives at `path`.
    pub(super) fn list(&self, path: &[&str]) -> Option<&[Value]> {
        let (first, rest) = path.split_first()?;
        rest.iter()
            .try_fold(self.0.get(*first)?, |value, key| value.get(key))?
            .as_array()
            .map(Vec::as_slice)
    }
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
            (Value::Array(list), Value::Array(more), None) if key == "deny" => {
                list.extend(more.iter().cloned());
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
            // Whoever writes `{ action = "flag", limit = 20 }` wants no flag before that.
            if given.get("action").and_then(Value::as_str) == Some(Action::Flag.name())
                && !given.contains_key("flag_limit")
                && let (Some(limit), Some(earlier)) =
                    (given.get("limit"), settings.get_mut("flag_limit"))
                && limit.as_integer().is_some_and(|limit| limit >= 0)
            {
                *earlier = limit.clone();
            }
        }
        bare_action => settings["action"] = bare_action.clone(),
    }

    let action = settings["action"].as_str();
    let actions = rule.actions().iter().map(|action| action.name());
    if actions.clone().any(|known| Some(known) == action) {
        return Ok(());
    }
    Err(Problem::error(&[path, &["action"]].concat(), format!("`{rule}` has no such action"))
        .suggest(action.unwrap_or_default(), actions))
}

fn preset(source: &str) -> Table {
    source.parse().expect("the presets are tested")
}

pub(super) static BUILT_IN: LazyLock<Table> = LazyLock::new(|| preset(super::BUILT_IN));
static SANDBOXED: LazyLock<Layer> =
    LazyLock::new(|| Layer(preset(include_str!("../../presets/sandboxed.toml"))));
static CHAT_RUNTIME: LazyLock<Layer> =
    LazyLock::new(|| Layer(preset(include_str!("../../presets/chat-runtime.toml"))));
static CODING_RUNTIME: LazyLock<Layer> =
    LazyLock::new(|| Layer(preset(include_str!("../../presets/coding-runtime.toml"))));
