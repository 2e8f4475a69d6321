// What review found: precision and recall, rejected species, and corrected counts.

function showTableSection(id, columns, rows) {
  getElement(id).hidden = !rows.length;
  getElement(`${id}-table`).replaceChildren(createTable(columns, rows));
}

function showValidation() {
  const formatEstimate = (row, key) => (row[key] === null ? "" : `${row[key].toFixed(2)} (${formatNumber(row[`${key}_low`], 2)} to ${formatNumber(row[`${key}_high`], 2)})`);
  const columns = [["Species"], ...["Verdicts", "Threshold", "Precision", "Recall"].map((title) => [title, "number"]), ["Note"]];
  const rows = state.site.validation.map((row) => [row.common_name, formatNumber(row.verdicts), formatNumber(row.threshold, 2), formatEstimate(row, "precision"), formatEstimate(row, "recall"), createElement("small", {}, row.note)]);
  showTableSection("validation", columns, rows);
}

function showRejected() {
  const columns = [["Species"], ...["Detected", "Reviewed", "Right"].map((title) => [title, "number"]), ["Why"]];
  const rows = state.site.rejected.map((row) => [createElement("div", {}, row.common_name, createElement("i", {}, row.scientific_name)), ...[row.vocalizations, row.verdicts, row.true_positives].map((count) => formatNumber(count)), createElement("small", {}, row.note)]);
  showTableSection("rejected", columns, rows);
}

function showCorrectedCounts() {
  const rows = state.site.corrected;
  const createTrace = (isRecallCorrected, name, index) => {
    const group = rows.filter((row) => row.is_recall_corrected === isRecallCorrected);
    return group.length > 0 && {
      name,
      mode: "markers",
      x: group.map((row) => row.per_hour),
      y: group.map((row) => rows.indexOf(row)),
      error_x: { array: group.map((row) => row.per_hour_high - row.per_hour), arrayminus: group.map((row) => row.per_hour - row.per_hour_low), width: 0, thickness: 2, color: COLOURS[index] },
      marker: { color: COLOURS[index], symbol: SYMBOLS[index], size: 9 },
      text: group.map((row) => `${escapePlotlyText(row.common_name)}<br><b>${formatRounded(row.per_hour)}</b> an hour (${formatRounded(row.per_hour_low)} to ${formatRounded(row.per_hour_high)})<br>${formatCount(row.verdicts, "verdict")} at this site`),
      hoverinfo: "text",
    };
  };
  const figure = {
    title: "Corrected counts",
    note: "Estimated true vocalizations, with 95% intervals, over all dates. Every sound counts by its probability of being right, which the verdicts give, so there is no threshold. Calls that the model missed are added only where minutes were annotated.",
    traces: [createTrace(true, "Corrected for errors and missed calls", 0), createTrace(false, "Corrected for errors only", 1)].filter(Boolean),
    layout: {
      height: 110 + 26 * rows.length,
      xaxis: buildAxis("Vocalizations an hour", { rangemode: "tozero" }),
      yaxis: buildAxis("", { range: [rows.length - 0.5, -0.5], tickvals: [...rows.keys()], ticktext: rows.map((row) => escapePlotlyText(row.common_name)) }),
    },
    rows: () => rows,
    isWide: true,
  };
  showFigures(getElement("corrected-figures"), [rows.length > 0 && figure]);
}
