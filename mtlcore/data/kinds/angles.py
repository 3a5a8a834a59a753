"""Directions, where 359° lies next to 0°."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import DataError
from mtlcore.data.kinds.interface import Limits, Quantity
from mtlcore.data.kinds.numbers import FEWEST_FOR_SHAPE, Number, glance, is_named
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task

_DIRECTION = "direction|dir|wdir|winddir|wd|bearing|heading|azimuth|aspect|angle|hue|phase|deg|rad"
# The start and the length of each turn that a column may be written in.
_TURNS = ((0.0, 2 * np.pi), (-np.pi, 2 * np.pi), (0.0, 360.0), (-180.0, 360.0))
_WAVES = {"sin": np.sin, "cos": np.cos}


@dataclass(frozen=True)
class Angle(Number):
    """An angle, which is modelled as its sine and its cosine.

    Attributes
    ----------
    start, turn : it is written from `start` to `start + turn`.
    middle : where the tasks are groups, there is one label a row. That is the angle within half a
        turn of this, its mean direction.
    """

    kind: str = "angle"
    start: float = 0.0
    turn: float = 360.0
    middle: float | None = None
    has_range: ClassVar[bool] = False
    stops_at_piles: ClassVar[bool] = False

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        values = glance(column)
        if roles.plain or roles.predictions or len(values) < FEWEST_FOR_SHAPE:
            return False
        is_direction, is_wide = is_named(column, _DIRECTION), np.ptp(values) >= 350
        if not (is_direction or is_wide) or (found := _turn_of(values)) is None:
            return False
        eighths = np.histogram((values - found[0]) / found[1], 8, (-0.002, 1.002))[0]
        # Only values on both sides of the seam make it matter.
        if not (eighths[0] and eighths[-1]) or len(np.unique(values)) < 4:
            return False
        if is_direction:
            return found[1] == 360 or bool((values % 1).any())
        is_at_seam = min(eighths[0], eighths[-1]) >= len(values) / 5
        return bool(is_at_seam and eighths[3:5].sum() <= len(values) / 50)

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        if (found := _turn_of(values := glance(column))) is None or roles.predictions:
            raise DataError(
                f"{column.name!r} cannot be an angle. That takes a feature or a target in degrees "
                "from 0 to 360 or from −180 to 180, or in radians. Choose another kind."
            )
        # A few small whole numbers are degrees.
        start, turn = found if (values % 1).any() else (-180.0 if found[0] else 0.0, 360.0)
        kind = replace(super().of(column, roles), start=start, turn=turn, least_fill=-np.inf)
        if roles.layout == "grouped" and column.name in roles.targets:
            return replace(kind, middle=float(kind._angles(kind._waves(values).sum(axis=0))))
        return kind

    def _waves(self, angles: Floats) -> Floats:
        return np.column_stack([wave(2 * np.pi * angles / self.turn) for wave in _WAVES.values()])

    def _angles(self, waves: Floats) -> Floats:
        return self._wrapped(np.arctan2(*waves.T) * self.turn / (2 * np.pi))

    def _wrapped(self, angles: Floats) -> Floats:
        return self.start + (angles - self.start) % self.turn

    @property
    def names(self) -> list[str]:
        return [f"{self.column} ({wave})" for wave in _WAVES]

    def encode(self, column: pd.Series) -> Floats:
        return self._waves(super().encode(column)[:, 0])

    @property
    def heading(self) -> str:
        return f"Angles, where {self.start + self.turn:.3g} is the same as {self.start:.3g}"

    target_heading = heading

    def tasks(self, name: str, values: Floats, roles: Roles) -> list[Task]:
        if self.middle is not None:
            return [Task(name)]
        return [Task(each, part_of=name) for each in self.names]

    def labels(self, values: Floats) -> Floats:
        if self.middle is None:
            return self._waves(values)
        first = self.middle - self.turn / 2
        return first + (values[:, None] - first) % self.turn

    def limits(self, labels: Floats, task: Task) -> Limits:
        return Quantity.limits(self, labels, task)

    def fill(self, predictions: Floats) -> Floats | None:
        if self.middle is not None:
            return self._wrapped(predictions[:, 0])
        # A study may keep only one of the two tasks.
        return self._angles(predictions) if predictions.shape[1] == len(_WAVES) else None

    def as_one_column(self, values: Floats, lower: Floats, upper: Floats) -> Floats | None:
        """An interval runs clockwise from its lower end, and may pass the seam on its way."""
        if (angles := self.fill(values)) is None:
            return None
        halves = (upper[:, 0] - lower[:, 0]) / 2
        if self.middle is None:
            # The arc of the unit circle that lies within this distance of the predicted point.
            reach, radius = np.hypot(*(upper - lower).T) / 2, np.hypot(*values.T) + 1e-12
            arcs = np.arccos(np.clip((1 + radius**2 - reach**2) / (2 * radius), -1, 1))
            halves = np.maximum(arcs, 2 * np.arcsin(np.minimum(reach / 2, 1)))
            halves *= self.turn / (2 * np.pi)
        is_whole_turn = halves >= self.turn / 2
        first = np.where(is_whole_turn, self.start, self._wrapped(angles - halves))
        last = np.where(is_whole_turn, self.start + self.turn, self._wrapped(angles + halves))
        return np.column_stack([angles, first, last])


def _turn_of(values: Floats) -> tuple[float, float] | None:
    """The smallest turn that holds the values, which may have been rounded."""
    least, most = values.min(initial=0), values.max(initial=0)
    fitting = ((start, turn) for start, turn in _TURNS if start - 0.01 <= least)
    return next(((start, turn) for start, turn in fitting if most <= start + turn + 0.02), None)
