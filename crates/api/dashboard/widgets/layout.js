// The pieces that every page is made of.

import { el } from "../dom.js";
import { icon } from "./icons.js";

export const empty = (title, ...advice) => el("div.empty", el("strong", title), el("p", advice));

export const heading = (crumbs, title, ...beside) =>
  el(
    "header.heading",
    crumbs.length > 0 &&
      el(
        "nav.crumbs",
        { "aria-label": "Breadcrumb" },
        crumbs.map(([text, href]) => el("a", { href }, text)),
      ),
    el("div.title", el("h1", title), beside),
  );

export const notice = (tone, title, body, actions) =>
  el(
    `div.notice.${tone}`,
    icon(tone),
    el("div.words", el("strong", title), body),
    actions && el("div.actions", actions),
  );

export const table = (headings, rows) =>
  el(
    "div.scroller",
    el(
      "table",
      el(
        "thead",
        el(
          "tr",
          headings.map((text) => el("th", { scope: "col" }, text)),
        ),
      ),
      el(
        "tbody",
        rows.map((cells) =>
          el(
            "tr",
            cells.map((cell) => el("td", cell ?? el("span.muted", "–"))),
          ),
        ),
      ),
    ),
  );

/** Pairs of a name and a value. Those with no value are left out. */
export const facts = (pairs) =>
  el(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([name, value]) => el("div", el("dt", name), el("dd", value))),
  );

export const filterBox = (label, oninput) =>
  el("input.filter", { type: "search", placeholder: label, "aria-label": label, spellcheck: "false", oninput });

export const checkBox = (label, onchange) => el("label.check", el("input", { type: "checkbox", onchange }), label);

/** A test for text that holds every word of `filter`, in any letter case. */
export function matcher(filter) {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  return (text) => words.every((word) => text.toLowerCase().includes(word));
}
