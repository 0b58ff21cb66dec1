// Calls furrow. Addresses are relative, because under `furrow ui` the page's own holds the token.

import { searchText } from "./links.js";

async function call(path, options) {
  const unreachable = () => {
    const advice = "furrow ui is not answering. If it has stopped, start it again and open the address that it prints.";
    throw new Error(location.pathname === "/" ? "furrow is not answering. This page keeps trying." : advice);
  };
  const response = await fetch(`api/${path}`, options).catch(unreachable);
  const answer = await response.json().catch(unreachable);
  if (response.status === 401) {
    dispatchEvent(new Event("signedout"));
    // The page that asked has been replaced.
    return new Promise(() => {});
  }
  if (!response.ok) throw new Error(answer.error?.message ?? answer.message);
  return answer;
}

export function query(name, fields = {}) {
  return call(name + searchText(fields));
}

export function command(action, fields) {
  return call(action, { method: "POST", body: JSON.stringify(fields) });
}

/** Every page of an answer. */
export async function pages(name, fields) {
  const answers = [];
  do {
    answers.push(await query(name, { ...fields, after: answers.at(-1)?.next }));
  } while (answers.at(-1).next);
  return answers;
}

/** The `field` of every page of an answer, joined. */
export async function everyPage(name, fields, field) {
  return (await pages(name, fields)).flatMap((answer) => answer[field]);
}
