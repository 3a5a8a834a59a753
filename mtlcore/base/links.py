"""Which rows belong together: each row's subject, the group around that, and its time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask

_LEAST_CHANCE = 1e-4


@dataclass(frozen=True, eq=False)
class Links:
    """An entry for each row, or None where the table has no such column.

    Attributes
    ----------
    subjects : equal for the rows of one subject. Without them, the table is one series.
    outer : equal for the subjects of one larger group, such as the classes of a school.
    times : NaN for a row whose time is blank. It is near no other row.
    """

    subjects: Indices | None = None
    outer: Indices | None = None
    times: Floats | None = None

    @property
    def _columns(self) -> tuple[Floats | None, ...]:
        return self.subjects, self.outer, self.times

    def __len__(self) -> int:
        return next(len(each) for each in self._columns if each is not None)

    def take(self, rows: Indices | Mask | slice) -> "Links":
        return Links(*(None if each is None else each[rows] for each in self._columns))

    def stack(self, below: "Links") -> "Links":
        pairs = zip(self._columns, below._columns, strict=True)
        return Links(*(None if a is None or b is None else np.append(a, b) for a, b in pairs))

    @cached_property
    def series(self) -> Indices:
        """Each row's subject, numbered from 0 in the order of their first rows."""
        if self.subjects is None:
            return np.zeros(len(self), dtype=np.intp)
        return pd.factorize(self.subjects)[0]

    @cached_property
    def units(self) -> Indices:
        """Likewise its outer group, or else its subject. Rows of two units are independent."""
        return self.series if self.outer is None else pd.factorize(self.outer)[0]

    @property
    def n_subjects(self) -> int:
        return int(self.series.max()) + 1

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1

    @cached_property
    def order(self) -> Indices:
        """The rows by unit, then by subject, and then by time."""
        times = () if self.times is None else (self.times,)
        return np.lexsort((*times, self.series, self.units))


def copied_within(values: Floats, series: Indices) -> Floats:
    """(rows, columns) with each blank taken from the first row of its subject that has a value."""
    firsts = pd.DataFrame(values).groupby(series).transform("first").to_numpy(float)
    return np.where(np.isnan(values), firsts, values)


def steady_columns(values: Floats, series: Indices) -> Mask:
    """The columns that never change within a subject, where chance would have changed them."""
    is_steady = np.zeros(values.shape[1], dtype=bool)
    for place, column in enumerate(values.T):
        known = pd.Series(column).dropna()
        subjects = known.groupby(series[known.index])
        if len(known) and (subjects.min() == subjects.max()).all():
            agreeing = float(np.sum(known.value_counts(normalize=True) ** 2))
            is_steady[place] = agreeing ** (len(known) - subjects.ngroups) < _LEAST_CHANCE
    return is_steady
