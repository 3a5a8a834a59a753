"""What a row's known cells say about its others, under a covariance of the tasks."""

from collections.abc import Iterator

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask

_EM_STEPS = 12


class KnownCells:
    """Rows in batches by their number of known cells, so that NumPy solves a batch at once.

    A covariance is tasks × tasks, or has such a matrix for each row.
    """

    def __init__(self, known: Mask) -> None:
        self.shape, counts = known.shape, known.sum(axis=1)
        self.batches: list[tuple[Indices, Indices]] = []
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            self.batches.append((rows[:, None], np.nonzero(known[rows])[1].reshape(-1, count)))

    def blocks(self, covariance: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
        """Each batch's rows, their known tasks, and the covariances among those."""
        for rows, tasks in self.batches:
            own = (rows[:, :, None],) * (covariance.ndim == 3)
            yield rows, tasks, covariance[*own, tasks[:, :, None], tasks[:, None, :]]

    def inverses(self, covariance: Floats) -> Iterator[tuple[Indices, Indices, Floats]]:
        """As `blocks`, inverted. Where all rows of a batch have the same, that is done once."""
        for rows, tasks, blocks in self.blocks(covariance):
            is_same = covariance.ndim == 2 and (tasks == tasks[0]).all()
            inverses = np.linalg.inv(blocks[:1] if is_same else blocks)
            yield rows, tasks, np.broadcast_to(inverses, blocks.shape)

    def solve(self, covariance: Floats, values: Floats) -> Floats:
        """P_i v_i for each row, where P_i is the inverse of its block, padded with zeros."""
        solved = np.zeros(self.shape)
        for rows, tasks, blocks in self.blocks(covariance):
            solved[rows, tasks] = np.linalg.solve(blocks, values[rows, tasks, None])[..., 0]
        return solved


class Precisions:
    """Every row's P_i, for a covariance that is used many times."""

    def __init__(self, cells: KnownCells, covariance: Floats) -> None:
        self._n_tasks = len(covariance)
        self._inverses = list(cells.inverses(covariance))

    def times(self, values: Floats) -> Floats:
        product = np.zeros_like(values)
        for rows, tasks, inverses in self._inverses:
            product[rows, tasks] = np.einsum("ijk,ik->ij", inverses, values[rows, tasks])
        return product

    def total(self) -> Floats:
        """Σ_i P_i."""
        size, total = self._n_tasks, np.zeros(self._n_tasks**2)
        for _, tasks, inverses in self._inverses:
            places = tasks[:, :, None] * size + tasks[:, None, :]
            total += np.bincount(places.ravel(), inverses.ravel(), size**2)
        return total.reshape(size, size)


def condition(
    covariance: Floats, residuals: Floats, wanted: slice = slice(None)
) -> tuple[Floats, Floats]:
    """The mean and variance of the wanted tasks' residuals, given those that are not NaN."""
    each = np.broadcast_to(covariance, (len(residuals), *covariance.shape[-2:]))
    variances = np.einsum("itt->it", each)[:, wanted].copy()
    means = np.zeros_like(variances)
    for rows, tasks, blocks in KnownCells(~np.isnan(residuals)).blocks(covariance):
        across = each[rows, tasks, wanted]
        slopes = np.linalg.solve(blocks, across)
        means[rows[:, 0]] = np.einsum("ikt,ik->it", slopes, residuals[rows, tasks])
        variances[rows[:, 0]] -= np.einsum("ikt,ikt->it", slopes, across)
    return means, np.maximum(variances, 0)


def padded_precisions(covariance: Floats, known: Mask) -> Floats:
    """(rows, tasks, tasks): every row's P_i."""
    padded = np.zeros((*known.shape, known.shape[1]))
    for rows, tasks, inverses in KnownCells(known).inverses(covariance):
        padded[rows[:, :, None], tasks[:, :, None], tasks[:, None, :]] = inverses
    return padded


def residual_covariance(residuals: Floats, strength: float | None = None) -> Floats:
    """The covariance of residuals with gaps, by EM, with correlations shrunk towards zero.

    `strength` is the number of rows that the prior counts for, by default two more than a row has.
    """
    known, zeroed = ~np.isnan(residuals), np.nan_to_num(residuals)
    counts, cells = known.sum(axis=0), KnownCells(known)
    prior = np.diag(((zeroed**2).sum(axis=0) + 1e-6) / np.maximum(counts, 1e-6))
    n_rows = len(known)
    strength = strength or (2 + float(np.mean(known.sum(axis=1))) if n_rows else 1)
    covariance = prior
    for _ in range(_EM_STEPS):
        precisions = Precisions(cells, covariance)
        filled = precisions.times(zeroed) @ covariance
        unseen = n_rows * covariance - covariance @ precisions.total() @ covariance
        covariance = (filled.T @ filled + unseen + strength * prior) / (n_rows + strength)
        covariance = (covariance + covariance.T) / 2
    return covariance
