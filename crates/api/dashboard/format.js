// Numbers, times and names, as a person reads them.

import { el } from "./dom.js";

export const number = (value) => value.toLocaleString("en");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capitalised = (word) => word[0].toUpperCase() + word.slice(1).replaceAll("_", " ");
export const clock = (at) => new Date(at).toLocaleTimeString("en-GB");

const MOST_NAMED = 6;
export const someOf = (names) =>
  names.slice(0, MOST_NAMED).join(", ") +
  (names.length > MOST_NAMED ? ` and ${number(names.length - MOST_NAMED)} more` : "");

export function duration(milliseconds) {
  const seconds = Math.round(milliseconds / 1000);
  if (milliseconds < 9950) return `${(Math.max(milliseconds, 0) / 1000).toFixed(1)} s`;
  if (seconds < 60) return `${seconds} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

function ageText(at) {
  const minutes = Math.floor((Date.now() - Date.parse(at)) / 60000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 1440
    ? `${count(Math.floor(minutes / 60), "hour")} ago`
    : `${count(Math.floor(minutes / 1440), "day")} ago`;
}

export const age = (at) => el("time.age", { datetime: at, title: new Date(at).toString() }, ageText(at));

export function refreshAges() {
  for (const time of document.querySelectorAll("time.age")) time.textContent = ageText(time.dateTime);
}

/** An ARN without the part that every caller shares. */
export const actor = (name) => el("span.actor", { title: name }, name.replace(/^arn:([^:]*:){4}/, ""));

export const releaseName = (name) => name && el("code", { title: name }, name.replace(/^(sha256-.{8}).{16}$/, "$1"));

const MODES = { drift: "Drift check", instances: "Instance run", state: "State edit" };
export const modeName = (mode) => MODES[mode] ?? capitalised(mode);
