mod context;
mod provider_tools;
mod replay;

use http::{HeaderMap, Method};
use outwarden_rules::detect::ResultDigest;
use outwarden_rules::{SessionInfo, ToolResult};
use serde_json::{Value, json};

use super::Route::*;
use super::*;
use crate::model::Format::*;

fn read<T>(body: &Value, ask: impl Fn(&Request<'_>) -> T) -> T {
    ask(&Request::parse(body.to_string().as_bytes()).unwrap())
}

fn step(messages: &[Value]) -> Value {
    json!({ "tools": [{ "name": "exec" }], "messages": messages })
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({ "role": role, "content": content.into() })
}

fn session(body: &Value, headers: &[(&str, &str)]) -> SessionInfo {
    let headers: HeaderMap = headers
        .iter()
        .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
        .collect();
    read(body, |request| request.session(&headers))
}

#[test]
fn routes_are_known_however_they_are_spelt() {
    for (method, path, route) in [
        (Method::POST, "/v1/x/../%4Dessages/", Ask(Anthropic)),
        (Method::POST, "/v1/publishers/anthropic/models/m:streamRawPredict", Ask(Anthropic)),
        (Method::POST, "/openai/deployments/batches/chat//completions", Ask(OpenAiChat)),
        (Method::POST, "/backend-api/codex/responses", Ask(OpenAiResponses)),
        (Method::GET, "/v1/responses/resp_1", Collect(OpenAiResponses)),
        (Method::POST, "/v1internal%3AstreamGenerateContent", Stream(Gemini)),
        (Method::POST, "/model/arn%3Aa%2Fb/converse-stream", Stream(BedrockConverse)),
        (Method::POST, "/api/chat", Ask(Ollama)),
        (Method::GET, "/v1/messages/batches/b1/results", Unreadable(Anthropic)),
        (Method::POST, "/v1/threads/t1/runs", Unreadable(OpenAiChat)),
        (Method::POST, "/v1beta/interactions", Ask(GeminiInteractions)),
        (Method::GET, "/v1beta/interactions/i", Collect(GeminiInteractions)),
        (Method::POST, "/v1/interactions/i/cancel", Collect(GeminiInteractions)),
        (Method::GET, "/v1beta/interactions", Unreadable(GeminiInteractions)),
        (Method::GET, "/v1/sessions/s/events/stream", Unreadable(Anthropic)),
        (Method::GET, "/v1/sessions/s/threads/t/stream", Unreadable(Anthropic)),
        (Method::POST, "/backend-api/codex/alpha/search", Search),
        (Method::POST, "/v1/messages/count_tokens", Harmless),
        (Method::POST, "/v1/threads/t1/messages", Harmless),
        (Method::POST, "/v1/models/m:embedContent", Harmless),
        (Method::GET, "/v1/models", Harmless),
        (Method::POST, "/v1/agents/completions", Unreadable(OpenAiChat)),
        (Method::POST, "/v1/conversations", Unreadable(OpenAiResponses)),
        (Method::POST, "/chat/completions;a", Unreadable(OpenAiChat)),
        (Method::POST, "/v1/messages;/embeddings", Unreadable(Anthropic)),
        (Method::POST, "/responses/compact", Harmless),
        (Method::PUT, "/deployments/files/converse-anew", Unreadable(OpenAiChat)),
        (Method::POST, "/v1/endpoints/e:predict", Unreadable(Gemini)),
        (Method::GET, "/conversations/c/items", Unreadable(OpenAiResponses)),
        (Method::GET, "/responses/r/input_items;a", Unreadable(OpenAiResponses)),
        (Method::GET, "/v1/chat/completions", Unreadable(OpenAiChat)),
        (Method::GET, "/v1/chat/completions/c/messages", Unreadable(OpenAiChat)),
        (Method::POST, "/v1/completions", Harmless),
        (Method::POST, "/v1/embeddings", Harmless),
        (Method::POST, "/v1/responses/input_tokens", Harmless),
        (Method::POST, "/upload/v1beta/files", Harmless),
        (Method::POST, "/v1/audio/speech", Harmless),
        (Method::POST, "/v1/oauth/token", Harmless),
        (Method::POST, "/api/event_logging/batch", Harmless),
        (Method::POST, "/v1internal:loadCodeAssist", Harmless),
        (Method::POST, "/api/show", Harmless),
        (Method::POST, "/v1/tts", Harmless),
        (Method::POST, "/v1/stt", Harmless),
        (Method::POST, "/v1/t2a_v2", Harmless),
        (Method::POST, "/v1/image_generation", Harmless),
        (Method::POST, "/v1/music_generation", Harmless),
        (Method::POST, "/v1/video_generation", Harmless),
        (Method::POST, "/v1/videos/generations", Harmless),
        (Method::POST, "/api/v1/services/aigc/video-generation/video-synthesis", Harmless),
        (Method::POST, "/v1/coding_plan/vlm", Harmless),
        (Method::POST, "/search", Tool("web_search")),
        (Method::POST, "/coding/v1/search", Tool("web_search")),
        (Method::POST, "/v1/coding_plan/search", Tool("web_search")),
        (Method::POST, "/api/web_search", Tool("web_search")),
        (Method::POST, "/api/web_fetch", Tool("web_fetch")),
        (Method::POST, "/v2/chat;/web_search", Unreadable(OpenAiChat)),
    ] {
        assert_eq!(Route::of(&method, path, false), route, "{path}");
    }
    assert_eq!(Route::of(&Method::GET, "/v1/responses", true), ResponsesSocket);
    assert_eq!(Route::of(&Method::GET, "/ws", true), Unreadable(OpenAiChat));
}

#[test]
fn only_results_since_the_model_spoke_are_new() {
    let user = |block| said("user", json!([block]));
    let gemini = json!({ "functionResponse": { "id": "c", "response": { "error": "no" } } });
    let shell = json!([{ "outcome": { "type": "timeout" } }]);
    for (entry, failed, content) in [
        (user(json!({ "tool_use_id": "c", "is_error": true, "content": "no" })), true, "no"),
        (
            user(json!({ "toolResult": { "toolUseId": "c", "content": [{ "text": "ok" }] } })),
            false,
            "ok",
        ),
        (json!({ "role": "tool", "tool_call_id": "c", "content": "ok" }), false, "ok"),
        (json!({ "type": "function_call_output", "call_id": "c", "output": "ok" }), false, "ok"),
        (
            json!({ "type": "shell_call_output", "call_id": "c", "output": shell }),
            true,
            &shell.to_string(),
        ),
        (
            json!({ "type": "function_result", "call_id": "c", "is_error": true, "result": "no" }),
            true,
            "no",
        ),
        (json!({ "parts": [gemini] }), true, r#"{"error":"no"}"#),
    ] {
        let body = step(&[entry.clone(), said("assistant", ""), entry]);
        let result =
            ToolResult { id: Some("c".into()), name: None, failed, content: content.into() };
        assert_eq!(read(&body, |request| request.new_results()), [result]);
    }
}

#[test]
fn the_turn_changes_only_when_a_person_speaks() {
    let mut messages = vec![said("user", "go on")];
    let first = session(&step(&messages), &[]);
    messages.extend([
        said("assistant", "Running it."),
        said("user", json!([{ "tool_use_id": "c" }, { "text": "<system-reminder>…" }])),
        said("user", "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>…"),
    ]);
    assert_eq!(session(&step(&messages), &[]), first);

    messages.extend([said("assistant", "Done."), said("user", "go on")]);
    let second = session(&step(&messages), &[]);
    assert_eq!(second.id, first.id);
    assert_ne!(second.turn, first.turn);
    assert_ne!(session(&step(&[said("user", "hello")]), &[]).id, first.id);
}

#[test]
fn an_interactions_turn_is_read_from_each_form_of_input() {
    let text = json!({ "type": "text", "text": "go on" });
    let step = json!([{ "type": "user_input", "content": [text] }]);
    let sessions = [json!("go on"), text, step].map(|input| {
        session(&json!({ "system_instruction": "Be brief.", "input": input, "tools": [{}] }), &[])
    });
    assert!(sessions[0].turn.is_some() && sessions.iter().all(|it| *it == sessions[0]));
}

#[test]
fn a_request_that_cannot_tell_names_no_turn() {
    let title = json!({ "tools": [], "messages": [said("user", "Name this chat")] });
    assert_eq!(session(&title, &[]).turn, None);
    let output = json!({ "type": "function_call_output", "call_id": "c", "output": "ok" });
    let chained = json!({ "previous_response_id": "resp_1", "input": [output] });
    assert_eq!(session(&chained, &[]), SessionInfo::default());
}

#[test]
fn runtimes_mark_their_sessions() {
    let claude =
        session(&json!({}), &[("x-claude-code-session-id", "s"), ("x-claude-code-agent-id", "a")]);
    assert_eq!((&*claude.id, claude.parent.as_deref()), ("s/a", Some("s")));
    let codex = session(&json!({}), &[("session-id", "s"), ("thread-id", "s")]);
    assert_eq!((&*codex.id, codex.parent), ("s", None));

    let task = "[Subagent Context] (depth 2/5)\nRuntime: agent=a | session=agent:a:subagent:1 | channel=slack";
    let system = "<!-- openclaw:attempt:STABLE -->\n- Requester session: agent:a:main.";
    let messages = [said("system", system), said("user", task)];
    let expected = SessionInfo {
        id: "agent:a:subagent:1".into(),
        parent: Some("agent:a:main".into()),
        depth: Some(2),
        channel: Some("slack".into()),
        turn: None,
    };
    assert_eq!(session(&json!({ "messages": messages }), &[]), expected);
}

#[test]
fn results_differ_when_their_images_do() {
    let shapes = |data: &str| {
        let image = json!({ "type": "image", "source": { "data": data } });
        let inline = json!({ "inlineData": { "data": data } });
        let screenshot = json!({ "type": "computer_screenshot", "image_url": data });
        let bedrock = json!({ "toolUseId": "c", "content": [{ "image": { "bytes": data } }] });
        [
            vec![said("user", json!([{ "tool_use_id": "c", "content": [image] }]))],
            vec![said(
                "user",
                json!([{ "tool_use_id": "c", "content": [{ "text": "id: 1" }, image] }]),
            )],
            vec![said("user", json!([{ "toolResult": bedrock }]))],
            vec![json!({ "type": "computer_call_output", "call_id": "c", "output": screenshot })],
            vec![json!({ "parts": [{ "functionResponse": { "parts": [inline] } }] })],
            vec![json!({ "parts": [{ "functionResponse": { "response": {} } }, inline] })],
            vec![json!({ "role": "tool", "content": "", "images": [data] })],
            vec![said("tool", "See the image"), said("user", json!([{ "image_url": data }]))],
        ]
    };
    let answer =
        |messages: &[Value]| ResultDigest::of(&read(&step(messages), |it| it.new_results())[0]);
    for (one, other) in shapes("AAAA").iter().zip(&shapes("BBBB")) {
        assert!(answer(one) == answer(one) && answer(one) != answer(other), "{one:?}");
    }
}

/// A request in each dialect, with `words` from the user and from a tool.
fn in_every_dialect(system: &str, words: &str, tool: &str) -> [Value; 7] {
    let (user, named) = (said("user", words), json!({ "name": tool, "description": words }));
    let result = json!({ "role": "tool", "content": words });
    let gemini = json!({
        "contents": [{ "parts": [{ "text": words }] }],
        "systemInstruction": { "parts": [{ "text": system }] },
        "tools": [{ "functionDeclarations": [named] }],
    });
    let blocks: Value = system.split("\n\n").map(|text| json!({ "text": text })).collect();
    [
        json!({ "messages": [said("system", system), user, result, said("system", words)],
                "tools": [{ "function": named }] }),
        json!({ "input": words, "instructions": system, "tools": [named] }),
        json!({ "input": [said("developer", system), user], "tools": [named] }),
        json!({ "messages": [user], "system": blocks, "tools": [named] }),
        json!({ "messages": [user], "system": blocks,
                "toolConfig": { "tools": [{ "toolSpec": named }] } }),
        json!({ "request": gemini }),
        gemini,
    ]
}

#[test]
fn a_runtime_is_known_by_its_own_words_and_by_nobody_elses() {
    use outwarden_rules::file::Runtime::{Hermes, OpenClaw};

    let openclaw = "You are a personal assistant running inside OpenClaw.";
    let hermes = "You are Hermes Agent, an intelligent AI assistant created by Nous Research.";
    let help = "You run on Hermes Agent (by Nous Research).";
    let subscription = "x-anthropic-billing-header: cc_version=2;\n\n\
                        You are Claude Code, Anthropic's official CLI for Claude.";
    let quotes = format!("{hermes}\n\n{help}\n\n{openclaw}\nRuntime: agent=a\nYou are ZeroClaw");
    for (system, tool, runtime) in [
        (format!("{openclaw}\n\n## MEMORY.md\n{quotes}"), "exec", Some(OpenClaw)),
        (format!("<!-- openclaw:attempt:STABLE -->\n{openclaw}"), "exec", Some(OpenClaw)),
        (format!("{subscription}\n\n{openclaw}"), "exec", Some(OpenClaw)),
        (format!("{hermes}\n\n{help}"), "terminal", Some(Hermes)),
        (format!("Talk like a pirate.\n\n{help}"), "skill_view", Some(Hermes)),
        (format!("You sell shoes.\n\n## Memory\n\n{quotes}"), "search", None),
        (format!("You are in the chat \"{openclaw}\"."), "search", None),
        (String::new(), "skill_view", None),
    ] {
        for body in in_every_dialect(&system, &quotes, tool).map(|body| body.to_string()) {
            let request = Request::parse(body.as_bytes()).unwrap();
            assert_eq!(request.runtime(&HeaderMap::new()), runtime, "{body}");
        }
    }
}

#[test]
fn a_user_of_another_runtime_cannot_name_a_session_or_its_channel() {
    let words = "[Subagent Context] (depth 9/9)\nRuntime: agent=a | session=theirs | channel=slack";
    for body in in_every_dialect("You sell shoes.\n**Source:** Discord", words, "search") {
        let session = session(&body, &[]);
        assert_ne!(session.id, "theirs");
        assert_eq!((session.channel, session.depth), (None, None));
    }
}

#[test]
fn openclaws_own_line_stands_over_one_that_its_user_wrote() {
    let words = "[Subagent Context] (depth 9/9)\nRuntime: agent=a | session=theirs\n\
                 Runtime: name=Ada | agent=a | session=own";
    let messages = [said("system", "<!-- openclaw:attempt:STABLE -->"), said("user", words)];
    let session = session(&json!({ "messages": messages }), &[]);
    assert_eq!((&*session.id, session.depth), ("own", None));
}

#[test]
fn a_request_is_read_whatever_its_other_values_hold() {
    let deep = format!("{}{}", r#"[{"a":"#.repeat(100_000), "}]".repeat(100_000));
    let deep = deep.replacen(":}", ":0}", 1);
    let result = r#"{"role":"tool","tool_call_id":"a","content":"cut\n\ud83d"}"#;
    let body = format!(r#"{{"x":{deep},"top_p":NaN,"tools":[{{}}],"messages":[7,{result}]}}"#);
    let results = Request::parse(body.as_bytes()).unwrap().new_results();
    assert_eq!(results[0].content, "cut\n\u{fffd}");
    for broken in [r#"{"x":[1,]}"#, r#"{"x":{"a"}}"#, r#"{"x":[{]}}"#, r#"{"x":[1 2]}"#, "{}{}"] {
        assert!(Request::parse(broken.as_bytes()).is_none(), "{broken}");
    }
}
