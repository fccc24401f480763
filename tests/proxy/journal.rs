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
    let (code, said) = first.command(&["halt"]).await;
    assert!(code == Some(1) && said.contains("The halt is in force"), "{said}");
    first.call(send("a", "telegram", GROUP, "Halted")).await;
    assert_eq!(channels.shown(), ["Before", "After"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_a_full_disk_an_order_holds_at_once_says_that_it_is_unsaved_and_is_saved_later() {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

    let leave_room = |proxy: &Proxy, has_room: bool| {
        let (pid, usual) =
            (Pid::from_raw(proxy.pid().parse().unwrap()), getrlimit(Resource::Fsize));
        let limit = if has_room { usual } else { Rlimit { current: Some(0), ..usual } };
        prlimit(pid, Resource::Fsize, limit).unwrap();
    };
    let is_halted = async |proxy: &Proxy| {
        let text = format!("Post {}", fastrand::u32(..));
        proxy.call(send("a", "telegram", GROUP, &text)).await.rule() == Some("halt")
    };
    let rules = "operator.ids = ['telegram:7001']\n\
                 operator.notify = { channel = 'telegram', chat = 7001, token_env = 'SCOUT_TOKEN' }";
    let (mut proxy, channels) = start(rules).await;

    for (order, halts) in
        [("halt", true), ("resume", false), ("FULL STOP", true), ("RESUME", false)]
    {
        leave_room(&proxy, false);
        let warning = if order.starts_with(char::is_lowercase) {
            let (code, said) = proxy.command(&[order]).await;
            assert_eq!(code, Some(1), "{said}");
            said
        } else {
            let before = channels.chat("7001").len();
            channels.inbound(&proxy, GROUP, true, order).await;
            eventually("the operator is told", async || channels.chat("7001").len() > before).await;
            channels.chat("7001").remove(before).text
        };
        assert!(warning.contains("is in force, but will not survive a restart"), "{warning}");
        assert_eq!(is_halted(&proxy).await, halts, "{order}");

        // It is saved by the next sweep, or by a stop that comes first.
        leave_room(&proxy, true);
        if halts {
            proxy.signal("TERM");
            proxy.exit_status().await;
        } else {
            eventually("it heals", async || proxy.metric(&["journal_failing"]).await == 0).await;
        }
        proxy.crash_and_restart().await;
        assert_eq!(is_halted(&proxy).await, halts, "{order}");
    }
}

/// While the file `stall` exists, writes to the state folder hang, as on a disk that has stalled.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_stalled_disk_holds_up_sends_and_nothing_else() {
    let model = Mock::answering(json!({ "content": [
        { "type": "tool_use", "id": "call", "name": "Bash", "input": { "command": "ls" } },
    ]}))
    .await;
    let (mut proxy, channels) = start(&model.serving("anthropic")).await;
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/proxy/support/stall.c");
    let mut compile = std::process::Command::new("cc");
    compile.args(["-shared", "-fPIC", "-o", "preload.so", source]).current_dir(&proxy.dir);
    assert!(compile.status().unwrap().success());
    proxy.crash_and_restart().await;

    let stall = proxy.dir.path().join("stall");
    fs::write(&stall, "").unwrap();
    let mut sends = Vec::new();
    for n in 0..64 {
        let request = send("a", "telegram", GROUP, &format!("Report {n}"));
        sends.push(tokio::spawn(call(proxy.dial().await, request)));
    }
    eventually("they wait", async || proxy.metric(&["store_records"]).await >= 64).await;
    assert_eq!(proxy.call_admin(get("/healthz")).await.status, 200);
    channels.inbound(&proxy, GROUP, true, "Are you there?").await;
    for _ in 0..10 {
        let asked = post("/@a/anthropic/v1/messages", &json!({ "model": "m", "messages": [] }));
        assert!(proxy.call(asked).await.text().contains("tool_use"));
    }
    assert_eq!((channels.shown().len(), proxy.audit().len()), (0, 0), "the disk is still stalled");

    fs::remove_file(stall).unwrap();
    for send in sends {
        assert_eq!(send.await.unwrap().status, 200);
    }
    assert!(proxy.audit().len() > 64);
}

#[tokio::test]
async fn a_send_in_a_room_journals_little_however_much_the_room_has_seen() {
    let (proxy, _channels) = start("[room.ops]\nchannel = 'telegram'\nchat = -100500").await;
    let say = async |numbers: std::ops::Range<u32>| {
        for n in numbers {
            let sent = proxy.call(send("a", "telegram", GROUP, &format!("Report {n}"))).await;
            assert_eq!(sent.status, 200);
        }
        let files = fs::read_dir(proxy.state("journal")).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum::<u64>()
    };
    let (before, after) = (say(0..100).await, say(100..200).await);
    assert!((after - before) / 100 < 2000, "{before} bytes, then {after}");
}

/// Stops it, and returns what a new start says as it fails.
async fn refusal(proxy: &mut Proxy, args: &[&str]) -> String {
    proxy.signal("KILL");
    proxy.exit_status().await;
    let mut serve = tokio::process::Command::from(outwarden(proxy.dir.path()));
    let ended = serve.arg("serve").args(args).kill_on_drop(true).output();
    let ended = tokio::time::timeout(std::time::Duration::from_secs(30), ended).await;
    let output = ended.expect("it does not start").unwrap();
    assert_eq!(output.status.code(), Some(1));
    String::from_utf8(output.stderr).unwrap()
}

#[tokio::test]
async fn a_journal_with_records_is_not_opened_without_its_key() {
    let (redis, (mut proxy, _channels)) = (Redis::start().await, start("").await);
    let (path, url) = (proxy.state("fingerprint.key"), redis.url());
    fs::remove_file(&path).unwrap();
    proxy.crash_and_restart().await;
    let key = fs::read(&path).expect("an empty journal gets a new key");

    let hello = || send("a", "telegram", GROUP, "Hello");
    for (content, args) in [(None, &[][..]), (Some(" \n"), &[]), (None, &["--store", &url])] {
        proxy.call(hello()).await;
        content.map_or_else(|| fs::remove_file(&path), |blank| fs::write(&path, blank)).unwrap();
        let said = refusal(&mut proxy, args).await;
        assert!(
            said.contains("fingerprint.key in") && said.contains("Restore that file"),
            "{said}"
        );
        assert_eq!(fs::read_to_string(&path).ok().as_deref(), content);

        fs::write(&path, &key).unwrap();
        proxy.crash_and_restart().await;
        assert_eq!(proxy.call(hello()).await.rule(), Some("duplicate"));
    }
}

#[tokio::test]
async fn shared_locks_need_no_key_file() {
    let (_redis, [mut host], _channels) = start_hosts("").await;
    host.call(send("a", "telegram", GROUP, "Hello")).await;
    fs::remove_file(host.state("fingerprint.key")).unwrap();
    host.crash_and_restart().await;
    host.prints("fingerprint.key is missing").await;
    assert_eq!(host.call(send("a", "telegram", GROUP, "Hello")).await.rule(), Some("duplicate"));
}

fn contents(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(files) => files.map(|file| contents(&file.unwrap().path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    }
}
