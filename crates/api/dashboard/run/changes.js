// A plan's changes, the destructive ones first.

import { el, fill } from "../dom.js";
import { capitalised, number } from "../format.js";
import { isWorking } from "../widgets/badges.js";
import { icon } from "../widgets/icons.js";
import { empty, filterBox, matcher, notice } from "../widgets/layout.js";
import { pager } from "../widgets/pager.js";
import { attributeList } from "./attributes.js";
import { counted, EFFECTS, effectOf, sign } from "./effects.js";
import { levelBadge, resultLine } from "./policy.js";

const CHANGES_PER_PAGE = 50;
// Up to this many changes, those with nothing to compare are open from the start too.
const FEW = 3;

function prepare(change, results = []) {
  const values = change.attributes.flatMap(({ path, before, after }) => [path, before, after]);
  const text = [change.address, change.previous_address, ...values, ...results.map(({ message }) => message)].join(" ");
  return { ...change, effect: effectOf(change.actions, change.importing), text, results };
}

function remarks({ effect, actions, importing, previous_address: previous, deposed, reason }) {
  return [
    deposed && `deposed object ${deposed}`,
    reason,
    effect === "replace" && actions[0] === "create" && "new one first",
    effect === "forget" && "leaves the state, and is not destroyed",
    importing && effect !== "import" && "imported",
    previous && `moved from ${previous}`,
  ].filter(Boolean);
}

function changeRow(change, isOneOfFew) {
  const { address, effect, attributes, results } = change;
  const body = el("div");
  const draw = () =>
    row.open && !body.hasChildNodes() && fill(body, results.map(resultLine), attributeList(attributes, effect));
  const isTelling = attributes.length > 0 && (isOneOfFew || effect === "update" || effect === "replace");
  const isOpen = isTelling || results.length > 0;
  const title = el(
    "div",
    el("code", address),
    remarks(change).map((remark) => el("span.remark", remark)),
    results.length > 0 && el("span.remark", levelBadge(results[0])),
  );
  const summary = el(
    "summary",
    icon("chevron"),
    sign(effect),
    title,
    el(`span.verb.${effect}`, { "aria-hidden": "true" }, capitalised(effect)),
  );
  const row = el("details.change", { open: isOpen, ontoggle: draw }, summary, body);
  draw();
  return row;
}

function browser(changes) {
  const chosen = new Set();
  const list = pager(CHANGES_PER_PAGE, (shown) =>
    shown.length ? shown.map((change) => changeRow(change, shown.length <= FEW)) : empty("No change matches"),
  );
  const filter = filterBox("Filter by address, attribute or value", narrow);

  function narrow() {
    const matches = matcher(filter.value);
    list.show(
      changes.filter(({ effect, text }) => (chosen.size === 0 || chosen.has(effect)) && matches(text)),
      { rewind: true },
    );
  }

  const totals = EFFECTS.map((effect) => [effect, changes.filter((change) => change.effect === effect).length]).filter(
    ([, total]) => total,
  );
  const chips = totals.map(([effect, total]) => {
    const onclick = ({ currentTarget }) => {
      if (!chosen.delete(effect)) chosen.add(effect);
      currentTarget.ariaPressed = String(chosen.has(effect));
      narrow();
    };
    return el(
      `button.chip.${effect}`,
      { type: "button", "aria-pressed": "false", onclick },
      el("b", number(total)),
      ` ${counted(effect)}`,
    );
  });
  const shares = totals.map(([effect, total]) => {
    const share = el(`span.${effect}`);
    share.style.flexGrow = total;
    return share;
  });
  narrow();
  return [el("div.toolbar", el("div.badges", chips), filter, el("div.shares", shares)), list];
}

function nothing(run) {
  if (run.plan?.has_changes) return empty("No resource changes", "The plan text shows what does, such as outputs.");
  if (run.plan) return empty("No changes", "The resources match the configuration.");
  return isWorking(run) ? empty("No plan yet", "The log shows how far the engine is.") : empty("This run has no plan");
}

export function changesPanel() {
  const panel = el("div");
  panel.show = (run, pages) => {
    const changes = pages?.flatMap((page) => [...page.changes, ...page.others]);
    const warnings = pages?.[0].warnings.length > 0 && el("pre", pages[0].warnings.join("\n\n"));
    const results = Map.groupBy(pages?.[0].policy_results ?? [], ({ address }) => address);
    const prepared = changes?.map((change) => prepare(change, results.get(change.address)));
    const sorted = prepared?.sort((a, b) => EFFECTS.indexOf(a.effect) - EFFECTS.indexOf(b.effect));
    const judged = run.policy?.results_sha256;
    panel.isCurrent = (later) => Boolean(changes) && later.policy?.results_sha256 === judged;
    fill(panel, [
      sorted?.length ? browser(sorted) : nothing(run),
      warnings && notice("alert", "The engine warns", warnings),
    ]);
  };
  return panel;
}
