//! The commands that lead from an install to a guarded agent, each in a home of its own.
//!
//! These hold whether or not the system allows containment, which tests/interop tests.

mod env;
mod integrate;
mod run;
mod team;

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

const TOKENS: &str = r#"
server.auth = "tokens"
agent.scout.token_env = "SCOUT_TOKEN"
agent.clerk.token_env = "CLERK_TOKEN"
"#;

struct Home(TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, args: &[&str]) -> Command {
        command_in(self.0.path(), args)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().permissions().mode() & 0o777
    }
}

fn command_in(home: &Path, args: &[&str]) -> Command {
    let mut command = outwarden(home);
    command.args(args).env("HOME", home).env("PATH", "/usr/bin:/bin");
    command
}

/// Its standard output.
fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Its standard error.
fn fails(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
    String::from_utf8(output.stderr).unwrap()
}

/// A port that nobody listens at, for as long as the socket is kept.
fn unserved() -> (tokio::net::TcpSocket, u16) {
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

fn variables(listing: &str) -> HashMap<String, String> {
    let pairs = listing.lines().filter_map(|line| line.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[test]
fn init_writes_valid_rules_and_never_overwrites() {
    let home = Home::new();
    for (args, file) in [(&["init"][..], "state/rules.toml"), (&["init", "own.toml"], "own.toml")] {
        succeeds(&mut home.command(args));
        assert!(succeeds(&mut home.command(&["check", file])).contains("Tests passed: 1"));
        home.write(file, "# mine");
        assert!(fails(&mut home.command(args)).contains("exists"));
        assert_eq!(home.read(file), "# mine");
    }
}

#[test]
fn check_finds_the_default_rule_file_and_warns_of_an_unknown_agent_in_turn_order() {
    let home = Home::new();
    assert!(fails(&mut home.command(&["check"])).contains("outwarden init"));
    home.write("state/rules.toml", "turn.order = ['laed']\n[agent.lead]\nruntime = 'OpenClaw'");
    let output = home.command(&["check"]).output().unwrap();
    assert_eq!(String::from_utf8(output.stdout).unwrap(), "state/rules.toml is valid\n");
    assert!(String::from_utf8(output.stderr).unwrap().contains("did you mean `lead`?"));
    home.write("state/rules.toml", "no_such_key = 1");
    assert!(fails(&mut home.command(&["check"])).contains("state/rules.toml:1:"));
}

#[tokio::test]
async fn what_init_writes_passes_the_doctor() {
    let home = Home::new();
    succeeds(&mut home.command(&["init", "rules.toml"]));
    let proxy = Proxy::start_in(home.0).await;
    assert!(succeeds(&mut command_in(proxy.dir.path(), &["doctor"])).contains("Problems: 0."));
}

#[test]
fn rotation_keeps_a_backup_and_takes_the_old_ca_out_of_the_bundle() {
    let (home, public) = (Home::new(), outwarden_certs::AuthorityPem::generate().unwrap());
    home.write("roots.pem", &public.certificate);
    let shown = succeeds(home.command(&["ca"]).env("SSL_CERT_FILE", "roots.pem"));
    assert!(["state/ca.pem", "sha-256", "expires      20"].iter().all(|part| shown.contains(part)));
    assert_eq!(succeeds(&mut home.command(&["ca"])), shown);
    let (old, old_key) = (home.read("state/ca.pem"), home.read("state/ca.key"));

    // As in a shell that has an agent's variables.
    succeeds(home.command(&["ca", "rotate"]).env("SSL_CERT_FILE", "state/ca-bundle.pem"));
    assert_ne!(succeeds(&mut home.command(&["ca"])), shown);
    assert_eq!(home.read("state/ca-previous.pem"), old);
    assert_eq!(home.read("state/ca-previous.key"), old_key);
    assert_eq!(home.mode("state/ca-previous.key"), 0o600);
    let bundle = home.read("state/ca-bundle.pem").replace('\r', "");
    let holds = |pem: &str| bundle.contains(pem.trim());
    assert!(holds(&public.certificate) && holds(&home.read("state/ca.pem")) && !holds(&old));
}

#[test]
fn a_rotation_that_was_cut_short_is_finished_and_keeps_its_backup() {
    let home = Home::new();
    succeeds(&mut home.command(&["ca"]));
    let old = home.read("state/ca.pem");
    fs::rename(home.path("state/ca.pem"), home.path("state/ca-previous.pem")).unwrap();
    succeeds(&mut home.command(&["ca", "rotate"]));
    succeeds(&mut home.command(&["run", "--", "true"]));
    assert_eq!(home.read("state/ca-previous.pem"), old);
}

#[tokio::test]
async fn rotation_is_refused_while_a_server_runs() {
    let proxy = Proxy::start("").await;
    let shown = succeeds(&mut command_in(proxy.dir.path(), &["ca"]));
    assert!(fails(&mut command_in(proxy.dir.path(), &["ca", "rotate"])).contains("Stop it"));
    assert_eq!(succeeds(&mut command_in(proxy.dir.path(), &["ca"])), shown);
}
