//! Why a transaction changed nothing.

use outwarden_rules::ledger::Key;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the store holds as many records as it may")]
    Full,
    #[error("the shared store is lost")]
    Lost,
    #[error("other hosts keep changing the same records")]
    Contended,
    #[error(
        "the record {0}:{1} cannot be read. Wait until it expires, or have the operator delete the \
         Redis key that ends so, or with no Redis move the journal folder away"
    )]
    Unreadable(Key, Key),
}
