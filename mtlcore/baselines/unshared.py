"""Any method with its sharing turned off."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.solving import Callback
from mtlcore.data.arrays import Floats


class Unshared(MultiTaskRegressor):
    """A copy of a multi-task `estimator` for each task, which sees that task's labels only."""

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, X: ArrayLike, Y: Any, *, callback: Callback | None = None) -> Self:
        features, labels = self._validate_training(X, Y)
        self._mean = labels.values.mean()
        self.models_ = {
            task: clone(self.estimator).fit(
                features[labels.rows[cells]], labels.values[cells], callback=callback
            )
            for task, cells in enumerate(labels.task_slices())
            if labels.counts[task]
        }
        return self

    def _predict(self, X: Floats) -> Floats:
        predictions = np.full((len(X), self.n_tasks_), self._mean)
        for task, model in self.models_.items():
            predictions[:, task] = model.predict(X)
        return predictions
