use super::super::known::KNOWN;
use super::*;

fn names(body: &Value) -> Vec<String> {
    read(body, |request| request.provider_tools()).into_keys().collect()
}

fn without(body: &Value, names: &[&str]) -> Option<Value> {
    let names: Vec<_> = names.iter().map(ToString::to_string).collect();
    read(body, |request| request.without_tools(&names)).map(|it| it.parse().unwrap())
}

#[test]
fn provider_tools_are_found_wherever_they_are_offered() {
    let addition = json!([{ "type": "tool_addition", "tool": { "type": "web_fetch_20260101" } }]);
    let hosted = json!({ "type": "shell", "environment": { "type": "container_auto" } });
    let own = json!([{ "type": "function", "name": "web_search" }, { "type": "shell" }]);
    for (body, expected) in [
        (json!({ "tools": [{ "type": "web_search_20250305" }] }), &["web_search"][..]),
        (json!({ "mcp_servers": [{ "url": "https://tools.example" }] }), &["api_call"]),
        (json!({ "messages": [said("system", addition)] }), &["web_fetch"]),
        (
            json!({ "input": [{ "type": "additional_tools", "tools": [hosted] }] }),
            &["code_execution"],
        ),
        (json!({ "request": { "contents": [], "tools": [{ "urlContext": {} }] } }), &["web_fetch"]),
        (
            json!({ "toolConfig": { "tools": [{ "systemTool": { "name": "nova_grounding" } }] } }),
            &["web_search"],
        ),
        (json!({ "plugins": [{ "id": "web" }] }), &["web_search"]),
        (json!({ "model": "a/b:online" }), &["web_search"]),
        (json!({ "model": "a/b", "models": ["a/c:online"] }), &["web_search"]),
        (json!({ "model": "gpt-4o-search-preview-2025-03-11" }), &["web_search"]),
        (json!({ "model": "perplexity/sonar-pro" }), &["web_search"]),
        (json!({ "search_parameters": {} }), &["web_search"]),
        (json!({ "web_search_options": {} }), &["web_search"]),
        (json!({ "model": "a/b", "search_parameters": { "mode": "off" } }), &[]),
        (json!({ "plugins": [{ "id": "web", "enabled": false }, { "id": "file-parser" }] }), &[]),
        (json!({ "tools": own, "mcp_servers": [] }), &[]),
    ] {
        assert_eq!(names(&body), expected, "{body}");
    }
}

#[test]
fn a_tool_needs_no_entry_to_be_found() {
    let external = json!({ "retrieval": { "externalApi": { "endpoint": "https://a.example" } } });
    let exa = json!({ "type": "retrieval", "retrieval_types": ["exa_ai_search"] });
    let nested = json!({ "type": "namespace", "name": "n", "tools": [{ "type": "oracle" }] });
    for (tool, expected) in [
        (json!({ "type": "memory_search_20270101", "name": "m" }), &["memory_search"][..]),
        (json!({ "type": "bash_in_the_cloud" }), &["bash_in_the_cloud"]),
        (json!({ "functionDeclarations": [], "crystalBall": {} }), &["crystalBall"]),
        (json!({ "type": "video_read", "execution": "server" }), &["video_read"]),
        (json!({ "type": "video_read", "execution": "client" }), &[]),
        (json!("oracle"), &["oracle"]),
        (nested, &["oracle"]),
        (external, &["api_call", "file_search"]),
        (exa, &["file_search", "web_search"]),
        (json!({ "name": "Bash", "input_schema": {}, "anything": 1 }), &[]),
    ] {
        assert_eq!(names(&json!({ "tools": [tool] })), expected, "{tool}");
    }
    assert_eq!(names(&json!({ "plugins": [{ "id": "oracle" }] })), ["oracle"]);
}

#[test]
fn every_entry_of_the_data_file_has_its_effect() {
    for kind in &KNOWN.not_hosted {
        let tools = json!([{ "type": format!("{kind}_20260801") }, { kind: {} }]);
        assert_eq!(names(&json!({ "tools": tools })), [""; 0], "{kind}");
    }
    for id in &KNOWN.not_hosted_plugins {
        assert_eq!(names(&json!({ "plugins": [{ "id": id }] })), [""; 0], "{id}");
    }
    type Shape = fn(&str) -> Value;
    let shapes: [(_, Shape); 4] = [
        (&KNOWN.tools, |kind| json!({ "tools": [{ "type": format!("{kind}_20260801") }] })),
        (&KNOWN.tools, |key| json!({ "tools": [{ key: {} }] })),
        (&KNOWN.settings, |key| json!({ key: true })),
        (&KNOWN.models, |part| json!({ "model": part.trim_matches('/').trim_end_matches('-') })),
    ];
    for (table, body_with) in shapes {
        for (name, signs) in table {
            signs.iter().for_each(|it| assert!(names(&body_with(it)).contains(name), "{it}"));
        }
    }
    for words in &KNOWN.acts_on_text.prompts {
        let body = json!({ "messages": [said("system", format!("You can {words}."))] });
        assert_eq!(names(&body), ["python_interpreter"]);
    }
    let stops = &KNOWN.acts_on_text.stops;
    assert_eq!(names(&json!({ "stop": stops })), ["python_interpreter"]);
    assert_eq!(names(&json!({ "stop": stops, "tools": [{ "name": "a" }] })), [""; 0]);
}

#[test]
fn a_tool_goes_with_all_that_refers_to_it() {
    let own = json!({ "type": "function", "name": "read" });
    let search = json!({ "type": "web_search_20260318", "name": "lookup" });
    let program = json!({ "type": "code_execution_20260120", "name": "code_execution" });
    let called_by = |callers: &[&str]| json!({ "name": "read", "allowed_callers": callers });
    let allowed = |tools: &[&Value]| json!({ "type": "allowed_tools", "tools": tools });
    let change = |kind: &str, tool: Value| said("system", json!([{ "type": kind, "tool": tool }]));
    let spec = json!({ "toolSpec": { "name": "read" } });
    let grounding = json!({ "systemTool": { "name": "nova_grounding" } });
    let declared = json!([{ "name": "read" }]);
    for (before, after) in [
        (
            json!({ "tools": [own, search], "tool_choice": { "type": "tool", "name": "lookup" } }),
            json!({ "tools": [own] }),
        ),
        (
            json!({ "tools": [search, own], "tool_choice": allowed(&[&own, &search]),
                    "include": ["web_search_call.results", "reasoning.encrypted_content"] }),
            json!({ "tools": [own], "tool_choice": allowed(&[&own]),
                    "include": ["reasoning.encrypted_content"] }),
        ),
        (
            json!({ "tools": [search, own], "tool_choice": "required", "web_search_options": {} }),
            json!({ "tools": [own], "tool_choice": "required" }),
        ),
        (
            json!({ "model": "m", "tools": [search], "tool_choice": "required",
                    "parallel_tool_calls": true, "plugins": [{ "id": "web" }] }),
            json!({ "model": "m" }),
        ),
        (
            json!({ "tools": [program, called_by(&["direct", "code_execution_20260120"]),
                              called_by(&["code_execution_20260120"])], "container": "c" }),
            json!({ "tools": [called_by(&["direct"]), { "name": "read" }] }),
        ),
        (
            json!({ "input": [{ "type": "additional_tools", "tools": [search] }, said("user", "a"),
                              { "type": "tool_search_output", "call_id": "c", "tools": [search] }] }),
            json!({ "input": [said("user", "a"),
                              { "type": "tool_search_output", "call_id": "c", "tools": [] }] }),
        ),
        (
            json!({ "messages": [
                said("user", "a"),
                change("tool_addition", json!({ "type": "tool_definition", "definition": search })),
                change("tool_removal", json!({ "type": "tool_reference", "name": "lookup" })),
            ] }),
            json!({ "messages": [said("user", "a")] }),
        ),
        (
            json!({ "request": { "contents": [], "tools": [{ "googleSearch": {} }], "toolConfig": {} } }),
            json!({ "request": { "contents": [] } }),
        ),
        (
            json!({ "tools": [{ "exaAiSearch": {}, "functionDeclarations": declared }] }),
            json!({ "tools": [{ "functionDeclarations": declared }] }),
        ),
        (
            json!({ "toolConfig": { "tools": [spec, grounding],
                                    "toolChoice": { "tool": { "name": "nova_grounding" } } } }),
            json!({ "toolConfig": { "tools": [spec] } }),
        ),
        (
            json!({ "tools": [own, { "type": "google_search" }], "generation_config": { "seed": 1,
                    "tool_choice": { "allowed_tools": { "mode": "any", "tools": ["google_search"] } } } }),
            json!({ "tools": [own], "generation_config": { "seed": 1 } }),
        ),
    ] {
        assert_eq!(without(&before, &["web_search", "code_execution"]), Some(after), "{before}");
    }
}

#[test]
fn only_the_named_tools_go_and_other_values_keep_their_bytes() {
    let kept = r#""a":[1.50, "\ud83d"]"#;
    let body = format!(
        r#" {{{kept},"tools":[{{"type":"mcp"}}],"Tools":[{{"type":"x_search"}},{{"type":"mcp"}}]}}"#
    );
    let edited = Request::parse(body.as_bytes()).unwrap().without_tools(&["api_call".into()]);
    assert_eq!(edited.unwrap(), format!(r#"{{{kept},"Tools":[{{"type":"x_search"}}]}}"#));
}

#[test]
fn a_tool_that_comes_with_the_model_cannot_go() {
    for body in [
        json!({ "model": "groq/compound", "tools": [{ "type": "web_search" }] }),
        json!({ "agent": "deep-research", "input": "a" }),
    ] {
        assert!(!read(&body, |request| request.provider_tools())["web_search"]);
        assert_eq!(without(&body, &["web_search"]), None);
    }
}
