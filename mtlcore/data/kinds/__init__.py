"""The table of column kinds. A new kind is one file beside these, and one line in `KINDS`."""

from collections.abc import Callable
from typing import Any

import msgspec
import pandas as pd

from mtlcore.base.errors import DataError
from mtlcore.data.kinds.answers import Category, Scale, Tick, YesNo
from mtlcore.data.kinds.interface import ColumnKind, Quantity
from mtlcore.data.kinds.numbers import Date, Log, Number, Rank, YesNoCode
from mtlcore.data.roles import Roles

__all__ = ["KINDS", "ColumnKind", "Number", "Quantity", "kind_of", "restore_kind"]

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
    Number,
)
_ANSWERS: tuple[type[ColumnKind], ...] = (Tick, YesNo, Scale, Category)


def kind_of(column: pd.Series, roles: Roles) -> ColumnKind:
    # What the roles say outranks what another kind would make of the cells.
    are_answers = column.name in (*roles.categorical, *dict(roles.order))
    kinds = (*_ANSWERS, *KINDS) if are_answers else KINDS
    return next(found for kind in kinds if (found := kind.recognise(column, roles)))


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
