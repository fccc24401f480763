//! A deliberation as the agent API shows it to one agent.

use outwarden_rules::Time;
use outwarden_rules::deliberation::{Deliberation, Input, Outcome, ROUNDS};
use serde_json::{Value, json};

pub(super) fn summary(shown: &Deliberation, room: &str, agent: &str, now: Time) -> Value {
    let (state, choice, decided_by) = match shown.end.as_ref().map(|end| &end.outcome) {
        None => ("open", None, None),
        Some(Outcome::Agreed { choice }) => ("agreed", Some(choice), None),
        Some(Outcome::Ranked { choice, agent }) => ("ranked", Some(choice), Some(agent)),
        Some(Outcome::NoInput) => ("no_input", None, None),
        Some(Outcome::Stopped) => ("stopped", None, None),
    };
    let seconds_to = |time: Time| shown.end.is_none().then(|| time.since(now).as_secs_f64());
    json!({
        "room": room,
        "id": shown.number,
        "question": shown.question,
        "state": state,
        "choice": choice,
        "decided_by": decided_by,
        "opener": shown.opener,
        "opened": shown.opened.timestamp(),
        "ended": shown.end.as_ref().map(|end| end.at.timestamp()),
        "round": shown.round,
        "rounds": ROUNDS,
        "round_ends_in": seconds_to(shown.round_ends),
        "ends_in": seconds_to(shown.deadline),
        "your_turn": shown.may_speak(agent),
    })
}

pub(super) fn whole(shown: &Deliberation, room: &str, agent: &str, now: Time) -> Value {
    let input = |Input { agent, round, at, choice, text }: &Input| {
        let time = at.timestamp();
        json!({ "agent": agent, "round": round, "time": time, "choice": choice, "text": text })
    };
    let mut whole = summary(shown, room, agent, now);
    whole["options"] = json!(shown.options);
    whole["waiting_for"] = shown.awaited().collect();
    whole["inputs"] = shown.inputs.iter().map(input).collect();
    whole
}
