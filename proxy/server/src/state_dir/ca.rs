//! The CA's files: making them, and replacing them.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use outwarden_certs::{Authority, AuthorityPem, Summary};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use super::{Error, PRIVATE, PUBLIC, StateDir, at, read, write};
use crate::upstream::public_roots;

#[derive(Clone)]
pub struct CaFiles {
    /// What agents must trust.
    pub certificate: PathBuf,
    /// The certificate with the public roots, for settings that replace a trust store.
    pub bundle: PathBuf,
    /// The certificate from before the last rotation. Its key is beside it.
    pub previous: PathBuf,
    folder: PathBuf,
}

impl CaFiles {
    /// Makes whatever is missing. With nothing missing it takes no lock, so it cannot get in the
    /// way of a server that is starting.
    pub fn prepare(state_dir: &Path) -> Result<Self, Error> {
        let files = Self::in_folder(&std::path::absolute(state_dir).map_err(at(state_dir))?);
        if !(files.certificate.exists() && files.bundle.exists()) {
            StateDir::open(state_dir.to_owned())?.authority(&public_roots())?;
        }
        Ok(files)
    }

    /// Keeps the certificate of another user's or host's server, in a folder of its own.
    pub fn of_other_server(state_dir: &Path, pem: &str) -> Result<Self, Error> {
        let name = blake3::hash(pem.as_bytes()).to_hex();
        let folder = state_dir.join("servers").join(&name[..16]);
        let files = Self::in_folder(&std::path::absolute(&folder).map_err(at(&folder))?);
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(at(&folder))?;
        write(&folder, &files.certificate, pem, PUBLIC)?;
        files.summary()?;
        write(&folder, &files.bundle, &files.bundle_of(&public_roots(), pem), PUBLIC)?;
        Ok(files)
    }

    pub fn pem(&self) -> Result<String, Error> {
        read(&self.certificate)
    }

    pub fn summary(&self) -> Result<Summary, Error> {
        Summary::of(&self.pem()?).map_err(|cause| self.broken(cause))
    }

    pub fn in_folder(folder: &Path) -> Self {
        Self {
            certificate: folder.join("ca.pem"),
            bundle: folder.join("ca-bundle.pem"),
            previous: folder.join("ca-previous.pem"),
            folder: folder.to_owned(),
        }
    }

    /// Filters our own CAs out of `roots`. They are there if this process has an agent's
    /// environment, and a retired one would otherwise stay trusted for ever.
    fn bundle_of(&self, roots: &[CertificateDer<'_>], certificate: &str) -> String {
        let own = [&self.certificate, &self.previous].map(CertificateDer::from_pem_file);
        let public: Vec<_> = roots
            .iter()
            .filter(|root| !own.iter().flatten().any(|own| own.as_ref() == root.as_ref()))
            .map(|root| pem::Pem::new("CERTIFICATE", root.as_ref()))
            .collect();
        pem::encode_many(&public) + certificate
    }

    fn broken(&self, cause: outwarden_certs::Error) -> Error {
        Error::Authority { folder: self.folder.clone(), cause }
    }
}

impl StateDir {
    pub(crate) fn authority(&self, roots: &[CertificateDer<'_>]) -> Result<Authority, Error> {
        let files = self.ca();
        let key = key_of(&files.certificate);
        // The certificate is written last, so without one nobody can have trusted the key yet.
        if !files.certificate.try_exists().map_err(at(&files.certificate))? {
            let pem = AuthorityPem::generate().map_err(|cause| files.broken(cause))?;
            self.write(&key, &pem.key, PRIVATE)?;
            self.write(&files.certificate, &pem.certificate, PUBLIC)?;
        }
        let pem = AuthorityPem { certificate: read(&files.certificate)?, key: read(&key)? };
        let authority = Authority::load(&pem).map_err(|cause| files.broken(cause))?;

        let bundle = files.bundle_of(roots, &pem.certificate);
        if fs::read_to_string(&files.bundle).ok().as_ref() != Some(&bundle)
            && let Err(error) = self.write(&files.bundle, &bundle, PUBLIC)
        {
            tracing::warn!("the CA bundle is out of date: {error}");
        }
        Ok(authority)
    }

    /// Replaces the CA. A crash leaves the old one whole, or no certificate, and then the next
    /// command to need one finishes the job.
    pub fn rotate_ca(&self) -> Result<(), Error> {
        let files = self.ca();
        // Read first, as SSL_CERT_FILE may name the bundle that is about to go.
        let roots = public_roots();
        if files.certificate.exists() {
            let key = key_of(&files.certificate);
            if key.exists() {
                self.write(&key_of(&files.previous), &read(&key)?, PRIVATE)?;
            }
            if files.bundle.exists() {
                fs::remove_file(&files.bundle).map_err(at(&files.bundle))?;
            }
            self.sync()?;
            fs::rename(&files.certificate, &files.previous).map_err(at(&files.previous))?;
            self.sync()?;
        }
        self.authority(&roots)?;
        self.sync()
    }

    fn sync(&self) -> Result<(), Error> {
        File::open(&self.path).and_then(|folder| folder.sync_all()).map_err(at(&self.path))
    }
}

fn key_of(certificate: &Path) -> PathBuf {
    certificate.with_extension("key")
}
