"""The array types, large arrays in bounded memory, and a little linear algebra."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dpotri

# The names tell readers the dtype. NumPy's stubs lose track of it through ordinary arithmetic.
Floats = NDArray[Any]
Indices = NDArray[Any]
Mask = NDArray[np.bool_]


def row_chunks(n_rows: int, cells_per_row: int, cells: int = 2**21) -> Iterator[slice]:
    """Slices of rows that hold about `cells` numbers each."""
    size = max(1, cells // max(1, cells_per_row))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def sample_rows(n_rows: int, most: int, seed: int | None = 0) -> Indices:
    """Up to `most` of the rows, drawn at random, in ascending order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))


def take_rows(X: Floats, rows: Indices) -> Floats:
    """X[rows] for distinct rows in ascending order, without a copy when those are all of them."""
    return X if len(rows) == len(X) else X[rows]


def some_columns(X: Floats, columns: Indices) -> Floats:
    """X[:, columns] or, where that is none, a constant, since every model needs a feature."""
    return X[:, columns] if len(columns) else np.zeros((len(X), 1))


def mean_and_variance(values: Floats) -> tuple[float, float]:
    """As `np.mean` and `np.var` give them, in a third of their time on a task's few labels."""
    mean = values.sum() / len(values)
    return float(mean), float(np.square(values - mean).sum() / len(values))


def centred_products(X: Floats, centre: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """ZᵀZ and ZᵀY for Z = X − centre, which is never held whole."""
    gram, cross = np.zeros((X.shape[1],) * 2), np.zeros((X.shape[1], Y.shape[1]))
    for rows in row_chunks(len(X), X.shape[1], cells=max(2**21, 2 * X.shape[1] ** 2)):
        Z = X[rows] - centre
        gram += Z.T @ Z
        cross += Z.T @ Y[rows]
    return gram, cross


def ranks_within(groups: Indices, priority: Floats) -> Indices:
    """Each entry's place in its group, from 0 for the least priority."""
    order = np.lexsort((priority, groups))
    sizes = np.bincount(groups)
    ranks = np.empty(len(groups), dtype=np.intp)
    ranks[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks


def nonzero_spectrum(gram: Floats, rounding: float = 1e-13) -> tuple[Floats, Floats]:
    """The eigenvalues above this share of the largest, ascending, and their eigenvectors."""
    eigenvalues, vectors = np.linalg.eigh(gram)
    kept = eigenvalues > max(eigenvalues[-1], 0) * rounding
    return eigenvalues[kept], vectors[:, kept]


Evaluate = Callable[..., tuple[float, Floats]]


def inverse_from(factor: Floats) -> Floats:
    """The inverse of a matrix, from its lower Cholesky factor."""
    half = dpotri(factor, lower=True)[0]
    return half + half.T - np.diag(np.diag(half))


def rejecting_singular(evaluate: Evaluate) -> Evaluate:
    """Give a trial step that rounding makes singular a huge value, so that the search backs off."""

    @wraps(evaluate)
    def guarded(vector: Floats, *arguments: Any) -> tuple[float, Floats]:
        try:
            return evaluate(vector, *arguments)
        except np.linalg.LinAlgError:
            return 1e6, np.zeros_like(vector)

    return guarded


def normalise(gram: Floats) -> Floats:
    """Scale a covariance to unit diagonal; a row with no variance relates to nothing."""
    spread = np.sqrt(np.maximum(np.diag(gram), 0))  # Rounding can take a zero below itself.
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    correlation = np.clip(gram * np.outer(inverse, inverse), -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def cosines(vectors: Floats) -> Floats:
    """The cosine between every two rows."""
    return normalise(vectors @ vectors.T)
