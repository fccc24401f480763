//! What Slack shows of each parameter.

use outwarden_rules::Unit::{Bytes, Chars};
use outwarden_rules::{Markup, Role, SpanKind};

use crate::chat::shape::Field::{
    self, ComparedExcept, Custom, Flag, Hidden, Nested, Rich, Shown, Text, TextOr,
};
use crate::chat::shape::{
    FILE_NAME, LINK, MEDIA, RichText, Shape, TextField, body, caption, data, detail,
};
use crate::chat::{Reader, Source};
use crate::params::Node;
use crate::unreadable::Result;

pub(crate) static MESSAGE: Shape = Shape {
    fields: &[
        ("text", Text(TEXT.limited(40_000, Chars))),
        ("markdown_text", Text(MARKDOWN_TEXT)),
        ("chunks", Nested(&BLOCK)),
        ("blocks", Nested(&BLOCK)),
        ("attachments", Nested(&ATTACHMENT)),
        ("post_at", MEDIA),
        ("username", MEDIA),
        ("icon_emoji", MEDIA),
        ("icon_url", MEDIA),
        ("reply_broadcast", Flag),
        ("response_type", Custom(audience)),
        ("metadata", Custom(metadata)),
    ],
    rest: ComparedExcept(DELIVERY),
};

/// Who sends a message, where it goes, and how it gets there. The last two are for Discord's
/// webhooks, which take Slack's messages too.
#[rustfmt::skip]
const DELIVERY: &[&str] = &[
    "as_user", "channel", "channel_id", "channels", "client_msg_id", "delete_original",
    "link_names", "mrkdwn", "parse", "payload", "recipient_team_id", "recipient_user_id",
    "replace_original", "team_id", "thread_ts", "token", "ts", "unfurl_links", "unfurl_media",
    "user", "thread_id", "wait",
];

/// Event metadata is not shown, and runtimes put each try's id there, so it is not compared.
static METADATA: Shape =
    Shape { fields: &[], rest: ComparedExcept(&["event_payload", "event_type"]) };

pub(super) static UPDATE: Shape = Shape {
    fields: &[
        ("text", Text(TEXT.limited(4000, Bytes))),
        ("markdown_text", Text(MARKDOWN_TEXT)),
        ("blocks", Nested(&BLOCK)),
        ("attachments", Nested(&ATTACHMENT)),
        ("file_ids", MEDIA),
        ("metadata", Custom(metadata)),
    ],
    rest: ComparedExcept(DELIVERY),
};

/// Shared files, or one of them.
pub(super) static FILES: Shape = Shape {
    fields: &[
        ("initial_comment", Text(caption("comment").marked(Markup::Slack))),
        ("blocks", Nested(&BLOCK)),
        ("files", Nested(&FILES)),
        ("title", Text(detail("file title"))),
        ("content", Text(detail("file content"))),
        ("filename", Text(FILE_NAME)),
        ("id", MEDIA),
    ],
    rest: ComparedExcept(DELIVERY),
};

pub(super) static UNFURLS: Shape = Shape {
    fields: &[
        ("unfurls", Nested(&ATTACHMENTS_BY_URL)),
        ("user_auth_message", Text(mrkdwn("sign-in prompt"))),
        ("user_auth_blocks", Nested(&BLOCK)),
    ],
    rest: ComparedExcept(DELIVERY),
};

static ATTACHMENTS_BY_URL: Shape = Shape { fields: &[], rest: Nested(&ATTACHMENT) };

static ATTACHMENT: Shape = Shape {
    fields: &[
        ("pretext", Text(mrkdwn("attachment pretext"))),
        ("author_name", Text(detail("attachment author"))),
        ("author_link", LINK),
        ("title", Text(detail("attachment title"))),
        ("title_link", LINK),
        ("text", Text(mrkdwn("attachment text"))),
        ("fields", Nested(&ATTACHMENT_FIELD)),
        ("blocks", Nested(&BLOCK)),
        ("footer", Text(mrkdwn("attachment footer"))),
        ("fallback", Text(detail("attachment fallback"))),
        ("callback_id", Text(data("callback id"))),
        ("id", Hidden),
        ("mrkdwn_in", Hidden),
    ],
    rest: Shown(&BLOCK),
};

static ATTACHMENT_FIELD: Shape = Shape {
    fields: &[
        ("title", Text(detail("attachment field title"))),
        ("value", Text(mrkdwn("attachment field value"))),
    ],
    rest: ComparedExcept(&["short"]),
};

/// Any block, element, text object or stream chunk. New types keep arriving, so text is found by
/// its key at any depth, and all else counts as shown.
static BLOCK: Shape = Shape {
    fields: &[
        ("title", TextOr(BLOCK_TEXT, &BLOCK)),
        ("subtitle", TextOr(BLOCK_TEXT, &BLOCK)),
        ("label", TextOr(BLOCK_TEXT, &BLOCK)),
        ("text", Custom(block_text)),
        ("body", TextOr(BLOCK_TEXT, &BLOCK)),
        ("fields", Custom(fields)),
        ("elements", Custom(elements)),
        ("description", TextOr(BLOCK_TEXT, &BLOCK)),
        ("details", TextOr(BLOCK_TEXT, &BLOCK)),
        ("output", TextOr(BLOCK_TEXT, &BLOCK)),
        ("caption", TextOr(BLOCK_TEXT, &BLOCK)),
        ("alt_text", TextOr(BLOCK_TEXT, &BLOCK)),
        ("initial_value", TextOr(BLOCK_TEXT, &BLOCK)),
        ("url", LINK),
        ("title_url", LINK),
        ("action_id", Text(data("action id"))),
        ("value", Custom(value)),
        ("range", Custom(broadcast)),
        ("block_id", Hidden),
        ("emoji", Hidden),
        ("verbatim", Hidden),
    ],
    rest: Shown(&BLOCK),
};

static SECTION_TEXT: Shape =
    Shape { fields: &[("text", Text(typed("section text").limited(3000, Chars)))], rest: STYLE };

static SECTION_FIELD: Shape =
    Shape { fields: &[("text", Text(typed("section field").limited(2000, Chars)))], rest: STYLE };

static HEADER_TEXT: Shape =
    Shape { fields: &[("text", Text(typed("header").limited(150, Chars)))], rest: STYLE };

/// What a text object has besides its text.
const STYLE: Field = ComparedExcept(&["emoji", "type", "verbatim"]);

static RICH_TEXT: RichText =
    RichText { text: detail("rich text"), kind: run_kind, wrapper: &RUN, element: &BLOCK };

static RUN: Shape = Shape {
    fields: &[("url", LINK), ("text", Hidden), ("type", Hidden), ("style", Custom(style))],
    rest: MEDIA,
};

fn block_text(reader: &mut Reader<'_>, text: Node<'_>) -> Result<()> {
    let field = match type_around(text)? {
        "section" => TextOr(BLOCK_TEXT, &SECTION_TEXT),
        "header" => TextOr(BLOCK_TEXT, &HEADER_TEXT),
        "markdown" => {
            Text(detail("markdown block").marked(Markup::Markdown).limited(12_000, Chars))
        }
        "markdown_text" => Text(MARKDOWN_TEXT),
        _ if text.is_scalar() => Text(typed("block text")),
        _ => TextOr(BLOCK_TEXT, &BLOCK),
    };
    reader.field(text, &field)
}

/// Only a section's fields have a known shape and limit.
fn fields(reader: &mut Reader<'_>, fields: Node<'_>) -> Result<()> {
    let in_section = type_around(fields)? == "section";
    reader.field(
        fields,
        &if in_section { TextOr(BLOCK_TEXT, &SECTION_FIELD) } else { TextOr(BLOCK_TEXT, &BLOCK) },
    )
}

fn elements(reader: &mut Reader<'_>, elements: Node<'_>) -> Result<()> {
    let field = match type_around(elements)? {
        "rich_text_section" | "rich_text_preformatted" | "rich_text_quote" => Rich(&RICH_TEXT),
        _ => TextOr(BLOCK_TEXT, &BLOCK),
    };
    reader.field(elements, &field)
}

fn run_kind(text: Node<'_>) -> Result<SpanKind> {
    let (run, elements) = (text.parent(), text.parent().parent());
    let is_preformatted = type_around(elements) == Ok("rich_text_preformatted");
    Ok(if is_preformatted || run.is_true_at("style.code") == Ok(true) {
        SpanKind::Code
    } else if run.get("url")?.is_some() {
        SpanKind::Whole
    } else {
        SpanKind::Style
    })
}

/// Of all styles, only strike-through changes what a text means.
fn style(reader: &mut Reader<'_>, style: Node<'_>) -> Result<()> {
    if style.is_true_at("strike") == Ok(true) {
        reader.compare(style.parent());
    }
    Ok(())
}

/// A button's or an option's goes back to the app. Any other may be shown.
fn value(reader: &mut Reader<'_>, value: Node<'_>) -> Result<()> {
    let is_data = value.parent().get("text")?.is_some() || type_around(value)?.ends_with("button");
    reader.field(value, &if is_data { Text(data("button value")) } else { MEDIA })
}

/// Reads the element for `@channel` as the mark that a text would have for it.
fn broadcast(reader: &mut Reader<'_>, range: Node<'_>) -> Result<()> {
    if type_around(range)? != "broadcast" {
        return reader.field(range, &MEDIA);
    }
    let mark = format!("<!{}>", range.text()?);
    let text = outwarden_rules::Text::new("mention", Role::Detail, mark, Markup::Slack);
    reader.push(text, Source::Broadcast(range.parent().id()));
    Ok(())
}

fn metadata(reader: &mut Reader<'_>, metadata: Node<'_>) -> Result<()> {
    metadata.object().map_or(Ok(()), |metadata| reader.object(metadata, &METADATA))
}

/// An answer to a command is for its author alone, unless it says otherwise.
fn audience(reader: &mut Reader<'_>, audience: Node<'_>) -> Result<()> {
    reader.field(audience, &if audience.text()? == "ephemeral" { Hidden } else { MEDIA })
}

/// The type of the object that `member` belongs to.
fn type_around(member: Node<'_>) -> Result<&str> {
    Ok(member.parent().text_at("type")?.unwrap_or_default())
}

/// The string of a text object, whose type says whether it has markup.
const fn typed(name: &'static str) -> TextField {
    detail(name).marked_by(|text| {
        Ok(if type_around(text)? == "mrkdwn" { Markup::Slack } else { Markup::Plain })
    })
}

const fn mrkdwn(name: &'static str) -> TextField {
    detail(name).marked(Markup::Slack)
}

const TEXT: TextField = body("text").marked_by(|text| {
    let is_plain = matches!(text.parent().text_at("mrkdwn")?, Some("false" | "False" | "0"));
    Ok(if is_plain { Markup::Plain } else { Markup::Slack })
});
const MARKDOWN_TEXT: TextField =
    body("markdown text").marked(Markup::Markdown).limited(12_000, Chars);
const BLOCK_TEXT: TextField = detail("block text");
