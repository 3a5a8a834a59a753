"""Choosing each task's refinement by its gain on held-out labels."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from mtlcore.base.arrays import Floats, sample_rows
from mtlcore.base.labels import Labels
from mtlcore.base.metrics import LossName
from mtlcore.base.solving import Progress, part_of
from mtlcore.fsic.criterion import WIDTHS, GridTooLargeError, Locations
from mtlcore.fsic.refiner import FSICRefiner, quiet_solvers

# A gain counts as evidence beyond this many standard errors: 90% one-sided confidence.
_EVIDENCE = 1.28
_FEWEST_LABELS = 8
_MOST_RANKED_LABELS = 1000


@dataclass(frozen=True)
class Refinement:
    """A point of the search."""

    lambda1: float
    lambda2: float
    locations: Locations

    def refiner(self) -> FSICRefiner:
        return FSICRefiner(**asdict(self), width=WIDTHS[self.locations], solver="lbfgs")


def choose_refiners(
    points: Sequence[Refinement],
    fit: Callable[[FSICRefiner], FSICRefiner],
    S: Floats,
    labels: Labels,
    losses: tuple[LossName, ...],
    progress: Progress,
    least_gains: Floats | float = 0.0,
) -> list[FSICRefiner | None]:
    """Each task's best refiner for the held-out predictions S; None where none gains enough."""
    chosen: list[FSICRefiner | None] = [None] * labels.n_tasks
    if min(S.shape) < 2:
        return chosen
    best, before = np.full(labels.n_tasks, least_gains), S[labels.rows, labels.tasks]
    for number, point in enumerate(points):
        report = part_of(progress, "Choosing each task's refinement", number, len(points))
        report("", 0)
        try:
            # A candidate is judged by its held-out gain, however its solver ended.
            with quiet_solvers():
                refiner = fit(point.refiner())
        except GridTooLargeError:
            if points[0].locations == "grid":
                raise
            break
        after = refiner.refine(S, report)[labels.rows, labels.tasks]
        for task, cells in enumerate(labels.task_slices()):
            gain = _assured_gain(labels.values[cells], before[cells], after[cells], losses[task])
            if gain > best[task]:
                chosen[task], best[task] = refiner, gain
    return chosen


def _assured_gain(truth: Floats, before: Floats, after: Floats, loss: LossName) -> float:
    """One task's gain, less what chance could explain."""
    if len(truth) < _FEWEST_LABELS:
        return -np.inf
    if loss == "squared":
        gains, spread = (truth - before) ** 2 - (truth - after) ** 2, 1
    else:
        rows = sample_rows(len(truth), _MOST_RANKED_LABELS)
        order, was, now = (
            np.sign(np.subtract.outer(v[rows], v[rows])) for v in (truth, before, after)
        )
        # τ is a mean over pairs, so its standard error is twice that of the rows' means.
        gains, spread = (order * (now - was)).mean(axis=1), 2
    return float(gains.mean() - _EVIDENCE * spread * gains.std(ddof=1) / np.sqrt(len(gains)))
