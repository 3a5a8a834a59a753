"""Whether clusters are more than chance: close before any sharing, and back after resampling."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, warning
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.refiner import quiet_solvers
from mtlcore.models.fitting import Procedure
from mtlcore.models.joint.correlations import are_related
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import Settings
from mtlcore.study.fits import Fits
from mtlcore.study.relations import why_no_pairs
from mtlcore.study.settings import ClusterSettings
from mtlcore.study.task_graph import TaskGraph, task_graph
from mtlcore.validation.experiment import Experiment, prepare
from mtlcore.validation.splitters import SplitSettings, resampled_units

N_RESAMPLES = 10
_MOST_RESAMPLED_LABELS = 30_000
# Of a cluster with its best match in a resample, as Jaccard's index.
LEAST_OVERLAP = 0.75
# Any tasks have a closest few, and the fewer, the closer those are by chance.
_CLOSE_OVER_SIZE, _CLOSE = 1.1, 0.2
_APART = 1.5
_NEARLY_ALL = 0.9
# Looser tasks count too, if they stand this far above every tie between clusters.
_STANDS_OUT, _LEAST_CLOSENESS = 4, 0.05


@dataclass(frozen=True, eq=False)
class Stability:
    """A graph's clusters, and `draws`, (resamples, tasks) those found again on resampled labels.

    Groups that measure one quantity are alike anyway, and those with few labels always stand
    apart. So there one cluster says nothing, and it `takes_two`.

    What correlates by chance over few subjects, or by drifting, does so in most resamples too. So
    where rows are linked, each member must be clearly `related` to another.
    """

    graph: TaskGraph
    draws: Indices
    takes_two: bool
    units: str = "rows"
    related: Mask | None = None

    @property
    def together(self) -> Floats:
        """The share of resamples in which each pair is in one cluster."""
        return np.mean([each[:, None] == each for each in self.draws], axis=0)

    @cached_property
    def overlaps(self) -> Floats:
        """Each cluster's mean overlap with its best match; NaN where there is nothing to check."""
        found, counts = np.full(self.graph.n_clusters, np.nan), self.graph.columns >= 0
        for cluster, members in _candidates(self.graph).items():
            found[cluster] = np.mean(
                [_overlap(members[counts], each[counts]) for each in self.draws]
            )
        return found

    @cached_property
    def is_reliable(self) -> Mask:
        """For each cluster."""
        found = self.overlaps >= LEAST_OVERLAP
        for cluster, members in _candidates(self.graph).items():
            found[cluster] &= self._is_close(members)
        return found & (found.sum() > self.takes_two)

    @property
    def reliable_tasks(self) -> Mask:
        return self.is_reliable[self.graph.clusters] & (self.graph.columns >= 0)

    def _is_close(self, members: Mask) -> bool:
        strengths, clusters, n = self.graph.strengths, self.graph.clusters, members.sum()
        columns = self.graph.columns[members]
        if self.related is not None:
            ties = self.related[np.ix_(members, members)] & (columns[:, None] != columns)
            if not ties.any(axis=1).all():
                return False
        within = strengths[np.ix_(members, members)][columns[:, None] != columns].mean()
        usual = max(_CLOSE_OVER_SIZE / n, _CLOSE, _APART * strengths[members][:, ~members].mean())
        rival = max(_STANDS_OUT * strengths[clusters[:, None] != clusters].max(), _LEAST_CLOSENESS)
        return bool(within >= min(usual, rival))

    def in_words(self, cluster: int) -> str:
        overlap = self.overlaps[cluster]
        if reason := _why_no_cluster(self.graph, self.graph.clusters == cluster):
            return reason
        if overlap < LEAST_OVERLAP:
            return f"unstable, {overlap:.0%} recurs"
        if self.is_reliable[cluster]:
            return f"reliable, {overlap:.0%} recurs"
        is_close = self._is_close(_candidates(self.graph)[cluster])
        return "no other stands against it" if is_close else "too loose to count"

    def describe(self) -> Finding:
        n_tasks, n_reliable = len(self.graph.clusters), self.is_reliable.sum()
        if not len(self.draws):
            sizes = np.bincount(self.graph.clusters[self.graph.columns >= 0], minlength=1)
            how = "the tasks stand alone" if sizes.any() else "the tasks have too few labels"
            if sizes.max() > max(_NEARLY_ALL * sizes.sum(), 1):
                how = "all or nearly all tasks form one"
            return Finding(f"No reliable clusters: {how}.")
        check = f"{len(self.draws)} refits, each on a random 63% of the training {self.units}"
        if not n_reliable:
            which = "no two are" if self.takes_two else "none is"
            return warning(
                f"No reliable clusters: {which} both close and found again in {check}. "
                "Read nothing into how the tasks are grouped."
            )
        n_within = self.reliable_tasks.sum()
        return Finding(
            f"Reliable clusters: {n_reliable}, with {n_within} of the {n_tasks} tasks. They are "
            f"close before any sharing, and found again in {check}."
        )

    def table(self, names: list[str]) -> pd.DataFrame:
        clusters = self.graph.clusters
        return pd.DataFrame({
            "task": names, "cluster": clusters + 1, "stability": self.overlaps[clusters],
            "reliable": self.reliable_tasks,
        })  # fmt: skip


def _why_no_cluster(graph: TaskGraph, members: Mask) -> str | None:
    columns = set(graph.columns[members].tolist())
    if members.sum() == 1:
        return "alone"
    if len(columns - {-1}) < 2:
        return "too few labels" if -1 in columns else "one target's classes"
    return "all or nearly all tasks" if members[graph.columns >= 0].mean() > _NEARLY_ALL else None


def _candidates(graph: TaskGraph) -> dict[int, Mask]:
    """For each cluster that is worth checking, the members that have enough labels."""
    members = enumerate(graph.clusters == np.arange(graph.n_clusters)[:, None])
    return {
        cluster: each & (graph.columns >= 0)
        for cluster, each in members
        if not _why_no_cluster(graph, each)
    }


def _overlap(members: Mask, clusters: Indices) -> float:
    """Jaccard's index with the best match. Most tasks always overlap, so then the rest must too."""
    others = clusters == np.unique(clusters[members])[:, None]
    indices = np.sum(others & members, axis=1) / np.sum(others | members, axis=1)
    rest = ~others[indices.argmax()]
    if members.mean() > 0.5:
        return float(min(indices.max(), np.sum(rest & ~members) / np.sum(rest | ~members)))
    return float(indices.max())


def stability_of(run: Fits, method: str | None = None) -> Stability:
    """Find as many clusters again in resamples: of a page's method, or else of the exported fit."""
    fitted = run.exported if method is None else run.fit(method)
    split, settings = run.study.split, run.study.clusters
    procedure, graph = (
        Procedure(fitted.method, fitted.settings, False),
        task_graph(fitted, settings),
    )
    whole, takes_two = run.whole_dataset, run.whole_dataset.is_one_quantity
    if not _candidates(graph):
        return Stability(graph, np.empty((0, len(graph.clusters)), dtype=np.intp), takes_two)
    if method is None:
        n_labels = int(np.clip(_MOST_RESAMPLED_LABELS / len(graph.clusters), 40, 500))
        split = SplitSettings(n_labels, "own", 0, 0, split.seed)
        if run.procedure.is_slow:
            # Ten more fits would take ten times the export, and clusters that are real show anyway.
            procedure = Procedure(METHODS[fitted.method].quick_form, Settings(), False)
    if settings.source in ("explained", "left"):
        split = replace(split, validation=0)  # These learn from validation rows too.
    settings = replace(settings, n_clusters=graph.n_clusters)
    draws = _resampled(run.work, whole, run.study.tasks, split, procedure, settings)
    related = _related(run.work, fitted.experiment)
    return Stability(graph, draws, takes_two, resampled_units(whole)[1], related)


@stage
def _related(work: Work, experiment: Experiment) -> Mask | None:
    if (links := experiment.dataset.links) is None or why_no_pairs(experiment.dataset):
        return None
    return are_related(experiment.with_hidden().train, links)


@stage
def _resampled(
    work: Work,
    whole: Dataset,
    tasks: tuple[int, ...],
    split: SplitSettings,
    procedure: Procedure,
    settings: ClusterSettings,
) -> Indices:
    draws = []
    for draw in range(N_RESAMPLES):
        # A cache of its own, so that these fits push out nothing that a slider needs.
        own = Work(progress=work.progress).part("Checking the clusters", draw, N_RESAMPLES)
        experiment = prepare(own, whole, replace(split, resample=draw + 1), tasks)
        with quiet_solvers():
            draws.append(task_graph(procedure.fit(experiment, own), settings).clusters)
    return np.array(draws)
