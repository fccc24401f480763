//! One spelling for a text and for the words that are looked for in it.

use unicode_normalization::char::is_combining_mark;

/// Appends text as lower-case words with a space after each, and a comma where a clause ends.
/// `orderId` and `order_id` are two words each. In a script with no spaces, each letter is a word.
pub(super) fn spell(chars: impl Iterator<Item = char>, words: &mut String) {
    let mut previous = ' ';
    for c in chars.filter_map(plain) {
        let is_letter = c.is_alphanumeric() || (!c.is_ascii() && is_combining_mark(c));
        let ends_word = !is_letter || !same_word(previous, c);
        if ends_word && !words.ends_with(' ') {
            words.push(' ');
        }
        match c {
            _ if c.is_ascii_alphanumeric() => words.push(c.to_ascii_lowercase()),
            // Turkish İ would keep its dot as a second character.
            _ if is_letter => words.extend(c.to_lowercase().next()),
            '.' if ends_with_abbreviation(words) => {}
            '☎' | '📞' | '📱' | '📲' => words.push_str("phone "),
            '\n' if previous == ':' => {}
            '.' | ',' | ';' | '!' | '?' | '\n' | '。' | '、' | '،' | '؛' | '؟' | '।' => {
                words.push_str(", ");
            }
            _ => {}
        }
        previous = c;
    }
    if !words.ends_with(' ') {
        words.push(' ');
    }
}

/// Arabic and Persian keyboards give different letters that look alike, and vowels are optional.
fn plain(c: char) -> Option<char> {
    match c {
        'ي' | 'ى' => Some('ی'),
        'ك' => Some('ک'),
        '\u{5B0}'..='\u{5BD}' | '\u{640}' | '\u{64B}'..='\u{652}' => None,
        _ => Some(c),
    }
}

#[inline]
fn same_word(previous: char, c: char) -> bool {
    let is_other_spaced = |c| !is_latin(c) && !is_unspaced(c);
    c.is_ascii_digit() == previous.is_ascii_digit()
        && !(c.is_uppercase() && previous.is_lowercase())
        && (is_latin(c) && is_latin(previous) || [c, previous].into_iter().all(is_other_spaced))
}

/// Single letters count, as in `D.N.I.`.
fn ends_with_abbreviation(words: &str) -> bool {
    let word = words.trim_end().rsplit(' ').next().unwrap_or_default();
    let mut letters = word.chars();
    match (letters.next(), letters.next()) {
        (Some(only), None) => only.is_alphabetic() && !is_unspaced(only),
        _ => ["no", "nr", "num", "núm", "ref", "cod", "тел"].contains(&word),
    }
}

fn is_latin(c: char) -> bool {
    matches!(c, '\0'..='\u{36F}' | '\u{1E00}'..='\u{1EFF}')
}

/// Thai, Lao, Burmese, Khmer, Chinese and Japanese, and Korean, which joins its particles on.
pub(super) fn is_unspaced(c: char) -> bool {
    matches!(
        c,
        '\u{E00}'..='\u{EFF}' | '\u{1000}'..='\u{109F}' | '\u{1780}'..='\u{17FF}' | '\u{3005}'..='\u{D7AF}'
    )
}
