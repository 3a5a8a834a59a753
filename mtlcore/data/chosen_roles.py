"""Completing the roles that a user gave, from the suggested ones."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from mtlcore.base.answers import choices_of, uncovered, words_of
from mtlcore.base.columns import as_word
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.spellings import match_spellings, spelling_keys
from mtlcore.data.roles import Roles, require_columns
from mtlcore.data.suggested_roles import counts_rows, likely_targets, names_rows
from mtlcore.data.true_columns import pair_true_values
from mtlcore.io.table import Reading

Names = Sequence[str] | str


class RoleChoices(TypedDict, total=False):
    """The roles that a user gave. None, like absence, leaves a role to be suggested."""

    targets: Names | int | None
    task_column: str | None
    features: Names | None
    predictions: Names | Mapping[str, str | None] | None
    identifiers: Names | None
    log: Names | None
    rank: Names | None
    categorical: Names | None
    group: str | None
    time: str | None
    yes: Mapping[str, Any] | None
    order: Mapping[str, Sequence[Any]] | None
    kinds: Mapping[str, str] | None
    bounds: Mapping[str, Sequence[Any]] | None
    as_written: Names | None
    no_rules: Names | None
    plain: bool | None
    outer_group: str | None
    independent: bool | None


def choose_roles(reading: Reading, suggested: Roles, choices: RoleChoices) -> Roles:
    """The user's choices, completed from the suggestion."""
    table, suggested = reading.table, suggested.as_given(reading.table)
    wanted: Any = choices.get("targets")
    last_k = wanted if isinstance(wanted, Integral) else None
    given = {
        role: _names(value)
        for role, value in choices.items()
        if value is not None and value is not last_k and role not in ("plain", "independent")
    }
    if isinstance(pairs := choices.get("predictions"), Mapping):
        given["targets"] = tuple(str(truth or "") for truth in pairs.values())
    require_columns(table, filter(None, (name for names in given.values() for name in names)))

    def one(role: str, otherwise: str | None) -> str | None:
        return given[role][0] if role in given else otherwise

    if last_k is not None:
        ordering = {one(role, None) for role in ("task_column", "group", "outer_group", "time")}
        given["targets"] = _last_columns(
            [name for name in table if name not in ordering], int(last_k)
        )
    refinements = ("log", "rank", "yes", "order", "kinds", "bounds", "as_written", "no_rules")
    assigned = {name for role, names in given.items() if role not in refinements for name in names}
    # The other choices may have taken a suggested target, which must then be guessed again.
    usable = [name for name in (*suggested.features, *suggested.targets) if name not in assigned]
    predictions = given.get("predictions", () if "targets" in given else suggested.predictions)
    if "targets" in given or predictions != suggested.predictions:
        targets = given.get("targets", ())
    else:
        targets = tuple(n for n in suggested.targets if n not in assigned or predictions)
        left = [name for name in table if name in usable]
        targets = targets or likely_targets(table, left, dict(suggested.order))

    group, time = one("group", suggested.group), one("time", suggested.time)
    outer_group = one("outer_group", suggested.outer_group)
    has_one_target = len(targets) == 1 and not predictions and suggested.task_column not in assigned
    task_column = one("task_column", suggested.task_column if has_one_target else None)
    taken = {
        *targets,
        *predictions,
        task_column,
        *given.get("features", ()),
        *given.get("categorical", ()),
    }
    # A counter that the user calls time is one, and so a feature.
    clock = {n for n in given.get("time", ()) if counts_rows(table[n]) and not names_rows(table[n])}
    taken |= set() if predictions else clock
    identifiers = given.get(
        "identifiers", tuple(n for n in suggested.identifiers if n not in taken)
    )
    if predictions:
        is_paired = (
            isinstance(pairs, Mapping)
            or "" in targets
            or not given.keys() & {"targets", "predictions"}
        )
        targets = targets if is_paired else pair_true_values(table, predictions, targets)
        features = given.get("features", ())
    else:
        # A column that was left out stays out. A suggested target that was not chosen is a feature.
        in_use = {*suggested.by_column(), *given.get("categorical", ())} - {
            *targets,
            task_column,
            group,
            outer_group,
            *identifiers,
            *reading.derived_from(targets),
        }
        features = given.get("features", tuple(name for name in table if name in in_use))

    def kept(role: str, among: tuple[str, ...]) -> tuple[str, ...]:
        return given.get(role, tuple(name for name in getattr(suggested, role) if name in among))

    transforms = (
        kept("log", targets + features),
        kept("rank", targets),
        kept("categorical", features),
    )
    order = dict(suggested.order)
    for name, word in (choices.get("yes") or {}).items():
        order[str(name)] = _with_yes(table[str(name)], as_word(word))
    for name, words in (choices.get("order") or {}).items():
        order[str(name)] = _checked_order(table[str(name)], tuple(map(as_word, words)))
    # What is chosen now outranks the kind that a study had stated.
    restated = {name for role in ("log", "rank", "bounds") for name in given.get(role, ())}
    kinds = {name: kind for name, kind in suggested.kinds if name not in restated}
    kinds |= {str(name): kind for name, kind in _by_column(choices, "kinds").items()}
    bounds = dict(suggested.bounds)
    bounds |= {str(n): _ends(str(n), ends) for n, ends in _by_column(choices, "bounds").items()}
    plain, independent = choices.get("plain"), choices.get("independent")
    return Roles(
        targets, features, task_column, predictions, identifiers, *transforms, group, time,
        tuple(order.items()), tuple(kinds.items()), tuple(bounds.items()),
        given.get("as_written", suggested.as_written), given.get("no_rules", suggested.no_rules),
        suggested.plain if plain is None else bool(plain), outer_group,
        suggested.independent if independent is None else bool(independent),
    )  # fmt: skip


def _by_column(choices: Mapping[str, Any], role: str) -> Mapping[Any, Any]:
    if not isinstance(given := choices.get(role) or {}, Mapping):
        raise DataError(f"{role} must be a dictionary with the columns' names as its keys.")
    return given


def _ends(name: str, given: Any) -> tuple[float | None, float | None]:
    """A blank or infinite end is an open one."""
    try:
        pair = given.split(",") if isinstance(given, str) else given
        low, high = (None if end in (None, "") else float(end) for end in pair)
    except (TypeError, ValueError):
        raise DataError(
            f"The bounds of {name!r} must be two numbers, the least and the most, and not "
            f"{given!r}. Leave an open end blank, or give None for it."
        ) from None
    return None if low == -np.inf else low, None if high == np.inf else high


def _with_yes(column: pd.Series, yes: str) -> tuple[str, ...]:
    words = choices_of(column)
    as_written = match_spellings([yes], words).get(yes)
    others = [word for word in words if word != as_written]
    if len(words) != 2 or len(others) != 1:
        raise DataError(
            f"{yes!r} cannot be the yes of {column.name!r}, whose answers are "
            f"{quote_names(words)}. Name one of two answers, or give the 'order' of more."
        )
    return others[0], next(word for word in words if word not in others)


def _checked_order(column: pd.Series, order: tuple[str, ...]) -> tuple[str, ...]:
    words = words_of(column)
    if lacking := uncovered(words, order):
        raise DataError(
            f"The order of {column.name!r} lacks {quote_names(lacking)}. Add it there, or list it "
            "under the option 'missing'."
        )
    if len(set(spelling_keys(order).values())) != max(len(order), 2):
        raise DataError(f"The order of {column.name!r} must name two answers or more, each once.")
    spellings = match_spellings(order, words)
    return tuple(spellings.get(word, word) for word in order)


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(str, [value] if np.isscalar(value) else value))


def _last_columns(names: list[str], negative_count: int) -> tuple[str, ...]:
    if not -len(names) < negative_count < 0:
        raise DataError(
            f"targets={negative_count} does not fit {count(len(names), 'column')}. "
            "Give names, or -k for the last k columns with at least one left as a feature."
        )
    return tuple(names[negative_count:])
