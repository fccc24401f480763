//! Mixed traffic with faults, and the books that say how each send should have ended.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full};
use serde_json::json;
use tokio::io::AsyncWriteExt;

use super::mock::MockResponse;
use super::*;

pub(crate) struct Traffic {
    pub(crate) proxy: Proxy,
    upstream: Mock,
    site: Mock,
    taken: Arc<Mutex<Taken>>,
    steps: AtomicU64,
    /// How many sends to each chat should be on record with each outcome.
    books: Mutex<BTreeMap<(String, String), u64>>,
}

/// The numbers of the reports that reached the upstream.
#[derive(Default)]
struct Taken {
    once: HashSet<u64>,
    again: Vec<u64>,
}

impl Traffic {
    pub(crate) async fn start() -> Self {
        let taken = Arc::<Mutex<Taken>>::default();
        let noted = taken.clone();
        let upstream = Mock::start(move |request| answer(noted.clone(), request)).await;
        let names = ["telegram", "discord", "slack", "whatsapp", "anthropic"];
        let rules = "length = 'split'\nagent.scout.sandboxed = true\n".to_owned()
            + &names.map(|name| upstream.serving(name)).concat();
        let (proxy, site) = (Proxy::start(&rules).await, Mock::answering(json!("hello")).await);
        Self { proxy, upstream, site, taken, steps: AtomicU64::new(0), books: Mutex::default() }
    }

    /// One piece of traffic, chosen by its number.
    pub(crate) async fn step(&self) {
        let (proxy, number) = (&self.proxy, self.steps.fetch_add(1, SeqCst));
        let mut rng = fastrand::Rng::with_seed(number);
        let (agent, chat) = (format!("agent{}", rng.u8(..8)), rng.u16(1000..1200).to_string());
        let channels =
            [("telegram", "-100"), ("discord", "5"), ("slack", "C"), ("whatsapp", "1555010")];
        let (channel, prefix) = channels[rng.usize(..4)];
        let report = |fate: &str| {
            send(
                &agent,
                channel,
                &format!("{prefix}{chat}"),
                &format!("Report #{number}# is {fate}"),
            )
        };
        let sent = async |fate: &str, status: u16, outcome| {
            let reply = proxy.call(report(fate)).await;
            assert_eq!(reply.status, status, "{fate:.20}: {reply:?}");
            vec![outcome]
        };

        let outcomes = match rng.u8(..20) {
            0 => sent("refused", 400, "rejected").await,
            1 => sent("dropped", 502, "unknown").await,
            2 => sent("truncated", 502, "unknown").await,
            3 => sent(&"long. ".repeat(900), 200, "delivered").await,
            4 => {
                assert_eq!(proxy.call(report(CARD)).await.rule(), Some("pii.credit_card"));
                vec!["not_sent"]
            }
            5 => {
                let replies = join_all((0..3).map(|_| proxy.call(report("slow")))).await;
                assert_eq!(replies.iter().filter(|reply| reply.rule().is_none()).count(), 1);
                vec!["delivered", "not_sent", "not_sent"]
            }
            6 => {
                let has_arrived = async || self.taken.lock().unwrap().once.contains(&number);
                tokio::select! {
                    _ = proxy.call(report("slow")) => {}
                    () = eventually("it arrives", has_arrived) => {}
                }
                vec!["delivered"]
            }
            7 => {
                let tunnel = connect(proxy, "api.telegram.org:443", Some(&agent)).await.unwrap();
                let tunnel =
                    tls(tunnel, "api.telegram.org", &proxy.state("ca.pem"), "h2").await.unwrap();
                let body =
                    json!({ "chat_id": chat, "text": format!("Report #{number}# is tunnelled") });
                let mut request =
                    post(&format!("https://api.telegram.org{BOT}/sendMessage"), &body);
                request.headers_mut().remove("host");
                *request.version_mut() = http::Version::HTTP_2;
                assert_eq!(call(tunnel, request).await.status, 200);
                vec!["delivered"]
            }
            8..=12 => return self.other_than_a_send(&agent, number, &mut rng).await,
            _ => sent("fine", 200, "delivered").await,
        };
        for outcome in outcomes {
            *self.books.lock().unwrap().entry((chat.clone(), outcome.into())).or_default() += 1;
        }
    }

    async fn other_than_a_send(&self, agent: &str, number: u64, rng: &mut fastrand::Rng) {
        let proxy = &self.proxy;
        match rng.u8(..5) {
            0 => {
                let prompt =
                    json!({ "role": "user", "content": "Go on. ".repeat(rng.usize(..30_000)) });
                let body = json!({ "stream": true, "messages": [prompt] });
                let answer = proxy.call(post("/@scout/anthropic/v1/messages", &body)).await.text();
                assert!(
                    answer.contains("message_stop") && !answer.contains(r#""name":"exec""#),
                    "{answer}"
                );
            }
            1 => {
                let tunnel = connect(proxy, &self.site.address.to_string(), Some(agent)).await;
                assert_eq!(call(tunnel.unwrap(), get("/")).await.json(), "hello");
            }
            2 => {
                let topic = format!("/@{agent}/outwarden/v1/claims/job{}?wait=30", number % 100);
                let mut claim = post(&topic, &json!({}));
                assert_eq!(proxy.call(claim.clone()).await.status, 200);
                *claim.method_mut() = Method::DELETE;
                assert_eq!(proxy.call(claim).await.status, 200);
            }
            3 => {
                let noise: Vec<u8> = (0..200).map(|_| rng.u8(..)).collect();
                proxy.dial().await.write_all(&noise).await.unwrap();
            }
            _ => {
                let half = head_of_a_send(agent, 100_000) + &" ".repeat(50_000);
                proxy.dial().await.write_all(half.as_bytes()).await.unwrap();
            }
        }
        self.upstream.forget();
        self.site.forget();
    }

    /// Holds the audit log against the books, and returns how many sends there were.
    pub(crate) async fn balance(mut self) -> u64 {
        self.proxy.signal("TERM");
        assert!(self.proxy.exit_status().await.success());
        let mut on_record = BTreeMap::new();
        for record in self.proxy.audit().iter().filter(|record| record["kind"] == "send") {
            let [chat, outcome] = ["chat", "outcome"].map(|key| record[key].as_str().unwrap());
            *on_record
                .entry((chat[chat.len() - 4..].to_owned(), outcome.to_owned()))
                .or_default() += 1;
        }
        assert_eq!(on_record, *self.books.lock().unwrap());
        assert_eq!(self.taken.lock().unwrap().again, [0; 0]);
        assert!(!self.proxy.output().contains("has a bug"));
        on_record.values().sum()
    }
}

async fn answer(taken: Arc<Mutex<Taken>>, request: Request<Bytes>) -> Option<MockResponse> {
    if request.uri() == "/v1/messages" {
        let stream = Full::from(include_str!("../../samples/streams/anthropic/parallel.sse"));
        return Response::builder()
            .header("content-type", "text/event-stream")
            .body(stream.boxed())
            .ok();
    }
    let body = String::from_utf8_lossy(request.body());
    if let Some(number) = body.split('#').nth(1).and_then(|number| number.parse().ok()) {
        let mut taken = taken.lock().unwrap();
        if !taken.once.insert(number) {
            taken.again.push(number);
        }
    }
    if body.contains("slow") {
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
    let id = fastrand::u32(1..1 << 30);
    let receipt = json!({
        "ok": true,
        "result": { "message_id": id },
        "id": id.to_string(),
        "ts": format!("{id}.000100"),
        "messages": [{ "id": format!("wamid.{id}") }],
    });
    match () {
        () if body.contains("refused") => Some(json_response(400, &json!({ "ok": false }))),
        () if body.contains("dropped") => None,
        () if body.contains("truncated") => {
            let (pieces, mut response) = streamed_response();
            pieces.send("{\"ok\":true,").unwrap();
            response.headers_mut().insert("content-length", 99.into());
            Some(response)
        }
        () => Some(json_response(200, &receipt)),
    }
}
