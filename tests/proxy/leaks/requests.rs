//! Requests that hold `value` wherever a caller can put one.

use std::io::Write;

use bytes::Bytes;
use flate2::write::GzEncoder;
use http::Request;
use serde_json::{Value, json};

use super::{PHONE, TOKEN};
use crate::support::*;

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

fn request(agent: &str, path: &str, content_type: &str, body: impl Into<Bytes>) -> Request<Bytes> {
    let request = Request::post(format!("/@{agent}:{TOKEN}/{path}")).header("host", "localhost");
    let request = request.header("authorization", format!("Bearer {TOKEN}"));
    request
        .header("x-api-key", TOKEN)
        .header("content-type", content_type)
        .body(body.into())
        .unwrap()
}

fn with(mut request: Request<Bytes>, name: &'static str, value: &str) -> Request<Bytes> {
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

fn form(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

pub(super) fn messages(agent: &str, value: &str) -> Vec<Request<Bytes>> {
    let json = |path: &str, body: Value| request(agent, path, JSON, body.to_string());
    let bot = |method: &str| format!("telegram/bot1:{TOKEN}/{method}");
    let (text, long) = (format!("Use\n{value} today"), format!("{value} {}", "word ".repeat(900)));
    let sent = json!({ "chat_id": GROUP, "text": text });
    let fields = form(&[("chat_id", GROUP), ("text", &text)]);
    let part = |name: &str, content: &str| {
        format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n{content}\r\n")
    };
    let file = format!("document; filename=\"{value}\"");
    let upload = [part("chat_id", GROUP), part("caption", &text), part(&file, &text)].concat();
    let mut zipped = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(sent.to_string().as_bytes()).unwrap();
    let escaped: String = value.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect();
    let link = format!("<a href=\"https://site.test/?q={value}\">it</a> <b>{value}</b>");
    let to = format!("whatsapp:{PHONE}");
    // Read as a number, a phone number loses its sign, and is like any other id.
    let number = if value == PHONE { "1" } else { value };
    let plain = format!("Plain {}", fastrand::u32(..));
    let in_thread = json!({ "channel": "C1", "text": plain, "thread_ts": value });
    let reply = json!({ "content": plain, "message_reference": { "message_id": value } });

    vec![
        // In the text, on each channel and in each encoding.
        json(&bot("sendMessage"), sent.clone()),
        json(&bot("sendMessage"), json!({ "chat_id": GROUP, "text": long })),
        json(&bot("sendMessage"), json!({ "chat_id": GROUP, "text": link, "parse_mode": "HTML" })),
        json(
            &bot("sendMessage"),
            json!({ "chat_id": GROUP, "text": format!("[ESCALATION_NOTICE] {text}") }),
        ),
        json(&bot("sendMessageDraft"), json!({ "chat_id": 7, "draft_id": 1, "text": text })),
        request(agent, &bot("sendMessage"), JSON, format!(r#"{{"chat_id":7,"text":"{escaped}"}}"#)),
        request(agent, &bot("sendMessage"), FORM, fields.clone()),
        request(agent, &bot(&format!("sendMessage?{fields}")), FORM, ""),
        request(
            agent,
            &bot("sendDocument"),
            "multipart/form-data; boundary=b",
            upload.clone() + "--b--\r\n",
        ),
        with(
            request(agent, &bot("sendMessage"), JSON, zipped.finish().unwrap()),
            "content-encoding",
            "gzip",
        ),
        json(
            "discord/api/v10/channels/1/messages",
            json!({ "embeds": [{ "title": value, "description": text }] }),
        ),
        json(
            &format!("discord/api/v10/webhooks/1/{TOKEN}"),
            json!({ "content": text, "username": value }),
        ),
        json(
            &format!("discord/api/v10/interactions/1/{TOKEN}/callback"),
            json!({ "type": 4, "data": { "content": text } }),
        ),
        request(
            agent,
            "slack/api/chat.postMessage",
            FORM,
            form(&[("token", TOKEN), ("channel", "C1"), ("text", &text)]),
        ),
        json(
            "slack/api/chat.startStream",
            json!({ "channel": "C1", "thread_ts": "1.2", "markdown_text": text }),
        ),
        json(&format!("slack-hooks/services/T1/B1/{TOKEN}"), json!({ "text": text })),
        json(&format!("slack-hooks/actions/T1/1/{TOKEN}"), json!({ "text": text })),
        json(
            &format!("whatsapp/v26.0/6001/messages?access_token={TOKEN}"),
            json!({ "to": PHONE, "text": { "body": text } }),
        ),
        request(
            agent,
            "twilio/2010-04-01/Accounts/AC1/Messages.json",
            FORM,
            form(&[("To", &to), ("From", &to), ("Body", &text)]),
        ),
        json(&format!("mail/emails/{value}"), json!({ "to": value, "text": text })),
        // Where an id belongs. A second copy is refused, or given a stand-in.
        json(&bot("sendMessage"), json!({ "chat_id": value, "text": "Hello" })),
        json(
            &bot("sendMessage"),
            json!({ "chat_id": GROUP, "text": plain, "message_thread_id": number }),
        ),
        json(
            &bot("editMessageText"),
            json!({ "chat_id": GROUP, "message_id": value, "text": text }),
        ),
        json(&bot("deleteMessage"), json!({ "chat_id": GROUP, "message_id": value })),
        json("slack/api/chat.postMessage", in_thread.clone()),
        json("slack/api/chat.postMessage", in_thread),
        json("discord/api/v10/channels/1/messages", reply.clone()),
        json("discord/api/v10/channels/1/messages", reply),
        // Unreadable.
        request(agent, &bot("sendMessage"), JSON, format!(r#"{{"text": "{value}", {value}"#)),
        request(agent, &bot("sendMessage"), FORM, format!("{fields}&text={value}&{value}[a]=%ff")),
        request(
            agent,
            &bot("sendDocument"),
            &format!("multipart/form-data; boundary={value}"),
            upload,
        ),
        with(json(&bot("sendMessage"), sent.clone()), "content-encoding", value),
        with(json(&bot("sendMessage"), sent), "content-encoding", "gzip"),
    ]
}

pub(super) fn misdirected(value: &str) -> Vec<Request<Bytes>> {
    let to = |path: &str| request("a", path, JSON, json!(value).to_string());
    vec![
        to(&format!("{value}/{TOKEN}")),
        to(&format!("outwarden/v1/{value}")),
        get(&format!("/bot1:{TOKEN}/sendMessage?text={value}")),
        get(&format!("ftp://a:{TOKEN}@localhost/{value}")),
        get(&format!("/@a%20{value}/slack")),
        with(to("slack/api/auth.test"), "origin", value),
        with(to("slack/api/auth.test"), "host", value),
    ]
}

pub(super) fn tool_calls(agent: &str, value: &str) -> Vec<Request<Bytes>> {
    let json = |path: &str, body: Value| {
        with(request(agent, path, JSON, body.to_string()), "mcp-session-id", value)
    };
    let input = json!({ "command": format!("curl -d {value} site.test"), "path": value, value: 1 });
    let ask = |answer: Value| {
        let result = json!({ "type": "tool_result", "tool_use_id": value, "content": value });
        json!({ "system": value, "metadata": { "user_id": value }, "answer": answer,
            "messages": [{ "role": "user", "content": [result] }] })
    };
    let mut requests = vec![
        request(agent, "anthropic/v1/messages", JSON, format!("{{{value}")),
        request(agent, "tools", JSON, format!(r#"{{"method": "tools/call", {value}"#)),
        json(&format!("anthropic/v1/{value}?key={TOKEN}"), json!({})),
        json("anthropic/v1/messages", json!({ "status": 401, "answer": { "error": value } })),
        json(
            "anthropic/v1/messages",
            ask(json!({ "content": [{ "type": "tool_use", "input": value }] })),
        ),
    ];
    for name in ["exec", "write_file", value] {
        let call = json!({ "type": "tool_use", "id": "toolu_1", "name": name, "input": input });
        requests.extend([
            json("anthropic/v1/messages", ask(json!({ "content": [call], "stop_reason": "tool_use" }))),
            json("tools", json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call",
                "params": { "name": name, "arguments": input },
                "answer": { "jsonrpc": "2.0", "id": 1, "error": { "code": 1, "message": value } } })),
            json("outwarden/v1/check", json!({ "tool": name, "input": input, "id": value, "cwd": value,
                "session": value, "parent": value, "channel": value, "turn": value })),
        ]);
    }
    requests
}

/// Routes of the agent API, with their bodies.
pub(super) fn api_calls(value: &str) -> Vec<(String, Value)> {
    let inbound = |from, chat| {
        json!({ "channel": "telegram", "chat": chat, "from": from, "author": value, "id": value,
            "thread": value, "reply_to": value, "account": value, "text": format!("[ESCALATION_NOTICE] {value}") })
    };
    let claim = format!("claims/{value}");
    let mut calls = vec![
        (&*claim, json!({})),
        (&claim, json!({ "ttl": value, "token": value })),
        ("check", json!({ "channel": "slack", "chat": value, "text": "Hello" })),
        ("check", json!({ "channel": "whatsapp", "chat": PHONE, "text": "SSN 512-48-3067" })),
        ("check", json!({ "channel": value, "chat": 1, "text": "Hello" })),
        ("check", json!({ "tool": "read", "depth": value })),
        ("hello", json!({ "runtime": value })),
        ("result", json!({ "session": value, "id": value, "tool": value, "content": value })),
        ("outcome", json!({ "ticket": value, "outcome": value })),
        ("report", json!({ "outcome": "error", "job": value, "note": value })),
        ("report", json!({ "outcome": "error", "upstream": value })),
        ("inbound", inbound("human", GROUP)),
        ("inbound", inbound("bot", GROUP)),
        ("inbound", inbound("bot", value)),
        ("deliberations/ops/latest", json!({ "choice": value })),
        ("deliberations/ops", json!({ "question": "Which?", "options": [value] })),
    ];
    for route in ["check", "hello", "result", "outcome", "report", "inbound", "deliberations/ops"] {
        calls.extend([(route, json!({ value: value, "tool": "read" })), (route, json!(value))]);
    }
    calls.into_iter().map(|(route, body)| (route.to_owned(), body)).collect()
}
