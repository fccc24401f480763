//! A stand-in for all four channels, which takes JSON or forms and keeps what each chat shows.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use http::{HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::mock::MockResponse;
use super::{BOT, Mock, Proxy, get, json_response, post};

/// A plain message on `channel`, by base URL.
pub(crate) fn send(agent: &str, channel: &str, to: &str, text: &str) -> Request<Bytes> {
    send_with(agent, channel, to, text, &json!({}))
}

/// `extra` holds further parameters, in the channel's own terms.
pub(crate) fn send_with(
    agent: &str,
    channel: &str,
    to: &str,
    text: &str,
    extra: &Value,
) -> Request<Bytes> {
    let (path, mut body) = match channel {
        "telegram" => (format!("{BOT}/sendMessage"), json!({ "chat_id": to, "text": text })),
        "discord" => (format!("/api/v10/channels/{to}/messages"), json!({ "content": text })),
        "slack" => ("/api/chat.postMessage".into(), json!({ "channel": to, "text": text })),
        "whatsapp" => {
            let body =
                json!({ "messaging_product": "whatsapp", "to": to, "text": { "body": text } });
            ("/v26.0/6001/messages".into(), body)
        }
        other => panic!("no channel {other}"),
    };
    body.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    api_call(agent, channel, &path, &body)
}

/// For a test that writes a Telegram send by hand.
pub(crate) fn head_of_a_send(agent: &str, length: usize) -> String {
    format!(
        "POST /@{agent}/telegram{BOT}/sendMessage HTTP/1.1\r\nHost: localhost\r\n\
         Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n"
    )
}

/// An edit to `text`, or with none a delete.
pub(crate) fn change(
    agent: &str,
    channel: &str,
    chat: &str,
    id: &str,
    text: Option<&str>,
) -> Request<Bytes> {
    let (path, body) = match (channel, text) {
        ("telegram", Some(_)) => (
            format!("{BOT}/editMessageText"),
            json!({ "chat_id": chat, "message_id": id, "text": text }),
        ),
        ("telegram", None) => {
            (format!("{BOT}/deleteMessage"), json!({ "chat_id": chat, "message_id": id }))
        }
        ("slack", Some(_)) => {
            ("/api/chat.update".into(), json!({ "channel": chat, "ts": id, "text": text }))
        }
        ("slack", None) => ("/api/chat.delete".into(), json!({ "channel": chat, "ts": id })),
        _ => (format!("/api/v10/channels/{chat}/messages/{id}"), json!({ "content": text })),
    };
    let mut request = api_call(agent, channel, &path, &body);
    if channel == "discord" {
        *request.method_mut() =
            if text.is_some() { http::Method::PATCH } else { http::Method::DELETE };
    }
    request
}

/// An edit that leaves the text alone.
pub(crate) fn change_buttons(
    agent: &str,
    channel: &str,
    chat: &str,
    id: &str,
    label: &str,
) -> Request<Bytes> {
    let (path, body) = match channel {
        "telegram" => {
            let keyboard =
                json!({ "inline_keyboard": [[{ "text": label, "callback_data": "1" }]] });
            let body = json!({ "chat_id": chat, "message_id": id, "reply_markup": keyboard });
            (format!("{BOT}/editMessageReplyMarkup"), body)
        }
        "slack" => {
            let unfurls = json!({ "https://a.example": { "text": label } });
            ("/api/chat.unfurl".into(), json!({ "channel": chat, "ts": id, "unfurls": unfurls }))
        }
        _ => {
            let row = json!({ "type": 1, "components": [{ "type": 2, "label": label }] });
            (format!("/api/v10/channels/{chat}/messages/{id}"), json!({ "components": [row] }))
        }
    };
    let mut request = api_call(agent, channel, &path, &body);
    if channel == "discord" {
        *request.method_mut() = http::Method::PATCH;
    }
    request
}

/// The same request under another bot's token.
pub(crate) fn by_second_bot(mut request: Request<Bytes>) -> Request<Bytes> {
    *request.uri_mut() = request.uri().to_string().replace(BOT, SECOND_BOT).parse().unwrap();
    request.headers_mut().insert("authorization", HeaderValue::from_static("Bearer second-token"));
    request
}

const SECOND_BOT: &str = "/bot654321:second-token";

pub(crate) fn api_call(agent: &str, channel: &str, path: &str, body: &Value) -> Request<Bytes> {
    let mut request = post(&format!("/@{agent}/{channel}{path}"), body);
    request.headers_mut().insert("authorization", HeaderValue::from_static("Bearer made-up-token"));
    request
}

pub(crate) struct Channels {
    pub(crate) mock: Mock,
    state: Arc<Mutex<State>>,
}

/// What happens to one request in place of a plain acceptance.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// Not taken, with this status. For Slack, 200 is its `ok: false`.
    Reject(u16),
    /// Not taken, with this status and body.
    Answer(u16, &'static str),
    /// A 429 that asks for this many seconds.
    Limit(&'static str),
    DropBeforeAccept,
    DropAfterAccept,
    /// Waits for a permit, and then suffers the inner fault, if any.
    Hold(Arc<Semaphore>, Option<Box<Self>>),
}

/// A message that a chat shows.
#[derive(Clone, Debug)]
pub(crate) struct Shown {
    pub(crate) id: String,
    pub(crate) chat: String,
    pub(crate) text: String,
    /// The id of the last inbound message when it came to say this.
    pub(crate) turn: u64,
    by_second_bot: bool,
    nonce: Option<String>,
}

#[derive(Default)]
struct State {
    shown: Vec<Shown>,
    faults: VecDeque<Fault>,
    updates: Vec<Value>,
    limited_until: Option<Instant>,
    too_early: usize,
    last_id: u64,
    turn: u64,
}

impl Channels {
    pub(crate) async fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        Self { mock: Mock::start(move |request| answer(shared.clone(), request)).await, state }
    }

    pub(crate) fn upstreams(&self) -> String {
        let names = ["telegram", "discord", "slack", "slack-hooks", "whatsapp", "twilio"];
        names.map(|name| self.mock.serving(name)).concat()
    }

    pub(crate) fn next(&self, fault: Fault) {
        self.state.lock().unwrap().faults.push_back(fault);
    }

    /// Lets `count` requests pass before the next fault.
    pub(crate) fn pass(&self, count: usize) {
        (0..count).for_each(|_| self.hold_next(None).add_permits(1));
    }

    /// Drops the faults that no request has met, and says whether there were any.
    pub(crate) fn clear_faults(&self) -> bool {
        !std::mem::take(&mut self.state.lock().unwrap().faults).is_empty()
    }

    /// Holds the next request until the returned gate gets a permit.
    pub(crate) fn hold_next(&self, then: Option<Fault>) -> Arc<Semaphore> {
        let gate = Arc::new(Semaphore::new(0));
        self.next(Fault::Hold(gate.clone(), then.map(Box::new)));
        gate
    }

    /// How many requests came while the last [`Fault::Limit`] ran, in any chat.
    pub(crate) fn too_early(&self) -> usize {
        self.state.lock().unwrap().too_early
    }

    /// The texts in all chats, oldest first.
    pub(crate) fn shown(&self) -> Vec<String> {
        self.state.lock().unwrap().shown.iter().map(|shown| shown.text.clone()).collect()
    }

    pub(crate) fn chat(&self, chat: &str) -> Vec<Shown> {
        self.state
            .lock()
            .unwrap()
            .shown
            .iter()
            .filter(|shown| shown.chat == chat)
            .cloned()
            .collect()
    }

    /// The body of the last request that arrived.
    pub(crate) fn last_body(&self) -> Value {
        serde_json::from_slice(self.mock.received().last().unwrap().body()).unwrap()
    }

    /// Someone writes in a Telegram chat, and an agent polls it. Returns the message's id.
    pub(crate) async fn inbound(
        &self,
        proxy: &Proxy,
        chat: &str,
        by_person: bool,
        text: &str,
    ) -> u64 {
        let id = {
            let mut state = self.state.lock().unwrap();
            state.last_id += 1;
            state.turn = if by_person { state.last_id } else { state.turn };
            let message = json!({
                "message_id": state.last_id,
                "date": SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(),
                "chat": { "id": chat.parse::<i64>().unwrap(), "type": if chat.starts_with("-100") { "supergroup" } else { "group" } },
                "from": { "id": if by_person { 7001 } else { 9001 }, "is_bot": !by_person },
                "text": text,
            });
            state.updates = vec![json!({ "update_id": state.last_id, "message": message })];
            state.last_id
        };
        assert_eq!(proxy.call(get(&format!("/@a/telegram{BOT}/getUpdates"))).await.status, 200);
        id
    }
}

async fn answer(state: Arc<Mutex<State>>, request: Request<Bytes>) -> Option<MockResponse> {
    let mut fault = {
        let mut state = state.lock().unwrap();
        state.too_early += usize::from(state.limited_until.is_some_and(|end| Instant::now() < end));
        state.faults.pop_front()
    };
    if let Some(Fault::Hold(gate, then)) = fault {
        gate.acquire().await.unwrap().forget();
        fault = then.map(|fault| *fault);
    }
    match fault {
        Some(Fault::Reject(status)) => Some(rejection(status, "0.1")),
        Some(Fault::Limit(seconds)) => {
            let wait = Duration::from_secs_f64(seconds.parse().unwrap());
            state.lock().unwrap().limited_until = Some(Instant::now() + wait);
            Some(rejection(429, seconds))
        }
        Some(Fault::Answer(status, body)) => {
            Response::builder().status(status).body(Full::from(body).boxed()).ok()
        }
        Some(Fault::DropBeforeAccept) => None,
        _ => Some(state.lock().unwrap().serve(&request)).filter(|_| fault.is_none()),
    }
}

fn rejection(status: u16, retry_after: &'static str) -> MockResponse {
    let mut response = json_response(status, &json!({ "ok": false, "error": "not_now" }));
    response.headers_mut().insert("retry-after", HeaderValue::from_static(retry_after));
    response
}

impl State {
    fn serve(&mut self, request: &Request<Bytes>) -> MockResponse {
        let form = || {
            let form =
                [request.uri().query().unwrap_or_default().as_bytes(), request.body()].join(&b'&');
            form_urlencoded::parse(&form).into_owned().collect()
        };
        let body: Value = serde_json::from_slice(request.body()).unwrap_or_else(|_| form());
        let field = |pointers: &[&str]| {
            let value = pointers.iter().find_map(|at| body.pointer(at))?;
            value.as_str().map(str::to_owned).or(value.as_i64().map(|number| number.to_string()))
        };
        let path: Vec<&str> = request.uri().path().split('/').collect();
        let in_path = |index: usize| path.get(index).map(|&segment| segment.to_owned());
        let (is_telegram, is_discord) = (path[1].starts_with("bot"), path.get(2) == Some(&"v10"));
        let is_slack = path[1] == "api" && !is_discord;
        let method = *path.last().unwrap();
        if method == "getUpdates" {
            return json_response(200, &json!({ "ok": true, "result": self.updates }));
        }

        let text = field(&["/text/body", "/text", "/content", "/markdown_text"]);
        let chat = match field(&["/chat_id", "/channel", "/to"]).or(in_path(4)).unwrap_or_default()
        {
            name if name == "@news" => "-100777".to_owned(),
            name if name == "#general" => "C777".to_owned(),
            id => id,
        };
        let deletes =
            request.method() == "DELETE" || matches!(method, "deleteMessage" | "chat.delete");
        let edits = request.method() == "PATCH"
            || method.starts_with("editMessage")
            || matches!(method, "chat.update" | "chat.unfurl");
        let by_second_bot = request.uri().path().starts_with(SECOND_BOT)
            || request.headers().get("authorization").is_some_and(|it| it == "Bearer second-token");
        let nonce = field(&["/nonce"]).filter(|_| body["enforce_nonce"] == true);
        let has_nonce = |shown: &&Shown| {
            nonce.is_some() && (&shown.nonce, shown.by_second_bot) == (&nonce, by_second_bot)
        };
        let repeated = self.shown.iter().find(has_nonce).map(|shown| shown.id.clone());
        let id = match field(&["/message_id", "/ts"]).or(in_path(6)).or(repeated) {
            Some(id) if edits || deletes => {
                // A bot can change its own messages only.
                let is_it = |shown: &Shown| {
                    (&shown.id, &shown.chat, shown.by_second_bot) == (&id, &chat, by_second_bot)
                };
                let Some(index) = self.shown.iter().position(is_it) else {
                    return json_response(400, &json!({ "ok": false, "error": "no such message" }));
                };
                match text {
                    Some(text) if text == self.shown[index].text => {}
                    Some(text) => {
                        (self.shown[index].text, self.shown[index].turn) = (text, self.turn)
                    }
                    None if deletes => drop(self.shown.remove(index)),
                    None => {}
                }
                id
            }
            Some(id) => id,
            None => {
                self.last_id += 1;
                let id = if is_slack {
                    format!("1790000000.{:06}", self.last_id)
                } else {
                    // In a basic group each bot counts for itself, so one id means two messages.
                    let is_basic_group = chat.starts_with('-') && !chat.starts_with("-100");
                    (self.last_id + u64::from(is_basic_group && by_second_bot)).to_string()
                };
                self.shown.extend(text.map(|text| Shown {
                    id: id.clone(),
                    chat: chat.clone(),
                    text,
                    turn: self.turn,
                    by_second_bot,
                    nonce,
                }));
                id
            }
        };
        let number = |id: &str| id.parse::<i64>().ok();
        let receipt = match () {
            () if is_telegram => {
                json!({ "ok": true, "result": { "message_id": number(&id), "chat": { "id": number(&chat) }, "from_the_channel": true } })
            }
            () if is_discord => json!({ "id": id, "channel_id": chat }),
            () if is_slack => json!({ "ok": true, "ts": id, "channel": chat }),
            () => json!({ "messages": [{ "id": format!("wamid.{id}") }] }),
        };
        json_response(200, &receipt)
    }
}
