//! A model's answer: `API CONTENT-TYPE` on one line, and then the body.

use outwarden_rules::ToolCall;
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::{CallAction, Gate, GateError};

use super::headed;
use crate::chance::pieces;

pub(crate) fn check(input: &[u8]) {
    let Some((line, body)) = headed(input) else { return };
    let (api, content_type) = line.split_once(' ').unwrap_or((line, ""));
    let format = match api {
        "anthropic" => Format::Anthropic,
        "openai-chat" => Format::OpenAiChat,
        "gemini" => Format::Gemini,
        "gemini-interactions" => Format::GeminiInteractions,
        "bedrock-converse" => Format::BedrockConverse,
        "bedrock-invoke" => Format::BedrockInvoke,
        "ollama" => Format::Ollama,
        _ => Format::OpenAiResponses,
    };
    let gate = || Gate::new(format, Some(content_type));
    let body = &with_checksums(body);

    let allowed = run(gate(), [&body[..]], &CallAction::Allow);
    assert_eq!(run(gate(), pieces(body), &CallAction::Allow), allowed, "the pieces matter");
    // An error drops the calls before it, and an array's first element loses a stray comma.
    let text = String::from_utf8_lossy(body);
    let may_differ = ["error", "fail", "incomplete", "message-type", "\\u"];
    if allowed.broken.is_none()
        && !may_differ.iter().any(|sign| text.contains(sign))
        && !text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with('[')
    {
        assert!(allowed.out == *body, "what passes is changed");
    }

    if allowed.calls.iter().any(is_forbidden) {
        for action in
            [CallAction::Remove("It was \"blocked\".\n".into()), CallAction::Stub("No.".into())]
        {
            let first = run(gate(), [&body[..]], &action);
            let again = run(gate(), [&first.out[..]], &CallAction::Allow);
            assert!(!again.calls.iter().any(is_forbidden), "{action:?} leaves {:?}", again.calls);
            if first.broken.or(again.broken).is_none() {
                assert_eq!(innocent(&again), innocent(&first), "{action:?} changes other calls");
            }
        }
    }
}

#[derive(Debug, Default, PartialEq)]
struct Run {
    out: Vec<u8>,
    calls: Vec<ToolCall>,
    broken: Option<GateError>,
}

fn is_forbidden(call: &ToolCall) -> bool {
    call.name == "exec"
}

fn innocent(run: &Run) -> Vec<&ToolCall> {
    let calls = run.calls.iter().filter(|call| call.name != "blocked_by_policy");
    calls.filter(|call| !is_forbidden(call)).collect()
}

/// Drives a gate as the server does. The forbidden calls get `action`.
fn run<'a>(mut gate: Gate, chunks: impl IntoIterator<Item = &'a [u8]>, action: &CallAction) -> Run {
    let mut run = Run::default();
    let result = chunks.into_iter().map(Some).chain([None]).try_for_each(|chunk| {
        match chunk {
            Some(chunk) => gate.push(chunk, &mut run.out)?,
            None => gate.end(&mut run.out)?,
        }
        while let Some(calls) = gate.calls() {
            let judge = |call| if is_forbidden(call) { action.clone() } else { CallAction::Allow };
            let actions: Vec<_> = calls.iter().map(judge).collect();
            run.calls.extend_from_slice(calls);
            gate.release(&actions, &mut run.out)?;
        }
        Ok(())
    });
    Run { broken: result.err(), ..run }
}

/// Mends the checksums of Amazon's frames, which would keep every mutation out.
fn with_checksums(body: &[u8]) -> Vec<u8> {
    let mut body = body.to_vec();
    let mut rest = &mut body[..];
    while let Some(&length @ [0, ..]) = rest.first_chunk::<4>()
        && let length @ 16.. = u32::from_be_bytes(length) as usize
        && let Some(frame) = rest.split_off_mut(..length)
    {
        for end in [8, length - 4] {
            let checksum = crc32fast::hash(&frame[..end]);
            frame[end..end + 4].copy_from_slice(&checksum.to_be_bytes());
        }
    }
    body
}
