// Workspaces as the nodes of a graph.

import { workspaceLink } from "../links.js";
import { workspaceConditions } from "../widgets/badges.js";

function condition(workspace) {
  const [pressing] = workspaceConditions(workspace);
  if (pressing) return pressing;
  if (workspace.drift?.drifted) return ["alert", "Drifted"];
  return workspace.base_release ? ["good", "Deployed"] : ["quiet", "Not deployed"];
}

/** An upstream that is not listed gets a node too. The home does not tell whether it is deleted or unreadable. */
export function workspaceNodes(workspaces) {
  const nodes = new Map();
  for (const workspace of workspaces) {
    const [{ name, upstreams }, [tone, text]] = [workspace, condition(workspace)];
    nodes.set(name, {
      name,
      after: upstreams.filter((other) => other !== name),
      tone,
      text,
      href: workspaceLink(name),
    });
  }
  for (const name of workspaces.flatMap(({ upstreams }) => upstreams)) {
    if (!nodes.has(name)) nodes.set(name, { name, after: [], tone: "quiet", text: "Not visible" });
  }
  return [...nodes.values()];
}
