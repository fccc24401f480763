//! Text files, in a message or in an upload of their own.

use http::StatusCode;
use outwarden_rules::{Act, Outcome, Role, Unscanned};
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
        assert_eq!(repaired.texts().pop(), Some((Role::Attachment, "a=****&b".to_owned())));
        assert_eq!(repaired.body.len(), request.body.len());
        assert_eq!(request.api.refusal(&sent, "pii", "No.").status(), StatusCode::BAD_REQUEST);
        let outcome = request.api.outcome(&sent, StatusCode::OK, b"OK - 8");
        assert!(matches!(outcome, Outcome::Delivered(_)));
    }
    let post = slack("chat.postMessage", "text=a").envelope();
    assert_eq!(SLACK.refusal(&post, "pii", "No.").status(), StatusCode::OK);
}

#[test]
fn a_file_that_is_not_read_says_why() {
    let over = vec![b'a'; MIB + 1];
    for (file, why) in [
        (&b"a\0"[..], Some(Unscanned::Binary)),
        (b"caf\xe9", Some(Unscanned::NotUtf8)),
        (&over, Some(Unscanned::TooLarge)),
        (b"words", None),
        (b"", None),
    ] {
        let whole = |request: Request| Request { body: file.to_vec(), ..request };
        let part = [("name=f; filename=a", file)];
        for request in [
            discord_post("").parts(&part),
            discord("guilds/1/stickers", "").parts(&part),
            telegram("sendRichMessage", "").parts(&part),
            telegram("setChatPhoto", "").parts(&part),
            whole(Request::new(SLACK, "/upload/v1/X", "")),
            whole(Request::new(WHATSAPP, "/v26.0/upload:MTph", "")),
            whole(discord("novel", "").header("content-type", "application/pdf")),
        ] {
            assert_eq!(request.message().unscanned, Vec::from_iter(why), "{request:?}");
        }
    }
    let icon = format!(r#"{{"icon":"data:image/png;base64,{}"}}"#, "A".repeat(13 * MIB));
    let icon = discord("guilds/1", &icon).verb("PATCH");
    assert_eq!(icon.message().unscanned, [Unscanned::Binary]);
}

#[test]
fn a_large_binary_body_is_a_file_whatever_its_label() {
    let request = Request { body: vec![0; 5 * MIB], ..discord("novel", "") };
    assert_eq!(request.message().unscanned, [Unscanned::Binary]);
}
