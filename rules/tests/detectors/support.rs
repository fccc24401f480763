//! Events to record, and an agent to drive.

use outwarden_rules::detect::{
    Detection, MessageDigest, Origin, PreparedCall, Recording, ResultDigest, ResultKey, Ruling,
    Scanner, Sessions,
};
use outwarden_rules::{
    Action, Door, Finding, Message, RuleFile, RuleId, SessionInfo, Time, ToolCall, ToolResult,
    Verdict,
};
use serde_json::{Value, json};

pub(crate) const DEFAULT: &str = "";

pub(crate) fn rules(source: &str) -> RuleFile {
    RuleFile::parse(source).unwrap_or_else(|problems| panic!("{}", problems[0].render("f", source)))
}

/// Scans `events`, in a session with the further `fields`.
pub(crate) fn scan(source: &str, mut fields: Value, events: &[Value]) -> Vec<Finding> {
    (fields["session_id"], fields["events"]) = (json!("s1"), json!(events));
    Scanner::new(&rules(source)).scan(&Recording::read(&fields).unwrap(), |_, _, _| Vec::new())
}

pub(crate) fn detection(findings: &[Finding], rule: RuleId) -> &Detection {
    findings.iter().find(|found| found.rule == rule).unwrap().detection.as_ref().unwrap()
}

pub(crate) fn action(findings: &[Finding], rule: RuleId) -> Option<Action> {
    findings.iter().filter(|found| found.rule == rule).map(|found| found.action).max()
}

/// One agent, at whichever door and in whichever session a test sets.
pub(crate) struct Agent {
    rules: RuleFile,
    sessions: Sessions,
    pub(crate) door: Door,
    pub(crate) session: SessionInfo,
    pub(crate) now: Time,
}

impl Agent {
    pub(crate) fn new(source: &str) -> Self {
        let session = SessionInfo { id: "s1".into(), ..SessionInfo::default() };
        Self {
            rules: rules(source),
            sessions: Sessions::default(),
            door: Door::Model,
            session,
            now: Time(1),
        }
    }

    pub(crate) fn at(&mut self, door: Door, session: &str) -> &mut Self {
        (self.door, self.session.id) = (door, session.into());
        self
    }

    pub(crate) fn call(&mut self, id: Option<&str>, name: &str, input: Value) -> Ruling {
        let call = ToolCall { id: id.map(str::to_owned), ..ToolCall::new(name, input) };
        let policy = self.rules.policy("a");
        let attempt = PreparedCall::new(&call, &policy.tool(&call), policy);
        let origin = Origin { door: self.door, session: &self.session, now: self.now };
        self.sessions.call(attempt, origin, policy, |_| {})
    }

    /// Makes the same harmless call each time, and tells whether it was refused.
    pub(crate) fn is_refused(&mut self, id: Option<&str>) -> bool {
        self.call(id, "get_status", json!({"job": 7})).verdict.refusal().is_some()
    }

    /// Tells whether the result was new.
    pub(crate) fn result(&mut self, id: Option<&str>, content: &str) -> bool {
        let result = ToolResult {
            id: id.map(str::to_owned),
            content: content.into(),
            ..ToolResult::default()
        };
        let origin = Origin { door: self.door, session: &self.session, now: self.now };
        let call = self.sessions.match_result(&ResultKey::of(&result), origin);
        call.map(|call| self.sessions.record_result(call, ResultDigest::of(&result))).is_some()
    }

    pub(crate) fn send(&mut self, message: &Message) -> Vec<Finding> {
        let policy = self.rules.policy("a");
        let mut verdict = Verdict::new(policy.mode);
        let note = MessageDigest::of(message).unwrap();
        self.sessions.message(&note, policy, self.now, &mut verdict);
        verdict.findings
    }
}
