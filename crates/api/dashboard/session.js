// Signing in and out of the shared dashboard.

import { el, fill } from "./dom.js";
import { searchText } from "./links.js";

export function askToSignIn() {
  const href = `sign-in${searchText({ next: `/${location.hash || "#/"}` })}`;
  const button = el("a.button.primary", { href }, "Sign in");
  fill(document.getElementById("home"));
  fill(document.querySelector("main"), el("div.empty", el("strong", "You are not signed in"), el("p", button)));
}

export function whoIsSignedIn(user) {
  const signOut = () => fetch("sign-out", { method: "POST" }).then(() => location.reload());
  return [` · ${user.replace(/^user:/, "")} `, el("button", { type: "button", onclick: signOut }, "Sign out")];
}
