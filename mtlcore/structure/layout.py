"""The map of the tasks: their Laplacian embedding, with unrelated tasks pushed apart."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import DataError
from mtlcore.structure.graph import as_strengths, embed_tasks
from mtlcore.structure.tree import Tree

_POWER = 1.5
# Added to each degree, so that a task whose ties are all weak is held by none of them.
_LOOSENESS = 0.02
# The pull between all tasks, which keeps the map within a radius of about 1.
_GRAVITY = 0.15
_SOFTENING = 1e-5
# From the eigenmap, and from an earlier map, which is much nearer.
_ITERATIONS = 80, 30


def map_tasks(
    similarity: ArrayLike, n_components: int = 2, *, start: ArrayLike | None = None
) -> Floats:
    """Place tasks as the dashboard does: similar ones close, and clusters apart.

    Two eigenvectors of the Laplacian can tell only a few clusters apart, and they can separate two
    tasks that are nearly the same. So this starts at `embed_tasks`, keeps the Laplacian's pull
    along the graph's edges, and adds a push between dissimilar tasks, as in [1]_.

    Parameters
    ----------
    similarity : array-like of shape (n_tasks, n_tasks)
        From 0 to 1, such as `FSICRefiner.fsic_`. Signs are ignored.
    n_components : int, default=2
        The number of axes.
    start : array-like of shape (n_tasks, n_components), optional
        An earlier map of the same tasks. The result starts there, and is turned to match it.

    Returns
    -------
    ndarray of shape (n_tasks, n_components)
        Places within about ±1. Two unrelated tasks lie about 1 apart.

    Raises
    ------
    DataError
        If the similarity is not square and finite, or `start` has another shape.

    See Also
    --------
    embed_tasks : The Laplacian eigenmap alone.
    mtlcore.plots.embedding_figure : Draw the result.

    References
    ----------
    .. [1] M. Á. Carreira-Perpiñán, "The elastic embedding algorithm for dimensionality reduction",
       ICML 2010.

    Examples
    --------
    >>> import numpy as np
    >>> import mtlcore
    >>> a, b, c = mtlcore.map_tasks([[1, 0.98, 0.1], [0.98, 1, 0.1], [0.1, 0.1, 1]])
    >>> bool(np.linalg.norm(a - b) < 0.1 * np.linalg.norm(a - c))
    True
    """
    strengths = np.minimum(as_strengths(similarity), 1)
    first = embed_tasks(similarity, n_components) / 2 if start is None else np.array(start, float)
    if first.shape != (n := len(strengths), n_components):
        raise DataError(f"start must have the shape {(n, n_components)}, not {first.shape}.")
    # Edges that the tree agrees with count most, or a task would lie between two clusters.
    edges = (strengths * Tree.of(strengths).joined_at()) ** _POWER * (1 - np.eye(n))
    roots = np.sqrt(edges.sum(axis=1) + _LOOSENESS)
    pull = edges / np.outer(roots, roots) / _GRAVITY + 1 / n
    laplacian = np.diag(pull.sum(axis=1)) - pull
    push = (1 - strengths) * (1 - np.eye(n)) / n

    def energy(flat: Floats) -> tuple[float, Floats]:
        """Σ pull × distance² − push × log distance², and its gradient."""
        X = flat.reshape(first.shape)
        squares = cdist(X, X, "sqeuclidean")
        squares += _SOFTENING
        forces, pulled = push / squares, laplacian @ X
        gradient = 4 * (pulled - forces.sum(axis=1, keepdims=True) * X + forces @ X)
        return 2 * np.vdot(X, pulled) - np.vdot(
            push, np.log(squares, out=squares)
        ), gradient.ravel()

    # Tasks that start on one spot would never part.
    shaken = first + 1e-3 * np.random.default_rng(0).standard_normal(first.shape)
    options = {"maxiter": _ITERATIONS[start is not None]}
    found = minimize(energy, shaken.ravel(), jac=True, method="L-BFGS-B", options=options)
    places = found.x.reshape(first.shape)
    places -= places.mean(axis=0)
    if start is None:
        # The longest way is across, as a screen is.
        places = places @ np.linalg.eigh(places.T @ places)[1][:, ::-1]
        return places * np.where(places[0] > 0, -1, 1)
    return places @ orthogonal_procrustes(places, first)[0]
