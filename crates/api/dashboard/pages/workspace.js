// One workspace: how it stands, its runs and the history of its state.

import { query } from "../api.js";
import { el, region } from "../dom.js";
import { age, count, number, releaseName } from "../format.js";
import { currentPlace, inventoryLink, runLink } from "../links.js";
import { poll } from "../poll.js";
import { changeSentence, workspaceBadges } from "../widgets/badges.js";
import { holdNotice, unrecordedCard } from "../widgets/holds.js";
import { empty, facts, heading, notice, table } from "../widgets/layout.js";
import { olderLinks } from "../widgets/pager.js";
import { tabs } from "../widgets/tabs.js";
import { runList } from "./runs.js";
import { driftLink } from "./workspaces.js";

const driftNotice = ({ run, changes }) =>
  notice(
    "alert",
    "The resources have drifted",
    el("p", `Applying the base release again would change them: ${changeSentence(changes)}.`),
    el("a.button", { href: runLink(run) }, "See what drifted"),
  );

function standing(workspace, unrecorded) {
  const { name, state, last_engine: engine } = workspace;
  const resources =
    state?.resources === null
      ? "Encrypted"
      : el("a", { href: inventoryLink({ workspace: name }) }, count(state?.resources ?? 0, "resource"));
  return [
    heading([["Workspaces", "#/workspaces"]], name, workspaceBadges(workspace)),
    workspace.hold && [holdNotice(workspace), unrecordedCard(unrecorded)],
    workspace.drift?.drifted && driftNotice(workspace.drift),
    el(
      "section.card.summary",
      facts([
        ["Inventory", resources],
        ["Drift", driftLink(workspace)],
        ["Base release", releaseName(workspace.base_release) ?? "None"],
        ["State", state ? [`Version ${state.version}, `, age(state.created_at)] : "None yet"],
        ["Engine", engine && `${engine.name} ${engine.version}`],
      ]),
    ),
  ];
}

function versionRow(version, at, versions) {
  const before = versions[at + 1]?.resources ?? null;
  const growth = before === null || version.resources === null ? 0 : version.resources - before;
  const mark = growth > 0 ? el("span.create", ` +${number(growth)}`) : el("span.destroy", ` −${number(-growth)}`);
  return [
    el("strong", `Version ${version.version}`),
    version.resources === null ? "Encrypted" : [number(version.resources), growth !== 0 && mark],
    version.serial,
    el("code", { title: version.sha256 }, version.sha256.slice(0, 12)),
    el("a", { href: runLink(version.run) }, el("code", version.run)),
    el("span.muted", age(version.created_at)),
  ];
}

export function workspacePage({ name: workspace, fields, signal }) {
  const top = region("div.stack", standing);
  const runs = runList({ ...fields, tab: "runs" }, { inWorkspace: true });
  const history = region("div", ({ versions, next }) => [
    versions.length
      ? table(["Version", "Resources", "Serial", "Digest", "Written by run", "When"], versions.map(versionRow))
      : empty("No state yet", "The first apply writes one."),
    olderLinks({ ...fields, tab: "state_history" }, next),
  ]);
  const lists = tabs({ runs, state_history: history }, fields.tab, () => {
    fields.after = currentPlace().fields.after;
    refresh();
  });
  lists.hidden = true;
  const refresh = poll(signal, async () => {
    const found = await query("workspace", { workspace });
    top.show(found, found.hold ? (await query("hold", { workspace })).unrecorded : []);
    const [list, name] = lists.current === "runs" ? [runs, "runs"] : [history, "state-versions"];
    list.show(await query(name, { workspace, after: fields.after }));
    lists.hidden = false;
  });
  return [top, lists];
}
