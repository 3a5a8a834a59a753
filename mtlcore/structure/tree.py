"""Clusters within clusters: the tree of tasks, its levels, and an order for its leaves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.cluster.hierarchy import cophenet, leaves_list, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import silhouette_score

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.structure.graph import count_by_eigengap, in_order_of_appearance

# As many as a reader can tell apart in a legend.
MOST_READABLE = 20
# Smaller clusters get such a silhouette by chance.
_CLEAR_SILHOUETTE, _LEAST_MEAN_SIZE = 0.2, 16
# Ordering leaves optimally takes cubic time.
_MOST_FOR_OPTIMAL_ORDER = 200


@dataclass(frozen=True, eq=False)
class Tree:
    """By average linkage: the two clusters with the highest mean strength are joined, in turn.

    `merges` is SciPy's linkage matrix, whose heights are 1 − that mean.
    """

    merges: Floats

    @classmethod
    def of(cls, strengths: Floats, *, ordered: bool = False) -> "Tree":
        """`strengths` lie between 0 and 1. If `ordered`, neighbouring leaves are similar too."""
        if len(strengths) < 2:
            return cls(np.empty((0, 4)))
        distances = squareform(1 - strengths.clip(0, 1), checks=False)
        optimal = ordered and len(strengths) <= _MOST_FOR_OPTIMAL_ORDER
        return cls(linkage(distances, "average", optimal_ordering=optimal))

    @property
    def n_tasks(self) -> int:
        return len(self.merges) + 1

    @cached_property
    def children(self) -> Indices:
        """Of each merge. Tasks count from 0, and the merges follow them."""
        return self.merges[:, :2].astype(np.intp)

    @property
    def order(self) -> Indices:
        return leaves_list(self.merges).astype(np.intp) if len(self.merges) else np.arange(1)

    def branches(self) -> Mask:
        """(2 × tasks − 1, tasks): the members of each task's own cluster, then of each merge."""
        members = np.eye(2 * self.n_tasks - 1, self.n_tasks, dtype=bool)
        for node, (left, right) in enumerate(self.children, start=self.n_tasks):
            members[node] = members[left] | members[right]
        return members

    def cut(self, n_clusters: int) -> Indices:
        """Each task's cluster at the level that has so many."""
        # SciPy's `fcluster` skips levels at tied heights, and its `cut_tree` is slow.
        tops = np.arange(2 * self.n_tasks - 1)
        for merge in reversed(range(self.n_tasks - n_clusters)):
            tops[self.children[merge]] = tops[self.n_tasks + merge]
        return in_order_of_appearance(tops[: self.n_tasks])

    def joined_at(self) -> Floats:
        """For each pair, the mean strength at which the tree joins them."""
        return 1 - squareform(cophenet(self.merges)) if len(self.merges) else np.ones((1, 1))

    def turned_like(self, order: Indices) -> "Tree":
        """The same tree, with the branches of each merge in the order that they have there."""
        members = self.branches()
        places = members @ np.argsort(order) / members.sum(axis=1)
        merges, is_reversed = self.merges.copy(), np.diff(places[self.children])[:, 0] < 0
        merges[is_reversed, :2] = merges[is_reversed, 1::-1]
        return Tree(merges)

    def seniority(self, clusters: Indices) -> Indices:
        """A rank for each cluster of a cut, which the larger part keeps when a cluster splits."""
        members = self.branches()
        sizes, ranks, n_given = members.sum(axis=1), np.zeros(self.n_tasks, dtype=np.intp), 1
        for pair in self.children[::-1][: clusters.max()]:
            if sizes[smaller := pair[np.argsort(-sizes[pair], kind="stable")[1]]] > 1:
                ranks[members[smaller]], n_given = n_given, n_given + 1
        return ranks[np.unique(clusters, return_index=True)[1]]

    def readable_level(self, eigenvalues: Floats, strengths: Floats) -> int:
        """The number of clusters that the Laplacian's eigenvalues suggest, if a reader can take it.

        Many weak ties add up, so among many tasks the eigenvalues can miss plain clusters. Where
        they see only one, a level whose silhouette is clear is taken instead.
        """
        if (suggested := count_by_eigengap(eigenvalues)) > 1:
            return min(suggested, MOST_READABLE)
        distances = (1 - strengths).clip(min=0) * (1 - np.eye(self.n_tasks))
        silhouettes = {1: _CLEAR_SILHOUETTE}
        for level in range(2, min(self.n_tasks // _LEAST_MEAN_SIZE, MOST_READABLE) + 1):
            if np.bincount(clusters := self.cut(level)).max() <= self.n_tasks / 2:
                silhouettes[level] = silhouette_score(distances, clusters, metric="precomputed")
        return max(silhouettes, key=silhouettes.__getitem__)
