// Play, Pause and a slider for a figure with frames. Plotly's own player removes a heatmap between
// frames, and cannot wrap its caption.

// The room that the figure keeps for Plotly's player, which notebooks use.
const CONTROLS_HEIGHT = 122;

// `player` is the one on the page, if there is one. It sends "move".
export const playback = new EventTarget();

export class Player {
  // `show` draws the frame at the present position.
  constructor(parent, show) {
    this.show = show;
    this.element = Object.assign(document.createElement("div"), { className: "mtlcore-player" });
    this.element.innerHTML = `<button></button><input type="range" min="0" aria-label="Position"><p aria-live="off"></p>`;
    [this.button, this.slider, this.caption] = this.element.children;
    parent.prepend(this.element);
    this.button.onclick = () => (this.timer ? this.stop() : this.play());
    this.slider.oninput = () => {
      this.pause();
      this.isScrubbed = true;
      this.move(Number(this.slider.value));
    };
    this.slider.onchange = () => this.stop();
    this.pause();
  }

  load(figure) {
    const { sliders, updatemenus, title, ...rest } = figure.layout;
    const layout = { ...rest, margin: { ...rest.margin, t: rest.margin.t - CONTROLS_HEIGHT }, height: rest.height - CONTROLS_HEIGHT };
    this.frames = figure.frames.map((frame) => ({ data: frame.data, layout, caption: frame.layout.title.text }));
    this.milliseconds = updatemenus[0].buttons[0].args[1].frame.duration;
    this.slider.max = this.frames.length - 1;
  }

  // Each frame is one of the `values` of the control `key`, and `kept` is the visitor's setting.
  update({ key, values, kept, isSweep }, report) {
    if (key !== this.key) this.pause();
    if (key !== this.key || (!this.isMoving && kept !== this.kept)) this.position = kept;
    Object.assign(this, { key, values, kept, isSweep, report });
    playback.player = this;
    this.move(this.position, false);
  }

  // What a link must say for this frame, if the server's link has another.
  get query() {
    return this.position === this.kept ? {} : { [this.key]: this.values[this.position] };
  }

  get isMoving() {
    return Boolean(this.timer || this.isScrubbed);
  }

  get frame() {
    return this.frames[this.position];
  }

  move(position, draws = true) {
    this.position = this.slider.value = Math.min(position, this.frames.length - 1);
    // Written by the server, and without any of the visitor's text.
    this.caption.innerHTML = this.frame.caption;
    if (draws) this.show();
    playback.dispatchEvent(new Event("move"));
  }

  // The server hears nothing of the frames that pass, so however the visitor leaves, none is kept.
  play() {
    const isAtEnd = () => this.position === this.frames.length - 1;
    this.timer = setInterval(() => {
      if (!isAtEnd()) return this.move(this.position + 1);
      // A sweep moves a setting, and watching one to its end is no choice of the last value.
      if (this.isSweep) this.move(this.kept);
      this.stop();
    }, this.milliseconds);
    this.button.textContent = "Pause";
    if (isAtEnd()) this.move(0);
  }

  pause() {
    this.timer = clearInterval(this.timer);
    this.button.textContent = "Play";
  }

  stop() {
    this.pause();
    this.isScrubbed = false;
    this.report([this.key, this.position]);
    // A reload may come before the server's answer.
    const address = new URL(location);
    for (const [key, value] of Object.entries(this.query)) address.searchParams.set(key, value);
    history.replaceState(history.state, "", address);
    this.show();
  }

  remove() {
    this.pause();
    this.element.remove();
    if (playback.player === this) playback.player = undefined;
    playback.dispatchEvent(new Event("move"));
  }
}
