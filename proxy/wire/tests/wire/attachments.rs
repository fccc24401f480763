//! Text files, in a message or in an upload of their own.

use std::io;

use http::StatusCode;
use outwarden_rules::{Act, Role};
use outwarden_wire::Interest;
use outwarden_wire::channels::slack::SLACK;
use outwarden_wire::channels::whatsapp::WHATSAPP;

use crate::repairs::replacing;
use crate::request::*;

const MIB: usize = 1 << 20;

#[test]
fn only_small_text_files_are_read() {
    let read = |files: &[&[u8]]| {
        let parts = Vec::from_iter(files.iter().map(|file| ("name=f; filename=a", file)));
        let texts = discord_post("").parts(&parts).texts();
        texts.iter().filter(|(role, _)| *role == Role::Attachment).count()
    };
    let (full, over) = (vec![b'a'; MIB], vec![b'a'; MIB + 1]);
    assert_eq!(read(&[b"a\0", b"\xff", b"", &over]), 0);
    assert_eq!(read(&[&full[..]; 5]), 4);
}

#[test]
fn an_upload_of_its_own_is_a_gesture_that_can_be_repaired() {
    let file = [("name=file; filename=a.txt", "a=hush&b")];
    for request in [
        Request::new(SLACK, "/upload/v1/X", "a=hush&b"),
        Request::new(SLACK, "/upload/v1/X", "").parts(&file),
        Request::new(WHATSAPP, "/v26.0/60/media", "").parts(&file),
    ] {
        let sent = request.envelope();
        assert_eq!((request.interest(), sent.message.act), (Interest::BestEffort, Act::Gesture));
        let repaired = replacing(&request, "hush", "****");
        assert_eq!(repaired.texts(), [(Role::Attachment, "a=****&b".to_owned())]);
        assert_eq!(repaired.body.len(), request.body.len());
        assert_eq!(request.api.refusal(&sent, "pii", "No.").status(), StatusCode::BAD_REQUEST);
        assert!(request.api.receipt(&sent, StatusCode::OK, b"OK - 8").is_some());
    }
    let post = slack("chat.postMessage", "text=a").envelope();
    assert_eq!(SLACK.refusal(&post, "pii", "No.").status(), StatusCode::OK);
}

#[test]
fn an_endless_or_binary_upload_is_no_message() {
    let head = Request::new(SLACK, "/upload/v1/X", "").head;
    for byte in [b'a', 0] {
        assert!(matches!(SLACK.decode(&head, &mut io::repeat(byte)), Ok(None)));
    }
}
