"""The figures of a fit, as the pages and the report show them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, Indices, Mask, normalise
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, significant
from mtlcore.fsic.criterion import Locations, Measure, fsic_matrix
from mtlcore.models.covariances import SIDES, Covariances, Side, View
from mtlcore.models.fitting import Fit
from mtlcore.plots.embedding import embedding_figure
from mtlcore.plots.gains import gain_figure
from mtlcore.plots.heatmaps import (
    GainPanel,
    dependence_figure,
    legible_rows,
    matrix_figure,
    pairs_figure,
    weights_figure,
)
from mtlcore.plots.lines import bounds_figure, convergence_figure
from mtlcore.plots.style import most_legible
from mtlcore.study.clusters import Stability
from mtlcore.study.dependence import measured, task_order, why_no_labels, without_skill
from mtlcore.study.recovery import truth_of
from mtlcore.study.relations import Pairs, pairs_with_hidden
from mtlcore.study.run import StudyRun
from mtlcore.study.task_graph import TaskGraph, task_graph
from mtlcore.study.verdicts import describe_split
from mtlcore.validation.gains import Gains

_MOST_NARROW_ROWS, _MOST_PAIR_ROWS = 16, 28
_QUICK_SECONDS, _FEW_TASKS = 0.1, 30
ABOUT_PHI = (
    "Φ is the dependence between predictions from the features, not between the measurements."
)
NO_SKILL = "†"
_SYMBOLS = {None: "Φ", "paired": "Paired Φ", "grid": "Grid Φ", "correlation": "r²"}


class _TooSlow(Exception):
    pass


@dataclass(frozen=True)
class Views:
    """Which rows are drawn, and in what order, comes from before sharing, so it holds still.

    Attributes
    ----------
    measure : another measure than the one that refinement uses.
    prefers_labels : whether dependence is measured on the labels, where the data allows it.
    narrow : whether the figures stand three or more abreast.
    matrix : how FETR's matrices are shown where they play.
    is_scored : False leaves room for gains that are not yet known.
    """

    run: StudyRun
    fit: Fit
    gains: Gains | None
    gains_title: str
    all_rows: bool = False
    measure: Measure | None = None
    prefers_labels: bool = False
    without_sparsity: bool = False
    height: int = 460
    narrow: bool = False
    matrix: View = "correlation"
    is_scored: bool = True
    known_pairs: Pairs | None = None

    @classmethod
    def of(cls, run: StudyRun, method: str, *, hurried: bool = False, **options: Any) -> "Views":
        """A method's page: its fit at the sliders, beside this split's gains.

        If `hurried`, without the gains, unless they are known, or quick to find for a few tasks.
        """
        fit, part = run.fit(method), run.study.parts[-1]
        deadline = monotonic() + _QUICK_SECONDS * (len(run.dataset.tasks) <= _FEW_TASKS)

        def hurry(stage: str, done: float) -> None:
            if monotonic() >= deadline:
                raise _TooSlow

        try:
            scored = run.reporting_to(hurry).fit(method) if hurried else fit
            gains = scored.gains(part) if len(run.dataset.labels) else None
        except _TooSlow:
            gains, options["is_scored"] = None, False
        return cls(run, fit, gains, f"{part.capitalize()} gain", **options)

    def at(self, values: Mapping[str, Any], work: Work, hurried: bool = False) -> "Views":
        """The same views with other settings, named by their controls' keys."""
        new = Views.of(self.run.at(values, work), self.fit.method, hurried=hurried)
        return replace(self, run=new.run, fit=new.fit, gains=new.gains, is_scored=new.is_scored)

    def describe_gain(self) -> Finding:
        if not self.is_scored:
            return Finding(f"Scoring these predictions on {self.run.study.parts[-1]} labels…")
        return describe_split(self.fit, self.run.study.parts[-1])

    @property
    def of_labels(self) -> bool:
        return self.prefers_labels and why_no_labels(self.run.dataset) is None

    @property
    def covariances(self) -> Covariances:
        found = self.fit.covariances
        assert found is not None
        return found

    @property
    def symbol(self) -> str:
        return _SYMBOLS[self.measure]

    def graph(self, n_components: int = 2) -> TaskGraph:
        return task_graph(self.fit, self.run.study.clusters, n_components)

    def names(self) -> list[str]:
        """The tasks' names, marked where the model behind a dependence has no skill."""
        marks = without_skill(self.fit.unrefined()).tolist()
        return [
            task.name + NO_SKILL * weak
            for task, weak in zip(self.run.dataset.tasks, marks, strict=True)
        ]

    def _legible(
        self, similarity: Floats, names: list[str], order: Indices, most: int | None = None
    ) -> Indices:
        if self.all_rows:
            return order
        most = _MOST_NARROW_ROWS if self.narrow else most or most_legible(names)
        return _legible_rows(self.run.work, similarity, order, most)

    def fsic_rows(self) -> Indices:
        before = measured(self.fit, "before")
        return self._legible(before, self.names(), task_order(self.run.work, before))

    def fetr_rows(self, side: Side) -> Indices:
        order = self.covariances.order(side)
        similarity = self.covariances.ridge_similarity(side, order)
        return order[self._legible(similarity, self.covariances.names(side), np.arange(len(order)))]

    def fetr_names(self, side: Side) -> list[str]:
        names = self.covariances.names(side)
        return [names[row] for row in self.fetr_rows(side)]

    def task_rows(self) -> Indices:
        return self.fetr_rows("task") if self.fit.covariances else self.fsic_rows()

    def cluster_rows(self) -> Indices:
        """For views of the graph: cluster by cluster, with some tasks of each."""
        graph, names = self.graph(), self.run.dataset.task_names
        order = task_order(self.run.work, graph.strengths)
        order = order[np.argsort(graph.clusters[order], kind="stable")]
        return (
            order
            if self.all_rows
            else legible_rows(graph.similarity, names, order, clusters=graph.clusters)
        )

    @property
    def pairs(self) -> Pairs:
        return self.known_pairs or pairs_with_hidden(self.run.work, self.fit.experiment)

    def pair_rows(self) -> Indices:
        """In the order of Φ, and of too many tasks, those whose measurements relate most."""
        order = task_order(self.run.work, measured(self.fit, "before"))
        return self._legible(
            self.pairs.aspects["measured"].similarity(), [], order, _MOST_PAIR_ROWS
        )

    def pair_matrices(self) -> go.Figure:
        return pairs_figure(self.pairs, self.pair_rows(), ("explained", "left"))

    def linked_pairs(self) -> tuple[go.Figure, str] | None:
        """A second figure with its caption, where there are subjects or one series."""
        if "changes" in self.pairs.aspects:
            note = (
                "Series that drift often correlate by chance, so their changes tell more. Every "
                "test allows for the likeness of rows that are near in time."
            )
        elif "between" in self.pairs.aspects:
            note = (
                "Between: subjects that are high in one tend to be high in the other. Within: the "
                "two rise and fall together in a subject's rows. These add up to about the first "
                "too. Every test allows for the likeness of a subject's rows."
            )
        else:
            return None
        return pairs_figure(self.pairs, self.pair_rows(), ("between", "within", "changes")), note

    def pairs_note(self) -> str:
        tasks, experiment = self.run.dataset.tasks, self.fit.experiment
        n = self.pairs.n[np.triu_indices(len(tasks), 1)]
        counts = f"{n.min():,}" + f" to {n.max():,}" * bool(n.max() > n.min())
        return (
            "The two parts add up to about the first. A cross marks what cannot be told from zero, "
            f"and a grey blank what too few rows show. Rows behind a pair: {counts}. "
            + "Hidden labels count here, and test rows do not. " * bool(len(experiment.test))
            + "Tasks on a log scale are compared on it. " * any(task.scale for task in tasks)
            + _rows_note(len(self.pair_rows()), len(tasks), "task")
        )

    def skill_note(self) -> str:
        if not without_skill(self.fit.unrefined()).any():
            return ""
        return (
            f"{NO_SKILL} marks a task whose model predicts no better than the mean, so that its "
            "dependence means little. "
        )

    def rows_note(self) -> str:
        return self.fetr_rows_note() if self.fit.covariances else self.fsic_rows_note()

    def fsic_rows_note(self) -> str:
        return _rows_note(len(self.fsic_rows()), len(self.run.dataset.tasks), "task")

    def fetr_rows_note(self) -> str:
        names = self.covariances.names
        return "".join(
            _rows_note(len(self.fetr_rows(side)), len(names(side)), side) for side in SIDES
        )

    def dependence_matrices(self) -> dict[str, Floats]:
        fit, symbol = self.fit, self.symbol
        if self.of_labels:
            measure = self.measure or fit.settings.fsic.locations
            return {
                f"{_SYMBOLS[measure]} of labels": measured(fit, "labels", measure),
                f"{_SYMBOLS[measure]} of predictions": measured(fit, "before", measure),
            }
        if not fit.refiners:
            return {f"{symbol} of the predictions": measured(fit, "after")}
        matrices = {f"{symbol} before": measured(fit, "before", self.measure)}
        if self.without_sparsity:
            dense = self.run.at({"lambda2": 0.0}).fit("fsic")
            matrices[f"{symbol} with λ2 = 0"] = measured(dense, "after", self.measure)
        matrices[f"{symbol} after"] = measured(fit, "after", self.measure)
        if self.measure is None and (true := self.true_fsic()) is not None:
            matrices["True Φ"] = true
        return matrices

    def true_fsic(self) -> Floats | None:
        """Φ of the noiseless signal."""
        truth, settings = truth_of(self.run), self.fit.settings.fsic
        if truth is None:
            return None
        return _fsic(self.run.work, truth.signal, settings.width, settings.locations)

    def _gain_panel(self, rows: Indices | slice = slice(None)) -> GainPanel | None:
        if self.gains is None and len(self.run.dataset.labels) and not self.is_scored:
            unknown = np.full(len(self.run.dataset.tasks), np.nan)
            return GainPanel(
                unknown[rows], "Scoring…", self.fit.unrefined().gains("validation").unit
            )
        if self.gains is None:
            return None
        return GainPanel(self.gains.per_task[rows], self.gains_title, self.gains.unit)

    def dependence(self) -> go.Figure:
        settings = self.fit.settings.fsic
        has_threshold = self.fit.refiner and not (self.measure or self.of_labels)
        threshold = settings.lambda2 / (2 * settings.lambda1) if settings.lambda1 else np.inf
        drawn = dependence_figure(
            self.dependence_matrices(),
            self.names(),
            rows=self.fsic_rows(),
            threshold=threshold if has_threshold else None,
            gains=self._gain_panel(),
            height=self.height,
        )
        if self.fit.refiners and not self.of_labels:
            # No slider moves Φ before, so on a phone it gives the top to the panels that move.
            drawn.layout.meta = {"lastWhenStacked": "xaxis"}
        return drawn

    def embedding(
        self,
        n_components: int = 2,
        *,
        reliable: Mask | bool | None = True,
        chosen: int | None = None,
    ) -> go.Figure:
        graph, of_fsic = self.graph(n_components), self.run.study.clusters.source.startswith("fsic")
        return embedding_figure(
            graph.embedding,
            self.names() if of_fsic else self.run.dataset.task_names,
            clusters=graph.clusters,
            similarity=graph.similarity,
            height=self.height,
            least_width=280 if self.narrow else 500,
            reliable=reliable,
            chosen=chosen,
        )

    def togetherness(self, stability: Stability) -> go.Figure:
        shares = {"Share of refits in one cluster": stability.together}
        return dependence_figure(shares, self.run.dataset.task_names, rows=self.cluster_rows())

    def gain_bars(self) -> go.Figure:
        names = self.run.dataset.task_names
        values, title, unit = self._gain_panel() or GainPanel(np.full(len(names), np.nan))
        return gain_figure(values, names, rows=self.cluster_rows(), title=title, unit=unit)

    def relations(
        self, side: Side, view: View = "correlation", *, keep_blank: bool = False
    ) -> go.Figure:
        """One of FETR's matrices, or the weights' similarity where that matrix is blank."""
        relations, rows = self.covariances.relations(side), self.fetr_rows(side)
        view = "similarity" if relations.is_blank and not keep_blank else view
        return matrix_figure(
            relations.matrix(view, rows),
            [relations.names[row] for row in rows],
            title=f"{side.capitalize()} {view}",
            rows=np.arange(len(rows)),
            limit=1 if view in ("correlation", "similarity") else None,
            gains=self._gain_panel(rows) if side == "task" and not self.narrow else None,
            height=self.height,
        )

    def absolute_values(self) -> str:
        """FETR's η and ρ, which its sliders give as multiples."""
        model, problem = self.covariances.model, self.covariances.problem
        values = {"η": model.eta_, "ρ": model.rho_, "α": problem.alpha, "σ²": problem.noise}
        words = (f"{name}\xa0=\xa0{significant(value)}" for name, value in values.items())
        return f"In use: {', '.join(words)}"

    def true_correlation(self, side: Side) -> Floats | None:
        if (truth := truth_of(self.run)) is None or self.covariances.is_network:
            return None
        return normalise(truth.task_covariance if side == "task" else truth.feature_covariance)

    def true_relations(self, side: Side, correlation: Floats) -> go.Figure:
        names, rows = self.covariances.names(side), self.fetr_rows(side)
        return matrix_figure(
            correlation, names, title=f"True {side} correlation", rows=rows, limit=1, height=380
        )

    def weights(self) -> go.Figure:
        found, features = self.covariances, self.fetr_rows("feature")
        return weights_figure(
            found.model.weights_[np.ix_(features, self.fetr_rows("task"))],
            self.fetr_names("feature"),
            self.fetr_names("task"),
            height=400 if len(features) <= 32 else 560,
            limit=None if found.is_network else float(np.abs(found.problem.ridge_weights).max()),
        )

    def fetr_history(self) -> go.Figure:
        return convergence_figure(self.covariances.model.history_)

    def bounds(self) -> go.Figure:
        found, model = self.covariances, self.covariances.model
        eigenvalues = {f"{side}s": found.relations(side).precision.eigenvalues for side in SIDES}
        return bounds_figure(
            eigenvalues, model.lower_, model.upper_, height=self.height if self.narrow else 260
        )


@stage
def _legible_rows(work: Work, similarity: Floats, order: Indices, most: int) -> Indices:
    return legible_rows(similarity, [], order, most)


@stage
def _fsic(work: Work, table: Floats, width: float, locations: Locations) -> Floats:
    return fsic_matrix(table, width=width, locations=locations)


def _rows_note(n_shown: int, n_all: int, noun: str) -> str:
    if n_shown == n_all:
        return ""
    return (
        f"Showing the {n_shown} most strongly related of {n_all:,} {noun}s, with some from each "
        "cluster. An export of FSIC or FETR has them all. "
    )
