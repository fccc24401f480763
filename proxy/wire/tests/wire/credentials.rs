//! The secrets that a request is sent under.

use outwarden_wire::Unreadable;
use outwarden_wire::channels::slack::SLACK;
use outwarden_wire::channels::telegram::TELEGRAM;

use crate::described;
use crate::request::*;

#[test]
fn a_request_tells_its_own_secrets_as_written() {
    let cases: &[(Request, &[&str])] = &[
        (Request::new(TELEGRAM, "/bot7%3AaBc/sendMessage", "text=a"), &["aBc"]),
        (discord("webhooks/1/ToKen", "content=a"), &["ToKen", "SECRET"]),
        (Request::new(SLACK, "/api/chat.postMessage?token=Xo", ""), &["Xo"]),
        (hook("SeCret", "text=a"), &["SeCret"]),
        (whatsapp(r#""to":"1","access_token":"EA""#), &["EA"]),
        (twilio("Body=a").header("authorization", "Basic QUM6cHc="), &["QUM6cHc=", "pw"]),
        (described::post("/send", "").header("x-api-key", "Key"), &["Key"]),
    ];
    for (request, expected) in cases {
        let found = request.message().credentials.into_iter().map(|credential| credential.0);
        assert_eq!(Vec::from_iter(found), *expected, "{request:?}");
    }
}

#[test]
fn a_request_holds_at_most_32() {
    let with = |tokens| Request::new(SLACK, "/api/chat.postMessage", &"token=a&".repeat(tokens));
    assert_eq!(with(32).message().credentials.len(), 32);
    assert_eq!(with(33).decode().err(), Some(Unreadable::Oversize));
}
