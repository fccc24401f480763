//! A chat request: `CHANNEL METHOD TARGET`, lines of headers, a blank line and the body.

use std::sync::LazyLock;

use http::request::Parts;
use http::{Method, StatusCode};
use outwarden_rules::file::SendRoute;
use outwarden_rules::{Act, Limit, Message, Role, Splice, Text, Time, Unit};
use outwarden_wire::{Amendment, ChatApi, Envelope, HttpApi, channels};
use outwarden_wire::{Interest, Part, Piece, Unreadable, Withheld};

use super::{headed, text};
use crate::chance::Trickle;

pub(crate) fn check(input: &[u8]) {
    let Some(request) = Request::parse(input) else { return };
    let Request { api, head, body } = &request;
    if api.interest(head) == Interest::None {
        return;
    }
    let whole = api.decode(head, &mut &body[..]);
    let trickled = api.decode(head, &mut Trickle::of(body));
    assert_eq!(format!("{whole:?}"), format!("{trickled:?}"), "the pieces matter");
    let Ok(Some(sent)) = whole else { return };

    request.answers(&sent);
    request.keeps_what_is_not_amended(&sent);
    request.writes_each_text(&sent);
    request.changes_act_and_place(&sent);
    request.writes_parts(&sent);
    if let Some(repaired) = text::repaired(&sent.message) {
        let to = Amendment { texts: &repaired.texts, ..as_sent(&sent.message) };
        request.amended(&sent, &to).inspect(text::assert_clean);
    }
}

struct Request<'a> {
    api: &'static dyn ChatApi,
    head: Parts,
    body: &'a [u8],
}

impl<'a> Request<'a> {
    fn parse(input: &'a [u8]) -> Option<Self> {
        let (line, mut body) = headed(input)?;
        let [channel, method, target] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let api = match channel {
            "telegram" => channels::telegram::TELEGRAM,
            "discord" => channels::discord::DISCORD,
            "slack" => channels::slack::SLACK,
            "hooks" => channels::slack::SLACK_HOOKS,
            "whatsapp" => channels::whatsapp::WHATSAPP,
            "twilio" => channels::whatsapp::TWILIO,
            _ => &*DESCRIBED,
        };
        let mut head = http::Request::builder().method(method).uri(target);
        loop {
            let line;
            (line, body) = headed(body)?;
            let Some((name, value)) = line.split_once(": ") else { break };
            head = head.header(name, value);
        }
        Some(Self { api, head: head.body(()).ok()?.into_parts().0, body })
    }

    /// A refusal is no receipt. The body stands in for an answer of any shape.
    fn answers(&self, sent: &Envelope) {
        let Self { api, head, body } = self;
        let refusal = api.refusal(sent, "length", "It is too long.");
        assert_eq!(api.receipt(sent, refusal.status(), refusal.body()), None);

        let now = Time(1 << 40);
        let id = api.synthetic_id(now, 7);
        let success = api.synthetic_success(Withheld {
            sent,
            head,
            chat: &sent.message.chat,
            id: Some(&id),
            now,
        });
        assert!(success.status().is_success());
        api.receipt(sent, success.status(), success.body());
        api.receipt(sent, StatusCode::OK, body);
        api.pause(StatusCode::TOO_MANY_REQUESTS, &head.headers, body);
    }

    fn keeps_what_is_not_amended(&self, sent: &Envelope) {
        if let Some(same) = self.amended(sent, &as_sent(&sent.message)) {
            assert_eq!(prose(&same.texts), prose(&sent.message.texts));
            assert_eq!(same.chat, sent.message.chat);
        }
    }

    fn writes_each_text(&self, sent: &Envelope) {
        let mut texts = sent.message.texts.clone();
        for text in texts.iter_mut().filter(|text| is_prose(text)) {
            text.edit(&[Splice::new(0..0, "é\"\\&=+%20\r\n😀")]);
        }
        let to = Amendment { texts: &texts, ..as_sent(&sent.message) };
        if let Some(new) = self.amended(sent, &to) {
            assert_eq!(prose(&new.texts), prose(&texts));
            assert_eq!(new.chat, sent.message.chat);
        }
    }

    fn changes_act_and_place(&self, sent: &Envelope) {
        let target = sent.message.targets.first().map(|_| "9");
        for act in [Act::Send, Act::Edit, Act::Delete] {
            let (reply_to, thread) = (Some("7"), Some("8"));
            let to = Amendment { act, target, reply_to, thread, ..as_sent(&sent.message) };
            assert!(self.amended(sent, &to).is_none_or(|new| new.act == act));
        }
    }

    fn writes_parts(&self, sent: &Envelope) {
        let mut texts = sent.message.texts.iter().enumerate();
        let Some((text, whole)) = texts.find(|(_, text)| text.continues.is_some()) else { return };
        let limit = Limit { max: 8 + whole.raw().len() / 2, unit: Unit::Bytes };
        let parts = whole.split(limit, limit, 4).unwrap_or_default();
        for (index, content) in parts.iter().enumerate() {
            let part = Some(Part { text, content, index, count: parts.len() });
            if let Some(new) = self.amended(sent, &Amendment { part, ..as_sent(&sent.message) }) {
                assert!(new.texts.iter().any(|text| text.raw() == content.raw()), "a part is lost");
            }
        }
    }

    /// What the rewritten request says, if the channel can express it. It must be readable.
    fn amended(&self, sent: &Envelope, to: &Amendment<'_>) -> Option<Message> {
        let new = self.api.rewrite(sent, &self.head, to)?;
        let pieces = new.body.iter().map(|piece| match piece {
            Piece::New(bytes) => &bytes[..],
            Piece::Original(range) => &self.body[range.start as usize..range.end as usize],
        });
        let body = pieces.collect::<Vec<_>>().concat();
        match self.api.decode(&new.head, &mut &body[..]) {
            Ok(Some(envelope)) => Some(envelope.message),
            // What a rewrite adds may take a request past a limit that is only the proxy's.
            Err(Unreadable::Oversize) => None,
            other => panic!("{} {} is {other:?}", new.head.uri, String::from_utf8_lossy(&body)),
        }
    }
}

fn as_sent(message: &Message) -> Amendment<'_> {
    Amendment {
        act: message.act,
        target: message.targets.first().map(String::as_str),
        reply_to: message.reply_to.as_deref(),
        thread: message.thread.as_deref(),
        texts: &message.texts,
        part: None,
        idempotency_key: None,
    }
}

fn is_prose(text: &Text) -> bool {
    matches!(text.role, Role::Body | Role::Caption | Role::Detail)
}

fn prose(texts: &[Text]) -> Vec<&str> {
    texts.iter().filter(|text| is_prose(text)).map(Text::raw).collect()
}

static DESCRIBED: LazyLock<HttpApi> = LazyLock::new(|| HttpApi {
    name: "mail".into(),
    sends: vec![SendRoute {
        method: Method::POST,
        path: "/v1/box-*/send".into(),
        recipient: vec!["/to".into()],
        text: vec!["/subject".into(), "/content/0".into()],
        id: Some("/ids/0".into()),
    }],
});
