//! Scores the detectors on labelled texts: `score FILE [--errors]`.
//!
//! The file has one JSON object a line: `text`, and `spans` of `kind`, `start` and `end`, in code
//! points. A hit is right if it overlaps a span of its kind. `--errors` lists the mistakes.

use std::error::Error;
use std::ops::Range;
use std::{env, fs};

use outwarden_rules::pii::{AllowList, Kind, Patterns, Scanner, Secrets};
use serde::Deserialize;

const KINDS: [(Kind, &str); 7] = [
    (Kind::Ssn, "ssn"),
    (Kind::NationalId, "national_id"),
    (Kind::CreditCard, "credit_card"),
    (Kind::Iban, "iban"),
    (Kind::Email, "email"),
    (Kind::Phone, "phone"),
    (Kind::Secret, "secret"),
];

#[derive(Deserialize)]
struct Sample {
    text: String,
    spans: Vec<Span>,
}

#[derive(Deserialize)]
struct Span {
    kind: String,
    start: usize,
    end: usize,
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = env::args().nth(1).ok_or("usage: score FILE [--errors]")?;
    let list_errors = env::args().any(|argument| argument == "--errors");
    let samples: Vec<Sample> =
        fs::read_to_string(path)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let scanner = Scanner {
        wanted: &|_| true,
        secrets: &Secrets::default(),
        credentials: &[],
        patterns: &Patterns::default(),
        allow: &AllowList::default(),
    };

    println!("{:<12} {:>20} {:>20}", "kind", "precision", "recall");
    for (kind, name) in KINDS {
        let (mut precision, mut recall) = (Share::default(), Share::default());
        for Sample { text, spans } in &samples {
            let code_points = |bytes| text[..bytes].chars().count();
            let hits = scanner.scan(text).into_iter().filter(|hit| hit.kind == kind);
            let hits: Vec<_> =
                hits.map(|hit| code_points(hit.range.start)..code_points(hit.range.end)).collect();
            let spans = spans.iter().filter(|span| span.kind == name);
            let spans: Vec<_> = spans.map(|span| span.start..span.end).collect();
            let (wrong, missed) = (precision.count(&hits, &spans), recall.count(&spans, &hits));
            if list_errors && wrong + missed > 0 {
                eprintln!("{name}: {wrong} wrong, {missed} missed in {text:?}");
            }
        }
        println!("{name:<12} {:>20} {:>20}", precision.show(), recall.show());
    }
    Ok(())
}

#[derive(Default)]
struct Share {
    matched: usize,
    all: usize,
}

impl Share {
    /// Counts `ranges`, and returns how many of them overlap none of `others`.
    fn count(&mut self, ranges: &[Range<usize>], others: &[Range<usize>]) -> usize {
        let overlaps =
            |a: &&Range<usize>| others.iter().any(|b| a.start < b.end && b.start < a.end);
        let matched = ranges.iter().filter(overlaps).count();
        self.matched += matched;
        self.all += ranges.len();
        ranges.len() - matched
    }

    fn show(&self) -> String {
        let Self { matched, all } = *self;
        match all {
            0 => "none".to_owned(),
            _ => format!("{matched}/{all} = {:.1}%", 100.0 * matched as f64 / all as f64),
        }
    }
}
