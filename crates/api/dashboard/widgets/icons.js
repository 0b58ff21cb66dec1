// Line drawings on a grid of 16. Each stands beside words, so none is announced.

import { svg } from "../dom.js";

const CIRCLE = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  good: `${CIRCLE}M5.3 8.2l1.9 1.9l3.5-3.9`,
  bad: `${CIRCLE}M5.8 5.8l4.4 4.4M10.2 5.8l-4.4 4.4`,
  waiting: `${CIRCLE}M8 4.6V8l2.3 1.5`,
  ready: `${CIRCLE}M5 8h6M8.6 5.6L11 8l-2.4 2.4`,
  quiet: `${CIRCLE}M5.3 8h5.4`,
  busy: "M8 1.75a6.25 6.25 0 1 0 6.25 6.25",
  alert: "M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5v.1",
  chevron: "M6 3.5l4.5 4.5l-4.5 4.5",
  theme: `${CIRCLE}v12.5M8 5l3-2.3M8 8.5l5.2-3.8M8 12l6.1-4.5`,
};

export const iconPath = (name) => svg(`path.icon-${name}`, { d: PATHS[name] });
export const icon = (name) =>
  svg(`svg.icon.icon-${name}`, { viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
