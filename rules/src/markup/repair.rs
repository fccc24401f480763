//! Repairs a draft's markup.
//!
//! Leaving pieces out makes seams, where markup can break or appear by accident. Each step of
//! [`Draft::repair`] deals with one such case, and does not change a text that has no seams.

use std::iter::once;
use std::mem::take;

use super::draft::{Draft, Role, Token};
use super::{MarkKind, Markup, dialect, lenient};

impl Draft<'_> {
    pub(super) fn repair(&mut self) {
        self.drop_empty_pairs();
        if self.markup().dialect().is_some() {
            self.move_spaces_out();
            self.join_twin_pairs();
            self.drop_spoiled_pairs();
        }
        self.drop_stranded_signs();
        self.escape_new_signs();
        if self.markup() == Markup::TelegramMarkdownV2 {
            self.drop_pairs_across_quotes();
            // Keeps two `_` from being read as `__`. Telegram drops the carriage return.
            self.separate("\r", |mark, next| mark.text == "_" && next.text.starts_with('_'));
        }
        if self.markup().has_fence_language() {
            // Keeps the first word of the code from being read as its language.
            self.separate("\n", |mark, _| {
                mark.role == Role::Open(MarkKind::CodeBlock) && !mark.text.ends_with('\n')
            });
        }
    }

    /// The last resort: drops all marks but links, and escapes the text. In a language with no
    /// escapes code is kept too, since nothing else would protect its text.
    pub(super) fn flatten(&mut self) {
        let (markup, mut in_link) = (self.markup(), false);
        let keeps_code = markup.lacks_escapes();
        self.tokens.retain_mut(|token| {
            token.in_code &= keeps_code;
            let text = match token.role {
                Role::Open(MarkKind::Link) | Role::Close(MarkKind::Link) => {
                    in_link = token.role == Role::Open(MarkKind::Link);
                    return true;
                }
                Role::Open(kind) | Role::Close(kind) => return keeps_code && kind.is_code(),
                Role::Text if !in_link => markup.write_text(&token.text),
                Role::Escape(shown) => markup.write_text(&shown.to_string()),
                _ => return true,
            };
            if text != token.text {
                *token = Token::new(token.role, text);
            }
            true
        });
        self.repair();
    }

    fn drop_empty_pairs(&mut self) {
        let (mut seen, mut last_shown) = (0, 0);
        self.drop_pairs(|tokens, open, close| {
            let unseen = &tokens[seen..close];
            last_shown = unseen.iter().rposition(Token::shows).map_or(last_shown, |at| seen + at);
            seen = close;
            last_shown <= open
        });
    }

    /// Moves white space out of styles, since `** x**` is not bold. Tags need no such care.
    fn move_spaces_out(&mut self) {
        let (mut spaces, mut opens) = (Vec::new(), Vec::new());
        for token in take(&mut self.tokens) {
            let is_sign = !token.text.starts_with('<');
            match token.role {
                Role::Space | Role::LineSign => spaces.push(token),
                Role::Open(MarkKind::Style) if is_sign => opens.push(token),
                Role::Close(MarkKind::Style) if is_sign && opens.is_empty() => {
                    self.tokens.push(token)
                }
                Role::Close(MarkKind::Style) if is_sign => drop(opens.pop()),
                _ => self.tokens.extend(spaces.drain(..).chain(opens.drain(..)).chain([token])),
            }
        }
        self.tokens.append(&mut spaces);
    }

    /// Makes one pair of `*a**b*`, whose middle would be read as a double mark.
    fn join_twin_pairs(&mut self) {
        for token in take(&mut self.tokens) {
            let twin = self.tokens.pop_if(|last| {
                let backticks = |mark: &Token| mark.text.matches('`').count();
                match (last.role, token.role) {
                    (Role::Close(MarkKind::CodeBlock), Role::Open(MarkKind::CodeBlock)) => {
                        !last.adjoins(&token) && backticks(last) == backticks(&token)
                    }
                    (Role::Close(_), Role::Open(_)) => last.text == token.text,
                    _ => false,
                }
            });
            if twin.is_none() {
                self.tokens.push(token);
            }
        }
    }

    /// Drops a style that now stands inside a word, code that now touches a backtick, and the
    /// brackets of an address that changed.
    fn drop_spoiled_pairs(&mut self) {
        self.drop_pairs(|tokens, open, close| {
            let mark = &tokens[open];
            let before = tokens[..open].last().filter(|before| !before.adjoins(mark));
            let after = tokens.get(close + 1).filter(|after| !tokens[close].adjoins(after));
            let touches = |is_harmful: fn(char) -> bool| {
                before.is_some_and(|before| before.text.ends_with(is_harmful))
                    || after.is_some_and(|after| after.text.starts_with(is_harmful))
            };
            match mark.role {
                Role::Open(MarkKind::Style) => {
                    !lenient::works_in_words(&mark.text) && touches(char::is_alphanumeric)
                }
                Role::Open(MarkKind::Code) => touches(|c| c == '`'),
                _ => {
                    let has_seam = |two: &[Token]| !two[0].adjoins(&two[1]);
                    mark.text == "<" && tokens[open..=close].windows(2).any(has_seam)
                }
            }
        });
    }

    /// Drops a quote's or a heading's sign that no longer starts a line, or ends a quoted one.
    fn drop_stranded_signs(&mut self) {
        let (mut line_start, mut quoted) = (true, false);
        let mut tokens = take(&mut self.tokens).into_iter();
        while let Some(token) = tokens.next() {
            let keep = match token.role {
                Role::LineSign => line_start && !(quoted && token.text == ">"),
                Role::QuoteEnd => {
                    let mut rest = tokens.as_slice().iter().flat_map(|next| next.text.bytes());
                    let next = rest.find(|&byte| byte != b'\r');
                    quoted && next.is_none_or(|next| next == b'\n' && rest.next() != Some(b'>'))
                }
                _ => true,
            };
            if keep {
                line_start = self.starts_line_after(&token, line_start);
                quoted = token.role == Role::LineSign || (quoted && !token.breaks_line());
                self.tokens.push(token);
            }
        }
    }

    /// Escapes text that has come to start a line, where it would make a quote or a heading.
    fn escape_new_signs(&mut self) {
        let signs = match self.markup() {
            Markup::TelegramMarkdownV2 => &[">"],
            Markup::Markdown => dialect::MARKDOWN.line_prefixes,
            Markup::RichMarkdown => dialect::RICH_MARKDOWN.line_prefixes,
            Markup::Discord => dialect::DISCORD.line_prefixes,
            _ => return,
        };
        let mut line_start = true;
        let mut tokens = take(&mut self.tokens).into_iter();
        while let Some(token) = tokens.next() {
            let ahead = || once(&token).chain(tokens.as_slice()).flat_map(|next| next.text.bytes());
            let is_sign = |sign: &&str| ahead().take(sign.len()).eq(sign.bytes());
            if line_start && token.role == Role::Text && !token.in_code && signs.iter().any(is_sign)
            {
                self.tokens.push(Token::new(Role::Hidden, "\\"));
            }
            line_start = self.starts_line_after(&token, line_start);
            self.tokens.push(token);
        }
    }

    /// Drops a pair with one mark in a quote and the other outside, which Telegram refuses.
    fn drop_pairs_across_quotes(&mut self) {
        let (mut quotes, mut quote) = (Vec::with_capacity(self.tokens.len()), None);
        for (index, token) in self.tokens.iter().enumerate() {
            let goes_on =
                || self.tokens.get(index + 1).is_some_and(|next| next.role == Role::LineSign);
            if token.role == Role::LineSign {
                quote = quote.or(Some(index));
            } else if token.breaks_line() && !(token.text.matches('\n').count() == 1 && goes_on()) {
                quote = None;
            }
            quotes.push(quote);
        }
        self.drop_pairs(|_, open, close| quotes[open] != quotes[close]);
    }

    /// Puts `separator` at each seam after a mark that `clashes` with what follows it.
    fn separate(&mut self, separator: &'static str, clashes: fn(&Token, &Token) -> bool) {
        for token in take(&mut self.tokens) {
            let mark = self.tokens.last().filter(|last| !last.shows() && !last.adjoins(&token));
            if mark.is_some_and(|mark| clashes(mark, &token)) {
                self.tokens.push(Token::new(Role::Hidden, separator));
            }
            self.tokens.push(token);
        }
    }

    /// Whether a sign could follow `token`, given whether one could stand in its place.
    fn starts_line_after(&self, token: &Token, line_start: bool) -> bool {
        match token.role {
            Role::Space => token.breaks_line() && token.text.ends_with('\n'),
            Role::LineSign => line_start,
            _ => line_start && !token.shows() && self.markup() == Markup::TelegramMarkdownV2,
        }
    }

    /// Drops each pair for which `is_broken` holds, given the tokens and its two marks' indices.
    fn drop_pairs(&mut self, mut is_broken: impl FnMut(&[Token], usize, usize) -> bool) {
        let (mut keep, mut opens) = (vec![true; self.tokens.len()], Vec::new());
        for (index, token) in self.tokens.iter().enumerate() {
            if matches!(token.role, Role::Open(_)) {
                opens.push(index);
            } else if matches!(token.role, Role::Close(_))
                && let Some(open) = opens.pop()
                && is_broken(&self.tokens, open, index)
            {
                (keep[open], keep[index]) = (false, false);
            }
        }
        let mut keep = keep.into_iter();
        self.tokens.retain(|_| keep.next() == Some(true));
    }
}
