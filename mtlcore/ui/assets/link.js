// Keeps the address bar in step with the settings, and copies a link that holds all of them.

import { playback } from "./player.js";

let last;
// The frame that a replay or a sweep showed when the link was copied.
let shown = {};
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

const withQuery = (query) => location.origin + location.pathname + (query ? `?${query}` : "");

function link() {
  const query = new URLSearchParams(last.complete);
  for (const [key, value] of Object.entries(shown)) query.set(key, value);
  return withQuery(query);
}

const copyAgain = () => isJustCopied && copy(link()).catch(() => (isJustCopied = false));

// A player that goes now was only left over from a view that the visitor had already left.
playback.addEventListener("move", () => {
  if (playback.player) return;
  shown = {};
  copyAgain();
});

export default function ({ parentElement, data }) {
  if (last && last.session !== data.session) {
    // After a long time offline, Streamlit starts afresh from the address that it first saw, under
    // the old widgets. A reload finds the present settings, and whatever is still kept.
    document.body.style.visibility = "hidden";
    history.replaceState(history.state, "", withQuery(last.changed));
    return location.reload();
  }
  const isNewer = data.complete !== last?.complete;
  last = data;
  if (isNewer) copyAgain();
  // Replacing, not pushing, keeps slider moves out of the Back button's history.
  history.replaceState(history.state, "", withQuery(data.changed));

  const button = parentElement.querySelector("button");
  button.onclick = async () => {
    isJustCopied = true;
    shown = playback.player?.query ?? {};
    try {
      await copy(link());
      button.textContent = data.copied;
      setTimeout(() => (button.textContent = "Copy link"), 2500);
    } catch {
      window.prompt("Copy this link:", link());
    }
  };
}
