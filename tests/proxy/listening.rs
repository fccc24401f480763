//! What the channels tell an agent reaches it unchanged, and is heard on the way.

use std::io::Write;
use std::time::SystemTime;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::ZlibEncoder;
use http::{HeaderValue, Request, Uri};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::sockets::*;
use crate::support::*;

#[tokio::test]
async fn a_polled_message_from_a_person_releases_the_lock() {
    for intercepted in [false, true] {
        let telegram = Mock::start(async |request: Request<Bytes>| {
            let result = match request.uri().query() {
                Some(query) => updates(query == "offset=1"),
                None => json!({ "message_id": fastrand::u32(1..) }),
            };
            Some(json_response(200, &json!({ "ok": true, "result": result })))
        })
        .await;
        let proxy = Proxy::start(&telegram.serving("telegram")).await;
        let added = async || proxy.call(send("a", "telegram", GROUP, "Added.")).await;
        assert_eq!(added().await.rule(), None);

        for (offset, rule) in [(1, Some("duplicate")), (2, None)] {
            let path = format!("{BOT}/getupdates?offset={offset}");
            let request = Request::get(match intercepted {
                true => path,
                false => format!("/@a/telegram{path}"),
            });
            let request = request.header("accept-encoding", "gzip").body(Bytes::new()).unwrap();
            let polled = call(enter(&proxy, intercepted, "api.telegram.org").await, request).await;
            assert_eq!((polled.rule(), &polled.json()["ok"]), (None, &json!(true)));
            assert_eq!(added().await.rule(), rule);
        }
        assert_eq!(telegram.received()[1].headers()["accept-encoding"], "identity");
        assert_eq!(streams(&proxy, "read").await, 2);
    }
}

#[tokio::test]
async fn a_poll_streams_as_it_comes_even_if_it_cannot_be_read() {
    let (pieces, answer) = streamed_response();
    let answer = std::sync::Mutex::new(Some(answer));
    let telegram = Mock::start(move |_| std::future::ready(answer.lock().unwrap().take())).await;
    let proxy = Proxy::start(&telegram.serving("telegram")).await;

    let mut caller = proxy.dial().await;
    let request = format!("GET /telegram{BOT}/getUpdates HTTP/1.0\r\n\r\n");
    caller.write_all(request.as_bytes()).await.unwrap();
    read_head(&mut caller).await;
    for piece in [r#"{ "result" : [{"#, "oops}", "]}"] {
        pieces.send(piece).unwrap();
        expect(&mut caller, piece.as_bytes()).await;
    }
    assert_eq!((streams(&proxy, "read").await, streams(&proxy, "unread").await), (0, 1));
}

#[tokio::test]
async fn a_socket_message_from_a_person_releases_the_lock() {
    for (channel, upstream, host, query, chat) in [
        ("discord", "discord-gateway", "gateway.discord.gg", "v=10", "42"),
        ("discord", "discord-gateway", "gateway.discord.gg", "compress=zlib-stream", "42"),
        ("slack", "slack-socket", "wss-backup.slack.com", "ticket=secret", "C42"),
    ] {
        for intercepted in [false, true] {
            let mut sockets = Sockets::start().await;
            let (proxy, _channels) = start(&sockets.mock.serving(upstream)).await;
            let prefix = if intercepted { String::new() } else { format!("/@a/{upstream}") };
            let mut client = enter(&proxy, intercepted, host).await;
            let mut server = sockets.open(&mut client, &format!("{prefix}/?{query}")).await;
            let added = async || proxy.call(send("a", channel, chat, "Added.")).await;
            assert_eq!(added().await.rule(), None);

            let mut zlib = ZlibEncoder::new(Vec::new(), Compression::default());
            for (by_bot, rule) in [(true, Some("duplicate")), (false, None)] {
                let event = socket_event(channel, chat, by_bot).to_string();
                zlib.write_all(event.as_bytes()).and_then(|()| zlib.flush()).unwrap();
                let bytes = match query.starts_with("compress") {
                    true => frame(BINARY, &std::mem::take(zlib.get_mut())),
                    false => frame(TEXT, event.as_bytes()),
                };
                server.write_all(&bytes).await.unwrap();
                expect(&mut client, &bytes).await;
                assert_eq!(added().await.rule(), rule, "{query}");
            }
            assert!(!sockets.mock.received()[0].headers().contains_key("sec-websocket-extensions"));
            assert_eq!(streams(&proxy, "read").await, 1);
        }
    }
}

/// A Telegram whose clock is `behind` seconds, and which answers a poll with that poll's own body.
async fn telegram(behind: i64) -> Mock {
    Mock::start(move |request: Request<Bytes>| async move {
        let result = match request.uri().path().ends_with("getUpdates") {
            true => serde_json::from_slice(request.body()).unwrap(),
            false => json!({ "message_id": fastrand::u32(1..) }),
        };
        Some(dated(json_response(200, &json!({ "ok": true, "result": result })), behind))
    })
    .await
}

async fn poll(proxy: &Proxy, update: &Value) {
    proxy.call(post(&format!("/@a/telegram{BOT}/getUpdates"), &json!([update]))).await;
}

#[tokio::test]
async fn a_press_starts_a_turn_once_and_a_service_message_never() {
    let telegram = telegram(0).await;
    let proxy = Proxy::start(&telegram.serving("telegram")).await;
    let done = async |extra| proxy.call(send_with("a", "telegram", GROUP, "Done.", &extra)).await;
    let (chat, from) = (json!({ "id": -100_500 }), json!({ "id": 7 }));
    let press = |id| {
        let message = json!({ "message_id": 1, "date": 1, "chat": chat, "text": "Done." });
        json!({ "callback_query": { "id": id, "from": from, "message": message } })
    };
    let call = json!({ "message": { "message_id": 2, "chat": chat, "from": from, "video_chat_started": {} } });
    let duplicate = Some("duplicate");
    for (update, rule) in
        [(press("1"), None), (call, duplicate), (press("1"), duplicate), (press("2"), None)]
    {
        poll(&proxy, &update).await;
        assert_eq!(done(json!({})).await.rule(), rule, "{update}");
        assert_eq!(done(json!({ "receiver_user_id": 7 })).await.rule(), rule, "{update}");
    }
}

#[tokio::test]
async fn a_message_is_new_or_old_by_the_channels_clock_alone() {
    for behind in [45, 86_400, -86_400] {
        let (telegram, mut sockets) = (telegram(behind).await, Sockets::behind(behind).await);
        let channels = Channels::start().await;
        let rules = [
            "agent.a.reports_inbound = true\n".to_owned(),
            telegram.serving("telegram"),
            channels.mock.serving("slack"),
            sockets.mock.serving("slack-socket"),
        ];
        let proxy = Proxy::start(&rules.concat()).await;
        let mut client = proxy.dial().await;
        let mut server = sockets.open(&mut client, "/@a/slack-socket/").await;
        let added = async |channel, chat| proxy.call(send("a", channel, chat, "Added.")).await;
        added("telegram", GROUP).await;
        added("slack", "C42").await;

        for (age, rule) in [(600, Some("duplicate")), (0, None)] {
            let date = unix_time() as i64 - behind - age;
            let mut update = updates(false)[0].take();
            (update["message"]["date"], update["message"]["message_id"]) =
                (json!(date), json!(date));
            poll(&proxy, &update).await;
            assert_eq!(added("telegram", GROUP).await.rule(), rule, "{behind}");

            let mut event = socket_event("slack", "C42", false);
            event["payload"]["event"]["ts"] = json!(format!("{date}.000100"));
            let bytes = frame(TEXT, event.to_string().as_bytes());
            server.write_all(&bytes).await.unwrap();
            expect(&mut client, &bytes).await;
            assert_eq!(added("slack", "C42").await.rule(), rule, "{behind}");

            // A report may go by the agent's clock, so the earlier of the two counts.
            let report =
                json!({ "channel": "telegram", "chat": GROUP, "time": date + behind.min(0) });
            proxy.call(post("/@a/outwarden/v1/inbound", &report)).await;
            assert_eq!(added("telegram", GROUP).await.rule(), rule, "{behind}");
        }
    }
}

#[tokio::test]
async fn a_socket_that_cannot_be_read_is_relayed_and_counted() {
    for query in ["encoding=etf", "compress=zlib-stream", "v=10"] {
        let mut sockets = Sockets::start().await;
        let proxy = Proxy::start(&sockets.mock.serving("discord")).await;
        let mut client = proxy.dial().await;
        let mut server = sockets.open(&mut client, &format!("/discord/?{query}")).await;

        let bytes = frame(BINARY, b"\x83 no JSON \0\0\xff\xff");
        for _ in 0..2 {
            server.write_all(&bytes).await.unwrap();
            expect(&mut client, &bytes).await;
            client.write_all(b"back").await.unwrap();
            expect(&mut server, b"back").await;
        }
        assert_eq!((streams(&proxy, "read").await, streams(&proxy, "unread").await), (0, 1));
    }
}

#[tokio::test]
async fn a_url_in_an_answer_leads_through_the_proxy_to_the_origin_that_it_named() {
    let elsewhere = Mock::answering(json!({})).await;
    let named = format!("http://{}/next?ticket=1", elsewhere.address);
    let api = Mock::answering(json!({ "url": named, "upload_url": named })).await;
    let rules = "server.auth = 'tokens'\nagent.scout.token_env = 'SCOUT_TOKEN'\n";
    let proxy =
        Proxy::start(&[rules, &api.serving("slack"), &api.serving("discord")].concat()).await;

    for (path, key, scheme) in [
        ("/slack/api/files.getUploadURLExternal", "upload_url", "http"),
        ("/slack/api/apps.connections.open", "url", "ws"),
        ("/discord/api/v10/gateway", "url", "ws"),
        ("/discord/api/v10/gateway/bot", "url", "ws"),
    ] {
        let mut by_header = get(path);
        let pair = HeaderValue::from_static("scout:scout-secret");
        by_header.headers_mut().insert("outwarden-agent", pair);
        for request in [by_header, get(&format!("/@scout:scout-secret{path}"))] {
            let answer = proxy.call(request).await;
            let url = answer.json()[key].as_str().unwrap().to_owned();
            assert_eq!(answer.rule(), Some("route"));
            assert!(
                url.starts_with(&format!("{scheme}://localhost/@scout:scout-secret/")),
                "{url}"
            );
            assert_eq!(proxy.call(get(&target(&url))).await.status, 200);
        }
    }
    let followed: Vec<_> = elsewhere.received().iter().map(|got| got.uri().to_string()).collect();
    assert_eq!(followed, ["/next?ticket=1"; 8]);
}

#[tokio::test]
async fn a_rewritten_url_obeys_the_operators_redirect_and_cannot_be_altered() {
    let named = json!({ "upload_url": "https://files.slack.com/upload/v1/x" });
    let slack = Mock::answering(named.clone()).await;
    let proxy =
        Proxy::start(&[slack.serving("slack"), slack.serving("slack-hooks")].concat()).await;
    let path = "/api/files.getUploadURLExternal";

    let answer = proxy.call(get(&format!("/slack{path}"))).await.json();
    let url = target(answer["upload_url"].as_str().unwrap());
    proxy.call(get(&url)).await;
    assert_eq!(slack.received()[1].uri(), "/upload/v1/x");
    for altered in [url.replace("~via-", "~via-AAAA"), url.replace("slack-files", "slack-hooks")] {
        assert_eq!(proxy.call(get(&altered)).await.status, 400);
    }
    assert_eq!(slack.received().len(), 2);

    let request = Request::get(path).body(Bytes::new()).unwrap();
    let by_proxy = call(enter(&proxy, true, "slack.com").await, request).await;
    assert_eq!((by_proxy.rule(), by_proxy.json()), (None, named));
}

#[tokio::test]
async fn urls_inside_sockets_are_rewritten() {
    let resume =
        json!({ "t": "READY", "d": { "resume_gateway_url": "wss://gateway-b.discord.gg" } });
    let command =
        json!({ "payload": { "response_url": "https://hooks.slack.com/commands/T/1/s" } });
    for (upstream, event, at, leads_to) in [
        ("discord-gateway", resume, "/d/resume_gateway_url", "ws://HERE/@a/discord-gateway/"),
        ("slack-socket", command, "/payload/response_url", "http://HERE/@a/slack-hooks/"),
    ] {
        let mut sockets = Sockets::start().await;
        let (proxy, _channels) = start(&sockets.mock.serving(upstream)).await;
        let mut client = proxy.dial().await;
        let mut server = sockets.open(&mut client, &format!("/@a/{upstream}")).await;
        server.write_all(&frame(TEXT, event.to_string().as_bytes())).await.unwrap();
        server.shutdown().await.unwrap();

        let mut got = Vec::new();
        client.read_to_end(&mut got).await.unwrap();
        let json = &got[got.iter().position(|byte| *byte == b'"').unwrap() - 1..];
        assert_eq!(got, frame(TEXT, json));
        let event: Value = serde_json::from_slice(json).unwrap();
        let url = event.pointer(at).unwrap().as_str().unwrap();
        let here = format!("localhost:{}", proxy.listen.port());
        assert!(url.starts_with(&leads_to.replace("HERE", &here)), "{url}");
    }
}

#[tokio::test]
async fn only_a_socket_host_is_tunnelled_for_an_agent_that_rejects_our_certificate() {
    let discord = Mock::answering(json!("from the mock")).await;
    let proxy = Proxy::start(&discord.serving("discord")).await;
    let (ours, theirs) = (proxy.state("ca.pem"), discord.ca.path());
    let dial =
        async |agent, host| connect(&proxy, &format!("{host}:443"), Some(agent)).await.unwrap();
    let handshake =
        async |agent, host, ca| tls(dial(agent, host).await, host, ca, "http/1.1").await;

    assert!(handshake("a", "discord.com", theirs).await.is_err());
    proxy.prints("TLS from a for discord.com failed").await;
    assert!(handshake("a", "gateway.discord.gg", theirs).await.is_err());
    proxy.prints("tunnelled unread").await;

    // The mock's own certificate, which is for its address, shows that nobody is in between.
    let blind = tls(dial("a", "gateway.discord.gg").await, "127.0.0.1", theirs, "http/1.1").await;
    assert_eq!(call(blind.unwrap(), get("/")).await.json(), "from the mock");
    assert_eq!(streams(&proxy, "unread").await, 1);
    assert!(handshake("a", "discord.com", &ours).await.is_ok());
    assert!(handshake("b", "gateway.discord.gg", &ours).await.is_ok());
}

#[tokio::test]
async fn a_send_by_way_of_a_socket_upstream_is_still_checked() {
    let (proxy, channels) = start("").await;
    let body = json!({ "channel": "C42", "text": CARD, "content": CARD });
    for path in
        ["/discord-gateway/api/v10/channels/42/messages", "/slack-socket/api/chat.postMessage"]
    {
        assert_eq!(proxy.call(post(path, &body)).await.rule(), Some("pii.credit_card"));
    }
    assert!(channels.shown().is_empty());
}

/// A connection to the proxy itself, or agent `a`'s tunnel to `host`.
async fn enter(proxy: &Proxy, intercepted: bool, host: &str) -> Box<dyn Stream> {
    if !intercepted {
        return Box::new(proxy.dial().await);
    }
    let tunnel = connect(proxy, &format!("{host}:443"), Some("a")).await.unwrap();
    Box::new(tls(tunnel, host, &proxy.state("ca.pem"), "http/1.1").await.unwrap())
}

async fn streams(proxy: &Proxy, state: &str) -> u64 {
    proxy.metric(&["outwarden_inbound_streams_total", &format!("state=\"{state}\"")]).await
}

fn target(url: &str) -> String {
    url.parse::<Uri>().unwrap().path_and_query().unwrap().to_string()
}

fn updates(by_bot: bool) -> Value {
    let id = if by_bot { 1 } else { 2 };
    json!([{ "update_id": id, "message": {
        "message_id": id, "date": unix_time() as u64, "text": "add eggs",
        "chat": { "id": -100_500, "type": "supergroup" }, "from": { "id": id, "is_bot": by_bot },
    }}])
}

fn socket_event(channel: &str, chat: &str, by_bot: bool) -> Value {
    match channel {
        "discord" => json!({ "op": 0, "t": "MESSAGE_CREATE", "d": {
            "id": if by_bot { "901" } else { "902" }, "channel_id": chat, "content": "add eggs",
            "author": { "id": "7", "bot": by_bot },
        }}),
        _ => json!({ "type": "events_api", "payload": { "event": {
            "type": "message", "channel": chat, "text": "add eggs", "user": "U7",
            "ts": format!("{:.6}", unix_time()), "bot_id": by_bot.then_some("B7"),
        }}}),
    }
}

fn unix_time() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}
