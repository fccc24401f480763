//! WhatsApp, through Twilio or through the Cloud API: `[/v26.0]/<phone number id>/messages`. The
//! rest of Meta's Graph API shares that host, and its writes are only scanned.

mod rate_limit;
mod rewrite;
mod shapes;
mod twilio;

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use outwarden_rules::file::Dialect;
use outwarden_rules::{Act, Channel, Chat, Markup, Message, Receipt, Time};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::chat::{
    Amendment, BuiltIn, ChatApi, Descriptor, Envelope, Interest, Withheld, decode_json, ids, other,
    reader,
};
use crate::params::{Node, Params, Repeats, Rewritten};
use crate::path::{self, Path};
use crate::response;
use crate::unreadable::{Result, Unreadable};

pub(super) static DESCRIPTOR: Descriptor = Descriptor {
    upstreams: UPSTREAMS,
    apis: &[(Dialect::Whatsapp, WHATSAPP), (Dialect::Twilio, TWILIO)],
    example: |chat, text, _| {
        decode_json(WHATSAPP, "/0/messages", &json!({"to": chat, "text": {"body": text}}))
    },
    markup: Markup::WhatsApp,
    address: Some(|label, account| match label {
        // A Twilio conversation.
        _ if label.len() == 34 && label.starts_with("CH") => (Chat::shared(label), account.into()),
        _ if label.contains(':') => (twilio::person(label), twilio::address(account)),
        _ => (person(label), account.into()),
    }),
    ..Descriptor::new(Channel::WhatsApp)
};

#[rustfmt::skip]
const UPSTREAMS: &[BuiltIn] = &[
    BuiltIn::new("whatsapp", Dialect::Whatsapp, "https://graph.facebook.com", &["graph.facebook.com"]),
    BuiltIn::new("twilio", Dialect::Twilio, "https://api.twilio.com",
        &["api.twilio.com", "api.*.twilio.com", "conversations.twilio.com", "conversations.*.twilio.com",
          "content.twilio.com", "content.*.twilio.com", "messaging.twilio.com", "messaging.*.twilio.com",
          "notify.twilio.com", "notify.*.twilio.com", "proxy.twilio.com", "proxy.*.twilio.com",
          "verify.twilio.com", "verify.*.twilio.com"]),
];

pub static WHATSAPP: &dyn ChatApi = &CloudApi;
pub static TWILIO: &dyn ChatApi = &twilio::Twilio;

struct CloudApi;

impl ChatApi for CloudApi {
    fn interest(&self, head: &Parts) -> Interest {
        match Endpoint::of(head) {
            Some(Endpoint::Media | Endpoint::Session) => Interest::BestEffort,
            Some(_) => Interest::Message,
            None => Interest::None,
        }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let Some(endpoint) = Endpoint::of(head) else { return Ok(None) };
        let params = match endpoint {
            Endpoint::Encrypted => return Err(Unreadable::Encrypted),
            Endpoint::Media | Endpoint::Setup | Endpoint::Other => Params::of_any(head, body)?,
            Endpoint::Session => Params::of_upload(head, body)?,
            _ => Params::read(head, body, Repeats::MustAgree)?,
        };
        match endpoint {
            Endpoint::Messages { sender } => message(head, params, sender),
            Endpoint::Root if batches_a_send(params.root())? => Err(Unreadable::Batched),
            _ => other::decode(Channel::WhatsApp, head, params).map(|mut envelope| {
                envelope.message.is_setup = matches!(endpoint, Endpoint::Setup);
                envelope
            }),
        }
        .map(Some)
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = response::reason(status, rule, sentence);
        let error = json!({"error": {
            "message": reason,
            "type": "ProxyRefusal",
            "code": INVALID_PARAMETER,
            "error_data": {"messaging_product": "whatsapp", "details": reason},
            "is_transient": false,
            "fbtrace_id": "proxy",
        }});
        response::json(status.unwrap_or(StatusCode::BAD_REQUEST), error)
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        let answer = Params::of_answer(body).filter(|_| status.is_success())?;
        let id = answer.root().text_at("messages.id").ok()??;
        let ids = ["contacts.wa_id", "contacts.user_id"]
            .into_iter()
            .filter(|_| sent.message.chat.private);
        let mut chats = ids.filter_map(|path| answer.root().text_at(path).ok()?).map(person);
        Some(Receipt {
            chat: chats.next(),
            alias: chats.next().map(Box::new),
            ..Receipt::of(Some(id.to_owned()))
        })
    }

    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        rewrite::rewrite(sent, head, to)
    }

    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        let Withheld { sent, chat, id, now, .. } = request;
        let key = if sent.param("to").is_some() { "wa_id" } else { "user_id" };
        let accepted = json!({
            "messaging_product": "whatsapp",
            "contacts": [{"input": sent.message.chat.label, key: chat.id}],
            "messages": [{"id": id.map_or_else(|| self.synthetic_id(now, 0), str::to_owned)}],
        });
        response::json(StatusCode::OK, accepted)
    }

    fn synthetic_id(&self, now: Time, random: u64) -> String {
        format!("wamid.{:016X}{random:016X}", now.0)
    }
}

enum Endpoint {
    Messages {
        sender: String,
    },
    Encrypted,
    /// Where files are uploaded.
    Media,
    /// Where a resumable upload goes, as the whole body.
    Session,
    /// Where Graph takes batches.
    Root,
    /// Where an app gets its token and registers its webhook.
    Setup,
    Other,
}

impl Endpoint {
    /// None for a read.
    fn of(head: &Parts) -> Option<Self> {
        // Graph lets the parameter `method` make a POST of any request.
        let query = percent_decode_str(head.uri.query().unwrap_or_default()).decode_utf8_lossy();
        let writes = other::is_write(head) || query.split('&').any(|it| it.starts_with("method"));
        writes.then(|| Self::at(head.uri.path()))
    }

    fn at(path: &str) -> Self {
        match Path::folded(path).segments()[..] {
            [.., sender, "messages" | "marketing_messages"] => {
                Self::Messages { sender: sender.to_owned() }
            }
            [.., "messages_encrypted"] => Self::Encrypted,
            [.., "access_token" | "subscriptions" | "subscribed_apps"] => Self::Setup,
            [.., _, "media"] => Self::Media,
            ref any if any.iter().any(|segment| segment.starts_with("upload:")) => Self::Session,
            [.., last] if !path::is_version(last) => Self::Other,
            _ => Self::Root,
        }
    }
}

fn message(head: &Parts, params: Params, sender: String) -> Result<Envelope> {
    let root = params.root();
    // Messenger and Instagram share the path, and have neither of these.
    if root.first_text(&["messaging_product", "to"])?.is_none_or(|word| word == "instagram") {
        return other::decode(Channel::WhatsApp, head, params);
    }
    params.refuse_bracketed_keys()?;
    // Read marks and typing name no recipient.
    let Some(label) = root.first_text(&["to", "recipient"])? else {
        return other::decode(Channel::WhatsApp, head, params);
    };
    let word = |key| root.text_at(key).map(|word| word.unwrap_or_default().to_ascii_lowercase());
    let chat = if word("recipient_type")? == "group" { Chat::shared(label) } else { person(label) };
    let is_gesture = matches!(word("type")?.as_str(), "reaction" | "pin");

    let act = if is_gesture { Act::Gesture } else { Act::Send };
    let mut message = Message::new(Channel::WhatsApp, act, chat);
    message.account = sender;
    message.reply_to = root.text_at("context.message_id")?.map(str::to_owned);
    let target = root.first_text(&["reaction.message_id", "pin.message_id"])?;
    message.targets.extend(target.map(str::to_owned));
    let mut envelope = reader::envelope(head, params, message, |reader, root| {
        if is_gesture { Ok(()) } else { reader.object(root, &shapes::MESSAGE) }
    })?;
    rewrite::allow_parts(&mut envelope);
    Ok(envelope)
}

fn person(label: &str) -> Chat {
    Chat { label: label.to_owned(), id: ids::address(label), private: true, alias: false }
}

fn batches_a_send(root: Node<'_>) -> Result<bool> {
    let Some(batch) = root.get("batch")? else { return Ok(false) };
    for request in batch.items()? {
        let url = request.text_at("relative_url")?.unwrap_or_default();
        let (path, query) = url.split_once('?').unwrap_or((url, ""));
        let body = request.text_at("body")?.unwrap_or_default();
        let names_product = [query, body]
            .into_iter()
            .any(|form| percent_decode_str(form).decode_utf8_lossy().contains("messaging_product"));
        match Endpoint::at(path) {
            Endpoint::Messages { .. } if names_product => return Ok(true),
            Endpoint::Encrypted => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

const INVALID_PARAMETER: u32 = 100;
