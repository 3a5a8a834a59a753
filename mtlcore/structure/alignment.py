"""Holding order, colours and orientation still, so that the eye sees only what changed."""

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.linalg import orthogonal_procrustes
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import squareform

from mtlcore.base.splitting import ranks_within
from mtlcore.data.arrays import Floats, Indices
from mtlcore.structure.clusters import cluster_tasks

# Ordering leaves optimally takes cubic time.
_MOST_FOR_OPTIMAL_ORDER = 200


def cluster_order(similarity: Floats) -> Indices:
    """An order that keeps each cluster together, and similar tasks next to each other."""
    if len(similarity) < 3:
        return np.arange(len(similarity))
    clusters = cluster_tasks(similarity)
    distances = 1 - np.minimum(np.abs(similarity), 1) + (clusters[:, None] != clusters)
    optimal = len(similarity) <= _MOST_FOR_OPTIMAL_ORDER
    tree = linkage(squareform(distances, checks=False), "average", optimal_ordering=optimal)
    return leaves_list(tree).astype(np.intp)


def strongest(similarity: Floats, most: int, clusters: Indices) -> Indices:
    """The `most` rows with the strongest ties to other rows, in ascending order.

    Every cluster gets a place, the larger first, and then further places by its size.
    """
    ties = np.sum(similarity**2, axis=1) - np.diag(similarity) ** 2
    sizes = np.bincount(clusters)[clusters]
    turns = ranks_within(clusters, -ties) / sizes
    return np.sort(np.lexsort((clusters, -ties, -sizes, turns))[:most])


def align_embedding(embedding: Floats, reference: Floats) -> Floats:
    """Rotate and reflect an embedding to lie as near to the reference as it can."""
    return embedding @ orthogonal_procrustes(embedding, reference)[0]


def align_clusters(clusters: Indices, reference: Indices) -> Indices:
    """Number the clusters from 0, in the order of the reference clusters that they overlap most.

    Tasks that stand alone come last.
    """
    size = max(clusters.max(), reference.max()) + 1
    overlap = np.zeros((size, size))
    np.add.at(overlap, (clusters, reference), 1)
    matched = linear_sum_assignment(overlap, maximize=True)[1][clusters]
    is_alone = np.bincount(clusters)[clusters] == 1
    return np.unique(matched + size * is_alone, return_inverse=True)[1]
