"""What reading and writing new rows needs to know of a data set, with no row of its table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from mtlcore.base.answers import uncovered
from mtlcore.base.arrays import Floats, Indices, sample_rows
from mtlcore.base.columns import as_text, finite_numbers, is_date, is_number, is_text
from mtlcore.base.errors import count, quote_names
from mtlcore.base.spellings import Vocabulary
from mtlcore.data.kinds.interface import ColumnKind
from mtlcore.data.kinds.numbers import Number
from mtlcore.data.links.reading import has_links
from mtlcore.data.roles import Roles, require_columns
from mtlcore.data.tasks import Task, TaskSet
from mtlcore.io.cells import MISSING_IN_TEXT
from mtlcore.io.styles import NumberStyle
from mtlcore.io.table import Found, ReadOptions

_MOST_SORTED = 50_000


@dataclass(frozen=True)
class ColumnType:
    """What the training table showed of one column, by which that of new rows is typed.

    Attributes
    ----------
    landmarks : for modelled numbers, the deciles of their distinct values, and the lowest ones.
        They show a detection limit, and tell 7% from 0.07.
    answers : the words that are never hidden: a target's, and any that looks like a gap, as NA.
    vocabulary : the groups or categories, if it has them.
    """

    type: Literal["number", "date", "text"]
    landmarks: tuple[float, ...] = ()
    answers: tuple[str, ...] = ()
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @classmethod
    def of(
        cls, column: pd.Series, roles: Roles, kind: ColumnKind | None, groups: Sequence[str]
    ) -> "ColumnType":
        """`groups` come first in the task column's vocabulary."""
        name, words = column.name, list[str]()
        column = column.drop_duplicates() if is_text(column) else column
        is_named = name == roles.task_column or name in roles.categorical
        is_named |= name in roles.features and is_text(column) and bool(kind and kind.has_spellings)
        if is_named:
            words = as_text(column.drop_duplicates().dropna()).tolist()
            words = [*groups, *words] if name == roles.task_column else words
        vocabulary = Vocabulary(tuple(dict.fromkeys(words)))
        if is_date(column):
            return cls("date", vocabulary=vocabulary)
        if is_number(column):
            landmarks = _landmarks(finite_numbers(column)) if kind and not is_named else ()
            return cls("number", landmarks, vocabulary=vocabulary)
        answers = column[column.str.lower().isin(MISSING_IN_TEXT)].unique().tolist()
        answers += kind.words if kind and name in roles.targets else ()
        return cls("text", (), tuple(answers), vocabulary)

    def stand_in(self) -> pd.Series:
        """A few values from which the reader learns what it would from the whole column."""
        if self.type == "text":
            words = () if self.vocabulary.salt else self.vocabulary.words
            return pd.Series([*self.answers, *words], dtype="str")
        return pd.Series(self.landmarks, dtype=float if self.type == "number" else "datetime64[s]")


def _landmarks(values: Floats) -> tuple[float, ...]:
    if not len(values := values[~np.isnan(values)]):
        return ()
    levels = np.unique(values[sample_rows(len(values), _MOST_SORTED)])
    deciles = np.quantile(levels, np.linspace(0, 1, 11), method="nearest")
    # The very lowest may be a code for a gap.
    least, most = values.min(), values.max()
    low = [values.min(where=rows, initial=most) for rows in (values > least, values >= 0)]
    return tuple(np.unique([least, *low, *deciles, most]).tolist())


@dataclass(frozen=True)
class Schema:
    """A data set without its rows. It is part of the format of model files.

    Attributes
    ----------
    options, found : how the training file was read, and what it showed of how it was written.
    columns : every column that has a role.
    kinds, styles : how each target is read, and how its numbers are written.
    n_groups : how many of the task column's words, from the first, name a group that has labels.
    """

    name: str
    summary: str
    roles: Roles
    task_set: TaskSet
    options: ReadOptions
    found: Found
    columns: dict[str, ColumnType]
    kinds: dict[str, ColumnKind]
    styles: dict[str, NumberStyle]
    n_groups: int

    def find_groups(self, table: pd.DataFrame) -> Indices | None:
        """Each row's position among the groups, or −1; None if there is no task column."""
        if (name := self.roles.task_column) is None:
            return None
        require_columns(table, [name])
        places = self.columns[name].vocabulary.find(table[name])
        return np.where(places < self.n_groups, places, -1)

    def known_targets(self, table: pd.DataFrame, notes: list[str]) -> Floats | None:
        """What new rows have of the targets, (rows, outputs); None if that can tell nothing."""
        tasks = self.task_set.outputs
        in_time = self.task_set.is_one_quantity and self.roles.time and has_links(self.roles)
        # Even among ticks, a blank column is one to predict.
        names = [name for name in self.kinds if name in table and table[name].count()]
        if not (names and (self.task_set.are_targets or in_time)):
            return None
        known = np.full((len(table), len(tasks)), np.nan)
        for name in names:
            if not (own := [place for place, task in enumerate(tasks) if task.column == name]):
                continue
            kind, first = self.kinds[name], tasks[own[0]]
            values = kind.read(table[name])
            if first.binary and not first.class_of:
                values = _as_yes_or_no(values, table[name], first)
            is_usable = np.abs(values) <= 1e100
            is_set_aside = table[name].isin(kind.set_aside if isinstance(kind, Number) else ())
            notes += _unread(table[name][~is_usable & ~is_set_aside])
            if is_set_aside.any():
                notes.append(
                    f"As in training, {quote_names(as_text(table[name][is_set_aside]).unique())} "
                    f"is no measurement of {name!r}. It is kept, and predicts nothing."
                )
            labels = kind.labels(np.where(is_usable, values, np.nan))
            if first.class_of or first.part_of:
                # A study may keep only some of the classes.
                labels = labels[:, [kind.names.index(tasks[place].name) for place in own]]
            known[:, own] = labels
        return None if np.isnan(known).all() else known

    def codes_of(self, name: str) -> dict[str, str]:
        """The label of each code that a statistics program's file declared for a column."""
        return dict(dict(self.found.labels).get(name, ()))

    def anonymous(self) -> "Schema":
        """The copy for a model file, in which only the targets' words can be read."""
        columns = {
            name: replace(column, vocabulary=column.vocabulary.anonymous(self.codes_of(name)))
            for name, column in self.columns.items()
        }
        columns |= {name: self.columns[name] for name in self.kinds}
        order = tuple(pair for pair in self.roles.order if pair[0] in self.kinds)
        labels = tuple(pair for pair in self.found.labels if pair[0] in self.kinds)
        roles, found = replace(self.roles, order=order), replace(self.found, labels=labels)
        task_set = self.task_set
        if task_set.are_groups:
            task_set = replace(task_set, tasks=task_set.outputs * len(task_set.tasks))
        return replace(self, roles=roles, found=found, columns=columns, task_set=task_set)


def _as_yes_or_no(values: Floats, column: pd.Series, task: Task) -> Floats:
    """Only the two labels count. Words may also come as 0 and 1, as `StudyRun.fill` gives them."""
    text = as_text(column)
    # Among the codes 1 and 2, a 1 could mean either answer.
    if task.words and not ({"0", "1"} & set(task.words) or (text == "2").any()):
        values = np.where(np.isnan(values), text.map({"0": 0.0, "1": 1.0}).to_numpy(float), values)
    return np.where(np.isin(values, task.codes), values, np.nan)


def _unread(cells: pd.Series) -> list[str]:
    """A note on a target's cells that give no label, unless they say "Don't know" or the like."""
    words = as_text(cells.dropna())
    if (words := words[words.isin(uncovered(words.unique(), ()))]).empty:
        return []
    return [
        f"The target {cells.name!r} has {count(len(words), 'value')} of a kind that it did not "
        f"have in training ({quote_names(words.unique(), most=3)}). They count as gaps."
    ]
