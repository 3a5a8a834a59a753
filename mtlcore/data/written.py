"""Everything that the user gave, kept so that it can be given back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mtlcore.data.arrays import Indices
from mtlcore.data.readers.cells import Cells, as_cells

_BATCH_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Written:
    """A file's cells, titles and blank rows included. Text is split only on demand.

    Attributes
    ----------
    split, records : give the columns, or the rows as lists of text.
    rows, places : the positions there of the table's rows, and by name of its columns.
    header : the position of the row of names. Formats with types have `names` in its place.
    """

    split: Callable[[], Sequence[Any]]
    records: Callable[[], Iterable[list[str]]]
    width: int
    rows: Indices = field(default_factory=partial(np.arange, 0))
    places: Mapping[str, int] = field(default_factory=dict)
    header: int | None = None
    names: Sequence[str] | None = None
    separator: str | None = None
    workbook: bytes | None = None

    @classmethod
    def of_columns(cls, names: list[str], columns: list[Any]) -> "Written":
        """For a format with types, which has nothing around its table."""
        rows = np.arange(len(columns[0]))
        return cls(columns.copy, partial(_records, columns), len(columns), rows, names=names)

    def cells(self, names: Sequence[str]) -> dict[str, Cells]:
        """The text of the table's rows in these columns."""
        columns = self.split() if names else ()
        return {name: as_cells(columns[self.places[name]]).take(self.rows) for name in names}


def _records(columns: list[Any]) -> Iterator[list[str]]:
    for start in range(0, len(columns[0]), _BATCH_ROWS):
        batch = (as_cells(column[start : start + _BATCH_ROWS]) for column in columns)
        texts = (cells.fill_null("").to_pylist() for cells in batch)
        yield from map(list, zip(*texts, strict=True))
