//! Claims, through the agent API and through `outwarden claim`, and who may report inbound.

use std::fs;
use std::process::Stdio;

use bytes::Bytes;
use futures_util::future::join_all;
use http::{Method, Request};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::task::JoinHandle;

use crate::support::*;

fn claim(agent: &str, topic: &str) -> Request<Bytes> {
    post(&format!("/@{agent}/outwarden/v1/claims/{topic}"), &json!({}))
}

fn release(agent: &str, topic: &str) -> Request<Bytes> {
    let mut request = claim(agent, topic);
    *request.method_mut() = Method::DELETE;
    request
}

fn with_body(body: &str, request: Request<Bytes>) -> Request<Bytes> {
    request.map(|_| body.to_owned().into())
}

/// Waits until a claim's record names `agent`, which is the only outward sign of a waiter.
async fn has_asked(proxy: &Proxy, agent: &str) {
    eventually(&format!("{agent} has asked"), async || {
        let segments = fs::read_dir(proxy.state("journal")).unwrap();
        let mut segments = segments.map(|file| fs::read(file.unwrap().path()).unwrap());
        segments.any(|bytes| String::from_utf8_lossy(&bytes).contains(agent))
    })
    .await;
}

async fn waiter(proxy: &Proxy, agent: &str) -> JoinHandle<Reply> {
    let waiting = tokio::spawn(call(proxy.dial().await, claim(agent, "job?wait=60")));
    has_asked(proxy, agent).await;
    waiting
}

fn previous(reply: &Reply) -> Value {
    assert_eq!(reply.status, 200);
    reply.json()["previous"].take()
}

/// `outwarden claim job`, running `script`.
fn runner(proxy: &Proxy, agent: &str, flags: &[&str], script: &str) -> Child {
    let mut command = Command::from(outwarden(proxy.dir.path()));
    command.args(["claim", "job", "--agent", agent]).args(flags);
    command.args(["--", "/bin/sh", "-c", script]).stdin(Stdio::piped()).stderr(Stdio::piped());
    command.kill_on_drop(true).spawn().unwrap()
}

async fn ending(runner: Child) -> (i32, String) {
    let output = runner.wait_with_output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn runs(proxy: &Proxy) -> String {
    fs::read_to_string(proxy.dir.path().join("runs")).unwrap_or_default()
}

#[tokio::test]
async fn of_many_claims_one_holds_even_under_one_name_and_across_a_kill() {
    let mut proxy = Proxy::start("").await;
    let replies = join_all((0..32).map(|_| proxy.call(claim("a", "digest/monday")))).await;
    assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 1);
    assert_eq!(proxy.metric(&["claims_total", "refused"]).await, 31);

    proxy.crash_and_restart().await;
    let late = proxy.call(claim("b", "digest%2Fmond%61y")).await;
    assert_eq!((late.status.as_u16(), &late.json()["holder"]), (409, &json!("a")));
    assert_eq!(proxy.call(claim("b", "digest/tuesday")).await.status, 200);
}

#[tokio::test]
async fn only_the_holder_renews_and_releases() {
    let proxy = Proxy::start("").await;
    let token = proxy.call(claim("a", "job")).await.json()["token"].take();
    let own = format!("job?token={}", token.as_str().unwrap());
    for (request, status) in [
        (release("b", "job"), 409),
        (release("a", "job?token=1"), 409),
        (claim("b", &own), 409),
        (claim("a", &own), 200),
        (release("a", &own), 200),
        (release("a", "job"), 404),
        (claim("a", &own), 404),
    ] {
        let what = format!("{request:?}");
        assert_eq!(proxy.call(request).await.status, status, "{what}");
    }
}

#[tokio::test]
async fn parameters_come_in_the_query_or_the_body_and_are_checked() {
    let proxy = Proxy::start("").await;
    for (topic, body, ttl) in [
        ("a", "", 300.0),
        ("b?ttl=30s", "", 30.0),
        ("c", r#"{"ttl": 1.5, "wait": null}"#, 1.5),
        ("d", "ttl=2+min", 120.0),
        ("e?ttl=30d", "", 86_400.0),
    ] {
        assert_eq!(proxy.call(with_body(body, claim("a", topic))).await.json()["ttl"], ttl);
    }
    let long = "x".repeat(513);
    for topic in ["", &long, "%ff", "f?ttl=0", "f?ttl=-1", "f?wait=soon", "f?token=z"] {
        assert_eq!(proxy.call(claim("a", topic)).await.status, 400, "{topic}");
    }
    assert_eq!(proxy.call(with_body("{", claim("a", "f"))).await.status, 400);
    assert_eq!(proxy.call(release("a", "a?outcome=expired")).await.status, 400);
}

#[tokio::test]
async fn waiters_go_in_order_and_learn_the_outcome() {
    let proxy = Proxy::start("").await;
    proxy.call(claim("a", "job")).await;
    let (first, second) = (waiter(&proxy, "first").await, waiter(&proxy, "second").await);
    assert_eq!(proxy.call(claim("hasty", "job?wait=0.05")).await.status, 409);

    proxy.call(release("a", "job?outcome=failed")).await;
    assert_eq!(previous(&first.await.unwrap()), json!({ "holder": "a", "outcome": "failed" }));
    proxy.call(release("first", "job")).await;
    let token = {
        let second = second.await.unwrap();
        assert_eq!(previous(&second), json!({ "holder": "first", "outcome": "finished" }));
        second.json()["token"].take()
    };

    let third = waiter(&proxy, "third").await;
    let shorten = json!({ "token": token, "ttl": 0.01 }).to_string();
    proxy.call(with_body(&shorten, claim("second", "job"))).await;
    assert_eq!(
        previous(&third.await.unwrap()),
        json!({ "holder": "second", "outcome": "expired" })
    );
}

#[tokio::test]
async fn a_waiter_that_hangs_up_never_holds_the_topic() {
    let proxy = Proxy::start("").await;
    proxy.call(claim("a", "job")).await;
    let mut quitter = runner(&proxy, "quitter", &["--wait", "60"], "true");
    has_asked(&proxy, "quitter").await;
    quitter.kill().await.unwrap();
    let patient = waiter(&proxy, "patient").await;

    proxy.call(release("a", "job")).await;
    assert_eq!(previous(&patient.await.unwrap())["holder"], "a");
}

#[tokio::test]
async fn a_drain_does_not_wait_for_waiters() {
    let mut proxy = Proxy::start("").await;
    proxy.call(claim("a", "job")).await;
    let waiting = waiter(&proxy, "patient").await;
    proxy.signal("TERM");
    assert_eq!(waiting.await.unwrap().status, 503);
    assert!(proxy.exit_status().await.success());
    assert!(!proxy.output().contains("still under way"));
}

#[tokio::test]
async fn one_runner_runs_and_the_rest_skip_once_one_has_finished() {
    let proxy = Proxy::start("").await;
    let failing = runner(&proxy, "failing", &[], "echo failing >> runs; read line; exit 3");
    has_asked(&proxy, "failing").await;
    let hasty = ending(runner(&proxy, "hasty", &[], "echo hasty >> runs")).await;
    assert_eq!(hasty, (0, "outwarden: skipped, as failing holds job\n".into()));

    let mut waiters = Vec::new();
    for agent in ["first", "second", "third"] {
        waiters.push(runner(&proxy, agent, &["--wait", "1m"], &format!("echo {agent} >> runs")));
        has_asked(&proxy, agent).await;
    }
    assert_eq!(ending(failing).await, (3, String::new()));
    let skipped = || (0, "outwarden: skipped, as first finished job\n".to_owned());
    let endings = join_all(waiters.into_iter().map(ending)).await;
    assert_eq!(endings, [(0, String::new()), skipped(), skipped()]);
    assert_eq!(runs(&proxy), "failing\nfirst\n");
}

#[tokio::test]
async fn a_runner_renews_its_claim_and_passes_signals_on() {
    let proxy = Proxy::start("").await;
    let mut running = runner(&proxy, "a", &["--ttl", "4s"], "read line");
    let _input = running.stdin.take();
    eventually("it renews", async || proxy.metric(&["claims_total", "renewed"]).await > 0).await;
    let next = waiter(&proxy, "patient").await;

    kill_process(Pid::from_raw(running.id().unwrap() as i32).unwrap(), Signal::TERM).unwrap();
    assert_eq!(ending(running).await.0, 128 + 15);
    assert_eq!(previous(&next.await.unwrap())["outcome"], "failed");
}

#[tokio::test]
async fn a_runner_signs_in_to_the_server_that_it_is_given() {
    let rules = "[server]\nauth = 'tokens'\n[agent.scout]\ntoken_env = 'SCOUT_TOKEN'";
    let (proxy, elsewhere) = (Proxy::start(rules).await, tempfile::tempdir().unwrap());
    for (token, job, code) in [
        ("wrong", "/bin/sh", 1),
        ("scout-secret", "/no/such/job", 127),
        ("scout-secret", "/bin/sh", 7),
    ] {
        let mut command = Command::from(outwarden(elsewhere.path()));
        command.env("OUTWARDEN_SERVER", format!("http://{}", proxy.listen));
        command.env("OUTWARDEN_AGENT", "scout").env("OUTWARDEN_TOKEN", token);
        let output = command.args(["claim", "job", "--", job, "-c", "exit 7"]).output().await;
        assert_eq!(output.unwrap().status.code(), Some(code));
    }
}

#[tokio::test]
async fn with_no_server_the_job_does_not_run() {
    let mut proxy = Proxy::start("").await;
    proxy.signal("TERM");
    proxy.exit_status().await;
    let (code, error) = ending(runner(&proxy, "a", &[], "echo a >> runs")).await;
    assert!(code == 1 && error.contains("no Outwarden is running"), "{error}");
    assert_eq!(runs(&proxy), "");
}

#[tokio::test]
async fn only_an_agent_that_may_report_inbound_messages_is_heard() {
    let proxy = Proxy::start("[agent.shop]\nreports_inbound = true").await;
    for (agent, channel, status) in
        [("shop", "telegram", 200), ("shop", "pigeon", 400), ("other", "telegram", 403)]
    {
        let report = json!({ "channel": channel, "chat": GROUP, "from": "human" });
        let reply = proxy.call(post(&format!("/@{agent}/outwarden/v1/inbound"), &report)).await;
        assert_eq!(reply.status, status, "{}", reply.text());
    }
}
