// Fits a figure to a narrow screen: panels stack, and names that would collide give way.

// In pixels: a panel, and the most room beneath it for tick labels and the next one's heading.
const PANEL = 240;
const GAP = 150;
// The server places the names beside points for a chart this wide, in letters of this size.
const CALLOUTS_WIDTH = 500;
const LETTER = { width: 6.2, height: 15 };

const number = (name) => name.replace(/^[xy](axis)?/, "");

export function fitted(figure, width) {
  const names = Object.keys(figure.layout).filter((name) => /^xaxis\d*$/.test(name));
  const place = (name) => (name === figure.layout.meta?.lastWhenStacked ? names.length + 1 : number(name) || 1);
  names.sort((a, b) => place(a) - place(b));
  const isStacked = names.length > 1 && width < Math.min(150 + 170 * names.length, 700);
  let { data, layout } = isStacked ? stacked(figure, names) : figure;
  if (isStacked || width < CALLOUTS_WIDTH) layout = withRoomForNames(layout, names, width);
  if (width < CALLOUTS_WIDTH) layout = withFewerCallouts(layout, width);
  return { data, layout, isStacked };
}

// Slanted names run off the edge, and a legend that wraps runs into the heading below it.
function withRoomForNames(layout, names, width) {
  // A square matrix's rows name its columns too, where those have no room.
  const isCrowded = ({ ticktext }) => ticktext?.length > width / LETTER.height && ticktext.length === layout.yaxis?.ticktext?.length;
  const turned = (axis) => ({ ...axis, tickangle: -90, tickfont: { size: 10 }, ...(isCrowded(axis) && { showticklabels: false }) });
  const upright = names.filter((name) => layout[name].tickangle).map((name) => [name, turned(layout[name])]);
  const legend = layout.legend?.y === 1 ? { legend: { ...layout.legend, y: 0, yanchor: "bottom" } } : {};
  return { ...layout, ...Object.fromEntries(upright), ...legend };
}

function withFewerCallouts(layout, width) {
  if (!layout.annotations?.some((note) => note.ax)) return layout;
  const taken = [];
  const pixel = (value, [low, high], length) => (length * (value - low)) / (high - low);
  const isFree = ({ x, y, ax, ay, text }) => {
    const size = LETTER.width * text.length;
    const left = pixel(x, layout.xaxis.range, width - 16) + ax - (ax < 0 ? size : 0);
    const box = { left, right: left + size, y: ay - pixel(y, layout.yaxis.range, layout.height - 36) };
    const hits = (other) => other.left < box.right && box.left < other.right && Math.abs(other.y - box.y) < LETTER.height - 2;
    return left > 0 && box.right < width - 8 && !taken.some(hits) && taken.push(box);
  };
  const mirrored = (note) => ({ ...note, ax: -note.ax, xanchor: note.ax < 0 ? "left" : "right" });
  const places = (note) => [0, -1, 1, -2, 2].flatMap((lines) => [note, mirrored(note)].map((each) => ({ ...each, ay: note.ay + lines * LETTER.height })));
  return { ...layout, annotations: layout.annotations.flatMap((note) => (note.ax ? (places(note).find(isFree) ?? []) : note)) };
}

function stacked(figure, names) {
  const layout = { ...figure.layout };
  const ticks = (axis) => Math.max(0, ...(axis.showticklabels === false ? [] : (axis.ticktext ?? [])).map((text) => text.length));
  const gap = Math.min(GAP, 75 + 4 * Math.max(...names.map((name) => ticks(layout[name]))));
  const panel = Math.max(PANEL, 6 * (layout.yaxis?.tickvals?.length ?? 0));
  const total = names.length * (panel + gap) - gap;
  names.forEach((name, position) => {
    const own = number(name);
    const y = figure.layout[`yaxis${own}`] ?? figure.layout.yaxis;
    const top = 1 - (position * (panel + gap)) / total;
    layout[name] = { ...layout[name], domain: [0, 1], anchor: `y${own}` };
    layout[`yaxis${own}`] = { ...y, domain: [Math.max(top - panel / total, 0), top], anchor: `x${own}` };
    // Side by side, a panel's rows are named by its neighbour.
    if (y.ticktext) layout[`yaxis${own}`].showticklabels = true;
  });
  layout.annotations = layout.annotations?.map((note) =>
    note.yref === "paper" && note.xref.endsWith(" domain") ? { ...note, yref: `y${note.xref.slice(1)}` } : note,
  );
  if (layout.coloraxis?.colorbar) {
    const colorbar = { ...layout.coloraxis.colorbar, y: 1, yanchor: "top", len: panel / total };
    layout.coloraxis = { ...layout.coloraxis, colorbar };
  }
  layout.height = total + gap;
  const data = figure.data.map((trace) => ({ ...trace, yaxis: `y${number(trace.xaxis ?? "x")}` }));
  return { data, layout };
}
