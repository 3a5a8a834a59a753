"""The few general parts that fitted models are made of. Each maps rows to tasks' predictions.

A model file holds parts as they are declared here, so their tags, fields and formulas are a file
format: add new ones, or fields with defaults, and change none. Nothing checks that a part's arrays
fit together. One that is damaged raises IndexError, ValueError or TypeError when it predicts.
"""

from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec
import numpy as np
from scipy.special import expit

from mtlcore.base.arrays import Floats, Indices, row_chunks
from mtlcore.base.kernels import gaussian_kernel, matern_kernel
from mtlcore.base.labels import Scaling


class NotStorableError(TypeError):
    """A model holds an object that cannot be written as arrays."""


class Part(msgspec.Struct, frozen=True, eq=False, tag_field="part"):
    """A subclass has a tag, `n_tasks` and `predict`."""

    @property
    def n_tasks(self) -> int:
        raise NotImplementedError

    def predict(self, X: Floats) -> Floats:
        """Every task on every row: (rows, tasks)."""
        raise NotImplementedError

    def predict_for(self, X: Floats, tasks: Indices) -> Floats:
        """Each row's own task, where −1 is an unseen one."""
        own = np.empty(len(X))
        for rows in row_chunks(len(X), self.n_tasks):
            own[rows] = self._own(X[rows], np.maximum(tasks[rows], 0))
            if (unseen := tasks[rows] < 0).any():
                own[rows][unseen] = self._unseen(X[rows][unseen])
        return own

    def frozen(self) -> "Part":
        """The same model with only what a file may hold. It may raise `NotStorableError`."""
        return type(self)(*map(_frozen, msgspec.structs.astuple(self)))

    def _own(self, X: Floats, tasks: Indices) -> Floats:
        return self.predict(X)[np.arange(len(X)), tasks]

    def _unseen(self, X: Floats) -> Floats:
        return self.predict(X).mean(axis=1)


def _frozen(field: Any) -> Any:
    if isinstance(field, list):
        return [_frozen(each) for each in field]
    return field.frozen() if isinstance(field, Part) else field


class Identity(Part, frozen=True, tag="identity"):
    """The features are themselves the predictions, one for each task."""

    width: int

    @property
    def n_tasks(self) -> int:
        return self.width

    def predict(self, X: Floats) -> Floats:
        return X.copy()


class Linear(Part, frozen=True, tag="linear"):
    """X · weights + intercepts, where `weights` is features × tasks.

    `pooled` predicts an unseen task, in place of the tasks' mean.
    """

    weights: Floats
    intercepts: Floats
    pooled: "Linear | None" = None

    @classmethod
    def constant(cls, value: float, n_features: int) -> Self:
        return cls(np.zeros((n_features, 1)), np.array([value]))

    @property
    def n_tasks(self) -> int:
        return len(self.intercepts)

    def predict(self, X: Floats) -> Floats:
        return X @ self.weights + self.intercepts

    def _own(self, X: Floats, tasks: Indices) -> Floats:
        return np.einsum("ij,ij->i", X, self.weights.T[tasks]) + self.intercepts[tasks]

    def _unseen(self, X: Floats) -> Floats:
        return (self.pooled or self).predict(X).mean(axis=1)


class Logistic(Part, frozen=True, tag="logistic"):
    """The place between each task's values of no and yes that its log-odds give."""

    odds: "InnerPart"
    no: Floats
    yes: Floats

    @property
    def n_tasks(self) -> int:
        return len(self.no)

    def predict(self, X: Floats) -> Floats:
        return self.no + (self.yes - self.no) * expit(self.odds.predict(X))

    def _own(self, X: Floats, tasks: Indices) -> Floats:
        return self.no[tasks] + (self.yes - self.no)[tasks] * expit(self.odds._own(X, tasks))


class KernelExpansion(Part, frozen=True, tag="kernel"):
    """k(X / lengths, centres / lengths) · weights + intercepts.

    The Gaussian k is exp(−d² / 2) at the distance d, and the Matérn one has ν = 5/2. `lengths` has
    one entry for each feature, or one for all. `weights` is centres × tasks.
    """

    kernel: Literal["gaussian", "matern"]
    lengths: Floats
    centres: Floats
    weights: Floats
    intercepts: Floats

    @classmethod
    def gaussian(cls, gamma: float, centres: Floats, weights: Floats, intercepts: Floats) -> Self:
        """With the kernel exp(−γ‖x − centre‖²)."""
        return cls("gaussian", np.sqrt([0.5 / gamma]), centres, weights, intercepts)

    @property
    def n_tasks(self) -> int:
        return len(self.intercepts)

    def predict(self, X: Floats) -> Floats:
        kernel = gaussian_kernel if self.kernel == "gaussian" else matern_kernel
        centres, predictions = self.centres / self.lengths, np.empty((len(X), self.n_tasks))
        for rows in row_chunks(len(X), len(centres), cells=2**18):
            predictions[rows] = kernel(X[rows] / self.lengths, centres) @ self.weights
        return predictions + self.intercepts

    def frozen(self) -> Part:
        order = np.lexsort(self.centres.T)  # The training rows' order would tell whose they are.
        return msgspec.structs.replace(
            self, centres=self.centres[order], weights=self.weights[order]
        )


# No forest has more than 100 trees, and no boosted tree is deeper than that.
_MOST_STEPS_A_NODE = 100


class Trees(Part, frozen=True, tag="trees"):
    """One task: intercept + weight × the sum of the values of the leaves that a row reaches.

    Attributes
    ----------
    roots : each tree's first node. The other arrays have the nodes of all trees.
    children : each node's left child and then its right. A leaf's are itself.
    features, thresholds : a row goes right if its feature, at the thresholds' precision, is above.
    depth : that of the deepest tree.
    """

    roots: Indices
    children: Indices
    features: Indices
    thresholds: Floats
    values: Floats
    depth: int
    weight: float
    intercept: float

    @property
    def n_tasks(self) -> int:
        return 1

    def predict(self, X: Floats) -> Floats:
        if not 0 <= self.depth * self.roots.size <= _MOST_STEPS_A_NODE * self.features.size:
            raise ValueError("The trees are deeper than their nodes allow.")
        sums, depth = np.empty((len(X), 1)), min(self.depth, self.features.size)
        children, features = self.children.astype(np.intp), self.features.astype(np.intp)
        for rows in row_chunks(len(X), len(self.roots), cells=2**15):
            flat = at_precision(X[rows], self.thresholds.dtype).ravel()
            starts = np.arange(0, len(flat), X.shape[1])
            nodes = np.repeat(self.roots.reshape(-1, 1), len(starts), axis=1)
            for _ in range(depth):
                goes_right = flat.take(features.take(nodes) + starts) > self.thresholds.take(nodes)
                nodes = children.take(2 * nodes + goes_right)
            sums[rows, 0] = self.values.take(nodes).sum(axis=0, dtype=np.float64)
        return self.intercept + self.weight * sums


def at_precision(X: Floats, dtype: Any) -> Floats:
    """X as trees read it, where no value overflows."""
    return np.clip(X, -1e30, 1e30).astype(dtype, order="C")


class Network(Part, frozen=True, tag="network"):
    """Linear layers, with max(0, ·) between them."""

    layers: list[Linear]

    @property
    def n_tasks(self) -> int:
        return self.layers[-1].n_tasks

    def predict(self, X: Floats) -> Floats:
        predictions = np.empty((len(X), self.n_tasks))
        for rows in row_chunks(len(X), max(layer.n_tasks for layer in self.layers)):
            units = X[rows]
            for layer in self.layers[:-1]:
                units = np.maximum(layer.predict(units), 0)
            predictions[rows] = self.layers[-1].predict(units)
        return predictions


class Standardised(Part, frozen=True, tag="standardised"):
    """A part from z-scored features to z-scored targets, in the data's units."""

    features: Scaling
    inner: "InnerPart"
    targets: Scaling

    @property
    def n_tasks(self) -> int:
        return len(self.targets.mean)

    def predict(self, X: Floats) -> Floats:
        return self.targets.invert(self.inner.predict(self.features.apply(X)))

    def _own(self, X: Floats, tasks: Indices) -> Floats:
        scores = self.inner._own(self.features.apply(X), tasks)
        return scores * self.targets.scale[tasks] + self.targets.mean[tasks]


class Sum(Part, frozen=True, tag="sum"):
    """A weighted sum of parts with the same tasks."""

    parts: list["InnerPart"]
    weights: Floats

    @classmethod
    def mean(cls, parts: list[Part]) -> Part:
        return parts[0] if len(parts) == 1 else cls(parts, np.full(len(parts), 1 / len(parts)))

    @property
    def n_tasks(self) -> int:
        return self.parts[0].n_tasks

    def predict(self, X: Floats) -> Floats:
        total = np.zeros((len(X), self.n_tasks))
        for part, weight in zip(self.parts, self.weights, strict=True):
            total += weight * part.predict(X)
        return total


class ByTask(Part, frozen=True, tag="by task"):
    """Task t is the output `columns[t]` of the part `owners[t]`."""

    parts: list["InnerPart"]
    owners: Indices
    columns: Indices

    @classmethod
    def one_each(cls, parts: list[Part]) -> Self:
        return cls(parts, np.arange(len(parts)), np.zeros(len(parts), dtype=np.intp))

    @property
    def n_tasks(self) -> int:
        return len(self.owners)

    def predict(self, X: Floats) -> Floats:
        predictions = np.full((len(X), self.n_tasks), np.nan)
        for owner, part in enumerate(self.parts):
            if (tasks := self.owners == owner).any():
                predictions[:, tasks] = part.predict(X)[:, self.columns[tasks]]
        return predictions

    def _own(self, X: Floats, tasks: Indices) -> Floats:
        predictions, owners = np.empty(len(X)), self.owners[tasks]
        for owner in np.unique(owners):
            rows = owners == owner
            predictions[rows] = self.parts[owner]._own(X[rows], self.columns[tasks[rows]])
        return predictions


class Chain(Part, frozen=True, tag="chain"):
    """The second part takes the first one's predictions as its features."""

    first: "InnerPart"
    second: "InnerPart"

    @property
    def n_tasks(self) -> int:
        return self.second.n_tasks

    def predict(self, X: Floats) -> Floats:
        return self.second.predict(self.first.predict(X))


# In memory a part may hold any other. From a file, msgspec builds only these.
if TYPE_CHECKING:
    InnerPart = Part
else:
    InnerPart = (
        Identity | Linear | Logistic | KernelExpansion | Trees | Network
        | Standardised | Sum | ByTask | Chain
    )  # fmt: skip
