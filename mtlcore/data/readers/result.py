"""A table before and after its columns have types, and where it stands in the user's file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from mtlcore.data.arrays import Indices
from mtlcore.data.errors import DataError
from mtlcore.data.written import Written


@dataclass(frozen=True)
class RoleHints:
    """Roles that the file's own layout gives away. `order` has the levels of ordered columns."""

    targets: tuple[str, ...] = ()
    task_column: str | None = None
    rank: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    order: tuple[tuple[str, tuple[str, ...]], ...] = ()


@dataclass(frozen=True)
class Found:
    """What a file showed of how it was written. It settles what new rows leave open.

    `limits` has the detection limit that stood for a column's `ND`. `missing` and `labels` have
    the codes that a statistics program's file declares, as 'age=99' and as pairs by column.
    `units` has the unit or currency that a column's numbers were written with.
    """

    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    limits: tuple[tuple[str, float], ...] = ()
    missing: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[tuple[str, str], ...]], ...] = ()
    units: tuple[tuple[str, str], ...] = ()


@dataclass
class Column:
    """A column on its way into the table. Text is searched for numbers and dates if `untyped`.

    Attributes
    ----------
    values : floats, dates or cells; None for a column that cannot be used.
    given : what the user gave, if the values are a conversion of it.
    precision : the type that its floats were stored in, which may not hold −999.9 exactly.
    unit : what a row of units under the names says.
    place : its position among the fields of a row, from 0.
    missing, order, labels : the codes for a gap, the levels in order, and each code's label.
    """

    name: str
    values: Any
    untyped: bool = False
    given: Any = None
    place: int = -1
    missing: Sequence[str] = ()
    order: tuple[str, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    is_index: bool = False
    precision: Any = float
    unit: str | None = None


@dataclass
class Source:
    """What a format's reader returns. `rows` has each row's number in the file, for messages."""

    columns: list[Column]
    details: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    hints: RoleHints = field(default_factory=RoleHints)
    sheets: tuple[str, ...] = ()
    rows: Indices | None = None
    written: Written | None = None


@dataclass(frozen=True, eq=False)
class Reading:
    """A table whose columns are typed as if each were a feature or a target.

    Attributes
    ----------
    table : unique text names, a RangeIndex, and float64, str or datetime64 columns.
    details : what was found, such as the format and the separator, in words.
    notes : a sentence for everything that was changed or dropped.
    sheets : what `ReadOptions.sheet` may name.
    problems : why a column has no type yet. It is text meanwhile, which suits some roles.
    unread : the rows where a column has a gap in place of something that the user wrote.
    warnings : reasons to doubt a column's values.
    """

    table: pd.DataFrame
    details: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    sheets: tuple[str, ...] = ()
    hints: RoleHints = field(default_factory=RoleHints)
    written: Written | None = None
    found: Found = field(default_factory=Found)
    problems: Mapping[str, str] = field(default_factory=dict)
    unread: Mapping[str, Indices] = field(default_factory=dict)
    warnings: Mapping[str, str] = field(default_factory=dict)

    def derived_from(self, names: Iterable[str]) -> list[str]:
        """The columns that a workbook mostly calculates from these, row by row."""
        if self.written is None or self.written.sheet is None:
            return []
        every = dict.fromkeys(names, np.arange(len(self.table)))
        computed = self.written.computed_from(every, "own row")
        return [n for n in computed if 2 * len(computed[n]) > len(self.table)]

    def require_types(self, names: Iterable[str]) -> None:
        """Raise the first problem of these columns."""
        for name in names:
            if name in self.problems:
                raise DataError(self.problems[name])
