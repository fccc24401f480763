//! What answers say of rate limits.

use std::time::Duration;

use http::{HeaderMap, StatusCode};
use outwarden_wire::Pause;
use outwarden_wire::channels::discord::DISCORD;
use outwarden_wire::channels::slack::SLACK;
use outwarden_wire::channels::telegram::TELEGRAM;
use outwarden_wire::channels::whatsapp::{TWILIO, WHATSAPP};

#[test]
fn each_channel_tells_its_wait_in_its_own_way() {
    let retry = |ms| Some(Pause::Retry(Duration::from_millis(ms)));
    let bucket = |left| [("x-ratelimit-remaining", left), ("x-ratelimit-reset-after", "0.5")];
    for (api, status, headers, body, expected) in [
        (TELEGRAM, 429, &[][..], r#"{"parameters":{"retry_after":3}}"#, retry(3000)),
        (TELEGRAM, 400, &[], "{}", None),
        (DISCORD, 429, &[("retry-after", "1")], r#"{"retry_after":0.25}"#, retry(250)),
        (DISCORD, 429, &[("retry-after", "-1")], r#"{"retry_after":1e99}"#, retry(1000)),
        (DISCORD, 200, &bucket("0"), "", Some(Pause::BeforeNext(Duration::from_millis(500)))),
        (DISCORD, 200, &bucket("1"), "", None),
        (SLACK, 429, &[("retry-after", "2")], "", retry(2000)),
        (SLACK, 200, &[], r#"{"ok":false,"error":"ratelimited"}"#, retry(1000)),
        (WHATSAPP, 400, &[], r#"{"error":{"code":131056}}"#, retry(6000)),
        (WHATSAPP, 400, &[], r#"{"error":{"code":100}}"#, None),
        (TWILIO, 429, &[], "", retry(1000)),
    ] {
        let parsed =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        let (status, headers) =
            (StatusCode::from_u16(status).unwrap(), HeaderMap::from_iter(parsed));
        assert_eq!(api.pause(status, &headers, body.as_bytes()), expected, "{status} {body}");
    }
}
