// What policies have found in a plan.

import { el } from "../dom.js";
import { actor, capitalised, count } from "../format.js";
import { badge } from "../widgets/badges.js";
import { notice } from "../widgets/layout.js";

const TONES = { error: "bad", deny: "bad", review: "waiting", warn: "alert" };
const STANDINGS = {
  denied: ["bad", "A policy denies this plan"],
  overridden: ["alert", "A policy's denial is overridden"],
  review: ["waiting", "A policy asks for a person to read this plan"],
  passed: ["good", "The policies pass this plan"],
};

export const levelBadge = ({ level }) => badge(TONES[level], capitalised(level));

export const resultLine = (result) =>
  el(
    "p.policy-result",
    levelBadge(result),
    el("span.long", result.message),
    el("code.muted", [result.set, result.rule].filter(Boolean).join(": ")),
  );

export function policyNotice({ policy }, actions) {
  if (!policy) return null;
  const [tone, title] = STANDINGS[policy.status];
  const more = policy.errors + policy.denials + policy.reviews + policy.warnings - policy.results.length;
  const groups = [...Map.groupBy(policy.results, ({ address }) => address)];
  const body = [
    policy.override && el("p", "Overridden by ", actor(policy.override.by), `: ${policy.override.reason}`),
    groups.map(([address, results]) => [address && el("p", el("code", address)), results.map(resultLine)]),
    more > 0 && el("p", `And ${count(more, "more result")}. Those that name a resource are beside its change.`),
    el("p.muted", `Judged by ${policy.sets.map(({ name, version }) => `${name} v${version}`).join(", ")}.`),
  ];
  return notice(policy.warnings && tone === "good" ? "alert" : tone, title, body, actions);
}
