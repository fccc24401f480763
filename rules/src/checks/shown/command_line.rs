//! Masks secrets by where they stand in a command or a program, since most have no known format.
//!
//! This is no shell parser. It has to cope with any language and with text that was cut short, and
//! it errs towards masking.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;

use crate::checks::pii::MASK;

pub(super) fn masked(text: &str) -> String {
    let mut text = masked_words(&without_here_documents(text), 0).into_bytes();
    for pattern in &*PATTERNS {
        text =
            pattern.replace_all(&text, format!("${{kept}}{MASK}${{end}}").as_bytes()).into_owned();
    }
    let text = String::from_utf8_lossy(&text);
    without_tokens(&text)
}

/// Masks what is long and looks random.
fn without_tokens(text: &str) -> String {
    static RUN: LazyLock<Regex> = LazyLock::new(|| regex(&format!(r"[\w+-]{{{RANDOM},}}")));
    let masked = RUN.replace_all(text.as_bytes(), |found: &regex::bytes::Captures<'_>| {
        let run = &found[0];
        let is_mixed = |pair: &&[u8]| {
            pair.iter().any(u8::is_ascii_digit) && pair.iter().any(u8::is_ascii_alphabetic)
        };
        // A name with a number in it, such as `Auth0Provider`, is mostly words.
        let is_token = |part: &[u8]| {
            let letters = part.windows(3).filter(|it| it.iter().all(u8::is_ascii_lowercase));
            let is_name = part.iter().filter(|it| it.is_ascii_digit()).count() == 1
                && letters.count() * 3 > part.len();
            part.len() >= RANDOM && part.iter().any(u8::is_ascii_digit) && !is_name
        };
        let is_random = run.windows(2).filter(is_mixed).count() >= MIXED_PAIRS
            || run.split(|it| !it.is_ascii_alphanumeric()).any(is_token);
        if is_random { MASK.as_bytes() } else { run }.to_vec()
    });
    String::from_utf8_lossy(&masked).into_owned()
}

/// A here-document is a file's content, which no record holds.
fn without_here_documents(text: &str) -> String {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        regex(r#"<<<|\(\([^)]*\)\)|<<-?[ \t]*\\?(?:"([^"]+)"|'([^']+)'|([^\s"'<>;&|()]+))"#)
    });
    let (mut kept, mut lines) = (String::new(), text.split_inclusive('\n'));
    while let Some(line) = lines.next() {
        kept += line;
        for start in START.captures_iter(line.as_bytes()).filter(|_| line.ends_with('\n')) {
            let Some(end) = start.iter().skip(1).flatten().next() else { continue };
            kept += "…\n";
            kept.extend(lines.find(|line| line.trim().as_bytes() == end.as_bytes()));
        }
    }
    kept
}

fn masked_words(mut rest: &str, depth: usize) -> String {
    static WORD: LazyLock<Regex> =
        LazyLock::new(|| regex(&format!(r#"(?:{QUOTED}|\\.|[^\s"';&|])+"#)));
    let (mut masked, mut earlier) = (String::new(), Vec::new());
    while let Some(found) = WORD.find(rest.as_bytes()) {
        let (gap, word) = (&rest[..found.start()], &rest[found.range()]);
        rest = &rest[found.end()..];
        if gap.contains([';', '&', '|', '\n']) {
            earlier.clear();
        }
        masked += gap;
        masked += &match secret_start(word, &earlier, rest) {
            _ if word == "\\\n" => word.to_owned(),
            Some(start) => masked_from(word, start),
            None => masked_in_quotes(word, depth),
        };
        earlier.extend(Some(unquoted(word)).filter(|_| word != "\\\n"));
    }
    masked + rest
}

/// Where a secret starts in `word`, given the words before it in its command and the text after it.
fn secret_start(word: &str, earlier: &[&str], rest: &str) -> Option<usize> {
    static NAMED: LazyLock<Regex> = LazyLock::new(|| regex(r#"\A["']?([\w.$+-]+)(=|: ?)"#));
    let programs =
        earlier.iter().take(PROGRAM_WORDS).filter_map(|word| word.rsplit(['/', '(']).next());
    let mut options = programs.filter_map(|program| PLACES.options.get(program)).flatten();
    let last = earlier.last().copied().unwrap_or_default();

    let is_value = !word.starts_with("--")
        && (last.starts_with('-') || earlier.contains(&"set"))
        && !last.contains(['=', ' '])
        && is_secret_name(last);
    let line = rest.lines().next().unwrap_or_default();
    let is_piped_in = matches!(earlier.first(), Some(&"echo" | &"printf"))
        && !earlier.iter().chain([&word]).any(|word| word.starts_with('>'))
        && line.split_once(['|', '>']).is_some_and(|(_, to)| {
            is_secret_name(to)
                || to.contains(" -S")
                || PLACES.files.iter().any(|file| to.contains(file))
        });
    let label = last.rsplit(['.', '_', '-']).next().unwrap_or_default().to_ascii_lowercase();
    // A plain word or a path after "password" is prose, or a file to search.
    let is_labelled = PLACES.labels.contains(&label)
        && word.contains(|c: char| c.is_ascii_digit() || "!@#%^*".contains(c))
        && !word.starts_with('-')
        && !word.contains(['/', '>', '=']);
    let is_login = (follows(last, "-u") || last == "--user") && word.contains(':')
        || earlier.first().is_some_and(|program| program.ends_with("passwd"));
    let is_listed = options.clone().any(|option| follows(last, option));
    if is_value || is_labelled || is_piped_in || is_login || is_listed || last == "<<<" {
        return Some(0);
    }
    if let Some(option) = options.find(|it| word.len() > it.len() && word.starts_with(*it)) {
        return Some(option.len());
    }

    let named = NAMED.captures(word.as_bytes())?;
    let name = str::from_utf8(&named[1]).ok()?;
    let is_secret = match &named[2] {
        b"=" => {
            !name.starts_with('-') || is_secret_name(name) || word[named[0].len()..].contains('=')
        }
        _ => {
            follows(last, "-H")
                || last == "--header"
                || is_secret_name(name) && word.starts_with(['"', '\''])
        }
    };
    Some(named[0].len()).filter(|start| is_secret && *start < word.len())
}

/// Whether the word after `last` is the value of `option`, which may end a cluster such as `-sSu`.
fn follows(last: &str, option: &str) -> bool {
    let letters = last.strip_prefix('-').filter(|it| it.bytes().all(|it| it.is_ascii_alphabetic()));
    last == option || option.len() == 2 && letters.is_some_and(|it| it.ends_with(&option[1..]))
}

fn masked_from(word: &str, start: usize) -> String {
    let kept = &word[..start];
    [kept, MASK, &kept[..usize::from(kept.starts_with(['"', '\'']))]].concat()
}

/// What is quoted may be a command of its own, as it is for `ssh` or in a script.
fn masked_in_quotes(word: &str, depth: usize) -> String {
    static STRING: LazyLock<Regex> = LazyLock::new(|| regex(QUOTED));
    let masked = STRING.replace_all(word.as_bytes(), |found: &regex::bytes::Captures<'_>| {
        let string = String::from_utf8_lossy(&found[0]);
        let (quote, inside) = string.split_at(1);
        let text = inside.strip_suffix(quote).unwrap_or(inside);
        let plain = text.replace("\\\"", "\"").replace("\\n", "\n");
        let masked = match depth {
            DEEPEST => MASK.to_owned(),
            _ => masked_words(&without_here_documents(&plain), depth + 1),
        };
        [quote, if masked == plain { text } else { &masked }, &inside[text.len()..]].concat()
    });
    String::from_utf8_lossy(&masked).into_owned()
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(['"', '\'', ',', '[', ']'])
}

fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    PLACES.names.iter().any(|part| name.contains(part))
}

/// `data/masking.toml` explains the keys.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Places {
    pub(super) names: Vec<String>,
    pub(super) labels: Vec<String>,
    pub(super) files: Vec<String>,
    pub(super) options: HashMap<String, Vec<String>>,
}

pub(super) static PLACES: LazyLock<Places> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../data/masking.toml")).expect("the file is tested")
});

/// Each is masked but for its groups `kept` and `end`.
static PATTERNS: LazyLock<[Regex; 7]> = LazyLock::new(|| {
    let (name, bare) = (PLACES.names.join("|"), r#"[^\s"'\\,;|)}]"#);
    let value =
        format!(r#"(?:\\?"[^"]*"|'[^']*'|(?:(?:bearer|basic|token) +)?[^\s"'\\,;|)}}:]{bare}*)"#);
    [
        r"(?P<kept>\*\*\* Begin Patch).*?(?P<end>\*\*\* End Patch|\z)".to_owned(),
        r#"(?P<kept>://)(?:[^\s/:"']*:[^\s"']*|[^\s/"']*)(?P<end>@)"#.to_owned(),
        r#"(?P<kept>(?:://|\w\.\w+/)[^\s"'?#]*[?#])[^\s"']+"#.to_owned(),
        format!(r#"(?i)(?P<kept>(?:{name})[\w-]*\\?["']?\]? *[:=] *){value}"#),
        r#"(?P<kept>\?)[\w.%-]+=[^\s"']*"#.to_owned(),
        format!(r"(?i)(?P<kept>\bbearer +){bare}+"),
        r"(?i)(?P<kept>\b(?:password|identified by) +)'[^']*'".to_owned(),
    ]
    .map(|pattern| regex(&pattern))
});

/// Every delimiter is ASCII, so no match ends inside a character.
fn regex(pattern: &str) -> Regex {
    Regex::new(&format!("(?s-u){pattern}")).expect("the pattern is tested")
}

/// A string, which may lack its end.
const QUOTED: &str = r#""(?:\\.|[^"])*"?|'[^']*'?"#;
/// How far into a command its program may stand, behind wrappers and their options.
const PROGRAM_WORDS: usize = 32;
const DEEPEST: usize = 4;
/// From this length on, a run of letters and digits is taken for a token.
const RANDOM: usize = 20;
/// So is one with dashes in it, if a letter and a digit meet this often.
const MIXED_PAIRS: usize = 7;
