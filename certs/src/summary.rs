//! What an operator needs to tell one CA from another.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use time::Date;

use crate::Error;

pub struct Summary {
    pub subject: String,
    /// SHA-256, written as OpenSSL and browsers show it.
    pub fingerprint: String,
    pub expires: Date,
    /// What OpenSSL names its file by in a folder of roots.
    pub subject_hash: u32,
}

impl Summary {
    pub fn of(certificate_pem: &str) -> Result<Self, Error> {
        let der = CertificateDer::from_pem_slice(certificate_pem.as_bytes())?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der)
            .map_err(|_| rcgen::Error::CouldNotParseCertificate)?;
        let hash = digest(&SHA256, &der);
        let pairs: Vec<_> = hash.as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
        // Of the name without its outer tag and length. Ours is one value, which goes in lower case.
        let (tags, value) = certificate.subject().as_raw().split_at_checked(13).unwrap_or_default();
        let name = [tags.get(2..).unwrap_or_default(), &value.to_ascii_lowercase()].concat();
        let sha1 = digest(&SHA1_FOR_LEGACY_USE_ONLY, &name);
        Ok(Self {
            subject_hash: sha1.as_ref().first_chunk().copied().map_or(0, u32::from_le_bytes),
            subject: certificate.subject().to_string(),
            fingerprint: pairs.join(":"),
            expires: certificate.validity().not_after.to_datetime().date(),
        })
    }
}
