// Recorder health, and the map of located calls.

const HEALTH_LABELS = {
  usable_h: "Usable hours a day",
  dead_percent: "Dead time (%)",
  clipped_percent: "Clipped samples (%)",
  noise_db: "Background noise (dBFS)",
  battery_v: "Battery (V)",
};
const HEALTH_SCALE = [[0, "#f3f7fb"], [0.5, "#9ecae1"], [1, "#2f7fb0"]];
const WARNING_THRESHOLDS = { dead_percent: 1, clipped_percent: 0.1 };

const formatMicrophone = ({ recorder, channel }) =>
  state.site.microphones.some((other) => other.recorder === recorder && other.channel !== channel) ? `${recorder}, channel ${channel}` : recorder;
const formatDuration = (hours) => (hours < 1 / 60 ? `${formatRounded(hours * 3600)} s` : hours < 1 ? `${formatRounded(hours * 60)} min` : `${formatRounded(hours)} h`);

function showHealth() {
  const { microphones, gaps, gap_count, health } = state.site;
  const createPercentCell = (row, key) => createElement("span", { className: row[key] >= WARNING_THRESHOLDS[key] ? "warn" : "" }, row[key] === null ? "" : `${formatRounded(row[key])}%`);
  const columns = [["Microphone"], ["Last recorded"], ...["Usable", "Dead", "Clipped", "Noise (dBFS)", "Last battery"].map((title) => [title, "number"])];
  const rows = microphones.map((row) => [
    formatMicrophone(row), row.last_date ? formatDate(row.last_date) : "undated", formatDuration(row.usable_s / 3600),
    createPercentCell(row, "dead_percent"), createPercentCell(row, "clipped_percent"), formatNumber(row.noise_db), row.battery_v === null ? "not stated" : `${row.battery_v.toFixed(1)} V`,
  ]);
  const formatDateTime = (time) => `${formatDate(time)}, ${time.slice(11, 16)}`;
  const gapRows = gaps.map((gap) => [gap.recorder, formatDateTime(gap.from_local), formatDateTime(gap.to_local), gap.hours > 48 ? `${formatRounded(gap.hours / 24)} days` : formatDuration(gap.hours)]);
  const gapTitle = `${formatCount(gap_count, "gap")} in recording${gap_count > gaps.length ? `; the ${gaps.length} longest` : ""}`;
  const gapList = createElement("details", { open: gaps.length <= 5 }, createElement("summary", {}, gapTitle), createTable([["Recorder"], ["From"], ["To"], ["Length", "number"]], gapRows));
  getElement("health-table").replaceChildren(rows.length ? createTable(columns, rows) : createEmptyState("Nothing here has been analysed yet."));
  getElement("gaps").replaceChildren(gaps.length ? gapList : createElement("p", { className: "note" }, state.site.cells.length ? "No gaps in the recording schedule." : ""));
  const hasDays = new Set(health.period).size > 2;
  getElement("health-measure").hidden = !hasDays;
  showFigures(getElement("health-figures"), [hasDays && buildHealthFigure()]);
}

function buildHealthFigure() {
  const { microphones, health } = state.site;
  const [measure, label] = [state.measure, HEALTH_LABELS[state.measure]];
  const values = health[measure];
  if (values.every((value) => value === null)) return createEmptyState("The recordings do not state this.");
  const periods = getPeriodRange(health.period.toSorted((a, b) => a - b).map((period) => ({ period })));
  const names = microphones.map((row) => escapePlotlyText(formatMicrophone(row)));
  const z = microphones.map(() => periods.map(() => null));
  values.forEach((value, row) => (z[health.microphone[row]][health.period[row] - periods[0]] = value));
  const dates = periods.map(formatPeriod);
  const text = z.map((row, index) => row.map((value, column) => `${names[index]}<br>${dates[column]}<br>${label}: <b>${formatRounded(value)}</b>`));
  const fromZero = ["noise_db", "battery_v"].includes(measure) ? {} : { zmin: 0, zmax: Math.max(computeMax(values), 5 * (WARNING_THRESHOLDS[measure] ?? 0)) };
  const y = names.map((_, index) => index);
  const x = [...periods, periods.at(-1) + 1].map(getPeriodStart);
  const grid = { type: "heatmap", x, y, z, text, ...fromZero, ygap: 2, hoverinfo: "text", hoverongaps: false, colorscale: HEALTH_SCALE, colorbar: { ...buildColourBar(""), nticks: 3 } };
  const yaxis = buildAxis("", { tickvals: y, ticktext: names, range: [y.length - 0.5, -0.5], showgrid: false, ticks: "", ticklabelstandoff: 4 });
  const getRow = (value, index) => {
    const { recorder, channel } = microphones[health.microphone[index]];
    return { recorder, channel, date: getPeriodStart(health.period[index]), [measure]: value };
  };
  return {
    title: label,
    traces: [grid, buildLegendEntry("Not recorded", UNRECORDED_COLOUR)],
    layout: { xaxis: buildDateAxis(periods), yaxis, plot_bgcolor: UNRECORDED_COLOUR, height: 130 + 22 * y.length },
    rows: () => values.map(getRow),
    isWide: true,
  };
}

function showMap() {
  const { map } = state.site;
  getElement("map").hidden = !map;
  showFigures(getElement("map-figures"), [map && buildMapFigure(map)]);
}

function buildMapFigure({ calls: allCalls, microphones, located }) {
  const calls = allCalls.filter((call) => !call.time_local || isInSeason(call.time_local, state.season));
  const bySpecies = [...groupBy(calls, (call) => call.common_name)].sort((a, b) => b[1].length - a[1].length);
  const buildScatterTrace = (name, rows, marker) => ({
    name: escapePlotlyText(name),
    mode: "markers",
    x: rows.map((call) => call.x_m),
    y: rows.map((call) => call.y_m),
    hovertext: rows.map((call) => `<b>${escapePlotlyText(call.common_name)}</b><br>${call.time_local?.slice(0, 19).replace("T", " ") ?? ""}<br>within about ${formatRounded(call.error_m)} m`),
    hoverinfo: "text",
    marker: { size: calls.length > 200 ? 5 : 8, opacity: 0.7, ...marker },
  });
  const others = bySpecies.slice(MAX_NAMED_SPECIES).flatMap(([, rows]) => rows);
  const traces = [
    others.length > 0 && { ...buildScatterTrace("Others", others, { color: NEUTRAL_COLOUR }), legendrank: 2000 },
    ...bySpecies.slice(0, MAX_NAMED_SPECIES).map(([name, rows], index) => buildScatterTrace(name, rows, { color: COLOURS[index], symbol: SYMBOLS[index] })),
    { name: "Microphones", mode: "markers", x: microphones.map((microphone) => microphone.x_m), y: microphones.map((microphone) => microphone.y_m), hovertext: microphones.map((microphone) => escapePlotlyText(microphone.microphone)),
      hoverinfo: "text", marker: { symbol: "cross-thin", size: 11, line: { color: TEXT_COLOUR, width: 2 } }, legendrank: 3000 },
  ].filter(Boolean);
  const metreFormat = { tickformat: "~f", hoverformat: "~f" };
  return {
    title: "Located calls",
    note: `${located > allCalls.length ? `${formatNumber(calls.length)} of` : "All"} ${formatCount(located > allCalls.length ? located : calls.length, "located call")}, in the coordinates of recorders.csv. Positions outside the array are the least certain.`,
    traces,
    layout: { xaxis: buildAxis("x (m)", metreFormat), yaxis: buildAxis("y (m)", { ...metreFormat, scaleanchor: "x" }), height: isNarrow() ? 420 : 520 },
    rows: () => calls,
    isWide: true,
  };
}
