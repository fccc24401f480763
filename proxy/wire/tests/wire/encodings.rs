//! A request is read as its channel would read it, or not at all.

use std::io::{self, Read};

use outwarden_rules::{Act, Role, Splice};
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::SLACK;
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};
use outwarden_wire::{Amendment, Piece};
use outwarden_wire::{Interest, Unreadable};

use crate::request::*;
use crate::rewriting::as_sent;

#[test]
fn every_spelling_of_a_send_is_read() {
    let form = "chat_id=1&text=hi";
    for request in [
        telegram("SENDmessage", form),
        telegram("send%4Dessage/", form),
        telegram("getMe/..//./sendMessage", form),
        telegram("", "method=sendMessage&chat_id=1&text=hi"),
        telegram("test/?method=sendMessage", form),
        telegram("sendMessage?chat_id=1&text=hi", "").verb("GET"),
        telegram("sendMessage?text=hi", "chat_id=1&text=decoy"),
        telegram("sendMessage", r#"{"chat_id":1,"text":"hi","text":"decoy"}"#),
        telegram("sendMessage", r#"{"chat_id":1,"t\u0065xt":"hi"}"#),
        telegram("sendMessage", "\u{feff}{\"text\":\"hi\"}")
            .header("content-type", "Application/JSON"),
        telegram("sendMessage", "chat_id=1&text=hi&unused=%FF"),
        telegram("sendMessage", "")
            .parts(&[("name=text; filename=a", "decoy"), ("name=text", "hi")]),
        telegram("sendHologram", form),
        telegram("editHologram", form),
        Request::new(DISCORD, "/api/channels/1/messages/", "content=hi"),
        discord_post(r#"{"content":"hi","content":"hi"}"#),
        discord_post("").parts(&[("name=\"content\"", "hi")]),
        discord("interactions/5/t/callback", "")
            .parts(&[("name=payload_json", r#"{"type":"4","data":{"content":"hi"}}"#)]),
        discord("webhooks/2/t/slack", r#"{"text":"hi"}"#),
        slack("chat.postMessage?channel=C1&text=hi", "").verb("GET"),
        slack("CHAT.POSTMESSAGE?text=hi", "channel=C1&text=hi"),
        hook("s", "payload=%7B%22text%22%3A%22hi%22%7D"),
        hook("s", r#"{"text":"hi"}"#).header("content-type", FORM),
        Request::new(WHATSAPP, "/60/messages", r#"to=1&text={"body":"hi"}"#),
        Request::new(WHATSAPP, "/60/messages?method=post&to=1&text=%7B%22body%22:%22hi%22%7D", "")
            .verb("GET"),
        Request::new(TWILIO, "/2010-04-01/Accounts/AC1/Messages", "To=1&Body=hi"),
        Request::new(TWILIO, "/v1/Conversations/CH1/Messages", "Body=hi"),
        twilio("To=1&Body=hi&MediaUrl=a&MediaUrl=b"),
    ] {
        assert_eq!(request.interest(), Interest::Message, "{request:?}");
        let mut texts = request.texts();
        texts.retain(|(role, _)| !matches!(role, Role::Target | Role::Attachment));
        assert_eq!(texts, [(Role::Body, "hi".into())], "{request:?}");
    }
}

#[test]
fn what_cannot_be_read_for_certain_is_unreadable() {
    let deep = format!(r#"{{"embeds":{}}}"#, "[".repeat(100_000));
    let batch =
        r#"{"batch":[{"relative_url":"v26.0/60/messages","body":"messaging_product=whatsapp"}]}"#;
    let send = |body: &str| telegram("sendMessage", body);
    for (request, expected) in [
        (send(r#"{"chat_id":1,"text":"hi",}"#), Unreadable::Json),
        (send("text=hi&reply_markup={broken"), Unreadable::Json),
        (send("text=%FF"), Unreadable::Encoding),
        (send(&"a".repeat(5 << 20)), Unreadable::Oversize),
        (send(&"a&".repeat(200_000)), Unreadable::Oversize),
        (send("").parts(&[("name=text", vec![b'a'; 5 << 20])]), Unreadable::Oversize),
        (send("").parts(&[("name=a; filename=a", ""); 101]), Unreadable::Oversize),
        (send("").parts(&[("name=a; name=text", "hi")]), Unreadable::Multipart),
        (send("").parts(&[("name=text; filename*=a", "hi")]), Unreadable::Multipart),
        (send("").parts(&[("name=text", "hi\r\n--edge--")]), Unreadable::Multipart),
        (
            send("").parts(&[("name=text\r\nContent-Transfer-Encoding: base64", "aGk=")]),
            Unreadable::Multipart,
        ),
        (
            send("--edge\r\nContent-Disposition: form-data; name=text\r\n\r\nhi")
                .header("content-type", MULTIPART),
            Unreadable::Multipart,
        ),
        (discord_post(&deep), Unreadable::TooDeep),
        (discord_post(r#"{"content":null,"content":"b"}"#), Unreadable::Conflict),
        (discord_post(r#"{"embeds":[{"title":"a","title":"b"}]}"#), Unreadable::Conflict),
        (slack("chat.postMessage?text=a", "channel=C1&text=b"), Unreadable::Conflict),
        (slack("chat.postMessage", "channel=C1&blocks=[{"), Unreadable::Json),
        (slack("novel.set", r#"{"a":"#), Unreadable::Json),
        (twilio("To=1&To=2&Body=hi"), Unreadable::Conflict),
        (Request::new(WHATSAPP, "/60/messages", "to=1&text[body]=hi"), Unreadable::BracketedKeys),
        (Request::new(WHATSAPP, "/v26.0/60/messages_encrypted", "{}"), Unreadable::Encrypted),
        (Request::new(WHATSAPP, "/v26.0", batch), Unreadable::Batched),
    ] {
        assert_eq!(request.decode().err(), Some(expected), "{request:?}");
    }
}

#[test]
fn a_write_that_is_no_message_is_a_gesture() {
    for request in [
        telegram("editForumTopic", "chat_id=1&name=Plans"),
        telegram("answerCallbackQuery", "callback_query_id=5&text=Saved"),
        discord("interactions/5/t/callback", r#"{"type":5}"#),
        slack("files.completeUploadExternal", r#"{"files":[{"id":"F1"}]}"#),
        Request::new(WHATSAPP, "/v26.0/me/messages", r#"{"recipient":{"id":"1"},"message":{}}"#),
        Request::new(WHATSAPP, "/", r#"{"batch":[{"relative_url":"me/feed"}]}"#),
        Request::new(TWILIO, "/v2/Services/VA1/Verifications", "To=1&Channel=sms"),
    ] {
        assert_eq!(request.message().act, Act::Gesture, "{request:?}");
    }
}

#[test]
fn a_read_passes() {
    for request in [
        telegram("", "method=getUpdates"),
        telegram("getChat", "{broken"),
        Request::new(TELEGRAM, "/file/bot7:SECRET/documents/sendMessage", "").verb("GET"),
        discord_post("").verb("GET"),
        slack("conversations.history", "channel=C1"),
        slack("users.lookupByEmail", "email=a@b.example"),
        slack("search.messages", "query=a"),
        slack("apps.connections.open", ""),
        Request::new(SLACK, "/link/?ticket=a", "").verb("GET"),
        Request::new(SLACK, "/files-pri/T1-F1/a.png?t=a", "").verb("GET"),
        Request::new(WHATSAPP, "/v26.0/60?fields=payment_method", "").verb("GET"),
        twilio("").verb("GET"),
    ] {
        assert!(matches!(request.decode(), Ok(None)), "{request:?}");
    }
}

#[test]
fn a_caption_is_found_after_a_file_far_larger_than_any_buffer() {
    let request = telegram("sendVideo", "").header("content-type", MULTIPART);
    let before = "--edge\r\nContent-Disposition: form-data; name=video; filename=a\r\n\r\n";
    let after = "\r\n--edge\r\nContent-Disposition: form-data; name=caption\r\n\r\nhi\r\n--edge--";
    let file_length = 16 << 20;
    let file = io::repeat(0).take(file_length as u64);
    let mut body = before.as_bytes().chain(file).chain(after.as_bytes());

    let envelope = TELEGRAM.decode(&request.head, &mut body).unwrap().unwrap();

    assert_eq!(envelope.message.texts[0].raw(), "hi");
    let mut texts = envelope.message.texts.clone();
    texts[0].edit(&[Splice::new(0..2, "ho")]);
    let to = Amendment { texts: &texts, ..as_sent(&envelope.message) };
    let start = (before.len() + file_length + after.find("hi").unwrap()) as u64;
    let body = TELEGRAM.rewrite(&envelope, &request.head, &to).unwrap().body;
    assert_eq!(body[..2], [Piece::Original(0..start), Piece::New("ho".into())]);
}
