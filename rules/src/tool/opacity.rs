//! Why a call cannot be fully analysed.

/// A phrase that completes "This call has …", such as "a variable". It never quotes the call.
pub(crate) type Construct = &'static str;

pub(super) const TOO_MUCH: Construct = "more text or nesting than is analysed";
pub(super) const SYNTAX_ERROR: Construct = "a syntax error";

/// The first construct met that may hide something.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Opacity(pub(crate) Option<Construct>);

impl Opacity {
    pub(super) fn note(&mut self, construct: impl Into<Option<Construct>>) {
        self.0 = self.0.or(construct.into());
    }

    pub(super) fn note_if(&mut self, is_met: bool, construct: Construct) {
        self.note(is_met.then_some(construct));
    }
}
