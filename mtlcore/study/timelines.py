"""One subject's or series' outcomes over time: what was measured, and what was filled in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import as_text, as_word
from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.links import Links
from mtlcore.base.stages import stage
from mtlcore.data.dataset import Dataset
from mtlcore.study.fits import Fits

NO_LINKS = "This data has no subjects and no time, so there is no timeline to draw."


@dataclass(frozen=True, eq=False)
class Timelines:
    """Tables of (rows, outputs) in own units, for all rows of a run's data.

    Attributes
    ----------
    measured, filled : the labels, and the predictions of the gaps. Each has NaN elsewhere.
    ends : (2, rows, outputs), the intervals of the gaps.
    """

    dataset: Dataset
    coverage: float
    links: Links
    measured: Floats
    filled: Floats
    ends: Floats

    @cached_property
    def subjects(self) -> list[str]:
        """In the order of their first rows. A subject in an outer group is named after both."""
        roles, table = self.dataset.roles, self.dataset.table
        if roles.subject is None:
            return ["the series"]
        firsts = table.iloc[np.unique(self.links.series, return_index=True)[1]]
        names = as_text(firsts[roles.subject])
        if roles.outer_group and names.dropna().duplicated().any():
            names = as_text(firsts[roles.outer_group]).fillna("") + " / " + names
        return names.fillna(pd.Series(firsts.index + 1, firsts.index).map("row {}".format)).tolist()

    def position(self, subject: object) -> int:
        if (name := as_word(subject)) not in self.subjects:
            raise DataError(
                f"There is no subject {name!r}. Choose one such as {quote_names(self.subjects)}."
            )
        return self.subjects.index(name)

    def rows(self, position: int) -> Indices:
        """A subject's rows in time order, without any whose time is blank."""
        order = self.links.order
        rows = order[self.links.series[order] == position]
        return rows if self.links.times is None else rows[~np.isnan(self.links.times[rows])]


@stage
def timelines_of(run: Fits) -> Timelines:
    if (links := run.dataset.links) is None:
        raise DataError(f"{NO_LINKS} Name such a column as the group, or as the time.")
    predictions = run.predictions()
    if run.study.tasks and run.dataset.task_set.are_groups:
        raise DataError("A timeline needs all groups. Use all tasks again.")
    measured = np.asarray(predictions.known)
    ends = run.predictor.forecaster.ends(predictions.forecast, predictions.coverage)
    filled, ends = (np.where(np.isnan(measured), e, np.nan) for e in (predictions.values, ends))
    return Timelines(run.dataset, predictions.coverage, links, measured, filled, ends)
