// Loads the plotly package's own script, once.

let loading;

export function loadPlotly() {
  loading ??= new Promise((resolve, reject) => {
    const script = document.createElement("script");
    script.src = new URL("plotly.min.js", import.meta.url);
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => {
      loading = undefined;
      reject(new Error("The chart library did not load. Reload the page."));
    };
    document.head.appendChild(script);
  });
  return loading;
}
