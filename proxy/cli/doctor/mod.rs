//! `outwarden doctor`

mod agents;
mod server;

use std::process::ExitCode;

use serde_json::Value;

use crate::admin::Admin;
use crate::state_dir::{StateDirArg, refuse_contained_agent};
use crate::terminal::{items, print};

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(state_dir: StateDirArg) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    match async { Admin::find(&state_dir)?.get("/v1/status").await }.await {
        Ok(status) => report.examine(&status),
        Err(error) => {
            refuse_contained_agent()?;
            let what = "The server cannot be reached, so nothing is known to be enforced.";
            report.add(Level::Problem, what, format!("{error:#}."));
        }
    }
    print(&report.render())?;
    Ok(ExitCode::from(u8::from(report.count(Level::Problem) > 0)))
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
    /// The names of the agents that are contained.
    contained: Option<String>,
}

struct Finding {
    level: Level,
    what: String,
    remedy: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    /// What is configured is not enforced.
    Problem,
    /// A gap that the operator may well intend.
    Note,
}

impl Report {
    fn examine(&mut self, status: &Value) {
        self.examine_server(status);
        self.examine_agents(status);
        self.contained = agents::names(items(&status["agents"]), agents::is_contained);
        self.findings.sort_by_key(|finding| finding.level);
    }

    fn add(&mut self, level: Level, what: impl Into<String>, remedy: impl Into<String>) {
        self.findings.push(Finding { level, what: what.into(), remedy: remedy.into() });
    }

    fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }

    fn render(&self) -> String {
        let findings = self.findings.iter().map(|Finding { level, what, remedy }| {
            let level = if *level == Level::Problem { "problem" } else { "note" };
            format!("{level}: {what}\n  remedy: {remedy}\n\n")
        });
        let (problems, notes) = (self.count(Level::Problem), self.count(Level::Note));
        let contained = self.contained.iter().map(|names| format!("Contained: {names}.\n"));
        findings
            .chain(contained)
            .chain([format!("Problems: {problems}. Notes: {notes}.")])
            .collect()
    }
}
