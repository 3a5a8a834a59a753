"""How a fit's tasks depend on each other: by Φ, by FETR's matrices, and as a graph."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, sample_rows
from mtlcore.base.errors import DataError
from mtlcore.base.labels import Scaling, cosines, normalise
from mtlcore.base.settings import either, set_to
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.fetr.estimator import FETR
from mtlcore.fetr.network import FETRNetwork
from mtlcore.fetr.objective import Precision
from mtlcore.fetr.problem import Problem, RidgeStart
from mtlcore.fsic.criterion import MEASURE_NAMES, GridTooLargeError, Measure, dependence
from mtlcore.models.fetr import problem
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

Side = Literal["task", "feature"]
View = Literal["correlation", "covariance", "precision", "similarity"]

SIDES: tuple[Side, Side] = ("task", "feature")

_MOST_ORDERED = 500


@dataclass(frozen=True, eq=False)
class Relations:
    """What FETR learned about its tasks or its features; `weights` has a row for each."""

    side: Side
    names: list[str]
    precision: Precision
    weights: Floats

    @property
    def is_blank(self) -> bool:
        return self.precision.size > 1 and self.precision.is_isotropic

    def matrix(self, view: View, rows: Indices | slice = slice(None)) -> Floats:
        """The matrix among these rows, without building the rest."""
        if view == "similarity":
            return cosines(self.weights[rows])
        whole = self.precision if view == "precision" else self.precision.inverse()
        matrix = Precision(whole.vectors[rows], whole.values, whole.rest).to_dense()
        return normalise(matrix) if view == "correlation" else matrix


@dataclass(frozen=True, eq=False)
class Covariances:
    fit: Fit
    model: FETR | FETRNetwork

    @classmethod
    def of(cls, fit: Fit) -> "Covariances | None":
        """None for a fit that has none."""
        return cls(fit, fit.model) if isinstance(fit.model, FETR | FETRNetwork) else None

    @property
    def is_network(self) -> bool:
        return isinstance(self.model, FETRNetwork)

    @property
    def problem(self) -> Problem:
        experiment = self.fit.experiment
        pooled = getattr(self.model, "shared_mean", experiment.dataset.is_one_quantity)
        return problem(self.fit.work, experiment, pooled)

    def names(self, side: Side) -> list[str]:
        if side == "task":
            return self.fit.experiment.dataset.task_names
        if self.is_network:
            return [f"h{unit + 1}" for unit in range(len(self.model.weights_))]
        return self.fit.experiment.encoder.names + ["(intercept)"] * self.problem.has_constant

    def relations(self, side: Side) -> Relations:
        state = self.model.state_
        if side == "task":
            return Relations(side, self.names(side), state.tasks, state.W.T)
        return Relations(side, self.names(side), state.features, state.W)

    def ridge_similarity(self, side: Side, rows: Indices | slice = slice(None)) -> Floats:
        """The weights' similarity before any sharing, which no slider changes."""
        return cosines(self._ridge_weights(side)[rows])

    def order(self, side: Side) -> Indices:
        """Cluster order before any sharing; of very many rows, only the heaviest."""
        return _order(self.fit.work, self._ridge_weights(side))

    def _ridge_weights(self, side: Side) -> Floats:
        if side == "task":
            return self.problem.ridge_weights.T
        # Hidden units have no meaning before training.
        return self.model.weights_ if self.is_network else self.problem.ridge_weights


@stage
def _order(work: Work, weights: Floats) -> Indices:
    rows = np.sort(np.argsort(-np.linalg.norm(weights, axis=1))[:_MOST_ORDERED])
    return rows[cluster_order(cosines(weights[rows]))]


@stage
def task_agreement(work: Work, experiment: Experiment) -> float:
    """How well the tasks' similarity repeats between two halves of the training labels.

    It is the correlation of the two halves' off-diagonal entries under ridge, stepped up
    to the whole by the Spearman–Brown formula. NaN if there are too few tasks or labels.
    """
    train, pooled = experiment.train, experiment.dataset.is_one_quantity
    if train.n_tasks < 4 or np.median(train.counts) < 6:
        return np.nan
    # Halving by rows keeps noise that a row's tasks share out of the agreement.
    halves = np.random.default_rng(0).random(train.shape[0])[train.rows] < 0.5
    entries = []
    for half in (train.select(halves), train.select(~halves)):
        start, _ = RidgeStart.fit(experiment.X, half, shared_mean=pooled, progress=work.progress)
        entries.append(cosines(start.ridge_weights.T)[np.triu_indices(train.n_tasks, 1)])
    correlation = max(float(normalise(np.cov(entries))[0, 1]), 0)
    return 2 * correlation / (1 + correlation)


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
    elif covariances := Covariances.of(fit):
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
