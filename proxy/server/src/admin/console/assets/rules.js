// The rule file in force, and the built-in rules beneath it.

import { html, show } from "./dom.js";
import { ago, joined } from "./format.js";

function line(text) {
  if (/^\s*#/.test(text)) return html("span.comment", text);
  return html(/^\s*\[/.test(text) ? "span.table" : "span", text);
}

const listing = (text) => text.trimEnd().split(/\r?\n/).map(line);

export function showRules({ path, text, built_in: builtIn }, { rules }) {
  show("rules-source", joined([path, `loaded ${ago(rules.loaded)}`]));
  show("rule-file", listing(text?.trim() ? text : "# Only the built-in rules apply."));
  show("built-in-rules", listing(builtIn));
}
