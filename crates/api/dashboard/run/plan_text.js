// The plan in the engine's own words.

import { el, fill } from "../dom.js";
import { empty } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";

const LINES_PER_PAGE = 1000;
const EFFECT_OF_MARK = {
  "+": "create",
  "-": "destroy",
  "~": "update",
  "-/+": "replace",
  "+/-": "replace",
  "#": "strong",
};

function line(text) {
  const effect = EFFECT_OF_MARK[text.match(/^\s*(-\/\+|\+\/-|[-+~]|#(?! \())\s/)?.[1]];
  return effect ? el(`span.${effect}`, `${text}\n`) : `${text}\n`;
}

export function planTextPanel() {
  const panel = el("div");
  const lines = pager(LINES_PER_PAGE, (shown) => el("pre.console", { tabindex: 0 }, shown.map(line)));
  panel.show = (text) => {
    panel.isLoaded = Boolean(text);
    lines.show(text ? text.trim().split("\n") : []);
    fill(panel, text ? lines : empty("There is no plan to show"));
  };
  return panel;
}
