// Dialogs, and the buttons that change something. Each of those asks first.

import { el, fill } from "../dom.js";
import { count } from "../format.js";
import { notice } from "./layout.js";

export function openDialog(selector, title, ...children) {
  const attributes = { "aria-labelledby": "dialog-title", onclose: () => dialog.remove() };
  const dialog = el(selector, attributes, el("h2", { id: "dialog-title" }, title), children);
  // Inside the page, so that it goes when the reader leaves that.
  document.querySelector("main").append(dialog);
  dialog.showModal();
  return dialog;
}

function ask(action, { question, consequence, confirmation, destroyed, field }, send, accepted) {
  const input = field && el("input.filter", { type: "text" });
  const refusal = el("div", { role: "alert" });
  const back = el("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Go back");
  const confirm = el(
    destroyed || action === "cancel" ? "button.danger" : "button.primary",
    { type: "button", onclick },
    confirmation,
  );
  const dialog = openDialog(
    "dialog",
    question,
    el("p", consequence),
    destroyed > 0 && notice("alert", `It destroys ${count(destroyed, "resource")}, which cannot be undone.`),
    field && el("label.field", field, input),
    refusal,
    el("div.actions", back, confirm),
  );

  async function onclick() {
    confirm.disabled = true;
    try {
      const answer = await send(input?.value);
      dialog.close();
      accepted(answer);
    } catch (error) {
      fill(refusal, notice("bad", "That did not work", el("p", error.message)));
      confirm.disabled = false;
      back.focus();
    }
  }
}

/** `send` gets the text of any `field` once the reader confirms, and `accepted` its answer. A refusal stays shown. */
export const askingButton = (action, words, send, accepted) =>
  el(
    action === "approve" ? "button.primary" : "button",
    { type: "button", onclick: () => ask(action, words, send, accepted) },
    words.label,
  );
