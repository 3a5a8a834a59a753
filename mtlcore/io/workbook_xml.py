"""What a workbook's XML says beyond the values that calamine gives: formulas and formats."""

import io
import posixpath
import re
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple
from zipfile import ZipFile

from lxml import etree

Cell = tuple[int, int]
"""A row and a column, from 0."""

# A workbook needs no entities, and one from outside could read other files.
_PARSING: dict[str, Any] = {"resolve_entities": False, "huge_tree": True}
_BUILT_IN_CLOCKS = dict.fromkeys(("18", "19", "20", "21", "45", "47"), "h:mm")
_LITERAL = re.compile(r'"([^"]*)"|\\(.)')
_RELATIVE_ROW = re.compile(r"(?<=[A-Z])\d+\b")
_ODS_AREA = re.compile(r"\[\$?('[^']*'|[^.\]]*)\.([$A-Z\d]+)(?::[^.\]]*\.([$A-Z\d]+))?\]")
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"


class Formula(NamedTuple):
    """A formula as it is written at `origin`, and the cells of one column that it is copied to."""

    sheet: str
    column: int
    rows: list[int]
    text: str
    origin: Cell


@dataclass
class Extras:
    """What is found in one sheet.

    Attributes
    ----------
    merges, errors : each merged area's first and last cell, and each error cell's text. Calamine
        gives these itself, except for ods.
    shown : a code such as 0007 for the number 7, or a duration that calamine would take for a date.
    zeros : the formulas whose saved result is 0.
    lowest, rightmost : the farthest cells that hold anything, of `n_cells` or fewer.
    """

    sheet: str
    formulas: dict[tuple[int, str], Formula] = field(default_factory=dict)
    merges: list[tuple[Cell, Cell]] = field(default_factory=list)
    errors: dict[Cell, str] = field(default_factory=dict)
    shown: dict[Cell, str | timedelta] = field(default_factory=dict)
    zeros: list[Cell] = field(default_factory=list)
    lowest: Cell = (0, 0)
    rightmost: Cell = (0, 0)
    n_cells: int = 0

    def add_formula(self, cell: Cell, text: str, origin: Cell) -> None:
        row, column = cell
        # Copies of one formula differ only in their row numbers.
        pattern = _RELATIVE_ROW.sub(lambda found: f"[{int(found[0]) - origin[0]}]", text)
        new = Formula(self.sheet, column, [], text, origin)
        self.formulas.setdefault((column, f"{origin[1]} {pattern}"), new).rows.append(row)

    def reach(self, cell: Cell, n_cells: int) -> None:
        self.lowest, self.n_cells = max(self.lowest, cell), self.n_cells + n_cells
        self.rightmost = cell if cell[1] > self.rightmost[1] else self.rightmost


@cache
def column_number(letters: str) -> int:
    """From 0 for A."""
    return sum((ord(each) - 64) * 26**power for power, each in enumerate(letters[::-1])) - 1


def address(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(65 + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


def corners(area: str) -> tuple[Cell, Cell]:
    """Of an area such as B2:C4, or of one cell."""
    cells = [(int(n) - 1, column_number(c)) for c, n in re.findall(r"([A-Z]+)\$?(\d+)", area)]
    return cells[0], cells[-1]


def column_of(cell: Any) -> int:
    """A cell may leave out its address, and then follows the one before it."""
    steps = 0
    while cell is not None and not cell.get("r"):
        cell, steps = cell.getprevious(), steps + 1
    return steps + (-1 if cell is None else column_number(cell.get("r").rstrip("0123456789")))


class Xlsx:
    """The parts of an xlsx file. Tags are matched in any namespace, as Strict has its own."""

    def __init__(self, content: bytes) -> None:
        self.archive = ZipFile(io.BytesIO(content))
        self._paths = {name.casefold(): name for name in self.archive.namelist()}
        self.book = self._paths["xl/workbook.xml"]

    def parse(self, part: str) -> Any:
        return etree.fromstring(self.archive.read(part), etree.XMLParser(**_PARSING))

    def related(self, part: str, kind: str) -> dict[str, str]:
        """By their ids, the parts of one kind that a part refers to."""
        folder, name = posixpath.split(part)
        links = self._paths.get(f"{folder}/_rels/{name}.rels".casefold())
        found = {
            link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target")))
            for link in (self.parse(links).iter("{*}Relationship") if links else ())
            if link.get("Type").endswith(f"/{kind}")
        }
        paths = {key: self._paths.get(path.lstrip("/").casefold()) for key, path in found.items()}
        return {key: path for key, path in paths.items() if path}

    @cached_property
    def sheets(self) -> dict[str, str]:
        """Each worksheet's part, by its name."""
        parts = self.related(self.book, "worksheet")
        return {
            sheet.get("name"): parts[value]
            for sheet in self.parse(self.book).iter("{*}sheet")
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts
        }

    @cached_property
    def styles(self) -> str | None:
        return next(iter(self.related(self.book, "styles").values()), None)

    @cached_property
    def names(self) -> dict[str, str]:
        """What each defined name, table and `table[column]` stands for, as in a formula."""
        names = dict[str, str]()
        for each in self.parse(self.book).iter("{*}definedName"):
            key = each.get("name").casefold()  # Several sheets may each define it.
            names[key] = f"{names.get(key, 0)}+{each.text}"
        for sheet, part in self.sheets.items():
            for table in map(self.parse, self.related(part, "table").values()):
                (top, left), (bottom, right) = corners(table.get("ref"))
                name, quoted = table.get("displayName"), sheet.replace("'", "''")
                spans = {name: (left, right)}
                for place, column in enumerate(table.iter("{*}tableColumn"), left):
                    spans[f"{name}[{column.get('name')}]"] = place, place
                for key, (first, last) in spans.items():
                    area = f"{address(top, first)}:{address(bottom, last)}"
                    names[key.casefold()] = f"'{quoted}'!" + re.sub(r"([A-Z]+)", r"$\1$", area)
        return names

    def has_formulas(self, sheet: str) -> bool:
        return re.search(rb"[<:]f[\s>/]", self.archive.read(self.sheets[sheet])) is not None

    def extras(self, sheet: str) -> Extras:
        extras, formats, row = Extras(sheet), self._telling_formats(), -1
        shared = dict[str, tuple[str, Cell]]()
        styled = f" or contains(' {' '.join(formats)} ', concat(' ', @s, ' '))" * bool(formats)
        telling = None
        with self.archive.open(self.sheets[sheet]) as part:
            for _, element in etree.iterparse(part, tag="{*}row", **_PARSING):
                row = int(element.get("r", row + 2)) - 1
                if (last := next(filter(len, reversed(element)), None)) is not None:
                    extras.reach((row, column_of(last)), len(element))
                # Most cells are plain values, which it would be slow to look at in Python.
                telling = telling or etree.XPath(
                    f"x:c[x:f{styled}]", namespaces={"x": etree.QName(element).namespace}
                )
                for cell in telling(element):
                    _note_cell(extras, cell, row, formats.get(cell.get("s")), shared)
                element.clear()
        # A program that cannot calculate, such as XlsxWriter, saves 0 and leaves the rest to Excel.
        n_formulas = sum(len(each.rows) for each in extras.formulas.values())
        settings = self.parse(self.book).find("{*}calcPr[@fullCalcOnLoad='1']")
        if len(extras.zeros) == n_formulas and settings is not None:
            extras.shown |= dict.fromkeys(extras.zeros, "")
        return extras

    def _telling_formats(self) -> dict[str, str]:
        """By style, the number formats of codes, such as 0000, and of clocks."""
        if self.styles is None:
            return {}
        styles = self.parse(self.styles)
        codes = {each.get("numFmtId"): each.get("formatCode") for each in styles.iter("{*}numFmt")}
        formats = {}
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            code = (_BUILT_IN_CLOCKS | codes).get(style.get("numFmtId")) or ""
            bare = _LITERAL.sub("", code := code.partition(";")[0])
            is_clock = re.fullmatch(r"[hms0.]+(:[hms0.]+)+( ?AM/PM)?", bare, re.I)
            if is_clock or (re.fullmatch(r"[0 /-]*00", bare) and code.endswith("0")):
                formats[str(number)] = ":" if is_clock else code
        return formats


def _note_cell(
    extras: Extras, cell: Any, row: int, code: str | None, shared: dict[str, tuple[str, Cell]]
) -> None:
    place, value = (row, column_of(cell)), cell.findtext("{*}v")
    if (formula := cell.find("{*}f")) is not None:
        text, first, last = (formula.text or "", place), place, place
        extras.zeros += [place] * (value == "0")
        if formula.get("t") == "shared":
            text = shared.setdefault(formula.get("si"), text)
        elif area := formula.get("ref"):  # An array formula, whose other cells hold only values.
            first, last = corners(area)
        for r, c in product(range(first[0], last[0] + 1), range(first[1], last[1] + 1)):
            extras.add_formula((r, c), text[0], (r, c) if first != last else text[1])
    if code and value and cell.get("t", "n") == "n":
        number = float(value)
        if code == ":" and 1 <= number < 60:  # Later days are real dates that show their time.
            extras.shown[place] = timedelta(days=number)
        elif code != ":" and number >= 0 and number.is_integer():
            extras.shown[place] = _padded(int(number), code)


def _padded(number: int, code: str) -> str:
    """As a format such as 0000 or "P-"000 shows it."""
    parts = re.findall(rf"{_LITERAL.pattern}|(0)|(.)", code)
    n_zeros = sum(bool(zero) for _, _, zero, _ in parts)
    digits = str(number).zfill(n_zeros)
    places = iter([digits[: len(digits) - n_zeros + 1], *digits[len(digits) - n_zeros + 1 :]])
    return "".join(next(places) if part[2] else "".join(part) for part in parts)


class Ods:
    """The same of an ods file, with formulas rewritten as xlsx has them."""

    def __init__(self, content: bytes) -> None:
        self.names, self.sheets = dict[str, str](), dict[str, Extras]()
        tags, row = (f"{_TABLE}table-row", f"{_TABLE}named-range"), 0
        with ZipFile(io.BytesIO(content)).open("content.xml") as part:
            for _, element in etree.iterparse(part, tag=tags, **_PARSING):
                if area := element.get(f"{_TABLE}cell-range-address"):
                    self.names[element.get(f"{_TABLE}name").casefold()] = _as_xlsx(f"[{area}]")
                    continue
                name = next(element.iterancestors(f"{_TABLE}table")).get(f"{_TABLE}name", "")
                row = row if name in self.sheets else 0
                rows = range(row, row := row + _count(element, "rows-repeated"))
                _note_row(self.sheets.setdefault(name, Extras(name)), element, rows)
                element.clear()

    def has_formulas(self, sheet: str) -> bool:
        return bool(self.sheets[sheet].formulas)

    def extras(self, sheet: str) -> Extras:
        return self.sheets[sheet]


def _note_row(extras: Extras, element: Any, rows: range) -> None:
    top, columns = rows[0], range(0)
    for cell in element:
        left = columns.stop
        columns = range(left, left + _count(cell, "columns-repeated"))
        height, width = _count(cell, "rows-spanned"), _count(cell, "columns-spanned")
        if (height, width) != (1, 1):
            extras.merges.append(((top, left), (top + height - 1, left + width - 1)))
        formula, value = cell.get(f"{_TABLE}formula"), cell.get(f"{_OFFICE}value")
        if not (formula or cell.get(f"{_OFFICE}value-type")):
            continue
        extras.reach((rows[-1], columns[-1]), len(rows) * len(columns))
        shown = cell.findtext("{*}p") or ""
        is_padded = value and shown != value and shown.isdigit() and int(shown) == float(value)
        for place in product(rows, columns) if formula or is_padded else ():
            if is_padded:
                extras.shown[place] = shown
            if formula:
                extras.add_formula(place, _as_xlsx(formula.partition("=")[2]), place)
                extras.errors |= {place: shown} if re.match(r"#[A-Z]|Err:", shown) else {}


def _count(element: Any, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _as_xlsx(formula: str) -> str:
    def area(found: re.Match[str]) -> str:
        sheet, first, last = found.groups("")
        return f"{sheet}!" * bool(sheet) + first + f":{last}" * bool(last)

    return _ODS_AREA.sub(area, formula)
