// The species table, and the examples' spectrograms and audio.

const getExamples = (species) => REPORT.examples.filter((example) => example.site === state.site.name && example.scientific_name === species.scientific_name);
const formatPercent = (share) => `${100 * share}%`;
const normalizeSpelling = (name) => name.toLowerCase().replaceAll("grey", "gray").replace(/[\s-]/g, "");

// A current name that differs only in spelling, such as Grey for Gray, is not worth a line.
function createCurrentNames({ scientific_name, common_name, current_scientific_name, current_common_name }) {
  const names = [
    normalizeSpelling(current_common_name) !== normalizeSpelling(common_name) && current_common_name,
    current_scientific_name !== scientific_name && createElement("em", {}, current_scientific_name),
  ].filter(Boolean);
  return names.length > 0 && createElement("small", { className: "current-name" }, ...names.flatMap((name, index) => [index ? ", " : "now ", name]));
}

function showSpecies() {
  const searchText = getElement("species-search").value.trim().toLowerCase();
  const rows = state.site.species.filter((row) => `${row.common_name} ${row.scientific_name} ${row.current_common_name} ${row.current_scientific_name} ${row.pattern}`.toLowerCase().includes(searchText));
  const columns = [["Species"], ["Vocalizations", "number"], ["Pattern", "wide-only"], ["Heard", "wide-only"], ["Threshold"], ["Best examples"]];
  const emptyMessage = searchText ? "No species here has that name." : "No call here has reached its species' threshold.";
  getElement("species-tools").hidden = !state.site.species.length;
  getElement("species-table").replaceChildren(rows.length ? createTable(columns, rows.map(createSpeciesCells)) : createEmptyState(emptyMessage));
}

function createSpeciesCells(species) {
  const { common_name, scientific_name, first_date, last_date, threshold, is_validated } = species;
  const isCharted = getChartedSpecies().includes(species);
  const name = isCharted ? createElement("a", { href: "#seasons", onclick: () => updateState({ species: scientific_name }, showSeasons) }, common_name) : common_name;
  const examples = getExamples(species).map((example) => createElement("button", { className: "thumb", ariaLabel: `Play ${common_name}`, onclick: () => openExample(example) }, createSpectrogram(example, false)));
  return [
    createElement("div", {}, name, scientific_name !== common_name && createElement("i", {}, scientific_name), createCurrentNames(species)),
    createElement("div", {}, formatNumber(species.vocalizations), species.status === "confirmed" && createElement("small", { className: "good" }, "confirmed here")),
    species.pattern,
    first_date ? [...new Set([first_date, last_date])].map(formatDate).join(" to ") : "undated",
    createElement("div", {}, formatNumber(threshold, 2), createElement("small", { className: is_validated ? "good" : "" }, is_validated ? "validated" : "not validated")),
    examples.length ? createElement("div", { className: "thumbs" }, ...examples) : createElement("small", {}, species.no_example ?? ""),
  ];
}

// Boxes are DOM elements over the image, so they stay sharp at any size and their labels remain text.
function createSpectrogram(example, isLarge) {
  const boxes = example.boxes.filter((box) => isLarge || box.event_id === example.event_id);
  const species = [...new Set([example.scientific_name, ...boxes.map((box) => box.scientific_name)])];
  const outlines = boxes.map((box) => {
    const [left, right] = [Math.max(0, box.start_s / example.duration_s), Math.min(1, box.end_s / example.duration_s)];
    const [bottom, top] = [box.low_hz / example.top_hz, Math.min(1, box.high_hz / example.top_hz)];
    const isNamed = isLarge && box === boxes.find((other) => other.scientific_name === box.scientific_name);
    const label = isNamed && createElement("span", { className: `${left > 0.6 ? "right" : ""} ${top > 0.88 ? "inside" : ""}` }, box.common_name);
    const outline = createElement("span", { className: "box", title: isLarge ? `${box.common_name}, confidence ${formatNumber(box.confidence, 2)}` : "" }, label);
    Object.assign(outline.style, { left: formatPercent(left), width: formatPercent(right - left), bottom: formatPercent(bottom), height: formatPercent(top - bottom) });
    outline.style.setProperty("--colour", [COLOURS[1], COLOURS[0], ...COLOURS.slice(2)][species.indexOf(box.scientific_name) % COLOURS.length]);
    return outline;
  });
  return createElement("span", { className: "picture" }, createElement("img", { src: example.picture, alt: `Spectrogram of ${example.common_name}` }), ...outlines);
}

function createExampleView(example) {
  const createTicks = (end, step, side, unit) => Array.from({ length: Math.floor(end / step + 1e-6) + 1 }, (_, index) => {
    const tick = createElement("span", { className: `tick ${side}` }, `${formatNumber(index * step, 1)}${index ? unit : ""}`);
    tick.style[side] = formatPercent((index * step) / end);
    return tick;
  });
  const top = example.top_hz / 1000;
  const cursor = createElement("span", { className: "cursor", hidden: true });
  const view = createSpectrogram(example, true);
  view.append(cursor, ...createTicks(example.duration_s, example.duration_s > 6 ? 2 : 1, "left", " s"), ...createTicks(top, top > 8 ? 4 : top > 4 ? 2 : 1, "bottom", " kHz"));
  const audio = createElement("audio", { src: example.audio, controls: true });
  const updateCursor = () => {
    cursor.hidden = audio.paused;
    cursor.style.left = formatPercent(audio.currentTime / example.duration_s);
    if (!audio.paused) requestAnimationFrame(updateCursor);
  };
  audio.onplay = updateCursor;
  const timestamp = example.time_local ? `${formatDate(example.time_local)}, ${example.time_local.slice(11, 19)}` : "undated";
  const source = `${example.file}, channel ${example.channel}, at ${formatNumber(example.start_s, 1)} s`;
  const caption = createElement("p", { className: "note" }, createElement("b", {}, example.common_name), `, confidence ${formatNumber(example.confidence, 2)}, ${timestamp}`, createElement("br"), source);
  return createElement("div", { className: "example" }, view, createElement("div", { className: "player" }, caption, audio));
}

function openExample(example) {
  getElement("viewer-body").replaceChildren(createExampleView(example));
  getElement("viewer").showModal();
  getElement("viewer").querySelector("audio").play().catch(() => {}); // the browser may block autoplay
}

// Feature an example with confident detections of several species, which best shows what is counted.
function showFeatured() {
  const scoreExample = ({ boxes }) => {
    const maxConfidences = [...groupBy(boxes, (box) => box.scientific_name).values()].map((group) => computeMax(group.map((box) => box.confidence)));
    return computeSum(maxConfidences.map((confidence) => confidence ** 4)) - Math.abs(boxes.length - 8) / 40;
  };
  const [best] = REPORT.examples.filter((example) => example.site === state.site.name).sort((a, b) => scoreExample(b) - scoreExample(a));
  getElement("featured").replaceChildren(...(best ? [createExampleView(best)] : []));
}

function showUnexpected() {
  const rows = state.site.unexpected.map((row) => [createElement("div", {}, row.common_name, createElement("i", {}, row.scientific_name), createCurrentNames(row)), formatNumber(row.vocalizations), formatNumber(row.windows), formatNumber(row.best_confidence, 2)]);
  getElement("unexpected").hidden = !rows.length;
  getElement("unexpected-table").replaceChildren(createTable([["Species"], ["Vocalizations", "number"], ["3 s windows", "number"], ["Best confidence", "number"]], rows));
}

function saveSpecies() {
  downloadFile("species.csv", formatCsv(state.site.species.map(({ no_example, ...row }) => row)), "text/csv");
}
