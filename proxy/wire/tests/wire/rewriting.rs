//! Requests pointed elsewhere, and read again.

use outwarden_rules::{Act, Channel, Message};
use outwarden_wire::channels::slack::{SLACK, SLACK_HOOKS};
use outwarden_wire::channels::whatsapp::TWILIO;
use outwarden_wire::{Amendment, Piece};

use crate::request::*;
use crate::samples;

#[test]
fn an_amendment_that_changes_nothing_keeps_every_byte() {
    for (request, sent) in recorded() {
        let same = rewritten(&request, &as_sent(&sent)).unwrap();
        assert_eq!((&same.head.uri, &same.body), (&request.head.uri, &request.body));
    }
}

#[test]
fn every_recorded_act_takes_another_target() {
    for (request, sent) in recorded().filter(|(_, sent)| !sent.targets.is_empty()) {
        let to = Amendment { target: Some("4242"), ..as_sent(&sent) };
        let found = rewritten(&request, &to).unwrap().message();
        assert_eq!((found.act, &found.chat), (sent.act, &sent.chat), "{request:?}");
        assert_eq!(found.targets, ["4242"], "{request:?}");
        assert_eq!(content(&found), content(&sent), "{request:?}");
    }
}

#[test]
fn every_recorded_send_takes_another_reply_or_none() {
    let can_reply = |request: &Request| !request.head.uri.path().starts_with("/2010");
    for (request, sent) in recorded().filter(|(r, sent)| sent.act == Act::Send && can_reply(r)) {
        for reply_to in [Some("4242"), None] {
            let to = Amendment { reply_to, thread: None, ..as_sent(&sent) };
            let found = rewritten(&request, &to).unwrap().message();
            assert_eq!(found.reply_to.as_deref().or(found.thread.as_deref()), reply_to);
            assert_eq!(content(&found).0, content(&sent).0, "{request:?}");
        }
    }
}

#[test]
fn recorded_edits_become_sends_and_deletes() {
    let mut reposted = Vec::new();
    for (request, sent) in recorded().filter(|(_, sent)| sent.act == Act::Edit) {
        let to = Amendment { act: Act::Send, target: Some("4242"), ..as_sent(&sent) };
        if let Some(found) = rewritten(&request, &to).map(|request| request.message()) {
            assert_eq!((found.act, &found.chat), (Act::Send, &sent.chat), "{request:?}");
            assert_eq!(content(&found).0, content(&sent).0, "{request:?}");
            reposted.push(sent.channel);
        }
        if let Some(delete) = rewritten(&request, &Amendment { act: Act::Delete, ..to }) {
            let found = delete.message();
            assert_eq!((found.act, &found.account), (Act::Delete, &sent.account), "{request:?}");
            assert_eq!((found.chat, found.targets), (sent.chat, vec!["4242".into()]));
        }
    }
    for channel in [Channel::Telegram, Channel::Discord, Channel::Slack] {
        assert!(reposted.contains(&channel), "{channel:?}");
    }
}

#[test]
fn only_what_changes_is_written_anew() {
    let to = |act, reply_to, thread| Amendment {
        act,
        target: Some("9"),
        reply_to,
        thread,
        texts: &[],
        part: None,
        idempotency_key: None,
    };
    let reply = |reply_to| Amendment { target: None, ..to(Act::Send, reply_to, None) };
    let (edit, delete) = (to(Act::Edit, None, None), to(Act::Delete, None, None));
    let conversation = Request::new(TWILIO, "/v1/Conversations/CH1/Messages/IM1", "Body=a");
    for (request, to, expected) in [
        (
            telegram("editMessageText?message_id", r#"{ "message_id" : 3, "message_id":"3" }"#),
            edit,
            "",
        ),
        (
            telegram("editMessageText?message_id=3", r#"{ "message_id" : 3, "message_id":"3" }"#),
            edit,
            r#"POST /bot7:SECRET/editMessageText?message_id=9 { "message_id" : 9 }"#,
        ),
        (
            telegram(
                "sendMessage",
                r#"{"text":"\u00e9","reply_parameters":"{\"message_id\": 3}"}"#,
            ),
            reply(Some("9")),
            r#"POST /bot7:SECRET/sendMessage {"text":"\u00e9","reply_parameters":"{\"message_id\": 9}"}"#,
        ),
        (
            telegram("sendMessage", "reply_to_message_id=3&text=a+b&reply_to_message_id=3"),
            reply(None),
            "POST /bot7:SECRET/sendMessage text=a+b",
        ),
        (
            telegram("sendMessage", "reply_to_message_id&text=a"),
            reply(Some("9")),
            "POST /bot7:SECRET/sendMessage reply_to_message_id=9&text=a",
        ),
        (
            telegram("deleteMessages", r#"{"message_ids":[3,4]}"#),
            delete,
            r#"POST /bot7:SECRET/deleteMessage {"message_id":9}"#,
        ),
        (
            telegram("?method=editMessageText&chat_id=1&message_id=3&text=a", "").verb("GET"),
            to(Act::Send, None, Some("5")),
            "GET /bot7:SECRET/sendMessage?method=sendMessage&chat_id=1&text=a&message_thread_id=5 ",
        ),
        (
            telegram("editMessageCaption", "chat_id=1&message_id=3&caption=a"),
            to(Act::Send, None, None),
            "POST /bot7:SECRET/copyMessage chat_id=1&message_id=9&caption=a&from_chat_id=1",
        ),
        (telegram("editMessageReplyMarkup", "chat_id=1&message_id=3"), reply(None), ""),
        (
            discord("channels/1/messages/bulk-delete", r#"{"messages":[3,4]}"#),
            delete,
            "DELETE /api/v10/channels/1/messages/9 ",
        ),
        (
            discord("webhooks/2/T/messages/3?thread_id=5", r#"{"content":"a"}"#).verb("PATCH"),
            to(Act::Send, None, Some("5")),
            r#"POST /api/v10/webhooks/2/T?thread_id=5&wait=true {"content":"a"}"#,
        ),
        (discord("channels/1/messages/3", r#"{"flags":4}"#).verb("PATCH"), reply(None), ""),
        (
            slack("chat.update", r#"{"ts":1.10,"text":"a"}"#),
            reply(Some("2.20")),
            r#"POST /api/chat.postMessage {"text":"a","thread_ts":"2.20"}"#,
        ),
        (
            Request::new(SLACK, "/api/chat.update", "token=T&channel=C1&ts=1.10&text=a"),
            delete,
            "POST /api/chat.delete token=T&channel=C1&ts=9",
        ),
        (slack("chat.unfurl", "ts=1.10&unfurls={}"), reply(None), ""),
        (
            Request::new(SLACK_HOOKS, "/actions/T/1/S", r#"{"replace_original":true}"#),
            reply(None),
            r#"POST /actions/T/1/S {"replace_original":false}"#,
        ),
        (conversation, reply(None), "POST /v1/Conversations/CH1/Messages Body=a"),
    ] {
        let found = rewritten(&request, &to).map(|found| format!("{found:?}"));
        assert_eq!(found.unwrap_or_default(), expected, "{request:?}");
    }
}

#[test]
fn parts_come_and_go_around_an_upload() {
    let photo = ("name=photo; filename=a", "bytes");
    let request = telegram("sendPhoto", "").parts(&[("name=reply_to_message_id", "3"), photo]);
    let to = Amendment {
        act: Act::Send,
        target: None,
        reply_to: None,
        thread: Some("5"),
        texts: &[],
        part: None,
        idempotency_key: None,
    };
    let expected = telegram("sendPhoto", "").parts(&[photo, (r#"name="message_thread_id""#, "5")]);
    assert_eq!(rewritten(&request, &to).unwrap().body, expected.body);
}

pub(crate) fn recorded() -> impl Iterator<Item = (Request, Message)> {
    samples::load().into_iter().filter_map(|(request, _)| {
        let message = request.decode().unwrap()?.message;
        Some((request, message))
    })
}

pub(crate) fn as_sent(sent: &Message) -> Amendment<'_> {
    Amendment {
        act: sent.act,
        target: sent.targets.first().map(String::as_str),
        reply_to: sent.reply_to.as_deref(),
        thread: sent.thread.as_deref(),
        texts: &sent.texts,
        part: None,
        idempotency_key: None,
    }
}

fn content(message: &Message) -> (Vec<&str>, &[String]) {
    (message.texts.iter().map(|text| text.raw()).collect(), &message.media)
}

pub(crate) fn rewritten(request: &Request, to: &Amendment<'_>) -> Option<Request> {
    let new = request.api.rewrite(&request.envelope(), &request.head, to)?;
    let bytes = new.body.iter().flat_map(|piece| match piece {
        Piece::New(bytes) => &bytes[..],
        Piece::Original(range) => &request.body[range.start as usize..range.end as usize],
    });
    Some(Request { api: request.api, body: bytes.copied().collect(), head: new.head })
}
