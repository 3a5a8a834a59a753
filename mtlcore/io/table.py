"""A table as it is read: the options, its columns, and all that the user wrote."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Indices, Mask
from mtlcore.base.columns import as_word
from mtlcore.base.errors import DataError, quote_names
from mtlcore.io.cells import Cells, as_cells
from mtlcore.io.formulas import CellsByColumn, Formulas, Reach

LimitRule = Literal["half", "sqrt2", "limit", "zero", "missing"]
LIMIT_RULES = {
    "half": "half the limit",
    "sqrt2": "the limit over √2",
    "limit": "the limit",
    "zero": "zero",
    "missing": "a gap",
}
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
DECIMAL_NAMES = {".": "point", ",": "comma"}
DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise found in the file. `read_table` explains them."""

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: int | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    missing: tuple[str, ...] = ()
    as_text: tuple[str, ...] = ()
    as_numbers: tuple[str, ...] = ()
    below_limit: LimitRule | None = None

    def __post_init__(self) -> None:
        for option, names in {
            "sheet": {},
            "encoding": {},
            "separator": SEPARATOR_NAMES,
            "decimal": DECIMAL_NAMES,
            "date_order": DATE_ORDERS,
            "below_limit": LIMIT_RULES,
        }.items():
            if not isinstance(given := getattr(self, option), str | None):
                self._refuse(option, "text")
            by_name = {name: value for value, name in names.items()}
            value = given and by_name.get(given.lower().replace("-", " "), given)
            if names and option != "separator" and value not in (None, *names):
                self._refuse(option, f"one of {quote_names(by_name)}")
            object.__setattr__(self, option, "\t" if value == "\\t" else value)
        if (mark := self.separator) is not None and (
            len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'
        ):
            self._refuse("separator", "one sign, such as ',' or ';', or 'tab' or 'space'")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            self._refuse("header", "a row number from 1, or 0 for no header")
        try:
            "a".encode(codecs.lookup("ascii" if self.encoding is None else self.encoding).name)
        except (LookupError, ValueError):
            self._refuse("encoding", "the name of an encoding, such as 'utf-8' or 'cp1252'")
        for option in ("missing", "as_text", "as_numbers"):
            object.__setattr__(self, option, self._texts(option, getattr(self, option)))
        if both := sorted(set(self.as_text) & set(self.as_numbers)):
            raise DataError(f"Column {both[0]!r} is in both options 'as text' and 'as numbers'.")

    def given(self) -> dict[str, Any]:
        """The options that are set, by name."""
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    def missing_in(self, column: str) -> list[str]:
        """The codes for a gap that hold everywhere, or as in 'age=99' for this column."""
        return [code.removeprefix(f"{column}=").strip() for code in self.missing]

    def _texts(self, option: str, given: Any) -> tuple[str, ...]:
        if isinstance(given, Mapping) and option == "missing":
            return tuple(
                f"{c}={t}" for c, codes in given.items() for t in self._texts(option, codes)
            )
        items = [given] if isinstance(given, str | Real) else given
        items = list(items) if isinstance(items, Iterable) else [None]
        if not all(isinstance(i, str | Real) for i in items):
            self._refuse(option, "a list of texts or numbers")
        return tuple(map(as_word, items))

    def _refuse(self, option: str, wanted: str) -> NoReturn:
        given = getattr(self, option)
        raise DataError(f"The option {option.replace('_', ' ')!r} must be {wanted}, not {given!r}.")


def guessed_encoding_note(encoding: str) -> str:
    return f"The file was read as {encoding}. If letters look wrong, set the option 'encoding'."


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

    def formulas_reading(self, rows: Mapping[int, Indices], reach: Reach = "any") -> CellsByColumn:
        """The formulas, on any sheet, that read these of the table's rows, by column's place."""
        if self.sheet is None:
            return {}
        cells = {(self.sheet.name, p): self.rows[own] for p, own in rows.items() if len(own)}
        return self.sheet.formulas.reading(cells, reach)

    def computed_from(
        self, rows: Mapping[str, Indices], reach: Reach = "any"
    ) -> dict[str, Indices]:
        """By column, the table's rows whose formulas read the cells in these rows, by column."""
        by_place = {place: rows[name] for name, place in self.places.items() if name in rows}
        found = self.formulas_reading(by_place, reach)
        computed = {
            name: np.flatnonzero(np.isin(self.rows, found[self.sheet.name, place]))
            for name, place in self.places.items()
            if self.sheet and (self.sheet.name, place) in found
        }
        return {name: own for name, own in computed.items() if len(own)}


def _records(columns: list[Any]) -> Iterator[list[str]]:
    for start in range(0, len(columns[0]), _BATCH_ROWS):
        batch = (as_cells(column[start : start + _BATCH_ROWS]) for column in columns)
        texts = (cells.fill_null("").to_pylist() for cells in batch)
        yield from map(list, zip(*texts, strict=True))


@dataclass(frozen=True)
class RoleHints:
    """Roles that the file's own layout gives away. `order` has the levels of ordered columns."""

    targets: tuple[str, ...] = ()
    task_column: str | None = None
    rank: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    order: tuple[tuple[str, tuple[str, ...]], ...] = ()


class Beyond(NamedTuple):
    """The `value` that stands in a table for cells that lie below a limit, or else above it."""

    value: float
    limit: float
    is_below: bool


@dataclass(frozen=True)
class Found:
    """What a file showed of how it was written. It settles what new rows leave open.

    `limits` has the detection limit that stood for a column's `ND`. `missing` and `labels` have
    the codes that a statistics program's file declares, as 'age=99' and as pairs by column.
    `units` has the unit or currency that a column's numbers were written with. `beyond` has each
    column's censored cells, and `inapplicable` the codes that are labelled "not applicable".
    """

    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    encoding: str | None = None
    limits: tuple[tuple[str, float], ...] = ()
    missing: tuple[str, ...] = ()
    labels: tuple[tuple[str, tuple[tuple[str, str], ...]], ...] = ()
    units: tuple[tuple[str, str], ...] = ()
    beyond: tuple[tuple[str, tuple[Beyond, ...]], ...] = ()
    inapplicable: tuple[tuple[str, tuple[str, ...]], ...] = ()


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
    inapplicable : those of the codes for a gap that are labelled "not applicable".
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
    inapplicable: Sequence[str] = ()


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
    inapplicable : the rows where a column says "not applicable", or has a code for that.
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
    inapplicable: Mapping[str, Indices] = field(default_factory=dict)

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


class Fill(NamedTuple):
    """One column's new cells, in the table's `rows`. `numbers` is None for words."""

    name: str
    place: int
    rows: Indices
    texts: list[str]
    numbers: list[float] | None
