"""Remake the images in `docs/images` from the running product: `python -m docs.make_images`."""

import io
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Page, sync_playwright

from benchmarks.performance.birds import N_TARGETS, birds_file
from tests.browser.conftest import (
    QUIET_FLAGS,
    chart,
    dashboard,
    find_chromium,
    held,
    ready,
    settle,
)
from tests.recipes import ROOT, recipes, run_examples

IMAGES = Path(__file__).parent / "images"
VIEWS = {
    "dependence": "/",
    "sweep": "/?view=sweep",
    "clusters": "/clusters",
    "covariance": "/covariance",
    "groups": "/groups?data=flights",
    "measuring": "/measuring",
    "lesson": "/learn?lesson=clusters",
}
DRAGS = {"lambda1": range(8, 17), "lambda2": range(4, 12)}


def show(page: Page, url: str) -> None:
    page.goto(url)
    page.locator(".mtlcore-chart[data-drawn]").first.wait_for()
    settle(page)
    page.wait_for_timeout(1000)


def sliders_at_work(page: Page, address: str) -> None:
    show(page, address)
    frames = []
    for slider, steps in DRAGS.items():
        ready(page, slider)
        with held(page, slider) as drag_to:
            for step in steps:
                drag_to(step)
                picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
                frames.append(picture.resize((960, 540), Image.Resampling.LANCZOS))
        settle(page)
    durations = [1200, *[300] * (len(frames) - 2), 1500]
    frames[0].save(
        IMAGES / "sliders.gif", save_all=True, append_images=frames[1:], duration=durations, loop=0
    )


def recipe_pictures(page: Page) -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        shutil.copytree(ROOT / "sample_data", "sample_data")
        for name, text in recipes().items():
            (figure,) = run_examples(text)[1]
            figure.write_html("figure.html", auto_play=False, default_width="1000px")
            page.goto(Path("figure.html").resolve().as_uri())
            page.locator(".js-plotly-plot").screenshot(path=IMAGES / f"recipe-{name}.png")


def map_of_birds(page: Page) -> None:
    """It needs the papers' data sets, in the folder that `MTLCORE_DATA` names."""
    with dashboard(IMAGES, birds_file(), f"--targets=-{N_TARGETS}") as address:
        show(page, f"{address}/clusters")
        chart(page, "embedding").screenshot(path=IMAGES / "birds.png")


def main() -> None:
    with dashboard(IMAGES) as address, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=QUIET_FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(300_000)
        for name, path in VIEWS.items():
            show(page, address + path)
            page.screenshot(path=IMAGES / f"{name}.png")
        show(page, address)
        chart(page, "pairs").screenshot(path=IMAGES / "pairs.png")
        sliders_at_work(page, address)

        page.goto(f"{address}/compare")
        page.get_by_role("button", name="Compare").click()
        page.mouse.move(0, 0)
        chart(page, "task_gains").wait_for()
        settle(page)
        page.screenshot(path=IMAGES / "compare.png")

        page.goto(f"{address}/export")
        chart(page, "observed").wait_for()
        settle(page)
        page.screenshot(path=IMAGES / "export.png")
        recipe_pictures(page)
        map_of_birds(browser.new_page(viewport={"width": 1400, "height": 1000}))


if __name__ == "__main__":
    main()
