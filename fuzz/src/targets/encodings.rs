//! Our readers of JSON, forms and multipart bodies, beside well-known ones and each other.

use outwarden_wire::Unreadable;
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::model::Format;
use outwarden_wire::model::answer::Gate;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Any text as a JSON value, in a chat request and as a tool call's argument.
pub(crate) fn json(input: &[u8]) {
    let source = &*String::from_utf8_lossy(input);
    let body = format!(r#"{{"chat_id":1,"text":{source}}}"#);
    let ours = text_of("", "application/json", body.as_bytes());
    let arguments = format!(r#"{{"value":{source}}}"#);
    match (serde_json::from_str::<Value>(source), serde_json::from_str::<Value>(&arguments)) {
        (Ok(value), Ok(theirs)) => {
            assert!(ours.is_ok() || ours == Err(Unreadable::TooDeep), "JSON is {ours:?}");
            assert!(value.as_str().is_none_or(|text| ours.as_deref() == Ok(text)));
            assert_eq!(input_of(&arguments), theirs);
        }
        // Ours also takes control characters.
        _ if ours.is_ok() && !source.contains(char::is_control) => {
            assert!(serde_json::from_str::<&RawValue>(&body).is_ok(), "it is no JSON");
        }
        _ => {}
    }
}

/// Any bytes as a form, and any text in every encoding.
pub(crate) fn form(input: &[u8]) {
    let body = [b"chat_id=1&", input].concat();
    if let Ok(ours) = text_of("", FORM, &body) {
        let theirs = form_urlencoded::parse(&body).find(|(key, _)| key == "text");
        assert_eq!(ours, theirs.unwrap_or_default().1);
    }

    let text = &*String::from_utf8_lossy(input);
    let form = format!(
        "chat_id=1&text={}",
        String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()))
    );
    let part = |name, value| {
        format!("--edge\r\nContent-Disposition: form-data; name={name}\r\n\r\n{value}\r\n")
    };
    let parts = [&part("chat_id", "1"), &part("text", text), "--edge--"].concat();
    let reads_back = |query: &str, content_type: &str, body: &str| {
        assert_eq!(text_of(query, content_type, body.as_bytes()).as_deref(), Ok(text));
    };
    reads_back("", "application/json", &json!({"chat_id": 1, "text": text}).to_string());
    reads_back("", FORM, &form);
    // The `http` crate takes no longer URI.
    if form.len() < 65_000 {
        reads_back(&form, "", "");
    }
    if !text.contains("--edge") {
        reads_back("", "multipart/form-data; boundary=edge", &parts);
    }
}

fn text_of(query: &str, content_type: &str, mut body: &[u8]) -> Result<String, Unreadable> {
    let head = http::Request::post(format!("/bot1:a/sendMessage?{query}"));
    let (head, ()) = head.header("content-type", content_type).body(()).unwrap().into_parts();
    let texts = TELEGRAM.decode(&head, &mut body)?.map(|sent| sent.message.texts);
    let text = texts.iter().flatten().find(|text| text.continues.is_some());
    Ok(text.map_or("", |text| text.raw()).to_owned())
}

fn input_of(arguments: &str) -> Value {
    let call = json!({"id": "a", "function": {"name": "b", "arguments": arguments}});
    let answer = json!({"choices": [{"message": {"tool_calls": [call]}}]}).to_string();
    let (mut gate, mut out) = (Gate::new(Format::OpenAiChat, None), Vec::new());
    gate.push(answer.as_bytes(), &mut out).and_then(|()| gate.end(&mut out)).unwrap();
    gate.calls().unwrap()[0].input.clone()
}

const FORM: &str = "application/x-www-form-urlencoded";
