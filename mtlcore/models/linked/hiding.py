"""Hiding labels of linked rows as the table's own gaps do: in the same runs, and together."""

from collections.abc import Iterator

import numpy as np

from mtlcore.base.arrays import Indices, Mask
from mtlcore.base.links import Links

MOST_SAMPLED_ROWS = 20_000
_LONGEST_STRETCH = 2000
_SHARE, _MOST_SHARE = 0.2, 0.3


def sample_units(links: Links, wanted: Indices, rng: np.random.Generator) -> Indices:
    """The rows of some whole units, or long stretches of them, that have any `wanted` row."""
    units = links.units[links.order]
    places = np.arange(len(units)) - units.searchsorted(units)
    longest = _LONGEST_STRETCH if len(units) > MOST_SAMPLED_ROWS else len(units)
    stretches = np.empty_like(units)
    stretches[links.order] = np.cumsum(places % longest == 0)
    chosen = rng.permutation(np.unique(stretches[wanted]))
    sizes = np.cumsum(np.bincount(stretches)[chosen])
    return np.flatnonzero(np.isin(stretches, chosen[sizes <= MOST_SAMPLED_ROWS]))


def like_gaps(
    is_gap: Mask, links: Links, n_rounds: int, rng: np.random.Generator
) -> Iterator[Mask]:
    """The table's gaps, moved along the rows. Where they are few, they are drawn closer together.

    An outcome that has no gap is never hidden.
    """
    pattern, order = is_gap[links.order], links.order
    has_gap = pattern.any(axis=1)
    if not has_gap.any():
        return
    share = float(pattern.mean(axis=0)[pattern.any(axis=0)].mean())
    # The row after a gap stays, so that no two runs are joined.
    is_spare = ~has_gap & ~np.roll(has_gap, 1)
    n_dropped = len(pattern) * max(1 - share / _SHARE, 0)
    pattern = pattern[~is_spare | (rng.random(len(pattern)) * is_spare.sum() >= n_dropped)]
    stretch = int(6 * usual_run(pattern))
    for offset in (np.arange(n_rounds) + rng.random()) * len(pattern) / n_rounds:
        places = np.arange(len(order)) + int(offset) + rng.integers(2)
        hidden = pattern[places % len(pattern)]
        # Gaps as dense as the real ones, on top of those, would leave too little to go by.
        is_used = rng.random(places[-1] // stretch + 1) < _MOST_SHARE / share
        found = np.empty_like(is_gap)
        found[order] = hidden & is_used[places // stretch, None]
        yield found


def in_every_way(columns: Indices, links: Links, rng: np.random.Generator) -> Iterator[Mask]:
    """For rows whose gaps are unlike the table's: single cells, runs of rows, and the last rows.

    Outcomes with the same number in `columns`, as the classes of one target, are hidden together.
    """
    shape = len(links), len(columns)
    yield (rng.random(shape) < _SHARE)[:, np.unique(columns, return_inverse=True)[1]]
    places = np.argsort(links.order)
    sizes = np.bincount(links.series)[links.series]
    runs = places // np.ceil(np.sqrt(sizes) / 2).astype(int)
    is_run = (rng.random(len(places)) < _SHARE)[runs]
    yield np.broadcast_to(is_run[:, None], shape)
    ends = np.zeros(links.n_subjects, dtype=np.intp)
    np.maximum.at(ends, links.series, places + 1)
    shares = rng.uniform(0, 2 * _SHARE, len(ends))[links.series]
    is_late = ends[links.series] - places <= np.minimum(shares * sizes, 2 * np.sqrt(sizes)).round()
    yield np.broadcast_to(is_late[:, None], shape)


def usual_run(is_gap: Mask) -> float:
    """The mean length of the run that a gap lies in, for rows that are in order."""
    edges = np.diff(np.pad(is_gap.T, [(0, 0), (1, 1)]).astype(np.int8)).ravel()
    lengths = np.flatnonzero(edges < 0) - np.flatnonzero(edges > 0)
    return float(lengths @ lengths / lengths.sum()) if len(lengths) else 1.0
