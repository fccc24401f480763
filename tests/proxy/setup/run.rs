use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::net::TcpStream;

use super::*;

/// An agent that runs until its input is closed, and the server that it was given.
fn waiting_agent(home: &Home) -> (Child, String) {
    let mut command = home.command(&["run", "--", "sh", "-c", "echo $NO_PROXY; exec cat"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let server = BufReader::new(child.stdout.as_mut().unwrap()).lines().next();
    (child, server.expect("it starts").unwrap())
}

#[test]
fn it_hosts_a_server_for_as_long_as_the_command_runs() {
    let home = Home::new();
    let script = "env; cp state/server.json seen.json; exit 7";
    let mut command = home.command(&["run", "--agent", "scout", "--", "sh", "-c", script]);
    let output = command.env("no_proxy", "localhost").output().unwrap();
    assert_eq!(output.status.code(), Some(7));
    assert_eq!(String::from_utf8(output.stderr).unwrap().lines().count(), 1);
    assert!(!home.path("state/server.json").exists());

    let seen: outwarden_server::Addresses = serde_json::from_str(&home.read("seen.json")).unwrap();
    let set = variables(&String::from_utf8(output.stdout).unwrap());
    for name in ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"] {
        assert_eq!(set[name], format!("http://scout:x@{}", seen.listen));
    }
    assert_eq!(set["no_proxy"], seen.listen.to_string());
    assert_eq!(set["OUTWARDEN_SERVER"], format!("http://{}", seen.listen));
    assert!(home.read(&set["SSL_CERT_FILE"]).ends_with(&home.read(&set["NODE_EXTRA_CA_CERTS"])));
}

#[test]
fn a_port_that_is_taken_gives_way_to_a_free_one() {
    let (home, holder) = (Home::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let taken = holder.local_addr().unwrap().to_string();
    let args = ["run", "--listen", &taken, "--admin", &taken, "--", "env"];
    assert_ne!(variables(&succeeds(&mut home.command(&args)))["NO_PROXY"], taken);
}

#[test]
fn a_signal_reaches_the_command() {
    let home = Home::new();
    let (mut agent, _) = waiting_agent(&home);
    let _kept_open = agent.stdin.take();
    kill_process(Pid::from_child(&agent), Signal::TERM).unwrap();
    assert_eq!(agent.wait().unwrap().code(), Some(143));
}

#[test]
fn nothing_starts_with_broken_rules_and_a_missing_command_is_127() {
    let home = Home::new();
    let missing = home.command(&["run", "--", "./missing"]).output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
    home.write("state/rules.toml", "no_such_key = 1");
    assert!(fails(&mut home.command(&["run", "--", "touch", "ran"])).contains("no_such_key"));
    assert!(!home.path("ran").exists());
}

#[tokio::test]
async fn a_hosted_server_lasts_until_its_guest_is_done() {
    let home = Home::new();
    let (mut host, server) = waiting_agent(&home);
    let (mut guest, same_server) = waiting_agent(&home);
    assert_eq!(server, same_server);

    drop(host.stdin.take());
    let mut said = BufReader::new(host.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("waiting for the other agents")));
    let reply = call(TcpStream::connect(&server).await.unwrap(), get("/outwarden/v1/whoami")).await;
    assert_eq!(reply.status, 200);
    assert!(guest.wait().unwrap().success() && host.wait().unwrap().success());
}

#[tokio::test]
async fn an_agent_gets_its_own_token_and_no_other() {
    let proxy = Proxy::start(TOKENS).await;
    let run = |agent| {
        command_in(proxy.dir.path(), &["run", "--rules=rules.toml", "--agent", agent, "--", "env"])
    };
    let listing = succeeds(run("scout").env("CLERK_TOKEN", "clerk-secret"));
    let url = format!("http://scout:scout-secret@{}", proxy.listen);
    assert_eq!(variables(&listing)["HTTPS_PROXY"], url);
    assert!(!listing.contains("clerk-secret"));
    assert!(fails(&mut run("stranger")).contains("does not let `stranger` in"));
}

#[tokio::test]
async fn the_server_is_told_the_runtime() {
    let proxy = Proxy::start("[agent.scout]").await;
    let args = ["run", "--agent", "scout", "--runtime", "hermes", "--", "env"];
    let set = variables(&succeeds(&mut command_in(proxy.dir.path(), &args)));
    assert_eq!(set["TELEGRAM_PROXY"], set["HTTPS_PROXY"]);

    let (mut request, token) = (get("/v1/status"), fs::read_to_string(proxy.state("admin.token")));
    let bearer = format!("Bearer {}", token.unwrap());
    request.headers_mut().insert("authorization", bearer.parse().unwrap());
    let status = proxy.call_admin(request).await.json();
    let scout = status["agents"].as_array().unwrap().iter().find(|agent| agent["name"] == "scout");
    assert_eq!(scout.unwrap()["runtime"], json!("hermes"));
}

#[tokio::test]
async fn the_agent_is_named_after_the_runtime_or_the_command() {
    let (proxy, programs) = (Proxy::start("").await, Home::new());
    for (line, name) in [
        ("openclaw gateway run", "openclaw"),
        ("claude -p codex", "claude-code"),
        ("npx -y @openai/codex@latest exec", "codex"),
        ("node -r preload /lib/node_modules/openclaw/dist/index.js", "openclaw"),
        ("node /lib/node_modules/@anthropic-ai/claude-code/cli.js", "claude-code"),
        ("python3.12 -u -m hermes_cli.main gateway", "hermes"),
        ("uvx --from hermes-agent[all]==1.0 hermes", "hermes"),
        ("uv run --with httpx zeroclaw", "zeroclaw"),
        ("python /home/hermes/digest.py openclaw", "digest"),
        ("python -c codex", "python"),
    ] {
        let words: Vec<_> = line.split(' ').collect();
        let mut command = command_in(proxy.dir.path(), &["run", "--"]);
        // None of these exists there, but the name is announced first.
        let said = fails(command.args(words).env("PATH", programs.path("")));
        assert!(said.contains(&format!("guarding `{name}`")), "{line}: {said}");
    }
}
