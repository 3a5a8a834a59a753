"""Naming a source's columns, and deciding whether each holds numbers, dates or words."""

import re
import unicodedata
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from mtlcore.base.answers import NOT_APPLICABLE
from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.limits import check_size
from mtlcore.io import cells as text
from mtlcore.io.cells import Cells, as_mask, blank, matches, show
from mtlcore.io.readers import dates, numbers, units
from mtlcore.io.table import (
    DATE_ORDERS,
    DECIMAL_NAMES,
    LIMIT_RULES,
    Beyond,
    Column,
    Found,
    Reading,
    ReadOptions,
    Source,
    Written,
)

ID_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid)|id[ _.-].*)|.*[a-z](Id|ID)|[FI]ID")
_MOST_STRAYS = 0.05
_MOST_CATEGORIES = 30
_SHARES_OF_LIMIT = {"half": 0.5, "sqrt2": 0.5**0.5, "limit": 1.0, "zero": 0.0, "missing": np.nan}


class _UndecidedError(DataError):
    """A column does not show its decimal mark, though the other columns may."""


def infer_types(
    source: Source, options: ReadOptions, training: Any = None, earlier: Found | None = None
) -> Reading:
    """New rows take their types from the `training` table, whose file showed `earlier`."""
    columns, notes = [each for each in source.columns if each.values is not None], source.notes
    if not columns or len(columns[0].values) == 0:
        raise DataError("The table has no rows, or no columns that can be used.")
    check_size(len(columns[0].values), len(columns))
    training = {} if training is None else training
    if (written := source.written) is None:
        given = [each.values if each.given is None else each.given for each in source.columns]
        written = Written.of_columns([column.name for column in source.columns], given)
        for place, column in enumerate(source.columns):
            column.place = place
    names = _name_uniquely(columns, notes, training)
    if unknown := set(options.as_text + options.as_numbers) - {*names, *training}:
        notes.append(f"The options name columns that the table lacks: {quote_names(unknown)}.")
    rows = written.rows + 1 if source.rows is None else source.rows
    file = _File(options, rows, written.separator, training, earlier or Found())
    typed = {column.name: _Typing(column, file, None) for column in columns}
    marks = (
        {options.decimal} if options.decimal else set().union(*(t.marks for t in typed.values()))
    )
    typed |= {c.name: _Typing(c, file, marks) for c in columns if typed[c.name].is_undecided}

    def each(fact: str) -> dict[str, Any]:
        return {n: value for n in typed if (value := getattr(typed[n], fact)) is not None}

    notes += [f"Column {show(name)}: {note}." for name in typed for note in typed[name].notes]
    if missing := dict.fromkeys(word for one in typed.values() for word in one.missing):
        notes.append(f"Read as missing: {quote_names(missing)}.")
    if marks:
        source.details["decimal mark"] = " and ".join(sorted(map(DECIMAL_NAMES.__getitem__, marks)))
    shown: list[Any] = [marks, {*each("order").values()}]
    decimal, order = (min(choices) if len(choices) == 1 else None for choices in shown)
    identifiers = (*(c.name for c in columns if c.is_index), *source.hints.identifiers)
    scales = tuple((column.name, column.order) for column in columns if column.order)
    found = Found(
        decimal, order, source.details.get("encoding"), tuple(each("limit").items()),
        tuple(f"{column.name}={code}" for column in columns for code in column.missing),
        tuple((column.name, column.labels) for column in columns if column.labels),
        tuple(each("unit").items()), tuple(each("beyond").items()),
        tuple((each.name, tuple(each.inapplicable)) for each in columns if each.inapplicable),
    )  # fmt: skip
    table = pd.DataFrame({column.name: column.values for column in columns}, copy=False)
    pa.default_memory_pool().release_unused()
    return Reading(
        table, source.details, tuple(notes), source.sheets,
        replace(source.hints, identifiers=identifiers, order=scales),
        replace(written, places={column.name: column.place for column in columns}),
        found, each("problem"), each("unread"), each("warning"), each("inapplicable"),
    )  # fmt: skip


def _name_uniquely(columns: list[Column], notes: list[str], training: Any) -> set[str]:
    names = [unicodedata.normalize("NFC", column.name.strip()) for column in columns]
    if (names[0] == "" and all(names[1:] or [""])) or (names[0] == "Unnamed: 0" and any(names[1:])):
        names[0], columns[0].is_index = "column 1" if "index" in names else "index", True
        notes.append(f"The unnamed first column is a saved index, kept as {show(names[0])}.")
    lacking = {name.casefold(): name for name in set(training) - set(names)}
    matched = [name if name in training else lacking.pop(name.casefold(), name) for name in names]
    if respelled := quote_names(sorted(set(matched) - set(names))):
        notes.append(f"Columns matched in another letter case: {respelled}.")
    reserved, used = set(matched), set[str]()
    for place, (column, given) in enumerate(zip(columns, matched, strict=True), 1):
        name = stem = given or f"column {place}"
        copy = 1
        while name in used or (name != given and name in reserved):
            copy += 1
            name = f"{stem} ({copy})"
        if given and name != given:
            notes.append(f"The name {show(given)} is repeated, so column {place} is {show(name)}.")
        elif not given and any(names):
            notes.append(f"Column {place} has no name, and is called {show(name)}.")
        used.add(name)
        column.name = name
    return used


@dataclass(frozen=True)
class _File:
    options: ReadOptions
    rows: Indices
    separator: str | None
    training: Any
    earlier: Found


class _Typing:
    """Types one column in place, so that its text is freed, and keeps what it showed.

    Until `file_marks`, the other columns' decimal marks, are known, it may stay undecided.
    """

    def __init__(self, column: Column, file: _File, file_marks: set[Any] | None) -> None:
        self.name, self.file, self.options = (name := column.name), file, file.options
        self.file_marks, self.is_undecided = file_marks, False
        self.notes, self.missing, self.marks = list[str](), list[str](), set[str]()
        self.problem = self.warning = self.order = self.limit = self.unread = None  # type: Any
        self.beyond: tuple[Beyond, ...] | None = None
        self.trained = file.training.get(name)
        self.is_forced = name in self.options.as_numbers
        self.is_open = not self.is_forced and self.trained is None
        was_text = self.trained is not None and self.trained.dtype == "str" and not self.is_forced
        is_text = was_text or name in self.options.as_text
        self.unit, self.trained_unit = column.unit, dict(file.earlier.units).get(name)
        if self.trained is not None and not self.trained_unit:
            self.trained_unit = units.unit_in_name(name)
        declared, values = [*self.options.missing_in(name), *column.missing], column.values
        self.codes = _as_numbers(declared, column.precision)
        self.inapplicable = self._find_inapplicable(column)
        if not isinstance(values, np.ndarray):
            values = self._blank(values, text.is_one_of(values, declared))
            if (column.untyped or self.is_forced) and name not in self.options.as_text:
                values = self._read_cells(values if column.untyped else text.tidy(values), is_text)
        if isinstance(values, np.ndarray):
            if values.dtype.kind == "f" and declared:
                values = self._blank(values, np.isin(values, self.codes), column.given)
            elif values.dtype.kind == "M" and self.is_forced:
                raise DataError(f"Column {show(name)} holds dates. Take it out of 'as numbers'.")
            elif declared:
                order = self.order or self.options.date_order
                days = dates.read_dates(text.to_cells(declared), order, [])
                values = self._blank(values, np.isin(values, days[~np.isnat(days)]))
            if is_text:
                is_clock = isinstance(column.given, pd.Series) and column.given.dtype.kind == "m"
                cells = text.as_cells(column.given if is_clock else values)
                values = pd.array(blank(cells, pd.isna(values)), "str")
            elif values.dtype.kind == "f" and self.trained is not None:
                units.check_like_training(name, values, self.unit, self.trained, self.trained_unit)
            column.values = values
        elif not self.is_undecided:
            is_verbatim = name in self.options.as_text or ID_NAME.fullmatch(name)
            column.values = text.one_spelling(values, None if is_verbatim else self.notes)

    def _find_inapplicable(self, column: Column) -> Indices | None:
        """The rows that say so, or have a code that does. Listed under 'missing', they are gaps."""
        codes = [*column.inapplicable, *dict(self.file.earlier.inapplicable).get(self.name, ())]
        asked = set(self.options.missing_in(self.name))
        if self.trained is not None:
            asked -= set(codes)  # The training file's own codes are in that option by now.
        codes, values = [code for code in codes if code not in asked], column.values
        if isinstance(values, np.ndarray):
            is_number = values.dtype.kind == "f" and codes
            rows: Any = np.isin(values, _as_numbers(codes, column.precision)) if is_number else []
        else:
            words = pc.match_substring(values, "appl", ignore_case=True)
            words = values.filter(words).unique().to_pylist()
            codes += [w for w in words if re.fullmatch(NOT_APPLICABLE, w.strip(), re.I)]
            codes = [code for code in codes if code not in asked]
            rows = text.is_one_of(values, codes) if codes else []
        return np.flatnonzero(rows) if np.any(rows) else None

    def _cite(self, cells: Cells, where: Mask, most: int = 1) -> str:
        return text.cite(cells, where, self.file.rows, most)

    def _blank(self, values: Any, where: Mask, given: Any = None) -> Any:
        if not where.any():
            return values
        cited = self._cite(text.as_cells(values if given is None else given), where)
        self.notes.append(f"a gap stands for the code {cited}")
        if not isinstance(values, np.ndarray):
            return blank(values, where)
        return np.where(where, np.datetime64("NaT") if values.dtype.kind == "M" else np.nan, values)

    def _without(self, cells: Cells, words: list[str]) -> Cells:
        self.missing = words
        return blank(cells, text.is_one_of(cells, words)) if words else cells

    def _read_cells(self, cells: Cells, is_text: bool) -> Any:
        n_notes = len(self.notes)
        try:
            if not is_text and (values := self._read_values(cells)) is not None:
                return values
        except units.OtherUnitError:
            raise
        except DataError as problem:
            self.is_undecided = isinstance(problem, _UndecidedError) and self.file_marks is None
            self.problem = str(problem)
        self.notes, self.marks = self.notes[:n_notes], set()
        self.unread = self.beyond = None
        trained = np.zeros(0) if self.trained is None else self.trained.drop_duplicates()
        return self._without(cells, text.gaps_among_words(self.name, cells, text.as_cells(trained)))

    def _check_one_unit(
        self, cells: Cells, spelled: numbers.Spelled, unit: str, good: Mask
    ) -> None:
        if self.trained_unit and (others := units.in_other_unit(spelled, self.trained_unit)).any():
            cited = units.cite_unit(spelled, cells, others, self.file.rows)
            raise units.other_unit_error(self.name, cited, self.trained_unit)
        others = units.in_other_unit(spelled, unit)
        if not unit or not others.any() or self.is_forced or ID_NAME.fullmatch(self.name):
            return
        # A few doses such as 500 mg and 1 g are categories, and 12 High St is an address.
        is_measured = (
            _mostly(cells, spelled.is_number())
            and all(map(units.is_known, spelled.units.filter(others).unique().to_pylist()))
            and len(cells.unique()) > min(_MOST_CATEGORIES, len(cells) / 2)
        )
        if not _are_few(others, good) and (is_measured or _mostly(cells, good)):
            cited = units.cite_unit(spelled, cells, others, self.file.rows)
            raise DataError(
                f"Column {show(self.name)} mixes numbers in {show(unit)} with numbers in "
                f"{cited}. Convert them to one unit, or name the column under 'as text'."
            )

    def _read_values(self, cells: Cells) -> Any:
        """Floats or dates, or None for a column of words or codes."""
        if self.is_open and (numbers.are_numbered(cells) or self._lists_choices(cells)):
            return None
        if (values := self._read_plain(cells)) is None:
            cells = self._without(cells, text.spelled_as(cells, text.MISSING_IN_NUMBERS))
            cells = blank(cells, matches(cells, f"(?i:{NOT_APPLICABLE})"))
            values = self._read_laboratory(self._without_labels(cells))
        if values is None:
            return self._read_times(cells)
        merges = ID_NAME.fullmatch(self.name) and len(pd.unique(values)) < len(cells.unique())
        return None if self.is_open and (merges or numbers.are_codes(cells, values)) else values

    def _lists_choices(self, cells: Cells) -> bool:
        """Whether a cell such as 1,3 has the choices 1 and 3, and no decimal comma."""
        lists = numbers.listed_choices(cells)
        if not (n_long := sum(len(each) > 1 for each in lists)) or max(map(len, lists)) > 2:
            return n_long > 0
        if (marks := self.file_marks) is None:
            raise _UndecidedError
        if not marks:
            self.notes.append("its commas are decimal marks. If not, name it under 'as text'")
        is_likely = n_long > 2 and self.file.separator in (",", None)
        is_likely |= all([n] in lists for each in lists for n in each)
        return marks == {"."} or (not marks and is_likely)

    def _without_labels(self, cells: Cells) -> Cells:
        """Surveys write the ends of a scale as in '10 - Very likely'."""
        if not matches(cells[: numbers.SAMPLE], r"\d\d?").any() and self.trained is None:
            return cells
        if (labelled := matches(cells, pattern := r"(\d\d?) ?[-–=:(] ?\pL\pL.*")).any():
            self.notes.append(f"{self._cite(cells, labelled)} counts as its number")
        return pc.replace_substring_regex(cells, f"^{pattern}", r"\1")

    def _read_plain(self, cells: Cells) -> Floats | None:
        for mark in self.options.decimal or ".,":
            if (values := numbers.read_plain(cells, mark)) is not None:
                if is_shown := numbers.shows_mark(cells, mark):
                    self.marks.add(mark)
                elif is_shown is False and not self.options.decimal:
                    unclear = as_mask(pc.match_substring(cells, mark))
                    return values if self._settle_mark(cells, unclear) == mark else None
                return values
        return None

    def _read_laboratory(self, cells: Cells) -> Floats | None:
        """Numbers, some of which may be known only to lie beyond a limit."""
        bare, below, above = numbers.split_limits(cells)
        if (beyond := below | above).any() and self.is_open:
            others = cells.filter(~beyond).drop_null()
            is_all_below = not (len(others) or above.any()) and bare.null_count < len(bare)
            if not (is_all_below or matches(others, r"-?[^-–]*\d[^-–]*").any()):
                return None  # Words, or bands such as <18 and 65+.
        if (values := self._read_plain(bare)) is None:
            values = self._read_spelled(bare)
        if values is None or not beyond.any():
            return values
        unstated = beyond & np.isnan(values)
        measured, stated = values[~beyond & ~np.isnan(values)], values[below & ~unstated]
        measured = measured if self.trained is None else self.trained.dropna().to_numpy(float)
        measured = measured[~np.isin(measured, self.codes)]
        limit = stated.min() if len(stated) else numbers.detection_limit(measured)
        limit = dict(self.file.earlier.limits).get(self.name, limit)
        self.limit, rule = float(limit) if limit > 0 else None, self.options.below_limit or "half"
        values[unstated & below] = self.limit or measured[measured >= 0].min(initial=np.inf)
        values[unstated & above] = measured.max(initial=-np.inf)
        values[matches(cells, f"(?i:{text.NOT_DETECTED})")] = limit
        lost = beyond & ~np.isfinite(values)
        low, high = f"{LIMIT_RULES[rule]} (the option 'below limit')", "its limit"
        if self.options.below_limit is None:
            low, high = "lying below its limit", "lying above its limit"
        taken = f"{low}, taken to be {values[unstated & below].max(initial=0):g}"
        for where, meaning in (
            (below & ~unstated, low),
            (below & unstated & ~lost, f"{taken}. If it was not measured, list it under 'missing'"),
            (above & ~lost, "a gap" if rule == "missing" else high),
            (lost, "a gap, since the other values show no detection limit"),
        ):
            self.notes += [f"{self._cite(cells, where)} counts as {meaning}"] * bool(where.any())
        limits = values.copy()
        values[below & (values > 0)] *= _SHARES_OF_LIMIT[rule]
        if self.options.below_limit is None:
            found = np.unique(np.array([values, limits, below]).T[beyond & ~lost], axis=0).tolist()
            self.beyond = (
                tuple(Beyond(value, end, bool(side)) for value, end, side in found) or None
            )
        values[beyond if rule == "missing" else lost] = np.nan
        self._keep_unread(beyond & np.isnan(values))
        if 2 * (n_beyond := np.isfinite(values[beyond]).sum()) > (n := np.isfinite(values).sum()):
            self.warning = (
                f"Most values of {show(self.name)} are at a limit ({n_beyond:,} of {n:,}), so its "
                "results reflect the rule for them as much as the measurements."
            )
        return values

    def _read_spelled(self, cells: Cells) -> Floats | None:
        is_forced = self.is_forced and not matches(cells, dates.DURATION).any()
        if not is_forced and not matches(cells, r"\PL*(?:[A-Z]{1,3}\PL*)?\p{Nd}.*").any():
            return None
        spelled = numbers.take_apart(cells)
        unit, good = units.common_unit(spelled)
        self._check_one_unit(cells, spelled, unit, good)
        if mark := self.options.decimal:
            good = good & (spelled.fits[mark] | ~np.isnan(spelled.certain))
        # Numbers in many units are mostly labels, such as addresses, and stay text.
        if not is_forced and not _mostly(cells, good | (spelled.is_number() & bool(mark))):
            return None
        if (strays := as_mask(cells.is_valid()) & ~good).any() and self.is_open:
            is_code = matches(cells, r"\d+") | (matches(cells, r".*\d.*") & ~spelled.is_number())
            are_codes = is_code[good | strays].all() and not _are_few(strays, good)
            if are_codes or ID_NAME.fullmatch(self.name):
                return None
        self._allow_strays(cells, good, "numbers")
        self.unit = unit or self.unit
        shown: list[str] = [mark] if mark else [mark for mark in ".," if spelled.shows(mark)]
        self.marks.update(shown)
        if (unclear := spelled.ambiguous() & good).any() and len(shown) != 1:
            shown = [self._settle_mark(cells, unclear)]
        values = np.where(good, spelled.certain, np.nan)
        for each in shown or ["."]:
            values = np.where(np.isnan(values), spelled.values(each, good), values)
        grouping = numbers.other_mark(shown[0]) if shown else ""
        grouped = good & matches(spelled.digits, f".*[{grouping} '].*") & (len(shown) < 2)
        changes = {
            "both ',' and '.' were read as decimal marks": len(shown) == 2,
            "percentages were divided by 100": unit == "%",
            f"{show(unit)} was taken off the numbers": unit not in ("", "%"),
            f"thousands were joined ({self._cite(cells, grouped)})": grouped.any(),
        }
        self.notes += [change for change, is_made in changes.items() if is_made]
        return values

    def _settle_mark(self, cells: Cells, unclear: Mask) -> str:
        """Choose the decimal mark of a column like 1,234 by the rest of the file."""
        points, marks = matches(cells.filter(unclear), "[^,]*").all(), self.file_marks or set()
        if points and self.file.separator == "," and marks:
            marks = marks & {"."}  # Decimal commas elsewhere do not make these thousands.
        elif not marks and (self.file.earlier.decimal or (points and self.file.separator != ";")):
            marks = {self.file.earlier.decimal or "."}
        if self.file_marks is not None and not self.marks and len(marks) == 1:
            return min(marks)
        raise _UndecidedError(
            f"Column {show(self.name)} has numbers whose mark may set off decimals or thousands "
            f"({self._cite(cells, unclear)}). Set the option 'decimal' to 'comma' or 'point'."
        )

    def _read_times(self, cells: Cells) -> Any:
        is_stored = matches(cells[: numbers.SAMPLE], f"{text.EXACT}.*").any()
        good = matches(cells, dates.DURATION) & (is_stored or not self.is_open)
        if _mostly(cells, good):
            self._allow_strays(cells, good, "durations")
            self.notes.append("durations were changed to seconds")
            return dates.read_seconds(cells)
        if not _mostly(cells, matches(cells, dates.DATE)):
            return None
        if matches(cells, dates.YEAR_LAST).any():
            about = self.name, cells, self.file.rows, self.file.earlier.date_order
            self.order = self.options.date_order or dates.find_order(*about)
            self.notes.append(f"dates were read {DATE_ORDERS[self.order]}")
        values = dates.read_dates(cells, self.order, self.notes)
        if not _mostly(cells, ~np.isnat(values)) and self.options.date_order is None:
            return None
        undated = matches(cells, f"(?i:{text.NOT_DETECTED})")
        self._allow_strays(self._blank(cells, undated), ~np.isnat(values), "dates")
        return values

    def _allow_strays(self, cells: Cells, good: Mask, kind: str) -> None:
        """A few cells that do not fit their column become gaps."""
        if not (strays := as_mask(cells.is_valid()) & ~good).any():
            return
        cited = self._cite(cells, strays, 3)
        if not (self.is_forced or _are_few(strays, good)):
            other = "'date order'" if kind == "dates" else "'decimal' and 'as numbers'"
            raise DataError(
                f"Column {show(self.name)} mixes {kind} with {count(strays.sum(), 'other value')}: "
                f"{cited}. Add them to the option 'missing', name the column under 'as text', or "
                f"see {other}."
            )
        self.notes.append(f"among its {kind}, a gap stands for {cited}")
        self._keep_unread(strays)

    def _keep_unread(self, where: Mask) -> None:
        if len(rows := np.flatnonzero(where)):
            self.unread = rows if self.unread is None else np.union1d(self.unread, rows)


def _as_numbers(codes: list[str], precision: Any) -> Floats:
    """Codes for a gap as a column would store them. -999 is also written -999.0."""
    values = pd.to_numeric([code.replace(",", ".") for code in codes], "coerce").astype(float)
    if any(":" in code for code in codes):
        values = np.append(values, dates.read_seconds(text.to_cells(codes)))
    with np.errstate(over="ignore"):
        return values.astype(precision).astype(float)


def _are_few(strays: Mask, good: Mask) -> bool:
    n_strays, n_good = int(strays.sum()), int(good.sum())
    return n_strays < n_good and n_strays <= max(1, _MOST_STRAYS * (n_good + n_strays))


def _mostly(cells: Cells, good: Mask) -> bool:
    """Whether these cells make up the column, by their count or by their variety."""
    others = cells.filter(~good).drop_null()
    if not good.any() or good.sum() >= len(others):
        return bool(good.any())
    # A word such as "pending" can fill most of a column of measurements.
    return len(others.unique()) <= 2 and len(cells.filter(good).unique()) >= 5
