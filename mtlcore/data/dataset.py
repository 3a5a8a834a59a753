"""A table with roles: features, tasks and labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.columns import as_text, finite_numbers, is_number, is_text, number_groups
from mtlcore.data.encoding import FeatureEncoder
from mtlcore.data.errors import DataError, count, quote_names
from mtlcore.data.labels import Labels
from mtlcore.data.limits import MOST_TASKS
from mtlcore.data.patterns import (
    different_quantities,
    find_originals,
    has_rare_answer,
    is_trend,
    names_subjects,
    was_drawn_with,
)
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Found, Reading
from mtlcore.data.reading import read_frame
from mtlcore.data.roles import Layout, Roles
from mtlcore.data.sentinels import describe_sentinels, find_sentinels
from mtlcore.data.styles import NumberStyle, number_styles


@dataclass(frozen=True)
class Task:
    """One thing to predict. A yes/no task is a ranking task with `binary` set.

    Attributes
    ----------
    words : if the target holds text, its classes as the user wrote them; no comes before yes,
        and a rating scale runs upwards, with the labels 1, 2 and so on.
    class_of : a target with several classes has a yes/no task for each, which names it here.
    """

    name: str
    kind: Literal["numeric", "rank"] = "numeric"
    log: bool = False
    binary: bool = False
    words: tuple[str, ...] = ()
    class_of: str | None = None

    @property
    def column(self) -> str:
        """The target that a task of a wide table comes from."""
        return self.class_of or self.name

    @property
    def is_scale(self) -> bool:
        """Whether its labels are the places of ordered answers, such as 'Agree'."""
        return len(self.words) > 2 and self.class_of is None


@dataclass(frozen=True)
class Origin:
    """The user's file behind a data set, and how it was read. Named data sets have no file."""

    file: str | None = None
    sha256: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    found: Found = field(default_factory=Found)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A data set for multi-task learning. Build one with `load_dataset` or `make_tasks`.

    Attributes
    ----------
    table : the table as it was read.
    labels : every label, in its own units.
    notes : what was changed or left out on the way from the table.
    labels_per_task : how many training labels a split shows by default; None for all.
    reading : how the table was read, with all that the user wrote. Copies by pickling lack it.
    """

    name: str
    table: pd.DataFrame
    roles: Roles
    tasks: tuple[Task, ...]
    labels: Labels
    notes: tuple[str, ...] = ()
    labels_per_task: int | None = None
    origin: Origin = field(default_factory=Origin)
    reading: Reading | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Workers have no use for the file, which can be larger than the table.
        return vars(self) | {"reading": None, "caveats": self.caveats}

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}: {self.summary})"

    @property
    def summary(self) -> str:
        in_groups = self.layout == "wide" and self.group_names
        groups = f" in {count(len(self.group_names), 'group')}" if in_groups else ""
        return (
            f"{count(len(self.table), 'row')}{groups}, "
            f"{count(len(self.roles.features), 'feature')}, "
            f"{count(len(self.tasks), 'task')}, {count(len(self.labels), 'label')}"
        )

    @property
    def layout(self) -> Layout:
        return self.roles.layout

    @property
    def task_names(self) -> list[str]:
        return [task.name for task in self.tasks]

    @cached_property
    def task_columns(self) -> Indices:
        """A number for each task, which the classes of one target have in common."""
        return pd.factorize(pd.Series([task.column for task in self.tasks]))[0]

    @cached_property
    def group_names(self) -> list[str]:
        """The task column's values that have a label. With one target, these are the tasks."""
        if self.layout == "grouped" or self.roles.task_column is None:
            return self.task_names if self.roles.task_column else []
        column = self.table[self.roles.task_column].iloc[self.labels.labelled_rows]
        return number_groups(column)[1]

    def find_groups(self, table: pd.DataFrame) -> Indices:
        """Each row's position among `group_names`, or −1."""
        if self.roles.task_column is None:
            return np.full(len(table), -1)
        return pd.Index(self.group_names).get_indexer(as_text(table[self.roles.task_column]))

    @cached_property
    def row_groups(self) -> Indices:
        """`find_groups` of the data's own rows. It has nothing to do with `groups`."""
        return self.find_groups(self.table)

    @property
    def has_too_many_pairs(self) -> bool:
        return len(self.tasks) > MOST_TASKS

    def largest_tasks(self) -> tuple[int, ...]:
        """The tasks with most labels, as many as a matrix of all pairs may have."""
        return tuple(np.sort(np.argsort(-self.labels.counts, kind="stable")[:MOST_TASKS]).tolist())

    def quantities(self, labels: Labels) -> list[slice]:
        """Each task's cells; or all at once, as the first task's, where they are one quantity."""
        return [slice(None)] if self.is_one_quantity else labels.task_slices()

    @property
    def features(self) -> pd.DataFrame:
        """The feature columns, or the given predictions, before encoding."""
        return self.table[list(self.roles.inputs)]

    @property
    def row_ids(self) -> pd.DataFrame:
        return self.table[list(self.roles.identifiers)]

    @property
    def groups(self) -> Indices | None:
        """A number for each row's group, if a split must keep groups together."""
        if self.roles.group is None:
            return None
        return pd.factorize(self.table[self.roles.group], use_na_sentinel=False)[0]

    @property
    def times(self) -> Floats | None:
        """Each row's time, if a split must follow it."""
        return finite_numbers(self.table[self.roles.time]) if self.roles.time else None

    @cached_property
    def originals(self) -> Indices | None:
        """For each row, the first row that it repeats, or itself; None if no row repeats."""
        return find_originals(self.table, self.roles, self.labels)

    @cached_property
    def is_one_quantity(self) -> bool:
        """Whether the tasks are groups that measure the same thing, and so may be pooled."""
        if self.layout != "grouped":
            return False
        if self.tasks[0].binary or self.has_too_many_pairs:
            return True
        return not different_quantities(self.labels, self.tasks[0].log)

    def seed_for_splits(self, seed: int) -> int:
        """Another seed if a feature was simulated with this one: the folds would be its slices."""
        return seed ^ 2**30 if was_drawn_with(seed, self._first_numbers) else seed

    @cached_property
    def _first_numbers(self) -> Floats:
        return (
            self.table.iloc[:200][list(self.roles.inputs)].select_dtypes("number").to_numpy(float)
        )

    @cached_property
    def trends(self) -> frozenset[str]:
        """The features that new rows may carry beyond their range, such as dates."""
        times, columns = self.times, (self.table[name] for name in self.roles.features)
        return frozenset(c.name for c in columns if not is_text(c) and is_trend(c, times))

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """Reasons to doubt the held-out scores."""
        table, roles, found = self.table, self.roles, []
        tasks = table[roles.task_column] if roles.task_column else None
        is_random = not (roles.group or roles.time or roles.predictions)
        for name in roles.identifiers if is_random else ():
            if names_subjects(table[name], tasks):
                found.append(
                    f"Several rows share each {name!r}. If they belong to one person or thing, the "
                    "scores and verdicts flatter: choose it under Keep together, or as group."
                    + " If it is a group to compare, such as a site, make it the task column."
                    * (tasks is None)
                )
        if rare := [
            task.name
            for task, cells in zip(self.tasks, self.labels.task_slices(), strict=True)
            if task.binary and has_rare_answer(self.labels.values[cells])
        ]:
            found.append(f"One answer is too rare for AUC to mean much in {quote_names(rare)}.")
        if self.sentinels:
            found.append(describe_sentinels(self.sentinels))
        doubts = self.reading.warnings if self.reading else {}
        return (*found, *(doubts[n] for n in (*roles.inputs, *roles.targets) if n in doubts))

    @cached_property
    def sentinels(self) -> dict[str, list[str]]:
        """By modelled column, the values that probably stand for a gap."""
        names = filter(None, (*self.roles.inputs, *self.roles.targets))
        return find_sentinels(self.table, (n for n in names if n not in self.roles.categorical))

    @cached_property
    def styles(self) -> dict[str, NumberStyle]:
        """How the numbers of each target are written."""
        names = list(dict.fromkeys(filter(None, self.roles.targets)))
        return number_styles(self.reading or read_frame(self.table[names]), names)

    @cached_property
    def X(self) -> pd.DataFrame:
        """Numeric features with no gaps. Evaluation refits the encoding on training rows."""
        return pd.DataFrame(self.encoder.encode(self.table), columns=self.encoder.names)

    @property
    def Y(self) -> pd.DataFrame:
        """A column a task, in its own units, with NaN where there is no label."""
        return pd.DataFrame(self.labels.to_dense(), self.table.index, self.task_names)

    def codes(self, task: int) -> Floats:
        """The values of no and of yes in a yes/no task."""
        cells = slice(None) if self.is_one_quantity else self.labels.task_slices()[task]
        return np.array([self.labels.values[cells].min(), self.labels.values[cells].max()])

    def only_tasks(self, positions: Sequence[int]) -> "Dataset":
        """The same rows with some of the tasks, given by ascending positions."""
        if list(positions) != sorted(set(positions) & set(range(len(self.tasks)))):
            raise DataError(
                f"The chosen tasks are not among these {len(self.tasks)}. Use all tasks again."
            )
        roles = self.roles
        if roles.predictions:
            predictions, targets = (
                tuple(names[i] for i in positions) for names in (roles.predictions, roles.targets)
            )
            roles = replace(roles, predictions=predictions, targets=targets)
        tasks = tuple(self.tasks[i] for i in positions)
        return replace(self, roles=roles, tasks=tasks, labels=self.labels.of_tasks(positions))

    def encode(self, table: pd.DataFrame) -> pd.DataFrame:
        """Encode new rows as `X` is encoded, matching columns by name."""
        from mtlcore.data.new_rows import read_new_rows

        encoded = self.encoder.encode(read_new_rows(self, table).table)
        return pd.DataFrame(encoded, table.index, self.encoder.names)

    @cached_property
    def sha256(self) -> str:
        """A digest of every name and cell of the table, whatever file it came from."""
        return digest_of(self.table)

    @cached_property
    def key(self) -> str:
        """What tells this data set from every other in a cache."""
        facts = self.sha256, self.roles, self.tasks, self.labels_per_task
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    @cached_property
    def encoder(self) -> FeatureEncoder:
        return FeatureEncoder.fit(self.table, self.roles)


def digest_of(table: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(table.columns)).encode())
    for _, column in table.items():
        if is_number(column):
            values = column.to_numpy(dtype="<f8", na_value=np.nan)
            # NaN and zero each have more than one bit pattern.
            digest.update(np.where(np.isnan(values), np.nan, values + 0.0).tobytes())
        else:
            digest.update(repr(column.astype("str").tolist()).encode())
    return digest.hexdigest()
