"""Ranking blank cells by how much uncertainty their measurement would remove."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.conditioning import padded_precisions
from mtlcore.base.solving import Progress
from mtlcore.models.joint.model import JointModel


class Ranking(NamedTuple):
    """Blank cells, the most useful first. Uncertainty is variance, in each task's z-scores.

    Attributes
    ----------
    tasks : of a target with classes, the first.
    removed : the uncertainty that measuring it removes from its row's blanks, itself included,
        once the cells before it have been measured.
    own : how much of that is the cell's own.
    total : the uncertainty of all blank cells.
    """

    rows: Indices
    tasks: Indices
    removed: Floats
    own: Floats
    total: float


def rank_blanks(
    model: JointModel,
    X: Floats,
    known: Mask,
    matters: Mask,
    is_open: Mask,
    columns: Indices,
    most: int,
    progress: Progress,
) -> Ranking:
    """The `most` best cells among those that are open (rows, tasks).

    Other cells that are not `known` are never picked, but their uncertainty counts if it
    `matters`. A column's tasks are one cell.
    """
    best, total = np.empty((4, 0)), 0.0
    for number, task_set in enumerate(model.sets):
        tasks, blank = task_set.tasks, np.flatnonzero(~known[:, task_set.tasks].all(axis=1))
        process, is_together = task_set.process, columns[tasks, None] == columns[tasks]
        shares = 1 / is_together.sum(axis=0)
        for chunk in row_chunks(len(blank), max(len(tasks) ** 2, len(process.centres))):
            progress(
                "Ranking the blank cells", (number + chunk.start / len(blank)) / len(model.sets)
            )
            rows = blank[chunk]
            has = known[np.ix_(rows, tasks)]
            spread = process.prior(model.scaled(X[rows]), np.zeros(len(rows), dtype=bool))[1]
            C = process.covariances(spread)
            C -= C @ padded_precisions(C, has) @ C
            weights = np.sqrt(shares) * matters[np.ix_(rows, tasks)]
            C *= weights[:, :, None] * weights[:, None, :]
            total += np.einsum("itt->", C)
            least = best[2, -1] if best.shape[1] == most else 0
            choices = is_open[np.ix_(rows, tasks)]
            for places, picked, removed, own in _measure_in_turn(C, choices, is_together, least):
                best = np.hstack([best, [rows[places], tasks[picked], removed, own]])
            best = best[:, np.argsort(-best[2], kind="stable")[:most]]
    return Ranking(best[0].astype(np.intp), best[1].astype(np.intp), best[2], best[3], float(total))


def _measure_in_turn(
    C: Floats, is_blank: Mask, is_together: Mask, least: float
) -> Iterator[tuple[Indices, Indices, Floats, Floats]]:
    """In each row, pick the blank that removes most variance, condition on it, and go on.

    A row is left once its best removes less than `least`. So that a row's cells stay in order, none
    is credited with more than the one before it.
    """
    places = np.flatnonzero(is_blank.any(axis=1))
    C, is_blank, before = C[places], is_blank[places], np.full(len(places), np.inf)
    while len(places):
        each, variances = np.arange(len(places)), np.einsum("itt->it", C).copy()
        gains = np.einsum("ist,ist->it", C, C) / np.maximum(variances, 1e-12)
        picked = is_together[np.where(is_blank, gains @ is_together, -1).argmax(axis=1)]
        waiting, is_blank = picked.copy(), is_blank & ~picked
        while (has_more := waiting.any(axis=1)).any():
            task = waiting.argmax(axis=1)
            spreads = np.sqrt(np.maximum(C[each, task, task], 1e-12))
            along = C[each, task] * (has_more / spreads)[:, None]
            C -= along[:, :, None] * along[:, None, :]
            waiting[each, task] = False
        before = np.minimum(before, variances.sum(axis=1) - np.einsum("itt->i", C))
        own = np.minimum(np.sum(variances * picked, axis=1), before)
        yield places, picked.argmax(axis=1), before, own
        go_on = is_blank.any(axis=1) & (before >= least)
        C, is_blank, places, before = C[go_on], is_blank[go_on], places[go_on], before[go_on]
