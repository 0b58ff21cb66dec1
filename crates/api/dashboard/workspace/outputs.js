// A workspace's outputs. The home has already masked the sensitive ones.

import { query } from "../api.js";
import { el, fill } from "../dom.js";
import { empty, filterBox, matcher, table } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));

const row = ({ name, text, sensitive }) => [
  el("code.name", name),
  sensitive ? el("code.placeholder", "(sensitive)") : el("pre.value.long", text),
];

function browser(outputs) {
  const all = Object.entries(outputs).map(([name, { value, sensitive }]) => ({ name, text: asText(value), sensitive }));
  if (all.length === 0) return empty("No outputs", "An apply records those that the configuration declares.");
  const list = pager(50, (shown) =>
    shown.length ? table(["Output", "Value"], shown.map(row)) : empty("No output matches"),
  );
  const filter = filterBox("Filter outputs", () => {
    const matches = matcher(filter.value);
    list.show(
      all.filter(({ name, text }) => matches(`${name} ${text}`)),
      { rewind: true },
    );
  });
  list.show(all);
  return [el("div.toolbar", filter), list];
}

export function outputsPanel() {
  const panel = el("div");
  let loaded;
  panel.load = async ({ name: workspace, state }) => {
    // They can be large, and change only with the state.
    const version = state?.version ?? 0;
    if (version === loaded) return;
    try {
      const { outputs } = await query("outputs", { workspace });
      const advice = [el("code", `furrow output -w ${workspace}`), " prints them."];
      fill(panel, outputs ? browser(outputs) : empty("The outputs are too large to show", advice));
      loaded = version;
    } catch (error) {
      fill(panel, empty("The outputs cannot be read", error.message));
    }
  };
  return panel;
}
