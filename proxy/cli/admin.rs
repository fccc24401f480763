//! Finds the running server, and calls its admin API.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use http::{Method, Request, StatusCode, header};
use outwarden_server::Addresses;
use serde_json::Value;

use crate::client::{exchange, reachable, with_json};
use crate::state_dir::{StateDirArg, refuse_contained_agent};

pub(crate) struct Admin {
    pub(crate) address: SocketAddr,
    token: String,
}

impl Admin {
    pub(crate) fn find(state_dir: &StateDirArg) -> anyhow::Result<Self> {
        let state_dir = &state_dir.path()?;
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
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token));
        let request = with_json(request, body)
            .context("admin.token cannot go in a header. Remove it and restart the server")?;
        let (status, body) = exchange(request, Duration::ZERO).await.map_err(|cause| {
            anyhow!("no Outwarden answers at {address}: {cause}. Start `outwarden serve`")
        })?;
        match status {
            StatusCode::UNAUTHORIZED => bail!(
                "the server at {address} does not take this admin.token. Restart it if the token \
                 has changed, or give its own --state-dir"
            ),
            // The change was made but could not be saved, and the body says why.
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
    if let Err(refusal) = refuse_contained_agent() {
        refusal
    } else if cause.kind() == ErrorKind::NotFound {
        anyhow!("no Outwarden is running on {folder}. Start `outwarden serve`, or give --state-dir")
    } else {
        anyhow!("cannot read {folder}: {cause}. Run this as the user that runs Outwarden")
    }
}
