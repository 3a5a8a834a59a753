"""Z-scores that leave constant columns alone."""

from dataclasses import dataclass

import numpy as np

from mtlcore.base.chunks import row_chunks
from mtlcore.data.arrays import Floats, Mask
from mtlcore.data.labels import Labels

# A spread this small beside the mean is rounding error, not variation.
_ROUNDING = 1e-13


def varies(mean: Floats, spread: Floats) -> Mask:
    return spread > _ROUNDING * np.abs(mean)


@dataclass(frozen=True, eq=False)
class Scaling:
    """x ↦ (x − mean) / scale, a column at a time."""

    mean: Floats
    scale: Floats

    @classmethod
    def of_columns(cls, X: Floats) -> "Scaling":
        chunks = list(row_chunks(len(X), X.shape[1]))
        # Summing differences from a row keeps a constant column exactly constant.
        mean = X[0] + sum((X[rows] - X[0]).sum(axis=0) for rows in chunks) / len(X)
        deviations = (X[rows] - mean for rows in chunks)
        squares = np.sum([np.einsum("ij,ij->j", each, each) for each in deviations], axis=0)
        return cls._from_moments(mean, squares / len(X))

    @classmethod
    def of_tasks(cls, labels: Labels) -> "Scaling":
        """A mean and a scale per task; a task with no label takes the mean of all labels."""
        overall, tasks = (
            labels.values.mean(),
            (labels.values[cells] for cells in labels.task_slices()),
        )
        moments = np.array(
            [(task.mean(), task.var()) if len(task) else (overall, 0) for task in tasks]
        )
        return cls._from_moments(*moments.T)

    @classmethod
    def of_pooled_tasks(cls, labels: Labels) -> "Scaling":
        """One mean and one scale for all tasks, which measure the same quantity."""
        ones = np.ones(labels.n_tasks)
        return cls._from_moments(labels.values.mean() * ones, labels.values.var() * ones)

    @classmethod
    def _from_moments(cls, mean: Floats, variance: Floats) -> "Scaling":
        spread = np.sqrt(variance)
        return cls(mean, np.where(varies(mean, spread), spread, np.maximum(np.abs(mean), 1.0)))

    def only(self, *, centre: bool, rescale: bool) -> "Scaling":
        return Scaling(self.mean * centre, self.scale if rescale else np.ones_like(self.scale))

    def apply(self, X: Floats) -> Floats:
        scaled = X - self.mean
        scaled /= self.scale
        return scaled

    def apply_to_labels(self, labels: Labels) -> Labels:
        values = np.empty_like(labels.values)
        for task, cells in enumerate(labels.task_slices()):
            values[cells] = (labels.values[cells] - self.mean[task]) / self.scale[task]
        return labels.with_values(values)

    def invert(self, Z: Floats) -> Floats:
        return Z * self.scale + self.mean


def original_units(
    weights: Floats, intercepts: Floats, features: Scaling, targets: Scaling
) -> tuple[Floats, Floats]:
    """Turn weights (features × tasks) between scaled columns into `coef_` and `intercept_`."""
    coef = (weights * targets.scale).T / features.scale
    return coef, targets.invert(intercepts) - coef @ features.mean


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
