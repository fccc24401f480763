//! Limits, misuse and arbitrary input.

use outwarden_wire::model::Format::*;
use outwarden_wire::model::answer::{CallAction, Gate, GateError};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::samples::{SAMPLES, sample};
use crate::support::*;

const MIB: usize = 1 << 20;

#[test]
fn what_is_held_is_capped_and_can_be_surrendered() {
    let call = r#"data: {"choices":[{"delta":{"tool_calls":[{"id":"a"}]}}]}"#.to_owned() + "\n\n";
    let comment = format!(":{}\n\n", "x".repeat(MIB));
    let (mut gate, mut out) = (Gate::new(OpenAiChat, SSE), Vec::new());
    gate.push(call.as_bytes(), &mut out).unwrap();
    let pushed = (1..).find(|_| gate.push(comment.as_bytes(), &mut out).is_err()).unwrap();
    assert_eq!(pushed, 16);
    assert_eq!(gate.end(&mut out), Err(GateError::TooLarge));
    assert_eq!(gate.release(&[CallAction::Allow], &mut out), Err(GateError::TooLarge));
    assert!(out.is_empty() && gate.calls().is_none());
    assert!(gate.into_unsent() == (call + &comment.repeat(pushed)).as_bytes());
}

#[test]
fn a_whole_body_is_capped() {
    let (mut gate, chunk) = (Gate::new(Anthropic, JSON), vec![b'{'; MIB]);
    assert_eq!((1..).find(|_| gate.push(&chunk, &mut Vec::new()).is_err()), Some(65));
}

#[test]
fn a_call_without_a_fate_is_not_released() {
    let sample = sample("ollama/parallel.json");
    let (mut gate, mut out) = (sample.gate(), Vec::new());
    gate.push(&sample.body, &mut out).unwrap();
    gate.end(&mut out).unwrap();
    assert!(gate.release(&[CallAction::Allow], &mut out).is_err() && out.is_empty());
}

#[test]
fn deep_nesting_is_unreadable() {
    let body = format!(r#"{{"tool_calls":{}"#, "[".repeat(100_000));
    let run = run(Gate::new(OpenAiChat, JSON), [body.as_bytes()], allow);
    assert_eq!(run.broken, Some(GateError::Unreadable));
}

/// Replaces the value that `turns` lead to.
fn replace(value: &mut Value, turns: &[Index], with: Value) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(members) => members.values_mut().collect(),
        _ => Vec::new(),
    };
    match turns {
        [turn, rest @ ..] if !children.is_empty() => {
            replace(children.swap_remove(turn.index(children.len())), rest, with);
        }
        _ => *value = with,
    }
}

proptest! {
    #[test]
    fn arbitrary_bytes_never_panic(
        which: Index,
        at: Index,
        noise in prop::collection::vec(any::<u8>(), 0..40),
        size in 1..200_usize,
    ) {
        let sample = which.get(&SAMPLES);
        let (head, tail) = sample.body.split_at(at.index(sample.body.len()));
        for body in [[head, &noise, tail].concat(), noise] {
            run(sample.gate(), body.chunks(size), remove_exec);
        }
    }

    #[test]
    fn a_blocked_call_never_survives_in_an_odd_answer(
        which: Index,
        at: Index,
        turns in prop::collection::vec(any::<Index>(), 1..8),
        with in select(vec![json!(null), json!(0), json!(u64::MAX), json!(""), json!([]), json!({})]),
    ) {
        let sample = which.get(&SAMPLES);
        let mut events: Vec<_> = events(&sample.body).into_iter().map(|(_, data)| data).collect();
        replace(at.get_mut(&mut events), &turns, with);
        let body = sse(&events).replace("\"[DONE]\"", "[DONE]");
        for policy in [remove_exec, stub_exec] {
            let out = run(sample.gate(), [body.as_bytes()], policy).out;
            prop_assert!(!run(sample.gate(), [&out[..]], allow).names().contains(&"exec"));
        }
    }
}
