"""Columns whose cells choose among answers: scales, yes or no, ticks and categories."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from mtlcore.base.answers import (
    BLANK,
    MOST_LEVELS,
    natural_order,
    no_and_yes,
    tick_of,
    uncovered,
    words_of,
)
from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import as_text, is_date, is_text
from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.base.spellings import Vocabulary
from mtlcore.data.kinds.interface import Quantity
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task


@dataclass(frozen=True)
class _Answers(Quantity):
    """An answer counts as its place among all answers, from `first`."""

    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    first: ClassVar[int] = 0
    has_spellings: ClassVar[bool] = True

    @property
    def words(self) -> tuple[str, ...]:
        return self.vocabulary.words

    def read(self, column: pd.Series) -> Floats:
        places = self.vocabulary.find(as_text(column).fillna(BLANK))
        return np.where(places < 0, np.nan, places + self.first)

    def anonymous(self, codes: Mapping[str, str]) -> Self:
        return replace(self, vocabulary=self.vocabulary.anonymous(codes))

    def encode(self, column: pd.Series) -> Floats:
        return super().encode(column) - self.first

    def fallbacks(self, column: pd.Series) -> list[str]:
        if (others := as_text(column)[np.isnan(self.read(column))]).empty:
            return []
        return [
            f"{self.column!r} is off its scale ({quote_names(others.fillna(BLANK).unique())}) in "
            f"{count(len(others), 'row')}."
        ]

    @property
    def heading(self) -> str:
        if self.words[0] == BLANK:
            return "Features with ticks, where a blank counts as no"
        return f"Features on the scale {quote_names(self.words, 12)}"

    def remarks(self, column: pd.Series) -> list[str]:
        if (others := column[np.isnan(self.read(column))].dropna()).empty:
            return []
        words = quote_names(others.unique())
        return [f"The target {self.column!r} has no label where it says {words}."]

    def fill(self, predictions: Floats) -> Floats | None:
        return np.clip(np.round(predictions[:, 0]), self.first, self.first + len(self.words) - 1)

    def write(self, values: Floats) -> list[str]:
        return [self.words[int(value) - self.first] for value in values]


@dataclass(frozen=True)
class Scale(_Answers):
    """Three or more answers in an order, such as from 'Never' to 'Always'."""

    kind: str = "scale"
    first: ClassVar[int] = 1

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        order = _order_of(column, roles)
        return cls(column.name, vocabulary=Vocabulary(order)) if order and len(order) > 2 else None

    def remarks(self, column: pd.Series) -> list[str]:
        scale = f"a scale from 1 to {len(self.words)}: {quote_names(self.words, 12)}"
        return [f"The target {self.column!r} is {scale}.", *super().remarks(column)]


@dataclass(frozen=True)
class YesNo(_Answers):
    """Two answers, of which the second counts as yes. A target may show fewer."""

    kind: str = "yes/no"

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        if (order := _order_of(column, roles)) is None or len(order) > 2:
            return None
        return cls(column.name, vocabulary=Vocabulary(order))

    def remarks(self, column: pd.Series) -> list[str]:
        if len(self.words) < 2:
            return super().remarks(column)
        no, yes = ("a blank" if word == BLANK else repr(word) for word in self.words)
        counted = f"The target {self.column!r} counts {yes} as yes (1) and {no} as no (0)."
        return [counted, *super().remarks(column)]


@dataclass(frozen=True)
class Tick(YesNo):
    """One mark among blanks, as a ticked box exports."""

    kind: str = "tick"

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        is_code = column.name in roles.categorical and column.name not in roles.targets
        if roles.predictions or is_code or _given_order(column, roles):
            return None
        tick = tick_of(column)
        return cls(column.name, vocabulary=Vocabulary((BLANK, tick))) if tick else None


def _given_order(column: pd.Series, roles: Roles) -> tuple[str, ...] | None:
    return None if column.name in roles.categorical else dict(roles.order).get(column.name)


def _order_of(column: pd.Series, roles: Roles) -> tuple[str, ...] | None:
    """The answers from the lowest. A feature has an order only if the roles give it."""
    order = _given_order(column, roles)
    # A saved order may lack an answer that a corrected file has.
    if order and column.name not in roles.predictions and not uncovered(words_of(column), order):
        return order
    if not _is_target_in_words(column, roles):
        return None
    words = words_of(column)
    if column.name not in roles.categorical and (order := natural_order(words)):
        return order
    return no_and_yes(words) if len(words) <= 2 else None


def _is_target_in_words(column: pd.Series, roles: Roles) -> bool:
    if column.name not in roles.targets or is_date(column):
        return False
    return is_text(column) or column.name in roles.categorical or bool(_given_order(column, roles))


@dataclass(frozen=True)
class Category(_Answers):
    """Answers with no order. Each is a 0/1 input, or a yes/no task.

    In a feature, a gap or an unseen category starts out as each one's share of the training rows.
    """

    kind: str = "category"
    shares: tuple[float, ...] = ()

    @classmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        if column.name not in roles.targets:
            return cls(column.name) if is_text(column) or column.name in roles.categorical else None
        if not _is_target_in_words(column, roles):
            return None
        words = tuple(sorted(words_of(column), key=str.casefold))
        return cls(column.name, vocabulary=Vocabulary(words))

    def fit(self, column: pd.Series, rows: Indices | slice) -> Self:
        # All rows name the categories, so that every split has the same inputs.
        text = as_text(column)
        words = tuple(sorted(text.dropna().unique()))
        shares = text.iloc[rows].value_counts(normalize=True).reindex(words, fill_value=0)
        return replace(self, vocabulary=Vocabulary(words), shares=tuple(map(float, shares)))

    @property
    def names(self) -> list[str]:
        return [f"{self.column}={word}" for word in self.words]

    def encode(self, column: pd.Series) -> Floats:
        # The position of an unknown value is -1, which picks the last row.
        return np.vstack([np.eye(len(self.words)), self.shares])[self.vocabulary.find(column)]

    def fallbacks(self, column: pd.Series) -> list[str]:
        text, notes = as_text(column), []
        if len(unseen := text[self.vocabulary.find(text) < 0].dropna()):
            names = quote_names(unseen.unique())
            notes.append(f"{self.column!r} has the unseen {names} in {count(len(unseen), 'row')}.")
        if n_gaps := text.isna().sum():
            notes.append(f"{self.column!r} is missing in {count(n_gaps, 'row')}.")
        return notes

    @property
    def heading(self) -> str:
        return "Encoded with one column a category"

    def tasks(self, name: str, values: Floats, roles: Roles) -> list[Task]:
        self._check_classes(int(np.isfinite(values).sum()), roles)
        return [
            Task(f"{name}={word}", "rank", False, True, self.words, name, (0.0, 1.0))
            for word in self.words
        ]

    def _check_classes(self, n_labels: int, roles: Roles) -> None:
        words = self.words
        is_word = pd.to_numeric(pd.Series(words), errors="coerce").isna()
        found = f"The target {self.column!r} has {len(words):,} unordered classes"
        found += f" ({quote_names(words, most=4)})"
        if 0 < is_word.sum() < len(words) / 2:
            raise DataError(
                f"The target {self.column!r} holds numbers, but also "
                f"{quote_names(np.array(words)[is_word], most=4)}. Correct those, or list them "
                "under the option 'missing'."
            )
        if len(words) > min(MOST_LEVELS, n_labels / 2):
            raise DataError(
                f"{found} in {n_labels:,} labels. The limit is {MOST_LEVELS} classes, with two "
                "labels a class on average. Merge some, or give their 'order' if they have one."
            )
        if roles.layout != "wide":
            raise DataError(
                f"{found}, which works only with a column for each task. Give their 'order' if "
                "they have one, or use no task column and no given predictions."
            )

    def labels(self, values: Floats) -> Floats:
        values = values[:, None]
        return np.where(np.isnan(values), np.nan, values == np.arange(len(self.words)))

    def remarks(self, column: pd.Series) -> list[str]:
        return [
            f"The target {self.column!r} has {len(self.words)} unordered classes "
            f"({quote_names(self.words)}), and each is a yes/no task. If they have an order, give "
            "it under 'order'."
        ]

    def fill(self, predictions: Floats) -> Floats | None:
        # A study may keep only some of the classes.
        if predictions.shape[1] < len(self.words):
            return None
        return np.where(np.isnan(predictions[:, 0]), np.nan, predictions.argmax(axis=1))
