//! Exact values, patterns and the allow list.

use serde_json::{from_value, json};

use super::{AllowList, Credential, Kind, Patterns, Secrets, Setup};
use crate::pii::patterns::MAX_MATCHES;

fn with_pattern(pattern: &str) -> Setup {
    Setup { patterns: from_value(json!([pattern])).unwrap(), ..Setup::default() }
}

#[test]
fn exact_values_are_found_in_any_encoding() {
    let values = ["open sesame/é", "100%25 mine", "mine alone", "short"];
    let setup = Setup {
        secrets: Secrets::new(values.map(String::from)),
        credentials: ["42:of-this-request", "tiny"].map(|value| Credential(value.into())).into(),
        ..Setup::default()
    };
    setup.finds(
        Kind::Secret,
        &[
            "x«open sesame/é»x",
            "?q=«open%20sesame%2f%C3%A9»&r=«open+sesame%2F%C3%A9»",
            "\u{200b}«open ses\u{200b}ame/é»\u{200b}",
            "«100%25 mine alone»",
            "/bot«42:of-this-request»/ /bot«42%3Aof-this-request»/",
            "short and tiny",
        ],
    );
    assert_eq!(format!("{:?}", setup.secrets), "Secrets(..)");
}

#[test]
fn patterns_match_what_is_read() {
    with_pattern("EMP-[0-9]{4}").finds(Kind::Custom, &["«EMP-1234», «EMP-１２３４», EMP-12"]);
    with_pattern(r"\b[A-Z]{8}\b").finds(Kind::Custom, &["code «ABCDEFGH»"]);
}

#[test]
fn overlapping_values_make_one_hit_of_the_graver_kind() {
    with_pattern("1111 exp").finds(Kind::Custom, &["«4111 1111 1111 1111 exp» 12/28"]);
}

#[test]
fn the_text_after_too_many_matches_is_one_hit() {
    let text = "ab ".repeat(MAX_MATCHES + 9);
    let hits = with_pattern("ab").scan(&text);
    assert_eq!(hits.len(), MAX_MATCHES + 1);
    assert_eq!(hits[MAX_MATCHES].range, 3 * MAX_MATCHES..text.len());
}

#[test]
fn bad_patterns_are_refused_in_one_line() {
    for (pattern, problem) in [
        ("(a", r#""(a" is not a regular expression: unclosed group"#),
        ("a*", r#""a*" can match an empty text"#),
        (r"\b", r#""\\b" can match an empty text"#),
        (r"\w{999}", r#""\\w{999}" is too large: repeat less, or write [A-Za-z0-9_] for \w"#),
    ] {
        assert_eq!(from_value::<Patterns>(json!([pattern])).unwrap_err().to_string(), problem);
    }
}

#[test]
fn allowed_values_are_never_hits() {
    let allow = json!([4111111111111111_u64, "de89 3704 *", "*@Example.com", "+1 212 555 0187"]);
    Setup { allow: from_value(allow).unwrap(), ..Setup::default() }.finds(
        Kind::Email,
        &[
            "4111-1111-1111-1111, ４１１１１１１１１１１１１１１１, DE89370400440532013000",
            "+1 (212) 555-0187, ann@example.COM",
            "«ann@ex-ample.com» «ann@example.com.example.org»",
        ],
    );
    for entry in [json!("*"), json!(""), json!(true)] {
        assert!(from_value::<AllowList>(json!([entry])).is_err(), "{entry}");
    }
}
