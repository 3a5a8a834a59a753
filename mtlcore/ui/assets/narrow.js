// Fits a figure to its width: panels stack, and names that would collide give way.

import { withCallouts } from "./callouts.js";
import { values } from "./painter.js";

// In pixels: a panel, and the most room beneath it for tick labels and the next one's heading.
const PANEL = 240;
const GAP = 150;
const NARROW = 500;
const LINE = 14;
// About what the rows' names and a colour bar take.
const MARGINS = 220;

const number = (name) => name.replace(/^[xy](axis)?/, "");

export function fitted(figure, width, zoom) {
  const names = Object.keys(figure.layout).filter((name) => /^xaxis\d*$/.test(name));
  const place = (name) => (name === figure.layout.meta?.lastWhenStacked ? names.length + 1 : number(name) || 1);
  names.sort((a, b) => place(a) - place(b));
  const isStacked = names.length > 1 && width < Math.min(100 + 170 * names.length, 700);
  let { data, layout } = isStacked ? stacked(figure, names) : figure;
  if (isStacked || width < NARROW) layout = withUprightNames(layout, names);
  if (layout.meta?.rows) layout = withoutCrowdedColumns(layout, names, width);
  const dots = data.find((trace) => trace.meta === "dot");
  if (dots && width < NARROW) layout = withLegendBelow(layout, width);
  if (dots?.type === "scatter") {
    const [x, y] = [values(dots.x), values(dots.y)];
    layout = withCallouts(layout, dots.text.map((text, task) => ({ x: x[task], y: y[task], text, name: `task ${task}` })), width, zoom);
  }
  return { data, layout, isStacked };
}

// Slanted names run off the edge, and a legend that wraps runs into the heading below it.
function withUprightNames(layout, names) {
  const upright = names.filter((name) => layout[name].tickangle).map((name) => [name, { ...layout[name], tickangle: -90, tickfont: { size: 11 } }]);
  const legend = layout.legend?.y === 1 ? { legend: { ...layout.legend, y: 0, yanchor: "bottom" } } : {};
  return { ...layout, ...Object.fromEntries(upright), ...legend };
}

// The columns' names then appear on pointing, and a square matrix's rows have the same.
function withoutCrowdedColumns(layout, names, width) {
  const isCrowded = ({ tickangle, ticktext, domain: [left, right] }) => tickangle && (right - left) * (width - MARGINS) < (LINE - 2) * ticktext.length;
  const bare = names.filter((name) => isCrowded(layout[name])).map((name) => [name, { ...layout[name], showticklabels: false }]);
  return { ...layout, ...Object.fromEntries(bare) };
}

// A map's legend is its annotations in the right margin. They go beneath it, in two columns.
function withLegendBelow(layout, width) {
  const entries = layout.annotations.filter((note) => note.xref === "paper" && note.x === 1);
  if (!entries.length) return layout;
  const [lines, step] = [Math.ceil(entries.length / 2), 22];
  const moved = entries.map((note, position) => ({
    ...note, x: position < lines ? 0 : 0.5, xshift: 0, y: 0, yshift: -step * (0.7 + (position % lines)), font: { ...note.font, size: 11 },
  }));
  const margin = { ...layout.margin, r: 8, b: step * (lines + 0.5) };
  const annotations = [...layout.annotations.filter((note) => !entries.includes(note)), ...moved];
  return { ...layout, annotations, margin, height: Math.min(layout.height, 1.1 * width) + margin.b };
}

function stacked(figure, names) {
  const layout = { ...figure.layout };
  const ticks = (axis) => Math.max(0, ...(axis.showticklabels === false ? [] : (axis.ticktext ?? [])).map((text) => text.length));
  const gap = Math.min(GAP, 75 + 4 * Math.max(...names.map((name) => ticks(layout[name]))));
  const lines = layout.meta?.lines ?? (layout.yaxis?.showticklabels === false ? 0 : (layout.yaxis?.tickvals?.length ?? 0));
  // The bands' labels are spread out for the height that they had.
  const panel = layout.meta?.lines > 6 ? layout.height - 60 : Math.max(PANEL, LINE * lines);
  const total = names.length * (panel + gap) - gap;
  const data = figure.data.map((trace) => ({ ...trace, yaxis: `y${number(trace.xaxis ?? "x")}` }));
  const hasBar = new Set();
  names.forEach((name, position) => {
    const own = number(name);
    const y = figure.layout[`yaxis${own}`] ?? figure.layout.yaxis;
    const top = 1 - (position * (panel + gap)) / total;
    layout[name] = { ...layout[name], domain: [0, 1], anchor: `y${own}` };
    layout[`yaxis${own}`] = { ...y, domain: [Math.max(top - panel / total, 0), top], anchor: `x${own}` };
    // Side by side, a panel's rows are named by its neighbour.
    if (y.ticktext && !layout.meta?.rows) layout[`yaxis${own}`].showticklabels = true;
    const scale = data.find((trace) => trace.yaxis === `y${own}`)?.coloraxis;
    if (layout[scale]?.colorbar && !hasBar.has(scale) && hasBar.add(scale)) {
      layout[scale] = { ...layout[scale], colorbar: { ...layout[scale].colorbar, x: 1, y: top, yanchor: "top", len: panel / total } };
    }
  });
  // What marks the rows goes to every panel, and all else stays with its own.
  const restacked = (mark) => {
    if (mark.xref === "paper" && mark.yref === "y") return names.map((name) => ({ ...mark, yref: `y${number(name)}` }));
    if (mark.yref === "paper" && mark.xref?.endsWith(" domain")) return { ...mark, yref: `y${mark.xref.slice(1)}` };
    return layout.meta?.rows && mark.type === "path" ? { ...mark, yref: `y${number(mark.xref)}` } : mark;
  };
  for (const marks of ["annotations", "shapes"]) layout[marks] = layout[marks]?.flatMap(restacked);
  layout.height = total + gap;
  return { data, layout };
}
