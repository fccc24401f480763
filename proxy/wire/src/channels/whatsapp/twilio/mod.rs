//! Twilio: WhatsApp and SMS through the Messages API, and the Conversations API.

mod services;
mod success;

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Method, Response, StatusCode};
use outwarden_rules::{Act, Channel, Chat, Markup, Message, Receipt, Time, Unit};
use serde_json::json;

use crate::chat::shape::Field::{ComparedExcept, Custom, Nested, Text};
use crate::chat::shape::{MEDIA, Shape, body, detail};
use crate::chat::{
    Amendment, ChatApi, Conversion, Envelope, Interest, Reader, Source, Withheld, ids, other,
    reader, texts,
};
use crate::params::{Node, Params, Patch, Repeats, Rewritten};
use crate::path::{self, Path};
use crate::response;
use crate::unreadable::Result;

pub(super) struct Twilio;

impl ChatApi for Twilio {
    fn interest(&self, head: &Parts) -> Interest {
        match Endpoint::of(head) {
            Some(endpoint) => Interest::in_act(endpoint.act),
            None if other::is_write(head) => Interest::Message,
            None => Interest::None,
        }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let Some(endpoint) = Endpoint::of(head) else {
            return services::decode(head, Params::of_any(head, body)?).map(Some);
        };
        let params = Params::read(head, body, Repeats::MustAgree)?;
        let root = params.root();
        let chat = match (&endpoint.conversation, &endpoint.target) {
            (Some(sid), _) => Chat::shared(sid),
            (None, Some(sid)) if root.text_at("Status")? == Some("canceled") => scheduled(sid),
            (None, Some(_)) => return other::decode(Channel::WhatsApp, head, params).map(Some),
            (None, None) => root.text_at("To")?.map(person).unwrap_or_default(),
        };

        let mut message = Message::new(Channel::WhatsApp, endpoint.act, chat);
        let sender = root.first_text(&["From", "MessagingServiceSid", "Author"])?;
        // A cancellation names no sender, so what is scheduled is kept by Twilio account.
        let is_scheduled = message.chat.alias || root.text_at("SendAt")?.is_some();
        let account = endpoint.account.filter(|_| is_scheduled);
        message
            .media
            .extend(account.as_ref().and(sender).map(|from| format!("from {}", address(from))));
        message.account = account.or(sender.map(address)).unwrap_or_default();
        message.targets.extend(endpoint.target.or(root.text_at("messageId")?.map(str::to_owned)));
        // A template has no text to split, and scheduled messages keep no order.
        let can_split =
            endpoint.act == Act::Send && root.first_text(&["ContentSid", "SendAt"])?.is_none();
        let envelope = reader::envelope(head, params, message, |reader, root| {
            reader.replaces(root, &["Body"], &["Subject"]);
            reader.object(root, &MESSAGE)?;
            let mut repeatable = root.children().filter(|param| REPEATABLE.contains(&param.key()));
            repeatable.try_for_each(|param| reader.field(param, &MEDIA))
        })?;
        Ok(Some(envelope.splittable_if(can_split)))
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = response::reason(status, rule, sentence);
        let status = status.unwrap_or(StatusCode::BAD_REQUEST);
        let error = json!({
            "code": CONTENT_REJECTED,
            "message": reason,
            "more_info": format!("https://www.twilio.com/docs/errors/{CONTENT_REJECTED}"),
            "status": status.as_u16(),
        });
        response::json(status, error)
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        if !status.is_success() {
            return None;
        }
        if status == StatusCode::NO_CONTENT {
            return Some(Receipt::default());
        }
        let Some(answer) = Params::of_answer(body) else {
            // A path without `.json` is answered in XML.
            let (sid, _) =
                str::from_utf8(body).ok()?.split_once("<Sid>")?.1.split_once("</Sid>")?;
            return Some(Receipt::of(Some(sid.to_owned())));
        };
        let root = answer.root();
        let sid = root.first_text(&["sid", "id"]).ok()?.filter(|_| !has_failed(root))?;
        Some(Receipt {
            chat: root.text_at("to").ok()?.map(person),
            alias: sent.param("SendAt").map(|_| Box::new(scheduled(sid))),
            ..Receipt::of(Some(sid.to_owned()))
        })
    }

    fn declines(&self, body: &[u8]) -> bool {
        Params::of_answer(body).is_some_and(|answer| has_failed(answer.root()))
    }

    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        // This header signs the body, so Twilio would refuse any other.
        if head.headers.contains_key("twilio-client-validation")
            || to.takes_thread_and_reply() && to.reply_to.or(to.thread).is_some()
        {
            return None;
        }
        let (written, mut patch) = (head.uri.path(), texts::patch(sent, to)?);
        keep_repeats_apart(&mut patch, sent, to);
        let path_to = |tail: &[&str]| path::with_tail(written, 1, tail);
        let path = match to.conversion(&sent.message)? {
            Conversion::Keep => written.to_owned(),
            Conversion::Retarget(target) if to.act == Act::Gesture => {
                patch.update(sent.params.root(), "messageId", target);
                written.to_owned()
            }
            Conversion::Retarget(target) if written.ends_with(".json") => {
                path_to(&[&format!("{target}.json")])
            }
            Conversion::Retarget(target) => path_to(&[target]),
            Conversion::Overwrite(_) => return None,
            Conversion::Repost => sent.param("Body").map(|_| path_to(&[]))?,
            Conversion::Delete => return Rewritten::delete(head, &path_to(&[to.target?]), &[]),
        };
        if to.part.is_some_and(|part| !part.is_first()) {
            patch.remove(sent.params.root(), "MediaUrl");
            patch.remove(sent.params.root(), "MediaSid");
        }
        if to.part.is_some_and(|part| !part.is_last()) {
            patch.remove(sent.params.root(), "PersistentAction");
        }
        patch.apply(head, &path)
    }

    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        success::answer(request)
    }

    fn synthetic_id(&self, now: Time, random: u64) -> String {
        format!("SM{:016x}{random:016x}", now.0)
    }
}

struct Endpoint {
    act: Act,
    /// Absent where a parameter names the recipient.
    conversation: Option<String>,
    target: Option<String>,
    account: Option<String>,
}

impl Endpoint {
    fn of(head: &Parts) -> Option<Self> {
        let (folded, written) = (Path::folded(head.uri.path()), Path::new(head.uri.path()));
        let (mut segments, written) = (folded.segments(), written.segments());
        let last = segments.last_mut()?;
        *last = last.split_once('.').map_or(*last, |(name, _format)| name);
        // Ids keep their case.
        let from_end = |n: usize| Some(written[written.len() - n].to_owned());

        let (act, conversation, target) = match (&head.method, &segments[..]) {
            (&Method::POST, [.., "conversations", _, "messages"]) => (Act::Send, from_end(2), None),
            (&Method::POST, [.., "conversations", _, "messages", _]) => {
                (Act::Edit, from_end(3), from_end(1))
            }
            (&Method::DELETE, [.., "conversations", _, "messages", _]) => {
                (Act::Delete, from_end(3), from_end(1))
            }
            (&Method::POST, [.., "messages"]) => (Act::Send, None, None),
            (&Method::POST, [.., "accounts", _, "messages", _]) => {
                (Act::Delete, None, from_end(1)?.split('.').next().map(str::to_owned))
            }
            (&Method::POST, [.., "indicators", "typing"]) => (Act::Gesture, None, None),
            _ => return None,
        };
        let account = segments.windows(2).find(|pair| pair[0] == "accounts");
        Some(Self { act, conversation, target, account: account.map(|pair| pair[1].to_owned()) })
    }
}

/// A patch copies a changed value over its repeats, but each of these is an item of a list.
fn keep_repeats_apart(patch: &mut Patch<'_>, sent: &Envelope, to: &Amendment<'_>) {
    let changed = || {
        texts::changes(sent, to).filter_map(|(source, _, new)| match source {
            Source::Value(id) => Some((sent.params.node(*id), new.raw())),
            _ => None,
        })
    };
    for key in REPEATABLE.into_iter().filter(|&key| changed().any(|(node, _)| node.key() == key)) {
        let items = sent.params.root().repeats(key);
        let as_sent = items.filter_map(|item| Some((item, item.text().ok()?)));
        for (item, value) in as_sent.chain(changed().filter(|(node, _)| node.key() == key)) {
            patch.replace(item, value.into());
        }
    }
}

pub(super) fn person(label: &str) -> Chat {
    Chat { label: label.to_owned(), id: address(label), private: true, alias: false }
}

/// Stands for the chat of a scheduled message, in a request that names the message alone.
fn scheduled(sid: &str) -> Chat {
    Chat { label: String::new(), id: format!("scheduled/{sid}"), private: true, alias: true }
}

fn has_failed(message: Node<'_>) -> bool {
    matches!(message.text_at("status"), Ok(Some("failed" | "FAILED" | "undelivered")))
}

/// Keeps a prefix such as `whatsapp:`, since a number's WhatsApp and its SMS are two chats. Its RCS
/// and its SMS are one.
pub(super) fn address(written: &str) -> String {
    match written.trim().split_once(':') {
        Some((network, rest)) if network.eq_ignore_ascii_case("rcs") => ids::address(rest),
        Some((network, rest)) => format!("{}:{}", network.to_lowercase(), ids::address(rest)),
        None => ids::address(written),
    }
}

/// An SMS shows WhatsApp's marks as they are.
fn markup(body: Node<'_>) -> Result<Markup> {
    let to = body.parent().text_at("To")?;
    let is_sms = to.is_some_and(|to| !address(to).starts_with("whatsapp:"));
    Ok(if is_sms { Markup::Plain } else { Markup::WhatsApp })
}

static MESSAGE: Shape = Shape {
    fields: &[
        ("Subject", Text(detail("subject"))),
        ("Body", Text(body("body").marked_by(markup).limited(1600, Unit::Utf16))),
        ("ContentVariables", Nested(&VARIABLES)),
        ("ContentSid", MEDIA),
        ("MediaSid", MEDIA),
        ("SendAt", MEDIA),
        ("Author", MEDIA),
    ],
    rest: ComparedExcept(DELIVERY),
};

/// Where a message goes and how it gets there, and the [`REPEATABLE`] keys, which are read apart.
#[rustfmt::skip]
const DELIVERY: &[&str] = &[
    "AddressRetention", "ApplicationSid", "Attempt", "ContentRetention", "DateCreated",
    "DateUpdated", "ForceDelivery", "From", "MaxPrice", "MediaUrl", "MessagingServiceSid",
    "PersistentAction", "ProvideFeedback", "RiskCheck", "ScheduleType", "SendAsMms", "ShortenUrls",
    "SmartEncoded", "StatusCallback", "To", "TrafficType", "ValidityPeriod",
];

static VARIABLES: Shape = Shape { fields: &[], rest: Custom(variable) };

/// A template variable's name is compared as well as its value.
fn variable(reader: &mut Reader<'_>, value: Node<'_>) -> Result<()> {
    reader.show("variable", value.key());
    reader.field(value, &Text(detail("template variable")))
}

const REPEATABLE: [&str; 2] = ["MediaUrl", "PersistentAction"];
const CONTENT_REJECTED: u32 = 63_021;
