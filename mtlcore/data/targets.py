"""From target columns to tasks and their labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mtlcore.data.arrays import Floats
from mtlcore.data.columns import as_text, finite_numbers, is_date, is_number, is_text
from mtlcore.data.dataset import Dataset, Task
from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.labels import Labels
from mtlcore.data.limits import MOST_GROUPS, MOST_TASKS
from mtlcore.data.roles import Roles

_YES_NO_CODES = ({0, 1}, {-1, 1}, {1, 2})
_MOST_CLASSES = 30
# Otherwise the alphabet decides, and a note says how.
_WORDS_FOR_NO = {
    "no", "n", "false", "f", "negative", "neg", "nein", "non", "absent", "fail", "failed",
    "low", "lo", "bad", "poor", "small", "inactive", "off", "none", "control", "normal",
}  # fmt: skip


def make_labels(table: pd.DataFrame, roles: Roles, notes: list[str]) -> tuple[list[Task], Labels]:
    """The tasks and their labels, adding to `notes` whatever is changed or dropped."""
    if roles.task_column is not None:
        _check_groups(table[roles.task_column], roles, notes)
    if roles.layout == "grouped":
        return _grouped_labels(table, roles, notes)
    _check_task_count(len(roles.targets), "Choose fewer targets.")
    tasks, columns, unlabelled = [], [], []
    for name, target in zip(roles.predictions or roles.targets, roles.targets, strict=True):
        values, words = np.full(len(table), np.nan), tuple[str, ...]()
        if target:
            values, words = _target_values(table[target], roles, notes)
        if len(words) > 2:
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
    values, words = _target_values(table[target], roles, notes)
    codes, labelled = pd.factorize(column.where(~np.isnan(values)), sort=True)
    pooled = _task("", target, values, words, roles)
    names = as_text(pd.Series(labelled))
    tasks = [replace(pooled, name=name) for name in names]
    _note_unlabelled(
        as_text(column[~column.isin(labelled)]).dropna().unique().tolist(), tasks, notes
    )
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
            f"{n_homeless:,} rows name no task in {column.name!r}, and are not learned from{by}."
        )


def _check_task_count(n_tasks: int, remedy: str) -> None:
    if n_tasks > MOST_TASKS:
        raise DataError(f"That makes {n_tasks:,} tasks, and the limit is {MOST_TASKS}. {remedy}")


def _note_unlabelled(unlabelled: list[str], tasks: list[Task], notes: list[str]) -> None:
    if not tasks:
        raise DataError("No target has any label. Choose targets that hold some values.")
    if unlabelled:
        notes.append(f"Tasks left out because they have no label: {quote_names(unlabelled)}.")


def _target_values(
    column: pd.Series, roles: Roles, notes: list[str]
) -> tuple[Floats, tuple[str, ...]]:
    """The numbers; or for text, each row's class as a number, and the classes' words."""
    if is_number(column):
        if n_infinite := np.isinf(column).sum():
            notes.append(f"{n_infinite:,} infinite labels of {column.name!r} count as missing.")
        return finite_numbers(column), ()
    if is_date(column):
        raise DataError(f"The target {column.name!r} holds dates. Turn them into durations first.")
    spellings = column.str.strip().value_counts().index
    commonest = dict(zip(spellings.str.casefold()[::-1], spellings[::-1], strict=True))
    classes = sorted(commonest, key=lambda word: (word not in _WORDS_FOR_NO, word))
    words = tuple(commonest[each] for each in classes)
    if len(classes) > 2:
        _check_classes(column, words, roles)
        notes.append(
            f"The target {column.name!r} has {len(words)} unordered classes "
            f"({quote_names(words)}), and each is a yes/no task."
        )
    elif classes:
        meanings = " and ".join(f"{word!r} as {code}" for code, word in enumerate(classes))
        notes.append(f"The target {column.name!r} counts {meanings}.")
    return _codes(column, words), words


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
            "labels a class on average. Merge some, or number them if they have an order."
        )
    if roles.layout != "wide":
        raise DataError(
            f"{found}, which works only with a column for each task. Number the classes if they "
            "have an order, or use no task column and no given predictions."
        )


def _codes(column: pd.Series, words: tuple[str, ...]) -> Floats:
    classes = pd.Index([word.casefold() for word in words], dtype="str")
    codes = classes.get_indexer(as_text(column).str.strip().str.casefold())
    return np.where(codes < 0, np.nan, codes)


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
            values = _codes(column, task.words)
            if len(task.words) == 2:  # As `filled.csv` writes them.
                values = np.where(np.isnan(values), _codes(column, ("0", "1")), values)
        else:
            values = finite_numbers(pd.to_numeric(column, "coerce") if is_text(column) else column)
            values[(np.abs(values) > 1e100) | is_date(column)] = np.nan
            if task.binary:
                values[~np.isin(values, dataset.codes(position))] = np.nan
        unread = column[np.isnan(values) & column.notna()]
        note = (
            f"The target {task.column!r} has {len(unread):,} values of a kind that it did not have "
            f"in training ({quote_names(as_text(unread).unique(), most=3)}). They count as gaps, "
            "so filled.csv has predictions in their place."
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
    binary = ends in _YES_NO_CODES and bool(np.isin(known, list(ends)).all())
    ranked = binary or target in roles.rank
    return Task(name, "rank" if ranked else "numeric", target in roles.log, binary, words)
