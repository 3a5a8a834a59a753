// Places a map's names again, for the width and the zoom that the server could not know.

const LETTER = { width: 6.2, height: 15 };
const HALF_A_DOT = 5;
// Places to try, nearest first, as [pixels sideways, pixels down].
const PLACES = [12, -12, 24, -24, 48, -48, 72, -72]
  .flatMap((across) => Array.from({ length: 17 }, (_, line) => [across, (line - 8) * LETTER.height]))
  .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));
const LOOK = {
  captureevents: true, borderpad: 0, arrowhead: 0, arrowwidth: 0.6, standoff: 6,
  arrowcolor: "rgba(128,128,128,0.5)", font: { size: 11 },
};

// `dots` has each task's x, y and text. `zoom` has the visitor's ranges, if they have zoomed.
export function withCallouts(layout, dots, width, zoom) {
  const { l, r, t, b } = layout.margin;
  const size = { x: width - l - r, y: layout.height - t - b };
  const pixel = (side, value) => {
    const [low, high] = zoom?.[side] ?? layout[`${side}axis`].range;
    const share = (value - low) / (high - low);
    return size[side] * (side === "x" ? share : 1 - share);
  };
  const isInside = (side, at) => at >= 0 && at <= size[side];
  const isInView = ({ x, y }) => isInside("x", pixel("x", x)) && isInside("y", pixel("y", y));
  const inView = dots.filter(isInView);
  const taken = inView.map(({ x, y }) => ({ x: pixel("x", x), y: pixel("y", y), across: HALF_A_DOT, down: HALF_A_DOT }));
  const given = layout.annotations.filter((note) => note.ax && isInView(note));
  const others = zoom && inView.length <= layout.meta.mostNamed ? inView.map((dot) => ({ ...LOOK, ...dot })) : [];
  const placed = [...given, ...others.filter(({ name }) => !given.some((note) => note.name === name))].flatMap((note) => {
    const [across, down] = [(LETTER.width * note.text.replace(/<\/?b>/g, " ").length + 4) / 2, LETTER.height / 2 - 0.1];
    for (const [ax, ay] of PLACES) {
      const box = { x: pixel("x", note.x) + ax + Math.sign(ax) * across, y: pixel("y", note.y) + ay, across, down };
      const hits = (other) => Math.abs(other.x - box.x) < other.across + across && Math.abs(other.y - box.y) < other.down + down;
      const fits = [-1, 1].every((end) => isInside("x", box.x + end * across) && isInside("y", box.y + end * down));
      if (fits && !taken.some(hits) && taken.push(box)) return { ...note, ax, ay, xanchor: ax > 0 ? "left" : "right" };
    }
    return [];
  });
  return { ...layout, annotations: [...layout.annotations.filter((note) => !note.ax), ...placed] };
}
