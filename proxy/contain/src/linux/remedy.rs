//! What to change on a system that does not allow containment.

use std::path::Path;
use std::{fs, io};

use crate::error::Error;

pub(super) trait Required<T> {
    /// For a step that fails only where the system forbids or lacks it.
    fn required(self, step: &str) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Required<T> for Result<T, E> {
    fn required(self, step: &str) -> Result<T, Error> {
        self.map_err(|cause| {
            let setting = |name: &str| fs::read_to_string(format!("/proc/sys/{name}")).ok();
            let markers = ["/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io"];
            let is_container = markers.iter().any(|marker| Path::new(marker).exists());
            Error::Unavailable {
                cause: format!("this system does not let Outwarden {step}: {}", cause.into()),
                remedy: remedy(setting, is_container),
            }
        })
    }
}

fn remedy(setting: impl Fn(&str) -> Option<String>, is_container: bool) -> String {
    let is = |name, value| setting(name).is_some_and(|it| it.trim() == value);
    if is("user/max_user_namespaces", "0") {
        "Allow user namespaces: `sudo sysctl user.max_user_namespaces=15000`".into()
    } else if is("kernel/unprivileged_userns_clone", "0") {
        "Allow user namespaces: `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
    } else if is_container {
        "Start the container with `--security-opt seccomp=unconfined --security-opt \
         apparmor=unconfined --security-opt systempaths=unconfined`"
            .into()
    } else if is("kernel/apparmor_restrict_unprivileged_userns", "1") {
        format!(
            "Ubuntu's AppArmor restricts user namespaces. Put `abi <abi/4.0>, profile outwarden \
             \"{}\" flags=(unconfined) {{ userns, }}` in /etc/apparmor.d/outwarden, and run `sudo \
             systemctl reload apparmor`",
            std::env::current_exe().unwrap_or_default().display()
        )
    } else {
        "It needs Linux 5.14 with user namespaces and seccomp, outside any sandbox that forbids \
         them, such as systemd's RestrictNamespaces= or Docker's default profile"
            .into()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_restriction_has_its_remedy() {
        let ubuntu = ("kernel/apparmor_restrict_unprivileged_userns", "1\n");
        for ((name, value), is_container, expected) in [
            (ubuntu, false, "/etc/apparmor.d/outwarden"),
            (ubuntu, true, "seccomp=unconfined"),
            (("user/max_user_namespaces", "0\n"), true, "max_user_namespaces=15000"),
            (("kernel/unprivileged_userns_clone", "0\n"), false, "userns_clone=1"),
            (("user/max_user_namespaces", "90\n"), false, "Linux 5.14"),
        ] {
            let remedy = super::remedy(|it| (it == name).then(|| value.into()), is_container);
            assert!(remedy.contains(expected), "{remedy}");
        }
    }
}
