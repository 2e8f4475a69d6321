// Annotate: box and label every bird in a random minute.

import { chooseCursor, dragCorners, findDraggedBounds, placeLabels } from "./boxes.js";
import {
  createButtons,
  createElement,
  extractBox,
  fetchJson,
  formatCount,
  formatTime,
  getElement,
  runExclusively,
  showToast,
} from "./page.js";
import { getCommonName, pickName, promoteName } from "./picker.js";
import { getScope } from "./scope.js";
import { Spectrogram, isPlaying, stopPlayback } from "./sound.js";

const MIN_DRAG_PX = 4;
const MIN_DISPLAY_MS = 800; // a repeated key press must not finish a short recording that nobody has seen
const skipped = [];
let minute, view, scroller, selectedId, activeLabel;
let boxes = [];
let recentLabels = [];
let hasSeenEnd = false;
let displayedAt = 0;

const getInterval = () => ({ recording_id: minute.recording_id, channel: minute.channel, start_s: minute.start_s, end_s: minute.end_s });
const getPlaybackRequest = () => ({
  ...getInterval(),
  low_hz: 0,
  high_hz: view.view.top_hz,
  length_s: Math.max(1, minute.end_s - minute.start_s),
});
const formatLabel = (entry) => (entry.call_type ? `${entry.label}, ${entry.call_type}` : entry.label);
const formatDisplayLabel = (text) => text.replace(/^[^,]+/, getCommonName);

async function openPage() {
  stopPlayback();
  const response = await fetchJson("annotate/minute", { ...getScope(), skipped });
  const isSame = minute && response.minute && ["recording_id", "channel", "start_s"].every((key) => minute[key] === response.minute[key]);
  const left = isSame ? scroller.scrollLeft : 0;
  ({ minute, boxes } = response);
  selectedId = null;
  getElement("minutes-finished").textContent =
    `${formatCount(response.finished_count, "interval")} finished, ${(response.finished_s / 60).toFixed(1)} min in all`;
  if (!minute) {
    getElement("minute-details").textContent = "";
    getElement("minute").replaceChildren(
      createElement("p", { className: "empty" }, describeEmptyQueue(response)),
    );
    return;
  }
  const details = new Set([minute.site, formatTime(minute.started_local, minute.start_s), minute.recorder, `channel ${minute.channel}`]);
  getElement("minute-details").textContent = [...details].join(" · ");
  buildView();
  hasSeenEnd &&= isSame;
  if (!isSame) displayedAt = performance.now();
  scroller.scrollLeft = left;
  scroller.onscroll();
  renderBoxes();
}

function describeEmptyQueue({ missing_directories, missing_count }) {
  const text = "No minute is left whose audio is available and free of speech.";
  const others = missing_count > missing_directories.length ? ` and ${missing_count - missing_directories.length} more` : "";
  return missing_count ? `${text} Connect ${missing_directories.join(", ")}${others}, then press Space.` : text;
}

function buildView() {
  view = new Spectrogram(minute.view).addAxes();
  view.plot.style.minWidth = `${minute.view.width_px}px`;
  view.plot.onpointerdown = startDrag;
  scroller = createElement("div", { className: "scroller" }, view.plot);
  scroller.onscroll = () => (hasSeenEnd ||= scroller.scrollLeft + scroller.clientWidth > scroller.scrollWidth - 20);
  view.element.append(scroller);
  getElement("minute").replaceChildren(view.element);
}

function renderBoxes() {
  for (const old of view.plot.querySelectorAll(".box")) old.remove();
  const computeArea = (box) => (box.end_s - box.start_s) * (box.high_hz - box.low_hz);
  for (const box of boxes.toSorted((a, b) => computeArea(b) - computeArea(a))) {
    const title = formatDisplayLabel(formatLabel(box));
    const element = Object.assign(view.addBox(box, box.entry_id === selectedId ? "drawn selected" : "drawn", title), { title });
    element.dataset.id = box.entry_id;
    element.onpointermove = (event) => (element.style.cursor = event.shiftKey ? "crosshair" : chooseCursor(findDraggedBounds(element, event)));
  }
  placeLabels(view.plot);
  recentLabels = [...new Set([...recentLabels, ...boxes.map(formatLabel)])].slice(-9);
  const hint = createElement("span", { className: "muted" }, recentLabels.length ? "The next box is:" : "Draw a box to choose its name.");
  getElement("recent").replaceChildren(hint, ...createButtons(getLabelCommands()));
}

// A drag that starts on a box moves or resizes it. Any other drag draws a new one.
function startDrag(downEvent) {
  if (downEvent.button !== 0) return;
  const from = view.getCoordinates(downEvent);
  const target = downEvent.shiftKey ? null : downEvent.target.closest(".box");
  const original = boxes.find((box) => box.entry_id === target?.dataset.id);
  const bounds = original && findDraggedBounds(target, downEvent);
  const outline = original ? target : view.addBox(createBox(from, from));
  const dragBox = (event) => {
    const to = view.getCoordinates(event);
    return createBox(...(original ? dragCorners(original, bounds, from, to, view.view) : [from, to]));
  };
  view.plot.setPointerCapture(downEvent.pointerId);
  view.plot.onpointermove = (moveEvent) => view.positionBox(outline, dragBox(moveEvent));
  view.plot.onpointerup = async (upEvent) => {
    view.plot.onpointermove = view.plot.onpointerup = null;
    const box = dragBox(upEvent);
    const distances = [upEvent.clientX - downEvent.clientX, upEvent.clientY - downEvent.clientY].map(Math.abs);
    const isDrag = (original ? Math.max : Math.min)(...distances) >= MIN_DRAG_PX && box.end_s > box.start_s && box.high_hz > box.low_hz;
    await runExclusively(() => {
      if (!isDrag) return handleClick(original?.entry_id, from.time_s);
      return original ? saveBox(box, formatLabel(original), original.entry_id) : addBox(box);
    });
    renderBoxes();
  };
}

function createBox(a, b) {
  const [start_s, end_s] = [Math.min(a.time_s, b.time_s), Math.max(a.time_s, b.time_s)].map((s) => +s.toFixed(3));
  return { ...getInterval(), start_s, end_s, low_hz: Math.round(Math.min(a.hz, b.hz)), high_hz: Math.round(Math.max(a.hz, b.hz)) };
}

function handleClick(id, time_s) {
  selectedId = id;
  renderBoxes();
  return id ? playBox() : playMinute(time_s);
}

async function addBox(box, label = activeLabel, replaces = "") {
  label ??= await pickName("What is in the box?");
  if (label) activeLabel = await saveBox(box, label, replaces);
  renderBoxes();
}

// Return the label as it was saved.
async function saveBox(box, label, replaces) {
  const [entry] = (await fetchJson("annotate/add", { ...extractBox(box), label, replaces })).entries;
  promoteName(entry.label);
  selectedId = entry.entry_id;
  await reloadBoxes();
  return formatLabel(entry);
}

async function reloadBoxes() {
  ({ boxes } = await fetchJson("annotate/boxes", getInterval()));
  renderBoxes();
}

const getSelectedBox = () => boxes.find((box) => box.entry_id === selectedId);

async function relabelBox() {
  const label = getSelectedBox() && (await pickName("What is in the selected box?"));
  if (label) await addBox(getSelectedBox(), label, selectedId);
}

function activateLabel(label) {
  activeLabel = label;
  recentLabels = [...new Set([...recentLabels, label])];
  renderBoxes();
}

async function pickActiveLabel() {
  const label = await pickName("What will you box next?");
  if (label) activateLabel(label);
}

async function removeBox() {
  if (!getSelectedBox()) return;
  await fetchJson("annotate/remove", { entry_id: selectedId });
  await reloadBoxes();
}

function playMinute(from_s) {
  const scrollToPlayhead = (fraction) => {
    const x = fraction * scroller.scrollWidth;
    if (x > scroller.scrollLeft + scroller.clientWidth && !view.plot.onpointermove) scroller.scrollLeft = x - 40;
  };
  from_s ??= minute.view.from_s + (scroller.scrollLeft / scroller.scrollWidth) * (minute.view.to_s - minute.view.from_s);
  return view.playAudio(getPlaybackRequest(), { from_s, onMove: scrollToPlayhead });
}

const playBox = () => getSelectedBox() && view.playAudio({ ...extractBox(getSelectedBox()), length_s: 1, only_box: true });
const scrollPage = (offset) => scroller.scrollBy({ left: offset * scroller.clientWidth * 0.85 });

async function finishMinute() {
  if (performance.now() - displayedAt < MIN_DISPLAY_MS) return;
  if (!hasSeenEnd) throw new Error("Look through to the end of this minute first: whatever has no box counts as no bird.");
  await fetchJson("annotate/finish", getInterval());
  const message = `Saved, with ${formatCount(boxes.length, "box", "es")}`;
  await openPage();
  showToast(message);
}

async function undoAction() {
  const [entry] = (await fetchJson("undo", { source: "annotate" })).entries;
  await openPage();
  showToast(entry?.kind === "span" ? "Undone: that minute is open again" : "Undone");
}

function skipMinute() {
  skipped.push(getInterval());
  return openPage();
}

const getLabelCommands = () => [
  ...recentLabels.map((label, index) => ({
    keys: [`${index + 1}`],
    label: formatDisplayLabel(label),
    className: label === activeLabel ? "selected" : "",
    run: () => activateLabel(label),
  })),
  { keys: ["n"], label: "Another name", run: pickActiveLabel },
];

const requireMinute = (run) => () => minute && run();
const commands = [
  { keys: [" "], label: "Play", run: () => (!minute ? openPage() : isPlaying() ? stopPlayback() : playMinute()) },
  { keys: ["ArrowLeft"], label: "Back", run: requireMinute(() => scrollPage(-1)) },
  { keys: ["ArrowRight"], label: "On", run: requireMinute(() => scrollPage(1)) },
  { keys: ["b"], label: "Box only", run: requireMinute(playBox) },
  { keys: ["o"], label: "Rename", run: requireMinute(relabelBox) },
  { keys: ["Delete", "Backspace"], label: "Remove", run: requireMinute(removeBox) },
  { keys: ["z"], label: "Undo", run: undoAction },
  { keys: ["s"], label: "Skip", run: requireMinute(skipMinute) },
  { keys: ["f"], label: "Finished: every bird has a box", className: "right", run: requireMinute(finishMinute) },
];
addEventListener("resize", () => minute && !getElement("annotate").hidden && renderBoxes());
getElement("annotate-keys").append(...createButtons(commands));

export default { openPage, getCommands: () => (minute ? [...commands, ...getLabelCommands()] : commands) };
