// Locks and claims.

import { badge, html, orEmpty, show } from "./dom.js";
import { ago, count, joined, left, number, words } from "./format.js";

const TONES = { in_flight: "repaired", delivered: "allowed", unknown: "flagged" };

export function showHeld({ lock_count: total, locks, claims }) {
  const isAll = total === locks.length;
  show("lock-count", isAll ? `${number(total)} held` : `newest ${locks.length} shown`);
  show("locks", orEmpty(locks.map(lockRow), "No message holds a lock."));
  show("claims", orEmpty(claims.map(claimRow), "No topic is claimed."));
}

function lockRow({ id, agent, channel, chat, state, since, until }) {
  const place = joined([channel, chat], " ");
  // The sender is read from the decision, which is recorded when the send ends.
  const sender = agent ?? (state === "in_flight" ? "A send under way" : "An earlier send");
  return html(
    "li.holding",
    html(
      "div",
      html("p", html("strong", sender), place && ` → ${place}`),
      html("p.muted", html("code", id), " ", joined([since && ago(since), until && left(until)])),
    ),
    badge(TONES[state], words(state)),
  );
}

function claimRow({ topic, holder, until, waiters }) {
  return html(
    "li.holding",
    html("div", html("strong", holder), html("p.muted", html("code", topic), ` ${left(until)}`)),
    waiters > 0 && badge("flagged", count(waiters, "waiter")),
  );
}
