// What waits for the operator's answer.

import { badge, html, show } from "./dom.js";
import { left, words } from "./format.js";

// A card that has just moved under the pointer must not take a click meant for another.
const SETTLE_MS = 700;

let places = new Map();

export function showApprovals(approvals) {
  const now = performance.now();
  places = new Map(
    approvals.map(({ id }, index) => {
      const before = places.get(id);
      return [id, before?.index === index ? before : { index, since: now }];
    }),
  );
  show(
    "approvals",
    approvals.map((one) => card(one, now - places.get(one.id).since > SETTLE_MS)),
  );
  document.title = approvals.length > 0 ? `(${approvals.length}) Outwarden` : "Outwarden";
}

function card({ id, agent, kind, target, rule, reason, content, expires }, isSettled) {
  const answer = (command) => ({ "data-command": command, "data-subject": id });
  return html(
    "article.card.approval",
    { "data-key": id },
    html(
      "p.subject",
      badge("flagged", "Needs approval"),
      html("strong", agent),
      html("span.muted", ` ${words(kind)} → `),
      target,
    ),
    html("span.muted.expiry", `${id} · ${left(expires)}`),
    html(`pre.${kind}`, content),
    html("p.muted.reason", html("code", rule), " ", reason),
    html(
      "div.answers",
      html("button", answer("deny"), "Deny"),
      html("button.primary", { ...answer("approve"), disabled: !isSettled }, "Approve"),
    ),
  );
}
