//! Finds the running server, and calls its admin API.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use http::{Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use outwarden_server::Addresses;
use serde_json::Value;

use crate::client::reachable;

const PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 32 << 20;

pub(crate) struct Admin {
    pub(crate) address: SocketAddr,
    token: String,
}

impl Admin {
    pub(crate) fn find(state_dir: &Path) -> anyhow::Result<Self> {
        let unusable = |cause| cannot_read(state_dir, &cause);
        let announced = Addresses::announced_in(state_dir).map_err(unusable)?;
        let token = fs::read_to_string(state_dir.join("admin.token")).map_err(unusable)?;
        Ok(Self { address: reachable(announced.admin), token: token.trim().to_owned() })
    }

    /// `path` is whole, as in `/v1/status`.
    pub(crate) async fn get(&self, path: &str) -> anyhow::Result<Value> {
        self.call(Method::GET, path, String::new()).await
    }

    /// An answer with no body is `null`.
    pub(crate) async fn post(&self, path: &str, json: &Value) -> anyhow::Result<Value> {
        self.call(Method::POST, path, json.to_string()).await
    }

    async fn call(&self, method: Method, path: &str, body: String) -> anyhow::Result<Value> {
        let address = self.address;
        let request = Request::builder()
            .method(method)
            .uri(format!("http://{address}{path}"))
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token))
            .header(header::CONTENT_TYPE, "application/json")
            .body(Full::from(body))
            .context("admin.token cannot go in a header. Remove it and restart the server")?;
        let answer = tokio::time::timeout(PATIENCE, exchange(request)).await;
        let (status, body) = answer.unwrap_or_else(|late| Err(late.into())).map_err(|error| {
            let cause = error.root_cause();
            anyhow!("no Outwarden answers at {address}: {cause}. Start `outwarden serve`")
        })?;
        match status {
            StatusCode::UNAUTHORIZED => bail!(
                "the server at {address} does not take this admin.token. Restart it if the token \
                 has changed, or give its own --state-dir"
            ),
            // What was asked is done, and the answer says what is amiss.
            StatusCode::INSUFFICIENT_STORAGE => bail!("{}", String::from_utf8_lossy(&body).trim()),
            _ if !status.is_success() => {
                let said = String::from_utf8_lossy(&body);
                bail!("the server answered {status}. {}", said.trim())
            }
            _ if body.is_empty() => Ok(Value::Null),
            _ => serde_json::from_slice(&body).with_context(|| {
                format!("what answers at {address} is no Outwarden. Start `outwarden serve` again")
            }),
        }
    }
}

fn cannot_read(state_dir: &Path, cause: &io::Error) -> anyhow::Error {
    let folder = state_dir.display();
    if cause.kind() == ErrorKind::NotFound {
        anyhow!("no Outwarden is running on {folder}. Start `outwarden serve`, or give --state-dir")
    } else {
        anyhow!("cannot read {folder}: {cause}. Run this as the user that runs Outwarden")
    }
}

async fn exchange(request: Request<Full<Bytes>>) -> anyhow::Result<(StatusCode, Bytes)> {
    let client = Client::builder(TokioExecutor::new()).build_http();
    let (head, body) = client.request(request).await?.into_parts();
    let body =
        Limited::new(body, ANSWER_BYTES).collect().await.map_err(anyhow::Error::from_boxed)?;
    Ok((head.status, body.to_bytes()))
}
