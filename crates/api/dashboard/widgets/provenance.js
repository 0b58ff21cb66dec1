// Where a source came from.

import { el } from "../dom.js";

const commitName = (commit) => commit && el("code", { title: commit }, commit.slice(0, 12));
const uncommitted = () => el("span.caution", "with uncommitted changes");

/** For `facts`. A `commit` that furrow fetched itself counts for more than the one that the submitter names. */
export function sourceFacts({ commit, provenance }) {
  const { commit: told, subject, branch, directory, is_dirty: isDirty } = provenance ?? {};
  return [
    ["Commit", (commit || told || isDirty) && [commitName(commit ?? told), isDirty && [" ", uncommitted()]]],
    ["Subject", subject],
    ["Branch", branch],
    ["Directory", directory && el("code", directory)],
  ];
}

/** For a cell of a table. */
export function sourceLine(provenance) {
  const { commit, subject, branch, is_dirty: isDirty } = provenance ?? {};
  if (!commit) return null;
  const where = el("div.muted", commitName(commit), branch && ` on ${branch}`, isDirty && [" ", uncommitted()]);
  return el("div.long", subject, where);
}
