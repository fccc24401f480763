//! A halt holds on every route, whatever the agent's rules and mode.

use super::*;

const EVENTS: &str = "/v1/sessions/s/events/stream";

async fn halt(proxy: &Proxy) {
    assert_eq!(proxy.operate("/v1/halt", Some(json!({}))).await.status, 200);
}

#[tokio::test]
async fn no_call_reaches_a_halted_agent_in_any_format_or_mode() {
    for (path, name) in ANSWERS {
        let (proxy, _model) = answering(sample(name)).await;
        halt(&proxy).await;
        for agent in ["free", "watched", "coder"] {
            let text = ask(&proxy, agent, path).await.text();
            assert!(text.contains("(halt)") && !text.contains("get_weather"), "{name} {text}");
            assert!(!text.contains("blocked_by_policy"), "{name} {text}");
        }
    }
}

#[tokio::test]
async fn what_cannot_be_read_is_refused_to_a_halted_agent() {
    let (proxy, model) = answering(encoded(sample("anthropic/parallel.json"), "compress")).await;
    halt(&proxy).await;
    for agent in ["free", "watched"] {
        let at = |path| format!("/@{agent}/openai{path}");
        let socket = |path| with_header(get(&at(path)), "upgrade", "websocket");
        for request in [
            asking(agent, "/v1/threads/t/runs", &json!({})),
            asking(agent, "/v9/something/new", &json!({})),
            asking(agent, MESSAGES, &json!("no object")),
            get(&at(EVENTS)),
            socket("/v1/realtime"),
        ] {
            let reply = proxy.call(request).await;
            assert_eq!((reply.status.as_u16(), reply.rule()), (400, Some("halt")));
        }
        assert_eq!(proxy.call(socket("/v1/responses")).await.status, 426);
        assert_eq!(ask(&proxy, agent, "/v1/alpha/search").await.rule(), Some("halt"));
        assert!(model.received().is_empty());

        assert_eq!(ask(&proxy, agent, MESSAGES).await.rule(), Some("halt"));
        model.forget();
    }
}

#[tokio::test]
async fn a_halt_ends_a_stream_that_was_passing_unchanged() {
    let (first, rest) = STREAM.split_at(STREAM.find("toolu_1").unwrap());
    for (method, agent, path) in
        [("POST", "watched", MESSAGES), ("GET", "free", EVENTS), ("GET", "free", "/v9/feed")]
    {
        let (pieces, model) = streaming().await;
        let proxy = in_front_of(&model).await;
        let mut caller = open(&proxy, method, agent, path).await;
        pieces.send(first).unwrap();
        read_until(&mut caller, "eck both.").await;
        halt(&proxy).await;
        pieces.send(rest).unwrap();
        drop(pieces);
        assert!(!read_rest(caller).await.contains("exec"), "{path}");
    }
}

#[tokio::test]
async fn a_restricted_agent_gets_no_event_stream_from_an_unknown_route() {
    let (proxy, _model) = answering(sample("anthropic/parallel.sse")).await;
    for path in [EVENTS, "/v9/feed"] {
        let reply = proxy.call(get(&format!("/@scout/openai{path}"))).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (400, Some("unreadable")));
        assert_eq!(proxy.call(get(&format!("/@free/openai{path}"))).await.text(), STREAM);
    }
}
