//! Codex skips a hook, with no warning, unless its config holds the hook's hash. How that is made
//! is Codex's own affair, so its app server is asked for the hash, and to store it.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, Lines, Take};
use tokio::process::{ChildStdin, ChildStdout, Command};

use super::hooks;

const TIMEOUT: Duration = Duration::from_secs(30);
const OUTPUT_BYTES: u64 = 16 << 20;

/// Has Codex trust the hooks that were just installed in `settings`, and no others.
pub(super) fn grant(settings: &Path, agent: Option<&str>) -> anyhow::Result<()> {
    let installed = hooks::hook_command(agent)?;
    let is_installed = |it: &str| it.strip_suffix(hooks::OR_BLOCK).unwrap_or(it) == installed;
    with_codex(settings, async |codex| {
        let is_in_force =
            |hook: &Value| hook["trustStatus"] == "trusted" && hook["enabled"] == true;
        let mut own = codex.hooks(is_installed).await?;
        ensure!(
            !own.is_empty(),
            "Codex does not load them. Is `features.hooks` off in its config?"
        );
        if !own.iter().all(is_in_force) {
            let trust =
                |hook: &Value| json!({"trusted_hash": hook["currentHash"], "enabled": true});
            codex.store(&own, trust).await?;
            own = codex.hooks(is_installed).await?;
        }
        ensure!(own.iter().all(is_in_force), "another of Codex's config files overrides the trust");
        Ok(())
    })
}

/// For hooks that are still in `settings`.
pub(super) fn revoke(settings: &Path) -> anyhow::Result<()> {
    with_codex(settings, async |codex| {
        let own = codex.hooks(hooks::is_own_command).await?;
        codex.store(&own, |_| Value::Null).await
    })
}

#[tokio::main(flavor = "current_thread")]
async fn with_codex(
    settings: &Path,
    work: impl AsyncFnOnce(&mut AppServer) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let home = settings.parent().context("Codex has no home folder")?;
    let mut command = Command::new("codex");
    // In its own home, where no project's config has a say.
    command.arg("app-server").current_dir(home).env("CODEX_HOME", home).kill_on_drop(true);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().context("cannot start `codex` from PATH")?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).context("no pipes")?;
    let session = async {
        let mut codex =
            AppServer { input, output: BufReader::new(output.take(OUTPUT_BYTES)).lines() };
        let client = json!({"name": "outwarden", "version": env!("CARGO_PKG_VERSION")});
        codex.call("initialize", json!({ "clientInfo": client })).await?;
        let done = work(&mut codex).await;
        // It ends with its input.
        drop(codex);
        child.wait().await?;
        done
    };
    tokio::time::timeout(TIMEOUT, session)
        .await
        .ok()
        .context("`codex app-server` did not answer")?
}

struct AppServer {
    input: ChildStdin,
    output: Lines<BufReader<Take<ChildStdout>>>,
}

impl AppServer {
    /// The user's hooks that have such a command.
    async fn hooks(&mut self, is_wanted: impl Fn(&str) -> bool) -> anyhow::Result<Vec<Value>> {
        let listed = self.call("hooks/list", json!({})).await?;
        let hooks = listed["data"][0]["hooks"].as_array().into_iter().flatten();
        let users = hooks.filter(|hook| hook["source"] == "user");
        Ok(users.filter(|hook| hook["command"].as_str().is_some_and(&is_wanted)).cloned().collect())
    }

    async fn store(
        &mut self,
        hooks: &[Value],
        state: impl Fn(&Value) -> Value,
    ) -> anyhow::Result<()> {
        let edit = |hook: &Value| {
            let path = format!("hooks.state.{}", hook["key"]);
            json!({"keyPath": path, "mergeStrategy": "replace", "value": state(hook)})
        };
        let edits: Vec<_> = hooks.iter().map(edit).collect();
        self.call("config/batchWrite", json!({ "edits": edits })).await.map(drop)
    }

    async fn call(&mut self, method: &str, params: Value) -> anyhow::Result<Value> {
        let request = json!({"id": method, "method": method, "params": params});
        // One that has ended is noticed below.
        let _ = self.input.write_all(format!("{request}\n").as_bytes()).await;
        while let Some(line) = self.output.next_line().await? {
            let mut message: Value = serde_json::from_str(&line).unwrap_or_default();
            if message["id"] == method {
                let error = &message["error"]["message"];
                ensure!(error.is_null(), "Codex refused `{method}`: {error}");
                return Ok(message["result"].take());
            }
        }
        bail!("`codex app-server` ended before it answered")
    }
}
