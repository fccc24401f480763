use super::Growth::{self, *};
use crate::pii::{Kind, Scanner, Secrets};

fn scanner() -> Scanner<'static> {
    Scanner::new(&|kind| kind > Kind::Iban)
}

/// The most letters and digits of `value` that are ever left in view as it is written.
fn most_shown(scanner: Scanner<'_>, before: &str, value: &str, growth: Growth) -> usize {
    let shown = value.char_indices().map(|(end, _)| {
        let text = [before, &value[..end]].concat();
        let hits = scanner.scan(&text).into_iter().map(|hit| hit.range);
        let hidden = Vec::from_iter(hits.chain(scanner.unfinished(&text, growth)));
        let is_shown =
            |at: &usize| !hidden.iter().any(|range| range.contains(&(before.len() + at)));
        let chars = value[..end].char_indices().filter(|(_, c)| c.is_alphanumeric());
        chars.map(|(at, _)| at).filter(is_shown).count()
    });
    shown.max().unwrap()
}

fn random(length: usize) -> String {
    let alphabet = b"aB3dE5gH7jK9mN2pQ4sT6vW8yZ";
    (0..length).map(|at| char::from(alphabet[(at * at + 7 * at + at / 5) % 26])).collect()
}

#[test]
fn a_number_shows_four_digits_in_a_preview_and_a_few_more_elsewhere() {
    for (before, value, elsewhere) in [
        ("Your card is ", "4242 4242 4242 4242", 6),
        ("Visa: ", "4012888888881881", 6),
        ("Die Kreditkarte lautet ", "5555-5555-5555-4444", 6),
        ("カード番号は", "４２４２ ４２４２ ４２４２ ４２４２", 6),
        ("Amex ", "3782 822463 10005", 6),
        ("Use ", "5105 1051 0510 5100", 8),
        ("Use 2 ", "6011.1111.1111.1117", 8),
        ("Use ", "4012888888881881", 11),
        ("Her SSN is ", "219099999", 4),
        ("Filed under ", "536-90-4399", 5),
        ("PESEL: ", "44051401359", 4),
        ("Meu CPF é ", "529.982.247-25", 4),
    ] {
        let shown =
            [Expected, Possible, Unlikely].map(|it| most_shown(scanner(), before, value, it));
        assert_eq!(shown, [4, elsewhere, elsewhere], "{before}{value}");
    }
}

#[test]
fn what_a_runtime_puts_after_a_preview_does_not_end_the_value() {
    for filler in [" **", "…", "...", " ...", " ●", "`", "\n```", " |"] {
        let text = format!("Card: 4242 4242 4242 424{filler}");
        assert_eq!(scanner().unfinished(&text, Possible), Some(6..24), "{text}");
    }
    assert_eq!(scanner().unfinished("Card: 4242 4242 4242 424.", Possible), None);
}

#[test]
fn a_secret_shows_only_its_first_characters() {
    let (header, claims) = ("eyJhbGciOiJIUzI1NiJ9", format!("eyJ{}", random(30)));
    for (before, value) in [
        (format!("The key is {}_", "ghp"), random(36)),
        (format!("Use {}-ant-api03-", "sk"), random(95)),
        ("STRIPE_API_KEY=".to_owned(), random(24)),
        (r#"{"client_secret": ""#.to_owned(), random(24)),
        ("Authorization: Bearer ".to_owned(), random(40)),
        ("postgres://app:".to_owned(), random(20)),
        ("The bot is 7654321098:".to_owned(), format!("AA{}", random(33))),
        (format!("Send {header}."), format!("{claims}.{}", random(43))),
        (format!("-----BEGIN {} KEY-----\n", "PRIVATE"), [random(64), random(64)].join("\n")),
    ] {
        for growth in [Expected, Possible] {
            let shown = most_shown(scanner(), &before, &value, growth);
            assert!(shown <= 7, "{shown} characters show after {before}");
        }
    }
}

#[test]
fn a_known_prefix_or_value_is_enough_in_any_message() {
    let secrets = Secrets::new(["correct horse battery staple".to_owned()]);
    let scanner = Scanner { secrets: &secrets, ..scanner() };
    assert!(most_shown(scanner, "It is ", "correct horse battery staple", Unlikely) <= 7);
    assert!(most_shown(scanner, &format!("It is {}_", "ghp"), &random(36), Unlikely) <= 7);
}

#[test]
fn an_ordinary_ending_is_left_alone() {
    for text in [
        "",
        "See you in 2027",
        "Order 4100 2231",
        "Order 4100 2231 0098",
        "Tracking number 420123456789",
        "Call 415-555-0123",
        "Call 4155550123",
        "Ring +49 151 2345 6789",
        "Ruf an: +4915123456789",
        "The card ending in 4242",
        "Your card was charged 45000",
        "The card 4242 4242 4242 4241",
        "Last four of the SSN: 4399",
        "It is 5100 2231 0098.",
        "Due 2027-01-15",
        "It ran at 1767225600000",
        "The host is 10.20.30.40",
        "Open http://localhost:8080",
        "See https://example.org/docs/Page2",
        "Merged as 9f3b2c1d",
        "Upgrade to v1.24.3",
        "pip install sk-learn",
        "Set OPENAI_API_KEY",
        "API_KEY=your-key-here",
        "OPENAI_API_KEY=sk-xxxxxxxx",
        "Status: DONE",
    ] {
        for growth in [Possible, Unlikely] {
            assert_eq!(scanner().unfinished(text, growth), None, "{text}");
        }
    }
}

#[test]
fn a_kind_that_is_not_wanted_is_left_alone() {
    let scanner = Scanner::new(&|kind| kind == Kind::Email);
    for text in ["Card 4242 4242 4242 424", "SSN 536-90-439", "PESEL 4405140", "TOKEN=aB3dE5g"] {
        assert_eq!(scanner.unfinished(text, Expected), None, "{text}");
    }
}
