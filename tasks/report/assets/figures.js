// Code shared by all charts: styling, downloads, and escaping of user text.

// Okabe and Ito's colours, which colour-blind readers can distinguish. Symbols distinguish lines in greyscale print.
const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];
const SYMBOLS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "x", "cross"];
const [TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR, NEUTRAL_COLOUR, UNRECORDED_COLOUR, MASKED_COLOUR] = ["#1d2a32", "#5b6b75", "#e8ebed", "#aab4ba", "#d4d7da", "#f0c98f"];
const RATE_SCALE = [[0, "#ffffff"], [1e-6, "#e3f3d9"], [0.1, "#9bd6bb"], [0.3, "#41b6c4"], [0.6, "#2467ac"], [1, "#0c1f5b"]];
const FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";

const getElement = (id) => document.getElementById(id);
const isNarrow = () => innerWidth < 700;
const formatNumber = (value, digits = 0) => value?.toLocaleString("en", { maximumFractionDigits: digits }) ?? "";
const formatRounded = (value) => formatNumber(value, value < 1 ? 2 : value < 100 ? 1 : 0);
const formatTime = (hours) => new Date(Math.round(hours * 60) * 60e3).toISOString().slice(11, 16);
const formatCount = (count, noun) => `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatDate = (date) => new Date(date.slice(0, 10)).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });
// Plotly interprets tags and links in any text that it draws.
const escapePlotlyText = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

// Children that are strings become text nodes, never markup.
function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null && child !== undefined && child !== false));
  return node;
}

const renderInlineCode = (text) => text.split("`").map((part, index) => (index % 2 ? createElement("code", {}, part) : part));
const createEmptyState = (text) => createElement("p", { className: "empty" }, text);

function createTable(columns, rows) {
  const createRow = (tag, values) => createElement("tr", {}, ...values.map((value, index) => createElement(tag, { className: columns[index][1] ?? "" }, value)));
  const head = createElement("thead", {}, createRow("th", columns.map(([title]) => title)));
  return createElement("div", { className: "scroll" }, createElement("table", {}, head, createElement("tbody", {}, ...rows.map((row) => createRow("td", row)))));
}

function buildAxis(title, settings = {}) {
  const style = { gridcolor: GRID_COLOUR, linecolor: NEUTRAL_COLOUR, tickcolor: NEUTRAL_COLOUR, showline: true, zeroline: false, ticks: "outside", ticklen: 4 };
  return { title: { text: title, font: { size: 12, color: MUTED_COLOUR }, standoff: 8 }, automargin: true, ...style, ...settings };
}

function buildHourAxis(title = state.site.hour_label, step = isNarrow() ? 6 : 3) {
  const tickvals = Array.from({ length: 24 / step + 1 }, (_, index) => index * step);
  const ticktext = tickvals.map((hour) => `${String(hour).padStart(2, "0")}:00`);
  return buildAxis(title, { range: [0, 24], tickvals, ticktext, showgrid: false });
}

// The ticks are explicit, so that the space below zero for markers shows no negative rate.
function buildRateAxis(maxRate) {
  const top = 1.06 * (maxRate || 1);
  const step = [1, 2, 5, 10].map((index) => index * 10 ** Math.floor(Math.log10(top / 6))).find((size) => top / size <= 6);
  const tickvals = Array.from({ length: Math.floor(top / step) + 1 }, (_, index) => index * step);
  return buildAxis(UNITS[state.unit].label, { range: [-0.02 * top, top], tickvals, ticktext: tickvals.map((tick) => formatNumber(tick, 8)) });
}

const buildColourBar = (title) => ({ title: { text: title, side: "right", font: { size: 12, color: MUTED_COLOUR } }, thickness: 10, tickformat: ",", outlinewidth: 0.5, outlinecolor: NEUTRAL_COLOUR, xpad: 4 });
const buildLegendEntry = (name, color) => ({ x: [null], y: [null], mode: "markers", name, marker: { symbol: "square", size: 13, color, line: { color: NEUTRAL_COLOUR, width: 1 } } });
const addOpacity = (colour, opacity) => `rgba(${[1, 3, 5].map((offset) => parseInt(colour.slice(offset, offset + 2), 16))},${opacity})`;

function describeRate({ rate, low, high, maskedShare }) {
  if (rate === null) return maskedShare ? "masked by noise" : "not recorded";
  const interval = low === null ? "" : ` (${formatRounded(low)} to ${formatRounded(high)})`;
  const masked = maskedShare >= 0.005 ? `<br>${formatNumber(maskedShare * 100)}% of the time masked by noise` : "";
  return `${UNITS[state.unit].label}: <b>${formatRounded(rate)}</b>${interval}${masked}`;
}

function formatCsv(rows) {
  const formatCell = (value) => {
    if (typeof value !== "string") return value === null || value === undefined ? "" : +Number(value).toPrecision(10);
    return `"${value.replace(/^(?=[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
  };
  const taggedRows = rows.map((row) => ({ site: state.site.name, ...row, state_id: REPORT.state_id }));
  return `${[Object.keys(taggedRows[0] ?? {}), ...taggedRows.map((row) => Object.values(row).map(formatCell))].join("\n")}\n`;
}

function downloadFile(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  createElement("a", { href, download: `${state.site.name} ${name}`.replace(/[^\p{L}\p{N}.]+/gu, "-") }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60e3);
}

async function saveSvg(plot, title) {
  const url = await Plotly.toImage(plot, { format: "svg", width: Math.max(plot.clientWidth, 640), height: plot.clientHeight });
  const svg = decodeURIComponent(url.slice(url.indexOf(",") + 1));
  downloadFile(`${title}.svg`, svg.replace(/<\/svg>$/, `<desc>dawnchorus, survey state ${REPORT.state_id}</desc></svg>`), "image/svg+xml");
}

// Fill `container` with DOM nodes or charts: {title, note, traces, layout, rows: () => CSV rows, isWide}.
function showFigures(container, figures) {
  container.querySelectorAll(".js-plotly-plot").forEach((plot) => Plotly.purge(plot));
  const entries = figures.filter(Boolean).map((figure) => (figure instanceof Node ? { frame: figure } : { figure, ...createFigureFrame(figure) }));
  container.replaceChildren(...entries.map(({ frame }) => frame));
  entries.filter(({ plot }) => plot).forEach(({ plot, figure }) => drawPlot(plot, figure));
}

function createFigureFrame({ title, note, rows, isWide }) {
  const plot = createElement("div", { className: "plot" });
  const buttons = createElement("span", { className: "save" },
    createElement("button", { title: "Save this figure", onclick: () => saveSvg(plot, title) }, "SVG"),
    createElement("button", { title: "Save its numbers", onclick: () => downloadFile(`${title}.csv`, formatCsv(rows()), "text/csv") }, "CSV"));
  const head = createElement("div", { className: "figure-head" }, createElement("h4", {}, title), buttons);
  return { plot, frame: createElement("figure", { className: isWide ? "wide" : "" }, head, plot, note && createElement("figcaption", {}, note)) };
}

function drawPlot(plot, { traces, layout: { height, ...layout } }) {
  plot.style.height = `${height}px`; // plotly discards layout.height when the window is resized
  const style = {
    font: { family: FONT, size: 12, color: TEXT_COLOUR },
    margin: { l: 52, r: 20, t: 8, b: 44 },
    paper_bgcolor: "#fff",
    plot_bgcolor: "#fff",
    hovermode: "closest",
    hoverlabel: { bgcolor: "#fff", bordercolor: NEUTRAL_COLOUR, font: { color: TEXT_COLOUR, family: FONT }, align: "left" },
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // touching a chart should scroll the page
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", bgcolor: "rgba(0,0,0,0)" },
  };
  Plotly.newPlot(plot, traces, { ...style, ...layout, legend: { ...style.legend, ...layout.legend } }, { displayModeBar: false, responsive: true });
}
