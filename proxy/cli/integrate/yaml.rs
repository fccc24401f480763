//! Edits one list of names in a YAML file, line by line, so that comments and layout stay.
//!
//! It understands block mappings, block lists and one-line `[lists]`, and refuses the rest.

use std::collections::BTreeSet;
use std::ops::Range;

use super::Obstacle;

/// A top-level key, and the key of a list below it.
type ListPath<'a> = [&'a str; 2];

pub(super) struct Document {
    /// Each with its line ending.
    lines: Vec<String>,
    newline: &'static str,
}

/// A key's line, and the lines below that belong to it.
struct Entry {
    line: usize,
    body: Range<usize>,
}

/// The lines of a block list's items, or the items of a one-line list.
enum List {
    Block(Vec<usize>),
    OneLine(Vec<String>),
}

impl Document {
    pub(super) fn read(text: &str) -> Result<Self, Obstacle> {
        let lines = text.split_inclusive('\n').map(str::to_owned).collect();
        let document = Self { lines, newline: if text.contains("\r\n") { "\r\n" } else { "\n" } };
        if let Some(line) = document.lines.iter().position(|line| has_odd_break(line)) {
            return Err(strange(line));
        }
        document.entries(document.whole())?;
        Ok(document)
    }

    pub(super) fn lists(&self, [outer, inner]: ListPath, name: &str) -> Result<bool, Obstacle> {
        let Some(outer) = self.find(self.whole(), outer)? else { return Ok(false) };
        let Some(inner) = self.child(&outer, inner)? else { return Ok(false) };
        Ok(match self.list(&inner)? {
            List::Block(lines) => lines.iter().any(|&line| self.item(line) == Some(name)),
            List::OneLine(items) => items.iter().any(|item| unquoted(item) == name),
        })
    }

    pub(super) fn with(mut self, path: ListPath, name: &str) -> Result<String, Obstacle> {
        if self.lists(path, name)? {
            return Ok(self.lines.concat());
        }
        let [outer_key, inner_key] = path;
        let Some(outer) = self.find(self.whole(), outer_key)? else {
            self.insert(self.lines.len(), 0, &format!("{outer_key}:"));
            return self.with(path, name);
        };
        let Some(inner) = self.child(&outer, inner_key)? else {
            let sibling = self.filled(outer.body).next();
            let indent = sibling.map_or(2, |line| self.indent(line));
            self.insert(outer.line + 1, indent, &format!("{inner_key}:"));
            return self.with(path, name);
        };
        match self.list(&inner)? {
            List::Block(lines) => {
                let (after, indent) = match lines.last() {
                    Some(&last) => (last, self.indent(last)),
                    None => (inner.line, self.indent(inner.line) + 2),
                };
                self.insert(after + 1, indent, &format!("- {name}"));
            }
            List::OneLine(mut items) => {
                items.push(name.to_owned());
                self.set_items(inner.line, &items);
            }
        }
        Ok(self.lines.concat())
    }

    /// Keys that this leaves with nothing below them go too.
    pub(super) fn without(mut self, path: ListPath, name: &str) -> Result<String, Obstacle> {
        if self.lists(path, name)?
            && let Some(outer) = self.find(self.whole(), path[0])?
            && let Some(inner) = self.child(&outer, path[1])?
        {
            let mut gone = BTreeSet::new();
            match self.list(&inner)? {
                List::Block(lines) => {
                    gone.extend(lines.iter().filter(|&&line| self.item(line) == Some(name)));
                    for Entry { line, body } in [inner, outer] {
                        // A comment that lost its key could become part of a text above it.
                        let next = (line + 1..self.lines.len()).find(|next| {
                            !gone.contains(next) && !self.lines[*next].trim_ascii().is_empty()
                        });
                        if self.filled(body).all(|line| gone.contains(&line))
                            && !(0..line).any(|above| self.keeps_blank_lines(above))
                            && next.is_none_or(|next| self.indent(next) <= self.indent(line))
                        {
                            gone.insert(line);
                        }
                    }
                }
                List::OneLine(mut items) => {
                    items.retain(|item| unquoted(item) != name);
                    self.set_items(inner.line, &items);
                }
            }
            gone.into_iter().for_each(|line: usize| self.lines[line].clear());
        }
        Ok(self.lines.concat())
    }

    fn whole(&self) -> Range<usize> {
        let first = self.filled(0..self.lines.len()).next();
        let marker = first.filter(|&line| self.content(line) == "---");
        marker.map_or(0, |line| line + 1)..self.lines.len()
    }

    fn child(&self, parent: &Entry, key: &str) -> Result<Option<Entry>, Obstacle> {
        match self.pair(parent.line) {
            Some((_, "")) => self.find(parent.body.clone(), key),
            _ => Err(strange(parent.line)),
        }
    }

    fn find(&self, mapping: Range<usize>, key: &str) -> Result<Option<Entry>, Obstacle> {
        let has_key = |entry: &Entry| self.pair(entry.line).is_some_and(|(found, _)| found == key);
        let mut found = self.entries(mapping)?.into_iter().filter(has_key);
        match (found.next(), found.next()) {
            (_, Some(repeated)) => Err(strange(repeated.line)),
            (only, None) => Ok(only),
        }
    }

    fn entries(&self, mapping: Range<usize>) -> Result<Vec<Entry>, Obstacle> {
        let is_top_level = mapping == self.whole();
        let first = self.filled(mapping.clone()).next().filter(|_| !is_top_level);
        let indent = first.map_or(0, |line| self.indent(line));
        let mut entries: Vec<Entry> = Vec::new();
        for line in self.filled(mapping) {
            // A list may stand at its key's own depth.
            let depth = self.indent(line) + usize::from(self.item(line).is_some());
            match entries.last_mut() {
                Some(entry) if depth > indent => entry.body.end = line + 1,
                _ if depth == indent && self.pair(line).is_some() => {
                    entries.push(Entry { line, body: line + 1..line + 1 });
                }
                _ => return Err(strange(line)),
            }
        }
        Ok(entries)
    }

    fn list(&self, entry: &Entry) -> Result<List, Obstacle> {
        let lines: Vec<_> = self.filled(entry.body.clone()).collect();
        let value = self.pair(entry.line).map_or("", |(_, value)| value);
        let is_item = |&line: &usize| self.item(line).is_some_and(is_name);
        let is_level = lines.windows(2).all(|two| self.indent(two[0]) == self.indent(two[1]));
        if value.is_empty() && lines.iter().all(is_item) && is_level {
            return Ok(List::Block(lines));
        }
        let inside = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let items = inside.ok_or_else(|| strange(entry.line))?.split(',').map(str::trim_ascii);
        let items: Vec<_> = items.filter(|item| !item.is_empty()).map(str::to_owned).collect();
        let is_plain = lines.is_empty() && items.iter().all(|item| is_name(unquoted(item)));
        is_plain.then_some(List::OneLine(items)).ok_or_else(|| strange(entry.line))
    }

    fn insert(&mut self, at: usize, indent: usize, content: &str) {
        if let Some(above) = self.lines[..at].last_mut().filter(|line| !line.ends_with('\n')) {
            above.push_str(self.newline);
        }
        self.lines.insert(at, format!("{}{content}{}", " ".repeat(indent), self.newline));
    }

    fn set_items(&mut self, line: usize, items: &[String]) {
        let text = &mut self.lines[line];
        if let (Some(open), Some(close)) = (text.find('['), text.find(']')) {
            text.replace_range(open + 1..close, &items.join(", "));
        }
    }

    /// Those of `lines` that hold more than a comment.
    fn filled(&self, lines: Range<usize>) -> impl Iterator<Item = usize> {
        lines.filter(|&line| !self.content(line).is_empty())
    }

    /// Whether it starts a text such as `|+`, which would take in the blank lines below a lost key.
    fn keeps_blank_lines(&self, line: usize) -> bool {
        let last =
            self.content(line).split_ascii_whitespace().rfind(|word| word.starts_with(['|', '>']));
        last.is_some_and(|header| header.contains('+'))
    }

    fn pair(&self, line: usize) -> Option<(&str, &str)> {
        let (key, value) = self.content(line).split_once(':')?;
        let key = unquoted(key.trim_ascii_end());
        (is_name(key) && (value.is_empty() || value.starts_with(' ')))
            .then(|| (key, value.trim_ascii()))
    }

    fn item(&self, line: usize) -> Option<&str> {
        self.content(line).strip_prefix("- ").map(|item| unquoted(item.trim_ascii()))
    }

    fn content(&self, line: usize) -> &str {
        // To YAML, a no-break space is a letter. A tab is no indent, so it stays and spoils a key.
        let text = self.lines[line].trim_start_matches(' ').trim_ascii_end();
        let text = text.split_once(" #").map_or(text, |(content, _)| content.trim_ascii_end());
        if text.trim_ascii_start().starts_with('#') { "" } else { text }
    }

    fn indent(&self, line: usize) -> usize {
        self.lines[line].bytes().take_while(|&byte| byte == b' ').count()
    }
}

/// Parsers differ on whether these end a line, or the file.
fn has_odd_break(line: &str) -> bool {
    let line = line.strip_suffix("\r\n").or(line.strip_suffix('\n')).unwrap_or(line);
    line.contains(|c: char| c.is_control() && c != '\t' || matches!(c, '\u{2028}' | '\u{2029}'))
}

fn unquoted(text: &str) -> &str {
    let inside = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or_else(|| inside('\'')).unwrap_or(text)
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./".contains(c))
}

fn strange(line: usize) -> Obstacle {
    Obstacle::NotUnderstood(format!("line {} is YAML of a kind that is not edited here", line + 1))
}
