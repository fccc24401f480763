//! JSON that is read one level at a time, and borrows everything below that level.

use std::borrow::Cow;

use super::{Grammar, Parser};
use crate::unreadable::{Result, Unreadable};

/// One well-formed value, as a slice of its document.
#[derive(Clone, Copy)]
pub(crate) struct Raw<'a>(pub(crate) &'a str);

impl<'a> Raw<'a> {
    pub(crate) fn parse(document: &'a [u8], grammar: Grammar) -> Result<Self> {
        let text = str::from_utf8(document).map_err(|_| Unreadable::Encoding)?;
        Parser::whole(text, grammar, Parser::skip).map(Self)
    }

    pub(crate) fn string(self) -> Option<String> {
        Parser::whole(self.0, Grammar::Lenient, Parser::string).ok().map(Cow::into_owned)
    }

    /// None unless it is an array.
    pub(crate) fn items(self) -> Option<Vec<Self>> {
        let item = |json: &mut Parser<'a>| json.skip().map(Self);
        Parser::whole(self.0, Grammar::Lenient, |json| json.elements(*b"[]", item)).ok()
    }

    /// Repeated keys included. None unless it is an object.
    pub(crate) fn members(self) -> Option<Vec<(Cow<'a, str>, Self)>> {
        Parser::whole(self.0, Grammar::Lenient, Self::members_from).ok()
    }

    /// The members of the object that `json` reads next.
    pub(crate) fn members_from(json: &mut Parser<'a>) -> Result<Vec<(Cow<'a, str>, Self)>> {
        json.members(|json, key| Ok((key, Self(json.skip()?))))
    }

    /// The last member with this key.
    pub(crate) fn get(self, key: &str) -> Option<Self> {
        self.members()?.into_iter().rfind(|(own, _)| own == key).map(|(_, value)| value)
    }
}
