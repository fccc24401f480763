//! The state folder: what it holds, and making each part on first start.

mod ca;
mod notes;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use outwarden_rules::ledger::Keyer;
use outwarden_store::{AuditLog, Store};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::ca::CaFiles;
use crate::limits;

/// A state folder that this process has to itself.
pub struct StateDir {
    path: PathBuf,
    _lock: File,
}

impl StateDir {
    pub fn open(path: PathBuf) -> Result<Self, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(at(&path))?;
        let path = std::path::absolute(&path).map_err(at(&path))?;
        let lock = File::create(path.join("lock")).map_err(at(&path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(Error::InUse(path)),
            Err(TryLockError::Error(cause)) => Err(at(&path)(cause)),
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn ca(&self) -> CaFiles {
        CaFiles::in_folder(&self.path)
    }

    pub fn rules(&self) -> PathBuf {
        self.path.join(RULES)
    }

    pub fn audit(&self) -> PathBuf {
        self.path.join("audit.jsonl")
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.path.join("journal")
    }

    /// The hash of the admin token, which compares in constant time.
    pub(crate) fn admin_token(&self) -> Result<blake3::Hash, Error> {
        self.secret("admin.token")
    }

    /// A new key is made only where no record in `store` needs the old one. Records that were shared
    /// have a key of their own.
    pub(crate) fn keyer(&self, store: &Store) -> Result<Keyer, Error> {
        if store.records() > 0 && self.kept_secret(FINGERPRINT_KEY)?.is_none() {
            if !store.has_shared_key() {
                return Err(Error::NoKey(self.path.clone()));
            }
            tracing::warn!(
                "{FINGERPRINT_KEY} is missing or empty, so a new one is made. The shared store's \
                 locks hold, but URLs that were rewritten for agents no longer work"
            );
        }
        Ok(Keyer::new(self.secret(FINGERPRINT_KEY)?.into()))
    }

    /// The alerts that the last process could not send.
    pub(crate) fn outbox<T: DeserializeOwned>(&self) -> Result<Vec<T>, Error> {
        let path = self.path.join(OUTBOX);
        let Some(json) = if_exists(fs::read(&path)).map_err(at(&path))? else {
            return Ok(Vec::new());
        };
        serde_json::from_slice(&json).map_err(|_| Error::Outbox(path))
    }

    pub(crate) fn save_outbox(&self, alerts: &[impl Serialize]) -> Result<(), Error> {
        let path = self.path.join(OUTBOX);
        if alerts.is_empty() {
            return if_exists(fs::remove_file(&path)).map(drop).map_err(at(&path));
        }
        let json = serde_json::to_string(alerts).map_err(|cause| at(&path)(cause.into()))?;
        self.write(&path, &json, PRIVATE)
    }

    pub(crate) fn audit_log(&self) -> Result<AuditLog, Error> {
        AuditLog::open(self.audit(), limits::AUDIT).map_err(at(&self.audit()))
    }

    /// Tells other commands where this server is.
    pub(crate) fn announce(&self, addresses: &Addresses) -> Result<(), Error> {
        // Remove the old file first: if the write fails, a dead server's address would mislead.
        self.withdraw();
        let json =
            serde_json::to_string(addresses).map_err(|cause| at(&self.path)(cause.into()))?;
        self.write(&self.path.join(ADDRESSES), &json, PRIVATE).inspect_err(|_| {
            // A short symlink needs no disk block, so `outwarden halt` finds us on a full disk too.
            let Addresses { pid, listen, admin } = addresses;
            let _ = symlink(format!("{pid} {listen} {admin}"), self.path.join(ADDRESSES_LINK));
        })
    }

    pub(crate) fn withdraw(&self) {
        let _ = fs::remove_file(self.path.join(ADDRESSES));
        let _ = fs::remove_file(self.path.join(ADDRESSES_LINK));
    }

    /// The hash of a random secret, which is made if it is not there.
    fn secret(&self, name: &str) -> Result<blake3::Hash, Error> {
        if let Some(kept) = self.kept_secret(name)? {
            return Ok(kept);
        }
        let path = self.path.join(name);
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|cause| at(&path)(cause.into()))?;
        let secret = blake3::Hash::from(random).to_hex();
        self.write(&path, &secret, PRIVATE)?;
        Ok(blake3::hash(secret.as_bytes()))
    }

    fn kept_secret(&self, name: &str) -> Result<Option<blake3::Hash>, Error> {
        let path = self.path.join(name);
        let kept = if_exists(fs::read_to_string(&path)).map_err(at(&path))?.unwrap_or_default();
        Ok((!kept.trim().is_empty()).then(|| blake3::hash(kept.trim().as_bytes())))
    }

    fn write(&self, path: &Path, text: &str, mode: u32) -> Result<(), Error> {
        write(&self.path, path, text, mode)
    }
}

/// Where a running server is, as `server.json` gives it.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Addresses {
    pub pid: u32,
    pub listen: SocketAddr,
    pub admin: SocketAddr,
}

impl Addresses {
    /// The addresses of the last server to use `state_dir`. They are stale if it was killed.
    pub fn announced_in(state_dir: &Path) -> io::Result<Self> {
        match fs::read(state_dir.join(ADDRESSES)) {
            Ok(json) => Ok(serde_json::from_slice(&json)?),
            Err(cause) => Self::linked_in(state_dir).ok_or(cause),
        }
    }

    fn linked_in(state_dir: &Path) -> Option<Self> {
        let link = fs::read_link(state_dir.join(ADDRESSES_LINK)).ok()?;
        let mut words = link.to_str()?.split(' ');
        Some(Self {
            pid: words.next()?.parse().ok()?,
            listen: words.next()?.parse().ok()?,
            admin: words.next()?.parse().ok()?,
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use {}: {cause}. Mend that, or choose another folder with --state-dir", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("another Outwarden is already using {}. Stop it, or choose another folder with --state-dir", .0.display())]
    InUse(PathBuf),
    #[error(
        "cannot use the CA in {}: {cause}. Restore ca.pem and ca.key, or remove ca.pem to make a new CA",
        folder.display()
    )]
    Authority { folder: PathBuf, cause: outwarden_certs::Error },
    #[error(
        "{FINGERPRINT_KEY} in {} is missing or empty, and the locks and stops in the journal \
         beside it are void without it. Restore that file from a backup, or move the folder \
         `journal` away to start with no locks, claims, halts or stops",
        .0.display()
    )]
    NoKey(PathBuf),
    #[error("{} is damaged, or from a newer Outwarden. Remove it to start without the alerts in it", .0.display())]
    Outbox(PathBuf),
}

fn if_exists<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(None) } else { Err(it) })
}

fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(at(path))
}

/// The file appears in `folder` whole or not at all.
fn write(folder: &Path, path: &Path, text: &str, mode: u32) -> Result<(), Error> {
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().set_permissions(fs::Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(folder)?.sync_all()
    };
    write().map_err(at(path))
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Io { path: path.to_owned(), cause }
}

pub(crate) const RULES: &str = "rules.toml";
const ADDRESSES: &str = "server.json";
const ADDRESSES_LINK: &str = "server.link";
const FINGERPRINT_KEY: &str = "fingerprint.key";
const OUTBOX: &str = "alerts.json";
const PRIVATE: u32 = 0o600;
const PUBLIC: u32 = 0o644;
