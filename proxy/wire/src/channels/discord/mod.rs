//! Discord: a bot's channel routes, webhooks, and the answers to interactions.

mod endpoint;
mod inbound;
mod inflate;
mod other;
mod rate_limit;
mod rewrite;
mod shapes;
mod success;

use std::io::Read;
use std::ptr;

use bytes::Bytes;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::request::{Builder, Parts};
use http::{Request, Response, StatusCode};
use outwarden_rules::file::Dialect;
use outwarden_rules::{Act, Channel, Chat, Markup, Message, Receipt, Role, Time};
use serde_json::{Value, json};

use self::endpoint::{Address, Endpoint};
use super::slack;
use crate::chat::other::is_write;
use crate::chat::shape::Field;
use crate::chat::{
    Amendment, BuiltIn, ChatApi, Descriptor, Envelope, Interest, Link, Notifier, Withheld,
    bot_author, credentials, decode_json, ids, reader, shortened,
};
use crate::params::{Node, Params, Repeats, Rewritten};
use crate::path::{self, Path};
use crate::response;
use crate::unreadable::{Result, Unreadable};

pub(super) static DESCRIPTOR: Descriptor = Descriptor {
    upstreams: UPSTREAMS,
    apis: &[(Dialect::Discord, DISCORD)],
    example: |chat, text, _| {
        decode_json(
            DISCORD,
            &path::join(&["channels", chat, "messages"]),
            &json!({"content": text}),
        )
    },
    markup: Markup::Discord,
    address: Some(|label, account| (Chat::shared(label), account.to_owned())),
    socket: Some(inbound::gateway),
    links: &[&GATEWAY],
    notifier: Some(Notifier {
        request: notice,
        is_chat: |chat| chat.bytes().all(|byte| byte.is_ascii_digit()),
        was_taken: |answer| answer["id"].is_string(),
    }),
    ..Descriptor::new(Channel::Discord)
};

#[rustfmt::skip]
const UPSTREAMS: &[BuiltIn] = &[
    BuiltIn::new("discord", Dialect::Discord, "https://discord.com",
        &["discord.com", "*.discord.com", "discordapp.com", "ptb.discordapp.com", "canary.discordapp.com"]),
    BuiltIn::new("discord-gateway", Dialect::Discord, "wss://gateway.discord.gg", &["*.discord.gg"])
        .following("discord"),
];

static GATEWAY: Link = Link {
    upstream: "discord-gateway",
    scheme: "ws",
    changes_api: false,
    answers: &[&["gateway"], &["gateway", "bot"]],
    places: &[&["url"], &["d", "resume_gateway_url"]],
};

fn notice(chat: &str, token: &str, text: &str) -> (Builder, Value) {
    let request = Request::post(format!("/api/v10/channels/{chat}/messages"))
        .header(AUTHORIZATION, format!("Bot {token}"))
        // Discord refuses a bot that does not introduce itself in this form.
        .header(USER_AGENT, concat!("DiscordBot (outwarden, ", env!("CARGO_PKG_VERSION"), ")"));
    // It has no plain text, but reads no markup inside a code block.
    let content = format!("```\n{}\n```", shortened(text, 1990).replace('`', "'"));
    (request, json!({"content": content, "allowed_mentions": {"parse": []}}))
}

pub static DISCORD: &dyn ChatApi = &Discord;

struct Discord;

impl ChatApi for Discord {
    fn interest(&self, head: &Parts) -> Interest {
        let path = Path::folded(head.uri.path());
        match Endpoint::of(head, &path) {
            Some(endpoint) => Interest::in_act(endpoint.act),
            None if is_write(head) => Interest::Message,
            None => Interest::None,
        }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let path = Path::folded(head.uri.path());
        let Some(endpoint) = Endpoint::of(head, &path) else {
            return other::decode(head, &path, Params::of_any(head, body)?).map(Some);
        };
        let params = Params::read(head, body, Repeats::MustAgree)?;
        params.refuse_bracketed_keys()?;
        if params.uploads().iter().any(|upload| upload.field == PAYLOAD) {
            return Err(Unreadable::Multipart);
        }
        let root = params.root();
        let payload = root.get(PAYLOAD)?.unwrap_or(root);
        let act = match endpoint.address {
            Address::Interaction { .. } => match number_at(payload, "type")? {
                Some(CALLBACK_SEND) => Act::Send,
                Some(CALLBACK_EDIT) => Act::Edit,
                _ => return other::decode(head, &path, params).map(Some),
            },
            _ => endpoint.act,
        };

        let thread = root.text_at("thread_id")?;
        let (chat, account) = match endpoint.address {
            Address::Channel(id) => {
                let account = ids::credential(head).map(ids::digest);
                (Chat::shared(id), account.unwrap_or_default())
            }
            Address::Webhook { id, token } | Address::Interaction { id, token } => {
                // The token stands for one interaction, and so for the person who started it.
                let receiver = is_ephemeral(payload)?.then_some("invoker");
                // An interaction's callback has another id in its path than the requests after it.
                // Those do not say if it was ephemeral, so such a callback stays a chat of its own.
                let is_apart = receiver.is_some() && endpoint.is_callback();
                let owner = if is_interaction(token) && !is_apart { INTERACTION } else { id };
                let chat = match thread {
                    Some(thread) => Chat::shared(thread),
                    None => ids::secret_url(owner.to_owned(), token),
                };
                let chat = Chat { label: id.to_owned(), ..chat };
                (ids::seen_by(chat, receiver), owner.to_owned())
            }
        };
        let mut message = Message::new(Channel::Discord, act, chat);
        message.account = account;
        message.thread = thread.map(str::to_owned);
        if matches!(path.segments()[..], [.., "channels", _, "messages"]) {
            let (nonce, is_enforced) = (payload.text_at(NONCE)?, payload.is_true_at(ENFORCE)?);
            message.idempotency_key = nonce.filter(|_| is_enforced).map(str::to_owned);
            // A caller uses an unenforced nonce to recognise its own message, so it must not be replaced.
            message.takes_key = is_enforced || nonce.is_none();
        }
        if number_at(payload, "message_reference.type")? != Some(FORWARD) {
            message.reply_to = payload.text_at("message_reference.message_id")?.map(str::to_owned);
        }
        message.targets.extend(endpoint.target.map(str::to_owned));
        if let (Act::Delete, Some(ids)) = (act, root.get("messages")?) {
            message.targets =
                ids.items()?.map(|id| id.text().map(str::to_owned)).collect::<Result<_>>()?;
        }

        if let Address::Webhook { token, .. } | Address::Interaction { token, .. } =
            endpoint.address
        {
            message.credentials.extend(credentials::in_path(head, token));
        }
        // With a thread's name it is a forum post, and each part would start a thread of its own.
        let can_split = endpoint.posts_message() && payload.text_at("thread_name")?.is_none();

        let mut envelope = reader::envelope(head, params, message, |reader, root| {
            let Some(shape) = endpoint.shape else {
                other::audit_reason(reader, head);
                return Ok(());
            };
            if let (Act::Send, Some(source)) = (act, endpoint.target) {
                reader.show("source", source);
            }
            let payload = root.get(PAYLOAD)?.unwrap_or(root).object().unwrap_or(root);
            let fields = payload.get("data")?.filter(|_| endpoint.is_callback()).unwrap_or(payload);
            reader.replaces(
                fields,
                &["content"],
                &["embeds", "embed", "components", "attachments"],
            );
            if let Some(payload) = root.get(PAYLOAD)? {
                reader.field(payload, &Field::Nested(shape))?;
            }
            reader.object(root, shape)?;
            reader.message.pings_by_name = may_ping_everyone(fields)?;
            other::audit_reason(reader, head);
            if ptr::eq(shape, &slack::MESSAGE) {
                // The format is Slack's, and the limit Discord's.
                let bodies = reader.message.texts.iter_mut().filter(|text| text.role == Role::Body);
                bodies.for_each(|text| text.limit = Some(shapes::CONTENT_LIMIT));
            }
            Ok(())
        })?;
        envelope.is_first_answer = match act {
            Act::Send => endpoint.is_callback(),
            _ => act == Act::Edit && endpoint.target == Some(ORIGINAL),
        };
        Ok(Some(envelope.splittable_if(can_split)))
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = response::reason(status, rule, sentence);
        let error = json!({"message": reason, "code": BLOCKED_BY_AUTOMOD});
        response::json(status.unwrap_or(StatusCode::BAD_REQUEST), error)
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        // A webhook that is not asked to wait has no body, and its Slack form says "ok".
        let name = || sent.is_first_answer.then(|| ORIGINAL.to_owned());
        if status == StatusCode::NO_CONTENT || (status.is_success() && body == b"ok") {
            return Some(Receipt { message_name: name(), ..Receipt::default() });
        }
        let answer = Params::of_answer(body).filter(|_| status.is_success())?;
        let root = answer.root();
        let message = root.at("resource.message").ok()?.unwrap_or(root);
        let Some(id) = message.text_at("id").ok()? else {
            return root.get("interaction").ok()?.map(|_| Receipt::default());
        };
        let channel = message.text_at("channel_id").ok()?;
        // An interaction keeps a chat of its own, so that equal answers to two commands both go out.
        let answers_command =
            root.get("interaction").ok()?.or(message.get("interaction_metadata").ok()?).is_some();
        let names_chat = !answers_command
            && sent.message.account != INTERACTION
            && !is_ephemeral(message).ok()?
            && is_in_addressed_channel(sent).ok()?;
        Some(Receipt {
            author: message.at("author").ok().flatten().and_then(|author| bot_author(author, "id")),
            message_id: Some(id.to_owned()),
            message_name: name().filter(|_| is_ephemeral(message) == Ok(false)),
            chat: channel.filter(|_| names_chat).map(Chat::shared),
            alias: None,
        })
    }

    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        rewrite::rewrite(sent, head, to)
    }

    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        success::with_content(request).unwrap_or_else(|| response::empty(StatusCode::NO_CONTENT))
    }

    fn synthetic_id(&self, now: Time, random: u64) -> String {
        success::synthetic_id(now, random)
    }
}

/// The object that holds the message's fields.
fn payload(sent: &Envelope) -> Option<Node<'_>> {
    let root = sent.params.root();
    root.get(PAYLOAD).ok()?.unwrap_or(root).object()
}

/// Only its token tells an interaction's follow-up from a webhook's post. That starts with
/// "interaction:" in Base64, here in the lower case of a folded path.
fn is_interaction(token: &str) -> bool {
    token.starts_with("aw50zxjhy3rpb246")
}

/// With no `allowed_mentions`, every mention in the text counts.
fn may_ping_everyone(message: Node<'_>) -> Result<bool> {
    let post = message.get("message")?.and_then(Node::object).unwrap_or(message);
    let Some(allowed) = post.get("allowed_mentions")?.and_then(Node::object) else {
        return Ok(true);
    };
    let kinds = allowed.get("parse")?.and_then(Node::structure);
    Ok(kinds.is_some_and(|kinds| kinds.children().any(|kind| kind.text() == Ok("everyone"))))
}

fn is_ephemeral(message: Node<'_>) -> Result<bool> {
    let flags = number_at(message, "flags")?.or(number_at(message, "data.flags")?);
    Ok(flags.is_some_and(|flags| flags & EPHEMERAL != 0))
}

/// Reads `4`, `"4"` and `4.0` alike.
fn number_at(node: Node<'_>, path: &str) -> Result<Option<u64>> {
    let number = node.text_at(path)?.and_then(|text| text.trim().parse::<f64>().ok());
    Ok(number.map(|number| number as u64))
}

/// Whether the receipt's channel is what `sent` addressed. It is not where a webhook posted into a
/// thread, or where only one member sees the message.
fn is_in_addressed_channel(sent: &Envelope) -> Result<bool> {
    let root = sent.params.root();
    let payload = root.get(PAYLOAD)?.unwrap_or(root);
    let in_thread = sent.message.thread.is_some() || payload.text_at("thread_name")?.is_some();
    Ok(!in_thread && !is_ephemeral(payload)?)
}

/// The parameter that holds the JSON body beside uploads.
const PAYLOAD: &str = "payload_json";
const NONCE: &str = "nonce";
const ENFORCE: &str = "enforce_nonce";
/// What an interaction's first answer is called.
const ORIGINAL: &str = "@original";
/// The account of every answer to an interaction, whose chat is named by its token alone.
const INTERACTION: &str = "interaction";
const CALLBACK_SEND: u64 = 4;
const CALLBACK_EDIT: u64 = 7;
/// The type of a `message_reference` that is no reply.
const FORWARD: u64 = 1;
const EPHEMERAL: u64 = 1 << 6;
const BLOCKED_BY_AUTOMOD: u32 = 200_000;
