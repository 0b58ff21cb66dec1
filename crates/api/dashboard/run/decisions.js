// The buttons that decide one run.

import { command } from "../api.js";
import { runLink } from "../links.js";
import { changeSentence } from "../widgets/badges.js";
import { askingButton } from "../widgets/dialogs.js";

const DECISIONS = {
  approve: (run) => ({
    label: "Approve",
    question: `Apply this plan to ${run.workspace}?`,
    consequence: `Exactly this plan is applied, at once: ${changeSentence(run.changes)}.`,
    confirmation: "Approve and apply",
    destroyed: run.changes.destroy,
  }),
  abort: () => ({
    label: "Decline",
    question: "Decline this plan?",
    consequence: "Nothing is changed, and nobody can apply this plan afterwards.",
    confirmation: "Decline the plan",
  }),
  cancel: () => ({
    label: "Cancel",
    question: "Cancel this run?",
    consequence: "An engine that is applying stops and saves its state. What it has changed stays changed.",
    confirmation: "Cancel the run",
  }),
  override: () => ({
    label: "Override",
    question: "Let this plan be approved, although a policy denies it?",
    consequence: "Only an administrator can. Your reason stays with the run, and in the audit. Nothing is applied yet.",
    confirmation: "Override the denial",
    field: "Reason",
  }),
  retry: () => ({
    label: "Plan again",
    question: "Plan this release again?",
    consequence:
      "A new deploy or destroy supersedes any plan that is waiting, and the workspace's settings may approve it.",
    confirmation: "Start a new run",
  }),
};

export function decisionButton(action, run, decided) {
  function accepted({ id }) {
    if (id === run.id) decided(action);
    else location.hash = runLink(id);
  }
  const send = (reason) => command(action === "override" ? "override-policy" : action, { run: run.id, reason });
  return askingButton(action, DECISIONS[action](run), send, accepted);
}
