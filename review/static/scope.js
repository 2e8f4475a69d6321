// The site and dates to which Validate and Annotate are limited.

import { getElement, runExclusively } from "./page.js";

const FIELDS = { site: "scope-site", first_date: "scope-first", last_date: "scope-last" };

export const getScope = () => Object.fromEntries(Object.entries(FIELDS).map(([key, id]) => [key, getElement(id).value || null]));

// `initial` comes from the command's flags. This tab's own choice survives a reload.
export function connectScope(sites, initial, onChange) {
  getElement("scope-site").append(...sites.map((site) => new Option(site, site)));
  const scope = JSON.parse(sessionStorage.getItem("scope")) ?? initial;
  for (const [key, id] of Object.entries(FIELDS)) getElement(id).value = scope[key] ?? "";
  getElement("scope").onchange = ({ target }) => {
    if (!target.checkValidity()) return; // a year that is still being typed
    if (target.matches("select")) target.blur();
    sessionStorage.setItem("scope", JSON.stringify(getScope()));
    runExclusively(onChange);
  };
  getElement("scope").onkeydown = ({ key, target }) => ["Enter", "Escape"].includes(key) && target.blur();
}
