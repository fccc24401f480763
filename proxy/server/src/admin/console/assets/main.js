// Signs in, keeps the page fresh, and carries out the operator's commands.

import { showAgents } from "./agents.js";
import { SignedOut, get, post, signIn, signOut } from "./api.js";
import { showApprovals } from "./approvals.js";
import { addDecisions, showDecisions } from "./decisions.js";
import { byId, show } from "./dom.js";
import { showHeld } from "./held.js";
import { showNotices, showOffline } from "./notices.js";
import { showRules } from "./rules.js";
import { showTraffic } from "./traffic.js";

const REFRESH_MS = 1000;
const TOAST_MS = 6000;
const CODE_PREFIX = "#code=";

let nextDecision = 0;
let refreshNow = () => {};
let toastTimer;

const VIEWS = {
  async overview(status) {
    const [traffic, news] = await Promise.all([
      get("traffic"),
      get(`decisions?after=${nextDecision}`),
    ]);
    nextDecision = news.next;
    addDecisions(news.decisions);
    showDecisions();
    showTraffic(traffic.minutes, status);
    showAgents(status);
  },
  held: async () => showHeld(await get("held")),
  rules: async (status) => showRules(await get("rules"), status),
};

const COMMANDS = {
  approve: (id) => post(`approvals/${encodeURIComponent(id)}/approve`),
  deny: (id) => post(`approvals/${encodeURIComponent(id)}/deny`),
  halt: (agent) => post("halt", { agent }),
  resume: (agent) => post("resume", { agent }),
  reload: () => post("reload"),
  signOut,
  filter(group) {
    byId("action-filter").value = group;
    location.hash = "overview";
    byId("filters").scrollIntoView({ block: "nearest" });
  },
};

function currentView() {
  const named = location.hash.slice(1);
  return Object.hasOwn(VIEWS, named) ? named : "overview";
}

async function refresh() {
  const view = currentView();
  const [status, { approvals }] = await Promise.all([get("status"), get("approvals")]);
  await VIEWS[view](status);
  showNotices(status);
  showApprovals(approvals);
  for (const panel of document.querySelectorAll("[data-view]")) {
    panel.hidden = panel.dataset.view !== view;
  }
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
}

/** Gives the reason why the session ended. */
async function refreshWhileSignedIn() {
  for (;;) {
    const asked = new Promise((resolve) => (refreshNow = resolve));
    try {
      await refresh();
    } catch (error) {
      if (error instanceof SignedOut) return error.message;
      showOffline(error);
    }
    byId("console").hidden = false;
    await Promise.race([asked, new Promise((resolve) => setTimeout(resolve, REFRESH_MS))]);
  }
}

/** Gives the reason why the link did not work, if it did not. */
async function followLink() {
  if (!location.hash.startsWith(CODE_PREFIX)) return null;
  const code = location.hash.slice(CODE_PREFIX.length);
  history.replaceState(null, "", "/");
  try {
    await signIn(code);
    return null;
  } catch (error) {
    return error instanceof SignedOut ? "That link has expired or was used before." : error.message;
  }
}

function toast(text) {
  show("toast", text);
  byId("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), TOAST_MS);
}

document.addEventListener("click", async ({ target, detail: clicks }) => {
  const { command, subject } = target.closest("[data-command]")?.dataset ?? {};
  // The second half of a double click on Halt would land on Resume.
  if (!command || clicks > 1) return;
  try {
    await COMMANDS[command](subject);
  } catch (error) {
    toast(`That did not work. ${error.message}`);
  }
  refreshNow();
});
byId("filters").addEventListener("change", showDecisions);
byId("span").addEventListener("change", () => refreshNow());
window.addEventListener("hashchange", () => {
  if (location.hash.startsWith(CODE_PREFIX)) location.reload();
  else refreshNow();
});

const linkFailure = await followLink();
const cause = await refreshWhileSignedIn();
byId("console").remove();
show("signed-out-cause", linkFailure ?? cause);
byId("signed-out").hidden = false;
