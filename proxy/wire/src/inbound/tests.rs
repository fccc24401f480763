use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use http::Request;
use outwarden_rules::{Channel, Inbound, Time};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::channels::discord::DISCORD;
use crate::channels::slack::SLACK;
use crate::channels::telegram::TELEGRAM;
use crate::channels::whatsapp::{TWILIO, WHATSAPP};
use crate::chat::{decode_json, incoming};

fn messages(events: Vec<InboundEvent>) -> Vec<Inbound> {
    let message =
        |event| if let InboundEvent::Message(message) = event { Some(*message) } else { None };
    events.into_iter().filter_map(message).collect()
}

/// Each message's text, and `read` or `unread` for each change of state.
fn outline(events: &[InboundEvent]) -> Vec<&str> {
    let each = events.iter().map(|event| match event {
        InboundEvent::Message(message) => message.text.raw(),
        InboundEvent::Readable(true) => "read",
        InboundEvent::Readable(false) => "unread",
    });
    each.collect()
}

fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    [&[first_byte], &text_frame(payload)[1..]].concat()
}

fn text(json: &Value) -> Vec<u8> {
    text_frame(json.to_string().as_bytes())
}

fn rewriter() -> Option<Box<LinkRewriter>> {
    Some(Box::new(|_, url| Some(format!("via:{url}"))))
}

/// What the client gets and what is heard, which no size of chunk may change.
fn relay(
    channel: Channel,
    query: &str,
    relinks: bool,
    stream: &[u8],
) -> (Vec<u8>, Vec<InboundEvent>) {
    let [whole, cut @ ..] = [usize::MAX, 1, 2, 7, 100].map(|size| {
        let mut socket = Socket::new(channel, query, rewriter().filter(|_| relinks)).unwrap();
        let mut output = Vec::new();
        let events = stream.chunks(size).flat_map(|chunk| socket.receive(chunk, &mut output));
        let events: Vec<_> = events.collect();
        socket.flush(&mut output);
        (output, events)
    });
    for (output, events) in cut {
        assert_eq!((&output, outline(&events)), (&whole.0, outline(&whole.1)));
    }
    whole
}

fn poll(path: &str, answer: &[u8]) -> Vec<InboundEvent> {
    let [whole, cut] = [usize::MAX, 1].map(|size| {
        let mut poll = Poll::at(path).unwrap();
        let mut events: Vec<_> = answer.chunks(size).flat_map(|part| poll.receive(part)).collect();
        events.extend(poll.end());
        events
    });
    assert_eq!(outline(&whole), outline(&cut));
    whole
}

fn update(kind: &str, fields: Value) -> Option<Inbound> {
    let mut message = json!({ "message_id": 5, "chat": { "id": -100_500 }, "from": { "id": 7 } });
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let answer = json!({ "ok": true, "result": [{ "update_id": 1, kind: message }] });
    messages(poll("/bot1:a/getUpdates", answer.to_string().as_bytes())).pop()
}

fn created(content: &str) -> Value {
    json!({ "op": 0, "t": "MESSAGE_CREATE", "d": {
        "id": "9", "channel_id": "42", "author": { "id": "7" }, "content": content,
        "timestamp": "2026-01-01T00:00:00.250000+00:00",
    }})
}

fn ready(url: &str) -> Value {
    json!({ "op": 0, "t": "READY", "d": { "resume_gateway_url": url } })
}

#[test]
fn a_telegram_message_is_addressed_as_its_answer_will_be() {
    let answer = json!({ "ok": true, "result": [{ "business_message": {
        "message_id": 5, "date": 1_790_000_000, "business_connection_id": "B", "chat": { "id": 7 },
        "is_topic_message": true, "message_thread_id": 3, "caption": "a \"}]\\",
    }}]});
    let send = json!({ "chat_id": "7", "business_connection_id": "B", "message_thread_id": "3" });
    for bot in ["/bot1%3Aa", "/bot1:a/test"] {
        let heard = &messages(poll(&format!("{bot}/GETupdates"), answer.to_string().as_bytes()))[0];
        let sent = decode_json(TELEGRAM, &format!("{bot}/sendMessage"), &send).unwrap();
        assert_eq!((&heard.chat, &heard.thread), (&sent.chat, &sent.thread));
        assert_eq!((&heard.account, heard.text.raw()), (&sent.account, "a \"}]\\"));
        assert_eq!(heard.written, Some(Time(1_790_000_000_000)));
    }
}

#[test]
fn telegram_tells_people_from_the_rest() {
    let placeholder = json!({ "id": 1_087_968_824, "is_bot": true });
    for (kind, fields, by_person) in [
        ("message", json!({}), Some(true)),
        ("message", json!({ "from": placeholder, "sender_chat": { "id": -100_500 } }), Some(true)),
        ("message", json!({ "from": placeholder }), Some(false)),
        ("message", json!({ "is_automatic_forward": true }), Some(false)),
        ("business_message", json!({ "sender_business_bot": { "id": 1 } }), Some(false)),
        ("channel_post", json!({ "sender_chat": { "id": -100_500 } }), Some(false)),
        ("message", json!({ "pinned_message": {} }), None),
        ("edited_message", json!({}), None),
    ] {
        assert_eq!(
            update(kind, fields.clone()).map(|heard| heard.by_person),
            by_person,
            "{fields}"
        );
    }
}

#[test]
fn telegram_ids_are_local_in_basic_groups_and_a_reply_chain_is_no_topic() {
    let in_a = |kind| json!({ "chat": { "id": -5, "type": kind }, "message_thread_id": 3 });
    assert!(update("message", in_a("group")).unwrap().id_is_local);
    let heard = update("message", in_a("supergroup")).unwrap();
    assert_eq!((heard.id_is_local, heard.thread), (false, None));
}

#[test]
fn a_poll_says_whether_it_was_read() {
    for (answer, state) in [
        (r#" {"ok":true,"result":[]} "#, "read"),
        (r#"{"ok":true,"result":[{"a"}]}"#, "unread"),
        (r#"{"ok":true,"result":["#, "unread"),
        ("<html>", "unread"),
    ] {
        assert_eq!(outline(&poll("/bot1:a/getUpdates", answer.as_bytes())), [state], "{answer}");
    }
}

#[test]
fn a_gateway_message_has_the_account_that_signed_in() {
    let identify = json!({ "op": 2, "d": { "token": "secret" } }).to_string();
    let mask = [1, 2, 3, 4];
    let mut socket = Socket::new(Channel::Discord, "v=10&encoding=json", None).unwrap();
    socket.send(&[0x81, 0x80 | identify.len() as u8]);
    socket.send(&mask);
    identify.bytes().zip(mask.iter().cycle()).for_each(|(byte, mask)| socket.send(&[byte ^ mask]));
    let heard = &messages(socket.receive(&text(&created("hi")), &mut Vec::new()))[0];

    let send = Request::post("/api/v10/channels/42/messages").header("authorization", "Bot secret");
    let head = send.body(()).unwrap().into_parts().0;
    let sent = DISCORD.decode(&head, &mut &b""[..]).unwrap().unwrap().message;
    assert_eq!((&heard.chat, &heard.account), (&sent.chat, &sent.account));
    assert_eq!((heard.by_person, heard.written), (true, Some(Time(1_767_225_600_250))));
}

#[test]
fn every_compression_is_read_and_passed_on_unchanged() {
    let long = "milk ".repeat(20_000);
    let (mut alone, mut zlib_stream, mut zstd_stream) = (Vec::new(), Vec::new(), Vec::new());
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::default());
    let mut zstd = zstd::Encoder::new(Vec::new(), 3).unwrap();
    for payload in [created(&long), created("eggs")].map(|payload| payload.to_string()) {
        let mut own = ZlibEncoder::new(Vec::new(), Compression::default());
        for encoder in [&mut own as &mut dyn Write, &mut zlib, &mut zstd] {
            encoder.write_all(payload.as_bytes()).and_then(|()| encoder.flush()).unwrap();
        }
        alone.extend(frame(0x82, &own.finish().unwrap()));
        zlib_stream.extend(std::mem::take(zlib.get_mut()).chunks(9).flat_map(|c| frame(0x82, c)));
        zstd_stream.extend(frame(0x82, &std::mem::take(zstd.get_mut())));
    }
    for (query, stream) in
        [("", alone), ("compress=zlib-stream", zlib_stream), ("compress=zstd-stream", zstd_stream)]
    {
        let (output, events) = relay(Channel::Discord, query, true, &stream);
        assert!(output == stream && outline(&events) == ["read", &long, "eggs"], "{query}");
    }
    assert!(Socket::new(Channel::Discord, "encoding=etf", None).is_none());
}

#[test]
fn fragments_pings_and_junk_lose_nothing() {
    let json = created(&"a".repeat(70_000)).to_string();
    let (start, end) = json.as_bytes().split_at(200);
    let stream =
        [text_frame(b"junk"), frame(0x01, start), frame(0x89, b"ping"), frame(0x80, end)].concat();
    let (output, events) = relay(Channel::Discord, "", false, &stream);
    assert!(output == stream && outline(&events) == ["unread", "read", &"a".repeat(70_000)]);
}

#[test]
fn a_frame_past_the_cap_or_of_an_extension_is_relayed_unread() {
    for stream in [[&[0x81, 127][..], &[0xff; 20]].concat(), frame(0xc1, b"deflated")] {
        let (output, events) = relay(Channel::Slack, "", true, &stream);
        assert_eq!((output, outline(&events)), (stream, vec!["unread"]));
    }
}

#[test]
fn only_the_channels_own_links_are_replaced() {
    let stream = |url| [text(&ready(url)), text(&created("wss://a"))].concat();
    assert_eq!(relay(Channel::Discord, "", true, &stream("wss://a")).0, stream("via:wss://a"));

    let envelope = |url: &str| {
        let json = format!(
            r#"{{"n": 1.50, "payload": {{"response_urls": [{{"response_url": "{url}"}}],
                "view": {{"response_url": "kept"}}, "response_url": "{url}"}}}}"#
        );
        text_frame(json.as_bytes())
    };
    assert_eq!(relay(Channel::Slack, "", true, &envelope(r"a\/b")).0, envelope("via:a/b"));
}

#[test]
fn slack_events_are_addressed_as_their_answers_will_be() {
    let event = |kind: &str, key: &str, value: &str| {
        text(&json!({ "type": "events_api", "payload": { "event": {
            "type": kind, "channel": "D1", "user": "U1", "ts": "17.000200", key: value,
        }}}))
    };
    let stream = [
        event("message", "thread_ts", "17.000100"),
        event("app_mention", "thread_ts", "17.000100"),
        event("message", "bot_id", "B1"),
        event("message", "subtype", "message_changed"),
    ];
    let heard = messages(relay(Channel::Slack, "", false, &stream.concat()).1);
    let send = json!({ "channel": "D1", "thread_ts": "17.000100" });
    let sent = decode_json(SLACK, "/api/chat.postMessage", &send).unwrap();
    assert_eq!((&heard[0].chat, &heard[0].thread), (&sent.chat, &sent.thread));
    let seen: Vec<_> = heard.iter().map(|heard| (&*heard.id, heard.by_person)).collect();
    assert_eq!(seen, [("17.000200", true), ("17.000200", true), ("17.000200", false)]);
}

#[test]
fn a_report_is_addressed_as_a_send_is() {
    let cloud = decode_json(WHATSAPP, "/6/messages", &json!({ "to": "15550001" })).unwrap();
    let twilio =
        decode_json(TWILIO, "/Messages.json", &json!({ "To": "whatsapp:+15550001" })).unwrap();
    let telegram = decode_json(TELEGRAM, "/bot1:a/sendMessage", &json!({ "chat_id": 7 })).unwrap();
    for (chat, sent) in [
        (json!("+1 555 0001"), &cloud),
        (json!(15_550_001), &cloud),
        (json!("whatsapp:+15550001"), &twilio),
        (json!(7), &telegram),
    ] {
        let report = json!({ "channel": sent.channel, "chat": chat }).to_string();
        let heard = reported(report.as_bytes()).unwrap();
        assert_eq!((&heard.chat.id, heard.chat.private), (&sent.chat.id, sent.chat.private));
        assert!(heard.reported && heard.by_person);
        assert_eq!((&*heard.account, &*heard.id), ("", ""));
    }
}

#[test]
fn a_bad_report_is_explained() {
    for (body, part) in [
        ("[]", "JSON object"),
        (r#"{"channel":"irc","chat":1}"#, "`channel` must be one of telegram"),
        (r#"{"channel":"slack"}"#, "`chat` must name"),
        (r#"{"channel":"whatsapp","chat":"+"}"#, "`chat` is nothing"),
        (r#"{"channel":"slack","chat":"C1","user":1}"#, "A key is unknown"),
        (r#"{"channel":"slack","chat":"C1","from":"me"}"#, "`from` must be"),
        (r#"{"channel":"slack","chat":"C1","id":1.5}"#, "`id` must be"),
        (r#"{"channel":"slack","chat":"C1","time":1790000000000}"#, "Unix seconds"),
    ] {
        assert!(reported(body.as_bytes()).unwrap_err().contains(part), "{body}");
    }
}

proptest! {
    #[test]
    fn any_bytes_pass_unchanged(
        noise in prop::collection::vec(any::<u8>(), 0..200),
        query in prop::sample::select(&["", "compress=zlib-stream", "compress=zstd-stream"][..]),
    ) {
        let stream = [frame(0x82, &[&noise[..], &[0, 0, 0xff, 0xff]].concat()), noise].concat();
        prop_assert_eq!(&relay(Channel::Discord, query, false, &stream).0, &stream);
    }

    #[test]
    fn any_answer_to_a_poll_ends_in_one_verdict(answer in r#"\{[\[\]{}"\\:a]{0,40}"#) {
        prop_assert_eq!(poll("/bot1:a/getUpdates", answer.as_bytes()).len(), 1);
    }
}

#[test]
fn replies_and_mentions_by_id_are_read() {
    let addressing = |inbound: Inbound| {
        let users = inbound.addressing.addressees.iter().map(|user| (user.id.clone(), user.is_bot));
        (
            inbound.addressing.reply_to.clone(),
            users.collect::<Vec<_>>(),
            inbound.addressing.listener_id,
        )
    };
    let quoted = json!({ "message_id": 4, "from": { "id": 9, "is_bot": true } });
    let entities = json!([{ "type": "text_mention", "user": { "id": 8 } }]);
    let reply = update("message", json!({ "reply_to_message": quoted, "entities": entities }));
    let users = vec![("9".into(), true), ("8".into(), false)];
    assert_eq!(addressing(reply.unwrap()), (Some("4".into()), users.clone(), Some("1".into())));

    let topic = json!({ "message_id": 4, "from": { "id": 9 }, "forum_topic_created": {} });
    let in_topic = update("message", json!({ "reply_to_message": topic }));
    assert_eq!(addressing(in_topic.unwrap()), (None, vec![], Some("1".into())));

    let discord = json!({ "t": "MESSAGE_CREATE", "d": {
        "id": "5", "channel_id": "1", "message_reference": { "message_id": "4" },
        "referenced_message": { "author": { "id": "9", "bot": true } }, "mentions": [{ "id": "8" }],
    }});
    let heard = messages(relay(Channel::Discord, "", false, &text(&discord)).1).remove(0);
    assert_eq!(addressing(heard), (Some("4".into()), users, None));

    let slack = json!({ "payload": {
        "authorizations": [{ "user_id": "U1", "is_bot": true }],
        "event": { "type": "message", "channel": "C1", "ts": "2.0", "parent_user_id": "U9" },
    }});
    let heard = messages(relay(Channel::Slack, "", false, &text(&slack)).1).remove(0);
    assert_eq!(addressing(heard), (None, vec![("U9".into(), false)], Some("U1".into())));
}

/// What is heard of a person's message of `kind`, whose text is "RESUME" where it can have one.
fn of_kind(channel: &str, kind: &str) -> Option<Inbound> {
    let (channel, event) = match channel {
        "telegram" => return update("message", json!({ kind: {} })),
        "discord" => {
            let mut event = created("RESUME");
            event["d"]["type"] = kind.parse().unwrap();
            (Channel::Discord, event)
        }
        _ => {
            let event = json!({
                "type": "message", "subtype": kind, "channel": "C1", "user": "U1", "text": "RESUME",
            });
            (Channel::Slack, event)
        }
    };
    on_socket(channel, &event)
}

fn on_socket(channel: Channel, event: &Value) -> Option<Inbound> {
    messages(relay(channel, "", false, &text(event)).1).pop()
}

#[test]
fn a_service_message_is_not_heard_and_an_unknown_kind_is_heard_without_its_words() {
    assert!(
        incoming::service_messages().any(|listed| listed == ("telegram", "video_chat_started"))
    );
    for (channel, kind) in incoming::service_messages() {
        assert!(of_kind(channel, kind).is_none(), "{channel} {kind}");
    }
    for (channel, kind) in [
        ("telegram", "hologram"),
        ("telegram", "web_app_data"),
        ("discord", "99"),
        ("slack", "hologram"),
    ] {
        let heard = of_kind(channel, kind).unwrap();
        assert_eq!((heard.by_person, heard.text.raw()), (true, ""), "{channel} {kind}");
    }
}

#[test]
fn a_press_is_a_persons_and_is_where_its_answer_will_be() {
    let outline = |heard: Option<Inbound>| {
        let Inbound { chat, thread, loose_thread, id, author, .. } = heard.inspect(|heard| {
            assert!(heard.by_person && heard.press.is_some() && heard.text.raw().is_empty());
            assert!(heard.written.is_none() && !heard.id_is_local);
        })?;
        Some(json!([chat.label, thread, loose_thread, id, author]))
    };
    let message = json!({
        "message_id": 5, "date": 1, "text": "Sure?", "from": { "id": 1, "is_bot": true },
        "chat": { "id": -5, "type": "group" }, "is_topic_message": true, "message_thread_id": 3,
    });
    let query = update("callback_query", json!({ "id": "5", "message": message, "data": "yes" }));
    assert_eq!(outline(query), Some(json!(["-5", "3", null, "press 5", "7"])));
    assert_eq!(outline(update("callback_query", json!({ "inline_message_id": "A" }))), None);

    for (kind, is_heard) in [(2, true), (3, true), (4, false), (5, true), (99, true)] {
        let event = json!({ "t": "INTERACTION_CREATE", "d": {
            "id": "8", "type": kind, "channel": { "id": "42" }, "member": { "user": { "id": "7" } },
        }});
        let expected = is_heard.then(|| json!(["42", null, null, "press 8", "7"]));
        assert_eq!(outline(on_socket(Channel::Discord, &event)), expected);
    }

    let button = |thread: &str| {
        json!({ "type": "block_actions", "container": { "channel_id": "C1", "message_ts": "2.0" },
                "message": { "thread_ts": thread } })
    };
    let form = json!({ "type": "view_submission", "response_urls": [{ "channel_id": "C1" }] });
    for (kind, mut payload, place) in [
        ("interactive", button("1.0"), Some([Some("1.0"), None])),
        ("interactive", button("2.0"), Some([None, Some("2.0")])),
        ("interactive", form, Some([None, None])),
        ("slash_commands", json!({ "channel_id": "C1", "text": "RESUME" }), Some([None, None])),
        ("interactive", json!({ "type": "block_suggestion", "channel": { "id": "C1" } }), None),
        ("interactive", json!({ "type": "view_submission" }), None),
    ] {
        (payload["trigger_id"], payload["user"]) = (json!("t"), json!({ "id": "U7" }));
        let heard = on_socket(Channel::Slack, &json!({ "type": kind, "payload": payload }));
        let expected = place.map(|[thread, loose]| json!(["C1", thread, loose, "press t ", "U7"]));
        assert_eq!(outline(heard), expected);
    }
}

fn text_frame(payload: &[u8]) -> Vec<u8> {
    frames::frame(frames::TEXT, payload, None)
}
