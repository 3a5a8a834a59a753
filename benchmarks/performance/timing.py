"""Timing, and running a function in a fresh process to see its memory."""

import multiprocessing
import re
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
# What the targets for many tasks are measured against.
EARLIER = "5478b1b"


@contextmanager
def earlier_checkout() -> Iterator[str]:
    """A folder with that commit's files. A Python that starts in it imports its mtlcore."""
    archive = subprocess.check_output(["git", "archive", EARLIER], cwd=ROOT)
    with TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        yield folder


def seconds(work: Callable[[], object], repeats: int = 5) -> float:
    """The median of several runs."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        work()
        times.append(perf_counter() - started)
    return float(np.median(times))


def duration(value: float) -> str:
    return f"{1000 * value:.3g} ms" if value < 0.9995 else f"{value:.3g} s"


def in_fresh_process(work: Callable[..., object], *arguments: object) -> tuple[object, float]:
    """The function's result, and the process's peak memory in GB, imports included."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def _with_peak(work: Callable[..., object], *arguments: object) -> tuple[object, float]:
    result = work(*arguments)
    # Linux only. `getrusage` would count the parent's memory from before the process was replaced.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return result, int(peak[1]) * 1024 / 1e9
