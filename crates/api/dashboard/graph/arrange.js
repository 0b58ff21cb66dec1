// Places one group of nodes in columns, with few crossings and level edges.

import { layers } from "./layers.js";

const SWEEPS = 8;
const LANE_HEIGHT = 2;
// A node between neighbours that are further apart than this could be on the screen with none of them.
const WIDEST_FAN = 480;

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** A place is a node, or a lane by which all of one node's long edges pass through a column. */
function columnsOf(names, edges, height) {
  const [layerOf, columns, places] = [layers(names, edges), [], new Map()];
  function place(name, layer) {
    const key = `${layer} ${name}`;
    if (!places.has(key)) {
      const size = layer === layerOf.get(name) ? height : LANE_HEIGHT;
      places.set(key, { name, layer, size, left: new Set(), right: new Set() });
      columns[layer] ??= [];
      columns[layer].push(places.get(key));
    }
    return places.get(key);
  }
  const nodes = names.map((name) => place(name, layerOf.get(name)));
  const routes = edges.map((edge) => {
    const [first, last] = [edge.from, edge.to].sort((a, b) => layerOf.get(a) - layerOf.get(b));
    const stops = [place(first, layerOf.get(first))];
    for (let layer = stops[0].layer + 1; layer <= layerOf.get(last); layer++) {
      const next = place(layer === layerOf.get(last) ? last : first, layer);
      next.left.add(stops.at(-1));
      stops.at(-1).right.add(next);
      stops.push(next);
    }
    return { ...edge, stops, closesCycle: first !== edge.from };
  });
  return { columns, nodes, routes };
}

/** Calls `visit` with each column and the side that has just been visited, to the right and to the left by turns. */
function sweep(columns, turn, visit) {
  const [order, side] = turn % 2 ? [columns.toReversed(), "right"] : [columns, "left"];
  for (const column of order.slice(1)) visit(column, side);
}

function rank(column) {
  for (const [at, place] of column.entries()) place.rank = at;
}

function crossings(column) {
  const [ends, passed] = [column.map((place) => [...place.right].map((next) => next.rank)), []];
  let total = 0;
  for (const ranks of ends) {
    for (const end of ranks) total += passed.slice(end + 1).reduce((sum, edges) => sum + edges, 0);
    for (const end of ranks) passed[end] = (passed[end] ?? 0) + 1;
  }
  return total;
}

/** Sorts each column by its neighbours' mean rank, and returns the best order that it has seen. */
function untangled(columns) {
  let best = { total: Infinity };
  columns.forEach(rank);
  for (let turn = 0; turn < SWEEPS && best.total > 0; turn++) {
    sweep(columns, turn, (column, side) => {
      const movable = column.filter((place) => place[side].size > 0);
      for (const place of movable) place.pull = mean([...place[side]].map((other) => other.rank));
      const slots = movable.map((place) => place.rank);
      for (const [at, place] of movable.sort((a, b) => a.pull - b.pull).entries()) column[slots[at]] = place;
      rank(column);
    });
    const total = columns.reduce((sum, column) => sum + crossings(column), 0);
    if (total < best.total) best = { total, columns: columns.map((column) => [...column]) };
  }
  return best.columns;
}

/** Keeps the order. Places that would overlap move as one block, to the mean of where they want to be. */
function settle(column, wanted, gap) {
  const blocks = [];
  let taken = 0;
  for (const place of column) {
    place.offset = taken + place.size / 2;
    taken += place.size + gap;
    const block = { places: [place], sum: wanted(place) - place.offset };
    const shift = ({ sum, places }) => sum / places.length;
    while (blocks.length > 0 && shift(blocks.at(-1)) > shift(block)) {
      const above = blocks.pop();
      [block.places, block.sum] = [[...above.places, ...block.places], above.sum + block.sum];
    }
    blocks.push(block);
  }
  for (const { places, sum } of blocks) {
    for (const place of places) place.y = Math.round(Math.max(sum / places.length, 0) + place.offset);
  }
}

function levelWith(neighbours) {
  const heights = [...neighbours].map((other) => other.y);
  return Math.max(...heights) - Math.min(...heights) > WIDEST_FAN ? Math.min(...heights) : mean(heights);
}

/** Gives each node, and each stop of each route, its left edge `x` and its middle `y`. */
export function arrange({ names, edges }, { width, height, across, down }) {
  const { columns: tangled, nodes, routes } = columnsOf(names, edges, height);
  const columns = untangled(tangled);
  for (const column of columns) settle(column, () => 0, down);
  for (let turn = 0; turn < SWEEPS; turn++) {
    sweep(columns, turn, (column, side) =>
      settle(column, (place) => (place[side].size > 0 ? levelWith(place[side]) : place.y), down),
    );
  }
  const places = columns.flat();
  const top = Math.min(...columns.map(([first]) => first.y - first.size / 2));
  for (const place of places) [place.x, place.y] = [place.layer * (width + across), place.y - top];
  return {
    nodes: nodes.sort((a, b) => a.x - b.x || a.y - b.y),
    routes,
    width: columns.length * (width + across) - across,
    height: Math.max(...columns.map((column) => column.at(-1).y + column.at(-1).size / 2)),
  };
}
