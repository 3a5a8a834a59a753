// Keeps the address bar in step with the settings, and copies a link that holds all of them.

let last;
// The server may not yet have heard of the last change. So until the visitor does something else,
// a newer link replaces the copied one.
let isJustCopied = false;
for (const type of ["pointerdown", "keydown", "blur"]) addEventListener(type, () => (isJustCopied = false), type !== "blur");

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // Browsers offer no clipboard object to a page served to a class over plain HTTP.
  const field = document.body.appendChild(document.createElement("textarea"));
  field.value = text;
  field.select();
  document.execCommand("copy");
  field.remove();
}

export default function ({ parentElement, data }) {
  const withQuery = (query) => location.origin + location.pathname + (query ? `?${query}` : "");
  if (last && last.session !== data.session) {
    // After a long time offline, Streamlit starts afresh from the address that it first saw, under
    // the old widgets. A reload finds the present settings, and whatever is still kept.
    document.body.style.visibility = "hidden";
    history.replaceState(history.state, "", withQuery(last.changed));
    return location.reload();
  }
  const link = withQuery(data.complete);
  if (isJustCopied && data.complete !== last.complete) copy(link).catch(() => (isJustCopied = false));
  last = data;
  // Replacing, not pushing, keeps slider moves out of the Back button's history.
  history.replaceState(history.state, "", withQuery(data.changed));

  const button = parentElement.querySelector("button");
  button.onclick = async () => {
    isJustCopied = true;
    try {
      await copy(link);
      button.textContent = data.copied;
      setTimeout(() => (button.textContent = "Copy link"), 2500);
    } catch {
      window.prompt("Copy this link:", link);
    }
  };
}
