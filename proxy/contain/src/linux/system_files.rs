//! The system's own files that the command sees with other contents.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::dns::RESOLV_CONF;
use crate::plan::Plan;

/// Where OpenSSL looks a root up by its hash.
pub(super) const ROOTS_FOLDER: &str = "/etc/ssl/certs";
/// Where Debian, Fedora, openSUSE and Alpine keep all roots in one file.
const BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// By their real paths.
pub(super) fn replacements(plan: &Plan) -> BTreeMap<PathBuf, Vec<u8>> {
    let bundles = BUNDLES.map(PathBuf::from).into_iter().filter_map(|path| {
        let roots = fs::read(&path).ok()?;
        Some((path, [&roots[..], b"\n", plan.ca.pem.as_bytes()].concat()))
    });
    let has_no_udp = plan.sandbox.as_ref().is_some_and(|sandbox| !sandbox.udp);
    let resolver = has_no_udp.then(|| ("/etc/resolv.conf".into(), RESOLV_CONF.into()));
    let files = bundles.chain(resolver).chain(ssh_includes());
    files.filter_map(|(path, contents)| Some((path.canonicalize().ok()?, contents))).collect()
}

/// In a user namespace root's files seem to belong to nobody, and `ssh` then refuses to include
/// them. A copy belongs to the user.
fn ssh_includes() -> impl Iterator<Item = (PathBuf, Vec<u8>)> {
    let included = fs::read_dir("/etc/ssh/ssh_config.d").into_iter().flatten().flatten();
    let fedora = PathBuf::from("/etc/crypto-policies/back-ends/openssh.config");
    let is_foreign = |path: &PathBuf| fs::metadata(path).is_ok_and(|it| it.uid() != 0);
    let paths = included.map(|entry| entry.path()).chain([fedora]).filter(is_foreign);
    paths.filter_map(|path| fs::read(&path).ok().map(|contents| (path, contents)))
}
