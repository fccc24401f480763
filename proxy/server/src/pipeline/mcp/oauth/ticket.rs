//! What one of our OAuth URLs stands for. It is all in the URL, under a MAC, so it needs no memory,
//! outlives a restart, and cannot be aimed at another host.

use outwarden_rules::ledger::Keyer;
use serde::{Deserialize, Serialize};

use super::issuer::{Endpoint, Issuer, Visit};
use super::resource::Resource;
use crate::links;

pub(super) const PREFIX: &str = "/outwarden/oauth/";
/// After the prefix. An authorization server must know this URL, so its ticket is in `state`.
pub(super) const CALLBACK: &str = "callback";

/// It has the agent's name and never its token, since browsers see it.
#[derive(Deserialize, Serialize)]
pub(super) struct Ticket {
    pub(super) agent: String,
    pub(super) upstream: String,
    pub(super) step: Step,
}

#[derive(Deserialize, Serialize)]
pub(super) enum Step {
    Resource(Resource),
    Issuer(Issuer),
    Register(Endpoint),
    Authorize(Endpoint),
    Return(Visit),
    Token(Endpoint),
}

impl Ticket {
    pub(super) fn seal(&self, keyer: &Keyer) -> String {
        links::seal(keyer, PREFIX, &serde_json::to_vec(self).unwrap_or_default())
    }

    pub(super) fn open(keyer: &Keyer, sealed: &str) -> Option<Self> {
        serde_json::from_slice(&links::open(keyer, PREFIX, sealed)?).ok()
    }
}
