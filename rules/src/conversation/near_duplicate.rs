//! `near_duplicate`: a post that rewords or overlaps a recent one. It only ever flags.

use serde::{Deserialize, Serialize};

use super::scope::Digest;
use super::send::Ticket;
use super::{Intent, Txn};
use crate::capped::push_capped;
use crate::ledger::{Kind, Record};
use crate::{Action, Finding, RuleId, Time};

#[derive(Default, Deserialize, Serialize)]
struct Sketches(Vec<(Time, Sketch)>);

impl Record for Sketches {
    const KIND: Kind = Kind::Sketches;
}

/// A MinHash sketch: the smallest hashes of a text's words, sorted.
#[derive(Deserialize, Serialize)]
struct Sketch(Vec<u32>);

/// Compares this send with the last few since a person spoke, and adds it to them.
pub(super) fn check(tx: &mut Txn, ticket: &Ticket) -> Option<Finding> {
    let (rule, scope, now) = (&tx.policy.near_duplicate, tx.scope, tx.now());
    let sketch = (rule.action != Action::Off).then(|| sketch_of(tx.intent))?;
    let thread = scope.thread(ticket.content_key.thread.as_deref());
    let slot = scope.slot([scope.side, thread, ticket.turn.id]);
    let mut earlier: Sketches = tx.ledger.get(slot).unwrap_or_default();
    // Ignore an identical text: it is the retry of a send that the channel refused.
    earlier.0.retain(|(at, other)| now < *at + rule.window && other.0 != sketch.0);
    let alike = earlier.0.iter().any(|(_, other)| sketch.overlap(other) >= rule.overlap);

    push_capped(&mut earlier.0, (now, sketch), SKETCHES);
    tx.ledger.put(slot, &earlier, now + rule.window);
    let reason = "This repeats much of a recent message.";
    alike.then(|| Finding::new(RuleId::NearDuplicate, rule.action, reason))
}

fn sketch_of(intent: &Intent<'_>) -> Sketch {
    let text = intent.fingerprint.words.to_lowercase();
    let mut hashes = Vec::new();
    let mut add = |word: &str| hashes.push(Digest::of_text(intent.scope.keyer, word).0 as u32);
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        // Scripts from U+0E00 (Thai) up may have no spaces, so hash pairs of characters.
        if word.contains(|c| c >= '\u{e00}') {
            let starts: Vec<usize> =
                word.char_indices().map(|(at, _)| at).chain([word.len()]).collect();
            starts.windows(3).for_each(|at| add(&word[at[0]..at[2]]));
        } else if word.len() > 3 || word.contains(char::is_numeric) {
            add(word);
        }
    }
    hashes.sort_unstable();
    hashes.dedup();
    hashes.truncate(SAMPLE);
    Sketch(hashes)
}

impl Sketch {
    /// How much of the shorter text is in the longer, from 0 to 1.
    fn overlap(&self, other: &Self) -> f64 {
        let covered = |sketch: &Self| sketch.0.get(SAMPLE - 1).copied().unwrap_or(u32::MAX);
        let bound = covered(self).min(covered(other));
        let [ours, theirs] = [self, other]
            .map(|sketch| &sketch.0[..sketch.0.partition_point(|hash| *hash <= bound)]);
        let shared = ours.iter().filter(|hash| theirs.binary_search(hash).is_ok()).count();
        shared as f64 / ours.len().min(theirs.len()).max(FEWEST_WORDS) as f64
    }
}

const SAMPLE: usize = 128;
const SKETCHES: usize = 8;
/// A shorter text cannot overlap fully, since a few words occur in any long text.
const FEWEST_WORDS: usize = 6;
