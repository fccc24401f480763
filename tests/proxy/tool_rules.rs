//! Rules on a tool's arguments, through the real binary. No command here is ever run.

use std::fs;
use std::process::Output;

use serde_json::{Value, json};

use crate::support::*;

const SUPERVISOR: &str = include_str!("../../examples/supervisor.toml");

fn run(rules: &str, args: &[&str]) -> (Option<i32>, String) {
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("rules.toml"), rules).unwrap();
    let Output { status, stdout, stderr } = outwarden(dir.path()).args(args).output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn the_supervisor_example_passes_its_own_tests() {
    let (code, report) = run(SUPERVISOR, &["check", "rules.toml"]);
    assert!(code == Some(0) && !report.contains("warning"), "{report}");

    let widened = SUPERVISOR.replacen(r#"restart worker"]"#, r#"restart *"]"#, 1);
    let (code, report) = run(&widened, &["check", "rules.toml"]);
    assert!(code == Some(1) && report.contains(r#"test "another service" fails"#), "{report}");
}

#[test]
fn the_coding_example_passes_its_own_tests() {
    let coding = include_str!("../../examples/coding.toml");
    let (code, report) = run(coding, &["check", "rules.toml"]);
    assert!(code == Some(0) && !report.contains("warning"), "{report}");
}

#[tokio::test]
async fn each_sample_call_reaches_its_server_only_if_it_should() {
    let lines = include_str!("../samples/tool-cases.jsonl").lines();
    let cases: Vec<Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    let server = Mock::answering(json!({ "jsonrpc": "2.0", "id": 1, "result": {} })).await;
    let mut rules = format!("[upstream.tools]\nurl = 'http://{}'\ndialect = 'mcp'", server.address);
    for (at, case) in cases.iter().enumerate() {
        rules += &format!("\n[agent.a{at}]\n{}", case["rules"].as_str().unwrap());
    }
    let proxy = Proxy::start(&rules).await;
    for (at, case) in cases.iter().enumerate() {
        let (before, passes) = (server.received().len(), case["expect"] == "pass");
        let params = json!({ "name": case["tool"], "arguments": case["input"] });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        proxy.call(post(&format!("/@a{at}/tools"), &call)).await;
        assert_eq!(server.received().len() > before, passes, "by MCP: {case}");

        let (agent, input) = (format!("a{at}"), case["input"].to_string());
        let tool = case["tool"].as_str().unwrap();
        let args =
            ["try", "--rules", "rules.toml", "--agent", &agent, "--tool", tool, "--input", &input];
        let (code, report) = run(&rules, &args);
        assert_eq!(code, Some(i32::from(!passes)), "{case}: {report}");
    }
}

#[test]
fn try_takes_a_tools_arguments_and_its_folder() {
    let rules = r#"
        tools.allow = [{ path = "/srv/notes/**" }]
        tools.ask = [{ path = "/etc/**" }]
        tools.only = true
    "#;
    for (args, code, start) in [
        (&["--input", r#"{"path": "a.md"}"#, "--cwd", "/srv/notes"][..], 0, "allow"),
        (&["--input", r#"{"path": "a.md"}"#], 1, "block"),
        (&["--input", r#"{"path": "../../etc/hosts"}"#, "--cwd", "/srv/notes"], 1, "ask"),
        (&["--input", "{path"], 2, "error: invalid value '{path' for '--input <JSON>'"),
    ] {
        let found =
            run(rules, &[&["try", "--rules", "rules.toml", "--tool", "read"], args].concat());
        assert!(found.0 == Some(code) && found.1.starts_with(start), "{found:?}");
    }
}

#[test]
fn a_test_of_a_text_takes_no_input() {
    let rules = "[[test]]\ntext = 'Hello'\ninput.path = 'a'\nexpect = 'allow'";
    let (code, report) = run(rules, &["check", "rules.toml"]);
    assert!(code == Some(1) && report.contains("go with a tool"), "{report}");
}

#[tokio::test]
async fn only_a_listed_command_reaches_the_server() {
    let server = Mock::answering(json!({ "jsonrpc": "2.0", "id": 1, "result": {} })).await;
    let upstream = format!("[upstream.tools]\nurl = 'http://{}'\ndialect = 'mcp'", server.address);
    let proxy = Proxy::start(&format!("{SUPERVISOR}\n{upstream}")).await;
    for (command, rule) in
        [("systemctl restart gateway", None), ("systemctl restart gateway; uptime", Some("tools"))]
    {
        let params = json!({ "name": "exec", "arguments": { "command": command } });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let reply = proxy.call(post("/@supervisor/tools", &call)).await;
        assert_eq!(reply.rule(), rule, "{command}");
        assert!(!reply.text().contains("uptime"));
    }
    assert_eq!(server.received().len(), 1);
}
