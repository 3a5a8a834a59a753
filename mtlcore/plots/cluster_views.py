"""The figures of a fit's clusters: the map, the tree, and how often refits agree."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Indices
from mtlcore.plots.embedding import TaskMap, fit_to_frame, map_figure
from mtlcore.plots.heatmaps import togetherness_figure
from mtlcore.plots.lines import eigenvalue_figure
from mtlcore.plots.trees import tree_figure
from mtlcore.plots.views import Views
from mtlcore.structure.bands import Bands
from mtlcore.study.clusters import Refits, Stability, stability_of
from mtlcore.study.task_graph import TaskGraph, cluster_settings


@dataclass(frozen=True)
class ClusterViews:
    """A selection lights the same tasks in every figure.

    A cluster is given by any of its tasks, so that it stays selected as the level changes.

    Attributes
    ----------
    refits : None until the clusters are tested.
    task, cluster : what is selected. A task goes before a cluster.
    zoom : the cluster that fills the figures.
    """

    views: Views
    refits: Refits | None = None
    task: int | None = None
    cluster: int | None = None
    zoom: int | None = None

    @classmethod
    def tested(cls, views: Views, *, exported: bool = False) -> "ClusterViews":
        """With the refits that this takes: of a method's page, or else of the exported fit."""
        if exported:
            return cls(Views.exported(views.run), stability_of(views.run).refits)
        return cls(views, stability_of(views.run, views.fit.method).refits)

    @property
    def graph(self) -> TaskGraph:
        return self.views.graph

    @cached_property
    def stability(self) -> Stability | None:
        takes_two = self.views.run.whole_dataset.is_one_quantity
        return self.refits and Stability(self.graph, self.refits, takes_two)

    def cluster_with(self, task: int | None) -> list[int]:
        clusters = self.graph.clusters
        return [] if task is None else np.flatnonzero(clusters == clusters[task]).tolist()

    @property
    def lit(self) -> list[int]:
        return self.cluster_with(self.cluster) if self.task is None else [self.task]

    @property
    def _lit_unless_all(self) -> list[int]:
        """Lighting all that a zoom shows would tell nothing."""
        return [] if self.lit == self.cluster_with(self.zoom) else self.lit

    @property
    def bands(self) -> Bands:
        bands = self.graph.bands
        if self.zoom is None or (band := bands.holding(self.zoom)) is None:
            return bands
        rows: Indices = bands.members(band)
        return Bands(rows, path=(band.name,))

    def _names(self) -> list[str]:
        of_predictions = cluster_settings(self.views.run).source.startswith("fsic")
        return self.views.names() if of_predictions else self.graph.names

    def map(self, n_components: int = 2) -> go.Figure:
        graph, views, stability = self.graph, self.views, self.stability
        shown = TaskMap(
            fit_to_frame(graph.embedding(n_components)), self._names(), graph.clusters,
            graph.titles, graph.task_colours, graph.similarity,
            None if stability is None else stability.reliable_tasks, self._lit_unless_all,
        )  # fmt: skip
        if self.bands.path:
            shown = replace(shown, zoom=self.cluster_with(self.zoom))
        return map_figure(shown, views.height, 680)

    def tree(self) -> go.Figure:
        graph, views = self.graph, self.views
        return tree_figure(
            graph.tree, graph.n_clusters, self.bands, self._names(), views.gain_panel(),
            lit=self._lit_unless_all, height=views.height,
        )  # fmt: skip

    def togetherness(self) -> go.Figure:
        assert self.stability is not None
        shares, lit = self.stability.together, self._lit_unless_all
        return togetherness_figure(shares, self._names(), self.bands, lit, self.views.height)

    def eigenvalues(self) -> go.Figure:
        return eigenvalue_figure(self.graph.eigenvalues, min(self.graph.n_clusters, 40))
