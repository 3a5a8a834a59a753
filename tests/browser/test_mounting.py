"""A component ends up with its newest data, however late its script arrives."""

import pytest
from playwright.sync_api import expect

from mtlcore.ui.browser_scripts import assets_path
from tests.browser.conftest import chart, held, picture, ready, settle, wait_until

# Calls the loader as Streamlit does. Each script waits until the test lets it finish loading.
TWO_CALLS = """async ([loader, order]) => {
  const mount = (await import(loader)).default;
  const parentElement = document.body.appendChild(document.createElement("div"));
  const [calls, letLoad] = [{}, {}];
  Object.assign(window, { events: [], gates: {} });
  for (const name of ["old", "new"]) {
    gates[name] = new Promise((done) => (letLoad[name] = done));
    const source = `await gates.${name};
      export default ({ data }) => events.push(data.name);
      export const remove = () => events.push("removed");`;
    const script = URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
    calls[name] = mount({ parentElement, data: { name, script } });
  }
  for (const name of order) {
    letLoad[name]();
    const cleanUp = await calls[name];
    if (name === "old") cleanUp();
  }
  events.push("leaves");
  parentElement.remove();
  (await calls.new)();
  return events;
}"""


@pytest.mark.parametrize("order", [["old", "new"], ["new", "old"]])
def test_overtaken_data_neither_replaces_nor_removes_the_newer(page, address, order):
    page.goto(f"{address}/_stcore/health")
    events = page.evaluate(TWO_CALLS, [f"{address}/{assets_path()}/mount.js", order])
    assert events == ["new", "leaves", "removed"]


@pytest.mark.parametrize(("script", "seed"), [("chart", 11), ("live", 12), ("hand", 13)])
def test_a_page_that_runs_again_while_a_script_loads_is_drawn_and_live(page, address, script, seed):
    delayed = []
    page.route(f"**/{script}.js", lambda request: delayed.append(request))
    page.goto(f"{address}/clusters?data=generated&source=fetr&seed={seed}")
    # The clusters' check has ended, and has changed the embedding.
    expect(page.get_by_text("reliable clusters hold")).to_be_attached()
    wait_until(page, lambda: delayed)[0].continue_()
    ready(page, "eta")
    settle(page)
    expect(chart(page, "embedding")).to_be_visible()
    before = picture(page, "embedding")
    with held(page, "eta") as drag_to:
        drag_to(0)
        assert picture(page, "embedding") != before
