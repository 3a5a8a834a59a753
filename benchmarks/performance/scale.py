"""Time and memory as the data grows."""

import tracemalloc
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.pages import table, targets
from benchmarks.performance.timing import duration, in_fresh_process, seconds
from mtlcore import FETR, FSICRefiner, compare, load_dataset, make_tasks, read_table, run_study


def _allocated(work) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def ten_times_the_rows() -> str:
    costs = {"Reading CSV": [], "`FSICRefiner.fit_transform`": [], "`FETR.fit`": []}
    for n_rows in (10_000, 100_000):
        dataset, _ = make_tasks(n_tasks=14, n_features=20, n_rows=n_rows)
        X, Y, content = dataset.X, dataset.Y, dataset.table.round(5).to_csv(index=False).encode()
        works = (
            lambda content=content: read_table(content),
            lambda Y=Y: FSICRefiner().fit_transform(Y),
            lambda X=X, Y=Y: FETR().fit(X, Y),
        )
        for measured, work in zip(costs.values(), works, strict=True):
            measured.append((seconds(work, 3), _allocated(work)))
    rows = [
        (
            name,
            duration(t0),
            f"{t1 / t0:.1f}×",
            f"{m0:.1f} MB",
            f"{m1 / m0:.1f}×",
            "yes" if t1 <= 20 * t0 and m1 <= 10 * m0 else "**no**",
        )
        for name, ((t0, m0), (t1, m1)) in costs.items()
    ]
    return f"""
## Ten times the rows

From 10,000 to 100,000 rows, with 20 features and 14 tasks. The target is at most 20× the time and
10× the memory. Memory is the peak that Python and NumPy allocate, without Arrow's own buffers.

{table(["Work", "Time", "Tenfold", "Memory", "Tenfold", "Met"], rows)}"""


def sun_like(n_tasks: int = 10) -> pd.DataFrame:
    """4,096 features, and about 200 training labels a task on its own rows."""
    dataset, _ = make_tasks(n_tasks=n_tasks, n_features=4096, n_rows=3000)
    hidden = np.random.default_rng(0).random(dataset.Y.shape) > 333 / 3000
    return pd.concat(
        [dataset.X, dataset.Y.mask(hidden).rename(columns=lambda t: f"y{t[1:]}")], axis=1
    )


def _write(kind: str, path: Path) -> None:
    if kind == "grouped":
        rng = np.random.default_rng(0)
        X, tasks = rng.standard_normal((1_000_000, 20)), rng.integers(500, size=1_000_000)
        weights = 1 + 0.3 * rng.standard_normal((500, 3)) @ rng.standard_normal((3, 20))
        y = np.einsum("ij,ij->i", X, weights[tasks]) + rng.standard_normal(len(X))
        frame = pd.DataFrame(X).add_prefix("x").assign(task=tasks, y=y)
    elif kind == "features":
        frame = sun_like()
    else:
        n_tasks, n_rows = (20, 1_000_000) if kind == "rows" else (500, 5000)
        frame = make_tasks(n_tasks=n_tasks, n_clusters=5, n_features=50, n_rows=n_rows)[0].table
        frame = frame.rename(columns=lambda name: name.replace("t", "y"))
    frame.to_parquet(path)


def _predict(path: Path, methods: tuple[str, ...]) -> list[float]:
    warnings.simplefilter("ignore", UserWarning)
    marks = [perf_counter()]
    run = run_study({}, path)
    marks.append(perf_counter())
    for method in methods:
        predictions = run.with_settings(method=method).predict()
        assert len(predictions) == len(run.dataset.table)
        assert np.isfinite(predictions.iloc[:, -1]).all()
        marks.append(perf_counter())
    return list(np.diff(marks))


def large_data() -> str:
    cases = {
        "rows": (
            "1,000,000 rows, 50 features, 20 tasks",
            ("fetr", "fsic"),
            "About 2 minutes, under 3 GB",
            (130, 3),
        ),
        "grouped": (
            "1,000,000 grouped rows, 20 features, 500 tasks",
            ("fetr",),
            "Under 2 GB",
            (np.inf, 2),
        ),
        "tasks": (
            "5,000 rows, 50 features, 500 tasks",
            ("fetr", "fsic"),
            "Finishes",
            (np.inf, np.inf),
        ),
        "features": (
            "3,000 rows, 4,096 features, 10 tasks of 333 labels",
            ("fetr", "fsic"),
            "Finishes",
            (np.inf, np.inf),
        ),
    }
    rows = []
    for kind, (title, methods, target, (most_seconds, most_gigabytes)) in cases.items():
        with TemporaryDirectory() as folder:
            path = Path(folder, "data.parquet")
            in_fresh_process(_write, kind, path)
            times, peak = in_fresh_process(_predict, path, methods)
        met = "yes" if sum(times) <= most_seconds and peak < most_gigabytes else "**no**"
        cells = [*map(duration, times), ""][:3]
        rows.append((title, *cells, duration(sum(times)), f"{peak:.2f} GB", target, met))
    return f"""
## Large data

From a Parquet file to predictions for every row, through `run_study` with the quick learners.
Memory is a fresh process's peak.

{table(["Data", "Reading", "FETR", "FSIC", "In all", "Memory", "Target", "Met"], rows)}"""


def default_comparison() -> str:
    taken = seconds(lambda: compare(load_dataset("foods")), 1)
    return f"""
## The default comparison

Most of its time goes to the automatic blend and its form without sharing. Naming other methods
leaves them out.

{targets(("`compare` on foods, within about a minute", duration(taken), taken <= 70))}"""
