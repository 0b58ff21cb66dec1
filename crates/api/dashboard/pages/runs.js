// Runs, newest first.

import { query } from "../api.js";
import { el, region } from "../dom.js";
import { actor, age, modeName, releaseName } from "../format.js";
import { runLink, workspaceLink } from "../links.js";
import { poll } from "../poll.js";
import { changeCounts, runBadge } from "../widgets/badges.js";
import { empty, heading, table } from "../widgets/layout.js";
import { olderLinks } from "../widgets/pager.js";

// A list of all runs reads every workspace.
const PAUSE_MILLISECONDS = 10000;

const runRow = (run) => [
  [el("a.name", { href: runLink(run.id) }, modeName(run.mode)), " ", el("span.muted", releaseName(run.release))],
  el("a", { href: workspaceLink(run.workspace) }, run.workspace),
  runBadge(run),
  changeCounts(run.changes),
  run.trail[0].by && actor(run.trail[0].by),
  el("span.muted", age(run.order.at)),
];

/** Shows an answer of the `runs` query. Within a workspace, that column is left out. */
export function runList(fields, { inWorkspace = false } = {}) {
  const columns = (cells) => (inWorkspace ? cells.toSpliced(1, 1) : cells);
  const headings = columns(["Run", "Workspace", "Status", "Changes", "Submitted by", "When"]);
  return region("div", ({ runs, next }) => [
    runs.length ? table(headings, runs.map(runRow).map(columns)) : empty("No runs"),
    olderLinks(fields, next),
  ]);
}

export function runsPage({ fields, signal }) {
  const list = runList(fields);
  poll(signal, async () => {
    list.show(await query("runs", { after: fields.after }));
    return PAUSE_MILLISECONDS;
  });
  return [heading([], "Runs"), el("section.card", list)];
}
