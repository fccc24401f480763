use serde_json::{Value, json};

use super::*;

const HERMES: &str = ".hermes/config.yaml";
const OPENCLAW: &str = ".openclaw/openclaw.json";

fn integrate(home: &Home, line: &str) -> Command {
    let mut command = home.command(&["integrate"]);
    // With no PATH, a `codex` that happens to be installed is not started.
    command.args(line.split(' ')).env("PATH", home.path("no-programs"));
    command
}

/// Takes `file` through a dry run, two installs and an undo, and gives its text while installed.
fn round_trip(runtime: &str, file: &str, before: &str) -> String {
    let home = Home::new();
    home.write(file, before);
    let planned = succeeds(&mut integrate(&home, &format!("{runtime} --dry-run")));
    assert!(planned.contains("  + ") && !planned.contains("private"), "{planned}");
    assert_eq!(home.read(file), before);

    succeeds(&mut integrate(&home, runtime));
    let installed = home.read(file);
    assert!(succeeds(&mut integrate(&home, runtime)).contains("Nothing to change"));

    succeeds(&mut integrate(&home, &format!("{runtime} --undo")));
    assert_eq!(home.read(file), before);
    assert!(!home.path(".hermes/plugins/outwarden").exists());
    assert!(!home.path(".openclaw/outwarden-plugin").exists());
    installed
}

fn json_round_trip(runtime: &str, file: &str, before: &Value) -> Value {
    serde_json::from_str(&round_trip(runtime, file, &format!("{before:#}\n"))).unwrap()
}

#[test]
fn hooks_go_beside_the_users_own() {
    let own = json!({ "matcher": "Bash", "hooks": [{ "type": "command", "command": "lint" }] });
    let before = json!({ "hooks": { "PreToolUse": [own] }, "env": { "KEY": "private" } });
    for (runtime, file, events) in
        [("claude-code", ".claude/settings.json", 3), ("codex", ".codex/hooks.json", 2)]
    {
        let hooks = json_round_trip(runtime, file, &before)["hooks"].take();
        assert_eq!(hooks.as_object().unwrap().len(), events);
        assert_eq!(hooks["PreToolUse"][0], own);
    }
}

#[tokio::test]
async fn the_installed_hook_blocks_a_sandboxed_agent() {
    let (proxy, home) = (Proxy::start("agent.scout.sandboxed = true").await, Home::new());
    for line in ["codex --agent earlier", "codex --agent scout"] {
        let said = succeeds(integrate(&home, line).env("CODEX_HOME", "~/moved"));
        assert!(said.contains("NOT IN FORCE") && said.contains("cannot start `codex`"), "{said}");
    }
    let settings: Value = serde_json::from_str(&home.read("moved/hooks.json")).unwrap();
    let [group] = &settings["hooks"]["PreToolUse"].as_array().unwrap()[..] else {
        panic!("{settings}")
    };
    let event = json!({
        "hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": { "command": "ls" },
    });
    let script = format!("echo '{event}' | {}", group["hooks"][0]["command"].as_str().unwrap());
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &script]).env_clear().env("OUTWARDEN_STATE_DIR", proxy.state(""));
    let answer = succeeds(&mut shell);
    assert!(answer.contains("Blocked by policy"), "{answer}");
}

#[test]
fn a_timeout_that_the_user_changed_is_kept() {
    let (home, file) = (Home::new(), ".claude/settings.json");
    succeeds(&mut integrate(&home, "claude-code"));
    home.write(file, &home.read(file).replace(": 150", ": 900"));
    succeeds(&mut integrate(&home, "claude-code --agent dev"));
    let settings: Value = serde_json::from_str(&home.read(file)).unwrap();
    let hook = &settings["hooks"]["PreToolUse"][0]["hooks"][0];
    assert!(hook["command"].as_str().unwrap().contains("--agent dev"));
    assert_eq!(hook["timeout"], 900);
}

#[test]
fn codex_is_asked_to_trust_our_hook_alone_and_its_word_is_checked() {
    let home = Home::new();
    succeeds(&mut integrate(&home, "codex"));
    let settings: Value = serde_json::from_str(&home.read(".codex/hooks.json")).unwrap();
    let ours = &settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"];
    let hook = |key: &str, command: &Value, source: &str| json!({"key": key, "command": command, "source": source, "currentHash": "h"});
    let hooks = [
        hook("ours", ours, "user"),
        hook("lookalike", &json!("outwarden hook; true"), "user"),
        hook("projects", ours, "project"),
    ];
    // It stores nothing, so the hook stays untrusted.
    let answers = ["initialize", "hooks/list", "config/batchWrite", "hooks/list"].map(|id| {
        let answer = json!({"id": id, "result": {"data": [{"hooks": hooks}]}});
        format!("read -r line; echo \"$line\" >> asked; echo '{answer}'\n")
    });
    home.write("bin/codex", &format!("#!/bin/sh\n{}", answers.concat()));
    fs::set_permissions(home.path("bin/codex"), PermissionsExt::from_mode(0o755)).unwrap();

    let said = succeeds(integrate(&home, "codex").env("PATH", home.path("bin")));
    assert!(said.contains("NOT IN FORCE") && said.contains("overrides"), "{said}");
    let asked = home.read(".codex/asked");
    assert!(asked.contains("ours") && !asked.contains("lookalike") && !asked.contains("projects"));
}

#[test]
fn openclaw_gets_an_allow_entry_only_if_it_has_the_list() {
    let listed = json!({ "plugins": { "allow": ["telegram"] }, "token": "private" });
    let plugins = json_round_trip("openclaw", OPENCLAW, &listed)["plugins"].take();
    assert_eq!(plugins["allow"], json!(["telegram", "outwarden"]));
    assert_eq!(plugins["entries"], json!({ "outwarden": { "enabled": true } }));
    let open = json_round_trip("openclaw", OPENCLAW, &json!({ "token": "private" }));
    assert_eq!(open["plugins"].get("allow"), None);
}

#[test]
fn linked_settings_stay_linked_and_keep_their_mode() {
    let home = Home::new();
    home.write("dotfiles/claw.json", "{}");
    fs::set_permissions(home.path("dotfiles/claw.json"), PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink("dotfiles/claw.json", home.path("openclaw.json")).unwrap();
    succeeds(integrate(&home, "openclaw --agent scout").env("OPENCLAW_STATE_DIR", "."));

    let settings: Value = serde_json::from_str(&home.read("dotfiles/claw.json")).unwrap();
    assert_eq!(settings["plugins"]["entries"]["outwarden"]["config"]["agent"], "scout");
    let folder = settings["plugins"]["load"]["paths"][0].as_str().unwrap();
    assert!(Path::new(folder).join("index.js").is_file());
    assert_eq!(home.mode("dotfiles/claw.json"), 0o640);
}

#[test]
fn yaml_keeps_its_comments_and_its_style() {
    for (before, after) in [
        ("key: private\n", "key: private\nplugins:\n  enabled:\n    - outwarden\n"),
        ("---\r\na: 1\r\n", "---\r\na: 1\r\nplugins:\r\n  enabled:\r\n    - outwarden\r\n"),
        (
            "plugins:\n  enabled:\n  - a # mine\n\n# note\nb: |\n  plugins:\n",
            "plugins:\n  enabled:\n  - a # mine\n  - outwarden\n\n# note\nb: |\n  plugins:\n",
        ),
        ("plugins:\n  enabled: ['a'] # x\n", "plugins:\n  enabled: ['a', outwarden] # x\n"),
        ("# mine\n", "# mine\nplugins:\n  enabled:\n    - outwarden\n"),
        (
            "plugins:\n  enabled: [\n    a,\n    b,\n  ]\n",
            "plugins:\n  enabled: [\n    a,\n    b,\n    outwarden,\n  ]\n",
        ),
        ("plugins:\n  enabled: []\n", "plugins:\n  enabled: [outwarden]\n"),
        (
            "plugins:\n    disabled: [a]\n",
            "plugins:\n    enabled:\n      - outwarden\n    disabled: [a]\n",
        ),
    ] {
        assert_eq!(round_trip("hermes", HERMES, before), after);
    }
}

#[test]
fn what_cannot_be_edited_safely_is_left_alone() {
    for (runtime, file, text, remedy) in [
        ("openclaw", OPENCLAW, "{ // mine\n}", r#""paths""#),
        ("openclaw", OPENCLAW, r#"{"plugins": {"$include": "more.json"}}"#, r#""paths""#),
        ("openclaw", OPENCLAW, r#"{"plugins": {"deny": ["outwarden"]}}"#, "plugins.deny"),
        ("hermes", HERMES, "plugins: {enabled: [a]}\n", "- outwarden"),
        ("hermes", HERMES, "plugins:\n  enabled: *shared\n", "- outwarden"),
        ("hermes", HERMES, "a: &a\n  plugins:\n    enabled: [b]\n<<: *a\n", "- outwarden"),
        ("hermes", HERMES, "a: 1\n---\nb: 2\n", "- outwarden"),
        ("hermes", HERMES, "plugins:\n  disabled: [outwarden]\n", "plugins.disabled"),
        ("codex", ".codex/hooks.json", r#"{"hooks": []}"#, "|| exit 2"),
    ] {
        let home = Home::new();
        home.write(file, text);
        let said = fails(&mut integrate(&home, runtime));
        assert!(said.contains(remedy), "{said}");
        assert_eq!(home.read(file), text);
        assert_eq!(fs::read_dir(home.path(file).parent().unwrap()).unwrap().count(), 1);
    }
}

#[test]
fn an_undo_that_would_take_a_comment_along_is_refused() {
    let (home, text) = (Home::new(), "plugins:\n  enabled:\n    - outwarden # since May\n");
    home.write(HERMES, text);
    assert!(fails(&mut integrate(&home, "hermes --undo")).contains("Take this out"));
    assert_eq!(home.read(HERMES), text);
}

#[test]
fn the_plugin_follows_settings_that_were_edited_by_hand() {
    let (home, plugin) = (Home::new(), ".hermes/plugins/outwarden/__init__.py");
    home.write(HERMES, "plugins: {enabled: [outwarden]}\n");
    succeeds(&mut integrate(&home, "hermes"));
    assert!(fails(&mut integrate(&home, "hermes --undo")).contains("Take this out"));
    assert!(home.path(plugin).exists());
    home.write(HERMES, "plugins: {enabled: []}\n");
    succeeds(&mut integrate(&home, "hermes --undo"));
    assert!(!home.path(plugin).exists());
}
