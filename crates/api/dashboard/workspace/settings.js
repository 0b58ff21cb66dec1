// The settings of a workspace that differ from the defaults.

import { el } from "../dom.js";
import { table } from "../widgets/layout.js";

const row = ([key, value]) => [
  el("code.name", key),
  value === null ? el("code.placeholder", "(not shown here)") : el("code.long", value),
];

export function settingsPanel({ name, settings }) {
  const rows = Object.entries(settings ?? {}).map(row);
  const defaults = settings && `Every ${rows.length ? "other " : ""}setting has its default. `;
  return [
    rows.length > 0 && table(["Setting", "Value"], rows),
    el("p.footnote", defaults, el("code", `furrow workspace show -w ${name} --json`), " prints them all."),
  ];
}
