// The groups that actions are counted, coloured and filtered by.

export const GROUPS = {
  allowed: "Allowed",
  flagged: "Flagged",
  repaired: "Repaired",
  stopped: "Stopped",
  would_stop: "Would stop",
};

// As the server counts them, so that a total and its filter agree.
const ACTIONS = {
  allowed: ["allow", "approve", "redirect"],
  repaired: ["reformat", "split", "strip", "redact"],
  stopped: ["block", "drop"],
  would_stop: ["would_block", "would_drop", "would_ask"],
};

export const groupOf = ({ action }) =>
  Object.keys(ACTIONS).find((group) => ACTIONS[group].includes(action)) ?? "flagged";
