"""A Gibbs sampler for a table whose cells may be blank, or known only to lie in a range.

Each row is normal around a curve of its inputs, with its group's effect:

    y_i = Wᵀ z_i + u_g(i) + e_i,    e_i ~ N(0, Ψ),    W ~ N(0, diag(τ) ⊗ Ψ),    u_g ~ N(0, V)

z has the inputs and a kernel basis of them, each with a τ of its own. Every sweep draws W, Ψ, τ, u
and V anew, so its tables carry the doubt about the model as well as the noise. The groups may lie
in outer ones, which have effects likewise, and a `Drift` in time may be added.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.special import log_ndtr, ndtri_exp
from scipy.stats import wishart

from mtlcore.base.arrays import Floats, Indices, nonzero_spectrum, sample_rows
from mtlcore.base.bends import Bends, Curve
from mtlcore.base.conditioning import KnownCells
from mtlcore.base.drift import Drift
from mtlcore.base.kernels import gaussian_kernel
from mtlcore.base.labels import Scaling

_MOST_LINEAR, _MOST_CENTRES = 200, 100
# The priors' sums of squares: slopes are all but free, and the curve needs evidence.
_PRIOR_SQUARES = np.array([1e4, 10.0, 0.01])


@dataclass(frozen=True, eq=False)
class Basis:
    """z(x): a constant, the inputs or their main axes, and a Nyström basis of a Gaussian kernel."""

    scaling: Scaling
    axes: Floats
    centres: Floats
    projection: Floats

    @classmethod
    def of(cls, X: Floats) -> "Basis":
        scaling = Scaling.of_columns(X)
        Z = scaling.apply(X[sample_rows(len(X), 10 * _MOST_LINEAR)])
        axes = np.eye(X.shape[1])
        if X.shape[1] > _MOST_LINEAR:
            axes = np.linalg.svd(Z, full_matrices=False)[2][:_MOST_LINEAR].T
        centres = Z[sample_rows(len(Z), _MOST_CENTRES)] / np.sqrt(X.shape[1])
        spectrum, U = nonzero_spectrum(gaussian_kernel(centres, centres), 1e-6)
        return cls(scaling, axes, centres, U / np.sqrt(spectrum))

    def __call__(self, X: Floats) -> Floats:
        Z = self.scaling.apply(X)
        curves = gaussian_kernel(Z / np.sqrt(Z.shape[1]), self.centres) @ self.projection
        return np.column_stack([np.ones(len(Z)), Z @ self.axes, curves])

    @property
    def blocks(self) -> Indices:
        """For each term, which τ it has."""
        return np.repeat([0, 1, 2], [1, self.axes.shape[1], self.projection.shape[1]])


@dataclass(eq=False)
class Latent:
    """A table on a scale where it is about normal with unit variance. `redraw` changes `values`.

    Attributes
    ----------
    values : NaN in the blank cells at first.
    low, high : the range of each cell that has one, and else NaN.
    choices : columns that are the classes of one answer, with each row's class or −1. The class
        that was chosen has the largest value.
    curves : the bends of skewed columns, by their places in rising order.
    """

    values: Floats
    low: Floats
    high: Floats
    choices: list[tuple[slice, Indices]] = field(default_factory=list)
    curves: dict[int, Curve] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.bends = Bends(self.curves, self.values.shape[1])
        self._is_blank = np.isnan(self.values)
        self.values = np.nan_to_num(self.values)

    @cached_property
    def _blanks(self) -> KnownCells:
        return KnownCells(self._is_blank)

    def follow(
        self, drift: Drift, means: Floats, precision: Floats, rng: np.random.Generator
    ) -> None:
        """Draw the drift around these means, and move the blanks with it. The bends stay put."""
        before, errors = drift.of_rows, self.values - self.bends.offsets(self.values) - means
        drift.redraw(errors, ~self._is_blank, np.linalg.inv(precision), rng)
        self.values += self._blanks.solve(precision, (drift.of_rows - before) @ precision)

    def redraw(self, means: Floats, precision: Floats, rng: np.random.Generator) -> None:
        """Draw each row's blanks together given its other cells, and then each cell in a range."""
        Y = self.values
        means = self._redraw_blanks(means, precision, rng)

        def draw(column: int, rows: Indices, low: Floats, high: Floats) -> None:
            slopes = precision[column] / precision[column, column]
            centres = Y[rows, column] - (Y[rows] - means[rows]) @ slopes
            spread = precision[column, column] ** -0.5
            drawn = _truncated((low - centres) / spread, (high - centres) / spread, rng)
            Y[rows, column] = (centres + spread * drawn).clip(low, high)

        for column, low in enumerate(self.low.T):
            if column in self.curves:
                rows = np.flatnonzero(~np.isnan(low) | self._is_blank[:, column])
                ends = low[rows], self.high[rows, column]
                self.bends.walk(Y, means, precision, column, rows, ends, rng)
            elif len(rows := np.flatnonzero(~np.isnan(low))):
                draw(column, rows, low[rows], self.high[rows, column])
        for classes, chosen in self.choices:
            rows = np.flatnonzero(chosen >= 0)
            for place in range(classes.stop - classes.start):
                best = np.delete(Y[rows, classes], place, axis=1).max(axis=1)
                is_chosen = chosen[rows] == place
                low, high = np.where(is_chosen, best, -np.inf), np.where(is_chosen, np.inf, best)
                draw(classes.start + place, rows, low, high)

    def _redraw_blanks(self, means: Floats, precision: Floats, rng: np.random.Generator) -> Floats:
        """Returns the means with the bends. A draw that moves those is a Metropolis proposal."""
        Y, before = self.values, means + self.bends.offsets(self.values)
        noise = rng.normal(size=Y.shape) @ np.linalg.cholesky(precision).T
        tried = Y + self._blanks.solve(precision, noise - (Y - before) @ precision)
        if not self.curves:
            Y[:] = tried
            return before

        def energy(centres: Floats) -> Floats:
            """Of a row under these centres, and of proposing the other row from it."""
            likeliest = Y - self._blanks.solve(precision, (Y - centres) @ precision)
            errors = np.array([Y, tried, likeliest]) - centres
            return np.array([0.5, 0.5, -0.5]) @ np.sum(errors @ precision * errors, axis=2)

        after = means + self.bends.offsets(tried)
        is_taken = energy(after) - energy(before) < rng.exponential(size=len(Y))
        Y[is_taken] = tried[is_taken]
        return np.where(is_taken[:, None], after, before)


def _truncated(low: Floats, high: Floats, rng: np.random.Generator) -> Floats:
    """Standard normal draws between these ends, made in the lower tail, where floats are finer."""
    is_mirrored = low > -high
    low, high = np.where(is_mirrored, -high, low), np.where(is_mirrored, -low, high)
    share = rng.uniform(1e-12, 1 - 1e-12, len(low))
    drawn = ndtri_exp(
        np.logaddexp(np.log1p(-share) + log_ndtr(low), np.log(share) + log_ndtr(high))
    )
    return np.where(is_mirrored, -drawn, drawn)


class Parameters(NamedTuple):
    """W, Ψ⁻¹ and u. The last row of u is zero, for the rows in no group."""

    weights: Floats
    precision: Floats
    effects: Floats

    def means(self, Z: Floats, groups: Indices) -> Floats:
        return Z @ self.weights + self.effects[groups]


def chain(
    Z: Floats, blocks: Indices, groups: Indices, n_groups: int, latent: Latent,
    rng: np.random.Generator, outer: Indices | None = None, drift: Drift | None = None,
) -> Iterator[Parameters]:  # fmt: skip
    """Sweep without end. After each sweep, `latent` holds a draw under the parameters given."""
    n_rows, n_columns = latent.values.shape
    gram, n_linear = Z.T @ Z, np.sum(blocks < 2)
    tau, effects = np.array([1e4, 1.0, 0.1]), np.zeros((n_groups + 1, n_columns))
    between = among = np.eye(n_columns)
    around, drifted = np.zeros((2, 1, n_columns))
    if drift:
        # Or the first curve would take the drift for an effect of the inputs.
        latent.follow(drift, around, 4 * between, rng)
        drifted = drift.of_rows
    # A prior of so many rows draws the correlations towards zero, where rows are few for them.
    prior_rows = 0.01 + n_columns**2 / (4 * n_rows)
    while True:
        straightened = latent.values - latent.bends.offsets(latent.values)
        Y = straightened - effects[groups] - around - drifted
        root = np.linalg.cholesky(gram + np.diag(1 / tau[blocks]))
        fitted = solve_triangular(root, Z.T @ Y, lower=True)
        scatter = Y.T @ Y - fitted.T @ fitted
        scatter += np.diag(np.abs(np.diag(scatter)) * prior_rows / n_rows + 1e-6)
        precision = _inverse_draw(n_rows - 1 + prior_rows, scatter, rng)
        whitening = np.linalg.cholesky(precision)
        noise = solve_triangular(whitening.T, rng.normal(size=fitted.T.shape)).T
        weights = solve_triangular(root.T, fitted + noise)
        squares = np.bincount(blocks, np.sum((weights @ whitening) ** 2, axis=1), 3)
        tau = (squares + _PRIOR_SQUARES) / rng.chisquare(
            np.bincount(blocks, None, 3) * n_columns + 1
        )
        means = Z @ weights
        if n_groups:
            errors = straightened - means - around - drifted
            effects, between = _group_effects(errors, groups, n_groups, between, precision, rng)
        means += effects[groups]
        if outer is not None:
            errors = straightened - means - drifted
            drawn, among = _group_effects(errors, outer, outer.max() + 1, among, precision, rng)
            around = drawn[outer]
        means += around
        if drift:
            latent.follow(drift, means, precision, rng)
            means += drift.of_rows
            drift.trade(Z[:, :n_linear], weights, tau[blocks], precision, rng)
            drift.redraw_scales(rng)
            drifted, steps = drift.of_rows, drift.innovations
            scatter = steps.T @ steps + 0.01 * np.eye(n_columns)
            drift.precision = _inverse_draw(len(steps) + n_columns, scatter, rng)
        if latent.curves:
            latent.bends.redraw(latent.values, means, precision, rng)
        latent.redraw(means, precision, rng)
        yield Parameters(weights, precision, effects)


def _group_effects(
    errors: Floats, groups: Indices, n_groups: int, between: Floats, precision: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:  # fmt: skip
    """Draw u given V⁻¹, which is `between`, and then V⁻¹ given u."""
    n_columns, sizes = len(between), np.bincount(groups[groups >= 0], minlength=n_groups)
    sums = np.zeros((n_groups + 1, n_columns))
    np.add.at(sums, groups, errors)
    # Along these axes V⁻¹ is diagonal, and Ψ⁻¹ is the identity.
    shrinking, axes = eigh(between, precision)
    sureness = sizes[:, None] + shrinking
    drawn = sums[:-1] @ precision @ axes + np.sqrt(sureness) * rng.normal(size=sureness.shape)
    effects = np.vstack([drawn / sureness @ axes.T, np.zeros(n_columns)])
    scatter = effects.T @ effects + 0.05 * np.eye(n_columns)
    return effects, _inverse_draw(n_groups + n_columns, scatter, rng)


def _inverse_draw(n_rows: float, scatter: Floats, rng: np.random.Generator) -> Floats:
    """The inverse of a covariance, drawn given the sums of squares and products of so many rows."""
    size = len(scatter)
    standard = np.atleast_2d(wishart.rvs(max(n_rows, size + 2), np.eye(size), random_state=rng))
    root = np.linalg.inv(np.linalg.cholesky(scatter))
    return root.T @ standard @ root
