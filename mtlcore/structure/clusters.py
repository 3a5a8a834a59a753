"""Spectral clustering of tasks."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans

from mtlcore.base.parameters import check_count
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.errors import DataError, count
from mtlcore.structure.laplacian import Spectrum

# An eigenvalue below this belongs to a piece of the graph that is all but cut off.
_CUT_OFF = 0.02


def cluster_tasks(similarity: ArrayLike, n_clusters: int | None = None) -> Indices:
    """Each task's cluster, numbered from 0 in order of first appearance.

    With `n_clusters=None`, the largest gap in the Laplacian's eigenvalues sets the number.
    """
    spectrum = Spectrum.of(similarity)
    n_tasks = len(spectrum.eigenvalues)
    if n_clusters is None:
        n_clusters = count_by_eigengap(spectrum.eigenvalues)
    check_count("n_clusters", n_clusters)
    if n_clusters > n_tasks:
        raise DataError(
            f"{count(n_tasks, 'task')} cannot form {n_clusters} clusters. Ask for fewer."
        )
    points = spectrum.vectors[:, :n_clusters]
    points = points / np.linalg.norm(points, axis=1, keepdims=True)
    found = KMeans(n_clusters, n_init=10, random_state=0).fit_predict(points)
    _, first_members, clusters = np.unique(found, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_members))[clusters]


def count_by_eigengap(eigenvalues: Floats) -> int:
    """The k with the largest gap after the k-th eigenvalue.

    k goes up to half the tasks, or further if the graph has more pieces than that.
    """
    most = max(len(eigenvalues) // 2, int((eigenvalues < _CUT_OFF).sum()))
    return int(np.diff(np.append(eigenvalues, 1))[:most].argmax()) + 1
