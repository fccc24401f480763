//! Choices that look random, and are the same each time for one input.

use std::io::{self, Read};

use fastrand::Rng;

pub(crate) fn of(input: &[u8]) -> Rng {
    Rng::with_seed(crc32fast::hash(input).into())
}

/// `bytes`, cut as a network might cut them.
pub(crate) fn pieces(mut bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut chance = of(bytes);
    // By the start alone, so that all sizes of a crowd are cut alike and their costs compare.
    let grain = of(&bytes[..bytes.len().min(256)]).usize(..3);
    let longest = [1, 7, 90][grain] * (1 + bytes.len() / 4096).min(16);
    std::iter::from_fn(move || {
        let length = chance.usize(1..=longest).min(bytes.len());
        bytes.split_off(..length).filter(|piece| !piece.is_empty())
    })
}

/// Gives out no more than a few bytes at a time.
pub(crate) struct Trickle<'a>(&'a [u8], Rng);

impl<'a> Trickle<'a> {
    pub(crate) fn of(bytes: &'a [u8]) -> Self {
        Self(bytes, of(bytes))
    }
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(self.1.usize(1..40));
        self.0.read(&mut buffer[..length])
    }
}

/// One of `seeds` with a few stretches dropped, repeated, or replaced by noise or by another's.
pub fn mutated(seeds: &[Vec<u8>], chance: &mut Rng) -> Vec<u8> {
    let mut input = seeds[chance.usize(..seeds.len())].clone();
    let stretch = |of: &[u8], chance: &mut Rng| {
        let start = chance.usize(..=of.len());
        start..of.len().min(start + chance.usize(..24))
    };
    for _ in 0..chance.usize(1..4) {
        let old = stretch(&input, chance);
        let new = match chance.usize(..5) {
            0 => Vec::new(),
            1 => input[old.clone()].repeat(chance.usize(2..5)),
            2 => [&[chance.u8(..)], &input[old.clone()]].concat(),
            3 => [SIGNS[chance.usize(..SIGNS.len())].as_bytes(), &input[old.clone()]].concat(),
            _ => {
                let other = &seeds[chance.usize(..seeds.len())];
                other[stretch(other, chance)].to_vec()
            }
        };
        input.splice(old, new);
    }
    input
}

#[rustfmt::skip]
const SIGNS: &[&str] = &[
    "\"", "'", "\\", "\\ud83d", "{", "}", "[", "]", "(", ")", "<", ">", ",", ":", ";", "&", "=", "%",
    "*", "_", "`", "|", "$", "@", "#", "\r", "\n", "\0", "é", "İ", "😀", "\u{200b}", "\u{feff}",
    "18446744073709551616",
];
