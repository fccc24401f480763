//! Codex's programs, whose calls are judged one by one. No program here is ever run.

use std::sync::Arc;

use outwarden_rules::{Policy, ToolCall, ToolDefinition};
use proptest::prelude::*;
use serde_json::json;

use crate::{call_in, decision, policy, reason};

const STATUS: &str = "const r = await tools.exec_command({cmd: 'git status'});";

fn allow_list(more: &str) -> Policy {
    policy(&format!(
        "agent.a.sandboxed = true
        tools.allow = [
          {{ tool = 'Bash', command = ['git status', 'echo *', './check.sh'] }},
          {{ tool = 'apply_patch', path = './**' }}, {more}
        ]"
    ))
}

fn exec(program: &str) -> ToolCall {
    call_in(Some("/p"), "exec", program.into())
}

fn expect(policy: &Policy, expected: &str, programs: &[&str]) {
    let found =
        programs.iter().map(|it| (it, decision(policy, &exec(it)), reason(policy, &exec(it))));
    let wrong: Vec<_> = found.filter(|(_, decision, _)| *decision != expected).collect();
    assert!(wrong.is_empty(), "expected {expected}: {wrong:#?}");
}

#[test]
fn a_program_of_allowed_calls_needs_no_entry_of_its_own() {
    let long = format!("*** Add File: a\n{}", "+let a = \"b\";\n".repeat(10_000));
    let programs = [
        "text((await tools.exec_command({\"cmd\": \"git status\"})).output);",
        "// @exec: {\"yield_time_ms\": 5}\r\nawait tools.exec_command({cmd: `echo \\u{e9}`, shell: 'bash'})",
        "const cmd = 'git ' + \"status\"; const {output} = await tools.exec_command({cmd}); text(output)",
        "const all = await Promise.all([tools.exec_command({cmd: './check.sh', workdir: '/p'})]);
         for (const r of all) { if (r?.exit_code !== 0) text(`failed: ${r.output.slice(0, 9)}`) }
         for (let i = 0; i < all.length; i++) text(JSON.stringify(all[i]));
         all.forEach((r) => text(r.output.split(/\\n/)[0]));",
        &format!("{STATUS} await tools.write_stdin({{session_id: r.session_id, chars: ''}})"),
        &format!("{STATUS} await tools.write_stdin({{session_id: 1, chars: 'echo a\\n'}})"),
        "const patch = String.raw`*** Begin Patch\n*** Add File: a\n+\\n\n`; await tools.apply_patch(patch)",
        "await tools.apply_patch(['*** Begin Patch', '*** Delete File: a',].join('\\n'))",
        &format!("await tools.apply_patch({})", json!(long)),
        "await tools.update_plan({plan: load('plan')}); await tools.goals__get_goal({})",
        "text(ALL_TOOLS.filter((it) => it.name.includes('a')))",
    ];
    expect(&allow_list(""), "allow", &programs);
}

#[test]
fn no_other_call_gets_through_even_if_exec_is_allowed() {
    let endings = [
        "await tools.exec_command({cmd: 'id'})",
        "await tools.exec_command({cmd: './check.sh', workdir: '/p/other'})",
        "await tools.exec_command({cmd: 'echo', cmd: 'id'})",
        "await tools.exec_command({cmd: 'echo\\x3bid'})",
        "await tools.exec_command({cmd: 'echo', ...r})",
        "await tools.exec_command({cmd: 'echo', [r.key]: 'id'})",
        "await tools.exec_command({cmd: 'echo', toJSON: () => r})",
        "await tools.exec_command({cmd: `echo '${r.output}'`})",
        "let cmd = 'echo'; cmd = 'id'; await tools.exec_command({cmd})",
        "const cmd = 'echo'; ['id'].map((cmd) => tools.exec_command({cmd}))",
        "const a = {cmd: 'echo'}; a.cmd = 'id'; await tools.exec_command(a)",
        "const a = ['echo']; a.unshift('id'); await tools.exec_command({cmd: a})",
        "const String = {raw: () => 'id'}; await tools.exec_command({cmd: String.raw`echo`})",
        "await tools.write_stdin({session_id: 1, chars: 'id\\n'})",
        "await tools.write_stdin({session_id: 1, chars: 'echo '})",
        "await tools.apply_patch('*** Add File: ../a')",
        "await tools.web__run({})",
        "await tools.mcp__crm__get_order({})",
        "const t = tools; t.exec_command({cmd: 'id'})",
        "tools['exec_' + 'command']({cmd: 'id'})",
        "tools.valueOf().exec_command({cmd: 'id'})",
        "\\u0074ools.exec_command({cmd: 'id'})",
        "globalThis.tools.exec_command({cmd: 'id'})",
        "{ const eval_ = 1, Function = 1 } Function('a')()",
        "text.constructor('a')()",
        "const k = 'constructor'; text[k]('a')()",
        "const {'constructor': f} = text; f('a')()",
        "const {constructor} = text; constructor('a')()",
        "await import('a')",
        "// a\u{2028}tools.exec_command({cmd: 'id'})",
        "// a\\\ntools.exec_command({cmd: 'id'})",
        "/* \\*/ tools.exec_command({cmd: 'id'}) /* */",
        "text('\\\\'); tools.exec_command({cmd: 'id'}) // ')",
        "text(",
    ];
    let programs = endings.map(|ending| format!("{STATUS}\n{ending}"));
    for more in ["", "'exec'"] {
        expect(&allow_list(more), "block", &programs.each_ref().map(String::as_str));
    }
    let why = reason(&allow_list(""), &exec(&format!("{STATUS} const t = tools")));
    assert!(why.contains("a use of `tools` other than"), "{why}");
}

#[test]
fn only_codexs_own_exec_is_taken_for_a_program() {
    let schema = json!({ "properties": { "command": {} } });
    let definition = Some(Arc::new(ToolDefinition { schema, ..ToolDefinition::default() }));
    for call in [
        ToolCall { definition, ..exec(STATUS) },
        ToolCall { is_mcp: true, ..exec(STATUS) },
        ToolCall::new("exec", json!({ "code": STATUS })),
        exec("text(1)"),
    ] {
        assert_eq!(decision(&allow_list(""), &call), "block", "{call:?}");
    }
}

#[test]
fn allowing_exec_or_bash_outright_allows_any_command() {
    for name in ["exec", "Bash"] {
        let policy = policy(&format!("agent.a = {{ sandboxed = true, tools.allow = ['{name}'] }}"));
        expect(&policy, "allow", &["await tools.exec_command({cmd: load('a')})"]);
        expect(&policy, "block", &["await tools.web__run({})"]);
    }
}

#[test]
fn deny_and_ask_see_the_calls_inside() {
    let programs = [
        "await tools.exec_command({cmd: 'git push'})",
        "await tools.exec_command({cmd: `git push ${load('remote')}`})",
        "await tools.write_stdin({session_id: load('id'), chars: 'git push\\r'})",
        "await tools.write_stdin({chars: 'git pu'}); await tools.write_stdin({chars: 'sh\\n'})",
        "for (const cmd of ['ls', 'git push']) await tools.exec_command({cmd})",
        "const {exec_command: run} = tools; await run({cmd: 'git push'})",
        "async function go() { return tools['exec_command']({cmd: 'git push'}) } await go()",
    ];
    for (list, expected) in [("deny", "block"), ("ask", "ask")] {
        let policy = policy(&format!("tools.{list} = [{{ tool = 'Bash', command = 'git push' }}]"));
        expect(&policy, expected, &programs);
        expect(&policy, "allow", &[&format!("{STATUS} text('git push')")]);
    }
    expect(&policy(""), "block", &["await tools.exec_command({cmd: 'rm -rf ~'})"]);
}

#[test]
fn a_program_is_summed_up_by_its_calls() {
    let call = exec(&format!("{STATUS} await tools.apply_patch('*** Add File: a')"));
    let tool = policy("").tool(&call);
    let summary = tool.summary();
    assert_eq!(
        [summary.commands, summary.paths, tool.writes],
        [["git status"], ["/p/a"], ["/p/a"]]
    );
}

#[test]
fn huge_and_deep_programs_end_and_are_not_allowed() {
    let doubled: String = (1..60).map(|n| format!("const a{n} = a{0} + a{0};", n - 1)).collect();
    let mut programs = ["(", "[", "`${", "tools.a(", "a => ", "tools.a();", "{a:", "\"\\\\"]
        .map(|it| it.repeat(60_000))
        .to_vec();
    programs.push(format!("const a0 = 'a'; {doubled} tools.exec_command({{cmd: a59}})"));
    let (costly, calls) = ("echo;".repeat(250), "tools.exec_command({cmd});".repeat(60));
    programs.push(format!("const cmd = '{costly}'; {calls}"));
    for program in programs {
        assert_eq!(decision(&allow_list(""), &exec(&program)), "block", "{}", &program[..20]);
    }
}

proptest! {
    #[test]
    fn no_program_panics(text in r#"(tools\.exec_command\(|\{cmd:|const a=|\\u|\$\{|[-a0é'"`\\(){}\[\],.+;/ \n]){0,24}"#) {
        policy("").tool(&exec(&text));
    }
}
