// Each agent's health, and its halt button.

import { badge, html, orEmpty, show } from "./dom.js";
import { ago, count, joined, number } from "./format.js";

export function showAgents({ agents, halts }) {
  const rows = agents.map((agent) => row(agent, halts));
  show("agents", orEmpty(rows, "Start an agent with outwarden run."));
}

function concernsOf(agent) {
  const deaf = agent.channels.filter(({ sends, hears }) => sends > 0 && !hears);
  const blind = Object.keys(agent.blind_tunnels);
  const more = blind.length > 3 ? ` and ${count(blind.length - 3, "other host")}` : "";
  return [
    agent.rejects_ca_for.length > 0 && `Rejects the CA for ${agent.rejects_ca_for.join(", ")}`,
    deaf.length > 0 && `No inbound seen on ${deaf.map(({ channel }) => channel).join(", ")}`,
    blind.length > 0 && `Unread traffic to ${blind.slice(0, 3).join(", ")}${more}`,
    agent.unknown > 0 && count(agent.unknown, "unknown outcome"),
    agent.unreadable > 0 && count(agent.unreadable, "unreadable request"),
  ].filter(Boolean);
}

function toneOf(agent, concerns) {
  if (agent.halted) return "stopped";
  if (concerns.length > 0) return "flagged";
  return agent.last_seen ? "allowed" : "idle";
}

function button({ name, halted }, halts) {
  const hasOwnHalt = halts.some(({ agent }) => agent === name);
  if (halted && !hasOwnHalt) return null;
  const [command, label] = hasOwnHalt ? ["resume", "Resume"] : ["halt", "Halt"];
  const attributes = { "data-command": command, "data-subject": name };
  return html("button.small", { ...attributes, "aria-label": `${label} ${name}` }, label);
}

function row(agent, halts) {
  const concerns = concernsOf(agent);
  const seen = agent.last_seen ? `seen ${ago(agent.last_seen)}` : "not seen yet";
  const observes = agent.mode === "observe";
  const figures = [
    ["messages", agent.messages],
    ["tool calls", agent.tool_calls],
    observes ? ["would stop", agent.would_stop] : ["stopped", agent.stopped],
    ["repaired", agent.repaired],
  ];
  return html(
    "li.agent",
    { "data-key": agent.name },
    html(
      "header",
      html(`span.dot.${toneOf(agent, concerns)}`),
      html(
        "p",
        html("strong", agent.name),
        agent.halted && badge("stopped", "halted"),
        observes && badge("would_stop", "observe"),
        agent.sandboxed && badge("idle", "sandboxed"),
        agent.containment &&
          badge("idle", agent.containment === "none" ? "not contained" : "contained"),
      ),
      button(agent, halts),
    ),
    html("p.muted", joined([agent.runtime, !agent.listed && "unlisted", seen])),
    html(
      "dl",
      figures.map(([label, value]) =>
        html("div", html("dt.muted", label), html("dd", number(value))),
      ),
    ),
    agent.last_stop &&
      html(
        "p.muted",
        "Last stop ",
        html("code", agent.last_stop.rule),
        ` ${ago(agent.last_stop.time)}`,
      ),
    concerns.map((concern) => html("p.concern", concern)),
    agent.allow_lines.length > 0 &&
      html("p.muted", `To allow a refused tool, add its line under [agent.${agent.name}]:`),
    agent.allow_lines.map((line) => html("p", html("code", line))),
  );
}
