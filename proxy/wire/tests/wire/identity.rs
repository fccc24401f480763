//! Texts and media together tell a copy from another message.

use outwarden_rules::Role;

use crate::request::*;

#[test]
fn what_a_reader_could_see_makes_a_difference() {
    let cases: &[fn(&str) -> Request] = &[
        |x| telegram("sendPhoto", &format!("photo={x}")),
        |x| telegram("sendPhoto", "").parts(&[("name=photo; filename=a", x)]),
        |x| telegram("sendDocument", "").parts(&[(&format!("name=document; filename={x}"), "a")]),
        |x| telegram("sendMediaGroup", &format!(r#"media=[{{"media":"{x}"}}]"#)),
        |x| telegram("sendSticker", &format!("sticker={x}")),
        |x| telegram("sendLocation", &format!("latitude=1&longitude={x}")),
        |x| telegram("forwardMessage", &format!("from_chat_id=1&message_id={x}")),
        |x| telegram("copyMessages", &format!("from_chat_id=1&message_ids=[{x}]")),
        |x| telegram("sendHologram", &format!("hologram={x}")),
        |x| discord_post(&format!(r#"{{"sticker_ids":[{x}]}}"#)),
        |x| discord_post(&format!(r#"{{"embeds":[{{"image":{{"url":"{x}"}}}}]}}"#)),
        |x| discord_post(&format!(r#"{{"message_reference":{{"type":1,"message_id":{x}}}}}"#)),
        |x| discord("webhooks/2/t", &format!("content=a&username={x}")),
        |x| discord("channels/1/threads", "name=a").parts(&[("name=\"files[0]\"; filename=a", x)]),
        |x| slack("chat.scheduleMessage", &format!("text=a&post_at={x}")),
        |x| {
            slack("files.completeUploadExternal", &format!(r#"channel_id=C1&files=[{{"id":{x}}}]"#))
        },
        |x| slack_blocks(&format!(r#"{{"type":"novel{x}"}}"#)),
        |x| slack_blocks(&format!(r#"{{"type":"image","image_url":"{x}"}}"#)),
        |x| slack_rich_text(&format!(r#"{{"type":"user","user_id":"U{x}"}}"#)),
        |x| slack_rich_text(&format!(r#"{{"type":"emoji","name":"{x}"}}"#)),
        |x| whatsapp(&format!(r#""to":"1","sticker":{{"id":{x}}}"#)),
        |x| whatsapp(&format!(r#""to":"1","template":{{"name":"{x}"}}"#)),
        |x| {
            let components =
                format!(r#"[{{"parameters":[{{"currency":{{"amount_1000":{x}}}}}]}}]"#);
            whatsapp(&format!(r#""to":"1","template":{{"components":{components}}}"#))
        },
        |x| twilio(&format!("MediaUrl=a&MediaUrl={x}")),
        |x| twilio(&format!(r#"ContentVariables={{"{x}":"a"}}"#)),
    ];
    for request in cases {
        assert_ne!(identity(&request("1")), identity(&request("2")), "{:?}", request("1"));
    }
}

#[test]
fn what_no_reader_sees_makes_none() {
    let photo = telegram("sendPhoto", "");
    let album = |name: &str| {
        let media = format!(r#"[{{"type":"photo","media":"attach://{name}"}}]"#);
        let file = format!("name={name}; filename={name}");
        telegram("sendMediaGroup", "").parts(&[("name=media", media.as_str()), (&file, "pixels")])
    };
    let file = ("name=\"files[0]\"; filename=a.png", "pixels");
    for (one, other) in [
        (
            photo.parts(&[("name=photo; filename=a.png", "pixels")]),
            telegram("sendPhoto", "").parts(&[
                ("name=method", "sendPhoto"),
                ("name=photo", "attach://x1"),
                ("name=x1; filename=file.jpg", "pixels"),
            ]),
        ),
        (album("x1"), album("x2")),
        (
            telegram("sendLocation", "latitude=1&longitude=2&disable_notification=true"),
            telegram("sendLocation", r#"{"longitude":2,"latitude":1}"#),
        ),
        (
            telegram("sendPoll", r#"question=a&options=[{"text":"b"}]"#),
            telegram("sendPoll", r#"{"type":"regular","question":"a","options":["b"]}"#),
        ),
        (
            discord_post(r#"{"content":"a","nonce":"1","components":[],"tts":false,"flags":4096}"#),
            discord_post(r#"{"content":"a","embeds":null}"#),
        ),
        (
            discord_post("").parts(&[
                ("name=payload_json", r#"{"attachments":[{"id":0,"filename":"a.png"}]}"#),
                file,
            ]),
            discord_post("").parts(&[file]),
        ),
        (
            slack_blocks(r#"{"type":"divider","block_id":"1"}"#),
            slack_blocks(r#"{"type":"divider"}"#),
        ),
        (
            slack_rich_text(
                r#"{"type":"text","text":"a"},{"type":"text","text":"b","style":{"bold":true}}"#,
            ),
            slack_rich_text(r#"{"type":"text","text":"ab"}"#),
        ),
        (
            whatsapp(
                r#""to":"1","type":"text","biz_opaque_callback_data":"1","text":{"body":"a"}"#,
            ),
            whatsapp(r#""to":"1","text":{"body":"a","preview_url":false}"#),
        ),
        (twilio("Body=a&StatusCallback=1"), twilio("Body=a")),
    ] {
        assert_eq!(identity(&one), identity(&other), "{one:?}");
    }
}

#[test]
fn where_a_mention_stands_makes_a_difference() {
    let (text, mention) = (r#"{"text":"thanks"}"#, r#"{"type":"user","user_id":"U1"}"#);
    let before = slack_rich_text(&format!("{mention},{text}"));
    let after = slack_rich_text(&format!("{text},{mention}"));
    assert_ne!(identity(&before), identity(&after));
}

fn identity(request: &Request) -> (Vec<(Role, String)>, Vec<String>) {
    (request.texts(), request.message().media)
}
