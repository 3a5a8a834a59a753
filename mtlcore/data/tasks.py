"""What there is to predict: each task, and how the tasks lie in the table."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.labels import Labels

_YES_NO_CODES = ((0, 1), (-1, 1), (1, 2))


@dataclass(frozen=True)
class Task:
    """One thing to predict.

    Attributes
    ----------
    name : str
        The target's name, or with one target in groups, the group's.
    kind : {"numeric", "rank"}
        Whether its values count, or only their order.
    log : bool
        Whether a study models it on a log scale.
    binary : bool
        Whether it is a yes/no task, which is a ranking task too.
    words : tuple of str
        If the target holds text, its classes as the user wrote them. No comes before yes, and a
        rating scale runs upwards, with the labels 1, 2 and so on.
    class_of : str or None
        A target with several classes has a yes/no task for each, which names it here.
    codes : tuple of float
        In a yes/no task, the labels that stand for no and for yes.
    logit : bool
        Whether a study models it on a logit scale, as it does a share near its bounds.
    part_of : str or None
        An angle has a task for its sine and one for its cosine, which name it here.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtlcore
    >>> table = pd.DataFrame({"dose": [1, 4, 2, 8], "cured": ["No", "Yes", "No", "Yes"]})
    >>> task = mtlcore.load_dataset(table).tasks[0]
    >>> task.name, task.kind, task.binary, task.words
    ('cured', 'rank', True, ('No', 'Yes'))
    """

    name: str
    kind: Literal["numeric", "rank"] = "numeric"
    log: bool = False
    binary: bool = False
    words: tuple[str, ...] = ()
    class_of: str | None = None
    codes: tuple[float, ...] = ()
    logit: bool = False
    part_of: str | None = None

    @classmethod
    def of_labels(
        cls, name: str, labels: Floats, words: tuple[str, ...] = (), *, ranked: bool = False
    ) -> "Task":
        """A yes/no task if the labels are two usual codes, and a ranking task on a scale."""
        known = labels[~np.isnan(labels)]
        ends = (float(known.min()), float(known.max())) if len(known) else ()
        if ends in _YES_NO_CODES and len(words) < 3 and np.isin(known, ends).all():
            return cls(name, "rank", binary=True, words=words, codes=ends)
        return cls(name, "rank" if ranked or len(words) > 2 else "numeric", words=words)

    @property
    def column(self) -> str:
        """The target that a task of a wide table comes from."""
        return self.class_of or self.part_of or self.name

    @property
    def scale(self) -> str:
        """The name of the scale that it is modelled on, unless that is its own units."""
        return "log" if self.log else "logit" if self.logit else ""


@dataclass(frozen=True)
class TaskSet:
    """What the tasks are: the table's targets, the groups of one target, or given predictions.

    Attributes
    ----------
    groups_of : the one target, where the tasks are its groups.
    are_given : whether each task is a column of predictions, so that there is no model to fit.
    is_one_quantity : whether the tasks are groups that measure the same thing, and may be pooled.
    """

    tasks: tuple[Task, ...]
    groups_of: str | None = None
    are_given: bool = False
    is_one_quantity: bool = False

    @property
    def are_groups(self) -> bool:
        """Whether each row belongs to one task, which its task column names."""
        return self.groups_of is not None

    @property
    def are_targets(self) -> bool:
        """Whether every row has a cell for every task, so that one can tell about another."""
        return not (self.are_groups or self.are_given)

    @property
    def outputs(self) -> tuple[Task, ...]:
        """The columns of a table of predictions. Groups share one, which is named as the target."""
        if self.groups_of is None:
            return self.tasks
        return (replace(self.tasks[0], name=self.groups_of),)

    def output_of(self, tasks: Indices) -> Indices:
        """The position among `outputs` of each of these tasks."""
        return np.zeros_like(tasks) if self.are_groups else tasks

    def row_tasks(self, groups: Indices | None) -> Indices | None:
        """Each row's own task, from its group; None where every row is predicted for all tasks."""
        return groups if self.are_groups else None

    def known(self, labels: Labels) -> Floats | None:
        """The labels, shaped like the predictions; None where a prediction fills no gap."""
        if self.are_given:
            return None
        known = np.full((labels.shape[0], len(self.outputs)), np.nan)
        known[labels.rows, self.output_of(labels.tasks)] = labels.values
        return known

    def cells(
        self, row_tasks: Indices | None, *, with_unseen: bool = False
    ) -> Iterator[tuple[int, Indices | slice, int]]:
        """Each quantity's task, with its rows and its column in a table of predictions.

        The rows of an unseen group belong to none, unless `with_unseen` and all are one quantity.
        """
        if row_tasks is None:
            yield from ((task, slice(None), task) for task in range(len(self.tasks)))
        elif self.is_one_quantity:
            yield 0, slice(None) if with_unseen else np.flatnonzero(row_tasks >= 0), 0
        else:
            for task in range(len(self.tasks)):
                yield task, np.flatnonzero(row_tasks == task), 0
