"""The user's own table, with the gaps in its targets filled."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any

import pandas as pd

from mtlcore.base.arrays import Indices
from mtlcore.base.columns import is_number
from mtlcore.io.cells import is_value
from mtlcore.io.table import Fill, Reading, Written

# A sign before digits, or before more signs as in ++, runs nothing.
_FORMULA = re.compile(r"\s*(?:[=@].|[+-].*(?:[^\W\d]|\d\s*[-+*/^]\s*\d))", re.S)


@dataclass(frozen=True, eq=False)
class Completed:
    """A table with some cells filled. A target that it lacks is added at the right.

    `row_name` heads the rows' numbers in `marks_csv`.
    """

    reading: Reading
    find_fills: Callable[[], list[Fill]]
    row_name: str

    @cached_property
    def _written(self) -> Written:
        assert self.reading.written is not None
        return self.reading.written

    @property
    def workbook_name(self) -> str | None:
        """The name of the completed workbook, if the table came in one."""
        sheet = self._written.sheet
        if not (sheet and sheet.workbook):
            return None
        return "completed.xlsm" if sheet.kind == "xlsm" else "completed.xlsx"

    def csv(self) -> bytes:
        is_numeric = {
            p for n, p in self._written.places.items() if is_number(self.reading.table[n])
        }
        is_numeric |= {fill.place for fill in self._fills}
        return self._to_bytes(
            [
                _as_text(cell, place in is_numeric) if cell.lstrip()[:1] in "=@+-" else cell
                for place, cell in enumerate(record)
            ]
            for record in self._records()
        )

    def _to_bytes(self, records: Iterable[Iterable[object]]) -> bytes:
        given = self._written.separator or ""
        text = io.TextIOWrapper(content := io.BytesIO(), "utf-8-sig", newline="")
        # Spaces cannot set off a blank cell.
        csv.writer(text, delimiter="," if given in " \x1f" else given).writerows(records)
        text.flush()
        return content.getvalue()

    def marks_csv(self) -> bytes:
        """Each filled cell: its row as the other files count it, and its line in `csv`."""
        written, fills = self._written, self._fills
        given = written.cells([fill.name for fill in fills if fill.name in written.places])
        marks: list[tuple[Any, ...]] = []
        for fill in fills:
            was = given[fill.name].take(fill.rows).to_pylist() if fill.name in given else []
            rows, lines = (fill.rows + 1).tolist(), (self._lines[fill.rows] + 1).tolist()
            for row, line, old, new in zip_longest(rows, lines, was, fill.texts):
                texts = (_as_text(each or "", True) for each in (fill.name, old, new))
                marks.append((row, *texts, line))
        marks.sort(key=lambda mark: mark[0])
        names = self.row_name, "column", "was", "filled", "line"
        return self._to_bytes(chain([names], marks))

    def head(self, n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The first rows as text under the table's names, and which of their cells are filled."""
        places = {**self._written.places, **{fill.name: fill.place for fill in self._fills}}
        lines = self._lines[:n_rows]
        records = list(islice(self._records(), lines[-1] + 1))
        rows = [dict(enumerate(records[line])) for line in lines]
        cells = {name: [row.get(place, "") for row in rows] for name, place in places.items()}
        is_filled = pd.DataFrame(False, range(len(lines)), list(places))
        for fill in self._fills:
            is_filled.loc[fill.rows[fill.rows < n_rows], fill.name] = True
        return pd.DataFrame(cells), is_filled

    def workbook(self) -> bytes:
        # Imported here, so that `import mtlcore` does not wait for openpyxl.
        from mtlcore.io.completed_workbook import completed_workbook

        return completed_workbook(self.reading, self._fills)

    @property
    def _lines(self) -> Indices:
        """The positions of the table's rows among `_records`."""
        return self._written.rows + (self._written.names is not None)

    def _records(self) -> Iterator[list[str]]:
        written, changes = self._written, defaultdict[int | None, list[tuple[int, str]]](list)
        has_names = written.names is not None
        for fill in self._fills:
            if fill.name not in written.places:
                changes[0 if has_names else written.header].append((fill.place, fill.name))
            for line, text in zip(self._lines[fill.rows].tolist(), fill.texts, strict=True):
                changes[line].append((fill.place, text))
        # The saved result of such a formula would contradict the cells beside it.
        outdated = written.formulas_reading({fill.place: fill.rows for fill in self._fills})
        for (sheet, place), lines in outdated.items():
            for line in lines.tolist() if written.sheet and sheet == written.sheet.name else ():
                changes[line].append((place, ""))
        for line, record in enumerate(
            chain([list(written.names or ())] * has_names, written.records())
        ):
            is_short = line == written.header and len(record) == written.width - 1
            if is_short and line in changes and self.reading.hints.identifiers:
                record.insert(0, "")  # R leaves out the name of its index.
            for place, text in changes.get(line, ()):
                record += [""] * (place + 1 - len(record))
                record[place] = text
            yield record

    @cached_property
    def _fills(self) -> list[Fill]:
        return self.find_fills()


def _as_text(cell: str, is_numeric: bool) -> str:
    """With an apostrophe if a spreadsheet would run it as a formula."""
    is_quantity = is_numeric and cell.lstrip()[:1] in "+-" and is_value(cell.strip())
    return "'" + cell if _FORMULA.match(cell) and not is_quantity else cell
