// The buttons that change something. Each asks first.

import { command } from "../api.js";
import { el, fill } from "../dom.js";
import { count } from "../format.js";
import { runLink } from "../links.js";
import { changeSentence } from "../widgets/badges.js";
import { notice } from "../widgets/layout.js";

const DECISIONS = {
  approve: {
    label: "Approve",
    question: (run) => `Apply this plan to ${run.workspace}?`,
    consequence: (run) => `Exactly this plan is applied, at once: ${changeSentence(run.changes)}.`,
    confirmation: "Approve and apply",
  },
  abort: {
    label: "Decline",
    question: () => "Decline this plan?",
    consequence: () => "Nothing is changed, and nobody can apply this plan afterwards.",
    confirmation: "Decline the plan",
  },
  cancel: {
    label: "Cancel",
    question: () => "Cancel this run?",
    consequence: () => "An engine that is applying stops and saves its state. What it has changed stays changed.",
    confirmation: "Cancel the run",
  },
  retry: {
    label: "Plan again",
    question: () => "Plan this release again?",
    consequence: () =>
      "A new deploy or destroy supersedes any plan that is waiting, and the workspace's settings may approve it.",
    confirmation: "Start a new run",
  },
};

function ask(action, run, decided) {
  const { question, consequence, confirmation } = DECISIONS[action];
  const destroyed = action === "approve" ? run.changes.destroy : 0;
  const refusal = el("div", { role: "alert" });
  const back = el("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Go back");
  const confirm = el(
    destroyed || action === "cancel" ? "button.danger" : "button.primary",
    { type: "button", onclick: send },
    confirmation,
  );
  const dialog = el(
    "dialog",
    { "aria-labelledby": "question", onclose: () => dialog.remove() },
    el("h2", { id: "question" }, question(run)),
    el("p", consequence(run)),
    destroyed > 0 && notice("alert", `It destroys ${count(destroyed, "resource")}, which cannot be undone.`),
    refusal,
    el("div.actions", back, confirm),
  );

  async function send() {
    confirm.disabled = true;
    try {
      const { id } = await command(action, run.id);
      dialog.close();
      if (id === run.id) decided(action);
      else location.hash = runLink(id);
    } catch (error) {
      fill(refusal, notice("bad", "That did not work", el("p", error.message)));
      confirm.disabled = false;
      back.focus();
    }
  }

  // Inside the page, so that it goes when the reader leaves the run.
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

export const decisionButton = (action, run, decided) =>
  el(
    action === "approve" ? "button.primary" : "button",
    { type: "button", onclick: () => ask(action, run, decided) },
    DECISIONS[action].label,
  );
