// What a workspace depends on, and what depends on it.

import { everyPage } from "../api.js";
import { el, region } from "../dom.js";
import { graphPicture } from "../graph/picture.js";
import { around } from "../graph/relatives.js";
import { workspaceNodes } from "../graph/workspaces.js";
import { facts } from "../widgets/layout.js";

function list(nodes) {
  const items = nodes.map(({ name, href }) => el(href ? "a" : "span", { href }, name));
  return items.length ? el("span.links", items) : "None";
}

const neighbours = (upstreams, dependants) =>
  facts([
    ["Upstreams", list(upstreams)],
    ["Dependants", list(dependants)],
  ]);

export function dependenciesPanel() {
  const [direct, picture] = [region("div.summary", neighbours), graphPicture()];
  const panel = el("div", direct, picture);
  panel.load = async ({ name, upstreams }) => {
    // Only a dependant records an edge, so all the workspaces are read.
    const all = workspaceNodes(await everyPage("workspaces", {}, "workspaces"));
    const nodes = around(all, (node) => node.name === name);
    direct.show(
      nodes.filter((node) => upstreams.includes(node.name)),
      nodes.filter((node) => node.after.includes(name)),
    );
    picture.show(nodes.length > 1 ? nodes.map((node) => ({ ...node, isCurrent: node.name === name })) : []);
  };
  return panel;
}
