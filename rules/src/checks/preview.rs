//! What to hold back of a message that may be a preview, since its end may grow into a value.

use super::pii::rule_for;
use crate::pii::{Growth, Scanner, Secrets};
use crate::{Act, Action, Message, Mode, Policy, Role, Splice, Text};

/// Looks at the ends of one message's texts.
#[derive(Clone, Copy)]
pub struct Ends<'a> {
    pub message: &'a Message,
    pub policy: &'a Policy,
    pub secrets: &'a Secrets,
    /// For an append, the end of the text that was streamed before it.
    pub earlier: &'a str,
}

impl Ends<'_> {
    /// Whether the message itself says that more will follow.
    pub fn is_preview(&self) -> bool {
        let has_cursor = |text: &Text| without_cursor(text.rendered().text()).is_some();
        matches!(self.message.act, Act::Draft | Act::Open | Act::Append)
            || self.message.texts.iter().any(|text| text.role.is_main() && has_cursor(text))
    }

    /// The message with each unfinished value crossed out. `None` if it has none.
    ///
    /// It is not cut, since Telegram refuses an edit that changes nothing, and all channels an
    /// empty text.
    pub fn crossed_out(&self) -> Option<Message> {
        let growth = match self.message.act {
            _ if self.is_preview() => Growth::Expected,
            Act::Edit => Growth::Possible,
            _ => Growth::Unlikely,
        };
        let mut crossed_out = None;
        for (index, text) in self.message.texts.iter().enumerate() {
            if !text.role.is_prose() {
                continue;
            }
            let shown = text.rendered().text();
            let words = without_cursor(shown).unwrap_or(shown);
            if let Some(value) = self.scan(|scanner| scanner.unfinished(words, growth)) {
                let cross = |c: char| if c == ' ' { ' ' } else { 'X' };
                let edit =
                    Splice::new(value.clone(), String::from_iter(shown[value].chars().map(cross)));
                let splices = text.rendered().splices(text.raw(), &[edit]);
                crossed_out.get_or_insert_with(|| self.message.clone()).texts[index].edit(&splices);
            }
        }
        crossed_out
    }

    /// For a piece of a stream, how many of the stream's last bytes must wait for the next piece.
    pub fn tail_length(&self) -> usize {
        let whole: String =
            [self.earlier].into_iter().chain(self.pieces().map(Text::raw)).collect();
        let value = self.scan(|scanner| scanner.unfinished(&whole, Growth::Expected));
        value.map_or(0, |value| whole.len() - value.start)
    }

    /// Whether it has a value that may have begun in the request before it.
    pub fn completes_value(&self) -> bool {
        if self.message.act != Act::Append {
            let mut texts = self.message.texts.iter().map(|text| text.rendered().text());
            return texts.any(|text| self.scan(|scanner| scanner.scan(text).pop()).is_some());
        }
        let pieces = self.pieces().map(|piece| piece.rendered().text());
        let (whole, seam) =
            (String::from_iter([self.earlier].into_iter().chain(pieces)), self.earlier.len());
        let hits = self.scan(|scanner| Some(scanner.scan(&whole))).unwrap_or_default();
        hits.iter().any(|hit| hit.range.start < seam && seam < hit.range.end)
    }

    fn pieces(&self) -> impl Iterator<Item = &Text> {
        self.message.texts.iter().filter(|text| text.role == Role::Body)
    }

    /// Searches for the kinds that would not be let through as they are.
    fn scan<T>(&self, search: impl FnOnce(Scanner<'_>) -> Option<T>) -> Option<T> {
        let rules = &self.policy.pii;
        let scanner = Scanner {
            wanted: &|kind| rule_for(kind, rules).1 > Action::Flag,
            secrets: self.secrets,
            credentials: &self.message.credentials,
            patterns: &rules.custom.patterns,
            allow: &rules.allow,
        };
        (self.policy.mode == Mode::Enforce).then(|| search(scanner))?
    }
}

/// Takes up to `length` bytes off the end of a piece, unless something else follows its text.
pub fn cut(piece: &mut Message, length: usize) -> Option<String> {
    let last = piece.texts.iter_mut().rfind(|text| text.role.is_prose())?;
    let raw = last.raw();
    let tail = raw.floor_char_boundary(raw.len().saturating_sub(length))..raw.len();
    let text =
        (last.role == Role::Body && !tail.is_empty()).then(|| raw[tail.clone()].to_owned())?;
    last.edit(&[Splice::new(tail, "")]);
    Some(text)
}

/// Whether a piece has no text left.
pub fn is_empty(piece: &Message) -> bool {
    piece.texts.iter().all(|text| !text.role.is_prose() || text.raw().is_empty())
}

/// Removes a streaming cursor: one block character at the end. Several are a progress bar.
pub(crate) fn without_cursor(text: &str) -> Option<&str> {
    let is_block = |c: char| ('▀'..='▟').contains(&c);
    let rest = text.trim_end().strip_suffix(|c| ('█'..='▏').contains(&c))?;
    (!rest.trim().is_empty() && !rest.ends_with(is_block)).then_some(rest)
}
