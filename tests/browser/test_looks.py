"""Phones, and figures for a paper."""

import itertools
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

from mtlcore.lessons import LESSONS
from tests.browser.conftest import chart, settle

TEXT_BOXES = """plot => [...plot.querySelectorAll(
    ".annotation-text, .legendtext, .g-xtitle text, [class$=tick] text")]
  .filter((node) => node.textContent.trim() && !/rotate\\(-45/.test(node.getAttribute("transform")))
  .map((node) => [node.textContent, node.getBoundingClientRect().toJSON()])"""


@pytest.mark.parametrize(
    "path",
    ["/", "/?view=replay", "/?view=sweep", "/covariance", "/clusters", "/measuring"]
    + [f"/learn?lesson={slug}" for slug in ("lambda1", "lambda2", "misleading")],
)
def test_on_a_phone_nothing_is_overprinted(page, address, path):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(address + path)
    plot = page.locator(".mtlcore-chart[data-drawn]").first
    plot.wait_for()
    settle(page)
    texts = plot.evaluate(TEXT_BOXES)
    assert len(texts) > 8
    for (first, a), (second, b) in itertools.combinations(texts, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        down = min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])
        # A line's box is a few pixels taller than its letters.
        assert min(across, down) < 5, (first, second)
    assert all(box["left"] >= 0 and box["right"] <= 390 for _, box in texts)


@pytest.mark.parametrize("slug", LESSONS)
def test_a_lesson_fits_a_projector(page, address, slug):
    page.goto(f"{address}/learn?lesson={slug}")
    chart(page, f"{slug}_0").wait_for()
    settle(page)
    expect(page.locator(".st-key-to_notice p")).to_be_in_viewport(ratio=1, timeout=5000)


def test_on_a_phone_every_panel_of_many_tasks_has_its_bands(page, address):
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto(f"{address}/?data=flights")
    expect(chart(page, "fsic").get_by_text("In no cluster")).to_have_count(3)
    expect(chart(page, "fsic").locator(".x2tick")).to_have_count(0)


def test_a_slanted_name_at_the_edge_is_shown_whole(page, address):
    page.goto(f"{address}/measuring")
    plot = page.locator(".mtlcore-chart[data-drawn]").first
    name = plot.locator(".xtick text").first
    expect(name).to_have_text("log saturated_fat_g")
    settle(page)
    expect(name).to_be_visible(timeout=5000)
    assert name.bounding_box()["x"] >= plot.bounding_box()["x"]


def test_the_mark_on_the_colour_bar_has_its_room_before_it_appears(page, address):
    margins = []
    for query in ("lambda2=0", "lambda1=0", "lambda2=0.01"):
        page.goto(f"{address}/?data=voters&{query}")
        margins.append(chart(page, "fsic").evaluate("plot => plot._fullLayout._size.r"))
    expect(chart(page, "fsic")).to_contain_text("pushed")
    assert len(set(margins)) == 1


def test_a_figure_is_saved_for_a_paper_whatever_the_theme(page, address, tmp_path):
    page.emulate_media(color_scheme="dark")
    page.goto(address)
    chart(page, "fsic").hover()
    for kind in ("svg", "png"):
        with page.expect_download() as download:
            chart(page, "fsic").get_by_role("button", name=f"Save as {kind.upper()}").click()
        assert download.value.suggested_filename == f"mtlcore-fsic.{kind}"
        download.value.save_as(tmp_path / kind)
    with Image.open(tmp_path / "png") as image:
        assert image.width >= 7 * 300 and image.getpixel((0, 0)) == (255, 255, 255, 255)
    texts = ElementTree.parse(tmp_path / "svg").findall(".//{*}text")
    assert "rgb(0, 0, 0)" in next(each.get("style") for each in texts if each.text == "folate_ug")


@pytest.mark.parametrize("path", ["/", "/clusters", "/covariance", "/groups?data=flights"])
def test_a_pages_explanation_is_typeset(page, address, path):
    page.goto(address + path)
    page.get_by_text("How to read this page").click()
    explanation = page.locator("details", has_text="How to read this page")
    expect(explanation.locator(".katex").first).to_be_visible()
    expect(explanation.locator("li").first).to_be_visible()
    assert not page.locator(".katex-error").count()
