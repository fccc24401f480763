//! Private keys in PEM or OpenPGP armour: whole, cut short, or flattened into one line.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::placeholder::is_placeholder_key;

pub(super) fn find(text: &str) -> impl Iterator<Item = Range<usize>> {
    static OPENING: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(BEGIN));
    OPENING.find_iter(text.as_bytes()).filter_map(|start| {
        let body_start = start + armour_line(&text[start..], BEGIN)?;
        let rest = &text[body_start..];
        let body = &rest[..rest.find(DASHES).unwrap_or(rest.len())];
        let material_end = material_end(body).filter(|&end| !is_excerpt(body, end))?;
        let closed = armour_line(&rest[body.len()..], END).map(|closing| body.len() + closing);
        Some(start..body_start + closed.unwrap_or(material_end))
    })
}

/// The length of the line that `rest` starts with, if it opens or closes a private key.
fn armour_line(rest: &str, opening: &str) -> Option<usize> {
    let rest = rest.strip_prefix(opening)?;
    let label = &rest[..rest.find('-')?];
    (label.contains("PRIVATE KEY") && rest[label.len()..].starts_with(DASHES))
        .then_some(opening.len() + label.len() + DASHES.len())
}

/// Where the lines of Base64 end. `None` if there are none, as when a text only names the format.
fn material_end(body: &str) -> Option<usize> {
    let mut end = None;
    let mut at = 0;
    for word in body.as_bytes().split(|&c| !c.is_ascii_alphanumeric() && !b"+/=".contains(&c)) {
        let (start, stop) = (at, at + word.len());
        at = stop + 1;
        if start - end.unwrap_or(0) > LONGEST_GAP {
            break;
        }
        if word.is_empty() {
            continue;
        }
        let word = &body[start..stop];
        let is_last_line = end.is_some_and(|end| matches!(&body[end..start], "\n" | "\r\n" | "\\"))
            && !body[stop..].starts_with(' ');
        if is_last_line || is_material(word) {
            end = Some(stop);
        }
    }
    end
}

/// Whether dots cut an RSA key off within its first line, all of which is in the public key too.
fn is_excerpt(body: &str, material_end: usize) -> bool {
    let [material, rest] = [&body[..material_end], &body[material_end..]]
        .map(|it| it.trim_start_matches(['\\', 'n', '\r', '\n', ' ']));
    material.starts_with("MII") && material.len() <= LONGEST_LINE && rest.starts_with(['.', '…'])
}

fn is_material(word: &str) -> bool {
    // An RSA key starts so, perhaps after the `n` of an escaped line break.
    let starts_key = word.trim_start_matches('n').starts_with("MII") && word.len() >= 8;
    starts_key || (word.len() >= 16 && !is_placeholder_key(word))
}

const BEGIN: &str = "-----BEGIN ";
const END: &str = "-----END ";
const DASHES: &str = "-----";
const LONGEST_LINE: usize = 76;

/// Room for headers such as `Proc-Type`, and for the quotes and indents of source code.
const LONGEST_GAP: usize = 128;
