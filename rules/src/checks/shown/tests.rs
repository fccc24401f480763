use super::command_line::PLACES;
use super::{SHOWN_CHARS, shown};
use crate::RuleFile;
use crate::pii::Secrets;

fn show(text: &str) -> String {
    let rules = RuleFile::parse("pii = { secret = 'off', credit_card = 'off' }").unwrap();
    shown(text, &rules.policy("a").pii, &Secrets::new(["the operator's own".to_owned()]))
}

#[test]
fn an_ordinary_command_is_shown_as_it_was_written() {
    for command in [
        "cargo test -p parser --features=fast -- --nocapture 2>&1 | tail -20",
        "mkdir -p build && rm -rf build/tmp; git push -u origin main",
        "git commit -m \"Refresh the token before it expires, and don't log the key\"",
        "grep -rn 'password' src/auth/session.rs",
        "pytest tests/test_auth.py::test_login -q",
        "echo héllo > out.txt",
        "cat src/Auth0ProviderWithHistory.tsx target/x86_64-unknown-linux-gnu/k8s-i18n-v2",
        "git commit -m 'Mend the login page' && gh auth status 2>&1",
        "echo $((1<<n))\nrm -rf build",
        "curl -s https://example.org/docs/page.html",
        "const r = await tools.exec_command({cmd: \"ls -la\"}); text(r.output);",
    ] {
        assert_eq!(show(command), command);
    }
}

#[test]
fn a_secret_is_masked_wherever_it_stands_and_the_rest_is_kept() {
    for (command, kept) in [
        ("curl -H 'Authorization: Bearer hunter2' https://a.example/v1", "https://a.example/v1"),
        ("curl -H \"X-Custom: one hunter2\" a.example", "X-Custom"),
        ("curl --header=Authorization:hunter2 a.example", "a.example"),
        ("curl -H'Authorization: Basic hunter2' a.example", "a.example"),
        ("wget --header='Cookie: a=b; c=hunter2' a.example", "a.example"),
        ("git clone https://hunter2@a.example/r.git", "a.example/r.git"),
        ("psql postgres://me:hunter2@db/shop", "/shop"),
        ("curl 'https://a.example/p?x=1&s=hunter2#hunter2' -v", "https://a.example/p?"),
        ("curl https://a.example/p?hunter2&s=hunter2", "https://a.example/p?"),
        ("curl localhost:3000/p?s=hunter2", "localhost:3000/p?"),
        ("git clone https://me:one/hunter2@a.example/r", "a.example/r"),
        ("curl -sSu me:hunter2 -sH 'X-Id: hunter2' a.example", "a.example"),
        ("htpasswd -b users me hunter2", "htpasswd"),
        ("DB+=hunter2 make", "make"),
        ("DB=hunter2 make deploy", "make deploy"),
        ("export A=\"one hunter2\" && ./run", "./run"),
        ("docker run --env=DB=hunter2 -e DB=hunter2 app", " app"),
        ("tool --password hunter2 --verbose", "--verbose"),
        ("tool --api-key='one hunter2' go", " go"),
        ("tool --token \\\n  hunter2 go", " go"),
        ("aws configure set aws_secret_access_key hunter2", "aws configure set"),
        ("echo hunter2 | docker login --password-stdin", "docker login"),
        ("echo hunter2 | sudo -S ls", "sudo -S ls"),
        ("sudo -S ls <<< hunter2", "sudo -S ls"),
        ("cat > .netrc <<'EOF'\nlogin me hunter2\nEOF\nls", "EOF\nls"),
        ("curl -d '{\"user\": \"me\", \"password\": \"one hunter2\"}' a.example", "a.example"),
        ("curl -d \"{\\\"token\\\":\\\"hunter2\\\"}\" a.example", "a.example"),
        ("ssh box \"mysql -phunter2 shop\"", "shop"),
        ("psql -c \"ALTER USER me PASSWORD 'hunter2'\"", "ALTER USER"),
        ("api_key = 'hunter2'\nprint(1)", "print(1)"),
        ("run([\"tool\", \"--password\", \"hunter2\"])", "tool"),
        ("tools.exec_command({cmd: \"curl -H \\\"X-Id: hunter2\\\" a.example\"})", "a.example"),
        ("tool --password 'hunter2", "tool"),
        ("git config user.password hunter2", "user.password"),
        ("echo hunter2 >> .env.local", ".env.local"),
        ("deploy Zq7Lm2Xv9R-hunter2_t4Kp8W now", " now"),
        ("curl a.example/hook/3f2b8c1e-7a4d-hunter2-b1c2", "a.example/hook/"),
        ("cat <<1 <<END-X\nhunter2\n1\nhunter2\nEND-X\nrm -r a", "rm -r a"),
        ("patch(`*** Begin Patch\n+hunter2\n*** End Patch`); run(a)", "run(a)"),
        ("deploy hunter2hunter2hunter2hunter2 now", " now"),
    ] {
        let shown = show(command);
        assert!(!shown.contains("hunter2") && shown.contains(kept), "{shown}");
    }
}

#[test]
fn each_listed_place_is_masked() {
    let named = PLACES.names.iter().map(|name| format!("tool --my-{name} "));
    let options = PLACES.options.iter().flat_map(|(program, options)| {
        options.iter().flat_map(move |it| ["", " "].map(|gap| format!("/bin/{program} {it}{gap}")))
    });
    let labels = PLACES.labels.iter().map(|label| format!("tool {label} "));
    for file in &PLACES.files {
        assert_eq!(show(&format!("echo word > {file}")), format!("echo ‹redacted› > {file}"));
    }
    for start in named.chain(labels).chain(options) {
        assert_eq!(show(&format!("{start}hunter2 x")), format!("{start}‹redacted› x"));
    }
}

#[test]
fn personal_data_and_known_secrets_are_masked_whichever_rules_are_on() {
    for (text, expected) in [
        ("pay 4242 4242 4242 4242 now", "pay ‹redacted› now"),
        ("/scans/4242424242424242.pdf", "/scans/‹redacted›.pdf"),
        ("/mail/ann@example.org/inbox", "/mail/‹redacted›/inbox"),
        ("say the operator's own", "say ‹redacted›"),
        ("use sk-Zq7Lm2Xv9Rt4-Kp8Wn3Yb6Hd1", "use ‹redacted›"),
    ] {
        assert_eq!(show(text), expected);
    }
}

#[test]
fn what_a_terminal_or_a_browser_would_obey_is_escaped() {
    assert_eq!(show("a\u{1b}[2J\u{9b}\u{202e}\rb\nc"), "a\\u{1b}[2J\\u{9b}\\u{202e}\\rb\nc");
}

#[test]
fn any_text_is_shown_short() {
    for piece in ["é ", "'\"", "\"\\", "a=", "\\é", "<<A\n", "x"] {
        assert!(show(&piece.repeat(100_000)).chars().count() <= SHOWN_CHARS + 1);
    }
    let late = format!("A={} 4242 4242 4242 4242", "x".repeat(4080));
    assert_eq!(show(&late), "A=‹redacted›…");
}
