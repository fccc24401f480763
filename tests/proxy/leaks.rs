//! Tokens and personal data are planted in every kind of request, and must turn up nowhere.

mod requests;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

const KEY: &str = "sk-Zq7Lm2Xv9Rt4Kp8Wn3Yb6Hd1";
/// The operator's own, which has no known format.
const SECRET: &str = "vf3kq9mtz7plw2rc";
/// What requests sign in with, here and upstream.
const TOKEN: &str = "Jd8Ns5Gx1Bq6Ue4Ya0Mh";
const PHONE: &str = "+14155550187";
const VALUES: [&str; 8] = [
    "4242424242424242",
    "512-48-3067",
    "GB82WEST12345698765432",
    "planted.ann@example.org",
    PHONE,
    KEY,
    SECRET,
    "emp-481516",
];

const RULES: &str = "
pii = { secret.files = ['secrets'], custom.patterns = ['emp-\\d{6}'] }
markers = 'block'
operator.notify = { channel = 'telegram', chat = 7001, token_file = 'bot.token' }
room.ops = { channel = 'telegram', chat = -100500 }
agent.strict = { sandboxed = true, reports_inbound = true }
agent.repairs = { runtime = 'hermes', reports_inbound = true }
agent.watched = { mode = 'observe', reports_inbound = true }
agent.asks = { review = 'ask', tools.ask = ['*'], pii = { ssn = 'flag', credit_card = 'flag', secret = 'flag', custom = 'flag' } }
";

/// A proxy, and all that it has given away.
struct Scene {
    proxy: Proxy,
    channels: Channels,
    /// Stands for models, tools and a mail API. It answers with what a request gives as `answer`.
    _server: Mock,
    leaks: BTreeSet<String>,
}

impl Scene {
    async fn start(rules: &str) -> Self {
        let channels = Channels::start().await;
        let server = Mock::start(async |request: Request<Bytes>| {
            let body: Value = serde_json::from_slice(request.body()).unwrap_or_default();
            Some(json_response(body["status"].as_u64().unwrap_or(200) as u16, &body["answer"]))
        })
        .await;
        let dir = tempfile::tempdir().unwrap();
        let rules = format!(
            "{RULES}{rules}\n{}{}{}dialect = 'mcp'\n{}dialect = 'http'
             sends = [{{ path = '/emails/*', recipient = '/to', text = '/text' }}]",
            channels.upstreams(),
            server.serving("anthropic"),
            server.serving("tools"),
            server.serving("mail"),
        );
        let bot = format!("9:{TOKEN}-alerts");
        for (name, text) in [("rules.toml", &*rules), ("secrets", SECRET), ("bot.token", &bot)] {
            fs::write(dir.path().join(name), text).unwrap();
        }
        let proxy = Proxy::start_in(dir).await;
        Self { proxy, channels, _server: server, leaks: BTreeSet::new() }
    }

    /// What passes or is repaired is the caller's own traffic. Only our errors are searched.
    async fn call(&mut self, request: Request<Bytes>) -> Reply {
        let reply = self.proxy.call(request).await;
        let action = reply.headers.get("outwarden-action");
        if action.is_some_and(|action| action == "block" || action == "error") {
            self.search("an error", format!("{:?}{}", reply.headers, reply.text()).as_bytes());
        }
        reply
    }

    async fn admin(&self, path: &str) -> Reply {
        let (mut request, token) = (get(path), fs::read_to_string(self.proxy.state("admin.token")));
        let bearer = format!("Bearer {}", token.unwrap()).parse().unwrap();
        request.headers_mut().insert("authorization", bearer);
        self.proxy.call_admin(request).await
    }

    fn search(&mut self, place: &str, bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes).to_lowercase();
        for value in VALUES.iter().chain(&[TOKEN, CARD]) {
            // Its middle, so that a value that was cut or escaped is found too.
            for (at, _) in text.match_indices(&value[1..10].to_lowercase()) {
                let around = text.floor_char_boundary(at.saturating_sub(40))
                    ..text.floor_char_boundary(at + 30);
                self.leaks.insert(format!("{place}: {:?}", &text[around]));
            }
        }
    }

    fn search_folder(&mut self, folder: &Path) {
        for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            self.search("a file's name", name.as_bytes());
            match entry.path() {
                path if path.is_dir() => self.search_folder(&path),
                path => self.search(&name, &fs::read(path).unwrap()),
            }
        }
    }

    /// `rules` are some that must have spoken, or the planting has missed its aim.
    async fn assert_clean(mut self, rules: &[&str]) {
        let routes = ["status", "decisions", "traffic", "rules", "held", "approvals"];
        for path in routes.map(|route| format!("/v1/{route}")).iter().chain([&"/metrics".into()]) {
            let reply = self.admin(path).await;
            assert_eq!(reply.status, 200, "{path}");
            self.search(path, &reply.body);
        }
        for rule in rules {
            assert!(self.proxy.metric(&[&format!("\"{rule}\"")]).await > 0, "nothing met {rule}");
        }
        // A drain writes out all that is pending.
        self.proxy.signal("TERM");
        assert!(self.proxy.exit_status().await.success());
        self.search("the log", self.proxy.output().as_bytes());
        self.search_folder(&self.proxy.state(""));
        assert!(self.leaks.is_empty(), "{}", Vec::from_iter(self.leaks).join("\n"));
    }
}

const AGENTS: [&str; 3] = ["strict", "repairs", "watched"];

#[tokio::test]
async fn no_message_leaks_a_token_or_personal_data() {
    let mut scene = Scene::start("").await;
    for (agent, value) in
        AGENTS.iter().flat_map(|agent| VALUES.iter().chain(&[TOKEN]).map(move |it| (agent, it)))
    {
        for request in requests::messages(agent, value) {
            scene.call(request).await;
        }
    }
    let rules = ["pii.ssn", "pii.credit_card", "pii.iban", "pii.secret", "pii.custom"];
    scene
        .assert_clean(
            &[&rules[..], &["redact", "would_block", "duplicate", "unreadable", "length"]].concat(),
        )
        .await;
}

#[tokio::test]
async fn no_failed_request_leaks_a_token_or_personal_data() {
    let mut scene = Scene::start("").await;
    for value in VALUES {
        for fault in [Fault::Reject(400), Fault::Reject(504), Fault::DropAfterAccept] {
            scene.channels.next(fault.clone());
            scene.call(send("watched", "slack", value, &format!("{fault:?} {value}"))).await;
        }
        for request in requests::misdirected(value) {
            let reply = scene.call(request).await;
            assert!(reply.status.is_client_error(), "{reply:?}");
        }
        let cut = format!("POST /telegram/bot1:{TOKEN}/sendMessage?text={value} HTTP/1.1\r\n");
        for rest in [format!("Content-Length: 99\r\n\r\n{value}"), format!("{value}\r\n\r\n")] {
            let (mut caller, mut answer) = (scene.proxy.dial().await, Vec::new());
            caller.write_all(format!("{cut}{rest}").as_bytes()).await.unwrap();
            caller.shutdown().await.unwrap();
            let _ = caller.read_to_end(&mut answer).await;
            scene.search("an error", &answer);
        }
        let refused =
            scene.proxy.call_admin(post(&format!("/v1/halt?{value}"), &json!(value))).await;
        scene.search("an admin error", &refused.body);
    }
    scene.assert_clean(&["rejected", "unknown", "route", "server.hosts"]).await;
}

#[tokio::test]
async fn no_tool_call_leaks_a_token_or_personal_data() {
    let mut scene = Scene::start("").await;
    for (agent, value) in AGENTS.iter().flat_map(|agent| VALUES.map(|value| (agent, value))) {
        for request in requests::tool_calls(agent, value) {
            scene.call(request).await;
        }
    }
    scene.assert_clean(&["anthropic", "tools", "sandbox.code_execution", "unreadable"]).await;
}

#[tokio::test]
async fn the_agent_api_leaks_no_token_or_personal_data() {
    let mut scene = Scene::start("").await;
    for value in VALUES {
        let api =
            |route: &str, body| post(&format!("/@repairs:{TOKEN}/outwarden/v1/{route}"), &body);
        let opened = scene
            .call(api("deliberations/ops", json!({ "question": format!("Use {value} now?") })))
            .await;
        assert!(matches!(opened.status.as_u16(), 200 | 409), "{opened:?}");
        scene.search("a deliberation", &opened.body);

        let check = json!({ "channel": "telegram", "chat": GROUP, "text": format!("On {}", fastrand::u32(..)),
            "thread": value, "reply_to": value, "account": value });
        let ticket = scene.call(api("check", check.clone())).await.json()["ticket"].take();
        let outcome = json!({ "ticket": ticket, "outcome": "delivered", "message_id": value });
        assert_eq!(scene.call(api("outcome", outcome)).await.status, 200);
        assert_eq!(scene.call(api("check", check)).await.json()["rule"], "duplicate");

        for (route, body) in requests::api_calls(value) {
            let reply = scene.call(api(&route, body)).await;
            scene.search(&format!("the answer to {:.12}", route), &reply.body);
        }
    }
    scene.assert_clean(&["granted", "pii.ssn", "person", "bot"]).await;
}

#[tokio::test]
async fn a_deliberations_notes_leak_no_token_or_personal_data() {
    let mut scene =
        Scene::start("room.den = { channel = 'slack', chat = 'C1', agents = ['strict'] }").await;
    let (all, at) = (VALUES.join(" and "), "/@strict/outwarden/v1/deliberations/den");
    scene.call(post(at, &json!({ "question": all }))).await;
    scene.call(post(&format!("{at}/1"), &json!({ "choice": "yes", "text": all }))).await;
    let notes = scene.call(get(&format!("{at}/1/notes"))).await;
    assert!(scene.proxy.state(notes.json()["file"].as_str().unwrap()).exists());
    scene.assert_clean(&[]).await;
}

#[tokio::test]
async fn inbound_messages_are_kept_only_in_a_room_and_masked() {
    let mut scene = Scene::start("").await;
    for (value, by_person) in VALUES.iter().flat_map(|value| [(value, true), (value, false)]) {
        let text = format!("[ESCALATION_NOTICE] Refund {value} today");
        scene.channels.inbound(&scene.proxy, GROUP, by_person, &text).await;
        scene
            .channels
            .inbound(&scene.proxy, "-100600", by_person, &format!("{text} {TOKEN}"))
            .await;
    }
    let history = scene.call(get("/@a/outwarden/v1/rooms/ops/messages")).await;
    assert!(history.text().contains("Refund ‹redacted› today"), "{history:?}");
    scene.search("the history", &history.body);
    scene.assert_clean(&["person", "bot"]).await;
}

#[tokio::test]
async fn no_tunnel_or_name_leaks_a_token_or_personal_data() {
    let mut scene = Scene::start("").await;
    let site = Mock::answering(json!({})).await.address.to_string();
    let names = VALUES.into_iter().filter(|value| !value.contains(['@', '+']));
    for value in names {
        for user in [value.to_owned(), format!("{value}:{TOKEN}")] {
            let refusal = connect(&scene.proxy, &site, Some(&user)).await.unwrap_err();
            scene.search("an error", refusal.as_bytes());
            assert_eq!(
                scene.call(send(&user, "slack", "C1", "Hello")).await.rule(),
                Some("server.auth")
            );
        }
        // Neither name is looked up: the first is refused as it stands, and the second is a mock's.
        let user = format!("strict:{TOKEN}");
        assert!(connect(&scene.proxy, &format!("{value}.invalid:443"), Some(&user)).await.is_err());
        let host = format!("{value}.slack.com");
        let tunnel = connect(&scene.proxy, &format!("{host}:443"), Some(&user)).await.unwrap();
        assert!(tls(tunnel, &host, scene.channels.mock.ca.path(), "h2").await.is_err());

        let request = || post(&format!("/{value}?token={TOKEN}"), &json!(value));
        let tunnel = connect(&scene.proxy, &site, Some(&format!("a:{TOKEN}"))).await;
        call(tunnel.unwrap(), request()).await;
        let tunnel = connect(&scene.proxy, "slack.com:80", Some(&user)).await;
        scene.search("an error", &call(tunnel.unwrap(), request()).await.body);
    }
    scene.proxy.prints("Does it trust ca.pem?").await;
    scene.assert_clean(&["egress", "blind", "intercepted"]).await;
}

#[tokio::test]
async fn what_waits_for_approval_is_shown_masked() {
    let scene = Scene::start("").await;
    let (all, links) = (VALUES.join("\nand\n"), format!("<https://site.test/?t={TOKEN}|here>"));
    let call = json!({ "tool": SECRET, "cwd": format!("/{KEY}"), "input": { "text": format!("So\n{all}") } });
    let mut message = send("asks", "slack", SECRET, &format!("{all} {TOKEN} {links}"));
    message.headers_mut().insert("authorization", format!("Bearer {TOKEN}").parse().unwrap());
    for request in [post("/@asks/outwarden/v1/check", &call), message] {
        tokio::spawn(try_call(scene.proxy.dial().await, request));
    }
    eventually("both wait", async || scene.proxy.metric(&["pending_approvals"]).await == 2).await;
    scene.assert_clean(&[]).await;
}

#[tokio::test]
async fn a_report_on_the_rule_file_quotes_no_token() {
    let scene = Scene::start("").await;
    let broken = format!(
        "mode = '{KEY}'\nserver.proxy = 'https://ops:{TOKEN}@proxy.test'\nagent.a.token = '{KEY}'\npii.allow = '{CARD}'"
    );
    fs::write(scene.proxy.rules(), broken).unwrap();
    scene.proxy.prints("unknown key `token`").await;
    scene.assert_clean(&[]).await;
}

#[tokio::test]
async fn a_thread_whose_id_is_not_kept_is_still_followed() {
    let mut scene = Scene::start("").await;
    let at = |route: &str| format!("/@strict/outwarden/v1/{route}");
    let said = json!({ "channel": "slack", "chat": "C1", "thread": VALUES[3], "text": "Added." });
    for _ in 0..2 {
        let ticket = scene.call(post(&at("check"), &said)).await.json()["ticket"].take();
        let outcome = json!({ "ticket": ticket, "outcome": "delivered", "message_id": 1 });
        assert_eq!(scene.call(post(&at("outcome"), &outcome)).await.status, 200);
        let person = json!({ "channel": "slack", "chat": "C1", "thread": VALUES[3] });
        scene.call(post(&at("inbound"), &person)).await;
    }
    scene.assert_clean(&["person"]).await;
}
