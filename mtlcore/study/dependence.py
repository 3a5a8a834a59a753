"""How a fit's tasks depend on each other: by Φ, by FETR's matrices, and as a graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.labels import Scaling
from mtlcore.base.settings import either, set_to
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.fsic.criterion import MEASURE_NAMES, GridTooLargeError, Measure, dependence
from mtlcore.models.fitting import MOST_READ_ROWS, Fit
from mtlcore.models.joint.correlations import FEWEST_ROWS
from mtlcore.structure.graph import (
    Spectrum,
    align_clusters,
    align_embedding,
    cluster_order,
    cluster_tasks,
    embed_tasks,
)
from mtlcore.study.relations import pairs_with_hidden, why_no_pairs
from mtlcore.study.settings import CONTROLS, ClusterSettings
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.gains import task_scores

Subject = Literal["labels", "before", "after"]

_MOST_ROWS = 1500
_SEEN, _MISSED_SHARE = 0.2, 1 / 3


def why_no_labels(dataset: Dataset) -> str | None:
    """The reason, if the tasks' labels cannot be set against each other."""
    if dataset.task_set.are_groups:
        return "Each row has the label of one task only, so no two tasks' labels can be compared."
    return None if len(dataset.labels) else "This data has no true values."


def label_table(experiment: Experiment) -> Floats:
    """All labels, hidden ones too, on a sample of the rows that are not held out."""
    labels = experiment.dataset.labels
    if reason := why_no_labels(experiment.dataset):
        raise DataError(f"{reason} Set “Measured on” to Predictions.")
    rows = np.intersect1d(experiment.training_rows, labels.labelled_rows)
    if len(experiment.validation):
        rows = np.setdiff1d(rows, experiment.test.labelled_rows)
    Y = labels.on_rows(rows[sample_rows(len(rows), _MOST_ROWS)]).to_dense()
    return experiment.targets.table_as_modelled(Y)


def measured(fit: Fit, subject: Subject, measure: Measure | None = None) -> Floats:
    """Dependence among the labels, or among the predictions before or after any refinement.

    The default measure is the refiner's own, or else paired FSIC.
    """
    if subject != "labels" and measure is None and fit.refiner is not None:
        return fit.refiner.fsic_ if subject == "after" else fit.refiner.initial_fsic_
    try:
        if subject == "labels":
            return _of_labels(fit.work, fit.experiment, measure or "paired")
        return _of_predictions(fit if subject == "after" else fit.unrefined(), measure or "paired")
    except GridTooLargeError as error:
        if measure != "grid":
            raise
        # This measure has a width of its own, so the refiner's controls would not help.
        raise GridTooLargeError(
            f"Grid FSIC is too large for {len(fit.experiment.dataset.tasks)} tasks. "
            "Set “Measure” to Paired FSIC."
        ) from error


@stage
def _of_labels(work: Work, experiment: Experiment, measure: Measure) -> Floats:
    return dependence(label_table(experiment), measure, work.progress)


@stage
def _of_predictions(fit: Fit, measure: Measure) -> Floats:
    return dependence(fit.sample(), measure)


@stage
def task_order(work: Work, similarity: Floats) -> Indices:
    return cluster_order(similarity)


class Disagreement(NamedTuple):
    """A pair of tasks that one measure sees and another misses."""

    tasks: tuple[int, int]
    seen_by: Measure
    seen: float
    missed_by: Measure
    missed: float


@stage
def disagreements(fit: Fit, subject: Subject) -> list[Disagreement]:
    """The pairs on which the measures differ most, the starkest first."""
    matrices: dict[Measure, Floats] = {}
    for measure in MEASURE_NAMES:
        try:
            matrices[measure] = np.nan_to_num(measured(fit, subject, measure))
        except GridTooLargeError:
            continue
    measures, stack = list(matrices), np.array(list(matrices.values()))
    high, low, best, worst = stack.max(0), stack.min(0), stack.argmax(0), stack.argmin(0)
    found = [
        Disagreement((i, j), measures[best[i, j]], high[i, j], measures[worst[i, j]], low[i, j])
        for i, j in np.argwhere(np.triu((high > _SEEN) & (low < _MISSED_SHARE * high), 1)).tolist()
    ]
    return sorted(found, key=lambda each: each.missed - each.seen)


@stage
def without_skill(fit: Fit) -> Mask:
    """The tasks whose model does no better on validation labels than predicting their mean."""
    experiment, labels = fit.experiment, fit.experiment.held_out("validation", MOST_READ_ROWS)
    if not len(labels):
        return np.zeros(labels.n_tasks, dtype=bool)
    means = Scaling.of_tasks(experiment.train if len(experiment.train) else labels).mean
    of_mean, of_fit = (
        task_scores(labels, means[labels.tasks], experiment.metrics),
        fit.scores("validation"),
    )
    return np.where(np.array(experiment.metrics) == "mse", of_fit >= of_mean, of_fit <= of_mean)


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
