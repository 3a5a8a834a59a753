"""The table of column kinds. A new kind is one file beside these, and one line in `KINDS`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from mtlcore.base.columns import is_number
from mtlcore.base.errors import DataError, quote_names
from mtlcore.data.kinds.amounts import Amount, Bounded, Count, Log, Share
from mtlcore.data.kinds.angles import Angle
from mtlcore.data.kinds.answers import Category, Scale, Tick, YesNo
from mtlcore.data.kinds.censored import FEWEST_MEASURED, Censored
from mtlcore.data.kinds.interface import ColumnKind, Quantity
from mtlcore.data.kinds.numbers import Codes, Date, Number, Rank, YesNoCode, few_levels, is_named
from mtlcore.data.roles import Roles
from mtlcore.io.table import Beyond

__all__ = ["KINDS", "STATED", "ColumnKind", "Number", "Quantity", "kind_of", "restore_kind"]

# A column has the first kind that recognises it. `Category` takes any text, and `Number` the rest.
KINDS: tuple[type[ColumnKind], ...] = (
    Tick,
    YesNo,
    Scale,
    Category,
    Date,
    Log,
    YesNoCode,
    Rank,
    Bounded,
    Angle,
    Censored,
    Share,
    Count,
    Codes,
    Amount,
    Number,
)
_ANSWERS: tuple[type[ColumnKind], ...] = (Tick, YesNo, Scale, Category)
_NUMBERS = {kind.kind: kind for kind in (Number, Amount, Count, Share, Codes, Angle, Censored)}
STATED = (*_NUMBERS, Category.kind)
"""The kinds that the roles may state. The others follow from the cells or from another role."""

_UNORDERED = (
    "(type|class|category|code|region|species|colou?r|race|ethnicity|brand|method|mode|occupation"
    "|religion|diagnosis|marital([ _.-]?status)?)$"
)


def kind_of(column: pd.Series, roles: Roles, beyond: tuple[Beyond, ...] | None = ()) -> ColumnKind:
    """`beyond` has the values that stand for cells such as '<0.05'.

    It is None where the user has chosen a value for those, which must then be no pile either.
    """
    stated = dict(roles.kinds).get(column.name)
    if stated == Category.kind or (not stated and _has_unordered_codes(column, roles)):
        roles, stated = replace(roles, categorical=(*roles.categorical, column.name)), None
    # What the roles say outranks what another kind would make of the cells.
    if column.name in (*roles.categorical, *dict(roles.order)):
        return _first((*_ANSWERS, *KINDS), column, roles)
    if stated and stated not in _NUMBERS:
        raise DataError(
            f"{stated!r} is no kind that {column.name!r} can be given. "
            f"Choose one of {quote_names(STATED)}."
        )
    if stated and not is_number(column):
        raise DataError(
            f"{column.name!r} is stated to be of the kind {stated!r}, but it does not hold "
            "numbers. Read it with the option 'as numbers', or leave its kind out."
        )
    is_open = not (stated or roles.plain or roles.predictions or column.name in roles.rank)
    if beyond and (is_open or stated == Censored.kind):
        is_measured = np.isfinite(column) & ~column.isin([each.value for each in beyond])
        if column[is_measured].nunique() >= FEWEST_MEASURED:
            return Censored.of(column, roles, beyond)
    if stated and column.name not in roles.log:
        return _NUMBERS[stated].of(column, roles)
    kinds = tuple(kind for kind in KINDS if kind is not Censored or beyond is not None)
    return _first(kinds, column, roles)


def _first(kinds: tuple[type[ColumnKind], ...], column: pd.Series, roles: Roles) -> ColumnKind:
    return next(found for kind in kinds if (found := kind.recognise(column, roles)))


def _has_unordered_codes(column: pd.Series, roles: Roles) -> bool:
    """Whether a few whole numbers are named like classes, as `soil_type` is."""
    name = column.name
    if roles.plain or not is_named(column, _UNORDERED) or name in (*roles.log, *roles.rank):
        return False
    if name in (roles.time, *dict(roles.bounds), *dict(roles.order)):
        return False
    levels = few_levels(column)
    has_room = roles.layout == "wide" or name in roles.features
    return len(levels) > 2 and has_room and all(level % 1 == 0 for level in levels)


def restore_kind(stored: Any, dec_hook: Callable[[Any, Any], Any]) -> ColumnKind:
    """A kind from its fields, as msgspec stored them. Only those in the table are ever built."""
    name = stored.get("kind") if isinstance(stored, dict) else None
    for kind in KINDS:
        if kind.kind == name:
            return msgspec.convert(stored, kind, dec_hook=dec_hook)
    raise DataError(
        f"The model has a column of the kind {name!r}, which this mtlcore does not have. "
        "Upgrade mtlcore or, if someone added that kind to their own copy, use that copy."
    )
