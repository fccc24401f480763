//! The proxy's errors and the channels' receipts.

use http::StatusCode;
use outwarden_rules::Receipt;
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::{SLACK, SLACK_HOOKS};
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};
use serde_json::json;

use crate::request::*;

#[test]
fn refusals_have_the_channels_own_shapes() {
    let reason = "Proxy refused (pii.ssn): Remove it.";
    let code = "proxy_refused_pii_ssn: Remove it.";
    let graph = json!({"error": {
        "message": reason,
        "type": "ProxyRefusal",
        "code": 100,
        "error_data": {"messaging_product": "whatsapp", "details": reason},
        "is_transient": false,
        "fbtrace_id": "proxy",
    }});
    let more_info = "https://www.twilio.com/docs/errors/63021";
    let messages = [format!("[ERROR] {reason}")];
    for (api, status, body) in [
        (
            TELEGRAM,
            400,
            json!({"ok": false, "error_code": 400, "description": format!("Bad Request: {reason}")}),
        ),
        (DISCORD, 400, json!({"message": reason, "code": 200_000})),
        (
            SLACK,
            200,
            json!({"ok": false, "error": code, "response_metadata": {"messages": messages}}),
        ),
        (WHATSAPP, 400, graph),
        (
            TWILIO,
            400,
            json!({"code": 63_021, "message": reason, "more_info": more_info, "status": 400}),
        ),
    ] {
        let refusal = api.error(None, "pii.ssn", "Remove it.");
        assert_eq!(refusal.status(), status);
        assert_eq!(refusal.headers()["content-type"], "application/json");
        assert_eq!(refusal.body(), &body.to_string());
    }

    let refusal = SLACK_HOOKS.error(None, "pii.ssn", "Remove it.");
    assert_eq!(refusal.status(), 400);
    assert_eq!(refusal.headers()["content-type"], "text/plain");
    assert_eq!(refusal.body(), code);
}

#[test]
fn a_failure_keeps_its_status_and_is_not_called_a_refusal() {
    for api in [TELEGRAM, DISCORD, SLACK, SLACK_HOOKS, WHATSAPP, TWILIO] {
        let failure = api.error(Some(StatusCode::BAD_GATEWAY), "upstream", "No answer came.");
        let body = str::from_utf8(failure.body()).unwrap();
        assert_eq!(failure.status(), 502);
        assert!(body.contains("failed") && !body.contains("refused"), "{body}");
    }
}

#[test]
fn a_receipt_gives_the_id_and_the_chat_as_a_direct_send_spells_it() {
    let sent = |id, chat| {
        format!(r#"{{"ok":true,"result":{{"message_id":{id},"chat":{{"id":{chat}}}}}}}"#)
    };
    let posted = r#"{"id":"3","channel_id":"1"}"#;
    let cases = [
        (
            telegram("test/sendMessage", "chat_id=@a"),
            200,
            &*sent(3, -5),
            Some("3"),
            Some(telegram("test/sendMessage", "chat_id=-5")),
        ),
        (
            telegram("sendMessage", "chat_id=@a&receiver_user_id=1"),
            200,
            &sent(0, -5),
            None,
            Some(telegram("sendMessage", "chat_id=-5&receiver_user_id=1")),
        ),
        (
            telegram("copyMessages", ""),
            200,
            r#"{"ok":true,"result":[{"message_id":3}]}"#,
            Some("3"),
            None,
        ),
        (telegram("sendMessageDraft", ""), 200, r#"{"ok":true,"result":true}"#, None, None),
        (discord("webhooks/2/t", ""), 200, posted, Some("3"), Some(discord_post(""))),
        (discord("webhooks/2/t", ""), 204, "", None, None),
        (discord("webhooks/2/t?thread_id=1", ""), 200, posted, Some("3"), None),
        (discord("webhooks/2/t", "flags=64"), 200, posted, Some("3"), None),
        (
            discord("interactions/5/t/callback", "type=4"),
            200,
            r#"{"resource":{"message":{"id":"3"}}}"#,
            Some("3"),
            None,
        ),
        (
            slack("chat.postMessage", "channel=a"),
            200,
            r#"{"ok":true,"channel":"C1","ts":"1.10"}"#,
            Some("1.10"),
            Some(slack("chat.postMessage", "channel=C1")),
        ),
        (
            slack("chat.postEphemeral", "channel=a&user=U1"),
            200,
            r#"{"ok":true,"channel":"C1","message_ts":"1.10"}"#,
            Some("1.10"),
            Some(slack("chat.postEphemeral", "channel=C1&user=U1")),
        ),
        (hook("s", ""), 200, "ok", None, None),
        (
            whatsapp(r#""to":"+1""#),
            200,
            r#"{"contacts":[{"wa_id":"1"}],"messages":[{"id":"w"}]}"#,
            Some("w"),
            Some(whatsapp(r#""to":"1""#)),
        ),
        (twilio("To=1"), 201, r#"{"sid":"SM1","to":"1"}"#, Some("SM1"), Some(twilio("To=1"))),
        (twilio("To=1"), 201, "<Message><Sid>SM1</Sid></Message>", Some("SM1"), None),
    ];
    for (request, status, body, id, direct) in cases {
        let chat = direct.map(|direct| direct.message().chat);
        let message_name = body.contains("resource").then(|| "@original".to_owned());
        let expected =
            Receipt { message_id: id.map(str::to_owned), message_name, chat, ..Receipt::default() };
        assert_eq!(receipt(&request, status, body), Some(expected), "{request:?}");
    }
}

#[test]
fn nothing_else_is_a_receipt() {
    let acceptance = r#"{"ok":true,"result":true,"id":"3","sid":"S","messages":[{"id":"w"}]}"#;
    for request in [
        telegram("sendMessage", ""),
        discord_post(""),
        slack("chat.postMessage", ""),
        hook("s", ""),
        whatsapp(r#""to":"1""#),
        twilio(""),
    ] {
        assert!(receipt(&request, 200, acceptance).is_some(), "{request:?}");
        assert_eq!(receipt(&request, 500, acceptance), None, "{request:?}");
        for body in ["", "{}", "<html>", r#"{"ok":false,"error":"ratelimited"}"#] {
            assert_eq!(receipt(&request, 200, body), None, "{request:?} answered {body}");
        }
    }
}

fn receipt(request: &Request, status: u16, body: &str) -> Option<Receipt> {
    request.api.receipt(&request.envelope(), status.try_into().unwrap(), body.as_bytes())
}

#[test]
fn a_receipt_names_the_bot_that_wrote() {
    let to_telegram = || telegram("sendMessage", "chat_id=1&text=a");
    let from = |user: &str| format!(r#"{{"ok":true,"result":{{"message_id":1,"from":{user}}}}}"#);
    let cases = [
        (to_telegram(), from(r#"{"id":9,"is_bot":true,"username":"dev_bot"}"#), Some("9 dev_bot")),
        (to_telegram(), from(r#"{"id":7,"is_bot":false}"#), None),
        (to_telegram(), from("[]"), None),
        (
            slack("chat.postMessage", "channel=a"),
            r#"{"ok":true,"ts":"1.1","message":{"user":"U9"}}"#.into(),
            Some("U9 "),
        ),
    ];
    for (request, body, expected) in cases {
        let author = receipt(&request, 200, &body).unwrap().author;
        let author = author.map(|bot| format!("{} {}", bot.id, bot.name.unwrap_or_default()));
        assert_eq!(author.as_deref(), expected, "{body}");
    }
}
