"""A table with roles: features, tasks and labels."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.columns import as_text, is_number, is_text, number_groups
from mtlcore.base.errors import DataError, count
from mtlcore.base.labels import Labels
from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.links import Links
from mtlcore.data.caveats import find_caveats
from mtlcore.data.encoding import FeatureEncoder
from mtlcore.data.kinds import STATED, ColumnKind, Number
from mtlcore.data.kinds.censored import Censored
from mtlcore.data.links.reading import links_of
from mtlcore.data.links.times import times_of
from mtlcore.data.new_rows import read_new_rows
from mtlcore.data.non_measurements import NonMeasurements, describe_as_used, find_non_measurements
from mtlcore.data.patterns import different_quantities, find_originals, is_trend, was_drawn_with
from mtlcore.data.roles import Layout, Roles
from mtlcore.data.rules.finding import Cells, describe_rules, find_rules, note_on_rules
from mtlcore.data.rules.rules import Rules
from mtlcore.data.schema import ColumnType, Schema
from mtlcore.data.tasks import Task, TaskSet
from mtlcore.io.reading import read_frame
from mtlcore.io.styles import NumberStyle, number_styles
from mtlcore.io.table import Found, Reading, ReadOptions


@dataclass(frozen=True)
class Origin:
    """The user's file behind a data set, and how it was read. Named data sets have no file."""

    file: str | None = None
    sha256: str | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    found: Found = field(default_factory=Found)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A table with roles: features, tasks and labels.

    Build one with `load_dataset` or `make_tasks`. It is frozen.

    Attributes
    ----------
    name : str
        The name of the sample or the file, "table" for a DataFrame, or "generated".
    table : DataFrame with n_rows rows
        The table as it was read.
    roles : `Roles`
        What each column is for.
    tasks : tuple of `Task`
        What each task is.
    labels : `Labels`
        Every label, in its own units.
    kinds : dict of str to object
        How each feature and target is read. Each one's `kind` names it, such as "count" or "scale".
    notes : tuple of str
        What was changed or left out on the way from the table, and the rules that it obeys.
    labels_per_task : int or None
        How many training labels a split shows by default; None for all.
    origin : object
        The `file` behind the data, its `sha256`, and the `options` that it was read with.
    reading : object or None
        How the table was read, with all that the user wrote. Copies by pickling lack it.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=3, n_features=5, n_rows=100)
    >>> data
    Dataset('generated': 100 rows, 5 features, 3 tasks, 300 labels)
    >>> mtlcore.FETR().fit(data.X, data.Y).coef_.shape
    (3, 5)
    """

    name: str
    table: pd.DataFrame
    roles: Roles
    tasks: tuple[Task, ...]
    labels: Labels
    kinds: Mapping[str, ColumnKind]
    remarks: tuple[str, ...] = ()
    labels_per_task: int | None = None
    origin: Origin = field(default_factory=Origin)
    reading: Reading | None = None
    set_aside: Mapping[str, NonMeasurements] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        # Workers have no use for the file, which can be larger than the table.
        return vars(self) | {"reading": None, "caveats": self.caveats}

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}: {self.summary})"

    @property
    def notes(self) -> tuple[str, ...]:
        return self.remarks + ((note_on_rules(self.rules),) if self.rules else ())

    @property
    def rules(self) -> list[str]:
        """The sums, products, orders and gates that hold in every row that can show them.

        Returns
        -------
        list of str
            Each rule, in words. Fills, intervals and imputations obey them.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"boys": [3, 9, 4, 7, 1] * 4, "girls": [8, 2, 6, 5] * 5})
        >>> table["pupils"] = table["boys"] + table["girls"]
        >>> mtlcore.load_dataset(table, targets="pupils").rules
        ["'pupils' = 'boys' + 'girls'"]
        """
        return describe_rules(self.found_rules, self.fitted_kinds)

    @cached_property
    def found_rules(self) -> Rules:
        return self.rules_in(self.labels)

    def rules_in(self, labels: Labels) -> Rules:
        """The rules that these of the labels show, such as a split's training labels."""
        outputs, shown = self.task_set.outputs, {}
        if len(labels) < len(self.labels):
            owners = self.task_set.output_of(labels.tasks)
            shown = {task.column: labels.rows[owners == n] for n, task in enumerate(outputs)}
        return self.rules_for([task.column for task in outputs], labels.labelled_rows, shown)

    def rules_for(self, filled: list[str], rows: Indices, shown: Mapping[str, Indices]) -> Rules:
        """The rules that have one of the `filled` columns in them. See `Cells`."""
        if self.roles.plain or self.task_set.are_given:
            return Rules()
        names = dict.fromkeys(
            (*filled, *(task.column for task in self.task_set.outputs), *self.roles.features)
        )
        kinds = {name: self.fitted_kinds[name] for name in names if name not in self.roles.no_rules}
        targets = [name for name in kinds if name in filled]
        return find_rules(Cells(self.table, kinds, targets, rows, shown)) if targets else Rules()

    @property
    def roles_with_kinds(self) -> Roles:
        """The roles with the numbers' kinds stated, so that a study keeps them."""
        if self.roles.plain:
            return self.roles
        kinds = {
            name: kind.kind
            for name, kind in self.kinds.items()
            if kind.kind in STATED and is_number(self.table[name])
            if name not in (*self.roles.categorical, *self.roles.predictions)
            # Cells such as <0.05 speak for themselves, and next month's file may have none.
            if name not in dict(self.origin.found.beyond)
        }
        return replace(self.roles, kinds=tuple((dict(self.roles.kinds) | kinds).items()))

    @cached_property
    def fitted_kinds(self) -> dict[str, ColumnKind]:
        """`kinds`, in which a feature's categories are known too, so that each can read cells."""
        return {**self.kinds, **{kind.column: kind for kind in self.encoder.kinds if kind.words}}

    def does_not_apply(self, name: str, rules: Rules | None = None) -> Mask:
        """The rows in which a column's blank is no gap, as a gate is closed or the cell says so."""
        is_closed = np.zeros(len(self.table), dtype=bool)
        is_closed[self.reading.inapplicable.get(name, []) if self.reading else []] = True
        for gate in (self.found_rules if rules is None else rules).gates:
            if gate.target == name and gate.is_blank:
                kind = self.fitted_kinds[gate.column]
                is_closed |= kind.read(self.table[gate.column]) == gate.value
        return is_closed

    @property
    def summary(self) -> str:
        """The data set's size, in words.

        Returns
        -------
        str
            The numbers of rows, feature columns, tasks and labels.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.make_tasks()[0].summary
        '1,000 rows, 15 features, 12 tasks, 12,000 labels'
        """
        in_groups = self.task_set.are_targets and self.group_names
        groups = f" in {count(len(self.group_names), 'group')}" if in_groups else ""
        return (
            f"{count(len(self.table), 'row')}{groups}, "
            f"{count(len(self.roles.features), 'feature')}, "
            f"{count(len(self.tasks), 'task')}, {count(len(self.labels), 'label')}"
        )

    @property
    def layout(self) -> Layout:
        """How the table holds its tasks.

        Returns
        -------
        {"wide", "grouped", "predictions"}
            A column for each task, one target whose groups are the tasks, or other models'
            predictions to refine.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.load_dataset("voters").layout, mtlcore.load_dataset("flights").layout
        ('wide', 'grouped')
        """
        return self.roles.layout

    @property
    def task_names(self) -> list[str]:
        """The tasks' names.

        Returns
        -------
        list of str of length n_tasks
            In the order of the columns of `Y`.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.make_tasks(n_tasks=3)[0].task_names
        ['t1', 't2', 't3']
        """
        return [task.name for task in self.tasks]

    @cached_property
    def task_columns(self) -> Indices:
        """A number for each task, which the classes of one target have in common."""
        return pd.factorize(pd.Series([task.column for task in self.tasks]))[0]

    @cached_property
    def group_names(self) -> list[str]:
        """The task column's values that have a label. With one target, these are the tasks."""
        if self.roles.task_column is None:
            return []
        if self.task_set.are_groups:
            return self.task_names
        column = self.table[self.roles.task_column].iloc[self.labels.labelled_rows]
        return number_groups(column)[1]

    @cached_property
    def row_groups(self) -> Indices:
        """Each row's position among `group_names`, or −1. It has nothing to do with `groups`."""
        if self.roles.task_column is None:
            return np.full(len(self.table), -1)
        return pd.Index(self.group_names).get_indexer(as_text(self.table[self.roles.task_column]))

    @property
    def has_too_many_pairs(self) -> bool:
        return len(self.tasks) > MOST_TASKS

    def largest_tasks(self) -> tuple[int, ...]:
        """The tasks with most labels, as many as a matrix of all pairs may have."""
        return tuple(np.sort(np.argsort(-self.labels.counts, kind="stable")[:MOST_TASKS]).tolist())

    @property
    def features(self) -> pd.DataFrame:
        """The feature columns, or the given predictions, before encoding.

        Returns
        -------
        DataFrame with n_rows rows
            With their text, dates and gaps.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"soil": ["clay", "sand"] * 2, "wheat": [3.1, 2.4, 3.3, 2.0]})
        >>> mtlcore.load_dataset(table).features["soil"].tolist()
        ['clay', 'sand', 'clay', 'sand']
        """
        return self.table[list(self.roles.inputs)]

    @property
    def row_ids(self) -> pd.DataFrame:
        """The columns that identify rows, and are never modelled.

        Returns
        -------
        DataFrame of shape (n_rows, n_identifiers)
            It has no column if there is no identifier.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"plot": list("abc"), "rain": [5, 9, 4], "oats": [3, 6, 2]})
        >>> mtlcore.load_dataset(table, identifiers="plot").row_ids["plot"].tolist()
        ['a', 'b', 'c']
        """
        return self.table[list(self.roles.identifiers)]

    @property
    def groups(self) -> Indices | None:
        """A number for each row's group, if a split must keep groups together.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            From the role `group`, and not from the task column. None without that role.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"farm": list("aabc"), "rain": [5, 9, 4, 7], "oats": [3, 6, 2, 5]})
        >>> mtlcore.load_dataset(table, group="farm").groups.tolist()
        [0, 0, 1, 2]
        """
        if self.roles.group is None:
            return None
        return pd.factorize(self.table[self.roles.group], use_na_sentinel=False)[0]

    @property
    def times(self) -> Floats | None:
        """Each row's time, if a split must follow it.

        Returns
        -------
        ndarray of shape (n_rows,) or None
            The column with the role `time`, as numbers. None without that role.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"week": [1, 2, 5], "rain": [5, 9, 4], "oats": [3, 6, 2]})
        >>> mtlcore.load_dataset(table, time="week").times.tolist()
        [1.0, 2.0, 5.0]
        """
        roles = self.roles
        return times_of(self.table[[roles.time, *roles.time_parts]]) if roles.time else None

    @cached_property
    def links(self) -> Links | None:
        """Which rows a model may learn from each other; None if they are independent."""
        return links_of(self.table, self.roles, self.row_groups)

    @cached_property
    def originals(self) -> Indices | None:
        """For each row, the first row that it repeats, or itself; None if no row repeats."""
        return find_originals(self.table, self.roles, self.labels)

    @cached_property
    def task_set(self) -> TaskSet:
        """What the tasks are, and how they lie in the table."""
        if self.layout != "grouped":
            return TaskSet(self.tasks, are_given=self.layout == "predictions")
        first, bounds = self.tasks[0], self.kinds[self.roles.targets[0]].bounds
        is_one = (
            first.binary
            or self.has_too_many_pairs
            or not different_quantities(self.labels, first, bounds, plain=self.roles.plain)
        )
        return TaskSet(self.tasks, self.roles.targets[0], is_one_quantity=is_one)

    @property
    def is_one_quantity(self) -> bool:
        return self.task_set.is_one_quantity

    @property
    def task_kinds(self) -> list[ColumnKind]:
        """The kind of each task's labels, or one for all if they are one quantity."""
        names = [task.column for task in self.tasks]
        if not self.task_set.are_targets:
            is_each = self.task_set.are_groups and not self.task_set.is_one_quantity
            names = list(self.roles.targets) * (len(names) if is_each else 1)
        # A prediction with no true values is a plain number.
        return [self.kinds.get(name, Number(name)) for name in names]

    @cached_property
    def schema(self) -> Schema:
        """What reading and writing new rows needs, with no row of the table."""
        table, roles, origin = self.table, self.roles, self.origin
        columns = {
            name: ColumnType.of(table[name], roles, self.kinds.get(name), self.group_names)
            for name in roles.by_column()
        }
        targets = {name: self.kinds[name] for name in roles.targets if name}
        return Schema(
            self.name, self.summary, roles, self.task_set, origin.options, origin.found, columns,
            targets, self.styles, len(self.group_names),
        )  # fmt: skip

    def schema_of(self, tasks: Sequence[int]) -> Schema:
        """The schema of some tasks, or of all if none is given."""
        return replace(self.only_tasks(tasks).schema, styles=self.styles) if tasks else self.schema

    def seed_for_splits(self, seed: int) -> int:
        """Another seed if a feature was simulated with this one: the folds would be its slices."""
        first = self.table.iloc[:200][list(self.roles.inputs)].select_dtypes("number")
        return seed ^ 2**30 if was_drawn_with(seed, first.to_numpy(float)) else seed

    @cached_property
    def trends(self) -> frozenset[str]:
        """The features that new rows may carry beyond their range, such as dates."""
        times, columns = self.times, (self.table[name] for name in self.roles.features)
        return frozenset(c.name for c in columns if not is_text(c) and is_trend(c, times))

    @cached_property
    def caveats(self) -> tuple[str, ...]:
        """Reasons to doubt the held-out scores."""
        doubts = self.reading.warnings if self.reading else {}
        # A model of censoring does not depend on what stands in for the cells.
        doubts = {n: doubts[n] for n in doubts if not isinstance(self.kinds.get(n), Censored)}
        found = tuple(find_caveats(self.table, self.roles, self.tasks, self.labels, doubts))
        if not (self.roles.plain and self.origin.file):
            return found
        odd = find_non_measurements(self.table, self.roles, self.origin.found)
        return (*found, *describe_as_used(self.table, odd))

    @cached_property
    def styles(self) -> dict[str, NumberStyle]:
        """How the numbers of each target are written."""
        names = list(dict.fromkeys(filter(None, self.roles.targets)))
        return number_styles(self.reading or read_frame(self.table[names]), names)

    @cached_property
    def X(self) -> pd.DataFrame:
        """The features as numbers, with no gaps.

        Categories become 0/1 columns, numbers keep their units unless they are under `log`, and a
        gap gets the median. This encoding is fitted on all rows. Studies and comparisons fit
        their own, on training rows.

        Returns
        -------
        DataFrame of shape (n_rows, n_features)
            What an estimator's `fit` takes.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"rain": [5, None, 9, 4], "oats": [3, 4, 6, 2]})
        >>> mtlcore.load_dataset(table, targets="oats").X["rain"].tolist()
        [5.0, 5.0, 9.0, 4.0]
        """
        return pd.DataFrame(self.encoder.encode(self.table), columns=self.encoder.names)

    @property
    def Y(self) -> pd.DataFrame:
        """The labels, with a column for each task.

        Returns
        -------
        DataFrame of shape (n_rows, n_tasks)
            In their own units, with NaN where there is no label. It is built anew each time, so
            with many groups use `labels`.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"farm": list("aabb"), "oats": [3, 4, 6, 2]})
        >>> mtlcore.load_dataset(table, task_column="farm").Y.to_dict("list")
        {'a': [3.0, 4.0, nan, nan], 'b': [nan, nan, 6.0, 2.0]}
        """
        return pd.DataFrame(self.labels.to_dense(), self.table.index, self.task_names)

    def only_tasks(self, positions: Sequence[int]) -> "Dataset":
        """Keep the same rows with some of the tasks.

        Parameters
        ----------
        positions : sequence of int
            The positions of the tasks to keep, in ascending order.

        Returns
        -------
        `Dataset`
            A new data set.

        Raises
        ------
        DataError
            If a position is repeated, out of order or out of range.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.make_tasks()[0].only_tasks([0, 4]).task_names
        ['t1', 't5']
        """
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
        """Encode new rows as `X` is encoded.

        Parameters
        ----------
        table : DataFrame with n_new_rows rows
            Rows with the features' columns, which are matched by name.

        Returns
        -------
        DataFrame of shape (n_new_rows, n_features)
            With the columns of `X` and the index of `table`.

        Raises
        ------
        DataError
            If a feature's column is missing.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"soil": ["clay", "sand", "loam"] * 2, "oats": [3, 2, 6, 4, 1, 5]})
        >>> data = mtlcore.load_dataset(table)
        >>> data.encode(pd.DataFrame({"soil": ["sand"]})).to_dict("records")
        [{'soil=clay': 0.0, 'soil=loam': 0.0, 'soil=sand': 1.0}]
        """
        encoded = self.encoder.encode(read_new_rows(self.schema, table).table)
        return pd.DataFrame(encoded, table.index, self.encoder.names)

    @cached_property
    def sha256(self) -> str:
        """A digest of every name and cell of the table, whatever file it came from.

        Returns
        -------
        str
            The SHA-256, as 64 hexadecimal digits.

        Examples
        --------
        >>> import mtlcore
        >>> data = mtlcore.load_dataset("voters")
        >>> data.sha256 == mtlcore.load_dataset(data.table).sha256
        True
        """
        return digest_of(self.table)

    @cached_property
    def key(self) -> str:
        """What tells this data set from every other in a cache."""
        facts = self.sha256, self.roles, self.tasks, self.labels_per_task, self.origin.found.beyond
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    @cached_property
    def encoder(self) -> FeatureEncoder:
        """The encoding behind `X` and `encode`.

        Returns
        -------
        object
            Its `names` are the columns of `X`.

        Examples
        --------
        >>> import mtlcore
        >>> list(mtlcore.make_tasks(n_features=3)[0].encoder.names)
        ['x1', 'x2', 'x3']
        """
        kinds = {name: kind.plain() for name, kind in self.kinds.items()}
        return FeatureEncoder.fit(self.table, self.roles, kinds)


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
