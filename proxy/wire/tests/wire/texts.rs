//! Each text's role, markup and limit.

use outwarden_rules::Role::{Attachment, Body, Caption, Data, Detail, Target};
use outwarden_rules::{Channel, Limit, Markup, Unit};

use crate::request::*;

#[test]
fn texts_come_in_reading_order_with_their_roles() {
    let cases: &[(Request, &[_])] = &[
        (telegram("sendMessage", r#"{"text":123}"#), &[(Body, "123")]),
        (telegram("sendMessage", r#"{"text":"[1]"}"#), &[(Body, "[1]")]),
        (telegram("sendMessage", r#"{"text":"cut \ud83d"}"#), &[(Body, "cut \u{fffd}")]),
        (
            telegram("sendMessage", r#"entities=[{"type":"text_link","url":"u"}]&text=a"#),
            &[(Body, "a"), (Target, "u")],
        ),
        (
            telegram(
                "sendMessage",
                r#"reply_markup={"inline_keyboard":[[{"callback_data":"d","text":"a"},{"text":"b","web_app":{"url":"u"}}]]}"#,
            ),
            &[(Detail, "a"), (Data, "d"), (Detail, "b"), (Target, "u")],
        ),
        (
            telegram(
                "sendRichMessage",
                r#"rich_message={"blocks":[{"text":["a",{"type":"url","text":"b","url":"u"}]}]}"#,
            ),
            &[(Detail, "ab"), (Target, "u")],
        ),
        (
            telegram(
                "answerInlineQuery",
                r#"results=[{"title":"a","input_message_content":{"message_text":"b"}}]"#,
            ),
            &[(Detail, "a"), (Body, "b")],
        ),
        (
            telegram("sendDocument", "")
                .parts(&[("name=document; filename=\"a;b.txt\"", "x"), ("name=caption", "c")]),
            &[(Caption, "c"), (Target, "a;b.txt"), (Attachment, "x")],
        ),
        (
            discord_post(
                r#"{"components":[{"components":[{"custom_id":"d","label":"a"}]}],"embeds":[{"url":"u"}]}"#,
            ),
            &[(Target, "u"), (Detail, "a"), (Data, "d")],
        ),
        (
            slack_rich_text(
                r#"{"text":"a"},{"type":"link","text":"b","url":"u"},{"type":"user","user_id":"U1"},{"text":"c"}"#,
            ),
            &[(Detail, "ab"), (Detail, "c"), (Target, "u")],
        ),
        (slack_blocks(r#"{"type":"novel","inner":[{"title":"a"}]}"#), &[(Detail, "a")]),
        (slack("chat.unfurl", r#"channel=C1&unfurls={"u":{"text":"a"}}"#), &[(Detail, "a")]),
        (
            whatsapp(
                r#""to":"1","contacts":[{"phones":[{"phone":"2"}],"name":{"first_name":"a"}}]"#,
            ),
            &[(Detail, "a"), (Detail, "2")],
        ),
    ];
    for (request, expected) in cases {
        let expected: Vec<_> = expected.iter().map(|&(role, raw)| (role, raw.to_owned())).collect();
        assert_eq!(request.texts(), expected, "{request:?}");
    }
}

#[test]
fn each_field_has_its_markup_and_its_limit_in_the_channels_unit() {
    use Markup::{Discord, Markdown, Plain, Slack, TelegramHtml, TelegramMarkdownV2, WhatsApp};
    use Unit::{Bytes, Chars, ShownChars, TrimmedChars, Utf16};

    for (request, markup, max, unit) in [
        (telegram("sendMessage", "text=a&parse_mode=html"), TelegramHtml, 4096, ShownChars),
        (
            telegram("sendMediaGroup", r#"media=[{"caption":"a","parse_mode":"MarkdownV2"}]"#),
            TelegramMarkdownV2,
            1024,
            ShownChars,
        ),
        (
            telegram("sendPoll", "question=a&question_parse_mode=HTML"),
            TelegramHtml,
            300,
            ShownChars,
        ),
        (telegram("answerCallbackQuery", "text=a"), Plain, 200, ShownChars),
        (discord_post("content=a"), Discord, 2000, Chars),
        (discord_post(r#"{"embeds":[{"footer":{"text":"a"}}]}"#), Plain, 2048, TrimmedChars),
        (slack("chat.postMessage", "text=a"), Slack, 40_000, Chars),
        (slack("chat.update", "text=a"), Slack, 4000, Bytes),
        (slack("chat.postMessage", "markdown_text=a"), Markdown, 12_000, Chars),
        (
            slack_blocks(r#"{"type":"section","text":{"type":"mrkdwn","text":"a"}}"#),
            Slack,
            3000,
            Chars,
        ),
        (slack_blocks(r#"{"type":"section","fields":[{"text":"a"}]}"#), Plain, 2000, Chars),
        (slack_blocks(r#"{"type":"header","text":{"text":"a"}}"#), Plain, 150, Chars),
        (whatsapp(r#""to":"1","text":{"body":"a"}"#), WhatsApp, 4096, Chars),
        (whatsapp(r#""to":"1","video":{"caption":"a"}"#), WhatsApp, 1024, Chars),
        (twilio("To=whatsapp:1&Body=a"), WhatsApp, 1600, Utf16),
        (twilio("To=1&Body=a"), Plain, 1600, Utf16),
    ] {
        let text = &request.message().texts[0];
        assert_eq!((text.markup(), text.limit), (markup, Some(Limit { max, unit })), "{request:?}");
    }
}

#[test]
fn all_embeds_share_one_pool() {
    let message = discord_post(r#"{"embeds":[{"title":"a"},{"description":"b"}]}"#).message();
    let pool = Some(("embeds", Limit { max: 6000, unit: Unit::TrimmedChars }));
    assert_eq!(message.texts.iter().map(|text| text.pool).collect::<Vec<_>>(), [pool, pool]);
}

#[test]
fn an_example_is_a_plain_send_on_every_channel() {
    for channel in Channel::ALL {
        let message = outwarden_wire::example(channel, "42", "a & b", Some("HTML")).unwrap();
        let [text] = &message.texts[..] else { panic!("{message:?}") };
        assert_eq!((message.channel, &*message.chat.label, text.raw()), (channel, "42", "a & b"));
        assert_eq!(text.markup() == Markup::TelegramHtml, channel == Channel::Telegram);
        assert!(message.credentials.is_empty());
    }
}
