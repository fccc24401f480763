//! Slack's incoming webhooks and response URLs: `/<kind>/<team>/<id>/<secret>`.

use std::io::Read;

use bytes::Bytes;
use http::request::Parts;
use http::{Response, StatusCode};
use outwarden_rules::{Act, Channel, Chat, Credential, Message, Receipt, Time};

use super::shapes::MESSAGE;
use crate::chat::shape::Field;
use crate::chat::{
    Amendment, ChatApi, Conversion, Envelope, Interest, Withheld, ids, other, reader, texts,
};
use crate::params::{Params, Repeats, Rewritten};
use crate::path::Path;
use crate::response;
use crate::unreadable::Result;

pub(super) struct Hooks;

impl ChatApi for Hooks {
    fn interest(&self, head: &Parts) -> Interest {
        let may_write = other::is_write(head) || head.uri.query().is_some();
        if may_write { Interest::Message } else { Interest::None }
    }

    fn decode(&self, head: &Parts, body: &mut dyn Read) -> Result<Option<Envelope>> {
        let Some((mut chat, secret)) = hook(head) else { return workflow(head, body).map(Some) };
        let params = Params::read(head, body, Repeats::MustAgree)?;
        let root = params.root();
        let payload = root.get(PAYLOAD)?.unwrap_or(root);
        let act = if payload.is_true_at("delete_original")? {
            Act::Delete
        } else if payload.is_true_at("replace_original")? {
            Act::Edit
        } else {
            Act::Send
        };

        let account = chat.label.clone();
        // Legacy webhooks can post to any channel.
        if let Some(channel) = payload.text_at("channel")? {
            chat.id.extend(["/", channel]);
        }
        let mut message = Message::new(Channel::Slack, act, chat);
        message.account = account;
        message.thread = payload.text_at("thread_ts")?.map(str::to_owned);
        message.credentials.push(secret);
        message.pings_by_name = super::links_names(payload)?;
        let can_split = act == Act::Send && super::can_split(payload);
        let envelope = reader::envelope(head, params, message, |reader, root| {
            if let Some(payload) = root.get(PAYLOAD)? {
                reader.field(payload, &Field::Nested(&MESSAGE))?;
            }
            reader.object(root, &MESSAGE)
        })?;
        Ok(Some(envelope.splittable_if(can_split)))
    }

    fn error(&self, status: Option<StatusCode>, rule: &str, sentence: &str) -> Response<Bytes> {
        let code = super::error_code(status, rule, sentence);
        response::text(status.unwrap_or(StatusCode::BAD_REQUEST), code)
    }

    fn receipt(&self, _: &Envelope, status: StatusCode, body: &[u8]) -> Option<Receipt> {
        let says_ok = body.trim_ascii() == b"ok"
            || Params::of_answer(body).is_some_and(|json| json.root().is_true_at("ok") == Ok(true));
        (status.is_success() && says_ok).then(Receipt::default)
    }

    fn declines(&self, body: &[u8]) -> bool {
        super::declines(body)
    }

    fn rewrite(&self, sent: &Envelope, head: &Parts, to: &Amendment<'_>) -> Option<Rewritten> {
        let (root, mut patch) = (sent.params.root(), texts::patch(sent, to)?);
        let payload = root.get(PAYLOAD).ok()?.unwrap_or(root).object()?;
        patch.mirror(payload, root);
        match to.conversion(&sent.message)? {
            Conversion::Keep => {}
            Conversion::Repost => patch.set(payload, "replace_original", false),
            // A URL is tied to its one message, and cannot name another.
            Conversion::Retarget(_) | Conversion::Overwrite(_) | Conversion::Delete => return None,
        }
        super::trim(&mut patch, payload, to);
        super::place(&mut patch, payload, sent, to);
        patch.apply(head, head.uri.path())
    }

    fn synthetic_success(&self, request: Withheld<'_>) -> Response<Bytes> {
        let Withheld { head, .. } = request;
        match Path::new(head.uri.path()).segments()[..] {
            [.., "commands" | "actions" | "app", _, _, _] => {
                response::json(StatusCode::OK, r#"{"ok":true}"#)
            }
            _ => response::text(StatusCode::OK, "ok".to_owned()),
        }
    }

    fn synthetic_id(&self, now: Time, random: u64) -> String {
        super::synthetic_id(now, random)
    }
}

/// A workflow takes variables, which its author has named, and may show any of them.
fn workflow(head: &Parts, body: &mut dyn Read) -> Result<Envelope> {
    let message = Message::new(Channel::Slack, Act::Gesture, Chat::default());
    reader::envelope(head, Params::of_any(head, body)?, message, |reader, _| {
        reader.has_parameters = false;
        Ok(())
    })
}

/// The chat that a hook's URL fixes, and its secret. None for a workflow.
fn hook(head: &Parts) -> Option<(Chat, Credential)> {
    let path = Path::new(head.uri.path());
    let segments = path.segments();
    let (label, secret) = match segments[..] {
        [] | ["triggers" | "workflows", ..] => return None,
        [.., "services" | "commands" | "actions" | "app", team, id, secret] => {
            (format!("{team}/{id}"), secret.to_owned())
        }
        // In a path of another form, any segment may be the secret.
        _ => (String::new(), segments.join("/")),
    };
    Some((ids::secret_url(label, &secret), Credential(secret)))
}

/// The form field that holds the JSON body.
const PAYLOAD: &str = "payload";
