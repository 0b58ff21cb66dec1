// How far a rollout's steps are, and what their plans add up to.

import { capitalised, count, modeName } from "../format.js";
import { runLink, workspaceLink } from "../links.js";
import { runCondition } from "../widgets/badges.js";

// The others are also the statuses of runs.
const TONES = { waiting: "quiet", deferred: "quiet", blocked: "quiet", approved: "ready" };

export const appliesNothing = ({ mode }) => mode === "preview" || mode === "drift";
export const rolloutName = ({ mode, steps }) => `${modeName(mode)} of ${count(steps.length, "workspace")}`;
export const stepsThatAre = ({ steps }, ...wanted) => steps.filter(({ progress }) => wanted.includes(progress));

/** The steps whose plans an approval would cover. */
export const undecided = (rollout) => stepsThatAre(rollout, "planned", "differs", "previewed");

export function stepCondition({ progress }, rollout) {
  if (progress === "differs") return ["alert", "Plan differs"];
  if (progress === "previewed" && !appliesNothing(rollout)) return ["waiting", "Previewed"];
  if (TONES[progress]) return [TONES[progress], capitalised(progress)];
  return runCondition({ status: progress, mode: rollout.mode });
}

/** Null until one of them has a plan. */
export function totalChanges(steps) {
  const pairs = steps.flatMap(({ changes }) => Object.entries(changes ?? {}));
  const total = {};
  for (const [verb, number] of pairs) total[verb] = (total[verb] ?? 0) + number;
  return pairs.length > 0 ? total : null;
}

export const stepNodes = (rollout) =>
  rollout.steps.map((step) => {
    const [{ workspace: name, after, run, changes }, [tone, text]] = [step, stepCondition(step, rollout)];
    return { name, after, tone, text, changes, href: run ? runLink(run) : workspaceLink(name) };
  });
