"""Twenty visitors at once, speaking the dashboard's own protocol on 127.0.0.1."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.parse import parse_qsl
from urllib.request import urlopen

import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks.pages import table, targets
from benchmarks.performance.timing import duration
from mtlcore.lessons import LESSONS
from mtlcore.ui.controls import CONTROLS
from mtlcore.ui.streamlit_internals import BackMsg, ForwardMsg
from tests.browser.conftest import dashboard

N_VISITORS, N_MOVES, N_CLASSES = 20, 10, 8


def _run_once(socket, message: BackMsg) -> tuple[list, float, float]:
    """The run's elements, and the seconds until its first chart and until its end."""
    started, elements, first_chart = time.perf_counter(), [], np.nan
    socket.send(message.SerializeToString())
    while True:
        reply = ForwardMsg.FromString(socket.recv(timeout=120))
        if reply.HasField("script_finished"):
            if reply.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                break
            elements.clear()
        if reply.delta.HasField("new_element"):
            elements.append(element := reply.delta.new_element)
            if np.isnan(first_chart) and "chart" in element.bidi_component.component_name:
                first_chart = time.perf_counter() - started
    return elements, first_chart, time.perf_counter() - started


def _fetch_ahead(address: str, live: dict, slider: str, seconds: float, fetched: set) -> int:
    """Spend a pause as a browser does, on the steps that it lacks. Returns the failures."""
    ends, failures = time.perf_counter() + seconds, 0
    for key, track in sorted(live["tracks"].items(), key=lambda each: each[0] != slider):
        for step in sorted(range(track["count"]), key=lambda each: abs(each - track["step"])):
            if (track["name"], step) in fetched or (left := ends - time.perf_counter()) <= 0:
                continue
            try:
                with urlopen(f"{address}/{live['source']}/{key}/{step}", timeout=left) as answer:
                    failures += "charts" not in json.load(answer)[0][1]
                fetched.add((track["name"], step))
            except HTTPError:
                failures += 1
            except TimeoutError:
                pass
    time.sleep(max(ends - time.perf_counter(), 0))
    return failures


def visit(address: str, number: int, n_moves: int = N_MOVES, pause: float = 2) -> dict:
    """Open a page and move a slider, checking after each run that the state is our own."""
    rng, on_learn = random.Random(number), number % 2 == 1
    lesson = list(LESSONS.values())[number // 2 % len(LESSONS)]
    key = (
        next(k.key for k in lesson.knobs if CONTROLS[k.key].kind == "slider")
        if on_learn
        else "lambda1"
    )
    control = CONTROLS[key]
    # The generator's seed changes nothing on these pages, so it can serve as a name tag.
    own = {"gen_seed": str(number + 1), **({"lesson": lesson.slug} if on_learn else {})}
    message = BackMsg()
    message.rerun_script.page_name = "learn" if on_learn else ""
    message.rerun_script.query_string = "&".join(map("=".join, own.items()))
    record = {
        "page": "Learn" if on_learn else "Dependence",
        "delays": [],
        "errors": 0,
        "mix_ups": 0,
    }
    value, fetched = control.default, set()
    with connect(
        address.replace("http", "ws") + "/_stcore/stream", max_size=None, proxy=None
    ) as socket:
        for _ in range(n_moves + 1):
            elements, first_chart, _ = _run_once(socket, message)
            record["delays"].append(first_chart)
            failed = any(e.HasField("exception") or 'role="alert"' in e.html.body for e in elements)
            record["errors"] += failed or bool(np.isnan(first_chart))
            link = next(
                e.bidi_component.json for e in elements if "link" in e.bidi_component.component_name
            )
            expected = own | {key: control.words(value)}
            changed = {
                k: v for k, v in expected.items() if CONTROLS[k].parse(v) != CONTROLS[k].default
            }
            record["mix_ups"] += dict(parse_qsl(json.loads(link)["changed"])) != changed

            value = rng.choice([option for option in control.options if on_learn or option <= 1])
            del message.rerun_script.widget_states.widgets[:]
            widget = message.rerun_script.widget_states.widgets.add()
            widget.id = next(e.slider.id for e in elements if e.slider.id.endswith(f"-{key}"))
            widget.string_array_value.data.append(control.words(value))
            live = next(
                e.bidi_component.json for e in elements if "live" in e.bidi_component.component_name
            )
            seconds = rng.uniform(0.5, 1.5) * pause
            record["errors"] += _fetch_ahead(address, json.loads(live), key, seconds, fetched)
    return record


def twenty_visitors() -> str:
    with (
        TemporaryDirectory() as folder,
        dashboard(folder) as address,
        ThreadPoolExecutor(N_VISITORS) as pool,
    ):
        server = next(each for each in psutil.Process().children() if "mtlcore" in each.cmdline())
        classes, memory = [], []
        for _ in range(N_CLASSES):
            classes.append(list(pool.map(lambda number: visit(address, number), range(N_VISITORS))))
            memory.append(server.memory_info().rss / 1e6)
    records = classes[0]
    rows = []
    for page in ("Dependence", "Learn"):
        own = [record for record in records if record["page"] == page]
        delays = np.array([record["delays"] for record in own])
        figures = np.median(delays[:, 0]), *np.quantile(delays[:, 1:], [0.5, 0.95, 1])
        counts = (
            sum(each[name] for each in chain(*classes) if each["page"] == page)
            for name in ("errors", "mix_ups")
        )
        rows.append((page, len(own), *map(duration, figures), *counts))
    header = [
        "Page",
        "Visitors",
        "Opening, median",
        "A move, median",
        "95th percentile",
        "Longest",
        "Errors",
        "Runs with another's state",
    ]
    # The first classes fill the cache, and Streamlit keeps a closed session for two minutes.
    third, last = memory[2], memory[-1]
    met = targets(
        (
            "Level memory: the last class ends at most 2% above the third",
            f"{last / third - 1:+.1%}: {last:.0f} against {third:.0f} MB",
            last <= 1.02 * third,
        )
    )
    return f"""
## Twenty visitors

{met}
All arrive at once on a cold server, and each moves a slider {N_MOVES} times, every 1 to 3 s.
They are WebSocket clients without a browser, so a delay ends when the first chart's data arrives.
Between moves they fetch steps ahead, as a browser does. {N_CLASSES} such classes follow each other:
the delays are the first's, and the errors are counted over all. The server's memory after each is
{", ".join(f"{each:.0f}" for each in memory)} MB.

{table(header, rows)}"""
