"""Reasons in a table to doubt its held-out scores."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mtlcore.base.answers import BLANK, says_yes
from mtlcore.base.errors import quote_names
from mtlcore.base.labels import Labels
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

_FEWEST_OF_AN_ANSWER = 5


def find_caveats(
    table: pd.DataFrame,
    roles: Roles,
    tasks: Sequence[Task],
    labels: Labels,
    doubts: Mapping[str, str],
) -> Iterator[str]:
    if rare := list(_tasks_with_a_rare_answer(tasks, labels)):
        yield f"One answer is too rare for AUC to mean much in {quote_names(rare)}."
    if lone := _tasks_with_a_lone_yes(tasks):
        yield (
            f"Every label of {quote_names(lone)} says yes, so its blanks count as no. If they "
            "are gaps, name both answers under 'order'."
        )
    yield from (doubts[name] for name in (*roles.inputs, *roles.targets) if name in doubts)


def _tasks_with_a_rare_answer(tasks: Sequence[Task], labels: Labels) -> Iterator[str]:
    for task, cells in zip(tasks, labels.task_slices(), strict=True):
        counts = np.unique(labels.values[cells], return_counts=True)[1] if task.binary else ()
        if len(counts) == 2 and min(counts) < _FEWEST_OF_AN_ANSWER:
            yield task.name


def _tasks_with_a_lone_yes(tasks: Sequence[Task]) -> list[str]:
    """Where other targets write their no out, a yes among blanks may be no tick."""
    if all(BLANK in task.words for task in tasks if task.binary and not task.class_of):
        return []
    return [task.name for task in tasks if BLANK in task.words and says_yes(task.words[1])]
