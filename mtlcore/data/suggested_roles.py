"""Suggesting roles from a table's names and values."""

import re
from collections.abc import Container
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.base.answers import (
    MOST_LEVELS,
    choices_of,
    natural_order,
    says_yes,
    words_of,
)
from mtlcore.base.arrays import Floats
from mtlcore.base.columns import finite_numbers, is_date, is_number, is_text
from mtlcore.base.errors import DataError
from mtlcore.data.kinds import Quantity, kind_of
from mtlcore.data.kinds.numbers import finite_values
from mtlcore.data.roles import Roles
from mtlcore.data.true_columns import PREDICTED_WORD, TRUE_WORD, pair_true_values, stem
from mtlcore.io.readers.inference import ID_NAME
from mtlcore.io.table import Reading

_MOST_CATEGORIES = 100
_SPARSE, _MOST_AFTER_BLOCK = 0.1, 2
_YEARS = (1800, 2200)

_TASK_NAME = re.compile(r"task([ _.-]?(id|name))?", re.I)
_TARGET_NAME = re.compile(r"y[ _.-]?\d*|(target|label|outcome|output)(\d*|[ _.:-].*)", re.I)
_COUNTER_NAME = re.compile(r"(.*[ _.-])?index|(row|no|nr)\.?", re.I)
_QUANTITY_NAME = re.compile(
    r"(?<![a-z])(x|t|time|hour|day|week|month|year|period|age|dose|depth|size|level)s?(?![a-z])",
    re.I,
)
_THING_NAME = re.compile(
    r"(sample|specimen|patient|subject|respondent|participant|well|plot|code)"
    r"([ _.-]?(no\.?|nr\.?|number|code|name|#))?",
    re.I,
)


def suggest_roles(reading: Reading) -> Roles:
    """A first guess, from what the file's layout gives away and from the columns themselves."""
    table, hints = reading.table, reading.hints
    task_column = hints.task_column or _likely_task_column(table, hints.targets)
    order = _scales(reading)
    # Text is no name if it is a scale, has a kind of its own, or may yet be read as numbers.
    kinds = [kind_of(column, Roles()) for _, column in table.items() if is_text(column)]
    own_kinds = [kind for kind in kinds if not kind.has_spellings]
    not_names = {*order, *reading.problems, *(kind.column for kind in own_kinds)}
    not_quantities = {kind.column for kind in own_kinds if not isinstance(kind, Quantity)}
    identifiers = [
        name
        for name, column in table.items()
        if name not in (*hints.targets, task_column)
        and (
            name in hints.identifiers
            or (_is_free_text(column) and name not in not_names)
            or (not hints.targets and names_rows(column))
        )
    ]
    free = [name for name in table if name not in identifiers and name != task_column]
    counters = [] if hints.targets else [name for name in free if counts_rows(table[name])]
    # In a table of x and y alone, x = 1, 2, 3 is what there is to predict from.
    if len(free) - len(counters) > 1:
        identifiers += counters
        free = [name for name in free if name not in counters]
    if not hints.targets and (roles := _as_predictions(table, free)):
        paired = {*roles.predictions, *roles.targets}
        return replace(roles, identifiers=tuple(name for name in table if name not in paired))
    # What a formula calculates from the other columns is nothing to predict.
    derived = reading.derived_from(free)
    measured = [name for name in free if name not in derived] or free
    targets = hints.targets or likely_targets(table, measured, not_names - not_quantities)
    if task_column and len(targets) > 1:
        identifiers, task_column = [*identifiers, task_column], None
    gives_away = {*targets, *reading.derived_from(targets)}
    features = tuple(name for name in free if name not in gives_away)
    return Roles(
        targets, features, task_column, identifiers=tuple(n for n in table if n in identifiers),
        rank=hints.rank, categorical=_codes_among(reading, features), order=tuple(order.items()),
    )  # fmt: skip


def _scales(reading: Reading) -> dict[str, tuple[str, ...]]:
    """The order that the file declares, or that a column's words have."""
    scales, declared = {}, dict(reading.hints.order)
    for name, column in reading.table.items():
        if is_text(column) and column.nunique() <= MOST_LEVELS:
            words = words_of(column)
            order = tuple(level for level in declared.get(name, ()) if level in words)
            order = order if len(order) == len(words) else natural_order(words) or ()
            # Of two levels, a first "Yes" is no lower than "No".
            if len(order) > 2 or (order and name in declared and not says_yes(order[0])):
                scales[name] = order
    return scales


def _codes_among(reading: Reading, features: tuple[str, ...]) -> tuple[str, ...]:
    """Features with few values, some of which numbers would lose, as with 3b or 1.1 and 1.10."""
    table = reading.table
    few = [
        name
        for name in features
        if is_number(column := table[name])
        and 1 < len(levels := _levels(column.to_numpy(float)[:1000])) <= min(20, len(table) / 5)
        if name in reading.unread or (levels[np.isfinite(levels)] % 1).any()
    ]
    codes = []
    for name, cells in (reading.written.cells(few) if reading.written else {}).items():
        text = pd.Series(cells.unique(), dtype="str").str.strip()
        numbered = text[text.str.fullmatch(r"\d+\.\d+")].str.partition(".")
        is_lettered = text.str.fullmatch(r"\d+[A-Za-z]").any() and name in reading.unread
        # In an outline, 1.10 comes after 1.1 and 1.9, and there is no 1.20 without a 1.2.
        is_outline = (
            len(numbered)
            and {"1", "10"} <= set(numbered[2])
            and not numbered[2].str.startswith("0").any()
        )
        if is_lettered or is_outline:
            codes.append(name)
    return tuple(codes)


def _levels(values: Floats) -> Floats:
    return np.unique(values[~np.isnan(values)])


def answers_by_column(table: pd.DataFrame) -> dict[str, list[str]]:
    return {
        name: choices_of(column)
        for name, column in table.items()
        if not is_date(column)
        and (most := MOST_LEVELS if is_text(column) else 2) >= column.iloc[:1000].nunique()
        and most >= column.nunique()
    }


def _is_free_text(column: pd.Series) -> bool:
    if not is_text(column):
        return False
    distinct = column.nunique()
    return distinct > _MOST_CATEGORIES or distinct > max(0.6 * column.count(), 3)


def names_rows(column: pd.Series) -> bool:
    """Whether a column is named like an identifier and holds text or whole numbers."""
    name = str(column.name)
    if _THING_NAME.fullmatch(name) and not is_date(column):
        return bool(column.is_unique)
    if not (ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name)) or is_date(column):
        return False
    if is_number(column) and (np.nan_to_num(finite_numbers(column)) % 1).any():
        return bool(name.lower().endswith("id") and column.is_unique)
    # A "UV index" is a measurement, and repeats.
    return column.is_unique or not name.lower().endswith("index")


def counts_rows(column: pd.Series) -> bool:
    """Whether whole numbers go up by one, but for a few rows that were deleted. Days do not."""
    if _QUANTITY_NAME.search(str(column.name)):
        return False
    if len(values := finite_values(column)) < max(5, 0.9 * len(column)):
        return False
    if (steps := np.diff(values)).min() <= 0 or _YEARS[0] < values[0] < values[-1] < _YEARS[1]:
        return False
    return bool(values[0] % 1 == 0 and (steps == 1).mean() >= 0.8)


def _likely_task_column(table: pd.DataFrame, targets: tuple[str, ...]) -> str | None:
    named = (name for name in table if _TASK_NAME.fullmatch(name) and name not in targets)
    return next((name for name in named if 1 < table[name].nunique() <= len(table) / 2), None)


def likely_targets(table: pd.DataFrame, names: list[str], also: Container[str]) -> tuple[str, ...]:
    """Columns named like targets; else a block with gaps; else the last. `also` may be text."""
    gaps = table.isna().mean().to_dict()
    usable = [
        name
        for name in names
        if (is_number(table[name]) and gaps[name] < 1) or name in also or table[name].nunique() == 2
    ]
    named = [name for name in usable if _TARGET_NAME.fullmatch(name)]
    # Beside a bare "x", a bare "y" before the end is a coordinate.
    if "x" in map(str.lower, names):
        named = [name for name in named if name.lower() != "y" or name == usable[-1]]
    if named and len(named) < len(names):
        return tuple(named)
    # A letter a column: s for sparse, g for a few gaps, and c for complete.
    shares = (gaps[name] for name in usable)
    kinds = "".join("s" if share >= _SPARSE else "g" if share else "c" for share in shares)
    blocks = re.finditer(r"s(?:[gc]?s)*", kinds)
    block = max(blocks, key=lambda each: (each[0].count("s"), each.start()), default=None)
    start, end = (kinds.rfind("c") + 1 or len(kinds)), len(kinds)
    if block and len(table.columns) > 2:
        # Sparse columns with many complete ones after them are features.
        is_large = block[0].count("s") > 2 and end - block.end() <= _MOST_AFTER_BLOCK
        if is_large or (block.end() == end and "c" not in block[0]):
            joins_last = start <= block.end() and start < end
            start, end = (min(start, block.start()), end) if joins_last else block.span()
    return tuple(usable[start:end] or usable[-1:])


def _as_predictions(table: pd.DataFrame, names: list[str]) -> Roles | None:
    """The predictions-only layout, if each has its true values, or the table ends in either."""
    numbers = [name for name in names if is_number(table[name]) or table[name].nunique() == 2]
    predictions = tuple(n for n in numbers if PREDICTED_WORD.search(n) and is_number(table[n]))
    by_stem = {stem(name): name for name in numbers if name not in predictions}
    # One column may be the truth of several models, as "y_true" is of "y_pred_forest".
    marked = [name for name in by_stem.values() if TRUE_WORD.search(name)]
    truths = tuple(by_stem.get(stem(name), "") for name in predictions)
    if marked and len(predictions) > 1 and not any(truths):
        with suppress(DataError):  # The user then pairs them.
            truths = pair_true_values(table, predictions, marked)
    if len(predictions) < 2:
        return None
    # Forecasts may also be features, of a target that comes after them.
    has_target = any(_TARGET_NAME.fullmatch(n) for n in names if n not in (*predictions, *truths))
    is_last = numbers[-1] in (*predictions, *truths, *marked)
    if is_last or (all(truths) and not has_target):
        return Roles(truths, predictions=predictions)
    return None
