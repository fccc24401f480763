//! What a halt stops on a model's host and an MCP server's, and what a hop adds or explains.

use http::Method;

use super::*;

fn with(mut request: Request<Bytes>, name: &'static str, value: &str) -> Request<Bytes> {
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

fn socket(path: &str) -> Request<Bytes> {
    with(with(get(path), "connection", "upgrade"), "upgrade", "websocket")
}

#[tokio::test]
async fn a_halt_stops_all_that_could_run_something_even_in_observe_mode() {
    let (server, unknown) = (model().await, model().await);
    let upstreams = server.serving("openai") + &server.serving("tools") + "dialect = 'mcp'";
    let proxy = Proxy::start(&format!("mode = 'observe'\n{upstreams}")).await;
    halt(&proxy).await;

    let raw = |body: &'static str| post("/rpc", &json!({})).map(|_| Bytes::from(body));
    let mut put = launch();
    *put.method_mut() = Method::PUT;
    for (base, request) in [
        ("/tools", rpc("resources/read", json!({"uri": "memo://a"}))),
        ("/tools", rpc("vendor/run", json!({}))),
        ("/tools", raw(r#"{"method":"tools/call","params":{"name":"a","name":"b"}}"#)),
        ("/tools", raw(r#"[{"method":"ping"},{"method":"prompts/get"}]"#)),
        ("/tools", raw("run=1")),
        ("/tools", put),
        ("/tools", socket("/")),
        ("/openai", launch()),
        ("/openai", post("/v1/batches", &json!({}))),
        ("/openai", socket("/v1/realtime")),
    ] {
        let reply = proxy.call(at(base, request.clone())).await;
        assert_eq!(reply.rule(), Some("halt"), "{request:?}");
    }
    for request in [
        post("/v1/batches", &json!({"input_file_id": "f"})),
        with(socket("/ws"), "sec-websocket-protocol", "mcp"),
        socket("/v1/realtime?model=m"),
        with(launch(), "upgrade", "websocket"),
    ] {
        let reply = Way::Tunnel.send(&proxy, &unknown, request.clone()).await;
        assert_eq!(reply.rule(), Some("halt"), "{request:?}");
    }
    assert!(server.received().is_empty() && unknown.received().is_empty());

    let refresh = with(raw("grant_type=refresh_token"), "content-type", "text/plain");
    for request in [rpc("initialize", json!({})), rpc("tools/list", json!({})), refresh] {
        assert_eq!(proxy.call(at("/tools", request)).await.rule(), None);
    }
}

#[tokio::test]
async fn the_pages_of_a_providers_host_are_no_part_of_it() {
    // Whatever would leave goes to this company proxy, which is no tunnel.
    let gateway = Mock::start(async |_| Some(json_response(403, &json!({})))).await;
    let rules =
        format!("server.proxy = 'http://{}'\nagent.scout.sandboxed = true", gateway.address);
    let proxy = Proxy::start(&rules).await;
    for (path, rule) in [("/v1/models", "upstream"), ("/library", "egress"), ("/v1/../a", "egress")]
    {
        assert_eq!(proxy.call(at("/@scout/ollama-cloud", get(path))).await.rule(), Some(rule));
        let direct =
            with(at("http://ollama.com", get(path)), "proxy-authorization", "Basic c2NvdXQ=");
        assert_eq!(proxy.call(direct).await.rule(), Some(rule));
    }
}

#[tokio::test]
async fn a_caller_who_names_the_server_of_a_url_keeps_its_path() {
    let server = model().await;
    let address = server.address;
    let tools = format!("url = 'http://{address}/rpc', hosts = ['{address}'], dialect = 'mcp'");
    let proxy = Proxy::start(&format!("{RESTRICTED}upstream.tools = {{ {tools} }}")).await;
    for way in [Way::Plain, Way::Tunnel] {
        server.forget();
        let host = address.to_string();
        let send = async |request| way.send(&proxy, &server, with(request, "host", &host)).await;
        assert_eq!(send(launch()).await.rule(), Some("tools"));
        send(rpc("ping", json!({}))).await;
        send(get("/.well-known/a")).await;
        assert_eq!(send(get("/%72pc")).await.status, 400);
        let paths: Vec<_> = server.received().iter().map(|it| it.uri().path().to_owned()).collect();
        assert_eq!(paths, ["/rpc", "/.well-known/a"]);
    }
}

#[tokio::test]
async fn a_signature_that_fails_by_base_url_names_the_remedy() {
    let server = Mock::start(async |request| {
        let why = match request.uri().path() {
            "/signed" => "The request signature we calculated does not match",
            _ => "You don't have access to the model",
        };
        Some(json_response(403, &json!({ "message": why })))
    })
    .await;
    let proxy = Proxy::start(&server.serving("bedrock")).await;
    let signed = "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=host, Signature=b";
    let message = async |url: &str| {
        proxy.call(with(get(url), "authorization", signed)).await.json()["message"].to_string()
    };
    assert!(message("/bedrock/signed").await.contains("use Outwarden as a proxy"));
    assert!(message("/bedrock/other").await.contains("access to the model"));
    assert!(message(&format!("http://{}/signed", server.address)).await.contains("we calculated"));
}

#[tokio::test]
async fn a_plain_proxy_request_counts_its_hop() {
    let (server, proxy) = (model().await, Proxy::start(RESTRICTED).await);
    let options = |left| {
        let mut request = with(with(get("/"), "max-forwards", left), "via", "1.0 first");
        *request.method_mut() = Method::OPTIONS;
        request
    };
    assert_eq!(Way::Plain.send(&proxy, &server, options("0")).await.rule(), Some("route"));
    assert_eq!(
        Way::Plain.send(&proxy, &server, options("2")).await.headers["via"],
        "1.1 outwarden"
    );
    Way::Tunnel.send(&proxy, &server, options("2")).await;
    let signed = with(options("2"), "authorization", "AWS4 SignedHeaders=max-forwards;via, a");
    Way::Plain.send(&proxy, &server, signed).await;

    let hops = |request: &Request<Bytes>| {
        let via = request.headers().get_all("via").iter().count();
        format!("{via} {}", request.headers()["max-forwards"].to_str().unwrap())
    };
    assert_eq!(Vec::from_iter(server.received().iter().map(hops)), ["2 1", "1 2", "1 2"]);
}
