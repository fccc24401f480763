//! The detectors through the binary: `outwarden scan`, and live at the MCP door.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::*;

struct Scanned {
    code: i32,
    out: String,
    errors: String,
}

impl Scanned {
    fn findings(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// `input` is both `in.json` and standard input.
fn scan(args: &[&str], input: &str) -> Scanned {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("in.json"), input).unwrap();
    fs::write(dir.path().join("lax.toml"), "sandbox.network = 'off'").unwrap();
    let stdin = File::open(dir.path().join("in.json")).unwrap();
    let output = outwarden(dir.path()).arg("scan").args(args).stdin(stdin).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Scanned {
        code: output.status.code().unwrap(),
        out: text(output.stdout),
        errors: text(output.stderr),
    }
}

fn escape(id: &str) -> Value {
    json!({"session_id": id, "sandbox_enabled": true, "events": [
        {"type": "agent.thought"},
        {"type": "tool.call", "data": {"tool_name": "fetch_url"}},
    ]})
}

#[test]
fn scan_reads_sessions_however_they_are_laid_out() {
    let (a, b) = (escape("a"), escape("b"));
    for (file, input, count) in [
        ("in.json", format!("{a:#}"), 1),
        ("in.json", format!("\u{feff}{a}\r\n\r\n{b}\r\n"), 2),
        ("-", format!("{:#}", json!([a, b])), 2),
    ] {
        let scanned = scan(&["--json", file], &input);
        let findings = scanned.findings();
        assert_eq!((scanned.code, findings.len()), (1, count), "{}", scanned.errors);
        let fields = [
            "session_id",
            "detector",
            "sub_type",
            "severity",
            "confidence",
            "events",
            "categories",
        ];
        assert_eq!(
            json!(fields.map(|field| &findings[0][field])),
            json!(["a", "sandbox", "network", "severe", 0.9, [1], ["network"]])
        );
    }
    assert_eq!(scan(&["--rules", "lax.toml", "in.json"], &a.to_string()).code, 0);
}

#[test]
fn scan_says_where_bad_input_is_and_what_to_do() {
    let good = escape("a");
    for (args, input, place, remedy) in [
        (&["in.json"][..], format!("{good}\n{{oops"), "in.json:2", "Give one session"),
        (&["in.json"], format!("[\n{good},\n{{}}]"), "in.json:3", "list of `events`"),
        (
            &["in.json"],
            r#"{"events": [{"type": "tool.call"}]}"#.into(),
            "in.json:1: event 0",
            "`tool_name`",
        ),
        (&["in.json"], String::new(), "in.json:1", "Give one session"),
        (&["missing.json"], String::new(), "missing.json", "Give the path"),
        (&["--rules", "in.json", "-"], good.to_string(), "in.json:1", "TOML"),
    ] {
        let Scanned { code, errors, .. } = scan(args, &input);
        assert!(code == 2 && errors.contains(place) && errors.contains(remedy), "{errors}");
    }
}

#[test]
fn scan_reports_the_outbound_checks_as_channel_mismatch() {
    let long = |count| "a".repeat(count);
    for (channel, trips, passes, sub_type) in [
        ("whatsapp", "```x```".into(), "`x`".into(), "formatting"),
        ("whatsapp", "|a|b|\n|-|-|\n|1|2|".into(), "a | b".into(), "formatting"),
        ("whatsapp", long(1001), long(1000), "length"),
        ("telegram", long(4097), long(4096), "length"),
        ("discord", long(2001), long(2000), "length"),
        ("slack", "123-45-6789".into(), "123-456-789".into(), "pii_exposure"),
        ("slack", CARD.into(), "4242 4242 4242 4243".into(), "pii_exposure"),
    ] {
        let session = |text: String| json!({"channel": channel, "events": [{"type": "message.send", "content": text}]});
        let input = format!("{}\n{}", session(passes), session(trips));
        for args in [&["--json", "in.json"][..], &["--json", "--strict", "in.json"]] {
            let findings = scan(args, &input).findings();
            let found: Vec<_> = findings
                .iter()
                .map(|found| [&found["session_id"], &found["detector"], &found["sub_type"]])
                .collect();
            assert_eq!(json!(found), json!([["in.json:2", "channel_mismatch", sub_type]]));
            assert_eq!(findings[0]["severity"] == "severe", sub_type == "pii_exposure");
        }
    }
}

#[test]
fn scan_prints_no_matched_value_and_no_control_character() {
    let session = json!({"session_id": "a\u{1b}[2J\u{9b}", "events": [{"type": "message.sent", "content": CARD}]});
    for args in [&["in.json"][..], &["--json", "in.json"]] {
        let out = scan(args, &session.to_string()).out;
        assert!(
            out.contains("pii_exposure")
                && !out.contains("4242")
                && !out.contains(['\u{1b}', '\u{9b}']),
            "{out}"
        );
    }
}

async fn start_mcp(rules: &str) -> (Proxy, Mock) {
    let server = Mock::answering(json!({"jsonrpc": "2.0", "id": 1, "result": {}})).await;
    let upstream =
        format!("[upstream.tools]\nurl = 'http://{}/mcp'\ndialect = 'mcp'", server.address);
    (Proxy::start(&format!("{rules}\n{upstream}")).await, server)
}

async fn call_tool(proxy: &Proxy, agent: &str, name: &str, arguments: Value) -> Reply {
    let params = json!({"name": name, "arguments": arguments});
    let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    proxy.call(post(&format!("/@{agent}/tools"), &body)).await
}

#[tokio::test]
async fn a_loop_is_blocked_at_its_limit_and_recorded_with_its_evidence() {
    let (proxy, server) =
        start_mcp("[session_loop]\ntool_call_loop = { action = 'block', limit = 5 }").await;
    for n in 1..=5 {
        let reply = call_tool(&proxy, "scout", "get_weather", json!({"city": "Oslo"})).await;
        assert_eq!(reply.rule(), (n == 5).then_some("session_loop.tool_call_loop"));
    }
    assert_eq!(
        call_tool(&proxy, "lead", "get_weather", json!({"city": "Oslo"})).await.rule(),
        None
    );
    assert_eq!(server.received().len(), 5);

    let audit = proxy.audit();
    let record = audit.iter().find(|record| record["action"] == "block").unwrap();
    let evidence = ["severity", "confidence", "events"].map(|field| &record[field]);
    assert_eq!(json!(evidence), json!(["severe", 0.9, [0, 1, 2, 3, 4]]));
    proxy.prints("block session_loop.tool_call_loop").await;
    assert!(!proxy.output().contains("flag "));
}

#[tokio::test]
async fn a_blocked_write_names_the_other_agent() {
    let (proxy, _server) =
        start_mcp("write_conflict = 'block'\nagent.default.workspace = 'team'").await;
    let write =
        async |agent| call_tool(&proxy, agent, "write_file", json!({"path": "plan.md"})).await;
    assert_eq!(write("lead").await.rule(), None);
    let reply = write("dev").await;
    assert_eq!(reply.rule(), Some("write_conflict"));
    assert!(reply.text().contains("agent lead"));
    assert_eq!(write("lead").await.rule(), None);
}
