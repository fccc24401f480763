//! The WhatsApp Cloud API: `[/v26.0]/<phone number id>/messages`. Other Graph traffic passes.

mod rewrite;
mod shapes;

use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method, Response, StatusCode};
use outwarden_rules::{Act, Channel, Chat, Message, Receipt, Time};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::params::{Node, Params, Repeats};
use crate::path::{self, Path};
use crate::pause::{Pause, USUAL_WAIT};
use crate::unreadable::{Result, Unreadable};
use crate::{Amendment, ChatApi, Envelope, Interest, Rewritten, answer, reader, spelling, upload};

pub(crate) struct WhatsApp;

impl ChatApi for WhatsApp {
    fn interest(&self, head: &Parts) -> Interest {
        match Route::of(head) {
            Some(Route::Media) => Interest::Aside,
            Some(_) => Interest::Message,
            None => Interest::None,
        }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let mut read = || Params::read(head, body, Repeats::MustAgree);
        match Route::of(head) {
            Some(Route::Messages { sender }) => message(head, read()?, sender),
            Some(Route::Media) => upload::decode(Channel::WhatsApp, head, read()?),
            Some(Route::Encrypted) => Err(Unreadable::Encrypted),
            Some(Route::Root) if batches_a_send(read()?.root())? => Err(Unreadable::Batched),
            Some(Route::Root) | None => Ok(None),
        }
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let reason = answer::reason(status, rule, sentence);
        let error = json!({"error": {
            "message": reason,
            "type": "ProxyRefusal",
            "code": INVALID_PARAMETER,
            "error_data": {"messaging_product": "whatsapp", "details": reason},
            "is_transient": false,
            "fbtrace_id": "proxy",
        }});
        answer::json(status.unwrap_or(StatusCode::BAD_REQUEST), error)
    }

    fn pause(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Pause> {
        let by_code = || match Params::of_answer(body)?.root().text_at("error.code").ok()?? {
            THROUGHPUT_REACHED => Some(Pause::retry(headers, USUAL_WAIT)),
            TOO_MANY_TO_RECIPIENT => Some(Pause::retry(headers, RECIPIENT_WAIT)),
            _ => None,
        };
        by_code().or_else(|| Pause::of_status(status, headers))
    }

    fn receipt(&self, sent: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        if upload::is_bare(sent) {
            return status.is_success().then(Receipt::default);
        }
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

    fn acceptance(
        &self,
        sent: &Envelope,
        _: &Parts,
        chat: &Chat,
        id: Option<&str>,
        now: Time,
    ) -> Response<Bytes> {
        let key = if sent.param("to").is_some() { "wa_id" } else { "user_id" };
        let accepted = json!({
            "messaging_product": "whatsapp",
            "contacts": [{"input": sent.message.chat.label, key: chat.id}],
            "messages": [{"id": id.map_or_else(|| self.stand_in_id(now, 0), str::to_owned)}],
        });
        answer::json(StatusCode::OK, accepted)
    }

    fn stand_in_id(&self, now: Time, random: u64) -> String {
        format!("wamid.{:016X}{random:016X}", now.0)
    }
}

enum Route {
    Messages {
        sender: String,
    },
    Encrypted,
    /// Where files are uploaded.
    Media,
    /// Where Graph takes batches.
    Root,
}

impl Route {
    fn of(head: &Parts) -> Option<Self> {
        // Graph lets the parameter `method` make a POST of any request.
        let query = percent_decode_str(head.uri.query().unwrap_or_default()).decode_utf8_lossy();
        let may_post = head.method == Method::POST || query.contains("method");
        may_post.then(|| Self::at(head.uri.path()))?
    }

    fn at(path: &str) -> Option<Self> {
        match Path::folded(path).segments()[..] {
            [.., sender, "messages" | "marketing_messages"] => {
                Some(Self::Messages { sender: sender.to_owned() })
            }
            [.., "messages_encrypted"] => Some(Self::Encrypted),
            [.., _, "media"] => Some(Self::Media),
            [.., last] if !path::is_version(last) => None,
            _ => Some(Self::Root),
        }
    }
}

fn message(head: &Parts, params: Params, sender: String) -> Result<Option<Envelope>> {
    let root = params.root();
    // Messenger and Instagram share the path, and have neither of these.
    if root.first_text(&["messaging_product", "to"])?.is_none_or(|word| word == "instagram") {
        return Ok(None);
    }
    params.refuse_bracketed_keys()?;
    // Read marks and typing name no recipient.
    let Some(label) = root.first_text(&["to", "recipient"])? else { return Ok(None) };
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
    Ok(Some(envelope))
}

fn person(label: &str) -> Chat {
    Chat { label: label.to_owned(), id: spelling::address(label), private: true, alias: false }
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
        match Route::at(path) {
            Some(Route::Messages { .. }) if names_product => return Ok(true),
            Some(Route::Encrypted) => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

const INVALID_PARAMETER: u32 = 100;
/// The throttling codes that pass within seconds. The others last an hour or more.
const THROUGHPUT_REACHED: &str = "130429";
const TOO_MANY_TO_RECIPIENT: &str = "131056";
const RECIPIENT_WAIT: Duration = Duration::from_secs(6);
