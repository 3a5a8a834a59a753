"""The table of splitters, and the seeded splits of labels that follow from it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from scipy.stats import rankdata
from sklearn.model_selection import BaseCrossValidator, GroupKFold

from mtlcore.base.arrays import Floats, Indices, Mask, ranks_within
from mtlcore.base.errors import DataError, check_choice, check_count
from mtlcore.base.labels import Labels
from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.metrics import as_columns
from mtlcore.base.settings import SEEDS, Checked, setting
from mtlcore.base.splitters import (
    TEST,
    TRAIN,
    VALIDATION,
    Splitter,
    Subjects,
    SubjectsInTime,
    Time,
)
from mtlcore.data.dataset import Dataset
from mtlcore.data.links.reading import MANY_SUBJECTS
from mtlcore.data.patterns import has_many_repeats

# What is held out: what the data's own splitter says, a new subject, a later time, or any row.
Question = Literal["", "subject", "time", "row"]
LABEL_COUNTS = (5, 10, 15, 20, 30, 40, 60, 100, 150, 200, 500, 1000)
_FEWEST_UNITS, _N_PERIODS = 10, 20


@dataclass(frozen=True)
class SplitSettings(Checked):
    """How labels are divided.

    Attributes
    ----------
    labels_per_task : training labels of each task: a number, "all", or "auto" for the data
        set's own default.
    rows : whether each task draws its "own" training rows or all draw the "same" ones.
    validation, test : the shares of rows that are held out. They are unlabelled for every
        task in training, as new rows would be.
    limit_validation : whether each task keeps only as many validation labels as training ones.
    holdout : "cells" splits each task's labels on their own, so that one task's test row may be
        another's training row. Every label beyond the limits then serves the test.
    resample : above 0, the number of a random 63% of the training rows to keep.
    rotation : shifts which rows are held out by this share, which gives the folds of one seed,
        or an earlier test period.
    question : what to hold out in place of what the data's roles say.
    """

    labels_per_task: int | Literal["auto", "all"] = setting(
        "auto", "labels", "Labels per task",
        "Training labels for each task; the rest are hidden. Sharing matters most when they are "
        "few. 'auto' is a sample's own default, and all labels for your data.",
        ("auto", *LABEL_COUNTS, "all"),
    )  # fmt: skip
    rows: Literal["own", "same"] = setting(
        "own", "rows", "Training rows",
        "When labels are hidden: whether each task keeps its own random rows, or all keep the "
        "same. With their own rows, tasks have more to tell each other.",
        {"own": "Each its own", "same": "The same"},
    )  # fmt: skip
    validation: float = 0.2
    test: float = 0.2
    seed: int = setting(
        0, "seed", "Seed",
        "Draws another split. What changes with the seed is chance, not structure.",
        SEEDS, "number",
    )  # fmt: skip
    limit_validation: bool = False
    holdout: Literal["rows", "cells"] = "rows"
    rotation: float = 0.0
    resample: int = 0
    question: Question = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("holdout", self.holdout, ("rows", "cells"))
        if min(self.validation, self.test) < 0 or not self.validation + self.test < 1:
            raise DataError("validation and test must be shares of 0 or more that sum below 1.")


def _subjects(dataset: Dataset, seed: int) -> Splitter | None:
    links, groups = dataset.links, dataset.groups
    if links is not None and links.subjects is not None:
        groups = links.units if links.n_units >= MANY_SUBJECTS else links.series
    return None if groups is None else Subjects.of(groups, seed)


def _time(dataset: Dataset, seed: int) -> Splitter | None:
    return None if (times := dataset.times) is None else Time(np.nan_to_num(times, nan=-np.inf))


def _subjects_in_time(dataset: Dataset, seed: int) -> Splitter | None:
    """Only on request, since most rows then serve neither side."""
    roles = dataset.roles
    if not (roles.group and roles.time) or {roles.group, roles.time} & set(roles.found):
        return None
    subjects, time = _subjects(dataset, seed), _time(dataset, seed)
    return SubjectsInTime(subjects.keys, time.keys) if subjects and time else None


def _whole_subjects(dataset: Dataset, seed: int) -> Splitter | None:
    """A few series are judged on their later rows, as are any whose time alone was given.

    A category that was found to name subjects is still a feature, which other methods must learn.
    """
    roles = dataset.roles
    if roles.group is None or (roles.group in roles.found and roles.group in roles.features):
        return None
    is_few = dataset.links is not None and dataset.links.n_subjects < MANY_SUBJECTS
    if roles.time and (is_few or (roles.group in roles.found and roles.time not in roles.found)):
        return None
    return _subjects(dataset, seed)


# The first that applies to the data is used, so the roles that a user gave come first.
SPLITTERS: dict[str, Callable[[Dataset, int], Splitter | None]] = {
    "subjects in time": _subjects_in_time,
    "subjects": _whole_subjects,
    "time": _time,
}


def splitter_of(dataset: Dataset, seed: int = 0, question: Question = "") -> Splitter | None:
    """How the data's rows are held out, or how they are for a question; None if one by one."""
    if question:
        return {"subject": _subjects, "time": _time}.get(question, lambda *_: None)(dataset, seed)
    return next(filter(None, (find(dataset, seed) for find in SPLITTERS.values())), None)


def has_known_groups(dataset: Dataset) -> bool:
    """Whether the splits are within many groups, of which whole ones could be held out instead."""
    roles, links = dataset.roles, dataset.links
    if links is None or not dataset.task_set.are_targets or roles.time not in (None, *roles.found):
        return False
    is_learned = roles.subject in (roles.task_column, *roles.features)
    return is_learned and links.n_subjects >= MANY_SUBJECTS


def columns_in_use(dataset: Dataset) -> list[str]:
    """The columns with a role, and any other without which the rows would be split differently."""
    table, with_roles, splitter = dataset.table, dataset.roles.by_column(), splitter_of(dataset)

    def splits_alike(names: list[str]) -> bool:
        other = splitter_of(replace(dataset, table=table[names]))
        return splitter is None or (other is not None and np.array_equal(other.keys, splitter.keys))

    if splits_alike(names := [name for name in table if name in with_roles]):
        return names
    return [n for n in table if n in with_roles or not splits_alike(list(table.columns.drop(n)))]


@dataclass(frozen=True, eq=False)
class Split:
    """Masks over the labels' cells, and the rows that are not held out, labelled or not."""

    train: Mask
    validation: Mask
    test: Mask
    training_rows: Indices

    def resampled(self, labels: Labels, draw: int, units: Indices | None) -> "Split":
        """As many distinct training rows as a bootstrap would have, but without its repeats.

        A repeated row would fool leave-one-out tuning. The rows of one of the `units` go together.
        """
        kept = np.random.default_rng(draw).random(labels.shape[0]) < 1 - np.exp(-1)
        kept = kept if units is None else kept[units]
        train, rows = self.train & kept[labels.rows], self.training_rows[kept[self.training_rows]]
        return replace(self, train=train, training_rows=rows) if len(rows) > 2 else self


def split_dataset(dataset: Dataset, settings: SplitSettings) -> Split:
    # Cells stand for gaps, and a subject's other rows may fill those.
    are_gaps = settings.holdout == "cells" and dataset.roles.found
    splitter = None if are_gaps else splitter_of(dataset, settings.seed, settings.question)
    labels, originals = dataset.labels.under(splitter), dataset.originals
    if not dataset.task_set.are_given:
        split = split_labels(labels, settings, dataset.labels_per_task, originals)
        # One class of a label gives the others away, so they all go where the first does.
        columns = dataset.task_columns
        slices, firsts = labels.task_slices(), np.unique(columns, return_index=True)[1]
        for task, column in enumerate(columns):
            for part in (split.train, split.validation, split.test):
                part[slices[task]] = part[slices[firsts[column]]]
    else:
        # Refinement reads no label, so it may see every row, and no label trains. Half of them
        # validate, unless nothing is to be chosen.
        in_halves = SplitSettings("all", "own", 0, 0.5, settings.seed)
        halves = split_labels(labels, in_halves, None, originals)
        validation = halves.train & (settings.validation > 0)
        test = (halves.train | halves.test) & ~validation
        split = Split(halves.validation, validation, test, np.arange(len(dataset.table)))
    if not settings.resample:
        return split
    return split.resampled(labels, settings.resample, resampled_units(dataset)[0])


def resampled_units(dataset: Dataset) -> tuple[Indices | None, str]:
    """What a resample keeps or drops whole, as a number for each row and in words."""
    if links := dataset.links:
        # Where the groups are the tasks, a resample needs them all.
        if dataset.roles.group or not dataset.task_set.are_groups:
            for units in (links.units, links.series):
                if units.max() + 1 >= _FEWEST_UNITS:
                    is_outer = units is not links.series
                    return units, "outer groups" if is_outer else "subjects"
        if links.times is not None:
            ranks = rankdata(np.nan_to_num(links.times, nan=-np.inf), "min") - 1
            return ranks * min(_N_PERIODS, len(ranks)) // len(ranks), "periods of time"
    return None, "rows"


def split_labels(
    labels: Labels,
    settings: SplitSettings,
    default_limit: int | None = None,
    originals: Indices | None = None,
) -> Split:
    """Split by where the labels are, as their splitter says. Their values are never read.

    With `originals`, a repeated row goes where its original does. Where repeats are many, or cells
    are split, they belong to no part.
    """
    by_cells = settings.holdout == "cells"
    if originals is not None and (by_cells or has_many_repeats(originals, labels)):
        is_first = originals == np.arange(len(originals))
        rows = np.flatnonzero(is_first)
        split = split_labels(labels.on_rows(rows), settings, default_limit)
        masks = np.zeros((3, len(labels)), dtype=bool)
        masks[:, is_first[labels.rows]] = split.train, split.validation, split.test
        return Split(masks[0], masks[1], masks[2], rows[split.training_rows])
    rng = np.random.default_rng(settings.seed)
    wanted = settings.labels_per_task
    limit = default_limit if wanted == "auto" else None if wanted == "all" else wanted
    if by_cells and labels.splitter:
        raise DataError("A split by groups or time holds out whole rows. Test on new rows instead.")
    if by_cells:
        return _split_cells(labels, settings, limit, rng)

    ends = [1 - settings.validation - settings.test, 1 - settings.test, 1]
    # The nudge keeps a row that falls on a boundary in one fold only.
    shift = settings.rotation + 1e-10
    if labels.splitter:
        parts = labels.splitter.parts(labels.labelled_rows, ends, shift, rng)
    else:
        places = _stratified_places(labels, rng)
        parts = np.where(places < 0, TRAIN, np.digitize((places + shift) % 1, ends))
    if originals is not None:
        parts = parts[originals]
    train, validation, test = (parts[labels.rows] == each for each in (TRAIN, VALIDATION, TEST))
    if limit is not None:
        priority = _priorities(labels, settings, rng)
        for cells in (train, validation) if settings.limit_validation else (train,):
            cells &= ranks_within(labels.tasks, np.where(cells, priority, np.inf)) < limit
    return Split(train, validation, test, np.flatnonzero(parts == TRAIN))


def _priorities(labels: Labels, settings: SplitSettings, rng: np.random.Generator) -> Floats:
    """The random order in which each task takes its labels."""
    same = settings.rows == "same"
    return rng.random(labels.shape[0])[labels.rows] if same else rng.random(len(labels))


def _split_cells(
    labels: Labels, settings: SplitSettings, limit: int | None, rng: np.random.Generator
) -> Split:
    ranks = ranks_within(labels.tasks, _priorities(labels, settings, rng))
    counts, most = labels.counts[labels.tasks], np.inf if limit is None else limit
    n_train = np.minimum(np.ceil(counts * (1 - settings.validation - settings.test)), most)
    n_validation = np.minimum(np.round(counts * settings.validation), most)
    train, test = ranks < n_train, ranks >= n_train + n_validation
    return Split(train, ~train & ~test, test, np.arange(labels.shape[0]))


def _row_strata(labels: Labels) -> Indices:
    """Each row's rarest task, which most needs to be in every part; n_tasks if it has none."""
    strata = np.full(labels.shape[0], labels.n_tasks)
    slices = labels.task_slices()
    for task in np.argsort(-labels.counts, kind="stable"):
        strata[labels.rows[slices[task]]] = task
    return strata


def _stratified_places(labels: Labels, rng: np.random.Generator) -> Floats:
    """Spread each stratum's rows evenly over (0, 1) in random order; −1 always trains."""
    strata = _row_strata(labels)
    ranks, sizes = ranks_within(strata, rng.random(len(strata))), np.bincount(strata)[strata]
    # A task's only row must train. Unlabelled rows serve training as a sample of the features.
    # Very many groups are mostly tiny, and at fixed places those would never be held out.
    offsets = rng.random(labels.n_tasks + 1)[strata] if labels.n_tasks > MOST_TASKS else 0.5
    return np.where((sizes == 1) | (strata == labels.n_tasks), -1, (ranks + offsets) / sizes)


class TaskKFold(BaseCrossValidator):
    """K folds of rows, with each task's labels spread evenly over the folds.

    Rows are shuffled, and stratified by the rarest task that each has a label for.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds, at least 2.
    random_state : int or None, default=0
        The seed of the shuffle.

    See Also
    --------
    masked_scorer : The scorer to use with it.

    Examples
    --------
    >>> import mtlcore
    >>> from sklearn.model_selection import GridSearchCV
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
    >>> scorer, folds = mtlcore.masked_scorer(), mtlcore.TaskKFold(3)
    >>> search = GridSearchCV(mtlcore.FETR(), {"eta": [1, 1000]}, scoring=scorer, cv=folds)
    >>> search.fit(data.X, data.Y).best_params_
    {'eta': 1}
    """

    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int = 5, *, random_state: int | None = 0) -> None:
        check_count("n_splits", n_splits, least=2)
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Give the number of folds.

        Parameters
        ----------
        X, y, groups : object, optional
            Ignored.

        Returns
        -------
        int
            The value of `n_splits`.

        Examples
        --------
        >>> import mtlcore
        >>> mtlcore.TaskKFold(3).get_n_splits()
        3
        """
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Indices, Indices]]:
        """Give each fold's training rows and test rows.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Ignored.
        y : array-like of shape (n_rows, n_tasks) or (n_rows,), or `Labels`
            The targets, with NaN where there is no label. They are required.
        groups : array-like of shape (n_rows,), optional
            Rows with the same value stay together, and tasks are then not stratified.

        Yields
        ------
        train : ndarray of shape (n_training_rows,)
            The positions of the training rows.
        test : ndarray of shape (n_test_rows,)
            The positions of the other rows.

        Raises
        ------
        DataError
            If `y` is missing or, without `groups`, has fewer rows than there are folds.

        Examples
        --------
        >>> import numpy as np
        >>> import mtlcore
        >>> X, Y = np.zeros((12, 1)), np.ones((12, 2))
        >>> Y[3:, 1] = np.nan  # The second task has three labels, and each fold gets one.
        >>> [int(np.nansum(Y[test, 1])) for _, test in mtlcore.TaskKFold(3).split(X, Y)]
        [1, 1, 1]
        """
        if y is None:
            raise DataError("TaskKFold needs Y to see which rows each task has. Call split(X, Y).")
        if groups is not None:
            by_group = GroupKFold(self.n_splits, shuffle=True, random_state=self.random_state)
            yield from by_group.split(groups, None, groups)
            return
        if not isinstance(y, Labels):
            y = Labels.from_dense(as_columns(y))
        n_rows = y.shape[0]
        if n_rows < self.n_splits:
            raise DataError(f"{n_rows} rows cannot fill {self.n_splits} folds. Use fewer folds.")
        order = np.lexsort(
            (np.random.default_rng(self.random_state).random(n_rows), _row_strata(y))
        )
        folds = np.empty(n_rows, dtype=np.intp)
        folds[order] = np.arange(n_rows) % self.n_splits
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
