// What a killed apply leaves behind.

import { el } from "../dom.js";
import { age, capitalised, count } from "../format.js";
import { runLink } from "../links.js";
import { notice, table } from "./layout.js";
import { pager } from "./pager.js";

export const holdNotice = ({ name, hold }) =>
  notice(
    "bad",
    `${name} is held`,
    el(
      "p",
      "It began ",
      age(hold.since),
      `, because ${hold.reason}. Nothing applies until you run `,
      el("code", `furrow recover -w ${name}`),
      ".",
    ),
    el("a.button", { href: runLink(hold.run) }, "See the run"),
  );

export function unrecordedCard(unrecorded) {
  if (unrecorded.length === 0) return null;
  const row = ({ address, id, progress }) => [
    el("code.long", address),
    id && el("code.long", id),
    capitalised(progress),
  ];
  const list = pager(20, (shown) => table(["Address", "Id", "Creation"], shown.map(row)));
  list.show(unrecorded);
  return el("section.card", el("h2", `${count(unrecorded.length, "object")} that the state may have missed`), list);
}
