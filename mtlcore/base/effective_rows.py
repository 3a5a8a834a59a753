"""How many independent rows a correlation over linked rows is worth.

For unrelated columns x and y, by Bartlett's formula as Dutilleul extends it,

    var r = (1 + Σ_lag ρ_x(lag) ρ_y(lag) N(lag) / n) / n,

where N(lag) counts the pairs of rows at that lag. The sum runs within subjects, within outer
groups, and along time through the whole table. Every lag counts on its own, or seasons would
average out.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.fft import irfft, rfft

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.links import Links

# In usual steps of time. One far date must not squeeze all others into a few steps.
_LONGEST_PAUSE = 400


def design_effects(Y: Floats, links: Links | None) -> Floats:
    """(columns, columns): the rows that are worth one independent row, for centred Y with gaps."""
    effects = np.ones((Y.shape[1], Y.shape[1]))
    if links is None or not (is_labelled := np.any(~np.isnan(Y), axis=1)).any():
        return effects
    has, Z = ~np.isnan(Y[is_labelled]) * 1.0, np.nan_to_num(Y[is_labelled])
    counts = np.maximum(has.sum(axis=0), 1)
    Z /= np.sqrt(np.sum(Z**2, axis=0)) + 1e-30
    overlap = np.maximum(has.T @ has * len(Z) / np.outer(counts, counts), 1)
    inner, inner_pairs = np.zeros_like(effects), 0.0
    for rows, groups, places in _levels(links.take(is_labelled)):
        n_pairs = _lag_sums(np.ones((len(groups), 1)), groups, places)[:, 0].round()
        if not n_pairs.any():
            continue
        sums = _lag_sums(Z[rows], groups, places)[n_pairs > 0]
        excess = sums.T @ (sums * len(Z) / n_pairs[n_pairs > 0, None])
        # That takes two columns' gaps to be independent. Shared gaps leave more pairs of rows.
        sizes = np.array([np.bincount(groups, each) for each in has[rows].T])
        shares = np.sum(sizes * (sizes - 1), axis=1) / counts * len(Z) / n_pairs.sum()
        excess *= np.minimum(overlap, 1 / np.maximum.outer(shares, shares).clip(1e-9, 1))
        # This level holds the pairs of rows of the one before, which are counted already.
        effects += np.maximum(excess - inner * min(inner_pairs / n_pairs.sum(), 1), 0)
        inner, inner_pairs = excess, n_pairs.sum()
    return effects


def _levels(links: Links) -> Iterator[tuple[Indices, Indices, Indices]]:
    """Some rows, the group of each, and its place in that group's time."""
    rows = np.arange(len(links))
    times = np.zeros(len(rows)) if links.times is None else links.times
    for keys, groups in ((links.subjects, links.series), (links.outer, links.units)):
        if keys is not None:
            visits = pd.Series(times).groupby(groups).rank("dense", na_option="bottom")
            yield rows, groups, visits.to_numpy(np.intp) - 1
    rows = rows[~np.isnan(times)]
    distinct, which = np.unique(times[rows], return_inverse=True)
    if len(distinct) > 1:
        steps = np.minimum(np.diff(distinct) / np.median(np.diff(distinct)), _LONGEST_PAUSE)
        places = np.append(0, steps.cumsum()) / max(steps.sum() / (2 * len(rows) + 10_000), 1)
        yield rows, np.zeros_like(rows), places.round().astype(np.intp)[which]


def _lag_sums(Z: Floats, groups: Indices, places: Indices) -> Floats:
    """(lags, columns): Σ z_i z_j over the ordered pairs of different rows of one group."""
    spans = pd.Series(places).groupby(groups).transform("max").to_numpy() + 1
    sums = np.zeros((spans.max(), Z.shape[1]))
    # Groups of about one length are transformed together, each padded to twice that.
    widths = 2 ** np.ceil(np.log2(2 * spans)).astype(np.intp)
    for width in np.unique(widths):
        own = np.flatnonzero(widths == width)
        numbers, n_lags = pd.factorize(groups[own])[0], spans[own].max()
        for column, z in enumerate(Z[own].T):
            grid = np.bincount(numbers * width + places[own], z, (numbers.max() + 1) * width)
            power = np.sum(np.abs(rfft(grid.reshape(-1, width))) ** 2, axis=0)
            sums[:n_lags, column] += irfft(power)[:n_lags]
    sums[0] -= np.sum(Z**2, axis=0)
    sums[1:] *= 2
    return sums
