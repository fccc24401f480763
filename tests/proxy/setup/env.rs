use super::*;

const AWKWARD: &str = r#"a b'c"d\e$HOME%h<&"#;

fn printed(home: &Home, port: u16, format: &str) -> String {
    let listen = format!("0.0.0.0:{port}");
    let args = ["env", "--agent", "scout", "--listen", &listen, "--format", format];
    succeeds(home.command(&args).env("OUTWARDEN_TOKEN", AWKWARD))
}

#[test]
fn a_shell_reads_back_what_was_meant_before_any_server_has_run() {
    let (home, (_kept, port)) = (Home::new(), unserved());
    let script = printed(&home, port, "shell") + "env";
    let set = variables(&succeeds(Command::new("sh").args(["-c", &script])));
    assert_eq!(set["OUTWARDEN_TOKEN"], AWKWARD);
    let url = format!("http://scout:a%20b%27c%22d%5Ce%24HOME%25h%3C%26@127.0.0.1:{port}");
    assert_eq!(set["https_proxy"], url);
    assert!(Path::new(&set["SSL_CERT_FILE"]).is_file());
}

#[test]
fn each_format_has_its_own_quoting() {
    let (home, (_kept, port)) = (Home::new(), unserved());
    for (format, line) in [
        ("fish", r#"set -gx OUTWARDEN_TOKEN 'a b\'c"d\\e$HOME%h<&'"#),
        ("dotenv", r#"OUTWARDEN_TOKEN="a b'c\"d\\e$HOME%h<&""#),
        ("systemd", r#"Environment="OUTWARDEN_TOKEN=a b'c\"d\\e$HOME%%h<&""#),
        ("launchd", r#"<string>a b'c"d\e$HOME%h&lt;&amp;</string>"#),
    ] {
        let printed = printed(&home, port, format);
        assert!(printed.contains(line), "{printed}");
    }
}

#[tokio::test]
async fn it_finds_the_running_server_and_the_token_in_the_rules() {
    let proxy = Proxy::start(TOKENS).await;
    let env =
        |agent| command_in(proxy.dir.path(), &["env", "--rules=rules.toml", "--agent", agent]);
    let url = format!("HTTPS_PROXY=http://scout:scout-secret@{}\n", proxy.listen);
    assert!(succeeds(&mut env("scout")).contains(&url));
    assert!(fails(&mut env("stranger")).contains("OUTWARDEN_TOKEN"));
    assert!(fails(&mut env("two words")).contains("letters, digits"));
}
