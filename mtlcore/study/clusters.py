"""Whether clusters are more than chance: close before any sharing, and back after resampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Mask
from mtlcore.base.errors import count, quote_names
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, warning
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.refiner import quiet_solvers
from mtlcore.models.fitting import Procedure
from mtlcore.models.fsic import without_admm
from mtlcore.models.joint.correlations import are_related
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import Settings
from mtlcore.structure.tree import Tree
from mtlcore.study.dependence import predicted_tasks
from mtlcore.study.fits import Fits
from mtlcore.study.relations import why_no_pairs
from mtlcore.study.task_graph import (
    OF_MEASUREMENTS,
    TaskGraph,
    cluster_settings,
    of_measurements,
    similarities,
    task_graph,
)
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
# Of the other members of its cluster, the share that a task must be clearly related to.
_LEAST_RELATED = 0.2
# Looser tasks count too if they stand this far above their mean tie to the rest, and still looser
# ones if they stand so far above every tie between clusters.
_STANDS_OUT, _LEAST_CLOSENESS = 4, 0.05


class Refits(NamedTuple):
    """The trees of refits on resampled `units`, by which every level of a tree can be judged.

    What correlates by chance over few subjects, or by drifting, does so in most resamples too. So
    where rows `are_linked`, each member of a cluster must be clearly related to another.

    Attributes
    ----------
    related : the pairs whose measurements are clearly related, if they can be compared.
    is_predicted : the tasks whose predictions mean something, if the similarity is of those.
    """

    trees: Sequence[Tree] = ()
    units: str = "rows"
    related: Mask | None = None
    is_predicted: Mask | bool = False
    are_linked: bool = False


@dataclass(frozen=True, eq=False)
class Stability:
    """How well a graph's clusters hold, at its level.

    Groups that measure one quantity are alike anyway, and those with few labels always stand
    apart. So there one cluster says nothing, and it `takes_two`.
    """

    graph: TaskGraph
    refits: Refits
    takes_two: bool

    @property
    def together(self) -> Floats:
        """The share of refits in which each pair is in one cluster, at this level."""
        cuts = (tree.cut(self.graph.n_clusters) for tree in self.refits.trees)
        return np.mean([each[:, None] == each for each in cuts], axis=0)

    @cached_property
    def overlaps(self) -> Floats:
        """Each cluster's mean overlap with its best match; NaN where there is nothing to check."""
        found, counts = np.full(self.graph.n_clusters, np.nan), self.graph.columns >= 0
        if candidates := _candidates(self.graph):
            members = np.array(list(candidates.values()))[:, counts]
            each = [_overlaps(members, tree.branches()[:, counts]) for tree in self.refits.trees]
            found[list(candidates)] = np.mean(each, axis=0)
        return found

    @cached_property
    def is_reliable(self) -> Mask:
        """For each cluster."""
        found = self.overlaps >= LEAST_OVERLAP
        for cluster, members in _candidates(self.graph).items():
            found[cluster] &= self._is_close(members)
        return found & (found.sum() > self.takes_two)

    @cached_property
    def reliable_tasks(self) -> Mask:
        """The members of reliable clusters, but for those that may be there by chance.

        A tree has a place for pure noise too. So a task that the features do not predict must be
        related to its cluster by its measurements.
        """
        graph, related = self.graph, self.refits.related
        found = self.is_reliable[graph.clusters] & (graph.columns >= 0)
        if related is None:
            return found
        fellows = (graph.clusters[:, None] == graph.clusters) & (
            graph.columns[:, None] != graph.columns
        )
        is_tied = np.sum(related & fellows, axis=1) >= _LEAST_RELATED * fellows.sum(axis=1)
        return found & (is_tied | self.refits.is_predicted)

    def _is_close(self, members: Mask) -> bool:
        strengths, clusters, n = self.graph.unshared, self.graph.clusters, members.sum()
        columns = self.graph.columns[members]
        if self.refits.are_linked and (related := self.refits.related) is not None:
            ties = related[np.ix_(members, members)] & (columns[:, None] != columns)
            if not ties.any(axis=1).all():
                return False
        within = strengths[np.ix_(members, members)][columns[:, None] != columns].mean()
        outside = strengths[members][:, ~members].mean()
        least = np.clip(_STANDS_OUT * outside, _CLOSE / 2, _CLOSE)
        usual = max(_CLOSE_OVER_SIZE / n, least, _APART * outside)
        rival = max(_STANDS_OUT * strengths[clusters[:, None] != clusters].max(), _LEAST_CLOSENESS)
        return bool(within >= min(usual, rival))

    def in_words(self, cluster: int) -> str:
        """The verdict on one cluster, to follow its name and a colon."""
        if reason := _why_no_cluster(self.graph, self.graph.clusters == cluster):
            return reason
        found = f"on average {self.overlaps[cluster]:.0%} of it is found again in resamples"
        if self.is_reliable[cluster]:
            return f"reliable, since {found}"
        if self.overlaps[cluster] < LEAST_OVERLAP:
            return f"not reliable, since {found.replace('average', 'average only')}"
        if self._is_close(_candidates(self.graph)[cluster]):
            return "not reliable, since groups are alike anyway and no second cluster holds"
        return f"not reliable, since its members are only weakly related, though {found}"

    def describe(self) -> Finding:
        graph, n_reliable = self.graph, int(self.is_reliable.sum())
        if not _candidates(graph):
            sizes = np.bincount(graph.clusters[graph.columns >= 0], minlength=1)
            how = "each task stands alone" if sizes.any() else "the tasks have too few labels"
            if sizes.max() > max(_NEARLY_ALL * sizes.sum(), 1):
                how = "all or nearly all tasks are in the same one"
            return Finding(f"No reliable clusters: {how}.")
        check = (
            f"found again in {len(self.refits.trees)} refits, each on a random 63% of the "
            f"training {self.refits.units}"
        )
        if not n_reliable:
            which = "no two are" if self.takes_two else "none is"
            return warning(
                f"No reliable clusters: {which} both closely related and {check}. "
                "The grouping that you see may be chance."
            )
        held, one = (
            f"{self.reliable_tasks.sum()} of the {len(graph.clusters)} tasks",
            n_reliable == 1,
        )
        return Finding(
            f"{count(n_reliable, 'reliable cluster')} {'holds' if one else 'hold'} {held}. "
            f"{'It was' if one else 'They were'} {check}."
        )

    def describe_with_names(self) -> Finding:
        finding, sizes = self.describe(), self.graph.sizes * self.is_reliable
        titles = [self.graph.titles[n] for n in np.argsort(-sizes, kind="stable") if sizes[n]]
        named = f" {'They are' if titles[1:] else 'It is'} called {quote_names(titles)}."
        return replace(finding, text=finding.text + named * bool(titles))

    def table(self) -> pd.DataFrame:
        clusters = self.graph.clusters
        return pd.DataFrame({
            "task": self.graph.names, "cluster": clusters + 1, "stability": self.overlaps[clusters],
            "reliable": self.reliable_tasks, "name": np.array(self.graph.titles)[clusters],
        })  # fmt: skip


def _why_no_cluster(graph: TaskGraph, members: Mask) -> str | None:
    columns = set(graph.columns[members].tolist())
    if members.sum() == 1:
        return "it stands alone"
    if len(columns - {-1}) < 2:
        why = "it has too few labels" if -1 in columns else "these are one outcome's classes"
    elif members[graph.columns >= 0].mean() > _NEARLY_ALL:
        why = "it holds all or nearly all tasks"
    else:
        return None
    return f"not tested, since {why}"


def _candidates(graph: TaskGraph) -> dict[int, Mask]:
    """For each cluster that is worth checking, the members that have enough labels."""
    members = enumerate(graph.clusters == np.arange(graph.n_clusters)[:, None])
    return {
        cluster: each & (graph.columns >= 0)
        for cluster, each in members
        if not _why_no_cluster(graph, each)
    }


def _overlaps(clusters: Mask, branches: Mask) -> Floats:
    """Jaccard's index of each cluster with the branch that is most like it.

    Any level counts: a refit that splits off a few more lone tasks first has not lost the cluster.
    Most tasks always overlap, so of a cluster that has over half of them the rest must match too.
    """
    shared, n_tasks = clusters.astype(np.float32) @ branches.T.astype(np.float32), clusters.shape[1]
    joined = clusters.sum(axis=1, keepdims=True) + branches.sum(axis=1) - shared
    of_members, of_rest = shared / joined, (n_tasks - joined) / (n_tasks - shared)
    is_large = clusters.mean(axis=1, keepdims=True) > 0.5
    return np.where(is_large, np.minimum(of_members, of_rest), of_members).max(axis=1)


def stability_of(run: Fits, method: str | None = None) -> Stability:
    """Check the clusters of a page's method, or else of the exported fit."""
    graph = task_graph(run.exported if method is None else run.fit(method), cluster_settings(run))
    refits = refits_of(run, method) if _candidates(graph) else Refits()
    return Stability(graph, refits, run.whole_dataset.is_one_quantity)


def refits_of(run: Fits, method: str | None = None) -> Refits:
    fitted = run.exported if method is None else run.fit(method)
    split, source, whole = run.study.split, cluster_settings(run).source, run.whole_dataset
    procedure = Procedure(fitted.method, without_admm(fitted.settings), False)
    if method is None:
        n_labels = int(np.clip(_MOST_RESAMPLED_LABELS / len(run.dataset.tasks), 40, 500))
        split = SplitSettings(n_labels, "own", 0, 0, split.seed)
        if run.procedure.is_slow:
            # Ten more fits would take ten times the export, and clusters that are real show anyway.
            procedure = Procedure(METHODS[fitted.method].quick_form, Settings(), False)
    if source in ("explained", "left"):
        split = replace(split, validation=0)  # These learn from validation rows too.
    refitted = None if source in OF_MEASUREMENTS else procedure
    trees = _resampled(run.work, whole, run.study.tasks, split, refitted, source)
    related, units = _related(run.work, fitted.experiment), resampled_units(whole)[1]
    is_predicted = False if related is None or refitted is None else predicted_tasks(run)
    return Refits(trees, units, related, is_predicted, whole.links is not None)


@stage
def _related(work: Work, experiment: Experiment) -> Mask | None:
    if why_no_pairs(experiment.dataset):
        return None
    return are_related(experiment.with_hidden().train, experiment.dataset.links)


@stage
def _resampled(
    work: Work,
    whole: Dataset,
    tasks: tuple[int, ...],
    split: SplitSettings,
    procedure: Procedure | None,
    source: str,
) -> list[Tree]:
    trees = []
    for draw in range(N_RESAMPLES):
        # A cache of its own, so that these fits push out nothing that a slider needs.
        own = Work(progress=work.progress).part("Refitting", draw, N_RESAMPLES)
        experiment = prepare(own, whole, replace(split, resample=draw + 1), tasks)
        with quiet_solvers():
            if procedure is None:
                found = of_measurements(own, experiment, source)
            else:
                found = similarities(procedure.fit(experiment, own), source)
        trees.append(Tree.of(found.shared**found.power))
    return trees
