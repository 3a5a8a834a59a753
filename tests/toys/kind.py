"""A toy kind of column: a rating that is drawn in stars, such as ★★★☆☆."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.columns import as_text, is_text
from mtlcore.data.kinds.interface import Quantity

_RATINGS = {"★" * n + "☆" * (5 - n): n for n in range(6)}


@dataclass(frozen=True)
class Stars(Quantity):
    kind: str = "stars"
    bounds = (0, 5)
    heading = "Ratings, counted in stars"

    @classmethod
    def recognise(cls, column, roles):
        is_rating = is_text(column) and column.count() and column.dropna().isin(_RATINGS).all()
        return cls(column.name) if is_rating else None

    def read(self, column):
        return as_text(column).map(_RATINGS).to_numpy(float)

    def write(self, values):
        return [list(_RATINGS)[n] for n in np.round(values).astype(int)]
