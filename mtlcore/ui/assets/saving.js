// Saves a figure for a paper: black on white, and 7 inches wide, whatever the window and theme.

const WIDTH = 1008;
// 432 dots an inch at that width.
const PNG_SCALE = 3;
// A replay or a sweep says which step it shows.
const CAPTION_HEIGHT = 60;

function save(figure, name, format) {
  const { data, layout, caption } = structuredClone(figure);
  if (caption) {
    layout.title = { text: caption, x: 0.005, y: 0.96, yanchor: "top", font: { size: 14 } };
    layout.margin.t += CAPTION_HEIGHT;
    layout.height += CAPTION_HEIGHT;
  }
  const font = { ...layout.font, color: "#000", family: "Arial, Helvetica, sans-serif" };
  return window.Plotly.downloadImage(
    { data, layout: { ...layout, font, paper_bgcolor: "#fff" } },
    {
      format,
      filename: `mtlcore-${name}`,
      width: WIDTH,
      height: Math.round(1.3 * layout.height),
      scale: format === "png" ? PNG_SCALE : 1,
    },
  );
}

// Buttons for Plotly's bar. `current` gives the figure that is on the screen.
export function savingButtons(current, name) {
  return ["svg", "png"].map((format) => ({
    name: format,
    title: `Save as ${format.toUpperCase()}`,
    icon: {
      svg: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 16"><text x="16" y="13" text-anchor="middle" font-size="14" font-weight="600" fill="#888">${format.toUpperCase()}</text></svg>`,
    },
    click: () => save(current(), name, format),
  }));
}
