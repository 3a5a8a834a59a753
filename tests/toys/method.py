"""A new method, with a setting to tune, a table of its own and a state for the model file."""

import numpy as np
import pandas as pd

from mtlcore.base.estimator import Explanation, LinearMultiTaskRegressor
from mtlcore.models.interface import Method


class PulledTogether(LinearMultiTaskRegressor):
    """Least squares for each task, with the slopes pulled towards their mean over the tasks."""

    def __init__(self, pull=0.5):
        self.pull = pull

    def fit(self, X, Y):
        X, labels = self._validate_training(X, Y)
        centred, means = X - X.mean(axis=0), labels.task_means(labels.values)
        own = np.array(
            [
                np.linalg.lstsq(centred[labels.rows[cells]], labels.values[cells] - mean)[0]
                for cells, mean in zip(labels.task_slices(), means, strict=True)
            ]
        )
        self.distances_ = np.linalg.norm(own - own.mean(axis=0), axis=1)
        self.coef_ = own + self.pull * (own.mean(axis=0) - own)
        self.intercept_ = means - self.coef_ @ X.mean(axis=0)
        return self

    def explain(self, task_names):
        table = pd.DataFrame({"task": task_names, "distance": self.distances_})
        return Explanation(f"The oddest task is {task_names[self.distances_.argmax()]}.", table)


PULLED = Method(
    "Pulled together",
    PulledTogether,
    "ridge",
    group="Linear rivals",
    grid={"pull": (0.0, 0.5, 1.0)},
    table="distances",
)
