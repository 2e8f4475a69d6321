// Results: the validation table, and the button that applies new verdicts.

import { createButtons, createElement, fetchJson, formatCount, getElement, showToast } from "./page.js";

const HEADINGS = ["Species", "Verdicts", "Threshold", "Checked above it", "Right", "Precision", "Annotated calls", "Recall", ""];

function renderEstimate(row, name) {
  if (row[name] === null) return "–";
  const [value, low, high] = [name, `${name}_low`, `${name}_high`].map((key) => row[key].toFixed(2));
  return createElement("span", {}, value, createElement("small", {}, `${low}–${high}`));
}

function renderRow(row) {
  const cells = [
    createElement(
      "span",
      {},
      row.common_name,
      row.common_name !== row.scientific_name && createElement("small", {}, createElement("i", {}, row.scientific_name)),
    ),
    createElement("span", {}, row.verdicts, row.unsure > 0 && createElement("small", {}, `and ${row.unsure} unsure`)),
    createElement("span", { className: row.source ?? "" }, row.threshold.toFixed(2), createElement("small", {}, row.source ?? "default")),
    row.detections,
    row.true_positives,
    renderEstimate(row, "precision"),
    row.annotated_calls,
    renderEstimate(row, "recall"),
    row.note,
  ];
  return createElement("tr", {}, ...cells.map((cell) => createElement("td", {}, cell)));
}

function renderPresence(presence) {
  const createRow = (tag, cells) => createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, cell)));
  const rows = presence.map(({ common_name, site, status, vocalizations, verdicts, true_positives, note }) =>
    createRow("td", [common_name, site, createElement("span", { className: status }, status), vocalizations, verdicts, true_positives, note]),
  );
  const head = createRow("th", ["Species", "Site", "Status", "Detected", "Checked", "Right", ""]);
  return [createElement("h2", {}, "Presence at each site"), createElement("table", {}, head, ...rows)];
}

function renderResults({ rows, presence, unapplied_count, target_precision }) {
  getElement("unapplied").textContent = unapplied_count
    ? `Saved, but not in the tables yet: ${formatCount(unapplied_count, "change")}.`
    : "The tables and the report hold all your work.";
  const table = createElement(
    "table",
    {},
    createElement("tr", {}, ...HEADINGS.map((text) => createElement("th", {}, text))),
    ...rows.map(renderRow),
  );
  const caption = `Intervals are 95%. Precision is weighted for the sampling, and thresholds aim at ${target_precision}.`;
  const empty = createElement("p", { className: "empty" }, "Give some verdicts in Validate, then apply them here.");
  const sections = [
    ...(rows.length ? [table, createElement("p", { className: "muted" }, caption)] : []),
    ...(presence.length ? renderPresence(presence) : []),
  ];
  getElement("table").replaceChildren(...(sections.length ? sections : [empty]));
}

const openPage = async () => renderResults(await fetchJson("results"));

async function applyEntries() {
  getElement("unapplied").textContent = "Updating the thresholds, the tables and the report…";
  try {
    renderResults(await fetchJson("apply"));
  } catch (error) {
    getElement("unapplied").textContent = error.message;
    throw error;
  }
  showToast("The tables and the report are up to date");
}

const commands = [{ keys: ["a"], label: "Apply to the tables and report", className: "right", run: applyEntries }];
getElement("results-keys").append(...createButtons(commands));

export default { openPage, getCommands: () => commands };
