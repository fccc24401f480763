//! What an operator sees: start-up, `check`, the state folder, the log and the metrics.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

fn check(rules: &str) -> (Option<i32>, String) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("my.toml"), rules).unwrap();
    let output = outwarden(dir.path()).args(["check", "my.toml"]).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn check_gives_file_line_and_remedy() {
    for (rules, place, remedy) in [
        ("[pii]\nsnn = 'flag'", "my.toml:2:1", "ssn"),
        ("[upstream.telegram]\nca_file = 'none.pem'", "my.toml:2:1", "name a PEM file"),
        ("\n[upstream.telegrm]", "my.toml:2:11", "did you mean `telegram`?"),
        ("[upstream.a]\nhosts = ['https://a.example/']", "my.toml:2:1", "no scheme"),
    ] {
        let (code, report) = check(rules);
        assert!(code == Some(1) && report.contains(place) && report.contains(remedy), "{report}");
    }
    let (code, report) = check("[upstream.telegrm]\nurl = 'http://127.0.0.1:1'");
    assert!(code == Some(0) && report.contains("relayed unread"), "{report}");
}

#[test]
fn every_rule_file_in_the_docs_is_valid() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|page| page.unwrap().path());
    let pages: Vec<_> = pages
        .filter(|page| page.extension().is_some_and(|extension| extension == "md"))
        .chain([root.join("README.md")])
        .map(|page| fs::read_to_string(page).unwrap())
        .collect();
    let blocks = pages.iter().flat_map(|page| page.split("```toml\n").skip(1));
    let examples: Vec<_> = blocks.map(|block| block.split("```").next().unwrap()).collect();
    assert!(!examples.is_empty());
    for example in examples {
        let (code, report) = check(example);
        assert_eq!(code, Some(0), "{report}");
    }
}

#[test]
fn every_promise_in_the_docs_is_a_test() {
    let page = include_str!("../../docs/promises.md");
    let promises = page.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let promises: Vec<_> = promises.collect();
    let mut grep = std::process::Command::new("grep");
    grep.args(["-rh", "-A2", "--include=*.rs", "test]$", "tests/proxy", "proxy", "rules"]);
    let tests = grep.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap().stdout;
    let tests = String::from_utf8(tests).unwrap();
    assert!(!promises.is_empty());
    for promise in promises {
        assert!(tests.contains(&format!("fn {promise}()")), "{promise} has no test");
    }
}

#[tokio::test]
async fn the_state_folder_is_private_kept_across_restarts_and_not_shared() {
    let mut proxy = Proxy::start("").await;
    proxy.prints(&format!("export HTTPS_PROXY=http://AGENT:x@{}", proxy.listen)).await;
    for (name, mode) in
        [("", 0o700), ("ca.key", 0o600), ("admin.token", 0o600), ("audit.jsonl", 0o600)]
    {
        assert_eq!(
            fs::metadata(proxy.state(name)).unwrap().permissions().mode() & 0o777,
            mode,
            "{name}"
        );
    }

    let second = outwarden(proxy.dir.path()).arg("serve").output().unwrap();
    assert!(
        !second.status.success()
            && String::from_utf8_lossy(&second.stderr).contains("already using")
    );

    let ca = fs::read(proxy.state("ca.pem")).unwrap();
    proxy.crash_and_restart().await;
    assert_eq!(fs::read(proxy.state("ca.pem")).unwrap(), ca);
    assert!(fs::read(proxy.state("ca-bundle.pem")).unwrap().ends_with(&ca));
}

#[tokio::test]
async fn each_message_is_on_record_and_no_secret_is() {
    let (proxy, _channels) = start("").await;
    proxy.call(send("scout:agent-token", "telegram", GROUP, "A private remark")).await;
    proxy.call(send("scout", "telegram", "\u{1b}[2J", &format!("Paid by {CARD} today"))).await;
    proxy.call(send("scout", "whatsapp", "15555550123", "SSN 512-48-3067")).await;
    proxy.call(get(&format!("/nowhere{BOT}/getMe"))).await;
    proxy.prints("block pii.credit_card: send from scout to telegram").await;
    proxy.prints("turned a request away").await;

    let audit = proxy.audit();
    let fields = |n: usize| {
        json!(["action", "rule", "outcome", "message_id", "excerpt"].map(|key| &audit[n][key]))
    };
    assert_eq!(fields(0), json!(["allow", null, "delivered", "1", null]));
    assert_eq!(
        fields(1),
        json!(["block", "pii.credit_card", "not_sent", null, "Paid by ‹redacted› today"])
    );
    let series = r#"outwarden_decisions_total{action="block",agent="scout",rule="pii.ssn",upstream="whatsapp"}"#;
    assert_eq!(proxy.metric(&[series]).await, 1);

    let written =
        [proxy.output(), json!(audit).to_string(), proxy.call_admin(get("/metrics")).await.text()]
            .concat();
    for secret in [
        "made-up-token",
        "agent-token",
        "4242 4242",
        "48-3067",
        "15555550123",
        "private remark",
        "\u{1b}",
    ] {
        assert!(!written.contains(secret), "{secret:?} was written");
    }
}

#[tokio::test]
async fn made_up_agent_names_cannot_flood_the_metrics() {
    let (proxy, _channels) = start("[agent.lead]").await;
    for agent in (0..110).map(|n| format!("a{n}")).chain(["lead".into()]) {
        proxy.call(send(&agent, "telegram", GROUP, CARD)).await;
    }
    assert_eq!(proxy.metric(&["decisions_total", "agent=\"other\""]).await, 10);
    assert_eq!(proxy.metric(&["decisions_total", "agent=\"lead\""]).await, 1);
}

#[test]
fn try_shows_the_verdict_the_rule_and_the_repair() {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("r.toml"), "agent.a = { runtime = 'hermes', sandboxed = true }")
        .unwrap();
    let text = format!("Pay {CARD} \u{1b}[2J");
    let long: String = (0..300).map(|number| format!("word {number} ")).collect();
    for (args, code, lines) in [
        (&["Hello"][..], 0, &["allow"][..]),
        (&[&text], 1, &["block", "pii.credit_card (block)"]),
        (
            &["--agent", "a", "--chat", "-100500", &text],
            0,
            &["redact", "Pay ‹redacted› \\u{1b}[2J"],
        ),
        (&["--agent", "a", "--channel", "discord", &long], 0, &["split", "part 2 of 2"]),
        (&["--agent", "a", "--tool", "exec"], 1, &["block", "sandbox.code_execution"]),
    ] {
        let output =
            outwarden(dir.path()).args(["try", "--rules", "r.toml"]).args(args).output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        assert!(
            report.starts_with(lines[0]) && lines.iter().all(|line| report.contains(line)),
            "{report}"
        );
        assert_eq!(output.status.code(), Some(code));
    }
    assert!(!dir.path().join("state").exists());
}

#[test]
fn check_runs_the_tests_in_the_file() {
    let test = |lines: &str| {
        check(&format!("pii.ssn = 'redact'\n[[test]]\ntext = 'SSN 512-48-3067'\n{lines}"))
    };
    assert_eq!(test("expect = 'redact'\nrule = 'pii.ssn'\nrepaired = 'SSN ‹redacted›'").0, Some(0));
    for (lines, place, why) in [
        ("expect = 'block'", "my.toml:4:", "the verdict is redact by `pii.ssn`"),
        ("expect = 'redact'\nrule = 'length'", "my.toml:5:", "the verdict is redact by `pii.ssn`"),
        ("expect = 'redact'\nrepaired = 'SSN'", "my.toml:5:", "the text would be"),
        ("expect = 'redact'\nrule = 'pii.snn'", "my.toml:5:", "did you mean `pii.ssn`?"),
        ("expect = 'redact'\ntool = 'exec'", "my.toml:2:", "either a text or a tool"),
    ] {
        let (code, report) = test(lines);
        assert!(code == Some(1) && report.contains(place) && report.contains(why), "{report}");
    }
}

#[tokio::test]
async fn the_debug_log_follows_a_request_by_its_id() {
    let (proxy, _channels) = start("").await;
    proxy.call(send("a", "telegram", GROUP, "Quince marmalade")).await;
    proxy.prints("got status 200").await;
    let (output, id) = (proxy.output(), proxy.audit()[0]["id"].as_str().unwrap().to_owned());
    assert_eq!(output.lines().filter(|line| line.contains(&id)).count(), 4, "{output}");
    assert!(!output.contains("made-up-token") && !output.contains("Quince"), "{output}");
}
