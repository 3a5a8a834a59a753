"""scikit-learn's fitted regressors as parts.

In memory they predict for themselves, which is faster. A file holds only their arrays, since
unpickling runs code, and scikit-learn's trees follow their indices unchecked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.parts import KernelExpansion, Linear, Network, NotStorableError, Part, Trees


class SklearnPart(Part, frozen=True):
    """A fitted regressor of one task.

    Attributes
    ----------
    convert : gives the regressor as a general part, if it is of a kind that has one.
    feature_names : for a user's pipeline, which may pick its features by name.
    """

    regressor: Any
    convert: Callable[[Any], Part] | None = None
    feature_names: Any = None

    @property
    def n_tasks(self) -> int:
        return 1

    def predict(self, X: Floats) -> Floats:
        if len(X) == 0:
            return np.empty((0, 1))
        rows = X if self.feature_names is None else pd.DataFrame(X, columns=self.feature_names)
        return np.reshape(np.asarray(self.regressor.predict(rows)), (len(X), 1))

    def frozen(self) -> Part:
        if self.convert is None:
            raise NotStorableError(f"{type(self.regressor).__name__} cannot be stored as arrays.")
        return self.convert(self.regressor)


def from_svr(svr: Any) -> Part:
    return KernelExpansion.gaussian(
        svr.gamma, svr.support_vectors_, svr.dual_coef_.T, svr.intercept_
    )


def from_perceptron(network: Any) -> Part:
    return Network(list(map(Linear, network.coefs_, network.intercepts_)))


def from_forest(forest: Any) -> Part:
    return from_trees([each.tree_ for each in forest.estimators_], 1 / len(forest.estimators_))


def from_boosting(boosting: Any) -> Part:
    trees = [each.tree_ for each in boosting.estimators_.ravel()]
    return from_trees(trees, boosting.learning_rate, boosting.init_.constant_.item())


def from_trees(
    trees: list[Any], weight: float, intercept: float = 0.0, dtype: Any = np.float64
) -> Trees:
    """From the `tree_` of each decision tree, with values of this `dtype`."""
    left, right, features, exact, values = (
        np.concatenate([getattr(tree, name).ravel() for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    # These trees read features in float32, so a threshold that is rounded down splits them alike.
    thresholds = exact.astype(np.float32)
    thresholds = np.where(thresholds > exact, np.nextafter(thresholds, -np.inf), thresholds)
    nodes = _linked([tree.node_count for tree in trees], left, right, features, left < 0)
    depth = max(tree.max_depth for tree in trees)
    return Trees(*nodes, thresholds, values.astype(dtype), depth, weight, intercept)


def from_histogram_boosting(boosting: Any) -> Part:
    """scikit-learn has no public view of these trees, so a test holds this to its predictions."""
    trees = [predictor.nodes for (predictor,) in boosting._predictors]
    table = np.concatenate(trees)
    left, right, features, is_leaf = (
        table[name].astype(np.intp) for name in ("left", "right", "feature_idx", "is_leaf")
    )
    nodes = _linked(list(map(len, trees)), left, right, features, is_leaf > 0)
    thresholds, values = table["num_threshold"].copy(), table["value"].copy()
    intercept = boosting._baseline_prediction.item()
    return Trees(*nodes, thresholds, values, int(table["depth"].max()), 1.0, intercept)


def _linked(
    sizes: list[int], left: Floats, right: Floats, features: Floats, is_leaf: Floats
) -> tuple[Floats, Floats, Floats]:
    """The roots, children and features of `Trees`, from children that count within each tree."""
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
    children[is_leaf] = np.flatnonzero(is_leaf)[:, None]
    return roots, children.ravel().astype(np.int32), np.where(is_leaf, 0, features).astype(np.int32)
