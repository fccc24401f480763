//! Check digits.

use std::collections::BTreeMap;

use serde::Deserialize;

/// A weighted sum, whose remainder picks the check character. Most ids use one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sum {
    weights: Vec<u32>,
    gives: String,
    at: Option<usize>,
}

impl Sum {
    pub(super) fn passes(&self, id: &[u8], letters: &BTreeMap<char, u32>) -> bool {
        let Some((before, [check, after @ ..])) =
            id.split_at_checked(self.at.unwrap_or(id.len()) - 1)
        else {
            return false;
        };
        // A short id has lost its leading zeros.
        let weights = self.weights.iter().skip((self.weights.len() + 1).saturating_sub(id.len()));
        let values = before
            .iter()
            .chain(after)
            .map(|&c| letters.get(&char::from(c)).copied().unwrap_or(value(c)));
        let sum = weights.zip(values).map(|(&weight, value)| u64::from(weight * value)).sum();
        picks(&self.gives, sum, *check)
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Algorithm {
    Luhn,
    /// Sweden's leaves out the century.
    LuhnOfTen,
    Verhoeff,
    /// The remainder of the digits, read as one number, picks the last character.
    Remainder(String),
    /// ISO 7064.
    #[serde(rename = "mod_11_10")]
    Mod11And10,
    #[serde(rename = "mod_97")]
    Mod97,
    #[serde(rename = "mod_101")]
    Mod101,
    CodiceFiscale,
}

impl Algorithm {
    pub(super) fn passes(&self, id: &[u8]) -> bool {
        let (Some((&last, body)), Some((head, key))) =
            (id.split_last(), id.split_last_chunk::<2>())
        else {
            return false;
        };
        let values = id.iter().map(|&c| value(c));
        match self {
            Self::Luhn => passes_luhn(values),
            Self::LuhnOfTen => passes_luhn(values.skip(id.len().saturating_sub(10))),
            Self::Verhoeff => passes_verhoeff(values),
            Self::Remainder(gives) => picks(gives, number(body), last),
            Self::Mod11And10 => {
                let step =
                    |carry, digit| (if carry == 0 { 10 } else { carry } * 2 % 11 + digit) % 10;
                values.fold(5, step) == 1
            }
            Self::Mod97 => passes_mod_97(head, number(key)),
            Self::Mod101 => {
                let sum: u32 =
                    head.iter().rev().zip(1..).map(|(&c, weight)| value(c) * weight).sum();
                u64::from(sum % 101 % 100) == number(key)
            }
            Self::CodiceFiscale => passes_codice_fiscale(body, last),
        }
    }
}

pub(in crate::pii) fn passes_luhn(digits: impl DoubleEndedIterator<Item = u32>) -> bool {
    let weigh = |(place, digit)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    digits.rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

fn passes_verhoeff(digits: impl DoubleEndedIterator<Item = u32>) -> bool {
    const PERMUTATION: [u32; 10] = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
    let permute =
        |(place, digit)| (0..place % 8).fold(digit, |digit, _| PERMUTATION[digit as usize % 10]);
    // The symmetries of a pentagon: five rotations, then five reflections.
    let compose = |a: u32, b: u32| {
        let turn = if a < 5 { a + b } else { a + 10 - b } % 5;
        if (a < 5) == (b < 5) { turn } else { turn + 5 }
    };
    digits.rev().enumerate().map(permute).fold(0, compose) == 0
}

/// The key of Belgium and France.
fn passes_mod_97(head: &[u8], key: u64) -> bool {
    let passes = |digits: &[u8]| 97 - number(digits) % 97 == key;
    match head {
        // Belgians born since 2000.
        _ if head.len() == 9 => passes(head) || passes(&[b"2", head].concat()),
        // Corsica's departments, 2A and 2B, count as 19 and 18.
        [born @ .., b'2', b'A', _, _, _, _, _, _] => {
            passes(&[born, b"19", &head[born.len() + 2..]].concat())
        }
        [born @ .., b'2', b'B', _, _, _, _, _, _] => {
            passes(&[born, b"18", &head[born.len() + 2..]].concat())
        }
        _ => passes(head),
    }
}

fn passes_codice_fiscale(body: &[u8], check: u8) -> bool {
    const IN_ODD_PLACE: &[u8; 26] = b"BAFHJNPRTVCESULDGIMOQKWZYX";
    let weigh = |(index, &c): (usize, &u8)| {
        let rank = usize::from(if c.is_ascii_digit() { c - b'0' } else { c - b'A' });
        if index % 2 == 0 { usize::from(IN_ODD_PLACE[rank] - b'A') } else { rank }
    };
    usize::from(b'A') + body.iter().enumerate().map(weigh).sum::<usize>() % 26 == usize::from(check)
}

fn picks(gives: &str, sum: u64, check: u8) -> bool {
    let picked = gives.as_bytes()[(sum % gives.len() as u64) as usize];
    picked == check || picked == b'?'
}

/// What the digits spell, with any letters left out.
fn number(chars: &[u8]) -> u64 {
    let digits = chars.iter().filter(|c| c.is_ascii_digit());
    digits.fold(0, |number, &digit| number * 10 + u64::from(digit - b'0'))
}

fn value(c: u8) -> u32 {
    char::from(c).to_digit(36).unwrap_or_default()
}
