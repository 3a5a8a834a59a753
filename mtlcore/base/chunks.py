"""Working through many rows in bounded memory."""

from collections.abc import Iterator

import numpy as np

from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.labels import Labels


def row_chunks(n_rows: int, cells_per_row: int, cells: int = 2**21) -> Iterator[slice]:
    """Slices of rows that hold about `cells` numbers each."""
    size = max(1, cells // max(1, cells_per_row))
    return (slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size))


def sample_rows(n_rows: int, most: int, seed: int | None = 0) -> Indices:
    """Up to `most` of the rows, drawn at random, in ascending order."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).choice(n_rows, most, replace=False))


def fair_rows(labels: Labels, most: int, rng: np.random.Generator) -> Indices:
    """Up to `most` labelled rows at random, with a rare task's rows taken first."""
    rows = labels.labelled_rows
    if len(rows) <= most:
        return rows
    rarest = np.full(labels.shape[0], np.inf)
    for cells, count in zip(labels.task_slices(), labels.counts, strict=True):
        rarest[labels.rows[cells]] = np.minimum(rarest[labels.rows[cells]], count)
    return np.sort(rows[np.argsort(rng.random(len(rows)) * rarest[rows])[:most]])


def take_rows(X: Floats, rows: Indices) -> Floats:
    """X[rows] for distinct rows in ascending order, without a copy when those are all of them."""
    return X if len(rows) == len(X) else X[rows]


def centred_products(X: Floats, centre: Floats, Y: Floats) -> tuple[Floats, Floats]:
    """ZᵀZ and ZᵀY for Z = X − centre, which is never held whole."""
    gram, cross = np.zeros((X.shape[1],) * 2), np.zeros((X.shape[1], Y.shape[1]))
    for rows in row_chunks(len(X), X.shape[1], cells=max(2**21, 2 * X.shape[1] ** 2)):
        Z = X[rows] - centre
        gram += Z.T @ Z
        cross += Z.T @ Y[rows]
    return gram, cross
