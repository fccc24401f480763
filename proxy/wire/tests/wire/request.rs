//! Requests, built in one expression.

use http::request::Parts;
use outwarden_rules::{Message, Role};
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::{SLACK, SLACK_HOOKS};
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};
use outwarden_wire::{ChatApi, Envelope, Interest, Unreadable};

pub(crate) struct Request {
    pub(crate) api: &'static dyn ChatApi,
    pub(crate) head: Parts,
    pub(crate) body: Vec<u8>,
}

impl Request {
    /// A POST, labelled as JSON if its body looks like it and otherwise as a form.
    pub(crate) fn new(api: &'static dyn ChatApi, target: &str, body: &str) -> Self {
        let (head, ()) = http::Request::post(target).body(()).unwrap().into_parts();
        let content_type = if body.starts_with('{') { "application/json" } else { FORM };
        Self { api, head, body: body.into() }.header("content-type", content_type)
    }

    pub(crate) fn verb(mut self, verb: &str) -> Self {
        self.head.method = verb.parse().unwrap();
        self
    }

    pub(crate) fn header(mut self, name: &str, value: &str) -> Self {
        self.head.headers.insert(name.parse::<http::HeaderName>().unwrap(), value.parse().unwrap());
        self
    }

    /// Each part is its `Content-Disposition` attributes and its content.
    pub(crate) fn parts(mut self, parts: &[(&str, impl AsRef<[u8]>)]) -> Self {
        self.body.clear();
        for (attributes, content) in parts {
            let head = format!("--edge\r\nContent-Disposition: form-data; {attributes}\r\n\r\n");
            self.body.extend([head.as_bytes(), content.as_ref(), b"\r\n"].concat());
        }
        self.body.extend(b"--edge--\r\n");
        self.header("content-type", MULTIPART)
    }

    pub(crate) fn interest(&self) -> Interest {
        self.api.interest(&self.head)
    }

    /// Decodes as a proxy would: only what is of interest.
    pub(crate) fn decode(&self) -> Result<Option<Envelope>, Unreadable> {
        match self.interest() {
            Interest::None => Ok(None),
            _ => self.api.decode(&self.head, &mut &self.body[..]),
        }
    }

    #[track_caller]
    pub(crate) fn envelope(&self) -> Envelope {
        let decoded = self.decode();
        let Ok(Some(envelope)) = decoded else { panic!("{self:?} gave {decoded:?}") };
        envelope
    }

    #[track_caller]
    pub(crate) fn message(&self) -> Message {
        self.envelope().message
    }

    /// Those that a table has given a role.
    #[track_caller]
    pub(crate) fn texts(&self) -> Vec<(Role, String)> {
        let texts = self.message().texts.into_iter().filter(|text| text.role != Role::Other);
        texts.map(|text| (text.role, text.raw().to_owned())).collect()
    }

    /// Every string that the checks read for leaks.
    #[track_caller]
    pub(crate) fn scanned(&self) -> Vec<String> {
        let texts = self.message().texts.into_iter().filter(|text| text.role != Role::Data);
        texts.map(|text| text.raw().to_owned()).collect()
    }
}

impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let body = String::from_utf8_lossy(&self.body);
        write!(f, "{} {} {body:.400}", self.head.method, self.head.uri)
    }
}

pub(crate) fn telegram(method: &str, body: &str) -> Request {
    Request::new(TELEGRAM, &format!("/bot7:SECRET/{method}"), body)
}

pub(crate) fn discord(route: &str, body: &str) -> Request {
    Request::new(DISCORD, &format!("/api/v10/{route}"), body).header("authorization", "Bot SECRET")
}

pub(crate) fn discord_post(body: &str) -> Request {
    discord("channels/1/messages", body)
}

pub(crate) fn slack(method: &str, body: &str) -> Request {
    Request::new(SLACK, &format!("/api/{method}"), body).header("authorization", "Bearer SECRET")
}

pub(crate) fn slack_blocks(blocks: &str) -> Request {
    slack("chat.postMessage", &format!(r#"{{"channel":"C1","blocks":[{blocks}]}}"#))
}

pub(crate) fn slack_rich_text(runs: &str) -> Request {
    let section = format!(r#"{{"type":"rich_text_section","elements":[{runs}]}}"#);
    slack_blocks(&format!(r#"{{"type":"rich_text","elements":[{section}]}}"#))
}

pub(crate) fn hook(secret: &str, body: &str) -> Request {
    Request::new(SLACK_HOOKS, &format!("/services/T1/B1/{secret}"), body)
}

/// `members` are the JSON members besides the product.
pub(crate) fn whatsapp(members: &str) -> Request {
    let body = format!(r#"{{"messaging_product":"whatsapp",{members}}}"#);
    Request::new(WHATSAPP, "/v26.0/60/messages", &body)
}

pub(crate) fn twilio(form: &str) -> Request {
    Request::new(TWILIO, "/2010-04-01/Accounts/AC1/Messages.json", form)
}

pub(crate) const FORM: &str = "application/x-www-form-urlencoded";
pub(crate) const MULTIPART: &str = "multipart/form-data; boundary=edge";
