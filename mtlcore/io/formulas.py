"""Which of a workbook's formulas would change if some of its cells did."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from mtlcore.base.arrays import Indices, Mask
from mtlcore.io.workbook_xml import Formula, column_number

CellsByColumn = Mapping[tuple[str, int], Indices]
"""For a sheet and a column, some of its rows in ascending order."""
Reach = Literal["any", "one row", "own row"]

_CORNER = r"(?:(\$?)([A-Z]{1,3}))?(?:(\$?)(\d+))?"
_AREA = re.compile(f"{_CORNER}(?::{_CORNER})?")
_LAST = 2**24
_MOST_STEPS = 20


class _Edge(NamedTuple):
    """A row or a column. One without a `$` moves as its formula is copied."""

    place: int
    moves: bool = False


class _Area(NamedTuple):
    """Cells that a formula reads, on any sheet if `sheet` is None."""

    sheet: str | None = None
    left: _Edge = _Edge(0)
    right: _Edge = _Edge(_LAST)
    top: _Edge = _Edge(0)
    bottom: _Edge = _Edge(_LAST)


class Formulas:
    """All of a workbook's formulas. `names` says what its defined names and tables stand for."""

    def __init__(self, formulas: Sequence[Formula], names: Mapping[str, str]) -> None:
        self._names = names
        self._formulas = [
            (each, np.array(each.rows), set(self._areas(each.text, each))) for each in formulas
        ]

    def reading(self, cells: CellsByColumn, reach: Reach = "any") -> CellsByColumn:
        """The formulas that read these cells, directly or through other formulas.

        A lookup or an average over many rows may read a cell without depending on it, so `reach`
        can keep to the references to one row, or to the formula's own.
        """
        found = defaultdict[tuple[str, int], Indices](lambda: np.arange(0))
        for step in count():
            reached = defaultdict[tuple[str, int], list[Indices]](list)
            for formula, rows, areas in self._formulas:
                hits = np.zeros(len(rows), dtype=bool)
                for area in areas:
                    is_one_row = area.top == area.bottom
                    is_own_row = is_one_row and area.top == (formula.origin[0], True)
                    if {"any": True, "one row": is_one_row, "own row": is_own_row}[reach]:
                        hits |= _reads(formula, rows, area, cells)
                if hits.any():
                    # A running total would otherwise take a step for each of its rows.
                    hits = np.maximum.accumulate(hits) if step > _MOST_STEPS else hits
                    reached[formula.sheet, formula.column].append(rows[hits])
            new = {key: np.setdiff1d(np.concatenate(reached[key]), found[key]) for key in reached}
            if not (cells := {key: rows for key, rows in new.items() if len(rows)}):
                break
            found |= {key: np.union1d(found[key], rows) for key, rows in cells.items()}
        return dict(found)

    def _areas(self, text: str, formula: Formula, depth: int = 0) -> Iterator[_Area]:
        # Imported here, so that only a workbook with formulas waits for openpyxl.
        from openpyxl.formula.tokenizer import Tokenizer, TokenizerError

        try:
            tokens = Tokenizer(f"={text}").items
        except (TokenizerError, IndexError):
            tokens = []
        # What cannot be followed may read anything.
        if not tokens or depth > 5 or re.search(r"\b(INDIRECT|OFFSET)\(", text):
            yield _Area()
            return
        for token in (each.value for each in tokens if each.subtype == "RANGE"):
            sheet, _, reference = token.rpartition("!")
            table, bracket, _ = reference.casefold().partition("[")
            if bracket and table in self._names:
                yield self._table_area(table, reference.casefold(), formula)
            elif table in self._names:
                yield from self._areas(self._names[table], formula, depth + 1)
            elif re.search(r"\d|:", reference) and (area := _AREA.fullmatch(reference)):
                sheet = sheet.removeprefix("'").removesuffix("'").replace("''", "'")
                yield _area(None if ":" in sheet else sheet or formula.sheet, area.groups(""))

    def _table_area(self, table: str, reference: str, formula: Formula) -> _Area:
        """Of a reference such as Table1[[#This Row],[a]:[b]]."""
        columns = (f"{table}[{each}]" for each in re.findall(r"\[([^][]*)\]", reference))
        texts = [self._names[each] for each in columns if each in self._names]
        areas = [next(self._areas(text, formula)) for text in texts or [self._names[table]]]
        area = areas[0]._replace(left=min(a.left for a in areas), right=max(a.right for a in areas))
        own = _Edge(formula.origin[0], moves=True)
        return area._replace(top=own, bottom=own) if "[#this row]" in reference else area


def _area(sheet: str | None, parts: tuple[str, ...]) -> _Area:
    corners, area = (parts[:4], parts[4:] if any(parts[4:]) else parts[:4]), _Area(sheet)
    if all(letters for _, letters, _, _ in corners):
        left, right = (_Edge(column_number(letters), not fixed) for fixed, letters, _, _ in corners)
        area = area._replace(left=left, right=right)
    if all(number for _, _, _, number in corners):
        top, bottom = (_Edge(int(number) - 1, not fixed) for _, _, fixed, number in corners)
        area = area._replace(top=top, bottom=bottom)
    return area


def _reads(formula: Formula, rows: Indices, area: _Area, cells: CellsByColumn) -> Mask:
    """Whether the formula's copy in each of these rows has any of the cells in this area."""
    across = formula.column - formula.origin[1]
    left, right = sorted(edge.place + across * edge.moves for edge in (area.left, area.right))
    hits = np.zeros(len(rows), dtype=bool)
    for (sheet, column), changed in cells.items():
        if left <= column <= right and (area.sheet or sheet).casefold() == sheet.casefold():
            down = rows - formula.origin[0]
            top, bottom = (edge.place + down * edge.moves for edge in (area.top, area.bottom))
            hits |= changed.searchsorted(bottom, "right") > changed.searchsorted(top)
    return hits
