//! Writes Telegram's two Markdown modes, whatever order the styles start and end in.
//!
//! A mark is written only once text needs it, and every mark is closed at the end of a line and at
//! a link. So no pair is empty, or crosses another or a quote.

use crate::markup::Markup;
use crate::markup::strict::is_emoji_or_time;

pub(super) struct Writer {
    markup: Markup,
    out: String,
    /// The styles of the next text, outermost first. One can be here several times.
    wanted: Vec<&'static str>,
    /// The marks that are open in `out`.
    open: Vec<&'static str>,
    link: Option<Link>,
    is_quoting: bool,
}

struct Link {
    target: String,
    /// Otherwise its label is ordinary text, and its target is shown after it.
    is_marked: bool,
}

impl Writer {
    pub(super) fn new(markup: Markup) -> Self {
        let (wanted, open) = (Vec::new(), Vec::new());
        Self { markup, out: String::new(), wanted, open, link: None, is_quoting: false }
    }

    pub(super) fn start(&mut self, mark: &'static str) {
        self.wanted.push(mark);
    }

    pub(super) fn end(&mut self, mark: &str) {
        if let Some(at) = self.wanted.iter().rposition(|wanted| *wanted == mark) {
            self.wanted.remove(at);
        }
    }

    pub(super) fn text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if !self.is_legacy() {
            let mut marks = Vec::new();
            for mark in &self.wanted {
                marks.extend((!marks.contains(mark)).then_some(*mark));
            }
            self.set_marks(&marks);
            return self.out.push_str(&self.markup.write_text(text));
        }

        // In the legacy mode nothing nests, and only text outside all marks can be escaped.
        if self.link.as_ref().is_some_and(|link| link.is_marked) {
            return self.out.push_str(text);
        }
        let code = self.wanted.last().filter(|mark| **mark == "`");
        let Some(&mark) = code.or(self.wanted.first()) else { return self.unmarked(text) };
        for (index, run) in text.split(mark).enumerate() {
            if index > 0 {
                self.unmarked(mark);
            }
            if !run.is_empty() {
                self.set_marks(&[mark]);
                self.out.push_str(run);
            }
        }
    }

    pub(super) fn code(&mut self, code: &str) {
        self.start("`");
        if self.is_legacy() {
            self.text(code);
        } else if !code.is_empty() {
            self.set_marks(&["`"]);
            self.out.push_str(&escaped_code(code));
        }
        self.end("`");
    }

    pub(super) fn code_block(&mut self, language: &str, code: &str) {
        if self.link.is_some() || (self.is_legacy() && code.contains("```")) {
            return self.code(code);
        }
        let code = if self.is_legacy() { code.to_owned() } else { escaped_code(code) };
        self.set_marks(&[]);
        self.mark("```");
        self.out.extend([language, "\n", &code, "\n```"]);
    }

    pub(super) fn start_link(&mut self, label: &str, target: String, is_image: bool) {
        let is_marked = !(self.is_legacy() && label.contains(']'));
        if is_marked {
            let is_emoji = is_image && !self.is_legacy() && is_emoji_or_time(&target);
            self.set_marks(&[]);
            self.mark(if is_emoji { "![" } else { "[" });
        }
        // An image may have no label, and Telegram drops a link that has none.
        let shown =
            if label.trim().is_empty() { target.replace(']', "%5D") } else { String::new() };
        self.link = Some(Link { target, is_marked });
        self.text(&shown);
    }

    pub(super) fn end_link(&mut self) {
        match self.link.take() {
            Some(Link { target, is_marked: true }) => {
                self.set_marks(&[]);
                self.out.extend(["](", &self.markup.write_target(&target), ")"]);
            }
            Some(Link { target, .. }) => self.text(&format!(" ({target})")),
            None => {}
        }
    }

    /// Makes the line that starts here a quote.
    pub(super) fn quote(&mut self) {
        self.out.push('>');
        self.is_quoting = true;
    }

    pub(super) fn is_quoting(&self) -> bool {
        self.is_quoting
    }

    /// Makes the quote that ends here expandable.
    pub(super) fn fold_quote(&mut self) {
        self.set_marks(&[]);
        self.out.push_str("||");
    }

    pub(super) fn line_break(&mut self) {
        self.set_marks(&[]);
        self.out.push('\n');
        self.is_quoting = false;
    }

    pub(super) fn finish(mut self) -> String {
        self.set_marks(&[]);
        self.out
    }

    fn unmarked(&mut self, text: &str) {
        self.set_marks(&[]);
        self.out.push_str(&self.markup.write_text(text));
    }

    fn set_marks(&mut self, marks: &[&'static str]) {
        let kept = self.open.iter().zip(marks).take_while(|(open, mark)| open == mark).count();
        for mark in self.open.split_off(kept).into_iter().rev() {
            if self.is_legacy() { self.out.push_str(mark) } else { self.mark(mark) }
        }
        for mark in &marks[kept..] {
            self.mark(mark);
            self.open.push(mark);
        }
    }

    /// A carriage return, which Telegram drops, keeps a mark from joining the sign before it.
    fn mark(&mut self, mark: &str) {
        let joins = match self.out.as_bytes() {
            [.., b'\\'] => self.is_legacy(),
            [.., b'_'] => !self.is_legacy() && mark.starts_with('_'),
            _ => false,
        };
        self.out.extend([if joins { "\r" } else { "" }, mark]);
    }

    fn is_legacy(&self) -> bool {
        self.markup == Markup::TelegramMarkdown
    }
}

fn escaped_code(code: &str) -> String {
    code.replace('\\', r"\\").replace('`', r"\`")
}
