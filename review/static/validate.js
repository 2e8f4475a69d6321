// Validate: one sound at a time, one key for each verdict.

import {
  createButtons,
  createElement,
  fetchJson,
  formatCount,
  formatTime,
  getElement,
  navigateTo,
  runExclusively,
  showError,
  showToast,
} from "./page.js";
import { getCommonName, pickName, promoteName } from "./picker.js";
import { getScope } from "./scope.js";
import { EventView, fetchAudio, isPlaying, stopPlayback } from "./sound.js";

const [DEFAULT_LENGTH_S, EXTENDED_LENGTH_S] = [5, 15];
const MAX_OTHER_VIEWS = 8;
let species = [];
let selected, targetCount, sound, view;
let length_s = DEFAULT_LENGTH_S;

const isBestFirst = () => getElement("queue").value === "best_first";
const describeQueue = () => ({ ...getScope(), is_best_first: isBestFirst() });
let queue; // the one that the displayed sound came from, even while the controls are being changed

async function openPage() {
  queue = describeQueue();
  const response = await fetchJson("validate/species", queue);
  ({ species, target_count: targetCount } = response);
  const name = selected?.scientific_name ?? response.last_species;
  if (species.length) await selectSpecies(species.find((entry) => entry.scientific_name === name) ?? species[0]);
  else {
    [sound, selected] = [null, null];
    for (const id of ["sound-name", "verdict-counts", "species"]) getElement(id).replaceChildren();
    const isLimited = Object.values(queue).some(Boolean);
    showEmptyState(isLimited ? "No sound matches this site, these dates and this order." : "No sound in this survey has a name yet. Discover shows the sounds that were found.");
  }
}

function filterSpecies() {
  const query = getElement("species-filter").value.toLowerCase();
  return species.filter(({ scientific_name, common_name }) => `${common_name} ${scientific_name}`.toLowerCase().includes(query));
}

const getProgress = (entry) => (queue.is_best_first ? [entry.confirmed_count, entry.sites.length] : [entry.verdict_count, targetCount]);

function createBadge(entry) {
  const [count, total] = getProgress(entry);
  const text = queue.is_best_first ? `${count}/${total}` : count;
  return (queue.is_best_first || count > 0) && createElement("b", { className: count >= total ? "complete" : "" }, text);
}

function renderList() {
  const items = filterSpecies().map((entry) =>
    createElement(
      "li",
      { className: entry === selected ? "current" : "", onclick: () => runExclusively(() => selectSpecies(entry)) },
      createElement(
        "span",
        {},
        entry.common_name,
        createElement(
          "small",
          {},
          entry.vocalization_count ? formatCount(entry.vocalization_count, "vocalization") : "below the threshold",
        ),
      ),
      createBadge(entry),
    ),
  );
  getElement("species").replaceChildren(...items);
  getElement("species").querySelector(".current")?.scrollIntoView({ block: "nearest" });
}

async function selectSpecies(entry) {
  selected = entry;
  await loadNextSound();
}

async function loadNextSound() {
  sound = null; // if the next one cannot be shown, no key may record its verdict
  stopPlayback();
  const response = await fetchJson("validate/upcoming", { ...queue, species: selected.scientific_name });
  const { sounds, verdict_counts: counts } = response;
  selected.confirmed_count = selected.sites.filter((site) => response.confirmed_sites.includes(site)).length;
  length_s = DEFAULT_LENGTH_S;
  if (sounds.length) await showSound(sounds[0]);
  else if (queue.is_best_first) showEmptyState("At each site, this species is confirmed or has no sound left. Press ] for the next species.");
  else showEmptyState("Every sound that was sampled for this species has a verdict. Press ] for the next species.");
  getElement("sound-name").replaceChildren(
    selected.common_name,
    selected.common_name !== selected.scientific_name ? createElement("i", {}, selected.scientific_name) : "",
  );
  selected.verdict_count = counts.right + counts.wrong + counts.unsure;
  const [value, max] = getProgress(selected);
  const progress = queue.is_best_first ? `Confirmed at ${value} of ${formatCount(max, "site")}` : `${value} of ${max}`;
  getElement("verdict-counts").textContent = `${progress} · ${counts.right} right, ${counts.wrong} wrong, ${counts.unsure} unsure`;
  Object.assign(getElement("verdict-progress"), { max, value });
  renderList();
  prefetchSounds(sounds.slice(1, 3)).catch(() => {}); // an error is reported when that sound is displayed
}

async function prefetchSounds(sounds) {
  for (const { box } of sounds) {
    const next = await EventView.loadView(box, DEFAULT_LENGTH_S);
    if (!next.view.audio_error) await fetchAudio(next.request);
  }
}

function showEmptyState(text) {
  view = null;
  getElement("sound").replaceChildren(createElement("p", { className: "empty" }, text));
  getElement("sound-details").textContent = "";
  getElement("others").replaceChildren();
}

async function showSound(next) {
  view = (await EventView.loadView(next.box, length_s)).addAxes();
  sound = next;
  if (next.others.length) getElement("validate").classList.add("has-others"); // never removed, so that the buttons do not move
  getElement("sound").replaceChildren(view.element);
  const details = [next.site, formatTime(next.time_local), next.box.microphone !== next.site && next.box.microphone, next.call_type];
  getElement("sound-details").textContent = details.filter(Boolean).join(" · ");
  getElement("others").replaceChildren();
  view.playWithMargin().catch(showError);
  showOtherViews(next).catch(showError);
}

async function showOtherViews(requested) {
  for (const [index, box] of requested.others.slice(0, MAX_OTHER_VIEWS).entries()) {
    const other = await EventView.loadView(box, 3, true);
    if (sound !== requested || getElement("others").children.length !== index) return;
    other.plot.onclick = () => other.playClip().catch(showError);
    other.element.append(createElement("figcaption", {}, createElement("kbd", {}, index + 1), box.microphone));
    getElement("others").append(other.element);
  }
}

async function recordVerdict(verdict, label = "") {
  if (!sound) return;
  const { entries, note } = await fetchJson("validate/verdict", {
    ...queue,
    species: selected.scientific_name,
    vocalization_id: sound.vocalization_id,
    verdict,
    label,
  });
  const [saved] = entries;
  if (saved && label) promoteName(saved.label);
  await loadNextSound();
  if (!saved) return showToast(note, true);
  if (queue.is_best_first && !sound) await selectUnconfirmedSpecies();
  const summary = label && saved.verdict === "wrong" ? `wrong, ${getCommonName(saved.label)}` : saved.verdict;
  showToast(
    !queue.is_best_first && selected.verdict_count === targetCount ? `That makes ${targetCount}. Press ] for the next species, or go on.` : `Saved: ${summary}`,
  );
}

async function selectUnconfirmedSpecies() {
  const index = species.indexOf(selected);
  const following = [...species.slice(index + 1), ...species.slice(0, index)].find((entry) => entry.confirmed_count < entry.sites.length);
  if (following) await selectSpecies(following);
}

async function recordOtherSpecies() {
  const label = sound && (await pickName("What is in the box?"));
  if (label) await recordVerdict("wrong", label);
}

async function undoAction() {
  const [entry] = (await fetchJson("undo", { source: queue.is_best_first ? "best_first" : "validate" })).entries;
  const undone = species.find(({ scientific_name }) => scientific_name === entry.scientific_name) ?? selected;
  if (undone) await selectSpecies(undone);
  showToast(`Undone: ${entry.verdict}`);
}

function stepSpecies(offset) {
  const list = filterSpecies();
  return list.length ? selectSpecies(list.at((list.indexOf(selected) + offset) % list.length)) : null;
}

function togglePlayback() {
  if (view?.view.audio_error) return showSound(sound); // its card may have been connected meanwhile
  return isPlaying() ? stopPlayback() : view?.playClip();
}

function toggleContext() {
  length_s = length_s === DEFAULT_LENGTH_S ? EXTENDED_LENGTH_S : DEFAULT_LENGTH_S;
  return sound && showSound(sound);
}

const commands = [
  { keys: ["y", "ArrowRight"], label: "Right", className: "right", run: () => recordVerdict("right") },
  { keys: ["n", "ArrowLeft"], label: "Wrong", className: "wrong", run: () => recordVerdict("wrong") },
  { keys: ["o", "ArrowUp"], label: "Other species", className: "wrong", run: recordOtherSpecies },
  { keys: ["x"], label: "No bird", className: "wrong", run: () => recordVerdict("wrong", "Noise") },
  { keys: ["u", "ArrowDown"], label: "Unsure", className: "unsure", run: () => recordVerdict("unsure") },
  { keys: [" "], label: "Play", run: togglePlayback },
  { keys: ["b"], label: "Box only", run: () => view?.playBox() },
  { keys: ["c"], label: "More context", run: toggleContext },
  { keys: ["m"], label: "More like this", run: () => sound && navigateTo("discover", sound.box) },
  { keys: ["z", "Backspace"], label: "Undo", run: undoAction },
  { keys: ["["], label: "Previous", run: () => stepSpecies(-1) },
  { keys: ["]"], label: "Next species", run: () => stepSpecies(1) },
  { keys: ["/"], run: () => getElement("species-filter").focus() },
  { keys: [..."12345678"], run: (event) => getElement("others").querySelectorAll(".plot")[event.key - 1]?.click() },
];

const buttons = createButtons(commands);
getElement("validate-keys").append(createElement("div", { className: "keys large" }, ...buttons.slice(0, 5)), ...buttons.slice(5));
getElement("queue").value = sessionStorage.getItem("queue") ?? "validate";
getElement("queue").onchange = ({ target }) => {
  target.blur();
  sessionStorage.setItem("queue", target.value);
  runExclusively(openPage);
};
getElement("species-filter").oninput = renderList;
getElement("species-filter").onkeydown = ({ key, target }) => {
  if (key !== "Enter" && key !== "Escape") return;
  const [first] = filterSpecies();
  target.value = "";
  target.blur();
  if (key === "Enter" && first) runExclusively(() => selectSpecies(first));
  else renderList();
};

export default { openPage, getCommands: () => commands };
