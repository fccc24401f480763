//! Where a request goes, from whom, and what it does there.

use outwarden_rules::Act;
use outwarden_wire::Interest;
use outwarden_wire::channels::slack::SLACK_HOOKS;

use crate::request::*;

#[test]
fn each_chat_has_one_spelling() {
    let to = |chat: &str| telegram("sendMessage", &format!("chat_id={chat}"));
    let post = |chat: &str| slack("chat.postMessage", &format!("channel={chat}"));
    let (shared, private, alias, private_alias) =
        ((false, false), (true, false), (false, true), (true, true));
    for (one, other, kind) in [
        (to("1001"), to("01001.0"), private),
        (to("-5"), telegram("sendPoll", r#"{"chat_id":-5}"#), shared),
        (to("@News"), to("@news"), alias),
        (post("C1"), slack("files.upload", "channels=C1"), shared),
        (post("%23General"), post("general"), private_alias),
        (post("U1"), post("+U1"), private_alias),
        (discord("webhooks/2/t", ""), discord("webhooks/2/t/messages/3", "").verb("PATCH"), alias),
        (whatsapp(r#""to":"+1 (555) 01""#), whatsapp(r#""to":155501"#), private),
        (twilio("To=WhatsApp:%2B1555"), twilio("To=whatsapp:+1555"), private),
    ] {
        let chat = one.message().chat;
        assert_eq!(chat.id, other.message().chat.id, "{one:?}");
        assert_eq!((chat.private, chat.alias), kind, "{one:?}");
    }
}

#[test]
fn different_chats_never_share_an_id() {
    let callback = |flags| {
        discord("interactions/5/t/callback", &format!(r#"{{"type":4,"data":{{"flags":{flags}}}}}"#))
    };
    for (one, other) in [
        (telegram("sendMessage", "chat_id=-5"), telegram("test/sendMessage", "chat_id=-5")),
        (
            telegram(
                "sendMessage",
                r#"chat_id=-5&ephemeral_message_parameters={"receiver_user_id":1}"#,
            ),
            telegram("sendMessage", "chat_id=-5&receiver_user_id=2"),
        ),
        (
            telegram("answerInlineQuery", "inline_query_id=1"),
            telegram("answerInlineQuery", "inline_query_id=2"),
        ),
        (discord("webhooks/9/one", ""), discord("webhooks/9/other", "")),
        (callback(0), callback(64)),
        (
            slack("chat.postEphemeral", "channel=C1&user=U1"),
            slack("chat.postEphemeral", "channel=C1&user=U2"),
        ),
        (hook("one", ""), hook("other", "")),
        (twilio("To=whatsapp:1555"), twilio("To=1555")),
    ] {
        assert_ne!(one.message().chat.id, other.message().chat.id, "{one:?}");
    }
}

#[test]
fn accounts_name_the_sender() {
    assert_eq!(telegram("sendMessage", "").message().account, "7");
    assert_eq!(telegram("sendMessage", "business_connection_id=B").message().account, "7/B");
    assert_eq!(whatsapp(r#""to":"1""#).message().account, "60");
    assert_eq!(twilio("MessagingServiceSid=MG1").message().account, "MG1");

    let mut by_parameter = slack("chat.postMessage", "token=SECRET");
    by_parameter.head.headers.remove("authorization");
    assert_eq!(by_parameter.message().account, slack("chat.postMessage", "").message().account);
}

#[test]
fn a_hook_of_unknown_form_keeps_its_secret() {
    let message = Request::new(SLACK_HOOKS, "/services/T1/B1/SECRET/more", "").message();
    assert!(!format!("{message:?}").contains("SECRET"));
}

#[test]
fn acts_carry_their_targets() {
    let cases: &[(Request, Interest, Act, &[&str])] = &[
        (telegram("sendDice", "chat_id=1"), Interest::Message, Act::Gesture, &[]),
        (
            telegram("setMessageReaction", "message_id=3"),
            Interest::BestEffort,
            Act::Gesture,
            &["3"],
        ),
        (
            telegram("deleteMessages", "message_ids=[3,4]"),
            Interest::BestEffort,
            Act::Delete,
            &["3", "4"],
        ),
        (telegram("sendRichMessageDraft", ""), Interest::Message, Act::Draft, &[]),
        (telegram("copyMessage", "message_id=3"), Interest::Message, Act::Send, &[]),
        (telegram("editMessageText", "inline_message_id=A"), Interest::Message, Act::Edit, &["A"]),
        (discord("channels/1/pins/3", "").verb("PUT"), Interest::BestEffort, Act::Gesture, &["3"]),
        (
            discord("channels/1/messages/bulk-delete", r#"{"messages":["3",4]}"#),
            Interest::BestEffort,
            Act::Delete,
            &["3", "4"],
        ),
        (discord("channels/1/messages/3/threads", "name=a"), Interest::Message, Act::Send, &["3"]),
        (discord("interactions/5/t/callback", r#"{"type":7}"#), Interest::Message, Act::Edit, &[]),
        (slack("chat.startStream", ""), Interest::Message, Act::Open, &[]),
        (slack("chat.stopStream", "ts=1.10"), Interest::Message, Act::Append, &["1.10"]),
        (slack("chat.delete", r#"{"ts":1.10}"#), Interest::BestEffort, Act::Delete, &["1.10"]),
        (hook("s", r#"{"delete_original":"true"}"#), Interest::Message, Act::Delete, &[]),
        (
            whatsapp(r#""to":"1","type":"reaction","reaction":{"message_id":"w"}"#),
            Interest::Message,
            Act::Gesture,
            &["w"],
        ),
    ];
    for (request, interest, act, targets) in cases {
        let message = request.message();
        assert_eq!((request.interest(), message.act), (*interest, *act), "{request:?}");
        assert_eq!(message.targets, *targets, "{request:?}");
    }
}

#[test]
fn a_webhook_that_names_a_thread_writes_to_that_chat() {
    let chat = discord("webhooks/2/t?thread_id=1", "").message().chat;
    assert_eq!((chat.id, chat.alias), (discord_post("").message().chat.id, false));
}

#[test]
fn the_general_topic_is_no_thread() {
    assert_eq!(telegram("sendMessage", "message_thread_id=1").message().thread, None);
}

#[test]
fn only_a_nonce_that_discord_enforces_is_an_idempotency_key() {
    let key = |request: Request| request.message().idempotency_key;
    assert_eq!(key(discord_post(r#"{"nonce":5,"enforce_nonce":true}"#)).as_deref(), Some("5"));
    assert_eq!(key(discord_post(r#"{"nonce":5}"#)), None);
    assert_eq!(key(discord("webhooks/2/t", r#"{"nonce":5,"enforce_nonce":true}"#)), None);
}
