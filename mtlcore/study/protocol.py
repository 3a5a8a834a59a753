"""The splits on which methods are scored: for a comparison, for an export and for a page."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mtlcore.base.errors import check_count
from mtlcore.base.settings import Checked, controls_of, setting
from mtlcore.base.splitters import Subjects, SubjectsInTime, Time
from mtlcore.data.dataset import Dataset
from mtlcore.data.links.reading import MANY_SUBJECTS
from mtlcore.models.fitting import MOST_READ_ROWS, Procedure
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import LEARNERS
from mtlcore.validation.splitters import SplitSettings, has_known_groups, splitter_of

NEW_ROWS = "new rows"
# With few labels, as many validate as train, as in the FSIC paper.
_COMPARED = SplitSettings(validation=0.3, limit_validation=True)
# The latest share of the rows, which successive periods divide, and the most that validates.
_TESTED_TIME, _VALIDATED_TIME = 0.3, 0.2
_PERIODS, _ROUNDS, _OTHER_DRAWS = 5, 3, 20
# Labelled rows from which less work gives as good an answer; for quick and for slow procedures.
_ROWS_FOR_ONE_ROUND = (300, 0)
_ROWS_FOR_FIVE_FOLDS = (2000, 0)
_ROWS_FOR_ONE_PART = (20_000, 2500)
_GAP_FILLING_ROWS_FOR_ONE_PART = 1500
_MOST_SCORED_ROWS = 20_000
_MANY_FEATURES = 1000


@dataclass(frozen=True)
class Protocol(Checked):
    """The same for every method. `compare` describes the settings.

    Attributes
    ----------
    split : the first split, of which the others are variations.
    compares : whether validation labels are scored too, and a failed method costs the others
        nothing. Otherwise only the test is scored.
    is_of_export : whether predictions obey the rules, as an export's do, and the last method's
        are kept.
    n_rounds : how many times cross-validation is repeated.
    most_rows : how many of a split's test rows are scored.
    """

    repeats: int = setting(
        5, "repeats", "Repeats", "Seeded splits, or folds. More of them narrow the intervals.",
        (3, 5, 10, 20),
    )  # fmt: skip
    holdout: Literal["rows", "cells", "folds"] = setting(
        "rows", "holdout", "Test on",
        "New rows are unlabelled for every task. 'cells' tests each task on the rest of its rows, "
        "which other tasks may train on: right for filling a table, but kinder than new rows.",
        {"rows": "New rows", "folds": "New rows, by cross-validation",
         "cells": "Gaps in labelled rows"},
    )  # fmt: skip
    refit: bool = setting(
        True, "refit", "Refit on validation labels",
        "All methods refit after tuning, or none does. The papers' tables use none.",
    )  # fmt: skip
    learners: str = setting(
        "auto", "compared_learners", "Learners", "The single-task models under FSIC and stacking.",
        LEARNERS, flag="learners",
    )  # fmt: skip
    split: SplitSettings = field(default=_COMPARED, metadata={"control": None})
    compares: bool = True
    n_rounds: int = 1
    most_rows: int | None = None
    is_of_export: bool = False

    @classmethod
    def of(cls, split: SplitSettings, values: Mapping[str, Any]) -> "Protocol":
        """A comparison with a study's labels and seed, and these controls' values by key."""
        own = {each.path: values[key] for key, each in controls_of(cls()).items() if key in values}
        taken = {name: getattr(split, name) for name in ("labels_per_task", "rows", "seed")}
        return cls(split=replace(_COMPARED, **taken), **own)

    @classmethod
    def once(cls, split: SplitSettings, most_rows: int | None = None) -> "Protocol":
        return cls(1, split.holdout, split=split, compares=False, most_rows=most_rows)

    @classmethod
    def cross_validation(cls, dataset: Dataset, procedure: Procedure, seed: int) -> "Protocol":
        """Splits that leave a procedure nearly all the labels, as an export has."""
        split, method = SplitSettings("all", "own", 0, 0.2, seed), METHODS[procedure.method]
        if dataset.task_set.are_given:
            return cls.once(split)
        if method.uses_links(dataset) and has_known_groups(dataset):
            split = replace(split, question="subject")  # That is the hardest question.
        n_rows, is_slow = len(dataset.labels.labelled_rows), procedure.is_slow
        is_slow |= method.tunes_itself or len(dataset.roles.features) > _MANY_FEATURES
        enough = (
            _GAP_FILLING_ROWS_FOR_ONE_PART if method.fills_gaps else _ROWS_FOR_ONE_PART[is_slow]
        )
        if n_rows >= enough:
            return cls.once(split, _MOST_SCORED_ROWS)
        if _follows_time(dataset, split):
            return cls(_PERIODS, split=split, compares=False, most_rows=_MOST_SCORED_ROWS)
        n_folds = 5 if n_rows >= _ROWS_FOR_FIVE_FOLDS[is_slow] else 10
        n_rounds = _ROUNDS if n_rows < _ROWS_FOR_ONE_ROUND[is_slow] else 1
        return cls(n_folds, "folds", split=split, compares=False, n_rounds=n_rounds)

    @classmethod
    def other_draws(cls, dataset: Dataset, split: SplitSettings) -> "Protocol":
        """Splits like a page's, each with its own draw of training labels."""
        if dataset.task_set.are_given:
            return cls.once(replace(split, validation=0))
        split = replace(split, test=split.test or 0.2, validation=min(split.validation, 0.5))
        if _follows_time(dataset, split):
            return cls(_PERIODS, split=split, compares=False, most_rows=_MOST_SCORED_ROWS)
        return cls(
            _OTHER_DRAWS, split.holdout, split=split, compares=False, most_rows=MOST_READ_ROWS
        )

    @property
    def labels_per_task(self) -> int | str:
        return self.split.labels_per_task

    @property
    def rows(self) -> str:
        return self.split.rows

    @property
    def seed(self) -> int:
        return self.split.seed

    @property
    def in_blocks(self) -> bool:
        """Whether the only split's test rows are scored in blocks, to give an interval."""
        return self.repeats == 1 and not self.compares

    def splits(self, dataset: Dataset) -> list[SplitSettings]:
        split, n = self.split, self.repeats
        if self.in_blocks:
            return [split]
        if self.holdout != "cells" and _follows_time(dataset, split):
            # Another seed would hold out the same rows, so each split tests an earlier period.
            share, validation = _TESTED_TIME / n, min(split.validation, _VALIDATED_TIME)
            split = replace(split, validation=validation, test=share)
            return [replace(split, seed=self.seed + i, rotation=i * share) for i in range(n)]
        if self.holdout == "folds":
            check_count("repeats", n, least=3)
            split = replace(split, validation=(split.validation > 0) / n, test=1 / n)
            seeds = range(self.seed, self.seed + self.n_rounds)
            return [replace(split, seed=seed, rotation=i / n) for seed in seeds for i in range(n)]
        split = replace(split, holdout=self.holdout, rotation=0.0)
        return [replace(split, seed=self.seed + i) for i in range(n)]

    def for_known_subjects(self, dataset: Dataset) -> "Protocol | None":
        """If this holds out new subjects, one split that holds out later or other rows instead."""
        splitter = splitter_of(dataset, question=self.split.question)
        if not isinstance(splitter, Subjects | SubjectsInTime):
            return None
        split = SplitSettings(
            "all", "own", 0, 0.2, self.seed, question="time" if dataset.roles.time else "row"
        )
        return replace(self.once(split, _MOST_SCORED_ROWS), is_of_export=True)

    def has_periods(self, dataset: Dataset) -> bool:
        """Whether each split tests another period."""
        return not self.in_blocks and _follows_time(dataset, self.split)

    def question(self, dataset: Dataset) -> str:
        """What the held-out rows stand for, in words that follow "Predicting"."""
        splitter, roles = splitter_of(dataset, question=self.split.question), dataset.roles
        if (links := dataset.links) is None or (splitter is None and not self.split.question):
            return NEW_ROWS
        if isinstance(splitter, Time):
            return "a later time"
        if splitter is None:
            return "a new row of a known " + ("subject" if roles.group else "group")
        is_outer = links.outer is not None and links.n_units >= MANY_SUBJECTS
        later = " at a later time" * splitter.forward
        return "a new subject" + f" in a new {roles.outer_group!r}" * is_outer + later

    def describe(self, dataset: Dataset) -> str:
        """The splits, in words that follow "measured on"."""
        if dataset.task_set.are_given:
            return "all true values, which refinement never reads"
        n, splitter = self.repeats, splitter_of(dataset, question=self.split.question)
        splitter = None if self.holdout == "cells" else splitter
        if self.in_blocks:
            text = "one held-out fifth of the rows"
        elif splitter and splitter.forward:
            text = f"{n} successive periods"
        elif self.holdout == "folds":
            text = (
                f"{self.n_rounds} rounds of " * (self.n_rounds > 1) + f"{n}-fold cross-validation"
            )
        else:
            text = f"{n} seeded splits" if self.compares else f"{n} splits like this one"
        return f"{text}, {splitter.description}" if splitter and splitter.description else text

    def explain(self, dataset: Dataset) -> str:
        """A comparison's splits, in sentences."""
        test_rows = (
            "Each task is tested on the rest of its rows, which other tasks may train on, and "
            "their features are in FSIC's sample. That suits filling gaps, but overstates the "
            "gain on new rows."
            if self.holdout == "cells"
            else "Test rows are unlabelled for every task, and their features are "
            "not in FSIC's sample."
        )
        refit = "then refits on them as well" if self.refit else "and none refits on them"
        tuning = f"Every method tunes on validation labels, {refit}."
        return f"{self.describe(dataset)}. {test_rows} {tuning}"


def _follows_time(dataset: Dataset, split: SplitSettings) -> bool:
    return bool((splitter := splitter_of(dataset, question=split.question)) and splitter.forward)
