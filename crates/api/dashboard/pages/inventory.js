// Finds resources in every workspace.

import { query } from "../api.js";
import { el, fill } from "../dom.js";
import { count } from "../format.js";
import { inventoryLink, workspaceLink } from "../links.js";
import { badge } from "../widgets/badges.js";
import { empty, heading, matcher, table } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";

const MATCHES_AT_ONCE = 1000;
const TAGS_SHOWN = 6;
// The home matches these exactly, through its index. The text is matched here, in what they let through.
const EXACT = {
  workspace: ["Workspace", "Any"],
  type: ["Type", "aws_vpc"],
  tag: ["Tag", "KEY=VALUE"],
  id: ["Id or ARN", "Exact"],
};

const tagsOf = (resource) => Object.entries(resource.tags).map((pair) => pair.join("="));
const textOf = (resource) =>
  [resource.workspace, resource.address, resource.id, resource.arn, ...tagsOf(resource)].join(" ");

function resourceRow(resource) {
  const tags = tagsOf(resource);
  const more = tags.slice(TAGS_SHOWN);
  return [
    el(
      "span.badges",
      el("code.long", resource.address),
      resource.tainted && badge("alert", "Tainted"),
      resource.deposed && badge("alert", "Deposed"),
    ),
    el("a", { href: workspaceLink(resource.workspace) }, resource.workspace),
    resource.id && el("code.long.muted", { title: resource.arn ?? resource.id }, resource.id),
    el(
      "span.badges",
      tags.slice(0, TAGS_SHOWN).map((tag) => el("a.tag", { href: inventoryLink({ tag }) }, tag)),
      more.length > 0 && el("span.muted", { title: more.join("\n") }, `+${more.length}`),
    ),
  ];
}

export function inventoryPage({ fields, signal }) {
  const input = (name, label, placeholder) =>
    el("label", label, el("input", { type: "search", name, placeholder, value: fields[name], spellcheck: "false" }));
  const form = el(
    "form.search",
    { onsubmit },
    input("text", "Text", "Part of an address, id or tag"),
    Object.entries(EXACT).map(([name, words]) => input(name, ...words)),
    el("button.primary", "Search"),
  );
  const status = el("div.toolbar.muted", { role: "status" });
  const list = pager(
    100,
    (shown) => shown.length > 0 && table(["Address", "Workspace", "Id", "Tags"], shown.map(resourceRow)),
  );
  const nothing = el("div");
  let latest;

  function onsubmit(event) {
    event.preventDefault();
    const wanted = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
    history.pushState(null, "", inventoryLink(wanted));
    search(wanted, []);
  }

  async function search(wanted, found, from) {
    const exact = Object.fromEntries(Object.keys(EXACT).map((name) => [name, wanted[name]]));
    const [matches, enough, self] = [matcher(wanted.text ?? ""), found.length + MATCHES_AT_ONCE, Symbol()];
    let [after, failure] = [from, null];
    latest = self;
    fill(status, "Searching…");
    do {
      const answer = await query("resources", { ...exact, after }).catch((error) => ({ resources: [], error }));
      if (latest !== self || signal.aborted) return;
      found.push(...answer.resources.filter((resource) => matches(textOf(resource))));
      [after, failure] = [answer.next, answer.error];
    } while (after && found.length < enough);
    const further = el("button", { type: "button", onclick: () => search(wanted, found, after) }, "Search further");
    fill(
      status,
      failure ? el("span.destroy", failure.message) : [count(found.length, "resource"), after && [" so far", further]],
    );
    fill(
      nothing,
      !failure && found.length === 0 && empty("Nothing matches", "Every field but the text must match exactly."),
    );
    list.show(found, { rewind: !from });
  }

  search(fields, []);
  return [heading([], "Inventory"), el("section.card", form, status, list, nothing)];
}
