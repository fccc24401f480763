//! Tells a leak from a mention, by the words on either side of it.

/// Whether a token that has no content is a leak. A mention is part of a sentence.
pub(super) fn is_loose(before: &str, after: &str, heads_answer: bool) -> bool {
    let ends_line = ends_line(after);
    if is_sentence_start(before) {
        // An answer may well start in lower case.
        return ends_line || !if heads_answer { is_explained(after) } else { goes_on(after) };
    }
    match is_glued(before) {
        // Chinese and Japanese put no space around a word.
        true => ends_line || !goes_on(after) && !before.ends_with(is_uncased),
        false if heads_answer && before.ends_with(", ") => {
            !is_explained(after) && !is_named(before)
        }
        false => ends_line && !is_named(before),
    }
}

/// Whether a marker with a payload is a leak. A model may start a call in mid-sentence.
pub(super) fn is_call(before: &str, after: &str) -> bool {
    let last_word = last_line(before).rsplit(' ').next().unwrap_or_default();
    let is_item = !last_word.contains(char::is_alphabetic) && !is_glued(before);
    is_sentence_start(before) || ends_line(after) && !is_item && !is_among(last_word, QUOTING)
}

/// Whether what follows `before` starts a line or a sentence.
pub(super) fn is_sentence_start(before: &str) -> bool {
    let end = before.trim_end_matches([' ', '\t']).trim_end_matches(['"', '”']);
    let in_list = end.strip_suffix('.').is_some_and(|number| {
        let rest = number.trim_end_matches(|c: char| c.is_ascii_digit());
        rest.len() < number.len() && (rest.is_empty() || rest.ends_with('\n'))
    });
    let opens_quote = before.ends_with('"');
    let abbreviated = ["e.g.", "i.e."].iter().any(|short| end.ends_with(short));
    let ends_sentence = |c: char| {
        "\n.!?。！？".contains(c)
            || c >= '\u{2600}' && !c.is_alphanumeric() && !('\u{3000}'..='\u{ffef}').contains(&c)
            || c == '\u{fe0f}'
    };
    end.chars().next_back().is_none_or(ends_sentence) && !abbreviated && !in_list && !opens_quote
}

/// Whether what follows `before` is stuck to the end of a word or a clause.
pub(super) fn is_glued(before: &str) -> bool {
    // In a string literal, `f"` opens and `\n` is no word.
    let is_open = before.ends_with('"') && last_line(before).matches('"').count() % 2 == 1;
    if is_open || before.ends_with("\\n") {
        return false;
    }
    let end = before.trim_end_matches(['"', '\'', '`', '”', '*', '_']);
    end.ends_with(|c: char| {
        c.is_alphanumeric() || ".!?)]}%".contains(c) || !c.is_ascii() && !OPENERS.contains(c)
    }) || before.ends_with("\n```")
}

/// Whether what follows `before` is indented as code is.
pub(super) fn is_indented(before: &str) -> bool {
    let text = before.trim_end_matches([' ', '\t']);
    text.ends_with('\n') && (before.len() - text.len() >= 4 || before.ends_with('\t'))
}

pub(super) fn ends_line(after: &str) -> bool {
    after.trim_start_matches([' ', '\t']).chars().next().is_none_or(|c| "\r\n".contains(c))
}

/// Whether `text` starts a new sentence or block, rather than continuing one.
pub(super) fn opens_sentence(text: &str) -> bool {
    let first = text.trim_start_matches(' ').chars().next();
    first.is_none_or(|c| c.is_uppercase() || "\r\n{[<".contains(c))
}

/// Whether a sentence goes on in `after`.
pub(super) fn goes_on(after: &str) -> bool {
    let spaced = after.strip_prefix(' ').unwrap_or_default();
    spaced.starts_with(|c: char| c.is_lowercase() || is_uncased(c) || "-–—=→(/".contains(c))
        || after.starts_with(|c| ".,:;?)-'\"”’»。，、：」".contains(c))
        || NOUNS.iter().any(|noun| after.starts_with(noun))
}

/// Whether `after` says what the thing before it is or does.
fn is_explained(after: &str) -> bool {
    let mut words = after.trim_start().split(' ');
    let (word, next) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
    let is_verb = word.ends_with('s')
        && word.bytes().all(|byte| byte.is_ascii_lowercase())
        && !is_among(word, ANSWER_OPENERS)
        && is_among(next.trim_end_matches('.'), OBJECTS);
    let is_explainer = word.starts_with(char::is_lowercase) && is_among(word, EXPLAINERS);
    (is_verb || is_explainer) && after.starts_with(char::is_whitespace)
        || [":", ",", ".", "—", "=", "→"].contains(&word)
        || NOUNS.iter().any(|noun| word.starts_with(noun))
}

/// Whether the sentence is about what comes next, as in "just reply NO_REPLY".
pub(super) fn leads_up_to_a_name(before: &str) -> bool {
    let sentence = tail(before).rsplit(['\n', '!', '?']).next().unwrap_or_default();
    let mut last_words = sentence.split_whitespace().rev().take(CUE_REACH);
    !sentence.ends_with(' ') || !sentence.contains(char::is_alphabetic) || last_words.any(is_cue)
}

fn is_named(before: &str) -> bool {
    let line = last_line(before);
    let word = line.rsplit([' ', '(']).next().unwrap_or_default();
    !before.ends_with(' ')
        || !line.contains(char::is_alphabetic) && !line.ends_with(char::is_numeric)
        || is_cue(word) && word != "it"
        || is_about_markup(line)
}

fn is_cue(word: &str) -> bool {
    word.contains(['_', ':', '>', '`']) && !word.contains("://") || is_among(word, CUES)
}

/// The last line of `before`, if it ends in a colon.
pub(super) fn lead_in(before: &str) -> Option<&str> {
    Some(last_line(before)).filter(|line| line.ends_with([':', '：']) && !is_glued(before))
}

pub(super) fn last_line(before: &str) -> &str {
    tail(before).trim_end().rsplit('\n').next().unwrap_or_default()
}

pub(super) fn is_about_markup(line: &str) -> bool {
    let mut words = line.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| is_among(word.trim_end_matches('s'), TOPICS)) || announces_example(line)
}

pub(super) fn announces_example(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    EXAMPLES.split(',').any(|words| line.contains(words))
}

fn tail(before: &str) -> &str {
    &before[before.floor_char_boundary(before.len().saturating_sub(SENTENCE))..]
}

fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn is_uncased(c: char) -> bool {
    c.is_alphabetic() && !c.is_lowercase() && !c.is_uppercase()
}

/// How many bytes are read before each marker. It keeps the work linear.
const SENTENCE: usize = 512;
const OPENERS: &str = "“„‘«‹「『（【《：、，→•\u{a0}";
const CUE_REACH: usize = 2;
const CUES: &str = "a about and answer answered answers as be by called emit emits for get gets got in is \
    it just like literal means meaning named of on only or output outputs print prints printed replied \
    replies reply respond responds return returned returns said say says see send sends sent string than \
    the token to try type use uses using was with word write writes wrote add append remove strip";
const TOPICS: &str = "token tag marker delimiter format template prompt chatml";
const EXAMPLES: &str = "for example,an example,example:,e.g.,like this,like so,like:,syntax,directive,format is,this format";
const QUOTING: &str =
    "is are be like as e.g. emit emits write writes output outputs prints returns use uses";
const EXPLAINERS: &str =
    "is means and or tag tags directive marker token will should must goes belongs";
const OBJECTS: &str = "a an the it its your my that this to in at as on up OpenClaw Hermes";
const ANSWER_OPENERS: &str =
    "yes thanks sounds looks seems this oops congrats cheers always perhaps";
/// "Tag" and "is", in languages that put no space before them.
const NOUNS: [&str; 6] = ["标签", "标记", "是", "タグ", "は", "태그"];
