//! What each of Twilio's routes gives back when it succeeds.

use bytes::Bytes;
use http::{Response, StatusCode};
use outwarden_rules::{Act, Time};
use serde_json::{Value, json};

use super::{Endpoint, Twilio};
use crate::chat::{ChatApi, Envelope, Withheld};
use crate::path::Path;
use crate::response;

pub(super) fn answer(request: Withheld<'_>) -> Response<Bytes> {
    let Withheld { sent, head, id, now, .. } = request;
    let sid = id.or(sent.target()).map_or_else(|| Twilio.synthetic_id(now, 0), str::to_owned);
    let status = if sent.message.act == Act::Send { StatusCode::CREATED } else { StatusCode::OK };
    match (sent.message.act, Endpoint::of(head).and_then(|endpoint| endpoint.conversation)) {
        (Act::Delete, None) => response::json(status, json!({"sid": sid, "status": "canceled"})),
        (Act::Delete, Some(_)) => response::empty(StatusCode::NO_CONTENT),
        (Act::Gesture, _) => response::json(status, json!({"success": true})),
        _ if Endpoint::of(head).is_none() => response::json(status, json!({"sid": sid, "id": sid})),
        (_, Some(conversation)) => {
            response::json(status, in_conversation(sent, &conversation, &sid, now))
        }
        _ if Path::folded(head.uri.path()).segments().ends_with(&["messages.json"]) => {
            response::json(status, queued(sent, &sid, now))
        }
        _ => {
            let message = format!("<Message><Sid>{sid}</Sid><Status>queued</Status></Message>");
            response::typed(
                status,
                "application/xml",
                format!("<TwilioResponse>{message}</TwilioResponse>"),
            )
        }
    }
}

fn queued(sent: &Envelope, sid: &str, now: Time) -> Value {
    let date = response::date(now, "%a, %d %b %Y %H:%M:%S +0000");
    json!({
        "sid": sid,
        "status": "queued",
        "direction": "outbound-api",
        "api_version": "2010-04-01",
        "to": sent.param("To"),
        "from": sent.param("From"),
        "messaging_service_sid": sent.param("MessagingServiceSid"),
        "body": sent.param("Body").unwrap_or_default(),
        "date_created": date,
        "date_updated": date,
        "date_sent": null,
        "error_code": null,
        "error_message": null,
    })
}

fn in_conversation(sent: &Envelope, conversation: &str, sid: &str, now: Time) -> Value {
    let date = response::date(now, "%Y-%m-%dT%H:%M:%SZ");
    json!({
        "sid": sid,
        "conversation_sid": conversation,
        "author": sent.param("Author").unwrap_or("system"),
        "body": sent.param("Body"),
        "date_created": date,
        "date_updated": date,
    })
}
