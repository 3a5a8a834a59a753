"""Predicting a row's blank features from its others, and what else they might have been."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from mtlcore.base.arrays import Floats, Mask, row_chunks
from mtlcore.base.conditioning import KnownCells, Precisions
from mtlcore.base.warps import normal_quantiles

MOST_RELATED_INPUTS = 300
_N_VARIANTS = 16
_EM_STEPS = 8
_MOST_BLOCK_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class FeatureModel:
    """A normal distribution of the encoded features.

    Attributes
    ----------
    low, high : each input's ends in the training rows. No prediction lies outside them.
    precision : the inverse of the correlations; None where the inputs are too many to relate.
    """

    mean: Floats
    scale: Floats
    low: Floats
    high: Floats
    precision: Floats | None

    @classmethod
    def fit(cls, X: Floats, is_blank: Mask) -> "FeatureModel":
        """By EM, from inputs whose blank cells hold a stand-in."""
        known = np.where(is_blank & ~is_blank.all(axis=0), np.nan, X)
        mean, spread = np.nanmean(known, axis=0), np.nanstd(known, axis=0)
        low, high = np.nanmin(known, axis=0), np.nanmax(known, axis=0)
        scale = np.where(high > low, spread, 1.0)
        if (n_inputs := X.shape[1]) > MOST_RELATED_INPUTS:
            return cls(mean, scale, low, high, None)
        n_rows = max(np.sum(np.cumsum(is_blank.sum(axis=1) ** 2) <= _MOST_BLOCK_CELLS), 1)
        Z, cells = np.nan_to_num((known - mean) / scale)[:n_rows], KnownCells(is_blank[:n_rows])
        # The fewer rows there are for each input, the more the correlations are shrunk.
        prior = (0.1 + n_inputs**2 / n_rows) * np.eye(n_inputs)
        filled, unseen = Z, np.diag(is_blank[:n_rows].sum(axis=0))
        for _ in range(_EM_STEPS if is_blank.any() else 1):
            precision = np.linalg.inv((filled.T @ filled + unseen + prior) / (n_rows + prior[0, 0]))
            blocks = Precisions(cells, precision)
            filled, unseen = Z - blocks.times(Z @ precision), blocks.total()
        return cls(mean, scale, low, high, precision)

    def fill(self, X: Floats, is_blank: Mask, categories: Sequence[slice]) -> None:
        """Put each blank's mean given its row into X. A category gets its classes' chances."""
        if self.precision is None:
            return
        rows = np.flatnonzero(is_blank.any(axis=1))
        for chunk in row_chunks(len(rows), int(is_blank.sum(axis=1).max()) ** 2 + X.shape[1]):
            own, blank = X[rows[chunk]], is_blank[rows[chunk]]
            Z = np.where(blank, 0, (own.clip(self.low, self.high) - self.mean) / self.scale)
            means = -KnownCells(blank).solve(self.precision, Z @ self.precision)
            means = (self.mean + self.scale * means).clip(self.low, self.high)
            for classes in categories:
                means[:, classes] /= np.maximum(means[:, classes].sum(axis=1, keepdims=True), 1e-9)
            X[rows[chunk]] = np.where(blank, means, own)

    def variants(self, X: Floats, is_blank: Mask, categories: Sequence[slice]) -> Iterator[Floats]:
        """Filled rows again and again, with other likely values in their blanks.

        All rows get the same evenly spread noise, so no row's result depends on the others.
        """
        noise, roots = _even_noise(X.shape[1]), []
        if self.precision is not None:
            inverses = KnownCells(is_blank).inverses(self.precision)
            roots = [(rows, blanks, np.linalg.cholesky(each)) for rows, blanks, each in inverses]
        chances = (noise.argsort(axis=0).argsort(axis=0) + 0.5) / _N_VARIANTS
        for quantiles, chance in zip(noise, chances, strict=True):
            steps = np.tile(quantiles, (len(X), 1))
            for rows, blanks, root in roots:
                steps[rows, blanks] = root @ quantiles[: blanks.shape[1]]
            drawn = (X + self.scale * steps).clip(self.low, self.high)
            for classes in categories:
                reached = np.cumsum(X[:, classes], axis=1) >= chance[classes.start]
                drawn[:, classes] = np.eye(reached.shape[1])[reached.argmax(axis=1)]
            yield np.where(is_blank, drawn, X)


def _even_noise(n_inputs: int) -> Floats:
    """(variants, inputs), with mean 0 and variance 1. Neighbouring columns are uncorrelated."""
    rng, blocks = np.random.default_rng(0), []
    for _ in range(-(-n_inputs // (_N_VARIANTS - 1))):
        start = rng.normal(size=(_N_VARIANTS, _N_VARIANTS))
        start[:, 0], start[:, 1] = 1, rng.permutation(normal_quantiles(_N_VARIANTS))
        blocks.append(np.linalg.qr(start)[0][:, 1:] * np.sqrt(_N_VARIANTS))
    return np.hstack(blocks)[:, :n_inputs]
