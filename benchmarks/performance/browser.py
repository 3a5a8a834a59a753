"""The dashboard's delays in Chromium, which shares the cores with the server."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.pages import table, targets
from benchmarks.performance.birds import N_TARGETS, birds_file
from benchmarks.performance.scale import sun_like
from benchmarks.performance.timing import EARLIER, duration, earlier_checkout
from mtlcore import make_tasks
from mtlcore.ui.controls import CONTROLS
from tests.browser.conftest import (
    QUIET_FLAGS,
    chart,
    dashboard,
    find_chromium,
    go_to,
    held,
    nudge,
    serving,
    settle,
)

PAGES = {"FSIC": ("/", "lambda1", "fsic"), "FETR": ("/covariance", "fetr_rho", "task_matrix")}

# From the event to the end of the frame in which the chart has changed.
_TIME_THE_REPAINT = """(plot, type) => {
  window.repaint = new Promise((resolve) => {
    addEventListener(type, ({ timeStamp }) => {
      const observer = new MutationObserver(() => {
        observer.disconnect();
        const done = () => resolve((performance.now() - timeStamp) / 1000);
        requestAnimationFrame(() => setTimeout(done));
      });
      observer.observe(plot, { attributeFilter: ["data-painted"] });
    }, { once: true, capture: true });
  });
}"""


_NOTHING_AHEAD = """{
  const send = fetch;
  window.fetch = (url, ...rest) =>
    /mtlcore-frames(?!.*held)/.test(url) ? new Promise(() => {}) : send(url, ...rest);
}"""


@contextmanager
def chromium_page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(300_000)
        yield page


def _wait_for(page: Page, selector: str) -> None:
    """At every frame. A locator looks ever more seldom, in the end twice a second."""
    page.wait_for_function("selector => document.querySelector(selector)", arg=selector)


def _repaint(page: Page, slider: str, key: str, direction: str) -> float:
    chart(page, key).evaluate(_TIME_THE_REPAINT, "keydown")
    nudge(page, slider, direction)
    delay = page.evaluate("window.repaint")
    settle(page)
    page.wait_for_timeout(300)
    return delay


def _delays(page: Page, url: str, slider: str, key: str, moves: int) -> tuple[float, float, float]:
    """Seconds to the first chart, and the median to repaint at new and at known values.

    Nothing is computed ahead, so that every new value is one.
    """
    page.add_init_script(_NOTHING_AHEAD)
    started = perf_counter()
    page.goto(url)
    _wait_for(page, f".st-key-chart_{key} [data-drawn]")
    first = perf_counter() - started
    settle(page)
    page.wait_for_timeout(1000)
    new, known = (
        [_repaint(page, slider, key, way) for _ in range(moves)]
        for way in ("ArrowLeft", "ArrowRight")
    )
    return first, np.median(new), np.median(known)


def _until_all_ready(page: Page, url: str, slider: str, key: str) -> float:
    page.goto(url)
    _wait_for(page, f".st-key-chart_{key} [data-drawn]")
    started = perf_counter()
    page.locator(f".st-key-{slider}").hover()
    _wait_for(page, f".st-key-{slider}[data-ready=all]")
    return perf_counter() - started


def _drag(page: Page, url: str, slider: str, key: str) -> tuple[float, float, float]:
    """Seconds until all steps are ready, and the median and the longest repaint."""
    all_ready, delays = _until_all_ready(page, url, slider, key), []
    settle(page)
    with held(page, slider) as drag_to:
        for step in range(len(CONTROLS[slider].options)):
            chart(page, key).evaluate(_TIME_THE_REPAINT, "pointermove")
            drag_to(step)
            delays.append(page.evaluate("window.repaint"))
    return all_ready, np.median(delays), max(delays)


def held_sliders() -> str:
    found, pages = {}, PAGES | {"Clusters": ("/clusters", "lambda1", "embedding")}
    servers = {
        (): {data: f"data={data}&" for data in ("foods", "flights", "school")},
        (birds_file(), f"--targets=-{N_TARGETS}"): {"birds": ""},
    }
    with TemporaryDirectory() as folder, earlier_checkout() as earlier, chromium_page() as page:
        for flags, queries in servers.items():
            with dashboard(folder, *flags) as address:
                for data, (name, (path, *keys)) in product(queries, pages.items()):
                    # Another seed, so that no page finds the steps that an earlier one computed.
                    url = f"{address}{path}?{queries[data]}seed={int(name == 'Clusters')}"
                    found[data, name] = _drag(page, url, *keys)
        with dashboard(earlier) as address:
            before = _until_all_ready(page, f"{address}/?data=school", *PAGES["FSIC"][1:])
    rows = [(*case, *times) for case, times in found.items()]
    slowest = max(row[3] for row in rows if row[0] != "birds")
    on_foods, on_school = found["foods", "FSIC"][0], found["school", "FSIC"][0]

    def at_most(target: str, ours: float, other: float, most: float) -> tuple[str, str, bool]:
        measured = f"{ours / other:.2f}×: {duration(ours)} against {duration(other)}"
        return target, measured, ours <= most * other

    met = targets(
        (
            "Repaint within 50 ms, up to 139 tasks",
            f"{duration(slowest)} at most, as a median",
            slowest <= 0.05,
        ),
        *(
            at_most(
                f"{name}: repaint on Birds' {N_TARGETS} tasks within 1.5× that on foods",
                found["birds", name][1],
                found["foods", name][1],
                1.5,
            )
            for name in ("FSIC", "Clusters")
        ),
        ("All steps of λ1 ready on foods in about 3 s", duration(on_foods), on_foods <= 3.3),
        at_most(
            f"FSIC: all steps of λ1 ready on School in a quarter of the time at commit {EARLIER}",
            on_school,
            before,
            0.25,
        ),
    )
    header = ["Data", "Page", "All steps ready", "Repaint, median", "Repaint, longest"]
    return f"""
## A held slider

{met}
λ1, or FETR's ρ, is dragged through all its steps. A repaint runs from the mouse's move to the end
of the frame that shows it, while the other sliders' steps are still being computed. Steps are
timed from the first chart, and nearest first; the last, where the tasks collapse, take longest.

{table(header, [(*row[:2], *map(duration, row[2:])) for row in rows])}"""


def sliders() -> str:
    rows = []
    with TemporaryDirectory() as folder, dashboard(folder) as address, chromium_page() as page:
        for data in ("foods", "flights", "voters", "pubfig", "rf1", "school"):
            for method, (path, slider, key) in PAGES.items():
                _, new, known = _delays(page, f"{address}{path}?data={data}", slider, key, 5)
                rows.append((data, method, duration(new), duration(known)))
    return f"""
## A value that was not computed ahead

The median of five key presses, from the defaults downwards, until the main chart is painted. Here
computing ahead is turned off. A known value is one that has been visited before.

{table(["Data", "Page", "New value", "Known value"], rows)}"""


@contextmanager
def _six_others(page: Page, url: str, seeds: Iterator[int]):
    others = [page.context.browser.new_page() for _ in range(6)]
    # Each with a seed of their own, or they would all wait for one result.
    for other in others:
        other.goto(f"{url}seed={next(seeds)}")
        if "/compare" in url:
            other.get_by_role("button", name="Compare").click()
        other.get_by_role("button", name="Cancel").wait_for()
    yield
    for other in others:
        other.get_by_role("button", name="Cancel").click()
        other.get_by_role("button", name="Cancel").wait_for(state="detached")
        other.close()


def beside_comparisons() -> str:
    path, slider, key = PAGES["FSIC"]
    works, seeds = {"Comparisons": "/compare?repeats=20&", "Exports": "/export?"}, count()
    alone, busy = [], {work: [] for work in works}
    with TemporaryDirectory() as folder, dashboard(folder) as address, chromium_page() as page:

        def delay() -> float:
            return _delays(page, f"{address}{path}?seed={next(seeds)}", slider, key, 8)[1]

        # One round's ratio varies by more than its distance from the target.
        for _ in range(5):
            alone.append(delay())
            for work, query in works.items():
                with _six_others(page, address + query, seeds):
                    busy[work].append(delay())
    rows = []
    for work, delays in busy.items():
        least, ratio, most = np.quantile(np.divide(delays, alone), (0, 0.5, 1))
        measured = f"{ratio:.2f}× ({least:.2f} to {most:.2f})"
        rows.append((f"{work}: at most 1.5×", measured, ratio <= 1.5))
    return f"""
## A slider beside six others' jobs

A new value of λ1 on foods, as above, while six other visitors each have a job running or waiting.
Their six tabs share the same cores. The ratios are the median and the range of five rounds, each
with its own delay alone ({duration(np.median(alone))} as a median).

{targets(*rows)}
An export gives way to a page only between its steps. One step, such as a task's trees, can outlast
the slider's whole delay, so two exports take their share of two cores."""


def large_pages() -> str:
    rows = []
    with TemporaryDirectory() as folder, chromium_page() as page:
        sun_like().to_parquet(Path(folder, "sun.parquet"))
        cases = {
            "500 tasks, 15 features": ((), "?data=generated&gen_tasks=500"),
            "10 tasks, 4,096 features, 200 training labels each": (("sun.parquet",), ""),
        }
        for title, (flags, query) in cases.items():
            with dashboard(folder, *flags) as address:
                for method, (path, slider, key) in PAGES.items():
                    rows.append(
                        (
                            title,
                            method,
                            *map(duration, _delays(page, address + path + query, slider, key, 3)),
                        )
                    )
    return f"""
## The pages at their limits

{table(["Data", "Page", "First chart", "Slider, new value", "Slider, known value"], rows)}"""


def launch() -> str:
    one_chart = (
        "import numpy, plotly.graph_objects as go, streamlit\n"
        "streamlit.plotly_chart(go.Figure(go.Heatmap(z=numpy.eye(14))))\n"
    )
    flags = "--server.headless=true --server.address=127.0.0.1 --browser.gatherUsageStats=false"
    plain = [sys.executable, "-m", "streamlit", "run", "plain.py", *flags.split()]
    times = [[], []]
    with TemporaryDirectory() as folder, chromium_page() as page:
        Path(folder, "plain.py").write_text(one_chart)
        for _ in range(5):
            for taken, server in zip(
                times, (dashboard(folder), serving(plain, "--server.port", folder)), strict=True
            ):
                page.goto("about:blank")
                started = perf_counter()
                with server as address:
                    page.goto(address)
                    _wait_for(page, "[data-testid=stMain] .heatmaplayer image")
                    taken.append(perf_counter() - started)
    ours, theirs = np.median(times, axis=1)
    measured = f"{ours / theirs:.2f}×: {duration(ours)} against {duration(theirs)}"
    return f"""
## Launch

From the command to the first chart, as the median of five launches.

{targets(("At most 1.4× a one-chart Streamlit app", measured, ours <= 1.4 * theirs))}"""


def server_memory() -> str:
    rows, rng = [], np.random.default_rng(0)
    with TemporaryDirectory() as folder, dashboard(folder) as address, chromium_page() as page:
        server = next(each for each in psutil.Process().children() if "mtlcore" in each.cmdline())

        def note(when: str) -> None:
            rows.append((when, f"{server.memory_info().rss / 1e6:.0f} MB"))

        page.goto(address)
        chart(page, "fsic").wait_for()
        note("The first page")
        for move in range(1, 201):
            # Ten steps of λ1 to and fro, with λ2 or ρ moved at each turn, so that all are new.
            turn, step = divmod(move, 10)
            slider = "lambda1" if step else "admm_rho" if turn % 6 == 0 else "lambda2"
            forwards = turn % 2 if step else slider == "admm_rho" or turn // 6 % 2 == 0
            nudge(page, slider, "ArrowRight" if forwards else "ArrowLeft")
            settle(page)
            if move % 50 == 0:
                note(f"{move} slider moves")
        for number in range(1, 21):
            path = Path(folder, f"upload{number}.csv")
            made = make_tasks(n_rows=20_000, random_state=int(rng.integers(1e6)))[0].table
            made.rename(columns=lambda name: name.replace("t", "y")).round(5).to_csv(
                path, index=False
            )
            go_to(page, "Data")
            page.get_by_role("tab", name="Upload").click()
            page.locator(".st-key-file input").set_input_files(path)
            page.get_by_text(f"{path.name}: 20,000 rows").wait_for()
            go_to(page, "Dependence")
            if number % 5 == 0:
                note(f"{number} uploads of {path.stat().st_size / 1e6:.0f} MB, each fitted")
    return f"""
## The server's memory

One visitor, on foods and then on uploads. The shared cache holds at most 256 MB of results that
were asked for and 64 MB computed ahead, and a visitor's own is emptied at each upload.

{table(["After", "Resident memory"], rows)}"""
