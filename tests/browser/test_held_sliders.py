"""Pictures follow a slider while the button is held."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from mtlcore.lessons import LESSONS
from tests.browser.conftest import chart, go_to, held, picture, ready, settle, wait_until

FSIC = {"lambda1": (2, 18), "lambda2": (0, 14)}
FETR = {"eta": (0, 8), "fetr_rho": (2, 12)}


@pytest.mark.parametrize(
    ("path", "sliders", "keys"),
    [
        ("/?data=voters", FSIC, ["fsic"]),
        ("/?data=voters", {"admm_rho": (0, 8)}, ["admm"]),
        ("/clusters?data=generated", FSIC, ["embedding"]),
        ("/clusters?data=generated&source=fetr", FETR, ["embedding"]),
        ("/clusters?data=generated", {"n_clusters": (1, 5)}, ["embedding"]),
        ("/clusters?data=generated", FSIC, ["tree"]),
        ("/covariance?data=voters", FETR, ["task_matrix", "feature_matrix"]),
    ],
)
def test_each_slider_changes_its_pictures_before_it_is_let_go(page, address, path, sliders, keys):
    page.goto(address + path)
    for slider, steps in sliders.items():
        ready(page, slider)
        settle(page)
        chart(page, keys[0]).scroll_into_view_if_needed()
        url, seen = page.url, [{picture(page, key)} for key in keys]
        with held(page, slider) as drag_to:
            start = int(page.locator(f".st-key-{slider} input").input_value())
            for step in steps:
                drag_to(step)
                for pictures, key in zip(seen, keys, strict=True):
                    pictures.add(picture(page, key))
            assert [len(each) for each in seen] == [3] * len(keys)
            assert page.url == url and not page.locator(".mtlcore-pending").count()
            drag_to(start)


@pytest.mark.parametrize("slug", LESSONS)
def test_a_lesson_follows_its_sliders(page, address, slug):
    page.goto(f"{address}/learn?lesson={slug}")
    knob = next(each for each in LESSONS[slug].knobs if each.kind == "slider")
    ready(page, knob.key)
    before = picture(page, f"{slug}_0")
    with held(page, knob.key) as drag_to:
        drag_to(0 if knob.options[0] != knob.default else len(knob.options) - 1)
        assert picture(page, f"{slug}_0") != before
        reading = page.locator(".mtlcore-held").text_content()
    expect(page.locator(".mtlcore-held")).to_have_count(0)
    expect(page.locator("[data-reading=reading]")).to_have_text(reading)


def blurred(png):
    image = Image.open(io.BytesIO(png)).convert("RGB")
    return np.asarray(image.reduce(6), dtype=float)


@pytest.mark.parametrize(
    ("path", "slider", "key"),
    [
        ("/", "lambda1", "fsic"),
        ("/clusters", "lambda1", "embedding"),
        ("/clusters", "lambda1", "tree"),
        ("/?data=flights&change=true", "lambda1", "fsic"),
        ("/covariance?matrix=covariance", "fetr_rho", "task_matrix"),
    ],
)
def test_the_held_picture_is_the_one_that_plotly_then_draws(page, address, path, slider, key):
    page.goto(address + path)
    ready(page, slider)
    settle(page)
    chart(page, key).scroll_into_view_if_needed()
    before = blurred(picture(page, key))
    with held(page, slider) as drag_to:
        drag_to(13 if slider == "lambda1" else 5)
        painted = blurred(picture(page, key))
        assert chart(page, key).locator("> canvas").count()
    page.wait_for_url(f"**{slider}=*")
    settle(page)
    chart(page, key).scroll_into_view_if_needed()
    drawn = blurred(picture(page, key))
    assert np.abs(painted - drawn).mean() < np.abs(before - drawn).mean() / 3


def test_a_step_that_is_not_ready_is_pending_and_leaving_ends_the_work(page, address):
    stalled, asked = [], []
    page.route("**/mtlcore-frames/**", lambda route: stalled.append(route))
    page.goto(f"{address}/?data=voters&seed=5")
    chart(page, "fsic").wait_for()
    settle(page)
    with held(page, "lambda1") as drag_to:
        drag_to(20)
        expect(chart(page, "fsic")).to_contain_class("mtlcore-pending")
        for route in wait_until(page, lambda: [r for r in stalled if "held" in r.request.url]):
            route.continue_()
        expect(chart(page, "fsic")).not_to_contain_class("mtlcore-pending")
        expect(page.locator("[data-reading=gain] .mtlcore-held")).to_contain_text("alidation")
    go_to(page, "Data")
    page.on("request", lambda request: asked.append(request.url))
    page.unroute("**/mtlcore-frames/**")
    page.wait_for_timeout(1500)
    assert not [url for url in asked if "mtlcore-frames" in url]


def test_steps_are_fetched_nearest_first(page, address):
    steps = []
    page.on("request", lambda request: steps.append(request.url.partition("/eta/")[2][:1]))
    page.goto(f"{address}/covariance?data=voters")
    ready(page, "eta")
    assert list(dict.fromkeys(filter(None, steps))) == list("6574839210")


def test_the_mark_on_the_colour_bar_follows_a_held_slider(page, address):
    page.goto(f"{address}/?data=voters")
    ready(page, "lambda1")
    settle(page)
    with held(page, "lambda1") as drag_to:
        drag_to(14)
        # The canvas paints the new mark in its place.
        expect(chart(page, "fsic").get_by_text("pushed")).to_be_hidden()
