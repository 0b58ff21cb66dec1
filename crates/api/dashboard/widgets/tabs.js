// Tabs that the arrow keys move between. The address remembers the one that was chosen.

import { el } from "../dom.js";
import { capitalised } from "../format.js";
import { linkHere } from "../links.js";

/** `panels` maps each tab's name to its element. `onselect` hears of each choice. */
export function tabs(panels, wanted, onselect) {
  const names = Object.keys(panels);
  const buttons = names.map((name) =>
    el(
      "button",
      { type: "button", role: "tab", id: `tab-${name}`, onclick: () => element.select(name) },
      capitalised(name),
    ),
  );
  const bodies = names.map((name) => el("div", { role: "tabpanel", "aria-labelledby": `tab-${name}` }, panels[name]));

  function onkeydown(event) {
    const step = { ArrowLeft: names.length - 1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey) return;
    const at = (names.indexOf(element.current) + step) % names.length;
    element.select(names[at]);
    buttons[at].focus();
  }

  function reveal(chosen) {
    element.current = chosen;
    for (const [at, name] of names.entries()) {
      buttons[at].ariaSelected = String(name === chosen);
      buttons[at].tabIndex = name === chosen ? 0 : -1;
      bodies[at].hidden = name !== chosen;
    }
  }

  const element = el("section.card", el("div.tabs", { role: "tablist", onkeydown }, buttons), bodies);
  element.select = (name) => {
    reveal(name);
    history.replaceState(null, "", linkHere({ tab: name }));
    onselect();
  };
  reveal(names.includes(wanted) ? wanted : names[0]);
  return element;
}
