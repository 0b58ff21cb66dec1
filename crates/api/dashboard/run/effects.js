// What a change does to its resource, the most destructive first.

import { el } from "../dom.js";
import { capitalised } from "../format.js";

const SIGNS = {
  destroy: "−",
  replace: "±",
  invoke: "!",
  forget: "∅",
  update: "~",
  create: "+",
  import: "↓",
  move: "→",
  refresh: "≈",
  output: "=",
  drift: "≠",
  read: "←",
};
const COUNTED = { output: "among the outputs", drift: "changed from outside" };

/** What follows a number of such changes. */
export const counted = (effect) => COUNTED[effect] ?? `to ${effect}`;

export const EFFECTS = Object.keys(SIGNS);

/** From the engine's words for it. */
export function effectOf(actions, importing = false) {
  if (actions.includes("delete")) return actions.includes("create") ? "replace" : "destroy";
  return EFFECTS.find((effect) => actions.includes(effect)) ?? (importing ? "import" : "move");
}

export const sign = (effect) =>
  el(`span.sign.${effect}`, { role: "img", "aria-label": capitalised(effect) }, SIGNS[effect]);
