//! Any HTTP API, as a rule file describes it: which requests are sends, and where their parts are.

mod rate_limit;

use std::collections::BTreeSet;
use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use outwarden_rules::file::SendRoute;
use outwarden_rules::{Act, Channel, Chat, Markup, Message, Receipt, Role, Text, Time};
use serde_json::{Value, json};

use crate::chat::shape::{Field, body};
use crate::chat::{
    Amendment, ChatApi, Conversion, Descriptor, Envelope, Interest, Reader, Withheld, credentials,
    ids, reader, texts,
};
use crate::params::{Node, Params, Repeats, Rewritten};
use crate::path::Path;
use crate::response;
use crate::unreadable::Result;

/// It takes no reports, since its chats are digests of a send's path and recipients.
pub(super) static DESCRIPTOR: Descriptor = Descriptor {
    example: |chat, text, _| {
        let texts = vec![Text::new("text", Role::Body, text, Markup::Plain)];
        Some(Message { texts, ..Message::new(Channel::Http, Act::Send, Chat::shared(chat)) })
    },
    ..Descriptor::new(Channel::Http)
};

/// An API that is known only by its sends.
pub struct HttpApi {
    /// Keeps its chats apart from those of other APIs.
    pub name: String,
    /// The first that matches a request counts.
    pub sends: Vec<SendRoute>,
}

impl ChatApi for HttpApi {
    fn interest(&self, head: &Parts) -> Interest {
        self.endpoint(head).map_or(Interest::None, |_| Interest::Message)
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let Some((send, path)) = self.endpoint(head) else { return Ok(None) };
        let params = Params::read(head, body, Repeats::AllCount)?;
        let recipients = recipients(params.root(), &send.recipient)?;
        // Two fixed paths to one recipient, such as a send and a reply, lead to one chat.
        let path = (recipients.is_empty() || send.path.contains('*')).then_some(path);
        // A path may hold a token and a recipient is often a person's address, so neither shows.
        let digest = ids::digest(&json!([path, recipients]).to_string());
        let chat = Chat::shared(format!("{}/{digest}", self.name));

        let mut message = Message::new(Channel::Http, Act::Send, chat);
        message.account = ids::credential(head).map(ids::digest).unwrap_or_default();
        message.credentials.extend(credentials::api_keys(head, params.root()));
        let envelope =
            reader::envelope(head, params, message, |reader, root| content(reader, root, send))?;
        Ok(Some(Envelope { id_pointer: send.id.clone(), ..envelope }))
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = response::reason(status, rule, sentence);
        let error =
            json!({"error": format!("proxy_{}", response::verb(status)), "message": reason});
        response::json(status.unwrap_or(StatusCode::BAD_REQUEST), error)
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        let id = |pointer| match serde_json::from_slice::<Value>(body).ok()?.pointer(pointer)? {
            Value::String(id) => Some(id.clone()),
            Value::Number(id) => Some(id.to_string()),
            _ => None,
        };
        status.is_success().then(|| Receipt::of(sent.id_pointer.as_deref().and_then(id)))
    }

    /// Changes texts alone, since nothing is known of the API's replies, threads and edits.
    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        match (to.conversion(&sent.message)?, to.reply_to.or(to.thread)) {
            (Conversion::Keep, None) => texts::patch(sent, to)?.apply(head, head.uri.path()),
            _ => None,
        }
    }

    /// Holds the id alone, since that is all that is known of the API's answers.
    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        let Withheld { sent, id, .. } = request;
        let wrap = |inner, step: String| match step.as_str() {
            "0" => json!([inner]),
            key => json!({key: inner}),
        };
        let body = match (&sent.id_pointer, id) {
            (Some(pointer), Some(id)) => steps(pointer).rev().fold(id.into(), wrap),
            _ => json!({}),
        };
        response::json(StatusCode::OK, body)
    }

    fn synthetic_id(&self, now: Time, random: u64) -> String {
        format!("outwarden-{:x}{random:016x}", now.0)
    }
}

impl HttpApi {
    /// The send that `head` is, and its path in one spelling.
    fn endpoint(&self, head: &Parts) -> Option<(&SendRoute, String)> {
        let path = Path::new(head.uri.path());
        let segments = path.segments();
        let mut sends = self.sends.iter().filter(|send| send.method == head.method);
        sends.find_map(|send| Some((send, matched(&send.path, &segments)?)))
    }
}

/// The path, if it fits `pattern`. Only what a wildcard matched keeps its case, as ids may need to.
fn matched(pattern: &str, segments: &[&str]) -> Option<String> {
    let pattern = Path::new(pattern);
    let patterns = pattern.segments();
    let spelt = |(pattern, segment): (&&str, &&str)| {
        let Some((prefix, suffix)) = pattern.split_once('*') else {
            return pattern.eq_ignore_ascii_case(segment).then(|| format!("/{pattern}"));
        };
        let (start, rest) = segment.split_at_checked(prefix.len())?;
        let (wild, end) = rest.split_at_checked(rest.len().checked_sub(suffix.len())?)?;
        let fits = start.eq_ignore_ascii_case(prefix) && end.eq_ignore_ascii_case(suffix);
        fits.then(|| format!("/{prefix}{wild}{suffix}"))
    };
    (patterns.len() == segments.len())
        .then(|| patterns.iter().zip(segments).map(spelt).collect())?
}

fn recipients(root: Node<'_>, pointers: &[String]) -> Result<BTreeSet<String>> {
    let mut recipients = BTreeSet::new();
    for node in pointers.iter().flat_map(|pointer| follow(root, pointer)) {
        for list in leaves(node.structure().unwrap_or(node)) {
            let names = list.text()?.split(',').map(str::trim).filter(|name| !name.is_empty());
            recipients.extend(names.map(str::to_lowercase));
        }
    }
    Ok(recipients)
}

fn content(reader: &mut Reader<'_>, root: Node<'_>, send: &SendRoute) -> Result<()> {
    for node in send.text.iter().flat_map(|pointer| follow(root, pointer)) {
        for leaf in leaves(node) {
            // Within an object, a value's key is compared too.
            if leaf.id() != node.id() && !leaf.key().is_empty() {
                reader.show("field", leaf.key());
            }
            reader.field(leaf, &Field::Text(body("text")))?;
        }
    }
    // With no text found, compare the whole request, or all such requests would be equal.
    if reader.message.texts.is_empty() {
        let param = |node: Node<'_>| Ok(json!([node.key(), node.text()?]));
        let params = by_key(root).into_iter().map(param).collect::<Result<Value>>()?;
        reader.show("request", &ids::digest(&params.to_string()));
    }
    let recipients = send.recipient.iter().flat_map(|pointer| follow(root, pointer));
    recipients.for_each(|recipient| reader.skip(recipient));
    Ok(())
}

/// All that `pointer` leads to. A form makes a list by repeating a key, so every repeat counts.
fn follow<'a>(root: Node<'a>, pointer: &str) -> Vec<Node<'a>> {
    steps(pointer).fold(vec![root], |nodes, step| {
        let mut found = Vec::new();
        for structure in nodes.into_iter().filter_map(Node::structure) {
            if structure.is_array() {
                found.extend(step.parse().ok().and_then(|index| structure.children().nth(index)));
            } else {
                found.extend(structure.children().filter(|member| member.key() == step));
            }
        }
        found
    })
}

fn steps(pointer: &str) -> impl DoubleEndedIterator<Item = String> {
    let path = pointer.strip_prefix('/').unwrap_or(pointer);
    path.split('/').map(|step| step.replace("~1", "/").replace("~0", "~"))
}

/// The strings, numbers and booleans at or below `node`.
fn leaves(node: Node<'_>) -> Vec<Node<'_>> {
    if node.is_scalar() { vec![node] } else { by_key(node).into_iter().flat_map(leaves).collect() }
}

/// An object's members in an order that does not depend on the sender. Items keep theirs.
fn by_key(node: Node<'_>) -> Vec<Node<'_>> {
    let mut children: Vec<_> = node.children().collect();
    children.sort_by_key(|child| child.key());
    children
}
