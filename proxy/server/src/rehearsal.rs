//! Judges a made-up message or tool call with the code that live traffic uses, and sends nothing.

use outwarden_rules::checks::{Context, judge_message, judge_tool_call};
use outwarden_rules::file::{Case, Problem};
use outwarden_rules::{Text, ToolCall, Verdict};

use crate::Config;

pub struct Rehearsal {
    pub verdict: Verdict,
    /// The messages that would go out, where a repair changes the text.
    pub repaired: Option<Vec<String>>,
}

impl Rehearsal {
    /// `allow`, or the action of the strongest finding.
    pub fn action(&self) -> &'static str {
        self.verdict.strongest().map_or("allow", |finding| finding.action.name())
    }
}

impl Config {
    /// Rules that depend on earlier messages, such as `duplicate`, see none. Observe mode is
    /// ignored, since the question is what the rules would do.
    pub fn rehearse(&self, case: &Case) -> Result<Rehearsal, &'static str> {
        match (&case.text, &case.tool) {
            (Some(_), None) if case.input.is_some() || case.cwd.is_some() => {
                Err("`input` and `cwd` go with a tool, not with a text")
            }
            (Some(text), None) => self.rehearse_message(text, case),
            (None, Some(name)) => Ok(self.rehearse_call(name, case)),
            _ => Err("give either a text or a tool"),
        }
    }

    fn rehearse_call(&self, name: &str, case: &Case) -> Rehearsal {
        let input = case.input.clone().unwrap_or_default();
        let call = ToolCall { cwd: case.cwd.clone(), ..ToolCall::new(name, input) };
        let policy = self.rules.policy(&case.agent).enforced();
        Rehearsal { verdict: judge_tool_call(&call, &policy), repaired: None }
    }

    fn rehearse_message(&self, text: &str, case: &Case) -> Result<Rehearsal, &'static str> {
        let message =
            outwarden_wire::example(case.channel, &case.chat, text, case.parse_mode.as_deref())
                .ok_or("no such message can be sent on this channel")?;
        let policy =
            self.rules.chat_policy(&case.agent, case.channel, Some(&message.chat)).enforced();
        let context = Context { chat: &message.chat, secrets: &self.secrets, earlier: "" };
        let (verdict, repair) = judge_message(&message, &policy, context);

        let texts = match &repair.split {
            _ if repair.is_empty => &[],
            Some(split) => &split.parts[..],
            None => repair.message.texts.get(..1).unwrap_or_default(),
        };
        let is_repaired = repair.changes_anything() && verdict.refusal().is_none();
        let repaired =
            is_repaired.then(|| texts.iter().map(Text::raw).map(str::to_owned).collect());
        Ok(Rehearsal { verdict, repaired })
    }

    /// Runs the rule file's `[[test]]` tables.
    pub(crate) fn failed_tests(&self) -> Vec<Problem> {
        let failures = self.rules.tests.iter().enumerate().filter_map(|(index, test)| {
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
            let rehearsal = match self.rehearse(&test.case) {
                Ok(rehearsal) => rehearsal,
                Err(why) => return failed("", why.to_owned()),
            };
            let findings = &rehearsal.verdict.findings;
            let got = rehearsal.verdict.strongest().map_or("allow".into(), |found| {
                format!("{} by `{}`", found.action.name(), found.rule)
            });
            let by_rule = |rule| {
                findings
                    .iter()
                    .any(|found| found.rule == rule && found.action.name() == test.expect.name())
            };
            let text = rehearsal
                .repaired
                .as_ref()
                .map(|parts| parts.join("\n"))
                .or(test.case.text.clone());

            if rehearsal.action() != test.expect.name() {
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
}
