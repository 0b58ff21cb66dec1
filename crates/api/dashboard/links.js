// The dashboard's own addresses.

export function searchText(fields) {
  const text = new URLSearchParams(Object.entries(fields).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export const runLink = (id) => `#/runs/${id}`;
export const rolloutLink = (id) => `#/rollouts/${id}`;
export const workspaceLink = (name) => `#/workspaces/${name}`;
export const inventoryLink = (fields) => `#/inventory${searchText(fields)}`;

/** Reads `#/section/name?fields`. */
export function currentPlace() {
  const [path, ...search] = location.hash.slice(2).split("?");
  const [section, name] = path.split("/");
  return {
    path,
    section: section || "workspaces",
    name,
    fields: Object.fromEntries(new URLSearchParams(search.join("?"))),
  };
}

/** This page, with other fields. */
export const linkHere = (fields) => `#/${currentPlace().path}${searchText(fields)}`;
