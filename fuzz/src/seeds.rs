//! Inputs to start from: the samples in `tests/samples`, and the examples in `fuzz/examples.txt`.

use base64::prelude::{BASE64_STANDARD, Engine};
use outwarden_rules::file::{BUILT_IN, STRICT};
use serde_json::Value;

use crate::targets::inbound::{LAST, TEXT, compressed, frame};
use crate::targets::{journal::record, orders::ROOM, text::REPAIRING, tool::LISTS};

pub(crate) fn chat() -> Vec<Vec<u8>> {
    let request = |sample: Value| {
        let field = |key: &str| sample[key].as_str().unwrap();
        let channel = match field("host") {
            "hooks.slack.com" => "hooks",
            host if host.contains("twilio") => "twilio",
            _ => field("channel"),
        };
        let mut head = format!("{channel} {} {}\n", field("method"), field("target"));
        for name in ["authorization", "content-type"] {
            head.extend(sample["headers"][name].as_str().map(|value| format!("{name}: {value}\n")));
        }
        [head.as_bytes(), b"\n", &BASE64_STANDARD.decode(field("body_base64")).unwrap()].concat()
    };
    lines("sdk-requests.jsonl").into_iter().map(request).chain(examples("chat")).collect()
}

pub(crate) fn answer() -> Vec<Vec<u8>> {
    let index: Vec<Value> = serde_json::from_slice(&sample("streams/index.json")).unwrap();
    let answer = |entry: &Value| {
        let field = |key: &str| entry[key].as_str().unwrap_or_default();
        let head = format!("{} {}\n", field("api"), field("content_type"));
        [head.into_bytes(), sample(&format!("streams/{}", field("file")))].concat()
    };
    index.iter().map(answer).chain(examples("answer")).collect()
}

pub(crate) fn socket() -> Vec<Vec<u8>> {
    let streams = |payload: Vec<u8>| {
        let streams = compressed(&payload).into_iter().chain([("", frame(LAST | TEXT, &payload))]);
        streams.map(|(query, frames)| [query.as_bytes(), b"\n", &frames].concat())
    };
    examples("inbound").into_iter().flat_map(streams).collect()
}

pub(crate) fn secret_socket() -> Vec<Vec<u8>> {
    let both = |payload: Vec<u8>| [frame(LAST | TEXT, &payload), payload];
    examples("secret_socket").into_iter().flat_map(both).collect()
}

pub(crate) fn text() -> Vec<Vec<u8>> {
    let negatives = lines("pii-negatives.jsonl").into_iter().step_by(20);
    let texts = negatives.map(|sample| sample["text"].as_str().unwrap().into());
    texts.chain(examples("text")).collect()
}

pub(crate) fn rule_file() -> Vec<Vec<u8>> {
    let files = [BUILT_IN, STRICT, REPAIRING, ROOM, LISTS].map(Vec::from);
    files.into_iter().chain(examples("rule_file")).collect()
}

pub(crate) fn journal() -> Vec<Vec<u8>> {
    let body = [&[1; 32][..], &9_u64.to_le_bytes(), &2_u32.to_le_bytes(), b"hi"].concat();
    vec![[record(&body), record(&body[..16]), record(&body)].concat(), body]
}

/// Each example follows a line `=== KIND`.
pub(crate) fn examples(kind: &str) -> Vec<Vec<u8>> {
    let all = sections(include_str!("../examples.txt"));
    all.filter(|(heading, _)| *heading == kind).map(|(_, example)| example.into()).collect()
}

pub(crate) fn sections(file: &str) -> impl Iterator<Item = (&str, &str)> {
    let all = file.split("=== ").filter_map(|section| section.split_once('\n'));
    all.map(|(heading, text)| (heading, text.strip_suffix('\n').unwrap_or(text)))
}

fn lines(name: &str) -> Vec<Value> {
    serde_json::Deserializer::from_slice(&sample(name)).into_iter().map(Result::unwrap).collect()
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}
