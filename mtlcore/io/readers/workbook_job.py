"""The part of reading a workbook that runs in a child process."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

from lxml.etree import XMLSyntaxError
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.limits import MOST_COLUMNS, check_size
from mtlcore.io.stored_values import EXACT, write_cell
from mtlcore.io.workbook_xml import Cell, Extras, Formula, Ods, Xlsx, address

_MOST_SHEETS_TRIED = 10
_MOST_BLANKS = 15_000_000


@dataclass(frozen=True)
class About:
    """What `write_sheet` says of a workbook. `first` is the first sheet with cells."""

    sheets: list[str]
    first: str
    sheet: str
    width: int
    merges: list[tuple[Cell, Cell]]
    errors: list[tuple[Cell, str]]
    formulas: list[Formula]
    names: dict[str, str]


def write_sheet(content: bytes, output: BinaryIO, kind: str, chosen: str | None) -> None:
    """Write the chosen sheet as CSV, from A1, and then a line of JSON about the workbook."""
    xml: Xlsx | Ods | None = Xlsx(content) if kind in ("xlsx", "xlsm") else None
    if kind == "ods":
        with suppress(XMLSyntaxError):  # Calamine tells a password from damage.
            xml = Ods(content)
            for extras in xml.sheets.values():  # It reads all sheets of an ods file at once.
                _check_extent(extras)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError as error:
        raise DataError("The workbook has a password. Save a copy without one.") from error
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    names = [s.name for s in sorted(sheets, key=lambda s: s.visible != SheetVisibleEnum.Visible)]
    if chosen not in (None, *names):
        raise DataError(
            f"The workbook has no sheet {chosen!r}. "
            f"Set the option 'sheet' to one of {quote_names(names)}."
        )
    # An empty sheet, or a cover with one column of prose, often comes before the table.
    tried = []
    for name in names[:_MOST_SHEETS_TRIED] if chosen is None else [chosen]:
        _check_extent(extras := xml.extras(name) if xml and name in xml.sheets else Extras(name))
        sheet = book.get_sheet_by_name(name, load_merged_cells=kind != "ods")
        if sheet.start is not None:
            tried.append((sheet, extras))
            if sheet.width > 1:
                break
    if not tried:
        raise DataError(f"The {'workbook' if chosen is None else 'sheet'} is empty.")
    sheet, extras = max(tried, key=lambda each: each[0].width)
    # A formula that has no result yet is beyond calamine's cells.
    width = 1 + max((sheet.end or (0, 0))[1], extras.rightmost[1])
    check_size(sheet.total_height, width)

    text = io.TextIOWrapper(output, encoding="utf-8", errors="replace", newline="")
    csv.writer(text).writerows(_rows(sheet, extras, width))
    formulas = list(extras.formulas.values())
    for name in xml.sheets if xml else ():
        if xml and name != sheet.name and xml.has_formulas(name):
            formulas += xml.extras(name).formulas.values()
    merges = extras.merges if kind == "ods" else sheet.merged_cell_ranges or []
    errors, defined = list(extras.errors.items()), xml.names if xml else {}
    about = About(names, tried[0][0].name, sheet.name, width, merges, errors, formulas, defined)
    json.dump(vars(about), text)
    text.detach()


def _rows(sheet: CalamineSheet, extras: Extras, width: int) -> Iterator[list[str]]:
    """An error cell is given as a blank, and added to `extras`."""
    shown = defaultdict[int, dict[int, str]](dict)
    for (row, column), value in extras.shown.items():
        # As a feature 0007 is still the number 7, and as an identifier it gets its zeros back.
        shown[row][column] = EXACT + str(value) if str(value).isdigit() else write_cell(value)
    # The rows start at the sheet's top, and the columns at the first that is used.
    left = (sheet.start or (0, 0))[1]
    rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
    for row, values in enumerate(rows):
        cells = [""] * width
        cells[left : left + len(values)] = map(write_cell, values)
        for column, each in enumerate(values, left) if CellError in map(type, values) else ():
            if isinstance(each, CellError):
                cells[column], extras.errors[row, column] = "", each.value
        for column, text in shown.get(row, {}).items():
            cells[column] = text
        yield cells


def _check_extent(extras: Extras) -> None:
    """Calamine takes memory for the whole rectangle around the cells, however few they are."""
    height, width = extras.lowest[0] + 1, extras.rightmost[1] + 1
    n_blanks = height * width - extras.n_cells
    is_mostly_blank = n_blanks > 20 * extras.n_cells
    if is_mostly_blank and (n_blanks > _MOST_BLANKS or width > MOST_COLUMNS):
        last_row, last_column = address(*extras.lowest), address(*extras.rightmost)
        where = f"its cell {last_row}"
        if last_row != last_column:
            where = f"{last_row} in its last row and {last_column} in its last column"
        raise DataError(
            f"Sheet {extras.sheet!r} is mostly empty, but reaches past the limit on size, to "
            f"{where}. Delete what lies far from the table, and save the workbook again."
        )
