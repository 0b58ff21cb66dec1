// A run's log, which follows its end for as long as the reader is there.

import { el } from "../dom.js";
import { clock } from "../format.js";
import { checkBox, filterBox, matcher } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";

const LINES_PER_PAGE = 500;
const TONES = {
  error: "destroy",
  apply_errored: "destroy",
  warning: "caution",
  apply_complete: "create",
  detail: "muted",
};

const line = ({ at, phase, kind, message }) =>
  el("div.line", el("time", clock(at)), el("span.muted", phase), el(`span.${TONES[kind] ?? "plain"}`, message));

export function logPanel() {
  const entries = [];
  const screen = el("div.console.log", { role: "log", "aria-label": "Log", "aria-live": "off", tabindex: 0 });
  const filter = filterBox("Filter the log", () => show({ rewind: true }));
  const details = checkBox("Show details", () => show({ rewind: true }));
  const draw = (shown) => {
    screen.replaceChildren(...(shown.length ? shown.map(line) : [el("span.muted", "No lines.")]));
    return screen;
  };
  const lines = pager(LINES_PER_PAGE, draw, { followsEnd: true });

  function show(options) {
    const [matches, position] = [matcher(filter.value), screen.scrollTop];
    const isAtEnd = position + screen.clientHeight >= screen.scrollHeight - 8;
    lines.show(
      entries.filter(({ kind, message }) => (kind !== "detail" || details.control.checked) && matches(message)),
      options,
    );
    screen.scrollTop = isAtEnd ? screen.scrollHeight : position;
  }

  const panel = el("div", el("div.toolbar", details, filter), lines);
  panel.add = (news) => {
    for (const entry of news) entries.push(entry);
    if (news.length) show();
  };
  // A hidden panel cannot scroll, so it finds its end when it is first seen.
  new ResizeObserver(() => screen.scrollTo(0, screen.scrollHeight)).observe(screen);
  show();
  return panel;
}
