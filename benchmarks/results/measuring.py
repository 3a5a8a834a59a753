"""What to stop measuring, and what to measure next."""

import numpy as np
import pandas as pd

from benchmarks.pages import table, targets
from benchmarks.results.reporting import spread
from mtlcore import load_dataset, run_study
from tests.tables import assay_table

BUDGETS = (0.05, 0.1, 0.25)


def _run(features: pd.DataFrame, labels: pd.DataFrame, seed: int):
    dataset = load_dataset(features.join(labels), targets=list(labels))
    return run_study({"split": {"seed": seed}}, dataset)


def _errors_left(features: pd.DataFrame, truth: pd.DataFrame, seed: int) -> list[list[float]]:
    """For each budget, the blanks' squared error after measuring, over that before."""
    rng = np.random.default_rng([seed, 7])
    is_blank = rng.random(truth.shape) < 0.5

    def error(hidden: np.ndarray) -> float:
        filled = _run(features, truth.mask(hidden), seed).fill()[list(truth)]
        return float((((filled - truth) / truth.std()) ** 2).to_numpy().sum())

    ranked = _run(features, truth.mask(is_blank), seed).measure_next()
    by_rank = np.column_stack([ranked["row"] - 1, truth.columns.get_indexer(ranked["target"])])
    before, found = error(is_blank), []
    for budget in BUDGETS:
        found.append([])
        for cells in (by_rank, rng.permutation(np.argwhere(is_blank))):
            hidden = is_blank.copy()
            hidden[*cells[: int(budget * is_blank.sum())].T] = False
            found[-1].append(error(hidden) / before)
    return found


def _on_new_rows(seed: int) -> tuple[int, float]:
    """The size of the set that is kept, and the worst other task's R² on rows that are new."""
    data, new = assay_table(seed=seed), assay_table(2000, seed + 1000)
    run = _run(data[["x", "z"]], data.iloc[:, 2:], seed)
    found = run.stop_measuring(0.8)
    spare = found["task"][~found["keep"]].tolist()
    misses = run.predict(new.drop(columns=spare))[spare] - new[spare]
    return found["keep"].sum(), float((1 - (misses**2).mean() / new[spare].var()).min())


def measuring() -> str:
    seeds, foods = range(100, 110), load_dataset("foods")
    logs = np.log(foods.Y + foods.Y[foods.Y > 0].median() / 10)

    def planted(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        data = assay_table(seed=seed)
        return data[["x", "z"]], data.iloc[:, 2:]

    def some_foods(seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        return tuple(
            each.sample(300, random_state=seed).reset_index(drop=True) for each in (foods.X, logs)
        )

    rows, met = [], []
    for name, draw in {"Planted": planted, "Foods": some_foods}.items():
        errors = np.array([_errors_left(*draw(seed), seed) for seed in seeds])
        wins = np.sum(errors[..., 0] < errors[..., 1], axis=0)
        for budget, own, n_wins in zip(BUDGETS, errors.transpose(1, 2, 0), wins, strict=True):
            rows.append((name, f"{budget:.0%}", *(spread(each, 2) for each in own), n_wins))
        means = errors.mean(axis=0)
        met.append(
            (
                f"{name}: the ranking beats chance at every budget",
                f"{wins.sum()} of {errors[..., 0].size} runs",
                (means[:, 0] < means[:, 1]).all(),
            )
        )
    sizes, worst = np.transpose([_on_new_rows(seed) for seed in seeds])
    return f"""
## Measuring

300 rows have half their labels hidden, on seeds 100 to 109. Some blanks are then revealed, by
`measure_next` or at random, and `auto` is fitted again. The figure is the squared error left in the
blanks, over that before. The planted table has four near-copies, two tasks that the features give,
and two that nothing predicts.

{targets(*met)}
{table(["Data", "Blanks measured", "By the ranking", "At random", "Seeds won"], rows)}
On the planted table without gaps, `stop_measuring(0.8)` kept the three tasks that are needed in
{np.sum(sizes == 3)} of the 10 seeds. On 2,000 new rows, the worst task that it let go had an R² of
{worst.min():.2f} in the worst seed."""
