//! How a placeholder is written: `SHAPE MARK LENGTH TAG`, with nothing between them.
//!
//! The shape is what SDKs check. The other three are 32 hex digits together, which nearly every
//! format allows. The length is that of the whole, so a placeholder of any earlier shape can be
//! found with no record of it. The tag signs the rest, the agent and the variable's name.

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

const MARK: &str = "fa4ede0f";
const TAG: usize = 20;
/// The mark, the length and the tag.
pub(super) const ENDING: usize = MARK.len() + 4 + TAG;
