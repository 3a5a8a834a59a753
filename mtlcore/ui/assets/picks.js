// Tells what was clicked in a chart, as [kind, ...positions]: a cell, a task, a band or a cluster.

const parsed = (name) => name.split(" ").map((part, number) => (number ? Number(part) : part));

// Once for each plot. Points and labels tell Plotly of a click, and shapes and ticks do not.
export function reportPicks(plot, report, isClickable) {
  const tell = (pick) => isClickable() && report(pick);
  plot.on("plotly_click", ({ points: [{ data, pointNumber }] }) => {
    // A heatmap's point is [row, column], and any other is one number.
    const [places, rows] = [[pointNumber].flat(), plot.layout.meta?.rows];
    if (data.meta === "dot") tell(["task", ...places]);
    else tell(data.meta ? [data.meta, ...places.map((place) => rows[place])] : ["point", ...places]);
  });
  plot.on("plotly_clickannotation", ({ annotation }) => annotation.name && tell(parsed(annotation.name)));
  const offer = (node, pick) => {
    Object.assign(node.style, { pointerEvents: "all", cursor: "pointer" });
    node.onclick = () => tell(pick);
  };
  const offerAll = () => {
    const { shapes, meta } = plot.layout;
    if (!isClickable()) return;
    for (const node of plot.querySelectorAll(".shapelayer path[data-index]")) {
      if (shapes?.[node.dataset.index]?.name) offer(node, parsed(shapes[node.dataset.index].name));
    }
    for (const node of meta?.rows ? plot.querySelectorAll(".yaxislayer-above text") : []) offer(node, ["task", meta.rows[node.__data__.x]]);
  };
  plot.on("plotly_afterplot", offerAll);
  offerAll();
}
