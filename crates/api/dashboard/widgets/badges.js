// Statuses and counts. None is told by its colour alone.

import { el } from "../dom.js";
import { capitalised, number } from "../format.js";
import { icon } from "./icons.js";

const TONES = {
  busy: ["queued", "planning", "approved", "applying"],
  waiting: ["planned"],
  good: ["applied", "no_changes", "previewed"],
  bad: ["failed", "interrupted", "lost"],
};

const POLICY = {
  denied: ["bad", "Denied"],
  review: ["waiting", "To be reviewed"],
  overridden: ["alert", "Overridden"],
};

export const toneOf = (status) => Object.keys(TONES).find((tone) => TONES[tone].includes(status)) ?? "quiet";
export const isWorking = (run) => toneOf(run.status) === "busy";
export const statusName = (status) => (status === "aborted" ? "Declined" : capitalised(status));
export const badge = (tone, text) => el(`span.badge.${tone}`, icon(tone), text);

/** A condition is a tone and its words. A rollout has a status and a mode too. */
export function runCondition({ status, mode, policy }) {
  if (policy?.status === "denied" && ["planned", "previewed", "no_changes"].includes(status)) return POLICY.denied;
  if (status === "planned") return ["waiting", "Needs approval"];
  if (mode === "drift" && status === "previewed") return ["alert", "Drifted"];
  if (mode === "drift" && status === "no_changes") return ["good", "No drift"];
  return [toneOf(status), statusName(status)];
}

export const policyBadge = (status) => POLICY[status] && badge(...POLICY[status]);
export const runBadge = (run) => badge(...runCondition(run));

/** The most pressing first. An idle workspace has none. */
export function workspaceConditions(workspace) {
  const newestByStatus = new Map(workspace.open_runs.map((run) => [run.status, run]));
  return [
    workspace.hold && ["bad", "Held"],
    workspace.paused && ["quiet", "Paused"],
    ...[...newestByStatus.values()].map(runCondition),
    workspace.last_failure && !workspace.hold && ["bad", statusName(workspace.last_failure.status)],
    workspace.has_unfinished_deploy && !workspace.lease && ["alert", "Unfinished deploy"],
  ].filter(Boolean);
}

export function workspaceBadges(workspace) {
  const badges = workspaceConditions(workspace).map((condition) => badge(...condition));
  return el("span.badges", badges.length ? badges : badge("quiet", "Idle"));
}

/** `+2 ~1 −3`, with the words for a screen reader. */
export function changeCounts(changes) {
  if (!changes) return null;
  const part = (key, effect, sign) =>
    el(
      `span.${changes[key] ? effect : "muted"}`,
      { title: `to ${key}` },
      sign,
      number(changes[key]),
      el("span.unseen", ` to ${key}`),
    );
  const rest = changeSentence({ ...changes, add: 0, change: 0, destroy: 0 }, "");
  const parts = [part("add", "create", "+"), part("change", "update", "~"), part("destroy", "destroy", "−")];
  return el("span.counts", parts, rest && el("span.move", rest));
}

export function changeSentence(changes, none = "no resource changes") {
  const verbs = ["add", "change", "destroy", "import", "move", "forget", "invoke", "refresh"];
  const counts = verbs.filter((verb) => changes[verb]).map((verb) => `${number(changes[verb])} to ${verb}`);
  return counts.join(", ") || none;
}
