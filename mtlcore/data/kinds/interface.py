"""What the rest of the package may ask of a kind of column."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.columns import as_text
from mtlcore.base.errors import count, quote_names
from mtlcore.base.warps import Warp
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

# Fewer labels than this say little about a target's range.
_FEWEST_FOR_RANGE = 10


class Limits(NamedTuple):
    """The least and greatest plausible prediction, on the scale that models fit.

    A forecast, which is a row beyond the range of a date or a trend, has limits of its own.
    """

    low: float = -np.inf
    high: float = np.inf
    forecast_low: float = -np.inf
    forecast_high: float = np.inf


class ColumnKind(ABC):
    """How one column's cells become model inputs or labels, and predictions become cells again.

    A kind is a frozen dataclass. Its fields are all that it knows and has fitted, and a model file
    stores them by their annotations. Among them are `column`, the column's name, and `kind`, whose
    default is the name that users see and that model files know the class by.

    Most kinds give one number a cell. They derive from `Quantity`, and need only `recognise` and
    `read`.
    """

    column: str
    kind: str

    has_range: ClassVar[bool] = False
    """Whether new rows' first input is clipped where it lies far outside the training rows'."""
    has_spellings: ClassVar[bool] = False
    """Whether new rows' cells are matched with the training rows', as 'Clay' with 'clay'."""

    @classmethod
    @abstractmethod
    def recognise(cls, column: pd.Series, roles: Roles) -> Self | None:
        """The column's kind, if it is this one. It sees all rows, and so must fit nothing."""

    @abstractmethod
    def read(self, column: pd.Series) -> Floats:
        """Each cell as a number in the column's own units, or NaN if it holds none."""

    @property
    def bounds(self) -> tuple[float, float]:
        """The values that the column can have. Predictions and intervals stay within them."""
        return -np.inf, np.inf

    @property
    def warp(self) -> Warp:
        """The map from the column's own units to the scale that models fit."""
        return Warp(*self.bounds)

    def plain(self) -> "ColumnKind":
        """The column without a scale that was only recognised, and not asked for."""
        return self

    @property
    def words(self) -> tuple[str, ...]:
        """The answers that the cells choose from, if they do."""
        return ()

    def label(self, name: str) -> str:
        """What to call an input or a task of this column, on the scale that models fit."""
        return name

    def anonymous(self, codes: Mapping[str, str]) -> Self:
        """A feature's copy for a model file, which holds no cell's text. See `Vocabulary`."""
        return self

    # As a feature.

    @abstractmethod
    def fit(self, column: pd.Series, rows: Indices | slice) -> Self:
        """A copy that can encode. Only the inputs' names may depend on more than `rows`."""

    @property
    def names(self) -> list[str]:
        """A name for each input."""
        return [self.column]

    @abstractmethod
    def encode(self, column: pd.Series) -> Floats:
        """The inputs, of shape (n_rows, n_inputs), with no gaps."""

    @abstractmethod
    def fallbacks(self, column: pd.Series) -> list[str]:
        """A sentence for each sort of cell in new rows that has no value to encode."""

    @property
    def heading(self) -> str | None:
        """What a data set's notes say before they list the features that are like this one."""
        return None

    # As a target.

    @property
    def target_heading(self) -> str | None:
        """What the notes say before they list the targets that are like this one."""
        return None

    def tasks(self, name: str, values: Floats, roles: Roles) -> list[Task]:
        """What there is to predict, given the values that were read."""
        return [Task.of_labels(name, values, self.words, ranked=self.column in roles.rank)]

    def labels(self, values: Floats) -> Floats:
        """The labels of those tasks, of shape (n_rows, n_tasks)."""
        return values[:, None]

    def remarks(self, column: pd.Series) -> list[str]:
        """What a user should know about how the target was read."""
        return []

    def fit_scale(self, values: Floats) -> Self:
        """A copy whose `warp` has learned from these, such as a task's training labels."""
        return self

    def as_modelled(self, values: Floats) -> Floats:
        """From the column's own units to the scale that models fit."""
        return self.warp.forward(values)

    def ranges(self, values: Floats) -> tuple[Floats, Floats] | None:
        """For cells that are known only to lie in a range, its modelled ends; NaN for others."""
        return None

    def limits(self, labels: Floats, task: Task) -> Limits:
        """What is plausible beside these training labels, which are on the modelled scale."""
        least, most = labels.min(), labels.max()
        # Only the order of a ranking task's scores counts, and clipping would tie them.
        if task.kind == "rank" or least == most:
            return Limits()
        widening = (most - least) * (1 if len(labels) >= _FEWEST_FOR_RANGE else 10)
        return Limits(least - widening, most + widening)

    def fill(self, predictions: Floats) -> Floats | None:
        """The value for each row's gap, from its tasks' predictions; None if they give none."""
        return predictions[:, 0]

    def as_one_column(self, values: Floats, lower: Floats, upper: Floats) -> Floats | None:
        """If users see its tasks as one column: (n_rows, 3), each prediction and its two ends."""
        return None

    def write(self, values: Floats) -> list[str] | None:
        """The cells that `read` turns into these values; None to write them as numbers."""
        return None


@dataclass(frozen=True)
class Quantity(ColumnKind):
    """One number a cell. As a feature, a gap starts out as the training rows' median."""

    column: str
    median: float = 0.0

    def fit(self, column: pd.Series, rows: Indices | slice) -> Self:
        values = self.read(column)[rows]
        values = values[~np.isnan(values)]
        median = float(np.median(values)) if len(values) else 0.0
        return replace(self.fit_scale(values), median=median)

    def encode(self, column: pd.Series) -> Floats:
        values = self.read(column)
        return self.as_modelled(np.where(np.isnan(values), self.median, values))[:, None]

    def fallbacks(self, column: pd.Series) -> list[str]:
        is_gap, notes = np.isnan(self.read(column)), []
        if len(unread := column[is_gap].dropna()):
            cells, rows = quote_names(as_text(unread).unique(), most=3), count(len(unread), "row")
            notes.append(f"{self.column!r} has no usable value ({cells}) in {rows}.")
        if n_blank := is_gap.sum() - len(unread):
            notes.append(f"{self.column!r} is missing in {count(n_blank, 'row')}.")
        return notes
