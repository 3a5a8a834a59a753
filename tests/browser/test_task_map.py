"""Zooming into bands, selecting on the map, and names that appear with a zoom."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import chart, dashboard, held, ready, settle, wait_until
from tests.tables import coloured_parts


@pytest.fixture(scope="module")
def parts(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    coloured_parts().to_csv(folder / "parts.csv", index=False)
    with dashboard(folder, "parts.csv", "--targets=-60") as address:
        yield address


def label(page, key, text):
    return chart(page, key).locator(".annotation-text-g").filter(has_text=text).first


def row_names(page, key):
    return chart(page, key).locator(".yaxislayer-above text")


@pytest.mark.parametrize(
    ("path", "key", "control"),
    [("", "fsic", "zoom"), ("covariance", "task_matrix", "task_zoom")],
)
def test_a_band_zooms_in_the_link_keeps_it_and_one_step_leads_back(page, parts, path, key, control):
    page.goto(f"{parts}/{path}?learners=ridge")
    expect(label(page, key, "Olive")).to_be_visible()
    expect(row_names(page, key)).to_have_count(0)
    label(page, key, "Olive").click()
    expect(row_names(page, key)).to_have_count(15)
    assert all(name.endswith("_olive") for name in row_names(page, key).all_text_contents())
    page.wait_for_url(f"**{control}=1*")
    page.reload()
    expect(row_names(page, key)).to_have_count(15)
    page.get_by_role("button", name="Back to all tasks").click()
    expect(row_names(page, key)).to_have_count(0)
    settle(page)
    chart(page, key).locator(".layer-above .shapelayer path").first.click()
    expect(row_names(page, key)).to_have_count(15)


def lit_rows(page, key):
    return chart(page, key).evaluate(
        """({ layout }) => layout.shapes.filter((each) => each.type === "rect" && each.line.color)
          .flatMap(({ y0, y1 }) => layout.meta.rows.slice(y0 + 0.5, y1 + 0.5))
          .sort((a, b) => a - b)"""
    )


def expect_lit(page, tasks):
    wait_until(page, lambda: lit_rows(page, "tree") == lit_rows(page, "stability") == tasks)


def test_a_name_a_search_and_a_dot_each_light_the_same_tasks_everywhere(page, parts):
    page.goto(f"{parts}/clusters?learners=ridge")
    expect(page.get_by_text("4 reliable clusters hold 60 of the 60 tasks")).to_be_visible()
    settle(page)
    label(page, "embedding", "Blue (15)").click()
    expect(page.get_by_text("Its tasks are part0_blue")).to_be_visible()
    expect_lit(page, list(range(2, 60, 4)))

    page.locator(".st-key-task input").fill("part3_white")
    page.get_by_role("option", name="part3_white").click()
    expect(page.get_by_text("part3_white is in the cluster “White”")).to_be_visible()
    expect_lit(page, [15])

    page.get_by_role("button", name="Zoom in").click()
    expect(row_names(page, "tree")).to_have_count(15)
    settle(page)
    dot = chart(page, "embedding").locator(".scatterlayer .trace").last.locator(".point").nth(3)
    dot.hover(force=True)
    dot.click(force=True)
    expect(page.get_by_text("part0_white is in the cluster")).to_be_visible()
    settle(page)
    row_names(page, "tree").filter(has_text="part9_white").click()
    expect(page.get_by_text("part9_white is in the cluster")).to_be_visible()


def test_tasks_are_named_as_the_map_is_zoomed(page, address):
    page.goto(f"{address}/clusters?data=generated&gen_tasks=100&gen_clusters=5&learners=ridge")
    expect(page.get_by_text("5 reliable clusters")).to_be_visible()
    settle(page)
    plot = chart(page, "embedding")

    def n_named():
        return plot.evaluate("p => p.layout.annotations.filter((n) => /^task/.test(n.name)).length")

    assert n_named() == 0
    box = plot.locator(".shapelayer path").first.bounding_box()
    page.mouse.move(box["x"] - 8, box["y"] - 8)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 8, box["y"] + box["height"] + 8, steps=5)
    page.mouse.up()
    settle(page)
    assert n_named() >= 15
    plot.hover()
    plot.get_by_label("Reset views").click()
    settle(page)
    assert n_named() == 0


def test_a_held_level_is_judged_and_painted_without_plotly(page, parts):
    page.goto(f"{parts}/clusters?learners=ridge")
    expect(page.get_by_text("4 reliable clusters")).to_be_visible()
    settle(page)
    ready(page, "n_clusters")
    plot = chart(page, "embedding")
    drawn = plot.get_attribute("data-drawn")
    with held(page, "n_clusters") as drag_to:
        drag_to(1)
        expect(page.locator(".mtlcore-held").get_by_text("No reliable clusters")).to_be_visible()
        drag_to(4)
        expect(page.locator(".mtlcore-held").get_by_text("4 reliable clusters")).to_be_visible()
        expect(plot.locator("> canvas")).to_be_attached()
        assert plot.get_attribute("data-drawn") == drawn
