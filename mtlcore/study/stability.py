"""Whether clusters are more than chance: close before any sharing, and back after resampling."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.splitting import SplitSettings
from mtlcore.base.stages import Work, stage
from mtlcore.data.arrays import Floats, Indices, Mask
from mtlcore.data.dataset import Dataset
from mtlcore.evaluation.experiment import prepare
from mtlcore.evaluation.fitting import Procedure
from mtlcore.evaluation.trials import quiet_solvers
from mtlcore.evaluation.verdict import Finding
from mtlcore.study.dependence import TaskGraph, task_graph
from mtlcore.study.settings import ClusterSettings

N_RESAMPLES = 10
# Hennig's (2007) mark of a stable cluster: its mean Jaccard overlap with those of resamples.
LEAST_OVERLAP = 0.75
# Any tasks have a closest few, and the fewer, the closer those are by chance.
_CLOSE_OVER_SIZE, _CLOSE = 1.1, 0.2
_APART = 1.5
_NEARLY_ALL = 0.9
# Looser tasks count too, if they stand this far above every tie between clusters.
_STANDS_OUT, _LEAST_CLOSENESS = 4, 0.05


@dataclass(frozen=True, eq=False)
class Stability:
    """A graph's clusters, and `draws`, (resamples, tasks) those found again on resampled labels."""

    graph: TaskGraph
    draws: Indices

    @property
    def together(self) -> Floats:
        """The share of resamples in which each pair is in one cluster."""
        return np.mean([each[:, None] == each for each in self.draws], axis=0)

    @cached_property
    def overlaps(self) -> Floats:
        """Each cluster's mean overlap with its best match; NaN where there is nothing to check."""
        found = np.full(self.graph.n_clusters, np.nan)
        for cluster, members in _candidates(self.graph).items():
            found[cluster] = np.mean([_overlap(members, each) for each in self.draws])
        return found

    @cached_property
    def is_reliable(self) -> Mask:
        """For each cluster."""
        found = self.overlaps >= LEAST_OVERLAP
        for cluster, members in _candidates(self.graph).items():
            found[cluster] &= self._is_close(members)
        return found

    @property
    def reliable_tasks(self) -> Mask:
        return self.is_reliable[self.graph.clusters]

    def _is_close(self, members: Mask) -> bool:
        strengths, clusters, n = self.graph.strengths, self.graph.clusters, members.sum()
        columns = self.graph.columns[members]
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
        return (
            f"reliable, {overlap:.0%} recurs" if self.is_reliable[cluster] else "too loose to count"
        )

    def describe(self) -> Finding:
        n_tasks, n_reliable = len(self.graph.clusters), self.is_reliable.sum()
        if not len(self.draws):
            is_one = np.bincount(self.graph.clusters).max() > max(_NEARLY_ALL * n_tasks, 1)
            how = "all or nearly all tasks form one" if is_one else "each target stands alone"
            return Finding(f"No reliable clusters: {how}.")
        check = f"{len(self.draws)} refits, each on a random 63% of the training rows"
        if not n_reliable:
            return Finding(
                f"No reliable clusters: none is both close and found again in {check}. "
                "Read nothing into how the tasks are grouped.",
                "warning",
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
    if len(set(graph.columns[members])) == 1:
        return "alone" if members.sum() == 1 else "one target's classes"
    return "all or nearly all tasks" if members.mean() > _NEARLY_ALL else None


def _candidates(graph: TaskGraph) -> dict[int, Mask]:
    """The members of each cluster that is worth checking."""
    members = enumerate(graph.clusters == np.arange(graph.n_clusters)[:, None])
    return {cluster: each for cluster, each in members if not _why_no_cluster(graph, each)}


def _overlap(members: Mask, clusters: Indices) -> float:
    """Jaccard's index with the best match. Most tasks always overlap, so then the rest must too."""
    others = clusters == np.unique(clusters[members])[:, None]
    indices = np.sum(others & members, axis=1) / np.sum(others | members, axis=1)
    rest = ~others[indices.argmax()]
    if members.mean() > 0.5:
        return float(min(indices.max(), np.sum(rest & ~members) / np.sum(rest | ~members)))
    return float(indices.max())


def check_clusters(
    work: Work,
    graph: TaskGraph,
    whole: Dataset,
    tasks: tuple[int, ...],
    split: SplitSettings,
    procedure: Procedure,
    settings: ClusterSettings,
) -> Stability:
    """Find as many clusters again, each time that the procedure is fitted to a resample."""
    if not _candidates(graph):
        return Stability(graph, np.empty((0, len(graph.clusters)), dtype=np.intp))
    if settings.source in ("explained", "left"):
        split = replace(split, validation=0)  # These learn from validation rows too.
    settings = replace(settings, n_clusters=graph.n_clusters)
    return Stability(graph, _resampled(work, whole, tasks, split, procedure, settings))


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
