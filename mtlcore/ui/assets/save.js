// Saves each file that a job has written, once.

const saved = new Set();

export default function ({ data }) {
  for (const path of data.paths.filter((each) => !saved.has(each))) {
    saved.add(path);
    Object.assign(document.createElement("a"), { href: path, download: "" }).click();
  }
}
