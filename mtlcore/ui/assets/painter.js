// Paints a figure on a canvas over a similar one that Plotly has drawn. Plotly takes 150 ms for
// that, and this a few. Whatever the two have in common, such as the names, stays Plotly's.

const ARRAYS = {
  f4: Float32Array, f8: Float64Array, i1: Int8Array, i2: Int16Array, i4: Int32Array,
  u1: Uint8Array, u2: Uint16Array, u4: Uint32Array,
};
const DASHES = { dash: [9, 9], dot: [3, 3], dashdot: [9, 3, 3, 3] };
const OUTLINES = {
  square: [[1, 1], [1, -1], [-1, -1], [-1, 1]],
  diamond: [[1.3, 0], [0, 1.3], [-1.3, 0], [0, -1.3]],
  "triangle-down": [[-1.15, -0.5], [1.15, -0.5], [0, 1]],
};

const same = (a, b) => a === b || JSON.stringify(a) === JSON.stringify(b);
const axisKey = (id) => `${id[0]}axis${id.slice(1)}`;
const each = (value, position) => (value?.length !== undefined && typeof value !== "string" ? value[position] : value);

// A matrix that no slider moves is the same object in every frame.
const decoded = new WeakMap();
const images = new WeakMap();

// Plotly sends an array as a list, or as base64 with its type.
export function values(array) {
  if (!array?.bdata) return array?.bdata === "" ? [] : array;
  if (!decoded.has(array)) {
    const text = atob(array.bdata);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    decoded.set(array, new ARRAYS[array.dtype](bytes.buffer));
  }
  return decoded.get(array);
}

const unescaped = document.createElement("textarea");
function plainLines(html) {
  const text = html.replaceAll("<br>", "\n").replace(/<[^>]*>/g, "");
  if (!text.includes("&")) return text.split("\n");
  unescaped.innerHTML = text;
  return unescaped.value.split("\n");
}

export function canPaint(drawn, figure) {
  const [old, layout] = [drawn.layout, figure.layout];
  const traceFits = (trace, number) => {
    const before = drawn.data[number];
    if (trace.type !== before.type || trace.name !== before.name || trace.error_x || trace.error_y) return false;
    if (trace.type === "heatmap") return Boolean(trace.coloraxis && trace.z.bdata && same(trace.z.shape, before.z.shape));
    const staysInRange = (side) => layout[axisKey(trace[`${side}axis`] ?? side)]?.range || same(trace[side], before[side]);
    const isKnown = trace.type === "bar" ? trace.orientation === "h" : trace.type === "scatter" && !trace.fill;
    return isKnown && staysInRange("x") && staysInRange("y");
  };
  const partFits = (name) => {
    const [a, b] = [old[name], layout[name]];
    if (["annotations", "shapes", "meta", "margin"].includes(name) || same(a, b)) return true;
    if (!a || !b) return false;
    if (name.startsWith("coloraxis")) return same(a.colorscale, b.colorscale);
    const hasOwnTicks = b.range && b.tickvals && b.ticktext && !b.tickangle;
    return /^[xy]axis/.test(name) && hasOwnTicks && same([a.domain, a.title, a.type], [b.domain, b.title, b.type]);
  };
  return (
    drawn.data.length === figure.data.length &&
    figure.data.every(traceFits) &&
    Object.keys({ ...old, ...layout }).every(partFits)
  );
}

export class Painter {
  constructor(plot) {
    this.plot = plot;
    this.canvas = document.createElement("canvas");
    this.context = this.canvas.getContext("2d");
    this.palettes = new Map();
    this.hidden = new Set();
  }

  // Gives the picture back to Plotly.
  clear() {
    this.canvas.remove();
    this.hide(new Set());
    this.colourBar = undefined;
  }

  paint(drawn, figure) {
    const { plot, canvas, context } = this;
    const full = plot._fullLayout;
    const [width, height] = [full.width, full.height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) {
      Object.assign(canvas, { width, height });
      Object.assign(canvas.style, { width: `${full.width}px`, height: `${full.height}px` });
    }
    if (!canvas.isConnected) plot.appendChild(canvas);
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, full.width, full.height);
    Object.assign(this, { old: drawn.layout, layout: figure.layout, full });

    const hidden = [".heatmaplayer", ".barlayer", ".scatterlayer", ".shapelayer"];
    for (const name of Object.keys(figure.layout).filter((name) => !same(this.old[name], this.layout[name]))) {
      if (/^[xy]axis/.test(name)) hidden.push(this.ticks(name.replace("axis", "")));
      if (name === "coloraxis" && plot.querySelector(".cbcoloraxis .cbfills")) hidden.push(this.colourTicks());
    }
    const shapes = figure.layout.shapes ?? [];
    for (const shape of shapes) if (shape.layer === "below") this.shape(shape);
    for (const trace of figure.data) {
      const [x, y] = [this.axis(trace.xaxis ?? "x"), this.axis(trace.yaxis ?? "y")];
      this.clipped(x, y, () => this[trace.type](trace, x, y));
    }
    for (const shape of shapes) if (shape.layer !== "below") this.shape(shape);
    const [oldNotes, notes] = [this.old, this.layout].map((layout) => (layout.annotations ?? []).map((note) => JSON.stringify(note)));
    // Names beside points or on a band would lie under the canvas, so they are always painted.
    const stays = (note, others) => others.includes(note) && !/"(ax|textangle)"/.test(note);
    oldNotes.forEach((note, index) => stays(note, notes) || hidden.push(`.annotation[data-index="${index}"]`));
    notes.forEach((note, index) => stays(note, oldNotes) || this.annotation(figure.layout.annotations[index]));
    this.hide(new Set(plot.querySelectorAll(hidden.join())));
  }

  clipped(x, y, paint) {
    const { context } = this;
    context.save();
    context.beginPath();
    context.rect(x.start, y.start, x.length, y.length);
    context.clip();
    paint();
    context.restore();
  }

  hide(nodes) {
    for (const node of this.hidden) if (!nodes.has(node)) node.style.visibility = "";
    for (const node of nodes) if (!this.hidden.has(node)) node.style.visibility = "hidden";
    this.hidden = nodes;
  }

  // From a value to a pixel. `id` is a reference as Plotly writes it: "x2", "y domain" or "paper".
  axis(id, side = id[0]) {
    const { l, t, w, h } = this.full._size;
    const name = axisKey(id.split(" ")[0]);
    const full = this.full[name];
    const [start, length] = id === "paper" ? (side === "x" ? [l, w] : [t, h]) : [full._offset, full._length];
    const isShare = id === "paper" || id.endsWith("domain");
    // An axis that has not changed keeps the visitor's zoom.
    const [low, high] = isShare ? [0, 1] : same(this.old[name], this.layout[name]) ? full.range : this.layout[name].range;
    const at = (value) => {
      const share = ((!isShare && full.type === "log" ? Math.log10(value) : value) - low) / (high - low);
      return start + length * (side === "x" ? share : 1 - share);
    };
    return { start, length, at };
  }

  text(html, x, y, { size = 12, align = "center", colour = this.full.font.color, isAbove = false } = {}) {
    const { context } = this;
    const lines = plainLines(html);
    context.font = `${html.startsWith("<b>") ? "bold " : ""}${size}px ${this.full.font.family}`;
    Object.assign(context, { fillStyle: colour, textAlign: align, textBaseline: "middle" });
    const first = y - 1.3 * size * (isAbove ? lines.length - 0.4 : (lines.length - 1) / 2);
    lines.forEach((line, number) => context.fillText(line, x, first + 1.3 * size * number));
  }

  stroke(points, { color, width = 2, dash } = {}) {
    const { context } = this;
    context.beginPath();
    let isJoined = false;
    for (const [x, y] of points) {
      const isFinite = Number.isFinite(x + y);
      if (isFinite) context[isJoined ? "lineTo" : "moveTo"](x, y);
      isJoined = isFinite;
    }
    Object.assign(context, { strokeStyle: color, lineWidth: width });
    context.setLineDash(DASHES[dash] ?? []);
    context.stroke();
    context.setLineDash([]);
  }

  ticks(id) {
    const spec = this.layout[axisKey(id)];
    const [own, other] = [this.axis(id), this.axis(this.full[axisKey(id)].anchor)];
    const size = spec.tickfont?.size ?? 12;
    Array.from(spec.showgrid === false && spec.showticklabels === false ? [] : values(spec.tickvals)).forEach((value, number) => {
      const at = own.at(value);
      const ends = [other.start, other.start + other.length].map((end) => (id[0] === "x" ? [at, end] : [end, at]));
      if (spec.showgrid !== false) this.stroke(ends, { color: spec.gridcolor, width: 1 });
      if (spec.showticklabels === false) return;
      if (id[0] === "x") this.text(spec.ticktext[number], at, ends[1][1] + 0.75 * size, { size });
      else this.text(spec.ticktext[number], other.start - 1 - (spec.ticklabelstandoff ?? 0), at, { size, align: "right" });
    });
    return `.${id}tick, .${id}grid`;
  }

  colourTicks() {
    if (!this.colourBar) {
      const [bar, plot] = [this.plot.querySelector(".cbcoloraxis .cbfills"), this.plot].map((node) => node.getBoundingClientRect());
      this.colourBar = { right: bar.right - plot.left, bottom: bar.bottom - plot.top, height: bar.height };
    }
    const { right, bottom, height } = this.colourBar;
    const { cmin, cmax, colorbar } = this.layout.coloraxis;
    (colorbar.tickvals ?? [cmin, 0, cmax]).forEach((value, number) => {
      const label = colorbar.ticktext?.[number] ?? written(value);
      this.text(label, right + 3, bottom - (height * (value - cmin)) / (cmax - cmin), { size: 11, align: "left" });
    });
    return ".cbcoloraxis .cbaxis";
  }

  // 256 colours, as four bytes each.
  palette(scale) {
    const key = JSON.stringify(scale);
    if (!this.palettes.has(key)) {
      const context = new OffscreenCanvas(256, 1).getContext("2d");
      context.fillStyle = context.createLinearGradient(0, 0, 256, 0);
      for (const [stop, colour] of scale) context.fillStyle.addColorStop(stop, colour);
      context.fillRect(0, 0, 256, 1);
      this.palettes.set(key, new Uint32Array(context.getImageData(0, 0, 256, 1).data.buffer));
    }
    return this.palettes.get(key);
  }

  // The matrix with a pixel for each cell, and those pixels' colours.
  cells(trace, rows, columns) {
    const { cmin, cmax, colorscale } = this.layout[trace.coloraxis];
    const scale = JSON.stringify([cmin, cmax, colorscale]);
    if (images.get(trace.z)?.scale !== scale) {
      const [z, palette, image] = [values(trace.z), this.palette(colorscale), new ImageData(columns, rows)];
      const [pixels, levels] = [new Uint32Array(image.data.buffer), 255 / (cmax - cmin)];
      for (let cell = 0; cell < z.length; cell++) {
        const level = (z[cell] - cmin) * levels + 0.5;
        if (level === level) pixels[cell] = palette[level < 0 ? 0 : level > 255 ? 255 : level | 0];
      }
      const cells = new OffscreenCanvas(columns, rows);
      cells.getContext("2d").putImageData(image, 0, 0);
      images.set(trace.z, { scale, cells, colours: trace.texttemplate && image.data });
    }
    return images.get(trace.z);
  }

  heatmap(trace, x, y) {
    const { context } = this;
    const [rows, columns] = String(trace.z.shape).split(",").map(Number);
    const { cells, colours } = this.cells(trace, rows, columns);
    const [left, top] = [x.at(-0.5), y.at(-0.5)];
    const [width, height] = [x.at(columns - 0.5) - left, y.at(rows - 0.5) - top];
    context.imageSmoothingEnabled = false;
    context.drawImage(cells, left, top, width, height);
    if (trace.xgap) {
      for (let column = 1; column <= columns; column++) context.clearRect(Math.round(x.at(column - 0.5)) - 1, top, 1, height);
      for (let row = 1; row <= rows; row++) context.clearRect(left, Math.round(y.at(row - 0.5)) - 1, width, 1);
    }
    if (!trace.texttemplate) return;
    values(trace.customdata ?? trace.z).forEach((value, cell) => {
      const [red, green, blue] = colours.subarray(4 * cell);
      const colour = 0.299 * red + 0.587 * green + 0.114 * blue < 128 ? "#fff" : "#444";
      if (!Number.isNaN(value)) this.text(written(value, trace.texttemplate), x.at(cell % columns), y.at(Math.floor(cell / columns)), { colour });
    });
  }

  bar(trace, x, y) {
    const [lengths, places] = [values(trace.x), values(trace.y)];
    lengths.forEach((length, number) => {
      const top = y.at(places[number] - 0.4);
      this.context.fillStyle = each(trace.marker.color, number);
      this.context.fillRect(x.at(0), top, x.at(length ?? NaN) - x.at(0), y.at(places[number] + 0.4) - top);
    });
  }

  scatter(trace, x, y) {
    const { context } = this;
    const [xs, ys] = [values(trace.x) ?? [], values(trace.y) ?? []];
    const points = Array.from(xs, (value, number) => [x.at(value ?? NaN), y.at(ys[number] ?? NaN)]);
    const { mode = "markers", marker = {} } = trace;
    if (mode.includes("lines")) this.stroke(points, trace.line);
    if (!mode.includes("markers")) return;
    const widths = values(marker.line?.width);
    context.globalAlpha = marker.opacity ?? 1;
    points.forEach(([left, top], number) => {
      const [, symbol, isOpen] = (each(marker.symbol, number) ?? "circle").match(/(.+?)(-open|-thin)?$/);
      const radius = (marker.size ?? 6) / 2;
      context.beginPath();
      if (OUTLINES[symbol]) for (const [dx, dy] of OUTLINES[symbol]) context.lineTo(left + radius * dx, top + radius * dy);
      else context.arc(left, top, radius, 0, 2 * Math.PI);
      context.closePath();
      context.fillStyle = context.strokeStyle = each(marker.color, number) ?? trace.line?.color;
      context.lineWidth = each(widths, number) || 1;
      context[isOpen ? "stroke" : "fill"]();
    });
  }

  // A line, a rectangle, or a path of straight pieces.
  shape({ type, path, x0, x1, y0, y1, xref = "x", yref = "y", xsizemode, xanchor, line, fillcolor }) {
    const [x, y] = [this.axis(xref, "x"), this.axis(yref, "y")];
    const across = xsizemode === "pixel" ? (pixels) => x.at(xanchor) + pixels : x.at;
    path ??= type === "line" ? `M${x0},${y0}L${x1},${y1}` : `M${x0},${y0}L${x1},${y0}L${x1},${y1}L${x0},${y1}Z`;
    const outline = new Path2D(path.replace(/([^MLZ,]+),([^MLZ]+)/g, (_, a, b) => `${across(Number(a))},${y.at(Number(b))}`));
    const { context } = this;
    this.clipped(xref === "paper" ? { start: 0, length: this.full.width } : x, y, () => {
      Object.assign(context, { fillStyle: fillcolor, strokeStyle: line.color, lineWidth: line.width });
      context.setLineDash(DASHES[line.dash] ?? []);
      if (fillcolor) context.fill(outline);
      if (line.width) context.stroke(outline);
    });
  }

  annotation(note) {
    const { context } = this;
    const x = this.axis(note.xref ?? "x", "x").at(note.x) + (note.xshift ?? 0);
    const y = this.axis(note.yref ?? "y", "y").at(note.y) - (note.yshift ?? 0);
    const style = { size: note.font?.size, colour: note.font?.color, align: note.xanchor ?? "center", isAbove: note.yanchor === "bottom" };
    const [dx, dy] = [note.ax ?? 0, note.ay ?? 0];
    if (dx) {
      const gap = note.standoff / Math.hypot(dx, dy);
      this.stroke([[x + gap * dx, y + gap * dy], [x + dx, y + dy]], { color: note.arrowcolor, width: note.arrowwidth });
    }
    context.save();
    context.translate(x + dx, y + dy);
    context.rotate(((note.textangle ?? 0) * Math.PI) / 180);
    // A legend's line opens with its coloured mark.
    const [whole = "", colour, mark] = note.text.match(/^<span style="color:(.+?)">(.)<\/span>/) ?? [];
    if (mark) this.text(mark, 0, 0, { ...style, colour });
    this.text(note.text.slice(whole.length), mark ? context.measureText(mark).width : 0, 0, style);
    context.restore();
  }
}

// As Plotly writes two decimals, or two significant digits.
function written(value, template = "") {
  const text = template.includes(".2f") ? Number(value.toFixed(2)).toFixed(2) : String(Number(value.toPrecision(2)));
  return text.replace("-", "−");
}
