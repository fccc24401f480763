//! The Markdown family: ordinary Markdown, and the dialects of Discord, Slack and WhatsApp.
//!
//! These channels accept any text, and their clients disagree on edge cases. In doubt a mark stays
//! literal, since dropping one could make two different messages compare equal.

use std::ops::Range;

use super::builder::Builder;
use super::dialect::Dialect;
use super::entity::Entities;
use super::html::{self, Flavor};
use super::rendered::Kind;

pub(super) fn read<'a>(raw: &'a str, dialect: &Dialect, out: &mut Builder<'a>) {
    let mut reader = Reader { raw, dialect, out, unclosed: [false; MAX_BACKTICKS] };
    let mut next = reader.line_start(0);
    while let Some(at) = dialect.special.find(raw, next) {
        next = reader.step(at).unwrap_or(at + 1);
    }
}

/// Each method reads one construct at `at` and returns its end, or `None` if there is none.
struct Reader<'a, 'r> {
    raw: &'a str,
    dialect: &'r Dialect,
    out: &'r mut Builder<'a>,
    /// By width: whether the rest of the text is known to have no closing run of backticks.
    unclosed: [bool; MAX_BACKTICKS],
}

impl Reader<'_, '_> {
    fn step(&mut self, at: usize) -> Option<usize> {
        match self.raw.as_bytes()[at] {
            b'\n' => {
                if self.dialect.barrier.is_some_and(|barrier| self.raw[at..].starts_with(barrier)) {
                    self.out.abandon_all();
                }
                Some(self.line_start(at + 1))
            }
            b'[' => {
                self.out.open("[", at..at + 1);
                Some(at + 1)
            }
            b']' => self.link(at).or_else(|| {
                self.out.abandon("[");
                None
            }),
            b'\\' => self.escape(at),
            b'&' => self.entity(at),
            b':' => self.bare_url(at),
            b'<' => self.tag(at).or_else(|| self.bracketed(at)),
            b'`' => {
                let run = run_at(self.raw, at);
                self.code(run.clone()).or(Some(run.end))
            }
            _ => Some(self.marks(run_at(self.raw, at))),
        }
    }

    fn line_start(&mut self, mut at: usize) -> usize {
        let prefixes = self.dialect.line_prefixes;
        while let Some(prefix) = prefixes.iter().find(|&prefix| self.raw[at..].starts_with(prefix))
        {
            self.out.push(Kind::LineSign, at..at + prefix.len());
            at += prefix.len();
        }
        at
    }

    fn escape(&mut self, at: usize) -> Option<usize> {
        let shown = self.raw[at + 1..].chars().next().filter(char::is_ascii_punctuation)?;
        self.out.escape(at..at + 2, shown);
        Some(at + 2)
    }

    fn entity(&mut self, at: usize) -> Option<usize> {
        let (shown, len) = self.dialect.entities?.parse(&self.raw[at..])?;
        self.out.escape(at..at + len, shown);
        Some(at + len)
    }

    /// Skips an address, whose `_`, `~` and `=` are marks only at its very end.
    fn bare_url(&self, at: usize) -> Option<usize> {
        let rest = self.raw[at..].strip_prefix("://")?;
        let len = rest.find(|c: char| c.is_whitespace() || "<>[]|*`&\\".contains(c));
        let address = rest[..len.unwrap_or(rest.len())]
            .trim_end_matches(['_', '~', '=', '.', ',', '!', '?', ')']);
        Some(at + 3 + address.len())
    }

    /// Reads the `](target)` that ends a label.
    fn link(&mut self, at: usize) -> Option<usize> {
        let len = target_len(self.raw[at..].strip_prefix("](")?)?;
        let mut target = at + 2..at + 2 + len;
        let end = target.end + 1;
        if let [b'<', .., b'>'] = self.raw.as_bytes()[target.clone()] {
            target = target.start + 1..target.end - 1;
        }
        let pair = self.out.close("[", at..end)?;
        self.out.link(pair, target.clone(), self.decode(target));
        Some(end)
    }

    fn tag(&mut self, at: usize) -> Option<usize> {
        self.dialect.html.then(|| html::read_tag(self.raw, at, Flavor::Web, self.out))?
    }

    /// Reads an atom, `<address>` or `<target|label>`.
    fn bracketed(&mut self, at: usize) -> Option<usize> {
        let start = at + 1;
        let close = start + self.raw[start..].find(['<', '>', '\n'])?;
        if !self.raw[close..].starts_with('>') {
            return None;
        }
        let inner = &self.raw[start..close];
        if is_atom(inner) {
            self.out.push(Kind::Atom, at..close + 1);
            return Some(close + 1);
        }

        let pipe = inner.find('|').filter(|_| self.dialect.piped_links).map(|len| start + len);
        if !is_address(&self.raw[start..pipe.unwrap_or(close)]) {
            return None;
        }
        let label = pipe.map_or(start, |pipe| pipe + 1);
        self.out.open("<", at..label);
        self.verbatim(label..close);
        let pair = self.out.close("<", close..close + 1)?;
        if let Some(pipe) = pipe {
            self.out.link(pair, start..pipe, self.decode(start..pipe));
        }
        Some(close + 1)
    }

    /// Reads the span or fenced block that a run of backticks opens.
    fn code(&mut self, open: Range<usize>) -> Option<usize> {
        let close = self.closing_backticks(&open)?;
        let mut code = &self.raw[open.end..close.start];
        let mut start = open.end;
        if open.len() >= 3 {
            if let Some((first, rest)) = code.split_once('\n')
                && self.is_fence_header(first.trim_end(), rest)
            {
                start += first.len() + 1;
                code = rest;
            }
            code = code.strip_suffix("\r\n").or(code.strip_suffix('\n')).unwrap_or(code);
        } else if self.dialect.barrier.is_some_and(|barrier| code.contains(barrier)) {
            return None;
        }
        let end = start + code.len();
        self.out.open("`", open.start..start);
        self.verbatim(start..end);
        self.out.close("`", end..close.end);
        Some(close.end)
    }

    fn closing_backticks(&mut self, open: &Range<usize>) -> Option<Range<usize>> {
        let width = open.len();
        if *self.unclosed.get(width)? {
            return None;
        }
        let mut next = open.end;
        while let Some(len) = self.raw[next..].find('`') {
            let run = run_at(self.raw, next + len);
            if run.len() == width || (width >= 3 && run.len() > width) {
                return Some(run.end - width..run.end);
            }
            next = run.end;
        }
        self.unclosed[width] = true;
        None
    }

    fn is_fence_header(&self, line: &str, code: &str) -> bool {
        let is_language = line.starts_with(|c: char| c.is_ascii_alphabetic())
            && line.chars().all(|c| c.is_ascii_alphanumeric() || "+#-_.".contains(c));
        line.is_empty() || (self.dialect.fence_language && is_language && !code.is_empty())
    }

    /// Passes over text that holds no marks. Slack undoes its entities even there.
    fn verbatim(&mut self, range: Range<usize>) {
        if self.dialect.entities == Some(Entities::Slack) {
            for offset in memchr::memchr_iter(b'&', &self.raw.as_bytes()[range.clone()]) {
                self.entity(range.start + offset);
            }
        }
    }

    /// Reads a run of one sign. A run of three is a single mark and a double one.
    fn marks(&mut self, run: Range<usize>) -> usize {
        let Range { start, end } = run;
        let signs = &self.raw[start..end];
        let known = |width| self.dialect.marks.contains(&&signs[..width]);
        let paired = match signs.len() {
            width @ (1 | 2) => known(width),
            3 => known(1) && known(2),
            _ => false,
        };
        if !paired {
            return end;
        }

        let in_words = works_in_words(signs);
        let hugs = |inner: Option<char>, outer: Option<char>| {
            inner.is_some_and(|c| !c.is_whitespace())
                && (in_words || !outer.is_some_and(char::is_alphanumeric))
        };
        let before = self.raw[..start].chars().next_back();
        let after = self.raw[end..].chars().next();
        let (opens, closes) = (hugs(after, before), hugs(before, after));

        let cut = if signs.len() == 3 { start + self.first_of_three(&run, closes) } else { end };
        for mark in [start..cut, cut..end].into_iter().filter(|mark| !mark.is_empty()) {
            let name = &self.raw[mark.clone()];
            let closed = closes && self.out.close(name, mark.clone()).is_some();
            if opens && !closed {
                self.out.open(name, mark);
            }
        }
        end
    }

    /// The width of the first mark in a run of three, chosen so that the two nest.
    fn first_of_three(&self, run: &Range<usize>, closes: bool) -> usize {
        let sign = char::from(self.raw.as_bytes()[run.start]);
        if let Some(innermost) =
            self.out.innermost().filter(|name| closes && name.starts_with(sign))
        {
            return innermost.len();
        }
        let next_run = self.raw[run.end..].find(sign).map(|len| run_at(self.raw, run.end + len));
        if next_run.is_some_and(|run| run.len() == 2) { 1 } else { 2 }
    }

    fn decode(&self, range: Range<usize>) -> String {
        let raw = &self.raw[range];
        self.dialect.entities.map_or_else(|| raw.to_owned(), |entities| entities.decode(raw))
    }
}

/// Only a double mark works inside a word, so `2*3*4` and `snake_case_name` stay whole.
pub(super) fn works_in_words(signs: &str) -> bool {
    signs.len() > 1 && !signs.starts_with('_')
}

/// The run of equal bytes that starts at `at`.
fn run_at(raw: &str, at: usize) -> Range<usize> {
    let rest = &raw.as_bytes()[at..];
    at..at + rest.iter().take_while(|&&byte| byte == rest[0]).count()
}

/// The length of a link's target, up to the parenthesis that balances the one before it.
fn target_len(rest: &str) -> Option<usize> {
    let mut depth = 0;
    for (len, byte) in rest.bytes().enumerate() {
        match byte {
            b')' if depth == 0 => return (len > 0).then_some(len),
            b')' => depth -= 1,
            b'(' if depth == MAX_PARENTHESES => break,
            b'(' => depth += 1,
            _ if byte.is_ascii_whitespace() => break,
            _ => {}
        }
    }
    None
}

/// Whether the text between angle brackets is a mention, an emoji, a timestamp or a command.
fn is_atom(inner: &str) -> bool {
    const SIGILS: [&str; 10] = ["@", "@!", "@&", "#", "!", ":", "a:", "t:", "id:", "/"];
    let mut names = SIGILS.iter().filter_map(|sigil| inner.strip_prefix(sigil));
    // A slash command ends in its id, which tells it from a closing tag.
    names.any(|name| name.starts_with(|c: char| c.is_alphanumeric() || c == '_'))
        && (!inner.starts_with('/') || inner.contains(':'))
}

pub(super) fn is_address(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once(':') else { return false };
    let is_scheme = !scheme.is_empty() && scheme.bytes().all(|byte| byte.is_ascii_alphanumeric());
    is_scheme
        && (rest.starts_with("//") || matches!(scheme, "mailto" | "tel"))
        && !rest.contains(' ')
}

/// Runs this wide are literal. Each narrower width can cost one fruitless search.
const MAX_BACKTICKS: usize = 8;

/// Bounds how many unfinished links can look at the same byte.
const MAX_PARENTHESES: usize = 4;
