//! Where Redis is. The password goes in here, and never comes out as text.

use std::fmt;

use redis::{Client, ConnectionAddr, IntoConnectionInfo, TlsCertificates};

#[derive(Clone)]
pub struct Address(pub(super) Client);

impl Address {
    /// `roots`, in PEM, take the place of the system's.
    pub fn parse(url: &str, roots: Option<Vec<u8>>) -> Result<Self, JoinError> {
        // The library's own errors may quote the URL. A fragment would turn off verification.
        let is_redis = ["redis://", "rediss://"].iter().any(|scheme| url.starts_with(scheme));
        let info =
            url.into_connection_info().ok().filter(|_| is_redis && !url.contains(['#', '?']));
        let info = info.ok_or(JoinError::BadUrl)?;
        match (roots, info.addr()) {
            (None, _) => Client::open(info).map_err(|_| JoinError::BadUrl),
            (Some(roots), ConnectionAddr::TcpTls { .. }) => {
                let certificates = TlsCertificates { client_tls: None, root_cert: Some(roots) };
                Client::build_with_tls(info, certificates).map_err(|_| JoinError::BadRoots)
            }
            (Some(_), _) => Err(JoinError::RootsWithoutTls),
        }
        .map(Self)
    }

    pub(super) fn database(&self) -> i64 {
        self.0.get_connection_info().redis_settings().db()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = self.0.get_connection_info().addr();
        let scheme = if matches!(place, ConnectionAddr::Tcp(..)) { "redis" } else { "rediss" };
        write!(out, "{scheme}://{place}/{}", self.database())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum JoinError {
    #[error(
        "--store must be `embedded` or redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]. \
         Percent-encode any of / ? # % in the password"
    )]
    BadUrl,
    #[error("--store-ca must name a file of certificates in PEM")]
    BadRoots,
    #[error("--store-ca needs a rediss:// URL, since redis:// is not encrypted")]
    RootsWithoutTls,
    #[error("{0} refused the user or the password. Mend them in --store")]
    Refused(String),
    #[error("cannot make a fingerprint key: {0}")]
    NoRandomness(#[from] getrandom::Error),
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_url_gives_its_password_away() {
        let shown = |url| Address::parse(url, None).map(|address| address.to_string()).ok();
        assert_eq!(shown("redis://me:hunter2@127.0.0.1/3").unwrap(), "redis://127.0.0.1:6379/3");
        assert_eq!(shown("rediss://:hunter%2F2@localhost:1").unwrap(), "rediss://localhost:1/0");
        for bad in [
            "http://:hunter2@localhost",
            "redis://:hunter/2@localhost",
            "redis://me:12?3@localhost",
            "rediss://:hunter2@localhost#insecure",
            "hunter2",
        ] {
            assert_eq!(shown(bad), None);
        }
    }
}
