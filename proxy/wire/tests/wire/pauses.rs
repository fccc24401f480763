//! Rate limits: what answers say of them, and which requests they cover.

use std::time::Duration;

use http::{HeaderMap, Request, StatusCode};
use outwarden_rules::rate_limit::{Extent, Remaining};
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::{SLACK, SLACK_HOOKS};
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};
use outwarden_wire::{ChatApi, Counted};

#[test]
fn each_channel_tells_its_wait_in_its_own_way() {
    let retry = |ms| Some((ms, false, None));
    let of = |extent, ms| Some((ms, false, Some(extent)));
    let bucket = |left| [("x-ratelimit-remaining", left), ("x-ratelimit-reset-after", "0.5")];
    let dated = [
        ("date", "Tue, 15 Nov 1994 08:12:31 GMT"),
        ("retry-after", "Tue, 15 Nov 1994 08:13:01 GMT"),
    ];
    for (api, status, headers, body, expected) in [
        (TELEGRAM, 429, &[][..], r#"{"parameters":{"retry_after":3}}"#, retry(3000)),
        (TELEGRAM, 400, &[], "{}", None),
        (DISCORD, 429, &[("retry-after", "1")], r#"{"retry_after":0.25}"#, retry(250)),
        (DISCORD, 429, &[("retry-after", "-1")], r#"{"retry_after":1e99}"#, retry(1000)),
        (DISCORD, 429, &[], r#"{"retry_after":2,"global":true}"#, of(Extent::Bot, 2000)),
        (DISCORD, 429, &[("x-ratelimit-scope", "global")], "{}", of(Extent::Bot, 1000)),
        (DISCORD, 429, &[("retry-after", "9")], "error code: 1015", of(Extent::Bot, 9000)),
        (DISCORD, 200, &bucket("0"), "", Some((500, true, None))),
        (DISCORD, 200, &bucket("1"), "", None),
        (SLACK, 429, &[("retry-after", "2")], "", retry(2000)),
        (SLACK, 200, &[], r#"{"ok":false,"error":"ratelimited"}"#, retry(1000)),
        (WHATSAPP, 400, &[], r#"{"error":{"code":131056}}"#, of(Extent::MethodInChat, 6000)),
        (WHATSAPP, 400, &[], r#"{"error":{"code":130429}}"#, of(Extent::Method, 1000)),
        (WHATSAPP, 400, &[], r#"{"error":{"code":80007}}"#, of(Extent::Method, 60_000)),
        (WHATSAPP, 400, &[], r#"{"error":{"code":100}}"#, None),
        (TWILIO, 429, &[], "", retry(1000)),
        (TWILIO, 429, &dated, "", retry(30_000)),
    ] {
        let parsed =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (status, headers) =
            (StatusCode::from_u16(status).unwrap(), HeaderMap::from_iter(parsed));
        let pause = api.pause(status, &headers, body.as_bytes());
        let pause = pause.map(|it| (it.wait.as_millis(), it.was_taken, it.extent));
        assert_eq!(pause, expected, "{status} {body}");
    }
}

#[test]
fn our_429_reads_as_the_channels_own_and_never_asks_for_too_little() {
    for api in [TELEGRAM, DISCORD, SLACK, SLACK_HOOKS, WHATSAPP, TWILIO] {
        let wait = Duration::from_millis(41_250);
        let answer = api.too_many_requests(Remaining { wait, extent: Extent::Bot });
        assert_eq!(
            (answer.status().as_u16(), answer.headers()["retry-after"] == "42"),
            (429, true)
        );
        let pause = api.pause(answer.status(), answer.headers(), answer.body()).unwrap();
        assert!((wait..=Duration::from_secs(42)).contains(&pause.wait), "{answer:?}");
    }
}

/// Whether a 429 for `limited` holds `other`. Each is a method, a path and a token.
fn covers(api: &dyn ChatApi, limited: &str, other: &str) -> bool {
    let scopes = |request: &str| {
        let [method, path, token] = request.split(' ').collect::<Vec<_>>()[..] else { panic!() };
        let request = Request::builder().method(method).uri(path).header("authorization", token);
        let (head, ()) = request.body(()).unwrap().into_parts();
        let sent = api.decode(&head, &mut &b""[..]).ok().flatten();
        let (sent, chat) = (sent.as_ref(), sent.as_ref().map(|sent| &sent.message.chat));
        api.scopes(Counted { head: &head, sent, chat })
    };
    let limited = scopes(limited).unwrap();
    scopes(other).is_some_and(|other| other.parts(limited.usual) == limited.parts(limited.usual))
}

#[test]
fn a_limit_covers_what_its_vendor_counts_together() {
    let telegram = "GET /bot1:a/sendMessage?chat_id=5&text=Hi -";
    let discord = "PATCH /api/v10/channels/5/messages/7 a";
    let webhook = "POST /api/webhooks/5/secret a";
    let slack = "POST /api/chat.postMessage?channel=C5&text=Hi a";
    let update = "POST /api/chat.update?channel=C5&ts=1.1&text=Hi a";
    let twilio = "POST /2010-04-01/Accounts/AC1/Messages.json a";
    for (api, limited, other, expected) in [
        (TELEGRAM, telegram, "GET /bot1:a/sendChatAction?chat_id=05&action=typing -", true),
        (TELEGRAM, telegram, "GET /bot1:a/DELETEMESSAGE?chat_id=5&message_id=1 -", true),
        (TELEGRAM, telegram, "GET /bot1:a/sendMessage?chat_id=6&text=Hi -", false),
        (TELEGRAM, telegram, "GET /bot2:b/sendMessage?chat_id=5&text=Hi -", false),
        (TELEGRAM, telegram, "GET /bot1:a/test/sendMessage?chat_id=5&text=Hi -", false),
        (TELEGRAM, telegram, "GET /bot1:a/getUpdates -", false),
        (TELEGRAM, "GET /bot1:a/setMyName?name=A -", "GET /bot1:a/setMyName?name=B -", true),
        (TELEGRAM, "GET /bot1:a/setMyName?name=A -", telegram, false),
        (TELEGRAM, "GET /bot1:a/createForumTopic?chat_id=5&name=A -", telegram, false),
        (DISCORD, discord, "PATCH /api/v9/channels/5/messages/8 a", true),
        (DISCORD, discord, "PATCH /api/v10/channels/6/messages/7 a", false),
        (DISCORD, discord, "PATCH /api/v10/channels/5/messages/7 b", false),
        (DISCORD, discord, "POST /api/v10/channels/5/messages a", false),
        (DISCORD, webhook, "POST /api/v10/webhooks/5/secret?wait=true b", true),
        (DISCORD, webhook, "POST /api/webhooks/6/other a", false),
        (
            DISCORD,
            "PUT /api/v10/channels/5/messages/7/reactions/x/@me a",
            "PUT /api/v10/channels/5/messages/8/reactions/y/@me a",
            true,
        ),
        (SLACK, slack, "GET /api/chat.postMessage?channel=C5&text=Other a", true),
        (SLACK, slack, "POST /api/chat.postMessage?channel=C6&text=Hi a", false),
        (SLACK, slack, "POST /api/chat.postMessage?channel=C5&text=Hi b", false),
        (SLACK, slack, update, false),
        (SLACK, update, "POST /api/chat.update?channel=C6&ts=1.2&text=Hi a", true),
        (SLACK_HOOKS, "POST /services/T/B/x -", "POST /services/T/B/x -", true),
        (SLACK_HOOKS, "POST /services/T/B/x -", "POST /services/T/B2/y -", false),
        (WHATSAPP, "POST /v26.0/6001/messages a", "POST /v25.0/6001/messages b", true),
        (WHATSAPP, "POST /v26.0/6001/messages a", "POST /v26.0/6002/messages a", false),
        (WHATSAPP, "POST /v26.0/me/messages a", "POST /v26.0/me/messages b", false),
        (TWILIO, twilio, "GET /2010-04-01/Accounts/AC1/Messages/SM1.json b", true),
        (TWILIO, twilio, "POST /2010-04-01/Accounts/AC2/Messages.json a", false),
    ] {
        assert_eq!(covers(api, limited, other), expected, "{limited} and {other}");
    }
}
