//! Reads the tool calls out of a Codex program: JavaScript whose only effects are `tools.NAME(…)`.
//!
//! A program is opaque unless it has no other way to `tools`. So it may use only a few kinds of
//! syntax, a few globals, and no property that leads to `Function`.

mod names;
mod value;

use std::collections::HashSet;

use serde_json::{Value, json};
use tree_sitter::Node;

use self::names::Names;
use self::value::{COMPUTED, Evaluator};
use super::opacity::{Opacity, SYNTAX_ERROR, TOO_MUCH};
use super::parser::{self, children};

const LONGEST_TEXT: usize = 512 << 10;
/// Beyond reading the text. See [`parser`].
const MOST_WORK: usize = 2 << 20;
const MOST_CALLS: usize = 64;
const TYPING: &str = "write_stdin";

const PLAIN_KINDS: &str = "program statement_block expression_statement empty_statement \
    lexical_declaration variable_declarator if_statement else_clause for_statement for_in_statement \
    while_statement break_statement continue_statement return_statement throw_statement \
    try_statement catch_clause finally_clause arrow_function formal_parameters array_pattern \
    object_pattern await_expression parenthesized_expression binary_expression unary_expression \
    ternary_expression call_expression arguments member_expression optional_chain object pair array \
    spread_element string string_fragment escape_sequence template_string template_substitution \
    number true false null undefined regex_pattern regex_flags";
/// They print, keep or convert a value.
const GLOBALS: &str = "text image audio generatedImage notify store load exit yield_control \
    String Number Boolean ALL_TOOLS JSON.stringify JSON.parse Promise.all Promise.allSettled \
    Object.keys Object.values Object.entries Array.isArray Math.min Math.max console.log";

#[derive(Default)]
pub(super) struct Program {
    pub(super) calls: Vec<Call>,
    /// What its loose strings would do, if they are what a computed argument stands for.
    pub(super) guesses: Vec<Call>,
    pub(super) opacity: Opacity,
}

pub(super) struct Call {
    pub(super) name: String,
    pub(super) input: Value,
    pub(super) is_computed: bool,
}

impl Program {
    pub(super) fn read(text: &str) -> Self {
        let (mut program, mut work) = (Self::default(), 0);
        let text = &text.replace("\r\n", "\n");
        let spend = |more: usize| {
            work += more;
            work <= MOST_WORK + 2 * text.len() && text.len() <= LONGEST_TEXT
        };
        let Some(tree) =
            parser::parse(&tree_sitter_javascript::LANGUAGE.into(), &without_escapes(text), spend)
        else {
            program.opacity.note(TOO_MUCH);
            return program;
        };
        program.opacity.note_if(tree.root_node().has_error(), SYNTAX_ERROR);
        let names = Names::of(tree.root_node(), text);
        let values = Evaluator::new(&names, text);
        let mut reader =
            Reader { program, text, names: &names, values, strings: Vec::new(), is_loose: false };
        let mut pending = vec![(tree.root_node(), "")];
        while let Some((node, parent)) = pending.pop() {
            pending
                .extend(reader.visit(node, parent).into_iter().rev().map(|it| (it, node.kind())));
        }
        reader.finish()
    }
}

struct Reader<'a> {
    program: Program,
    text: &'a str,
    names: &'a Names<'a>,
    values: Evaluator<'a>,
    strings: Vec<Node<'a>>,
    /// `tools` is used otherwise than in a plain call.
    is_loose: bool,
}

impl<'a> Reader<'a> {
    /// Returns the nodes to visit next.
    fn visit(&mut self, node: Node<'a>, parent: &str) -> Vec<Node<'a>> {
        let source = source(node, self.text);
        let field = |name| node.child_by_field_name(name);
        let is_listed = |list: &str, item: &str| list.split_whitespace().any(|it| it == item);
        let is_local = |node: Option<Node>| node.is_some_and(|it| self.names.is_local(it));
        let (is_plain, construct) = match node.kind() {
            _ if !node.is_named() => (node.kind() != "var", "`var`"),
            "call_expression" if let Some(name) = self.tool_called(node) => {
                self.add_call(name, field("arguments"));
                return field("arguments").into_iter().collect();
            }
            "member_expression"
                if source == "String.raw" || source.len() < 32 && is_listed(GLOBALS, source) =>
            {
                return Vec::new();
            }
            "identifier" | "shorthand_property_identifier" if source == "tools" => {
                self.is_loose = true;
                (false, "a use of `tools` other than `tools.NAME(…)`")
            }
            "identifier" | "shorthand_property_identifier" => {
                if source == "ALL_TOOLS" {
                    self.add_call("tool_search".to_owned(), None);
                }
                let is_known = is_local(Some(node)) || is_listed(GLOBALS, source);
                (is_known, "a global that is not one of the plain helpers")
            }
            "property_identifier" | "shorthand_property_identifier_pattern" => {
                let leads_out =
                    source.starts_with("__") || matches!(source, "constructor" | "prototype");
                (names::is_plain(source) && !leads_out, "a property that leads to other code")
            }
            "subscript_expression" => {
                (field("index").is_some_and(|it| self.names.is_number(it)), "a computed property")
            }
            "pair_pattern" => (
                field("key").is_some_and(|it| it.kind() == "property_identifier"),
                "a computed property",
            ),
            "assignment_expression" | "augmented_assignment_expression" | "update_expression" => (
                is_local(field("left").or(field("argument"))),
                "an assignment to no plain variable",
            ),
            "for_in_statement" => (field("kind").is_some(), "an assignment to no plain variable"),
            // The grammar does not end a comment at these, nor always tell `/` as an engine does.
            "comment" => {
                (!source.contains(['\r', '\u{2028}', '\u{2029}']), "an unusual line break")
            }
            "regex" => (parent == "arguments", "a regular expression outside a call's arguments"),
            kind => {
                self.strings.extend(matches!(kind, "string" | "template_string").then_some(node));
                (
                    is_listed(PLAIN_KINDS, kind),
                    "JavaScript beyond plain calls, loops and conditions",
                )
            }
        };
        self.program.opacity.note_if(!is_plain, construct);
        if node.kind() == "string" { Vec::new() } else { children(node) }
    }

    /// NAME in `tools.NAME(…)` or `tools["NAME"](…)`.
    fn tool_called(&mut self, call: Node<'a>) -> Option<String> {
        let callee = call.child_by_field_name("function")?;
        let object = callee.child_by_field_name("object")?;
        if source(object, self.text) != "tools" {
            return None;
        }
        let name = match callee.child_by_field_name("index") {
            Some(index) => self.values.text(index).filter(|_| index.kind() == "string")?,
            None => source(callee.child_by_field_name("property")?, self.text).to_owned(),
        };
        let leads_out = name.starts_with("__") || name == "constructor" || name == "valueOf";
        (names::is_plain(&name) && !leads_out).then_some(name)
    }

    fn add_call(&mut self, name: String, arguments: Option<Node<'a>>) {
        if self.program.calls.len() == MOST_CALLS {
            return self.program.opacity.note(TOO_MUCH);
        }
        let (input, is_computed) =
            arguments.map_or((Value::Null, false), |it| self.values.input(it));
        self.program.calls.push(Call { name, input, is_computed });
    }

    fn finish(mut self) -> Program {
        let anything =
            Call { name: "exec_command".into(), input: COMPUTED.into(), is_computed: true };
        let computed = self.program.calls.iter().filter(|call| call.is_computed);
        let calls: Vec<_> = computed.chain(self.is_loose.then_some(&anything)).collect();
        self.strings.retain(|node| !calls.is_empty() && !self.values.has_read(*node));
        let mut seen = HashSet::new();
        let strings = self.strings.iter().filter_map(|node| self.values.text(*node));
        let guesses = strings
            .filter(|text| seen.insert(text.clone()))
            .flat_map(|text| calls.iter().filter_map(move |call| call.given(&text)));
        self.program.guesses = guesses.take(MOST_CALLS).collect();
        self.program.guesses.extend(typed_together(&self.program.calls));
        self.program.opacity.note_if(self.names.hides_a_helper, "a variable named like a global");
        self.program.opacity.note_if(self.program.calls.is_empty(), "code in place of a command");
        self.program
    }
}

impl Call {
    /// The same call, with `text` for its first computed argument.
    fn given(&self, text: &str) -> Option<Self> {
        let mut input = self.input.clone();
        let slot = match &mut input {
            Value::Object(fields) => fields.values_mut().find(|value| *value == COMPUTED)?,
            whole => Some(whole).filter(|whole| *whole == COMPUTED)?,
        };
        *slot = text.into();
        Some(Self { name: self.name.clone(), input, is_computed: true })
    }
}

/// One line may be typed in several pieces.
fn typed_together(calls: &[Call]) -> Option<Call> {
    let typing = calls.iter().filter(|call| call.name == TYPING);
    let pieces: Vec<_> = typing.filter_map(|call| call.input["chars"].as_str()).collect();
    let input = (pieces.len() > 1).then(|| json!({ "chars": pieces.concat() }))?;
    Some(Call { name: TYPING.to_owned(), input, is_computed: true })
}

/// Each escape is a token to the grammar, and a patch has thousands. Blanking them moves no
/// string's end. One that could hide the end of a comment stays.
fn without_escapes(text: &str) -> String {
    let (mut shown, mut chars) = (String::with_capacity(text.len()), text.chars().peekable());
    while let Some(c) = chars.next() {
        match chars.next_if(|next| c == '\\' && next.is_ascii() && !"\n*".contains(*next)) {
            Some(_) => shown.push_str("__"),
            None => shown.push(c),
        }
    }
    shown
}

fn source<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}
