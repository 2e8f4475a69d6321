// The daily rhythm: hourly rates averaged over days, with one panel per activity pattern.

const MAX_NAMED_SPECIES = 5;
const PANELS = [
  ["Diurnal species", "diurnal"],
  ["Nocturnal species", "nocturnal"],
  ["Crepuscular species", "crepuscular"],
  ["Species active by day and night", "cathemeral"],
  ["Species whose pattern is not yet known", "unknown"],
];
const NIGHT_LAYERS = 8;
const OVERVIEW_ROWS = 40;
const MASKED_SHARE_THRESHOLD = 0.5;

function showRhythm() {
  const { site, anchor, unit } = state;
  const cells = getSeasonCells();
  const lines = getChartedSpecies()
    .map((species) => ({ species, points: computeHourlyRates(getObservations(site, species.scientific_name, cells, unit), unit, anchor) }))
    .map((line) => ({ ...line, count: computeSum(line.points.map((point) => point.count)) }))
    .filter((line) => line.count > 0)
    .sort((a, b) => b.count - a.count);
  const panels = PANELS.map(([title, pattern]) => [title, lines.filter((line) => line.species.pattern === pattern)]).filter(([, group]) => group.length);
  const figures = panels.map(([title, group], index) => ({ ...buildRhythmFigure(title, group, cells), isWide: index === 0 && panels.length % 2 === 1 }));
  getElement("rhythm-note").textContent = lines.length ? describeRhythm(cells, lines) : "";
  showFigures(getElement("rhythm-figures"), lines.length ? [...figures, lines.length > 1 && buildOverviewFigure(lines)] : [createEmptyState(explainMissingRates(cells))]);
}

function explainMissingRates(cells) {
  if (!state.site.cells.length) return "No recording here has a date and time, so there are no hourly rates. The species are listed below.";
  return cells.length ? "No calls were counted in these hours." : "Nothing was recorded in this season. Choose other months above.";
}

function describeRhythm(cells, lines) {
  const { period_name, has_sun } = state.site;
  const periods = new Set(cells.map((cell) => cell.period)).size;
  const points = lines.flatMap((line) => line.points);
  return [
    `Rates from ${formatDuration(computeSum(cells.map((cell) => cell.recorded_s)) / 3600)} of listening over ${formatCount(periods, period_name)}.`,
    periods >= MIN_PERIODS ? `Bands are 95% intervals across ${period_name}s.` : `Intervals need ${MIN_PERIODS} ${period_name}s.`,
    lines.length > MAX_NAMED_SPECIES && `The ${MAX_NAMED_SPECIES} most heard species of each panel are named.`,
    has_sun && "Night is shaded.",
    state.anchor !== "clock" && `Each clock hour is placed by its distance from that day's ${state.anchor}.`,
    points.some((point) => point.maskedShare > 0) && "Hours masked by noise are left out.",
    points.some((point) => point.maskedShare > MASKED_SHARE_THRESHOLD) && "A cross marks an hour that was mostly masked.",
  ].filter(Boolean).join(" ");
}

function buildTimeAxis() {
  if (state.anchor === "clock") return buildHourAxis();
  return buildAxis(`Hours from ${state.anchor}`, { range: [-12, 12], dtick: 3, tickformat: "+d", labelalias: { "+0": state.anchor, 0: state.anchor }, showgrid: false });
}

const formatHour = ({ hour }) => (state.anchor === "clock" ? `${formatTime(hour)} to ${formatTime(hour + 1)}` : `${hour} to ${hour + 1} h from ${state.anchor}`);

function getRhythmRows(lines) {
  const hour = state.anchor === "clock" ? "hour" : `hours_from_${state.anchor}`;
  return lines.flatMap(({ species: { scientific_name, common_name, pattern }, points }) =>
    points.filter((point) => point.effort || point.maskedShare)
      .map((point) => ({ scientific_name, common_name, pattern, season: formatSeason(), [hour]: point.hour, ...getRateColumns(point, state.unit) })));
}

function buildRhythmFigure(title, lines, cells) {
  const [named, others] = [lines.slice(0, MAX_NAMED_SPECIES), lines.slice(MAX_NAMED_SPECIES)];
  const maxRate = computeMax(lines.flatMap(({ points }) => points.map((point) => point.rate)));
  const bandTop = computeMax(named.flatMap(({ points }) => points.map((point) => point.high)));
  // A wide band from a few days must not flatten the lines.
  const yaxis = buildRateAxis(Math.max(maxRate, Math.min(bandTop, 1.6 * maxRate)));
  const crosses = named.map((line, index) => buildMaskedTrace(line, index, yaxis.range[1])).filter((trace) => trace.x.length);
  if (crosses.length) yaxis.range[0] = Math.min(...crosses.map((trace) => trace.y[0])) - 0.03 * yaxis.range[1];
  const otherStyle = { legendgroup: "others", name: formatCount(others.length, "other"), legendrank: 2000, line: { color: NEUTRAL_COLOUR, width: 1 }, marker: { size: 2 } };
  const traces = [
    ...others.map((line, index) => ({ ...buildLineTrace(line), ...otherStyle, showlegend: index === 0 })),
    ...named.map((line, index) => ({ ...buildBandTrace(line.points, COLOURS[index]), legendgroup: `${index}` })),
    ...named.map((line, index) => ({ ...buildLineTrace(line), legendgroup: `${index}`, line: { color: COLOURS[index], width: 2 }, marker: { symbol: SYMBOLS[index], size: 6 } })),
    ...crosses,
  ];
  const layout = { xaxis: buildTimeAxis(), yaxis, shapes: buildNightShapes(cells), legend: { traceorder: "normal" }, height: isNarrow() ? 400 : 380 };
  return { title, traces, layout, rows: () => getRhythmRows(lines) };
}

function buildLineTrace({ species, points }) {
  const name = escapePlotlyText(species.common_name);
  const text = points.map((point) => `<b>${name}</b><br>${formatHour(point)}<br>${describeRate(point)}`);
  return { name, mode: "lines+markers", x: points.map((point) => point.x), y: points.map((point) => point.rate), hovertext: text, hoverinfo: "text" };
}

function buildMaskedTrace({ species, points }, rank, maxRate) {
  const masked = points.filter((point) => point.maskedShare > MASKED_SHARE_THRESHOLD);
  return {
    ...buildLineTrace({ species, points: masked }),
    y: masked.map(() => -0.033 * maxRate * (rank + 1)),
    mode: "markers",
    marker: { symbol: "x-thin", size: 6, line: { color: COLOURS[rank], width: 1.5 } },
    legendgroup: `${rank}`,
    showlegend: false,
  };
}

// Build one closed polygon for each contiguous run of intervals.
function buildBandTrace(points, colour) {
  const runs = [[]];
  points.forEach((point) => (point.low === null ? runs.push([]) : runs.at(-1).push(point)));
  const outline = runs.filter((run) => run.length).flatMap((run) => [
    ...run.map((point) => [point.x, point.high]), ...run.reverse().map((point) => [point.x, point.low]), [null, null],
  ]);
  const style = { mode: "lines", fill: "toself", fillcolor: addOpacity(colour, 0.15), line: { width: 0.5, color: addOpacity(colour, 0.25) } };
  return { x: outline.map(([x]) => x), y: outline.map(([, y]) => y), ...style, hoverinfo: "skip", showlegend: false };
}

// Overlay nights from across the season, so that the shading fades where sunrise and sunset times vary.
function buildNightShapes(cells) {
  const { sun } = state.site;
  const periods = [...new Set(cells.map((cell) => cell.period))].filter((period) => sun.night_h[period] !== null);
  periods.sort((a, b) => sun.night_h[a] - sun.night_h[b]);
  const layers = Math.min(NIGHT_LAYERS, periods.length);
  const [first, last] = state.anchor === "clock" ? [0, 24] : [-12, 12];
  const style = { type: "rect", yref: "paper", y0: 0, y1: 1, layer: "below", line: { width: 0 }, fillcolor: "#2b3f66", opacity: 0.12 / layers };
  return Array.from({ length: layers }, (_, index) => periods[Math.floor(((index + 0.5) * periods.length) / layers)]).flatMap((period) => {
    const start = (sun.sunset[period] ?? 0) - (sun[state.anchor]?.[period] ?? 0);
    return [-48, -24, 0, 24]
      .map((shift) => ({ ...style, x0: Math.max(first, start + shift), x1: Math.min(last, start + shift + sun.night_h[period]) }))
      .filter((shape) => shape.x1 > shape.x0);
  });
}

function buildOverviewFigure(lines) {
  const findPeak = ({ points }) => points.reduce((best, point) => ((point.rate ?? 0) > (best.rate ?? 0) ? point : best));
  const visibleLines = lines.slice(0, OVERVIEW_ROWS).sort((a, b) => findPeak(a).hour - findPeak(b).hour);
  const names = visibleLines.map(({ species }) => escapePlotlyText(species.common_name));
  const grid = { type: "heatmap", x: visibleLines[0].points.map((point) => point.hour + 0.5), y: visibleLines.map((_, index) => index), hoverinfo: "text", hoverongaps: false };
  const text = visibleLines.map((line) => buildLineTrace(line).hovertext);
  const z = visibleLines.map((line) => line.points.map((point) => (point.rate === null ? null : (100 * point.rate) / findPeak(line).rate)));
  const masked = visibleLines.map((line) => line.points.map((point) => (point.rate === null && point.maskedShare ? 1 : null)));
  const traces = [
    { ...grid, z, text, zmin: 0, zmax: 100, colorscale: RATE_SCALE, showscale: !isNarrow() && visibleLines.length > 5, colorbar: buildColourBar("% of the species' peak") },
    ...buildMissingDataTraces({ ...grid, text }, z, masked),
  ];
  const yaxis = buildAxis("", { tickvals: grid.y, ticktext: names, range: [visibleLines.length - 0.5, -0.5], showgrid: false, ticks: "", ticklabelstandoff: 4, tickfont: { size: isNarrow() ? 10 : 12 } });
  const xaxis = state.anchor === "clock" && isNarrow() ? buildHourAxis(undefined, 12) : buildTimeAxis();
  const subject = lines.length > visibleLines.length ? `The ${visibleLines.length} most heard species` : "Every species";
  return {
    title: "Who calls when",
    note: `${subject}, in the order of their busiest hour. Each row is scaled to its own peak.`,
    traces,
    layout: { xaxis, yaxis, plot_bgcolor: UNRECORDED_COLOUR, height: 115 + 19 * visibleLines.length },
    rows: () => getRhythmRows(visibleLines),
    isWide: true,
  };
}

// Return a heat map's masked cells, and legend entries for the three cell types outside its colour scale.
function buildMissingDataTraces(grid, rates, masked) {
  const isAnyMasked = masked.some((row) => row.includes(1));
  const isAnyUnrecorded = rates.some((row, rowIndex) => row.some((rate, columnIndex) => rate === null && !masked[rowIndex][columnIndex]));
  return [
    isAnyMasked && { ...grid, z: masked, colorscale: [[0, MASKED_COLOUR], [1, MASKED_COLOUR]], showscale: false },
    buildLegendEntry("No calls", "#ffffff"),
    isAnyUnrecorded && buildLegendEntry("Not recorded", UNRECORDED_COLOUR),
    isAnyMasked && buildLegendEntry("Masked by noise", MASKED_COLOUR),
  ].filter(Boolean);
}
