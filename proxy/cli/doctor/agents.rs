//! Where an agent could slip past the rules.

use outwarden_rules::file::DEFAULT_AGENT;
use outwarden_wire::channels;
use serde_json::Value;

use super::{Level, Report};
use crate::terminal::{items, printable, text};

const HOSTS_SHOWN: usize = 5;
const UNREAD: &str = "To relay a host unread, list it in `egress.tunnel`.";

impl Report {
    pub(super) fn examine_agents(&mut self, status: &Value) {
        self.impersonation(status);
        let (seen, unseen): (Vec<_>, Vec<_>) =
            items(&status["agents"]).iter().partition(|agent| !agent["last_seen"].is_null());
        self.absence(&seen, &unseen);
        for agent in items(&status["agents"]) {
            self.certificate(agent);
            self.inbound(agent);
            self.unread_traffic(agent);
            self.refused_tools(agent);
            self.containment(agent);
            self.user(agent, &status["uid"]);
        }
    }

    /// Without tokens or containment, a sandbox holds only an agent that gives its own name.
    fn impersonation(&mut self, status: &Value) {
        let agents = items(&status["agents"]);
        let sandboxed = names(agents, |agent| agent["sandboxed"] == true && is_loose(agent));
        let Some(sandboxed) = sandboxed.filter(|_| status["auth"] == "names") else { return };
        let tokens = "start it with `outwarden run`, or set `server.auth = \"tokens\"` and give each agent a token.";
        if status["default_sandboxed"] != true {
            self.add(
                Level::Problem,
                format!(
                    "{sandboxed} can leave the sandbox by giving no name, since `default` is not \
                     sandboxed."
                ),
                format!("set `sandboxed = true` under [agent.default], {tokens}"),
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
                match is_contained(agent) {
                    true => format!(
                        "one of its clients has roots of its own. Have that trust the file in \
                         SSL_CERT_FILE, or give it a base URL, which needs no CA. {UNREAD}"
                    ),
                    false => format!(
                        "start it with `outwarden run --agent {name} -- COMMAND`, which sets every \
                         CA variable, or give it a base URL, which needs no CA. {UNREAD}"
                    ),
                },
            );
        }
    }

    fn inbound(&mut self, agent: &Value) {
        let only_sends = |used: &&Value| used["sends"] != 0 && used["hears"] == false;
        for used in items(&agent["channels"]).iter().filter(only_sends) {
            let (name, channel) = (text(&agent["name"]), text(&used["channel"]));
            let reportable = channels::named(&channel).filter(|it| it.address.is_some());
            let Some(descriptor) = reportable else { continue };
            let remedy = if descriptor.is_observable() {
                "if it listens, give its socket or poll the proxy or a base URL. If it takes \
                 webhooks, set `reports_inbound = true` and have it report them."
            } else {
                "set `reports_inbound = true`, and have it report its webhooks."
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

    fn refused_tools(&mut self, agent: &Value) {
        let (name, lines) = (text(&agent["name"]), items(&agent["allow_lines"]));
        if !lines.is_empty() {
            let lines: String = lines.iter().map(|line| format!("\n    {}", text(line))).collect();
            self.add(
                Level::Note,
                format!("{name} has called tools that its sandbox does not allow."),
                format!(
                    "to allow one, add its line under [agent.{name}], or its entry to the list \
                     that is there:{lines}"
                ),
            );
        }
    }

    fn containment(&mut self, agent: &Value) {
        let (name, is_sandboxed) = (text(&agent["name"]), agent["sandboxed"] == true);
        let run = format!("`outwarden run --agent {name} -- COMMAND`");
        if is_loose(agent) {
            self.add(
                Level::Note,
                format!(
                    "{name} is not contained, so a client that ignores the proxy goes unguarded."
                ),
                format!("on Linux, start it with {run}, which says why if it cannot contain it."),
            );
        } else if is_sandboxed && agent["containment"] == "contained" {
            self.add(
                Level::Problem,
                format!("{name} was sandboxed after it started, so it still has UDP and this host's sockets."),
                format!("restart it with {run}."),
            );
        }
    }

    fn user(&mut self, agent: &Value, own_uid: &Value) {
        let user = match &agent["uid"] {
            Value::Null => return,
            uid if *uid == 0 && is_contained(agent) => {
                let name = text(&agent["name"]);
                let what =
                    format!("{name} runs as root, so it can write this host's disks and settings.");
                return self.add(Level::Note, what, "start it as a plain user.");
            }
            _ if is_contained(agent) => return,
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
}

pub(super) fn is_contained(agent: &Value) -> bool {
    agent["containment"].is_string() && agent["containment"] != "none"
}

/// Whether it has been seen, and not contained.
fn is_loose(agent: &Value) -> bool {
    !agent["last_seen"].is_null() && !is_contained(agent)
}

pub(super) fn names(agents: &[Value], wanted: impl Fn(&Value) -> bool) -> Option<String> {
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
