// The state of the controls, and redrawing the page when it changes.

const REPORT = JSON.parse(getElement("report-data").textContent);
const state = { site: null, species: null, unit: "vocalizations", anchor: "clock", measure: "usable_h", season: { year: 0, firstMonth: 1, lastMonth: 12 } };

const getSeasonCells = () => state.site.cells.filter((cell) => isInSeason(getPeriodStart(cell.period), state.season));
const getChartedSpecies = () => state.site.species.filter((row) => Object.hasOwn(state.site.counts, row.scientific_name));

function formatSeason() {
  const { year, firstMonth, lastMonth } = state.season;
  return `${MONTHS[firstMonth - 1]} to ${MONTHS[lastMonth - 1]}, ${year || "all years"}`;
}

// Each site's data is decompressed only when that site is shown.
async function decompressSite(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function setOptions(id, options) {
  getElement(id).replaceChildren(...options.map(([value, text]) => new Option(text, value)));
}

function setButtons(id, key, options, redraw) {
  getElement(id).replaceChildren(...options.map(([value, text]) => createElement("button", { value, onclick: () => updateState({ [key]: value }, redraw) }, text)));
}

function updateState(change, ...redraws) {
  Object.assign(state, change);
  const { year, firstMonth, lastMonth } = state.season;
  const controlValues = { unit: state.unit, year, "first-month": firstMonth, "last-month": lastMonth, "one-species": state.species };
  Object.entries(controlValues).forEach(([id, value]) => (getElement(id).value = value));
  document.querySelectorAll(".choices button").forEach((button) => (button.ariaPressed = [state.anchor, state.measure].includes(button.value)));
  redraws.forEach((redraw) => redraw());
}

async function showSite(siteIndex) {
  document.body.classList.remove("ready");
  const site = await decompressSite(REPORT.sites[siteIndex]);
  site.cells = decodeEffort(site);
  state.site = site;
  const dates = [...new Set(site.cells.map((cell) => site.periods[cell.period]))];
  const years = [...new Set(dates.map((date) => Number(date.slice(0, 4))))];
  const hasSeasons = new Set(dates.map((date) => date.slice(0, 7))).size > 1;
  const charted = getChartedSpecies().map((row) => row.scientific_name);
  setOptions("year", [[0, "All years"], ...years.map((year) => [year, year])]);
  setOptions("one-species", getChartedSpecies().map((row) => [row.scientific_name, row.common_name]).sort((a, b) => a[1].localeCompare(b[1])));
  getElement("site").value = siteIndex;
  getElement("season-control").hidden = !hasSeasons;
  getElement("year").hidden = years.length < 2;
  getElement("anchor").hidden = !site.has_sun || !charted.length;
  getElement("site-name").textContent = site.name;
  getElement("site-facts").textContent = site.facts;
  getElement("site-notes").replaceChildren(...site.notes.map((note) => createElement("p", { className: "notice" }, ...renderInlineCode(note))));
  getElement("methods-text").textContent = site.methods;
  const year = years.length > 1 && years.includes(state.season.year) ? state.season.year : 0;
  const retainedState = {
    species: charted.includes(state.species) ? state.species : charted[0],
    anchor: site.has_sun ? state.anchor : "clock",
    season: hasSeasons ? { ...state.season, year } : { year, firstMonth: 1, lastMonth: 12 },
  };
  updateState(retainedState, showRhythm, showSeasons, showFeatured, showSpecies, showValidation, showRejected, showCorrectedCounts, showUnexpected, showMap, showHealth);
  document.body.classList.add("ready");
}

function connectControls() {
  setOptions("unit", Object.entries(UNITS).map(([name, { label }]) => [name, label]));
  ["first-month", "last-month"].forEach((id) => setOptions(id, MONTHS.map((name, index) => [index + 1, name])));
  setButtons("anchor", "anchor", [["clock", "Clock time"], ["sunrise", "From sunrise"], ["sunset", "From sunset"]], showRhythm);
  setButtons("health-measure", "measure", Object.entries(HEALTH_LABELS).map(([name, label]) => [name, label.replace(/ \(.*| a day/, "")]), showHealth);
  getElement("site").onchange = () => showSite(Number(getElement("site").value));
  getElement("unit").onchange = () => updateState({ unit: getElement("unit").value }, showRhythm, showSeasons);
  getElement("one-species").onchange = () => updateState({ species: getElement("one-species").value }, showSeasons);
  getElement("season-control").onchange = () => {
    const [year, firstMonth, lastMonth] = ["year", "first-month", "last-month"].map((id) => Number(getElement(id).value));
    updateState({ season: { year, firstMonth, lastMonth } }, showRhythm, showSeasons, showMap);
  };
  getElement("species-search").oninput = showSpecies;
  getElement("save-species").onclick = saveSpecies;
  getElement("viewer").onclose = () => getElement("viewer-body").replaceChildren();
  getElement("viewer").onclick = (event) => event.target === getElement("viewer") && getElement("viewer").close();
  document.querySelectorAll("[data-site]").forEach((link) => (link.onclick = () => showSite(Number(link.dataset.site))));
}

if (REPORT.sites.length) {
  connectControls();
  showSite(0);
} else {
  document.body.classList.add("ready");
}
