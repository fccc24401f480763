//! One tool call at any door: in a model's answer, by a hook, or over MCP.

use std::fs;

use bytes::Bytes;
use http::Request;
use serde_json::{Value, json};

use super::{Channels, Mock, Proxy, json_response, post};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Door {
    Model,
    Hook,
    Mcp,
}

pub(crate) struct Doors {
    pub(crate) proxy: Proxy,
    pub(crate) channels: Channels,
    /// The model and the MCP server. It answers a request with the `answer` in it.
    _server: Mock,
}

impl Door {
    pub(crate) const ALL: [Self; 3] = [Self::Model, Self::Hook, Self::Mcp];
}

impl Doors {
    /// The file `real`, beside the rules, holds this.
    pub(crate) const SECRET: &str = "sk-Hq4Wn8Zr2Lk6Vt9Xb3Mc7Jd5Pf1Gs0YeAu";

    pub(crate) async fn start(rules: &str) -> Self {
        let server = Mock::start(async |request: Request<Bytes>| {
            let body: Value = serde_json::from_slice(request.body()).unwrap();
            let result =
                json!({ "content": [], "isError": body["params"]["arguments"]["fails"] == true });
            let by_tool = json!({ "jsonrpc": "2.0", "id": body["id"], "result": result });
            Some(json_response(200, body.get("answer").unwrap_or(&by_tool)))
        })
        .await;
        let (channels, dir) = (Channels::start().await, tempfile::tempdir().unwrap());
        let upstreams =
            channels.upstreams() + &server.serving("anthropic") + &server.serving("tools");
        fs::write(dir.path().join("rules.toml"), format!("{rules}\n{upstreams}dialect = 'mcp'"))
            .unwrap();
        fs::write(dir.path().join("real"), Self::SECRET).unwrap();
        Self { proxy: Proxy::start_in(dir).await, channels, _server: server }
    }

    /// `call` is as the check API takes it. Gives the rule that refused it.
    pub(crate) async fn call(&self, door: Door, agent: &str, call: &Value) -> Option<String> {
        let (name, input, id) = (&call["tool"], &call["input"], call.get("id"));
        let reply = match door {
            Door::Hook => {
                let path = format!("/@{agent}/outwarden/v1/check");
                let answer = self.proxy.call(post(&path, call)).await.json();
                return (answer["allow"] != true).then(|| answer["rule"].as_str().unwrap().into());
            }
            Door::Model => {
                let id =
                    id.cloned().unwrap_or_else(|| format!("toolu_{}", fastrand::u64(..)).into());
                let block = json!({ "type": "tool_use", "id": id, "name": name, "input": input });
                self.ask_model(agent, json!([]), json!([block])).await
            }
            Door::Mcp => {
                let params = json!({ "name": name, "arguments": input });
                let body =
                    json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
                self.proxy.call(post(&format!("/@{agent}/tools"), &body)).await
            }
        };
        assert_eq!(reply.status, 200, "{reply:?}");
        reply.rule().map(str::to_owned)
    }

    /// Gives the model the result of a call.
    pub(crate) async fn result(&self, agent: &str, id: &str, content: &str) {
        let result = json!({ "type": "tool_result", "tool_use_id": id, "content": content });
        let history = json!([{ "role": "assistant", "content": [] }, { "role": "user", "content": [result] }]);
        assert_eq!(self.ask_model(agent, history, json!([])).await.status, 200);
    }

    async fn ask_model(&self, agent: &str, history: Value, content: Value) -> super::Reply {
        let mut messages = vec![json!({ "role": "user", "content": "Go" })];
        messages.extend(history.as_array().unwrap().iter().cloned());
        let answer = json!({ "type": "message", "content": content, "stop_reason": "tool_use" });
        let body = json!({ "messages": messages, "tools": [{ "name": "any" }], "answer": answer });
        self.proxy.call(post(&format!("/@{agent}/anthropic/v1/messages"), &body)).await
    }
}
