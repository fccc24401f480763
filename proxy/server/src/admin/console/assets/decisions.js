// The live list of decisions, and its filters.

import { GROUPS, groupOf } from "./actions.js";
import { badge, byId, html, orEmpty, show } from "./dom.js";
import { joined, secondOf, words } from "./format.js";

const KEPT = 1000;
const SHOWN = 200;

/** Oldest first. */
let decisions = [];
let received = 0;

export function addDecisions(records) {
  for (const record of records) {
    if (record.late) decisions = decisions.filter(({ id }) => id !== record.id);
    decisions.push({ ...record, key: received++ });
  }
  decisions = decisions.slice(-KEPT);
}

const findingsOf = (decision) => decision.findings ?? (decision.rule ? [decision] : []);
const rulesOf = (decision) => findingsOf(decision).map(({ rule }) => rule);
const option = (value, label) => html("option", { value, "data-key": value }, label);

/** Offers `values`, and gives the one that is chosen. */
function offer(id, everything, values, label = (value) => value) {
  const chosen = byId(id).value;
  const offered = [...new Set([...values, chosen])].filter(Boolean);
  show(
    id,
    option("", everything),
    offered.map((value) => option(value, label(value))),
  );
  byId(id).value = chosen;
  return chosen;
}

export function showDecisions() {
  const agent = offer("agent-filter", "All agents", decisions.map((one) => one.agent).sort());
  const group = offer("action-filter", "All actions", Object.keys(GROUPS), (key) => GROUPS[key]);
  const rule = offer("rule-filter", "All rules", decisions.flatMap(rulesOf).sort());
  const matching = decisions.filter(
    (one) =>
      (!agent || one.agent === agent) &&
      (!group || groupOf(one) === group) &&
      (!rule || rulesOf(one).includes(rule)),
  );
  const none =
    decisions.length > 0
      ? "No recent decision matches these filters."
      : "Messages and tool calls appear here as they happen.";
  show(
    "decisions",
    orEmpty(matching.slice(-SHOWN).reverse().map(row), none),
    matching.length > SHOWN && html("li.empty", "For older decisions, run outwarden log."),
  );
}

function row(decision) {
  const { key, time, agent, kind, action, outcome, excerpt, category } = decision;
  const place = joined([decision.channel ?? decision.upstream, decision.chat], " ");
  const target = decision.tool ?? decision.host ?? place;
  const objects = [decision.command, decision.path, decision.tool && decision.host].filter(Boolean);
  const ending = kind === "tool_call" && outcome === "not_sent" ? "not run" : words(outcome);
  // A reason is worded as if its rule had acted.
  const lead = action.startsWith("would_") ? " If enforced: " : " ";
  return html(
    "li.decision",
    { "data-key": key },
    html("time.muted", { datetime: time, title: time }, secondOf(time)),
    badge(groupOf(decision), words(action)),
    html(
      "p.subject",
      html("strong", agent),
      html("span.muted", ` ${words(kind)} → `),
      target,
      category && html("span.muted", ` · ${words(category)}`),
    ),
    html(`span.outcome.${outcome}`, ending),
    objects.map((object) => html("p.detail", html("code", object))),
    findingsOf(decision).map(({ rule, reason }) =>
      html("p.detail.muted", html("code", rule), lead, reason),
    ),
    excerpt ? html("blockquote.detail", excerpt) : null,
  );
}
