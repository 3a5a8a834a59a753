"""The graph of a fit's tasks, by the similarity that the study asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError
from mtlcore.base.settings import either, set_to
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.criterion import MEASURE_NAMES
from mtlcore.models.fitting import Fit
from mtlcore.models.joint.correlations import FEWEST_ROWS
from mtlcore.structure.graph import (
    Spectrum,
    align_clusters,
    align_embedding,
    cluster_tasks,
    embed_tasks,
)
from mtlcore.study.dependence import Disagreement, measured, why_no_labels
from mtlcore.study.relations import pairs_with_hidden, why_no_pairs
from mtlcore.study.settings import CONTROLS, ClusterSettings


@dataclass(frozen=True, eq=False)
class TaskGraph:
    """The tasks' similarity, and what follows from it.

    Attributes
    ----------
    strengths : the similarities before any sharing, on the scale of squared correlations.
    columns : a number for each task, which the classes of one target have in common; −1 for one
        with too few labels to be placed.
    """

    similarity: Floats
    strengths: Floats
    columns: Indices
    eigenvalues: Floats
    embedding: Floats
    clusters: Indices

    @property
    def n_clusters(self) -> int:
        return len(np.unique(self.clusters))


def why_no_similarity(settings: ClusterSettings, dataset: Dataset) -> str | None:
    """Why this data lacks the similarity that the clusters ask for, and what to set."""
    checks = {"labels": why_no_labels, "explained": why_no_pairs, "left": why_no_pairs}
    if settings.source not in checks or not (reason := checks[settings.source](dataset)):
        return None
    source = CONTROLS["source"]
    return f"{reason} {either([set_to((source, source.default))])}"


def task_graph(fit: Fit, settings: ClusterSettings, n_components: int = 2) -> TaskGraph:
    """Clusters and embedding, numbered and turned to match those from before any sharing.

    A fit that has covariances gives its weights' similarity in place of Φ after, and one that has
    none gives Φ after in place of that.
    """
    dataset, is_cosine = fit.experiment.dataset, False
    if reason := why_no_similarity(settings, dataset):
        raise DataError(reason)
    is_known = (dataset.labels.counts >= FEWEST_ROWS) | (dataset.task_set.are_given)
    columns = np.where(is_known, dataset.task_columns, -1)
    if settings.source == "labels":
        similarity = unshared = np.nan_to_num(measured(fit, "labels", "correlation"))
    elif settings.source in ("explained", "left"):
        relation = pairs_with_hidden(fit.work, fit.experiment).aspects[settings.source]
        similarity = unshared = relation.similarity()
    elif settings.source == "fsic_before":
        similarity = unshared = measured(fit, "before")
    elif covariances := fit.covariances:
        similarity, unshared = (
            covariances.model.task_similarity_,
            covariances.ridge_similarity("task"),
        )
        is_cosine = True
        if dataset.is_one_quantity:
            # The weights are departures from the pooled model, and opposite ones are no likeness.
            similarity, unshared = similarity.clip(min=0), unshared.clip(min=0)
    else:
        similarity, unshared = measured(fit, "after"), measured(fit, "before")
    return _graph(
        fit.work, similarity, unshared, is_cosine, columns, settings.n_clusters, n_components
    )


@stage
def _graph(
    work: Work,
    similarity: Floats,
    unshared: Floats,
    is_cosine: bool,
    columns: Indices,
    wanted: int | Literal["auto"],
    n_components: int,
) -> TaskGraph:
    clusters = cluster_tasks(similarity, None if wanted == "auto" else min(wanted, len(unshared)))
    power = 2 if is_cosine else 1
    embedding, reference = (
        embed_tasks(each**power, n_components) for each in (similarity, unshared)
    )
    return TaskGraph(
        similarity,
        unshared**power,
        columns,
        Spectrum.of(similarity).eigenvalues,
        align_embedding(embedding, reference),
        align_clusters(clusters, cluster_tasks(unshared)),
    )


def describe_disagreements(found: Sequence[Disagreement], names: Sequence[str]) -> str:
    if not found:
        return "The measures agree on which pairs are related."
    examples = "; ".join(
        f"{names[each.tasks[0]]} with {names[each.tasks[1]]} has {MEASURE_NAMES[each.seen_by]} "
        f"{each.seen:.2f} but {MEASURE_NAMES[each.missed_by]} {each.missed:.2f}"
        for each in found[:3]
    )
    return f"Pairs that one measure sees and another misses: {len(found):,}. Starkest: {examples}."
