// One resource's attributes, before and after.

import { el } from "../dom.js";
import { pager } from "../widgets/pager.js";

const ATTRIBUTES_PER_PAGE = 25;
const UNKNOWN = "(known after apply)";
const PLACEHOLDERS = [UNKNOWN, "(sensitive)"];
// Below this many characters, a reader needs no help to find the difference.
const LONG = 40;

/** How many characters the two have in common at their starts, and then at their ends. */
function commonEnds(before, after) {
  const shortest = Math.min(before.length, after.length);
  let [start, end] = [0, 0];
  while (start < shortest && before[start] === after[start]) start++;
  while (start + end < shortest && before.at(-1 - end) === after.at(-1 - end)) end++;
  return [start, end];
}

function value(tag, text, other) {
  if (text === null) return null;
  if (PLACEHOLDERS.includes(text)) return el(text === UNKNOWN ? "span.placeholder.unknown" : "span.placeholder", text);
  if (text.length < LONG || other === null || PLACEHOLDERS.includes(other)) return el(tag, text || '""');
  const characters = [...text];
  const [start, end] = commonEnds(characters, [...other]);
  const part = (from, to) => characters.slice(from, to).join("");
  return el(tag, part(0, start), el("mark", part(start, characters.length - end)), part(characters.length - end));
}

function attributeRow({ path, before, after, forces_replacement: forces }, effect) {
  // The home marks the attributes that it left out with one that has no values.
  if (before === null && after === null) return el("div.attribute", el("dt.placeholder", path));
  const isAlike = before === after && !PLACEHOLDERS.includes(after);
  const isUnset = after === null && effect !== "destroy";
  return el(
    "div.attribute",
    el("dt", path),
    el(
      "dd",
      value("del", before, after),
      before !== null && effect !== "destroy" && el("span.arrow", "→"),
      isUnset ? el("span.placeholder", "(unset)") : value("ins", after, before),
      isAlike && el("span.placeholder", "(the plan text shows the difference)"),
      forces && el("span.forces", "forces replacement"),
    ),
  );
}

/** What forces a replacement comes first, and what says nothing last. */
function rank({ forces_replacement: forces, before, after }) {
  if (forces) return 0;
  if (!before && !after) return 3;
  return after === UNKNOWN ? 2 : 1;
}

export function attributeList(attributes, effect) {
  if (attributes.length === 0) return el("p.attributes.muted", "No attribute changes.");
  const list = pager(ATTRIBUTES_PER_PAGE, (shown) =>
    el(
      "dl.attributes",
      shown.map((each) => attributeRow(each, effect)),
    ),
  );
  list.show(attributes.toSorted((a, b) => rank(a) - rank(b)));
  return list;
}
