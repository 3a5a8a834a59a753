"""Everything that the user gave, kept so that it can be given back."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from mtlcore.data.arrays import Indices, Mask
from mtlcore.data.formulas import Formulas, Reach
from mtlcore.data.readers.cells import Cells, as_cells

_BATCH_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Sheet:
    """The sheet of a workbook that holds the table. Rows and columns count from A1.

    Attributes
    ----------
    kind, workbook : the file's format, and its content unless it is too large to be given back.
    fixed : by column, the rows that are never filled, such as formulas and error cells.
    anchors : by column with merged cells, the row whose value each row shows.
    """

    name: str
    kind: str
    workbook: bytes
    formulas: Formulas
    fixed: Mapping[int, Indices]
    anchors: Mapping[int, Indices]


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
    sheet: Sheet | None = None

    @classmethod
    def of_columns(cls, names: list[str], columns: list[Any]) -> "Written":
        """For a format with types, which has nothing around its table."""
        rows = np.arange(len(columns[0]))
        return cls(columns.copy, partial(_records, columns), len(columns), rows, names=names)

    def cells(self, names: Sequence[str]) -> dict[str, Cells]:
        """The text of the table's rows in these columns."""
        columns = self.split() if names else ()
        return {name: as_cells(columns[self.places[name]]).take(self.rows) for name in names}

    def is_fixed(self, name: str) -> Mask:
        """The table's rows in which a workbook's cell is never filled, as a formula is not."""
        if self.sheet is None or name not in self.places:
            return np.zeros(len(self.rows), dtype=bool)
        anchors = self.sheet.anchors.get(place := self.places[name])
        shown = self.rows if anchors is None else anchors[self.rows]
        return np.isin(shown, self.sheet.fixed.get(place, []))

    def computed_from(
        self, rows: Mapping[str, Indices], reach: Reach = "any"
    ) -> dict[str, Indices]:
        """By column, the table's rows whose formulas read the cells in these rows, by column."""
        if self.sheet is None:
            return {}
        sheet, places = self.sheet.name, self.places
        cells = {(sheet, places[name]): self.rows[own] for name, own in rows.items() if len(own)}
        found = self.sheet.formulas.reading(cells, reach)
        is_computed = {
            name: np.isin(self.rows, found[sheet, place])
            for name, place in places.items()
            if (sheet, place) in found
        }
        return {name: np.flatnonzero(mask) for name, mask in is_computed.items() if mask.any()}


def _records(columns: list[Any]) -> Iterator[list[str]]:
    for start in range(0, len(columns[0]), _BATCH_ROWS):
        batch = (as_cells(column[start : start + _BATCH_ROWS]) for column in columns)
        texts = (cells.fill_null("").to_pylist() for cells in batch)
        yield from map(list, zip(*texts, strict=True))
