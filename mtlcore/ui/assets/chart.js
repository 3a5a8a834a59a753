// Draws a figure in place: at once on a canvas where it can, and with Plotly.react when all is
// still. Streamlit's own chart element remounts on new data, so it goes blank and loses its zoom.

import { hand, sliderInput } from "./hand.js";
import { Painter, canPaint } from "./painter.js";
import { reportPicks } from "./picks.js";
import { Player } from "./player.js";
import { loadPlotly } from "./plotly.js";
import { savingButtons } from "./saving.js";
import { fitted } from "./narrow.js";

const STILL_MILLISECONDS = 200;
const IS_TOUCHED = matchMedia("(pointer: coarse)").matches;

// The charts on the page, by name.
export const charts = new Map();
// A chart that moves on the page has a successor of the same name before it is removed.
const chartsByParent = new WeakMap();
// One chart a frame, so that the first is seen without waiting for those below it.
let queue = Promise.resolve();

class Chart {
  constructor(parent, name) {
    Object.assign(this, { parent, name, listeners: new AbortController() });
    this.plot = parent.appendChild(document.createElement("div"));
    this.plot.className = "mtlcore-chart";
    this.plot.setAttribute("role", "figure");
    this.painter = new Painter(this.plot);
    this.config = {
      displaylogo: false,
      showSendToCloud: false,
      typesetMath: false,
      modeBarButtons: [[...savingButtons(() => this.figure, name), "resetViews"]],
    };
    this.resizes = new ResizeObserver(() => this.show());
    this.resizes.observe(this.plot);
    hand.addEventListener("move", ({ key }) => {
      if (key !== this.player?.key) return;
      this.player.pause();
      this.player.move(Number(sliderInput(key).value));
    }, this.listeners);
    // A player takes no news while a slider is held.
    hand.addEventListener("release", () => this.update(this.data, this.report), this.listeners);
  }

  get figure() {
    return this.held ?? this.player?.frame ?? this.committed;
  }

  update(data, report) {
    if (data.figure !== this.data?.figure) {
      this.committed = JSON.parse(data.figure);
      if (data.player) (this.player ??= new Player(this.parent, () => this.show())).load(this.committed);
    }
    // What the server sends after a slider is let go is the answer to that.
    if (!hand.isDown && data.figure !== this.data?.figure) this.isAwaited = false;
    if (data.revision !== this.data?.revision) this.zoom = undefined;
    Object.assign(this, { data, report });
    if (!hand.isDown) this.player?.update(data.player, (stop) => report("move", stop));
    this.plot.setAttribute("aria-label", data.description);
    this.plot.classList.toggle("mtlcore-clickable", data.clickable);
    this.show();
  }

  // Shows another step's figure, or that it `isAwaited`, or with neither the server's own again.
  hold(figure, isAwaited) {
    if (figure || !isAwaited) this.held = figure;
    this.isAwaited = isAwaited;
    this.show();
  }

  // The figure as it is laid out here, and all else that Plotly must draw again for.
  target() {
    const { plot, figure } = this;
    const look = `${plot.clientWidth} ${getComputedStyle(plot).getPropertyValue("--st-text-color")} ${this.data.revision} ${JSON.stringify(this.zoom)}`;
    if (figure !== this.last?.figure || look !== this.last.look) {
      this.last = { ...fitted(figure, plot.clientWidth, this.zoom), figure, look };
      // Heights suit a 720-pixel projector; the main charts grow on a taller screen.
      const { layout, isStacked } = this.last;
      const grows = layout.height > 350 && layout.height < 600 && !isStacked && innerWidth > innerHeight;
      this.last.height = Math.round(layout.height * (grows ? Math.min(Math.max(innerHeight / 760, 1), 1.4) : 1));
    }
    return this.last;
  }

  show() {
    const { plot, drawn } = this;
    if (!this.figure || !plot.clientWidth) return;
    const target = this.target();
    plot.classList.toggle("mtlcore-pending", Boolean(this.isAwaited || this.data.pending));
    plot.style.height = `${target.height}px`;
    clearTimeout(this.settling);
    const isDrawn = drawn?.look === target.look && drawn.figure === target.figure;
    plot.ariaBusy = !isDrawn;
    if (isDrawn) {
      this.painter.clear();
      return this.count(target, "painted");
    }
    const isMoving = hand.isDown || this.held || this.player?.isMoving;
    const { top, bottom } = plot.getBoundingClientRect();
    const isInSight = bottom > 0 && top < innerHeight;
    if (isInSight && !this.isDrawing && drawn?.look === target.look && canPaint(drawn, target)) {
      if (this.counted !== target) this.painter.paint(drawn, target);
      this.count(target, "painted");
    } else if (isInSight || !drawn) {
      return this.draw();
    }
    if (!isMoving) this.settling = setTimeout(() => hand.isDown || this.draw(), STILL_MILLISECONDS);
  }

  // Counts what has reached the screen, for whoever drives the page from a script.
  count(target, name) {
    if (this.counted !== target || name === "drawn") this.plot.dataset[name] = Number(this.plot.dataset[name] ?? 0) + 1;
    this.counted = target;
  }

  draw() {
    if (this.isQueued) return;
    this.isQueued = true;
    queue = queue
      .then(async () => {
        const Plotly = await loadPlotly();
        this.isQueued = false;
        if (this.plot.isConnected) await this.drawWith(Plotly);
      })
      .catch((error) => (this.plot.textContent = error.message));
  }

  async drawWith(Plotly) {
    const { plot } = this;
    const target = this.target();
    // Plotly writes into what it is given.
    const { data, layout } = structuredClone({ data: target.data, layout: target.layout });
    const own = { uirevision: this.data.revision, width: plot.clientWidth, height: target.height };
    // Or a swipe on a chart would zoom it, and the page could not be scrolled.
    if (IS_TOUCHED) Object.assign(own, { dragmode: false }, layout.scene && { scene: { ...layout.scene, dragmode: false } });
    this.isDrawing = true;
    this.painter.clear();
    await Plotly.react(plot, { data, layout: { ...themed(layout, plot), ...own }, config: this.config });
    if (!this.drawn) {
      reportPicks(plot, (pick) => this.report("click", pick), () => this.data.clickable);
      plot.on("plotly_relayout", () => this.noteZoom());
    }
    Object.assign(this, { drawn: target, isDrawing: false });
    this.count(target, "painted");
    this.count(target, "drawn");
    this.show();
    // A hidden tab has no frames, so it must not wait for one.
    if (!document.hidden) await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  }

  // A map names the tasks that are in view, so it is drawn again when the view changes.
  noteZoom() {
    const { layout } = this.drawn;
    if (!layout.meta?.mostNamed) return;
    const [x, y] = ["xaxis", "yaxis"].map((name) => [...this.plot.layout[name].range]);
    this.zoom = String([x, y]) === String([layout.xaxis.range, layout.yaxis.range]) ? undefined : { x, y };
    this.show();
  }

  remove() {
    if (charts.get(this.name) === this) charts.delete(this.name);
    clearTimeout(this.settling);
    this.listeners.abort();
    this.resizes.disconnect();
    this.player?.remove();
    window.Plotly?.purge(this.plot);
    this.plot.remove();
  }
}

function themed(layout, element) {
  const style = getComputedStyle(element);
  const text = style.getPropertyValue("--st-text-color");
  const background = style.getPropertyValue("--st-secondary-background-color");
  return {
    ...layout,
    font: { ...layout.font, color: text, family: style.getPropertyValue("--st-font") },
    hoverlabel: { bgcolor: background, bordercolor: "#888", font: { color: text } },
    modebar: { bgcolor: background, color: "#888", activecolor: text },
  };
}

export default function ({ parentElement, data, setTriggerValue }) {
  if (!parentElement.isConnected) return;
  if (!chartsByParent.has(parentElement)) chartsByParent.set(parentElement, new Chart(parentElement, data.name));
  charts.set(data.name, chartsByParent.get(parentElement));
  charts.get(data.name).update(data, setTriggerValue);
}

export const remove = ({ parentElement }) => chartsByParent.get(parentElement)?.remove();
