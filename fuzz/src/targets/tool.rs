//! Tool calls against the operator's lists. No command here is ever run.

use std::sync::LazyLock;

use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::{RuleFile, ToolCall};
use serde_json::{Value, json};

use super::headed;

/// Any text as a shell command.
pub(crate) fn shell(input: &[u8]) {
    let command = &*String::from_utf8_lossy(input);
    let passes = |agent, command: &str| passes(agent, "exec", json!({ "command": command }));
    assert!(
        !passes("listed", command) || command.contains(['l', 'e', 'c']),
        "an unlisted one passes"
    );
    assert!(!passes("listed", &format!("shred x\n{command}")), "what follows excuses it");
    if passes("listed", command) && !command.ends_with('\\') {
        assert!(!passes("listed", &format!("{command}\nshred x")), "it hides the next line");
        let substitutes = command.contains('`') || command.contains("$(");
        let is_quoted = command.contains(['\'', '\\', '#']) || command.contains("<<");
        assert!(!substitutes || is_quoted, "a substitution passes");
    }
}

/// A tool's name on one line, and then its arguments.
pub(crate) fn call(input: &[u8]) {
    let Some((name, arguments)) = headed(input) else { return };
    let arguments = serde_json::from_slice(arguments)
        .unwrap_or_else(|_| Value::from(String::from_utf8_lossy(arguments)));
    let is_listed = passes("listed", name, arguments.clone());
    assert!(!passes("denied", name, arguments.clone()) || name != "exec");
    // Nothing that one entry forbids becomes allowed by a further entry under `deny`.
    assert!(is_listed || !passes("stricter", name, arguments));
}

fn passes(agent: &str, name: &str, input: Value) -> bool {
    static RULES: LazyLock<RuleFile> = LazyLock::new(|| super::rules(LISTS));
    let call = ToolCall { cwd: Some("/srv/app".into()), ..ToolCall::new(name, input) };
    judge_tool_call(&call, RULES.policy(agent)).refusal().is_none()
}

pub(crate) const LISTS: &str = r#"
[tools]
only = true
allow = [{ command = ["ls *", "echo *"] }, { path = "/srv/**" }, { host = "*.example.com" }]

[agent.listed]

[agent.stricter.tools]
deny = [{ command = "rm *" }, { path = "**/.env" }, { host = "a.example.com" }, "category:database"]

[agent.denied.tools]
deny = ["exec"]
"#;
