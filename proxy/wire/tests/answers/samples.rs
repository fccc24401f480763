//! The answers in `tests/samples/streams`.

use std::path::Path;
use std::sync::LazyLock;
use std::{fs, thread};

use outwarden_rules::ToolCall;
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::{CallAction, Gate};
use serde_json::Value;

use crate::support::*;

pub(crate) struct Sample {
    pub(crate) file: String,
    pub(crate) body: Vec<u8>,
    format: Format,
    content_type: Option<String>,
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) rewritten_from: Option<String>,
}

pub(crate) static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/samples/streams");
    let read = |file: &str| fs::read(folder.join(file)).unwrap();
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let call = |call: &Value| ToolCall {
        id: text(&call["id"]),
        ..ToolCall::new(text(&call["name"]).unwrap(), call["arguments"].clone())
    };
    let index: Vec<Value> = serde_json::from_slice(&read("index.json")).unwrap();
    let samples = index.iter().map(|entry| Sample {
        file: text(&entry["file"]).unwrap(),
        body: read(entry["file"].as_str().unwrap()),
        format: match entry["api"].as_str().unwrap() {
            "anthropic" => Format::Anthropic,
            "openai-chat" => Format::OpenAiChat,
            "openai-responses" | "openai-responses-ws" => Format::OpenAiResponses,
            "gemini" => Format::Gemini,
            "gemini-interactions" => Format::GeminiInteractions,
            "bedrock-converse" => Format::BedrockConverse,
            "bedrock-invoke" => Format::BedrockInvoke,
            "ollama" => Format::Ollama,
            other => panic!("unknown API {other}"),
        },
        content_type: text(&entry["content_type"]),
        calls: entry["tool_calls"].as_array().unwrap().iter().map(call).collect(),
        rewritten_from: text(&entry["rewritten_from"]),
    });
    samples.collect()
});

pub(crate) fn sample(file: &str) -> &'static Sample {
    SAMPLES.iter().find(|sample| sample.file == file).unwrap()
}

impl Sample {
    pub(crate) fn gate(&self) -> Gate {
        Gate::new(self.format, self.content_type.as_deref())
    }

    fn run(&self, policy: Policy) -> Run {
        pass(self.format, self.content_type.as_deref(), &self.body, policy)
    }

    fn untouched(&self) -> Run {
        Run { out: self.body.clone(), calls: self.calls.clone(), broken: None }
    }
}

/// A thread each, since these tests take the square of a sample's length.
fn for_each_sample(check: fn(&Sample)) {
    thread::scope(|scope| {
        for sample in SAMPLES.iter() {
            scope.spawn(move || check(sample));
        }
    });
}

#[test]
fn allowed_answers_are_unchanged_whatever_their_label() {
    for sample in SAMPLES.iter() {
        assert_eq!(sample.run(allow), sample.untouched(), "{}", sample.file);
        let unlabelled = pass(sample.format, None, &sample.body, allow);
        assert_eq!(unlabelled, sample.untouched(), "{}", sample.file);
    }
}

#[test]
fn a_cut_at_any_byte_changes_nothing() {
    for_each_sample(|sample| {
        let expected = sample.untouched();
        // Twins repeat their originals' shapes, and would double the time of a debug build.
        let is_thinned = cfg!(debug_assertions) && sample.rewritten_from.is_some();
        for cut in (0..sample.body.len()).step_by(if is_thinned { 31 } else { 1 }) {
            let (head, tail) = sample.body.split_at(cut);
            assert_eq!(run(sample.gate(), [head, tail], allow), expected, "{} {cut}", sample.file);
        }
    });
}

#[test]
fn an_answer_that_ends_early_releases_no_call() {
    for_each_sample(|sample| {
        if sample.calls.is_empty() || sample.rewritten_from.is_some() {
            return;
        }
        let text: String = sample.body.iter().map(|&byte| char::from(byte & 0x7f)).collect();
        let stop_reasons =
            [r#"_reason":""#, r#"Reason":""#, "response.completed", "requires_action"];
        let stop = if sample.file.ends_with(".json") {
            text.rfind('}')
        } else if sample.format == Format::BedrockInvoke {
            // The stop reason is in the base64 of the last frame but one.
            text.rmatch_indices("bytes").nth(1).map(|found| found.0)
        } else {
            stop_reasons.iter().filter_map(|reason| text.rfind(reason)).max()
        };
        for length in 0..=stop.unwrap() {
            let run = run(sample.gate(), [&sample.body[..length]], allow);
            assert_eq!(run.calls, [], "{} {length}", sample.file);
            let passed = &text[..run.out.len()];
            assert!(!passed.contains(r#""exec""#), "{} {length}", sample.file);
        }
    });
}

#[test]
fn rewrites_equal_their_twins() {
    for twin in SAMPLES.iter() {
        let Some(original) = &twin.rewritten_from else { continue };
        let policy = if twin.file.contains(".removed.") { remove_exec } else { stub_exec };
        let mut out = sample(original).run(policy).out;
        if let Ok(text) = str::from_utf8(&out)
            && let Some(id) = text.split('"').find(|id| id.starts_with("msg_") && id.len() == 36)
        {
            out = text.replace(id, "msg_proxy_notice_1").into();
        }
        // Compared as text, so that the order of keys counts.
        let spelled = |body| format!("{:#?}", events(body));
        assert_eq!(spelled(&out), spelled(&twin.body), "{}", twin.file);
    }
}

#[test]
fn a_rewritten_answer_holds_only_what_was_allowed() {
    for sample in SAMPLES.iter() {
        for policy in [remove_exec, stub_exec, remove_all, stub_all] {
            let out = sample.run(policy).out;
            let again = pass(sample.format, sample.content_type.as_deref(), &out, allow);
            let expected = sample.calls.iter().filter_map(|call| match policy(call) {
                CallAction::Allow => Some((&call.id, call.name.as_str())),
                CallAction::Stub(_) => Some((&call.id, "blocked_by_policy")),
                CallAction::Remove(_) => None,
            });
            let found = again.calls.iter().map(|call| (&call.id, call.name.as_str()));
            assert_eq!(again.broken, None, "{}", sample.file);
            assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>(), "{}", sample.file);
            assert!(!format!("{:?}", events(&out)).contains("/tm"), "{}", sample.file);
        }
    }
}

#[test]
fn text_is_out_before_the_calls_have_come() {
    let is_stream = |sample: &&Sample| !sample.file.ends_with(".json");
    for sample in SAMPLES.iter().filter(is_stream).filter(|it| it.file.contains("/parallel.")) {
        let (mut gate, mut out) = (sample.gate(), Vec::new());
        for byte in sample.body.chunks(1) {
            gate.push(byte, &mut out).unwrap();
            if gate.is_holding() {
                break;
            }
        }
        assert!(format!("{:?}", events(&out)).contains("eck both."), "{}", sample.file);
        out.extend(gate.into_unsent());
        assert!(sample.body.starts_with(&out), "{}", sample.file);
    }
}
