//! Works out a call's arguments, as far as they are written out.

use std::collections::HashSet;

use serde_json::{Map, Value};
use tree_sitter::Node;

use super::names::Names;
use super::source;
use crate::tool::catalogue::CATALOGUE;
use crate::tool::parser::children;

/// Stands for what is not known. To the checks of commands and paths it is a variable.
pub(super) const COMPUTED: &str = "${computed}";
const DEEPEST: usize = 48;
/// In bytes read, since a variable can be used many times over.
const MOST_WORK: usize = 16 << 20;

pub(super) struct Evaluator<'a> {
    names: &'a Names<'a>,
    text: &'a str,
    /// The ids of the nodes whose value has been used.
    read: HashSet<usize>,
    is_computed: bool,
    depth: usize,
    work: usize,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(names: &'a Names<'a>, text: &'a str) -> Self {
        Self { names, text, read: HashSet::new(), is_computed: false, depth: 0, work: 0 }
    }

    /// A call's one argument, and whether any of it that matters is computed.
    pub(super) fn input(&mut self, arguments: Node<'a>) -> (Value, bool) {
        self.is_computed = false;
        let input = match (arguments.kind(), &parts(arguments)[..]) {
            ("arguments", []) => Value::Null,
            ("arguments", [only]) => self.value(*only),
            _ => self.computed(),
        };
        (input, self.is_computed)
    }

    pub(super) fn text(&mut self, node: Node<'a>) -> Option<String> {
        match self.value(node) {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn has_read(&self, node: Node) -> bool {
        self.read.contains(&node.id())
    }

    fn value(&mut self, node: Node<'a>) -> Value {
        self.work += 16 + if node.kind().ends_with("string") { node.byte_range().len() } else { 0 };
        if self.depth == DEEPEST || self.work > MOST_WORK {
            return self.computed();
        }
        self.depth += 1;
        let value = self.written_out(node);
        self.depth -= 1;
        self.read.insert(node.id());
        value.unwrap_or_else(|| self.computed())
    }

    fn written_out(&mut self, node: Node<'a>) -> Option<Value> {
        let (source, field) = (source(node, self.text), |name| node.child_by_field_name(name));
        Some(match node.kind() {
            "number" | "true" | "false" | "null" => serde_json::from_str(source).ok()?,
            "string" => unescaped(source.get(1..source.len().checked_sub(1)?)?)?.into(),
            "template_string" => self.template(node, unescaped)?.into(),
            "parenthesized_expression" => self.value(*parts(node).first()?),
            "array" => parts(node).into_iter().map(|item| self.value(item)).collect(),
            "object" => self.object(node).into(),
            "identifier" | "shorthand_property_identifier" => {
                // An array can be changed, and a number counted up, with no assignment.
                let value = self.value(self.names.value_of(node)?);
                let is_flat = |it: &Map<_, _>| it.values().all(|it: &Value| !it.is_array());
                self.is_computed |= !(value.is_string() || value.as_object().is_some_and(is_flat));
                value
            }
            "binary_expression" if field("operator")?.kind() == "+" => {
                (self.text(field("left")?)? + &self.text(field("right")?)?).into()
            }
            "call_expression" => self.built(field("function")?, field("arguments")?)?.into(),
            _ => return None,
        })
    }

    fn object(&mut self, node: Node<'a>) -> Map<String, Value> {
        let mut fields = Map::new();
        for part in parts(node) {
            let (key, value) = match part.kind() {
                "shorthand_property_identifier" => (Some(part), Some(part)),
                _ => (part.child_by_field_name("key"), part.child_by_field_name("value")),
            };
            let key = key.and_then(|key| match key.kind() {
                "string" => self.text(key),
                kind => kind.ends_with("identifier").then(|| source(key, self.text).to_owned()),
            });
            let Some((key, value)) = key.zip(value).filter(|(key, _)| key != "__proto__") else {
                self.is_computed = true;
                continue;
            };
            // Such as the id of a running shell, which comes from an earlier result.
            let is_inert = CATALOGUE.arguments.beside_command.contains(&key.clone().into());
            let was_computed = self.is_computed;
            let value = self.value(value);
            if is_inert && value == COMPUTED {
                fields.remove(&key);
            } else {
                fields.insert(key, value);
            }
            self.is_computed = was_computed || self.is_computed && !is_inert;
        }
        fields
    }

    /// ``String.raw`…` `` and `[…].join("\n")`, which patches are often written with.
    fn built(&mut self, callee: Node<'a>, arguments: Node<'a>) -> Option<String> {
        if source(callee, self.text) == "String.raw" && arguments.kind() == "template_string" {
            self.read.insert(arguments.id());
            self.work += arguments.byte_range().len();
            return self.template(arguments, |raw| Some(raw.to_owned()));
        }
        let list = callee.child_by_field_name("object").filter(|it| it.kind() == "array")?;
        let method = source(callee.child_by_field_name("property")?, self.text);
        let (&[separator], "join", "arguments") = (&parts(arguments)[..], method, arguments.kind())
        else {
            return None;
        };
        let separator = self.text(separator).filter(|it| it.len() <= 16)?;
        // `[a, , b]` has a hole, which is no node.
        let commas = children(list).iter().filter(|it| it.kind() == ",").count();
        let items: Vec<_> =
            parts(list).into_iter().map(|it| self.text(it)).collect::<Option<_>>()?;
        let ends_in_comma = children(list).iter().rev().nth(1).is_some_and(|it| it.kind() == ",");
        (commas + usize::from(!ends_in_comma) == items.len()).then(|| items.join(&separator))
    }

    fn template(&mut self, node: Node<'a>, cook: fn(&str) -> Option<String>) -> Option<String> {
        let (mut whole, mut from) = (String::new(), node.start_byte() + 1);
        for part in children(node).into_iter().filter(|it| it.kind() == "template_substitution") {
            whole += &cook(self.text.get(from..part.start_byte())?)?;
            let value = parts(part).first().and_then(|inner| self.text(*inner));
            self.is_computed |= value.is_none();
            whole += value.as_deref().unwrap_or(COMPUTED);
            from = part.end_byte();
        }
        // An engine reads a lone carriage return as a line feed.
        self.is_computed |= source(node, self.text).contains('\r');
        Some(whole + &cook(self.text.get(from..node.end_byte().checked_sub(1)?)?)?)
    }

    fn computed(&mut self) -> Value {
        self.is_computed = true;
        COMPUTED.into()
    }
}

fn parts(node: Node<'_>) -> Vec<Node<'_>> {
    children(node).into_iter().filter(|it| it.is_named() && it.kind() != "comment").collect()
}

/// The text between a string's quotes.
fn unescaped(source: &str) -> Option<String> {
    let (mut units, mut chars) = (Vec::<u16>::new(), source.chars());
    while let Some(c) = chars.next() {
        let escape = if c == '\\' { Some(chars.next()?) } else { None };
        let code = match escape {
            None => u32::from(c),
            Some('\n' | '\r' | '\u{2028}' | '\u{2029}') => continue,
            Some('0'..='9') => return None,
            Some(kind @ ('x' | 'u')) => {
                let rest = chars.as_str();
                let (digits, rest) = match rest.strip_prefix('{') {
                    Some(braced) => braced.split_once('}')?,
                    None => rest.split_at_checked(if kind == 'x' { 2 } else { 4 })?,
                };
                chars = rest.chars();
                u32::from_str_radix(digits, 16).ok()?
            }
            Some(other) => "btnvfr".find(other).map_or(u32::from(other), |at| 8 + at as u32),
        };
        match u16::try_from(code) {
            Ok(unit) => units.push(unit),
            Err(_) => units.extend(&*char::from_u32(code)?.encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16(&units).ok()
}
