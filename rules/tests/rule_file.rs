//! The rule file: what each scope does, and what is said of a mistake.

use std::time::Duration;

use outwarden_rules::checks::judge_tool_call;
use outwarden_rules::{Action, Channel, Chat, Mode, RuleFile, RuleId, ToolCall};

fn parse(source: &str) -> RuleFile {
    RuleFile::parse(source).unwrap_or_else(|problems| panic!("{}", problems[0].render("f", source)))
}

#[test]
fn the_narrower_scope_wins_key_by_key() {
    let file = parse(
        r#"
        duplicate = { window = "10s" }
        channel.slack.duplicate = { window = "20s", action = "flag" }
        agent.scout.duplicate.window = "30s"
        room.ops = { channel = "slack", chat = "C1", duplicate = "block", mode = "observe" }
        "#,
    );
    for (agent, channel, chat, seconds, action, mode) in [
        ("lead", Channel::Discord, "C1", 10, Action::Block, Mode::Enforce),
        ("lead", Channel::Slack, "C2", 20, Action::Flag, Mode::Enforce),
        ("scout", Channel::Slack, "C2", 30, Action::Flag, Mode::Enforce),
        ("scout", Channel::Slack, "C1", 30, Action::Block, Mode::Observe),
    ] {
        let policy = file.chat_policy(agent, channel, Some(&Chat::shared(chat)));
        let found = (policy.duplicate.window, policy.duplicate.action, policy.mode);
        assert_eq!(found, (Duration::from_secs(seconds), action, mode), "{agent} in {chat}");
    }
}

#[test]
fn a_table_with_no_action_turns_only_an_off_rule_on() {
    for (wider, expected) in [("off", Action::Block), ("flag", Action::Flag)] {
        let file = parse(&format!("duplicate = '{wider}'\nagent.a.duplicate.window = '1m'"));
        assert_eq!(file.policy("a").duplicate.action, expected);
    }
}

#[test]
fn deny_lists_add_up_and_allow_lists_replace() {
    let file = parse(
        r#"
        tools = { allow = ["exec"], deny = ["get_*"] }
        agent.a = { sandboxed = true, tools = { allow = ["read"], deny = ["post"] } }
        agent.b.tools.only = true
        "#,
    );
    for (agent, tool, rule) in [
        ("a", "get_weather", Some(RuleId::Tools)),
        ("a", "post", Some(RuleId::Tools)),
        ("a", "exec", Some(RuleId::CodeExecution)),
        ("a", "Read", None),
        ("a", "calculator", None),
        ("b", "calculator", Some(RuleId::Tools)),
        ("b", "exec", None),
    ] {
        let verdict =
            judge_tool_call(&ToolCall::new(tool, serde_json::Value::Null), file.policy(agent));
        assert_eq!(verdict.refusal().map(|finding| finding.rule), rule, "{agent} calls {tool}");
    }
}

#[test]
fn every_rule_is_set_by_its_id() {
    for rule in RuleId::ALL {
        for action in rule.actions() {
            let file = parse(&format!("agent.a.{rule} = '{}'", action.name()));
            assert_eq!(file.policy("a").mode, Mode::Enforce);
        }
    }
}

#[test]
fn files_load_as_people_save_them() {
    let file = parse(
        "\u{feff}[room.ops]\r\nchannel = \"telegram\"\r\nchat = -100500\r\nduplicate.window = \"5 min\"\r\n",
    );
    let policy = file.chat_policy("a", Channel::Telegram, Some(&Chat::shared("-100500")));
    assert_eq!(policy.duplicate.window, Duration::from_secs(300));
}

#[test]
fn each_mistake_has_its_line_and_its_remedy() {
    for (source, line, remedy) in [
        ("\n[dupliacte]", 2, "did you mean `duplicate`?"),
        ("[agents.a]", 1, "did you mean `agent`?"),
        ("[agent.a]\nsandboxd = true", 2, "did you mean `sandboxed`?"),
        ("[agent.a]\nsandboxed = 'yes'", 2, "expected a boolean"),
        ("[agent.a]\nruntime = 'open-claw'", 2, "did you mean `openclaw`?"),
        ("[agent.a]\nruntime = 'Open-Claw'", 2, "did you mean `openclaw`?"),
        ("[agent.a]\nallow_sockets = ['docker.sock']", 2, "whole paths"),
        ("[channel.Slack]\n[channel.slack]", 2, "merge the two"),
        ("[agent.a.pii]\n\ncreditcard = 'flag'", 3, "did you mean `credit_card`?"),
        ("[agent.'a b']", 1, "letters, digits"),
        ("[agent]\nsandboxed = true", 2, "[agent.NAME]"),
        ("[pii]\nssn = 'blok'", 2, "did you mean `block`?"),
        ("[pii]\nssn = true", 2, "use one of `off`, `flag`"),
        ("pii = 'off'", 1, "pii.ssn = "),
        ("mode = 'watch'", 1, "use one of `enforce`, `observe`"),
        ("[duplicate]\nwindow = 120", 2, "with its unit"),
        ("[tools]\nallow = 'read'", 2, "a list"),
        ("[internal]\ntokens = ['a',\n 1]", 3, "expected a string"),
        ("[server]\nauht = 'names'", 2, "did you mean `auth`?"),
        ("[channel.telegramm]", 1, "did you mean `telegram`?"),
        ("[channel.slack]\nsandbox.network = 'off'", 2, "move it"),
        ("\n[room.ops]\nchannel = 'slack'", 2, "`chat` is missing"),
        ("[room.ops]\nchannel = 'telegram'\nchat = '-100*'", 3, "give one chat's id"),
        ("[upstream.a]\nurl = 'example.org'", 2, "such as \"http://"),
        ("\nmode = observe", 2, "must be TOML"),
    ] {
        let report = RuleFile::parse(source).expect_err(source)[0].render("rules.toml", source);
        assert!(
            report.contains(&format!("rules.toml:{line}:")) && report.contains(remedy),
            "{report}"
        );
    }
}

#[test]
fn a_room_that_is_given_by_name_is_warned_of() {
    for (channel, id, name) in
        [("telegram", "-100500", "@ops"), ("discord", "42", "ops"), ("slack", "C42", "#ops")]
    {
        let room = |chat| parse(&format!("room.a = {{ channel = '{channel}', chat = '{chat}' }}"));
        assert_eq!([room(id).warnings.len(), room(name).warnings.len()], [0, 1], "{channel}");
    }
}

#[test]
fn a_word_from_a_list_loads_in_any_letter_case() {
    let source = |spelt: fn(&str) -> String| {
        let template = "mode = '«Observe»'
            server = { auth = '«Tokens»', on_store_loss = '«Refuse»' }
            operator.notify = { channel = '«Slack»', chat = 'C1', token_env = 'A' }
            upstream.own = { url = 'http://own.test', dialect = '«OpenAI»' }
            duplicate = { action = '«Flag»', answer = '«Error»', on_unknown = '«Forward»' }
            tool_abuse.excessive_calls = { action = '«Flag»', limit = 20 }
            tool_abuse.sensitive_tools.severity = '«Severe»'
            channel.«Slack».pii.ssn = '«Redact»'
            room.ops = { channel = '«Telegram»', chat = 1 }
            agent.a = { runtime = '«OpenClaw»', tools.on_block = '«Stub»' }
            test = [{ name = 'a', channel = '«Discord»', text = 'a', expect = '«Block»', rule = '«Pii.Ssn»' }]";
        let parts = template.split(['«', '»']).zip([str::to_owned, spelt].into_iter().cycle());
        parts.map(|(part, spell)| spell(part)).collect::<String>()
    };
    let meaning = |file: RuleFile| {
        let policy = file.chat_policy("a", Channel::Slack, None);
        format!("{:?}", (policy, file.agent("a"), &file.server, &file.tests))
    };
    let expected = meaning(parse(&source(str::to_lowercase)));
    for spelt in [str::to_owned, str::to_uppercase] {
        assert_eq!(meaning(parse(&source(spelt))), expected);
    }
}

#[test]
fn a_name_that_may_be_no_agents_is_warned_of() {
    let room = "room.a = { channel = 'slack', chat = 'C1'";
    for (source, warning) in [
        ("turn.order = ['laed']\n[agent.lead]".into(), Some("did you mean `lead`?")),
        ("turn.order = ['Lead']\n[agent.lead]".into(), Some("did you mean `lead`?")),
        (format!("{room}, agents = ['a', 'b'], turn.order = ['c'] }}"), Some("one of `a`, `b`")),
        (format!("{room}, agents = ['Lead'] }}\n[agent.lead]"), Some("write `lead`")),
        ("[agent.dev]\n[agent.Dev]".into(), Some("merge the two")),
        (format!("{room}, agents = ['a'], turn.order = ['a', 'b'] }}\n[agent.b]"), None),
        ("turn.order = ['a', 'b']".into(), None),
    ] {
        let file = parse(&source);
        let reports: Vec<_> = file.warnings.iter().map(|it| it.render("f", &source)).collect();
        assert_eq!(reports.len(), usize::from(warning.is_some()), "{source}: {reports:?}");
        assert!(warning.is_none_or(|words| reports[0].contains(words)), "{reports:?}");
    }
}

#[test]
fn all_mistakes_are_reported_at_once_in_order() {
    let problems =
        RuleFile::parse("lenght = 'off'\nmod = 'x'\n[agent.a]\nruntim = 'hermes'").unwrap_err();
    let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
    assert_eq!(messages, ["unknown key `lenght`", "unknown key `mod`", "unknown key `runtim`"]);
}

#[test]
fn at_most_fifty_problems_are_reported() {
    let source: String = (0..2000).map(|number| format!("key{number} = 1\n")).collect();
    assert_eq!(RuleFile::parse(&source).err().map(|problems| problems.len()), Some(50));
}

#[test]
fn every_key_of_the_built_in_rules_is_read() {
    fn keys(table: &toml::Table, prefix: &str) -> Vec<String> {
        let below = |(key, value): (&String, &toml::Value)| match value.as_table() {
            Some(inner) => keys(inner, &format!("{prefix}{key}.")),
            None => vec![format!("{prefix}{key}")],
        };
        table.iter().flat_map(below).collect()
    }
    let keys = keys(&outwarden_rules::file::BUILT_IN.parse().unwrap(), "");
    assert!(keys.len() > 100);
    for key in keys {
        assert!(RuleFile::parse(&format!("{key} = [[true]]")).is_err(), "nothing reads {key}");
    }
}

#[test]
fn a_rooms_members_follow_the_narrowest_turn_order() {
    let rules = RuleFile::parse(
        "turn.order = ['top']
         channel.slack.turn.order = ['b', 'a']
         agent.own.turn.order = ['own']
         room.plain = { channel = 'telegram', chat = 1 }
         room.slack = { channel = 'slack', chat = 'C1', agents = ['c'] }
         room.ranked = { channel = 'slack', chat = 'C2', turn.order = ['d'] }",
    )
    .unwrap();
    for (room, members) in
        [("plain", &["top", "own"][..]), ("slack", &["b", "a", "c", "own"]), ("ranked", &["d"])]
    {
        let room = rules.room(room).unwrap();
        assert_eq!(rules.members(room), members);
        assert_eq!(rules.room_policy("other", room).turn.order[0], members[0]);
    }
}
