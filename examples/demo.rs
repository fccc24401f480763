//! The four checks at work, offline: the real proxy in front of a stand-in for Telegram and for a
//! tool server. Run it with `cargo run --example demo`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::Result;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use outwarden_server::{Options, Server};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[tokio::main]
async fn main() -> Result<()> {
    let arrivals = Arc::new(AtomicUsize::new(0));
    let stand_in = stand_in(arrivals.clone()).await?;
    let rules = format!(
        r#"[upstream.telegram]
url = "http://{stand_in}"

[upstream.tools]
url = "http://{stand_in}/mcp"
dialect = "mcp"

[agent.scout]
sandboxed = true
"#
    );
    println!("Outwarden is running with these rules:\n\n{rules}");

    let state = tempfile::tempdir()?;
    std::fs::write(state.path().join("rules.toml"), rules)?;
    let anywhere = SocketAddr::from(([127, 0, 0, 1], 0));
    let options = Options {
        rules: None,
        sockets: [None, None],
        state_dir: state.path().into(),
        listen: anywhere,
        admin: anywhere,
        store: None,
    };
    let server = Server::start(options).await?;

    let client = Client::builder(TokioExecutor::new()).build_http();
    for (story, (path, body)) in [
        ("lead tells the group that the backup is done", message("lead", "Backup done.")),
        ("scout tells them the same", message("scout", "Backup done.")),
        ("lead pastes a log of 5,000 characters", message("lead", &"log ".repeat(1250))),
        ("lead passes on a card number", message("lead", "Paid with 4242 4242 4242 4242.")),
        ("scout asks a tool for the weather", tool_call("scout", "get_weather")),
        ("scout tries to run a command", tool_call("scout", "exec")),
    ] {
        let request = Request::post(format!("http://{}{path}", server.addresses().listen))
            .header("content-type", "application/json")
            .body(Full::<Bytes>::from(body.to_string()))?;
        let before = arrivals.load(SeqCst);
        let answer = client.request(request).await?.collect().await?.to_bytes();
        let answer: Value = serde_json::from_slice(&answer)?;

        let reason =
            answer["description"].as_str().or(answer["result"]["content"][0]["text"].as_str());
        match arrivals.load(SeqCst) > before {
            true => println!("{story}\n  arrived"),
            false => println!("{story}\n  stopped  {}", reason.unwrap_or_default()),
        }
    }

    let audit = std::fs::read_to_string(server.state_dir().audit())?;
    println!(
        "\nThe audit log has a line for each, such as:\n{}",
        audit.lines().nth(3).unwrap_or_default()
    );
    server.drain().await;
    Ok(())
}

fn message(agent: &str, text: &str) -> (String, Value) {
    (
        format!("/@{agent}/telegram/bot1:demo/sendMessage"),
        json!({ "chat_id": -100500, "text": text }),
    )
}

fn tool_call(agent: &str, name: &str) -> (String, Value) {
    let call =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": name } });
    (format!("/@{agent}/tools"), call)
}

/// Accepts everything, and counts it.
async fn stand_in(arrivals: Arc<AtomicUsize>) -> Result<SocketAddr> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let service = service_fn(move |request: Request<_>| {
        let id = arrivals.fetch_add(1, SeqCst) + 1;
        let answer = match request.uri().path() {
            "/mcp" => json!({ "jsonrpc": "2.0", "id": 1, "result": { "content": [] } }),
            _ => json!({ "ok": true, "result": { "message_id": id } }),
        };
        async move { anyhow::Ok(Response::new(Full::<Bytes>::from(answer.to_string()))) }
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(
                http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()),
            );
        }
    });
    Ok(address)
}
