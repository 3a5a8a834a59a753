"""What to measure, which clusters are claimed, and how the embedding uses its area."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score

from benchmarks.pages import table, targets
from benchmarks.results.reporting import spread
from mtlcore import embed_tasks, load_dataset, make_tasks, run_study
from mtlcore.plots.embedding import fit_to_frame
from mtlcore.plots.views import Views
from mtlcore.study.clusters import stability_of
from mtlcore.study.sweeps import clustered_method
from tests.tables import as_groups, assay_table

BUDGETS = (0.05, 0.1, 0.25)
TASKS = {
    "Three planted clusters": {},
    "All alike": {"n_clusters": 1},
    "Unrelated: random weights": {"relatedness": 0},
    "Unrelated: orthogonal weights": {"n_clusters": 1, "n_outliers": 11},
}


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


def _claims(
    structure: dict[str, float], in_groups: bool, source: str, seed: int
) -> tuple[bool, bool]:
    """Whether any cluster is called reliable, and whether three are, each within a planted one."""
    dataset, truth = make_tasks(random_state=seed, **structure)
    study = {"clusters": {"source": source}, "split": {"seed": seed}}
    run = run_study(study, as_groups(dataset, seed=seed) if in_groups else dataset)
    found = stability_of(run, clustered_method(run))
    tasks = np.flatnonzero(found.reliable_tasks[: len(truth.clusters)])
    agreement = adjusted_rand_score(truth.clusters[tasks], found.graph.clusters[tasks])
    return found.is_reliable.any(), found.is_reliable.sum() == 3 and agreement == 1


def clusters() -> str:
    rows, counts = [], {}
    for (name, structure), in_groups in product(TASKS.items(), (False, True)):
        claims = [
            [_claims(structure, in_groups, source, seed) for seed in range(100, 120)]
            for source in ("fsic_after", "fetr")
        ]
        counts[name, in_groups] = np.sum(claims, axis=1)[:, int(not structure)]
        rows.append(
            (
                name,
                "groups" if in_groups else "columns",
                "claimed" if structure else "found",
                *counts[name, in_groups],
            )
        )
    false = max(n.max() for (name, _), n in counts.items() if TASKS[name])
    found = np.min([n for (name, _), n in counts.items() if not TASKS[name]], axis=0)
    met = targets(
        ("Clusters claimed at most once on unrelated tasks", f"at most {false}", false <= 1),
        *(
            (f"Three planted ones found at least 18 times, from {source}", f"at least {n}", n >= 18)
            for source, n in zip(("Φ after, the default", "FETR"), found, strict=True)
        ),
    )
    return f"""
## Reliable clusters

The Clusters page's check, on the generator's 12 tasks, over seeds 100 to 119. As columns they have
40 training labels each. As groups they have about 36, beside three groups of one row. "Found" is
three reliable clusters, each within its own planted one. The thresholds were set on other seeds.

{met}
{table(["Tasks", "As", "Clusters", "From Φ after", "From FETR"], rows)}"""


def embedding() -> str:
    rows, areas, changes = [], [], []
    for name in ("foods", "flights", "school", "pubfig"):
        dataset, figures = load_dataset(name), []
        for seed in range(100, 110):
            graph = Views.of(run_study({"split": {"seed": seed}}, dataset), "fsic").graph()
            distances = 1 - np.abs(graph.similarity).clip(0, 1)
            for points in map(
                fit_to_frame, (embed_tasks(graph.similarity, regularisation=0), graph.embedding)
            ):
                middle = np.ptp(np.quantile(points, (0.1, 0.9), axis=0), axis=0)
                trust = trustworthiness(distances, points, n_neighbors=5, metric="precomputed")
                figures.append((np.prod(middle / np.ptp(points, axis=0)), trust))
        (old_area, old_trust), (area, trust) = np.reshape(figures, (-1, 2, 2)).transpose(1, 2, 0)
        rows.append(
            (
                name,
                f"{old_area.mean():.0%}",
                f"{area.mean():.0%}",
                f"{area.min():.0%}",
                spread(old_trust, 2),
                spread(trust, 2),
            )
        )
        areas.append(area.mean())
        changes.append(np.mean(trust - old_trust))
    met = targets(
        (
            "The middle 80% of the tasks take over 15% of the area",
            f"at least {min(areas):.0%}",
            min(areas) > 0.15,
        ),
        (
            "Trustworthiness falls on no data set",
            f"{min(changes):+.3f} to {max(changes):+.3f}",
            min(changes) >= 0,
        ),
    )
    header = [
        "Data",
        "Area, plain",
        "Regularised",
        "Its worst seed",
        "Trustworthiness, plain",
        "Regularised",
    ]
    return f"""
## The embedding

Φ after, as the Clusters page draws it, on seeds 100 to 109. The area is that of the box between
each axis's 10th and 90th percentile, over that of the box around all tasks. Trustworthiness is
scikit-learn's, for five neighbours. The regularisation was chosen on seeds 0 to 19.

{met}
{table(header, rows)}"""
