"""The scaling and the prediction that the two Gaussian-process rivals have in common."""

import numpy as np

from mtlcore.base.chunks import row_chunks
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.scaling import Scaling
from mtlcore.base.solving import ReportsSolver
from mtlcore.baselines.task_losses import varying_tasks
from mtlcore.data.arrays import Floats
from mtlcore.data.labels import Labels
from mtlcore.learners.kernel_ridge import gaussian_kernel


def informative(labels: Labels) -> Labels:
    """A constant task would be read as a noiseless view of every function that it shares."""
    varying = varying_tasks(labels)
    return labels.select(varying[labels.tasks]) if varying.any() else labels


class KernelRival(ReportsSolver, MultiTaskRegressor):
    """Predicts Σ k(x / lengths, centres / lengths) · weights, over its (lengths, weights) terms."""

    _centres: Floats
    _terms: list[tuple[Floats, Floats]]

    def _standardise(self, X: Floats, labels: Labels) -> tuple[Floats, Labels]:
        """Z-score the labelled rows and their labels."""
        self._targets, self._varying = Scaling.of_tasks(labels), varying_tasks(labels)
        labels = informative(labels)
        X, labels = X[labels.labelled_rows], labels.on_rows(labels.labelled_rows)
        self._features = Scaling.of_columns(X)
        return self._features.apply(X), self._targets.apply_to_labels(labels)

    def _predict(self, X: Floats) -> Floats:
        scaled = np.zeros((len(X), self.n_tasks_))
        for chunk in row_chunks(len(X), len(self._centres)):
            rows = self._features.apply(X[chunk])
            for lengths, weights in self._terms:
                scaled[chunk] += gaussian_kernel(rows / lengths, self._centres / lengths) @ weights
        return self._targets.invert(scaled * self._varying)
