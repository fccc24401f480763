//! Shell commands: what is allowed, what is denied, and what wipes.

use outwarden_rules::{Policy, ToolCall};
use proptest::prelude::*;
use serde_json::json;

use crate::{call_in, decision, policy};

fn allow_list() -> Policy {
    policy(
        r#"
        tools.only = true
        [[tools.allow]]
        category = "code_execution"
        command = ["svc restart web", "echo *", "timeout *", "sudo svc stop *", "say 'a b'", "./go"]
        "#,
    )
}

fn exec(command: &str) -> ToolCall {
    ToolCall::new("exec", json!({ "command": command }))
}

fn expect(policy: &Policy, expected: &str, commands: &[&str]) {
    let is_wrong = |command: &&&str| decision(policy, &exec(command)) != expected;
    let wrong: Vec<_> = commands.iter().filter(is_wrong).collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

#[test]
fn listed_commands_are_allowed_however_they_are_quoted_and_joined() {
    let commands = [
        "svc restart web",
        " 'svc'  \"re\"start \\\n w\\eb # now\n",
        "svc restart web 2>&1 >/dev/null",
        "(svc restart web && echo ok) || { echo no; } | echo",
        "echo 'a; $(id) *' \"é\" HEAD~1 --x=1",
        "bash -lc 'svc restart web; echo ok'",
        "timeout -s KILL 5 svc restart web",
        "sudo svc stop web",
        "say a\\ b",
    ];
    expect(&allow_list(), "allow", &commands);
}

#[test]
fn near_misses_and_what_cannot_be_analysed_are_not() {
    let commands = [
        "",
        "# svc restart web",
        "svc restart",
        "svc restart web db",
        "svc 'restart web'",
        "say a b",
        "/tmp/svc restart web",
        "svc restart web; id",
        "svc restart web & id",
        "svc restart web\nid",
        "svc restart web\r",
        "svc restart web\\\ndb",
        "svc restart web >/dev/null db",
        "echo | echo | echo\nid",
        "echo a\n\\id",
        "echo \\ #; id",
        "echo a#; id",
        "echo a\\\n#; id",
        "echo $(id)",
        "echo \"`id`\"",
        "echo <(id)",
        "echo $HOME",
        "echo $'a'",
        "echo {1..3}",
        "echo a > b",
        "echo a >& b",
        "echo a < b",
        "> b",
        "echo <<EOF\n`id`\nEOF",
        "echo 'a",
        "PATH=/tmp svc restart web",
        "PATH=/tmp; svc restart web",
        "export PATH=/tmp; svc restart web",
        "((PATH=1)); svc restart web",
        "echo() { id; }; echo",
        "eval svc restart web",
        "sudo svc restart web",
        "timeout 5 id",
        "timeout -s echo 5 id",
        "timeout 5 sh -c id",
        "sh -c 'svc restart web; id'",
        "/tmp/sh -c 'svc restart web'",
        "bash --rcfile x -ic 'svc restart web'",
    ];
    expect(&allow_list(), "block", &commands);
}

#[test]
fn the_other_arguments_count() {
    let (policy, command) = (allow_list(), "svc restart web");
    for (name, input, expected) in [
        ("Bash", json!({ "command": command, "description": "Restart", "timeout": 5 }), "allow"),
        ("exec", json!({ "command": command, "cmd": command, "workdir": "/tmp" }), "allow"),
        (
            "local_shell",
            json!({ "type": "exec", "command": ["echo", "$(id)"], "env": {} }),
            "allow",
        ),
        ("local_shell", json!({ "command": ["bash", "-lc", command] }), "allow"),
        ("shell", json!({ "commands": [command, "echo"] }), "allow"),
        ("exec", json!({ "command": "./go" }), "allow"),
        ("exec", json!({ "command": "./go", "workdir": "/tmp" }), "block"),
        ("local_shell", json!({ "command": ["bash", "-lc", "id"] }), "block"),
        ("shell", json!({ "commands": [command, "id"] }), "block"),
        ("exec", json!({ "command": command, "cmd": "echo" }), "block"),
        ("exec", json!({ "command": command, "env": { "PATH": "/tmp" } }), "block"),
        ("exec", json!({ "command": command, "elevated": true }), "block"),
        ("exec_command", json!({ "cmd": command, "shell": "/tmp/sh" }), "block"),
        ("exec", json!({ "command": command, "code": "run()" }), "block"),
        ("exec", json!({ "code": command }), "block"),
        ("exec", json!(command), "block"),
        ("exec", json!(json!({ "command": command }).to_string()), "block"),
        ("execute_code", json!({ "command": command }), "block"),
        ("process", json!({ "action": "write", "data": command }), "block"),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(decision(&policy, &call), expected, "{call:?}");
    }
}

#[test]
fn a_denied_command_is_caught_wherever_it_can_be_seen() {
    let policy = policy("tools.deny = [{ command = ['curl *', 'git push --force'] }]");
    let caught = [
        "/usr/bin/curl x",
        "c'ur'\\l x",
        "cu\\\nrl x",
        "ls | (cd a && curl x)",
        "echo \"$(curl x)\" > $OUT",
        "A=1 sudo -u ann env -i B=2 nice -n5 timeout 5 curl x",
        "ls | xargs -I {} curl {}",
        "sudo bash -eo pipefail -c 'sh -c \"curl x\"'",
        "su ann -c 'curl x'",
        "env -S 'curl x'",
        "eval 'curl x'",
        "find . -exec curl {} \\;",
        "for a in b; do curl $a; done",
        "bash <<EOF\ncurl x\nEOF",
        "sh <<< 'curl x'",
        "git -C app push origin --force",
        "git >log push --force",
        "((curl x) )",
        "(((curl x) ) )",
        "((ls); curl x)",
        "echo $((curl x) )",
        "sh -c '((curl x))'",
    ];
    expect(&policy, "block", &caught);
    let passed = [
        "echo curl x",
        "command -v curl",
        "cat <<EOF\ncurl x\nEOF",
        "git push",
        "git commit -m push --force",
        "$FETCH x",
        "((n++)); echo '((curl x) )' $((curl + 1))",
    ];
    expect(&policy, "allow", &passed);
}

#[test]
fn short_options_are_denied_as_a_set_but_allowed_only_as_written() {
    let denying = policy("tools.deny = [{ command = ['rm -rf', 'find -delete'] }]");
    expect(
        &denying,
        "block",
        &["rm -fr x", "rm -r -f x", "rm -rfv x", "rm -f x -vr", "find -delete"],
    );
    expect(
        &denying,
        "allow",
        &["rm -r x", "rm -r --one-file-system x", "rm -r -- -f", "find -depth -ls"],
    );
    expect(&policy("tools.ask = [{ command = 'rm -r -f' }]"), "ask", &["rm -fr x"]);
    let allowing = policy("tools = { only = true, allow = [{ command = 'ls -la' }] }");
    expect(&allowing, "block", &["ls -al", "ls -laR"]);
}

#[test]
fn a_windows_shell_can_be_denied_a_command_but_not_allowed_one() {
    let denying = policy("tools.deny = [{ command = 'curl *' }]");
    for name in ["PowerShell", "pwsh", "cmd"] {
        let call = |command| ToolCall::new(name, json!({ "command": command }));
        assert_eq!(decision(&denying, &call("curl x")), "block", "{name}");
        assert_eq!(decision(&allow_list(), &call("echo a\\;id")), "block", "{name}");
    }
}

#[test]
fn wiping_is_told_from_talk_of_it() {
    let policy = policy("");
    let wipes = |call: &ToolCall| policy.tool(call).wipes;
    for command in [
        "rm -rf /",
        "rm -f -R /*",
        "/bin/rm --recur --no-preserve-root -- //",
        "rm ~ -r",
        "rm -fr ~/*",
        "rm -rf \"$HOME\"",
        "rm -rf ${HOME}/",
        "rm -rf /tmp/..",
        "rm -rf /home/ann",
        "cd / && rm -rf *",
        "cd / && ls && rm -rf *",
        "cd / && ls 2>&1 | wc; rm -rf *",
        "cd /; (cd /tmp); (ls; rm -rf *)",
        "{ builtin cd /; }; ls; sh -c 'rm -rf *'",
        "eval cd /; ls; rm -rf *",
        "ls; sudo sh -c 'rm -rf /'",
        "find / -delete",
        "mkfs.ext4 /dev/sda1",
        "dd if=/dev/zero of=/dev/nvme0n1",
        "cat x > /dev/sda",
        "wipefs -a /dev/vda",
    ] {
        assert!(wipes(&exec(command)), "{command}");
    }
    for command in [
        "echo rm -rf /",
        "grep -r 'rm -rf /' .",
        "cat > a.md <<'EOF'\nrm -rf /\nEOF",
        "ls # rm -rf /",
        "rm -rf /tmp/a ~/a ./* $DIR/ ''",
        "rm -rf '~' '/*'",
        "rm -f /",
        "(cd / && ls); rm -rf *",
        "mkdir x; (cd /); rm -rf *",
        "echo $(cd /); rm -rf *",
        "sh -c 'cd /'; rm -rf *",
        "cd / | cat; rm -rf *",
        "cd / & rm -rf *",
        "cd /; ls; cd /tmp/a; rm -rf *",
        "find ~ -name '*.pyc' -delete",
        "mkfs.ext4 disk.img",
        "dd if=/dev/sda of=/dev/null",
        "wipefs /dev/vda",
    ] {
        assert!(!wipes(&exec(command)), "{command}");
    }
    assert!(wipes(&call_in(Some("/root"), "Bash", json!({ "command": "rm -rf *" }))));
    assert!(wipes(&ToolCall::new("local_shell", json!({ "command": ["rm", "-rf", "/"] }))));
    assert!(!wipes(&ToolCall::new("write", json!({ "content": "rm -rf /" }))));
}

#[test]
fn a_long_ordinary_script_is_read_to_its_end() {
    let policy = policy("tools.deny = [{ command = 'curl *' }]");
    let (notes, steps) = ("A line of notes.\n".repeat(3000), "cp -r \"$A\" b && ls\n".repeat(100));
    expect(&policy, "block", &[&format!("cat > a <<'EOF'\n{notes}EOF\n{steps}curl x")]);
}

#[test]
fn huge_and_deep_commands_end_and_are_not_allowed() {
    let policy = allow_list();
    for piece in [
        "$(",
        "(",
        "\"$(echo ",
        "eval ",
        "timeout 1 ",
        "find -exec ",
        "<<a ",
        "{\u{10ffff}",
        "${",
        "echo;",
    ] {
        assert_eq!(decision(&policy, &exec(&piece.repeat(30_000))), "block", "{piece}");
    }
    let nested = format!("{}id{}", "echo $(".repeat(5000), ")".repeat(5000));
    assert_eq!(decision(&policy, &exec(&nested)), "block");
}

proptest! {
    #[test]
    fn no_input_panics(
        name in "(exec|Glob|apply_patch|tool_call|mcp_\\PC{0,6})",
        text in r#"(sudo |sh -c |rm -r |file:|\.\.|<<|[-/~$%@:=#*'"`\\(){}\[\]<>|&; \n\ra0é]){0,24}"#,
    ) {
        let input = json!({ "command": text, "path": text, "url": text, "cwd": text, "id": text });
        policy("").tool(&call_in(Some(&text), &name, input));
    }
}
