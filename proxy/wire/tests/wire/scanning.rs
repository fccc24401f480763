//! What no table lists is still read, and can be written back.

use outwarden_rules::{Act, Limit, Markup, Splice, Unit};
use outwarden_wire::Amendment;
use outwarden_wire::channels::slack::SLACK_HOOKS;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};

use crate::described;
use crate::repairs::{replaced, replacing};
use crate::request::*;
use crate::rewriting::{as_sent, rewritten};

#[test]
fn any_string_of_any_write_is_read_and_can_be_masked() {
    for request in [
        telegram("setChatTitle?chat_id=1&title=hush", "").verb("GET"),
        telegram("", "method=setMyName&name=hush"),
        telegram("setMyCommands", r#"commands=[{"command":"a","description":"hush"}]"#),
        telegram("sendMessage", r#"{"text":"a","novel":{"deep":[["hush"]]}}"#),
        telegram("sendChatAction", "chat_id=1&action=typing&novel=hush"),
        telegram("createNewStickerSet", "").parts(&[("name=title", "hush")]),
        telegram("novel", "order_id=say+hush"),
        telegram("novel", "photo=https://a.example/hush"),
        telegram("novel", "name=caf%E9+hush"),
        discord("channels/1", r#"{"topic":"hush"}"#).verb("PATCH"),
        discord("applications/1/commands", r#"[{"name_localizations":{"de":"hush"}}]"#)
            .verb("PUT")
            .header("content-type", "application/json"),
        discord(
            "interactions/5/t/callback",
            r#"{"type":9,"data":{"components":[{"value":"hush"}]}}"#,
        ),
        slack("views.open", r#"view={"title":{"type":"plain_text","text":"hush"}}"#),
        slack("novel.set?a=hush", "").verb("GET"),
        slack("novel.set", "a=b&a=hush"),
        slack("novel.set", r#"{"outputs":{"token":"hush","password":"hush"}}"#),
        slack("chat.postMessage", r#"text=a&metadata={"event_payload":{"a":"[\"hush\"]"}}"#),
        slack_blocks(r#"{"type":"novel","label":"a","value":"hush"}"#),
        Request::new(SLACK_HOOKS, "/triggers/T1/2/SECRET", r#"{"code":"hush"}"#),
        Request::new(WHATSAPP, "/v26.0/60/whatsapp_business_profile", r#"{"about":"hush"}"#),
        Request::new(TWILIO, "/v2/Services/VA1/Verifications", "CustomMessage=hush"),
        Request::new(TWILIO, "/v1/Services/IS1/Notifications", "Identity=a&Identity=b&Body=hush"),
        described::post("/send", r#"{"to":"a","subject":"b","html":"hush"}"#),
    ] {
        let before = request.scanned();
        assert!(before.iter().any(|text| text.contains("hush")), "{request:?}");
        let new = replacing(&request, "hush", "XXXX");
        assert!(!format!("{new:?}").contains("hush"), "{new:?}");
        let expected = before.iter().map(|text| text.replace("hush", "XXXX"));
        assert_eq!(new.scanned(), Vec::from_iter(expected), "{new:?}");
    }
}

#[test]
fn ids_credentials_and_an_apps_own_data_are_not_read() {
    for request in [
        telegram(
            "banChatMember",
            "chat_id=-1001234567890&user_id=7000000001&until_date=1790000000",
        ),
        telegram("createInvoiceLink", "provider_token=1:TEST:a&payload=a+b"),
        telegram("sendSticker", "sticker=CAACAgIAAxkBAAE&disable_notification=true"),
        discord("guilds/1/members/2", r#"{"roles":["453201511283036612"]}"#).verb("PATCH"),
        discord("channels/1/permissions/2", r#"{"allow":"4532015112830366"}"#).verb("PUT"),
        discord("oauth2/token", "client_secret=a&code=b&redirect_uri=https://a.example"),
        slack("conversations.mark", "token=a&channel=C1&ts=1790000000.000100"),
        slack("admin.users.invite", "email=a@b.example&team_id=T1"),
        slack(
            "views.open",
            r#"view={"private_metadata":"a b","e":[{"type":"button","value":"c"}]}"#,
        ),
        Request::new(WHATSAPP, "/v26.0/60/register", "messaging_product=whatsapp&pin=12345678"),
        Request::new(
            TWILIO,
            "/v2/Services/VA1/VerificationCheck",
            "To=%2B1+555+0101&Code=12345678",
        ),
        Request::new(WHATSAPP, "/v26.0/60/register", r#"{"backup":{"password":"a","data":"b"}}"#),
        Request::new(WHATSAPP, "/v26.0/7/message_templates", r#"{"header_handle":["4::aW1h:e"]}"#),
        twilio("To=whatsapp:%2B15550101&From=%2B15550100&StatusCallback=https://a:b@c.example"),
    ] {
        assert_eq!(request.scanned(), [""; 0], "{request:?}");
    }
}

#[test]
fn a_name_alone_does_not_exempt_a_bare_card_number() {
    const CARD: &str = "4532015112830366";
    for request in [
        telegram("sendPhoto", &format!("photo={CARD}")),
        slack("reminders.add", &format!("time={CARD}")),
        slack("novel.set", &format!(r#"{{"totals":{{"{CARD}":1}}}}"#)),
        Request::new(WHATSAPP, "/60/whatsapp_business_profile", &format!("address={CARD}")),
    ] {
        assert_eq!(request.scanned(), [CARD], "{request:?}");
    }
}

#[test]
fn a_key_is_no_id_whatever_its_field_is_called() {
    let key = format!("{}_{}", "ghp", "aB3dE6gH9".repeat(4));
    for request in [
        slack("novel.set", &format!(r#"{{"outputs":{{"key_id":"{key}"}}}}"#)),
        slack("novel.set", &format!("user={key}")),
        discord(
            "applications/1/commands",
            &format!(r#"{{"name_localizations":{{"id":"{key}"}}}}"#),
        ),
    ] {
        assert_eq!(request.scanned(), [&*key], "{request:?}");
    }
}

#[test]
fn an_empty_list_is_no_parameters() {
    for body in ["[]", "null"] {
        let request = telegram("deleteWebhook", body).header("content-type", "application/json");
        assert_eq!(request.scanned(), [""; 0], "{body}");
    }
}

#[test]
fn a_plain_send_has_one_text() {
    for request in [
        telegram("sendMessage", "chat_id=-1001234567890&text=a&parse_mode=MarkdownV2"),
        discord_post(r#"{"content":"a","nonce":"1234567890123456","tts":false,"flags":4}"#),
        slack("chat.postMessage", "channel=C1&text=a&thread_ts=1790000000.000100"),
        whatsapp(r#""to":"15550100101","recipient_type":"individual","text":{"body":"a"}"#),
    ] {
        assert_eq!(request.scanned(), ["a"], "{request:?}");
    }
}

#[test]
fn a_key_that_is_data_is_read_and_cannot_be_masked() {
    let request = slack("chat.unfurl", r#"channel=C1&unfurls={"https://a.example/hush":{}}"#);
    let sent = request.message();
    assert_eq!(request.scanned(), ["https://a.example/hush"]);
    let to = Amendment { texts: &replaced(&sent, "hush", "X"), ..as_sent(&sent) };
    assert!(rewritten(&request, &to).is_none());
}

#[test]
fn masking_an_ignored_repeat_leaves_the_text_alone() {
    let new = replacing(&telegram("sendMessage", "text=real&text=hush"), "hush", "X");
    assert_eq!(new.body, b"text=real&text=X");
}

#[test]
fn discords_audit_reason_is_read() {
    let request =
        discord("guilds/1/bans/2", "").verb("PUT").header("x-audit-log-reason", "a%20hush");
    assert_eq!(replacing(&request, "hush", "é").head.headers["x-audit-log-reason"], "a%20%C3%A9");
}

#[test]
fn a_body_that_twilio_has_a_signature_of_is_not_rewritten() {
    let request = twilio("To=1&Body=hush").header("twilio-client-validation", "a.b.c");
    let sent = request.message();
    let to = Amendment { texts: &replaced(&sent, "hush", "X"), ..as_sent(&sent) };
    assert!(rewritten(&request, &to).is_none());
}

#[test]
fn an_action_to_one_person_is_a_send_to_their_chat() {
    let action = r#"{"type":"SEND_MESSAGE","payload":{"content":{"text":"a"},
        "from":{"address":"+2","channel":"WHATSAPP"},"to":[{"address":"+1","channel":"WHATSAPP"}]}}"#;
    let sent = Request::new(TWILIO, "/v2/Conversations/c/Actions", action).message();
    let plain = twilio("To=whatsapp:%2B1&From=whatsapp:%2B2").message();
    assert_eq!((sent.act, sent.chat, sent.account), (Act::Send, plain.chat, plain.account));
}

#[test]
fn no_limit_is_tighter_than_the_channels() {
    let limit = |request: Request| request.message().texts[0].limit;
    let interactive = |kind| {
        whatsapp(&format!(r#""to":"1","interactive":{{"type":"{kind}","body":{{"text":"a"}}}}"#))
    };
    assert_eq!(limit(interactive("list")), Some(Limit { max: 4096, unit: Unit::Chars }));
    assert_eq!(limit(interactive("button")), Some(Limit { max: 1024, unit: Unit::Chars }));
    assert_eq!(limit(telegram("answerInlineQuery", r#"results=[{"description":"a"}]"#)), None);

    let results = r#"results=[{"input_message_content":{"message_text":"a"}}]"#;
    assert_eq!(telegram("answerInlineQuery", results).message().texts[0].pool, None);
}

#[test]
fn a_request_says_whether_a_plain_name_would_ping() {
    let allowing = |kinds| format!(r#"{{"allowed_mentions":{{"parse":[{kinds}]}}}}"#);
    let (none, all) = (allowing(r#""users""#), allowing(r#""everyone""#));
    for (request, pings) in [
        (discord_post("content=a"), true),
        (discord_post(&all), true),
        (discord_post(&none), false),
        (discord_post(r#"{"allowed_mentions":{}}"#), false),
        (discord_post("").parts(&[("name=payload_json", &none)]), false),
        (discord("channels/1/threads", &format!(r#"{{"message":{none}}}"#)), false),
        (discord("interactions/5/t/callback", &format!(r#"{{"type":4,"data":{none}}}"#)), false),
        (slack("chat.postMessage", "text=a"), false),
        (slack("chat.postMessage", "link_names=1"), true),
        (hook("s", r#"{"parse":"full"}"#), true),
    ] {
        assert_eq!(request.message().pings_by_name, pings, "{request:?}");
    }
}

#[test]
fn slacks_broadcast_element_is_a_mention_that_can_become_text() {
    let request = slack_rich_text(r#"{"type":"broadcast","range":"here"}"#);
    let sent = request.message();
    let mut texts = sent.texts.clone();
    assert_eq!((texts[0].raw(), texts[0].markup()), ("<!here>", Markup::Slack));
    texts[0].edit(&[Splice::new(0..7, "here")]);
    let new = rewritten(&request, &Amendment { texts: &texts, ..as_sent(&sent) }).unwrap();
    assert_eq!(new.scanned(), ["here"]);
    assert!(!format!("{new:?}").contains("broadcast"), "{new:?}");
}
