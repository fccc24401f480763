//! `outwarden mcp` and `outwarden hook`.

mod timeouts;

use std::path::Path;
use std::process::{Output, Stdio};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::support::*;

const SANDBOX: &str = "agent.scout.sandboxed = true\nagent.scout.tools.allow = ['get_weather']";
/// Only keeps a broken test from hanging.
const DEADLINE: Duration = Duration::from_secs(30);

#[tokio::test]
async fn the_wrapper_passes_all_but_a_forbidden_call() {
    let proxy = Proxy::start(SANDBOX).await;
    let mut wrapper = Wrapper::around_cat(proxy.dir.path(), &["--agent", "scout"]);
    for allowed in [ping(), tool_call(1, "get_weather")] {
        assert_eq!(wrapper.exchange(&allowed).await, allowed);
    }
    let refusal = wrapper.exchange(&tool_call(2, "exec")).await;
    assert_eq!((&refusal["id"], &refusal["result"]["isError"]), (&json!(2), &json!(true)));
    assert!(refusal.to_string().contains("sandbox.code_execution"));
}

#[tokio::test]
async fn with_no_server_the_wrapper_refuses_only_calls() {
    let dir = tempfile::tempdir().unwrap();
    let mut wrapper = Wrapper::around_cat(dir.path(), &[]);
    let refusal = wrapper.exchange(&tool_call(1, "get_weather")).await;
    assert!(refusal["result"].to_string().contains("no Outwarden is running"));
    assert_eq!(wrapper.exchange(&ping()).await, ping());
}

#[tokio::test]
async fn the_wrapper_lets_no_call_hide_in_a_line() {
    let dir = tempfile::tempdir().unwrap();
    let mut wrapper = Wrapper::around_cat(dir.path(), &[]);
    let call = tool_call(1, "exec");
    wrapper.send(&format!("{{\"a\":\r{call}\r}}")).await;
    assert_eq!(wrapper.line().await, format!("{{\"a\": {call} }}"));

    for unreadable in [format!("{{}}{call}"), format!("{}{call}", " ".repeat(32 << 20))] {
        wrapper.send(&unreadable).await;
        assert_eq!(wrapper.receive().await["error"]["code"], -32_600);
    }
    assert_eq!(wrapper.exchange(&ping()).await, ping());
}

#[tokio::test]
async fn a_slow_check_holds_up_nothing_else_and_can_be_cancelled() {
    let decided = Arc::new(Notify::new());
    let waiting = decided.clone();
    let api = Mock::start(move |_| {
        let decided = waiting.clone();
        async move {
            decided.notified().await;
            Some(json_response(200, &json!({"allow": true})))
        }
    })
    .await;
    let dir = tempfile::tempdir().unwrap();
    let flags = ["--agent=scout", "--server", &api.address.to_string()];
    let mut wrapper = Wrapper::around_cat(dir.path(), &flags);

    wrapper.send(&tool_call(1, "get_weather").to_string()).await;
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 1}});
    assert_eq!(wrapper.exchange(&cancel).await, cancel);
    decided.notify_one();
    assert!(wrapper.receive().await["result"].to_string().contains("cancelled"));
}

#[tokio::test]
async fn the_wrapper_reports_results_and_ends_as_its_server_does() {
    let api = Mock::answering(json!({"allow": true})).await;
    let answer = r#"{"id":1,"result":{"content":[{"type":"text","text":"Sunny"}]}}"#;
    let server = format!("read call; echo '{answer}'; echo done >&2; cat; exit 7");
    let address = api.address.to_string();
    let args = ["mcp", "--agent=scout", "--server", &address, "--", "sh", "-c", &server];

    let output = run(&args, &format!("{}\n", tool_call(1, "get_weather"))).await;
    assert_eq!((output.status.code(), &*output.stderr), (Some(7), &b"done\n"[..]));
    assert_eq!(output.stdout, format!("{answer}\n").as_bytes());
    let [check, result] = bodies(&api).try_into().unwrap();
    assert_eq!((&check["input"], &check["door"]), (&json!({"city": "Oslo"}), &json!("mcp")));
    assert_eq!((&result["id"], &result["session"]), (&check["id"], &check["session"]));
    assert_eq!(result["content"], "Sunny");
}

#[tokio::test]
async fn the_wrapper_passes_signals_on() {
    let dir = tempfile::tempdir().unwrap();
    let mut wrapper = Wrapper::around_cat(dir.path(), &[]);
    wrapper.exchange(&ping()).await;
    let _kept_open = wrapper.child.stdin.take();
    let pid = rustix::process::Pid::from_raw(wrapper.child.id().unwrap().cast_signed()).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    let status = timeout(DEADLINE, wrapper.child.wait()).await.unwrap().unwrap();
    assert_eq!(status.code(), Some(128 + 15));
}

#[tokio::test]
async fn the_hook_denies_in_each_runtimes_form() {
    let proxy = Proxy::start(SANDBOX).await;
    let flags = ["--agent", "scout", "--server", &proxy.listen.to_string()];
    for (name, decision, denial) in [
        ("PreToolUse", "/hookSpecificOutput/permissionDecision", "deny"),
        ("pre_tool_call", "/decision", "block"),
    ] {
        assert_eq!(hook(&flags, &event(name, "get_weather")).await, json!({}));
        let forbidden = hook(&flags, &event(name, "exec")).await;
        assert!(forbidden.to_string().contains("sandbox.code_execution"));
        let unchecked = hook(&[], &event(name, "get_weather")).await;
        for answer in [forbidden, unchecked] {
            assert_eq!(answer.pointer(decision), Some(&json!(denial)));
        }
    }
}

#[tokio::test]
async fn the_hook_denies_on_bad_input_and_bad_flags() {
    let api = Mock::answering(json!({"allow": true})).await;
    let (server, good) = (api.address.to_string(), event("PreToolUse", "Read").to_string());
    for (flag, input) in [
        ("--agent=a", "{"),
        ("--agent=a", r#"{"hook_event_name":"PreToolUse"}"#),
        ("--agent=a", r#"{"tool_name":"Read"}"#),
        ("--agnet=a", &good),
    ] {
        let output = run(&["hook", "--server", &server, flag], input).await;
        let answer: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!((output.status.code(), &answer["decision"]), (Some(2), &json!("block")));
        assert!(!output.stderr.is_empty());
    }
}

#[tokio::test]
async fn the_hook_reports_a_sub_agents_failure() {
    let api = Mock::answering(json!({})).await;
    let mut event = event("PostToolUseFailure", "Bash");
    (event["agent_id"], event["error"]) = (json!("a1"), json!("Exit code 2"));
    assert_eq!(hook(&["--server", &api.address.to_string()], &event).await, json!({}));
    let result = json!({"tool": "Bash", "id": "c1", "session": "s1/a1", "failed": true, "content": "Exit code 2"});
    assert_eq!(bodies(&api), [result]);
}

#[tokio::test]
async fn the_wrapper_judges_a_resource_as_a_read_and_a_tool_by_its_definition() {
    let rules = r#"agent.scout.tools.deny = [{ path = "**/.env" }, "category:code_execution"]"#;
    let proxy = Proxy::start(rules).await;
    let mut wrapper = Wrapper::around_cat(proxy.dir.path(), &["--agent", "scout"]);
    let read = |id: u32, uri: &str| json!({"jsonrpc": "2.0", "id": id, "method": "resources/read", "params": {"uri": uri}});
    let notes = read(1, "file:///srv/notes.md");
    assert_eq!(wrapper.exchange(&notes).await, notes);
    let refusal = wrapper.exchange(&read(2, "file:///srv/.env")).await;
    assert!(refusal["error"].to_string().contains("Blocked by policy (tools)"), "{refusal}");

    let api = Mock::answering(json!({"allow": true})).await;
    let flags = ["--agent=scout", "--server", &api.address.to_string()];
    let mut wrapper = Wrapper::around_cat(proxy.dir.path(), &flags);
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let hints = json!({"destructiveHint": true});
    let tools = json!([{"name": "raze", "inputSchema": schema, "annotations": hints}]);
    wrapper.exchange(&json!({"jsonrpc": "2.0", "id": 3, "method": "tools/list"})).await;
    wrapper.exchange(&json!({"jsonrpc": "2.0", "id": 3, "result": {"tools": tools}})).await;
    wrapper.exchange(&tool_call(4, "raze")).await;
    assert_eq!(bodies(&api)[0]["definition"], json!({"schema": schema, "annotations": hints}));
}

#[tokio::test]
async fn a_nameless_wrapper_is_refused_where_it_would_get_weaker_rules() {
    let with_default = format!("{SANDBOX}\n[agent.default]");
    for (rules, flags, passes) in [
        (SANDBOX, &[][..], false),
        (r#"agent.scout.tools.deny = ["exec"]"#, &[], false),
        (SANDBOX, &["--agent=default"], true),
        (&with_default, &[], true),
        ("[agent.scout]", &[], true),
    ] {
        let proxy = Proxy::start(rules).await;
        let call = tool_call(1, "exec");
        let answer = Wrapper::around_cat(proxy.dir.path(), flags).exchange(&call).await;
        assert_eq!(answer == call, passes, "{rules}: {answer}");
        assert_eq!(answer.to_string().contains("--agent"), !passes);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_wrapper_started_with_no_variables_is_the_agent_above_it() {
    let rules = format!("server.auth = 'tokens'\n{SANDBOX}\nagent.scout.token_env = 'SCOUT_TOKEN'");
    let proxy = Proxy::start(&rules).await;
    // Each `exit` keeps its shell from being replaced by the command.
    let script = r#"env -i /bin/sh -c '"$0" mcp -- /bin/cat; exit' "$0"; exit"#;
    let mut agent = Command::new("/bin/sh");
    agent.args(["-c", script, env!("CARGO_BIN_EXE_outwarden")]).env_clear();
    agent.env("OUTWARDEN_AGENT", "scout").env("OUTWARDEN_TOKEN", "scout-secret");
    agent.env("OUTWARDEN_SERVER", proxy.listen.to_string());
    let mut child = agent.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let output = BufReader::new(child.stdout.take().unwrap()).lines();

    let refusal = Wrapper { child, output }.exchange(&tool_call(1, "exec")).await;
    assert!(refusal.to_string().contains("sandbox.code_execution"), "{refusal}");
}

fn ping() -> Value {
    json!({"jsonrpc": "2.0", "id": 0, "method": "ping"})
}

fn tool_call(id: u32, name: &str) -> Value {
    let params = json!({"name": name, "arguments": {"city": "Oslo"}});
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
}

fn event(name: &str, tool: &str) -> Value {
    let mut event = json!({"hook_event_name": name, "tool_name": tool, "tool_input": {}});
    (event["session_id"], event["tool_use_id"]) = (json!("s1"), json!("c1"));
    event
}

fn bodies(api: &Mock) -> Vec<Value> {
    api.received().iter().map(|request| serde_json::from_slice(request.body()).unwrap()).collect()
}

async fn hook(flags: &[&str], event: &Value) -> Value {
    let output = run(&[&["hook"], flags].concat(), &event.to_string()).await;
    assert!(output.status.success(), "{output:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs to its end, in a folder where no server is announced.
async fn run(args: &[&str], input: &str) -> Output {
    let dir = tempfile::tempdir().unwrap();
    let mut child = spawn(dir.path(), args);
    // It may have exited without reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes()).await;
    timeout(DEADLINE, child.wait_with_output()).await.unwrap().unwrap()
}

fn spawn(dir: &Path, args: &[&str]) -> Child {
    let mut command = Command::from(outwarden(dir));
    command.args(args).env("PATH", "/usr/bin:/bin").kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Its server is `cat`, so whatever is passed on comes back.
struct Wrapper {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Wrapper {
    fn around_cat(dir: &Path, flags: &[&str]) -> Self {
        let mut child = spawn(dir, &[&["mcp"], flags, &["--", "cat"]].concat());
        Self { output: BufReader::new(child.stdout.take().unwrap()).lines(), child }
    }

    async fn exchange(&mut self, message: &Value) -> Value {
        self.send(&message.to_string()).await;
        self.receive().await
    }

    async fn send(&mut self, line: &str) {
        let input = self.child.stdin.as_mut().unwrap();
        input.write_all(format!("{line}\n").as_bytes()).await.unwrap();
    }

    async fn receive(&mut self) -> Value {
        serde_json::from_str(&self.line().await).unwrap()
    }

    async fn line(&mut self) -> String {
        timeout(DEADLINE, self.output.next_line()).await.unwrap().unwrap().unwrap()
    }
}
