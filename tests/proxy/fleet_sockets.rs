//! The rules among agents on Discord and Slack, where each agent has an account and a socket, is
//! mentioned by id, and is handed every message, its own included.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use http::Request;
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::Mutex;

use crate::support::sockets::*;
use crate::support::*;

const CHANNELS: [&str; 2] = ["discord", "slack"];
const AGENTS: [&str; 2] = ["lead", "dev"];
const USERS: [(&str, &str); 5] =
    [("lead", "11"), ("dev", "12"), ("stranger", "13"), ("operator", "71"), ("guest", "72")];

/// Anyone may write here. Slack's ids are these numbers, with a letter in front.
struct Chat {
    channel: &'static str,
    proxy: Proxy,
    api: Mock,
    sockets: Mutex<Vec<(TokioIo<Upgraded>, TcpStream)>>,
}

/// What a message replies to, and who wrote that.
type Parent<'a> = Option<(&'a str, &'a str)>;

impl Chat {
    /// With no `room` rules, it is no room.
    async fn start(channel: &'static str, room: Option<&str>) -> Self {
        let (api, mut mock) = (Mock::start(receipt).await, Sockets::start().await);
        let (upstream, chat) = match channel {
            "discord" => ("discord-gateway", "42"),
            _ => ("slack-socket", "C42"),
        };
        let room =
            room.map(|room| format!("[room.ops]\nchannel = '{channel}'\nchat = '{chat}'\n{room}"));
        let proxy = Proxy::start(&format!(
            "[operator]\nids = ['discord:71', 'slack:U71']\n\
             notify = {{ channel = '{channel}', chat = '7', token_env = 'SCOUT_TOKEN' }}\n\
             [agent.lead]\n[agent.dev]\n{}\n{}{}",
            room.unwrap_or_default(),
            api.serving(channel),
            mock.mock.serving(upstream)
        ))
        .await;
        let mut sockets = Vec::new();
        for agent in AGENTS {
            let mut client = proxy.dial().await;
            sockets.push((mock.open(&mut client, &format!("/@{agent}/{upstream}")).await, client));
        }
        Self { channel, proxy, api, sockets: Mutex::new(sockets) }
    }

    /// Someone who does not send through the proxy writes. Gives the message's id.
    async fn write(&self, author: &str, text: &str, parent: Parent<'_>) -> String {
        let id = new_id(self.channel);
        self.hand_out(&id, author, text, parent).await;
        id
    }

    /// The message's id, or the rule that refused it.
    async fn say(&self, agent: &str, text: &str, parent: Parent<'_>) -> Result<String, String> {
        let (chat, extra) = match (self.channel, parent) {
            ("discord", Some((id, _))) => {
                ("42", json!({ "message_reference": { "message_id": id } }))
            }
            ("discord", None) => ("42", json!({})),
            (_, Some((id, _))) => ("C42", json!({ "thread_ts": id })),
            (_, None) => ("C42", json!({})),
        };
        let mut request = send_with(agent, self.channel, chat, &self.spelt(text), &extra);
        request.headers_mut().insert("authorization", format!("Bearer {agent}").parse().unwrap());
        let reply = self.proxy.call(request).await;
        if let Some(rule) = reply.rule() {
            return Err(rule.to_owned());
        }
        let id = reply.json()[if self.channel == "discord" { "id" } else { "ts" }].clone();
        self.hand_out(id.as_str().unwrap(), agent, text, parent).await;
        Ok(id.as_str().unwrap().to_owned())
    }

    async fn refusal(&self, agent: &str, text: &str, parent: Parent<'_>) -> String {
        self.say(agent, text, parent).await.expect_err(&format!("{text} on {}", self.channel))
    }

    async fn silenced(&self) -> Vec<&'static str> {
        let mut silenced = Vec::new();
        for agent in AGENTS {
            let said = self.say(agent, &format!("Post {}", new_id(self.channel)), None).await;
            silenced.extend(said.err().map(|_| agent));
        }
        silenced
    }

    async fn hand_out(&self, id: &str, author: &str, text: &str, parent: Parent<'_>) {
        for (listener, (server, client)) in AGENTS.iter().zip(&mut *self.sockets.lock().await) {
            let event = match self.channel {
                "discord" => {
                    let mentioned =
                        USERS.iter().filter(|(name, _)| text.contains(&format!("@{name}")));
                    json!({ "op": 0, "t": "MESSAGE_CREATE", "d": {
                        "id": id, "channel_id": "42", "content": self.spelt(text),
                        "author": user(author), "timestamp": Timestamp::now(),
                        "mentions": mentioned.map(|(name, _)| user(name)).collect::<Value>(),
                        "message_reference": parent.map(|(id, _)| json!({ "message_id": id })),
                        "referenced_message": parent.map(|(_, by)| json!({ "author": user(by) })),
                    }})
                }
                _ => json!({ "type": "events_api", "payload": {
                    "authorizations": [{ "user_id": slack_id(listener), "is_bot": true }],
                    "event": {
                        "type": "message", "channel": "C42", "ts": id, "text": self.spelt(text),
                        "user": slack_id(author), "bot_id": is_bot(author).then_some("B1"),
                        "thread_ts": parent.map(|(id, _)| id),
                        "parent_user_id": parent.map(|(_, by)| slack_id(by)),
                    },
                }}),
            };
            let bytes = frame(TEXT, event.to_string().as_bytes());
            server.write_all(&bytes).await.unwrap();
            expect(client, &bytes).await;
        }
    }

    /// With each `@name` as the channel writes a mention.
    fn spelt(&self, text: &str) -> String {
        let letter = if self.channel == "slack" { "U" } else { "" };
        USERS.iter().fold(text.to_owned(), |text, (name, id)| {
            text.replace(&format!("@{name}"), &format!("<@{letter}{id}>"))
        })
    }
}

async fn receipt(request: Request<Bytes>) -> Option<MockResponse> {
    let token = request.headers()["authorization"].to_str().unwrap();
    let agent = AGENTS.into_iter().find(|agent| token.ends_with(agent)).unwrap_or("stranger");
    let receipt = match request.uri().path().contains("/channels/") {
        true => json!({ "id": new_id("discord"), "channel_id": "42", "author": user(agent) }),
        false => json!({
            "ok": true, "ts": new_id("slack"), "channel": "C42",
            "message": { "user": slack_id(agent), "bot_id": "B1" },
        }),
    };
    Some(json_response(200, &receipt))
}

fn new_id(channel: &str) -> String {
    static LAST: AtomicU64 = AtomicU64::new(0);
    let now = Timestamp::now().as_microsecond() as u64;
    LAST.fetch_max(now, Relaxed);
    let id = LAST.fetch_add(1, Relaxed);
    if channel == "slack" {
        format!("{}.{:06}", id / 1_000_000, id % 1_000_000)
    } else {
        id.to_string()
    }
}

fn user(name: &str) -> Value {
    let (_, id) = USERS.iter().find(|(known, _)| *known == name).unwrap();
    json!({ "id": id, "username": format!("{name}_bot"), "bot": is_bot(name) })
}

fn slack_id(name: &str) -> String {
    format!("U{}", user(name)["id"].as_str().unwrap())
}

fn is_bot(name: &str) -> bool {
    !["operator", "guest"].contains(&name)
}

#[tokio::test]
async fn one_agent_answers_unless_another_is_called_on() {
    for channel in CHANNELS {
        let chat =
            Chat::start(channel, Some("turn = { order = ['lead', 'dev'], wait = '2m' }")).await;
        let asked = chat.write("guest", "Status?", None).await;
        let (dev, lead) = tokio::join!(
            chat.refusal("dev", "Good.", None),
            chat.say("lead", "On track.", Some((&asked, "guest")))
        );
        assert_eq!((dev.as_str(), lead.is_ok()), ("turn", true), "{channel}");

        chat.write("guest", "@dev and you?", None).await;
        let answer = chat.say("dev", "Nearly done.", None).await.expect(channel);
        assert_eq!(chat.refusal("lead", "So am I.", None).await, "turn");
        let why = chat.write("guest", "Why nearly?", Some((&answer, "dev"))).await;
        let parent = if channel == "slack" { (&*answer, "dev") } else { (&*why, "guest") };
        chat.say("dev", "One test fails.", Some(parent)).await.expect(channel);

        let history = chat.proxy.call(get("/@dev/outwarden/v1/rooms/ops/messages")).await.json();
        let voices =
            history["messages"].as_array().unwrap().iter().map(|said| said["from"].clone());
        assert_eq!(voices.collect::<Vec<_>>(), ["human", "agent"].repeat(3), "{channel}");
        assert_eq!(chat.proxy.metric(&["decisions_total", "stale_reply"]).await, 0);
    }
}

#[tokio::test]
async fn bots_that_reply_to_each_other_without_a_mention_are_stopped() {
    for (channel, other) in CHANNELS.into_iter().flat_map(|it| [(it, "dev"), (it, "stranger")]) {
        let chat = Chat::start(channel, None).await;
        let mut parent = (chat.write("guest", "Sort it out.", None).await, "guest");
        let ready = chat.say("lead", "Ready.", Some((&parent.0, parent.1))).await.unwrap();
        if channel == "discord" {
            parent = (ready, "lead");
        }
        for (n, author) in [other, "lead"].repeat(10).into_iter().enumerate() {
            let (text, to) = (format!("Back to you, {n}."), Some((&*parent.0, parent.1)));
            let id = match author {
                "stranger" => chat.write(author, &text, to).await,
                _ => chat.say(author, &text, to).await.expect(channel),
            };
            if channel == "discord" {
                parent = (id, author);
            }
        }
        assert_eq!(chat.refusal("lead", &format!("And again, {other}."), None).await, "chatter");
        chat.write("guest", "What is going on?", None).await;
        chat.say("lead", "Nothing.", None).await.expect(channel);
    }
}

#[tokio::test]
async fn one_bots_long_thread_is_no_loop() {
    let chat = Chat::start("slack", None).await;
    let parent = chat.say("lead", "Today's alerts", None).await.unwrap();
    for n in 0..30 {
        let agent = if n % 10 == 0 { "lead" } else { "dev" };
        chat.say(agent, &format!("Disk {n} is full."), Some((&parent, "lead"))).await.unwrap();
    }
}

#[tokio::test]
async fn markers_end_an_exchange_and_leave_answers_to_a_person_alone() {
    for channel in CHANNELS {
        let chat = Chat::start(channel, Some("markers = 'block'")).await;
        let mut parent = (chat.say("lead", "[STATUS_REQUEST] Well?", None).await.unwrap(), "lead");
        for (agent, text) in [("dev", "[REVIEW_REQUEST] Here."), ("lead", "[ACK]")] {
            let id = chat.say(agent, text, Some((&parent.0, parent.1))).await.expect(channel);
            if channel == "discord" {
                parent = (id, agent);
            }
        }
        assert_eq!(chat.refusal("dev", "Thanks!", Some((&parent.0, parent.1))).await, "markers");

        let asked = chat.write("guest", "@lead @dev which disk?", None).await;
        let asked = Some((&*asked, "guest"));
        for (agent, text) in [("lead", "The first."), ("dev", "The second."), ("dev", "Surely.")] {
            chat.say(agent, text, asked).await.expect(channel);
        }
        if channel == "slack" {
            assert_eq!(chat.refusal("lead", "No, the first.", asked).await, "markers");
        }
    }
}

#[tokio::test]
async fn an_escalation_is_relayed_once_wherever_in_the_message_it_stands() {
    for (channel, chat_id, extra) in [
        ("discord", "42", json!({ "embeds": [{ "description": "[ESCALATION_NOTICE] No disk" }] })),
        ("slack", "C42", json!({ "attachments": [{ "text": "[ESCALATION_NOTICE] No disk" }] })),
    ] {
        let chat = Chat::start(channel, Some("markers = 'block'")).await;
        chat.say("dev", "[ESCALATION_NOTICE] No memory", None).await.unwrap();
        chat.proxy.call(send_with("dev", channel, chat_id, "Trouble", &extra)).await;
        let told = || {
            let bodies = chat.api.received().into_iter().map(|got| format!("{:?}", got.body()));
            bodies.filter(|body| body.contains("escalates in room ops")).collect::<Vec<_>>()
        };
        eventually("the last is told", async || told().concat().contains("No disk")).await;
        assert_eq!(told().len(), 2, "{channel}");
    }
}

#[tokio::test]
async fn the_operator_can_name_an_agent_that_has_never_written_there() {
    for (channel, room) in CHANNELS.into_iter().flat_map(|it| [(it, None), (it, Some(""))]) {
        let chat = Chat::start(channel, room).await;
        chat.write("guest", "FULL STOP", None).await;
        chat.write("operator", "@lead FULL STOP", None).await;
        assert_eq!(chat.silenced().await, ["lead"], "{channel}");

        let chat = Chat::start(channel, room).await;
        chat.write("operator", "FULL STOP", None).await;
        chat.write("operator", "@dev RESUME", None).await;
        assert_eq!(chat.silenced().await, ["lead"], "{channel}");
        let everyone = if channel == "slack" { "<!channel>" } else { "@everyone" };
        chat.write("operator", &format!("{everyone} RESUME"), None).await;
        assert!(chat.silenced().await.is_empty(), "{channel}");
    }
}
