//! The kinds of shell syntax that are plain, and what a refusal calls the others.

use tree_sitter::Node;

use crate::tool::opacity::Construct;

pub(super) const VARIABLE: Construct = "a variable";
pub(super) const SUBSTITUTION: Construct = "a command substitution";
pub(super) const BRACES: Construct = "a brace expansion";
pub(super) const AMBIGUOUS: Construct =
    "a line break, escape or comment that shells may read otherwise";

/// `None` for the kinds of node that are plain.
pub(super) fn construct_of(node: Node) -> Option<Construct> {
    Some(match node.kind() {
        "((" | "arithmetic_expansion" => "arithmetic",
        _ if !node.is_named() => return None,
        "program"
        | "list"
        | "pipeline"
        | "subshell"
        | "compound_statement"
        | "command"
        | "command_name"
        | "redirected_statement"
        | "file_redirect"
        | "file_descriptor"
        | "concatenation"
        | "word"
        | "number"
        | "string"
        | "string_content"
        | "raw_string"
        | "heredoc_start"
        | "heredoc_body"
        | "heredoc_end" => return None,
        "command_substitution" => SUBSTITUTION,
        "process_substitution" => "a process substitution",
        "simple_expansion" | "expansion" => VARIABLE,
        "variable_assignment"
        | "variable_assignments"
        | "declaration_command"
        | "unset_command" => "a variable assignment",
        "for_statement" | "c_style_for_statement" | "while_statement" => "a loop",
        "if_statement" | "case_statement" | "test_command" | "negated_command" => "a condition",
        "function_definition" => "a function",
        "heredoc_redirect" => "a here-document that is not plain quoted text",
        "herestring_redirect" => "a here-string",
        "brace_expression" => BRACES,
        "comment" => AMBIGUOUS,
        _ => "unusual shell syntax",
    })
}
