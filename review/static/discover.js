// Discover: a grid of similar events. The reviewer deselects outliers, and labels the rest together.

import {
  createButtons,
  createElement,
  extractBox,
  fetchJson,
  formatCount,
  formatTime,
  getElement,
  runExclusively,
  showError,
  showToast,
} from "./page.js";
import { getCommonName, pickName, promoteName } from "./picker.js";
import { EventView, isPlaying, stopPlayback } from "./sound.js";

let clusters = [];
let tiles = [];
let query; // { cluster, page } or { similarTo: event }
const leftOutIds = new Set(); // these stay unchosen in every later grid, until they are chosen again
let grid, focusIndex, view, pollTimer;

async function openPage(similarTo) {
  if (similarTo) query = { similarTo };
  await loadClusters();
  if (query) await loadGrid();
}

// The index is built in the background. Poll until it is complete.
async function loadClusters() {
  clearTimeout(pollTimer);
  const response = await fetchJson("discover/clusters");
  clusters = response.clusters;
  const isComplete = response.progress === 1;
  getElement("indexing").textContent = isComplete ? "" : `Comparing sounds: ${Math.floor(response.progress * 100)}% of the survey so far.`;
  if (isComplete && !clusters.length) getElement("indexing").textContent = "There are no stored sounds to show. Were the features pruned?";
  if (clusters.length) query ??= { cluster: clusters[0].cluster, page: 0 };
  renderList();
  const pollClusters = async () => {
    await loadClusters();
    if (query && !tiles.length) await loadGrid();
  };
  if (!isComplete) pollTimer = setTimeout(() => getElement("discover").hidden || pollClusters().catch(showError), 700);
}

function renderList() {
  const items = clusters.map(({ cluster, image_url, event_count }) =>
    createElement(
      "li",
      { className: cluster === query?.cluster ? "current" : "", onclick: () => runExclusively(() => showGrid({ cluster, page: 0 })) },
      createElement("img", { src: image_url, alt: "The group's most typical sound" }),
      createElement("small", {}, event_count.toLocaleString("en")),
    ),
  );
  getElement("clusters").replaceChildren(...items);
  getElement("clusters").querySelector(".current")?.scrollIntoView({ block: "nearest" });
}

function showGrid(next) {
  query = next;
  return loadGrid();
}

async function loadGrid() {
  stopPlayback();
  const { similarTo } = query;
  grid = await (similarTo
    ? fetchJson("discover/similar", { ...extractBox(similarTo), event_id: similarTo.event_id })
    : fetchJson("discover/grid", query));
  if (!grid.tiles.length && query.page) return showGrid({ ...query, page: 0 });
  tiles = grid.tiles.map((tile, index) => {
    const element = createElement("img", { src: tile.image_url, alt: "A sound", onclick: () => runExclusively(() => toggleTile(index)) });
    return { ...tile, element, isSelected: !leftOutIds.has(tile.event_id) };
  });
  const empty = createElement("p", { className: "empty" }, grid.progress < 1 ? "Comparing sounds…" : "Everything here has a name.");
  getElement("grid").replaceChildren(...(tiles.length ? tiles.map((tile) => tile.element) : [empty]));
  getElement("context").replaceChildren();
  const number = clusters.findIndex(({ cluster }) => cluster === query.cluster) + 1;
  const clipName = clusters[number - 1]?.clip_name;
  const page = grid.page_count > 1 ? `page ${query.page + 1} of ${grid.page_count}` : "";
  getElement("grid-name").replaceChildren(
    similarTo ? "More like this" : clipName ? `Most like ${clipName}` : `Group ${number} of ${clusters.length}`,
    createElement("i", {}, page),
  );
  renderList();
  focusTile(0, false);
}

const getSelectedTiles = () => tiles.filter((tile) => tile.isSelected);

function renderSelection() {
  for (const [index, tile] of tiles.entries()) {
    if (tile.isSelected) leftOutIds.delete(tile.event_id);
    else leftOutIds.add(tile.event_id);
    tile.element.className = `${tile.isSelected ? "" : "deselected"} ${index === focusIndex ? "current" : ""}`;
  }
  const prediction = grid.prediction && `The model calls ${grid.prediction.event_count} of them ${grid.prediction.common_name}.`;
  getElement("grid-details").textContent = tiles.length
    ? `${getSelectedTiles().length} of ${formatCount(tiles.length, "sound")} chosen. ${prediction ?? ""}`
    : "";
}

function focusTile(index, shouldPlay = true) {
  focusIndex = Math.max(0, Math.min(tiles.length - 1, index));
  renderSelection();
  if (tiles.length) showContext(tiles[focusIndex], shouldPlay).catch(showError);
}

async function showContext(tile, shouldPlay) {
  const loaded = await EventView.loadView(tile, 3, true);
  if (tile !== tiles[focusIndex]) return;
  view = loaded;
  const band = `${(tile.low_hz / 1000).toFixed(1)}–${(tile.high_hz / 1000).toFixed(1)} kHz`;
  view.element.append(createElement("figcaption", {}, [tile.site, formatTime(tile.started_local, tile.start_s), band].join(" · ")));
  getElement("context").replaceChildren(view.element);
  if (shouldPlay) await view.playWithMargin();
}

function toggleTile(index) {
  if (!tiles.length) return;
  tiles[index].isSelected = !tiles[index].isSelected;
  focusTile(index, index !== focusIndex);
}

function selectTiles(predicate) {
  tiles.forEach((tile, index) => (tile.isSelected = predicate(tile, index)));
  renderSelection();
}

function toggleAllTiles() {
  const isAll = getSelectedTiles().length === tiles.length;
  selectTiles(() => !isAll);
}

async function labelTiles(label) {
  if (!getSelectedTiles().length) return;
  label ??= await pickName(`What are these ${getSelectedTiles().length}?`, grid.prediction?.scientific_name);
  if (!label) return;
  const { entries } = await fetchJson("discover/label", { boxes: getSelectedTiles().map(extractBox), label });
  promoteName(entries[0].label);
  await loadGrid();
  showToast(`Saved: ${entries.length} × ${getCommonName(entries[0].label)}`);
}

async function undoAction() {
  const { entries } = await fetchJson("undo", { source: "discover" });
  if (query) await loadGrid();
  showToast(`Undone: ${entries.length} × ${getCommonName(entries[0].label)}`);
}

function stepCluster(offset) {
  const index = clusters.findIndex(({ cluster }) => cluster === query?.cluster);
  return clusters.length && showGrid({ cluster: clusters.at((index + offset) % clusters.length).cluster, page: 0 });
}

const countColumns = () => tiles.filter((tile) => tile.element.offsetTop === tiles[0].element.offsetTop).length;

const commands = [
  { keys: ["Enter"], label: "Name the chosen", className: "right", run: () => labelTiles() },
  { keys: ["x"], label: "No bird", className: "wrong", run: () => labelTiles("Noise") },
  { keys: ["d"], label: "Leave out", run: () => toggleTile(focusIndex) },
  { keys: ["e"], label: "End here", run: () => selectTiles((tile, index) => tile.isSelected && index <= focusIndex) },
  { keys: ["a"], label: "All or none", run: toggleAllTiles },
  { keys: [" "], label: "Play", run: () => (isPlaying() ? stopPlayback() : view?.playClip()) },
  { keys: ["b"], label: "Box only", run: () => view?.playBox() },
  { keys: ["m"], label: "More like this", run: () => tiles.length && showGrid({ similarTo: tiles[focusIndex] }) },
  { keys: ["z", "Backspace"], label: "Undo", run: undoAction },
  { keys: ["p"], label: "Next page", run: () => grid?.page_count && showGrid({ ...query, page: (query.page + 1) % grid.page_count }) },
  { keys: ["["], label: "Previous", run: () => stepCluster(-1) },
  { keys: ["]"], label: "Next group", run: () => stepCluster(1) },
  { keys: ["ArrowRight"], repeats: true, run: () => focusTile(focusIndex + 1) },
  { keys: ["ArrowLeft"], repeats: true, run: () => focusTile(focusIndex - 1) },
  { keys: ["ArrowDown"], repeats: true, run: () => focusTile(focusIndex + countColumns()) },
  { keys: ["ArrowUp"], repeats: true, run: () => focusTile(focusIndex - countColumns()) },
];
getElement("discover-keys").append(...createButtons(commands));

export default { openPage, getCommands: () => (grid ? commands : []) };
