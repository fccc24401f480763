//! Skips over ordinary text.

/// The ASCII characters at which a language's markup can start.
pub(super) struct Special([bool; 256]);

impl Special {
    pub(super) const fn new(mut bytes: &[u8]) -> Self {
        let mut table = [false; 256];
        while let [byte, rest @ ..] = bytes {
            table[*byte as usize] = true;
            bytes = rest;
        }
        Self(table)
    }

    /// The position of the first special character at or after `from`.
    pub(super) fn find(&self, raw: &str, from: usize) -> Option<usize> {
        let is_special = |&byte: &u8| self.0[usize::from(byte)];
        let rest = &raw.as_bytes()[from..];
        // Most text has no markup, so test eight bytes for each branch.
        let is_plain =
            |chunk: &&[u8; 8]| !chunk.iter().fold(false, |any, byte| any | is_special(byte));
        let plain = 8 * rest.as_chunks().0.iter().take_while(is_plain).count();
        Some(from + plain + rest[plain..].iter().position(is_special)?)
    }
}
