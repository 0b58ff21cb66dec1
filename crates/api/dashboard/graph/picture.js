// Draws a graph. A node has a `name`, the names that it comes `after`, a `tone` and a `text`, and perhaps an `href`,
// `changes` and `isCurrent`.

import { el, region, svg } from "../dom.js";
import { changeSentence } from "../widgets/badges.js";
import { iconPath } from "../widgets/icons.js";
import { arrange } from "./arrange.js";
import { groups } from "./layers.js";
import { edgesOf, relatives } from "./relatives.js";

// Beyond this many, a node is one line and its icon tells its condition.
const FEW = 40;
const ROOMY = { narrowest: 176, height: 50, across: 56, down: 14, line: -9 };
const DENSE = { narrowest: 120, height: 26, across: 72, down: 6, line: 0 };
const [WIDEST, CONDITION_WIDTH] = [300, 96];
const [TEXT_LEFT, PADDING, ARROW] = [32, 12, 6];

const ruler = document.createElement("canvas").getContext("2d");
const widthOf = (text) => ruler.measureText(text).width;

/** Shortened in the middle, because names tend to differ at either end. */
function fitted(name, room) {
  let text = name;
  for (let kept = name.length >> 1; widthOf(text) > room; kept--) text = `${name.slice(0, kept)}…${name.slice(-kept)}`;
  return text;
}

const totals = (changes) =>
  [
    ["create", "+", changes?.add],
    ["update", "~", changes?.change],
    ["destroy", "−", changes?.destroy],
  ]
    .filter(([, , total]) => total > 0)
    .map(([effect, sign, total]) => svg(`tspan.${effect}`, ` ${sign}${total}`));

/** Any condition's words get the same room, so that a live graph keeps still. */
function widthFor({ name, changes }, { line }) {
  const below = line === 0 ? [] : totals(changes).map((total) => widthOf(total.textContent));
  const text = Math.max(
    widthOf(name),
    below.reduce((sum, width) => sum + width, line && CONDITION_WIDTH),
  );
  return Math.ceil(text) + TEXT_LEFT + PADDING;
}

function box({ name, href, tone, text, changes, isCurrent }, { x, y }, { width, height, line }) {
  const label = [`${name}: ${text}`, changes && changeSentence(changes, "")].filter(Boolean).join(", ");
  return svg(
    `${href ? "a" : "g"}.node.${tone}`,
    {
      href,
      role: href ? undefined : "img",
      transform: `translate(${x} ${y})`,
      "data-key": name,
      "aria-label": label,
      "aria-current": isCurrent && "true",
    },
    svg("title", label),
    svg("rect", { y: -height / 2, width, height, rx: 7 }),
    svg("g.icon", { transform: `translate(10 ${line - 8})` }, iconPath(tone)),
    svg("text.label", { x: TEXT_LEFT, y: line }, fitted(name, width - TEXT_LEFT - PADDING)),
    line !== 0 && [
      svg("text", { x: TEXT_LEFT, y: 11 }, text),
      svg("text.totals", { x: width - PADDING, y: 11 }, totals(changes)),
    ],
  );
}

function arrow({ from, to, stops, closesCycle }, { width, across }) {
  const [first, last] = [stops[0], stops.at(-1)];
  const legs = stops.slice(1).map(({ x, y }, at) => {
    const bend = x - across / 2;
    return `H${x - across + ARROW}C${bend} ${stops[at].y} ${bend} ${y} ${x - ARROW} ${y}`;
  });
  const [tip, back] = closesCycle ? [`${first.x + width} ${first.y}`, ARROW] : [`${last.x} ${last.y}`, -ARROW];
  return svg(
    closesCycle ? "g.edge.cycle" : "g.edge",
    { "data-from": from, "data-to": to },
    svg("path", { d: `M${first.x + width} ${first.y}${legs.join("")}` }),
    svg("path.tip", { d: `M${tip}l${back} -3.5v7z` }),
  );
}

/** Each group is a picture of its own, so that the browser can set them side by side where there is room. */
function pictures(nodes) {
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const style = nodes.length > FEW ? DENSE : ROOMY;
  ruler.font = `600 13px ${getComputedStyle(document.body).fontFamily}`;
  const needed = Math.max(...nodes.map((node) => widthFor(node, style)));
  const sizes = { ...style, width: Math.min(Math.max(needed, style.narrowest), WIDEST) };
  const draw = (group) => {
    const { nodes: places, routes, width, height } = arrange(group, sizes);
    return svg(
      "svg",
      { width, height },
      routes.map((route) => arrow(route, sizes)),
      places.map((place) => box(byName.get(place.name), place, sizes)),
    );
  };
  const all = groups([...byName.keys()], edgesOf(nodes));
  const [joined, alone] = [all.filter(({ edges }) => edges.length > 0), all.filter(({ edges }) => edges.length === 0)];
  return [
    joined.length > 0 && el("div.joined", joined.map(draw)),
    joined.length > 0 && alone.length > 0 && el("p.muted", "Independent of the others"),
    alone.length > 0 && el("div.alone", alone.map(draw)),
  ];
}

/** `show` takes the nodes. The one under the pointer or the keyboard stands out with its relatives. */
export function graphPicture() {
  let edges = [];
  const element = region("div.graph", (nodes) => {
    edges = edgesOf(nodes);
    return pictures(nodes);
  });
  function trace(target) {
    const name = target?.closest(".node")?.dataset.key;
    const lit = name && relatives([name], edges);
    for (const part of element.querySelectorAll(".node, .edge")) {
      const { key, from = key, to = key } = part.dataset;
      const isLit = Boolean(lit) && lit.has(from) && lit.has(to);
      part.classList.toggle("lit", isLit);
      part.classList.toggle("dim", Boolean(lit) && !isLit);
    }
  }
  for (const type of ["pointerover", "focusin"]) element.addEventListener(type, ({ target }) => trace(target));
  for (const type of ["pointerleave", "focusout"]) element.addEventListener(type, () => trace(null));
  Object.assign(element, { role: "group", ariaLabel: "Dependency graph" });
  return element;
}
