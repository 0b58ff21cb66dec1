// A rollout's workspaces in their order, each with its plan.

import { pages, query } from "../api.js";
import { el, fill } from "../dom.js";
import { runLink, workspaceLink } from "../links.js";
import { changesPanel } from "../run/changes.js";
import { policyNotice } from "../run/policy.js";
import { assumptionsNotice } from "../run/standing.js";
import { badge, changeCounts, changeSentence, policyBadge } from "../widgets/badges.js";
import { openDialog } from "../widgets/dialogs.js";
import { empty, notice, table } from "../widgets/layout.js";
import { stepCondition } from "./progress.js";

/** Over the page, so that an approver reads one plan after another without losing their place. */
async function showPlan({ workspace, run: id }) {
  const body = el("div.stack", empty("Reading the plan…"));
  const close = el("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Close");
  const actions = el("div.actions", el("a.button", { href: runLink(id) }, "Go to the run"), close);
  const dialog = openDialog("dialog.wide", `The plan for ${workspace}`, actions, body);
  try {
    const [run, changes] = await Promise.all([query("run", { run: id }), pages("changes", { run: id })]);
    const panel = changesPanel();
    panel.show(run, changes);
    fill(body, assumptionsNotice(run), policyNotice(run), el("section.card", panel));
  } catch (error) {
    fill(body, notice("bad", "The plan cannot be read", el("p", error.message)));
  }
}

function changesCell({ changes, has_changes: hasChanges }) {
  if (!changes || changeSentence(changes, "")) return changeCounts(changes);
  return el("span.muted", hasChanges ? "Only outputs" : "None");
}

function links(step) {
  const { workspace, run, preview } = step;
  const link = (id, text) => el("a", { href: runLink(id), "aria-label": `${text} of ${workspace}` }, text);
  const plan = { type: "button", "data-key": workspace, "aria-label": `Show plan for ${workspace}` };
  return el(
    "span.links",
    step.has_changes && el("button", { ...plan, onclick: () => showPlan(step) }, "Show plan"),
    run !== preview && link(run, "Run"),
    preview && link(preview, "Preview"),
  );
}

export const stepTable = (rollout) =>
  table(
    ["Workspace", "Status", "Changes", "Plan", "Remark"],
    rollout.steps.map((step) => [
      [
        el("a.name", { href: workspaceLink(step.workspace) }, step.workspace),
        step.directory && el("div.muted", el("code", step.directory)),
      ],
      el("span.badges", badge(...stepCondition(step, rollout)), policyBadge(step.policy)),
      changesCell(step),
      step.run && links(step),
      step.remark && el("span.long", step.remark),
    ]),
  );
