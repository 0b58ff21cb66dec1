// Says where a run stands, and offers what a person can do about it.

import { el } from "../dom.js";
import { actor, count } from "../format.js";
import { rolloutLink, runLink } from "../links.js";
import { changeSentence, isWorking, statusName, toneOf } from "../widgets/badges.js";
import { holdNotice } from "../widgets/holds.js";
import { notice } from "../widgets/layout.js";
import { decisionButton } from "./decisions.js";
import { policyNotice } from "./policy.js";

const WORK = {
  queued: "Waiting for a worker to plan it",
  planning: "Planning",
  approved: "Approved, and waiting for a worker to apply it",
  applying: "Applying the approved plan",
};

function awaitingApproval(run, button) {
  const { destroy } = run.changes;
  const loss = destroy > 0 && el("b.destroy", `This plan destroys ${count(destroy, "resource")}. `);
  const whole = run.rollout && [
    " It is part of ",
    el("a", { href: rolloutLink(run.rollout) }, "a rollout"),
    ", which can be approved as a whole.",
  ];
  const words = el("p", loss, "Nothing changes until someone approves it.", whole);
  return notice("waiting", "Waiting for approval", words, [button("abort"), button("approve")]);
}

function working(run, button) {
  if (run.cancelled_by) {
    return notice(
      "busy",
      "Stopping",
      el("p", "Cancelled by ", actor(run.cancelled_by), ". The engine is saving its state."),
    );
  }
  const words =
    run.waiting_for === "pause"
      ? ["The workspace is paused until ", el("code", `furrow workspace set -w ${run.workspace} paused=false`), "."]
      : run.changes && `This plan has ${changeSentence(run.changes)}.`;
  return notice("busy", WORK[run.status], words && el("p", words), button("cancel"));
}

function ended(run, button) {
  const tone = toneOf(run.status);
  if (run.status === "previewed") {
    const isDrift = run.mode === "drift";
    const title = isDrift ? "The resources have drifted" : "A preview can never be applied";
    return notice(isDrift ? "alert" : "quiet", title, el("p", `The plan has ${changeSentence(run.changes)}.`));
  }
  if (tone === "good") return null;
  const next = run.follow_up ? el("a.button", { href: runLink(run.follow_up) }, "Go to the next run") : button("retry");
  return notice(tone, statusName(run.status), run.error && el(run.error.includes("\n") ? "pre" : "p", run.error), next);
}

export const assumptionsNotice = ({ assumptions }) =>
  assumptions?.length > 0 &&
  notice(
    "alert",
    "Some upstream outputs are not known yet",
    assumptions.map((text) => el("p", text)),
  );

/** `decided` is called with each action that the home has accepted. */
export function standing(run, workspace, decided) {
  const button = (action) => run.actions.includes(action) && decisionButton(action, run, decided);
  const main = () => {
    if (run.status === "planned") return awaitingApproval(run, button);
    return isWorking(run) ? working(run, button) : ended(run, button);
  };
  return [
    workspace.hold && holdNotice(workspace),
    main(),
    policyNotice(run, button("override")),
    assumptionsNotice(run),
    run.warning && notice("alert", "Warning", el("p", run.warning)),
  ];
}
