//! The certificate authority that agents trust, and the leaves it issues for intercepted hosts.

mod error;
mod summary;

use std::sync::Arc;

use quick_cache::sync::Cache;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose, PublicKeyData, SerialNumber,
};
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer};
use time::{Duration, OffsetDateTime};

pub use self::error::Error;
pub use self::summary::Summary;

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// Shared by all leaves and never stored, so that the CA's key signs certificates only.
    leaf_key: KeyPair,
    leaves: Cache<String, Leaf>,
}

impl Authority {
    pub fn load(pem: &AuthorityPem) -> Result<Self, Error> {
        let key = KeyPair::from_pem(&pem.key)?;
        let certificate = CertificateDer::from_pem_slice(pem.certificate.as_bytes())?;
        let public_key = key.der_bytes();
        if !certificate.windows(public_key.len()).any(|bytes| bytes == public_key) {
            return Err(Error::Mismatch);
        }
        Ok(Self {
            issuer: Issuer::from_ca_cert_der(&certificate, key)?,
            leaf_key: KeyPair::generate()?,
            leaves: Cache::new(CACHED_LEAVES),
        })
    }

    /// A TLS configuration that presents `host`, a name or an address, and offers HTTP/2.
    pub fn server_config(&self, host: &str) -> Result<Arc<ServerConfig>, Error> {
        self.server_config_at(host, OffsetDateTime::now_utc())
    }

    fn server_config_at(
        &self,
        host: &str,
        now: OffsetDateTime,
    ) -> Result<Arc<ServerConfig>, Error> {
        let fresh = |leaf: &Leaf| (leaf.issued..leaf.issued + LEAF_RENEWAL).contains(&now);
        if let Some(leaf) = self.leaves.get(host).filter(fresh) {
            return Ok(leaf.config);
        }

        // Python's strict mode wants both key identifiers, which rcgen leaves out by default.
        let mut params = common_params(host, now, LEAF_LIFE)?;
        params.subject_alt_names = CertificateParams::new([host.to_owned()])?.subject_alt_names;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let certificate = params.signed_by(&self.leaf_key, &self.issuer)?;

        let key = PrivatePkcs8KeyDer::from(self.leaf_key.serialize_der());
        let mut config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];

        let config = Arc::new(config);
        self.leaves.insert(host.to_owned(), Leaf { config: config.clone(), issued: now });
        Ok(config)
    }
}

/// An authority as it is kept on disk.
pub struct AuthorityPem {
    pub certificate: String,
    pub key: String,
}

impl AuthorityPem {
    pub fn generate() -> Result<Self, Error> {
        // Trust stores look a CA up by name, so two installations must not share one.
        let name = format!("Outwarden CA {:08x}", getrandom::u32()?);
        let mut params = common_params(&name, OffsetDateTime::now_utc(), AUTHORITY_LIFE)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let key = KeyPair::generate()?;
        Ok(Self { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() })
    }
}

#[derive(Clone)]
struct Leaf {
    config: Arc<ServerConfig>,
    issued: OffsetDateTime,
}

fn common_params(
    name: &str,
    now: OffsetDateTime,
    life: Duration,
) -> Result<CertificateParams, Error> {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    let common_name: String = name.chars().take(MAX_COMMON_NAME).collect();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = now - BACKDATING;
    params.not_after = now + life;
    // The default serial is a hash of the key, which all leaves share.
    params.serial_number = Some(SerialNumber::from(getrandom::u64()?));
    Ok(params)
}

const AUTHORITY_LIFE: Duration = Duration::days(3650);
const LEAF_LIFE: Duration = Duration::days(7);
const LEAF_RENEWAL: Duration = Duration::days(1);
/// Allows for a client whose clock is behind.
const BACKDATING: Duration = Duration::days(1);
const CACHED_LEAVES: usize = 512;
const MAX_COMMON_NAME: usize = 64;

#[cfg(test)]
mod tests {
    use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConnection};

    use super::*;

    fn handshake(ca: &AuthorityPem, server: Arc<ServerConfig>, host: &'static str) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(ca.certificate.as_bytes()).unwrap()).unwrap();
        let config = ClientConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let mut client = ClientConnection::new(config.into(), host.try_into().unwrap()).unwrap();
        let mut server = ServerConnection::new(server).unwrap();

        let (mut hello, mut answer) = (Vec::new(), Vec::new());
        client.write_tls(&mut hello).unwrap();
        server.read_tls(&mut hello.as_slice()).unwrap();
        server.process_new_packets().unwrap();
        server.write_tls(&mut answer).unwrap();
        let mut answer = answer.as_slice();
        while client.read_tls(&mut answer).unwrap() > 0 {}
        client.process_new_packets().is_ok() && !client.is_handshaking()
    }

    #[test]
    fn a_leaf_is_good_for_its_own_name_or_address_only() {
        let pem = AuthorityPem::generate().unwrap();
        let authority = Authority::load(&pem).unwrap();
        for host in ["api.telegram.org", "127.0.0.1", "::1"] {
            let config = authority.server_config(host).unwrap();
            assert!(handshake(&pem, config.clone(), host), "{host}");
            assert!(!handshake(&pem, config, "discord.com"), "{host}");
        }
    }

    #[test]
    fn leaves_are_reused_and_then_renewed() {
        let authority = Authority::load(&AuthorityPem::generate().unwrap()).unwrap();
        let now = OffsetDateTime::now_utc();
        let at =
            |hours| authority.server_config_at("slack.com", now + Duration::hours(hours)).unwrap();
        let first = at(0);
        assert!(Arc::ptr_eq(&first, &at(23)));
        assert!(!Arc::ptr_eq(&first, &at(25)));
    }

    /// The value is from `openssl x509 -subject_hash`, for a CA of this name.
    #[test]
    fn the_subject_hash_is_openssls() {
        let params =
            common_params("Outwarden CA 6355f84f", OffsetDateTime::now_utc(), AUTHORITY_LIFE);
        let certificate = params.unwrap().self_signed(&KeyPair::generate().unwrap()).unwrap();
        assert_eq!(Summary::of(&certificate.pem()).unwrap().subject_hash, 0x1114_70bf);
    }

    #[test]
    fn a_key_from_another_authority_is_refused() {
        let (one, other) = (AuthorityPem::generate().unwrap(), AuthorityPem::generate().unwrap());
        let mixed = AuthorityPem { certificate: one.certificate, key: other.key };
        assert!(matches!(Authority::load(&mixed), Err(Error::Mismatch)));
    }
}
