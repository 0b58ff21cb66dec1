// Every workspace, to the right of those that it depends on.

import { everyPage } from "../api.js";
import { el, region } from "../dom.js";
import { graphPicture } from "../graph/picture.js";
import { around } from "../graph/relatives.js";
import { tally } from "../graph/tally.js";
import { workspaceNodes } from "../graph/workspaces.js";
import { poll } from "../poll.js";
import { empty, filterBox, heading, matcher } from "../widgets/layout.js";

export function graphPage({ signal }) {
  let nodes = [];
  const [legend, picture] = [region("div.legend", tally), graphPicture()];
  const nothing = region("div", (title) => title && empty(title));
  const filter = filterBox("Filter by name or condition", show);

  function show() {
    const shown = around(nodes, ({ name, text }) => matcher(filter.value)(`${name} ${text}`));
    legend.show(shown);
    picture.show(shown);
    nothing.show(shown.length === 0 && (nodes.length ? "No workspace matches" : "No workspaces yet"));
  }

  poll(signal, async () => {
    nodes = workspaceNodes(await everyPage("workspaces", {}, "workspaces"));
    show();
  });
  return [
    el(
      "div",
      heading([], "Graph"),
      el("p.byline", "An arrow leads from a workspace to one that depends on it, as deployed."),
    ),
    el("section.card.tall", el("div.toolbar", legend, filter), picture, nothing),
  ];
}
