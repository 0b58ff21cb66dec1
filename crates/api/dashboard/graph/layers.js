// Sorts a graph into groups and layers, so that each edge leads to the right.

/** The sets of nodes that edges join, each with its edges, the largest first. */
export function groups(names, edges) {
  const groupOf = new Map(names.map((name) => [name, [name]]));
  for (const { from, to } of edges) {
    const [large, small] = [groupOf.get(from), groupOf.get(to)].sort((a, b) => b.length - a.length);
    if (large === small) continue;
    large.push(...small);
    for (const name of small) groupOf.set(name, large);
  }
  const edgesOf = Map.groupBy(edges, ({ from }) => groupOf.get(from));
  const all = [...Map.groupBy(names, (name) => groupOf.get(name))];
  return all
    .map(([group, members]) => ({ names: members, edges: edgesOf.get(group) ?? [] }))
    .sort((a, b) => b.names.length - a.names.length);
}

/** Each node's layer. An edge that closes a cycle is passed over, so it alone leads to the left. */
export function layers(names, edges) {
  const [into, outOf] = [Map.groupBy(edges, ({ to }) => to), Map.groupBy(edges, ({ from }) => from)];
  const layerOf = new Map();
  function visit(name) {
    if (!layerOf.has(name)) {
      layerOf.set(name, -1);
      layerOf.set(name, Math.max(-1, ...(into.get(name) ?? []).map(({ from }) => visit(from))) + 1);
    }
    return layerOf.get(name);
  }
  names.forEach(visit);
  // One that waits for nothing stands just before its first dependant, which shortens its edges.
  for (const [name, out] of outOf) {
    if (!into.has(name)) layerOf.set(name, Math.min(...out.map(({ to }) => layerOf.get(to))) - 1);
  }
  return layerOf;
}
