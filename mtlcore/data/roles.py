"""What each column of a table is for."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from mtlcore.base.errors import DataError, quote_names

Layout = Literal["wide", "grouped", "predictions"]


@dataclass(frozen=True)
class Roles:
    """Column names by role. A column that is named nowhere is left out.

    Attributes
    ----------
    targets, features : tuple of str
        The columns to predict, and those to predict from.
    task_column : str or None
        It names each row's group. With one target, the groups are the tasks. With several, the
        targets are, and the layout is wide.
    predictions : tuple of str
        Other models' predictions, a task each. There are then no features, and `targets` holds each
        one's column of true values, or "" if it has none.
    identifiers : tuple of str
        Columns that are carried into exported predictions, and never modelled.
    log, rank, categorical : tuple of str
        Columns to model on a log scale, targets whose order alone counts, and columns of numbers
        that are really codes.
    group, time : str or None
        The columns that name each row's subject, and that give its time. The default model learns
        from a subject's other rows. A split keeps each subject's rows together, or holds out the
        latest rows. If you give both, it holds out new subjects at later times.
    order : tuple of (str, tuple of str)
        Columns of answers, each with its answers from the lowest to the highest. Of two, the second
        counts as yes.
    kinds : tuple of (str, str)
        Columns whose kind is stated, and so is not recognised from their cells.
    bounds : tuple of (str, (float or None, float or None))
        Columns with the least and the most that they can be.
    as_written, no_rules : tuple of str
        Columns whose every number is a measurement, even −999; and columns that are in no rule.
    plain : bool
        Whether to model all numbers just as they are. No kind of number is then recognised, no
        cell is set aside, no rule is sought, a blank feature takes its median, and a prediction
        on a log scale is a median.
    outer_group : str or None
        The column that names a larger group around the subjects, such as the school of a class.
    independent : bool
        Whether to model the rows as independent. No subjects or times are then looked for, and
        `group` and `time` govern only the splits.
    time_parts : tuple of str
        The columns that make a found `time` finer, such as the month of a year.
    found : tuple of str
        The columns whose role as `group`, `outer_group` or `time` was found and not given.

    Examples
    --------
    >>> import mtlcore
    >>> roles = mtlcore.load_dataset("voters", targets=["PID"], features=["age", "educ"]).roles
    >>> roles.targets, roles.features
    (('PID',), ('age', 'educ'))
    """

    targets: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    task_column: str | None = None
    predictions: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    log: tuple[str, ...] = ()
    rank: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    order: tuple[tuple[str, tuple[str, ...]], ...] = ()
    kinds: tuple[tuple[str, str], ...] = ()
    bounds: tuple[tuple[str, tuple[float | None, float | None]], ...] = ()
    as_written: tuple[str, ...] = ()
    no_rules: tuple[str, ...] = ()
    plain: bool = False
    outer_group: str | None = None
    independent: bool = False
    time_parts: tuple[str, ...] = ()
    found: tuple[str, ...] = ()

    @property
    def layout(self) -> Layout:
        """How a table with these roles holds its tasks.

        Returns
        -------
        {"wide", "grouped", "predictions"}
            As in `Dataset.layout`.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.load_dataset("voters", targets=["PID"], task_column="educ").roles.layout
        'grouped'
        """
        if self.predictions:
            return "predictions"
        return "wide" if self.task_column is None or len(self.targets) > 1 else "grouped"

    @property
    def inputs(self) -> tuple[str, ...]:
        """The columns that a model reads.

        Returns
        -------
        tuple of str
            The predictions if there are any, and else the features.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.make_tasks(n_features=3)[0].roles.inputs
        ('x1', 'x2', 'x3')
        """
        return self.predictions or self.features

    @property
    def subject(self) -> str | None:
        """The column whose equal values make rows belong together."""
        return self.group or self.task_column

    @property
    def modelled(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (*self.targets, *self.inputs))))

    def as_given(self, table: pd.DataFrame) -> "Roles":
        """Without the roles that were found. A subject that was a feature is one again."""
        if not self.found:
            return self
        group, outer, time = (
            None if name in self.found else name
            for name in (self.group, self.outer_group, self.time)
        )
        back = {*self.found, *self.features} - {*self.identifiers, self.task_column}
        back -= {self.time} - set(self.features)
        features = tuple(name for name in table if name in back or name in self.features)
        return replace(
            self,
            group=group,
            outer_group=outer,
            time=time,
            features=features,
            time_parts=(),
            found=(),
        )

    def bounds_of(self, name: str) -> tuple[float, float]:
        low, high = dict(self.bounds).get(name, (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    def by_column(self) -> dict[str, str]:
        """Give each named column's roles, in words.

        Returns
        -------
        dict of str to str
            From a column's name to its roles, with commas between them.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"rain": [5, 9, 4], "oats": [3, 6, 2]})
        >>> mtlcore.load_dataset(table, log="oats").roles.by_column()
        {'oats': 'target, log scale', 'rain': 'feature'}
        """
        words: dict[str, list[str]] = {}
        for role, names in {
            "true values" if self.predictions else "target": self.targets,
            "feature": self.features,
            "task column": [self.task_column],
            "predictions": self.predictions,
            "identifier": self.identifiers,
            "log scale": self.log,
            "ranked": self.rank,
            "categories": self.categorical,
            "subject": [self.group],
            "group of subjects": [self.outer_group],
            "time": [self.time, *self.time_parts],
        }.items():
            for name in dict.fromkeys(filter(None, names)):
                words.setdefault(name, []).append(role)
        return {name: ", ".join(roles) for name, roles in words.items()}

    def renamed(self, names: Mapping[str, str | None]) -> "Roles":
        """The same roles under other names. A column that becomes None is dropped."""
        changes: dict[str, Any] = {}
        for role, value in vars(self).items():
            if role in ("order", "kinds", "bounds"):
                changes[role] = tuple((names.get(name) or name, about) for name, about in value)
            elif isinstance(value, tuple):
                changes[role] = tuple(n for old in value if (n := names.get(old, old)) is not None)
            elif not isinstance(value, bool):
                changes[role] = names.get(value, value)
        return replace(self, **changes)

    def check(self, table: pd.DataFrame) -> None:
        """Check that these roles make sense for a table.

        Parameters
        ----------
        table : DataFrame
            Only its columns' names are read.

        Raises
        ------
        DataError
            If a column is missing, roles clash, or there is nothing to predict or to predict from.

        Examples
        --------
        >>> import mtlcore
        >>> data = mtlcore.load_dataset("voters")
        >>> data.roles.check(data.table.drop(columns="age"))
        Traceback (most recent call last):
            ...
        mtlcore.base.errors.DataError: The table has no column 'age'. ...
        """
        require_columns(table, self.by_column())
        # Several models may predict the same true values.
        targets = dict.fromkeys(self.targets) if self.predictions else self.targets
        used = pd.Index([name for name in (*targets, *self.inputs, self.task_column) if name])
        if used.has_duplicates:
            repeated = quote_names(used[used.duplicated()].unique())
            raise DataError(f"{repeated} has more than one role. Give each column one role.")
        if self.group and self.group == self.task_column:
            raise DataError(
                "Keeping a whole task together would leave the held-out tasks with nothing to "
                "train on. Choose another column to keep together, or none."
            )
        if self.outer_group and self.subject in (None, self.outer_group):
            raise DataError(
                f"The outer group {self.outer_group!r} needs subjects within it. Name their column "
                "as the group too."
            )
        if self.predictions:
            self._check_predictions()
        elif not self.targets:
            raise DataError("No target was chosen. Name the columns to predict.")
        elif not (self.features or self.subject or self.time or len(self.targets) > 1):
            raise DataError(
                "No feature is left. Keep a column to predict from, or choose several targets, "
                "which then fill each other's gaps."
            )

    def _check_predictions(self) -> None:
        if self.features or self.task_column or self.log:
            raise DataError(
                "Predictions are refined as they are. Leave out features, the task column and "
                "log scales."
            )
        if len(self.targets) != len(self.predictions):
            raise DataError("Give each column of predictions its true values, or '' for none.")


def require_columns(table: pd.DataFrame, names: Iterable[str]) -> None:
    if missing := [name for name in dict.fromkeys(names) if name not in table.columns]:
        raise DataError(
            f"The table has no column {quote_names(missing)}. "
            f"Use names from its header: {quote_names(table.columns, most=20)}."
        )
