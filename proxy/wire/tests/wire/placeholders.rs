//! What a placeholder shows, and what a stream holds back.

use outwarden_rules::file::Dialect::{Discord, Model, Opaque, Slack, SlackHooks, Telegram, Twilio};
use outwarden_rules::ledger::Keyer;
use outwarden_wire::placeholder::{Scrubber, Signer, Token};

#[test]
fn a_placeholder_shows_a_values_kind_ids_and_length_and_no_more() {
    let keyer = Keyer::new([7; 32]);
    let signer = Signer { agent: "scout".into(), earlier_keyer: keyer.clone(), keyer };
    let random = |length: usize| "Zq8".repeat(length)[..length].to_owned();
    for (dialect, public, secret, filler) in [
        (Telegram, "123456:", random(35), "aaa"),
        (Telegram, "123456:", random(4), ""),
        (Discord, "MTIzNDU2Nzg5MDEyMzQ1Njc4.", format!("GZq8Zq.{}", random(38)), "aaaaaa.aaaaaa"),
        (Discord, "MTIzNDU2Nzg5MDEyMzQ1Njc4.", format!("GZq8Zq.{}", random(27)), "aaaaaa."),
        (Discord, "https://discord.com/api/webhooks/77/", random(34), "aa"),
        (Slack, "xoxb-11-22-", random(24), ""),
        (Slack, "xapp-1-A0APP-22-", random(33), "a"),
        (Slack, "xoxb-", "made-up-words".into(), ""),
        (SlackHooks, "https://hooks.slack.com/services/T01/B02/", random(24), ""),
        (Model, "sk-ant-api03-", random(34), "aa"),
        (Model, "sk-ant-oat01-", random(34), "aa"),
        (Model, "sk-proj-", format!("ab-{}", random(30)), "a"),
        (Model, "sk-", "our-own-password".into(), ""),
        (Model, "AIza", random(35), "aaa"),
        (Twilio, "", "0123456789abcdef".repeat(2), ""),
        (Opaque, "", "SKate-horse.battery-staple".into(), ""),
        (Opaque, "", format!("123456:{}", random(26)), "a"),
        (Opaque, "https://tools.example/", "hidden/path/mcp".into(), ""),
        (Opaque, "", "https://ann:pw@tools.example/x".into(), ""),
    ] {
        let value = format!("{public}{secret}");
        let placeholder = Token::new(&value, dialect).placeholder(&signer, "TOKEN");
        let (shape, ending) = placeholder.split_at(placeholder.len() - 32);
        assert_eq!(shape, format!("{public}{filler}"), "{value}");
        assert!(ending.bytes().all(|byte| byte.is_ascii_hexdigit()));
    }
}

#[test]
fn what_a_stream_holds_back_does_not_tell_a_right_guess_from_a_wrong_one() {
    let passed = |piece: &'static str| {
        Scrubber::new([("Quiet0123".to_owned(), "shown".to_owned())]).piece(piece.into())
    };
    assert_eq!(passed("is it Quie"), "is it ");
    assert_eq!(passed("is it Quix"), "is it ");
    assert_eq!(passed("Quie is not it"), "Quie is not it");
}
