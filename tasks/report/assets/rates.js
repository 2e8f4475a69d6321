// Rates and their confidence intervals. Counts are stored per cell: one hour of the day in one period (usually a day).

const UNITS = {
  vocalizations: { label: "Vocalizations per hour", column: "per_hour", effort: "recorded_s", scale: 3600 },
  bouts: { label: "Bouts per hour", column: "bouts_per_hour", effort: "recorded_s", scale: 3600 },
  active_minutes: { label: "Minutes with a call (%)", column: "active_percent", effort: "recorded_minutes", scale: 100, maxRate: 100 },
};
const MIN_PERIODS = 3; // for an interval

const computeSum = (values) => values.reduce((total, value) => total + value, 0);
const computeMax = (values) => values.reduce((max, value) => Math.max(max, value ?? 0), 0);

// Cell indices are delta-encoded, which compresses well.
function decodeCells(columns, column) {
  let cell = 0;
  return new Map((columns?.step ?? []).map((step, row) => [(cell += step), columns[column][row]]));
}

function decodeEffort(site) {
  const { effort } = site;
  return [...decodeCells(effort, "step").keys()].map((cell, row) => ({
    cell,
    period: Math.floor(cell / 24),
    hour: cell % 24,
    recorded_s: effort.recorded_s[row],
    recorded_minutes: effort.recorded_minutes[row],
    sunrise: effort.hours_from_sunrise[row],
    sunset: effort.hours_from_sunset[row],
  }));
}

// Return the year in which a date's season began, or null outside the season. A season may span New Year.
function getSeasonYear(date, { firstMonth, lastMonth }) {
  const [year, month] = date.split("-").map(Number);
  if (firstMonth <= lastMonth) return month >= firstMonth && month <= lastMonth ? year : null;
  return month >= firstMonth ? year : month <= lastMonth ? year - 1 : null;
}

function isInSeason(date, season) {
  const year = getSeasonYear(date, season);
  return year !== null && (!season.year || year === season.year);
}

// Return one species' count and effort per cell. Masked time is subtracted from the effort; its counts are not stored.
function getObservations(site, species, cells, unitName) {
  const { effort } = UNITS[unitName];
  const counts = decodeCells(site.counts[species], unitName);
  const masked = decodeCells(site.masked[species], effort);
  return cells.map((slot) => {
    const maskedEffort = masked.get(slot.cell) ?? 0;
    const usableEffort = slot[effort] - maskedEffort;
    return { slot, count: counts.get(slot.cell) ?? 0, effort: usableEffort > 1e-3 ? usableEffort : 0, masked: maskedEffort };
  });
}

// Return the 97.5% quantile of Student's t. The series is within 0.01 of it from five degrees of freedom.
function computeTQuantile(degreesOfFreedom) {
  return [NaN, 12.706, 4.303, 3.182, 2.776][degreesOfFreedom] ?? 1.96 + 2.372 / degreesOfFreedom + 2.823 / degreesOfFreedom ** 2 + 2.556 / degreesOfFreedom ** 3;
}

// Return total count over total effort, with a 95% interval that treats each period as one sample (a ratio estimator).
function estimateRate(observed, unitName) {
  const { scale, maxRate = Infinity } = UNITS[unitName];
  const periods = [...groupBy(observed.filter((sample) => sample.effort > 0), (sample) => sample.slot.period).values()].map((rows) => ({
    count: computeSum(rows.map((sample) => sample.count)),
    effort: computeSum(rows.map((sample) => sample.effort)),
  }));
  const [count, effort, periodCount] = [computeSum(periods.map((totals) => totals.count)), computeSum(periods.map((totals) => totals.effort)), periods.length];
  const masked = computeSum(observed.map((sample) => sample.masked));
  const result = { count, effort, periods: periodCount, maskedShare: masked / (masked + effort) || 0, rate: null, low: null, high: null };
  if (!effort) return result;
  result.rate = (count / effort) * scale;
  if (periodCount >= MIN_PERIODS) {
    const sumOfSquares = computeSum(periods.map((totals) => (totals.count - (count / effort) * totals.effort) ** 2));
    const halfWidth = ((computeTQuantile(periodCount - 1) * Math.sqrt((periodCount / (periodCount - 1)) * sumOfSquares)) / effort) * scale;
    result.low = Math.max(0, result.rate - halfWidth);
    result.high = Math.min(maxRate, result.rate + halfWidth);
  }
  return result;
}

function groupBy(rows, getKey) {
  const groups = new Map();
  for (const row of rows) {
    const key = getKey(row);
    if (key !== null) (groups.get(key) ?? groups.set(key, []).get(key)).push(row);
  }
  return groups;
}

// Return one point for each hour of the clock, or for each hour before and after sunrise or sunset.
function computeHourlyRates(observed, unitName, anchor) {
  const getHour = (sample) => (anchor === "clock" ? sample.slot.hour + 0.5 : sample.slot[anchor]);
  const first = anchor === "clock" ? 0 : -12;
  const bins = groupBy(observed, (sample) => (getHour(sample) === null ? null : (Math.floor(getHour(sample)) - first + 48) % 24));
  return Array.from({ length: 24 }, (_, bin) => {
    const rows = bins.get(bin) ?? [];
    const meanOffset = rows.length ? computeSum(rows.map((sample) => getHour(sample) - Math.floor(getHour(sample)))) / rows.length : 0.5;
    return { hour: first + bin, x: first + bin + meanOffset, ...estimateRate(rows, unitName) };
  });
}

// Return the trailing columns of every downloaded table of rates.
function getRateColumns(point, unitName) {
  const { column, effort } = UNITS[unitName];
  const { rate, low, high, count, periods, maskedShare } = point;
  return { [column]: rate, low_95: low, high_95: high, [unitName]: count, [effort]: point.effort, periods, masked_share: maskedShare };
}
