"""`AutoMultiTask`'s time and memory, up to the stated limits."""

from time import perf_counter

import numpy as np

from benchmarks.pages import table, targets
from benchmarks.performance.timing import duration, in_fresh_process
from mtlcore import AutoMultiTask

# Rows, features and tasks. The last three each reach one limit.
SHAPES = (
    (10_000, 50, 20),
    (100_000, 50, 20),
    (2_000_000, 20, 10),
    (10_000, 5000, 10),
    (20_000, 50, 500),
)


def _complete(n_rows: int, n_features: int, n_tasks: int) -> tuple[float, float, float, bool]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, n_features))
    Y = np.tanh(X[:, :10] @ rng.standard_normal((10, 5)) / 2) @ rng.standard_normal((5, n_tasks))
    Y += 0.7 * rng.standard_normal((n_rows, 2)) @ rng.standard_normal((2, n_tasks))
    Y += 0.3 * rng.standard_normal(Y.shape)
    gaps, started = rng.random(Y.shape) < 0.5, perf_counter()
    model = AutoMultiTask(random_state=0).fit(X, np.where(gaps, np.nan, Y))
    values, lower, upper = model.complete()
    taken, covered = perf_counter() - started, ((lower <= Y) & (upper >= Y))[gaps].mean()
    return taken, 1 - np.mean((values - Y)[gaps] ** 2) / Y.var(), covered, bool(model.notes_)


def at_scale() -> str:
    runs = [in_fresh_process(_complete, *shape) for shape in SHAPES]
    rows = [
        (
            *(f"{size:,}" for size in shape), duration(taken), f"{peak:.2f} GB", f"{r2:.2f}",
            f"{covered:.1%}", "yes" if is_cheaper else "no",
        )
        for shape, ((taken, r2, covered, is_cheaper), peak) in zip(SHAPES, runs, strict=True)
    ]  # fmt: skip
    ((small, *_), _), ((large, *_), peak) = runs[:2]
    met = targets(
        ("100,000 rows in about 2 minutes", duration(large), large <= 130),
        ("And under 3 GB", f"{peak:.2f} GB", peak < 3),
        (
            "Ten times the rows in at most 15× the time",
            f"{large / small:.1f}×",
            large <= 15 * small,
        ),
    )
    header = ["Rows", "Features", "Tasks", "Time", "Memory", "R² of gaps", "Coverage", "Cheaper"]
    return f"""
## The automatic blend

`AutoMultiTask().fit` and `complete`, on generated tasks with half their labels hidden. Memory is a
fresh process's peak, the data included. "Cheaper" is whether it says that it kept to
[a budget](filling.md#large-tables). An export also cross-validates and writes its files, which
adds to both.

{met}
{table(header, rows)}"""
