//! One word of a command, as its program would get it.

use super::construct::{BRACES, SUBSTITUTION, VARIABLE};
use crate::tool::opacity::{Construct, SYNTAX_ERROR};
use crate::tool::path;

const ODD_SIGN: Construct = "a special character outside quotes";

#[derive(Clone, Debug, Default)]
pub(crate) struct Word {
    /// With quoting undone. Expansions stay as they were written.
    pub(crate) text: String,
    pub(crate) expansion: Expansion,
    has_quotes: bool,
    has_braces: bool,
}

/// What the shell makes of a word, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Expansion {
    #[default]
    None,
    /// It has a `~`, and stays one word.
    Home,
    /// A glob or the like. It runs nothing and reveals only names, but may become other words.
    Words,
    Unknown(Construct),
}

impl Word {
    pub(in crate::tool) fn literal(text: &str) -> Self {
        Self { text: text.to_owned(), has_quotes: true, ..Self::default() }
    }

    /// A word that no shell reads, unless its tool joins the words up for one.
    pub(super) fn of_argv(text: Option<&str>) -> Self {
        let expansion = match text {
            Some(text) if text == "~" || text.starts_with("~/") => Expansion::Home,
            Some("/*" | "$HOME") => Expansion::Words,
            Some(_) => Expansion::None,
            None => Expansion::Unknown("a word that is no string"),
        };
        Self { expansion, ..Self::literal(text.unwrap_or_default()) }
    }

    /// The words of one simple command. Any other syntax ends up in a word that is not literal.
    pub(crate) fn split(command: &str) -> Vec<Self> {
        let (mut quote, mut is_escaped) = (None, false);
        let is_gap = |c| {
            match (quote, c) {
                _ if is_escaped => is_escaped = false,
                (Some(open), _) if c == open => quote = None,
                (None | Some('"'), '\\') => is_escaped = true,
                (None, '\'' | '"') => quote = Some(c),
                (None, ' ' | '\t') => return true,
                _ => {}
            }
            false
        };
        let words = command.split(is_gap).filter(|word| !word.is_empty());
        words.map(Self::unquote).flat_map(Self::without_braces).collect()
    }

    pub(super) fn unquote(source: &str) -> Self {
        let has_quotes = source.contains(['\'', '"', '\\']);
        let mut word = Self { has_quotes, ..Self::default() };
        let mut quote = None;
        let mut chars = source.chars();
        while let Some(c) = chars.next() {
            match (quote, c) {
                (Some(open), _) if c == open => quote = None,
                (Some('\''), _) => word.text.push(c),
                (None, '\'' | '"') => quote = Some(c),
                (_, '\\') => match chars.next() {
                    Some('\n') => {}
                    Some(next) if quote.is_none() || "$`\"\\".contains(next) => {
                        word.text.push(next)
                    }
                    Some(next) => word.text.extend([c, next]),
                    None => word.expands(Expansion::Unknown(SYNTAX_ERROR)),
                },
                (None, '$') if chars.as_str().starts_with(['\'', '"']) => {
                    word.expands(Expansion::Unknown("a string in $'…' quotes"));
                }
                _ => {
                    word.expands(word.expansion_at(c, chars.as_str(), quote.is_some()));
                    word.has_braces |= c == '{' && quote.is_none();
                    word.text.push(c);
                }
            }
        }
        if quote.is_some() {
            word.expands(Expansion::Unknown(SYNTAX_ERROR));
        }
        word
    }

    /// What `c` starts, where it comes after this text and before `rest`.
    fn expansion_at(&self, c: char, rest: &str, is_quoted: bool) -> Expansion {
        match c {
            // As at the end of a regular expression.
            '$' if is_quoted && rest.starts_with(['"', '|', ')', '/']) => Expansion::None,
            '$' if rest.starts_with('?') && !rest.starts_with("?[") => Expansion::Words,
            '$' if rest.starts_with("((") => Expansion::Unknown("arithmetic"),
            '$' if rest.starts_with('(') => Expansion::Unknown(SUBSTITUTION),
            '$' => Expansion::Unknown(VARIABLE),
            '`' => Expansion::Unknown(SUBSTITUTION),
            '\0' => Expansion::Unknown(ODD_SIGN),
            _ if is_quoted => Expansion::None,
            '~' if self.text.is_empty() || self.text.ends_with(['=', ':']) => Expansion::Home,
            '*' | '?' | '[' => Expansion::Words,
            '<' | '>' if rest.starts_with('(') => Expansion::Unknown("a process substitution"),
            // zsh expands `=name` to that program's path.
            '=' if self.text.is_empty() && !rest.trim_matches('=').is_empty() => {
                Expansion::Unknown(ODD_SIGN)
            }
            '#' if self.text.is_empty() => Expansion::Unknown(ODD_SIGN),
            _ if c.is_control() || "()<>|&; ".contains(c) => Expansion::Unknown(ODD_SIGN),
            _ => Expansion::None,
        }
    }

    fn expands(&mut self, more: Expansion) {
        if self.unknown().is_none() {
            self.expansion = self.expansion.max(more);
        }
    }

    pub(super) fn append(&mut self, rest: &Self) {
        self.text += &rest.text;
        self.expands(rest.expansion);
        self.has_quotes |= rest.has_quotes;
        self.has_braces |= rest.has_braces;
    }

    /// `a.{js,ts}` is two words. They are not literal, since not every shell would make them.
    pub(super) fn without_braces(mut self) -> Vec<Self> {
        if !self.has_braces || self.unknown().is_some() {
            return vec![self];
        }
        match path::choices(&self.text) {
            Some(texts) if texts == [self.text.as_str()] => vec![self],
            Some(texts) if !self.has_quotes => {
                let word = |text| Self { text, expansion: Expansion::Words, ..Self::default() };
                texts.into_iter().filter(|text| !text.is_empty()).map(word).collect()
            }
            _ => {
                self.expands(Expansion::Unknown(BRACES));
                vec![self]
            }
        }
    }

    pub(crate) fn is_literal(&self) -> bool {
        self.expansion == Expansion::None
    }

    /// It stays one word, whose value its text tells.
    pub(crate) fn is_fixed(&self) -> bool {
        self.expansion <= Expansion::Home
    }

    pub(super) fn unknown(&self) -> Option<Construct> {
        match self.expansion {
            Expansion::Unknown(construct) => Some(construct),
            _ => None,
        }
    }

    pub(in crate::tool) fn hides_choices(&self) -> bool {
        self.unknown() == Some(BRACES)
    }

    /// Whether it is `text`, or a glob that starts like it and may expand to it.
    pub(crate) fn may_be(&self, text: &str) -> bool {
        let is_glob = self.expansion == Expansion::Words && !self.text.starts_with('*');
        self.text == text || is_glob && path::may_expand_to(&self.text, text)
    }

    /// Its base name, in lower case since macOS finds programs in any.
    pub(crate) fn program(&self) -> String {
        self.text.rsplit('/').next().unwrap_or_default().to_lowercase()
    }

    pub(crate) fn is_option(&self) -> bool {
        self.text.starts_with('-')
    }

    /// Whether it is this short option, alone or among others, or an abbreviation of the long one.
    pub(super) fn sets(&self, short: &[char], long: &str) -> bool {
        match self.text.strip_prefix("--") {
            Some(name) => !name.is_empty() && long.starts_with(name),
            None => self.is_option() && self.text.contains(short),
        }
    }
}
