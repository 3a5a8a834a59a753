"""How often unrelated outcomes with subjects or drift get a pair that is called clear."""

from itertools import cycle

import pandas as pd

from benchmarks.pages import table, targets
from mtlcore import load_dataset, run_study
from tests.linked_tables import DESIGNS, linked_table, relations_in

N_TABLES, _FIRST_SEED, _MOST_FALSE = 200, 1000, 0.08
_COLUMNS = ("measured", "between", "within", "changes", "explained", "left")


def _gaps(seed: int) -> float:
    return 0.3 * (seed % 2)


def _by_study(name: str, seed: int) -> dict[str, bool]:
    data, roles = linked_table(DESIGNS[name], seed, gaps=_gaps(seed))
    pairs = run_study({}, load_dataset(data, targets=roles["targets"])).pairs()
    return {each: pairs[f"{each}_clear"].any() for each in _COLUMNS if each in pairs}


def _by_labels(name: str, seed: int) -> dict[str, bool]:
    found = relations_in(*linked_table(DESIGNS[name], seed, gaps=_gaps(seed)))
    return {aspect: each.is_clear.any() for aspect, each in found.items()}


def _row(name: str, found: pd.DataFrame) -> tuple[object, ...]:
    counts = (int(found[each].sum()) if each in found else "" for each in _COLUMNS)
    return name, *counts, found.eq(True).any(axis=1).sum()


def false_pairs() -> str:
    seeds = range(_FIRST_SEED, _FIRST_SEED + N_TABLES)
    whole = pd.DataFrame(map(_by_study, cycle(DESIGNS), seeds))
    each = {name: pd.DataFrame(_by_labels(name, seed) for seed in seeds) for name in DESIGNS}
    worst = {
        "With no role but the targets": whole.astype(float).mean().max(),
        "For each design, with its roles given": max(one.mean().max() for one in each.values()),
    }
    met = targets(
        *(
            (f"{how}: at most 8% in any one column", f"at most {share:.1%}", share <= _MOST_FALSE)
            for how, share in worst.items()
        )
    )
    rows = [_row("All designs in turn, with no role but the targets", whole)]
    rows += [_row(name, found) for name, found in each.items()]
    return f"""
## Unrelated outcomes with subjects or drift

Each row counts how many of {N_TABLES} tables have any clear pair in a column of `pairs.csv`.
A table has about 200 rows and six unrelated outcomes, and every second one has 30% gaps. The seeds
start at {_FIRST_SEED}. The first row is from `run.pairs()`, and only some of its designs have
`between` and `within`, or `changes`. The other rows test the labels alone, with the subjects and
times given.

{met}
{table(["Tables", *(f"`{each}`" for each in _COLUMNS), "Any"], rows)}"""
