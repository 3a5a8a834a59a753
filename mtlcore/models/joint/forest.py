"""Extra trees that predict every row from trees that did not see it.

scikit-learn grows them one by one, since its forests cannot leave out whole groups.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from mtlcore.base.arrays import Floats, Mask
from mtlcore.base.parts import Trees, at_precision
from mtlcore.models.joint.training_rows import TrainingTable
from mtlcore.models.sklearn_parts import from_trees

_TREES = (24, 48)
_FEWEST_FEATURES = 100
_FEWEST_ROWS = 500
_MOST_LEAVES = 1500
# Work counts the values that splits look at. A split's own cost is that of some 20 more.
_SPLIT = 20
_LEAST_WORK, _WORK_A_LABEL, _MOST_WORK = 2e7, 1500, 2e9


class Size(NamedTuple):
    """How much forest a task can afford: first fewer trees, then fewer features, then rows."""

    n_trees: int
    n_rows: int
    n_features: int

    @classmethod
    def of(cls, n_labels: int, n_features: int, n_tasks: int) -> "Size":
        work = min(_LEAST_WORK + _WORK_A_LABEL * n_labels, _MOST_WORK / n_tasks)
        work /= np.log2(n_labels + 1)
        n_trees = int(np.clip(work / n_labels / (n_features + _SPLIT), *_TREES)) // 8 * 8
        n_features = min(n_features, max(int(work / n_labels / n_trees), _FEWEST_FEATURES))
        n_rows = max(int(work / n_trees / (n_features + _SPLIT)), _FEWEST_ROWS)
        return cls(n_trees, n_rows, n_features)

    @property
    def n_folds(self) -> int:
        """Each tree leaves out one fold. Few trees need large folds, for enough held-out votes."""
        return 8 if self.n_trees >= 40 else 4


class Grown(NamedTuple):
    """A forest, and its held-out predictions.

    Fewer trees make those than the forest has, which adds `excess` to their mean squared error.
    """

    forest: Trees
    held_out: Floats
    excess: float


def grow(
    X: Floats, table: TrainingTable, task: int, n_tasks: int, rng: np.random.Generator
) -> Grown:
    """A forest for one of `n_tasks` that divide a budget. X has the task's labelled rows."""
    has_label = ~np.isnan(table.Y[:, task])
    X32, y, splitter = at_precision(X, np.float32), table.Y[has_label, task], table.splitter
    size, units = Size.of(len(y), X.shape[1], n_tasks), np.arange(len(y))
    if splitter is not None and not splitter.forward and np.ptp(splitter.keys[has_label]) > 0:
        units = np.unique(splitter.keys[has_label], return_inverse=True)[1]
    n_rounds = size.n_trees // size.n_folds
    folds = (rng.permutation(units.max() + 1)[units] % size.n_folds for _ in range(n_rounds))
    bags = [each != fold for each in folds for fold in range(size.n_folds)]
    trees, held_out, noise = _bagged(X32, y, [bag for bag in bags if bag.any()], size, rng)
    if splitter is not None and splitter.forward:
        for train, later in table.folds:
            past, future = (np.isin(np.flatnonzero(has_label), rows) for rows in (train, later))
            if past.any():
                held_out[future] = _bagged(X32, y, [past] * n_rounds, size, rng)[1][future]
    forest = from_trees(trees, 1 / len(trees), dtype=np.float32)
    return Grown(forest, held_out, noise * (1 / n_rounds - 1 / size.n_trees))


def _bagged(
    X: NDArray[np.float32], y: Floats, bags: list[Mask], size: Size, rng: np.random.Generator
) -> tuple[list[Any], Floats, float]:
    """A tree for each bag, each row's mean over the trees that lack it, and their variance."""
    trees, (sums, squares, counts) = [], np.zeros((3, len(y)))
    state = np.random.RandomState(rng.integers(2**32))
    with config_context(skip_parameter_validation=True):
        for bag in bags:
            rows = np.flatnonzero(bag)
            if len(rows) > size.n_rows:
                rows = rng.choice(rows, size.n_rows, replace=False)
            tree = ExtraTreeRegressor(
                max_features=size.n_features,
                min_samples_split=max(2, 2 * len(rows) // _MOST_LEAVES),
                random_state=state,
            )
            trees.append(tree.fit(X[rows], y[rows], check_input=False).tree_)
            votes = trees[-1].predict(X[~bag]).ravel()
            sums[~bag] += votes
            squares[~bag] += votes**2
            counts += ~bag
    means = sums / np.maximum(counts, 1)
    return trees, means, float(np.mean((squares - sums * means) / np.maximum(counts - 1, 1)))
