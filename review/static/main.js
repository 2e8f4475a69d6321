// Selects the page, and dispatches key presses to it.

import annotate from "./annotate.js";
import discover from "./discover.js";
import { fetchJson, getElement, runExclusively, showError } from "./page.js";
import { setNames } from "./picker.js";
import results from "./results.js";
import { connectScope } from "./scope.js";
import { stopPlayback } from "./sound.js";
import validate from "./validate.js";

const pages = { validate, annotate, discover, results };
let currentPage;

async function openPage(name, detail) {
  name = Object.hasOwn(pages, name) ? name : "validate";
  stopPlayback();
  history.replaceState(null, "", `#${name}`);
  for (const other of Object.keys(pages)) getElement(other).hidden = other !== name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  getElement("scope").hidden = !["validate", "annotate"].includes(name);
  document.activeElement.blur();
  currentPage = pages[name];
  await currentPage.openPage(detail).catch(showError);
}

addEventListener("hashchange", () => openPage(location.hash.slice(1)));
addEventListener("navigate", (event) => openPage(event.detail.page, event.detail.detail));

addEventListener("keydown", (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const isShortcut = (event.ctrlKey || event.metaKey || event.altKey) && /^(\w|Arrow\w+)$/.test(key) && key !== "z";
  const activatesFocusedElement = event.target.matches("button, a") && ["Enter", " "].includes(key);
  if (isShortcut || activatesFocusedElement || event.target.matches("input, select") || getElement("picker").open) return;
  const command = currentPage?.getCommands().find((candidate) => candidate.keys.includes(key));
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || command.repeats) runExclusively(() => command.run(event));
});

await runExclusively(async () => {
  const session = await fetchJson("session");
  getElement("survey").textContent = session.survey;
  getElement("reviewer").textContent = session.reviewer;
  setNames(session.names);
  connectScope(session.sites, session.scope, () => currentPage.openPage());
  await openPage(location.hash.slice(1) || session.first_page);
});
