"""A non-linear method, with its own unshared form, a warning and a model that a file can hold."""

from functools import partial

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Scaling
from mtlcore.base.parts import KernelExpansion, Standardised
from mtlcore.base.wording import warning
from mtlcore.models.interface import Method


class SharedCurve(MultiTaskRegressor):
    """Kernel ridge on all labels at once, where any two tasks have the correlation `share`."""

    def __init__(self, share=0.5):
        self.share = share

    def fit(self, X, Y):
        X, labels = self._validate_training(X, Y)
        features, targets = Scaling.of_columns(X), Scaling.of_tasks(labels)
        centres, gamma = features.apply(X)[labels.rows], 1 / X.shape[1]
        between = self.share + (1 - self.share) * np.eye(labels.n_tasks)[labels.tasks]
        kernel = rbf_kernel(centres, gamma=gamma) * between[:, labels.tasks]
        duals = np.linalg.solve(
            kernel + 0.1 * np.eye(len(labels)), targets.apply_to_labels(labels).values
        )
        curves = KernelExpansion.gaussian(
            gamma, centres, duals[:, None] * between, np.zeros(labels.n_tasks)
        )
        self._part = Standardised(features, curves, targets)
        return self


class SharedCurveMethod(Method):
    def warnings(self, work, on, model, settings, matrices):
        counts = on.train.counts
        name = on.dataset.task_names[counts.argmin()]
        return [warning(f"{name} has too few labels for a curve.")] if counts.min() < 10 else []


CURVES = {
    "curve_unshared": Method("Curve per task", partial(SharedCurve, share=0.0)),
    "curve": SharedCurveMethod(
        "Shared curve",
        SharedCurve,
        "curve_unshared",
        group="Gaussian process rivals",
        grid={"share": (0.2, 0.5, 0.9)},
    ),
}
