// What some nodes wait for and what waits for them, however indirectly.

/** Of nodes that each have a `name` and the names that they come `after`. */
export const edgesOf = (nodes) => nodes.flatMap(({ name, after }) => after.map((from) => ({ from, to: name })));

/** Includes `names` themselves. */
export function relatives(names, edges) {
  const reach = (near, far) => {
    const [found, next] = [new Set(names), Map.groupBy(edges, (edge) => edge[near])];
    for (const name of found) for (const edge of next.get(name) ?? []) found.add(edge[far]);
    return [...found];
  };
  return new Set([...reach("from", "to"), ...reach("to", "from")]);
}

/** The nodes that are relatives of those that pass `matches`, with only the edges among them. */
export function around(nodes, matches) {
  const kept = relatives(
    nodes.filter(matches).map(({ name }) => name),
    edgesOf(nodes),
  );
  return nodes
    .filter(({ name }) => kept.has(name))
    .map((node) => ({ ...node, after: node.after.filter((name) => kept.has(name)) }));
}
