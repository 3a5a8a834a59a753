"""`Splitter`, and the three that come with mtlcore: by subjects, by time, and by both."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mtlcore.base.arrays import Floats, Indices, Mask

Splits = list[tuple[Indices, Indices]]
TRAIN, VALIDATION, TEST, UNUSED = range(4)
# In time, the first fold needs a past to learn from.
_PAST_BLOCKS = 2
# The share of a period's subjects that it holds out. All their earlier rows are lost to training.
_NEW_SUBJECTS = 1 / 3


@dataclass(frozen=True, eq=False)
class Splitter:
    """Which rows are held out together: those with equal `keys`, in the order of the keys.

    It travels with the labels, so that verdicts, intervals and all tuning inside a fit ask the same
    one. Each field has an entry for each row. `mtlcore.validation.splitters` has the table.

    Attributes
    ----------
    forward : whether held-out rows come after the training rows.
    description : what it does, as a clause after the name of the splits.
    """

    keys: Floats

    forward: ClassVar[bool] = False
    description: ClassVar[str] = ""

    @classmethod
    def at_random(cls, n_rows: int, rng: np.random.Generator, units: Indices | None = None) -> Self:
        """Shuffle rows, or `units` of them, each of which is numbered from 0."""
        keys = rng.random(n_rows)
        return cls(keys if units is None else keys[units])

    def take(self, rows: Indices | Mask) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def stack(self, below: Sequence[Self]) -> Self:
        """For its rows, and then those of the others."""
        columns = zip(*(vars(each).values() for each in (self, *below)), strict=True)
        return type(self)(*map(np.concatenate, columns))

    def folds(self, n_folds: int = 3) -> Splits:
        """Each fold's training and held-out rows; fewer folds, or none, if the keys are few."""
        masks = self._fold_masks(n_folds)
        return [(np.flatnonzero(a), np.flatnonzero(b)) for a, b in masks if a.any() and b.any()]

    def _fold_masks(self, n_folds: int) -> Iterable[tuple[Mask, Mask]]:
        blocks = _blocks_in_order(self.keys, n_folds)
        return ((blocks != block, blocks == block) for block in range(n_folds))

    def parts(
        self, labelled_rows: Indices, ends: Sequence[float], shift: float, rng: np.random.Generator
    ) -> Indices:
        """Each row's part: `TRAIN`, `VALIDATION`, `TEST` or `UNUSED`.

        `ends` are the shares of the labelled rows at which the three parts end. Each `shift` by
        the test's share gives another fold.
        """
        units = pd.factorize(self.keys)[0]
        places = _places_in_order(rng.permutation(units.max() + 1)[units], labelled_rows)
        return np.digitize((places + shift) % 1, ends)


def _blocks_in_order(keys: Floats, n_blocks: int) -> Indices:
    """Each row's block, among blocks of about one size that keep equal keys together."""
    ordered = np.sort(keys)
    first, last = ordered.searchsorted(keys), ordered.searchsorted(keys, "right")
    return (first + last) * n_blocks // max(2 * len(ordered), 1)


def _places_in_order(keys: Floats, labelled_rows: Indices) -> Floats:
    """Each row's share of labelled rows with a smaller key, so that equal keys stay together."""
    labelled = np.sort(keys[labelled_rows])
    return np.minimum(np.searchsorted(labelled, keys) / max(len(labelled), 1), 1 - 1e-9)


class Subjects(Splitter):
    description = "keeping each subject's rows together"

    @classmethod
    def of(cls, names: ArrayLike, seed: int | None) -> Self:
        """From each row's subject."""
        units, distinct = pd.factorize(np.asarray(names), use_na_sentinel=False)
        return cls.at_random(len(distinct), np.random.default_rng(seed), units)


class Time(Splitter):
    """The keys are times, and the latest rows are held out."""

    forward = True
    description = "each predicted from earlier rows"

    def _fold_masks(self, n_folds: int) -> Iterable[tuple[Mask, Mask]]:
        blocks = _blocks_in_order(self.keys, _PAST_BLOCKS + n_folds) - _PAST_BLOCKS
        return ((blocks < block, blocks == block) for block in range(n_folds))

    def parts(
        self, labelled_rows: Indices, ends: Sequence[float], shift: float, rng: np.random.Generator
    ) -> Indices:
        # Time does not wrap around: rows beyond the test's belong to no part.
        return np.digitize(_places_in_order(self.keys, labelled_rows) + shift, ends)


@dataclass(frozen=True, eq=False)
class SubjectsInTime(Splitter):
    """A held-out row is of a new subject, and later than every training row."""

    times: Floats

    forward = True
    description = "each predicted from earlier rows of other subjects"

    def _fold_masks(self, n_folds: int) -> Iterable[tuple[Mask, Mask]]:
        by_subject, by_time = super()._fold_masks(n_folds), Time(self.times)._fold_masks(n_folds)
        for (others, own), (past, _) in zip(by_subject, by_time, strict=True):
            yield others & past, own & ~past

    def parts(
        self, labelled_rows: Indices, ends: Sequence[float], shift: float, rng: np.random.Generator
    ) -> Indices:
        periods = Time(self.times).parts(labelled_rows, ends, shift, rng)
        # The held-out subjects come from those that a period has, so that no period stays empty.
        parts = np.full(len(periods), TRAIN)
        for part in (TEST, VALIDATION):
            rows = labelled_rows[(periods[labelled_rows] == part) & (parts[labelled_rows] == TRAIN)]
            subjects = rng.permutation(np.unique(self.keys[rows]))
            parts[np.isin(self.keys, subjects[: ceil(len(subjects) * _NEW_SUBJECTS)])] = part
        return np.where(parts == periods, parts, UNUSED)
