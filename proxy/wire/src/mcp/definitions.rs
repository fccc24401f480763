//! What a server has said of its tools, in its answers to `tools/list`.

use std::collections::VecDeque;
use std::sync::Arc;

use outwarden_rules::ToolDefinition;
use serde_json::{Map, Value, json};

/// Of a larger schema, only the names of its properties are kept.
const SCHEMA_BYTES: usize = 16 << 10;
/// For one server, as JSON. Past this, the tools that it listed first are forgotten.
const SERVER_BYTES: usize = 1 << 20;
/// What a tool counts for besides its text, which also bounds their number.
const TOOL_BYTES: usize = 256;

/// One server's tools.
#[derive(Clone, Default)]
pub struct Definitions {
    tools: VecDeque<Listed>,
    bytes: usize,
}

#[derive(Clone)]
struct Listed {
    name: String,
    definition: Arc<ToolDefinition>,
    bytes: usize,
}

impl Definitions {
    /// Whether a server's message is worth parsing for them.
    pub fn may_be_in(json: &[u8]) -> bool {
        memchr::memmem::find(json, br#""tools""#).is_some()
    }

    /// Takes the tools from a message or a batch. A list may come in pages, so none is dropped.
    pub fn learn(&mut self, json: &[u8]) {
        let mut messages = if Self::may_be_in(json) { super::messages(json) } else { Vec::new() };
        let lists = messages.iter_mut().filter_map(|it| it.pointer_mut("/result/tools"));
        for listed in lists.filter_map(Value::as_array_mut).flatten().filter_map(Listed::of) {
            self.add(listed);
        }
    }

    pub fn of(&self, name: &str) -> Option<Arc<ToolDefinition>> {
        self.tools.iter().find(|tool| tool.name == name).map(|tool| tool.definition.clone())
    }

    /// As JSON, in bytes.
    pub fn size(&self) -> usize {
        self.bytes
    }

    fn add(&mut self, listed: Listed) {
        let earlier = self.tools.iter().position(|tool| tool.name == listed.name);
        self.bytes -= earlier.and_then(|at| self.tools.remove(at)).map_or(0, |tool| tool.bytes);
        self.bytes += listed.bytes;
        self.tools.push_back(listed);
        while self.bytes > SERVER_BYTES {
            self.bytes -= self.tools.pop_front().map_or(self.bytes, |tool| tool.bytes);
        }
    }
}

impl Listed {
    fn of(tool: &mut Value) -> Option<Self> {
        let name = tool.get("name")?.as_str()?.to_owned();
        let mut schema = tool.get_mut("inputSchema").map(Value::take).unwrap_or_default();
        if schema.to_string().len() > SCHEMA_BYTES {
            let names = schema["properties"].as_object().into_iter().flat_map(Map::keys);
            let properties: Map<_, _> = names.map(|name| (name.clone(), json!({}))).collect();
            schema = json!({ "properties": properties });
        }
        let hints = tool["annotations"].as_object().into_iter().flatten();
        let hints = hints.filter(|(_, hint)| hint.is_boolean());
        let annotations: Value = hints.map(|(key, hint)| (key.clone(), hint.clone())).collect();

        let bytes =
            TOOL_BYTES + name.len() + schema.to_string().len() + annotations.to_string().len();
        let definition = Arc::new(ToolDefinition { schema, annotations });
        (bytes <= 2 * SCHEMA_BYTES).then_some(Self { name, definition, bytes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing(tools: impl IntoIterator<Item = Value>) -> Vec<u8> {
        json!({"id": 1, "result": {"tools": Vec::from_iter(tools)}}).to_string().into()
    }

    #[test]
    fn pages_add_up_and_a_later_definition_replaces_an_earlier() {
        let mut known = Definitions::default();
        let hints = json!({"title": "Wipe", "destructiveHint": true});
        known.learn(&listing([json!({"name": "a"}), json!(7), json!({"name": "b"})]));
        known
            .learn(&listing([json!({"name": "a", "annotations": hints, "inputSchema": {"x": 1}})]));
        let a = known.of("a").unwrap();
        assert_eq!(
            (&a.annotations, &a.schema),
            (&json!({"destructiveHint": true}), &json!({"x": 1}))
        );
        assert!(known.of("b").is_some() && known.of("c").is_none());
    }

    #[test]
    fn what_is_kept_of_a_server_is_bounded() {
        let mut known = Definitions::default();
        let tool = |number: usize, length: usize| {
            let properties = json!({"command": {"description": "x".repeat(length)}});
            json!({"name": number.to_string(), "inputSchema": {"properties": properties}})
        };
        known.learn(&listing(
            (0..200).map(|number| tool(number, 10_000)).chain([tool(200, 50_000)]),
        ));
        assert!(known.size() <= SERVER_BYTES && known.of("0").is_none());
        assert_eq!(known.of("200").unwrap().schema, json!({"properties": {"command": {}}}));
    }
}
