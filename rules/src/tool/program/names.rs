//! The variables that a program declares.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use tree_sitter::Node;

use super::source;
use crate::tool::parser::children;

/// More declarations of one name than this are not followed, which bounds each look-up.
const MOST_DECLARATIONS: usize = 64;

pub(super) struct Names<'a> {
    text: &'a str,
    declared: HashMap<&'a str, Vec<Declaration<'a>>>,
    assigned: HashSet<&'a str>,
    /// It declares `tools` or `String`, so that a call may not be what it seems.
    pub(super) hides_a_helper: bool,
}

struct Declaration<'a> {
    scope: Range<usize>,
    /// What it starts as, where it is declared alone.
    value: Option<Node<'a>>,
}

impl<'a> Names<'a> {
    pub(super) fn of(root: Node<'a>, text: &'a str) -> Self {
        let (declared, assigned) = Default::default();
        let mut names = Self { text, declared, assigned, hides_a_helper: false };
        let mut pending = vec![(root, 0..text.len())];
        while let Some((node, outer)) = pending.pop() {
            let field = |name| node.child_by_field_name(name);
            let (is_scope, pattern, value) = match node.kind() {
                "variable_declarator" => (false, field("name"), field("value")),
                "for_in_statement" => (true, field("kind").and(field("left")), None),
                "arrow_function" | "catch_clause" => {
                    (true, field("parameter").or(field("parameters")), None)
                }
                "assignment_expression" | "augmented_assignment_expression" => {
                    names.assigned.extend(field("left").map(|left| source(left, text)));
                    (false, None, None)
                }
                kind => (matches!(kind, "statement_block" | "for_statement"), None, None),
            };
            let scope = if is_scope { node.byte_range() } else { outer };
            if let Some(pattern) = pattern {
                names.declare(pattern, &scope, value.filter(|_| pattern.kind() == "identifier"));
            }
            if node.kind() != "string" {
                pending.extend(children(node).into_iter().map(|child| (child, scope.clone())));
            }
        }
        names
    }

    fn declare(&mut self, pattern: Node<'a>, scope: &Range<usize>, value: Option<Node<'a>>) {
        let mut pending = vec![pattern];
        while let Some(node) = pending.pop() {
            match node.kind() {
                "identifier" | "shorthand_property_identifier_pattern" => {
                    let name = source(node, self.text);
                    self.hides_a_helper |= matches!(name, "tools" | "String");
                    let all = self.declared.entry(name).or_default();
                    match all.len() < MOST_DECLARATIONS {
                        true => all.push(Declaration { scope: scope.clone(), value }),
                        false => _ = self.assigned.insert(name),
                    }
                }
                "formal_parameters" | "array_pattern" | "object_pattern" | "pair_pattern" => {
                    pending.extend(children(node));
                }
                _ => {}
            }
        }
    }

    pub(super) fn is_local(&self, name: Node) -> bool {
        is_plain(source(name, self.text)) && self.visible(name).next().is_some()
    }

    /// What a variable is set to, if it is never assigned again. `i++` only ever makes a number.
    pub(super) fn value_of(&self, name: Node) -> Option<Node<'a>> {
        let innermost = self.visible(name).min_by_key(|it| it.scope.len())?;
        innermost.value.filter(|_| !self.assigned.contains(source(name, self.text)))
    }

    pub(super) fn is_number(&self, node: Node) -> bool {
        let value = if node.kind() == "identifier" { self.value_of(node) } else { None };
        value.map_or(node.kind(), |value| value.kind()) == "number"
    }

    fn visible(&self, name: Node) -> impl Iterator<Item = &Declaration<'a>> {
        let (all, at) = (self.declared.get(source(name, self.text)), name.start_byte());
        all.into_iter().flatten().filter(move |it| it.scope.contains(&at))
    }
}

/// With no escape, and nothing that the grammar was not shown.
pub(super) fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_$".contains(&byte))
}
