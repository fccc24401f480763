// The server's own state: the switch in the header, and what the operator must not miss.

import { badge, html, show } from "./dom.js";
import { ago, count, minuteOf } from "./format.js";

const notice = (tone, title, text, ...extras) =>
  html(
    `div.notice.${tone}`,
    { "data-key": title },
    html("p", html("strong", title), " ", text),
    extras,
  );

function haltNotice({ agent, since }) {
  const title = agent === null ? "Every agent is halted." : `${agent} is halted.`;
  const resume = { "data-command": "resume", "data-subject": agent };
  const text = `Messages and tool calls have been stopped since ${minuteOf(since)}.`;
  return notice("stopped", title, text, agent !== null && html("button.small", resume, "Resume"));
}

function stopNotice({ agent, except, place, since, lifted_by: word }) {
  const who = agent ?? ["Every agent", except.join(", ")].filter(Boolean).join(" but ");
  const text = `The operator said so in that chat at ${minuteOf(since)}.`;
  const remedy = word ? ` Write ${word} there to lift it.` : "";
  return notice("stopped", `${who} is stopped in ${place}.`, text + remedy);
}

function observeNotice({ agents }) {
  const total = agents.reduce((sum, agent) => sum + agent.would_stop, 0);
  const text = `The rules would have stopped ${count(total, "request")} since the start.`;
  const filter = { "data-command": "filter", "data-subject": "would_stop" };
  return notice("would_stop", "Observe mode.", text, html("button.small", filter, "Show"));
}

function stateSwitch({ halts, mode }) {
  if (halts.some(({ agent }) => agent === null)) {
    const resume = html("button.primary", { "data-command": "resume" }, "Resume all");
    return [badge("stopped", "Halted"), resume];
  }
  const state =
    mode === "observe" ? badge("would_stop", "Observing") : badge("allowed", "Enforcing");
  return [state, html("button.danger", { "data-command": "halt" }, "Halt all")];
}

export function showNotices(status) {
  const { rules } = status;
  show("switch", stateSwitch(status));
  show("about", `Outwarden ${status.version} · started ${ago(status.started)}`);
  show(
    "notices",
    status.halts.map(haltNotice),
    status.stops.map(stopNotice),
    status.store.lost &&
      notice("stopped", "The shared store is lost.", "Other hosts learn nothing from this one."),
    rules.error &&
      notice(
        "stopped",
        "The rule file is broken.",
        "The last good rules apply.",
        html("pre", rules.error),
      ),
    status.journal_failing &&
      notice(
        "stopped",
        "The journal cannot be written.",
        "A restart would forget new locks, halts and stops.",
      ),
    status.audit_failing &&
      notice("stopped", "The audit log cannot be written.", "Decisions are going unrecorded."),
    rules.needs_restart &&
      notice("flagged", "Restart needed.", "Changes under [server] apply at the next start."),
    rules.warnings.length > 0 &&
      notice("flagged", "The rule file has warnings.", "", html("pre", rules.warnings.join("\n"))),
    status.mode === "observe" && observeNotice(status),
  );
}

export function showOffline(error) {
  show("switch", badge("idle", "Offline"));
  show(
    "notices",
    notice("flagged", "Outwarden does not answer.", `This page is out of date. ${error.message}`),
  );
}
