"""From a table and its roles to a `Dataset`: the checks, the tasks and their labels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.base.columns import as_text, finite_numbers, is_number, number_groups
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.labels import Labels
from mtlcore.base.limits import MOST_GROUPS, MOST_TASKS
from mtlcore.data.dataset import Dataset, Origin
from mtlcore.data.kinds import ColumnKind, Number, kind_of
from mtlcore.data.kinds.answers import Category
from mtlcore.data.kinds.numbers import few_levels, finite_values
from mtlcore.data.links.reading import has_links
from mtlcore.data.links.times import is_time
from mtlcore.data.non_measurements import NonMeasurements, find_non_measurements
from mtlcore.data.remarks import remarks
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task
from mtlcore.io.table import Reading

_FEWEST_ROWS = 3


def build_dataset(
    name: str,
    table: pd.DataFrame,
    roles: Roles,
    labels_per_task: int | None = None,
    *,
    notes: tuple[str, ...] = (),
    origin: Origin | None = None,
    reading: Reading | None = None,
) -> Dataset:
    """Check everything here, so that a data set that exists can be fitted."""
    roles.check(table)
    _check_values(table, roles)
    changes = list(notes)
    if roles.task_column is not None:
        _check_groups(table[roles.task_column], roles, changes)
    origin = origin or Origin()
    kinds, set_aside = _kinds_of(table, roles, origin)
    make_labels = _labels_of_groups if roles.layout == "grouped" else _labels_of_columns
    tasks, labels = make_labels(table, roles, kinds, changes)
    dataset = Dataset(
        name, table, roles, tuple(tasks), labels, kinds, (), labels_per_task, origin, reading,
        set_aside,
    )  # fmt: skip
    if roles.task_column and not dataset.group_names:
        raise DataError(
            f"No row with a label names its group in {roles.task_column!r}. Choose another column."
        )
    if len(tasks) < 2 and not (has_links(roles) or any(table[n].count() for n in roles.inputs)):
        raise DataError("The features hold no values. Choose columns with something in them.")
    # Set in place: a copy would lose what the remarks worked out, such as the repeated rows.
    object.__setattr__(dataset, "remarks", (*dict.fromkeys(changes), *remarks(dataset)))
    return dataset


def _kinds_of(
    table: pd.DataFrame, roles: Roles, origin: Origin
) -> tuple[dict[str, ColumnKind], dict[str, NonMeasurements]]:
    """Each modelled column's kind, as its measurements show it, and its other cells."""
    set_aside = {} if roles.plain else find_non_measurements(table, roles, origin.found)
    beyond, kinds = dict(origin.found.beyond), {}
    in_percent = {name for name, unit in origin.found.units if unit == "%" and name not in beyond}
    for name in roles.modelled:
        values = set_aside[name].values if name in set_aside else ()
        column = table[name].mask(table[name].isin(values)) if values else table[name]
        own = _for_percentages(column, roles) if name in in_percent else roles
        _check_bounds(column, own)
        kinds[name] = kind = kind_of(
            column, own, None if origin.options.below_limit else beyond.get(name, ())
        )
        if isinstance(kind, Number):
            kinds[name] = replace(kind, set_aside=values)
        elif not isinstance(kind, Category) or name not in roles.targets:
            set_aside.pop(name, None)
    return kinds, set_aside


def _for_percentages(column: pd.Series, roles: Roles) -> Roles:
    """Cells such as 82% are read as 0.82. They are shares, and their bounds may be in percent."""
    name, bounds = column.name, dict(roles.bounds)
    if not is_number(column):
        return roles
    if name in bounds:
        low, high = (None if end is None else end / 100 for end in bounds[name])
        are_percent = any(abs(end or 0) > 1 for end in bounds[name])
        if are_percent and (high is None or not (column > high).any()):
            return replace(roles, bounds=tuple((bounds | {name: (low, high)}).items()))
        return roles
    is_open = not (roles.plain or name in (*roles.rank, *dict(roles.kinds)) or few_levels(column))
    is_share = is_open and not ((column < 0) | (column > 1)).any()
    return replace(roles, kinds=(*roles.kinds, (name, "share"))) if is_share else roles


def _check_bounds(column: pd.Series, roles: Roles) -> None:
    name = column.name
    if name in roles.log and (not is_number(column) or (finite_numbers(column) < 0).any()):
        raise DataError(
            f"A log scale needs numbers of 0 or more, and {name!r} holds others. "
            "Take it off the log scale."
        )
    if name not in dict(roles.bounds):
        return
    low, high = roles.bounds_of(name)
    if not (is_number(column) and low < high):
        raise DataError(
            f"Bounds need a column of numbers, and a lower end that is under the upper one. "
            f"Correct those of {name!r}, or leave them out."
        )
    if len(rows := np.flatnonzero(((values := finite_numbers(column)) < low) | (values > high))):
        raise DataError(
            f"{name!r} has {count(len(rows), 'value')} outside its bounds, such as "
            f"{values[rows[0]]:.10g} in row {rows[0] + 1:,}. Widen the bounds, correct the cells, "
            "or list them under the option 'missing'."
        )


def with_one_target(dataset: Dataset, target: str) -> Dataset:
    """Of several targets in groups, one alone. Its groups are then the tasks."""
    others = set(dataset.roles.targets) - {target}
    log, rank = (
        tuple(name for name in names if name not in others)
        for names in (dataset.roles.log, dataset.roles.rank)
    )
    roles = replace(dataset.roles, targets=(target,), log=log, rank=rank)
    return build_dataset(
        dataset.name, dataset.table, roles, origin=dataset.origin, reading=dataset.reading
    )


def _check_values(table: pd.DataFrame, roles: Roles) -> None:
    if len(table) < _FEWEST_ROWS:
        raise DataError(
            f"The table has {count(len(table), 'row')}. Learning needs at least {_FEWEST_ROWS}."
        )
    for name in (*roles.inputs, *filter(None, roles.targets)):
        # Squares and their sums must stay finite.
        if (np.abs(finite_values(table[name])) > 1e100).any():
            raise DataError(
                f"{name!r} holds values beyond 1e100. Rescale it, or list them under the option "
                "'missing' if they stand for gaps."
            )
    if roles.time and not is_time(table[roles.time]):
        raise DataError(
            f"{roles.time!r} holds neither dates nor numbers. Write its times as 2024-03-15, "
            "2024-03, 2024Q1 or 'Week 4', or choose another time column."
        )
    if roles.group and roles.group not in roles.found and table[roles.group].nunique() < 3:
        raise DataError(
            f"{roles.group!r} has under 3 groups, too few for training, validation and test. "
            "Choose another column, or split at random."
        )
    if roles.predictions:
        complete = np.all([~np.isnan(finite_numbers(table[name])) for name in roles.predictions], 0)
        if complete.sum() < _FEWEST_ROWS:
            raise DataError(
                "Refinement needs rows on which every model has made a prediction, and there are "
                f"{complete.sum()}. Leave out the columns with most gaps."
            )


def _labels_of_columns(
    table: pd.DataFrame, roles: Roles, kinds: Mapping[str, ColumnKind], notes: list[str]
) -> tuple[list[Task], Labels]:
    """The tasks and their labels, adding to `notes` whatever is changed or dropped."""
    _check_task_count(len(roles.targets), "Choose fewer targets.")
    tasks, columns, unlabelled = list[Task](), [], []
    for name, target in zip(roles.predictions or roles.targets, roles.targets, strict=True):
        if not target:
            tasks.append(Task(name))
            columns.append(np.full(len(table), np.nan))
            continue
        kind, column = kinds[target], table[target]
        values = kind.read(column)
        if roles.predictions:
            values = np.where(np.isnan(finite_numbers(table[name])), np.nan, values)
        own = kind.tasks(name, values, roles)
        notes += kind.remarks(column)
        if not roles.predictions and np.isnan(values).all():
            unlabelled.append(name)
            continue
        tasks += own
        remedy = f"Merge classes of {name!r}, or choose" if len(own) > 1 else "Choose"
        _check_task_count(len(tasks), f"{remedy} fewer targets.")
        columns += list(kind.labels(values).T)
    _note_unlabelled(unlabelled, tasks, notes)
    return tasks, Labels.from_dense(np.array(columns).T)


def _labels_of_groups(
    table: pd.DataFrame, roles: Roles, kinds: Mapping[str, ColumnKind], notes: list[str]
) -> tuple[list[Task], Labels]:
    column, kind = table[roles.task_column], kinds[roles.targets[0]]
    values = kind.read(table[kind.column])
    (pooled,) = kind.tasks(kind.column, values, roles)
    notes += kind.remarks(table[kind.column])
    codes, names = number_groups(column.where(~np.isnan(values)))
    tasks = [replace(pooled, name=name) for name in names]
    groups = as_text(column.drop_duplicates().dropna())
    _note_unlabelled(groups[~groups.isin(names)].tolist(), tasks, notes)
    return tasks, Labels.from_grouped(codes, kind.labels(values)[:, 0], len(tasks))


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
