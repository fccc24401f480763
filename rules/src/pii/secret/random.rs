//! Tells what a generator made from what a person would write, by which characters are neighbours.

/// Whether it is random as a whole, or has a long part that is.
pub(super) fn is_random(value: &str) -> bool {
    let parts = || value.split(|c: char| !c.is_ascii_alphanumeric());
    // Short parts in one case are a name such as `sk-hynix-q3-hbm3e`, unless they are even groups.
    let group = parts().next().map_or(0, str::len);
    let is_grouped = group >= 4 && parts().count() >= 4 && parts().all(|it| it.len() == group);
    parts().any(|part| part.len() >= SHORTEST_PART && has_odd_pairs(part, 4))
        || (is_grouped || is_mixed_case(value)) && has_odd_pairs(value, 7)
        || has_uuid(value)
}

/// Whether a capital follows a small letter.
pub(super) fn is_mixed_case(value: &str) -> bool {
    value.as_bytes().windows(2).any(|it| it[0].is_ascii_lowercase() && it[1].is_ascii_uppercase())
}

/// Whether it reads as one word, or as a name such as `getMe`.
pub(super) fn is_word(part: &str) -> bool {
    part.len() >= 2 && part.bytes().all(|c| c.is_ascii_alphabetic()) && !has_odd_pairs(part, 3)
}

/// Whether it mostly counts up, as `abc123def456` does.
pub(super) fn is_counting(value: &str) -> bool {
    let signs: Vec<u8> = value.bytes().filter(u8::is_ascii_alphanumeric).collect();
    let steps = signs.windows(2).filter(|it| it[1] == it[0] + 1).count();
    steps > 0 && steps * 5 >= signs.len() * 3
}

/// Whether at least `fewest` pairs of neighbours, and over a third, are unusual in words and names.
fn has_odd_pairs(value: &str, fewest: usize) -> bool {
    let bytes = value.as_bytes();
    let (mut odd, mut all) = (0, 0);
    for (at, pair) in bytes.windows(2).enumerate() {
        let (left, right) = (pair[0], pair[1]);
        if !pair.iter().all(u8::is_ascii_alphanumeric) || pair.iter().all(u8::is_ascii_digit) {
            continue;
        }
        let is_usual = if left.is_ascii_lowercase() && right.is_ascii_uppercase() {
            // A hump in camel case starts a word.
            let next = bytes.get(at + 2).filter(|next| next.is_ascii_lowercase());
            next.is_some_and(|&next| follows(right, next))
        } else {
            follows(left, right)
        };
        all += 1;
        odd += usize::from(!is_usual);
    }
    odd >= fewest && odd * 3 > all
}

fn follows(left: u8, right: u8) -> bool {
    let letter = usize::from(left.to_ascii_lowercase().wrapping_sub(b'a'));
    FOLLOWERS.get(letter).is_some_and(|it| it.as_bytes().contains(&right.to_ascii_lowercase()))
}

fn has_uuid(value: &str) -> bool {
    let fits = |(at, c): (usize, &u8)| match at {
        8 | 13 | 18 | 23 => *c == b'-',
        _ => c.is_ascii_hexdigit(),
    };
    value.as_bytes().windows(36).any(|window| window.iter().enumerate().all(fits))
}

const SHORTEST_PART: usize = 12;

/// For each letter, those that often follow it. These are 37% of all pairs, and 95% of the pairs in
/// the words of docs and code.
#[rustfmt::skip]
const FOLLOWERS: [&str; 26] = [
    "bcdgiklmnprstuvwy", "aeilorsu", "acehiklortu", "adeilorsu", "abcdefgilmnopqrstvwxy",
    "aefiloru", "aehinrsu", "aeiort", "abcdefglmnoprstvxz", "", "eis", "adeilostuy", "abeimopsu",
    "acdefgiknopstuv", "abcdfgiklmnoprstuvw", "aehiloprstuy", "u", "acdegiklmnorstuvy",
    "acehiklopstuy", "acehiloprstuy", "abcdegilmnprst", "aeio", "aehinor", "eipt", "ps", "e",
];
