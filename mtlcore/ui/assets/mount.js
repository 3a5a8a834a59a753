// What Streamlit calls for every component, whenever it has new data. It passes that on to the
// component's own script, and calls the script's `remove` once the element has left the page.

// Two imports of one script can end in either order, and older data must never come last.
const latest = new WeakMap();

export default async function (component) {
  const { parentElement, data } = component;
  latest.set(parentElement, component);
  // Relative to the page, so that it works under any path prefix.
  const script = await import(new URL(data.script, document.baseURI));
  if (latest.get(parentElement) === component) script.default(component);
  // Streamlit also calls this at once if newer data came while the script was loading.
  return () => parentElement.isConnected || script.remove?.(component);
}
