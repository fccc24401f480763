//! Collects the commands in a syntax tree.
//!
//! The grammar and real shells disagree in places, and its recovery from an error can lose a whole
//! command. So a script is opaque unless all of it is of a few plain kinds.

use std::collections::HashMap;

use tree_sitter::Node;

use super::construct::{AMBIGUOUS, construct_of};
use super::programs::is_harmless_assignment;
use super::{Redirect, Script, Word, heredoc};
use crate::tool::opacity::{SYNTAX_ERROR, TOO_MUCH};
use crate::tool::parser::{self, children};
use crate::tool::path;

const CONTINUATION: &str = "\\\n";

pub(super) fn read(text: &str, script: &mut Script) {
    let shell = script.shell;
    if let Some(respelt) = read_once(text, script) {
        script.shell = script.start_subshell(script.parent_of(shell));
        read_once(&respelt, script);
    }
    script.shell = shell;
}

/// The grammar parses `((` as arithmetic, where a shell may see two subshells. If that happened,
/// this returns the text with `( (` instead, to be parsed again.
fn read_once(text: &str, script: &mut Script) -> Option<String> {
    let language = tree_sitter_bash::LANGUAGE.into();
    // The grammar loses the `-` in `python - <<EOF`. Words are read from `text`, which keeps it.
    let shown = text.replace(" - <<", " _ <<");
    let Some(tree) = parser::parse(&language, &shown, |work| script.spend(work)) else {
        script.opacity.note(TOO_MUCH);
        return None;
    };
    let (has_error, mut has_arithmetic) = (tree.root_node().has_error(), false);
    script.opacity.note_if(has_error, SYNTAX_ERROR);
    let mut pending = vec![(tree.root_node(), script.shell)];
    let mut reader = Reader { text, script, read_to: 0, redirects: HashMap::new() };
    while let Some((node, shell)) = pending.pop() {
        let children = if reader.is_text(node) { Vec::new() } else { children(node) };
        has_arithmetic |= node.kind() == "((";
        reader.script.shell = shell;
        reader.visit(node, &children);
        for (at, &child) in children.iter().enumerate().rev() {
            let is_apart = has_own_shell(child, node, children.get(at + 1));
            pending
                .push((child, if is_apart { reader.script.start_subshell(shell) } else { shell }));
        }
    }
    reader.skip_to(text.len());

    let part = |text: &str| text.replace("((", "( (").replace("((", "( (");
    if has_error {
        return text.contains("((").then(|| part(text));
    }
    // A well-formed `$((` is arithmetic to every shell.
    has_arithmetic.then(|| text.split("$((").map(part).collect::<Vec<_>>().join("$(("))
}

fn has_own_shell(node: Node, parent: Node, next: Option<&Node>) -> bool {
    // The grammar puts all of `a && b 2>&1` in the pipeline that only `b` is part of.
    let is_list = || node.child_by_field_name("body").unwrap_or(node).kind() == "list";
    matches!(node.kind(), "subshell" | "command_substitution" | "process_substitution")
        || next.is_some_and(|next| next.kind() == "&")
        || parent.kind() == "pipeline" && !is_list()
}

struct Reader<'a> {
    text: &'a str,
    script: &'a mut Script,
    /// The end of the last token.
    read_to: usize,
    /// By the id of their command, since the grammar hangs them on a statement around it.
    redirects: HashMap<usize, Vec<Node<'a>>>,
}

impl<'a> Reader<'a> {
    fn visit(&mut self, node: Node<'a>, children: &[Node<'a>]) {
        let construct = match node.kind() {
            "comment" if node.start_byte() == 0 || !self.gap(self.read_to, node).is_empty() => None,
            "heredoc_redirect" if self.is_plain_heredoc(children) => None,
            _ if self.is_text(node) => None,
            _ => construct_of(node),
        };
        self.script.opacity.note(construct);
        match node.kind() {
            "command" => self.command(node, children),
            "redirected_statement" => self.hand_down_redirects(children),
            "file_redirect" => self.redirect(node, children),
            "for_statement" => self.loop_values(node),
            _ => {}
        }
        if children.is_empty() {
            self.skip_to(node.start_byte());
            self.read_to = node.end_byte();
        }
    }

    fn command(&mut self, node: Node<'a>, children: &[Node<'a>]) {
        let is_redirect = |part: &Node| part.kind().ends_with("_redirect");
        let (mut redirects, mut parts): (Vec<_>, Vec<_>) =
            children.iter().copied().partition(is_redirect);
        parts.retain(|part| !matches!(part.kind(), "variable_assignment" | "comment"));
        redirects.extend(self.redirects.remove(&node.id()).unwrap_or_default());
        let stdin = redirects.iter().find_map(|redirect| self.here_text(*redirect));

        let mut words: Vec<Word> = Vec::new();
        let mut end = node.start_byte();
        for part in parts {
            let gap = self.gap(end, part);
            if gap.contains('\n') {
                // The grammar can run one line into the next.
                self.script.opacity.note(AMBIGUOUS);
                self.script.add_command(std::mem::take(&mut words), None);
            }
            let word = self.word(part);
            match words.last_mut() {
                Some(last) if gap.is_empty() => last.append(&word),
                _ => words.push(word),
            }
            end = part.end_byte();
        }
        // In `rm >log -r x`, the grammar takes `-r x` for more files to write to.
        for redirect in redirects {
            let strays = destinations(redirect).into_iter().skip(1);
            words.extend(strays.map(|stray| self.word(stray)));
        }
        self.script.add_command(words, stdin.as_deref());
    }

    fn hand_down_redirects(&mut self, children: &[Node<'a>]) {
        let Some((&(mut last), redirects)) = children.split_first() else { return };
        while matches!(last.kind(), "list" | "pipeline" | "negated_command")
            && let Some(child) = self::children(last).pop()
        {
            last = child;
        }
        let has_input = redirects.iter().any(|it| it.kind() == "heredoc_redirect");
        let is_for_group = has_input && last.kind() != "command";
        self.script.opacity.note_if(is_for_group, "a here-document for a group of commands");
        self.redirects.insert(last.id(), redirects.to_vec());
    }

    fn redirect(&mut self, node: Node<'a>, children: &[Node<'a>]) {
        let operator = children.iter().find(|child| !child.is_named()).map_or("", Node::kind);
        let files: Vec<_> = destinations(node).into_iter().map(|file| self.word(file)).collect();
        let is_plain = files.len() == 1 && !self.source(node).contains('\n');
        self.script.opacity.note_if(!is_plain, "a redirection among a command's words");
        let Some(file) = files.into_iter().next() else { return };
        let is_stream = match operator {
            ">&" => matches!(&*file.text, "1" | "2"),
            _ => path::is_stream(&file.text),
        };
        if !is_stream {
            self.script.opacity.note(file.unknown());
            let is_one_file =
                file.is_fixed() && !file.text.contains('{') && !operator.ends_with('&');
            self.script.opacity.note_if(!is_one_file, "a redirection to no one plain file");
            let folder = self.script.folder();
            self.script.redirects.push(Redirect { file, writes: operator.contains('>'), folder });
        }
    }

    /// The loop's body may open any of them.
    fn loop_values(&mut self, node: Node<'a>) {
        let folder = self.script.folder();
        for value in node.children_by_field_name("value", &mut node.walk()) {
            let file = self.word(value);
            self.script.redirects.push(Redirect { file, writes: false, folder: folder.clone() });
        }
    }

    /// Whether its value is known or harmless, although the grammar sees more in it.
    fn is_text(&self, node: Node) -> bool {
        match node.kind() {
            "string" => heredoc::substituted(self.source(node)).is_some(),
            "simple_expansion" => self.source(node) == "$?",
            "variable_assignment" => is_harmless_assignment(self.source(node)),
            _ => false,
        }
    }

    /// Whether a shell would take the same lines for its text, and expand nothing in them.
    fn is_plain_heredoc(&self, parts: &[Node]) -> bool {
        let [operator, start, between @ .., _body, end] = parts else { return false };
        let rest = self.text.get(start.end_byte()..end.end_byte()).unwrap_or_default();
        let Some((line, lines)) = rest.split_once('\n') else { return false };
        let is_on_line = |part: &Node| {
            let is_plain = !part.is_named()
                || matches!(part.kind(), "file_redirect" | "pipeline" | "list" | "command");
            is_plain && part.end_byte() <= start.end_byte() + line.len()
        };
        let after = self.text.get(end.end_byte()..).unwrap_or_default();
        (operator.kind(), end.kind()) == ("<<", "heredoc_end")
            && between.iter().all(is_on_line)
            && (line.is_empty() || line.starts_with(' '))
            && !(line.contains("<<") || line.ends_with('\\'))
            && (after.is_empty() || after.starts_with('\n'))
            && heredoc::body(self.source(*start), lines).is_some()
    }

    /// What a here-document or here-string feeds to its command.
    fn here_text(&mut self, redirect: Node<'a>) -> Option<String> {
        let mut parts = children(redirect);
        match redirect.kind() {
            "herestring_redirect" => Some(self.word(parts.pop()?).text),
            "heredoc_redirect" => {
                let body = parts.into_iter().find(|part| part.kind() == "heredoc_body")?;
                Some(self.source(body).to_owned())
            }
            _ => None,
        }
    }

    fn word(&mut self, node: Node<'a>) -> Word {
        let source = self.source(node);
        match heredoc::substituted(source) {
            _ if !self.script.spend(source.len()) => Word::default(),
            Some(text) if node.kind() == "string" => Word::literal(text),
            _ if node.kind() == "concatenation" && source.contains("<<") => {
                let mut word = Word::default();
                children(node).into_iter().for_each(|part| word.append(&self.word(part)));
                word
            }
            _ => Word::unquote(source),
        }
    }

    /// The grammar skips some things that a shell does not, such as an escaped space.
    fn skip_to(&mut self, position: usize) {
        let skipped =
            self.text.get(self.read_to..position).map(|gap| gap.replace(CONTINUATION, ""));
        let is_blank = |gap: String| gap.bytes().all(|byte| b" \t\n".contains(&byte));
        self.script.opacity.note_if(!skipped.is_some_and(is_blank), AMBIGUOUS);
    }

    fn gap(&self, from: usize, next: Node) -> String {
        self.text.get(from..next.start_byte()).unwrap_or_default().replace(CONTINUATION, "")
    }

    fn source(&self, node: Node) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }
}

fn destinations(redirect: Node<'_>) -> Vec<Node<'_>> {
    redirect.children_by_field_name("destination", &mut redirect.walk()).collect()
}
