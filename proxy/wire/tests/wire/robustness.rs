//! Any bytes, in any pieces, give one answer and no panic.

use std::io::{self, Read};
use std::sync::LazyLock;

use http::StatusCode;
use outwarden_rules::{Act, Splice};
use outwarden_wire::{Amendment, mcp};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::request::{Request, telegram};
use crate::rewriting::{as_sent, rewritten};

static SAMPLES: LazyLock<Vec<Request>> =
    LazyLock::new(|| crate::samples::load().into_iter().map(|(request, _)| request).collect());

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn a_damaged_request_reads_the_same_in_any_pieces(
        sample: Index,
        damage in vec((any::<Index>(), 0..8_usize, noise()), 0..3),
        sizes in vec(1..80_usize, 1..8),
    ) {
        let request = sample.get(&SAMPLES);
        let mut body = request.body.clone();
        for (at, length, noise) in damage {
            let start = at.index(body.len() + 1);
            body.splice(start..body.len().min(start + length), noise);
        }
        let whole = outcome(request, &mut &body[..]);
        prop_assert_eq!(whole, outcome(request, &mut Pieces { rest: &body, sizes }));
    }

    #[test]
    fn whatever_is_readable_is_still_readable_once_rewritten(
        sample: Index,
        (at, noise) in (any::<Index>(), noise()),
        act in select(&[Act::Send, Act::Edit, Act::Delete][..]),
        (reply_to, thread) in (select(&[None, Some("7")][..]), select(&[None, Some("8")][..])),
    ) {
        let Request { api, head, body } = sample.get(&SAMPLES);
        let (before, after) = body.split_at(at.index(body.len() + 1));
        let body = [before, &noise, after].concat();
        let request = Request { api: *api, head: head.clone(), body };
        if let Ok(Some(sent)) = request.decode() {
            let target = sent.message.targets.first().map(|_| "9");
            let to = Amendment { act, target, reply_to, thread, ..as_sent(&sent.message) };
            let new = rewritten(&request, &to);
            prop_assert!(new.is_none_or(|new| new.message().act == act), "{request:?}");
        }
    }

    #[test]
    fn noise_is_never_a_message_receipt_or_a_tool_call(sample: Index, noise in noise()) {
        let request = sample.get(&SAMPLES);
        if let Ok(Some(sent)) = request.decode() {
            let receipt = request.api.receipt(&sent, StatusCode::OK, &noise);
            prop_assert_eq!(receipt.and_then(|receipt| receipt.message_id), None);
        }
        prop_assert!(!matches!(mcp::decode(&noise), Ok(Some(_))));
    }

    #[test]
    fn a_file_is_hashed_exactly_in_any_pieces(file in noise(), sizes in vec(1..20_usize, 1..8)) {
        let request = telegram("sendPhoto", "").parts(&[("name=photo; filename=a", &file)]);
        let mut pieces = Pieces { rest: &request.body, sizes };
        let envelope = request.api.decode(&request.head, &mut pieces)?.unwrap();
        let upload = format!("upload={}", blake3::hash(&file));
        prop_assert!(envelope.message.media.contains(&upload));
    }
}

/// Arbitrary bytes, or fragments that the parsers care about.
fn noise() -> impl Strategy<Value = Vec<u8>> {
    let fragments = &[
        "\"",
        "\\",
        "\\ud83d",
        "{",
        "}",
        "[",
        "]",
        ",",
        ":",
        "&",
        "=",
        "%",
        "é",
        "\r\n",
        "\r\n--edg",
        "--",
    ];
    prop_oneof![
        vec(any::<u8>(), 0..200),
        vec(select(&fragments[..]), 0..8).prop_map(|fragments| fragments.concat().into_bytes()),
    ]
}

fn outcome(request: &Request, body: &mut dyn Read) -> String {
    let decoded = request.api.decode(&request.head, body);
    // A rewrite shows where each text was found.
    let rewrites = decoded.iter().flatten().filter_map(|sent| {
        let mut texts = sent.message.texts.clone();
        texts.iter_mut().for_each(|text| text.edit(&[Splice::new(0..0, "x")]));
        let to = Amendment { texts: &texts, ..as_sent(&sent.message) };
        Some(request.api.rewrite(sent, &request.head, &to)?.body)
    });
    format!("{decoded:?} {:?}", rewrites.collect::<Vec<_>>())
}

/// Gives out bytes in pieces of these sizes, over and over.
struct Pieces<'a> {
    rest: &'a [u8],
    sizes: Vec<usize>,
}

impl Read for Pieces<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.sizes.rotate_left(1);
        let size = buffer.len().min(self.sizes[0]);
        self.rest.read(&mut buffer[..size])
    }
}
