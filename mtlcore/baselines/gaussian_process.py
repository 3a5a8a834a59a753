"""The multi-task Gaussian process of Bonilla, Chai and Williams."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from mtlcore.base.parameters import check_count, check_number
from mtlcore.base.solving import Callback, Monitor
from mtlcore.baselines.evidence import learn_covariance
from mtlcore.baselines.kernel_model import KernelRival
from mtlcore.baselines.linear import Grid
from mtlcore.data.errors import DataError
from mtlcore.learners.kernel_ridge import gaussian_kernel

# The labels' covariance takes 512 MB at this size.
MOST_LABELS = 8000
_MOST_LEARNING_LABELS = 3200


def why_too_many(n_labels: int) -> str | None:
    if n_labels <= MOST_LABELS:
        return None
    return (
        "The multi-task Gaussian process compares every label with every other, and "
        f"{n_labels:,} labels are more than its limit of {MOST_LABELS:,}."
    )


class MultiTaskGP(KernelRival):
    """One Gaussian kernel over rows, times a learnt covariance of tasks: LLᵀ plus a diagonal.

    `rank` is the number of L's columns. The covariance is learnt on blocks of at most
    `block_size` labels, and the prediction is the exact posterior mean given all labels.

    Attributes
    ----------
    covariance_ : the length scales, task covariance and noise, on z-scored data.
    """

    GRID: ClassVar[Grid] = {"rank": (1, 2, 4)}

    def __init__(
        self, rank: int = 2, *, block_size: int = 256, max_iter: int = 100, tol: float = 1e-3
    ) -> None:
        self.rank = rank
        self.block_size = block_size
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, Y: Any, *, callback: Callback | None = None) -> Self:
        for name in ("rank", "block_size", "max_iter"):
            check_count(name, getattr(self, name))
        check_number("tol", self.tol)
        X, labels = self._standardise(*self._validate_training(X, Y))
        if reason := why_too_many(len(labels)):
            raise DataError(f"{reason} Use fewer labels a task, or the spike-and-slab model.")
        monitor = Monitor(callback)
        self.covariance_, stop_reason = learn_covariance(
            X,
            labels,
            rank=min(self.rank, labels.n_tasks),
            block_size=self.block_size,
            most_labels=_MOST_LEARNING_LABELS,
            max_iter=self.max_iter,
            tol=self.tol,
            monitor=monitor,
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
        self._centres, self._terms = X, [(lengths, weights)]
        self.report_ = monitor.report(stop_reason)
        self.report_.warn_unless_converged("MultiTaskGP", "Raise max_iter.")
        return self
