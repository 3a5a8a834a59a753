"""How the tasks relate: their dependence or covariances, their pairs, and their clusters."""

from collections.abc import Iterator
from functools import cached_property, partial

import pandas as pd

from mtlcore.base.wording import Finding
from mtlcore.models.covariances import SIDES, Side, View
from mtlcore.models.methods import METHODS
from mtlcore.plots.cluster_views import ClusterViews
from mtlcore.plots.lines import convergence_figure
from mtlcore.plots.views import ABOUT_PHI, Views
from mtlcore.results.result import Block, Figure, File, Result, Table
from mtlcore.results.tables import labelled
from mtlcore.study.clusters import stability_of
from mtlcore.study.dependence import Subject, measured
from mtlcore.study.relations import why_no_pairs
from mtlcore.study.task_graph import describe_similarity


class _OfAllPairs(Result):
    """Where a matrix of all pairs would be too large, `_views` has a fit of the largest tasks."""

    needs, names = "request", "tasks"

    @cached_property
    def _views(self) -> Views:
        return Views.exported(self.run.for_pairs)

    @cached_property
    def _scored_views(self) -> Views:
        """With each task's gain beside its row."""
        views, unshared = self._views, METHODS[self.fit.method].unshared
        results = self.run.results() if unshared and views.run is self.run else None
        gains = results.gains(self.fit.method, str(unshared)) if results else None
        return Views(views.run, views.fit, gains, views.gains_title)

    def _unstated_warnings(self) -> list[Finding]:
        stated = self.fit.warnings(matrices=False)
        return [each for each in self._views.fit.warnings() if each not in stated]


class Dependence(_OfAllPairs):
    title = "Dependence"

    def applies(self) -> bool:
        return self.fit.covariances is None

    def blocks(self) -> Iterator[Block]:
        views = self._scored_views
        yield from self._unstated_warnings()
        caption = (
            f"{views.why_measurements or ABOUT_PHI} {self.run.pairs_note or ''} {views.rows_note()}"
        )
        yield Figure(views.dependence(), caption)
        if views.fit.refiner is not None:
            yield Figure(convergence_figure(views.fit.refiner.history_))

    def files(self) -> dict[str, File]:
        subjects: tuple[Subject, ...] = ("before", "after") if self.fit.refiners else ()
        return {
            f"fsic_{subject}.csv": File.csv(
                partial(self._matrix, subject), f"Φ between the predictions {subject} refinement."
            )
            for subject in subjects
        }

    def _matrix(self, subject: Subject) -> pd.DataFrame:
        names = self._views.run.dataset.task_names
        return labelled(measured(self._views.fit, subject), "task", names, names)


class LearnedCovariances(_OfAllPairs):
    title = "Covariances"

    def applies(self) -> bool:
        return self.fit.covariances is not None

    def blocks(self) -> Iterator[Block]:
        views = self._scored_views
        yield from self._unstated_warnings()
        yield Figure(views.relations("task"), views.rows_note())
        yield Figure(views.relations("feature"), names="features")
        yield Figure(views.weights(), names="features")
        yield Figure(convergence_figure(views.covariances.model.history_))

    def files(self) -> dict[str, File]:
        views: tuple[View, ...] = ("covariance", "precision")
        return {
            f"{side}_{view}.csv": File.csv(
                partial(self._matrix, side, view),
                f"The {side}s' learned {view}.",
            )
            for side in SIDES
            for view in views
        }

    def _matrix(self, side: Side, view: View) -> pd.DataFrame:
        relations = self._views.covariances.relations(side)
        return labelled(relations.matrix(view), side, relations.names, relations.names)


class Pairs(_OfAllPairs):
    title = "How the measurements relate"

    def applies(self) -> bool:
        return not why_no_pairs(self.dataset)

    def blocks(self) -> Iterator[Block]:
        views = self._views
        yield Finding(views.pairs.describe_strongest())
        yield Figure(views.pair_matrices(), views.pairs_note())
        if linked := views.linked_pairs():
            yield Figure(*linked)

    def files(self) -> dict[str, File]:
        about = "How each two targets correlate, what the features explain, and what is left."
        return {"pairs.csv": File.csv(self.run.pairs, about)}


class Clusters(_OfAllPairs):
    title = "Clusters"

    def blocks(self) -> Iterator[Block]:
        views, stability = self._views, stability_of(self._views.run)
        clusters = ClusterViews(views, stability.refits)
        yield stability.describe_with_names()
        yield Figure(clusters.map(), describe_similarity(views.run))
        yield Figure(clusters.tree())
        yield Table(stability.table())

    def files(self) -> dict[str, File]:
        return {
            "clusters.csv": File.csv(
                self.run.clusters, "Each task's cluster, and whether resampling finds it again."
            ),
            "embedding.csv": File.csv(self._embedding, "Each task's place in three dimensions."),
        }

    def _embedding(self) -> pd.DataFrame:
        views = self._views
        return labelled(views.graph.embedding(3), "task", views.run.dataset.task_names, "xyz")
