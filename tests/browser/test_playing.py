"""Replays and sweeps."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import chart, go_to, held, picture, settle, watch_for_blanks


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


def play_by_hand(page, url):
    """Open a view with a player. It gives a function that plays so many frames, and plays on."""
    # The player's timer, and no other, ticks only when the test says so.
    page.add_init_script(
        """const usual = setInterval;
        window.setInterval = (tick, ...rest) => {
          if (!new Error().stack.includes("player.js")) return usual(tick, ...rest);
          window.tick = tick;
          return -1;
        };"""
    )
    page.goto(url)

    def play(n_frames):
        expect(caption(page)).not_to_be_empty()
        settle(page)
        page.get_by_role("button", name="Play", exact=True).click()
        for _ in range(n_frames):
            page.evaluate("tick()")
        settle(page, playing=True)
        expect(page.get_by_role("button", name="Pause")).to_be_visible()

    return play


@pytest.mark.parametrize(
    ("path", "slider", "other", "paused"),
    [
        ("/?view=sweep&lambda1=1", "lambda1", "λ2", "1.2"),
        ("/covariance?fetr_view=sweep&fetr_sweep=eta", "eta", "FETR's ρ", "2"),
    ],
)
def test_a_sweep_keeps_where_it_paused_and_never_a_value_that_it_was_passing(
    page, address, path, slider, other, paused
):
    play = play_by_hand(page, f"{address}{path}&data=voters")
    setting, title = page.locator(f".st-key-{slider} input"), page.locator("h1").text_content()
    gain = page.locator(".mtlcore-notice").first

    def choose(*names):
        for name in names:
            page.get_by_role("radio", name=name, exact=True).click()
            settle(page)

    play(1)
    # In the address at once, since a reload may come before the server's answer.
    pause = page.get_by_role("button", name="Pause")
    assert f"{slider}={paused}" in pause.evaluate("button => (button.click(), location.search)")
    expect(setting).to_have_attribute("aria-valuetext", paused)
    at_pause = caption(page).text_content()
    for leave_and_return in [
        lambda: choose("Explore", "Sweep"),
        lambda: choose(other, at_pause.partition(" = ")[0]),
        lambda: [go_to(page, each) for each in ("Learn", title)],
        page.reload,
    ]:
        play(2)
        expect(setting).to_have_attribute("aria-valuetext", paused)
        # It is about the setting, and not about the picture.
        expect(gain).to_have_css("opacity", "0.55")
        leave_and_return()
        expect(page.get_by_role("button", name="Play", exact=True)).to_be_visible()
        expect(caption(page)).to_have_text(at_pause)
        expect(setting).to_have_attribute("aria-valuetext", paused)
        expect(gain).to_have_css("opacity", "1")


@pytest.mark.parametrize("path", ["/?view=replay", "/covariance?fetr_view=replay", "/?view=sweep"])
def test_a_link_copied_during_play_shows_that_frame_and_changes_no_setting(page, address, path):
    play_by_hand(page, f"{address}{path}&data=voters")(2)
    seen, before = caption(page).text_content(), page.url
    page.get_by_role("button", name="Copy link").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    page.evaluate("tick()")
    settle(page, playing=True)
    assert page.url == before
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    assert caption(page).text_content() == seen
