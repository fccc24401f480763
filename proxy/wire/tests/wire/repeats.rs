//! Repairs of a request that repeats a key.

use outwarden_rules::Splice;
use outwarden_wire::Amendment;

use crate::request::*;
use crate::rewriting::{as_sent, rewritten};

/// The request with `new` for each `old` in its texts.
fn repaired(request: &Request) -> Request {
    let sent = request.message();
    let mut texts = sent.texts.clone();
    for text in &mut texts {
        let found = text.raw().match_indices("old").map(|(at, _)| Splice::new(at..at + 3, "new"));
        text.edit(&Vec::from_iter(found));
    }
    rewritten(request, &Amendment { texts: &texts, ..as_sent(&sent) }).unwrap()
}

#[test]
fn a_new_value_is_written_once_to_the_query_and_once_to_the_body() {
    let new = repaired(&telegram("sendMessage?text=old&text=a", "text=b&chat_id=1&text=c&text="));
    assert_eq!(
        (new.head.uri.query(), &new.body[..]),
        (Some("text=new"), &b"text=new&chat_id=1"[..])
    );

    let entities = r#""entities":[{"length":3,"offset":0}]"#;
    let json = |text, rest| format!(r#"{{"chat_id":1,"text":"{text}",{entities}{rest}}}"#);
    let new = repaired(&telegram("sendMessage", &json("old", r#","entities":0,"entities":0"#)));
    assert_eq!(new.body, json("new", "").as_bytes());
}

#[test]
fn nested_repeats_do_not_double_a_request_at_each_level() {
    let json = |text, closer: &str| {
        let nested = [r#"{"a":"#.repeat(16), format!(r#"{{"url":"{text}"}}"#), closer.repeat(16)];
        format!(r#"{{"chat_id":1,"photo":{}}}"#, nested.concat())
    };
    let new = repaired(&telegram("sendPhoto", &json("old", r#","a":0}"#)));
    assert!(new.body == json("new", "}").as_bytes(), "{new:?}");
}

#[test]
fn the_other_items_of_a_list_stay() {
    let form = |first| format!("To=1&From=2&MediaUrl={first}&MediaUrl=other");
    assert_eq!(repaired(&twilio(&form("old"))).body, form("new").as_bytes());
}
