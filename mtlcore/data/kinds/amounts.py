"""Numbers that are skewed or bounded, and so are modelled on a log or logit scale."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, mean_and_variance
from mtlcore.base.errors import DataError
from mtlcore.base.warps import Warp
from mtlcore.data.kinds.interface import ColumnKind, Limits, Quantity
from mtlcore.data.kinds.numbers import FEWEST_FOR_SHAPE, Number, finite_values, glance, is_named
from mtlcore.data.roles import Roles
from mtlcore.data.tasks import Task
from mtlcore.io.readers.units import unit_in_name

_LEAST_SKEW = 0.75
# A flat column has an excess kurtosis of −1.2, and one that piles up at both ends has less.
_FLAT = -1.0
_MOST_NEGATIVE = 0.1
_FEWEST_LEVELS = 6
_MOST_FITTED = 5000
_PERCENT = "pct|per ?cent(age)?|perc[a-z]*|%"
_FRACTION = "share|fraction|frac|proportion|prop|probability|prob"
_COUNT = "n|num|number|counts?|visits|cases|events"


def _shape(values: Floats) -> tuple[Floats, Floats]:
    """The skewness and the excess kurtosis along the last axis; 0 where nothing varies."""
    if values.size == 0:
        return np.zeros(()), np.zeros(())

    # `np.mean` and `np.std` take longer to read their arguments than to add a column's values.
    def mean(each: Floats) -> Floats:
        return np.add.reduce(each, axis=-1, keepdims=True) / values.shape[-1]

    span = values.max(axis=-1, keepdims=True) - values.min(axis=-1, keepdims=True)
    is_flat = span == 0
    z = (values - mean(values)) / (span + is_flat)
    z /= np.sqrt(mean(np.square(z - mean(z)))) + is_flat
    squares = z * z
    skew, tails = mean(squares * z) * ~is_flat, (mean(squares * squares) - 3) * ~is_flat
    return skew[..., 0], tails[..., 0]


@dataclass(frozen=True)
class Amount(Number):
    """A number with a long upper tail, and with few values under 0 or none.

    Attributes
    ----------
    is_warped : whether it is modelled on a log or logit scale, and not in its own units.
    offset, top, spread : those of its `Warp`, once that is fitted.
    """

    kind: str = "amount"
    is_warped: bool = False
    offset: float | None = None
    top: float = np.inf
    spread: float = np.inf

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        if roles.plain or len(values := glance(column)) < FEWEST_FOR_SHAPE:
            return False
        is_skewed = _shape(values)[0] > _LEAST_SKEW and np.mean(values < 0) <= _MOST_NEGATIVE
        return bool(is_skewed and len(np.unique(values)) >= _FEWEST_LEVELS)

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        kind = super().of(column, roles)
        is_unsigned = np.isinf(kind.low) and not (column.to_numpy(float) < 0).any()
        return replace(kind, low=0.0 if is_unsigned else kind.low, is_warped=not roles.predictions)

    def warped_if_needed(self, column: pd.Series, roles: Roles) -> Self:
        """In its own units, unless it is skewed or crowds both of its bounds."""
        skew, kurtosis = _shape(values := glance(column))
        is_between = np.isfinite(self.high - self.low)
        is_bent = skew > _LEAST_SKEW or (is_between and (skew < -_LEAST_SKEW or kurtosis < _FLAT))
        fewest = 3 if self.column in roles.targets else _FEWEST_LEVELS
        is_told = len(values) >= FEWEST_FOR_SHAPE and len(np.unique(values)) >= fewest
        return replace(self, is_warped=bool(is_bent and is_told and not roles.predictions))

    @property
    def warp(self) -> Warp:
        return Warp(self.low, self.high, self.offset, self.top, self.spread)

    @property
    def _is_logit(self) -> bool:
        return self.is_warped and math.isfinite(self.high - self.low)

    def label(self, name: str) -> str:
        if self.offset is None:
            return name
        if np.isinf(self.low):
            size = f"{self.offset:.12g}"
            return f"log({size}) + sign({name}) * log(1 + abs({name}) / {size})"
        above = f"log({name} + {self.offset - self.low:.12g})".replace("+ -", "- ")
        return above + f" - log({self.high + self.offset:.12g} - {name})" * self._is_logit

    @property
    def heading(self) -> str | None:
        if not self.is_warped:
            return None
        return "Skewed features, which take a log scale where that suits the targets better"

    @property
    def target_heading(self) -> str | None:
        kept = super().target_heading
        if not (self.is_warped and kept):
            return "Skewed targets, which are modelled on a log scale" if self.is_warped else kept
        return f"{kept}, and modelled on a {'logit' if self._is_logit else 'log'} scale"

    def tasks(self, name: str, values: Floats, roles: Roles) -> list[Task]:
        is_log = self.is_warped and not self._is_logit
        tasks = super().tasks(name, values, roles)
        return [replace(task, log=is_log, logit=self._is_logit) for task in tasks]

    def fit_scale(self, values: Floats) -> Self:
        if not self.is_warped:
            return self
        offset = self._choose_offset(values)
        if not len(modelled := self.warp.bent(values, offset)):
            return replace(self, offset=offset)
        spread = math.sqrt(mean_and_variance(modelled)[1])
        return replace(self, offset=offset, top=float(modelled.max()), spread=spread)

    def _choose_offset(self, values: Floats) -> float:
        """The smallest offset that leaves a shape as near to a bell as any, within chance."""
        values = values[:: len(values) // _MOST_FITTED | 1]
        distances = np.abs(values if math.isinf(self.low) else values - self.low)
        distances = np.minimum(distances, self.high - values) if self._is_logit else distances
        if not (n := len(positive := np.sort(distances[distances > 0]))):
            return 1.0
        # This runs for each outcome and split. `np.median` and `np.geomspace` double its time.
        usual = (positive[(n - 1) // 2] + positive[n // 2]) / 2
        # Zeros need an offset near the other values. Without any, a plain logarithm may do.
        is_apart = n == len(values) and math.isfinite(self.low)
        ends = (positive[0] if is_apart else usual) / 10, 10 * usual
        first, last = np.log10(ends)
        offsets = 10 ** (np.arange(13) * ((last - first) / 12) + first)
        offsets[0], offsets[-1] = ends
        skews, tails = _shape(self.warp.bent(values, offsets[:, None]))
        misfits = np.hypot(skews, self._is_logit * tails / 2)
        chance = is_apart * np.sqrt(6 / len(values))
        return float(offsets[np.argmax(misfits <= misfits.min() + chance)])

    def limits(self, labels: Floats, task: Task) -> Limits:
        if self.offset is None:
            return Quantity.limits(self, labels, task)
        low, high, _, _ = Quantity.limits(self, labels, task)
        most = labels.max()
        if self.least_fill > 0:
            low = max(low, float(self.warp.forward(self.warp.back(labels.min()) / 10)))
        return Limits(low, min(high, most + np.log(10)), forecast_high=most + np.log(1000))


@dataclass(frozen=True)
class Log(Amount):
    """A column under the role `log`: log(x + a tenth of the median positive value)."""

    kind: str = "log"
    stops_at_piles: ClassVar[bool] = False

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        return column.name in roles.log

    def plain(self) -> ColumnKind:
        return self

    @property
    def heading(self) -> None:
        return None

    @property
    def target_heading(self) -> None:
        return None

    def _choose_offset(self, values: Floats) -> float:
        positive = values[values > 0]
        return float(np.median(positive)) / 10 if len(positive) else 1.0


@dataclass(frozen=True)
class Count(Amount):
    """Whole numbers from 0, which thin out towards the top or are named as a count."""

    kind: str = "count"

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        values = glance(column)
        if roles.plain or len(values) < FEWEST_FOR_SHAPE or values.min() < 0 or (values % 1).any():
            return False
        levels, counts = np.unique(values, return_counts=True)
        thins_out = 20 * counts[-1] < len(values) and np.median(values) < levels[-1] / 2
        # A rating starts at 1 too, but it has few steps and skips none.
        starts = [[0, 1, 2]] + [[1, 2, 3]] * bool(levels[-1] > min(len(levels), 10))
        is_count = levels[:3].tolist() in starts and thins_out
        is_count |= len(levels) > 2 and is_named(column, _COUNT)
        return bool(is_count) and _are_counts(column)

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        if not _are_counts(column):
            raise _misfit(column, "a count", "whole numbers from 0 up")
        return super().of(column, roles).warped_if_needed(column, roles)


def _are_counts(column: pd.Series) -> bool:
    values = finite_values(column)
    return not ((values < 0).any() or (values % 1).any())


@dataclass(frozen=True)
class Share(Amount):
    """A fraction from 0 to 1, or a percentage from 0 to 100."""

    kind: str = "share"

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        values = glance(column)
        if roles.plain or len(values) < 3 or values.min() < 0 or values.max() > 100:
            return False
        if not (whole := _whole_of(column)) or np.isin(values, (0, 1)).all():
            return False
        if is_named(column, _PERCENT if whole == 100 else f"{_PERCENT}|{_FRACTION}"):
            return not is_named(column, "change|growth|diff[a-z]*|increase|perce(iv|pt)[a-z]*")
        if is_named(column, "share|humidity"):
            return True
        if len(np.unique(values)) < FEWEST_FOR_SHAPE or unit_in_name(str(column.name)):
            return False
        # Without a name, it takes values that crowd up to the end, or that span the whole.
        shares = values / whole
        near = np.mean(shares >= 0.95)
        is_crowded = near * len(values) >= 5 and near > 2 * 0.05 / (1 - shares.min())
        spans = shares.min() <= 0.1 and (near >= 0.03 if whole == 100 else shares.max() >= 0.8)
        return bool(is_crowded or spans)

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        if not (whole := _whole_of(column)):
            raise _misfit(column, "a share", "numbers from 0 to 1, or from 0 to 100")
        kind = super().of(column, roles)
        kind = replace(kind, low=max(kind.low, 0.0), high=min(kind.high, whole))
        return kind.warped_if_needed(column, roles)


def _whole_of(column: pd.Series) -> float:
    """1 or 100, or else 0 if the values are no shares."""
    values = finite_values(column)
    if (values < 0).any() or (values > 100).any():
        return 0.0
    return 100.0 if (values > 1).any() else 1.0


@dataclass(frozen=True)
class Bounded(Amount):
    """A number within the bounds that the roles declare."""

    kind: str = "bounded"

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        return any(name == column.name for name, _ in roles.bounds)

    @classmethod
    def of(cls, column: pd.Series, roles: Roles) -> Self:
        return super().of(column, roles).warped_if_needed(column, roles)


def _misfit(column: pd.Series, kind: str, values: str) -> DataError:
    return DataError(
        f"{column.name!r} is stated to be {kind}, but it holds other values than {values}. "
        "Correct them, or choose another kind, such as 'number'."
    )
