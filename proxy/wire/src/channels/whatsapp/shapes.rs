//! What WhatsApp shows of each parameter.

use outwarden_rules::Markup;
use outwarden_rules::Unit::Chars;

use crate::chat::Reader;
use crate::chat::shape::Field::{ComparedExcept, Custom, Hidden, Nested, Shown, Text, TextOr};
use crate::chat::shape::{
    COMPARED, FILE_NAME, LINK, MEDIA, Shape, TextField, body, caption, data, detail,
};
use crate::params::Node;
use crate::unreadable::Result;

/// The content stands under the name of its type, so a new type is a new key.
pub(super) static MESSAGE: Shape = Shape {
    fields: &[
        ("text", Nested(&TEXT)),
        ("image", Nested(&PART)),
        ("video", Nested(&PART)),
        ("document", Nested(&PART)),
        ("interactive", Nested(&INTERACTIVE)),
        ("template", Nested(&TEMPLATE)),
        ("location", Nested(&LOCATION)),
        ("contacts", Nested(&CONTACT)),
        ("access_token", Hidden),
        ("appsecret_proof", Hidden),
        ("appsecret_time", Hidden),
        ("biz_opaque_callback_data", Hidden),
        ("context", Hidden),
        ("message_activity_sharing", Hidden),
        ("messaging_product", Hidden),
        ("method", Hidden),
        ("preview_url", Hidden),
        ("recipient", Hidden),
        ("recipient_identity_key_hash", Hidden),
        ("recipient_type", Hidden),
        ("to", Hidden),
        ("ttl", Hidden),
        ("type", Hidden),
    ],
    rest: Shown(&PART),
};

static TEXT: Shape =
    Shape { fields: &[("body", Text(TEXT_BODY))], rest: ComparedExcept(&["preview_url"]) };

/// A file, or any part of a message that has no table of its own.
static PART: Shape = Shape {
    fields: &[
        ("caption", Text(caption("caption").marked(Markup::WhatsApp).limited(1024, Chars))),
        ("title", TextOr(LABEL, &PART)),
        ("text", TextOr(LABEL, &PART)),
        ("body", TextOr(LABEL, &PART)),
        ("display_text", TextOr(LABEL, &PART)),
        ("flow_cta", TextOr(LABEL, &PART)),
        ("filename", Text(FILE_NAME)),
        ("url", LINK),
    ],
    rest: Shown(&PART),
};

/// An interactive message, or one card of a carousel.
static INTERACTIVE: Shape = Shape {
    fields: &[
        ("header", Nested(&HEADER)),
        ("body", Custom(interactive_body)),
        ("footer", Nested(&FOOTER)),
        ("action", Nested(&ACTION)),
    ],
    rest: Shown(&PART),
};

static HEADER: Shape =
    Shape { fields: &[("text", Text(detail("header").limited(60, Chars)))], rest: Shown(&PART) };

static BODY: Shape =
    Shape { fields: &[("text", Text(TEXT_BODY.limited(1024, Chars)))], rest: COMPARED };

static LIST_BODY: Shape = Shape { fields: &[("text", Text(TEXT_BODY))], rest: COMPARED };

static FOOTER: Shape = Shape {
    fields: &[("text", Text(detail("footer").marked(Markup::WhatsApp).limited(60, Chars)))],
    rest: COMPARED,
};

static ACTION: Shape = Shape {
    fields: &[
        ("buttons", Nested(&BUTTON)),
        ("button", Text(BUTTON_TITLE)),
        ("sections", Nested(&SECTION)),
        ("cards", Nested(&INTERACTIVE)),
    ],
    rest: Shown(&PART),
};

static BUTTON: Shape = Shape {
    fields: &[
        ("reply", Nested(&BUTTON)),
        ("title", Text(BUTTON_TITLE)),
        ("id", Text(data("button id"))),
    ],
    rest: Shown(&PART),
};

static SECTION: Shape = Shape {
    fields: &[("title", Text(detail("section title").limited(24, Chars))), ("rows", Nested(&ROW))],
    rest: MEDIA,
};

static ROW: Shape = Shape {
    fields: &[
        ("title", Text(detail("row title").limited(24, Chars))),
        ("description", Text(detail("row description").limited(72, Chars))),
        ("id", Text(data("row id"))),
    ],
    rest: MEDIA,
};

/// A template, or any part of one. The wording is on Meta's side, so only the variables are read.
static TEMPLATE: Shape = Shape {
    fields: &[
        ("text", Text(detail("template variable").marked(Markup::WhatsApp))),
        ("location", Nested(&LOCATION)),
        ("filename", Text(FILE_NAME)),
        ("payload", Text(data("button payload"))),
        // SDKs write it in either case, and a parameter's other key says the same.
        ("type", Hidden),
    ],
    rest: Shown(&TEMPLATE),
};

static LOCATION: Shape = Shape {
    fields: &[("name", Text(detail("place name"))), ("address", Text(detail("address")))],
    rest: MEDIA,
};

/// A contact card, or any part of one: every string on it can be read.
static CONTACT: Shape = Shape {
    fields: &[("type", MEDIA), ("wa_id", MEDIA)],
    rest: TextOr(detail("contact"), &CONTACT),
};

/// Meta's documents give a list's body two limits, so the greater one holds here.
fn interactive_body(reader: &mut Reader<'_>, body: Node<'_>) -> Result<()> {
    let kind = body.parent().text_at("type")?.unwrap_or_default();
    reader.field(body, &Nested(if kind.eq_ignore_ascii_case("list") { &LIST_BODY } else { &BODY }))
}

pub(super) const MAX_TEXT_CHARS: usize = 4096;
const TEXT_BODY: TextField = body("text").marked(Markup::WhatsApp).limited(MAX_TEXT_CHARS, Chars);
const BUTTON_TITLE: TextField = detail("button").limited(20, Chars);
const LABEL: TextField = detail("label");
