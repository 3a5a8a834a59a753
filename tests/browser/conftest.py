import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from functools import partial
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect, sync_playwright

from mtlcore.ui.navigation import GROUPS

QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PATIENCE_MS = 90_000


def find_chromium():
    names = [os.environ.get("MTLCORE_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    return next(filter(None, map(shutil.which, names)), None)


def mtlcore_command():
    installed = os.environ.get("MTLCORE_COMMAND")
    return [installed] if installed else [sys.executable, "-m", "mtlcore"]


def dashboard(folder, *flags, prefix=""):
    """Start the dashboard from another folder, and give its address."""
    return serving([*mtlcore_command(), "app", *flags, "--no-browser"], "--port", folder, prefix)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(command, port_flag, folder, prefix=""):
    port = free_port()
    address = f"http://127.0.0.1:{port}{prefix}"
    health = partial(urllib.request.urlopen, f"{address}/_stcore/health")
    with running([*command, f"{port_flag}={port}"], folder, health):
        yield address


@contextmanager
def running(command, folder, connect):
    """Run a server, and enter the block once `connect` succeeds."""
    server = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    try:
        for _ in range(600):
            assert server.poll() is None, "The server ended as it started."
            with suppress(OSError), connect():
                break
            time.sleep(0.1)
        yield
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture(scope="session")
def browser(require):
    path = require(find_chromium(), "Needs Chromium on PATH, or its path in MTLCORE_CHROMIUM.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET_FLAGS)


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    with dashboard(tmp_path_factory.mktemp("elsewhere")) as address:
        yield address


@pytest.fixture
def page(browser):
    with watched_page(browser, "127.0.0.1") as page:
        yield page


@contextmanager
def watched_page(browser, host, **options):
    """A page that fails its test on a script error, or on a request to any other host."""
    options = {"viewport": {"width": 1280, "height": 720}} | options
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options)
    context.set_default_timeout(PATIENCE_MS)
    page, urls, errors = context.new_page(), [], []
    page.on("request", lambda request: urls.append(request.url))
    page.on("websocket", lambda websocket: urls.append(websocket.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert {urlparse(url).hostname for url in urls} - {None} == {host}
    assert not errors


def chart(page, key):
    return page.locator(f".st-key-chart_{key} .mtlcore-chart[data-drawn]")


def chart_data(page, key):
    return chart(page, key).evaluate("plot => JSON.stringify(plot.data)")


def picture(page, key):
    """The chart's pixels, whether Plotly drew them or the canvas."""
    return page.screenshot(clip=chart(page, key).bounding_box())


def watch_for_blanks(page, key):
    """At every frame, a heatmap must be visible: Plotly's, or paint where Plotly's would be."""
    chart(page, key).evaluate(
        """plot => {
          Object.assign(window, { wentBlank: false, looks: 0 });
          const look = () => {
            if (!plot.isConnected) return (window.wentBlank = true);
            const image = plot.querySelector(".heatmaplayer image");
            const { xaxis, yaxis } = plot._fullLayout;
            const [x, y] = [xaxis._offset + xaxis.l2p(1), yaxis._offset + yaxis.l2p(0)];
            const canvas = plot.querySelector(":scope > canvas")?.getContext("2d");
            const isShown = image && getComputedStyle(image).visibility === "visible";
            const isPainted = canvas?.getImageData(x, y, 1, 1).data[3];
            window.wentBlank ||= !(isShown || isPainted);
            window.looks++;
            requestAnimationFrame(look);
          };
          look();
        }"""
    )


def wait_until(page, look):
    """What `look` gives, once that is true. Playwright hands over events only while it waits."""
    deadline = time.monotonic() + PATIENCE_MS / 1000
    while not (found := look()):
        assert time.monotonic() < deadline, "It never happened."
        page.wait_for_timeout(50)
    return found


def settle(page, *, playing=False):
    """Wait until the page has run, no job is left, and Plotly has drawn what was painted."""
    # For a while, since a chart learns of its new data a moment after the run has ended.
    page.wait_for_function(
        """still => {
          const isBusy = !document.querySelector("[data-test-script-state=notRunning]")
            || document.querySelector("[class*=st-key-job_]")
            || (!still.playing && document.querySelector(".mtlcore-chart[aria-busy=true]"));
          if (isBusy || !still.since) still.since = performance.now();
          return performance.now() - still.since > 300;
        }""",
        # Plotly draws nothing while a figure plays.
        arg={"playing": playing},
    )


@contextmanager
def changing(page, key):
    """Wait, after the block, until the chart shows other data."""
    before = chart_data(page, key)
    yield
    page.wait_for_function(
        "([plot, before]) => JSON.stringify(plot.data) !== before",
        arg=[chart(page, key).element_handle(), before],
    )
    settle(page)


def nudge(page, key, direction="ArrowRight"):
    page.locator(f".st-key-{key} input[type=range]").press(direction)


def ready(page, key):
    """Wait until the browser has every step of a slider."""
    page.locator(f".st-key-{key}").hover()
    page.locator(f".st-key-{key}[data-ready=all]").wait_for()


@contextmanager
def held(page, key):
    """Hold a slider down. It gives a function that drags it to a step, counted from 0."""
    slider = page.locator(f".st-key-{key}")
    field = slider.locator("input[type=range]")
    slider.scroll_into_view_if_needed()
    last, track = int(field.get_attribute("max")), slider.locator("[data-orientation]").last
    box = track.bounding_box()

    def drag_to(step):
        page.mouse.move(box["x"] + box["width"] * step / last, box["y"] + box["height"] / 2)
        expect(field).to_have_value(str(step))

    drag_to(int(field.input_value()))
    page.mouse.down()
    yield drag_to
    page.mouse.up()


def put_into(page, role, column):
    """Add a column to a role's box. Scrolling would close its list, so that comes first."""
    field = page.locator(f"[class*=st-key-role_{role}] input")
    field.evaluate("field => field.scrollIntoView({ block: 'center' })")
    settle(page)
    field.fill(column)
    page.get_by_role("option", name=column, exact=True).click()
    page.keyboard.press("Escape")
    settle(page)


def open_link(page, title):
    """Choose a page in the navigation, without waiting for it."""
    if page.viewport_size["width"] < 768:
        page.get_by_test_id("stExpandSidebarButton").click()
        page.get_by_test_id("stSidebarNav").get_by_role("link", name=title, exact=True).click()
        expect(page.get_by_test_id("stExpandSidebarButton")).to_be_visible()
        return
    navigation = page.get_by_test_id("stTopNav")
    if group := next(group for group, names in GROUPS.items() if title.lower() in names):
        navigation.get_by_role("button", name=group).click()
        page.get_by_role("menuitem", name=title, exact=True).click()
    else:
        navigation.get_by_role("link", name=title, exact=True).click()


def go_to(page, title):
    open_link(page, title)
    page.wait_for_function("title => document.title.startsWith(title)", arg=title)
    settle(page)
