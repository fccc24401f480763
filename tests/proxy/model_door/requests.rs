//! The changes that a request may get, and what it tells of its answer's calls.

use super::*;

const RESPONSES: &str = "/v1/responses";

fn last_body(model: &Mock) -> Value {
    serde_json::from_slice(model.received().last().unwrap().body()).unwrap()
}

async fn with_rules(rules: &str, answer: Value) -> (Proxy, Mock) {
    let model = Mock::answering(answer).await;
    (Proxy::start(&format!("{rules}\n{}", model.serving("openai"))).await, model)
}

#[tokio::test]
async fn a_forbidden_tool_of_the_providers_leaves_the_request() {
    let rules = "[agent]
        boxed.sandboxed = true
        watched = { sandboxed = true, mode = 'observe' }
        wary.tools.deny = ['web_search']
        trusted = { sandboxed = true, tools.allow = ['web_search', 'memory_search'] }";
    let (proxy, model) = with_rules(rules, json!({ "output": [] })).await;
    let all = ["function", "web_search", "memory_search", "programmatic_tool_calling", "mcp"];
    let offering = |kinds: &[&str]| json!({ "tools": kinds.iter().map(|kind| json!({ "type": kind })).collect::<Value>() });
    for (agent, left) in [
        ("boxed", &all[..1]),
        ("trusted", &all[..3]),
        ("wary", &[all[0], all[2], all[3], all[4]]),
        ("watched", &all),
        ("free", &all),
    ] {
        let reply = proxy.call(asking(agent, RESPONSES, &offering(&all))).await;
        assert_eq!((reply.status.as_u16(), last_body(&model)), (200, offering(left)), "{agent}");
        assert_eq!(reply.rule().is_some(), left != all);
    }
    let audit = proxy.audit();
    let unknown = audit.iter().find(|it| it["tool"] == "memory_search").unwrap();
    assert_eq!([&unknown["rule"], &unknown["outcome"]], ["sandbox.unknown", "not_sent"]);
    assert_eq!(unknown["remedy"], r#"tools.allow = ["memory_search"]"#);
}

#[tokio::test]
async fn a_compressed_request_is_changed_and_a_signed_one_refused() {
    let (proxy, model) = answering(sample("anthropic/text.json")).await;
    let body = json!({ "model": "m", "tools": [{ "type": "web_search" }] });
    let compressed = asking("scout", MESSAGES, &body).map(|body| gzip(&body));
    proxy.call(with_header(compressed, "content-encoding", "gzip")).await;
    assert_eq!(last_body(&model), json!({ "model": "m" }));
    assert!(!model.received()[0].headers().contains_key("content-encoding"));

    let signature = "AWS4-HMAC-SHA256 SignedHeaders=host, Signature=0";
    let signed = with_header(asking("scout", MESSAGES, &body), "authorization", signature);
    let reply = proxy.call(signed).await;
    assert_eq!((reply.status.as_u16(), reply.rule()), (400, Some("sandbox.network")));
    assert!(reply.text().contains("signed") && model.received().len() == 1);
}

#[tokio::test]
async fn codexs_search_is_judged_as_a_tool_and_its_compaction_passes() {
    let rules = "agent.wary.tools.deny = ['exec']\nagent.local.tools.deny = ['web_fetch']
        agent.boxed.sandboxed = true";
    let (proxy, model) = with_rules(rules, json!({ "output": "Found." })).await;
    let search = json!({ "commands": { "search_query": [{ "q": "tides" }] } });
    let open = json!({ "commands": { "open": [{ "ref_id": "https://tides.example/" }] } });
    for (agent, route, body, rule) in [
        ("wary", "alpha/search", &open, None),
        ("local", "alpha/search", &search, None),
        ("local", "alpha/search", &open, Some("tools")),
        ("boxed", "alpha/search", &search, Some("sandbox.network")),
        ("boxed", "responses/compact", &json!({ "input": [] }), None),
    ] {
        model.forget();
        let reply = proxy.call(asking(agent, &format!("/backend-api/codex/{route}"), body)).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (200, rule), "{agent} {body}");
        assert_eq!(reply.json()["output"] == "Found.", rule.is_none());
        assert_eq!(model.received().is_empty(), rule.is_some());
    }
}

#[tokio::test]
async fn a_providers_own_search_is_refused_only_where_the_tool_is() {
    let rules = "[agent]
        wary.tools.deny = ['exec']
        asking.tools.ask = ['web_search']
        offline.tools.deny = ['web_search']
        boxed.sandboxed = true
        trusted = { sandboxed = true, tools.allow = ['web_search'] }";
    let (proxy, model) = with_rules(rules, json!({ "results": [] })).await;
    for (agent, rule) in [
        ("wary", None),
        ("asking", None),
        ("offline", Some("tools")),
        ("boxed", Some("sandbox.network")),
        ("trusted", None),
    ] {
        model.forget();
        let reply = proxy.call(asking(agent, "/search", &json!({ "query": "tides" }))).await;
        assert_eq!((reply.rule(), model.received().is_empty()), (rule, rule.is_some()), "{agent}");
    }
    proxy.operate("/v1/halt", Some(json!({}))).await;
    assert_eq!(proxy.call(asking("wary", "/search", &json!({}))).await.rule(), Some("halt"));
}

#[tokio::test]
async fn a_stored_call_that_was_removed_gets_its_result_even_after_a_crash() {
    let (mut proxy, model) = answering(sample("openai-responses/parallel.json")).await;
    let first = ask(&proxy, "scout", RESPONSES).await;
    assert!(!first.text().contains("blocked_by_policy"));
    proxy.crash_and_restart().await;

    let next = json!({ "previous_response_id": first.json()["id"], "input": "Go on." });
    let next = with_header(asking("scout", RESPONSES, &next), "user-agent", "Agents/Python 0.30");
    assert!(!proxy.call(next).await.text().contains("blocked_by_policy"));
    let input = last_body(&model)["input"].take();
    assert_eq!([&input[0]["type"], &input[0]["call_id"]], ["function_call_output", "call_1"]);
    assert!(input[0]["output"].as_str().unwrap().contains(RULE));
    assert_eq!(input[1], json!({ "role": "user", "content": "Go on." }));
}

#[tokio::test]
async fn a_conversation_gets_such_a_result_once() {
    let answers = Mutex::new(vec!["text", "text", "parallel"]);
    let model = Mock::start(move |_| {
        let name = format!("openai-responses/{}.json", answers.lock().unwrap().pop().unwrap());
        ready(Some(sample(&name).map(|body| Full::new(body).boxed())))
    });
    let model = model.await;
    let proxy = in_front_of(&model).await;
    for results in [0, 1, 0] {
        proxy.call(asking("scout", RESPONSES, &json!({ "conversation": "c", "input": [] }))).await;
        assert_eq!(last_body(&model)["input"].as_array().unwrap().len(), results);
    }
}

#[tokio::test]
async fn an_entry_may_name_a_tool_of_codex_with_its_namespace() {
    let call = json!({
        "type": "function_call", "call_id": "c", "namespace": "team", "name": "invite", "arguments": "{}",
    });
    let rules = "[agent]
        full.tools.deny = ['team.invite']
        group.tools.deny = ['team.*']
        bare.tools.deny = ['invite']
        other.tools.deny = ['club.invite']
        allowed.tools = { only = true, allow = ['team.invite'] }";
    let (proxy, _model) = with_rules(rules, json!({ "output": [call] })).await;
    for (agent, is_blocked) in
        [("full", true), ("group", true), ("bare", true), ("other", false), ("allowed", false)]
    {
        let request = asking(agent, RESPONSES, &json!({}));
        let reply = proxy.call(with_header(request, "x-codex-turn-metadata", "{}")).await;
        assert_eq!(reply.rule().is_some(), is_blocked, "{agent}");
    }
}

#[tokio::test]
async fn a_relative_rule_starts_from_the_folder_that_claude_code_states() {
    let write = |path| json!({ "type": "tool_use", "id": path, "name": "Write", "input": { "file_path": path } });
    let answer = json!({ "content": [write("/p/inside"), write("/q/outside")] });
    let (proxy, _model) =
        with_rules("tools = { only = true, allow = [{ tool = 'Write', path = './**' }] }", answer)
            .await;
    let stated = "# Environment\n - Primary working directory: /p\n";
    let body = json!({ "messages": [{ "role": "system", "content": stated }] });
    let request = with_header(asking("a", MESSAGES, &body), "x-claude-code-session-id", "s");
    let calls = proxy.call(request).await.json()["content"].take();
    assert_eq!([&calls[0]["name"], &calls[1]["name"]], ["Write", "blocked_by_policy"]);
}
