"""The mixed model beside statsmodels' and pooled ridge, and its effects on planted groups."""

import warnings

import numpy as np
from statsmodels.regression.mixed_linear_model import MixedLM

from benchmarks.pages import table, targets
from benchmarks.results.reporting import spread
from mtlcore import load_dataset, run_study
from mtlcore.base.arrays import Floats
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.ridge import gram_spectrum
from tests.tables import planted_groups

SEEDS = range(100, 110)
PLANTED = {
    "200 groups": {"n_groups": 200},
    "30 groups": {"n_groups": 30},
    "8 groups": {"n_groups": 8},
    "Small effects": {"n_groups": 200, "spread": 0.3},
    "One slope": {"n_groups": 200, "n_slopes": 1},
    "Five slopes": {"n_groups": 100, "n_slopes": 5},
    "A shared curve": {"n_groups": 200, "curve": 1.0},
}


def full_rank_design(X: Floats, train: Labels) -> Floats:
    """A constant and the features' independent directions, since MixedLM has no penalty."""
    Z = Scaling.of_columns(X[train.rows]).apply(X)
    spectrum, basis = gram_spectrum(Z[train.rows])
    return np.column_stack([np.ones(len(X)), Z @ basis[:, spectrum > 1e-6 * spectrum[-1]]])


def _mixed_lm(X: Floats, train: Labels, test: Labels) -> Floats:
    design, effects = full_rank_design(X, train), np.zeros(train.n_tasks)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fitted = MixedLM(train.values, design[train.rows], train.tasks).fit(method="powell")
    for group, effect in fitted.random_effects.items():
        effects[group] = effect.iloc[0]
    return design[test.rows] @ fitted.fe_params + effects[test.tasks]


def accuracy() -> str:
    rows, met = [], []
    for name, share in (("school", 0.2), ("school", 0.9), ("flights", 0.8)):
        dataset, errors = load_dataset(name), []
        for seed in SEEDS:
            split = {"labels_per_task": "all", "validation": 0, "test": 1 - share, "seed": seed}
            run = run_study({"split": split}, dataset)
            experiment, test = run.experiment(), run.experiment().test
            predicted = [
                run.fit(each).held_out("test", None)
                for each in ("mixed", "pooled_intercepts", "fsic")
            ]
            predicted.insert(1, _mixed_lm(experiment.X, experiment.train, test))
            errors.append(np.mean((predicted - test.values) ** 2, axis=1) / test.values.var())
        errors, title = np.array(errors), f"{name.capitalize()}, {share:.0%} for training"
        ratio = errors[:, 0].mean() / errors[:, 1:3].mean(axis=0).min()
        rows.append((title, *(spread(each, 4) for each in errors.T)))
        met.append((f"{title}: at most 1.01 of the better rival", f"{ratio:.3f}", ratio <= 1.01))
    return f"""
## Groups

Test MSE over the test labels' variance, on seeds 100 to 109. The rivals are statsmodels' `MixedLM`,
with a random intercept, and pooled ridge with task intercepts. `fsic` is at its default settings.

{targets(*met)}
{table(["Data", "`mixed`", "`MixedLM`", "`pooled_intercepts`", "`fsic`"], rows)}"""


def _coverages(seed: int, structure: dict[str, float]) -> list[tuple[int, int]]:
    data, truth = planted_groups(seed=seed, **structure)
    found = run_study({}, load_dataset(data, targets="y", task_column="group")).effects()
    # A slope that was not planted is 0 in every group.
    truth = (truth - truth.mean()).reindex(columns=found["term"].unique(), fill_value=0).stack()
    true = truth[list(zip(found["task"], found["term"], strict=True))].to_numpy()
    holds, is_level = (
        (found["lower"] <= true) & (true <= found["upper"]),
        found["term"] == "intercept",
    )
    kinds = (
        is_level,
        is_level & (found["n"] == 1),
        found["term"].isin(list("abcde")[: structure.get("n_slopes", 0)]),
    )
    return [(holds[each].sum(), each.sum()) for each in kinds]


def effects() -> str:
    rows, shares = [], []
    for name, structure in PLANTED.items():
        seeds = range(100, 100 + max(20, 2000 // structure["n_groups"]))
        held, counts = np.sum([_coverages(seed, structure) for seed in seeds], axis=0).T
        rows.append(
            (
                name,
                len(seeds),
                *(f"{a / n:.1%}" if n else "" for a, n in zip(held, counts, strict=True)),
            )
        )
        shares += [held[kind] / counts[kind] for kind in (0, 2) if counts[kind]]
    figure, is_met = (
        f"{min(shares):.1%} to {max(shares):.1%}",
        min(shares) >= 0.87 and max(shares) <= 0.93,
    )
    return f"""
## The groups' effects

How often the 90% intervals hold the planted departure from the average group. Groups have 2 to 19
rows, and a fifth have one. The noise's standard deviation is 1, the intercepts' 1 or, where small,
0.3, and the slopes' 0.5. Slopes count where the model chose them.

{targets(("Intercepts and slopes covered 87 to 93% of the time", figure, is_met))}
{table(["Planted", "Seeds", "Intercepts", "Of groups with one row", "Slopes"], rows)}"""
