//! Putting real values in, and taking them out. In an input `$P` is the placeholder, `$R` the real
//! value and `$N` a CRLF.

use std::io::Write;
use std::sync::Arc;

use http::Request;
use http::request::Parts;
use outwarden_rules::Channel;
use outwarden_rules::file::Dialect;
use outwarden_rules::ledger::Keyer;
use outwarden_wire::Piece;
use outwarden_wire::placeholder::{
    self, Keyring, Scrubber, Secret, Signer, SocketFiller, SocketScrubber, Token,
};
use serde_json::Value;

use super::headed;
use super::inbound::{LAST, TEXT, compressed, frame};
use crate::chance::pieces;

/// `DIALECT TARGET`, headers, an empty line and a body.
pub(crate) fn fill(input: &[u8]) {
    let Some((dialect, mut head, body)) = request(&expanded(input)) else { return };
    if let Ok(value) = str::from_utf8(&body) {
        stands_for(value, dialect);
    }
    let mut keyring = keyring(REAL, dialect);
    if holds_real(input) || keyring.fill_head(&mut head).is_err() {
        return;
    }
    let is_key = |key: &str| key.ends_with("token") || key.ends_with("key");
    let only_in_keys = |form: &[u8]| {
        form_urlencoded::parse(form)
            .all(|(key, value)| is_key(&key) && value == REAL || !value.contains(REAL))
    };
    assert!(only_in_keys(head.uri.query().unwrap_or_default().as_bytes()));
    if let Some((before, _)) = head.uri.path().split_once(REAL) {
        assert!(before.ends_with("/bot") || before.contains("/webhooks/"), "in a path's content");
    }
    for (name, _) in head.headers.iter().filter(|(_, value)| holds_real(value.as_bytes())) {
        assert!(
            name == "authorization" || is_key(name.as_str()) || name.as_str().ends_with("secret")
        );
    }

    let Ok(Some(filled)) = keyring.fill_body(&head, &mut &body[..]) else { return };
    let bytes = |piece: &Piece| match piece {
        Piece::New(new) => new.to_vec(),
        Piece::Original(range) => body[range.start as usize..range.end as usize].to_vec(),
    };
    let filled: Vec<u8> = filled.iter().flat_map(bytes).collect();
    let label = head.headers["content-type"].to_str().unwrap().to_lowercase();
    if label.contains("multipart") {
        let text = String::from_utf8_lossy(&filled);
        let part =
            format!("\r\nContent-Disposition: form-data; name=\"token\"\r\n\r\n{REAL}\r\n--");
        assert_eq!(text.matches(REAL).count(), text.matches(&part).count());
    } else if label.contains("urlencoded") {
        assert!(only_in_keys(&filled));
    } else if let Ok(Value::Object(mut json)) = serde_json::from_slice(&filled) {
        json.remove("token");
        assert!(!Value::Object(json).to_string().contains(REAL));
    }
}

/// A value on one line, and then a response.
pub(crate) fn scrub(input: &[u8]) {
    let Some((value, response)) = headed(input).filter(|it| !it.0.is_empty()) else { return };
    // No value has a line break, so none can be made of what is shown.
    let values = [value.to_owned(), format!("{value}2")].map(|value| (value, "\n".to_owned()));
    let mut scrubber = Scrubber::new(values);
    let whole = scrubber.whole(response.to_vec());
    assert!(!whole.windows(value.len()).any(|window| window == value.as_bytes()));

    let mut streamed = Vec::new();
    for piece in pieces(response) {
        streamed.extend(scrubber.piece(piece.to_vec().into()));
    }
    let held = scrubber.end();
    assert!(!response.ends_with(b"\n") || held.is_empty(), "a whole line waits");
    streamed.extend(held);
    assert_eq!(streamed, whole);
}

/// Any bytes as a socket's frames, and as one message of Discord's gateway.
pub(crate) fn socket(input: &[u8]) {
    let (bytes, keyring) = (expanded(input), Arc::new(keyring(REAL, Dialect::Discord)));
    let send = |chunks: &mut dyn Iterator<Item = &[u8]>| -> Vec<u8> {
        let mut filler = SocketFiller::new(keyring.clone(), Channel::Discord, "", [0; 4]).unwrap();
        chunks.flat_map(|chunk| filler.send(chunk)).collect()
    };
    let receive = |query: &str, chunks: &mut dyn Iterator<Item = &[u8]>| -> Vec<u8> {
        let mut scrubber = SocketScrubber::new(keyring.scrubber(), Some(Channel::Discord), query);
        chunks.flat_map(|chunk| scrubber.receive(chunk)).collect()
    };
    assert_eq!(send(&mut pieces(&bytes)), send(&mut [&bytes[..]].into_iter()));
    assert_eq!(receive("", &mut pieces(&bytes)), receive("", &mut [&bytes[..]].into_iter()));

    let sent = send(&mut pieces(&frame(LAST | TEXT, &bytes)));
    let sent = &payload(&sent)[4..];
    if sent != bytes
        && !holds_real(&bytes)
        && let Ok(mut json) = serde_json::from_slice::<Value>(sent)
    {
        assert!(json["op"] == 2 || json["op"] == 6);
        assert!(json["d"]["token"].take().as_str().unwrap().ends_with(REAL));
        assert!(!json.to_string().contains(REAL));
    }

    let clean = keyring.scrubber().whole(bytes.clone());
    for (query, frames) in compressed(&bytes).into_iter().filter(|_| !bytes.is_empty()) {
        let (received, mut plain) = (receive(query, &mut pieces(&frames)), Vec::new());
        let mut decoder: Box<dyn Write> = match query.contains("zstd") {
            true => Box::new(zstd::stream::write::Decoder::new(&mut plain).unwrap()),
            false => Box::new(flate2::write::ZlibDecoder::new(&mut plain)),
        };
        decoder.write_all(payload(&received)).and_then(|()| decoder.flush()).unwrap();
        drop(decoder);
        assert_eq!(plain, clean, "{query}");
    }
}

/// Whatever a value looks like, its placeholder hides it and is replaced by it.
fn stands_for(value: &str, dialect: Dialect) {
    let is_valid = value.len() >= 8 && value.bytes().all(|byte| byte.is_ascii_graphic());
    if !is_valid || placeholder::is_in(value.as_bytes()) {
        return;
    }
    let shown = Token::new(value, dialect).placeholder(&signer(), NAME);
    if !shown.starts_with("http") {
        let request = Request::get("/").header("authorization", format!("Bearer {shown}"));
        let mut head = request.body(()).unwrap().into_parts().0;
        keyring(value, dialect).fill_head(&mut head).unwrap();
        assert_eq!(head.headers["authorization"], format!("Bearer {value}"));
    }
}

fn request(input: &[u8]) -> Option<(Dialect, Parts, Vec<u8>)> {
    let (line, mut rest) = headed(input)?;
    let (dialect, target) = line.split_once(' ').filter(|it| it.1.starts_with('/'))?;
    let dialect = serde_json::from_value(dialect.into()).ok().filter(|it| {
        matches!(it, Dialect::Telegram | Dialect::Discord | Dialect::Slack | Dialect::Model)
    })?;
    let mut request = Request::post(target);
    loop {
        let line;
        (line, rest) = headed(rest)?;
        let Some((name, value)) = line.split_once(": ") else { break };
        request = request.header(name, value);
    }
    Some((dialect, request.body(()).ok()?.into_parts().0, rest.to_vec()))
}

fn expanded(mut input: &[u8]) -> Vec<u8> {
    let placeholder = Token::new(REAL, Dialect::Opaque).placeholder(&signer(), NAME);
    let mut output = Vec::new();
    while !input.is_empty() {
        let (new, used) = match input {
            [b'$', b'P', ..] => (placeholder.as_bytes(), 2),
            [b'$', b'R', ..] => (REAL.as_bytes(), 2),
            [b'$', b'N', ..] => (&b"\r\n"[..], 2),
            _ => (&input[..1], 1),
        };
        output.extend(new);
        input = &input[used..];
    }
    output
}

/// What follows the length of the first frame.
fn payload(frame: &[u8]) -> &[u8] {
    match frame[1] & 0x7f {
        126 => &frame[4..],
        127 => &frame[10..],
        _ => &frame[2..],
    }
}

fn holds_real(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.contains(REAL) || text.contains("$R")
}

fn keyring(value: &str, dialect: Dialect) -> Keyring {
    let (name, hidden) = (NAME.to_owned(), vec![value.to_owned()]);
    let secret = Secret { name, dialect, value: Ok(value.to_owned()), hidden };
    Keyring::new(signer(), dialect, vec![secret])
}

fn signer() -> Signer {
    let keyer = Keyer::new([7; 32]);
    Signer { agent: "scout".into(), earlier_keyer: keyer.clone(), keyer }
}

const NAME: &str = "TOKEN";
const REAL: &str = "madeUpRealValue0123456789";
