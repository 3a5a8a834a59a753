"""The pages under a finger, on a screen 390 pixels wide."""

import itertools
import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import chart, go_to, picture, settle, wait_until, watched_page

RANGES = """plot => JSON.stringify(Object.entries(plot._fullLayout)
  .filter(([name]) => /^[xy]axis/.test(name)).map(([, axis]) => axis.range))"""


@pytest.fixture
def phone(browser):
    screen = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}
    with watched_page(browser, "127.0.0.1", **screen) as page:
        yield page


def middle(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@contextmanager
def dragged(page, start, across, down):
    """Move a finger so far, and lift it after the block."""
    session = page.context.new_cdp_session(page)
    for step in range(11):
        point = {"x": start[0] + across * step / 10, "y": start[1] + down * step / 10}
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    yield
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def open_chart(page, url, key):
    page.goto(url)
    chart(page, key).wait_for()
    settle(page)
    return chart(page, key)


@pytest.mark.parametrize(
    ("path", "key"), [("/", "fsic"), ("/clusters", "embedding"), ("/covariance", "task_matrix")]
)
def test_a_swipe_on_a_picture_scrolls_the_page_and_does_not_zoom(phone, address, path, key):
    plot, main = open_chart(phone, address + path, key), phone.get_by_test_id("stMain")
    panel = max(plot.locator(".nsewdrag").all(), key=lambda each: -each.bounding_box()["y"])
    panel.evaluate("panel => panel.scrollIntoView({ block: 'center' })")
    ranges, top = plot.evaluate(RANGES), main.evaluate("main => main.scrollTop")
    with dragged(phone, middle(panel), 30, -110):
        pass
    settle(phone)
    assert plot.evaluate(RANGES) == ranges
    assert main.evaluate("main => main.scrollTop") > top + 50


def test_a_tap_on_a_cell_still_opens_its_pair(phone, address):
    panels = open_chart(phone, address, "fsic").locator(".nsewdrag").all()
    panel = min(panels, key=lambda each: each.bounding_box()["y"])
    panel.evaluate("panel => panel.scrollIntoView({ block: 'center' })")
    x, y = middle(panel)
    phone.touchscreen.tap(x + 25, y - 50)
    expect(phone).to_have_url(re.compile("pair="))


@pytest.mark.parametrize(
    ("path", "key", "sliders"),
    [
        ("/", "fsic", ["lambda1", "lambda2", "admm_rho"]),
        ("/clusters", "embedding", ["lambda1", "lambda2", "admm_rho", "n_clusters"]),
        ("/covariance", "task_matrix", ["fetr_rho", "eta"]),
    ],
)
def test_the_sliders_stay_below_their_picture_which_follows(phone, address, path, key, sliders):
    plot = open_chart(phone, address + path, key)
    plot.evaluate("plot => plot.scrollIntoView({ block: 'start' })")
    page_box = phone.get_by_test_id("stMain").bounding_box()
    assert page_box["height"] > 550
    for name in sliders:
        slider = phone.locator(f".st-key-{name}")
        expect(slider).to_be_in_viewport(ratio=1)
        assert slider.bounding_box()["y"] >= page_box["y"] + page_box["height"]
    expect(phone.get_by_text("More settings")).to_be_hidden()

    before, field = picture(phone, key), phone.locator(f".st-key-{sliders[0]} input")
    with dragged(phone, middle(field), 60, 0):
        expect(phone.locator("[data-reading=gain] .mtlcore-held")).to_contain_text("On the valid")
        expect(plot).not_to_have_class(re.compile("mtlcore-pending"))
        wait_until(phone, lambda: picture(phone, key) != before)
        assert sliders[0] not in phone.url
    expect(phone).to_have_url(re.compile(f"{sliders[0]}="))


def test_a_labelled_button_leads_to_the_pages_and_the_settings(phone, address):
    open_chart(phone, address, "fsic")
    button = phone.get_by_test_id("stExpandSidebarButton")
    label = button.evaluate("button => getComputedStyle(button, '::after').content")
    assert label == '"Pages and settings"'
    for part in (button, phone.get_by_test_id("stHeaderLogo")):
        expect(part).to_be_in_viewport(ratio=1)
    button.tap()
    links = phone.get_by_test_id("stSidebarNavLink")
    expect(links).to_have_count(10)
    for part in (*links.all(), phone.locator(".st-key-data"), phone.locator(".st-key-lambda1")):
        expect(part).to_be_in_viewport(ratio=1)
    phone.get_by_role("button", name="Collapse sidebar").tap()
    go_to(phone, "Data")
    expect(phone.locator(".st-key-file")).to_be_in_viewport(ratio=1)


def test_the_numbers_on_tunes_map_can_be_read(phone, address):
    open_chart(phone, f"{address}/?data=voters", "fsic")
    phone.get_by_test_id("stExpandSidebarButton").tap()
    phone.get_by_role("button", name="Tune").tap()
    expect(chart(phone, "tuning")).to_contain_text("★")
    settle(phone)
    labels = (
        chart(phone, "tuning")
        .locator(".heatmap-label text")
        .evaluate_all(
            """texts => texts.map((text) =>
          [parseFloat(getComputedStyle(text).fontSize), text.getBoundingClientRect().toJSON()])"""
        )
    )
    assert len(labels) == 54 and min(size for size, _ in labels) >= 11
    for (_, a), (_, b) in itertools.combinations(labels, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert min(across, min(a["bottom"], b["bottom"]) - max(a["top"], b["top"])) < 1
