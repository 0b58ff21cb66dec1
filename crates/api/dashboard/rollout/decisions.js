// The buttons that decide a whole rollout.

import { command } from "../api.js";
import { count } from "../format.js";
import { changeSentence } from "../widgets/badges.js";
import { askingButton } from "../widgets/dialogs.js";
import { stepsThatAre, totalChanges, undecided } from "./progress.js";

function approval(rollout) {
  const steps = undecided(rollout);
  const [changes, deferred] = [totalChanges(steps) ?? {}, stepsThatAre(rollout, "deferred").length];
  return {
    label: "Approve",
    question: steps.length
      ? `Apply these plans to ${count(steps.length, "workspace")}?`
      : "Record this source as deployed?",
    consequence: [
      `The plans have ${changeSentence(changes)}. `,
      "Each workspace that you may approve is applied in its turn, and waits if its plan then differs from the one shown.",
      deferred > 0 && ` ${count(deferred, "deferred workspace")} will need another approval.`,
    ],
    confirmation: "Approve and apply",
    destroyed: changes.destroy,
    // Of the plans that were on the page when the question was asked, whatever has been drawn since.
    fields: { seen: rollout.plans_sha256 },
  };
}

const DECISIONS = {
  approve: approval,
  cancel: () => ({
    label: "Cancel",
    question: "Cancel this rollout?",
    consequence: "Its open runs stop, and no more start. What has been changed stays changed.",
    confirmation: "Cancel the rollout",
  }),
  retry: () => ({
    label: "Retry",
    question: "Retry this rollout?",
    consequence:
      "What failed or was cancelled is planned again. A plan with the same changes as one that was approved is applied.",
    confirmation: "Retry the rollout",
  }),
};

/** One for each action that the rollout allows. `decided` is called once the home has accepted one. */
export const decisionButtons = (rollout, decided) =>
  ["cancel", "retry", "approve"]
    .filter((action) => rollout.actions.includes(action))
    .map((action) => {
      const { fields, ...words } = DECISIONS[action](rollout);
      const send = () => command(`${action}-rollout`, { rollout: rollout.id, ...fields });
      return askingButton(action, words, send, decided);
    });
