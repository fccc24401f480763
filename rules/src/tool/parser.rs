//! Runs a tree-sitter grammar on text that may be hostile.

use std::cell::RefCell;

use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser, Tree};

/// The parser gets the text in pieces of this size, so that rereading is charged as work.
const PIECE: usize = 64;
const START: usize = 1 << 10;
/// The charge for the hundred steps between two progress reports. It is high, since error recovery
/// takes quadratic time, and the parser frees its stack by recursion.
const STRIDE: usize = 24 << 10;

/// The tree of `text`, unless `spend` refuses the work, which is counted in bytes.
pub(super) fn parse(
    language: &Language,
    text: &str,
    mut spend: impl FnMut(usize) -> bool,
) -> Option<Tree> {
    if !spend(START + text.len()) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(language).ok()?;
    let bytes = in_ascii(text);
    let spend = RefCell::new(spend);
    let mut read = |at: usize, _| {
        let rest = bytes.get(at..).filter(|_| spend.borrow_mut()(PIECE)).unwrap_or_default();
        &rest[..rest.len().min(PIECE)]
    };
    let mut should_stop = |_: &ParseState| !spend.borrow_mut()(STRIDE);
    let options = ParseOptions::new().progress_callback(&mut should_stop);
    parser.parse_with_options(&mut read, None, Some(options))
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

/// Replaces each byte that is not printable ASCII. A shell treats those as letters, but its grammar
/// takes some for spaces, and passes others to C's `isdigit`, which reads out of bounds.
fn in_ascii(text: &str) -> Vec<u8> {
    let is_safe = |byte: u8| byte.is_ascii_graphic() || b" \t\n".contains(&byte);
    text.bytes().map(|byte| if is_safe(byte) { byte } else { b'_' }).collect()
}
