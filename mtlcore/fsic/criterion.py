"""The normalised finite set independence criterion Φ (Eqs. 10 and 11), and its gradient."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.linalg import eigh_tridiagonal
from sklearn.utils import check_array

from mtlcore.base.arrays import Floats, Mask, cosines, normalise, row_chunks
from mtlcore.base.errors import DataError, check_choice, check_count, check_number
from mtlcore.base.labels import Scaling, varies
from mtlcore.base.solving import Progress, no_progress

Locations = Literal["paired", "grid"]

# The grid costs (nodes × tasks)² a row, in time and in memory.
MOST_GRID_COLUMNS = 2000

# exp(−30) adds nothing to a covariance, and products of anything smaller are denormal in
# float32, which is slow.
_LARGEST_EXPONENT = 30


class GridTooLargeError(DataError):
    """Grid locations would need more time and memory than is reasonable."""


@lru_cache(maxsize=128)
def gauss_rule(n_locations: int, n_nodes: int) -> tuple[Floats, Floats]:
    """Nodes in [0, 1] and weights that stand in for the mean over regular locations.

    This is the Gauss rule of the discrete uniform measure, whose Jacobi matrix is that of the
    discrete Chebyshev polynomials. It is exact for polynomials below degree 2 × n_nodes.
    """
    k = np.arange(1.0, n_nodes)
    off_diagonal = np.sqrt(k**2 * (n_locations**2 - k**2) / (4 * (4 * k**2 - 1)))
    nodes, vectors = eigh_tridiagonal(np.full(n_nodes, (n_locations - 1) / 2), off_diagonal)
    return nodes / (n_locations - 1), vectors[0] ** 2


def mean_distances(S: Floats) -> Floats:
    """The mean of |s_a − s_b| over the pairs in each row of S, from the sorted row."""
    n = S.shape[1]
    return np.sort(S, axis=1) @ (2.0 * np.arange(n) - n + 1) * 2 / (n * (n - 1))


@dataclass(frozen=True, eq=False)
class Kernels:
    """K^i[p, k] = exp(−(q^i_p − F_ik)² / σ_i²), with q and σ fixed by the first predictions.

    Predictions are tasks × rows throughout this package, so that rows are contiguous.

    Attributes
    ----------
    nodes : (nodes, tasks) the locations q.
    weights : (nodes,) their quadrature weights.
    widths : (tasks,) σ.
    """

    nodes: Floats
    weights: Floats
    widths: Floats
    locations: Locations

    @classmethod
    def fit(
        cls,
        S: Floats,
        width: float,
        locations: Locations,
        n_locations: int,
        *,
        coarse: bool = False,
    ) -> "Kernels":
        """Place the nodes: enough for Φ to about 1e-7, or to about 1e-4 if `coarse`."""
        low, span = S.min(axis=1), np.ptp(S, axis=1)
        widths = width * mean_distances(S)
        reach = float((span / widths).max())
        n_nodes = min(n_locations, math.ceil(4 + 2.5 * reach if coarse else 8 + 3 * reach))
        if locations == "grid" and n_nodes * len(S) > MOST_GRID_COLUMNS:
            raise GridTooLargeError(
                f"Grid locations would need {n_nodes} nodes for each of {len(S)} tasks, and the "
                f"limit is {MOST_GRID_COLUMNS:,} in all. Use paired locations, a larger width or "
                "fewer tasks."
            )
        nodes, weights = gauss_rule(n_locations, n_nodes)
        return cls(low + nodes[:, None] * span, weights, widths, locations)

    def evaluate(self, F: Floats, dtype: DTypeLike = np.float64) -> tuple[Floats, Floats]:
        """K and the offsets (q − F) / σ that its derivative needs: (nodes, tasks, rows) each."""
        nodes = (self.nodes / self.widths).astype(dtype)
        offsets = nodes[:, :, None] - (F / self.widths[:, None]).astype(dtype, order="C")
        K = np.square(offsets)
        K.clip(0, _LARGEST_EXPONENT, out=K)  # Twice as quick as np.minimum.
        return np.exp(np.negative(K, out=K), out=K), offsets

    def products(self, centred: Floats) -> Floats:
        """Sums over rows of K^i[p] K^j[q]: (p, i, j) if paired, (p, i, q, j) on the grid."""
        if self.locations == "paired":
            return centred @ centred.transpose(0, 2, 1)
        flat = centred.reshape(self.nodes.size, -1)
        return (flat @ flat.T).reshape(self.nodes.shape * 2)

    def factors(self, n_rows: int) -> Floats:
        """(nodes, 1, 1). Times these, centred kernels have products v whose squares add up to φ.

        v is the covariance u with its weight taken in, which spares passes over all pairs.
        """
        roots = self.weights ** (0.25 if self.locations == "paired" else 0.5)
        return roots[:, None, None] / math.sqrt(n_rows - 1)

    def sum_squares(self, v: Floats) -> Floats:
        """φ_ij, the mean of (u^ij)² over the locations."""
        if self.locations == "paired":
            return np.einsum("pij,pij->ij", v, v).astype(np.float64, copy=False)
        return np.einsum("piqj->ij", np.square(v, dtype=np.float64))

    def coupling(self, g: Floats, v: Floats) -> Floats:
        """∂loss/∂v, given g = ∂loss/∂φ."""
        twice = (2 * g).astype(v.dtype)
        return v * (twice if self.locations == "paired" else twice[:, None, :])

    def couple(self, A: Floats, centred: Floats) -> Floats:
        """B^i[p] = Σ_j A^ij_p Kc^j[p], summed over q as well on the grid."""
        if self.locations == "paired":
            return A @ centred
        size = self.nodes.size
        return (A.reshape(size, size) @ centred.reshape(size, -1)).reshape(centred.shape)

    def pull(self, B: Floats, slopes: Floats) -> Floats:
        """2 Σ_p B^i[p] ∂K^i[p]/∂F_i, (tasks, rows), where slopes = K × offsets."""
        return np.einsum("pik,pik->ik", B, slopes) * (4 / self.widths[:, None])


WIDTHS: dict[Locations, float] = {"paired": 4.0, "grid": 0.5}


def fsic_matrix(
    S: ArrayLike, *, width: float = 4.0, locations: Locations = "paired", n_locations: int = 100
) -> Floats:
    """Measure the dependence Φ between every two columns, from 0 to 1.

    Φ is the finite set independence criterion [1]_, normalised as in Eqs. 10 and 11 of [2]_. A low
    value is no proof of independence, and one far outlier can distort every value.

    Parameters
    ----------
    S : array-like of shape (n_rows, n_tasks)
        Each task's predictions on the same rows, with no gaps.
    width : float, default=4.0
        The kernel's width, in mean distances between a column's values.
    locations : {"paired", "grid"}, default="paired"
        "paired" is the paper's: location p of one task meets location p of the other. "grid" lets
        every location meet every other, and sees more kinds of dependence.
    n_locations : int, default=100
        The number of regular locations between each column's least and greatest value.

    Returns
    -------
    ndarray of shape (n_tasks, n_tasks)
        Symmetric, with ones on the diagonal. A constant column depends on nothing.

    Raises
    ------
    DataError
        If a parameter is out of range, or a grid would be too large for so many tasks.

    See Also
    --------
    FSICRefiner : Strengthen this dependence.

    References
    ----------
    .. [1] W. Jitkrittum, Z. Szabó and A. Gretton, "An adaptive test of independence with analytic
       kernel embeddings", ICML, 2017.
    .. [2] Y. A. Mejjati, D. Cosker and K. I. Kim, "Multi-task Learning by Maximizing Statistical
       Dependence".

    Examples
    --------
    A parabola is uncorrelated with its argument, and still depends on it.

    >>> import numpy as np
    >>> import mtlcore
    >>> x, noise = np.random.default_rng(0).uniform(-1, 1, (2, 500))
    >>> phi = mtlcore.fsic_matrix(np.c_[x, x**2, noise], width=0.5, locations="grid")
    >>> bool(phi[0, 1] > 0.2), bool(phi[0, 2] < 0.05)
    (True, True)
    """
    check_kernel_parameters(width, locations, n_locations)
    values = check_array(
        S, dtype=np.float64, ensure_all_finite="allow-nan", ensure_min_samples=2, input_name="S"
    )
    if np.isnan(values).any():
        raise DataError("S holds NaN. Keep only the rows that have every column, as with dropna().")
    active = varying_columns(values)
    if not active.any():
        return np.eye(len(active))
    Z = Scaling.of_columns(values[:, active]).apply(values[:, active]).T
    return among_all_tasks(measure(Kernels.fit(Z, width, locations, n_locations), Z), active)


def check_kernel_parameters(width: float, locations: str, n_locations: int) -> None:
    check_number("width", width, positive=True)
    check_choice("locations", locations, get_args(Locations))
    check_count("n_locations", n_locations, least=2)


def varying_columns(S: Floats) -> Mask:
    return varies(S[0], np.ptp(S, axis=0))


def among_all_tasks(fsic: Floats, active: Mask) -> Floats:
    """Put the constant columns back, dependent on nothing."""
    full = np.eye(len(active))
    full[np.ix_(active, active)] = fsic
    return full


def measure(kernels: Kernels, F: Floats) -> Floats:
    """Φ(F) in float64, a chunk of rows at a time."""
    n_rows, size = F.shape[1], kernels.nodes.size
    shift = sums = v = np.zeros(())
    for rows in row_chunks(n_rows, size, cells=max(2**17, 512 * size)):
        K, _ = kernels.evaluate(F[:, rows])
        if rows.start == 0:
            # Any shift near the mean keeps the one-pass covariance free of cancellation.
            shift = K.mean(axis=2, keepdims=True)
        K -= shift
        K *= kernels.factors(n_rows)
        sums = sums + K.sum(axis=2, keepdims=True)
        v = np.add(v, kernels.products(K), out=v) if rows.start else kernels.products(K)
    if rows.start:  # Otherwise the shift is the mean.
        v -= kernels.products(sums) / n_rows
    return normalise(kernels.sum_squares(v))


class Dependence:
    """Φ at one F (tasks × rows), with what the gradient there needs."""

    def __init__(self, kernels: Kernels, F: Floats, dtype: DTypeLike) -> None:
        self.kernels, self.F = kernels, F
        K, offsets = kernels.evaluate(F, dtype)
        self.slopes = np.multiply(offsets, K, out=offsets)
        self.kernel_means = K.mean(axis=2, keepdims=True)
        self._factors = kernels.factors(F.shape[1]).astype(dtype)
        self._centred = np.subtract(K, self.kernel_means, out=K)
        self._centred *= self._factors
        self._v = kernels.products(self._centred)
        phi = kernels.sum_squares(self._v)
        self._norms = np.sqrt(np.maximum(np.diag(phi), 1e-30))
        self.fsic = normalise(phi)

    def _by_v(self, G: Floats) -> Floats:
        """∂loss/∂v for a symmetric G = ∂loss/∂Φ, through Φ_ij = φ_ij / √(φ_ii φ_jj)."""
        g = G / np.outer(self._norms, self._norms)
        np.einsum("ii->i", g)[:] -= np.einsum("ij,ij->i", G, self.fsic) / self._norms**2
        return self.kernels.coupling(g, self._v)

    def coupling(self, G: Floats) -> Floats:
        """A = ∂loss/∂u for a symmetric G = ∂loss/∂Φ."""
        factors = self._factors
        both = (
            factors**2 if self.kernels.locations == "paired" else factors[..., None] * factors[:, 0]
        )
        return self._by_v(G) * (both * (self.F.shape[1] - 1))

    def gradient(self, G: Floats) -> Floats:
        """∂loss/∂F for a symmetric G = ∂loss/∂Φ."""
        B = self.kernels.couple(self._by_v(G), self._centred)
        return self.kernels.pull(np.multiply(B, self._factors, out=B), self.slopes)


_TAIL_SHARE = 0.01
_SPANS_BEYOND = 2
_FEWEST_ROWS = 10


@dataclass(frozen=True, eq=False)
class Fences:
    """Limits two spans beyond the central 98% of each column: 12 σ for normal data.

    Quartiles would be tighter, but would cut into honest heavy tails.
    """

    low: Floats
    high: Floats

    @classmethod
    def fit(cls, S: Floats) -> "Fences":
        unbounded = np.full(S.shape[1], np.inf)
        if len(S) < _FEWEST_ROWS:
            return cls(-unbounded, unbounded)
        tail = math.ceil(_TAIL_SHARE * len(S))
        low, high = np.sort(S, axis=0)[[tail, -1 - tail]]
        # With no span, the few other values are all that the column has to say.
        margin = np.where(high > low, _SPANS_BEYOND * (high - low), unbounded)
        fences = cls(low - margin, high + margin)
        # Outliers are few by definition; many tasks with heavy tails could claim most rows.
        return fences if fences.outside(S).mean() <= 0.5 else cls(-unbounded, unbounded)

    def outside(self, S: Floats) -> Mask:
        """The rows of S (rows × tasks) with any value beyond the limits."""
        return np.asarray(((self.low > S) | (self.high < S)).any(axis=1))


Measure = Literal["paired", "grid", "correlation"]

MEASURE_NAMES: dict[Measure, str] = {
    "paired": "paired FSIC",
    "grid": "grid FSIC",
    "correlation": "squared correlation",
}

_MEASURES: dict[Measure, Callable[[Floats], Floats]] = {
    "paired": partial(fsic_matrix, width=WIDTHS["paired"]),
    "grid": partial(fsic_matrix, width=WIDTHS["grid"], locations="grid"),
    "correlation": lambda S: cosines(Scaling.of_columns(S).apply(S).T) ** 2,
}
_FEWEST_SHARED_ROWS = 10
_ENOUGH_COMPLETE_ROWS = 200


def dependence(table: Floats, measure: Measure, progress: Progress = no_progress) -> Floats:
    """(tasks, tasks), without far outliers; NaN for a pair that shares too few rows."""
    known = ~np.isnan(table)
    if known.all() or known.all(axis=1).sum() >= _ENOUGH_COMPLETE_ROWS:
        complete = table[known.all(axis=1)]
        return _MEASURES[measure](complete[~Fences.fit(complete).outside(complete)])
    matrix = np.where(np.eye(table.shape[1]), 1, np.nan)
    for i, j in itertools.combinations(range(len(matrix)), 2):
        progress("Measuring each pair", i / len(matrix))
        if (rows := known[:, i] & known[:, j]).sum() >= _FEWEST_SHARED_ROWS:
            matrix[i, j] = matrix[j, i] = dependence(table[:, [i, j]][rows], measure)[0, 1]
    return matrix
