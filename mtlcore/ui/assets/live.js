// Makes the charts and readings follow a held slider. A frame has all of them at one step, and a
// track has a slider's frames, with every other control as it is.

import { charts } from "./chart.js";
import { hand, sliderInput } from "./hand.js";
import { playback } from "./player.js";

// What the page's last run said: the frames' `source` if it has any, each slider's track, and the charts' names.
let page;
// Each track's frames by step, under the track's name.
const frames = new Map();
// The slider that was last moved or pointed at. Its steps are fetched first.
let active;
// Two at a time, so that the server has the next while the browser is busy drawing.
const MOST_AHEAD = 2;
const aheadRequests = new Set();
let heldRequest;
// The last early frame, with its track and step.
let early;

const stepOf = (key) => Number(sliderInput(key)?.value);
const movedSliders = () => Object.keys(page?.tracks ?? {}).filter((key) => stepOf(key) !== page.tracks[key].step && sliderInput(key));
const framesOf = (key) => frames.get(page.tracks[key].name);
const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));

function changed(part, path, value) {
  if (!path.length) return value;
  const copy = Array.isArray(part) ? [...part] : { ...part };
  copy[path[0]] = changed(part[path[0]], path.slice(1), value);
  return copy;
}

// `flags` are "held" for the step under the hand, "soon" for the slider under the pointer, and
// "first" for an early frame, which may lack the gains.
async function fetchFrame(key, step, signal, ...flags) {
  const [track, { hasEarly }] = [framesOf(key), page];
  const like = [...track.keys()].sort((a, b) => Math.abs(a - step) - Math.abs(b - step))[0];
  const query = [...flags, ...(like === undefined ? [] : [`like=${like}`])].join("&");
  const response = await fetch(`${page.source}/${key}/${step}?${query}`, { signal });
  if (response.status === 404) throw new Error("A newer run of the page has the frames.");
  const changes = response.ok ? await response.json() : [[[], { problem: "This value could not be computed." }]];
  const frame = changes.reduce((whole, [path, value]) => changed(whole, path, value), track.get(like));
  if (flags.includes("first") && hasEarly) early = { track, step, frame };
  else track.set(step, frame);
  if (page) markProgress();
  if (page && stepOf(key) === step) follow();
}

function nextMissing() {
  const isAsked = (key, step) => [...aheadRequests].some((each) => each.track === page.tracks[key].name && each.step === step);
  const keys = Object.keys(page.tracks).sort((a, b) => (b === active) - (a === active));
  for (const key of keys) {
    const from = stepOf(key) || 0;
    const steps = [...Array(page.tracks[key].count).keys()].filter((step) => !framesOf(key).has(step) && !isAsked(key, step));
    if (steps.length) return [key, steps.sort((a, b) => Math.abs(a - from) - Math.abs(b - from))[0]];
  }
}

function fetchAhead() {
  let next;
  while (aheadRequests.size < MOST_AHEAD && page && !document.hidden && (next = nextMissing())) {
    const [key, step] = next;
    const request = Object.assign(new AbortController(), { track: page.tracks[key].name, step });
    aheadRequests.add(request);
    fetchFrame(key, step, request.signal, ...(key === active ? ["soon"] : []))
      .catch(() => request.signal.aborted || pause(300))
      .then(() => aheadRequests.delete(request) && fetchAhead());
  }
}

async function fetchHeld(key, step) {
  const wanted = `${page.tracks[key].name} ${step}`;
  if (heldRequest?.wanted === wanted) return;
  heldRequest?.abort();
  const request = (heldRequest = Object.assign(new AbortController(), { wanted }));
  // A hand that is only passing asks for nothing.
  if (hand.isDown) await pause(30);
  try {
    await fetchFrame(key, step, request.signal, "held", "first");
    if (page.hasEarly) await fetchFrame(key, step, request.signal, "held");
  } catch {
    // The hand has moved on, or the page has. The step is then fetched ahead, like any other.
  }
  if (heldRequest === request) heldRequest = undefined;
}

// A line under each slider shows how many of its steps are ready.
function markProgress() {
  for (const [key, { count }] of Object.entries(page.tracks)) {
    const slider = document.querySelector(`.st-key-${key}`);
    slider?.setAttribute("data-ready", framesOf(key).size === count ? "all" : framesOf(key).size);
    slider?.style.setProperty("--ready", framesOf(key).size / count);
  }
}

function follow() {
  const moved = movedSliders();
  // With two sliders moved, the server has yet to answer the first, and no frame is true.
  let frame;
  if (moved.length === 1 && page.source) {
    const [track, step] = [framesOf(moved[0]), stepOf(moved[0])];
    if (!track.has(step)) fetchHeld(moved[0], step);
    frame = track.get(step) ?? (early?.track === track && early.step === step ? early.frame : undefined);
  }
  const isAwaited = moved.some((key) => !page.tracks[key].isPlayed) && !frame?.charts;
  const status = JSON.stringify(frame?.problem ?? (page.source || !hand.isDown ? "Computing this value…" : "Let go to compute this value"));
  for (const name of page.charts) {
    charts.get(name)?.plot.style.setProperty("--status", status);
    charts.get(name)?.hold(frame?.charts?.[name], isAwaited);
  }
  for (const reading of document.querySelectorAll("[data-reading]")) {
    reading.querySelector(".mtlcore-held")?.remove();
    const html = frame?.readings?.[reading.dataset.reading];
    if (html !== undefined) reading.insertAdjacentHTML("beforeend", `<div class="mtlcore-held">${html}</div>`);
  }
  fade();
}

// The page's text is about the settings, which a moved slider or a sweep has left behind.
function fade() {
  const { player } = playback;
  const isSwept = Boolean(player?.isSweep && player.position !== player.kept);
  document.body.classList.toggle("mtlcore-moved", isSwept || movedSliders().length > 0);
}

for (const type of ["move", "point"]) {
  hand.addEventListener(type, ({ key }) => {
    if (!page?.tracks[key]) return;
    active = key;
    if (type === "move") follow();
  });
}
hand.addEventListener("release", () => page && follow());
playback.addEventListener("move", fade);
document.addEventListener("visibilitychange", fetchAhead);

export default function ({ parentElement, data }) {
  if (!parentElement.isConnected) return;
  page = { ...data, parentElement };
  const names = Object.values(page.tracks).map(({ name }) => name);
  for (const name of frames.keys()) if (!names.includes(name)) frames.delete(name);
  for (const name of names) if (!frames.has(name)) frames.set(name, new Map());
  for (const request of aheadRequests) if (!names.includes(request.track)) request.abort();
  markProgress();
  follow();
  fetchAhead();
}

export function remove({ parentElement }) {
  if (page?.parentElement !== parentElement) return;
  page = { ...page, tracks: {} };
  follow();
  page = undefined;
  for (const request of [...aheadRequests, heldRequest]) request?.abort();
}
