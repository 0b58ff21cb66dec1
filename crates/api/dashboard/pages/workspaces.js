// Every workspace, below whatever needs a person.

import { everyPage } from "../api.js";
import { el, region } from "../dom.js";
import { actor, age, modeName, number, releaseName, someOf } from "../format.js";
import { rolloutLink, runLink, workspaceLink } from "../links.js";
import { poll } from "../poll.js";
import { badge, changeCounts, workspaceBadges } from "../widgets/badges.js";
import { holdNotice } from "../widgets/holds.js";
import { empty, filterBox, heading, matcher, table } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";

export function driftLink({ drift }) {
  if (!drift) return el("span.muted", "Not checked");
  const verdict = drift.drifted ? badge("alert", "Drifted") : badge("good", "No drift");
  return el("span.badges", el("a", { href: runLink(drift.run) }, verdict), el("span.muted", age(drift.checked_at)));
}

/** Of one run, or of those that wait in one rollout. Its page has their dependants' changes too. */
function waitingRow(runs) {
  const [run] = runs;
  const what = run.rollout ? "Rollout" : [modeName(run.mode), " ", releaseName(run.release)];
  return el(
    "li",
    el(
      "a",
      { href: run.rollout ? rolloutLink(run.rollout) : runLink(run.id) },
      el(
        "div",
        el("strong", someOf(runs.map(({ workspace }) => workspace))),
        el("p.muted", what, run.trail[0].by && [" by ", actor(run.trail[0].by)], ", ", age(run.order.at)),
      ),
      !run.rollout && changeCounts(run.changes),
      el("span.button", "Review"),
    ),
  );
}

function overview(workspaces) {
  const waiting = workspaces.flatMap((each) => each.open_runs).filter((run) => run.status === "planned");
  const decisions = [...Map.groupBy(waiting, (run) => run.rollout ?? run.id).values()];
  const held = workspaces.filter((each) => each.hold);
  const drifted = workspaces.filter((each) => each.drift?.drifted);
  const resources = workspaces.reduce((sum, each) => sum + (each.state?.resources ?? 0), 0);
  const figure = (tone, value, label) => el(`div.${value ? tone : "quiet"}`, el("dt", label), el("dd", number(value)));
  return [
    el(
      "dl.figures.card",
      figure("waiting", waiting.length, "Waiting for approval"),
      figure("alert", drifted.length, "Drifted"),
      figure("bad", held.length, "Held"),
      figure("plain", resources, "Resources"),
    ),
    held.map(holdNotice),
    waiting.length > 0 &&
      el("section.card", el("h2", "Waiting for approval"), el("ul.waiting-runs", decisions.map(waitingRow))),
  ];
}

const workspaceRow = (workspace) => [
  el("a.name", { href: workspaceLink(workspace.name) }, workspace.name),
  workspaceBadges(workspace),
  driftLink(workspace),
  workspace.state?.resources?.toLocaleString("en"),
  releaseName(workspace.base_release),
  workspace.state && el("a.muted", { href: runLink(workspace.state.run) }, age(workspace.state.created_at)),
];

export function workspacesPage({ signal }) {
  let workspaces = [];
  const list = pager(100, (shown) => {
    if (shown.length)
      return table(["Workspace", "Status", "Drift", "Resources", "Release", "Last change"], shown.map(workspaceRow));
    if (workspaces.length) return empty("No workspace matches");
    const advice = "If your team has some, ask for a grant. Otherwise the first plan makes one: ";
    return empty("No workspaces yet", advice, el("code", "furrow plan DIRECTORY -w NAME"));
  });
  const filter = filterBox("Filter workspaces", () => showList({ rewind: true }));
  const showList = (options) =>
    list.show(
      workspaces.filter(({ name }) => matcher(filter.value)(name)),
      options,
    );
  const top = region("div.stack", (all) => {
    workspaces = all;
    showList();
    return overview(all);
  });
  poll(signal, async () => top.show(await everyPage("workspaces", {}, "workspaces")));
  return [heading([], "Workspaces"), top, el("section.card", el("div.toolbar", filter), list)];
}
