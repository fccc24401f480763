//! APIs that the rule file describes.

use std::fs;

use serde_json::json;

use crate::support::*;

const SENDS: &str = r#"
dialect = "http"
sends = [
    { path = "/repos/*/*/issues/*/comments", text = "/body", id = "/id" },
    { method = "put", path = "/emails", recipient = ["/to", "/cc"], text = "/text" },
]
"#;

async fn described() -> (Proxy, Mock) {
    let mock = Mock::answering(json!({"id": 7_654_321})).await;
    let rules = ["api", "twin"].map(|name| mock.serving(name) + SENDS).concat();
    (Proxy::start(&rules).await, mock)
}

async fn comment(proxy: &Proxy, base: &str, issue: u32, text: &str) -> Reply {
    let target = format!("{base}/repos/acme/app/issues/{issue}/comments");
    proxy.call(post(&target, &json!({"body": text}))).await
}

#[tokio::test]
async fn a_copy_is_refused_and_all_else_passes() {
    let (proxy, mock) = described().await;
    assert_eq!(comment(&proxy, "/@a/api", 1, "Fixed.").await.json()["id"], 7_654_321);

    let copy = comment(&proxy, "/@b/api", 1, "Fixed.").await;
    assert_eq!((copy.status.as_u16(), copy.rule()), (400, Some("duplicate")));
    assert_eq!(copy.json()["error"], "proxy_refused");

    assert_eq!(comment(&proxy, "/@b/api", 1, "Released.").await.rule(), None);
    assert_eq!(comment(&proxy, "/@b/api", 2, "Fixed.").await.rule(), None);
    assert_eq!(comment(&proxy, "/@b/twin", 1, "Fixed.").await.rule(), None);
    for _ in 0..2 {
        assert_eq!(proxy.call(post("/api/markdown", &json!({"body": "a"}))).await.rule(), None);
    }
    assert_eq!(mock.received().len(), 6);
}

#[tokio::test]
async fn content_rules_apply() {
    let (proxy, mock) = described().await;
    let refusal = comment(&proxy, "/api", 1, &format!("The card is {CARD}")).await;
    assert_eq!(refusal.rule(), Some("pii.credit_card"));
    assert!(mock.received().is_empty());
}

#[tokio::test]
async fn recipients_match_in_any_order_and_stay_out_of_the_log() {
    let (proxy, _mock) = described().await;
    for (to, cc, rule) in [
        ("ann@a.example", "bo@a.example", None),
        ("Bo@a.example", "ann@a.example", Some("duplicate")),
    ] {
        let mut email = post("/api/emails", &json!({"to": [to], "cc": cc, "text": "Hello"}));
        *email.method_mut() = http::Method::PUT;
        assert_eq!(proxy.call(email).await.rule(), rule);
    }
    eventually("both are on record", async || proxy.audit().len() == 2).await;
    let written = format!("{:?} {}", proxy.audit(), proxy.output());
    assert!(!written.contains("a.example"), "{written}");
}

#[test]
fn check_explains_a_faulty_description() {
    let sending = |send| format!("dialect = 'http'\nsends = [{{ {send} }}]");
    for (table, remedy) in [
        ("dialect = 'http'".to_owned(), "needs `sends`"),
        ("dialect = 'mcp'\nsends = [{ path = '/a' }]".to_owned(), r#"dialect = "http""#),
        (sending("path = '/a', text = ['/b', 'body']"), r#"write "/body""#),
        (sending("path = '/a', id = 'data.id'"), r#"write "/data/id""#),
        (sending("path = 'a'"), "starts with a slash"),
        (sending("path = '/a/**'"), "one `*`"),
        (sending("path = '/a', method = 'PSOT'"), "PATCH"),
    ] {
        let dir = tempfile::tempdir().unwrap();
        let rules = format!("[upstream.api]\nurl = 'http://127.0.0.1:1'\n{table}");
        fs::write(dir.path().join("my.toml"), rules).unwrap();
        let output = outwarden(dir.path()).args(["check", "my.toml"]).output().unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(1), "{report}");
        assert!(report.contains("my.toml:") && report.contains(remedy), "{report}");
    }
}
