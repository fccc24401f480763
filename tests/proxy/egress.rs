//! Which hosts an agent reaches. Every address here is a listener that the test started.

use std::sync::Arc;

use base64::prelude::*;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

/// Whether `agent` reaches `target` by tunnel and by plain HTTP, which must agree.
async fn reaches(proxy: &Proxy, agent: &str, target: &str) -> bool {
    let mut request = get(&format!("http://{target}/"));
    let user = format!("Basic {}", BASE64_STANDARD.encode(agent));
    request.headers_mut().insert("proxy-authorization", user.parse().unwrap());
    let (plain, tunnel) = (proxy.call(request).await, connect(proxy, target, Some(agent)).await);
    match tunnel {
        Ok(_) => assert_eq!(plain.status, 200),
        Err(ref head) => assert!(
            head.contains(" 403 ") && head.contains("egress") && plain.rule() == Some("egress")
        ),
    }
    tunnel.is_ok()
}

#[tokio::test]
async fn a_sandboxed_agent_reaches_only_known_upstreams_and_its_allow_list() {
    let (allowed, other) = (Mock::answering(json!({})).await, Mock::answering(json!({})).await);
    let (proxy, _channels) = start(&format!(
        "agent.scout = {{ sandboxed = true, egress.allow = ['{}'] }}",
        allowed.address
    ))
    .await;
    assert!(reaches(&proxy, "scout", &allowed.address.to_string()).await);
    for host in ["127.0.0.1", "localhost", "[::ffff:127.0.0.1]"] {
        assert!(!reaches(&proxy, "scout", &format!("{host}:{}", other.address.port())).await);
    }
    assert!(!reaches(&proxy, "Scout", &other.address.to_string()).await);
    assert_eq!(other.connections(), 0);
    assert_eq!(proxy.call(send("scout", "telegram", GROUP, "Hello")).await.status, 200);
}

#[tokio::test]
async fn for_another_agent_loopback_is_flagged_and_a_deny_list_blocks() {
    let site = Mock::answering(json!({})).await;
    let (proxy, channels) =
        start("agent.barred.egress.deny = ['127.0.0.0/8', 'api.telegram.org']").await;
    let target = format!("localhost:{}", site.address.port());
    assert!(reaches(&proxy, "lead", &target).await && !reaches(&proxy, "barred", &target).await);
    assert_eq!(proxy.metric(&["decisions_total", "lead", "egress", "flag"]).await, 2);
    assert_eq!(proxy.audit()[0]["host"], target);

    assert!(connect(&proxy, "api.telegram.org:443", Some("barred")).await.is_err());
    assert_eq!(proxy.call(send("barred", "telegram", GROUP, "Hello")).await.rule(), Some("egress"));
    assert!(channels.shown().is_empty());
}

#[tokio::test]
async fn outbound_connections_go_through_a_company_proxy() {
    let (channels, company) =
        (Channels::start().await, TcpListener::bind("127.0.0.1:0").await.unwrap());
    let rules = format!(
        "server.proxy = 'http://ops:s%40id@{}'\nupstream.telegram.url = 'http://bots.test:8081'",
        company.local_addr().unwrap()
    );
    let (heads, behind) = (Arc::new(std::sync::Mutex::new(Vec::new())), channels.mock.address);
    let seen = heads.clone();
    tokio::spawn(async move {
        let (mut caller, _) = company.accept().await.unwrap();
        let head = read_head(&mut caller).await;
        seen.lock().unwrap().push(head);
        caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::io::copy_bidirectional(&mut caller, &mut TcpStream::connect(behind).await.unwrap())
            .await
    });

    let proxy = Proxy::start(&rules).await;
    assert_eq!(proxy.call(send("a", "telegram", GROUP, "Hello")).await.status, 200);
    assert!(reaches(&proxy, "a", &behind.to_string()).await);
    let heads = heads.lock().unwrap();
    assert!(heads.len() == 1 && heads[0].starts_with("CONNECT bots.test:8081 "), "{heads:?}");
    assert!(heads[0].contains(&BASE64_STANDARD.encode("ops:s@id")));
}
