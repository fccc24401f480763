//! Writes that are no message, and fields that no table lists.

use bytes::Bytes;
use http::{Method, Request};
use serde_json::{Value, json};

use crate::support::*;

const REDACT: &str = "[pii]\ncredit_card = 'redact'";

/// One for each channel, with `text` in it.
fn writes(text: &str) -> Vec<Request<Bytes>> {
    let mut topic = api_call("a", "discord", "/api/v10/channels/100", &json!({"topic": text}));
    *topic.method_mut() = Method::PATCH;
    let view = json!({"blocks": [{"type": "section", "text": {"type": "mrkdwn", "text": text}}]});
    let commands = json!({"commands": [{"command": "pay", "description": text}]});
    let toast = json!({"callback_query_id": "4532015112830366", "text": text});
    vec![
        topic,
        api_call("a", "telegram", &format!("{BOT}/setMyCommands"), &commands),
        api_call("a", "telegram", &format!("{BOT}/answerCallbackQuery"), &toast),
        api_call("a", "slack", "/api/views.open", &json!({"view": view.to_string()})),
        api_call("a", "slack", "/api/novel.set", &json!({"channel": "C1", "a": [{"b": text}]})),
        api_call("a", "slack-hooks", "/triggers/T1/2/made-up", &json!({"note": text})),
        api_call("a", "whatsapp", "/v26.0/6001/groups", &json!({"subject": text})),
        api_call("a", "twilio", "/v1/Content", &json!({"types": {"twilio/text": {"body": text}}})),
    ]
}

#[tokio::test]
async fn a_card_in_any_write_is_refused() {
    let (proxy, channels) = start("").await;
    for request in writes(&format!("Use {CARD}")) {
        let uri = request.uri().clone();
        assert_eq!(proxy.call(request).await.rule(), Some("pii.credit_card"), "{uri}");
    }
    assert!(channels.mock.received().is_empty());
    assert!(proxy.audit().iter().all(|record| record["kind"] == "gesture"));
}

#[tokio::test]
async fn it_is_masked_in_place_where_the_rule_redacts() {
    let (proxy, channels) = start(REDACT).await;
    let expected = writes("Use ‹redacted›");
    for (request, expected) in writes(&format!("Use {CARD}")).into_iter().zip(expected) {
        assert_eq!(proxy.call(request).await.status, 200);
        assert_eq!(channels.mock.received().last().unwrap().body(), expected.body());
    }
}

#[tokio::test]
async fn a_clean_write_goes_out_as_it_came_however_often_and_leaves_no_record() {
    let (proxy, channels) = start("review = 'ask'").await;
    for text in ["NO_REPLY", "NO_REPLY", "<think>a</think>"] {
        for request in writes(text) {
            let body = request.body().clone();
            channels.mock.forget();
            assert_eq!(proxy.call(request).await.rule(), None);
            assert_eq!(*channels.mock.received()[0].body(), body);
        }
    }
    assert_eq!(proxy.audit(), [Value::Null; 0]);
}

#[tokio::test]
async fn what_a_method_needs_is_no_leak() {
    let (proxy, channels) = start("[pii]\nphone = 'block'\nemail = 'block'").await;
    let key = format!("xoxb-{0}-{0}-{1}", "1234567890", "aB3dE6gH9".repeat(3));
    let hook = json!({"url": format!("https://a:{key}@a.example{BOT}"), "secret_token": key});
    let code = json!({"To": "+1 415 555 2671", "CustomCode": "4532015112830366"});
    for (upstream, path, body) in [
        ("telegram", format!("{BOT}/setWebhook"), hook),
        ("telegram", format!("{BOT}/createInvoiceLink"), json!({"provider_token": key})),
        ("slack", "/api/auth.revoke".into(), json!({"token": key})),
        ("slack", "/api/tooling.tokens.rotate".into(), json!({"refresh_token": key})),
        ("slack", "/api/search.messages".into(), json!({"query": CARD})),
        ("slack", "/api/conversations.inviteShared".into(), json!({"emails": ["ann@corp.io"]})),
        ("discord", "/api/v10/oauth2/token".into(), json!({"client_secret": key})),
        ("whatsapp", "/v26.0/6001/novel".into(), json!({"waba_id": "4532015112830366"})),
        ("twilio", "/v2/Services/VA1/Verifications".into(), code),
    ] {
        assert_eq!(proxy.call(api_call("a", upstream, &path, &body)).await.rule(), None, "{path}");
        assert_eq!(channels.last_body(), body);
    }
}

#[tokio::test]
async fn a_variable_is_a_secret_by_its_name() {
    let (proxy, _channels) = start("").await;
    let variables = json!({"db_password": format!("{}9!Lq", "tR7v".repeat(2))});
    let trigger = api_call("a", "slack-hooks", "/triggers/T1/2/made-up", &variables);
    assert_eq!(proxy.call(trigger).await.rule(), Some("pii.secret"));
}

#[tokio::test]
async fn a_write_that_cannot_be_read_is_refused() {
    let (proxy, channels) = start("").await;
    let mut request = api_call("a", "telegram", &format!("{BOT}/setChatTitle"), &json!({}));
    *request.body_mut() = format!(r#"{{"title":"{CARD}",}}"#).into();
    assert_eq!(proxy.call(request).await.rule(), Some("unreadable"));
    assert!(channels.mock.received().is_empty());
}

#[tokio::test]
async fn a_denied_chat_gets_no_topic() {
    let (proxy, _channels) = start("[destination]\nallow = ['slack:C1']").await;
    for (method, body, rule) in [
        ("conversations.setTopic", json!({"channel": "C2", "topic": "Hi"}), Some("destination")),
        ("conversations.setTopic", json!({"channel": "C1", "topic": "Hi"}), None),
        ("users.profile.set", json!({"profile": {"status_text": "Hi"}}), None),
    ] {
        let request = api_call("a", "slack", &format!("/api/{method}"), &body);
        assert_eq!(proxy.call(request).await.rule(), rule, "{body}");
    }
}

#[tokio::test]
async fn a_halted_agent_says_nothing_by_any_write_and_can_still_start() {
    let (proxy, channels) = start("agent.a.runtime = 'hermes'").await;
    proxy.operate("/v1/halt", Some(json!({}))).await;
    for request in writes("Still here") {
        let uri = request.uri().to_string();
        let expected = (!uri.ends_with("setMyCommands")).then_some("halt");
        assert_eq!(proxy.call(request).await.rule(), expected, "{uri}");
    }
    assert_eq!(channels.mock.received().len(), 1);

    let reaction = json!({"channel": "C1", "timestamp": "1.2", "name": "eyes"});
    let read = json!({"messaging_product": "whatsapp", "status": "read", "message_id": "wamid.A"});
    for (upstream, path, body) in [
        ("telegram", format!("{BOT}/answerCallbackQuery"), json!({"callback_query_id": "1"})),
        ("discord", "/api/v10/applications/1/commands".into(), json!({"name": "help"})),
        ("slack", "/api/reactions.add".into(), reaction),
        ("slack", "/api/users.setPresence".into(), json!({"presence": "auto"})),
        ("whatsapp", "/v26.0/7/subscriptions".into(), json!({"fields": "messages"})),
        ("whatsapp", "/v26.0/6001/messages".into(), read),
    ] {
        assert_eq!(proxy.call(api_call("a", upstream, &path, &body)).await.rule(), None, "{path}");
    }
}

#[tokio::test]
async fn an_upload_url_leads_back_here_even_if_the_files_name_was_masked() {
    let (proxy, channels) = start(REDACT).await;
    for name in ["plain.pdf".to_owned(), format!("card {CARD}.pdf")] {
        let answer = r#"{"ok":true,"upload_url":"https://files.slack.com/upload/v1/X"}"#;
        channels.next(Fault::Answer(200, answer));
        let path = "/api/files.getUploadURLExternal";
        let reply = proxy.call(api_call("a", "slack", path, &json!({"filename": name}))).await;
        assert!(reply.text().contains("http://localhost"), "{reply:?}");
        assert!(!channels.last_body().to_string().contains(CARD));
    }
}

#[tokio::test]
async fn a_file_that_was_not_scanned_is_on_record() {
    let (proxy, channels) = start("").await;
    let part = "--b\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n\0\r\n--b--\r\n";
    for (upstream, path) in
        [("discord", "/api/v10/channels/100/messages"), ("whatsapp", "/v26.0/6001/media")]
    {
        let mut request = api_call("a", upstream, path, &json!({}));
        let label = "multipart/form-data; boundary=b".parse().unwrap();
        request.headers_mut().insert("content-type", label);
        *request.body_mut() = part.into();
        assert_eq!(proxy.call(request).await.status, 200);
        assert!(channels.mock.received().last().unwrap().body().contains(&0));

        let record = proxy.audit().pop().unwrap();
        assert_eq!(
            (&record["upstream"], &record["outcome"]),
            (&json!(upstream), &json!("delivered"))
        );
        assert_eq!(record["unscanned"], json!(["binary"]));
    }

    let state = proxy.state("");
    let log = outwarden(&state).arg("log").arg("--state-dir").arg(&state).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&log.stdout).matches("not scanned: binary").count(), 2);
}
