"""The Gibbs steps for columns that drift in time, within each subject or along one series.

Each column has a time scale τ of its own. From one time of a subject to the next, Δ later,

    d_k = φ_k d_(k−1) + s_k η_k,    φ = exp(−Δ / τ),    η ~ N(0, Θ),

and s² ∝ 1 − φ² gives the kernel exp(−|t − t'| / τ). s is 1 at the usual Δ, so that Θ hardly
depends on τ, and the two mix well.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky_banded
from scipy.linalg.lapack import dtbtrs

from mtlcore.base.arrays import Floats, Mask
from mtlcore.base.conditioning import padded_precisions
from mtlcore.base.links import Links

# Of rows × columns², which a sweep holds several times over.
MOST_DRIFT_CELLS = 5_000_000


class Drift:
    """`values` has a row for each time of each subject. A row with a blank time is on its own."""

    def __init__(self, links: Links, n_columns: int) -> None:
        assert links.times is not None
        self._order = links.order
        gaps = np.diff(links.times[self._order], prepend=np.nan)
        gaps[np.isnan(gaps) | (np.diff(links.series[self._order], prepend=-1) != 0)] = np.inf
        self._starts, self._nodes = np.flatnonzero(gaps), np.empty_like(self._order)
        self._nodes[self._order] = np.cumsum(gaps > 0) - 1
        gaps = gaps[self._starts]
        steps = gaps[np.isfinite(gaps)]
        self._gaps = np.maximum(gaps / (np.median(steps) if len(steps) else 1), 1e-3)[:, None]
        self._longest = 10 * (1 + np.sum(self._gaps, where=np.isfinite(self._gaps)))
        self.values, self._scales = np.zeros((len(gaps), n_columns)), np.full(n_columns, 5.0)
        self.precision = 10 * np.eye(n_columns)

    @property
    def of_rows(self) -> Floats:
        return self.values[self._nodes]

    def _steps(self, scales: Floats) -> tuple[Floats, Floats]:
        """φ and s."""
        spreads = np.sqrt(np.expm1(-2 * self._gaps / scales) / np.expm1(-2 / scales))
        return np.exp(-self._gaps / scales), spreads

    def _innovations(self, values: Floats, scales: Floats) -> Floats:
        kept, spreads = self._steps(scales)
        return (values - kept * np.roll(values, 1, axis=0)) / spreads

    @property
    def innovations(self) -> Floats:
        """η."""
        return self._innovations(self.values, self._scales)

    def redraw(self, errors: Floats, known: Mask, noise: Floats, rng: np.random.Generator) -> None:
        """Draw all of d at once from the known cells of d + e, where e has the covariance `noise`.

        Given the blanks' last draws too, it would hardly move in a long outage.
        """
        size, (kept, spreads) = len(noise), self._steps(self._scales)
        seen = padded_precisions(noise, known[self._order])
        pulls = np.add.reduceat(np.einsum("ist,it->is", seen, errors[self._order]), self._starts)
        steps = self.precision / spreads[:, :, None] / spreads[:, None, :]
        # The precision is block tridiagonal: each time's own block, and that with the next below.
        blocks = np.zeros((len(steps), 3 * size, size))
        blocks[:, :size] = np.add.reduceat(seen, self._starts) + steps
        blocks[:-1, size : 2 * size] = -steps[1:] * kept[1:, None, :]
        blocks[:-1, :size] -= kept[1:, :, None] * blocks[:-1, size : 2 * size]
        columns = np.arange(size)[:, None]
        bands = blocks[:, columns + np.arange(2 * size), columns].reshape(-1, 2 * size).T
        root = cholesky_banded(bands, lower=True)
        white = dtbtrs(root, pulls.reshape(-1, 1), "L")[0] + rng.normal(size=(pulls.size, 1))
        self.values = dtbtrs(root, white, "L", "T")[0].reshape(pulls.shape)

    def redraw_scales(self, rng: np.random.Generator) -> None:
        """Metropolis steps, under a prior that is flat in log τ.

        All move together too, since the time scales of near-copies cannot move one at a time.
        """
        size, now = len(self._scales), self.innovations
        for moved in (np.arange(size), *np.arange(size)[:, None]):
            old = self._scales[moved]
            new = old * np.exp(rng.choice([0.05, 0.3, 1]) * rng.normal())
            change = self._innovations(self.values[:, moved], new) - now[:, moved]
            pulls = (
                now @ self.precision[:, moved] + change @ self.precision[np.ix_(moved, moved)] / 2
            )
            cost = np.sum(change * pulls + np.log(self._steps(new)[1] / self._steps(old)[1]))
            if new.min() > 0.3 and new.max() < self._longest and cost < rng.exponential():
                self._scales[moved] = new
                now[:, moved] += change

    def trade(
        self, Z: Floats, weights: Floats, tau: Floats, noise_precision: Floats,
        rng: np.random.Generator,
    ) -> None:  # fmt: skip
        """Draw the `weights` of Z anew in place, and move d so that the sum of the two stays.

        With little noise each pins the other, and an input that drifts would keep a chance slope.
        Only inputs that are the same for the rows of one time can trade.
        """
        inputs = Z[self._order[self._starts]]
        free = np.flatnonzero((inputs[self._nodes] == Z).all(axis=0))
        inputs, innovations = inputs[:, free], self.innovations
        for column, (own, prior) in enumerate(zip(self.precision, noise_precision, strict=True)):
            D = self._innovations(inputs, self._scales[[column]])
            root = np.linalg.cholesky(own[column] * D.T @ D + np.diag(prior[column] / tau[free]))
            pull = D.T @ (innovations @ own) - weights[free] @ prior / tau[free]
            change = cho_solve((root, True), pull + root @ rng.normal(size=len(free)))
            weights[free, column] += change
            self.values[:, column] -= inputs @ change
            innovations[:, column] -= D @ change
