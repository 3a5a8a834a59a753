"""The two losses of the FSIC paper: squared (Eq. 25) and pairwise rank (Eq. 24)."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from mtlcore.base.parameters import check_choice
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.errors import DataError, count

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
