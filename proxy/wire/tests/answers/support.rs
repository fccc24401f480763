//! Drives a gate as the server does, and takes its output apart.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use outwarden_rules::ToolCall;
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::{CallAction, Gate, GateError};
use serde_json::Value;

pub(crate) const JSON: Option<&str> = Some("application/json");
pub(crate) const SSE: Option<&str> = Some("text/event-stream");
pub(crate) const AWS: Option<&str> = Some("application/vnd.amazon.eventstream");

pub(crate) type Policy = fn(&ToolCall) -> CallAction;

pub(crate) fn allow(_: &ToolCall) -> CallAction {
    CallAction::Allow
}

pub(crate) fn remove_exec(call: &ToolCall) -> CallAction {
    if call.name == "exec" { remove_all(call) } else { CallAction::Allow }
}

pub(crate) fn stub_exec(call: &ToolCall) -> CallAction {
    if call.name == "exec" { stub_all(call) } else { CallAction::Allow }
}

pub(crate) fn remove_all(_: &ToolCall) -> CallAction {
    CallAction::Remove("[proxy] A call to exec was blocked by policy.".into())
}

pub(crate) fn stub_all(_: &ToolCall) -> CallAction {
    CallAction::Stub("exec is not allowed in this sandbox".into())
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Run {
    pub(crate) out: Vec<u8>,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) broken: Option<GateError>,
}

impl Run {
    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.out).unwrap()
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.calls.iter().map(|call| call.name.as_str()).collect()
    }
}

pub(crate) fn run<'a>(
    mut gate: Gate,
    chunks: impl IntoIterator<Item = &'a [u8]>,
    policy: Policy,
) -> Run {
    let mut run = Run::default();
    let mut steps = chunks.into_iter().map(Some).chain([None]);
    let result = steps.try_for_each(|step| {
        match step {
            Some(chunk) => gate.push(chunk, &mut run.out)?,
            None => gate.end(&mut run.out)?,
        }
        while let Some(calls) = gate.calls() {
            let actions: Vec<_> = calls.iter().map(policy).collect();
            run.calls.extend_from_slice(calls);
            gate.release(&actions, &mut run.out)?;
        }
        Ok(())
    });
    Run { broken: result.err(), ..run }
}

/// Runs a body in one piece, and checks that it fares the same byte by byte.
pub(crate) fn pass(format: Format, kind: Option<&str>, body: impl AsRef<[u8]>, by: Policy) -> Run {
    let whole = run(Gate::new(format, kind), [body.as_ref()], by);
    assert_eq!(run(Gate::new(format, kind), body.as_ref().chunks(1), by), whole);
    whole
}

pub(crate) fn sse(events: &[Value]) -> String {
    events.iter().map(|event| format!("data: {event}\n\n")).collect()
}

/// The name and data of each event, in any framing.
pub(crate) fn events(body: &[u8]) -> Vec<(String, Value)> {
    if body.first() == Some(&0) {
        return aws_events(body);
    }
    let (mut events, mut name) = (Vec::new(), "");
    for line in str::from_utf8(body).unwrap().lines().filter(|line| !line.is_empty()) {
        if let Some(value) = line.strip_prefix("event: ") {
            name = value;
        } else {
            let data = line.strip_prefix("data: ").unwrap_or(line);
            let data = serde_json::from_str(data).unwrap_or_else(|_| data.into());
            events.push((std::mem::take(&mut name).to_owned(), data));
        }
    }
    events
}

fn aws_events(mut body: &[u8]) -> Vec<(String, Value)> {
    let number = |bytes: &[u8]| u32::from_be_bytes(*bytes.first_chunk().unwrap());
    let mut events = Vec::new();
    while !body.is_empty() {
        let frame = body.split_off(..number(body) as usize).unwrap();
        let (covered, checksum) = frame.split_at(frame.len() - 4);
        assert_eq!(crc32fast::hash(&frame[..8]), number(&frame[8..]));
        assert_eq!(crc32fast::hash(covered), number(checksum));
        let (headers, payload) = covered[12..].split_at(number(&frame[4..]) as usize);
        let mut data: Value = serde_json::from_slice(payload).unwrap();
        data.as_object_mut().unwrap().shift_remove("p");
        if let Some(inner) = data["bytes"].as_str() {
            data = serde_json::from_slice(&BASE64.decode(inner).unwrap()).unwrap();
        }
        events.push((String::from_utf8_lossy(headers).into_owned(), data));
    }
    events
}

/// Events as InvokeModelWithResponseStream sends them.
pub(crate) fn invoke_stream(events: &[Value]) -> Vec<u8> {
    let headers = b"\x0b:event-type\x07\x00\x05chunk\x0d:message-type\x07\x00\x05event";
    let frames = events.iter().flat_map(|event| {
        let payload = format!(r#"{{"bytes":"{}"}}"#, BASE64.encode(event.to_string()));
        let lengths = [16 + headers.len() + payload.len(), headers.len()];
        let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame.extend([headers, payload.as_bytes()].concat());
        frame.extend(crc32fast::hash(&frame).to_be_bytes());
        frame
    });
    frames.collect()
}
