//! The top-level keys of a JSON body, found as it streams by and in constant memory.
//!
//! It checks no syntax, and takes a key in any case and any Unicode encoding, so that it finds all
//! that the most lenient server would.

use std::mem;

use memchr::memchr2;

/// The keys that say something of a request's shape.
const KEYS: [&str; 21] = [
    "jsonrpc",
    "id",
    "method",
    "params",
    "result",
    "error",
    "model",
    "messages",
    "contents",
    "input",
    "tools",
    "functions",
    "instructions",
    "prompt",
    "max_tokens",
    "anthropic_version",
    "previous_response_id",
    "agent",
    "assistant_id",
    "input_file_id",
    "requests",
];
/// How many of them, from the first, are JSON-RPC's.
const RPC_KEYS: usize = 6;
/// More than any of them takes with every letter escaped.
const KEPT_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct Outline {
    depth: usize,
    /// The depth of the keys that count: 2 in a batch, and 0 until the value has begun.
    top: usize,
    has_ended: bool,
    /// The start of the string that is being read.
    string: Option<Vec<u8>>,
    is_escaped: bool,
    /// The last key, and whether its colon has come.
    key: String,
    is_in_value: bool,
    /// One bit for each of `KEYS`: those that were seen, and those whose value is a list.
    seen: u32,
    lists: u32,
    has_foreign_key: bool,
    has_mcp_method: bool,
}

impl Outline {
    pub(super) fn read(&mut self, mut bytes: &[u8]) {
        while let (Some((&byte, rest)), false) = (bytes.split_first(), self.has_ended) {
            bytes = match self.string {
                Some(_) => self.read_string(bytes),
                None => {
                    self.read_mark(byte);
                    rest
                }
            };
        }
    }

    /// Whether the first value has ended, or the body is no JSON.
    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn is_batch(&self) -> bool {
        self.top == 2
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.seen & bit(key) != 0
    }

    pub(super) fn has_list(&self, key: &str) -> bool {
        self.lists & bit(key) != 0
    }

    /// Whether it has a key that JSON-RPC does not.
    pub(super) fn has_foreign_key(&self) -> bool {
        self.has_foreign_key
    }

    pub(super) fn has_mcp_method(&self) -> bool {
        self.has_mcp_method
    }

    fn read_mark(&mut self, byte: u8) {
        let is_at_top = self.depth == self.top;
        match byte {
            // With the bytes of a byte order mark, and the padding of UTF-16 and UTF-32.
            b' ' | b'\t' | b'\r' | b'\n' | 0x0c | 0 | 0xbb | 0xbf | 0xef | 0xfe | 0xff => {}
            b'{' if self.top == 0 => (self.top, self.depth) = (1, 1),
            b'[' if self.top == 0 => (self.top, self.depth) = (2, 1),
            _ if self.top == 0 => self.has_ended = true,
            b'"' => self.string = Some(Vec::new()),
            b'{' | b'[' => {
                if byte == b'[' && is_at_top && self.is_in_value {
                    self.lists |= bit(&self.key);
                }
                self.depth += 1;
            }
            b'}' | b']' => {
                self.is_in_value &= !is_at_top;
                self.depth -= 1;
                self.has_ended = self.depth == 0;
            }
            b':' if is_at_top => {
                let key = bit(&self.key);
                self.seen |= key;
                self.has_foreign_key |= key.trailing_zeros() as usize >= RPC_KEYS;
                self.is_in_value = true;
            }
            b',' if is_at_top => self.is_in_value = false,
            _ => {}
        }
    }

    /// Reads up to the next quote or escape, and gives the rest.
    fn read_string<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let plain = match mem::take(&mut self.is_escaped) {
            true => {
                self.is_escaped = bytes[0] == 0;
                self.keep(&bytes[..1]);
                return &bytes[1..];
            }
            false => memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()),
        };
        self.keep(&bytes[..plain]);
        match bytes.get(plain) {
            Some(b'"') => self.end_string(),
            Some(_) => {
                self.keep(b"\\");
                self.is_escaped = true;
            }
            None => return &[],
        }
        &bytes[plain + 1..]
    }

    fn keep(&mut self, bytes: &[u8]) {
        if let Some(kept) = self.string.as_mut().filter(|_| self.depth == self.top) {
            kept.extend(bytes.iter().filter(|byte| **byte != 0).take(KEPT_BYTES - kept.len()));
        }
    }

    fn end_string(&mut self) {
        let Some(kept) = self.string.take().filter(|_| self.depth == self.top) else { return };
        if self.is_in_value && self.key != "method" {
            return;
        }
        let text: String =
            serde_json::from_slice(&[b"\"", &kept[..], b"\""].concat()).unwrap_or_default();
        if self.is_in_value {
            self.has_mcp_method |= matches!(
                text.split_once('/'),
                Some(("tools" | "resources" | "prompts" | "completion", _))
            );
        } else {
            // By way of upper case, since Go takes `ſ` for `s`.
            self.key = text.to_uppercase().to_lowercase();
        }
    }
}

fn bit(key: &str) -> u32 {
    KEYS.iter().position(|known| *known == key).map_or(0, |index| 1 << index)
}
