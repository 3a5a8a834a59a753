"""The FETR poster's table."""

import numpy as np

from benchmarks.pages import table, targets
from benchmarks.results.reporting import methods_table, spread
from mtlcore import FETR, compare, load_dataset
from mtlcore.base.labels import Scaling
from mtlcore.base.stages import Work
from mtlcore.models.learners import QuickLearners
from mtlcore.models.rivals.simple import PooledRidge
from mtlcore.validation.experiment import prepare
from mtlcore.validation.splitters import SplitSettings

SCHOOL = {
    "ridge": "0.9882",
    "mtfl": "0.8891",
    "mtrl": "0.9007",
    "mtfrl": "0.8451",
    "fetr": "0.8134",
}
SARCOS = {
    "ridge": "31.40, 22.90, 9.13, 10.30, 0.14, 0.84, 0.46",
    "mtfl": "31.41, 22.91, 9.13, 10.33, 0.14, 0.83, 0.45",
    "mtrl": "31.09, 22.69, 9.08, 9.74, 0.14, 0.83, 0.44",
    "mtfrl": "31.13, 22.60, 9.10, 9.74, 0.13, 0.83, 0.45",
    "fetr": "31.08, 22.68, 9.08, 9.73, 0.13, 0.83, 0.43",
    "network_per_task": "24.81, 17.20, 8.97, 8.36, 0.13, 0.72, 0.34",
    "shared_network": "12.01, 10.54, 5.02, 7.15, 0.09, 0.70, 0.27",
    "mtfrl_network": "11.02, 9.51, 4.99, 7.11, 0.08, 0.62, 0.27",
    "fetr_network": "10.77, 9.34, 4.95, 7.01, 0.08, 0.59, 0.24",
}
FOLDS = {"repeats": 10, "holdout": "folds", "labels_per_task": "all", "refit": False}


def school() -> str:
    dataset = load_dataset("school")
    found = compare(
        dataset, [*SCHOOL, "pooled", "sparse_low_rank", "curriculum", "mixed", "auto"], **FOLDS
    )
    variances = Scaling.of_tasks(dataset.labels).scale ** 2

    def normalised(scores):
        return np.nanmean(scores / variances, axis=1, keepdims=True)

    error = normalised(found.results.scores("fetr")).mean()
    return f"""
## School, 10-fold cross-validation

The figure is the mean over schools of test MSE over the variance of all that school's scores.
Eight folds train, one validates and one tests. Our FETR has a shared mean here, which the poster's
and the three rivals lack, and our ridge tunes each school's penalty.

{targets(("Tuned FETR's mean per-school nMSE ≤ 0.74", f"{error:.4f}", error <= 0.74))}
{methods_table(found, ["nMSE"], normalised, SCHOOL, 4)}"""


def school_with_few_labels() -> str:
    dataset = load_dataset("school")
    models = {
        "Ridge per school": QuickLearners("ridge"),
        "Pooled ridge": PooledRidge(task_intercepts=False),
        "Pooled ridge with school intercepts": PooledRidge(),
        "`FETR()`": FETR(),
        "`FETR(shared_mean=True)`": FETR(shared_mean=True),
    }
    errors = {name: [] for name in models}
    for seed in range(10):
        split = prepare(Work(), dataset, SplitSettings("all", validation=0, test=0.8, seed=seed))
        for name, model in models.items():
            predicted = model.fit(split.X, split.train).predict_cells(split.X, split.test)
            errors[name].append(
                np.mean((predicted - split.test.values) ** 2) / split.test.values.var()
            )
    means = [np.mean(values) for values in errors.values()]
    goal = "`FETR(shared_mean=True)` within 2% of pooled ridge with school intercepts"
    excess = 100 * (means[4] / means[2] - 1)
    return f"""
## School, 20% for training

Test MSE over the target's variance, pooled over rows, on 10 splits. All methods are at their
defaults, with no validation labels.

{targets((goal, f"{excess:+.2f}%", excess <= 2))}
{table(["Method", "nMSE"], [(name, spread(values, 3)) for name, values in errors.items()])}"""


def sarcos() -> str:
    found = compare(
        load_dataset("sarcos"), [*SARCOS, "sparse_low_rank", "curriculum", "auto"], **FOLDS
    )
    error = found.results.scores("fetr_network").mean()
    columns = [f"Joint {joint}" for joint in range(1, 8)]
    return f"""
## SARCOS

Test MSE. The poster trains on 44,484 rows and tests on 4,449. We cross-validate within those
4,449, since the larger file is reported to contain most of them. The poster gives no details of
its networks' training, so ours compare with each other rather than with its figures.

{targets(("`FETRNetwork` mean MSE ≤ 3.0", f"{error:.2f}", error <= 3))}
{methods_table(found, [*columns, "Mean"], lambda s: np.column_stack([s, s.mean(1)]), SARCOS, 2)}"""
