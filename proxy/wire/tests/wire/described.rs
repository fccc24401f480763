//! APIs that a rule file describes.

use std::sync::LazyLock;

use http::{Method, StatusCode};
use outwarden_rules::Time;
use outwarden_rules::file::SendRoute;
use outwarden_wire::Withheld;
use outwarden_wire::{HttpApi, Interest};

use crate::request::Request;

static API: LazyLock<HttpApi> = LazyLock::new(|| {
    let send = |path: &str| SendRoute {
        method: Method::POST,
        path: path.into(),
        recipient: vec!["/to".into(), "/cc/0".into()],
        text: vec!["/subject".into(), "/content".into()],
        id: Some("/sent/0/id".into()),
    };
    HttpApi { name: "mail".into(), sends: ["/send", "/reply", "/key-*/*.json"].map(send).into() }
});

pub(crate) fn post(path: &str, body: &str) -> Request {
    Request::new(&*API, path, body)
}

#[test]
fn only_the_listed_requests_are_sends() {
    for path in ["/send", "//SEND/", "/%73end?a=b", "/key-1/a.json"] {
        assert_eq!(post(path, "").interest(), Interest::Message, "{path}");
        assert_eq!(post(path, "").verb("GET").interest(), Interest::None, "{path}");
    }
    for path in ["/", "/send/more", "/key-1/a", "/key-1/a/b.json", "/key%C3%A9/a.json"] {
        assert_eq!(post(path, "").interest(), Interest::None, "{path}");
    }
}

#[test]
fn a_chat_is_its_recipients_and_its_wildcards() {
    let chat = |path, body| post(path, body).message().chat;
    let both = chat("/send", r#"{"to":["Ann@a.example","bo@a.example"]}"#);
    assert_eq!(both, chat("/reply", "to=bo@a.example&to=ann@a.example"));
    assert_eq!(both, chat("/send", "to=bo@a.example,+ann@a.example"));
    assert_eq!(both, chat("/send", r#"{"to":"bo@a.example","cc":[{"email":"ann@a.example"}]}"#));
    assert_ne!(both, chat("/send", "to=ann@a.example"));
    assert_ne!(chat("/key-1/a.json", "to=ann"), chat("/key-2/a.json", "to=ann"));
    assert_ne!(chat("/send", ""), chat("/reply", ""));
}

#[test]
fn neither_path_nor_recipient_reaches_a_message() {
    let decoded =
        format!("{:?}", post("/key-SECRET/a.json?key=SECRET", r#"{"to":"A SECRET"}"#).message());
    assert!(!decoded.to_lowercase().contains("secret"), "{decoded}");
}

#[test]
fn a_structure_is_read_whole_and_an_upload_is_media() {
    let request = post("/send", r#"{"content":[{"z":"b","a":1}],"subject":"a","trace":"x"}"#);
    assert!(request.texts().iter().map(|(_, text)| text).eq(["a", "1", "b"]));

    let attaching = |file| {
        post("/send", "").parts(&[("name=subject", "a"), ("name=f; filename=f", file)]).message()
    };
    assert_ne!(attaching("one").media, attaching("other").media);
}

#[test]
fn with_no_text_the_whole_request_tells_sends_apart() {
    let media = |body| post("/send", body).message().media;
    assert_eq!(media("template=1&to=a"), media(r#"{"to":"a","template":1}"#));
    assert_ne!(media("template=1"), media("template=2"));
    assert_ne!(media("plain words"), media("other words"));
}

#[test]
fn any_success_is_a_receipt() {
    let request = post("/send", "");
    let (api, sent) = (request.api, request.envelope());
    let id = |status, body: &[u8]| api.receipt(&sent, status, body).map(|found| found.message_id);
    assert_eq!(id(StatusCode::CREATED, br#"{"sent":[{"id":7}]}"#), Some(Some("7".into())));
    assert_eq!(id(StatusCode::ACCEPTED, b""), Some(None));
    assert_eq!(id(StatusCode::FOUND, b""), None);

    let made_up = api.synthetic_success(Withheld {
        sent: &sent,
        head: &request.head,
        chat: &sent.message.chat,
        id: Some("a"),
        now: Time(0),
    });
    assert_eq!(id(made_up.status(), made_up.body()), Some(Some("a".into())));
}
