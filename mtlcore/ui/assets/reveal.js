// Scrolls to what a button has made.

export default function ({ data }) {
  // After a pause, in which its charts take their heights.
  setTimeout(() => {
    const element = document.querySelector(`.st-key-${data.key}`);
    const isTall = element?.offsetHeight > innerHeight - 100;
    element?.scrollIntoView({ behavior: "smooth", block: isTall ? "start" : "nearest" });
  }, 300);
}
