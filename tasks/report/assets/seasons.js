// One species through the seasons and years.

const MAX_ROW_PERIODS = 10; // with more periods, dates are the heat map's columns and not its rows
const MIN_COMPLETE_SHARE = 0.75; // of the median hour count, for a period to count as complete
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const HOURS = Array.from({ length: 24 }, (_, hour) => hour);

const getPeriodStart = (period) => state.site.periods[period];
const formatPeriod = (period) => `${state.site.period_name === "day" ? "" : `${state.site.period_name} from `}${formatDate(getPeriodStart(period))}`;
const getPeriodMidpoint = (period) => new Date((Date.parse(getPeriodStart(period)) + Date.parse(getPeriodStart(period + 1))) / 2).toISOString().slice(0, 16);

function getPeriodRange(cells) {
  const [first, last] = [cells[0].period, cells.at(-1).period];
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

// By default, plotly puts hourly ticks on an axis of a few days.
function buildDateAxis(periods, isReversed = false) {
  const range = [getPeriodStart(periods[0]), getPeriodStart(periods.at(-1) + 1)];
  const formatTick = (period) => formatDate(getPeriodStart(period)).slice(0, isNarrow() ? -5 : undefined);
  const ticks = periods.length <= MAX_ROW_PERIODS && { tickvals: periods.map(getPeriodMidpoint), ticktext: periods.map(formatTick) };
  return buildAxis("", { type: "date", range: isReversed ? range.reverse() : range, showgrid: false, ...ticks });
}

function showSeasons() {
  const { site, unit } = state;
  const species = getChartedSpecies().find((row) => row.scientific_name === state.species);
  const cells = getSeasonCells();
  getElement("seasons").hidden = !species;
  if (!species || !cells.length) return showFigures(getElement("seasons-figures"), [createEmptyState(explainMissingRates(cells))]);
  const observed = getObservations(site, species.scientific_name, cells, unit);
  const periods = getPeriodRange(cells);
  const trends = periods.length > 1 ? [buildTrendFigure(species, observed, periods), ...buildYearFigures(species)] : [];
  const trendsNote = periods.length === 1 && createElement("p", { className: "note wide" }, "Trends appear here once there is more than one day.");
  showFigures(getElement("seasons-figures"), [buildCalendarFigure(species, observed, periods), ...trends, trendsNote]);
}

function buildCalendarFigure({ scientific_name, common_name }, observed, periods) {
  const isTransposed = periods.length <= MAX_ROW_PERIODS;
  const points = new Map(observed.map((sample) => [sample.slot.cell, { ...sample.slot, ...estimateRate([sample], state.unit) }]));
  const buildMatrix = (getValue) => {
    const getCellValue = (period, hour) => (points.has(period * 24 + hour) ? getValue(points.get(period * 24 + hour)) : null);
    return isTransposed ? periods.map((period) => HOURS.map((hour) => getCellValue(period, hour))) : HOURS.map((hour) => periods.map((period) => getCellValue(period, hour)));
  };
  const orientAxes = (dates, hours) => (isTransposed ? { x: hours, y: dates } : { x: dates, y: hours });
  const names = new Map(periods.map((period) => [period, formatPeriod(period)]));
  const text = buildMatrix((point) => `${names.get(point.period)}, ${formatTime(point.hour)}<br>${describeRate(point)}`);
  const grid = { type: "heatmap", ...orientAxes([...periods, periods.at(-1) + 1].map(getPeriodStart), [...HOURS, 24]), text, hoverinfo: "text", hoverongaps: false };
  const z = buildMatrix((point) => point.rate);
  const scale = { zmin: 0, zmax: computeMax(z.flat()) || 1, colorscale: RATE_SCALE, colorbar: buildColourBar(periods.length > 2 ? UNITS[state.unit].label : "") };
  const traces = [
    { ...grid, z, ...scale },
    ...buildMissingDataTraces(grid, z, buildMatrix((point) => (point.rate === null ? 1 : null))),
    ...(state.site.has_sun ? ["sunrise", "sunset"] : []).map((event) => buildSunTrace(event, periods, orientAxes)),
  ];
  const { x: xaxis, y: yaxis } = orientAxes(buildDateAxis(periods, isTransposed), buildHourAxis());
  const getRow = (point) => ({ scientific_name, date: getPeriodStart(point.period), hour: point.hour, ...getRateColumns(point, state.unit) });
  return {
    title: `${common_name} by date and hour`,
    traces,
    layout: { xaxis, yaxis, plot_bgcolor: UNRECORDED_COLOUR, height: isTransposed ? (isNarrow() ? 190 : 150) + 24 * periods.length : 420 },
    rows: () => [...points.values()].map(getRow),
    isWide: true,
  };
}

function buildSunTrace(event, periods, orientAxes) {
  const hours = state.site.sun[event];
  const vertices = periods.flatMap((period) => {
    const passesMidnight = Math.abs(hours[period] - (hours[period - 1] ?? hours[period])) > 12;
    const dates = periods.length <= MAX_ROW_PERIODS ? [getPeriodStart(period), getPeriodStart(period + 1)] : [getPeriodMidpoint(period)];
    return [...(passesMidnight ? [[dates[0], null]] : []), ...dates.map((date) => [date, hours[period]])];
  });
  const line = { color: "#c2410c", width: 1.5, dash: event === "sunrise" ? "solid" : "dot" };
  return { ...orientAxes(vertices.map(([date]) => date), vertices.map(([, hour]) => hour)), mode: "lines", line, name: event === "sunrise" ? "Sunrise" : "Sunset", hoverinfo: "skip" };
}

function buildTrendFigure({ scientific_name, common_name }, observed, periods) {
  const groups = groupBy(observed, (sample) => sample.slot.period);
  const points = periods.map((period) => ({ period, hours: groups.get(period)?.length ?? 0, ...estimateRate(groups.get(period) ?? [], state.unit) }));
  const hours = points.map((point) => point.hours).filter(Boolean).sort((a, b) => a - b);
  // A day whose recording stopped at 02:00 misses the dawn chorus, so partial periods are excluded from the line.
  const isPartial = (point) => point.hours > 0 && point.hours < MIN_COMPLETE_SHARE * hours[Math.floor(hours.length / 2)];
  const size = periods.length > 60 ? 3 : 7;
  const buildTrace = (isShown) => ({
    x: periods.map(getPeriodMidpoint),
    y: points.map((point) => (isShown(point) ? point.rate : null)),
    hovertext: points.map((point) => `${formatPeriod(point.period)}<br>${describeRate(point)}`),
    hoverinfo: "text",
  });
  const traces = [
    { ...buildTrace((point) => !isPartial(point)), mode: "lines+markers", line: { color: COLOURS[0], width: 1 }, marker: { size }, showlegend: false },
    { ...buildTrace(isPartial), mode: "markers", marker: { size: size + 2, symbol: "circle-open", color: MUTED_COLOUR }, name: "Only some hours recorded" },
  ];
  const getRow = (point) => ({ scientific_name, date: getPeriodStart(point.period), hours_of_day: point.hours, ...getRateColumns(point, state.unit) });
  return {
    title: `${common_name} by ${state.site.period_name}`,
    note: "Each point pools all its recorded hours, so a change in the recording schedule can look like a change in the birds.",
    traces,
    layout: { xaxis: buildDateAxis(periods), yaxis: buildRateAxis(computeMax(points.map((point) => point.rate))), showlegend: points.some(isPartial), height: 280 },
    rows: () => points.filter((point) => point.effort).map(getRow),
    isWide: true,
  };
}

// These figures compare years, so they apply the month filter and ignore the year filter.
function buildYearFigures(species) {
  const getYear = (cell) => getSeasonYear(getPeriodStart(cell.period), state.season);
  const observed = getObservations(state.site, species.scientific_name, state.site.cells.filter((cell) => getYear(cell) !== null), state.unit);
  const years = groupBy(observed, (sample) => getYear(sample.slot));
  const getMonth = (sample) => Number(getPeriodStart(sample.slot.period).slice(5, 7));
  const monthsByYear = [...years].map(([year, rows]) => [year, groupBy(rows, getMonth)]);
  // Years are compared over the months that all of them have, or a late start would look like a trend.
  const sharedMonths = [...monthsByYear[0][1].keys()].filter((month) => monthsByYear.every(([, months]) => months.has(month)));
  const yearly = years.size > 1 && sharedMonths.length > 0 && buildYearlyFigure(species, monthsByYear, sharedMonths);
  const hasMonths = new Set(observed.map(getMonth)).size > 1;
  return [hasMonths && { ...buildMonthlyFigure(species, monthsByYear), isWide: !yearly }, yearly && { ...yearly, isWide: !hasMonths }];
}

function buildIntervalTrace(points, name, index) {
  const getErrorLengths = (end) => points.map((point) => (point[end] === null ? null : Math.abs(point[end] - point.rate)));
  return {
    name,
    x: points.map((point) => point.x),
    y: points.map((point) => point.rate),
    error_y: { array: getErrorLengths("high"), arrayminus: getErrorLengths("low"), thickness: 1, width: 0 },
    hovertext: points.map((point) => `${point.name}<br>${describeRate(point)}`),
    hoverinfo: "text",
    mode: "lines+markers",
    line: { color: COLOURS[index % COLOURS.length], width: 1.5, dash: index < COLOURS.length ? "solid" : "dot" },
    marker: { symbol: SYMBOLS[index % SYMBOLS.length], size: 7 },
  };
}

const getIntervalMax = (points) => computeMax(points.map((point) => point.high ?? point.rate));

function buildMonthlyFigure({ scientific_name, common_name }, monthsByYear) {
  const { firstMonth, lastMonth } = state.season;
  const months = Array.from({ length: ((lastMonth - firstMonth + 12) % 12) + 1 }, (_, index) => ((firstMonth - 1 + index) % 12) + 1);
  const lines = monthsByYear.map(([year, group]) =>
    months.map((month, x) => ({ x, year, month, name: `${MONTHS[month - 1]} ${year + (month < firstMonth)}`, ...estimateRate(group.get(month) ?? [], state.unit) })));
  const ticks = { tickvals: months.map((_, x) => x), ticktext: months.map((month) => MONTHS[month - 1]), range: [-0.5, months.length - 0.5] };
  return {
    title: `${common_name} by month`,
    note: `Bars are 95% intervals across ${state.site.period_name}s.`,
    traces: lines.map((points, index) => buildIntervalTrace(points, `${points[0].year}`, index)),
    layout: { xaxis: buildAxis("", { ...ticks, showgrid: false }), yaxis: buildRateAxis(getIntervalMax(lines.flat())), height: 300 },
    rows: () => lines.flat().filter((point) => point.effort).map((point) => ({ scientific_name, year: point.year + (point.month < firstMonth), month: point.month, ...getRateColumns(point, state.unit) })),
  };
}

function buildYearlyFigure({ scientific_name, common_name }, monthsByYear, sharedMonths) {
  const months = sharedMonths.length === 12 ? "all months" : sharedMonths.map((month) => MONTHS[month - 1]).join(", ");
  const points = monthsByYear.map(([year, group]) => ({ x: year, name: `${year}`, ...estimateRate(sharedMonths.flatMap((month) => group.get(month)), state.unit) }));
  const xaxis = buildAxis("", { tickvals: points.map((point) => point.x), range: [points[0].x - 0.5, points.at(-1).x + 0.5], tickformat: "d", showgrid: false });
  return {
    title: `${common_name} by year`,
    note: `Only months recorded in every year are compared: ${months}.`,
    traces: [buildIntervalTrace(points, "", 0)],
    layout: { xaxis, yaxis: buildRateAxis(getIntervalMax(points)), showlegend: false, height: 300 },
    rows: () => points.map((point) => ({ scientific_name, year: point.x, months, ...getRateColumns(point, state.unit) })),
  };
}
