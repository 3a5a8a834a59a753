// Gets ready for the first chart while the server still computes. A chart reports any failure.

import { loadPlotly } from "./plotly.js";

// Plotly's first drawing takes several times as long as its second.
async function rehearse(Plotly) {
  if (document.querySelector(".mtlcore-chart")) return;
  const plot = document.body.appendChild(document.createElement("div"));
  plot.style.cssText = "position: fixed; visibility: hidden";
  const data = [{ type: "heatmap", z: [[0, 1]], coloraxis: "coloraxis" }, { type: "bar", y: [1] }];
  await Plotly.react(plot, data, { annotations: [{ text: "Φ" }], yaxis: { automargin: true } });
  Plotly.purge(plot);
  plot.remove();
}

// On a phone the menu covers the page, and Streamlit leaves it open when a page is chosen.
function closeMenu({ target }) {
  if (!target.closest?.("[data-testid=stSidebarNavLink]") || innerWidth >= 768) return;
  setTimeout(() => document.querySelector("[data-collapsed=false] [data-testid=stSidebarCollapseButton] button")?.click(), 100);
}

let isStarted = false;

export default function () {
  if (isStarted) return;
  isStarted = true;
  addEventListener("click", closeMenu, true);
  loadPlotly().then(rehearse).catch(() => {});
  for (const script of ["./chart.js", "./link.js", "./live.js"]) import(script).catch(() => {});
}
