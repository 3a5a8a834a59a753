"""Replays and sweeps."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import chart, held, picture, settle, watch_for_blanks


def caption(page):
    return page.locator(".mtlcore-player p")


@pytest.mark.parametrize(
    ("path", "key", "position"),
    [
        ("/?view=replay", "replay", "step"),
        ("/covariance?fetr_view=replay", "replay", "fetr_step"),
        ("/?view=sweep", "sweep", "lambda1"),
    ],
)
def test_play_never_goes_blank_and_the_link_finds_where_it_paused(
    page, address, path, key, position
):
    page.goto(address + path)
    chart(page, key).wait_for()
    settle(page)
    start = picture(page, key)
    watch_for_blanks(page, key)
    page.get_by_role("button", name="Play", exact=True).click()
    page.wait_for_function(
        "plot => plot.dataset.painted > 4", arg=chart(page, key).element_handle()
    )
    page.get_by_role("button", name="Pause").click()
    settle(page)
    paused = caption(page).text_content()
    page.wait_for_timeout(1000)
    assert caption(page).text_content() == paused
    assert picture(page, key) != start
    assert page.evaluate("window.looks") > 10 and not page.evaluate("window.wentBlank")

    expect(page).to_have_url(re.compile(f"[?&]{position}="))
    page.reload()
    expect(caption(page)).to_have_text(paused)


def test_a_sweep_that_plays_to_its_end_leaves_its_setting_as_it_was(page, address):
    page.goto(f"{address}/?view=sweep&data=voters&lambda1=1")
    chart(page, "sweep").wait_for()
    settle(page)
    page.get_by_role("button", name="Play", exact=True).click()
    page.wait_for_function(
        "caption => caption.textContent.startsWith('λ1 = 10')", arg=caption(page).element_handle()
    )
    page.get_by_role("button", name="Play", exact=True).wait_for()
    settle(page)
    expect(caption(page)).to_contain_text("λ1 = 1Validation")
    expect(page.locator(".st-key-lambda1 input")).to_have_attribute("aria-valuetext", "1")
    expect(page).to_have_url(re.compile("lambda1=1(\\.0)?(&|$)"))


def test_a_link_copied_before_the_server_hears_of_the_position_has_it(page, address):
    page.goto(f"{address}/covariance?fetr_view=replay&data=voters")
    chart(page, "replay").wait_for()
    settle(page)
    page.get_by_role("slider", name="Position").evaluate(
        """slider => {
          slider.value = 3;
          slider.oninput();
          slider.onchange();
          document.querySelector(".mtlcore-link").click();
        }"""
    )
    expect(page).to_have_url(re.compile("fetr_step=3"))
    assert "fetr_step=3" in page.evaluate("navigator.clipboard.readText()")
    page.get_by_role("slider", name="Position").press("ArrowLeft")
    expect(page).to_have_url(re.compile("fetr_step=2"))
    assert "fetr_step=3" in page.evaluate("navigator.clipboard.readText()")


def test_a_sweep_and_the_sidebar_move_each_other_without_waiting_for_the_server(page, address):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", lambda frame: sent.append(frame)))
    page.goto(f"{address}/?view=sweep&data=voters&test=true&measure=correlation")
    expect(caption(page)).to_contain_text("λ1 = 0.3Test gain")
    expect(chart(page, "sweep")).to_contain_text("r² after")
    settle(page)
    n_sent, seen = len(sent), {picture(page, "sweep")}
    with held(page, "lambda1") as drag_to:
        for step, value in [(2, "0.02"), (16, "1")]:
            drag_to(step)
            expect(caption(page)).to_contain_text(f"λ1 = {value}T")
            seen.add(picture(page, "sweep"))
        assert (len(seen), len(sent)) == (3, n_sent)
    settle(page)
    page.get_by_role("slider", name="Position").press("ArrowRight")
    expect(page.locator(".st-key-lambda1 input")).to_have_attribute("aria-valuetext", "1.2")
    expect(page).to_have_url(re.compile("lambda1=1.2"))


@pytest.mark.parametrize(
    ("view", "slider", "follows"),
    [("sweep", "lambda1", True), ("sweep", "lambda2", False), ("replay", "admm_rho", False)],
)
def test_what_a_held_slider_leaves_behind_is_faded(page, address, view, slider, follows):
    page.goto(f"{address}/?view={view}&data=voters")
    chart(page, view).wait_for()
    settle(page)
    gain, pending = page.locator(".mtlcore-notice").first, page.locator(".mtlcore-pending")
    with held(page, slider) as drag_to:
        drag_to(1)
        expect(gain).to_have_css("opacity", "0.55")
        expect(pending).to_have_count(0 if follows else 1)
    expect(gain).to_have_css("opacity", "1")
    expect(pending).to_have_count(0)
