//! How a placeholder is written: `SHAPE MARK LENGTH TAG`, with nothing between them.
//!
//! The shape is what SDKs check. The other three are 32 hex digits together, which nearly every
//! format allows. The length is that of the whole, so a placeholder of any earlier shape can be
//! found with no record of it. The tag signs the rest, the agent and the variable's name.

use std::ops::Range;

use memchr::memmem;
use outwarden_rules::ledger::Keyer;

/// Signs and verifies one agent's placeholders.
#[derive(Clone)]
pub struct Signer {
    pub agent: String,
    pub keyer: Keyer,
    /// Signs nothing new.
    pub earlier_keyer: Keyer,
}

impl Signer {
    pub(super) fn sign(&self, name: &str, shape: &str) -> String {
        let signed = format!("{shape}{MARK}{:04x}", shape.len() + ENDING);
        let tag = self.tag(&self.keyer, name, &signed);
        signed + &tag
    }

    pub(super) fn has_signed(&self, name: &str, placeholder: &str) -> bool {
        let Some((signed, tag)) =
            placeholder.split_at_checked(placeholder.len().saturating_sub(TAG))
        else {
            return false;
        };
        // Hashes compare in constant time.
        let is_by = |keyer| {
            blake3::hash(self.tag(keyer, name, signed).as_bytes()) == blake3::hash(tag.as_bytes())
        };
        is_by(&self.keyer) || is_by(&self.earlier_keyer)
    }

    fn tag(&self, keyer: &Keyer, name: &str, signed: &str) -> String {
        let key = keyer.key(["placeholder", &self.agent, name, signed].map(str::as_bytes));
        let mut tag = format!("{:032x}", u128::from_be_bytes(key.0));
        tag.truncate(TAG);
        tag
    }
}

/// Whether `bytes` seem to hold a placeholder.
pub fn is_in(bytes: &[u8]) -> bool {
    memmem::find(bytes, MARK.as_bytes()).is_some()
}

/// Where the first placeholder in `text` is, whoever signed it.
pub(super) fn find(text: &str) -> Option<Range<usize>> {
    let end = end_of_first(text)?;
    let length = usize::from_str_radix(&text[end - ENDING + MARK.len()..end - TAG], 16).ok()?;
    let start = end.checked_sub(length).filter(|_| length >= ENDING)?;
    text.is_char_boundary(start).then_some(start..end)
}

/// Where it ends. Percent-encoding leaves its ending alone, so this works before decoding too.
pub(super) fn end_of_first(text: &str) -> Option<usize> {
    let mark = text.find(MARK)?;
    let ending = text.as_bytes().get(mark..mark + ENDING)?;
    ending.iter().all(u8::is_ascii_hexdigit).then_some(mark + ENDING)
}

const MARK: &str = "fa4ede0f";
const TAG: usize = 20;
/// The mark, the length and the tag.
pub(super) const ENDING: usize = MARK.len() + 4 + TAG;
