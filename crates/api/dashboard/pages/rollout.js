// One rollout: what it would change everywhere, the decision on it, and how far it has come.

import { query } from "../api.js";
import { el, region } from "../dom.js";
import { actor, age } from "../format.js";
import { graphPicture } from "../graph/picture.js";
import { tally } from "../graph/tally.js";
import { BUSY_MILLISECONDS, poll } from "../poll.js";
import { rolloutName, stepNodes } from "../rollout/progress.js";
import { standing } from "../rollout/standing.js";
import { stepTable } from "../rollout/steps.js";
import { isWorking, runBadge } from "../widgets/badges.js";
import { facts, heading } from "../widgets/layout.js";
import { sourceFacts } from "../widgets/provenance.js";

function title(rollout) {
  const { id, at, by, approvers } = rollout;
  return [
    heading([["Rollouts", "#/rollouts"]], rolloutName(rollout), el("span", { role: "status" }, runBadge(rollout))),
    el(
      "p.byline",
      [el("code", id), " · submitted ", age(at), " by ", actor(by)],
      approvers.map((name, position) => [position ? ", " : " · approved by ", actor(name)]),
    ),
  ];
}

function source(provenance) {
  const list = facts([...sourceFacts({ provenance }), ["Repository", provenance?.repository]]);
  return list.hasChildNodes() && el("section.card.summary", list);
}

export function rolloutPage({ name: id, signal }) {
  const [top, origin] = [region("div", title), region("div.stack", source)];
  const notices = region("div.stack", (rollout) => standing(rollout, () => refresh()));
  const [legend, picture, steps] = [region("div.toolbar", tally), graphPicture(), region("section.card", stepTable)];
  const graph = el("section.card", legend, picture);
  graph.hidden = steps.hidden = true;
  const refresh = poll(signal, async () => {
    // Everything is drawn from one answer, so the approval on offer is of the plans on the page.
    const rollout = await query("rollout", { rollout: id });
    const nodes = stepNodes(rollout);
    top.show(rollout);
    origin.show(rollout.provenance);
    notices.show(rollout);
    legend.show(nodes);
    picture.show(nodes);
    steps.show(rollout);
    graph.hidden = steps.hidden = false;
    return isWorking(rollout) ? BUSY_MILLISECONDS : undefined;
  });
  return [top, origin, notices, graph, steps];
}
