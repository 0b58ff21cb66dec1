// One workspace: how it stands, its runs, its state, its neighbours and its settings.

import { query } from "../api.js";
import { el, region } from "../dom.js";
import { actor, age, count, number, releaseName } from "../format.js";
import { currentPlace, inventoryLink, runLink } from "../links.js";
import { poll } from "../poll.js";
import { changeSentence, statusName, workspaceBadges } from "../widgets/badges.js";
import { holdNotice, unrecordedCard } from "../widgets/holds.js";
import { empty, facts, heading, notice, table } from "../widgets/layout.js";
import { olderLinks } from "../widgets/pager.js";
import { tabs } from "../widgets/tabs.js";
import { dependenciesPanel } from "../workspace/dependencies.js";
import { outputsPanel } from "../workspace/outputs.js";
import { settingsPanel } from "../workspace/settings.js";
import { runList } from "./runs.js";
import { driftLink } from "./workspaces.js";

const driftNotice = ({ run, changes }) =>
  notice(
    "alert",
    "The resources have drifted",
    el("p", `Applying the base release again would change them: ${changeSentence(changes)}.`),
    el("a.button", { href: runLink(run) }, "See what drifted"),
  );

const reservationNotice = ({ owner, since, locked_by: isLock }) =>
  notice(
    "quiet",
    [`Reserved by ${owner}, `, age(since)],
    el(
      "p.muted",
      isLock ? "Nothing applies until the engine unlocks it." : "No other deploy starts until that merges or closes.",
    ),
  );

const pauseNotice = ({ name, pause, settings }) =>
  notice("quiet", pause ? ["Paused by ", actor(pause.by), ", ", age(pause.since)] : "Paused", [
    settings?.pause_reason && el("p", settings.pause_reason),
    el("p.muted", "No plan or apply starts until ", el("code", `furrow workspace set -w ${name} paused=false`), "."),
  ]);

const failureNotice = ({ run, status, at }) =>
  notice(
    "bad",
    [statusName(status), " ", age(at)],
    el("p", "No deploy or destroy has succeeded since."),
    el("a.button", { href: runLink(run) }, "See the failure"),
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
    workspace.reservation && reservationNotice(workspace.reservation),
    workspace.paused && pauseNotice(workspace),
    workspace.last_failure &&
      workspace.last_failure.run !== workspace.hold?.run &&
      failureNotice(workspace.last_failure),
    workspace.drift?.drifted && driftNotice(workspace.drift),
    el(
      "section.card.summary",
      facts([
        ["Inventory", resources],
        ["Drift", driftLink(workspace)],
        ["Base release", releaseName(workspace.base_release) ?? "None"],
        ["State", state ? [`Version ${state.version}, `, age(state.created_at)] : "None yet"],
        ["Engine", engine && `${engine.name} ${engine.version}`],
        ["Directory", workspace.settings?.directory && el("code", workspace.settings.directory)],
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
  const [outputs, dependencies, settings] = [outputsPanel(), dependenciesPanel(), region("div", settingsPanel)];
  runs.load = async () => runs.show(await query("runs", { workspace, after: fields.after }));
  history.load = async () => history.show(await query("state-versions", { workspace, after: fields.after }));
  settings.load = ({ name, settings: changed }) => settings.show({ name, settings: changed });
  const panels = { runs, state_history: history, outputs, dependencies, settings };
  const lists = tabs(panels, fields.tab, () => {
    fields.after = currentPlace().fields.after;
    refresh();
  });
  lists.hidden = true;
  const refresh = poll(signal, async () => {
    const found = await query("workspace", { workspace });
    top.show(found, found.hold ? (await query("hold", { workspace })).unrecorded : []);
    await panels[lists.current].load(found);
    lists.hidden = false;
  });
  return [top, lists];
}
