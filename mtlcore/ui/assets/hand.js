// Tells of each step that the visitor moves one of Streamlit's sliders to. Streamlit itself tells
// the server only when the slider is let go.

// `isDown` is whether a slider is held. It sends "move", "point" and "release".
export const hand = Object.assign(new EventTarget(), { isDown: false });

export const sliderInput = (key) => document.querySelector(`.st-key-${key} input[type=range]`);

function tell(type, target) {
  const key = target.closest?.(".stSlider")?.closest("[class*=st-key-]")?.className.match(/st-key-(\w+)/)[1];
  if (key) hand.dispatchEvent(Object.assign(new Event(type), { key }));
  return Boolean(key);
}

new MutationObserver((changes) => {
  // A slider without the focus was moved by the server.
  if (changes.some(({ target }) => target === document.activeElement)) tell("move", document.activeElement);
}).observe(document.body, { subtree: true, attributeFilter: ["aria-valuetext"] });

addEventListener("pointerover", ({ target }) => hand.isDown || tell("point", target), true);
addEventListener("pointerdown", ({ target }) => {
  hand.isDown = tell("point", target);
}, true);
for (const type of ["pointerup", "pointercancel"]) {
  addEventListener(type, () => {
    if (!hand.isDown) return;
    hand.isDown = false;
    hand.dispatchEvent(new Event("release"));
  }, true);
}
