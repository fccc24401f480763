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
    let mut command =
        home.command(&["run", "--no-contain", "--agent=scout", "--", "sh", "-c", script]);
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
fn the_exit_code_is_the_commands() {
    let output = Home::new().command(&["run", "--", "sh", "-c", "exit 7"]).output().unwrap();
    assert_eq!(output.status.code(), Some(7));
}

#[test]
fn nothing_starts_with_broken_rules_and_a_missing_command_is_127() {
    let home = Home::new();
    let missing = home.command(&["run", "--", "./missing"]).output().unwrap();
    assert_eq!(missing.status.code(), Some(127));
    home.write("state/rules.toml", "no_such_key = 1");
    let said = fails(&mut home.command(&["run", "--", "touch", "ran"]));
    assert!(said.contains("no_such_key") && said.matches("error").count() == 1, "{said}");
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
        let args = ["run", "--no-contain", "--rules=rules.toml", "--agent", agent, "--", "env"];
        command_in(proxy.dir.path(), &args)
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

#[tokio::test]
async fn the_rule_file_or_a_flag_turns_containment_off_and_everyone_is_told() {
    let rules = "agent.admin = { sandboxed = true, contain = false }\nagent.lead.sandboxed = true";
    let proxy = Proxy::start(rules).await;
    for (agent, flags) in [("admin", &[][..]), ("lead", &["--no-contain"])] {
        let args = [&["run", "--agent", agent], flags, &["--", "/bin/cat", "state/admin.token"]];
        let (code, said) = proxy.command(&args.concat()).await;
        assert!(code == Some(0) && said.contains("NOT contained"), "{said}");

        let status = proxy.printed_by(&["status"]).await;
        let line = status.lines().find(|line| line.starts_with(agent)).unwrap();
        assert!(line.contains("sandboxed, not contained"), "{status}");
        let report = proxy.printed_by(&["doctor"]).await;
        assert!(report.contains(&format!("note: {agent} is not contained")), "{report}");
    }
}

#[tokio::test]
async fn a_sandboxed_agent_is_contained_or_else_refused() {
    let proxy = Proxy::start("agent.scout.sandboxed = true").await;
    let (code, said) =
        proxy.command(&["run", "--agent=scout", "--", "/bin/sh", "-c", ":>ran"]).await;
    let has_run = proxy.dir.path().join("ran").exists();
    let (expected, words) =
        if has_run { (0, "contained and sandboxed") } else { (1, "set `contain = false`") };
    assert!(code == Some(expected) && said.contains(words), "{said}");
    assert_eq!(proxy.printed_by(&["status"]).await.contains("sandboxed, contained"), has_run);
}

#[tokio::test]
async fn an_operators_command_fails_in_an_agent_just_when_it_is_contained_and_says_why() {
    let proxy = Proxy::start("").await;
    fs::write(proxy.state("rules.toml"), "").unwrap();
    for line in ["status", "doctor", "resume", "approvals", "console", "log", "check", "try Hi"] {
        let mut args = vec!["run", "--agent=lead", "--", env!("CARGO_BIN_EXE_outwarden")];
        args.extend(line.split(' '));
        let (code, said) = proxy.command(&args).await;
        let is_contained = !said.contains("NOT contained");
        assert_eq!(code, Some(is_contained.into()), "{line}: {said}");
        assert_eq!(said.contains("no operator's powers"), is_contained, "{line}: {said}");
    }
}
