//! The sends of Twilio's other services: Conversations v2, Proxy and Notify.

use http::Method;
use http::request::Parts;
use outwarden_rules::{Act, Channel, Chat, Message};

use super::{address, person};
use crate::chat::shape::Field::{ComparedExcept, Hidden, Nested, Text};
use crate::chat::shape::{COMPARED, Shape, body, detail};
use crate::chat::{Envelope, ids, other, reader};
use crate::params::{Node, Params};
use crate::path::Path;
use crate::unreadable::Result;

/// Any write that is none of these sends is only scanned. So is a code that Verify sends, since the
/// same request makes another message each time.
pub(super) fn decode(head: &Parts, params: Params) -> Result<Envelope> {
    let (folded, written) = (Path::folded(head.uri.path()), Path::new(head.uri.path()));
    let id = written.segments().into_iter().nth_back(1).unwrap_or_default();
    let root = params.root();
    let (chat, sender, shape) = match (&head.method, &folded.segments()[..]) {
        (&Method::POST, [.., "conversations", _, "actions"])
            if root.text_at("type")? == Some("SEND_MESSAGE") =>
        {
            let chat = only_recipient(root)?.map_or_else(|| Chat::shared(id), |to| person(&to));
            (chat, root.at("payload.from")?.map_or(Ok(None), party)?, &ACTION)
        }
        (&Method::POST, [.., "participants", _, "messageinteractions"]) => {
            (Chat::shared(id), None, &NOTIFICATION)
        }
        (&Method::POST, [.., "services", _, "notifications"]) => {
            (audience(id, root), None, &NOTIFICATION)
        }
        _ => return other::decode(Channel::WhatsApp, head, params),
    };
    let mut message = Message::new(Channel::WhatsApp, Act::Send, chat);
    message.account = sender.as_deref().map(address).unwrap_or_default();
    reader::envelope(head, params, message, |reader, root| reader.object(root, shape))
}

fn only_recipient(action: Node<'_>) -> Result<Option<String>> {
    let Some(to) = action.at("payload.to")? else { return Ok(None) };
    match to.items()?.collect::<Vec<_>>()[..] {
        [only] => party(only),
        _ => Ok(None),
    }
}

/// A sender or a recipient, as the Messages API spells one.
fn party(party: Node<'_>) -> Result<Option<String>> {
    let is_whatsapp = party.text_at("channel")? == Some("WHATSAPP");
    Ok(party.text_at("address")?.map(|address| match is_whatsapp && !address.contains(':') {
        true => format!("whatsapp:{address}"),
        false => address.to_owned(),
    }))
}

/// Each set of recipients of a Notify service is a chat of its own.
fn audience(service: &str, notification: Node<'_>) -> Chat {
    let is_recipient =
        |it: &Node<'_>| ["Identity", "Tag", "Segment", "ToBinding"].contains(&it.key());
    let recipients = notification.children().filter(is_recipient).map(Node::lossy_text);
    let digest = ids::digest(&recipients.collect::<Vec<_>>().join("\n"));
    Chat { id: format!("{service}/{digest}"), ..Chat::shared(service) }
}

static ACTION: Shape = Shape {
    fields: &[
        ("payload", Nested(&ACTION)),
        ("content", Nested(&ACTION)),
        ("text", Text(body("text"))),
        ("type", Hidden),
    ],
    rest: COMPARED,
};

static NOTIFICATION: Shape = Shape {
    fields: &[("Body", Text(body("body"))), ("Title", Text(detail("title")))],
    rest: ComparedExcept(&["DeliveryCallbackUrl", "Priority", "Ttl"]),
};
