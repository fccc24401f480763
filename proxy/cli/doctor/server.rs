//! Problems with the server itself: its rules, its storage, its halts and its alerts.

use serde_json::Value;

use super::agents::names;
use super::{Level, Report};
use crate::control::stop_and_remedy;
use crate::terminal::{ago, items, quoted, text};

impl Report {
    pub(super) fn examine_server(&mut self, status: &Value) {
        self.rule_file(&status["rules"]);
        self.storage(status);
        self.halts_and_stops(status);
        self.alerts(&status["alerts"]);
    }

    fn rule_file(&mut self, rules: &Value) {
        let path = text(&rules["path"]);
        if rules["error"].is_string() {
            let (loaded, report) = (ago(&rules["loaded"]), quoted(&rules["error"], "    "));
            self.add(
                Level::Problem,
                format!("{path} is broken, so the rules loaded {loaded} are in force.\n{report}"),
                "mend the file. It applies once it is saved.",
            );
        }
        if rules["needs_restart"] == true {
            self.add(
                Level::Problem,
                format!("[server] in {path} has changed, and is read at start only."),
                "restart Outwarden.",
            );
        }
        for warning in items(&rules["warnings"]) {
            self.add(
                Level::Note,
                format!("{path} may not say what was meant.\n{}", quoted(warning, "    ")),
                "edit the file, and try it with `outwarden check`.",
            );
        }
    }

    fn storage(&mut self, status: &Value) {
        let store = &status["store"];
        if store["lost"].is_string() {
            let (address, cause) = (text(&store["address"]), text(&store["lost"]));
            let effect = match store["refuses"] == true {
                true => "sends wait up to 10 s and are then refused",
                false => "sends wait up to 10 s, and then locks hold on this host alone",
            };
            self.add(
                Level::Problem,
                format!("The store at {address} is lost ({cause}), so {effect}."),
                "bring Redis back. Outwarden rejoins it by itself.",
            );
        }
        for (flag, what) in [
            (
                "journal_failing",
                "The journal cannot be written, so a restart would forget locks, halts and stops.",
            ),
            ("audit_failing", "The audit log cannot be written, so traffic goes unrecorded."),
        ] {
            if status[flag] == true {
                let remedy = "make room on the state folder's disk, and check its permissions.";
                self.add(Level::Problem, what, remedy);
            }
        }
    }

    fn halts_and_stops(&mut self, status: &Value) {
        for halt in items(&status["halts"]) {
            let (who, flag) = match text(&halt["agent"]) {
                name if name.is_empty() => ("Every agent".to_owned(), name),
                name => (name.clone(), format!(" --agent {name}")),
            };
            self.add(
                Level::Note,
                format!("{who} was halted {}, and can send and call nothing.", ago(&halt["since"])),
                format!("run `outwarden resume{flag}`."),
            );
        }
        for (what, remedy) in items(&status["stops"]).iter().map(stop_and_remedy) {
            self.add(Level::Note, what + ".", remedy + ".");
        }
        let observed = names(items(&status["agents"]), |agent| agent["mode"] == "observe");
        let unlisted = (status["mode"] == "observe").then(|| "any unlisted agent".to_owned());
        if let Some(who) = observed.into_iter().chain(unlisted).reduce(|a, b| a + " and " + &b) {
            self.add(
                Level::Note,
                format!("In observe mode, the rules stop nothing for {who}."),
                "read `outwarden log --action would_block`, then set `mode = \"enforce\"`.",
            );
        }
    }

    fn alerts(&mut self, alerts: &Value) {
        if alerts["configured"] != true {
            if alerts["expects_agents"] == true {
                let what = "`expect_every` is set, but a silent agent is only logged.";
                self.add(Level::Note, what, "name a chat under [operator.notify].");
            }
        } else if alerts["has_token"] != true {
            self.add(
                Level::Problem,
                "[operator.notify] has no usable token, so no alert is sent.",
                "set its variable and restart Outwarden, or use `token_file`.",
            );
        } else if alerts["failure"].is_string() {
            self.add(
                Level::Problem,
                format!("The last alert failed: {}.", text(&alerts["failure"])),
                "check the token and the chat under [operator.notify], and that the bot may write \
                 there.",
            );
        }
    }
}
