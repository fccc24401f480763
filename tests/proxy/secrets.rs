//! Agents hold placeholders, and only their upstreams see the real values.

use std::fs;
use std::io::Write;
use std::sync::Mutex;

use base64::prelude::*;
use bytes::Bytes;
use flate2::write::{GzEncoder, ZlibDecoder, ZlibEncoder};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::sockets::{BINARY, Sockets, Stream, TEXT, expect, frame};
use crate::support::{
    Channels, GROUP, Mock, Proxy, Redis, call, connect, eventually, get, outwarden, post,
    read_head, streamed_response, tls,
};

const TELEGRAM: &str = "123456:AAmadeUpMadeUp0123456789madeUpMadeU";
const DISCORD: &str = "MTIzNDU2Nzg5MDEyMzQ1Njc4.GmadeU.madeUpMadeUp0123456789madeUpMadeUp0123";
const SLACK: &str = "xoxb-11-22-madeUpMadeUp0123456789ab";
const KEY: &str = "madeUp/key+0123456789";
const FORM: &str = "application/x-www-form-urlencoded";

/// `scout` and `dev` have `value` as `TOKEN`, and `plain` has no secret.
async fn start(upstream: &str, value: &str, rules: &str) -> Proxy {
    start_with(upstream, value, rules, "").await
}

async fn start_with(upstream: &str, value: &str, rules: &str, args: &str) -> Proxy {
    let secret = format!("TOKEN = {{ file = \"real\", upstream = \"{upstream}\" }}");
    let agents = format!("[agent.scout.secrets]\n{secret}\n[agent.dev.secrets]\n{secret}\n");
    let dir = tempfile::tempdir().unwrap();
    fs::write(dir.path().join("rules.toml"), format!("{rules}\n{agents}")).unwrap();
    fs::write(dir.path().join("real"), format!("\u{feff}{value}\r\n")).unwrap();
    fs::write(dir.path().join("args"), args).unwrap();
    Proxy::start_in(dir).await
}

async fn placeholder(proxy: &Proxy, agent: &str) -> String {
    let reply = proxy.call(get(&format!("/@{agent}/outwarden/v1/placeholders"))).await;
    reply.json()["TOKEN"].as_str().unwrap_or_else(|| panic!("{reply:?}")).to_owned()
}

fn with(mut request: Request<Bytes>, name: &'static str, value: &str) -> Request<Bytes> {
    request.headers_mut().insert(name, value.parse().unwrap());
    request
}

fn posted(target: &str, content_type: &str, body: String) -> Request<Bytes> {
    with(post(target, &Value::Null), "content-type", content_type).map(|_| body.into())
}

fn shown(request: &Request<Bytes>) -> String {
    let headers = request.headers().values().map(|value| value.to_str().unwrap());
    let headers = headers.collect::<Vec<_>>().join("\n");
    format!("{}\n{headers}\n{}", request.uri(), String::from_utf8_lossy(request.body()))
}

fn last(mock: &Mock) -> String {
    shown(&mock.received().pop().unwrap())
}

/// Answers with all of the request, in an error that is compressed whether or not that was wanted.
async fn echoing() -> Mock {
    Mock::start(async |request| {
        let mut gzip = GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(shown(&request).as_bytes()).unwrap();
        let response = Response::builder().status(404).header("content-encoding", "gzip");
        let response = response.header("location", request.uri().to_string());
        response.body(Full::from(gzip.finish().unwrap()).boxed()).ok()
    })
    .await
}

fn serving_api(mock: &Mock) -> String {
    format!("{}dialect = \"opaque\"\n", mock.serving("api"))
}

#[tokio::test]
async fn two_agents_placeholders_are_one_bot_whose_token_neither_can_post() {
    let channels = Channels::start().await;
    let rules = format!("length = \"split\"\n{}", channels.upstreams());
    let proxy = start("telegram", TELEGRAM, &rules).await;
    let (scouts, devs) = (placeholder(&proxy, "scout").await, placeholder(&proxy, "dev").await);
    assert!(scouts != devs && scouts.starts_with("123456:") && scouts.len() == TELEGRAM.len());
    let send = |agent: &str, token: &str, text: &str| {
        let target = format!("/@{agent}/telegram/bot{token}/sendMessage");
        post(&target, &json!({ "chat_id": 42, "text": text }))
    };

    let first = proxy.call(send("scout", &scouts, "The report is ready.")).await;
    assert_eq!((first.status.as_u16(), first.rule()), (200, None));
    let copy = proxy.call(send("dev", &devs.replace(':', "%3A"), "The report is ready.")).await;
    assert_eq!(copy.rule(), Some("duplicate"));

    let long: String = (0..900).map(|number| format!("word{number} ")).collect();
    assert_eq!(proxy.call(send("scout", &scouts, &long)).await.status, 200);
    let received = channels.mock.received();
    assert_eq!(received.len(), 3);
    assert!(received.iter().all(|it| it.uri().path() == format!("/bot{TELEGRAM}/sendMessage")));

    let bare = format!("It ends in {}", &TELEGRAM[7..]);
    let leak = proxy.call(send("plain", "9:another-made-up", &bare)).await;
    assert_eq!(leak.rule(), Some("pii.secret"));
    assert!(!format!("{}{:?}", proxy.output(), proxy.audit()).contains(&TELEGRAM[7..]));
}

#[tokio::test]
async fn the_real_value_goes_where_a_credential_goes_and_no_echo_comes_back() {
    let mock = echoing().await;
    let upstreams = ["telegram", "discord", "slack", "slack-hooks", "whatsapp", "twilio", "gemini"];
    let rules = upstreams.map(|name| mock.serving(name)).concat() + &serving_api(&mock);
    let rules = format!("{rules}{}dialect = \"mcp\"\n", mock.serving("tools"));
    let part = |value: &str| {
        format!("--b\r\nContent-Disposition: form-data; name=\"token\"\r\n\r\n{value}\r\n--b\r\n")
    };
    let upload = |token: &str| {
        let file = "Content-Disposition: form-data; name=\"file\"; filename=\"a\"\r\n\r\n";
        format!("{}{file}{}\r\n--b--\r\n", part(token), "x".repeat(2 << 20))
    };
    let basic = |token: &str| BASE64_STANDARD.encode(format!("AC1:{token}"));
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "a" } });
    let hook = "https://hooks.slack.com/services/T01/B02/madeUpMadeUp0123456789ab";
    let webhook = "https://discord.com/api/webhooks/77/madeUpMadeUp0123456789ab";

    // Each makes a request from a base URL and a token, and says what the upstream must see.
    type Case<'a> = (&'a dyn Fn(&str, &str) -> Request<Bytes>, String);
    #[rustfmt::skip]
    let cases: [(&str, &str, &[Case<'_>]); 10] = [
        ("telegram", TELEGRAM, &[
            (&|at, it| get(&format!("{at}/bot{it}/getUpdates")), format!("/bot{TELEGRAM}/getUpdates")),
            (&|at, it| get(&format!("{at}/file/bot{it}/a.png")), format!("/file/bot{TELEGRAM}/a.png")),
        ]),
        ("discord", DISCORD, &[
            (&|at, it| with(get(&format!("{at}/api/v10/users/@me")), "authorization", &format!("Bot {it}")), format!("Bot {DISCORD}")),
        ]),
        ("discord", webhook, &[
            (&|at, it| post(&it.replace("https://discord.com/api", &format!("{at}/api/v10")), &json!({ "content": "hi" })), webhook.replace("https://discord.com/api", "/api/v10")),
        ]),
        ("slack", SLACK, &[
            (&|at, it| get(&format!("{at}/api/auth.test?a=b&token={it}")), format!("?a=b&token={SLACK}")),
            (&|at, it| posted(&format!("{at}/api/apps.connections.open"), FORM, format!("token={it}")), format!("token={SLACK}")),
            (&|at, it| posted(&format!("{at}/api/chat.postMessage"), FORM, format!("channel=C1&token={it}&text=hi")), format!("C1&token={SLACK}&text")),
            (&|at, it| post(&format!("{at}/api/auth.test"), &json!({ "token": it })), format!(r#"{{"token":"{SLACK}"}}"#)),
            (&|at, it| posted(&format!("{at}/api/users.setPhoto"), "multipart/form-data; boundary=b", upload(it)), upload(SLACK)),
            (&|at, it| with(get(&format!("{at}-files/files-pri/a")), "authorization", &format!("Bearer {it}")), format!("Bearer {SLACK}")),
        ]),
        ("slack-hooks", hook, &[
            (&|at, it| post(&it.replace("https://hooks.slack.com", at), &json!({ "text": "hi" })), hook.replace("https://hooks.slack.com", "")),
        ]),
        ("whatsapp", KEY, &[
            (&|at, it| get(&format!("{at}/v26.0/me?access_token={it}")), "=madeUp%2Fkey%2B0123456789".into()),
        ]),
        ("twilio", KEY, &[
            (&|at, it| with(get(&format!("{at}/a")), "authorization", &format!("Basic {}", basic(it))), basic(KEY)),
        ]),
        ("gemini", KEY, &[
            (&|at, it| with(post(&format!("{at}/v1beta/models/m:generateContent"), &json!({})), "x-goog-api-key", it), KEY.into()),
            (&|at, it| get(&format!("{at}/v1beta/models?key={it}")), "?key=madeUp%2Fkey".into()),
        ]),
        ("tools", KEY, &[
            (&|at, it| with(post(at, &call), "authorization", &format!("Bearer {it}")), format!("Bearer {KEY}")),
        ]),
        ("api", "https://api.example/v1/madeUp0123456789", &[
            (&|at, it| get(&format!("{}/items", it.replace("https://api.example", at))), "/v1/madeUp0123456789/items".into()),
        ]),
    ];
    for (upstream, value, requests) in cases {
        let proxy = start(upstream, value, &rules).await;
        let token = placeholder(&proxy, "scout").await;
        let ending = &token[token.len() - 32..];
        for (make, wanted) in requests {
            let reply = proxy.call(make(&format!("/@scout/{upstream}"), &token)).await;
            let seen = last(&mock);
            assert!(seen.contains(wanted) && !seen.contains(ending), "{seen:.300}");
            let echo = format!("{:?}{}", reply.headers, reply.text());
            assert!(echo.contains(ending) || echo.contains(&basic(&token)), "{echo:.600}");
            assert!(!echo.contains("madeUp") && !echo.contains(&basic(KEY)), "{echo:.600}");
        }
        assert!(!proxy.output().contains("madeUp"));
    }
}

#[tokio::test]
async fn a_placeholder_in_content_stays_a_placeholder() {
    let mock = Mock::answering(json!({ "ok": true })).await;
    let rules = ["telegram", "discord", "slack", "openai"].map(|name| mock.serving(name)).concat();
    let rules = format!("pii.secret = \"off\"\n{rules}{}", serving_api(&mock));
    for upstream in ["telegram", "discord", "slack", "openai", "api"] {
        let proxy = start(upstream, KEY, &rules).await;
        let (it, at) = (placeholder(&proxy, "scout").await, format!("/@scout/{upstream}"));
        let (method, nested) = (format!("{at}/api/users.profile.set"), json!({ "token": it }));
        let mut requests = vec![
            get(&format!("{at}/bot1:a/setWebhook?url=https://a.example/bot{it}/&text={it}")),
            get(&format!("{at}/{it}")),
            get(&format!("{at}/api/v10/channels/1/webhooks/2/{it}")),
            get(&format!("{at}/repos/a/contents/bot{it}/")),
            with(get(&method), "x-audit-log-reason", &it),
            with(get(&method), "x-amz-meta-api-key", &it),
            with(get(&method), "authorization", &format!("Bearer wrong {it}")),
            post(&format!("{at}/bot1:a/sendMessage"), &json!({ "chat_id": GROUP, "text": it })),
            post(&format!("{at}/v1/chat/completions"), &json!({ "messages": [{ "content": it }] })),
            post(&method, &json!({ "profile": nested, "text": nested.to_string() })),
            posted(&method, FORM, format!("status=token%3D{it}&token=see+{it}")),
            // Each of these is a credential if it is read one way, and content if it is read another.
            posted(&method, FORM, format!(r#"{{"status":"&token={it}&"}}"#)),
            posted(&method, FORM, format!(r#"{{"a":"&status=","token":"{it}"}}"#)),
            posted(
                &method,
                "multipart/form-data; xboundary=a; boundary=b",
                format!("--b\r\nContent-Disposition: form-data; name=token\r\n\r\n{it}\r\n--b--"),
            ),
        ];
        requests.extend((upstream != "slack").then(|| post(&method, &nested)));
        requests.extend((upstream != "openai").then(|| get(&format!("{method}?key={it}"))));
        for request in requests {
            mock.forget();
            proxy.call(request).await;
            let seen = last(&mock);
            assert!(seen.contains(&it) && !seen.contains("madeUp"), "{upstream}: {seen}");
        }
    }
}

#[tokio::test]
async fn a_placeholder_is_refused_from_another_agent_or_to_another_place() {
    let (mock, other) = (Mock::answering(json!({})).await, Mock::answering(json!({})).await);
    let (port, ca) = (mock.address.port(), mock.ca.path().display());
    let rules = format!(
        "[upstream.api]\ndialect = \"opaque\"\nhosts = [\"127.0.0.1:{port}\", \"local*:{port}\"]\n\
         ca_file = \"{ca}\"\n{}",
        other.serving("openai")
    );
    let proxy = start("api", KEY, &rules).await;
    let token = placeholder(&proxy, "scout").await;
    let signed = |target: &str, token: &str| with(get(target), "x-api-key", token);
    let through = async |agent: &str, host: &str, token: &str| {
        let tunnel = connect(&proxy, &format!("{host}:{port}"), Some(agent)).await.unwrap();
        let tunnel = tls(tunnel, host, &proxy.state("ca.pem"), "http/1.1").await.unwrap();
        call(tunnel, with(signed("/a", token), "host", host)).await
    };

    assert_eq!(through("scout", "127.0.0.1", &token).await.status, 200);
    assert!(last(&mock).contains(KEY));

    let forged = format!("{}{}", &token[..31], if token.ends_with('0') { 1 } else { 0 });
    let unknown = signed(&format!("http://{}/a", other.address), &token);
    let as_scout = format!("Basic {}", BASE64_STANDARD.encode("scout:"));
    let refusals = [
        (through("dev", "127.0.0.1", &token).await, "did not give this agent"),
        (through("plain", "127.0.0.1", &token).await, "did not give this agent"),
        (through("scout", "127.0.0.1", &forged).await, "did not give this agent"),
        (through("scout", "localhost", &token).await, "TOKEN may not go to this address"),
        (proxy.call(signed("/@scout/openai/v1/models", &token)).await, "upstream `api` alone"),
        (proxy.call(with(unknown, "proxy-authorization", &as_scout)).await, "upstream `api` alone"),
    ];
    let audit = proxy.audit();
    assert_eq!((mock.received().len(), other.received().len(), audit.len()), (1, 0, 6));
    for ((reply, why), record) in refusals.iter().zip(audit) {
        assert!(reply.rule() == Some("secrets") && reply.text().contains(why), "{reply:?}");
        assert!(record["rule"] == "secrets" && record["action"] == "block", "{record}");
    }
}

#[tokio::test]
async fn a_placeholder_outlasts_rotations_and_a_restart() {
    let mock = echoing().await;
    let mut proxy = start("api", SLACK, &serving_api(&mock)).await;
    let (token, file) = (placeholder(&proxy, "scout").await, proxy.dir.path().join("real"));
    let sends = async |proxy: &Proxy, value: &str| {
        proxy.call(with(get("/@scout/api/a"), "x-api-key", &token)).await;
        mock.received().pop().unwrap().headers()["x-api-key"] == value
    };

    fs::write(&file, KEY).unwrap();
    eventually("a save in place applies", async || sends(&proxy, KEY).await).await;
    let echo = proxy.call(post("/@scout/api/a", &json!(SLACK))).await.text();
    assert!(echo.contains(&token) && !echo.contains(SLACK), "{echo}");

    fs::write(&file, "").unwrap();
    proxy.prints("is empty or unset. Its last value stays").await;
    fs::remove_file(&file).unwrap();
    proxy.prints("real cannot be read").await;
    fs::write(proxy.rules(), fs::read_to_string(proxy.rules()).unwrap() + "\n").unwrap();
    proxy.prints("reloaded").await;
    assert!(sends(&proxy, KEY).await);

    let rules = fs::read(proxy.rules()).unwrap();
    fs::write(proxy.rules(), "broken").unwrap();
    proxy.prints("the last good rules stay").await;
    fs::write(file.with_extension("new"), DISCORD).unwrap();
    fs::rename(file.with_extension("new"), &file).unwrap();
    eventually("a rename applies", async || sends(&proxy, DISCORD).await).await;

    fs::write(proxy.rules(), rules).unwrap();
    let before = placeholder(&proxy, "scout").await;
    proxy.crash_and_restart().await;
    assert!(sends(&proxy, DISCORD).await);
    assert_eq!(placeholder(&proxy, "scout").await, before);
}

#[tokio::test]
async fn only_hosts_that_share_redis_take_each_others_placeholders() {
    let (redis, mock) = (Redis::start().await, Mock::answering(json!({})).await);
    let (rules, args) = (serving_api(&mock), format!("--store\n{}", redis.url()));
    let token = placeholder(&start_with("api", KEY, &rules, &args).await, "scout").await;
    for (args, rule) in [(&*args, None), ("", Some("secrets"))] {
        let host = start_with("api", KEY, &rules, args).await;
        assert_eq!(host.call(with(get("/@scout/api/a"), "x-api-key", &token)).await.rule(), rule);
    }
    assert!(last(&mock).contains(KEY));
}

#[tokio::test]
async fn a_stream_waits_only_with_what_may_begin_the_value() {
    let (pieces, response) = streamed_response();
    let response = Mutex::new(Some(response));
    let mock = Mock::start(move |_| std::future::ready(response.lock().unwrap().take())).await;
    let proxy = start("api", KEY, &serving_api(&mock)).await;
    let (token, mut client) = (placeholder(&proxy, "scout").await, proxy.dial().await);
    client.write_all(b"GET /@scout/api/a HTTP/1.0\r\n\r\n").await.unwrap();

    pieces.send("data: made up\n\ndata: madeUp/k").unwrap();
    read_head(&mut client).await;
    expect(&mut client, b"data: made up\n\ndata: ").await;
    pieces.send("ey+0123456789\n\nmade").unwrap();
    expect(&mut client, format!("{token}\n\n").as_bytes()).await;
    drop(pieces);
    expect(&mut client, b"made").await;
}

#[tokio::test]
async fn discords_gateway_gets_the_token_in_a_sign_in_alone() {
    let mut gateway = Sockets::start().await;
    let proxy = start("discord", DISCORD, &gateway.mock.serving("discord")).await;
    let (token, mut client) = (placeholder(&proxy, "scout").await, proxy.dial().await);
    let path = "/@scout/discord-gateway/?v=10&encoding=json&compress=zlib-stream";
    let mut server = gateway.open(&mut client, path).await;

    for (op, real) in [(2, DISCORD), (6, DISCORD), (3, &token)] {
        let payload = |it: &str| json!({ "op": op, "d": { "token": it, "status": token } });
        let sent = payload(&token).to_string();
        let (start, end) = sent.as_bytes().split_at(40);
        let frames = [masked(0x01, start), masked(0x89, b"?"), masked(0x80, end)].concat();
        client.write_all(&frames).await.unwrap();
        assert_eq!(read_frame(&mut server).await, (0x89, b"?".to_vec()));
        assert_eq!(read_frame(&mut server).await, (TEXT, payload(real).to_string().into()));
    }

    let (mut deflater, mut inflater) =
        (ZlibEncoder::new(Vec::new(), Default::default()), ZlibDecoder::new(Vec::new()));
    for _ in 0..2 {
        let event = |it: &str| json!({ "op": 0, "t": "NEW", "d": it }).to_string();
        deflater.write_all(event(DISCORD).as_bytes()).and_then(|()| deflater.flush()).unwrap();
        server.write_all(&frame(BINARY, &deflater.get_mut().split_off(0))).await.unwrap();
        let (kind, message) = read_frame(&mut client).await;
        assert!(kind == BINARY && message.ends_with(&[0, 0, 0xff, 0xff]));
        inflater.write_all(&message).and_then(|()| inflater.flush()).unwrap();
        assert_eq!(inflater.get_mut().split_off(0), event(&token).as_bytes());
    }
    let close = |it: &str| [&4004_u16.to_be_bytes(), it.as_bytes()].concat();
    server.write_all(&frame(0x88, &close(DISCORD))).await.unwrap();
    assert_eq!(read_frame(&mut client).await, (0x88, close(&token)));
}

#[tokio::test]
async fn any_sockets_handshake_gets_the_value_and_its_messages_lose_it() {
    let mut sockets = Sockets::start().await;
    let proxy = start("api", KEY, &serving_api(&sockets.mock)).await;
    let (token, mut client) = (placeholder(&proxy, "scout").await, proxy.dial().await);
    let mut server = sockets.open(&mut client, &format!("/@scout/api/live?token={token}")).await;
    let handshake = last(&sockets.mock);
    assert!(handshake.contains("token=madeUp%2Fkey") && !handshake.contains("deflate"));

    let (start, end) = KEY.as_bytes().split_at(5);
    server.write_all(&[frame(0x01, start), frame(0x80, end)].concat()).await.unwrap();
    expect(&mut client, &frame(TEXT, token.as_bytes())).await;
    server.write_all(&frame(TEXT | 0x40, KEY.as_bytes())).await.unwrap();
    expect(&mut client, &frame(0x88, &1002_u16.to_be_bytes())).await;
}

fn masked(kind: u8, payload: &[u8]) -> Vec<u8> {
    const MASK: [u8; 4] = [1, 2, 3, 4];
    let mut bytes = frame(kind, payload);
    bytes.truncate(bytes.len() - payload.len());
    bytes[1] |= 0x80;
    bytes.extend(MASK);
    bytes.extend(payload.iter().zip(MASK.iter().cycle()).map(|(byte, mask)| byte ^ mask));
    bytes
}

async fn read_frame(stream: &mut impl Stream) -> (u8, Vec<u8>) {
    let [kind, second] = stream.read_u16().await.unwrap().to_be_bytes();
    let length = match second & 0x7f {
        126 => stream.read_u16().await.unwrap(),
        short => short.into(),
    };
    let mask = if second & 0x80 == 0 { 0 } else { stream.read_u32().await.unwrap() }.to_be_bytes();
    let mut payload = vec![0; length.into()];
    stream.read_exact(&mut payload).await.unwrap();
    (kind, payload.iter().zip(mask.iter().cycle()).map(|(byte, mask)| byte ^ mask).collect())
}

#[tokio::test]
async fn an_agent_is_told_its_own_placeholders_or_which_value_is_missing() {
    let proxy = Proxy::start(
        r#"
        agent.plain = {}
        agent.default.secrets.TOKEN = { env = "SCOUT_TOKEN", upstream = "openai" }
        agent.dev.secrets.DEV_KEY = { env = "UNSET", upstream = "openai" }
        "#,
    )
    .await;
    assert_ne!(placeholder(&proxy, "unlisted").await, placeholder(&proxy, "default").await);
    assert_eq!(proxy.call(get("/@plain/outwarden/v1/placeholders")).await.json(), json!({}));
    let unset = proxy.call(get("/@dev/outwarden/v1/placeholders")).await;
    assert_eq!(unset.status, 503);
    assert!(unset.text().contains("DEV_KEY, since its variable is empty or unset: start the"));
}

#[test]
fn check_explains_a_wrong_secret_and_only_warns_of_a_missing_value() {
    let dir = tempfile::tempdir().unwrap();
    for (line, is_valid, remedy) in [
        (r#"A = { env = "UNSET", upstream = "slack" }"#, true, "start the server with"),
        (r#"A = { file = "missing", upstream = "slack" }"#, true, "the rule file's folder"),
        (r#"A = { env = "B", upstream = "telegarm" }"#, false, "did you mean `telegram`?"),
        (r#"A = { env = "B", file = "c", upstream = "slack" }"#, false, "either `env` or `file`"),
        (r#"A = { upstream = "slack" }"#, false, "add `env` or `file`"),
        (r#"A = { env = "B" }"#, false, "`upstream` is missing"),
        (r#"A = { env = "$B", upstream = "slack" }"#, false, "with no `$`"),
        (r#"1-A = { env = "B", upstream = "slack" }"#, false, "no digit first"),
        (r#"A = "B""#, false, "a table such as { env"),
    ] {
        fs::write(dir.path().join("rules.toml"), format!("[agent.a.secrets]\n{line}")).unwrap();
        let output = outwarden(dir.path()).args(["check", "rules.toml"]).output().unwrap();
        let report = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() == is_valid && report.contains(remedy), "{line}: {report}");
    }
}
