//! Which certificates an upstream may show. They are always verified.

use std::path::Path;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};
use tower::BoxError;

/// The roots that one upstream trusts besides the public ones.
#[derive(Default)]
pub(super) struct Trust {
    pub(super) id: Option<blake3::Hash>,
    roots: Vec<CertificateDer<'static>>,
}

impl Trust {
    pub(super) fn with_roots_from(path: &Path) -> Result<Self, BoxError> {
        let pem = std::fs::read(path)?;
        let roots: Vec<_> = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?;
        match RootCertStore::empty().add_parsable_certificates(roots.iter().cloned()) {
            (0, _) => Err("it holds none".into()),
            _ => Ok(Self { id: Some(blake3::hash(&pem)), roots }),
        }
    }

    pub(super) fn tls(&self, public_roots: &RootCertStore, offers_http2: bool) -> ClientConfig {
        let mut roots = public_roots.clone();
        roots.add_parsable_certificates(self.roots.iter().cloned());
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let mut tls = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .with_root_certificates(roots)
            .with_no_client_auth();
        if offers_http2 {
            tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        }
        tls
    }
}

pub(crate) fn public_roots() -> Vec<CertificateDer<'static>> {
    let roots = rustls_native_certs::load_native_certs().certs;
    if roots.is_empty() {
        tracing::warn!(
            "this host trusts no public CA, so HTTPS will fail. Install ca-certificates"
        );
    }
    roots
}
