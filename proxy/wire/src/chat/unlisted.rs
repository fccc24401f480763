//! A hash of the fields that a channel's tables do not list.

use blake3::{Hash, Hasher};

use crate::params::Node;

/// The same for every encoding and order of keys. `None` if the value is false or empty, since
/// SDKs differ in whether they spell such a value out.
pub(crate) fn hash(node: Node<'_>) -> Option<Hash> {
    let mut hasher = Hasher::new();
    hasher.update(&node.key().len().to_le_bytes()).update(node.key().as_bytes());
    let Some(structure) = node.structure() else {
        let value = match node.text().unwrap_or("\u{fffd}") {
            "" | "false" | "False" | "null" => return None,
            "True" => "true",
            value => value,
        };
        return Some(hasher.update(value.as_bytes()).finalize());
    };
    let mut children: Vec<_> = structure.children().collect();
    children.sort_by_key(|child| child.key());
    let hashes: Vec<_> = children.into_iter().map(hash).collect();
    hashes.iter().flatten().next()?;
    // An empty item of an array still holds its place.
    for child in hashes.iter().filter(|child| child.is_some() || structure.is_array()) {
        hasher.update(child.unwrap_or(Hash::from([0; 32])).as_bytes());
    }
    Some(hasher.finalize())
}
