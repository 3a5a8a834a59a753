"""The fills of linked rows, drawn over time for a chosen subject."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mtlcore.plots.timelines import draw_timeline
from mtlcore.results.result import Gallery, Result
from mtlcore.study.timelines import timelines_of

CAPTION = (
    "Each outcome has its measured values, and in its gaps the filled values with their intervals."
)
_MOST_SUBJECTS = 100


class Timelines(Result):
    title = "Over time"

    def applies(self) -> bool:
        has_all_rows = self.dataset.task_set.are_targets or not self.run.study.tasks
        return bool(self.fit.links and self.dataset.roles.time and has_all_rows)

    def blocks(self) -> Iterator[Gallery]:
        timelines = timelines_of(self.run)
        n_gaps = np.bincount(timelines.links.series, np.isfinite(timelines.filled).sum(axis=1))
        first = np.argsort(-n_gaps, kind="stable")[:_MOST_SUBJECTS].tolist()
        drawers = {
            timelines.subjects[each]: partial(draw_timeline, timelines, each) for each in first
        }
        yield Gallery("Subject, from the one with most gaps", drawers, CAPTION)
