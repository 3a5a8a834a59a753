"""From a table and its roles to a `Dataset`."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.data.columns import finite_numbers, is_date, is_number
from mtlcore.data.dataset import Dataset, Origin
from mtlcore.data.errors import DataError, count
from mtlcore.data.readers.result import Reading
from mtlcore.data.remarks import remarks
from mtlcore.data.roles import Roles
from mtlcore.data.targets import make_labels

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
    tasks, labels = make_labels(table, roles, changes)
    dataset = Dataset(
        name, table, roles, tuple(tasks), labels, (), labels_per_task, origin or Origin(), reading
    )
    if roles.task_column and not dataset.group_names:
        raise DataError(
            f"No row with a label names its group in {roles.task_column!r}. Choose another column."
        )
    if not any(table[name].count() for name in roles.inputs) and len(tasks) < 2:
        raise DataError("The features hold no values. Choose columns with something in them.")
    # Set in place: a copy would lose what the remarks worked out, such as the repeated rows.
    object.__setattr__(dataset, "notes", (*dict.fromkeys(changes), *remarks(dataset)))
    return dataset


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
    for name in roles.log:
        if not is_number(table[name]) or (finite_numbers(table[name]) < 0).any():
            raise DataError(
                f"A log scale needs numbers of 0 or more, and {name!r} holds others. "
                "Take it off the log scale."
            )
    for name in (*roles.inputs, *filter(None, roles.targets)):
        # Squares and their sums must stay finite.
        if is_number(table[name]) and (np.abs(finite_numbers(table[name])) > 1e100).any():
            raise DataError(
                f"{name!r} holds values beyond 1e100. Rescale it, or list them under the option "
                "'missing' if they stand for gaps."
            )
    if roles.time and not (is_number(table[roles.time]) or is_date(table[roles.time])):
        raise DataError(
            f"{roles.time!r} holds neither dates nor numbers. Choose another time column."
        )
    if roles.group and table[roles.group].nunique() < 3:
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
