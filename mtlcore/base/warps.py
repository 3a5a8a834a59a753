"""The scales on which skewed and bounded numbers are modelled, and the way back to their mean."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from mtlcore.base.arrays import Floats


def normal_quantiles(n: int) -> Floats:
    """n equally likely values of a standard normal variable, with exactly its variance."""
    quantiles = ndtri((np.arange(n) + 0.5) / n)
    return quantiles / quantiles.std()


_QUANTILES = normal_quantiles(24)
_BEYOND, _WIDEST = np.log(10), 1.5
# The wider a prediction is on a log scale, the more its shape can change its mean.
_SHIFT_A_DEVIATION = 0.75


@dataclass(frozen=True)
class Warp:
    """A rising map from a column's own units to the scale that models fit.

    With an offset c it is log(y − low + c) or, between two bounds, that less log(high − y + c).
    A column without a lower bound has the logarithm mirrored at 0. Without an offset, the map
    changes nothing.

    Attributes
    ----------
    low, high : the values that the column can have.
    top, spread : the greatest of the training values and their standard deviation, on the
        modelled scale. A mean takes little from a prediction's tail beyond what those show.
    centre, unit : the result is standardised by these.
    """

    low: float = -np.inf
    high: float = np.inf
    offset: float | None = None
    top: float = np.inf
    spread: float = np.inf
    centre: float = 0.0
    unit: float = 1.0

    @property
    def bends(self) -> bool:
        return self.offset is not None

    @property
    def is_logit(self) -> bool:
        return self.bends and bool(np.isfinite(self.high - self.low))

    def standardised(self, centre: float, unit: float) -> "Warp":
        return replace(self, centre=float(centre), unit=float(unit))

    def forward(self, values: Floats) -> Floats:
        values = values if self.offset is None else self.bent(values, self.offset)
        return values if (self.centre, self.unit) == (0, 1) else (values - self.centre) / self.unit

    def bent(self, values: Floats, offset: Floats | float) -> Floats:
        """The logarithm at any offset, or at a column of them, before standardising."""
        values = np.minimum(np.maximum(values, self.low), self.high)
        if math.isfinite(self.high - self.low):
            return np.log((values - self.low + offset) / (self.high - values + offset))
        if math.isfinite(self.low):
            return np.log(values - self.low + offset)
        return np.log(offset) + np.sign(values) * np.log1p(np.abs(values) / offset)

    def back(self, modelled: Floats) -> Floats:
        """In own units. The centre of a prediction becomes its median."""
        values = modelled * self.unit + self.centre
        if (offset := self.offset) is not None:
            values = values.clip(-600, 600)  # exp overflows float64 above 709.
            if self.is_logit:
                values = self.low - offset + (self.high - self.low + 2 * offset) * expit(values)
            elif np.isfinite(self.low):
                values = self.low - offset + np.exp(values)
            else:
                steps = values - np.log(offset)
                values = offset * np.sign(steps) * np.expm1(np.abs(steps))
        return np.clip(values, self.low, self.high)

    def mean(
        self, centres: Floats, deviations: Floats | float, shift: Floats | float = 0.0
    ) -> Floats:
        """In own units, the mean of normal predictions that are moved by `shift` deviations."""
        if not self.bends:
            return self.back(centres)
        most = np.maximum(centres + _BEYOND / self.unit, (self.top - self.centre) / self.unit)
        deviations = np.minimum(deviations, _WIDEST * self.spread / self.unit)
        total = np.zeros(np.shape(centres))
        for quantile in _QUANTILES:
            total += self.back(np.minimum(centres + deviations * (quantile + shift), most))
        # The tail may not carry a plausible centre beyond what is plausible.
        highest = self.back(np.maximum(centres, (self.top + _BEYOND - self.centre) / self.unit))
        return np.clip(total / len(_QUANTILES), self.low, highest)

    def shift_for(self, truth: Floats, centres: Floats, deviations: Floats | float) -> float:
        """The shift under which the means add up to the true values, which are modelled ones.

        Errors are rarely quite normal, least of all on counts with many zeros. Where a few large
        values decide the total, it says little, and the shift is shrunk towards 0.
        """
        values = self.back(truth)

        def excess(shift: float) -> Floats:
            return self.mean(centres, deviations, shift) - values

        if not self.bends or not excess(-3).sum() < 0 < excess(3).sum():
            return 0.0
        shift = brentq(lambda each: excess(each).sum(), -3, 3, xtol=1e-6)
        slope = np.sum(excess(shift + 0.1) - excess(shift - 0.1)) / 0.2
        error, width = np.linalg.norm(excess(shift)) / slope, slope / np.abs(values).sum()
        return float(shift / (1 + (error / (_SHIFT_A_DEVIATION * width)) ** 2))
