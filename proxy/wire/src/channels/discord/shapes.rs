//! What Discord shows of each parameter. Its limits count code points, Markdown included.

use outwarden_rules::Unit::{Chars, TrimmedChars};
use outwarden_rules::{Limit, Markup};

use super::{FORWARD, number_at};
use crate::chat::Reader;
use crate::chat::shape::Field::{
    ComparedExcept, Custom, Flag, Hidden, Nested, Shown, Text, TextOr,
};
use crate::chat::shape::{FILE_NAME, LINK, MEDIA, Shape, TextField, body, data, detail};
use crate::params::Node;
use crate::unreadable::Result;

pub(super) static MESSAGE: Shape = Shape {
    fields: &[
        ("thread_name", Text(THREAD_NAME)),
        ("content", Text(CONTENT)),
        ("embeds", Nested(&EMBED)),
        ("embed", Nested(&EMBED)),
        ("poll", Nested(&POLL)),
        ("components", Nested(&COMPONENT)),
        ("attachments", Nested(&ATTACHMENT)),
        ("message_reference", Custom(forward)),
        ("sticker_ids", MEDIA),
        ("username", MEDIA),
        ("avatar_url", MEDIA),
        ("applied_tags", MEDIA),
        ("shared_client_theme", MEDIA),
    ],
    rest: ComparedExcept(DELIVERY),
};

pub(super) static CALLBACK: Shape = Shape {
    fields: &[("data", Nested(&MESSAGE)), ("type", Hidden)],
    rest: ComparedExcept(DELIVERY),
};

/// Where a message goes, and how it gets there.
#[rustfmt::skip]
const DELIVERY: &[&str] = &[
    "allowed_mentions", "enforce_nonce", "flags", "nonce", "payload_json", "thread_id", "tts",
    "wait", "with_components", "with_response",
];

/// A new thread. Older API versions take a forum post's message unnested.
pub(super) static THREAD: Shape = Shape {
    fields: &[
        ("name", Text(THREAD_NAME)),
        ("message", Nested(&MESSAGE)),
        ("content", Text(CONTENT)),
        ("embeds", Nested(&EMBED)),
        ("applied_tags", MEDIA),
        ("auto_archive_duration", Hidden),
        ("rate_limit_per_user", Hidden),
    ],
    rest: ComparedExcept(DELIVERY),
};

/// A GitHub event, which Discord words itself.
pub(super) static GITHUB: Shape = Shape {
    fields: &[
        ("title", TextOr(detail("event title"), &GITHUB)),
        ("body", TextOr(detail("event text"), &GITHUB)),
        ("message", TextOr(detail("event text"), &GITHUB)),
        ("wait", Hidden),
    ],
    rest: Shown(&GITHUB),
};

static EMBED: Shape = Shape {
    fields: &[
        ("author", Nested(&EMBED_AUTHOR)),
        ("title", Text(in_embed("embed title", 256).marked(Markup::Discord))),
        ("url", LINK),
        ("description", Text(in_embed("embed description", 4096).marked(Markup::Discord))),
        ("fields", Nested(&EMBED_FIELD)),
        ("thumbnail", Nested(&EMBED_IMAGE)),
        ("image", Nested(&EMBED_IMAGE)),
        ("footer", Nested(&EMBED_FOOTER)),
        ("type", Hidden),
        ("flags", Hidden),
    ],
    rest: MEDIA,
};

static EMBED_AUTHOR: Shape = Shape {
    fields: &[("name", Text(in_embed("embed author", 256))), ("url", LINK), ("icon_url", LINK)],
    rest: MEDIA,
};

static EMBED_FIELD: Shape = Shape {
    fields: &[
        ("name", Text(in_embed("embed field name", 256).marked(Markup::Discord))),
        ("value", Text(in_embed("embed field value", 1024).marked(Markup::Discord))),
        ("inline", Hidden),
    ],
    rest: MEDIA,
};

static EMBED_IMAGE: Shape =
    Shape { fields: &[("url", LINK)], rest: ComparedExcept(&["height", "proxy_url", "width"]) };

static EMBED_FOOTER: Shape = Shape {
    fields: &[("text", Text(in_embed("embed footer", 2048))), ("icon_url", LINK)],
    rest: MEDIA,
};

static POLL: Shape = Shape {
    fields: &[
        ("question", Nested(&POLL_QUESTION)),
        ("answers", Nested(&POLL_ANSWER)),
        ("duration", Custom(poll_duration)),
        ("allow_multiselect", Flag),
        ("layout_type", Hidden),
    ],
    rest: MEDIA,
};

static POLL_QUESTION: Shape =
    Shape { fields: &[("text", Text(detail("poll question").limited(300, Chars)))], rest: MEDIA };

static POLL_ANSWER: Shape = Shape {
    fields: &[
        ("poll_media", Nested(&POLL_ANSWER)),
        ("text", Text(detail("poll answer").limited(55, Chars))),
    ],
    rest: MEDIA,
};

/// Any component: their keys do not clash, so the type need not be looked at.
static COMPONENT: Shape = Shape {
    fields: &[
        ("content", Text(TEXT_DISPLAY)),
        ("label", Text(detail("button label").limited(80, Chars))),
        ("placeholder", Text(detail("select placeholder").limited(150, Chars))),
        ("options", Nested(&SELECT_OPTION)),
        ("description", Text(detail("media description").limited(1024, Chars))),
        ("components", Nested(&COMPONENT)),
        ("accessory", Nested(&COMPONENT)),
        ("url", LINK),
        ("custom_id", Text(data("custom id"))),
        ("disabled", Flag),
        ("spoiler", Flag),
        ("id", Hidden),
    ],
    rest: Shown(&COMPONENT),
};

static SELECT_OPTION: Shape = Shape {
    fields: &[
        ("label", Text(detail("option label").limited(100, Chars))),
        ("description", Text(detail("option description").limited(100, Chars))),
        ("value", Text(data("option value"))),
        ("default", Flag),
    ],
    rest: MEDIA,
};

static ATTACHMENT: Shape = Shape {
    fields: &[
        ("title", Text(detail("attachment title").limited(1024, Chars))),
        ("description", Text(detail("attachment description").limited(1024, Chars))),
        ("filename", Text(FILE_NAME.limited(1024, Chars))),
        ("is_spoiler", Flag),
        ("id", Hidden),
    ],
    rest: MEDIA,
};

/// A forward shows the message that it refers to, which a reply does not.
fn forward(reader: &mut Reader<'_>, reference: Node<'_>) -> Result<()> {
    if number_at(reference, "type")? == Some(FORWARD) {
        reader.show("forward", reference.text_at("message_id")?.unwrap_or_default());
    }
    Ok(())
}

/// discord.py writes whole hours as `1.0`.
fn poll_duration(reader: &mut Reader<'_>, hours: Node<'_>) -> Result<()> {
    reader.show("duration", hours.text()?.trim_end_matches(".0"));
    Ok(())
}

const fn in_embed(name: &'static str, max: usize) -> TextField {
    detail(name).limited(max, TrimmedChars).pooled("embeds", 6000, TrimmedChars)
}

pub(super) const CONTENT_LIMIT: Limit = Limit { max: 2000, unit: Chars };
const CONTENT: TextField =
    body("content").marked(Markup::Discord).limited(CONTENT_LIMIT.max, CONTENT_LIMIT.unit);
const THREAD_NAME: TextField = detail("thread name");
const TEXT_DISPLAY: TextField =
    detail("text display").marked(Markup::Discord).pooled("text displays", 4000, Chars);
