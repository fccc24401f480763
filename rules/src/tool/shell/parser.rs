//! Runs tree-sitter's bash grammar on text that may be hostile.

use std::cell::RefCell;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

use super::Script;

/// The parser gets the text in pieces of this size, so that rereading is charged as work.
const PIECE: usize = 64;
const START: usize = 1 << 10;
/// The charge for the hundred steps between two progress reports. It is high, since error recovery
/// takes quadratic time.
const STRIDE: usize = 24 << 10;

/// The tree of `text`, unless `script` runs out of work.
pub(super) fn parse(text: &str, script: &mut Script) -> Option<Tree> {
    if !script.spend(START + text.len()) {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let bytes = in_ascii(text);
    let script = RefCell::new(script);
    let mut read = |at: usize, _| {
        let rest = bytes.get(at..).filter(|_| script.borrow_mut().spend(PIECE)).unwrap_or_default();
        &rest[..rest.len().min(PIECE)]
    };
    let mut should_stop = |_: &ParseState| !script.borrow_mut().spend(STRIDE);
    let options = ParseOptions::new().progress_callback(&mut should_stop);
    parser.parse_with_options(&mut read, None, Some(options))
}

/// Replaces each byte that is not printable ASCII. A shell treats those as letters, but the grammar
/// takes some for spaces, and passes others to C's `isdigit`, which reads out of bounds.
fn in_ascii(text: &str) -> Vec<u8> {
    let is_safe = |byte: u8| byte.is_ascii_graphic() || b" \t\n".contains(&byte);
    text.bytes().map(|byte| if is_safe(byte) { byte } else { b'_' }).collect()
}
