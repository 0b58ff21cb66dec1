// One run: what it would change, the decision on it, and how its apply goes.

import { everyPage, pages, query } from "../api.js";
import { el, region } from "../dom.js";
import { actor, age, modeName } from "../format.js";
import { workspaceLink } from "../links.js";
import { BUSY_MILLISECONDS, poll } from "../poll.js";
import { changesPanel } from "../run/changes.js";
import { logPanel } from "../run/log.js";
import { planTextPanel } from "../run/plan_text.js";
import { sidebar } from "../run/sidebar.js";
import { standing } from "../run/standing.js";
import { timelinePanel } from "../run/timeline.js";
import { isWorking, runBadge } from "../widgets/badges.js";
import { unrecordedCard } from "../widgets/holds.js";
import { heading } from "../widgets/layout.js";
import { tabs } from "../widgets/tabs.js";

function title(run) {
  const [{ by, at }] = run.trail;
  const crumbs = [
    ["Workspaces", "#/workspaces"],
    [run.workspace, workspaceLink(run.workspace)],
  ];
  return [
    heading(crumbs, `${modeName(run.mode)} of ${run.workspace}`, el("span", { role: "status" }, runBadge(run))),
    el("p.byline", el("code", run.id), " · submitted ", age(at), by && [" by ", actor(by)]),
  ];
}

export function runPage({ name: id, fields, signal }) {
  const [changes, planText, log, timeline] = [changesPanel(), planTextPanel(), logPanel(), timelinePanel()];
  const panels = tabs({ changes, plan_text: planText, log, timeline }, fields.tab, () => refresh());
  const decided = (action) => {
    if (action === "approve") panels.select("timeline");
    refresh();
  };
  const top = region("div", title);
  const notices = region("div.stack", (run, workspace) => [
    standing(run, workspace, decided),
    unrecordedCard(run.unrecorded),
  ]);
  const side = region("aside.stack", sidebar);
  const body = el("div.run", { hidden: true }, el("div.stack", notices, panels), side);
  let cursor;
  let wasOpen = true;

  async function readLog(run) {
    for (let more = true; more; ) {
      const answer = await query("logs", { run: id, after: cursor });
      [cursor, more] = [answer.next, answer.more];
      log.add(answer.logs);
      timeline.add(answer.logs, run);
    }
  }

  const refresh = poll(signal, async () => {
    // The run before its log: a worker stores the whole log before the outcome.
    const run = await query("run", { run: id });
    const isOpen = isWorking(run) || run.status === "planned";
    const { hold } = isOpen ? await query("workspace", { workspace: run.workspace }) : {};
    // Before the notices, so that nobody is offered the approval of changes that are not on the page.
    if (!changes.isCurrent?.(run)) changes.show(run, run.plan && (await pages("changes", { run: id })));
    if (panels.current === "plan_text" && !planText.isLoaded) {
      planText.show(run.plan && (await everyPage("plan", { run: id }, "text")).join(""));
    }
    top.show(run);
    notices.show(run, { name: run.workspace, hold });
    side.show(run);
    body.hidden = false;
    if (isOpen || wasOpen) await readLog(run);
    wasOpen = isOpen;
    return isWorking(run) ? BUSY_MILLISECONDS : undefined;
  });
  return [top, body];
}
