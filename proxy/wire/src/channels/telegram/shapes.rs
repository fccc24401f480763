//! What Telegram shows of each parameter.

use outwarden_rules::Unit::{Bytes, ShownChars};
use outwarden_rules::{Markup, SpanKind};

use super::entities;
use crate::chat::Reader;
use crate::chat::shape::Field::{
    self, ComparedExcept, Custom, Flag, Hidden, Nested, Rich, Shown, Text, TextOr,
};
use crate::chat::shape::{
    COMPARED, LINK, MEDIA, RichText, Shape, TextField, body, caption, data, detail, target,
};
use crate::params::Node;
use crate::unreadable::Result;

/// The methods that carry text alone. They are the hot path, and their parameters are few.
pub(super) static TEXT_MESSAGE: Shape = Shape {
    fields: &[
        ("text", Text(TEXT)),
        ("entities", ENTITIES),
        ("rich_message", Nested(&RICH_MESSAGE)),
        ("reply_markup", Nested(&KEYBOARD)),
        ("reply_parameters", Nested(&REPLY)),
        ("link_preview_options", Nested(&PREVIEW)),
        ("suggested_post_parameters", MEDIA),
    ],
    rest: ComparedExcept(DELIVERY),
};

/// Every other method, known or not, and what nests in one: an album's items, inline results.
pub(super) static CONTENT: Shape = Shape {
    fields: &[
        ("text", Text(TEXT)),
        ("message_text", Text(TEXT)),
        ("rich_message", Nested(&RICH_MESSAGE)),
        ("title", Text(detail("title"))),
        ("performer", Text(detail("performer"))),
        ("caption", Text(CAPTION.limited(1024, ShownChars))),
        ("question", Text(parsed(detail("poll question")).limited(300, ShownChars))),
        ("description", Custom(description)),
        ("options", Custom(poll_options)),
        ("explanation", Text(parsed(detail("poll explanation")))),
        ("checklist", Nested(&CHECKLIST)),
        ("first_name", Text(detail("contact name"))),
        ("last_name", Text(detail("contact name"))),
        ("phone_number", Text(detail("contact number"))),
        ("vcard", Text(detail("contact card"))),
        ("address", Text(detail("address"))),
        ("label", Text(detail("price label"))),
        ("url", LINK),
        ("media", Custom(media)),
        ("prices", Nested(&CONTENT)),
        ("result", Nested(&CONTENT)),
        ("results", Nested(&CONTENT)),
        ("reply_markup", Nested(&KEYBOARD)),
        ("reply_parameters", Nested(&REPLY)),
        ("link_preview_options", Nested(&PREVIEW)),
        ("entities", ENTITIES),
        ("caption_entities", ENTITIES),
        ("description_entities", ENTITIES),
        ("explanation_entities", ENTITIES),
        ("question_entities", ENTITIES),
        ("text_entities", ENTITIES),
        ("type", Custom(kind)),
        ("has_spoiler", Flag),
        ("show_caption_above_media", Flag),
        ("allows_multiple_answers", Flag),
    ],
    rest: Custom(shown_unless_delivery),
};

/// Where a message goes, and how it gets there.
#[rustfmt::skip]
const DELIVERY: &[&str] = &[
    "allow_paid_broadcast", "allow_sending_without_reply", "business_connection_id",
    "callback_query_id", "chat_id", "description_parse_mode", "direct_messages_topic_id",
    "disable_content_type_detection", "disable_notification", "disable_web_page_preview",
    "draft_id", "ephemeral_message_id", "ephemeral_message_parameters", "explanation_parse_mode",
    "inline_message_id", "message_effect_id", "message_id", "message_ids", "message_thread_id",
    "method", "parse_mode", "protect_content", "provider_token", "question_parse_mode",
    "receiver_user_id", "reply_to_message_id", "supports_streaming", "text_parse_mode",
];

pub(super) static CALLBACK_ANSWER: Shape = Shape {
    fields: &[("text", Text(body("callback answer").limited(200, ShownChars))), ("url", LINK)],
    rest: ComparedExcept(DELIVERY),
};

/// A story's caption may be longer than a message's.
pub(super) static STORY: Shape = Shape {
    fields: &[
        ("caption", Text(CAPTION)),
        ("caption_entities", ENTITIES),
        ("content", Nested(&CONTENT)),
        ("areas", Nested(&CONTENT)),
    ],
    rest: ComparedExcept(DELIVERY),
};

/// A task, a poll option or another chat makes it an answer to something else.
static REPLY: Shape = Shape {
    fields: &[("quote", Custom(quote)), ("chat_id", Custom(other_chat))],
    rest: ComparedExcept(&[
        "allow_sending_without_reply",
        "message_id",
        "quote_entities",
        "quote_parse_mode",
        "quote_position",
    ]),
};

static PREVIEW: Shape = Shape {
    fields: &[("url", LINK)],
    rest: ComparedExcept(&[
        "is_disabled",
        "prefer_large_media",
        "prefer_small_media",
        "show_above_text",
    ]),
};

/// Its place and type are read as a span of its text.
static ENTITY: Shape = Shape {
    fields: &[("url", LINK), ("user", MEDIA), ("custom_emoji_id", MEDIA), ("unix_time", MEDIA)],
    rest: ComparedExcept(&["language", "length", "offset", "type"]),
};

/// A keyboard, or one of its buttons.
static KEYBOARD: Shape = Shape {
    fields: &[
        ("inline_keyboard", Nested(&KEYBOARD)),
        ("keyboard", TextOr(detail("button"), &KEYBOARD)),
        ("input_field_placeholder", Text(detail("placeholder"))),
        ("text", Text(detail("button"))),
        ("url", LINK),
        ("switch_inline_query", Text(target("button query"))),
        ("switch_inline_query_current_chat", Text(target("button query"))),
        ("callback_data", Text(data("callback data"))),
        ("one_time_keyboard", Flag),
        ("resize_keyboard", Hidden),
    ],
    rest: Shown(&KEYBOARD),
};

static POLL_OPTION: Shape = Shape {
    fields: &[
        ("text", Text(parsed(OPTION))),
        ("text_entities", ENTITIES),
        ("text_parse_mode", Hidden),
    ],
    rest: Shown(&CONTENT),
};

/// A checklist, or one of its tasks.
static CHECKLIST: Shape = Shape {
    fields: &[
        ("title", Text(parsed(detail("checklist title")))),
        ("title_entities", ENTITIES),
        ("tasks", Nested(&CHECKLIST)),
        ("text", Text(parsed(detail("checklist task")))),
        ("text_entities", ENTITIES),
        ("parse_mode", Hidden),
    ],
    rest: MEDIA,
};

static RICH_MESSAGE: Shape = Shape {
    fields: &[
        ("markdown", Text(WHOLE_RICH_MESSAGE.marked(Markup::RichMarkdown))),
        ("html", Text(WHOLE_RICH_MESSAGE.marked(Markup::Html))),
        ("blocks", Nested(&BLOCK)),
        ("skip_entity_detection", Hidden),
    ],
    rest: Shown(&CONTENT),
};

static BLOCK: Shape = Shape {
    fields: &[
        ("summary", Rich(&RICH_TEXT)),
        ("text", Rich(&RICH_TEXT)),
        ("expression", Rich(&RICH_TEXT)),
        ("caption", Rich(&RICH_TEXT)),
        ("credit", Rich(&RICH_TEXT)),
        ("url", LINK),
        ("callback_data", Text(data("callback data"))),
    ],
    rest: Shown(&BLOCK),
};

static RICH_TEXT: RichText = RichText {
    text: detail("rich text").pooled("rich message", MAX_RICH_CHARS, ShownChars),
    kind: run_kind,
    wrapper: &RICH_TEXT_WRAPPER,
    element: &BLOCK,
};

static RICH_TEXT_WRAPPER: Shape = Shape {
    fields: &[
        ("credit", Rich(&RICH_TEXT)),
        ("url", LINK),
        ("email_address", LINK),
        ("phone_number", LINK),
        ("bank_card_number", LINK),
        ("text", Hidden),
        ("type", Custom(style)),
    ],
    rest: Shown(&BLOCK),
};

/// A run is what the innermost object around it makes it.
fn run_kind(run: Node<'_>) -> Result<SpanKind> {
    let wrapper = if run.parent().is_array() { run.parent().parent() } else { run.parent() };
    let name = wrapper.get("type")?.map(Node::text).transpose()?;
    Ok(entities::kind(name.unwrap_or_default()))
}

/// Of all styles, only strike-through changes what a text means.
fn style(reader: &mut Reader<'_>, name: Node<'_>) -> Result<()> {
    if entities::kind(name.text()?) == SpanKind::Strike {
        reader.compare(name.parent());
    }
    Ok(())
}

fn shown_unless_delivery(reader: &mut Reader<'_>, member: Node<'_>) -> Result<()> {
    reader.field(member, &if DELIVERY.contains(&member.key()) { Hidden } else { Shown(&CONTENT) })
}

/// Some SDKs name the chat of a reply even if it is the message's own.
fn other_chat(reader: &mut Reader<'_>, chat: Node<'_>) -> Result<()> {
    let is_own = chat.text()? == reader.message.chat.label;
    reader.field(chat, &if is_own { Hidden } else { COMPARED })
}

/// An inline result's has no limit.
fn description(reader: &mut Reader<'_>, description: Node<'_>) -> Result<()> {
    let text = parsed(detail("description"));
    let in_poll = description.parent().get("question")?.is_some();
    reader.field(description, &Text(if in_poll { text.limited(1024, ShownChars) } else { text }))
}

fn quote(reader: &mut Reader<'_>, quote: Node<'_>) -> Result<()> {
    reader.shown_text(quote, &parsed(target("quote")))
}

/// Options are objects, or bare strings from older SDKs.
fn poll_options(reader: &mut Reader<'_>, options: Node<'_>) -> Result<()> {
    options.items()?.try_for_each(|option| reader.field(option, &TextOr(OPTION, &POLL_OPTION)))
}

/// `media` names a file within an item, and holds the items everywhere else.
fn media(reader: &mut Reader<'_>, media: Node<'_>) -> Result<()> {
    let holds_items = media.text()?.trim_start().starts_with(['[', '{']);
    reader.field(media, &if holds_items { Nested(&CONTENT) } else { MEDIA })
}

/// Only some SDKs spell out that a poll is a regular one.
fn kind(reader: &mut Reader<'_>, kind: Node<'_>) -> Result<()> {
    reader.field(kind, &if kind.text()? == "regular" { Hidden } else { MEDIA })
}

const fn parsed(text: TextField) -> TextField {
    text.marked_by(parse_mode)
}

fn parse_mode(text: Node<'_>) -> Result<Markup> {
    let keys: &[&str] = match text.key() {
        "question" => &["question_parse_mode"],
        "description" => &["description_parse_mode"],
        "explanation" => &["explanation_parse_mode"],
        "quote" => &["quote_parse_mode"],
        "text" => &["parse_mode", "text_parse_mode"],
        _ => &["parse_mode"],
    };
    let mode = text.parent().first_text(keys)?.unwrap_or_default();
    let modes = [
        ("HTML", Markup::TelegramHtml),
        ("MarkdownV2", Markup::TelegramMarkdownV2),
        ("Markdown", Markup::TelegramMarkdown),
    ];
    let known = modes.into_iter().find(|(name, _)| mode.eq_ignore_ascii_case(name));
    Ok(known.map_or(Markup::Plain, |(_, markup)| markup))
}

const TEXT: TextField = parsed(body("text")).limited(MAX_TEXT_CHARS, ShownChars).pooled(
    "text with its markup",
    32_768,
    Bytes,
);
const CAPTION: TextField = parsed(caption("caption"));
const OPTION: TextField = detail("poll option").limited(100, ShownChars);
const WHOLE_RICH_MESSAGE: TextField = body("rich message").limited(MAX_RICH_CHARS, ShownChars);
const ENTITIES: Field = Nested(&ENTITY);
pub(super) const MAX_TEXT_CHARS: usize = 4096;
const MAX_RICH_CHARS: usize = 32_768;
