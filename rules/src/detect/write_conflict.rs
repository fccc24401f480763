//! `write_conflict`: two agents that write the same file at about the same time.

use std::collections::{HashMap, VecDeque};

use super::digest::Digest;
use crate::verdict::{Confidence, Severity};

use crate::tool::{Tool, path};
use crate::{Finding, Policy, RuleId, Time, Verdict};

/// Digests of the files that a call writes, the same for all agents that share them.
pub struct Files(Vec<Digest>);

impl Files {
    pub fn of(tool: &Tool<'_>, workspace: Option<&str>) -> Option<Self> {
        let root = workspace.map(|workspace| path::resolve(workspace, None));
        let shared = |file: &String| match root.as_deref() {
            Some(root) => {
                let folder = Some(root).filter(|root| path::is_rooted(root));
                Some(Digest::of([root, &path::resolve(file, folder)]))
            }
            None => file.starts_with('/').then(|| Digest::of([file])),
        };
        let files: Vec<_> = tool.writes.iter().filter_map(shared).take(FILES).collect();
        (!files.is_empty()).then_some(Self(files))
    }
}

/// Each agent's latest writes, oldest first.
#[derive(Default)]
pub struct Writes(HashMap<String, VecDeque<Write>>);

struct Write {
    file: Digest,
    at: Time,
}

impl Writes {
    /// Adds any conflict to `verdict`, and records the writes unless the call is refused.
    pub fn check(
        &mut self,
        agent: &str,
        files: &Files,
        policy: &Policy,
        now: Time,
        verdict: &mut Verdict,
    ) {
        let rule = &policy.write_conflict;
        let rivals =
            self.0.iter().filter(|(other, _)| *other != agent).filter_map(|(other, writes)| {
                let mut recent =
                    writes.iter().rev().take_while(|write| now.since(write.at) < rule.window);
                Some((recent.find(|write| files.0.contains(&write.file))?.at, other))
            });
        if let Some((_, other)) = rivals.max() {
            let reason = format!(
                "The agent {other} has just written this file, so agree with it who edits the file, and read it anew first."
            );
            let finding = Finding::new(RuleId::WriteConflict, rule.action, reason);
            verdict.extend([finding.graded(Severity::Moderate, Confidence::FACT)]);
        }
        if verdict.refusal().is_none() {
            self.hold(agent, files, now);
        }
    }

    fn hold(&mut self, agent: &str, files: &Files, now: Time) {
        if self.0.len() >= AGENTS && !self.0.contains_key(agent) {
            let stalest =
                self.0.iter().min_by_key(|(_, writes)| writes.back().map(|write| write.at));
            if let Some(name) = stalest.map(|(name, _)| name.clone()) {
                self.0.remove(&name);
            }
        }
        let writes = self.0.entry(agent.to_owned()).or_default();
        writes.retain(|write| !files.0.contains(&write.file));
        writes.extend(files.0.iter().map(|&file| Write { file, at: now }));
        writes.drain(..writes.len().saturating_sub(FILES));
    }
}

const AGENTS: usize = 1024;
/// For each agent.
const FILES: usize = 256;
