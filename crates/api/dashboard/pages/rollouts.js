// Rollouts, newest first.

import { query } from "../api.js";
import { el, region } from "../dom.js";
import { actor, age } from "../format.js";
import { rolloutLink } from "../links.js";
import { poll } from "../poll.js";
import { rolloutName, totalChanges } from "../rollout/progress.js";
import { changeCounts, runBadge } from "../widgets/badges.js";
import { empty, heading, table } from "../widgets/layout.js";
import { olderLinks } from "../widgets/pager.js";
import { sourceLine } from "../widgets/provenance.js";

const rolloutRow = (rollout) => [
  el("a.name", { href: rolloutLink(rollout.id) }, rolloutName(rollout)),
  runBadge(rollout),
  changeCounts(totalChanges(rollout.steps)),
  sourceLine(rollout.provenance),
  actor(rollout.by),
  el("span.muted", age(rollout.at)),
];

export function rolloutsPage({ fields, signal }) {
  const list = region("div", ({ rollouts, next }) => [
    rollouts.length
      ? table(["Rollout", "Status", "Changes", "Source", "Submitted by", "When"], rollouts.map(rolloutRow))
      : empty("No rollouts", "This starts one in a repository: ", el("code", "furrow plan --all")),
    olderLinks(fields, next),
  ]);
  poll(signal, async () => list.show(await query("rollouts", { after: fields.after })));
  return [heading([], "Rollouts"), el("section.card", list)];
}
