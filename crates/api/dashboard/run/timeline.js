// When the apply worked on each resource, read from the log.

import { el, fill } from "../dom.js";
import { count, duration, number } from "../format.js";
import { checkBox, empty, filterBox, matcher } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";
import { effectOf, sign } from "./effects.js";

const STEPS_PER_PAGE = 100;
const OUTCOMES = { apply_complete: "done", apply_errored: "failed" };

export function timelinePanel() {
  const [steps, unfinished] = [[], new Map()];
  let [first, heard, last, isApplying] = [0, 0, 0, false];
  const length = (step) => (step.end ?? last) - step.start;

  function row(step) {
    const outcome = step.outcome ?? (isApplying ? "running" : "unfinished");
    const bar = el(`span.bar.${step.effect}.${outcome}`);
    const share = (milliseconds) => `${(100 * milliseconds) / Math.max(last - first, 1)}%`;
    Object.assign(bar.style, { left: share(step.start - first), width: share(length(step)) });
    const isBad = outcome === "failed" || outcome === "unfinished";
    const time = isBad ? el("span.time.destroy", outcome) : el("span.time", duration(length(step)));
    return el("li", sign(step.effect), el("code", { title: step.address }, step.address), el("span.track", bar), time);
  }

  const scale = () =>
    el(
      "div.scale",
      [0, 0.5, 1].map((part) => el("span", duration(part * (last - first)))),
    );
  const list = pager(STEPS_PER_PAGE, (shown) =>
    shown.length ? el("div.timeline", scale(), el("ol", shown.map(row))) : empty("No step matches"),
  );
  const filter = filterBox("Filter by address", () => show({ rewind: true }));
  const slowest = checkBox("Slowest first", () => show({ rewind: true }));
  const progress = el("strong");
  const chart = el("div", el("div.toolbar", progress, slowest, filter), list);
  const panel = el(
    "div",
    empty("Nothing has been applied", "Each resource appears here when the engine begins on it."),
  );

  function show(options) {
    const matches = matcher(filter.value);
    const shown = steps.filter((step) => matches(step.address));
    list.show(slowest.control.checked ? shown.sort((a, b) => length(b) - length(a)) : shown, options);
  }

  function record({ at, kind, resource: { address, action } }) {
    const key = `${action} ${address}`;
    heard = Date.parse(at);
    if (kind === "apply_start") {
      first ||= Date.parse(at);
      steps.push({ address, effect: effectOf([action]), start: Date.parse(at) });
      unfinished.set(key, steps.at(-1));
    } else if (OUTCOMES[kind] && unfinished.has(key)) {
      Object.assign(unfinished.get(key), { end: Date.parse(at), outcome: OUTCOMES[kind] });
      unfinished.delete(key);
    }
  }

  panel.add = (entries, run) => {
    for (const entry of entries) if (entry.phase === "apply" && entry.resource) record(entry);
    if (steps.length === 0) return;
    isApplying = run.status === "applying";
    last = isApplying && unfinished.size > 0 ? Math.max(heard, Date.now()) : heard;
    const done = steps.filter((step) => step.outcome === "done").length;
    fill(progress, `${number(done)} of ${count(steps.length, "step")} done`);
    if (!chart.parentNode) fill(panel, chart);
    show();
  };
  return panel;
}
