"""Fitting the covariance and the features' weights, on small blocks of rows.

The blocks count as independent, which gives a composite likelihood. Some take neighbouring rows,
and others every 4th, 16th and so on, so that they see slow drifts too.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from mtlcore.base.arrays import (
    Floats,
    Indices,
    inverse_from,
    rejecting_singular,
    row_chunks,
    sample_rows,
)
from mtlcore.base.links import Links
from mtlcore.base.solving import Progress
from mtlcore.models.linked.terms import Apart, Covariance

_BLOCK_CELLS, _BLOCK_ROWS = 96, (10, 32)
_MOST_CELLS, _MOST_WEIGHING_CELLS = 16_000, 50_000
_STRIDE = 4
_STEPS, _EM_STEPS = 15, 6
_LEAST_NOISE = 1e-7
# The standard deviation of the prior of a time scale's logarithm.
_TIME_SCALES = 1.5


@dataclass(frozen=True, eq=False)
class Blocks:
    """`rows` is (blocks, rows), with −1 for none.

    The blocks that take every s-th row see each slow drift s times, so they have the weight 1 / s.
    """

    links: Links
    rows: Indices
    weights: Floats

    @classmethod
    def of(cls, links: Links, n_outcomes: int, *, far: bool) -> "Blocks":
        """Of neighbouring rows, and of `far` ones too."""
        sizes = np.bincount(links.units)
        usual = float(sizes @ sizes / sizes.sum())
        size = int(np.clip(min(_BLOCK_CELLS / n_outcomes, 3 * usual), *_BLOCK_ROWS))
        strides = [1]
        while far and strides[-1] * size < usual:
            strides.append(min(strides[-1] * _STRIDE, int(np.ceil(usual / size))))
        most = (_MOST_CELLS if far else _MOST_WEIGHING_CELLS) // (size * n_outcomes * len(strides))
        found = []
        for stride in strides:
            order = np.concatenate([links.order[start::stride] for start in range(stride)])
            rows = np.append(order, np.full(-len(order) % size, -1)).reshape(-1, size)
            found.append(rows[sample_rows(len(rows), most, stride)])
        return cls(links, np.vstack(found), 1 / np.repeat(strides, list(map(len, found))))

    @cached_property
    def apart(self) -> Apart:
        return Apart.of(self.links, self.rows[:, :, None], self.rows[:, None, :])

    def cells(self, Y: Floats) -> Floats:
        """(blocks, rows × outcomes), with NaN in the gaps and the padding."""
        return np.where(self.rows[:, :, None] >= 0, Y[self.rows], np.nan).reshape(
            len(self.rows), -1
        )

    def kernels(self, covariance: Covariance, X: Floats) -> Floats:
        """(terms and the noise, blocks, rows, rows)."""
        found = []
        for term in covariance.terms:
            h = term.loadings(X)[self.rows]
            found.append(term.kernel(self.apart) * h[:, :, None] * h[:, None, :])
        return np.array([*found, np.broadcast_to(np.eye(self.rows.shape[1]), found[0].shape)])


def _inverses(covariance: Covariance, kernels: Floats, cells: Floats) -> tuple[Floats, Floats]:
    """Each block's K⁻¹, with zeros for its gaps, and its log |K|."""
    matrices = np.array([*(term.covariance for term in covariance.terms), covariance.noise])
    K = np.tensordot(kernels, matrices, (0, 0)).transpose(0, 1, 3, 2, 4)
    K, log_sizes = K.reshape(*cells.shape, -1), np.zeros(len(cells))
    inverses = np.zeros_like(K)
    for block, is_known in enumerate(~np.isnan(cells)):
        if is_known.any():
            own = np.ix_(is_known, is_known)
            factor = np.linalg.cholesky(K[block][own])
            inverses[block][own] = inverse_from(factor)
            log_sizes[block] = 2 * np.log(np.diag(factor)).sum()
    return inverses, log_sizes


def improve(
    start: Covariance, usual: Covariance, blocks: Blocks, X: Floats, Y: Floats, *,
    is_free: Floats, step: float, progress: Progress,
) -> tuple[Covariance, float]:  # fmt: skip
    """Some steps from `start` towards the likeliest covariance of Y, and the deviance there.

    Each Θ is R E Eᵀ Rᵀ, where R is the root of its start, so that all of E's entries have about
    the same curvature. `is_free` is (terms and the noise, outcomes, outcomes), and marks those that
    may move. The time scales' priors are around the `usual` ones, and `step` is a row's distance.
    """
    cells, n_outcomes = blocks.cells(Y), Y.shape[1]
    y, size = np.nan_to_num(cells)[:, :, None], blocks.rows.shape[1]
    matrices = np.array([*(term.covariance for term in start.terms), start.noise])
    roots, eye = np.linalg.cholesky(matrices + 1e-10 * np.eye(n_outcomes)), np.eye(n_outcomes)
    drifts = [number for number, term in enumerate(start.terms) if term.drifts]
    centres = np.log([usual.terms[number].time_scale for number in drifts])
    first = np.log([start.terms[number].time_scale for number in drifts])
    # The data shows best how far a drift goes in a step, so that stays put as its scale changes.
    powers = np.array([start.terms[number].n_states for number in drifts])
    shrinking = n_outcomes / 4

    def unpack(vector: Floats) -> tuple[Covariance, Floats, Floats]:
        logs, E = first + vector[: len(drifts)], np.zeros_like(roots)
        E[is_free] = vector[len(drifts) :]
        sizes = np.exp(np.einsum("ctt->ct", E))
        sizes[drifts] *= (((step + np.exp(logs)) / (step + np.exp(first))) ** (powers / 2))[:, None]
        factors = roots @ (np.tril(E, -1) + eye) * sizes[:, None, :]
        found = factors @ factors.mT + _LEAST_NOISE * eye
        terms = [replace(term, covariance=found[n]) for n, term in enumerate(start.terms)]
        for number, log in zip(drifts, logs, strict=True):
            terms[number] = replace(terms[number], time_scale=float(np.exp(log)))
        return Covariance(terms, found[-1]), factors, sizes

    @rejecting_singular
    def evaluate(vector: Floats) -> tuple[float, Floats]:
        """−2 log of the likelihood and the priors, and its gradient."""
        progress("", 0)
        covariance, factors, sizes = unpack(vector)
        kernels = blocks.kernels(covariance, X)
        inverses, log_sizes = _inverses(covariance, kernels, cells)
        solved = inverses @ y
        value = blocks.weights @ (log_sizes + np.sum(solved * y, axis=(1, 2)))
        G = (inverses - solved * solved.mT) * blocks.weights[:, None, None]
        G = G.reshape(-1, size, n_outcomes, size, n_outcomes)
        G = G.transpose(0, 1, 3, 2, 4).reshape(-1, n_outcomes**2)
        by_matrix = (kernels.reshape(len(kernels), -1) @ G).reshape(factors.shape)
        # The prior −κ log |correlations| shrinks them where subjects or rows are few.
        found = factors @ factors.mT + _LEAST_NOISE * eye
        variances = np.einsum("ctt->ct", found)
        value += shrinking * (np.log(variances).sum() - np.linalg.slogdet(found)[1].sum())
        by_matrix += shrinking * (eye / variances[:, None] - np.linalg.inv(found))
        by_factor = 2 * by_matrix @ factors
        by_size = np.sum(by_factor * factors, axis=1)
        by_entry = np.tril(roots.mT @ by_factor * sizes[:, None, :], -1) + eye * by_size[:, None]
        logs = first + vector[: len(drifts)]
        value += np.sum(((logs - centres) / _TIME_SCALES) ** 2)
        by_log = 2 * (logs - centres) / _TIME_SCALES**2
        by_log += by_size[drifts].sum(axis=1) * powers / 2 / (1 + step / np.exp(logs))
        for place, term in enumerate(covariance.terms[number] for number in drifts):
            slope = term.kernel_slope(blocks.apart).ravel()
            by_log[place] += slope @ (G @ term.covariance.ravel())
        return value / n_rows, np.append(by_log, by_entry[is_free]) / n_rows

    n_rows = blocks.weights.sum() * size
    best = minimize(
        evaluate, np.zeros(n := len(drifts) + int(is_free.sum())), jac=True, method="L-BFGS-B",
        bounds=[(-3, 3)] * n, options={"maxiter": _STEPS, "ftol": 0.02 / n_rows / n_outcomes},
    )  # fmt: skip
    return unpack(best.x)[0], float(best.fun * n_rows)


def weigh(
    covariance: Covariance, blocks: Blocks, X: Floats, Z: Floats, Y: Floats, priors: Floats,
    families: Indices | None = None,
) -> tuple[Floats, Floats]:  # fmt: skip
    """The weights (columns of Z, outcomes) by generalised least squares, and their priors.

    `priors` is a variance for each weight. With `families`, the columns of each have one variance
    for each outcome, which is chosen by the evidence. Family 0 keeps its own.
    """
    cells, (n_columns, n_outcomes) = blocks.cells(Y), priors.shape
    inverses = _inverses(covariance, blocks.kernels(covariance, X), cells)[0]
    size, gram = blocks.rows.shape[1], np.zeros((n_columns, n_outcomes, n_outcomes, n_columns))
    for chunk in row_chunks(len(cells), size * n_outcomes**2 * n_columns):
        own = Z[blocks.rows[chunk]]
        by_row = inverses[chunk].reshape(len(own), -1, size, n_outcomes).mT
        solved = by_row.reshape(len(own), -1, size) @ own
        gram += (own.reshape(-1, n_columns).T @ solved.reshape(len(own) * size, -1)).reshape(
            gram.shape
        )
    matrix = gram.transpose(0, 1, 3, 2).reshape(priors.size, -1)
    solved = (inverses @ np.nan_to_num(cells)[:, :, None]).reshape(-1, n_outcomes)
    target = (Z[blocks.rows.ravel()].T @ solved).ravel()
    for _ in range(_EM_STEPS * (families is not None)):
        assert families is not None
        posterior = inverse_from(np.linalg.cholesky(matrix + np.diag(1 / priors.ravel())))
        squares = (posterior @ target).reshape(priors.shape) ** 2
        # MacKay's update: the weights' squares over the number of them that the data determines.
        determined, priors = 1 - np.diag(posterior).reshape(priors.shape) / priors, priors.copy()
        for family in (families == each for each in range(1, families.max() + 1)):
            priors[family] = (squares[family].sum(0) + 1e-8) / (determined[family].sum(0) + 1e-3)
    factor = cho_factor(matrix + np.diag(1 / priors.ravel()))
    return cho_solve(factor, target).reshape(priors.shape), priors
