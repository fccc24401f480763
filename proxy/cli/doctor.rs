//! `outwarden doctor`

use std::process::ExitCode;

use outwarden_rules::file::DEFAULT_AGENT;
use serde_json::Value;

use crate::state_dir::StateDirArg;
use crate::status::admin::Admin;
use crate::status::terminal::{ago, items, print, printable, quoted, text};
use crate::steer::stop_and_remedy;

const HOSTS_SHOWN: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    state_dir: StateDirArg,
}

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let folder = args.state_dir.path()?;
    let mut report = Report::default();
    match async { Admin::find(&folder)?.get("/v1/status").await }.await {
        Ok(status) => report.examine(&status),
        Err(error) => report.add(
            Level::Problem,
            "The server cannot be reached, so nothing is known to be enforced.",
            format!("{error:#}."),
        ),
    }
    print(&report.render())?;
    Ok(ExitCode::from(u8::from(report.count(Level::Problem) > 0)))
}

#[derive(Default)]
struct Report {
    findings: Vec<Finding>,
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
        self.rule_file(&status["rules"]);
        self.storage(status);
        self.steering(status);
        self.alerts(&status["alerts"]);
        self.posing(status);
        let (seen, unseen): (Vec<_>, Vec<_>) =
            items(&status["agents"]).iter().partition(|agent| !agent["last_seen"].is_null());
        self.absence(&seen, &unseen);
        for agent in items(&status["agents"]) {
            self.certificate(agent);
            self.hearing(agent);
            self.unread_traffic(agent);
            self.user(agent, &status["uid"]);
        }
        self.findings.sort_by_key(|finding| finding.level);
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
                true => "sends and claims are refused",
                false => "locks and halts hold on this host alone",
            };
            self.add(
                Level::Problem,
                format!("The store at {address} is lost ({cause}), so {effect}."),
                "bring Redis back. Outwarden rejoins it by itself.",
            );
        }
        for (flag, what) in [
            ("journal_failing", "The journal cannot be written, so a restart would forget locks."),
            ("audit_failing", "The audit log cannot be written, so traffic goes unrecorded."),
        ] {
            if status[flag] == true {
                let remedy = "make room on the state folder's disk, and check its permissions.";
                self.add(Level::Problem, what, remedy);
            }
        }
    }

    fn steering(&mut self, status: &Value) {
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

    /// Without tokens, a sandbox holds only an agent that gives its own name.
    fn posing(&mut self, status: &Value) {
        let agents = items(&status["agents"]);
        let sandboxed = names(agents, |agent| agent["sandboxed"] == true);
        let Some(sandboxed) = sandboxed.filter(|_| status["auth"] == "names") else { return };
        let tokens = "set `server.auth = \"tokens\"` and give each agent a token.";
        if status["default_sandboxed"] != true {
            self.add(
                Level::Problem,
                format!(
                    "{sandboxed} can leave the sandbox by giving no name, since `default` is not \
                     sandboxed."
                ),
                format!("set `sandboxed = true` under [agent.default], or {tokens}"),
            );
        } else if let Some(free) = names(agents, |agent| agent["sandboxed"] != true) {
            let what = format!("{sandboxed} can leave the sandbox by posing as {free}.");
            self.add(Level::Note, what, tokens);
        }
    }

    fn absence(&mut self, seen: &[&Value], unseen: &[&Value]) {
        let listed = unseen.iter().filter(|agent| agent["listed"] == true);
        let missing: Vec<_> =
            listed.map(|agent| text(&agent["name"])).filter(|name| name != DEFAULT_AGENT).collect();
        for name in &missing {
            self.add(
                Level::Note,
                format!(
                    "{name} is listed, but has not called since the server started. If it is \
                     running, it goes around the proxy or gives another name."
                ),
                format!("start it with `outwarden run --agent {name} -- COMMAND`."),
            );
        }
        if seen.is_empty() && missing.is_empty() {
            self.add(
                Level::Note,
                "No agent has called since the server started.",
                "start one with `outwarden run --agent NAME -- COMMAND`.",
            );
        }
    }

    fn certificate(&mut self, agent: &Value) {
        let hosts: Vec<_> = items(&agent["rejects_ca_for"]).iter().map(text).collect();
        if !hosts.is_empty() {
            let name = text(&agent["name"]);
            self.add(
                Level::Problem,
                format!("{name} rejects Outwarden's CA for {}.", some_of(&hosts)),
                format!(
                    "start it with `outwarden run --agent {name} -- COMMAND`, which sets every CA \
                     variable, or give it a base URL, which needs no CA."
                ),
            );
        }
    }

    fn hearing(&mut self, agent: &Value) {
        let is_deaf = |used: &&Value| used["sends"] != 0 && used["hears"] == false;
        for used in items(&agent["channels"]).iter().filter(is_deaf) {
            let (name, channel) = (text(&agent["name"]), text(&used["channel"]));
            let remedy = match channel.as_str() {
                "http" => continue,
                "whatsapp" => "set `reports_inbound = true`, and have it report its webhooks.",
                _ => {
                    "if it listens, give its socket or poll the proxy or a base URL. If it takes \
                     webhooks, set `reports_inbound = true` and have it report them."
                }
            };
            self.add(
                Level::Note,
                format!(
                    "{name}'s sends to {channel} are seen, but not what it receives, so rules \
                     cannot tell when a person has spoken."
                ),
                remedy,
            );
        }
    }

    fn unread_traffic(&mut self, agent: &Value) {
        let name = text(&agent["name"]);
        if let Some(count @ 1..) = agent["unreadable"].as_u64() {
            self.add(
                Level::Note,
                format!("{count} of {name}'s requests could not be decoded, and so not checked."),
                format!(
                    "see what became of them: `outwarden log --agent {name} --rule unreadable`."
                ),
            );
        }
        let tunnelled = agent["blind_tunnels"].as_object().into_iter().flatten();
        let (whatsapp, others): (Vec<_>, Vec<_>) =
            tunnelled.map(|(host, _)| printable(host)).partition(|host| is_whatsapp_web(host));
        if !whatsapp.is_empty() {
            self.add(
                Level::Problem,
                format!("{name} uses WhatsApp Web, whose messages no proxy can read."),
                "install the runtime's adapter with `outwarden integrate`, which checks them \
                 before they are encrypted, or use the Cloud API.",
            );
        }
        if !others.is_empty() {
            self.add(
                Level::Note,
                format!("{name}'s traffic to {} passes unread.", some_of(&others)),
                "if it carries messages or model calls, add the host to an upstream's `hosts`. To \
                 forbid it, add it to `egress.deny`.",
            );
        }
    }

    fn user(&mut self, agent: &Value, own_uid: &Value) {
        let user = match &agent["uid"] {
            Value::Null => return,
            uid if uid == own_uid => "Outwarden's own user",
            uid if *uid == 0 => "root",
            _ => return,
        };
        self.add(
            if agent["sandboxed"] == true { Level::Problem } else { Level::Note },
            format!(
                "{} runs as {user}, so it can read the admin token and lift its own limits.",
                text(&agent["name"])
            ),
            "run Outwarden as a user of its own, as its systemd and launchd units do, and the \
             agent as another that is not root.",
        );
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
        findings.chain([format!("Problems: {problems}. Notes: {notes}.")]).collect()
    }
}

fn names(agents: &[Value], wanted: impl Fn(&Value) -> bool) -> Option<String> {
    let found = agents.iter().filter(|agent| wanted(agent)).map(|agent| text(&agent["name"]));
    Some(found.collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
}

fn some_of(hosts: &[String]) -> String {
    match hosts.split_at_checked(HOSTS_SHOWN) {
        Some((shown, rest @ [_, ..])) => format!("{} and {} more", shown.join(", "), rest.len()),
        _ => hosts.join(", "),
    }
}

fn is_whatsapp_web(host: &str) -> bool {
    host == "web.whatsapp.com" || host == "g.whatsapp.net"
}
