"""The Laplacian of the graph of tasks: its eigenmap, its eigengap and its spectral clusters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from sklearn.cluster import KMeans

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError, check_count, check_number, count


def as_strengths(similarity: ArrayLike) -> Floats:
    """Checked, symmetric and without signs."""
    matrix = np.asarray(similarity, dtype=float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise DataError(f"A similarity must be tasks × tasks, not of shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        raise DataError("The similarity holds NaN or infinity. Put 0 where it is unknown.")
    return (np.abs(matrix) + np.abs(matrix.T)) / 2


def affinity(similarity: ArrayLike, regularisation: float = 0.0) -> Floats:
    """The graph's edge weights, |similarity|³ with the diagonal kept.

    Most pairs of tasks are somewhat similar; without the cube those weak edges together
    outweigh the few strong ones. But the cube leaves some tasks almost without edges, so the
    regularised graph takes the square root instead, has no loops, and adds to every edge.
    """
    strength = as_strengths(similarity)
    if regularisation:
        weights = np.sqrt(strength - np.diag(np.diag(strength)))
        return weights + (regularisation * weights.mean() or 1)
    weights = (strength / (strength.max() or 1)) ** 3
    # A task with no edge at all gets a loop, and so becomes a piece of its own.
    return weights + np.diag(weights.sum(axis=1) == 0)


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The eigenvalues, ascending, and eigenvectors of L = I − D^-½ A D^-½."""

    eigenvalues: Floats
    vectors: Floats
    degrees: Floats

    @classmethod
    def of(cls, similarity: ArrayLike, regularisation: float = 0.0) -> "Spectrum":
        weights = affinity(similarity, regularisation)
        degrees = weights.sum(axis=1)
        root = np.sqrt(degrees)
        laplacian = np.eye(len(root)) - weights / np.outer(root, root)
        # A graph in pieces has many zero eigenvalues. Moving the trivial vector's to −1 keeps
        # it first, and the vectors that tell the pieces apart orthogonal to it.
        trivial = root / np.linalg.norm(root)
        eigenvalues, vectors = np.linalg.eigh(laplacian - np.outer(trivial, trivial))
        largest_entries = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(root))]
        return cls(np.maximum(eigenvalues, 0), vectors * np.sign(largest_entries), degrees)


def embed_tasks(
    similarity: ArrayLike, n_components: int = 2, *, regularisation: float = 1.0
) -> Floats:
    """Place tasks so that similar ones are close, by the Laplacian eigenmap.

    The map is that of [1]_. The dashboard's map, `map_tasks`, starts from it.

    Parameters
    ----------
    similarity : array-like of shape (n_tasks, n_tasks)
        Such as `FSICRefiner.fsic_` or `FETR.task_similarity_`. Signs are ignored.
    n_components : int, default=2
        The number of axes.
    regularisation : float, default=1.0
        The graph's edges are the roots of the absolute similarities, each raised by this multiple
        of their mean, so that a task with hardly any edge cannot take an axis for itself. With 0
        the graph is that of `cluster_tasks`.

    Returns
    -------
    ndarray of shape (n_tasks, n_components)
        Each axis has a mean square of 1. T tasks span T − 1 axes, and any further ones are zero.

    Raises
    ------
    DataError
        If the similarity is not square and finite.

    See Also
    --------
    map_tasks : Also push unrelated tasks apart.
    cluster_tasks : Group the tasks.
    mtlcore.plots.embedding_figure : Draw the result.

    References
    ----------
    .. [1] M. Belkin and P. Niyogi, "Laplacian eigenmaps for dimensionality reduction and data
       representation", Neural Computation 15(6), 2003.

    Examples
    --------
    >>> import mtlcore
    >>> similarity = [[1, 0.9, 0.2], [0.9, 1, 0.2], [0.2, 0.2, 1]]
    >>> first, second, third = mtlcore.embed_tasks(similarity, n_components=1)[:, 0].tolist()
    >>> abs(first - second) < abs(first - third)
    True
    """
    check_count("n_components", n_components)
    check_number("regularisation", regularisation)
    spectrum = Spectrum.of(similarity, regularisation)
    axes = spectrum.vectors[:, 1 : n_components + 1] / np.sqrt(spectrum.degrees)[:, None]
    axes /= np.sqrt(np.mean(axes**2, axis=0))
    return np.pad(axes, [(0, 0), (0, n_components - axes.shape[1])])


# An eigenvalue below this belongs to a piece of the graph that is all but cut off.
_CUT_OFF = 0.02


def cluster_tasks(similarity: ArrayLike, n_clusters: int | None = None) -> Indices:
    """Group tasks by spectral clustering of their similarity.

    The graph's edges are the cubes of the absolute similarities. As in [1]_, k-means runs on the
    rows of the Laplacian's first eigenvectors, scaled to length one. It does not check that the
    clusters are real.

    Parameters
    ----------
    similarity : array-like of shape (n_tasks, n_tasks)
        Such as `FSICRefiner.fsic_` or `FETR.task_similarity_`. Signs are ignored.
    n_clusters : int, optional
        By default, the largest gap in the Laplacian's eigenvalues sets the number.

    Returns
    -------
    ndarray of shape (n_tasks,)
        Each task's cluster, numbered from 0 in order of first appearance.

    Raises
    ------
    DataError
        If the similarity is not square and finite, or there are fewer tasks than clusters.

    See Also
    --------
    embed_tasks : Place the tasks in a plane.
    StudyRun.clusters : The dashboard's clusters, from a tree and checked by resampling.

    References
    ----------
    .. [1] A. Y. Ng, M. I. Jordan and Y. Weiss, "On spectral clustering: Analysis and an algorithm",
       NIPS 14.

    Examples
    --------
    >>> import mtlcore
    >>> data, truth = mtlcore.make_tasks(n_tasks=6, n_clusters=3)
    >>> mtlcore.cluster_tasks(mtlcore.fsic_matrix(data.Y)).tolist()
    [0, 0, 1, 1, 2, 2]
    >>> truth.clusters.tolist()
    [0, 0, 1, 1, 2, 2]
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
    return in_order_of_appearance(KMeans(n_clusters, n_init=10, random_state=0).fit_predict(points))


def in_order_of_appearance(labels: Indices) -> Indices:
    _, first_members, clusters = np.unique(labels, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_members))[clusters]


def count_by_eigengap(eigenvalues: Floats) -> int:
    """The k with the largest gap after the k-th eigenvalue.

    k goes up to half the tasks, or further if the graph has more pieces than that.
    """
    most = max(len(eigenvalues) // 2, int((eigenvalues < _CUT_OFF).sum()))
    return int(np.diff(np.append(eigenvalues, 1))[:most].argmax()) + 1
