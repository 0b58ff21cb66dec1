// Says where a rollout stands, and offers what a person can do about it.

import { el } from "../dom.js";
import { count, someOf } from "../format.js";
import { changeSentence, runCondition } from "../widgets/badges.js";
import { notice } from "../widgets/layout.js";
import { decisionButtons } from "./decisions.js";
import { appliesNothing, stepsThatAre, totalChanges, undecided } from "./progress.js";

function sentences(rollout) {
  const about = (progress, words) => {
    const steps = stepsThatAre(rollout, progress);
    return steps.length > 0 && el("p", `${words}: ${someOf(steps.map(({ workspace }) => workspace))}.`);
  };
  const { status, steps, actions } = rollout;
  const changes = totalChanges(status === "planned" ? undecided(rollout) : steps);
  const done = stepsThatAre(rollout, "applied", "no_changes").length;
  const summary = {
    planning: "Each workspace is planned against the planned outputs of those before it.",
    planned: `The plans that wait have ${changeSentence(changes ?? {})}. One approval applies them in order.`,
    previewed: `The plans have ${changeSentence(changes ?? {})}.${appliesNothing(rollout) ? " They can never be applied." : ""}`,
    no_changes: `The resources match the configuration.${actions.includes("approve") ? " An approval records this source as deployed." : ""}`,
  };
  return [
    el("p", summary[status] ?? `${done} of ${count(steps.length, "workspace")} done.`),
    about("differs", "The real plan is not one that was approved"),
    about("deferred", "Cannot be planned until an upstream is applied"),
    about("failed", "Failed"),
    about("blocked", "Stopped by an upstream"),
  ];
}

function caution(rollout) {
  const ahead = [...undecided(rollout), ...stepsThatAre(rollout, "approved", "applying")];
  const steps = ahead.filter(({ changes }) => changes?.destroy > 0);
  if (steps.length === 0) return null;
  const where = someOf(steps.map(({ workspace, changes }) => `${changes.destroy} in ${workspace}`));
  return notice("alert", `These plans destroy ${count(totalChanges(steps).destroy, "resource")}`, el("p", `${where}.`));
}

export function standing(rollout, decided) {
  const [tone, text] = runCondition(rollout);
  const title = rollout.status === "planned" ? "Waiting for approval" : text;
  return [caution(rollout), notice(tone, title, sentences(rollout), decisionButtons(rollout, decided))];
}
