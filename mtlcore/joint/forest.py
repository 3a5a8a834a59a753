"""Extra trees that predict every row from trees that did not see it, kept as plain arrays.

scikit-learn grows them. Its forests cannot leave out whole groups, and its trees, once read from
a file, follow their indices unchecked.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from mtlcore.base.chunks import row_chunks
from mtlcore.data.arrays import Floats, Indices, Mask
from mtlcore.data.labels import RowRule
from mtlcore.joint.rows import Table

# Each round of trees leaves every row out once.
_ROUND = 4
_TREES = (24, 100)
_FEATURES_A_SPLIT = (30, 100)
# Work counts the values that splits look at.
_WORK_A_LABEL = 12_000
_MOST_WORK = 2e9
_LEAVES = 1500


class Size(NamedTuple):
    """How much forest a task can afford."""

    n_trees: int
    n_rows: int
    n_features: int

    @classmethod
    def of(cls, n_labels: int, n_features: int, n_tasks: int) -> "Size":
        work = min(_WORK_A_LABEL * max(n_labels, 300), _MOST_WORK / n_tasks)
        n_features = min(n_features, int(np.clip(n_features // 3, *_FEATURES_A_SPLIT)))
        a_row = np.log2(n_labels + 1) * n_features
        n_trees = int(np.clip(work / (a_row * n_labels), *_TREES)) // _ROUND * _ROUND
        return cls(n_trees, max(int(work / (a_row * n_trees)), 500), n_features)


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees. A leaf's two children are itself."""

    roots: Indices
    children: Indices
    features: Indices
    thresholds: NDArray[np.float32]
    values: NDArray[np.float32]
    depth: int

    @classmethod
    def of(cls, trees: list[Any]) -> "Forest":
        roots = np.cumsum([0, *(tree.node_count for tree in trees)])
        left, right, features, thresholds, values = (
            np.concatenate([getattr(tree, name).ravel() for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        children = np.column_stack([left, right]) + np.repeat(roots[:-1], np.diff(roots))[:, None]
        children[left < 0] = np.flatnonzero(left < 0)[:, None]
        return cls(
            roots[:-1], children.ravel().astype(np.int32), np.maximum(features, 0).astype(np.int32),
            thresholds.astype(np.float32), values.astype(np.float32),
            max(tree.max_depth for tree in trees),
        )  # fmt: skip

    def predict(self, X: Floats) -> Floats:
        predicted = np.empty(len(X))
        children, features = self.children.astype(np.intp), self.features.astype(np.intp)
        for rows in row_chunks(len(X), len(self.roots), cells=2**15):
            flat = _single(X[rows]).ravel()
            starts = np.arange(0, len(flat), X.shape[1])
            nodes = np.repeat(self.roots[:, None], len(starts), axis=1)
            for _ in range(min(self.depth, len(features))):
                goes_right = flat.take(features.take(nodes) + starts) > self.thresholds.take(nodes)
                nodes = children.take(2 * nodes + goes_right)
            predicted[rows] = self.values.take(nodes).mean(axis=0, dtype=np.float64)
        return predicted


def grow(
    X: Floats, table: Table, task: int, size: Size, rng: np.random.Generator
) -> tuple[Forest, Floats]:
    """A forest for a task, and its held-out predictions. X has the task's labelled rows."""
    has_label = ~np.isnan(table.Y[:, task])
    X32, y, rule = _single(X), table.Y[has_label, task], table.rule
    is_grouped = rule is not None and not rule.forward
    units = np.arange(len(y))
    if rule is not None and is_grouped:
        units = np.unique(rule.keys[has_label], return_inverse=True)[1]
        units = units if units.any() else np.arange(len(y))
    bags = [
        np.isin(np.arange(len(y)), train, kind="table")
        for _ in range(size.n_trees // _ROUND)
        for train, _ in RowRule(rng.random(units.max() + 1)[units]).splits(_ROUND)
    ]
    trees, held_out = _bagged(X32, y, bags or [np.ones(len(y), dtype=bool)], size, rng)
    if rule is not None and rule.forward:
        for train, later in table.folds:
            past, future = (np.isin(np.flatnonzero(has_label), rows) for rows in (train, later))
            if past.any():
                bags = [past] * (size.n_trees // _ROUND)
                held_out[future] = _bagged(X32, y, bags, size, rng)[1][future]
    return Forest.of(trees), held_out


def _bagged(
    X: NDArray[np.float32], y: Floats, bags: list[Mask], size: Size, rng: np.random.Generator
) -> tuple[list[Any], Floats]:
    trees, (sums, counts) = [], np.zeros((2, len(y)))
    state = np.random.RandomState(rng.integers(2**32))
    with config_context(skip_parameter_validation=True):
        for bag in bags:
            rows = np.flatnonzero(bag)
            if len(rows) > size.n_rows:
                rows = rng.choice(rows, size.n_rows, replace=False)
            tree = ExtraTreeRegressor(
                max_features=size.n_features,
                min_samples_split=max(2, 2 * len(rows) // _LEAVES),
                random_state=state,
            )
            trees.append(tree.fit(X[rows], y[rows], check_input=False).tree_)
            sums[~bag] += trees[-1].predict(X[~bag]).ravel()
            counts += ~bag
    return trees, sums / np.maximum(counts, 1)


def _single(X: Floats) -> NDArray[np.float32]:
    return np.clip(X, -1e30, 1e30).astype(np.float32, order="C")
