"""The part of reading a workbook that runs in a child process."""

import csv
import io
import json
from datetime import timedelta
from typing import BinaryIO

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.limits import check_size

# Unicode reserves this code for a program's own use. It tells the stored number 1.234
# from the typed text "1.234", which may mean 1234.
EXACT = "\ufdd0"
_MOST_SHEETS_TRIED = 10


def write_cell(value: object) -> str:
    """A stored value as text that can travel among typed cells."""
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds(), 3), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
        return EXACT + "-" * (value.days < 0) + clock
    if not isinstance(value, float):
        return str(value)
    return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{EXACT}{value}"


def write_sheet(content: bytes, output: BinaryIO, chosen: str | None) -> None:
    """Write a line of JSON on the sheets, and then the chosen one as CSV, from A1."""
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
        if (sheet := book.get_sheet_by_name(name)).start is not None:
            tried.append(sheet)
            if sheet.width > 1:
                break
    if not tried:
        raise DataError(f"The {'workbook' if chosen is None else 'sheet'} is empty.")
    sheet = max(tried, key=lambda each: each.width)
    margin = [""] * (sheet.start or (0, 0))[1]
    check_size(sheet.total_height, len(margin) + sheet.width)
    text = io.TextIOWrapper(output, encoding="utf-8", errors="replace", newline="")
    print(json.dumps([names, tried[0].name, sheet.name, len(margin) + sheet.width]), file=text)
    # The rows start at the sheet's top, and the columns at the first that is used.
    csv.writer(text).writerows([*margin, *map(write_cell, row)] for row in sheet.iter_rows())
    text.detach()
