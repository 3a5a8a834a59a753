"""The tasks' losses, and scores that skip missing labels."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import kendalltau
from sklearn.metrics import make_scorer, r2_score
from sklearn.utils import check_array

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError, check_choice, count

Metric = Literal["mse", "tau", "auc"]

_MOST_TABULATED_RANKS = 20


def kendall_tau(truth: Floats, predicted: Floats) -> float:
    """(concordant − discordant) / pairs whose true ranks differ; NaN if there is no such pair."""
    true_levels, true_counts = np.unique(truth, return_inverse=True, return_counts=True)[1:]
    levels, counts = np.unique(predicted, return_inverse=True, return_counts=True)[1:]
    true_pairs, pairs = _untied_pairs(true_counts), _untied_pairs(counts)
    if true_pairs == 0 or pairs == 0:
        return np.nan if true_pairs == 0 else 0.0
    if len(true_counts) > _MOST_TABULATED_RANKS:
        # SciPy's τ-b has the same numerator, over the geometric mean of the two counts.
        tau_b = kendalltau(truth, predicted, method="asymptotic").statistic
        return float(tau_b * np.sqrt(pairs / true_pairs))
    # With few ranks, counting in a table of predictions × ranks is several times faster.
    ranks = np.arange(len(true_counts))
    table = np.bincount(levels * len(ranks) + true_levels, minlength=len(counts) * len(ranks))
    table = table.reshape(-1, len(ranks)).astype(float)
    predicted_lower = np.cumsum(table, axis=0) - table
    return float(np.vdot(table, predicted_lower @ np.sign(ranks - ranks[:, None])) / true_pairs)


def auc(truth: Floats, predicted: Floats) -> float:
    """The area under the ROC curve of a two-valued target, which is (τ + 1) / 2."""
    return (kendall_tau(truth, predicted) + 1) / 2


def _untied_pairs(counts: Indices) -> float:
    return (float(counts.sum()) ** 2 - float(np.square(counts, dtype=float).sum())) / 2


def _mse(truth: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    return float(np.average((truth - predicted) ** 2, weights=weights))


def _r2(truth: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    return r2_score(truth, predicted, sample_weight=weights) if len(truth) > 1 else np.nan


def _rmse(truth: Floats, predicted: Floats, weights: Floats | None = None) -> float:
    return _mse(truth, predicted, weights) ** 0.5


METRICS: dict[str, Callable[..., float]] = {
    "r2": _r2,
    "mse": _mse,
    "rmse": _rmse,
    "tau": kendall_tau,
    "auc": auc,
}


def as_columns(Y: Any) -> Floats:
    """Rows × tasks as floats, with NaN for pandas' NA too."""
    values = check_array(Y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    return values.reshape(len(values), -1)


def masked_score(
    Y: ArrayLike, predicted: ArrayLike, metric: str = "r2", sample_weight: ArrayLike | None = None
) -> float:
    """The mean over tasks of `metric` on each task's labelled rows."""
    if sample_weight is not None and metric in ("tau", "auc"):
        raise DataError(f"{metric!r} takes no sample weights. Use 'r2', 'mse' or 'rmse'.")
    truths, predictions = as_columns(Y), as_columns(predicted)
    scores = []
    for truth, prediction in zip(truths.T, predictions.T, strict=True):
        if (rows := ~np.isnan(truth)).any():
            weights = () if sample_weight is None else (np.asarray(sample_weight)[rows],)
            scores.append(METRICS[metric](truth[rows], prediction[rows], *weights))
    return mean_of_known(np.array(scores))


def mean_of_known(values: Floats) -> float:
    """The mean of the values that are not NaN; NaN, without a warning, if there is none."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def masked_scorer(metric: str = "r2") -> Any:
    """Make a scikit-learn scorer for targets with gaps.

    Each task is scored on its labelled rows, and the tasks' scores are averaged. A task that cannot
    be scored is left out.

    Parameters
    ----------
    metric : {"r2", "mse", "rmse", "tau", "auc"}, default="r2"
        The score. "tau" is Kendall's τ over the pairs whose true values differ. "auc" is for
        targets with two values; with more, it is the concordance index, (τ + 1) / 2. These two
        take no sample weights.

    Returns
    -------
    callable
        A `scorer(estimator, X, Y)`, to pass as `scoring`. Greater is better, so "mse" and "rmse"
        are negated.

    Raises
    ------
    DataError
        If there is no such metric.

    See Also
    --------
    TaskKFold : The splitter to use with it.

    Examples
    --------
    >>> import mtlcore
    >>> from sklearn.model_selection import cross_val_score
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> Y = data.Y
    >>> Y.iloc[::2, 0] = None
    >>> scorer, folds = mtlcore.masked_scorer("mse"), mtlcore.TaskKFold(3)
    >>> scores = cross_val_score(mtlcore.FETR(), data.X, Y, scoring=scorer, cv=folds)
    >>> [-0.5 < score < 0 for score in scores.tolist()]
    [True, True, True]
    """
    check_choice("metric", metric, METRICS)
    return make_scorer(masked_score, greater_is_better=metric not in ("mse", "rmse"), metric=metric)


LossName = Literal["squared", "rank"]
Loss = LossName | Sequence[LossName]


def loss_of_each_task(loss: Loss, n_tasks: int) -> tuple[LossName, ...]:
    losses = (loss,) * n_tasks if isinstance(loss, str) else tuple(loss)
    if len(losses) != n_tasks:
        raise DataError(
            f"loss has {len(losses)} values for {count(n_tasks, 'task')}. Give one, or one each."
        )
    for name in losses:
        check_choice("loss", name, get_args(LossName))
    return losses


def ranked_pairs(values: Floats, most: int = 50_000) -> tuple[Indices, Indices]:
    """Positions (higher, lower) of every pair whose values differ, or of a fixed sample of them."""
    order = np.argsort(values, kind="stable")
    n_below = np.searchsorted(values[order], values[order])
    ends = np.cumsum(n_below)
    n_pairs = int(n_below.sum())
    chosen = (
        np.arange(n_pairs)
        if n_pairs <= most
        else np.random.default_rng(0).integers(n_pairs, size=most)
    )
    higher = np.searchsorted(ends, chosen, side="right")
    return order[higher], order[chosen - (ends - n_below)[higher]]


def calibration(scores: Floats, values: Floats) -> tuple[float, float]:
    """The slope and intercept that give rank scores the mean and spread of their labels."""
    slope = float(values.std() / scores.std()) if scores.std() > 0 else 0.0
    return slope, float(values.mean() - slope * scores.mean())
