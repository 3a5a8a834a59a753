"""Holding features and predictions to what the training rows make plausible."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import quote_names
from mtlcore.base.labels import Labels
from mtlcore.data.dataset import Dataset
from mtlcore.data.kinds import FeatureEncoder, NumberEncoding

# Fewer labels than this say little about a target's range, or about its sign.
_FEWEST_FOR_RANGE = 10
_FEWEST_FOR_SIGN = 20


@dataclass(frozen=True, eq=False)
class FeatureRanges:
    """The numeric features' training ranges, widened by one range on each side.

    Attributes
    ----------
    columns : their positions among the encoded features.
    trends : which of them are expected to leave their range, and so are never held.
    """

    columns: Indices
    names: list[str]
    low: Floats
    high: Floats
    trends: Mask

    @classmethod
    def fit(
        cls, dataset: Dataset, encoder: FeatureEncoder, X: Floats, rows: Indices
    ) -> "FeatureRanges":
        starts = np.cumsum([0, *(len(each.names) for each in encoder.encodings)])[:-1]
        numeric = [isinstance(each, NumberEncoding) and len(rows) > 0 for each in encoder.encodings]
        columns = starts[numeric]
        is_known = np.isin(np.arange(len(X)), rows)[:, None]
        low = X.min(axis=0, where=is_known, initial=np.inf)[columns]
        high = X.max(axis=0, where=is_known, initial=-np.inf)[columns]
        names = np.array(encoder.names, dtype=object)[columns].tolist()
        trends = np.array([name in dataset.trends for name in names], dtype=bool)
        return cls(columns, names, 2 * low - high, 2 * high - low, trends)

    def hold(self, X: Floats) -> list[str]:
        """Clip X in place. Return a note if that changed anything."""
        is_held, names = np.zeros(len(X), dtype=bool), []
        beyond = (X.min(axis=0, initial=np.inf)[self.columns] < self.low) | (
            X.max(axis=0, initial=-np.inf)[self.columns] > self.high
        )
        for feature in np.flatnonzero(beyond & ~self.trends).tolist():
            column = X[:, self.columns[feature]]
            held = column.clip(self.low[feature], self.high[feature])
            is_held |= held != column
            column[:] = held
            names.append(self.names[feature])
        note = (
            f"Rows with a feature far beyond the training rows' range, in {quote_names(names)}: "
            f"{is_held.sum():,}. It is held to that range, widened by one range on each side."
        )
        return [note] if names else []

    def forecasts(self, X: Floats, rows: Indices) -> Mask:
        """Which of these rows lie beyond the training range of a date or a trend."""
        values = X[np.ix_(rows, self.columns[self.trends])]
        low, high = self.low[self.trends], self.high[self.trends]
        widening = (high - low) / 3
        return np.asarray(((values < low + widening) | (values > high - widening)).any(axis=1))


@dataclass(frozen=True, eq=False)
class TargetRanges:
    """Each task's least and greatest plausible prediction, on the scale that models fit.

    `low` and `high` are (2, tasks): for ordinary rows, and for forecasts.
    """

    low: Floats
    high: Floats

    @classmethod
    def fit(cls, dataset: Dataset, train: Labels) -> "TargetRanges":
        low, high = np.full((2, train.n_tasks), -np.inf), np.full((2, train.n_tasks), np.inf)
        parts = dataset.quantities(train)
        for position, (task, cells) in enumerate(zip(dataset.tasks, parts, strict=False)):
            values, tasks = train.values[cells], slice(None) if len(parts) == 1 else position
            if len(values) == 0:
                continue
            least, most = values.min(), values.max()
            # Only the order of a ranking task's scores counts, and clipping would tie them.
            if task.kind == "numeric" and most > least:
                widening = (most - least) * (1 if len(values) >= _FEWEST_FOR_RANGE else 10)
                low[0, tasks], high[0, tasks] = least - widening, most + widening
                if not task.log and least >= 0 and len(values) >= _FEWEST_FOR_SIGN:
                    low[:, tasks] = np.maximum(low[:, tasks], 0)
            if task.log:
                high[0, tasks] = np.minimum(high[0, tasks], most + np.log(10))
                high[1, tasks] = most + np.log(1000)
        return cls(low, high)

    def hold(self, predictions: Floats, tasks: Indices, forecasts: Mask) -> Floats:
        """Clip predictions. `tasks` and `forecasts` broadcast against them."""
        kinds = forecasts.astype(np.intp)
        return np.clip(predictions, self.low[kinds, tasks], self.high[kinds, tasks])
