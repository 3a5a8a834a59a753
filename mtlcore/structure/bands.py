"""The rows of a matrix in cluster order, with a named band for each cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, ranks_within
from mtlcore.structure.graph import Spectrum
from mtlcore.structure.names import name_clusters
from mtlcore.structure.tree import Tree

# More rows than this have no room for their names, until a reader zooms in.
MOST_NAMED = 32
LONERS = "In no cluster"


class Band(NamedTuple):
    """The rows from `start` up to `stop`. `colour` counts among the clusters' colours."""

    name: str
    start: int
    stop: int
    colour: int | None = None


@dataclass(frozen=True, eq=False)
class Bands:
    """`rows` has the positions to draw, in order, and `path` the bands that were zoomed into."""

    rows: Indices
    bands: tuple[Band, ...] = ()
    path: tuple[str, ...] = ()

    @classmethod
    def of(cls, similarity: Floats, names: Sequence[str], power: int = 1) -> "Bands":
        """At the readable level. Of many rows, those that stand alone share the last band.

        The `power` puts the similarity on the scale of squared correlations.
        """
        similarity = np.abs(np.nan_to_num(similarity))
        strengths = similarity**power
        tree = Tree.of(strengths, ordered=True)
        clusters = tree.cut(tree.readable_level(Spectrum.of(similarity).eigenvalues, strengths))
        titles = [*name_clusters(names, clusters, strengths), LONERS]
        is_alone = np.bincount(clusters)[clusters] == 1
        if len(names) <= MOST_NAMED:
            titles = [
                title * int(n > 1) for title, n in zip(titles, np.bincount(clusters), strict=False)
            ]
            return cls.along(tree.order, clusters, titles)
        order = tree.order[np.argsort(is_alone[tree.order], kind="stable")]
        return cls.along(order, np.where(is_alone, -1, clusters), titles)

    @classmethod
    def along(
        cls,
        order: Indices,
        clusters: Indices,
        titles: Sequence[str],
        colours: Sequence[int] | None = None,
    ) -> "Bands":
        """For an order that keeps each cluster together. One without a title gets no band."""
        bands, start = [], 0
        for cluster, run in groupby(clusters[order].tolist()):
            stop = start + len(list(run))
            if titles[cluster]:
                colour = colours[cluster] if colours else None
                bands.append(Band(titles[cluster], start, stop, colour))
            start = stop
        return cls(order, tuple(bands))

    @property
    def is_named(self) -> bool:
        """Whether each row has its name beside it."""
        return len(self.rows) <= MOST_NAMED or bool(self.path)

    def holding(self, row: int) -> Band | None:
        return next((each for each in self.bands if row in self.members(each)), None)

    def members(self, band: Band) -> Indices:
        return self.rows[band.start : band.stop]

    def zoomed(self, row: int, similarity: Floats, names: Sequence[str], power: int = 1) -> "Bands":
        """Only the band that holds this row, with the clusters within it."""
        band = self.holding(row)
        if band is None or (self.is_named and len(self.members(band)) == len(self.rows)):
            return self
        rows = np.sort(self.members(band))
        inner = Bands.of(similarity[np.ix_(rows, rows)], [names[each] for each in rows], power)
        return replace(inner, rows=rows[inner.rows], path=(*self.path, band.name))

    def strongest(self, similarity: Floats, most: int) -> Indices:
        """Of too many rows, those with the strongest ties: some of each band, by its size."""
        ties = np.nansum(similarity[self.rows] ** 2, axis=1)
        bands = np.searchsorted([each.stop for each in self.bands], range(len(ties)), "right")
        sizes = np.bincount(bands)[bands]
        turns = ranks_within(bands, -ties) / sizes
        return self.rows[np.sort(np.lexsort((bands, -ties, -sizes, turns))[:most])]
