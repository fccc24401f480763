//! Deliberations as text, for an agent or a person at a shell.

use serde_json::Value;

use crate::terminal::{ago, items, quoted, table, text};

/// No line starts with an agent's words, so none can pass for an outcome or another's input.
pub(super) fn deliberation(shown: &Value) -> String {
    let [id, room, opener, question] =
        ["id", "room", "opener", "question"].map(|key| text(&shown[key]));
    let mut lines = vec![format!("Deliberation {id} in {room}, opened by {opener}: {question}")];
    lines.extend(listed("Options", &shown["options"]));
    for input in items(&shown["inputs"]) {
        let [round, agent, choice] = ["round", "agent", "choice"].map(|key| text(&input[key]));
        lines.push(format!("Round {round}, {agent} chose: {choice}"));
        lines.extend(Some(quoted(&input["text"], "  | ")).filter(|text| !text.is_empty()));
    }
    lines.extend(listed("Waiting for", &shown["waiting_for"]));
    lines.push(standing(shown));
    lines.join("\n")
}

fn standing(shown: &Value) -> String {
    let [room, id, round, rounds, choice, decider] =
        ["room", "id", "round", "rounds", "choice", "decided_by"].map(|key| text(&shown[key]));
    match shown["state"].as_str().unwrap_or_default() {
        "open" => {
            let left = shown["round_ends_in"].as_f64().unwrap_or_default().ceil();
            let next = match shown["your_turn"] == true {
                true => format!("Your turn: outwarden deliberate say {room} --id {id} CHOICE WHY"),
                false => format!("Next: outwarden deliberate wait {room} --id {id}"),
            };
            format!("Round {round} of {rounds} has {left}s left. {next}")
        }
        "agreed" => format!("Decided by agreement: {choice}"),
        "ranked" => format!("Decided by the rank of {decider}: {choice}"),
        "stopped" => "Nothing was decided, as the operator stopped it.".to_owned(),
        _ => "Nothing was decided, as nobody spoke.".to_owned(),
    }
}

fn listed(label: &str, list: &Value) -> Option<String> {
    let names: Vec<_> = items(list).iter().map(text).collect();
    (!names.is_empty()).then(|| format!("{label}: {}", names.join(", ")))
}

pub(super) fn list(answer: &Value) -> String {
    let row = |one: &Value| {
        let [room, id, state, choice, question] =
            ["room", "id", "state", "choice", "question"].map(|key| text(&one[key]));
        [room, id, ago(&one["opened"]), state, choice, question]
    };
    let mut rows = vec![["ROOM", "ID", "OPENED", "STATE", "CHOICE", "QUESTION"].map(String::from)];
    rows.extend(items(&answer["deliberations"]).iter().map(row));
    table(&rows)
}

pub(super) fn notes(answer: &Value) -> String {
    quoted(&answer["markdown"], "")
}
