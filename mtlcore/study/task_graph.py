"""The graph of a fit's tasks, by the similarity that the study asks for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError
from mtlcore.base.settings import either, set_to
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.models.fitting import Fit
from mtlcore.models.joint.correlations import FEWEST_ROWS
from mtlcore.structure.bands import Bands
from mtlcore.structure.graph import Spectrum
from mtlcore.structure.layout import map_tasks
from mtlcore.structure.names import name_clusters
from mtlcore.structure.tree import Tree
from mtlcore.study.dependence import measured, of_labels, why_measurements, why_no_labels
from mtlcore.study.fits import Fits
from mtlcore.study.relations import pairs_with_hidden, why_no_pairs
from mtlcore.study.settings import CONTROLS, ClusterSettings
from mtlcore.validation.experiment import Experiment

# These similarities need no fit of the study's method.
OF_MEASUREMENTS = ("labels", "explained", "left")


class Similarities(NamedTuple):
    """Between tasks, and the same before any sharing. `power` makes them squared correlations."""

    shared: Floats
    unshared: Floats
    power: int = 1


@dataclass(frozen=True, eq=False)
class TaskGraph:
    """The tasks' similarity, and what follows from it.

    Order, numbers, colours and places all match those from before any sharing, so that they hold
    still under a slider.

    Attributes
    ----------
    columns : a number for each task, which the classes of one target have in common; −1 for one
        with too few labels to be placed.
    level : the number of clusters that was asked for.
    """

    work: Work
    similarities: Similarities
    names: list[str]
    columns: Indices
    level: int | Literal["auto"]

    @property
    def similarity(self) -> Floats:
        return self.similarities.shared

    @cached_property
    def strengths(self) -> Floats:
        """On the scale of squared correlations, as is `unshared`."""
        return self.similarity**self.similarities.power

    @cached_property
    def unshared(self) -> Floats:
        return self.similarities.unshared**self.similarities.power

    @cached_property
    def _reference(self) -> Tree:
        return _ordered_tree(self.work, self.unshared)

    @cached_property
    def tree(self) -> Tree:
        return Tree.of(self.strengths).turned_like(self._reference.order)

    @property
    def eigenvalues(self) -> Floats:
        return _eigenvalues(self.work, self.similarity)

    @cached_property
    def n_clusters(self) -> int:
        """Those of one task included."""
        if self.level == "auto":
            return self.tree.readable_level(self.eigenvalues, self.strengths)
        return min(self.level, len(self.names))

    @cached_property
    def _matched(self) -> tuple[Indices, Indices]:
        """The clusters before any sharing, and for each task the one that its own is most like."""
        own, reference = (tree.cut(self.n_clusters) for tree in (self.tree, self._reference))
        overlap = np.zeros((self.n_clusters, self.n_clusters))
        np.add.at(overlap, (own, reference), 1)
        return reference, linear_sum_assignment(overlap, maximize=True)[1][own]

    @cached_property
    def clusters(self) -> Indices:
        """Each task's, from 0. Tasks that stand alone come last."""
        matched = self._matched[1]
        is_alone = np.bincount(matched)[matched] == 1
        return np.unique(matched + self.n_clusters * is_alone, return_inverse=True)[1]

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.clusters)

    @cached_property
    def colours(self) -> list[int]:
        """A number for each cluster of several tasks, which its larger part keeps at a split."""
        reference, matched = self._matched
        firsts = matched[np.unique(self.clusters, return_index=True)[1]][self.sizes > 1]
        ranks = self._reference.seniority(reference)[firsts]
        is_new = np.bincount(reference)[firsts] == 1
        ranks[is_new] = np.setdiff1d(np.arange(len(ranks)), ranks[~is_new])[: is_new.sum()]
        return list(ranks.tolist())

    @property
    def task_colours(self) -> Indices:
        """That of each task's cluster, or −1 for a task that stands alone."""
        return np.array([*self.colours, *[-1] * (self.n_clusters - len(self.colours))])[
            self.clusters
        ]

    @cached_property
    def titles(self) -> list[str]:
        """Each cluster's name."""
        return name_clusters(self.names, self.clusters, self.unshared)

    @cached_property
    def bands(self) -> Bands:
        """In the tree's order."""
        titles = [title * int(n > 1) for title, n in zip(self.titles, self.sizes, strict=True)]
        return Bands.along(self.tree.order, self.clusters, titles, self.colours)

    def embedding(self, n_components: int = 2) -> Floats:
        reference = _map(self.work, self.unshared, n_components, None)
        if self.similarity is self.similarities.unshared:
            return reference
        return _map(self.work, self.strengths, n_components, reference)


@stage
def _ordered_tree(work: Work, strengths: Floats) -> Tree:
    return Tree.of(strengths, ordered=True)


@stage
def _eigenvalues(work: Work, similarity: Floats) -> Floats:
    return Spectrum.of(similarity).eigenvalues


@stage
def _map(work: Work, strengths: Floats, n_components: int, start: Floats | None) -> Floats:
    return map_tasks(strengths, n_components, start=start)


def why_no_similarity(settings: ClusterSettings, dataset: Dataset) -> str | None:
    """Why this data lacks the similarity that the clusters ask for, and what to set."""
    checks = {"labels": why_no_labels, "explained": why_no_pairs, "left": why_no_pairs}
    if settings.source not in checks or not (reason := checks[settings.source](dataset)):
        return None
    source = CONTROLS["source"]
    return f"{reason} {either([set_to((source, source.default))])}"


def cluster_settings(run: Fits) -> ClusterSettings:
    """The study's, with the measurements as the similarity where predictions would say nothing."""
    settings = run.study.clusters
    is_open = settings.source == CONTROLS["source"].default or not run.dataset.roles.features
    if is_open and settings.source not in OF_MEASUREMENTS and why_measurements(run):
        return replace(settings, source="labels")
    return settings


def describe_similarity(run: Fits) -> str:
    """Says so if the similarity is not the one that the study names."""
    return "" if cluster_settings(run) == run.study.clusters else str(why_measurements(run))


def of_measurements(work: Work, experiment: Experiment, source: str) -> Similarities:
    if source == "labels":
        similarity = np.nan_to_num(of_labels(work, experiment, "correlation"))
    else:
        aspects = pairs_with_hidden(work, experiment).aspects
        similarity = aspects["left" if source == "left" else "explained"].similarity()
    return Similarities(similarity, similarity)


def similarities(fit: Fit, source: str) -> Similarities:
    """A fit with covariances gives its weights' cosines in place of Φ after, and any other Φ."""
    if source in OF_MEASUREMENTS:
        return of_measurements(fit.work, fit.experiment, source)
    if source == "fsic_before":
        return Similarities(before := measured(fit, "before"), before)
    if not (covariances := fit.covariances):
        return Similarities(measured(fit, "after"), measured(fit, "before"))
    cosines = covariances.model.task_similarity_, covariances.ridge_similarity("task")
    # Where the weights are departures from a pooled model, opposite ones are no likeness.
    least = 0 if fit.experiment.dataset.is_one_quantity else -1
    return Similarities(cosines[0].clip(min=least), cosines[1].clip(min=least), 2)


def task_graph(fit: Fit, settings: ClusterSettings) -> TaskGraph:
    dataset = fit.experiment.dataset
    if reason := why_no_similarity(settings, dataset):
        raise DataError(reason)
    is_known = (dataset.labels.counts >= FEWEST_ROWS) | (dataset.task_set.are_given)
    columns = np.where(is_known, dataset.task_columns, -1)
    found = similarities(fit, settings.source)
    return TaskGraph(fit.work, found, dataset.task_names, columns, settings.n_clusters)
