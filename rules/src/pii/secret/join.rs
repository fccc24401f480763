//! Reads what stands between a name and its value, in any language of settings, code or people.

use super::name::Name;
use super::value::starts_setting;
use super::vocabulary::VOCABULARY;

/// From the weakest sign that a value follows to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Join {
    /// `Bearer …`, `--token …`
    Adjacent,
    /// `the token is …`, `the token for staging: …`, `"TOKEN", "…"`, `| token | …`
    Said,
    /// `token: …`, `token = …`, `<token>…`
    Assigned,
    /// `TOKEN=…`
    Tight,
}

/// The join, and where the value or its opening quote starts.
pub(super) fn after(text: &str, name: &Name<'_>) -> Option<(Join, usize)> {
    let near = &text[name.end..text.floor_char_boundary(name.end + REACH)];
    let (join, rest) = read(near, name)?;
    Some((join, name.end + near.len() - rest.len()))
}

fn read<'a>(near: &'a str, name: &Name<'_>) -> Option<(Join, &'a str)> {
    if let Some(rest) = near.strip_prefix('=').filter(|it| !it.starts_with(['=', '>'])) {
        let spaced = rest.trim_start_matches(' ');
        let is_empty = spaced.len() < rest.len() && starts_setting(spaced);
        let join = if spaced.len() < rest.len() { Join::Said } else { Join::Tight };
        return (!is_empty).then_some((join, spaced));
    }
    // A space ends a query, and the `:secret:` of an ARN is only a part of it.
    let goes_on = matches!(near.as_bytes(), [b':', b'0'..=b'z', ..]);
    if name.lead == Some('?') && near.starts_with(' ')
        || name.lead == Some(':') && name.whole == "secret" && goes_on
    {
        return None;
    }
    if let Some(rest) = near.strip_prefix('>').filter(|_| name.lead == Some('<')) {
        let is_element = rest.split_once('<').is_some_and(|(_, tag)| tag.starts_with('/'));
        return (is_element || !rest.contains([' ', '@'])).then_some((Join::Assigned, rest));
    }
    if near.starts_with("(\"") || near.starts_with("('") {
        let sets = name.whole.starts_with("set") || name.whole.starts_with("with");
        return sets.then_some((Join::Assigned, &near[1..]));
    }
    let (mut join, mut rest) = (Join::Adjacent, near.trim_start_matches(CLOSERS));
    if let Some(value) = value_field(rest) {
        rest = value;
    } else if let Some(argument) = rest.strip_prefix(',').filter(|_| rest.len() < near.len()) {
        let argument = argument.trim_start_matches(' ');
        let is_name = name.is_variable() || name.whole.contains('-');
        return (is_name && argument.starts_with(['"', '\''])).then_some((Join::Said, argument));
    } else if let Some(after) = purpose(rest) {
        return said(after).map(|rest| (Join::Said, below(rest)));
    }
    loop {
        let spaced = rest;
        rest = rest.trim_start_matches([' ', '\t']);
        if rest.starts_with("==") || rest.starts_with("::") || rest.starts_with("://") {
            return None;
        }
        if let Some(value) = [":=", "=>", "?=", "="].iter().find_map(|it| rest.strip_prefix(it)) {
            return Some((Join::Assigned, value.trim_start_matches([' ', '\t'])));
        }
        let (word, after) = first_word(rest);
        if let Some(cell) = rest.strip_prefix("| ") {
            return Some((Join::Said, cell.trim_start_matches(' ')));
        } else if let Some(after) = rest.strip_prefix([':', '→']) {
            let after = after.strip_prefix("** ").or(after.strip_prefix("* ")).unwrap_or(after);
            let mut block = [" |", " |-", " >-"].iter().filter_map(|it| after.strip_prefix(it));
            let after = block.find(|it| it.starts_with('\n')).unwrap_or(after);
            if below(after).len() < after.trim_start_matches(' ').len() {
                // In YAML, the next line has the next name.
                let is_name = below(after).split([' ', '\n']).next()?.ends_with(':');
                return (!is_name).then_some((Join::Said, below(after)));
            }
            (join, rest) = (Join::Assigned, after);
        } else if VOCABULARY.verbs.has(word) {
            (join, rest) = (join.max(Join::Said), after);
        } else if VOCABULARY.fillers.has(word) {
            rest = after;
        } else {
            return (join > Join::Adjacent || rest.len() < spaced.len()).then_some((join, rest));
        }
    }
}

/// What follows `value`, where a name is itself the value of a field, and `value` is the next.
fn value_field(rest: &str) -> Option<&str> {
    let field = rest.trim_start_matches([',', ' ', '\r', '\n', '"', '\\']);
    let after = field.strip_prefix("value").or(field.strip_prefix("Value"))?;
    Some(after.trim_start_matches(CLOSERS)).filter(|it| it.starts_with([':', '=']))
}

/// What follows the start of "for the database" or "(staging)".
fn purpose(rest: &str) -> Option<&str> {
    let rest = rest.strip_prefix(' ')?;
    let (word, after) = first_word(rest);
    rest.strip_prefix('(').or(VOCABULARY.prepositions.has(word).then_some(after))
}

/// What follows the verb or the colon that comes within a few words.
fn said(mut rest: &str) -> Option<&str> {
    for _ in 0..PURPOSE_WORDS {
        let (word, after) = rest.split_at(rest.find([' ', '\n'])?);
        if word.trim_end_matches('*').ends_with(':') || word != "to" && VOCABULARY.verbs.has(word) {
            return Some(after);
        }
        rest = after.strip_prefix(' ').filter(|_| !word.ends_with(['.', ',', '?', '!']))?;
    }
    None
}

/// Skips to a value on a line of its own, which may be in a block of code.
fn below(rest: &str) -> &str {
    let rest = rest.trim_start();
    let in_block = rest.strip_prefix("```").and_then(|block| block.split_once('\n'));
    in_block.filter(|(language, _)| language.len() <= 10).map_or(rest, |(_, code)| code)
}

/// Empty unless a space, a colon or, in a script with no spaces, anything follows it.
fn first_word(rest: &str) -> (&str, &str) {
    let len = match rest.chars().next() {
        Some(ideograph @ '\u{3040}'..) => ideograph.len_utf8(),
        _ => rest
            .find(|c: char| !c.is_alphabetic() && c != '&' && c != '-')
            .filter(|&len| rest[len..].starts_with([' ', ':']))
            .unwrap_or(0),
    };
    rest.split_at(len)
}

/// These end the quotes, brackets or markup around a name.
const CLOSERS: [char; 6] = ['"', '\'', '`', '\\', ']', '*'];
const REACH: usize = 128;
const PURPOSE_WORDS: usize = 7;
