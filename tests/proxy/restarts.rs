//! Stops, restarts and upgrades: what ends at once, what is seen through, and who is refused.

use std::future::{pending, ready};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::mpsc::UnboundedSender;

use crate::support::sockets::Sockets;
use crate::support::*;

/// A server with one answer, whose events the test writes.
async fn event_server() -> (Mock, UnboundedSender<&'static str>) {
    let (events, mut answer) = streamed_response();
    answer.headers_mut().insert("content-type", "text/event-stream".parse().unwrap());
    let answer = Mutex::new(Some(answer));
    (Mock::start(move |_| ready(answer.lock().unwrap().take())).await, events)
}

async fn assert_stopped_in_time(proxy: &mut Proxy) {
    assert!(proxy.exit_status().await.success());
    assert!(!proxy.output().contains("still under way"));
}

#[tokio::test]
async fn a_stop_ends_idle_polls_streams_sockets_and_tunnels() {
    let (silent, mut sockets) = (Mock::start(|_| pending()).await, Sockets::start().await);
    let (tools, events) = event_server().await;
    let rules = silent.serving("telegram") + &sockets.mock.serving("discord");
    let mut proxy = Proxy::start(&(rules + &tools.serving("tools") + "dialect = 'mcp'")).await;

    let site = Mock::answering(json!({})).await;
    let _tunnel = connect(&proxy, &site.address.to_string(), None).await.unwrap();
    let mut socket = proxy.dial().await;
    let _gateway = sockets.open(&mut socket, "/discord-gateway/?v=10").await;
    events.send(": hello\n\n").unwrap();
    let polls = (0..100).map(|bot| proxy.call(get(&format!("/telegram/bot{bot}:x/getUpdates"))));
    let stop = async {
        let are_open = async || (silent.received().len(), tools.received().len()) == (100, 1);
        eventually("all are open", are_open).await;
        proxy.signal("TERM");
    };
    let (polls, stream, ()) = tokio::join!(join_all(polls), proxy.call(get("/tools")), stop);

    for poll in polls {
        assert_eq!((poll.status.as_u16(), poll.json()), (200, json!({ "ok": true, "result": [] })));
    }
    assert_eq!(stream.text(), ": hello\n\n");
    assert_eq!(socket.read(&mut [0]).await.unwrap(), 0);
    assert_stopped_in_time(&mut proxy).await;
}

#[tokio::test]
async fn sends_and_halts_go_on_while_a_stop_waits_for_a_model() {
    let whole = include_str!("../samples/streams/anthropic/parallel.sse");
    let (first, rest) = whole.split_at(whole.find("toolu_2").unwrap());
    let (model, events) = event_server().await;
    let (mut proxy, channels) = start(&model.serving("anthropic")).await;
    let ask = |agent| post(&format!("/@{agent}/anthropic/v1/messages"), &json!({}));
    let slow = tokio::spawn(call(proxy.dial().await, ask("slow")));
    events.send(first).unwrap();
    eventually("the model is asked", async || model.received().len() == 1).await;

    proxy.signal("TERM");
    proxy.prints("finishing the requests").await;
    let late = tokio::spawn(call(proxy.dial().await, ask("late")));
    proxy.prints("is from late").await;
    let sent = proxy.call(send("a", "telegram", GROUP, "Meanwhile")).await;
    assert!(sent.status == 200 && sent.headers["connection"] == "close");
    assert_eq!(proxy.command(&["halt", "--agent", "slow"]).await.0, Some(0));

    events.send(rest).unwrap();
    drop(events);
    let (slow, late) = (slow.await.unwrap().text(), late.await.unwrap());
    assert!(slow.contains("message_stop") && !slow.contains("toolu_"), "{slow}");
    assert!(late.status == 503 && late.headers["retry-after"] == "1");
    assert_eq!((model.received().len(), channels.shown().len()), (1, 1));
    assert_stopped_in_time(&mut proxy).await;
}

#[tokio::test]
async fn a_stop_waits_for_an_outcome_but_takes_no_new_question_or_tool_call() {
    let tools = Mock::answering(json!({})).await;
    let rules = format!("agent.asks.review = 'ask'\n{}dialect = 'opaque'", tools.serving("tools"));
    let (mut proxy, _channels) = start(&rules).await;
    let check = json!({ "channel": "telegram", "chat": GROUP, "text": "Checked" });
    let ticket = proxy.call(post("/@a/outwarden/v1/check", &check)).await.json()["ticket"].take();

    proxy.signal("TERM");
    proxy.prints("finishing the requests").await;
    let call = tokio::spawn(call(proxy.dial().await, post("/@late/tools/run", &json!({}))));
    proxy.prints("is from late").await;
    assert_eq!(proxy.call(send("asks", "telegram", GROUP, "May I?")).await.status, 503);
    let outcome = json!({ "ticket": ticket, "outcome": "not_sent" });
    assert_eq!(proxy.call(post("/@a/outwarden/v1/outcome", &outcome)).await.status, 200);

    assert_eq!((call.await.unwrap().status.as_u16(), tools.received().len()), (503, 0));
    assert!(!proxy.output().contains("outwarden approve"));
    assert_stopped_in_time(&mut proxy).await;
}

#[tokio::test]
async fn a_successor_with_bad_settings_says_so_while_the_old_server_runs() {
    let old = Proxy::start("").await;
    std::fs::write(old.dir.path().join("new.toml"), "lenght = 'off'").unwrap();
    for mistake in [["--rules", "new.toml"], ["--store", "bogus://"]] {
        let mut successor = Command::from(outwarden(old.dir.path()));
        let ended = successor.args(["serve", "--wait"]).args(mistake).kill_on_drop(true).output();
        let ended = tokio::time::timeout(Duration::from_secs(30), ended).await.unwrap();
        assert_eq!(ended.unwrap().status.code(), Some(1));
    }
}

#[tokio::test]
async fn a_caller_that_never_finishes_its_request_does_not_hold_up_a_stop() {
    let mut proxy = Proxy::start("").await;
    let mut caller = proxy.dial().await;
    caller.write_all(b"GET /outwarden/v1/whoami HTTP/1.1\r\n").await.unwrap();
    proxy.signal("TERM");
    assert_stopped_in_time(&mut proxy).await;
}

#[tokio::test]
async fn a_successor_takes_the_port_while_the_last_send_is_seen_through() {
    let (mut old, channels) = start("").await;
    let mut successor = Command::from(outwarden(old.dir.path()));
    successor.args(["serve", "--wait", "--rules", "rules.toml", "--listen"]);
    successor.arg(old.listen.to_string()).stdout(Stdio::null()).stderr(Stdio::null());
    let _successor = successor.kill_on_drop(true).spawn().unwrap();

    // The first send keeps the port open, and the second, which comes during the stop, does not.
    let mut sends = Vec::new();
    for text in ["First", "Second"] {
        let gate = channels.hold_next(None);
        sends
            .push((gate, tokio::spawn(call(old.dial().await, send("a", "telegram", GROUP, text)))));
        eventually("it is held", async || channels.mock.received().len() == sends.len()).await;
        if sends.len() == 1 {
            old.signal("TERM");
            old.prints("finishing the requests").await;
        }
    }
    sends[0].0.add_permits(1);
    eventually("the port is closed", async || TcpStream::connect(old.admin).await.is_err()).await;
    eventually("it is taken", async || TcpStream::connect(old.listen).await.is_ok()).await;
    let copy = tokio::spawn(call(old.dial().await, send("b", "telegram", GROUP, "Second")));

    sends[1].0.add_permits(1);
    for (_, sent) in sends {
        assert_eq!(sent.await.unwrap().status, 200);
    }
    assert_stopped_in_time(&mut old).await;
    assert_eq!(copy.await.unwrap().rule(), Some("duplicate"));
    assert_eq!(channels.shown(), ["First", "Second"]);
}

#[tokio::test]
async fn with_sockets_from_systemd_ten_restarts_lose_no_request() {
    let (dir, channels) = (tempfile::tempdir().unwrap(), Channels::start().await);
    std::fs::write(dir.path().join("rules.toml"), channels.upstreams()).unwrap();
    let sockets = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [listen, admin] = sockets.each_ref().map(|socket| socket.local_addr().unwrap());
    let ask = async |port: SocketAddr, request| {
        call(TcpStream::connect(port).await.unwrap(), request).await.status
    };
    let is_over = AtomicBool::new(false);

    let serve = async || {
        // As systemd passes them: as descriptors 3 and 4, with their count in a variable.
        let script = "exec 3<&0 4<&1 </dev/null >output 2>&1 && export LISTEN_FDS=2 LISTEN_PID=$$";
        let mut serve = Command::from(outwarden_after(script, dir.path()));
        let [first, second] = sockets.each_ref().map(|it| OwnedFd::from(it.try_clone().unwrap()));
        serve.args(["serve", "--rules", "rules.toml"]).stdin(first).stdout(second);
        let server = serve.kill_on_drop(true).spawn().unwrap();
        assert_eq!(ask(admin, get("/healthz")).await, 200);
        server
    };
    let restarts = async {
        let mut server = serve().await;
        for _ in 0..10 {
            kill_process(Pid::from_raw(server.id().unwrap() as i32).unwrap(), Signal::TERM)
                .unwrap();
            assert!(server.wait().await.unwrap().success());
            server = serve().await;
        }
        is_over.store(true, SeqCst);
        server
    };
    let caller = async |caller| {
        let mut sent = 0;
        while !is_over.load(SeqCst) {
            let text = format!("Report {sent} of caller {caller}");
            assert_eq!(ask(listen, send("a", "telegram", GROUP, &text)).await, 200);
            sent += 1;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        sent
    };
    let (_server, sent) = tokio::join!(restarts, join_all((0..4).map(caller)));
    assert_eq!(channels.shown().len(), sent.iter().sum::<usize>());
}
