"""Generated tasks with planted clusters and feature blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError
from mtlcore.base.limits import MOST_FEATURES, MOST_TASKS
from mtlcore.data.building import build_dataset
from mtlcore.data.dataset import Dataset
from mtlcore.data.roles import Roles

Link = Literal["linear", "nonlinear"]

# A cluster's tasks take these in turn. The square is dependent on the rest but uncorrelated.
_LINKS: tuple[Callable[[Floats], Floats], ...] = (
    lambda z: z,
    np.square,
    lambda z: np.tanh(2 * z),
    lambda z: np.sin(1.5 * z),
)


@dataclass(frozen=True, eq=False)
class Truth:
    """What `make_tasks` planted.

    Attributes
    ----------
    clusters : ndarray of shape (n_tasks,)
        Each task's cluster, from 0. Every outlier task has a number of its own.
    outliers : ndarray of shape (n_outliers,)
        The positions of the tasks that belong to no cluster.
    feature_blocks : ndarray of shape (n_features,)
        The cluster whose tasks rely on each feature.
    weights : ndarray of shape (n_features, n_tasks)
        The true weights W, with columns of length one.
    signal : ndarray of shape (n_rows, n_tasks)
        The labels before noise.

    Examples
    --------
    >>> import mtlcore
    >>> _, truth = mtlcore.make_tasks(n_tasks=5, n_clusters=2, n_outliers=1, n_features=4)
    >>> truth.clusters.tolist(), truth.outliers.tolist(), truth.feature_blocks.tolist()
    ([0, 0, 1, 1, 2], [4], [0, 0, 1, 1])
    """

    clusters: Indices
    outliers: Indices
    feature_blocks: Indices
    weights: Floats
    signal: Floats

    def of_tasks(self, tasks: Sequence[int]) -> "Truth":
        """Keep the truth about some of the tasks.

        Parameters
        ----------
        tasks : sequence of int
            The positions of the tasks to keep.

        Returns
        -------
        `Truth`
            With those tasks, in that order. Clusters keep their numbers.

        Examples
        --------
        >>> import mtlcore
        >>> _, truth = mtlcore.make_tasks(n_tasks=6, n_clusters=3)
        >>> truth.of_tasks([0, 1, 5]).clusters.tolist()
        [0, 0, 2]
        """
        kept = list(tasks)
        outliers = np.flatnonzero(np.isin(kept, self.outliers))
        return Truth(
            self.clusters[kept],
            outliers,
            self.feature_blocks,
            self.weights[:, kept],
            self.signal[:, kept],
        )

    @property
    def task_covariance(self) -> Floats:
        """How the tasks' true weights vary together.

        Returns
        -------
        ndarray of shape (n_tasks, n_tasks)
            WᵀW over the number of features.

        Examples
        --------
        >>> import mtlcore
        >>> _, truth = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, relatedness=1)
        >>> truth.task_covariance[0].round(2).tolist()
        [0.25, 0.25, 0.0, 0.0]
        """
        return self.weights.T @ self.weights / self.weights.shape[0]

    @property
    def feature_covariance(self) -> Floats:
        """How the features' true weights vary together.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            WWᵀ over the number of tasks.

        Examples
        --------
        >>> import mtlcore
        >>> _, truth = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, relatedness=1)
        >>> (truth.feature_covariance[0] > 0).tolist()
        [True, True, False, False]
        """
        return self.weights @ self.weights.T / self.weights.shape[1]


def make_tasks(
    *,
    n_tasks: int = 12,
    n_clusters: int = 3,
    n_outliers: int = 0,
    n_features: int = 15,
    labels_per_task: int | None = 40,
    noise: float = 0.5,
    link: Link = "linear",
    relatedness: float = 0.95,
    n_rows: int = 1000,
    random_state: int | None = 0,
) -> tuple[Dataset, Truth]:
    """Generate tasks in clusters, each cluster relying on its own block of features.

    Parameters
    ----------
    n_tasks : int, default=12
        The number of tasks, the outliers included. They are named t1, t2 and so on.
    n_clusters : int, default=3
        The number of clusters, which are about equal in size.
    n_outliers : int, default=0
        The number of tasks that are related to no other. They come last.
    n_features : int, default=15
        The number of features, which are independent and standard normal. They are named x1, x2 and
        so on.
    labels_per_task : int or None, default=40
        The training labels that a split shows by default, or None for all. The data set itself
        keeps every label, so that there is plenty to score on.
    noise : float, default=0.5
        The noise's standard deviation. The signal's is 1.
    link : {"linear", "nonlinear"}, default="linear"
        "nonlinear" passes a cluster's tasks through different curves.
    relatedness : float, default=0.95
        The share of a task's weights that comes from its cluster, from 0 to 1.
    n_rows : int, default=1000
        The number of rows.
    random_state : int or None, default=0
        The seed.

    Returns
    -------
    dataset : `Dataset`
        Its `X` has shape (n_rows, n_features), and its `Y` (n_rows, n_tasks), with no gaps.
    truth : `Truth`
        What was planted.

    Raises
    ------
    DataError
        If a value is out of range, or the clusters and outliers outnumber the tasks or the
        features.

    Examples
    --------
    >>> import mtlcore
    >>> data, truth = mtlcore.make_tasks(n_tasks=6, n_clusters=2, n_rows=200)
    >>> data.X.shape, data.Y.shape
    ((200, 15), (200, 6))
    >>> truth.clusters.tolist()
    [0, 0, 0, 1, 1, 1]
    """
    _check_sizes(n_tasks, n_clusters, n_outliers, n_features)
    if link not in ("linear", "nonlinear") or not 0 <= relatedness <= 1 or noise < 0:
        raise DataError(
            "Use link='linear' or 'nonlinear', a relatedness from 0 to 1 and a noise of 0 or more."
        )
    rng = np.random.default_rng(random_state)
    n_members = n_tasks - n_outliers
    members = np.arange(n_members) * n_clusters // n_members
    blocks = np.arange(n_features) * n_clusters // n_features
    weights = _plant_weights(rng, members, blocks, n_outliers, relatedness)

    X = rng.standard_normal((n_rows, n_features))
    signal = X @ weights
    if link == "nonlinear":
        for task, cluster in enumerate(members):
            place_in_cluster = task - np.searchsorted(members, cluster)
            curved = _LINKS[place_in_cluster % len(_LINKS)](signal[:, task])
            signal[:, task] = (curved - curved.mean()) / curved.std()
    Y = signal + noise * rng.standard_normal(signal.shape)

    roles = Roles(
        targets=tuple(f"t{task + 1}" for task in range(n_tasks)),
        features=tuple(f"x{feature + 1}" for feature in range(n_features)),
        plain=True,  # The truth is known in these units.
    )
    table = pd.DataFrame(np.hstack([X, Y]), columns=[*roles.features, *roles.targets])
    clusters = np.concatenate([members, n_clusters + np.arange(n_outliers)])
    truth = Truth(clusters, np.arange(n_members, n_tasks), blocks, weights, signal)
    return build_dataset("generated", table, roles, labels_per_task), truth


def _check_sizes(n_tasks: int, n_clusters: int, n_outliers: int, n_features: int) -> None:
    if n_tasks > MOST_TASKS or n_features > MOST_FEATURES:
        raise DataError(f"Ask for at most {MOST_TASKS} tasks and {MOST_FEATURES:,} features.")
    if n_clusters < 1 or n_outliers < 0:
        raise DataError("Ask for at least one cluster, and zero or more outlier tasks.")
    for count, noun in ((n_tasks, "tasks"), (n_features, "features")):
        if count < n_clusters + n_outliers:
            raise DataError(
                f"{n_clusters} clusters and {n_outliers} outlier tasks need at least "
                f"{n_clusters + n_outliers} {noun}, not {count}. "
                f"Add {noun}, or ask for fewer clusters or outliers."
            )


def _plant_weights(
    rng: np.random.Generator, members: Indices, blocks: Indices, n_outliers: int, relatedness: float
) -> Floats:
    n_features, n_clusters = len(blocks), members.max() + 1
    in_block = blocks[:, None] == np.arange(n_clusters)
    centres = _unit_columns(in_block * rng.uniform(0.5, 1.5, (n_features, 1)))
    own = _unit_columns(rng.standard_normal((n_features, len(members))))
    clustered = np.sqrt(relatedness) * centres[:, members] + np.sqrt(1 - relatedness) * own
    # Orthogonal to every centre and to each other, so that outliers are unrelated by design.
    basis, _ = np.linalg.qr(np.hstack([centres, rng.standard_normal((n_features, n_outliers))]))
    return _unit_columns(np.hstack([clustered, basis[:, n_clusters:]]))


def _unit_columns(matrix: Floats) -> Floats:
    return matrix / np.linalg.norm(matrix, axis=0)
