//! Editing the rule file under a running proxy.

use std::fs;
use std::os::unix::fs::symlink;

use tokio::io::AsyncWriteExt;

use crate::support::*;

async fn cards_become(proxy: &Proxy, rule: Option<&str>) {
    eventually("the new rules apply", async || {
        let text = format!("Card {CARD}, try {}", fastrand::u16(..));
        proxy.call(send("a", "telegram", GROUP, &text)).await.rule() == rule
    })
    .await;
}

#[tokio::test]
async fn every_way_of_saving_reloads_and_no_lock_or_connection_is_lost() {
    let (proxy, channels) = start("").await;
    let rules = |action| format!("pii.credit_card = '{action}'\n{}", channels.upstreams());
    let beside = |name: &str| proxy.dir.path().join(name);
    proxy.call(send("a", "telegram", GROUP, "Before")).await;
    let mut open = proxy.dial().await;
    open.write_all(b"GET /outwarden/v1/whoami HTTP/1.1\r\n").await.unwrap();

    fs::write(proxy.rules(), rules("off")).unwrap();
    cards_become(&proxy, None).await;

    fs::write(beside("new"), rules("block")).unwrap();
    fs::rename(beside("new"), proxy.rules()).unwrap();
    cards_become(&proxy, Some("pii.credit_card")).await;

    // As Kubernetes does it: the file is a link through a link to a folder, which is swapped.
    for (version, action, rule) in [("v1", "flag", None), ("v2", "block", Some("pii.credit_card"))]
    {
        fs::create_dir(beside(version)).unwrap();
        fs::write(beside(version).join("rules"), rules(action)).unwrap();
        for (target, link) in [(version, "..data"), ("..data/rules", "rules.toml")] {
            symlink(target, beside("new")).unwrap();
            fs::rename(beside("new"), beside(link)).unwrap();
        }
        cards_become(&proxy, rule).await;
    }

    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Before")).await.rule(), Some("duplicate"));
    open.write_all(b"Host: localhost\r\n\r\n").await.unwrap();
    assert!(read_head(&mut open).await.contains(" 200 "));
}

#[tokio::test]
async fn a_broken_file_leaves_the_last_good_rules_in_force() {
    let (proxy, channels) = start("pii.credit_card = 'off'").await;
    fs::write(proxy.rules(), "[duplicate]\nwindw = '5m'").unwrap();
    proxy.prints("did you mean `window`?").await;
    assert!(proxy.output().contains("rules.toml:2:1"));
    assert_eq!(proxy.metric(&["last_reload_successful"]).await, 0);
    assert_eq!(proxy.call(send("a", "telegram", GROUP, CARD)).await.rule(), None);

    fs::remove_file(proxy.rules()).unwrap();
    proxy.prints("cannot read rules.toml").await;

    fs::write(proxy.rules(), channels.upstreams()).unwrap();
    eventually("it recovers", async || proxy.metric(&["last_reload_successful"]).await == 1).await;
    assert_eq!(proxy.metric(&["reloads_total", "error"]).await, 2);
}

#[tokio::test]
async fn sighup_reads_token_files_again() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("rules.toml"), "server.auth = 'tokens'\nagent.a.token_file = 't'")
        .unwrap();
    fs::write(dir.path().join("t"), "old").unwrap();
    let proxy = Proxy::start_in(dir).await;

    fs::write(proxy.dir.path().join("t"), "new").unwrap();
    proxy.signal("HUP");
    proxy.prints("reloaded").await;
    assert_eq!(proxy.call(get("/@a:new/outwarden/v1/whoami")).await.status, 200);
    assert_eq!(proxy.call(get("/@a:old/outwarden/v1/whoami")).await.status, 401);
}
