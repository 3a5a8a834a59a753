"""Writing filled cells into the user's workbook."""

import io
import re
from collections import Counter
from copy import copy
from datetime import timedelta
from typing import Any

import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from openpyxl.styles import PatternFill
from python_calamine import CalamineWorkbook

from mtlcore.data.readers.result import Reading
from mtlcore.export.fills import Fill

_COLOUR = PatternFill("solid", fgColor="FFF2CC")
_EXAMPLES = 200


def completed_workbook(reading: Reading, fills: list[Fill]) -> bytes:
    """The workbook with its sheets and formats. A formula gives way to its saved value."""
    written, table = reading.written, reading.table
    assert written is not None and written.workbook is not None
    book = _open(written.workbook, reading.details["sheet"])
    sheet = book[reading.details["sheet"]]
    for fill in fills:
        column, rows = fill.place + 1, written.rows[fill.rows] + 1
        if fill.name not in table and written.header is not None:
            _put(sheet.cell(written.header + 1, column), fill.name)
        given = written.rows[table[fill.name].notna()] + 1 if fill.name in table else []
        example = _commonest([sheet.cell(int(row), column) for row in given[:_EXAMPLES]])
        for area in list(sheet.merged_cells.ranges):
            has_rows = ((area.min_row <= rows) & (rows <= area.max_row)).any()
            if has_rows and area.min_col <= column <= area.max_col:
                sheet.unmerge_cells(area.coord)
        for number, row in enumerate(rows.tolist()):
            cell = sheet.cell(row, column)
            _put(cell, _stored_like(example and example.value, fill, number))
            cell.fill = _COLOUR
            if example is not None:
                cell.number_format, cell.font = example.number_format, copy(example.font)
                cell.alignment = copy(example.alignment)
    book.save(content := io.BytesIO())
    return content.getvalue()


def _open(content: bytes, name: str) -> Any:
    try:
        book = openpyxl.load_workbook(io.BytesIO(content), data_only=True, rich_text=True)
        if name in book:
            return book
    except Exception:
        pass  # It is xls or ods, or has styles that openpyxl refuses. The values carry over.
    book = openpyxl.Workbook()
    book.active.title = name
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name(name)
    for row, values in enumerate(sheet.to_python(skip_empty_area=False), 1):
        for column, value in enumerate(values, 1):
            if value != "":
                _put(book.active.cell(row, column), value)
    return book


def _commonest(cells: list[Any]) -> Any:
    """A cell of the commonest type, or None."""
    kinds = Counter(cell.data_type for cell in cells)
    return max(cells, key=lambda cell: kinds[cell.data_type], default=None)


def _stored_like(example: Any, fill: Fill, number: int) -> Any:
    text = fill.texts[number]
    if isinstance(example, bool):
        return text == "True"
    if isinstance(example, str) or (fill.numbers is None and not re.fullmatch(r"-?\d+", text)):
        return text
    value = int(text) if fill.numbers is None else fill.numbers[number]
    return timedelta(seconds=value) if ":" in text else value


def _put(cell: Any, value: Any) -> None:
    cell.value = ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value
    if isinstance(value, str):
        cell.data_type = "s"  # Else text that starts with = would be a formula.
