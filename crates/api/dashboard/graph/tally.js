// How many nodes are in each condition. It is a graph's legend too.

import { el } from "../dom.js";
import { number } from "../format.js";
import { badge } from "../widgets/badges.js";

export const tally = (nodes) =>
  el(
    "span.badges",
    [...Map.groupBy(nodes, ({ text }) => text)].map(([text, all]) =>
      badge(all[0].tone, `${text} · ${number(all.length)}`),
    ),
  );
