"""The default's time and memory on many subjects with repeated visits."""

from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.pages import table, targets
from benchmarks.performance.timing import duration, in_fresh_process
from mtlcore import export_results, load_dataset, run_study

_VISITS, _OUTCOMES = 20, [f"y{number}" for number in range(5)]


def _write(path: Path, n_subjects: int) -> None:
    rng, shape = np.random.default_rng(5), (n_subjects, _VISITS)
    X, mixing = rng.standard_normal((n_subjects * _VISITS, 5)), rng.standard_normal((5, 5))
    own = rng.standard_normal((n_subjects, 1, 5)) + 0.3 * rng.standard_normal((*shape, 5)).cumsum(1)
    Y = np.sin(X) + (own.reshape(X.shape) + 0.3 * rng.standard_normal(X.shape)) @ mixing
    days = rng.integers(20, 60, shape).cumsum(axis=1)
    data = pd.DataFrame({"patient": np.repeat(range(n_subjects), _VISITS), "day": days.ravel()})
    data = data.join(pd.DataFrame(X).add_prefix("x"))
    data[_OUTCOMES] = np.where(rng.random(Y.shape) < 0.25, np.nan, Y)
    data.round(3).to_csv(path, index=False)


def _export(path: Path) -> tuple[float, float]:
    started = perf_counter()
    run = run_study({}, load_dataset(path, targets=_OUTCOMES))
    assert run.dataset.roles.found == ("patient", "day")
    run.fill()
    run.predict_interval()
    filled = perf_counter() - started
    export_results(run, path.parent / "results")
    return filled, perf_counter() - started


def million_rows() -> str:
    found = {}
    for n_subjects in (5000, 50_000):
        with TemporaryDirectory() as folder:
            _write(path := Path(folder, "visits.csv"), n_subjects)
            times, peak = in_fresh_process(_export, path)
        found[n_subjects] = *times, peak
    (*_, small, _), (*_, large, peak) = found.values()
    met = targets(
        (
            "1,000,000 rows of 50,000 subjects: under 5 minutes and 4 GB",
            f"{duration(large)}, {peak:.2f} GB",
            large < 300 and peak < 4,
        ),
        ("Ten times the rows in at most 15× the time", f"{large / small:.1f}×", large < 15 * small),
    )
    rows = [
        (f"{n * _VISITS:,}", f"{n:,}", duration(filled), duration(exported), f"{memory:.2f} GB")
        for n, (filled, exported, memory) in found.items()
    ]
    return f"""
## Subjects and time

{met}
A CSV file with {_VISITS} visits of each subject, 5 features and 5 outcomes with 25% gaps, in a
fresh process and with no role but the targets. The times run from reading it. The export adds
the held-out scores and the relations, and writes every file. The targets are for the whole export.

{table(["Rows", "Subjects", "To fills and intervals", "To the whole export", "Memory"], rows)}"""
