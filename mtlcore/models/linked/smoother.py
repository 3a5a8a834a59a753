"""Every cell given all the others, by a Kalman filter and de Jong's smoother.

All units take each step together, so the Python loop is only as long as the longest of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.links import Links
from mtlcore.base.solving import Progress, no_progress
from mtlcore.models.linked.terms import Apart, Covariance

# A longer unit is cut into windows, which each see so many more rows on both sides.
_LONGEST, _MARGIN = 8000, 2000
_MOST_KEPT_NUMBERS, _MOST_STEP_NUMBERS = 2**25, 2**18


class Smoothed(NamedTuple):
    """Tables of (rows, outcomes).

    Attributes
    ----------
    means, variances : each cell's, given all other cells.
    weights : K⁻¹y.
    row_means, row_variances : each cell's, given the other rows alone.
    """

    means: Floats
    variances: Floats
    weights: Floats
    row_means: Floats
    row_variances: Floats


def smooth(
    covariance: Covariance, links: Links, loadings: Floats, Y: Floats,
    progress: Progress = no_progress,
) -> Smoothed:  # fmt: skip
    """Y has mean zero, and NaN in its gaps. `loadings` are as in `Covariance.loadings`."""
    found, order, n_done = np.empty((5, *Y.shape)), links.order, 0
    n_states = Y.shape[1] * sum(term.n_states for term in covariance.terms)
    for windows in _batches(_windows(links.units[order]), n_states, Y.shape[1]):
        starts, ends, first_own, last_own = windows.T
        # The longest come first, so those that are still going are always the first ones.
        counts = np.searchsorted(starts - ends, -np.arange(ends[0] - starts[0]))
        places = [starts[:count] + step for step, count in enumerate(counts)]
        steps = [order[each] for each in places]
        for step, result in _passes(covariance, links, loadings, Y, steps):
            own = places[step]
            is_own = (own >= first_own[: len(own)]) & (own < last_own[: len(own)])
            found[:, steps[step][is_own]] = result[:, is_own]
        n_done += int(np.sum(last_own - first_own))
        progress("", n_done / len(Y))
    return Smoothed(*found)


def _windows(units: Indices) -> Indices:
    """For sorted units, each window's start and end, and those of the rows that it answers for."""
    firsts, lasts = units.searchsorted(units), units.searchsorted(units, "right")
    starts = np.flatnonzero((np.arange(len(units)) - firsts) % _LONGEST == 0)
    firsts, lasts = firsts[starts], lasts[starts]
    ends = np.minimum(starts + _LONGEST, lasts)
    seen = np.maximum(starts - _MARGIN, firsts), np.minimum(ends + _MARGIN, lasts)
    return np.column_stack([*seen, starts, ends])


def _batches(windows: Indices, n_states: int, n_outcomes: int) -> Iterator[Indices]:
    windows = windows[np.argsort(windows[:, 0] - windows[:, 1], kind="stable")]
    while len(windows):
        kept = (windows[0, 1] - windows[0, 0]) * n_outcomes * (n_states + 3 * n_outcomes)
        size = max(min(_MOST_KEPT_NUMBERS // kept, _MOST_STEP_NUMBERS // n_states**2), 1)
        yield windows[:size]
        windows = windows[size:]


def _passes(
    covariance: Covariance, links: Links, loadings: Floats, Y: Floats, steps: list[Indices]
) -> Iterator[tuple[int, Floats]]:
    """Forwards and then backwards, with each step's fields of `Smoothed`, from the last step."""
    terms, eye = covariance.terms, np.eye(Y.shape[1])
    start = block_diag(*(each.covariance for each in terms for _ in range(each.n_states)))
    rows, sizes = np.concatenate(steps), [len(each) for each in steps]
    before = np.concatenate([steps[max(n - 1, 0)][:size] for n, size in enumerate(sizes)])
    moves, shown = _state_space(covariance, Apart.of(links, before, rows), loadings[rows])
    places = [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    is_known, values = ~np.isnan(Y[rows]), np.nan_to_num(Y[rows])[:, :, None]

    def moved(move: Floats, matrix: Floats) -> Floats:
        """(move ⊗ I) · matrix."""
        return (move @ matrix.reshape(*move.shape[:2], -1)).reshape(matrix.shape)

    def observer(own: slice) -> Floats:
        return (shown[own, None] * eye[:, None]).reshape(-1, len(eye), len(start))

    state, P, kept = np.zeros((sizes[0], len(start), 1)), np.tile(start, (sizes[0], 1, 1)), []
    for own, size in zip(places, sizes, strict=True):
        A, H, both = moves[own], observer(own), is_known[own, :, None] & is_known[own, None]
        state, P = moved(A, state[:size]), start + moved(A, moved(A, P[:size] - start).mT)
        PH, expected = P @ H.mT, H @ state
        F = H @ PH + covariance.noise
        inverse = np.linalg.inv(np.where(both, F, eye)) * both
        surprise = inverse @ (values[own] - expected)
        state, P = state + PH @ surprise, P - PH @ inverse @ PH.mT
        P = (P + P.mT) / 2
        kept.append((PH, F, inverse, expected, surprise))

    # What the later rows say about the state: a score r, and its variance N.
    later_r, later_N = np.zeros((sizes[0], len(start), 1)), np.zeros((sizes[0], *start.shape))
    for step in reversed(range(len(steps))):
        (PH, F, inverse, expected, surprise), own = kept.pop(), places[step]
        r, N, H, K = later_r[: len(F)], later_N[: len(F)], observer(own), PH @ inverse
        NK, left = N @ K, PH - K @ F
        u, D = surprise - K.mT @ r, inverse + K.mT @ NK
        gaps = (expected + F @ u + PH.mT @ r)[:, :, 0]
        of_gaps = np.einsum("itt->it", F - F @ inverse @ F - left.mT @ N @ left)
        variances = np.divide(1, np.einsum("itt->it", D), of_gaps.copy(), where=is_known[own])
        means = np.where(is_known[own], values[own, :, 0] - u[:, :, 0] * variances, gaps)
        # How the row's cells follow its own labels, which is taken out again.
        slopes = F @ D - PH.mT @ NK
        across = slopes @ np.linalg.inv(D + eye * ~is_known[own, None])
        of_rows = gaps - (across @ u)[:, :, 0], of_gaps + np.sum(across * slopes, axis=2)
        yield step, np.array([means, np.maximum(variances, 1e-12), u[:, :, 0], *of_rows])
        back, half = moves[own].mT, H.mT @ (D @ H / 2 - NK.mT)
        r[:], N[:] = moved(back, r + H.mT @ u), moved(back, moved(back, N + half + half.mT).mT)


def _state_space(covariance: Covariance, apart: Apart, loadings: Floats) -> tuple[Floats, Floats]:
    """For each row, how one outcome's states move on to it, and how each state shows in it."""
    n_states = sum(term.n_states for term in covariance.terms)
    moves = np.zeros((len(loadings), n_states, n_states))
    shown, first = np.zeros((len(loadings), n_states, loadings.shape[2])), 0
    for number, term in enumerate(covariance.terms):
        own = slice(first, first + term.n_states)
        moves[:, own, own], shown[:, first] = term.transitions(apart), loadings[:, number]
        first = own.stop
    return moves, shown
