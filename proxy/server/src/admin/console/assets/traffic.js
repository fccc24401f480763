// Totals and a stacked bar chart of recent traffic.

import { GROUPS } from "./actions.js";
import { byId, html, show, svg } from "./dom.js";
import { joined, minuteOf, number } from "./format.js";

const MINUTE_MS = 60_000;
const MOST_BARS = 60;
const HEIGHT = 100;
const groups = Object.keys(GROUPS);

const sum = (values) => values.reduce((total, value) => total + value, 0);

function barsOf(minutes, span) {
  const size = Math.ceil(span / MOST_BARS) * MINUTE_MS;
  // The server's clock may be ahead of this one.
  const now = Math.max(Date.now(), ...minutes.map(({ minute }) => Date.parse(minute)));
  const length = Math.min(span, MOST_BARS);
  const first = (Math.floor(now / size) - length + 1) * size;
  const bars = Array.from({ length }, (_, index) => ({
    start: first + index * size,
    counts: groups.map(() => 0),
  }));
  for (const minute of minutes) {
    const bar = bars[Math.floor((Date.parse(minute.minute) - first) / size)];
    if (bar) bar.counts = groups.map((group, index) => bar.counts[index] + minute[group]);
  }
  return bars;
}

/** A round number that halves to a whole one. */
function ceiling(peak) {
  const step = Math.max(2, 10 ** Math.floor(Math.log10(peak || 1)));
  return Math.max(4, Math.ceil(peak / step) * step);
}

function column({ start, counts }, x, top) {
  const parts = groups.map((group, at) => counts[at] > 0 && `${GROUPS[group]} ${counts[at]}`);
  let y = HEIGHT;
  const blocks = groups.map((group, at) => {
    const height = (counts[at] / top) * HEIGHT;
    y -= height;
    return height > 0 && svg("rect", { class: group, x: x + 0.14, y, width: 0.72, height });
  });
  return svg(
    "g",
    {},
    svg("title", {}, joined([minuteOf(start), ...parts])),
    svg("rect", { class: "track", x: x + 0.14, y: 0, width: 0.72, height: HEIGHT }),
    blocks,
  );
}

export function showTraffic(minutes, { mode, agents }) {
  const bars = barsOf(minutes, Number(byId("span").value));
  const top = ceiling(Math.max(...bars.map(({ counts }) => sum(counts))));
  const observes = mode === "observe" || agents.some((agent) => agent.mode === "observe");
  const totals = groups.map((group, at) => {
    const total = sum(bars.map(({ counts }) => counts[at]));
    if (group === "would_stop" && !observes && total === 0) return null;
    return html(
      "button.total",
      { "data-command": "filter", "data-subject": group, title: "Show these decisions" },
      html("span.muted", html(`span.dot.${group}`), GROUPS[group]),
      html("strong", number(total)),
    );
  });
  const plot = {
    viewBox: `0 0 ${bars.length} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": "Decisions over time",
  };
  const times = [0, 1, 2].map((third) => minuteOf(bars[(third * bars.length) / 3].start));
  const axis = (name, labels) =>
    html(
      `div.${name}.muted`,
      labels.map((one) => html("span", one)),
    );
  show(
    "traffic",
    html("div.totals", totals),
    html(
      "div.chart",
      axis("scale", [top, top / 2, 0].map(number)),
      svg(
        "svg",
        plot,
        bars.map((bar, x) => column(bar, x, top)),
      ),
      axis("times", [...times, "now"]),
    ),
  );
}
