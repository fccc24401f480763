//! Folds look-alike characters and other scripts' digits to ASCII.

use std::ops::RangeInclusive;

/// The position of the first decimal digit, of any script, at or after `from`.
pub(super) fn find_digit(text: &str, from: usize) -> Option<usize> {
    let mut at = from;
    loop {
        at = find_folding(text, at, |byte| byte.is_ascii_digit())?;
        let c = text[at..].chars().next()?;
        if digit(c).is_some() {
            return Some(at);
        }
        at += c.len_utf8();
    }
}

/// The position of the first wanted ASCII byte at or after `from`, or of a character before it that
/// may fold. The letters of most scripts are skipped without decoding.
#[inline]
pub(super) fn find_folding(text: &str, from: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    // One byte is enough to rule out Latin, Greek and Cyrillic.
    let is_other = |byte: u8| (byte == 0xC2) | (byte == 0xCD) | (byte >= 0xD8);
    let mut at = find_byte(text, from, |byte| wanted(byte) | is_other(byte))?;
    let bytes = text.as_bytes();
    if bytes[at].is_ascii() {
        return Some(at);
    }
    let stops = |a: u8, b: u8, c: u8| wanted(a) | may_fold(a, b, c);
    while let Some(block) = bytes[at..].first_chunk::<18>()
        && !(0..16).fold(false, |any, i| any | stops(block[i], block[i + 1], block[i + 2]))
    {
        at += 16;
    }
    let byte = |at: usize| bytes.get(at).copied().unwrap_or(0);
    (at..bytes.len()).find(|&at| stops(bytes[at], byte(at + 1), byte(at + 2)))
}

/// Whether a character that starts with these bytes may fold. It has no branches, so it vectorises.
#[inline(always)]
fn may_fold(a: u8, b: u8, c: u8) -> bool {
    let is_digit = |byte: u8, zero: u8| byte.wrapping_sub(zero) < 10;
    let arabic = (a == 0xD8) & (b == 0x9C)
        | (a == 0xD9) & is_digit(b, 0xA0)
        | (a == 0xDB) & is_digit(b, 0xB0);
    let indic_or_thai = (b & 1 == 1) & (is_digit(c, 0xA6) | (b >= 0xB9) & is_digit(c, 0x90));
    let wide_space = (a == 0xE3) & (b == 0x80) & (c == 0x80);
    arabic
        | wide_space
        | (a == 0xE0) & (indic_or_thai | (b == 0xBC))
        | (a == 0xE1) & (b <= 0xB1)
        | (a == 0xEA) & (b <= 0xAF)
        | (a == 0xC2)
        | (a == 0xCD)
        | (a == 0xDF)
        | (a == 0xE2)
        | (a >= 0xEF)
}

/// The position of the first wanted byte at or after `from`.
#[inline]
pub(super) fn find_byte(text: &str, from: usize, wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let bytes = text.as_bytes();
    if wanted(*bytes.get(from)?) {
        return Some(from);
    }
    // With no early exit inside a block, it is tested in a few vector instructions.
    let is_clear = |block: &&[u8; 16]| !block.iter().fold(false, |any, &byte| any | wanted(byte));
    let at = from + 16 * bytes[from..].as_chunks().0.iter().take_while(is_clear).count();
    Some(at + bytes[at..].iter().position(|&byte| wanted(byte))?)
}

#[inline]
pub(super) fn digit(c: char) -> Option<u8> {
    if c.is_ascii() { c.is_ascii_digit().then(|| c as u8 - b'0') } else { other_digit(c) }
}

fn other_digit(c: char) -> Option<u8> {
    if IDEOGRAPHS.contains(&c) {
        return None;
    }
    let code = u32::from(c);
    let zero = ZEROS[..ZEROS.partition_point(|&zero| zero <= code)].last()?;
    u8::try_from(code - zero).ok().filter(|&value| value < 10)
}

/// The ASCII character that `c` looks like, or else `c` itself. `None` if it is invisible.
#[inline]
pub(super) fn fold(c: char) -> Option<char> {
    match c {
        '\t' => Some(' '),
        _ if c.is_ascii() => Some(c),
        _ => fold_other(c),
    }
}

fn fold_other(c: char) -> Option<char> {
    match c {
        // Latin, Greek and Cyrillic, and the dashes that part clauses rather than digits.
        '\u{C0}'..='\u{34E}' | '\u{370}'..='\u{61B}' | '—' | '―' => Some(c),
        // Soft hyphens, joiners, direction marks, variation selectors and the keycap.
        '\u{AD}'
        | '\u{34F}'
        | '\u{61C}'
        | '\u{180E}'
        | '\u{200B}'..='\u{200F}'
        | '\u{202A}'..='\u{202E}'
        | '\u{2060}'..='\u{206F}'
        | '\u{20E3}'
        | '\u{FE00}'..='\u{FE0F}'
        | '\u{FEFF}' => None,
        '\u{2010}'..='\u{2013}' | '\u{2043}' | '\u{2212}' | '\u{FE58}' | '\u{FE63}' => Some('-'),
        '\u{FF01}'..='\u{FF5E}' => char::from_u32(u32::from(c) - FULL_WIDTH_OFFSET),
        _ if c.is_whitespace() => Some(' '),
        _ => Some(digit(c).map_or(c, |value| char::from(b'0' + value))),
    }
}

/// The visible characters of `text`, folded.
pub(super) fn visible(text: &str) -> impl DoubleEndedIterator<Item = char> {
    text.chars().filter_map(fold)
}

/// CJK ideographs, kana and their punctuation. The range holds no decimal digit.
const IDEOGRAPHS: RangeInclusive<char> = '\u{3001}'..='\u{A61F}';

const FULL_WIDTH_OFFSET: u32 = 0xFEE0;

/// The zero of each run of ten decimal digits beyond ASCII, as of Unicode 14.
#[rustfmt::skip]
const ZEROS: &[u32] = &[
    0x0660, 0x06F0, 0x07C0, 0x0966, 0x09E6, 0x0A66, 0x0AE6, 0x0B66, 0x0BE6, 0x0C66,
    0x0CE6, 0x0D66, 0x0DE6, 0x0E50, 0x0ED0, 0x0F20, 0x1040, 0x1090, 0x17E0, 0x1810,
    0x1946, 0x19D0, 0x1A80, 0x1A90, 0x1B50, 0x1BB0, 0x1C40, 0x1C50, 0xA620, 0xA8D0,
    0xA900, 0xA9D0, 0xA9F0, 0xAA50, 0xABF0, 0xFF10, 0x104A0, 0x10D30, 0x11066, 0x110F0,
    0x11136, 0x111D0, 0x112F0, 0x11450, 0x114D0, 0x11650, 0x116C0, 0x11730, 0x118E0, 0x11950,
    0x11C50, 0x11D50, 0x11DA0, 0x16A60, 0x16AC0, 0x16B50, 0x1D7CE, 0x1D7D8, 0x1D7E2, 0x1D7EC,
    0x1D7F6, 0x1E140, 0x1E2F0, 0x1E950, 0x1FBF0,
];
