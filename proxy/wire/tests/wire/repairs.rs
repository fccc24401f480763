//! Texts that are changed, written back and read again.

use std::sync::LazyLock;

use outwarden_rules::{Message, Role, SpanKind, Splice, Text};
use outwarden_wire::Amendment;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};

use crate::request::*;
use crate::rewriting::{as_sent, recorded, rewritten};

static REQUESTS: LazyLock<Vec<Request>> = LazyLock::new(|| {
    let with_text = recorded().filter(|(_, sent)| !sent.texts.is_empty());
    formatted().into_iter().chain(with_text.map(|(request, _)| request)).collect()
});

proptest! {
    #![proptest_config(ProptestConfig::with_cases(3000))]

    #[test]
    fn a_masked_request_reads_as_wanted(
        request in prop_oneof![0..REQUESTS.len(), 0..formatted().len()],
        masks in vec(any::<(Index, Index, Index)>(), 1..4),
        with in select(&["*", "•••", "🚀 é", "\"\\&=+%41;", "a\r\nb"][..]),
    ) {
        let request = &REQUESTS[request];
        let sent = request.message();
        let mut texts = sent.texts.clone();
        for (text, from, to) in masks {
            let text = text.get_mut(&mut texts);
            let starts: Vec<_> = text.raw().char_indices().map(|(at, _)| at).collect();
            let start = *from.get(&starts);
            let later = starts.iter().copied().filter(|&at| at > start);
            let ends: Vec<_> = later.chain([text.raw().len()]).collect();
            text.edit(&[Splice::new(start..*to.get(&ends), with)]);
        }
        // An emptied link takes its target along, and a file name that repeats another target is none.
        let loses_link = |text: &Text| {
            text.spans.iter().any(|span| span.range.is_empty() && span.kind == SpanKind::Whole)
        };
        let compared = |texts: &[Text], skips_targets: bool| -> Vec<_> {
            let kept = texts.iter().filter(|text| !skips_targets || text.role != Role::Target);
            kept.map(|text| (text.role, text.raw().to_owned(), spanned(text))).collect()
        };
        let skips_targets = texts.iter().any(loses_link)
            || texts.iter().filter(|text| text.role == Role::Target && text.raw() == with).count() > 1;

        let to = Amendment { texts: &texts, ..as_sent(&sent) };
        let found = rewritten(request, &to).unwrap().message();

        prop_assert_eq!(compared(&found.texts, skips_targets), compared(&texts, skips_targets));
        let texts = [sent.texts.clone(), texts].concat();
        prop_assert_eq!(all_but_texts(found, &texts), all_but_texts(sent, &texts));
    }
}

#[test]
fn entities_become_spans_in_bytes() {
    let entities = json!([
        {"type": "bold", "offset": 0, "length": 2},
        {"type": "code", "offset": 1, "length": 3},
        {"type": "url", "offset": 4, "length": 99},
        {"type": "bold", "offset": -1, "length": 2},
        {"type": "bold", "offset": 50, "length": 2},
        {"offset": "nonsense"},
    ]);
    let spans = |mode: &str| {
        let body = json!({"text": "🚀 éab", "entities": entities, "parse_mode": mode});
        spanned(&telegram("sendMessage", &body.to_string()).message().texts[0])
    };
    let expected = [(SpanKind::Style, "🚀"), (SpanKind::Code, " é"), (SpanKind::Whole, "ab")];
    assert_eq!(spans(""), expected.map(|(kind, text)| (kind, text.to_owned())));
    assert_eq!(spans("HTML"), []);
}

#[test]
fn no_copy_of_a_masked_value_survives() {
    let file = r#"name="files[0]"; filename="hush.txt"; filename*=UTF-8''hush.txt"#;
    for request in [
        telegram("sendMessage?text=hush", r#"{"text":"also hush","text":{"a":"hush"}}"#),
        telegram("sendMediaGroup", r#"media=[{"caption":"hush","caption":"hush"}]&media=hush"#),
        telegram("sendMediaGroup", r#"{"media":[{"caption":"hush"}],"media":["hush"]}"#),
        discord("channels/1/messages?content=hush", r#"{"content":"hush","content":"hush"}"#),
        discord_post("").parts(&[
            ("name=content", "hush"),
            (file, "say hush"),
            ("name=payload_json", r#"{"content":"hush","attachments":[{"filename":"hush.txt"}]}"#),
        ]),
        hook("s", r#"payload={"text":"hush"}&text=hush"#),
        whatsapp(r#""to":"1","text":{"body":"hush"},"text":{"body":"hush"}"#),
        crate::described::post("/send", "subject=hush&subject=hush+too&content=hush"),
    ] {
        let new = replacing(&request, "hush", "****");
        assert!(!format!("{new:?}").contains("hush"), "{new:?}");
        let expected = request.texts().into_iter().map(|(r, raw)| (r, raw.replace("hush", "****")));
        assert_eq!(new.texts(), Vec::from_iter(expected));
    }
}

#[test]
fn shown_names_and_links_are_media_that_can_be_masked() {
    for request in [
        discord("webhooks/2/t", "content=a&username=hush"),
        discord("webhooks/2/t", "content=a&avatar_url=hush"),
        telegram("sendMessage", r#"text=a&reply_parameters={"message_id":1,"quote":"hush"}"#),
        telegram("sendPhoto", "photo=https://a.example/hush"),
        telegram("sendHologram", "greeting=say+hush"),
        slack("chat.postMessage", "text=a&username=hush"),
        slack_blocks(r#"{"type":"image","image_url":"hush"}"#),
        slack_blocks(r#"{"type":"video","author_name":"hush"}"#),
        whatsapp(r#""to":"1","image":{"link":"hush"}"#),
        twilio("MediaUrl=first&MediaUrl=hush&MediaUrl=last"),
        twilio("Body=a&PersistentAction=mailto:hush"),
    ] {
        let Message { texts, media, .. } = request.message();
        let holds_it = |text: &Text| text.raw().contains("hush");
        assert!(texts.iter().any(holds_it), "{request:?}");
        assert!(media.iter().any(|media| media.contains("hush")), "{request:?}");
        let new = replacing(&request, "hush", "****");
        assert!(!format!("{new:?}").contains("hush"), "{new:?}");
        let expected = request.texts().into_iter().map(|(r, raw)| (r, raw.replace("hush", "****")));
        assert_eq!(new.texts(), Vec::from_iter(expected));
    }
}

#[test]
fn an_edit_that_becomes_a_send_carries_its_repair() {
    let request = telegram("editMessageText", "chat_id=1&message_id=3&text=hush");
    let sent = request.message();
    let texts = replaced(&sent, "hush", "ok");
    let to = Amendment { act: outwarden_rules::Act::Send, texts: &texts, ..as_sent(&sent) };
    let found = format!("{:?}", rewritten(&request, &to).unwrap());
    assert_eq!(found, "POST /bot7:SECRET/sendMessage chat_id=1&text=ok");
}

#[test]
fn what_is_emptied_leaves_a_request_that_the_channel_takes() {
    let runs = "/blocks/0/elements/0/elements";
    for (request, pointer, expected) in [
        (whatsapp(r#""to":"1","image":{"caption":"ab","id":"2"}"#), "/image", json!({"id": "2"})),
        (telegram("sendPhoto", r#"{"caption":"ab"}"#), "/caption", json!("")),
        (
            telegram("sendMessage", r#"{"text":"abc","entities":[{"offset":0,"length":2}]}"#),
            "/entities",
            json!([]),
        ),
        (slack_rich_text(r#"{"text":"a"},{"text":"bc"}"#), runs, json!([{"text": "c"}])),
        (slack_rich_text(r#"{"text":"a"},{"text":"b"}"#), runs, json!([{"text": "\u{200b}"}])),
    ] {
        let body: Value = serde_json::from_slice(&replacing(&request, "ab", "").body).unwrap();
        assert_eq!(body.pointer(pointer), Some(&expected), "{request:?}");
    }
}

/// Requests with entities and runs, of which the recordings have few.
fn formatted() -> Vec<Request> {
    let entities = r#"[{"type":"bold","offset":0,"length":6},{"type":"code","offset":3,"length":2},
        {"type":"text_link","offset":7,"length":4,"url":"https://a.example"}]"#;
    let text = "🚀 één 🚀🚀 end";
    vec![
        telegram("sendMessage", &format!(r#"{{"text":"{text}","entities":{entities}}}"#)),
        telegram("sendPoll", &format!("question={text}&question_entities={entities}")),
        telegram("sendDocument", "").parts(&[
            ("name=caption_entities", entities),
            ("name=document; filename=a.txt", text),
            ("name=caption", text),
        ]),
        telegram(
            "sendRichMessage",
            r#"rich_message={"blocks":[{"text":["één",{"type":"bold","text":["b",{"type":"code","text":"cd"}]},"e"]}]}"#,
        ),
        slack_rich_text(
            r#"{"text":"a🚀"},{"text":"bc","style":{"code":true}},{"text":"de","url":"u"},{"text":"f"}"#,
        ),
        crate::described::post("/send", r#"{"to":"a","subject":12,"content":[{"a":"één"},"two"]}"#),
    ]
}

/// What each span that is not empty covers.
pub(crate) fn spanned(text: &Text) -> Vec<(SpanKind, String)> {
    let spans = text.spans.iter().filter(|span| !span.range.is_empty());
    spans.map(|span| (span.kind, text.raw()[span.range.clone()].to_owned())).collect()
}

/// Also leaves out the hashes of uploads and of unlisted fields, and media that is a text.
fn all_but_texts(mut message: Message, texts: &[Text]) -> String {
    (message.texts, message.unlisted) = (Vec::new(), None);
    let is_text = |value: &str| texts.iter().any(|text| text.raw() == value);
    message.media.retain(|media| {
        media.split_once('=').is_none_or(|(name, value)| name != "upload" && !is_text(value))
    });
    format!("{message:?}")
}

pub(crate) fn replacing(request: &Request, old: &str, new: &str) -> Request {
    let sent = request.message();
    rewritten(request, &Amendment { texts: &replaced(&sent, old, new), ..as_sent(&sent) }).unwrap()
}

pub(crate) fn replaced(sent: &Message, old: &str, new: &str) -> Vec<Text> {
    let mut texts = sent.texts.clone();
    for text in &mut texts {
        let found = text.raw().match_indices(old);
        text.edit(&Vec::from_iter(found.map(|(at, _)| Splice::new(at..at + old.len(), new))));
    }
    texts
}
