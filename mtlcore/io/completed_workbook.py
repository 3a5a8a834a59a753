"""Writing filled cells into the user's workbook.

A library that loads a workbook and saves it again drops what it does not know, such as charts. So
only the XML of the changed cells is edited, and every other part of the file is copied as it is.
"""

import io
import re
from bisect import bisect_left
from collections import Counter
from copy import deepcopy
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import openpyxl
from lxml import etree
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
from python_calamine import CalamineWorkbook

from mtlcore.io.readers.workbook import EDITABLE
from mtlcore.io.table import Fill, Reading, Sheet
from mtlcore.io.workbook_xml import Xlsx, address, column_of, corners

_COLOUR = "FFFFF2CC"
_EXAMPLES = 200
_SECONDS_A_DAY = 86_400
# Excel refuses a file whose elements are out of order, and these are the ones before `calcPr`.
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


def completed_workbook(reading: Reading, fills: list[Fill]) -> bytes:
    """The workbook with its gaps filled and coloured."""
    written, table = reading.written, reading.table
    assert written is not None and written.sheet is not None
    own = written.sheet
    book = _Book(own.workbook if own.kind in EDITABLE else _values_as_xlsx(own))
    sheet = book.sheet(own.name)
    for fill in fills:
        sheet.widen(fill.place)
        if fill.name not in table and written.header is not None:
            _put(sheet.cell(written.header, fill.place), fill.name)
        given = written.rows[table[fill.name].notna()] if fill.name in table else written.rows[:0]
        example = _commonest([sheet.find(row, fill.place) for row in given[:_EXAMPLES].tolist()])
        anchors = own.anchors.get(fill.place)
        for number, row in enumerate(written.rows[fill.rows].tolist()):
            if anchors is None or anchors[row] == row:
                cell = sheet.cell(row, fill.place)
                _put(cell, _stored_like(example.get("t"), fill, number))
                if style := book.filled_style(cell.get("s"), example.get("s", "0")):
                    cell.set("s", style)
    # Without a saved result, a formula is calculated when the file is opened.
    outdated = written.formulas_reading({fill.place: fill.rows for fill in fills})
    for (name, column), rows in outdated.items():
        for row in rows.tolist() if name in book.file.sheets else ():
            if (cell := book.sheet(name).find(row, column)) is not None:
                cell[:] = cell.findall("{*}f")
                cell.attrib.pop("t", None)
    if outdated:
        book.calculate_on_opening()
    return book.to_bytes()


class _Sheet:
    """A worksheet's cells, by their rows and columns from 0."""

    def __init__(self, root: Any) -> None:
        self._root, self._rows, number = root, dict[int, Any](), 0
        for row in root.iterfind("{*}sheetData/{*}row"):
            number = int(row.get("r", number + 1))
            self._rows[number - 1] = row

    def find(self, row: int, column: int) -> Any:
        cells = self._rows.get(row, ())
        place = bisect_left(cells, column, key=column_of)
        is_there = place < len(cells) and column_of(cells[place]) == column
        return cells[place] if is_there and cells[place].tag.endswith("}c") else None

    def cell(self, row: int, column: int) -> Any:
        """The cell, which is made if its row lacks it."""
        if (cell := self.find(row, column)) is None:
            cells = self._rows[row]
            place = bisect_left(cells, column, hi=len(cells.findall("{*}c")), key=column_of)
            cells.insert(place, cell := _new(cells, "c", r=address(row, column)))
            cells.attrib.pop("spans", None)
        return cell

    def widen(self, column: int) -> None:
        """Some programs read no further than the size that the sheet declares."""
        for extent in self._root.iterfind("{*}dimension"):
            first, (bottom, right) = corners(extent.get("ref"))
            extent.set("ref", f"{address(*first)}:{address(bottom, max(right, column))}")


class _Book:
    """An xlsx file, whose parts are parsed only when they are to be changed."""

    def __init__(self, content: bytes) -> None:
        self.file, self._changed = Xlsx(content), dict[str, Any]()
        self._sheets, self._styles = dict[str, _Sheet](), dict[Any, str | None]()

    def _part(self, name: str) -> Any:
        if name not in self._changed:
            self._changed[name] = self.file.parse(name)
        return self._changed[name]

    def sheet(self, name: str) -> _Sheet:
        if name not in self._sheets:
            self._sheets[name] = _Sheet(self._part(self.file.sheets[name]))
        return self._sheets[name]

    def filled_style(self, own: str | None, example: str) -> str | None:
        if (own, example) not in self._styles:
            self._styles[own, example] = self._add_style(own, example)
        return self._styles[own, example]

    def _add_style(self, own: str | None, example: str) -> str | None:
        """The blank's style, or else its neighbours', with their number format and a colour."""
        if self.file.styles is None:
            return None
        root = self._part(self.file.styles)
        fills, styles = root.find("{*}fills"), root.find("{*}cellXfs")
        if fills is None or styles is None or max(int(own or 0), int(example)) >= len(styles):
            return None
        # Excel takes the first two fills for its own, whatever they say.
        while len(fills) < 2:
            fills.append(_new(fills, "fill"))
        fills.append(fill := _new(fills, "fill"))
        fill.append(pattern := _new(fill, "patternFill", patternType="solid"))
        pattern.append(_new(fill, "fgColor", rgb=_COLOUR))
        styles.append(style := deepcopy(styles[int(own or example)]))
        style.attrib.update({"fillId": str(len(fills) - 1), "applyFill": "1"})
        if (number_format := styles[int(example)].get("numFmtId", "0")) != "0":
            style.attrib.update({"numFmtId": number_format, "applyNumberFormat": "1"})
        for each in (fills, styles):
            each.set("count", str(len(each)))
        return str(len(styles) - 1)

    def calculate_on_opening(self) -> None:
        root = self._part(self.file.book)
        if (settings := root.find("{*}calcPr")) is None:
            earlier = list(root.iterchildren(*(f"{{*}}{tag}" for tag in _BEFORE_CALCULATION)))
            earlier[-1].addnext(settings := _new(root, "calcPr"))
        settings.set("fullCalcOnLoad", "1")

    def to_bytes(self) -> bytes:
        with ZipFile(content := io.BytesIO(), "w") as archive:
            for member in self.file.archive.infolist():
                if (root := self._changed.get(member.filename)) is None:
                    part = self.file.archive.read(member)
                else:
                    part = etree.tostring(root, encoding="UTF-8", standalone=True)
                archive.writestr(ZipInfo(member.filename, member.date_time), part, ZIP_DEFLATED)
        return content.getvalue()


def _new(beside: Any, tag: str, **attributes: str) -> Any:
    """An element in the namespace of another."""
    return beside.makeelement(etree.QName(beside, tag), attributes)


def _commonest(cells: list[Any]) -> dict[str, str]:
    """The commonest type and style of these cells."""
    kinds = Counter((each.get("t", "n"), each.get("s", "0")) for each in cells if each is not None)
    return dict(zip("ts", max(kinds, key=kinds.__getitem__, default=()), strict=False))


def _stored_like(kind: str | None, fill: Fill, number: int) -> str | bool | float:
    text = fill.texts[number]
    if kind == "b":
        return text == "True"
    is_word = fill.numbers is None and not re.fullmatch(r"-?\d+", text)
    # Without neighbours, a duration has no format that would show it as one.
    if kind in ("s", "str", "inlineStr", "d") or is_word or (":" in text and kind is None):
        return text
    value = int(text) if fill.numbers is None else fill.numbers[number]
    return value / _SECONDS_A_DAY if ":" in text else value


def _put(cell: Any, value: str | bool | float) -> None:
    cell.attrib.pop("t", None)
    if isinstance(value, str):
        cell.set("t", "inlineStr")
        cell[:] = [_new(cell, "is")]
        cell[0].append(text := _new(cell, "t"))
        text.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        # _x0041_ is the format's escape for the letter A.
        text.text = re.sub(
            r"(?i)_(?=x[\dA-F]{4}_)", "_x005F_", ILLEGAL_CHARACTERS_RE.sub("", value)
        )
    else:
        cell.attrib.update({"t": "b"} if isinstance(value, bool) else {})
        cell[:] = [_new(cell, "v")]
        cell[0].text = repr(float(value)).removesuffix(".0")


def _values_as_xlsx(sheet: Sheet) -> bytes:
    book = openpyxl.Workbook()
    book.active.title = sheet.name
    source = CalamineWorkbook.from_filelike(io.BytesIO(sheet.workbook))
    cells = source.get_sheet_by_name(sheet.name, load_merged_cells=False)
    for row, values in enumerate(cells.to_python(skip_empty_area=False), 1):
        for column, value in enumerate(values, 1):
            if isinstance(value, str) and value:
                cell = book.active.cell(row, column, ILLEGAL_CHARACTERS_RE.sub("", value))
                cell.data_type = "s"  # Else text that starts with = would be a formula.
            elif value != "":
                book.active.cell(row, column, value)
    for column, anchors in sheet.anchors.items():
        for top, n_rows in Counter(anchors.tolist()).items():
            if n_rows > 1:
                book.active.merge_cells(
                    f"{address(top, column)}:{address(top + n_rows - 1, column)}"
                )
    book.save(content := io.BytesIO())
    return content.getvalue()
