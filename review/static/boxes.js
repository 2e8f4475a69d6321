// The geometry of drawn boxes: moving and resizing them, and placing their labels.

const EDGE_PX = 6;
const MAX_LABEL_ROWS = 6;
const EDGE_CURSORS = { start_s: "ew", end_s: "ew", low_hz: "ns", high_hz: "ns" };

// Return the bounds that a drag from this point changes: those of the nearby edges, or else all four.
export function findDraggedBounds(element, { clientX, clientY }) {
  const { left, right, top, bottom, width, height } = element.getBoundingClientRect();
  const [margin_x, margin_y] = [width, height].map((size) => Math.min(EDGE_PX, size / 4));
  const isNear = {
    start_s: clientX - left < margin_x,
    end_s: right - clientX < margin_x,
    low_hz: bottom - clientY < margin_y,
    high_hz: clientY - top < margin_y,
  };
  const bounds = Object.keys(isNear).filter((bound) => isNear[bound]);
  return bounds.length ? bounds : Object.keys(isNear);
}

export function chooseCursor(bounds) {
  if (bounds.length === 2) return bounds.includes("start_s") === bounds.includes("high_hz") ? "nwse-resize" : "nesw-resize";
  return bounds.length === 1 ? `${EDGE_CURSORS[bounds[0]]}-resize` : "move";
}

// Return two opposite corners of `box` after its `bounds` are dragged, limited so that it stays inside `view`.
export function dragCorners(box, bounds, from, to, view) {
  const dragAxis = (names, offset, min, max) => {
    const values = names.filter((name) => bounds.includes(name)).map((name) => box[name]);
    const limited = Math.max(min - Math.min(...values), Math.min(offset, max - Math.max(...values)));
    return names.map((name) => box[name] + (bounds.includes(name) ? limited : 0));
  };
  const times_s = dragAxis(["start_s", "end_s"], to.time_s - from.time_s, view.from_s, view.to_s);
  const frequencies_hz = dragAxis(["low_hz", "high_hz"], to.hz - from.hz, 0, view.top_hz);
  return times_s.map((time_s, index) => ({ time_s, hz: frequencies_hz[index] }));
}

const doOverlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom - 0.5 && b.top < a.bottom - 0.5;

// Move each label to the nearest free row. One that has none is hidden, and its box's tooltip still shows it.
export function placeLabels(plot) {
  const area = plot.getBoundingClientRect();
  const labels = [...plot.querySelectorAll(".box span")].sort((a, b) => b.matches(".selected *") - a.matches(".selected *"));
  const rectangles = labels.map((label) => label.getBoundingClientRect());
  const rowOffsets = [0, ...Array.from({ length: MAX_LABEL_ROWS }, (_, index) => [-index - 1, index + 1]).flat()];
  const placed = [];
  for (const [index, { left, right, top, bottom, height }] of rectangles.entries()) {
    const x = Math.min(0, area.right - right);
    const candidates = rowOffsets.map((rows) => rows * height).map((y) => ({ y, left: left + x, right: right + x, top: top + y, bottom: bottom + y }));
    const free = candidates.find((other) => other.top >= area.top && other.bottom <= area.bottom && !placed.some((used) => doOverlap(used, other)));
    if (free) placed.push(free);
    labels[index].hidden = !free;
    labels[index].style.translate = free ? `${x}px ${free.y}px` : "";
  }
}
