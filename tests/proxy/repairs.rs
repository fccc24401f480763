//! Messages that are mended on their way: split, redacted, stripped and reformatted.

use std::fs;

use serde_json::{Value, json};

use crate::support::*;

const HERMES: &str = "agent.default.runtime = 'hermes'";

/// Numbered paragraphs of about 1,500 characters, of which Discord takes one a message.
fn paragraphs(count: usize) -> Vec<String> {
    let rows = |part| String::from_iter((0..125).map(|row| format!(" Row {part:02}/{row:03}.")));
    (1..=count).map(|n| format!("Part {n}.{}", rows(n))).collect()
}

fn bodies(channels: &Channels) -> Vec<Value> {
    channels
        .mock
        .received()
        .iter()
        .map(|request| serde_json::from_slice(request.body()).unwrap())
        .collect()
}

#[tokio::test]
async fn a_long_message_arrives_whole_in_parts_on_every_channel() {
    for (channel, limit) in
        [("telegram", 4096), ("discord", 2000), ("slack", 40_000), ("whatsapp", 4096)]
    {
        let (proxy, channels) = start("length = 'split'").await;
        let text = paragraphs(limit / 600).join("\n\n");
        let reply = proxy.call(send("a", channel, "1300", &text)).await;
        assert_eq!((reply.status.as_u16(), reply.rule()), (200, Some("length")), "{reply:?}");

        let parts = channels.shown();
        assert!(parts.len() > 1 && parts.iter().all(|part| part.chars().count() <= limit));
        assert_eq!(parts.join("\n\n"), text, "{channel}");
        assert_eq!(proxy.call(send("b", channel, "1300", &text)).await.rule(), Some("duplicate"));
    }
}

#[tokio::test]
async fn the_reply_goes_on_the_first_part_and_the_buttons_on_the_last() {
    let (proxy, channels) = start("length = 'split'").await;
    let text = paragraphs(3).join("\n\n");
    let extra = json!({
        "reply_parameters": { "message_id": 5 },
        "reply_markup": { "inline_keyboard": [[{ "text": "More", "callback_data": "m" }]] },
        "entities": [{ "type": "bold", "offset": 0, "length": text.len() }],
    });
    let reply = proxy.call(send_with("a", "telegram", GROUP, &text, &extra)).await;

    let bodies = bodies(&channels);
    let has = |key: &str| bodies.iter().map(|body| body.get(key).is_some()).collect::<Vec<_>>();
    assert_eq!(
        (has("reply_parameters"), has("reply_markup")),
        (vec![true, false], vec![false, true])
    );
    for body in &bodies {
        assert_eq!(
            body["entities"],
            json!([{ "type": "bold", "offset": 0, "length": body["text"].as_str().unwrap().len() }])
        );
    }
    assert_eq!(reply.message_id(), channels.chat(GROUP)[1].id);

    proxy.call(change("a", "telegram", GROUP, &reply.message_id(), None)).await;
    assert!(channels.shown().is_empty());
}

#[tokio::test]
async fn a_retry_sends_only_the_parts_that_are_missing() {
    for fault in [Fault::Reject(503), Fault::DropBeforeAccept, Fault::DropAfterAccept] {
        let (mut proxy, channels) = start("length = 'split'").await;
        let parts = paragraphs(5);
        let request = || send("a", "discord", "1300", &parts.join("\n\n"));
        channels.pass(2);
        channels.next(fault);
        assert!(proxy.call(request()).await.status.is_server_error());

        proxy.crash_and_restart().await;
        assert_eq!(proxy.call(request()).await.status, 200);
        assert_eq!(proxy.call(request()).await.rule(), Some("duplicate"));
        assert_eq!(channels.shown(), parts);
    }
}

#[tokio::test]
async fn a_part_that_may_have_arrived_is_left_to_the_operator() {
    let (proxy, channels) = start("length = 'split'").await;
    let request = || send("a", "telegram", GROUP, &paragraphs(6).join("\n\n"));
    channels.pass(1);
    channels.next(Fault::DropBeforeAccept);
    assert_eq!(proxy.call(request()).await.status, 502);
    assert!(proxy.call(request()).await.text().contains("may have arrived"));
    assert_eq!(channels.shown().len(), 2);

    proxy.decide("approve").await;
    eventually("the part arrives", async || channels.shown().len() == 3).await;
    let shown = channels.shown().concat();
    assert!(paragraphs(6).iter().all(|paragraph| shown.matches(paragraph).count() == 1));
}

#[tokio::test]
async fn a_rate_limit_between_parts_is_waited_out() {
    let (proxy, channels) = start("length = 'split'").await;
    channels.hold_next(None).add_permits(1);
    channels.next(Fault::Reject(429));
    let parts = paragraphs(3);
    assert_eq!(proxy.call(send("a", "discord", "1300", &parts.join("\n\n"))).await.status, 200);
    assert_eq!((channels.shown(), channels.mock.received().len()), (parts, 4));
}

#[tokio::test]
async fn what_cannot_be_split_is_refused_with_the_reason() {
    let (proxy, channels) = start("length = { action = 'split', max_parts = 3 }").await;
    let embed = json!({ "embeds": [{ "description": "x ".repeat(3000) }] });
    for (request, reason) in [
        (change("a", "discord", "1300", "1", Some(&paragraphs(2).concat())), "cannot be split"),
        (send_with("a", "discord", "1300", "Hi", &embed), "cannot be split"),
        (send("a", "discord", "1300", &paragraphs(6).concat()), "too many parts"),
    ] {
        let reply = proxy.call(request).await;
        assert!(reply.status == 400 && reply.text().contains(reason), "{reply:?}");
    }
    assert!(channels.mock.received().is_empty());
}

#[tokio::test]
async fn redaction_leaves_valid_markup_and_offsets() {
    let (proxy, channels) = start(HERMES).await;
    let telegram = |text: &str, extra: Value| send_with("a", "telegram", GROUP, text, &extra);
    let entity = |offset| json!([{ "type": "bold", "offset": offset, "length": 2 }]);
    for (request, pointer, expected) in [
        (
            telegram(r"*SSN* 512\-48\-3067\.", json!({ "parse_mode": "MarkdownV2" })),
            "/text",
            json!(r"*SSN* ‹redacted›\."),
        ),
        (
            telegram("<b>Card 4242 42</b>42 4242 4242!", json!({ "parse_mode": "HTML" })),
            "/text",
            json!("<b>Card ‹redacted›</b>!"),
        ),
        (
            telegram(&format!("🚀 {CARD} ok"), json!({ "entities": entity(23) })),
            "/entities",
            entity(14),
        ),
        (
            send("a", "discord", "1", "[pay](https://a.example/?card=4242424242424242)"),
            "/content",
            json!("[pay](https://a.example/?card=REDACTED)"),
        ),
        (
            send("a", "slack", "C1", "My token is made-up-token"),
            "/text",
            json!("My token is ‹redacted›"),
        ),
        (
            send("a", "whatsapp", "1", "４２４２ ４２４２ ４２４２ ４２４２"),
            "/text/body",
            json!("‹redacted›"),
        ),
    ] {
        let reply = proxy.call(request).await;
        assert_eq!(reply.headers["outwarden-action"], "redact");
        assert_eq!(channels.last_body().pointer(pointer), Some(&expected));
    }
}

#[tokio::test]
async fn two_messages_that_differ_only_in_what_is_masked_both_arrive() {
    let (proxy, channels) = start(HERMES).await;
    for card in [CARD, "5555 5555 5555 4444", CARD] {
        proxy.call(send("a", "telegram", GROUP, &format!("Card {card}"))).await;
    }
    assert_eq!(channels.shown(), ["Card ‹redacted›"; 2]);
}

#[tokio::test]
async fn a_value_is_found_across_two_appends_and_across_a_cut() {
    for (rules, last_piece) in [("", "Card "), (HERMES, "‹redacted› paid")] {
        let (proxy, channels) = start(rules).await;
        let stream = |method: &str, ts: Option<&str>, text: &str| {
            api_call(
                "a",
                "slack",
                &format!("/api/chat.{method}"),
                &json!({ "channel": "C01", "ts": ts, "markdown_text": text }),
            )
        };
        let ts = proxy.call(stream("startStream", None, "Card 4242 4242")).await.message_id();
        let append = proxy.call(stream("appendStream", Some(&ts), " 4242 4242 paid")).await;
        assert_eq!(append.rule(), Some("pii.credit_card"));
        assert_eq!(channels.last_body()["markdown_text"], last_piece);
        assert!(!json!(proxy.audit()).to_string().contains("4242 "));
    }

    let (proxy, channels) = start(HERMES).await;
    let words: String = (100..498).map(|n| format!("w{n} ")).collect();
    proxy.call(send("a", "discord", "1", &format!("{words}{CARD} and so on"))).await;
    assert!(channels.shown().len() == 2 && !channels.shown().concat().contains("4242"));
}

#[tokio::test]
async fn a_text_attachment_is_scanned_and_keeps_its_size() {
    let (proxy, channels) = start(HERMES).await;
    let body = |card: &str| {
        format!(
            "--e\r\ncontent-disposition: form-data; name=chat_id\r\n\r\n1\r\n--e\r\ncontent-disposition: form-data; name=document; filename=a.csv\r\n\r\nname,card\nAda,{card}\n\r\n--e--\r\n"
        )
    };
    let mut request =
        post(&format!("/telegram{BOT}/sendDocument"), &json!({})).map(|_| body(CARD).into());
    request
        .headers_mut()
        .insert("content-type", "multipart/form-data; boundary=e".parse().unwrap());
    assert_eq!(proxy.call(request).await.rule(), Some("pii.credit_card"));
    assert_eq!(channels.mock.received()[0].body(), &body(&"X".repeat(CARD.len())));
}

#[tokio::test]
async fn operators_add_values_and_patterns_and_allow_others() {
    let (channels, dir) = (Channels::start().await, tempfile::tempdir().unwrap());
    let rules = format!(
        "[pii]\nallow = ['4242424242424242']\ncustom.patterns = ['EMP-[0-9]{{6}}']\nsecret = {{ env = ['SCOUT_TOKEN'], files = ['.env'] }}\n{}",
        channels.upstreams()
    );
    fs::write(dir.path().join("rules.toml"), rules).unwrap();
    fs::write(dir.path().join(".env"), "\u{feff}DB_PASSWORD=\"plum_tart_42_\"\r\n").unwrap();
    let proxy = Proxy::start_in(dir).await;

    for (text, rule) in [
        (CARD, None),
        ("Ask EMP-123456", Some("pii.custom")),
        ("It is scout-secret.", Some("pii.secret")),
        ("_It is plum_tart_42_", Some("pii.secret")),
    ] {
        assert_eq!(proxy.call(send("a", "discord", "1", text)).await.rule(), rule, "{text}");
    }
    let audit = json!(proxy.audit()).to_string();
    assert!(
        ["123456", "scout-secret", "plum"].iter().all(|value| !audit.contains(value)),
        "{audit}"
    );
}

#[tokio::test]
async fn a_silence_token_sends_nothing_and_its_id_can_be_edited_into_a_message() {
    let (proxy, channels) = start("").await;
    let silent = proxy.call(send("a", "telegram", GROUP, "NO_REPLY")).await;
    assert_eq!((silent.status.as_u16(), silent.rule()), (200, Some("internal")));
    assert_eq!(
        (proxy.audit()[0]["outcome"].as_str(), channels.shown().len()),
        (Some("not_sent"), 0)
    );

    let buttons = json!({ "reply_markup": { "keyboard": [["Yes"]] } });
    proxy.call(send_with("a", "telegram", GROUP, "NO_REPLY", &buttons)).await;
    assert!(channels.mock.received().is_empty());

    let text = "<think>They asked after all.</think>It is six.";
    proxy.call(change("a", "telegram", GROUP, &silent.message_id(), Some(text))).await;
    assert_eq!(channels.shown(), ["It is six."]);
}

#[tokio::test]
async fn a_table_becomes_lines_on_whatsapp_only() {
    let (proxy, channels) = start(HERMES).await;
    let table = "| Day | Job |\n|---|---|\n| Mon | **Mow** |";
    for channel in ["whatsapp", "discord"] {
        proxy.call(send("a", channel, "1300", table)).await;
    }
    assert_eq!(channels.shown(), ["• Day: Mon · Job: *Mow*", table]);
}

#[tokio::test]
async fn observe_mode_repairs_nothing() {
    let (proxy, channels) = start(&format!("mode = 'observe'\n{HERMES}")).await;
    let texts = [CARD.to_owned(), "NO_REPLY".to_owned(), paragraphs(2).concat()];
    for text in &texts {
        assert_eq!(proxy.call(send("a", "discord", "1300", text)).await.rule(), None);
    }
    assert_eq!(channels.shown(), texts);
    let actions: Vec<_> = proxy.audit().iter().map(|record| record["action"].clone()).collect();
    assert_eq!(actions, ["would_redact", "would_strip", "would_split"]);
}

#[tokio::test]
async fn an_agent_writes_only_where_it_may() {
    let rules = "destination.deny = ['telegram:-100777']\nagent.a.destination.allow = ['telegram', 'whatsapp:+1 555 555 0123', 'whatsapp:+44 77*']";
    let (proxy, _channels) = start(rules).await;
    for (agent, channel, chat, allowed) in [
        ("a", "telegram", GROUP, true),
        ("a", "whatsapp", "15555550123", true),
        ("a", "whatsapp", "15555550124", false),
        ("a", "whatsapp", "447700900020", true),
        ("a", "slack", "C01", false),
        ("a", "telegram", "-100777", false),
        ("b", "slack", "C01", true),
    ] {
        let rule = proxy.call(send(agent, channel, chat, "Hi")).await.rule().map(str::to_owned);
        assert_eq!(rule.as_deref(), (!allowed).then_some("destination"), "{agent} to {chat}");
    }
}
