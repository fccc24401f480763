//! What earlier releases wrote still opens, and still acts. See `tests/releases/README.md`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::*;

const OTHER: &str = "-100800";

fn releases() -> Vec<PathBuf> {
    let all = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/releases");
    assert!(all.join(env!("CARGO_PKG_VERSION")).is_dir(), "this version has recorded no files");
    let entries = fs::read_dir(all).unwrap().map(|entry| entry.unwrap().path());
    entries.filter(|path| path.is_dir()).collect()
}

fn read_json(path: PathBuf) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn copy(from: &Path, to: &Path) {
    if from.is_file() {
        fs::copy(from, to).unwrap();
        return;
    }
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        copy(&entry.path(), &to.join(entry.file_name()));
    }
}

/// Serves with a release's rule file. `files` of that release are copied to the paths beside them.
async fn open(release: &Path, files: &[(&str, &str)], store: &str) -> (Proxy, Mock) {
    let telegram = Mock::answering(json!({ "ok": true, "result": { "message_id": 900 } })).await;
    let dir = tempfile::tempdir().unwrap();
    for (from, to) in files.iter().chain(&[("bot.token", "bot.token")]) {
        copy(&release.join(from), &dir.path().join(to));
    }
    let rules = fs::read_to_string(release.join("rules.toml")).unwrap();
    let rules = rules.replace("127.0.0.1:8081", &telegram.address.to_string());
    fs::write(dir.path().join("rules.toml"), rules).unwrap();
    fs::write(dir.path().join("args"), format!("--store\n{store}")).unwrap();
    (Proxy::start_in(dir).await, telegram)
}

async fn assert_records_act(proxy: &Proxy, telegram: &Mock, facts: &Value) {
    let fact = |name: &str| facts[name].as_str().unwrap();

    for (agent, chat, text, rule) in [
        ("lead", GROUP, "The build is green.", "duplicate"),
        ("lead", OTHER, "Unanswered", "duplicate"),
        ("lead", "@news", "Version two is out.", "duplicate"),
        ("halted", OTHER, "Hello", "halt"),
        ("lead", "-100600", "Hello", "halt"),
        ("cron", OTHER, "Backed up again.", "send_budget"),
    ] {
        assert_eq!(
            proxy.call(send(agent, "telegram", chat, text)).await.rule(),
            Some(rule),
            "{text}"
        );
    }
    let alike = "Version three ships on Monday with faster search and dark themes.";
    proxy.call(send("lead", "telegram", "-100777", alike)).await;
    assert_eq!(proxy.metric(&["decisions_total", "near_duplicate"]).await, 1);

    // Only the part that was missing goes out, and an id stands for all that it stood for.
    let halves = format!("{}\n\n{}", "first ".repeat(600), "second ".repeat(500));
    proxy.call(send("lead", "telegram", OTHER, &halves)).await;
    proxy.call(change("lead", "telegram", OTHER, fact("split"), None)).await;
    let reply = json!({ "reply_to_message_id": fact("stand_in") });
    proxy.call(send_with("dev", "telegram", GROUP, "As I said.", &reply)).await;
    let bodies = telegram.received().into_iter().map(|request| request.into_body());
    let bodies: Vec<Value> = bodies.map(|body| serde_json::from_slice(&body).unwrap()).collect();
    let to = |chat: &'static str| {
        bodies.iter().filter(move |body| body["chat_id"].to_string().contains(chat))
    };
    let starts: Vec<_> =
        to(OTHER).map(|body| body["text"].as_str().map(|text| &text[..6])).collect();
    assert_eq!(starts, [Some("second"), None, None]);
    let replied_to = to(GROUP).next().unwrap()["reply_to_message_id"].to_string();
    assert_eq!(replied_to.trim_matches('"'), fact("original"));

    let api = async |agent: &str, route: &str, body: Option<Value>| {
        let path = format!("/@{agent}/outwarden/v1/{route}");
        proxy.call(body.map_or_else(|| get(&path), |body| post(&path, &body))).await
    };
    let rival = api("dev", "claims/digest/monday", Some(json!({}))).await;
    assert!(rival.status == 409 && rival.text().contains("lead"), "{rival:?}");
    let renewed =
        api("lead", "claims/digest/monday", Some(json!({ "token": fact("claim") }))).await;
    assert_eq!(renewed.status, 200);
    let run = api("cron", "report", Some(json!({ "outcome": "error", "job": "backup" }))).await;
    assert_eq!(run.json()["streak"], 3);
    assert!(api("dev", "rooms/ops/messages", None).await.text().contains("Is the build green?"));
    let decided = api("dev", "deliberations/ops/latest", None).await.json();
    assert_eq!([&decided["state"], &decided["choice"]], ["agreed", "ship"]);
    assert!(!proxy.output().contains("damaged"), "{}", proxy.output());
}

#[test]
fn every_releases_rule_file_still_loads() {
    for release in releases() {
        let checked = outwarden(&release).args(["check", "rules.toml"]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&checked.stderr), "");
        assert!(String::from_utf8_lossy(&checked.stdout).contains("valid. Tests passed"));
    }
}

#[tokio::test]
async fn every_releases_state_folder_still_opens_and_acts() {
    for release in releases() {
        let (proxy, telegram) = open(&release, &[("state", "state")], "embedded").await;
        let old = |name: &str| release.join("state").join(name);
        let logged =
            outwarden(proxy.dir.path()).args(["log", "--json", "-n", "99"]).output().unwrap();
        let lines = |text: &[u8]| -> Vec<Value> {
            serde_json::Deserializer::from_slice(text).into_iter().map(Result::unwrap).collect()
        };
        assert_eq!(lines(&logged.stdout), lines(&fs::read(old("audit.jsonl")).unwrap()));

        let facts = &read_json(release.join("facts.json"))["embedded"];
        assert!(proxy.metric(&["store_records"]).await >= facts["records"].as_u64().unwrap());
        assert_records_act(&proxy, &telegram, facts).await;

        let tunnel = connect(&proxy, "api.telegram.org:443", None).await.unwrap();
        tls(tunnel, "api.telegram.org", &old("ca.pem"), "h2").await.unwrap();
        let mut status = get("/v1/status");
        let bearer = format!("Bearer {}", fs::read_to_string(old("admin.token")).unwrap());
        status.headers_mut().insert("authorization", bearer.parse().unwrap());
        assert_eq!(proxy.call_admin(status).await.json()["halts"][0]["agent"], "halted");

        let notes = proxy.call(get("/@dev/outwarden/v1/deliberations/ops/1/notes")).await.json();
        let kept = fs::read_to_string(old(notes["file"].as_str().unwrap())).unwrap();
        assert_eq!(notes["markdown"], kept);
    }
}

#[tokio::test]
async fn every_releases_redis_keys_still_act() {
    for release in releases() {
        let (redis, keys) = (Redis::start().await, read_json(release.join("redis.json")));
        let entries = |object: &Value| object.as_object().unwrap().clone();
        let mut link = redis::Client::open(redis.url()).unwrap();
        let mut kinds = BTreeSet::new();
        for (name, hex) in entries(&keys["strings"]) {
            let pairs = hex.as_str().unwrap().as_bytes().chunks(2).map(str::from_utf8);
            let value: Vec<_> =
                pairs.map(|pair| u8::from_str_radix(pair.unwrap(), 16).unwrap()).collect();
            redis::Cmd::set(&name, value).exec(&mut link).unwrap();
            kinds.extend(name.split(':').nth(4).map(|key| key[..2].to_owned()));
        }
        assert!(kinds.len() >= 26, "the first release had 26 kinds of record: {kinds:?}");
        for (name, fields) in entries(&keys["hashes"]) {
            for (field, value) in entries(&fields) {
                redis::Cmd::hset(&name, field, value.as_str().unwrap()).exec(&mut link).unwrap();
            }
        }
        let (proxy, telegram) = open(&release, &[], &redis.url()).await;
        assert_has_every_record(&redis, &release);
        assert_records_act(&proxy, &telegram, &read_json(release.join("facts.json"))["redis"])
            .await;
    }
}

#[tokio::test]
async fn every_releases_journal_still_refills_an_empty_redis() {
    for release in releases() {
        let redis = Redis::start().await;
        let _first =
            open(&release, &[("journal-beside-redis", "state/journal")], &redis.url()).await;
        let (second, telegram) = open(&release, &[], &redis.url()).await;
        assert_has_every_record(&redis, &release);
        assert_records_act(&second, &telegram, &read_json(release.join("facts.json"))["redis"])
            .await;
    }
}

fn assert_has_every_record(redis: &Redis, release: &Path) {
    let names: Vec<String> = redis.ask("KEYS outwarden:2:*");
    let old = read_json(release.join("redis.json"));
    for (_, record) in
        old["strings"].as_object().unwrap().keys().filter_map(|it| it.split_once(":r:"))
    {
        assert!(names.iter().any(|name| name.ends_with(record)), "{record}");
    }
}
