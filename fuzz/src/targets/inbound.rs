//! What the channels tell an agent.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use outwarden_rules::Channel;
use outwarden_wire::channels;
use outwarden_wire::inbound::{InboundEvent, Link, LinkRewriter, Poll, Socket, reported};
use serde_json::Value;

use super::headed;
use crate::chance::pieces;

/// The query of a socket's URL on one line, and then any bytes as its frames.
pub(crate) fn socket(input: &[u8]) {
    let Some((query, bytes)) = headed(input) else { return };
    for channel in [Channel::Discord, Channel::Slack] {
        let Some(whole) = listen(channel, query, None, [bytes]) else { return };
        assert!(whole.0 == bytes, "what passes is changed");
        assert_eq!(listen(channel, query, None, pieces(bytes)), Some(whole));
        assert_eq!(
            listen(channel, query, Some(Box::new(rewriter)), pieces(bytes)).map(|heard| heard.1),
            listen(channel, query, Some(Box::new(rewriter)), [bytes]).map(|heard| heard.1),
        );
    }
}

/// Any bytes as a poll's answer, a report, an answer with links, and one message of a socket.
pub(crate) fn message(input: &[u8]) {
    assert_eq!(poll([input]), poll(pieces(input)));
    assert!(reported(input).map_or_else(|sentence| sentence.ends_with('.'), |it| it.reported));

    for link in channels::ALL.iter().flat_map(|channel| channel.links) {
        if let Some(replaced) = link.replace_in(input, &rewriter) {
            let parses = |json| serde_json::from_slice::<Value>(json).is_ok();
            assert!(parses(&replaced) || !parses(input), "a link spoils its answer");
            assert!(link.replace_in(&replaced, &rewriter).as_ref() == Some(&replaced));
        }
    }

    let heard = |channel, query, frames: Vec<u8>| {
        listen(channel, query, None, pieces(&frames)).map(|(_, events)| events)
    };
    let plain = |channel| heard(channel, "", frame(LAST | TEXT, input));
    let (start, end) = input.split_at(input.len() / 2);
    let fragments = [frame(TEXT, start), frame(LAST | PING, b"?"), frame(LAST, end)].concat();
    assert_eq!(heard(Channel::Slack, "", fragments), plain(Channel::Slack));
    if !input.is_empty() {
        for (query, frames) in compressed(input) {
            assert_eq!(heard(Channel::Discord, query, frames), plain(Channel::Discord), "{query}");
        }
    }
}

/// `payload` in each of Discord's compressions, with the query that asks for it.
pub(crate) fn compressed(payload: &[u8]) -> [(&'static str, Vec<u8>); 3] {
    let mut zlib = ZlibEncoder::new(Vec::new(), Compression::fast());
    zlib.write_all(payload).and_then(|()| zlib.flush()).unwrap();
    [
        ("compress=zlib-stream", zlib.get_ref().clone()),
        ("compress=zstd-stream", zstd::bulk::compress(payload, 1).unwrap()),
        ("", zlib.finish().unwrap()),
    ]
    .map(|(query, bytes)| (query, frame(LAST | BINARY, &bytes)))
}

pub(crate) fn frame(first: u8, payload: &[u8]) -> Vec<u8> {
    let length = match payload.len() {
        short @ ..126 => vec![short as u8],
        medium @ ..65_536 => [&[126][..], &(medium as u16).to_be_bytes()].concat(),
        long => [&[127][..], &(long as u64).to_be_bytes()].concat(),
    };
    [&[first][..], &length, payload].concat()
}

/// What the client gets, and the events.
fn listen<'a>(
    channel: Channel,
    query: &str,
    rewriter: Option<Box<LinkRewriter>>,
    chunks: impl IntoIterator<Item = &'a [u8]>,
) -> Option<(Vec<u8>, String)> {
    let (mut socket, mut client) =
        (Socket::new(channel, query, rewriter)?, Socket::new(channel, "", None)?);
    let (mut output, mut events) = (Vec::new(), Vec::new());
    for chunk in chunks {
        events.extend(socket.receive(chunk, &mut output));
        client.send(chunk);
    }
    socket.flush(&mut output);
    Some((output, format!("{events:?}")))
}

fn poll<'a>(chunks: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut poll = Poll::at("/bot1:a/getUpdates").unwrap();
    let mut events: Vec<_> = chunks.into_iter().flat_map(|chunk| poll.receive(chunk)).collect();
    events.extend(poll.end());
    assert!(matches!(events.last(), Some(InboundEvent::Readable(_))));
    format!("{events:?}")
}

fn rewriter(_: &Link, _: &str) -> Option<String> {
    Some("ws://proxy.example/\"".into())
}

pub(crate) const LAST: u8 = 0x80;
pub(crate) const TEXT: u8 = 1;
const BINARY: u8 = 2;
const PING: u8 = 9;
