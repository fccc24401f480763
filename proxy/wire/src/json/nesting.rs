//! Finds where values end in JSON that is still arriving.

#[derive(Clone, Default)]
pub(crate) struct Nesting {
    /// How many arrays and objects are open.
    pub(crate) depth: usize,
    in_string: bool,
    is_escaped: bool,
}

impl Nesting {
    pub(crate) fn advance(&mut self, byte: u8) {
        match byte {
            _ if self.is_escaped => self.is_escaped = false,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => self.is_escaped = byte == b'\\',
            b'{' | b'[' => self.depth += 1,
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}
