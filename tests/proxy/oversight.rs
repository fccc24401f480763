//! The commands that an operator sees and steers with.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use outwarden_rules::RuleId;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// The exit code, and all that it printed.
async fn run(dir: impl AsRef<Path>, args: &str) -> (i32, String) {
    let mut command = tokio::process::Command::from(outwarden(dir.as_ref()));
    let output = command.args(args.split(' ')).output().await.unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    (output.status.code().unwrap(), printed)
}

async fn expect(dir: impl AsRef<Path>, args: &str, code: i32, parts: &[&str]) -> String {
    let (ended, printed) = run(dir, args).await;
    assert_eq!(ended, code, "{args}: {printed}");
    for part in parts {
        assert!(printed.contains(part), "{args} prints no {part:?}: {printed}");
    }
    printed
}

fn record(id: usize, agent: &str, action: &str, rule: &str, outcome: &str) -> String {
    let time = format!("{}-01-01T00:00:00Z", 2001 + id.min(20));
    let record = json!({
        "time": time, "id": id, "agent": agent, "action": action, "rule": rule, "outcome": outcome,
    });
    format!("{record}\n")
}

fn allowed(id: usize) -> String {
    record(id, "a", "allow", "", "delivered")
}

fn state_with(files: &[(&str, String)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("state")).unwrap();
    for (name, text) in files {
        fs::write(dir.path().join("state").join(name), text).unwrap();
    }
    dir
}

fn ids(lines: &str) -> Vec<u64> {
    let records = lines.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    records
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["id"].as_u64().unwrap())
        .collect()
}

#[tokio::test]
async fn one_command_says_whether_an_agent_was_blocked_and_by_which_rule() {
    let (proxy, _channels) = start("").await;
    proxy.call(send("lead", "telegram", GROUP, "Hello")).await;
    proxy.call(send("scout", "telegram", GROUP, &format!("Card {CARD}"))).await;

    let parts = ["block pii.credit_card", "telegram -100500", "not_sent", "card number"];
    expect(&proxy.dir, "log --agent scout --blocked", 0, &parts).await;
    expect(&proxy.dir, "log --agent lead --blocked", 0, &["no decision"]).await;

    let status = expect(&proxy.dir, "status", 0, &["enforce mode"]).await;
    let line = |agent| status.lines().find(|line| line.starts_with(agent)).unwrap();
    assert!(line("scout").contains("block pii.credit_card"), "{status}");
    assert!(line("lead").ends_with('-'), "{status}");
    let status: Value = serde_json::from_str(&run(&proxy.dir, "status --json").await.1).unwrap();
    assert_eq!(status["mode"], "enforce");
}

#[tokio::test]
async fn the_log_is_filtered_across_rotation_and_past_torn_lines() {
    let both = json!({ "id": 6, "action": "redact", "rule": "pii.ssn", "findings": [{ "rule": "length" }] });
    let dir = state_with(&[
        ("audit.jsonl.10", record(1, "a", "block", "pii.ssn", "not_sent")),
        ("audit.jsonl.2", record(2, "b", "would_block", "length", "delivered") + "{\"torn\n"),
        ("audit.jsonl.1", record(3, "b", "drop", "duplicate", "not_sent")),
        (
            "audit.jsonl",
            record(4, "a", "approve", "tools", "delivered")
                + &record(5, "a", "block", "tools", "not_sent")
                + &format!("{both}\n{{\"half"),
        ),
    ]);
    for (filter, expected) in [
        ("-n 99", &[1, 2, 3, 4, 5, 6][..]),
        ("-n 2", &[5, 6]),
        ("--blocked", &[1, 3, 5]),
        ("--agent b -n 1", &[3]),
        ("--rule pii", &[1, 6]),
        ("--rule length", &[2, 6]),
        ("--action would_block", &[2]),
        ("--since 2004-01-01T00:00Z --blocked", &[3, 5]),
        ("--since 10m --agent a", &[]),
    ] {
        let printed = expect(&dir, &format!("log --json {filter}"), 0, &[]).await;
        assert_eq!(ids(&printed), expected, "{filter}");
    }
    expect(&dir, "log --rule pii.card", 2, &["pii.credit_card"]).await;
    expect(&dir, "log --state-dir elsewhere", 1, &["no audit log", "--state-dir"]).await;
}

#[tokio::test]
async fn a_long_log_comes_whole_and_a_closed_pipe_is_no_error() {
    let dir = state_with(&[("audit.jsonl", (0..5000).map(allowed).collect())]);
    let printed = expect(&dir, "log --json -n 9999", 0, &[]).await;
    assert_eq!(ids(&printed), (0..5000).collect::<Vec<_>>());

    let mut command = outwarden(dir.path());
    let mut log = command.args(["log", "-f", "-n", "9999"]).stdout(Stdio::piped()).spawn().unwrap();
    drop(log.stdout.take());
    assert!(log.wait().unwrap().success());
}

#[tokio::test]
async fn following_loses_nothing_to_a_half_written_line_or_a_rotation() {
    let second = allowed(2);
    let (begun, rest) = second.split_at(9);
    let dir = state_with(&[("audit.jsonl", allowed(1) + begun)]);
    let (output, audit) = (dir.path().join("output"), dir.path().join("state/audit.jsonl"));
    let mut command = tokio::process::Command::from(outwarden(dir.path()));
    command.args(["log", "--follow", "--json"]).stdout(File::create(&output).unwrap());
    let _log = command.kill_on_drop(true).spawn().unwrap();
    let shown = || ids(&fs::read_to_string(&output).unwrap());
    eventually("it shows the past", async || shown() == [1]).await;

    File::options().append(true).open(&audit).unwrap().write_all(rest.as_bytes()).unwrap();
    fs::rename(&audit, audit.with_added_extension("2")).unwrap();
    fs::write(audit.with_added_extension("1"), allowed(3)).unwrap();
    fs::write(&audit, allowed(4)).unwrap();
    eventually("it shows the rest", async || shown().len() >= 4).await;
    assert_eq!(shown(), [1, 2, 3, 4]);
}

#[tokio::test]
async fn what_an_agent_wrote_cannot_steer_the_terminal() {
    let record = json!({ "tool": "a\u{1b}[2J\nb", "excerpt": "c\u{9b}\u{202e}\u{e0041}" });
    let dir = state_with(&[("audit.jsonl", format!("{record}\n"))]);
    expect(&dir, "log", 0, &[r"a\u{1b}[2J\nb", r"c\u{9b}\u{202e}\u{e0041}"]).await;
    let line = expect(&dir, "log --json", 0, &[]).await;
    assert!(line.is_ascii(), "{line}");
    assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), record);
}

#[tokio::test]
async fn a_halt_stops_its_agents_until_it_is_lifted() {
    let (proxy, channels) = start("[agent.scout]").await;
    let says = async |agent, text| proxy.call(send(agent, "telegram", GROUP, text)).await;

    let printed = expect(&proxy.dir, "halt --agent scout", 0, &["scout was halted"]).await;
    assert!(!printed.contains("Check the name"));
    expect(&proxy.dir, "halt --agent scuot", 0, &["Check the name"]).await;
    assert_eq!(says("scout", "One").await.rule(), Some("halt"));
    says("lead", "Two").await;

    expect(&proxy.dir, "halt", 0, &["Every agent was halted"]).await;
    expect(&proxy.dir, "doctor", 0, &["note: Every agent was halted"]).await;
    expect(&proxy.dir, "resume --agent lead", 1, &["still halted"]).await;
    expect(&proxy.dir, "resume", 0, &["No agent is halted"]).await;
    says("scout", "Three").await;
    assert_eq!(channels.shown(), ["Two", "Three"]);
}

#[tokio::test]
async fn a_held_message_goes_out_only_when_approved() {
    let (proxy, channels) = start("review = 'ask'").await;
    for (verb, done, text) in [("deny", "Denied", "No\u{202e}"), ("approve", "Approved", "Yes")] {
        let operator = async {
            let waiting = async || run(&proxy.dir, "approvals --json").await.1;
            eventually("it is held", async || !waiting().await.is_empty()).await;
            let held: Value = serde_json::from_str(&waiting().await).unwrap();
            let (id, shown) =
                (held["id"].as_str().unwrap(), format!("| {}", text.escape_default()));
            expect(&proxy.dir, "approvals", 0, &[id, "lead's message to telegram", &shown]).await;
            expect(&proxy.dir, &format!("{verb} {id}"), 0, &[done]).await;
            expect(&proxy.dir, &format!("approve {id}"), 1, &["nothing waits"]).await;
        };
        tokio::join!(proxy.call(send("lead", "telegram", GROUP, text)), operator);
    }
    eventually("it arrives", async || !channels.shown().is_empty()).await;
    assert_eq!(channels.shown(), ["Yes"]);
    let blocked = expect(&proxy.dir, "log --blocked", 0, &["review"]).await;
    assert_eq!(blocked.lines().count(), 1, "{blocked}");
}

#[tokio::test]
async fn with_no_server_each_command_says_how_to_start_one() {
    let dir = tempfile::tempdir().unwrap();
    for command in ["status", "doctor", "halt", "resume", "approvals", "approve 1", "deny 1"] {
        expect(&dir, command, 1, &["no Outwarden is running", "outwarden serve"]).await;
    }
}

#[tokio::test]
async fn the_doctor_passes_notes_and_fails_problems() {
    let (proxy, channels) = start("mode = 'observe'\n[agent.idle]").await;
    proxy.call(send("lead", "telegram", GROUP, "Hello")).await;
    let uid = rustix::process::getuid().as_raw();
    proxy.call(post("/@lead/outwarden/v1/hello", &json!({ "uid": uid }))).await;
    let notes = ["observe mode", "idle is listed", "not what it receives", "Outwarden's own user"];
    expect(&proxy.dir, "doctor", 0, &notes).await;

    let finds = async |problem: &str| {
        eventually(problem, async || run(&proxy.dir, "doctor").await.1.contains(problem)).await;
        expect(&proxy.dir, "doctor", 1, &["remedy: "]).await;
    };
    let rules =
        format!("server.hosts = ['a']\nagent.lead.sandboxed = true\n{}", channels.upstreams());
    fs::write(proxy.rules(), rules).unwrap();
    finds("problem: lead can leave the sandbox").await;
    finds("problem: lead runs as").await;
    finds("problem: [server]").await;
    fs::write(proxy.rules(), "duplicat = 'off'").unwrap();
    finds("is broken").await;

    let strangers = Proxy::start("").await;
    let tunnel = connect(&proxy, "api.telegram.org:443", Some("lead:x")).await.unwrap();
    tls(tunnel, "api.telegram.org", &strangers.state("ca.pem"), "http/1.1").await.unwrap_err();
    finds("problem: lead rejects Outwarden's CA for api.telegram.org").await;
}

#[tokio::test]
async fn the_doctor_reports_unread_traffic_and_a_failing_disk() {
    let tunnels = json!({ "web.whatsapp.com": 1, "example.org": 2 });
    let agent = json!({ "name": "a", "unreadable": 3, "blind_tunnels": tunnels });
    let status = json!({ "journal_failing": true, "audit_failing": true, "agents": [agent] });
    let server = Mock::answering(status).await;
    let announced = json!({ "pid": 1, "listen": server.address, "admin": server.address });
    let dir = state_with(&[("server.json", announced.to_string()), ("admin.token", "t".into())]);
    let findings = [
        "problem: The journal",
        "problem: The audit log",
        "problem: a uses WhatsApp Web",
        "note: a's traffic to example.org passes unread",
        "note: 3 of a's requests",
    ];
    expect(&dir, "doctor", 1, &findings).await;
}

#[tokio::test]
async fn the_schema_names_every_rule_with_its_actions() {
    let printed = expect(tempfile::tempdir().unwrap(), "schema", 0, &[]).await;
    let schema: Value = serde_json::from_str(&printed).unwrap();
    for rule in RuleId::ALL {
        let at = format!("/definitions/{}/anyOf/0/enum", rule.name().replace('.', "/properties/"));
        assert_eq!(schema.pointer(&at), Some(&json!(rule.actions())), "{rule}");
    }
    assert_eq!(schema["definitions"]["mode"]["enum"], json!(["enforce", "observe"]));
}

#[tokio::test]
async fn completions_know_the_commands_and_their_flags() {
    let dir = tempfile::tempdir().unwrap();
    for shell in ["bash", "zsh", "fish"] {
        expect(&dir, &format!("completions {shell}"), 0, &["approvals", "blocked"]).await;
    }
}

#[tokio::test]
async fn an_agent_that_has_only_listened_reported_or_asked_a_model_is_not_called_absent() {
    let model = Mock::answering(json!({})).await;
    let agents = "[agent.polls]\n[agent.reports]\n[agent.thinks]\n[agent.away]\n";
    let (proxy, _channels) = start(&format!("{agents}{}", model.serving("openai"))).await;
    proxy.call(get(&format!("/@polls/telegram{BOT}/getUpdates"))).await;
    proxy.call(post("/@reports/outwarden/v1/report", &json!({ "outcome": "ok" }))).await;
    proxy.call(post("/@thinks/openai/v1/chat/completions", &json!({ "messages": [] }))).await;
    let report = expect(&proxy.dir, "doctor", 0, &["away is listed, but has not called"]).await;
    assert_eq!(report.matches("has not called").count(), 1, "{report}");
}
