// Shows the page that the address names.

import { query } from "./api.js";
import { el, fill } from "./dom.js";
import { capitalised, refreshAges } from "./format.js";
import { currentPlace } from "./links.js";
import { graphPage } from "./pages/graph.js";
import { inventoryPage } from "./pages/inventory.js";
import { rolloutPage } from "./pages/rollout.js";
import { rolloutsPage } from "./pages/rollouts.js";
import { runPage } from "./pages/run.js";
import { runsPage } from "./pages/runs.js";
import { workspacePage } from "./pages/workspace.js";
import { workspacesPage } from "./pages/workspaces.js";
import { showTrouble } from "./poll.js";
import { askToSignIn, whoIsSignedIn } from "./session.js";
import { icon } from "./widgets/icons.js";
import { empty } from "./widgets/layout.js";

const LISTS = new Map([
  ["workspaces", workspacesPage],
  ["graph", graphPage],
  ["rollouts", rolloutsPage],
  ["runs", runsPage],
  ["inventory", inventoryPage],
]);
const DETAILS = new Map([
  ["workspaces", workspacePage],
  ["rollouts", rolloutPage],
  ["runs", runPage],
]);
const missingPage = () => empty("There is no such page", el("a", { href: "#/" }, "Go to the workspaces"));

const main = document.querySelector("main");
let leaving;

function navigate() {
  leaving?.abort();
  leaving = new AbortController();
  const { section, name, fields } = currentPlace();
  document.title = `${name || capitalised(section)} · furrow`;
  for (const link of document.querySelectorAll(".masthead nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  showTrouble(null);
  const page = (name ? DETAILS : LISTS).get(section) ?? missingPage;
  fill(main, page({ name, fields, signal: leaving.signal }));
  main.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function focusFilter(event) {
  const scope = main.querySelector("dialog") ?? main;
  const filter = [...scope.querySelectorAll("input[type=search]")].find((input) => input.offsetParent);
  if (event.key !== "/" || !filter || event.target.matches("input")) return;
  event.preventDefault();
  filter.focus();
}

function switchTheme() {
  const root = document.documentElement.dataset;
  const isDark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.theme);
}

document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
document.getElementById("theme").append(icon("theme"));
document.getElementById("theme").addEventListener("click", switchTheme);
addEventListener("hashchange", navigate);
addEventListener("signedout", () => {
  leaving.abort();
  askToSignIn();
});
addEventListener("keydown", focusFilter);
setInterval(refreshAges, 20000);
navigate();
query("home").then(
  ({ label, name, user }) =>
    fill(document.getElementById("home"), el("span", { title: name }, label), user && whoIsSignedIn(user)),
  showTrouble,
);
