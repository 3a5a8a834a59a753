"""Filling gaps and predicting new rows, beside scikit-learn and beside FSIC."""

from time import perf_counter

import numpy as np
import pandas as pd

from benchmarks.pages import table, targets
from benchmarks.results.tables_with_gaps import MULAN_TARGETS, NAMED, Draw, load, peer_errors
from mtlcore import AutoMultiTask, FSICMultiTask, JointGP, compare, load_dataset, run_study

NAMES = (*NAMED, *MULAN_TARGETS)
SEEDS = range(3)
_ROWS = {"fsic": "`fsic`", "joint": "`joint`", "auto": "`auto`", "study": "`auto` in a study"}


def _through_a_study(draw: Draw, seed: int) -> dict[str, float]:
    """The same numbers as a user's table, whose kinds and rules are then recognised."""
    features, known = pd.DataFrame(draw.unscaled).add_prefix("x"), pd.DataFrame(draw.known)
    names, n_rows = list(known.add_prefix("y")), len(known)
    given = features[:n_rows].join(known.add_prefix("y"))
    dataset = load_dataset(given, targets=names, features=list(features))
    run = run_study({"split": {"seed": seed}}, dataset)
    return {
        "gaps study": draw.error(run.predict()[names].to_numpy(), draw.gaps),
        "new study": draw.error(run.predict(features[n_rows:])[names].to_numpy(), draw.Y_new),
    }


def _measure(draw: Draw, seed: int, with_study: bool) -> dict[str, float]:
    gap_peers, new_peers = peer_errors(draw, seed)
    found = {f"gaps peer {name}": error for name, error in gap_peers.items()}
    found |= {f"new peer {name}": error for name, error in new_peers.items()}
    for name, estimator in {"fsic": FSICMultiTask, "joint": JointGP, "auto": AutoMultiTask}.items():
        started = perf_counter()
        model = estimator(random_state=seed).fit(draw.X, draw.known)
        filled = model.predict(draw.X) if name == "fsic" else model.complete()[0]
        found[f"new {name}"] = draw.error(model.predict(draw.X_new), draw.Y_new)
        found[f"seconds {name}"] = perf_counter() - started
        found[f"gaps {name}"] = draw.error(filled, draw.gaps)

    def covered(lower: np.ndarray, upper: np.ndarray, truth: np.ndarray) -> float:
        return 100 * np.mean(((lower <= truth) & (truth <= upper))[~np.isnan(truth)])

    _, lower, upper = model.complete()
    found["covered gaps"] = covered(lower, upper, draw.gaps)
    alone = model.predict_interval(draw.X_new)
    found["covered new"] = covered(*alone, draw.Y_new)
    hidden = np.random.default_rng(seed).random(draw.Y_new.shape) < 0.5
    helped = model.predict_interval(draw.X_new, np.where(hidden, np.nan, draw.Y_new))
    found["covered helped"] = covered(*helped, np.where(hidden, draw.Y_new, np.nan))
    # A task whose labels are all equal has no width.
    cells = hidden & (alone[1] > alone[0])
    found["width"] = np.mean(np.subtract(*helped)[cells] / np.subtract(*alone)[cells])
    return found | (_through_a_study(draw, seed) if with_study else {})


def _means(with_study: bool = False, **options) -> pd.DataFrame:
    """A row for each data set, with the means over seeds and the best peer's errors."""
    rows = {}
    for name in NAMES:
        dataset = load(name)
        draws = [_measure(Draw.of(dataset, seed, **options), seed, with_study) for seed in SEEDS]
        rows[name] = pd.DataFrame(draws).mean()
    means = pd.DataFrame(rows).T
    return means.assign(**{q: means.filter(like=f"{q} peer").min(axis=1) for q in ("gaps", "new")})


def _table(means: pd.DataFrame) -> str:
    def row(title: str, values: pd.Series, digits: int = 2) -> list[str]:
        return [title, *(f"{value:.{digits}f}" for value in (*values, values.mean()))]

    rows = [
        row(f"{title}: {name}", means[f"{question} {method}"] / means[question], 3)
        for question, title in (("gaps", "Gaps"), ("new", "New rows"))
        for method, name in _ROWS.items()
        if f"{question} {method}" in means
    ]
    rows += [
        row("Coverage of gaps, %", means["covered gaps"], 1),
        row("Coverage of new rows, %", means["covered new"], 1),
        row("The same, with half their targets known", means["covered helped"], 1),
        row("Width then, over the width without", means["width"]),
        row("Time, over that of `fsic`", means["seconds auto"] / means["seconds fsic"]),
    ]
    return table(["", *means.index, "Mean"], rows)


def at_random() -> str:
    means = _means(with_study=True)
    in_study = [(means[f"{q} study"] / means[q]).mean() for q in ("gaps", "new")]
    gaps, new = (means[f"{each} auto"] / means[each] for each in ("gaps", "new"))
    to_fsic = max((means[f"{q} auto"] / means[f"{q} fsic"]).max() for q in ("gaps", "new"))
    covered, time = means.filter(like="covered").mean(), means["seconds auto"].sum()
    share, widest = time / means["seconds fsic"].sum(), means["width"].max()
    met = targets(
        ("Gaps: ≤ 0.88 on average", f"{gaps.mean():.3f}", gaps.mean() <= 0.88),
        ("Gaps: ≤ 1.03 at worst", f"{gaps.max():.3f}", gaps.max() <= 1.03),
        ("New rows: ≤ 0.89 on average", f"{new.mean():.3f}", new.mean() <= 0.89),
        ("New rows: ≤ 1.02 at worst", f"{new.max():.3f}", new.max() <= 1.02),
        (
            "In a study, both are at most 1% worse on average",
            f"{in_study[0]:.3f} and {in_study[1]:.3f}",
            in_study[0] <= 1.01 * gaps.mean() and in_study[1] <= 1.01 * new.mean(),
        ),
        ("Both: at most 1.02 of `fsic`'s, at worst", f"{to_fsic:.3f}", to_fsic <= 1.02),
        (
            "90% intervals cover 87 to 93% on average",
            f"{covered.min():.1f} to {covered.max():.1f}%",
            covered.between(87, 93).all(),
        ),
        ("They are narrower where more is measured", f"At most {widest:.3f} as wide", widest < 1),
        ("At most half of `fsic`'s time in all", f"{share:.2f} ({time:.0f} s)", share <= 0.5),
    )
    return f"""
## Filling gaps and predicting new rows

Up to 600 training rows with half their labels hidden at random, and up to 2,000 new rows, on
{len(SEEDS)} seeds. The error is the mean over tasks of RMSE over the task's standard deviation. The
figures divide it by the best peer's, picked for each data set in hindsight:

- **Gaps** are the hidden labels. The peers are `IterativeImputer` with its default and with extra
  trees, on the features and targets together.
- **New rows** have only features. The peers are ridge, SVR and extra trees, a model a task.

`fsic` is `FSICMultiTask()`, which tunes itself. Coverage, width and time are `auto`'s, with 90%
intervals. No fit sees a hidden label or a new row. `auto`'s constants are the same for every table.
They were set by the errors on two other draws of these tables and of three more, so the figures may
flatter it a little. `atp1d`, `scpf` and `emotions` are Mulan's, from `MTLCORE_TEST_FILES`.

The first three methods are the bare estimators. The study gets the same numbers as a table, and
recognises their [kinds and rules](values.md) as it would in yours. The numbers of `foods` are
logarithms for all methods.

{met}
{_table(means)}"""


def in_blocks() -> str:
    return f"""
## Labels hidden in blocks

As above, but a third of the training rows lose the first half of their targets, and a third the
second half.

{_table(_means(in_blocks=True))}"""


def few_rows() -> str:
    return f"""
## Sixty training rows

As with labels hidden at random, so that a task has about 30.

{_table(_means(most=60))}"""


def pubfig() -> str:
    taus = {}
    for holdout in ("cells", "rows"):
        results = compare(
            load_dataset("pubfig"), ["fsic", "joint", "auto"], repeats=5, labels_per_task=200,
            holdout=holdout, refit=False,
        ).results  # fmt: skip
        taus[holdout] = {name: 100 * results.scores(name).mean() for name in results.methods}
    gaps, new = taus["cells"], taus["rows"]
    methods = ("independent", "fsic", "joint", "auto")
    met = targets(
        ("Gaps: `auto`'s τ ≥ 80", f"{gaps['auto']:.1f}", gaps["auto"] >= 80),
        ("New rows: no worse than `fsic`", f"{new['auto']:.1f}", new["auto"] >= new["fsic"]),
    )
    rows = [(f"`{name}`", f"{gaps[name]:.1f}", f"{new[name]:.1f}") for name in methods]
    return f"""
## PubFig's gaps

Mean Kendall's τ × 100 with 200 training labels a task, on 5 splits. `independent` and `fsic` tune
on validation labels besides, which `joint` and `auto` never see.

{met}
{table(["Method", "Gaps", "New rows"], rows)}"""
