"""From target columns to tasks and their labels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import (
    BLANK,
    MOST_LEVELS,
    as_text,
    finite_numbers,
    is_date,
    is_number,
    is_text,
    natural_order,
    no_and_yes,
    number_groups,
    positions,
    tick_of,
    uncovered,
    words_of,
)
from mtlcore.base.errors import MOST_GROUPS, MOST_TASKS, DataError, count, quote_names
from mtlcore.base.labels import Labels
from mtlcore.data.dataset import Dataset, Task
from mtlcore.data.roles import Roles

_YES_NO_CODES = ({0, 1}, {-1, 1}, {1, 2})
_MOST_CLASSES = MOST_LEVELS


class _Target(NamedTuple):
    """A column's labels. Words have their position, from 1 if they are a scale and else from 0."""

    values: Floats
    words: tuple[str, ...] = ()
    is_unordered: bool = False


def make_labels(table: pd.DataFrame, roles: Roles, notes: list[str]) -> tuple[list[Task], Labels]:
    """The tasks and their labels, adding to `notes` whatever is changed or dropped."""
    if roles.task_column is not None:
        _check_groups(table[roles.task_column], roles, notes)
    if roles.layout == "grouped":
        return _grouped_labels(table, roles, notes)
    _check_task_count(len(roles.targets), "Choose fewer targets.")
    tasks, columns, unlabelled = [], [], []
    for name, target in zip(roles.predictions or roles.targets, roles.targets, strict=True):
        values, words, is_unordered = (
            _read_target(table[target], roles, notes)
            if target
            else _Target(np.full(len(table), np.nan))
        )
        if is_unordered:
            tasks += [Task(f"{name}={word}", "rank", False, True, words, name) for word in words]
            _check_task_count(len(tasks), f"Merge classes of {name!r}, or choose fewer targets.")
            columns += [np.where(np.isnan(values), np.nan, values == n) for n in range(len(words))]
            continue
        if roles.predictions:
            values[np.isnan(finite_numbers(table[name]))] = np.nan
        elif np.isnan(values).all():
            unlabelled.append(name)
            continue
        tasks.append(_task(name, target, values, words, roles))
        columns.append(values)
    _check_task_count(len(tasks), "Choose fewer targets.")
    _note_unlabelled(unlabelled, tasks, notes)
    return tasks, Labels.from_dense(np.array(columns).T)


def _grouped_labels(
    table: pd.DataFrame, roles: Roles, notes: list[str]
) -> tuple[list[Task], Labels]:
    column, target = table[roles.task_column], roles.targets[0]
    values, words, _ = _read_target(table[target], roles, notes)
    codes, names = number_groups(column.where(~np.isnan(values)))
    pooled = _task("", target, values, words, roles)
    tasks = [replace(pooled, name=name) for name in names]
    groups = as_text(column.drop_duplicates().dropna())
    _note_unlabelled(groups[~groups.isin(names)].tolist(), tasks, notes)
    return tasks, Labels.from_grouped(codes, values, len(tasks))


def _check_groups(column: pd.Series, roles: Roles, notes: list[str]) -> None:
    if (n_groups := column.nunique()) > MOST_GROUPS:
        raise DataError(
            f"That makes {n_groups:,} groups, and the limit is {MOST_GROUPS:,}. "
            f"Merge values of {column.name!r}, or choose another column."
        )
    if not n_groups:
        raise DataError(f"The task column {column.name!r} is empty. Choose another, or none.")
    if n_homeless := column.isna().sum():
        by = " by the mixed model" * (roles.layout == "wide")
        notes.append(
            f"Rows that name no task in {column.name!r}, and are not learned from{by}: "
            f"{n_homeless:,}."
        )


def _check_task_count(n_tasks: int, remedy: str) -> None:
    if n_tasks > MOST_TASKS:
        raise DataError(f"That makes {n_tasks:,} tasks, and the limit is {MOST_TASKS}. {remedy}")


def _note_unlabelled(unlabelled: list[str], tasks: list[Task], notes: list[str]) -> None:
    if not tasks:
        raise DataError("No target has any label. Choose targets that hold some values.")
    if unlabelled:
        notes.append(f"Tasks left out because they have no label: {quote_names(unlabelled)}.")


def _read_target(column: pd.Series, roles: Roles, notes: list[str]) -> _Target:
    name = column.name
    order = None if name in roles.categorical else dict(roles.order).get(name)
    if is_date(column):
        raise DataError(f"The target {name!r} holds dates. Turn them into durations first.")
    if not (order or roles.predictions) and (tick := tick_of(column)):
        order = BLANK, tick
    if is_number(column) and not order and name not in roles.categorical:
        if n_infinite := np.isinf(column).sum():
            notes.append(f"Infinite labels of {name!r} count as missing: {n_infinite:,}.")
        return _Target(finite_numbers(column))
    words = words_of(column)
    # A saved order may lack an answer that a corrected file has.
    if not order or uncovered(words, order):
        order = None if name in roles.categorical else natural_order(words)
    if not order and len(words) > 2:
        order = tuple(sorted(words, key=str.casefold))
        _check_classes(column, order, roles)
        notes.append(
            f"The target {name!r} has {len(order)} unordered classes ({quote_names(order)}), and "
            "each is a yes/no task. If they have an order, give it under 'order'."
        )
        return _Target(positions(column, order), order, is_unordered=True)
    order = order or no_and_yes(words)
    values = positions(column, order) + (len(order) > 2)
    if len(order) > 2:
        notes.append(
            f"The target {name!r} is a scale from 1 to {len(order)}: {quote_names(order, 12)}."
        )
    elif len(order) == 2:
        no = "a blank" if order[0] == BLANK else repr(order[0])
        notes.append(f"The target {name!r} counts {order[1]!r} as yes (1) and {no} as no (0).")
    if len(others := column[np.isnan(values)].dropna()):
        notes.append(
            f"The target {name!r} has no label where it says {quote_names(others.unique())}."
        )
    return _Target(values, order)


def _check_classes(column: pd.Series, words: tuple[str, ...], roles: Roles) -> None:
    is_word = pd.to_numeric(pd.Series(words), errors="coerce").isna()
    found = f"The target {column.name!r} has {len(words):,} unordered classes"
    found += f" ({quote_names(words, most=4)})"
    if 0 < is_word.sum() < len(words) / 2:
        raise DataError(
            f"The target {column.name!r} holds numbers, but also "
            f"{quote_names(np.array(words)[is_word], most=4)}. Correct those, or list them under "
            "the option 'missing'."
        )
    if len(words) > min(_MOST_CLASSES, column.count() / 2):
        raise DataError(
            f"{found} in {column.count():,} labels. The limit is {_MOST_CLASSES} classes, with two "
            "labels a class on average. Merge some, or give their 'order' if they have one."
        )
    if roles.layout != "wide":
        raise DataError(
            f"{found}, which works only with a column for each task. Give their 'order' if they "
            "have one, or use no task column and no given predictions."
        )


def known_targets(dataset: Dataset, table: pd.DataFrame, notes: list[str]) -> Floats | None:
    """What new rows have of a wide table's targets, (rows, tasks); None if they have nothing."""
    if dataset.layout != "wide" or not any(task.column in table for task in dataset.tasks):
        return None
    known = np.full((len(table), len(dataset.tasks)), np.nan)
    for position, task in enumerate(dataset.tasks):
        if task.column not in table:
            continue
        column = table[task.column]
        if task.words:
            if not column.count():
                continue  # Even among ticks, a blank column is one to predict.
            values = positions(column, task.words)
            # Among the codes 1 and 2, a 1 could mean either answer.
            has_codes = {"0", "1"} & set(task.words) or (as_text(column) == "2").any()
            if len(task.words) == 2 and not has_codes:
                as_filled = positions(column, ("0", "1"))  # As `filled.csv` writes them.
                values = np.where(np.isnan(values), as_filled, values)
            values += task.is_scale
        else:
            values = finite_numbers(pd.to_numeric(column, "coerce") if is_text(column) else column)
            values[(np.abs(values) > 1e100) | is_date(column)] = np.nan
            if task.binary:
                values[~np.isin(values, dataset.codes(position))] = np.nan
        unread = as_text(column[np.isnan(values) & column.notna()])
        unread = unread[unread.isin(uncovered(unread.unique(), ()))]
        note = (
            f"The target {task.column!r} has {count(len(unread), 'value')} of a kind that it "
            f"did not have in training ({quote_names(unread.unique(), most=3)}). "
            "They count as gaps, so filled.csv has predictions in their place."
        )
        if len(unread) and note not in notes:
            notes.append(note)
        if task.class_of:
            code = task.words.index(task.name.removeprefix(f"{task.class_of}="))
            values = np.where(np.isnan(values), np.nan, values == code)
        known[:, position] = values
    return None if np.isnan(known).all() else known


def _task(name: str, target: str, values: Floats, words: tuple[str, ...], roles: Roles) -> Task:
    known = values[~np.isnan(values)]
    ends = {known.min(), known.max()} if len(known) else set()
    binary = ends in _YES_NO_CODES and bool(np.isin(known, list(ends)).all()) and len(words) < 3
    ranked = binary or len(words) > 2 or target in roles.rank
    return Task(name, "rank" if ranked else "numeric", target in roles.log, binary, words)
