// Draws one page of a long list, so that the document stays small however long the list is.

import { el, fill } from "../dom.js";
import { number } from "../format.js";
import { linkHere } from "../links.js";

/** `draw` gets one page of items. With `followsEnd`, a reader of the last page stays on it as the list grows. */
export function pager(size, draw, { followsEnd = false } = {}) {
  const [body, footer] = [el("div"), el("footer.pager")];
  const element = el("div", body, footer);
  const start = followsEnd ? Infinity : 0;
  let [items, wanted] = [[], start];

  function redraw() {
    const last = Math.max(Math.ceil(items.length / size) - 1, 0);
    const page = Math.min(wanted, last);
    const shown = items.slice(page * size, (page + 1) * size);
    const turn = (text, to) => {
      const isThere = to === page;
      const onclick = () => {
        if (isThere) return;
        wanted = followsEnd && to === last ? Infinity : to;
        redraw();
        if (element.getBoundingClientRect().top < 0) element.scrollIntoView();
      };
      // A button that is really disabled would drop the keyboard's focus.
      return el("button", { type: "button", "aria-disabled": String(isThere), onclick }, text);
    };
    const range = `${number(page * size + 1)}–${number(page * size + shown.length)} of ${number(items.length)}`;
    const turns = [
      turn("First", 0),
      turn("Previous", Math.max(page - 1, 0)),
      turn("Next", Math.min(page + 1, last)),
      turn("Last", last),
    ];
    const drawn = draw(shown);
    // To put a node back would take the keyboard's focus from it.
    if (drawn !== body.firstChild) fill(body, drawn);
    fill(footer, last > 0 && [el("span", range), turns]);
  }

  element.show = (all, { rewind = false } = {}) => {
    [items, wanted] = [all, rewind ? start : wanted];
    redraw();
  };
  return element;
}

/** For a list that the home pages, newest first. `fields` are this page's, and `next` is the answer's. */
export const olderLinks = (fields, next) =>
  el(
    "footer.pager",
    fields.after && el("a.button", { href: linkHere({ tab: fields.tab }) }, "Newest"),
    next && el("a.button", { href: linkHere({ tab: fields.tab, after: next }) }, "Older"),
  );
