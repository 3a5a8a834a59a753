"""A scale's offset is chosen among all candidates at once. This is the plain way, one by one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kurtosis, skew

from mtlcore.data.kinds.amounts import Amount


def plain_offset(kind, values):
    is_logit = np.isfinite(kind.high - kind.low)
    distances = np.abs(values) if np.isinf(kind.low) else values - kind.low
    distances = np.minimum(distances, kind.high - values) if is_logit else distances
    usual = np.median(distances[distances > 0])
    is_apart = distances.min() > 0 and np.isfinite(kind.low)
    offsets = np.geomspace((distances.min() if is_apart else usual) / 10, 10 * usual, 13)
    warped = [replace(kind.warp, offset=each).forward(values) for each in offsets]
    misfits = np.array([np.hypot(skew(each), is_logit * kurtosis(each) / 2) for each in warped])
    return offsets[np.argmax(misfits <= misfits.min() + is_apart * np.sqrt(6 / len(values)))]


COLUMNS = {
    "positive": (0, np.inf, lambda rng, n: rng.lognormal(size=n) + rng.uniform(0, 3)),
    "with zeros": (0, np.inf, lambda rng, n: rng.poisson(rng.lognormal(1, size=n)) * 1.0),
    "signed": (-np.inf, np.inf, lambda rng, n: rng.lognormal(size=n) - 0.3),
    "share": (0, 100, lambda rng, n: (100 * rng.beta(0.5, 3, n)).round()),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_the_offset_is_the_one_that_trying_each_in_turn_finds(name):
    (low, high, draw), rng = COLUMNS[name], np.random.default_rng(0)
    kind = Amount("y", low=low, high=high, is_warped=True)
    for n_values in range(20, 200, 7):
        values = draw(rng, n_values)
        fitted = kind.fit_scale(values)
        assert fitted.offset == pytest.approx(plain_offset(kind, values), rel=1e-12)
        assert fitted.top == fitted.warp.forward(values).max()


@pytest.mark.parametrize("values", [[], [0.0] * 5, [2.0] * 5])
def test_values_without_a_shape_get_an_offset_too(values):
    assert Amount("y", low=0, is_warped=True).fit_scale(np.array(values)).offset > 0
