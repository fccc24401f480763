//! Why a CA cannot be made, read or used.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the key does not belong to the certificate")]
    Mismatch,
    #[error(transparent)]
    Certificate(#[from] rcgen::Error),
    #[error("the certificate is not PEM: {0}")]
    Pem(#[from] rustls::pki_types::pem::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
    #[error("the system gave no random numbers: {0}")]
    Random(#[from] getrandom::Error),
}
