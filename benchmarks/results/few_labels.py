"""The curriculum, the sparse and low-rank model and mutual information, with few labels."""

import numpy as np

from benchmarks.pages import table, targets
from benchmarks.results.reporting import methods_table, spread
from benchmarks.results.tables_with_gaps import load
from mtlcore import compare, load_dataset, make_tasks
from mtlcore.models.methods import METHODS

SEEDS = range(100, 110)
STRUCTURES = {
    "Closely related": {"n_clusters": 1},
    "Three clusters": {"n_clusters": 3},
    "Unrelated": {"n_clusters": 1, "n_outliers": 11},
}
UNITS = {
    "curriculum": "% of MSE",
    "sparse_low_rank": "% of MSE",
    "mutual_information": "points of AUC",
}


def _gain(method: str, structure: dict, seed: int) -> float:
    dataset = make_tasks(random_state=seed, **structure)[0]
    if METHODS[method].needs:
        rows, names = dataset.table, dataset.task_names
        dataset = load_dataset(rows.assign(**((rows[names] > 0) * 1)), targets=names)
    results = compare(dataset, [method], repeats=3, labels_per_task=20, refit=False).results
    assert results.scoring.unit == UNITS[method]
    return results.gain(method, METHODS[method].unshared).mean


def planted() -> str:
    gains = {
        method: [[_gain(method, each, seed) for seed in SEEDS] for each in STRUCTURES.values()]
        for method in UNITS
    }
    wins = {method: int(np.sum(np.array(found[0]) > 0)) for method, found in gains.items()}
    goals = [
        (
            f"`{method}` gains on closely related tasks",
            f"{n} of {len(SEEDS)} seeds",
            n == len(SEEDS),
        )
        for method, n in wins.items()
    ]
    rows = [
        (f"`{method}`", UNITS[method], *(spread(each, 1) for each in found))
        for method, found in gains.items()
    ]
    return f"""
## Planted tasks with 20 labels each

The test gain over each method's unshared form, on the generator's 12 tasks and 15 features, with
seeds 100 to 109 and three splits each. Twenty more labels a task validate. For
`mutual_information`, a label is whether the generator's is above zero.

{targets(*goals)}
{table(["Method", "Unit", *STRUCTURES], rows)}"""


def emotions() -> str:
    methods = ["mutual_information", "curriculum", "sparse_low_rank", "lrmtl", "auto"]
    found = compare(load("emotions"), methods, repeats=10, labels_per_task=50, refit=False)
    return f"""
## Yes/no targets

The papers' tables have none, so `mutual_information` is measured on Mulan's `emotions`: six moods
of 593 pieces of music.

{methods_table(found, ["Mean AUC × 100"], lambda s: 100 * s.mean(1, keepdims=True), {}, 1)}"""
