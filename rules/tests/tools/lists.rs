//! Entries by name, category, path and host.

use outwarden_rules::{RuleFile, ToolCall};
use serde_json::{Value, json};

use crate::{call_in, decision, policy};

#[test]
fn deny_wins_over_ask_and_ask_over_allow() {
    let policy = policy(
        r#"
        agent.a.sandboxed = true
        tools.allow = ["network", "category:database", "mcp__notes__read", "write_poem"]
        tools.ask = ["browser_*", "gateway"]
        tools.deny = ["browser_type", { category = "database", tool = "write_*" }]
        "#,
    );
    for (name, expected) in [
        ("web_fetch", "allow"),
        ("browser_click", "ask"),
        ("browser_type", "block"),
        ("mcp_my_web_browser_type", "block"),
        ("gateway", "ask"),
        ("read_query", "allow"),
        ("write_query", "block"),
        ("write_poem", "allow"),
        ("mcp_notes_read", "allow"),
        ("mcp__disk__read", "block"),
    ] {
        assert_eq!(decision(&policy, &ToolCall::new(name, Value::Null)), expected, "{name}");
    }
}

#[test]
fn an_ask_that_only_flags_does_not_open_the_sandbox() {
    let flags =
        policy("agent.a = { sandboxed = true, tools = { action = 'flag', ask = ['exec'] } }");
    assert_eq!(decision(&flags, &ToolCall::new("exec", Value::Null)), "block");
    assert!(policy("tools.ask = ['exec']").restricts_tools() && !policy("").restricts_tools());
}

#[test]
fn an_allowed_path_surely_lies_in_the_folder() {
    let policy = policy(
        "tools = { only = true, allow = [{ path = ['/srv/notes/**', '/tmp/*.txt', 'out/*', '~/a'] }] }",
    );
    for (cwd, path, expected) in [
        (None, "/srv/notes", "allow"),
        (None, "/srv//notes/./a/../b.md", "allow"),
        (None, "file:///srv/notes/a", "allow"),
        (Some("/srv/notes"), "a.md", "allow"),
        (Some("/w"), "/w/out/a", "allow"),
        (None, "out/a", "allow"),
        (None, "~/a", "allow"),
        (None, "/tmp/a.txt", "allow"),
        (None, "/tmp/a/b.txt", "block"),
        (None, "/srv/notes/../keys", "block"),
        (None, "/srv/notes-old/a", "block"),
        (None, "srv/notes/a", "block"),
        (None, "../out/a", "block"),
        (None, "./~/a", "block"),
        (None, "file:///srv/notes/%2e%2e/keys", "block"),
        (Some("/srv/notes"), "~/.ssh/id", "block"),
        (Some("/srv/notes"), "$OLDPWD/a", "block"),
        (Some("/srv/notes"), "@/etc/hosts", "block"),
        (Some("/srv/notes"), " /etc/hosts", "block"),
        (Some("/srv/notes"), r"..\keys", "block"),
    ] {
        let call = call_in(cwd, "read", json!({ "path": path }));
        assert_eq!(decision(&policy, &call), expected, "{path} in {cwd:?}");
    }
    for (name, input, expected) in [
        ("move_file", json!({ "source": "/srv/notes/a", "destination": "/tmp/a.txt" }), "allow"),
        ("move_file", json!({ "source": "/srv/notes/a", "destination": "/etc/a" }), "block"),
        ("read", json!({ "path": "/srv/notes/a", "filePath": "/etc/a" }), "block"),
        ("read", json!({ "paths": ["/srv/notes/a", { "path": "/etc/a" }] }), "block"),
        ("read", json!({ "path": "keys", "cwd": "/srv/notes" }), "block"),
        ("read", json!({}), "block"),
        ("Glob", json!({ "path": "/srv/notes", "pattern": "**/*.{md,txt}" }), "allow"),
        ("Glob", json!({ "path": "/srv/notes", "pattern": "/etc/*" }), "block"),
        ("Glob", json!({ "path": "/srv/notes", "pattern": "{/etc,a}/*" }), "block"),
        ("apply_patch", json!("*** Add File: /srv/notes/a\n+hi"), "allow"),
        ("apply_patch", json!("*** Add File: /srv/notes/a\n*** Delete File: /etc/a"), "block"),
        ("execute_code", json!({ "code": "print(1)", "path": "/srv/notes/a" }), "block"),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(decision(&policy, &call), expected, "{call:?}");
    }
}

#[test]
fn a_denied_path_is_caught_however_it_is_written() {
    let policy = policy("tools.deny = [{ path = ['/etc/**', '~/.ssh/**', '.env'] }]");
    for (path, expected) in [
        ("/srv/../etc/hosts", "block"),
        ("../../etc/hosts", "block"),
        ("~/../../etc/hosts", "block"),
        ("/ETC/hosts", "block"),
        ("file://localhost/%65tc/hosts", "block"),
        ("/home/ann/.ssh/id", "block"),
        ("$HOME/.ssh/id", "block"),
        (".ssh/id", "block"),
        ("/srv/app/.env", "block"),
        ("/srv/etc/hosts", "allow"),
        ("notes/.env.example", "allow"),
    ] {
        assert_eq!(
            decision(&policy, &ToolCall::new("read", json!({ "path": path }))),
            expected,
            "{path}"
        );
    }
    let by_url = ToolCall::new("web_fetch", json!({ "url": "file:///etc/hosts" }));
    assert_eq!(decision(&policy, &by_url), "block");
}

#[test]
fn hosts_are_read_as_clients_read_them() {
    let allow = policy("tools = { only = true, allow = [{ host = '*.example.org' }] }");
    let deny = policy("tools.deny = [{ host = ['bad.example', '192.0.2.1'] }]");
    for (url, is_allowed, is_denied) in [
        ("https://docs.example.org/a?b=@bad.example", true, false),
        ("HTTPS://ann:pw@Docs.Example.ORG.:8443", true, false),
        ("docs.example.org:8080/a", true, false),
        ("https://example.org", false, false),
        ("https://docs.example.org.other.example", false, false),
        ("https://docs.example.org@bad.example/", false, true),
        (r"https://bad.example\@docs.example.org/", false, true),
        (r"https://docs.example.org\@bad.example/", false, true),
        ("https://bad.example#.example.org", false, true),
        ("https:/\\BAD.exam\tple./", false, true),
        ("https://%62ad。example", false, true),
        ("http://0xc0.0.513/", false, true),
        ("http://[::ffff:192.0.2.1]:80/", false, true),
        ("javascript://docs.example.org/%0aalert(1)", false, false),
    ] {
        let call = ToolCall::new("web_fetch", json!({ "url": url }));
        let found = (decision(&allow, &call) == "allow", decision(&deny, &call) == "block");
        assert_eq!(found, (is_allowed, is_denied), "{url}");
    }
    let both = json!({ "urls": ["https://docs.example.org", "https://bad.example"] });
    let both = ToolCall::new("web_extract", both);
    assert_eq!([decision(&allow, &both), decision(&deny, &both)], ["block"; 2]);
}

#[test]
fn a_denied_command_is_denied_in_every_shell() {
    let named = policy("tools.deny = [{ tool = 'Bash', command = 'git push *' }]");
    let of_server = policy("tools.deny = [{ tool = 'mcp__prod__exec', command = 'git push' }]");
    for (name, input) in [
        ("Monitor", json!({ "command": "git push" })),
        ("exec_command", json!({ "cmd": "git push" })),
        ("mcp__box__frob", json!({ "argv": ["git", "push"] })),
        ("write_stdin", json!({ "chars": "\u{3}git push\r" })),
        ("process", json!({ "action": "paste", "text": "git push" })),
        ("process", json!({ "action": "send-keys", "keys": ["git push", "Enter"] })),
        ("terminal", json!({ "action": "input", "data": "git push\n" })),
        ("tmux_send_keys", json!({ "keys": "git push" })),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(
            [decision(&named, &call), decision(&of_server, &call)],
            ["block", "allow"],
            "{call:?}"
        );
    }
}

#[test]
fn a_denied_host_or_path_is_seen_in_a_command() {
    let policy = policy(
        "tools.deny = [
          { host = '*.bad.example' }, { tool = 'Bash', path = '/etc/**' }, { tool = 'Write', path = '/srv/**' },
        ]",
    );
    for (command, expected) in [
        ("pip install --index-url=https://a.bad.example/x b", "block"),
        ("curl -s a.bad.example/x", "block"),
        ("ssh ann@a.bad.example", "block"),
        ("git clone git@a.bad.example:a/b", "block"),
        ("cd / && cat etc/hosts", "block"),
        ("cat /e*/hosts", "block"),
        ("grep -r https://a.bad.example etc", "allow"),
        ("cat a.bad.example /srv/a", "allow"),
    ] {
        let call = ToolCall::new("terminal", json!({ "command": command }));
        assert_eq!(decision(&policy, &call), expected, "{command}");
    }
}

#[test]
fn a_denied_path_or_host_is_seen_in_arguments_that_nothing_explains() {
    let policy = policy(
        "tools.deny = [{ path = '**/.env' }, { host = 'bad.example' }, { command = 'git push' }]",
    );
    let url = "https://bad.example/a";
    for (name, input, expected) in [
        ("read_file", json!({ "args": { "file": [{ "path": ".env" }] } }), "block"),
        ("read_file", json!({ "__arg1": ".env" }), "block"),
        ("read_many_files", json!({ "paths": ["**/.env*"] }), "block"),
        ("frob", json!({ "SearchPath": ".env" }), "block"),
        ("send_email", json!({ "attachments": ["/a/.env"] }), "block"),
        ("apply_patch", json!({ "patchText": "*** Delete File: .env" }), "block"),
        ("scrape", json!({ "website": url }), "block"),
        ("browser", json!({ "request": { "url": url } }), "block"),
        ("requests_get", json!(url), "block"),
        ("terminal", json!({ "__arg1": "git push" }), "block"),
        ("Write", json!({ "file_path": ".gitignore", "content": ".env" }), "allow"),
        ("Edit", json!({ "file_path": "a", "old_string": url }), "allow"),
        ("frob", json!({ "title": ".env", "body": format!("{url} is down") }), "allow"),
        ("final_answer", json!({ "answer": url }), "allow"),
    ] {
        let call = ToolCall::new(name, input);
        assert_eq!(decision(&policy, &call), expected, "{call:?}");
    }
}

#[test]
fn a_relative_deny_holds_at_any_depth_but_for_the_whole_project() {
    for (pattern, path, expected) in [
        ("./*.pem", "/p/certs/a.pem", "block"),
        ("./**/*.pem", "/q/a.pem", "block"),
        ("./**", "/p/a", "block"),
        ("./**", "/q/a", "allow"),
    ] {
        let policy = policy(&format!("tools.deny = [{{ path = '{pattern}' }}]"));
        let call = call_in(Some("/p"), "read", json!({ "path": path }));
        assert_eq!(decision(&policy, &call), expected, "{pattern} {path}");
    }
}

#[test]
fn an_entry_loads_if_any_part_of_it_can_match() {
    let policy = policy(
        "tools.only = true
        tools.allow = [
          { tool = 'read', path = '/a/**', host = 'a.example' }, { command = ['ls', 'xargs *'] }, 'factory:make',
        ]",
    );
    for (name, input) in [
        ("read", json!({ "path": "/a/b" })),
        ("exec", json!({ "command": "ls" })),
        ("factory:make", json!({})),
    ] {
        assert_eq!(decision(&policy, &ToolCall::new(name, input)), "allow", "{name}");
    }
}

#[test]
fn a_command_denied_to_one_server_is_not_denied_to_others() {
    for entry in ["prod.exec", "prod__exec", "prod/*"] {
        let policy = policy(&format!("tools.deny = [{{ tool = '{entry}', command = 'reboot' }}]"));
        let run = |name| decision(&policy, &ToolCall::new(name, json!({ "command": "reboot" })));
        assert_eq!([run("prod__exec"), run("Bash")], ["block", "allow"], "{entry}");
    }
}

#[test]
fn a_mistake_in_an_entry_is_explained() {
    for (entry, explanation) in [
        ("7", "a string, or a table"),
        ("''", "expected a tool's name"),
        ("'Bash(git *)'", "arguments go in a table"),
        ("'category:netwrk'", "did you mean `network`?"),
        ("{}", "an entry needs a tool"),
        ("{ comand = 'ls' }", "did you mean `command`?"),
        ("{ tool = 1 }", "a string or a list of strings"),
        ("{ tool = 'exec', command = [] }", "this list is empty"),
        ("{ command = '' }", "expected a command"),
        ("{ command = 'ls | wc' }", "give one command"),
        ("{ command = 'cat /srv/*' }", "stands alone at the end"),
        ("{ path = '/srv/[' }", "this is no glob"),
        ("{ path = '../a' }", "with no `..`"),
        ("{ host = 'https://example.org' }", "no scheme, port or path"),
        ("{ tool = 'category:netwrk' }", "did you mean `network`?"),
        ("'catgory:network'", "a category is written"),
        ("{ tool = 'file_system', path = '/a' }", "names a category"),
        ("{ tool = 'Read', category = 'network' }", "no tool here is in that category"),
        ("{ tool = ['Read', 'todo'], command = 'ls' }", "no tool here takes a command"),
        ("{ category = 'network', command = 'curl *' }", "no tool here takes a command"),
        ("{ tool = 'web_search', host = 'a.example' }", "no tool here takes a URL"),
        ("{ tool = 'todo', path = '/a' }", "no tool here takes a path"),
        ("{ path = '$PROJECT/**' }", "takes no variable"),
        ("{ command = 'xargs *' }", "no entry can allow a command with `xargs`"),
        ("{ writes_outside = './**' }", "can only forbid"),
    ] {
        let source = format!("tools.allow = [{entry}]");
        let report = RuleFile::parse(&source).unwrap_err()[0].render("f", &source);
        assert!(report.contains(explanation), "{report}");
    }
}
