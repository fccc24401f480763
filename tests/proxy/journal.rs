//! What the state folder keeps across a crash, and what it never holds.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::*;

#[tokio::test]
async fn a_lock_survives_a_kill() {
    let (mut proxy, channels) = start("").await;
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hello")).await.status, 200);
    for _ in 0..2 {
        proxy.crash_and_restart().await;
        let copy = proxy.call(send("b", "telegram", GROUP, "Hello")).await;
        assert_eq!(copy.rule(), Some("duplicate"));
    }
    assert_eq!(channels.shown(), ["Hello"]);
}

#[tokio::test]
async fn the_state_folder_holds_no_text_topic_or_token() {
    let (proxy, _channels) = start("").await;
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "quince marmalade")).await.status, 200);
    assert_eq!(proxy.call(post("/outwarden/v1/claims/marmalade", &json!({}))).await.status, 200);

    let journal = contents(&proxy.state("journal"));
    assert!(journal.len() > 100);
    let everything = contents(&proxy.state(""));
    assert!(!everything.contains("marmalade") && !everything.contains("made-up-token"));
}

/// A limit on the size of files fails writes as a full disk does.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn with_a_full_disk_traffic_goes_on_with_an_alarm_and_the_journal_heals() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let (mut proxy, channels) = start("").await;
    let (pid, usual) = (Pid::from_raw(proxy.pid().parse().unwrap()), getrlimit(Resource::Fsize));
    // The limit leaves room for the log, but not for the journal or for a copy of it.
    prlimit(pid, Resource::Fsize, Rlimit { current: Some(8192), ..usual }).unwrap();
    for n in 0..200 {
        let claim = post(&format!("/outwarden/v1/claims/{n}"), &json!({}));
        assert_eq!(proxy.call(claim).await.status, 200);
    }
    let hello = || send("a", "telegram", GROUP, "Hello");
    assert_eq!(proxy.call(hello()).await.status, 200);
    assert_eq!(proxy.call(hello()).await.rule(), Some("duplicate"));
    assert_eq!(proxy.metric(&["journal_failing"]).await, 1);
    proxy.prints("cannot write the journal").await;

    prlimit(pid, Resource::Fsize, usual).unwrap();
    eventually("it heals", async || proxy.metric(&["journal_failing"]).await == 0).await;
    proxy.crash_and_restart().await;
    assert_eq!(proxy.call(hello()).await.rule(), Some("duplicate"));
    assert_eq!(channels.shown(), ["Hello"]);
    assert_eq!(proxy.output().matches("cannot write the journal").count(), 1);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_server_starts_on_a_full_disk() {
    use tokio::io::{AsyncBufReadExt, BufReader};

    let (mut first, channels) = start("").await;
    first.call(send("a", "telegram", GROUP, "Before")).await;
    first.signal("KILL");
    first.exit_status().await;

    let serve = "ulimit -f 0; exec \"$0\" serve --rules rules.toml --state-dir state \
                 --listen 127.0.0.1:0 --admin 127.0.0.1:0";
    let mut second = tokio::process::Command::new("/bin/sh");
    second.args(["-c", serve, env!("CARGO_BIN_EXE_outwarden")]).current_dir(&first.dir).env_clear();
    second.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::null());
    let mut second = second.kill_on_drop(true).spawn().unwrap();
    let mut banner = BufReader::new(second.stdout.take().unwrap()).lines();
    banner.next_line().await.unwrap();
    let line = banner.next_line().await.unwrap().expect("it serves");
    first.listen = line.rsplit('/').next().unwrap().parse().unwrap();

    for text in ["Before", "After", "After"] {
        first.call(send("a", "telegram", GROUP, text)).await;
    }
    assert_eq!(channels.shown(), ["Before", "After"]);
}

fn contents(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(files) => files.map(|file| contents(&file.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    }
}
