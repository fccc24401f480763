//! A new raw string, put together from the pieces of an old one.

use std::borrow::Cow;
use std::ops::Range;

use super::rendered::{Kind, Piece, Rendered};
use super::{MarkKind, Markup};

pub(super) struct Draft<'a> {
    rendered: &'a Rendered,
    raw: &'a str,
    pub(super) tokens: Vec<Token<'a>>,
    /// The marks that are not closed yet, innermost last.
    open: Vec<Open<'a>>,
}

struct Open<'a> {
    token: usize,
    closer: &'a Piece,
    in_code: bool,
}

impl<'a> Draft<'a> {
    pub(super) fn new(rendered: &'a Rendered, raw: &'a str) -> Self {
        Self { rendered, raw, tokens: Vec::new(), open: Vec::new() }
    }

    pub(super) fn markup(&self) -> Markup {
        self.rendered.markup
    }

    pub(super) fn copy(&mut self, piece: &Piece) {
        let role = match piece.kind {
            Kind::Literal => return self.copy_text(piece.raw.clone()),
            Kind::Open { close } | Kind::Link { close } => return self.open(piece, close, true),
            Kind::Close => return self.close(),
            Kind::Atom => Role::Atom,
            Kind::Escape(shown) => Role::Escape(shown),
            Kind::Gap | Kind::Hidden => Role::Hidden,
            Kind::LineSign => Role::LineSign,
            Kind::QuoteEnd => Role::QuoteEnd,
        };
        self.push(role, piece.raw.clone());
    }

    /// Copies as much of a piece as lies in a range of the shown text.
    pub(super) fn copy_shown(&mut self, piece: &Piece, shown: Range<usize>) {
        let kept = shown.start.max(piece.shown.start)..shown.end.min(piece.shown.end);
        if kept == piece.shown {
            self.copy(piece);
        } else if !kept.is_empty() {
            self.copy_text(piece.raw_offset(kept.start)..piece.raw_offset(kept.end));
        }
    }

    /// Leaves a piece out. A paired mark stays until `repair` finds that its pair is empty.
    pub(super) fn skip(&mut self, piece: &Piece) {
        match piece.kind {
            Kind::Open { close } | Kind::Link { close } => self.open(piece, close, false),
            Kind::Close => self.close(),
            _ => {}
        }
    }

    pub(super) fn insert(&mut self, text: &'a str) {
        if !text.is_empty() {
            let role = if text.trim().is_empty() { Role::Space } else { Role::Text };
            self.tokens.push(Token { in_code: self.in_code(), ..Token::new(role, text) });
        }
    }

    /// Puts a quote or heading sign at the start, inside the `depth` outermost open marks.
    pub(super) fn prefix(&mut self, sign: &'a str, depth: usize) {
        let at = match self.markup() {
            Markup::TelegramMarkdownV2 => {
                self.open.get(depth).map_or(self.tokens.len(), |open| open.token)
            }
            _ => 0,
        };
        self.tokens.insert(at, Token::new(Role::LineSign, sign));
        self.open.iter_mut().skip(depth).for_each(|open| open.token += 1);
    }

    /// Closes all open marks but the `depth` outermost.
    pub(super) fn close_to(&mut self, depth: usize) {
        while self.open.len() > depth {
            self.close();
        }
    }

    pub(super) fn write(&self) -> String {
        self.tokens.iter().map(|token| &*token.text).collect()
    }

    /// With `keep_empty`, `repair` keeps a pair that never had any text, such as an image.
    fn open(&mut self, piece: &Piece, close: usize, keep_empty: bool) {
        let closer = &self.rendered.pieces[close];
        let kind = MarkKind::of(piece.kind, &self.raw[piece.raw.clone()]);
        let role =
            if keep_empty && closer.shown == piece.shown { Role::Hidden } else { Role::Open(kind) };
        let in_code = self.in_code() || kind.is_code();
        self.open.push(Open { token: self.tokens.len(), closer, in_code });
        self.push(role, piece.raw.clone());
    }

    fn close(&mut self) {
        let open = self.open.pop().expect("marks nest");
        let role = match self.tokens[open.token].role {
            Role::Open(kind) => Role::Close(kind),
            _ => Role::Hidden,
        };
        self.push(role, open.closer.raw.clone());
    }

    fn copy_text(&mut self, raw: Range<usize>) {
        let text = &self.raw[raw.clone()];
        let start = raw.end - text.trim_start().len();
        let end = start + text.trim().len();
        self.push(Role::Space, raw.start..start);
        self.push(Role::Text, start..end);
        self.push(Role::Space, end..raw.end);
    }

    fn push(&mut self, role: Role, raw: Range<usize>) {
        // An image's closing mark has no text, but keeps the pairs balanced.
        if !raw.is_empty() || matches!(role, Role::Close(_)) {
            let (origin, in_code) = (Some(raw.start), self.in_code());
            self.tokens.push(Token { role, text: self.raw[raw].into(), origin, in_code });
        }
    }

    fn in_code(&self) -> bool {
        self.open.last().is_some_and(|open| open.in_code)
    }
}

pub(super) struct Token<'a> {
    pub(super) role: Role,
    pub(super) text: Cow<'a, str>,
    /// Where it stands in the old string, unless it is new.
    pub(super) origin: Option<usize>,
    pub(super) in_code: bool,
}

/// Like a piece's [`Kind`], with the white space around literal text set apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Text,
    Space,
    Atom,
    Escape(char),
    Open(MarkKind),
    Close(MarkKind),
    LineSign,
    QuoteEnd,
    Hidden,
}

impl<'a> Token<'a> {
    pub(super) fn new(role: Role, text: impl Into<Cow<'a, str>>) -> Self {
        Self { role, text: text.into(), origin: None, in_code: false }
    }

    pub(super) fn shows(&self) -> bool {
        matches!(self.role, Role::Text | Role::Space | Role::Atom | Role::Escape(_))
    }

    pub(super) fn breaks_line(&self) -> bool {
        matches!(self.role, Role::Text | Role::Space) && !self.in_code && self.text.contains('\n')
    }

    /// Whether `next` came right after this in the old string.
    pub(super) fn adjoins(&self, next: &Self) -> bool {
        self.origin.is_some_and(|origin| next.origin == Some(origin + self.text.len()))
    }
}
