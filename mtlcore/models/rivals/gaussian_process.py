"""The multi-task Gaussian process of Bonilla, Chai and Williams."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.sparse import csr_array

from mtlcore.base.arrays import Floats, Indices, normalise, rejecting_singular, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.kernels import evidence, gaussian_kernel, slopes_in_lengths
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.parts import KernelExpansion, Part, Standardised, Sum
from mtlcore.base.solving import SCIPY_STOP_REASONS, Monitor, StopReason
from mtlcore.models.rivals.linear import Grid, Rival


def informative(labels: Labels) -> Labels:
    """A constant task would be read as a noiseless view of every function that it shares."""
    varying = labels.varying_tasks()
    return labels.select(varying[labels.tasks]) if varying.any() else labels


class KernelRival(Rival):
    """Predicts by a sum of Gaussian kernel expansions on z-scores."""

    def _standardise(self, X: Floats, labels: Labels) -> tuple[Floats, Labels]:
        """Z-score the labelled rows and their labels."""
        self._targets, self._varying = Scaling.of_tasks(labels), labels.varying_tasks()
        labels = informative(labels)
        X, labels = X[labels.labelled_rows], labels.on_rows(labels.labelled_rows)
        self._features = Scaling.of_columns(X)
        return self._features.apply(X), self._targets.apply_to_labels(labels)

    def _keep_terms(self, centres: Floats, terms: list[tuple[Floats, Floats]]) -> None:
        """Each term has its length scales, and its weights (centres × tasks)."""
        zeros = np.zeros(self.n_tasks_)
        expansions: list[Part] = [
            KernelExpansion("gaussian", lengths, centres, weights * self._varying, zeros)
            for lengths, weights in terms
        ]
        total = Sum(expansions, np.ones(len(terms)))
        self._part = Standardised(self._features, total, self._targets)


LEAST_NOISE = 1e-4

# The prior's standard deviation for every logarithm and loading. It is weak, but keeps the
# length of an idle feature and the noise of a small task finite.
_PRIOR_SPREAD = 2.0

# Single steps gain little on a plateau, so progress is the mean gain over this many.
_WINDOW = 5


@dataclass(frozen=True, eq=False)
class Covariance:
    """cov(y_s(x), y_t(x')) = (LLᵀ + diag(own))_st k(x / lengths, x' / lengths), plus noise."""

    lengths: Floats
    own: Floats
    noise: Floats
    loadings: Floats

    @classmethod
    def from_vector(cls, vector: Floats, n_features: int, n_tasks: int) -> "Covariance":
        """Read the logarithms of lengths, own variances and noise, and then L."""
        lengths, own, noise, loadings = np.split(vector, n_features + n_tasks * np.arange(3))
        noise = np.exp(noise) + LEAST_NOISE
        return cls(np.exp(lengths), np.exp(own), noise, loadings.reshape(n_tasks, -1))

    @property
    def tasks(self) -> Floats:
        return self.loadings @ self.loadings.T + np.diag(self.own)


def block_evidence(
    covariance: Covariance, X: Floats, tasks: Indices, y: Floats
) -> tuple[float, Floats]:
    """−log p(y) without its constant, and its gradient in the order of `from_vector`.

    X has a row for each label.
    """
    Z, n, n_tasks = X / covariance.lengths, len(y), len(covariance.own)
    over_rows, over_tasks = gaussian_kernel(Z, Z), covariance.tasks[tasks][:, tasks]
    K = over_rows * over_tasks
    K[np.diag_indices(n)] += covariance.noise[tasks]
    value, slope = evidence(K, y)
    by_noise = np.bincount(tasks, np.diag(slope), n_tasks)
    slope *= over_rows
    members = csr_array((np.ones(n), (tasks, np.arange(n))), shape=(n_tasks, n))
    by_tasks = members @ (members @ slope).T
    slope *= over_tasks
    gradient = (
        slopes_in_lengths(Z, slope),
        np.diag(by_tasks) * covariance.own,
        by_noise * (covariance.noise - LEAST_NOISE),
        2 * (by_tasks @ covariance.loadings).ravel(),
    )
    return float(value), np.concatenate(gradient)


def nearby_blocks(X: Floats, cells: Indices, size: int) -> Iterator[Indices]:
    """Halve the cells along their main axis until no block has more than `size`."""
    if len(cells) <= size:
        yield cells
        return
    centred = X[cells] - X[cells].mean(axis=0)
    axis = np.linalg.svd(centred, full_matrices=False)[2][0]
    # The sign of a singular vector is arbitrary, and rounding must not break ties.
    position = np.round(centred @ axis * np.sign(axis @ np.sqrt(np.arange(len(axis)) + 2)), 8)
    for half in np.array_split(cells[np.argsort(position, kind="stable")], 2):
        yield from nearby_blocks(X, half, size)


def _starting_loadings(
    blocks: list[tuple[Floats, Indices, Floats]], n_tasks: int, rank: int
) -> Floats:
    """The principal mixes of independent fits, as a loading seldom changes its sign later.

    Fits Σ_i a_i k(·, x_i) have the inner product a_sᵀ K a_t.
    """
    products = np.zeros((n_tasks, n_tasks))
    for X, tasks, y in blocks:
        Z = X / np.sqrt(X.shape[1])
        K = gaussian_kernel(Z, Z)
        a = np.linalg.solve(K * (tasks[:, None] == tasks) + 0.1 * np.eye(len(y)), y)
        fits = csr_array((a, (tasks, np.arange(len(y)))), shape=(n_tasks, len(y)))
        products += fits @ (fits @ K).T
    values, vectors = np.linalg.eigh(normalise(products))
    return 0.7 * vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0.01))


def learn_covariance(
    X: Floats,
    labels: Labels,
    monitor: Monitor,
    rank: int,
    max_iter: int,
    tol: float,
    block_size: int = 256,
    most_labels: int = 3200,
) -> tuple[Covariance, StopReason]:
    """Maximise the likelihood of z-scored labels, with blocks of nearby rows as independent."""
    n_features, n_tasks, rows = X.shape[1], labels.n_tasks, X[labels.rows]
    used, rank = sample_rows(len(labels), most_labels), min(rank, n_tasks)
    blocks = [
        (rows[cells], labels.tasks[cells], labels.values[cells])
        for cells in nearby_blocks(rows, used, block_size)
    ]
    logarithms = np.log(np.repeat([np.sqrt(n_features), 0.3, 0.05], [n_features, n_tasks, n_tasks]))
    centre = np.append(logarithms, np.zeros(n_tasks * rank))
    start = np.append(logarithms, _starting_loadings(blocks, n_tasks, rank))

    def evaluate(vector: Floats) -> tuple[float, Floats]:
        covariance = Covariance.from_vector(vector, n_features, n_tasks)
        offset = (vector - centre) / _PRIOR_SPREAD
        values, gradients = zip(*(block_evidence(covariance, *b) for b in blocks), strict=True)
        value, gradient = sum(values) + offset @ offset / 2, sum(gradients) + offset / _PRIOR_SPREAD
        return value / len(used), gradient / len(used)

    objectives: list[float] = []

    def has_settled() -> bool:
        recent = objectives[-_WINDOW - 1 :]
        return len(recent) > _WINDOW and recent[0] - recent[-1] <= _WINDOW * tol

    def record(vector: Floats, objective: float) -> None:
        objectives.append(objective)
        covariance = Covariance.from_vector(vector, n_features, n_tasks)
        monitor.record(lambda: {"task_covariance": covariance.tasks}, objective=objective)

    def after_step(intermediate_result: Any) -> None:
        record(intermediate_result.x.copy(), intermediate_result.fun)
        if has_settled():
            raise StopIteration

    record(start, evaluate(start)[0])
    result = minimize(
        rejecting_singular(evaluate),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([centre - 10, centre + 10]),
        callback=after_step,
        options={"maxiter": max_iter, "maxcor": 30},
    )
    stop_reason = SCIPY_STOP_REASONS[0 if has_settled() else result.status]
    return Covariance.from_vector(result.x, n_features, n_tasks), stop_reason


# The labels' covariance takes 512 MB at this size.
MOST_LABELS = 8000


def why_too_many(n_labels: int) -> str | None:
    if n_labels <= MOST_LABELS:
        return None
    return (
        "The multi-task Gaussian process compares every label with every other, and "
        f"{n_labels:,} labels are more than its limit of {MOST_LABELS:,}."
    )


@dataclass(eq=False, repr=False)
class MultiTaskGP(KernelRival):
    """One Gaussian kernel over rows, times a learnt covariance of tasks: LLᵀ plus a diagonal.

    `rank` is the number of L's columns. The covariance is learnt on blocks of at most
    `block_size` labels, and the prediction is the exact posterior mean given all labels.

    Attributes
    ----------
    covariance_ : the length scales, task covariance and noise, on z-scored data.
    """

    GRID: ClassVar[Grid] = {"rank": (1, 2, 4)}

    rank: int = 2
    _: KW_ONLY
    block_size: int = 256
    max_iter: int = 100
    tol: float = 1e-3

    def _fit(self, X: Floats, labels: Labels, monitor: Monitor) -> StopReason:
        X, labels = self._standardise(X, labels)
        if reason := why_too_many(len(labels)):
            raise DataError(f"{reason} Use fewer labels a task, or the spike-and-slab model.")
        self.covariance_, stop_reason = learn_covariance(
            X, labels, monitor, self.rank, self.max_iter, self.tol, self.block_size
        )
        # f_t(x) = Σ_i K^f[t, task_i] k(x, x_i) a_i, with a = (K + noise)⁻¹ y
        lengths, tasks = self.covariance_.lengths, self.covariance_.tasks
        rows = X[labels.rows] / lengths
        K = gaussian_kernel(rows, rows)
        for task, cells in enumerate(labels.task_slices()):
            K[cells] *= tasks[task, labels.tasks]
        K[np.diag_indices(len(K))] += self.covariance_.noise[labels.tasks]
        a = cho_solve(cho_factor(K.T, overwrite_a=True, check_finite=False), labels.values)
        weights = csr_array((a, (labels.rows, labels.tasks)), shape=labels.shape) @ tasks
        self._keep_terms(X, [(lengths, weights)])
        return stop_reason
