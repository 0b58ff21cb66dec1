// A run's trail, and the facts about it.

import { el } from "../dom.js";
import { actor, clock, duration, releaseName } from "../format.js";
import { rolloutLink, runLink } from "../links.js";
import { statusName, toneOf } from "../widgets/badges.js";
import { icon } from "../widgets/icons.js";
import { facts } from "../widgets/layout.js";
import { sourceFacts } from "../widgets/provenance.js";

function step({ status, at, by }, position, trail) {
  const next = trail[position + 1];
  const tone = next ? "done" : toneOf(status);
  const took =
    next && ["planning", "applying"].includes(status) && `took ${duration(Date.parse(next.at) - Date.parse(at))}`;
  return el(
    `li.${tone}`,
    icon(next ? "good" : tone),
    el("strong", position === 0 && status === "queued" ? "Submitted" : statusName(status)),
    el("time", { datetime: at, title: new Date(at).toString() }, clock(at)),
    (by || took) && el("p", by ? ["by ", actor(by)] : took),
  );
}

function timing({ phase, stages, types }) {
  const call = phase === "plan" ? "read" : "change";
  const slow = ({ type, count, milliseconds }) =>
    el("div", el("code", type), el("div", `${duration(milliseconds)} in ${count} ${call}${count === 1 ? "" : "s"}`));
  const rows = stages.map(({ stage, milliseconds }) => [
    stage[0].toUpperCase() + stage.slice(1),
    duration(milliseconds),
  ]);
  const slowest = ["Slowest", types.length > 0 && types.map(slow)];
  return el("section.card", el("h2", `Time of the ${phase}`), facts([...rows, slowest]));
}

export function sidebar(run) {
  const otherRun = (id) => id && el("a", { href: runLink(id) }, el("code", id));
  const addresses = (list) => list?.map((address) => el("div", el("code", address)));
  const source = facts(sourceFacts(run));
  const details = facts([
    ["Rollout", run.rollout && el("a", { href: rolloutLink(run.rollout) }, el("code", run.rollout))],
    ["Release", releaseName(run.release)],
    ["Engine", run.plan && `${run.plan.engine.name} ${run.plan.engine.version}`],
    ["Role", run.plan?.role && actor(run.plan.role)],
    ["State read", run.plan?.state_version && `Version ${run.plan.state_version}`],
    [
      "State left",
      run.state_version && run.state_version !== run.plan?.state_version && `Version ${run.state_version}`,
    ],
    ["Runner", run.runner === "codebuild" && "CodeBuild"],
    ["Targets", addresses(run.target)],
    ["Replaces", addresses(run.replace)],
    ["Excludes", addresses(run.exclude)],
    ["Plans", run.destroy ? "A destroy" : run.refresh_only && "Only a refresh"],
    ["Refresh", run.refresh === false && "Skipped"],
    ["Parallelism", run.parallelism && String(run.parallelism)],
    ["Generates", run.generate_config_out && el("code", run.generate_config_out)],
    ["Debug log", run.log_level],
    ["Wrote", addresses(run.files)],
    ["Follows", otherRun(run.parent)],
    ["Followed by", otherRun(run.follow_up)],
  ]);
  return [
    source.hasChildNodes() && el("section.card", el("h2", "Source"), source),
    el("section.card", el("h2", "Trail"), el("ol.trail", run.trail.map(step))),
    details.hasChildNodes() && el("section.card", el("h2", "Details"), details),
    ...(run.timings ?? []).map(timing),
  ];
}
