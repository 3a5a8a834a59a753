"""Choosing settings on held-out labels: reading `cv`, and scoring a setting."""

from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import check_cv

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError, check_count
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import LossName, kendall_tau, mean_of_known
from mtlcore.base.splitters import (
    Subjects,
)
from mtlcore.validation.splitters import TaskKFold

_SCIKIT_LEARN_FOLDS = 5


class Fold(NamedTuple):
    train: Labels
    validation: Labels


def with_groups(labels: Labels, groups: ArrayLike | None, random_state: int | None) -> Labels:
    """The labels, with each group's rows held out together."""
    if groups is None:
        return labels
    if np.shape(groups) != labels.shape[:1]:
        raise DataError(f"groups must have one value for each of the {labels.shape[0]:,} rows.")
    return labels.under(Subjects.of(groups, random_state))


def make_folds(
    cv: Any, X: Floats, labels: Labels, random_state: int | None, groups: ArrayLike | None = None
) -> list[Fold]:
    """Read `cv` as scikit-learn does, or as one pair of (training, validation) masks.

    A side of a split is rows, as positions or a mask; or cells, as a mask shaped like Y or with
    an entry for each of the `Labels`.
    """
    if cv is None or isinstance(cv, Integral):
        return count_folds(labels, _SCIKIT_LEARN_FOLDS if cv is None else int(cv), random_state)
    if isinstance(cv, tuple | list) and len(cv) == 2 and all(_is_mask(s, labels) for s in cv):
        cv = [cv]
    if isinstance(cv, list) and cv and all(isinstance(fold, Fold) for fold in cv):
        return cv
    Y = labels if isinstance(cv, TaskKFold) else labels.to_dense()
    if not isinstance(Y, Labels) and labels.n_tasks == 1:
        Y = Y[:, 0]
    folds = [_fold(labels, split) for split in check_cv(cv).split(X, Y, groups)]
    if not (folds := [fold for fold in folds if len(fold.train)]):
        raise DataError("No split of cv trains on any label. Give it training rows with labels.")
    return folds


def count_folds(
    labels: Labels, n_folds: int, random_state: int | None, originals: Indices | None = None
) -> list[Fold]:
    """Folds by the labels' splitter, or else at random with each row beside its original."""
    check_count("cv", n_folds, least=2)
    rows = labels.labelled_rows
    if len(rows) < 2:
        return [Fold(labels, labels.select(np.zeros(len(labels), dtype=bool)))]
    if labels.splitter and (splits := labels.splitter.take(rows).folds(n_folds)):
        return [_fold(labels, (rows[train], rows[held_out])) for train, held_out in splits]
    folds = []
    for _, held_out in TaskKFold(min(n_folds, len(rows)), random_state=random_state).split(
        None, labels
    ):
        cells = np.isin(labels.rows if originals is None else originals[labels.rows], held_out)
        folds.append(Fold(labels.select(~cells), labels.select(cells)))
    return [fold for fold in folds if len(fold.train)]


def _is_mask(side: Any, labels: Labels) -> bool:
    if isinstance(side, tuple):
        return False
    is_pair = isinstance(side, list) and len(side) == 2 and labels.shape[0] != 2
    return not is_pair and np.asarray(side).dtype == bool


def _fold(labels: Labels, split: Sequence[Any]) -> Fold:
    train, validation = (_cells(labels, np.asarray(side)) for side in split)
    if np.asarray(split[0]).dtype == bool and (train & validation).any():
        raise DataError("cv's masks must share no cell. Hold each label out or train on it.")
    return Fold(labels.select(train), labels.select(validation))


def _cells(labels: Labels, side: Any) -> Any:
    if side.dtype != bool:
        return np.isin(labels.rows, np.arange(labels.shape[0])[side.astype(np.intp)])
    if side.shape == labels.shape:
        return side[labels.rows, labels.tasks]
    if side.shape == labels.shape[:1]:
        return side[labels.rows]
    if side.shape == (len(labels),):
        return side
    raise DataError("cv's masks must be shaped like Y, or have an entry for each row.")


def merit(truth: Floats, predicted: Floats, loss: LossName) -> float:
    """One task's held-out score, greater being better; NaN if it cannot be scored."""
    if loss == "rank":
        return kendall_tau(truth, predicted)
    return -float(np.mean((truth - predicted) ** 2)) if len(truth) else np.nan


def joint_merit(
    labels: Labels, predicted: Floats, losses: Sequence[LossName], scales: Floats | None
) -> float:
    """All tasks' score, in which each counts by its τ or by its error over its scale.

    Without `scales` the tasks measure one quantity, and each label counts alike.
    """
    if scales is None and "rank" not in losses:
        return merit(labels.values, predicted, "squared")
    scales = np.ones(labels.n_tasks) if scales is None else scales
    merits = [
        merit(labels.values[cells] / scale, predicted[cells] / scale, loss)
        for cells, scale, loss in zip(labels.task_slices(), scales, losses, strict=True)
    ]
    return mean_of_known(np.array(merits))


def best_point(merits: Iterable[Sequence[float]]) -> int:
    """The best point, given each fold's merit at every point; the first if none is scored."""
    means = [mean_of_known(column) for column in np.array(list(merits)).T]
    return int(np.nan_to_num(means, nan=-np.inf).argmax())
