//! Formatting that looked valid, and that Telegram refuses all the same.

use bytes::Bytes;
use http::Request;
use serde_json::json;

use crate::support::*;

const REFORMAT: &str = "format.markup = 'reformat'\nlength = 'split'";
const UNPARSED: Fault = Fault::Answer(
    400,
    r#"{"ok":false,"description":"Bad Request: can't parse entities: Unsupported start tag"}"#,
);

fn html(text: &str) -> Request<Bytes> {
    send_with("a", "telegram", GROUP, text, &json!({ "parse_mode": "HTML" }))
}

#[tokio::test]
async fn it_goes_out_once_more_as_plain_text() {
    let (proxy, channels) = start(REFORMAT).await;
    channels.next(UNPARSED);
    let reply = proxy.call(html("<b>1 &lt; 2</b>")).await;
    assert_eq!((reply.status.as_u16(), reply.rule()), (200, Some("format.markup")));
    assert_eq!(channels.shown(), ["1 &lt; 2"]);
    let record = proxy.audit().pop().unwrap();
    let said = ["rule", "action", "outcome"].map(|key| record[key].as_str().unwrap());
    assert_eq!(said, ["format.markup", "reformat", "delivered"]);

    channels.next(UNPARSED);
    proxy.call(html("<b>Once</b>")).await;
    assert_eq!(proxy.call(html("<b>Once</b>")).await.rule(), Some("duplicate"));
}

#[tokio::test]
async fn entities_with_a_bad_link_are_dropped() {
    let (proxy, channels) = start(REFORMAT).await;
    let why =
        r#"{"ok":false,"description":"Bad Request: entity URL 'x' is invalid: Wrong HTTP URL"}"#;
    channels.next(Fault::Answer(400, why));
    let link =
        json!({ "entities": [{ "type": "text_link", "offset": 0, "length": 3, "url": "x" }] });
    assert_eq!(proxy.call(send_with("a", "telegram", GROUP, "See it", &link)).await.status, 200);
    let sent = channels.last_body();
    assert_eq!((&sent["text"], &sent["entities"]), (&json!("See it"), &json!([])));
}

#[tokio::test]
async fn only_the_part_that_is_refused_loses_its_formatting() {
    let (proxy, channels) = start(REFORMAT).await;
    let words = ["a", "b", "c"].map(|letter| letter.repeat(3000));
    let bold = words.clone().map(|word| format!("<b>{word}</b>"));
    channels.pass(1);
    channels.next(UNPARSED);
    assert_eq!(proxy.call(html(&bold.join("\n\n"))).await.status, 200);
    assert_eq!(channels.shown(), [&*bold[0], &words[1], &bold[2]]);
}

#[tokio::test]
async fn otherwise_the_error_is_passed_on() {
    let other = Fault::Answer(400, r#"{"ok":false,"description":"Bad Request: chat not found"}"#);
    for (rules, faults, text, rule) in [
        ("", vec![UNPARSED], "<b>Hi</b>", json!("format.markup")),
        ("format.markup = 'off'", vec![UNPARSED], "<b>Hi</b>", json!(null)),
        (
            &format!("{REFORMAT}\nmode = 'observe'"),
            vec![UNPARSED],
            "<b>Hi</b>",
            json!("format.markup"),
        ),
        (REFORMAT, vec![UNPARSED], "Hi", json!("format.markup")),
        (REFORMAT, vec![UNPARSED, UNPARSED], "<b>Hi</b>", json!("format.markup")),
        (REFORMAT, vec![other], "<b>Hi</b>", json!(null)),
    ] {
        let ((proxy, channels), tries) = (start(rules).await, faults.len());
        faults.into_iter().for_each(|fault| channels.next(fault));
        assert_eq!(proxy.call(html(text)).await.status, 400, "{rules}");
        assert_eq!(channels.mock.received().len(), tries, "{rules}");
        assert_eq!(proxy.audit().pop().unwrap()["rule"], rule, "{rules}");
    }
}
