//! One server for a team: finding it from another state folder, and keeping to its rules.

use serde_json::{Value, json};

use super::*;

const TEAM: &str = "agent.dev.sandboxed = true\n[agent.writer]\n";

/// `run` and `env`, each so that it lists the agent's variables.
fn both(home: &Home, flags: &[&str]) -> [Command; 2] {
    let run = [&["run", "--no-contain"], flags, &["--", "env"]].concat();
    [home.command(&run), home.command(&[&["env", "--format=dotenv"], flags].concat())]
}

fn run_beside(proxy: &Proxy, flags: &[&str]) -> Command {
    command_in(proxy.dir.path(), &[&["run", "--no-contain"], flags, &["--", "env"]].concat())
}

fn url(proxy: &Proxy) -> String {
    format!("http://{}", proxy.listen)
}

#[tokio::test]
async fn another_state_folder_gets_the_servers_ca_and_signs_in_with_its_token() {
    let (proxy, _channels) = start(TOKENS).await;
    let home = Home::new();
    succeeds(&mut home.command(&["ca"]));
    let own_ca = home.read("state/ca.pem");
    for mut command in both(&home, &["--agent=scout", "--server", &url(&proxy)]) {
        assert!(fails(command.env("OUTWARDEN_TOKEN", "wrong")).contains("OUTWARDEN_TOKEN"));
        let set = variables(&succeeds(command.env("OUTWARDEN_TOKEN", "scout-secret")));
        assert_eq!(set["HTTPS_PROXY"], format!("http://scout:scout-secret@{}", proxy.listen));

        let ca = Path::new(&set["NODE_EXTRA_CA_CERTS"]);
        assert!(ca.starts_with(home.path("state").canonicalize().unwrap()), "{}", ca.display());
        assert!(home.read(&set["SSL_CERT_FILE"]).ends_with(&fs::read_to_string(ca).unwrap()));
        let tunnel = connect(&proxy, "api.telegram.org:443", Some("scout:scout-secret")).await;
        tls(tunnel.unwrap(), "api.telegram.org", ca, "http/1.1").await.unwrap();
    }
    assert_eq!(home.read("state/ca.pem"), own_ca);
    assert!(!home.path("state/server.log").exists(), "a server was started");
}

#[tokio::test]
async fn a_variable_names_the_server_too() {
    let (proxy, home) = (Proxy::start(TEAM).await, Home::new());
    for mut command in both(&home, &["--agent=dev"]) {
        let set = variables(&succeeds(command.env("OUTWARDEN_SERVER", url(&proxy))));
        assert_eq!(set["HTTPS_PROXY"], format!("http://dev:x@{}", proxy.listen));
    }
    let script = r#"cat "$NODE_EXTRA_CA_CERTS""#;
    let mut command = home.command(&["run", "--agent=writer", "--", "sh", "-c", script]);
    let ca = succeeds(command.env("OUTWARDEN_SERVER", url(&proxy)));
    assert_eq!(ca, fs::read_to_string(proxy.state("ca.pem")).unwrap());
}

#[tokio::test]
async fn the_tokens_of_ones_own_rule_file_go_to_no_other_server() {
    let (proxy, home) = (Proxy::start(TOKENS).await, Home::new());
    home.write("state/rules.toml", TOKENS);
    for mut command in both(&home, &["--agent=scout", "--server", &url(&proxy)]) {
        assert!(fails(&mut command).contains("does not let `scout` in"));
    }
}

#[tokio::test]
async fn a_wrong_server_is_named_with_the_remedy() {
    let (proxy, home, (_kept, port)) = (Proxy::start("").await, Home::new(), unserved());
    for (server, words) in [
        (format!("http://127.0.0.1:{port}"), "no Outwarden answers at 127.0.0.1"),
        (format!("http://{}", proxy.admin), "the proxy's port"),
        (format!("http://dev:made-up@{}", proxy.listen), "must be http://HOST:PORT"),
        (format!("{}/telegram", url(&proxy)), "must be http://HOST:PORT"),
    ] {
        for mut command in both(&home, &["--agent=dev", "--server", &server]) {
            let said = fails(&mut command);
            assert!(said.contains(words) && !said.contains("made-up"), "{server}: {said}");
        }
    }
}

#[tokio::test]
async fn no_private_server_starts_beside_another_users() {
    for rules in [TEAM, TOKENS] {
        let (proxy, home) = (Proxy::start(rules).await, Home::new());
        for mut command in both(&home, &["--agent=dev", "--listen", &proxy.listen.to_string()]) {
            let said = fails(&mut command);
            assert!(said.contains(&format!("--server {}", url(&proxy))), "{said}");
            assert_eq!(said.lines().count(), 1, "{said}");
        }
        assert!(!home.path("state/server.json").exists());
    }
}

#[tokio::test]
async fn a_rule_file_that_is_not_the_servers_is_refused() {
    let (proxy, home) = (Proxy::start(TEAM).await, Home::new());
    home.write("copy.toml", &TEAM.replace('\n', "\r\n"));
    home.write("other.toml", "[agent.dev]\n[agent.mine]");
    let rules = |name| format!("--rules={}", home.path(name).display());
    succeeds(&mut run_beside(&proxy, &["--agent=dev", "--rules=./rules.toml"]));
    succeeds(&mut run_beside(&proxy, &["--agent=dev", &rules("copy.toml")]));
    for agent in ["--agent=dev", "--agent=mine"] {
        let said = fails(&mut run_beside(&proxy, &[agent, &rules("other.toml")]));
        assert!(said.contains("has other rules than"), "{said}");
    }
    let [mut run, _] =
        both(&home, &["--agent=dev", "--rules=other.toml", "--server", &url(&proxy)]);
    assert!(fails(&mut run).contains("has other rules than other.toml"));
}

#[tokio::test]
async fn a_name_in_another_letter_case_is_the_same_agent() {
    let test = "[[test]]\nname = 'no shell'\nagent = 'DEV'\ntool = 'exec'\nexpect = 'block'";
    let (proxy, channels) = start(&format!("{TEAM}{test}")).await;
    let (home, (_kept, port)) = (Home::new(), unserved());
    let later = format!("--listen=127.0.0.1:{port}");
    home.write("state/rules.toml", TEAM);
    let [_, before_any_server] = both(&home, &["--agent=Dev", &later]);
    let [run, env] = both(&home, &["--agent=Dev", "--server", &url(&proxy)]);
    for mut command in [run, env, before_any_server] {
        assert_eq!(variables(&succeeds(&mut command))["OUTWARDEN_AGENT"], "dev");
    }

    assert_eq!(proxy.command(&["check", "rules.toml"]).await.0, Some(0));
    let tried =
        proxy.printed_by(&["try", "--rules=rules.toml", "--agent=Dev", "--tool=exec"]).await;
    assert!(tried.starts_with("block"), "{tried}");

    let says = async |text| proxy.call(send("dEv", "telegram", GROUP, text)).await;
    let halted = proxy.printed_by(&["halt", "--agent=Dev"]).await;
    assert!(halted.starts_with("dev was halted") && !halted.contains("Check the name"), "{halted}");
    assert_eq!(says("One").await.rule(), Some("halt"));
    assert!(proxy.printed_by(&["log", "--agent=Dev"]).await.contains("block halt"));
    assert_eq!(proxy.printed_by(&["resume", "--agent=DEV"]).await, "No agent is halted\n");
    says("Two").await;
    assert_eq!(channels.shown(), ["Two"]);
}

#[tokio::test]
async fn an_unlisted_name_is_refused_where_it_would_leave_a_sandbox() {
    let proxy = Proxy::start(TEAM).await;
    for (flags, words) in [
        (&["--agent=devv"][..], "did you mean `dev`?"),
        (&["--agent=Writre"], "did you mean `writer`?"),
        (&["--agent=default"], "use one of `dev`, `writer`"),
        (&[], "do not list `env`"),
    ] {
        let said = fails(&mut run_beside(&proxy, flags));
        assert!(said.contains(words) && said.contains("[agent.default]"), "{said}");
    }
    let (code, said) = proxy.command(&["env", "--agent=devv"]).await;
    assert!(code == Some(0) && said.contains("did you mean `dev`?"), "{said}");

    for rules in [&format!("{TEAM}[agent.default]"), "[agent.dev]"] {
        succeeds(&mut run_beside(&Proxy::start(rules).await, &["--agent=devv"]));
    }
}

#[tokio::test]
async fn the_setup_says_what_to_protect_and_holds_no_secret() {
    let (home, model) = (Home::new(), Mock::answering(json!({})).await);
    home.write("lead.token", "lead-secret");
    home.write("keys/bot", "123456:made-up-token-of-the-bot");
    let rules = "server.auth = 'tokens'
        agent.scout = { token_env = 'SCOUT_TOKEN', sandboxed = true, allow_ports = [3000] }
        [agent.lead]
        token_file = 'lead.token'
        secrets.BOT = { file = 'keys/bot', upstream = 'Telegram' }\n";
    home.write("rules.toml", &format!("{rules}{}", model.serving("ollama")));
    let folder = home.path("").canonicalize().unwrap();
    let proxy = Proxy::start_in(home.0).await;
    assert_eq!(proxy.call(get("/@scout/outwarden/v1/setup")).await.status, 401);

    let reply = proxy.call(get("/@scout:scout-secret/outwarden/v1/setup")).await;
    let admin_token = fs::read_to_string(proxy.state("admin.token")).unwrap();
    for secret in ["-secret", "made-up-token", "PRIVATE KEY", admin_token.trim()] {
        assert!(!reply.text().contains(secret), "{secret}");
    }
    let setup = reply.json();
    for (at, expected) in [
        ("/sandboxed", json!(true)),
        ("/contain", json!(true)),
        ("/allow_ports", json!([3000])),
        ("/unlisted", Value::Null),
        ("/ca", json!(fs::read_to_string(proxy.state("ca.pem")).unwrap())),
        ("/secret_variables", json!(["SCOUT_TOKEN"])),
        ("/host/state_dir", json!(folder.join("state"))),
        ("/host/rules", json!(folder.join("rules.toml"))),
        ("/host/secret_files", json!([folder.join("keys/bot"), folder.join("lead.token")])),
    ] {
        assert_eq!(setup.pointer(at), Some(&expected), "{at}");
    }
    let guarded = setup["guarded_ports"].as_array().unwrap();
    assert!([proxy.admin, model.address].iter().all(|it| guarded.contains(&json!(it.port()))));
    assert!(proxy.printed_by(&["doctor"]).await.contains("scout is listed, but has not called"));
}
