//! What an operator needs to tell one CA from another.

use aws_lc_rs::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use time::Date;

use crate::Error;

pub struct Summary {
    pub subject: String,
    /// SHA-256, written as OpenSSL and browsers show it.
    pub fingerprint: String,
    pub expires: Date,
}

impl Summary {
    pub fn of(certificate_pem: &str) -> Result<Self, Error> {
        let der = CertificateDer::from_pem_slice(certificate_pem.as_bytes())?;
        let (_, certificate) = x509_parser::parse_x509_certificate(&der)
            .map_err(|_| rcgen::Error::CouldNotParseCertificate)?;
        let hash = digest(&SHA256, &der);
        let pairs: Vec<_> = hash.as_ref().iter().map(|byte| format!("{byte:02X}")).collect();
        Ok(Self {
            subject: certificate.subject().to_string(),
            fingerprint: pairs.join(":"),
            expires: certificate.validity().not_after.to_datetime().date(),
        })
    }
}
