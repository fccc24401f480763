use super::*;

const AWKWARD: &str = r#"a b'c"d\e$HOME%h<&"#;

fn printed(home: &Home, format: &str) -> String {
    let args = ["env", "--agent", "scout", "--listen", "0.0.0.0:9", "--format", format];
    succeeds(home.command(&args).env("OUTWARDEN_TOKEN", AWKWARD))
}

#[test]
fn a_shell_reads_back_what_was_meant_before_any_server_has_run() {
    let home = Home::new();
    let script = printed(&home, "shell") + "env";
    let set = variables(&succeeds(Command::new("sh").args(["-c", &script])));
    assert_eq!(set["OUTWARDEN_TOKEN"], AWKWARD);
    assert_eq!(set["https_proxy"], "http://scout:a%20b%27c%22d%5Ce%24HOME%25h%3C%26@127.0.0.1:9");
    assert!(Path::new(&set["SSL_CERT_FILE"]).is_file());
}

#[test]
fn each_format_has_its_own_quoting() {
    let home = Home::new();
    for (format, line) in [
        ("fish", r#"set -gx OUTWARDEN_TOKEN 'a b\'c"d\\e$HOME%h<&'"#),
        ("dotenv", r#"OUTWARDEN_TOKEN="a b'c\"d\\e$HOME%h<&""#),
        ("systemd", r#"Environment="OUTWARDEN_TOKEN=a b'c\"d\\e$HOME%%h<&""#),
        ("launchd", r#"<string>a b'c"d\e$HOME%h&lt;&amp;</string>"#),
    ] {
        let printed = printed(&home, format);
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
