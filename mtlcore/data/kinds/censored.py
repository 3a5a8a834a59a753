"""Measurements of which some are known only to lie beyond a limit."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_ndtr, ndtr

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import DataError
from mtlcore.base.wording import significant
from mtlcore.data.kinds.amounts import Amount, Bounded, Share
from mtlcore.data.kinds.numbers import glance, is_named, piles
from mtlcore.data.roles import Roles
from mtlcore.io.table import Beyond

FEWEST_MEASURED = 5
_MOST_FITTED = 5000
# A log scale shortens the lower tail, so it must raise the log-likelihood by this much a cell,
# unless a bell in own units would reach below 0.
_CLEAR_EVIDENCE = 0.015
# In such columns, a pile is a floor or a cap that the values really have.
_MAN_MADE = (
    "wages?|salary|pay|fare|fee|price|cost|charge|tax|rent|hours|days|age|gpa|grade|marks?|score"
    "|rating|stars|points"
)

# Within so many deviations of the limit, there must be this share of the values that a bell has.
_NEAR, _LEAST_CROWDING = 0.4, 0.8


@dataclass(frozen=True)
class Censored(Amount):
    """A column with cells such as <0.05, or with a pile at an instrument's floor or ceiling.

    Attributes
    ----------
    beyond : the values in the table that stand for a side of a limit.
    means : for each of them, the mean beyond its limit on the modelled scale. It stands in for
        the cell where the cell is an input.
    """

    kind: str = "censored"
    beyond: tuple[Beyond, ...] = ()
    means: tuple[float, ...] = ()
    stops_at_piles: ClassVar[bool] = False

    @classmethod
    def suits(cls, column: pd.Series, roles: Roles) -> bool:
        if roles.plain or roles.predictions or column.name not in roles.targets:
            return False
        if not (beyond := _piled(values := glance(column))) or is_named(column, _MAN_MADE):
            return False
        if Bounded.suits(column, roles) or Share.suits(column, roles):
            return False
        return cls.of(column, roles, beyond)._runs_up_to_its_limits(values)

    @classmethod
    def of(cls, column: pd.Series, roles: Roles, marked: tuple[Beyond, ...] = ()) -> Self:
        """`marked` has the limits that the cells state. Without any, the piles are censored."""
        values = glance(column)
        if not (beyond := marked or _piled(values) or _piled(values, with_zero=True)):
            raise DataError(
                f"{column.name!r} is stated to be censored, but it has no cell such as '<0.05', "
                "and no pile at its lowest or highest value. Choose another kind."
            )
        kind = replace(super().of(column, roles), beyond=beyond, is_warped=False)
        kind = replace(kind, least_fill=kind.least_fill / 1000)
        if is_named(column, "log[0-9]*|ln"):
            return replace(kind, low=roles.bounds_of(column.name)[0], least_fill=-np.inf)
        if (values < 0).any() or any(each.limit <= 0 for each in beyond):
            return kind
        # The cells at a limit would make any column look skewed, so the likelihood decides.
        warped = replace(kind, is_warped=True)
        centre, spread, evidence = kind._fit(values)
        stays_positive = centre > 2.5 * spread
        is_better = (
            warped._fit(values)[2] - evidence > _CLEAR_EVIDENCE * len(values) * stays_positive
        )
        return warped if is_better or column.name in roles.log else kind

    def _runs_up_to_its_limits(self, values: Floats) -> bool:
        """Whether values crowd in from the limit as a bell's would. A true floor stands apart."""
        centre, spread, _ = self._fit(values)
        warp = Amount.fit_scale(self, values).warp
        for value, limit, is_below in self.beyond:
            side = 1 if is_below else -1
            edge = side * (warp.forward(np.array(limit)) - centre) / spread
            places = side * (warp.forward(values[values != value]) - centre) / spread
            expected = len(values) * (ndtr(edge + _NEAR) - ndtr(edge))
            if np.sum(places < edge + _NEAR) < _LEAST_CROWDING * expected - np.sqrt(expected):
                return False
        return True

    def ranges(self, values: Floats) -> tuple[Floats, Floats]:
        low, high = np.full((2, len(values)), np.nan)
        for value, limit, is_below in self.beyond:
            end, cells = self.warp.forward(np.array(limit)), values == value
            low[cells], high[cells] = (-np.inf, end) if is_below else (end, np.inf)
        return low, high

    def as_modelled(self, values: Floats) -> Floats:
        modelled = np.array(self.warp.forward(values))
        for each, mean in zip(self.beyond, self.means, strict=False):
            modelled[values == each.value] = mean
        return modelled

    def fit_scale(self, values: Floats) -> Self:
        fitted = super().fit_scale(values)
        if np.isnan(fitted.ranges(values)[0]).sum() < 2:
            return fitted
        centre, spread, _ = self._fit(values)
        means = []
        for _, limit, is_below in self.beyond:
            side = -1 if is_below else 1
            z = side * (centre - fitted.warp.forward(np.array(limit))) / spread
            mills_ratio = np.exp(-z * z / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
            means.append(float(centre + side * spread * mills_ratio))
        return replace(fitted, means=tuple(means))

    def _choose_offset(self, values: Floats) -> float:
        """All but none, so that there is room under a limit. Only true zeros need one."""
        stand_ins = [each.value for each in self.beyond]
        if (values[~np.isin(values, stand_ins)] <= self.low).any():
            return super()._choose_offset(values)
        return min(each.limit for each in self.beyond) / 1000

    def _fit(self, values: Floats) -> tuple[float, float, float]:
        """Tobit's normal on the modelled scale: its mean, its deviation and its log-likelihood."""
        values = values[:: len(values) // _MOST_FITTED | 1]
        kind = Amount.fit_scale(self, values)
        low, high = kind.ranges(values)
        measured, is_below = values[np.isnan(low)], np.isinf(low[~np.isnan(low)])
        limits = np.where(np.isinf(low), high, low)[~np.isnan(low)]
        modelled = kind.warp.forward(measured)
        start, unit = np.mean([*modelled, *limits]), np.std([*modelled, *limits]) or 1.0

        def loss(point: Floats) -> float:
            centre, spread = start + unit * point[0], unit * np.exp(point[1])
            tails = log_ndtr(np.where(is_below, 1, -1) * (limits - centre) / spread)
            return np.sum(((modelled - centre) / spread) ** 2 / 2 + np.log(spread)) - tails.sum()

        best = minimize(loss, [0, 0], bounds=[(-10, 10), (-3, 3)])
        step = 1e-6 * np.maximum(np.abs(measured), kind.offset or 1)
        ahead, behind = (kind.warp.forward(measured + side * step) for side in (1, -1))
        slopes = np.maximum((ahead - behind) / (2 * step), 1e-300) if kind.offset else 1.0
        evidence = np.sum(np.log(slopes)) - best.fun
        return start + unit * best.x[0], unit * np.exp(best.x[1]), float(evidence)

    @property
    def heading(self) -> str:
        return "Features whose cells beyond a limit count as the mean of such values"

    @property
    def target_heading(self) -> None:
        return None

    def remarks(self, column: pd.Series) -> list[str]:
        n_beyond = np.sum(~np.isnan(self.ranges(self.read(column))[0]))
        sides = dict.fromkeys(
            f"{'below' if each.is_below else 'above'} {significant(each.limit, 6)}"
            for each in self.beyond
        )
        limits = " or ".join(sides) if len(sides) < 4 else "beyond a limit"
        censored = (
            f"The target {self.column!r} is censored: {n_beyond:,} of its values count only as "
            f"lying {limits}, and a fill may lie there too. If they are exact, set its kind to "
            "'amount' or 'number', or give its bounds."
        )
        return [censored, *super().remarks(column)]


def _piled(values: Floats, with_zero: bool = False) -> tuple[Beyond, ...]:
    """The piles at the two ends. One of zeros is most often true."""
    (low, high), found = piles(values), []
    if low is not None and (low or with_zero):
        # A floor may be written as half the limit, which then lies just under the next value.
        after, next_after = np.unique(values)[1:3]
        is_half = 0 < 1.9 * low <= after < 2.2 * low and next_after - after < low / 2
        found.append(Beyond(low, float(after) if is_half else low, True))
    if high is not None and (high or with_zero):
        found.append(Beyond(high, high, False))
    return tuple(found)
