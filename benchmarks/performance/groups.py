"""The mixed model's time and memory: beside statsmodels', and on a million rows."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np
import pandas as pd
from statsmodels.regression.mixed_linear_model import MixedLM

from benchmarks.pages import table, targets
from benchmarks.performance.timing import duration, in_fresh_process, seconds
from benchmarks.results.groups import full_rank_design
from mtlcore import export_results, load_dataset, run_study
from mtlcore.base.labels import Scaling
from mtlcore.models.mixed.estimators import MixedModel
from mtlcore.models.mixed.random_effects import Posterior, Sums

N_ROWS = 1_000_000


def _write(path: Path, n_groups: int) -> None:
    rng = np.random.default_rng(5)
    groups, X = rng.integers(n_groups, size=N_ROWS), rng.standard_normal((N_ROWS, 10))
    levels, slopes = rng.standard_normal((2, n_groups))[:, groups]
    y = 0.3 * X @ rng.standard_normal(10) + levels + 0.3 * slopes * X[:, 0] + np.sin(2 * X[:, 1])
    data = pd.DataFrame(X).add_prefix("x").assign(site=groups, y=y + rng.standard_normal(N_ROWS))
    data.round(3).to_csv(path, index=False)


def _export(path: Path) -> tuple[float, float]:
    started = perf_counter()
    run = run_study({}, load_dataset(path, targets="y", task_column="site"))
    run.predict()
    predicted = perf_counter() - started
    export_results(run, path.parent / "results")
    return predicted, perf_counter() - started


def _on_school() -> list[tuple[str, float, float, float]]:
    """For each choice of terms, the seconds of MixedLM, of that fit, and of the whole method."""
    dataset = load_dataset("school")
    X, labels = dataset.X.to_numpy(), dataset.labels
    whole = seconds(lambda: MixedModel().fit(X, labels), 3)
    slopes = MixedModel().fit(X, labels).fits_[0].linear.slopes
    Z, y = Scaling.of_columns(X).apply(X)[labels.rows], labels.values
    D = np.column_stack([np.ones(len(y)), Z, (y - y.mean()) / y.std()])
    design, found = full_rank_design(X, labels)[labels.rows], []
    for name, terms in {
        "Intercept": [0],
        f"With the {len(slopes)} slopes that it chose": [0, *slopes + 1],
    }.items():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            theirs = seconds(
                lambda t=terms: MixedLM(D[:, -1], design, labels.tasks, D[:, t]).fit(), 3
            )
        ours = seconds(
            lambda t=terms: Posterior.fit(Sums.of(D, labels.tasks, labels.n_tasks, np.array(t)))
        )
        found.append((name, theirs, ours, whole))
    return found


def mixed_model() -> str:
    school, rows, met = _on_school(), [], []
    least = min(theirs / ours for _, theirs, ours, _ in school)
    met.append(
        (
            "School: 10× faster than `MixedLM` with the same terms",
            f"at least {least:.0f}×",
            least >= 10,
        )
    )
    for n_groups in (500, 50_000):
        with TemporaryDirectory() as folder:
            _write(path := Path(folder, "groups.csv"), n_groups)
            (predicted, exported), peak = in_fresh_process(_export, path)
        rows.append((f"{n_groups:,}", duration(predicted), duration(exported), f"{peak:.2f} GB"))
        target = f"1,000,000 rows in {n_groups:,} groups: about a minute, under 2 GB"
        met.append((target, f"{duration(exported)}, {peak:.2f} GB", exported <= 75 and peak < 2))
    timings = [
        (name, duration(theirs), duration(ours), f"{theirs / ours:.0f}×")
        for name, theirs, ours, _ in school
    ]
    return f"""
## The mixed model

{targets(*met)}
On all of School, one fit with given terms, beside statsmodels' `MixedLM` at its defaults. The whole
method also chooses its slopes and trees on held-out labels, and takes {duration(school[0][3])}.

{table(["Terms", "`MixedLM`", "Ours", "Ratio"], timings)}
A CSV file of 1,000,000 rows and 10 features, with a planted slope and a curve, in a fresh process.
The times run from reading it. The export adds the verdict's fits and writes every file.

{table(["Groups", "To predictions", "To the whole export", "Memory"], rows)}"""
