//! Judges a made-up message or tool call with the code that live traffic uses, and sends nothing.

use std::borrow::Cow;
use std::collections::HashMap;

use outwarden_rules::checks::Outflow;
use outwarden_rules::conversation::{Decision, Rewrites, SendInfo, Sender, Step};
use outwarden_rules::detect::judge_alone;
use outwarden_rules::file::{Case, Problem};
use outwarden_rules::ledger::{Keyer, Ledger};
use outwarden_rules::{Text, ToolCall, Verdict};

use crate::clock::now;
use crate::config::{Config, InvalidRules, RuleSource};
use crate::guard::{Judged, Stream};

/// Reads a rule file and what it points at, and runs its `[[test]]` tables.
pub fn load_rules(source: &RuleSource, text: &str) -> Result<Config, InvalidRules> {
    let (mut config, name) = (Config::parse(source, text)?, source.path.display().to_string());
    config.test_failures = failed_tests(&config).iter().map(|it| it.render(&name, text)).collect();
    Ok(config)
}

pub struct DryRun {
    pub verdict: Verdict,
    /// The messages that would go out, where a repair changes the text.
    pub repaired: Option<Vec<String>>,
}

impl DryRun {
    /// Rules that depend on earlier messages, such as `duplicate`, see none. Observe mode is
    /// ignored, since the question is what the rules would do.
    pub fn of(config: &Config, case: &Case) -> Result<Self, &'static str> {
        let case =
            &Case { agent: config.rules.spelling_of(&case.agent).to_owned(), ..case.clone() };
        match (&case.text, &case.tool) {
            (Some(_), None) if case.input.is_some() || case.cwd.is_some() => {
                Err("`input` and `cwd` go with a tool, not with a text")
            }
            (Some(text), None) => Self::of_message(config, text, case),
            (None, Some(name)) => Ok(Self::of_call(config, name, case)),
            _ => Err("give either a text or a tool"),
        }
    }

    /// `allow`, or the action of the strongest finding.
    pub fn action(&self) -> &'static str {
        self.verdict.strongest().map_or("allow", |finding| finding.action.name())
    }

    fn of_call(config: &Config, name: &str, case: &Case) -> Self {
        let input = case.input.clone().unwrap_or_default();
        let call = ToolCall { cwd: case.cwd.clone(), ..ToolCall::new(name, input) };
        let policy = config.rules.policy(&case.agent).enforced();
        let tool = policy.tool(&call);
        let mut verdict = judge_alone(&tool, &policy);
        for outflow in Outflow::all(&tool, None) {
            verdict.extend(config.judge_outflow(&case.agent, &outflow, &[], false));
        }
        Self { verdict, repaired: None }
    }

    fn of_message(config: &Config, text: &str, case: &Case) -> Result<Self, &'static str> {
        let message =
            outwarden_wire::example(case.channel, &case.chat, text, case.parse_mode.as_deref())
                .ok_or("no such message can be sent on this channel")?;
        let policy =
            config.rules.chat_policy(&case.agent, case.channel, Some(&message.chat)).enforced();
        let (chat, stream) = (Cow::Borrowed(&message.chat), Stream::default());
        let (judged, mut verdict) = Judged::new(config, &policy, &message, chat, &stream);
        if verdict.block().is_none() {
            let (agent, upstream, chat) = (case.agent.clone(), String::new(), String::new());
            let sender = Sender {
                id: 0,
                note: SendInfo { agent, upstream, channel: case.channel, chat },
                book: config.book(),
                timeout: Default::default(),
                sees_inbound: true,
                last_unknown_change: None,
                is_waiting: true,
                stand_ins: Default::default(),
                rewrites: Some(Rewrites::default()),
            };
            let (keyer, empty) = (Keyer::new([0; 32]), HashMap::new());
            let step =
                judged.intent(&keyer, sender).reserve(&mut Ledger::new(&empty, now()), false);
            if let Step::Ask(findings) | Step::Decided(Decision { findings, .. }) = step {
                verdict.extend(findings);
            }
        }

        let repair = &judged.repair;
        let texts = repair.main_texts();
        let is_repaired = repair.changes_anything() && verdict.refusal().is_none();
        let repaired =
            is_repaired.then(|| texts.iter().map(Text::raw).map(str::to_owned).collect());
        Ok(Self { verdict, repaired })
    }
}

fn failed_tests(config: &Config) -> Vec<Problem> {
    let failures = config.rules.tests.iter().enumerate().filter_map(|(index, test)| {
        let failed = |key, message: String| {
            let name = test
                .name
                .as_ref()
                .map_or_else(|| "this test".to_owned(), |name| format!("test {name:?}"));
            Some(Problem::error(
                &["test", &index.to_string(), key],
                format!("{name} fails: {message}"),
            ))
        };
        let case = test.case();
        let dry_run = match DryRun::of(config, &case) {
            Ok(dry_run) => dry_run,
            Err(why) => return failed("", why.to_owned()),
        };
        let findings = &dry_run.verdict.findings;
        let got = dry_run
            .verdict
            .strongest()
            .map_or("allow".into(), |found| format!("{} by `{}`", found.action.name(), found.rule));
        let by_rule = |rule| {
            findings
                .iter()
                .any(|found| found.rule == rule && found.action.name() == test.expect.name())
        };
        let text = dry_run.repaired.as_ref().map(|parts| parts.join("\n")).or(case.text);

        if dry_run.action() != test.expect.name() {
            failed("expect", format!("the verdict is {got}"))
        } else if !test.rule.is_none_or(by_rule) {
            failed("rule", format!("the verdict is {got}"))
        } else if test.repaired.is_some() && test.repaired != text {
            failed("repaired", format!("the text would be {:?}", text.unwrap_or_default()))
        } else {
            None
        }
    });
    failures
        .map(|problem| problem.help("change the rules or the test; `outwarden try` shows more"))
        .collect()
}
