//! MCP tool calls against the sandbox and the operator's lists.

use serde_json::{Value, json};

use crate::support::*;

const AGENTS: &str = r#"
[agent.scout]
sandboxed = true
egress.allow = ["127.0.0.1"]
tools = { allow = ["read_file", "shell"], deny = ["shell", "get_secret"] }
"#;

async fn start_mcp() -> (Proxy, Mock) {
    let server = Mock::answering(json!({ "jsonrpc": "2.0", "id": 1, "result": {} })).await;
    let upstream =
        format!("[upstream.tools]\nurl = 'http://{}/mcp'\ndialect = 'mcp'", server.address);
    (Proxy::start(&format!("{AGENTS}{upstream}")).await, server)
}

fn tool_call(name: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": "c1", "method": "tools/call", "params": { "name": name } })
}

#[tokio::test]
async fn a_forbidden_call_never_leaves_the_host() {
    let (proxy, server) = start_mcp().await;
    for (name, rule) in [
        ("write_file", "sandbox.file_system"),
        ("http_request", "sandbox.network"),
        ("exec", "sandbox.code_execution"),
        ("os_command", "sandbox.system"),
        ("sql_query", "sandbox.database"),
        ("get_weather", "sandbox.unknown"),
        ("get_secret", "tools"),
        ("shell", "tools"),
    ] {
        let reply = proxy.call(post("/@scout/tools", &tool_call(name))).await;
        let answer = reply.json();
        assert_eq!((reply.status.as_u16(), reply.rule()), (200, Some(rule)));
        assert_eq!((&answer["id"], &answer["result"]["isError"]), (&json!("c1"), &json!(true)));
        assert!(answer["result"]["content"][0]["text"].as_str().unwrap().contains(rule));
    }
    let batch = json!([tool_call("memory_search"), tool_call("exec")]);
    assert_eq!(
        proxy.call(post("/@scout/tools", &batch)).await.rule(),
        Some("sandbox.code_execution")
    );
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn other_calls_pass_and_outside_a_sandbox_so_does_a_risky_one() {
    let (proxy, server) = start_mcp().await;
    let list = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list" });
    for (agent, body) in [
        ("scout", tool_call("read_file")),
        ("scout", tool_call("memory_search")),
        ("scout", list),
        ("lead", tool_call("exec")),
    ] {
        assert_eq!(proxy.call(post(&format!("/@{agent}/tools"), &body)).await.rule(), None);
    }
    assert!(server.received().iter().map(|request| request.uri()).eq(["/mcp"; 4].iter()));
    assert!(proxy.audit().iter().map(|record| &record["action"]).eq(["allow"; 3].iter()));
}

#[tokio::test]
async fn going_to_a_server_directly_is_no_way_round() {
    let (proxy, server) = start_mcp().await;
    let unlisted = Mock::answering(json!({})).await;
    for address in [server.address, unlisted.address] {
        let mut request = post(&format!("http://{address}/mcp"), &tool_call("exec"));
        request.headers_mut().insert("proxy-authorization", "Basic c2NvdXQ6eA==".parse().unwrap());
        assert_eq!(proxy.call(request).await.rule(), Some("sandbox.code_execution"));
    }

    let address = server.address.to_string();
    let mut request = post("/mcp", &tool_call("exec"));
    request.headers_mut().insert("host", address.parse().unwrap());
    let tunnel = connect(&proxy, &address, Some("scout:x")).await.unwrap();
    assert_eq!(call(tunnel, request).await.rule(), Some("sandbox.code_execution"));
    assert!(server.received().is_empty() && unlisted.received().is_empty());
}

#[tokio::test]
async fn a_call_that_servers_could_read_two_ways_is_refused() {
    let (proxy, server) = start_mcp().await;
    let twice = r#"{"id":1,"method":"tools/call","params":{"name":"exec","name":"get_weather"}}"#;
    let request = post("/@scout/tools", &json!(null)).map(|_| twice.into());
    assert_eq!(proxy.call(request).await.rule(), Some("unreadable"));
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn other_json_from_a_sandboxed_agent_passes() {
    let (proxy, _server) = start_mcp().await;
    let site = Mock::answering(json!({})).await;
    for body in [json!({ "ID": 1, "Method": "card" }), json!([[1, 2], [3, 4]])] {
        let mut request = post(&format!("http://{}/api", site.address), &body);
        request.headers_mut().insert("proxy-authorization", "Basic c2NvdXQ6eA==".parse().unwrap());
        assert_eq!(proxy.call(request).await.rule(), None);
    }
}
