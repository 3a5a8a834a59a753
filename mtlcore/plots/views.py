"""The figures of a fit, as the pages and the report show them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from time import monotonic
from typing import Any, Literal

import numpy as np
import plotly.graph_objects as go

from mtlcore.base.arrays import Floats, Indices, normalise
from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, significant
from mtlcore.fsic.criterion import Locations, Measure, fsic_matrix
from mtlcore.models.covariances import SIDES, Covariances, Side, View
from mtlcore.models.fitting import Fit
from mtlcore.plots.heatmaps import (
    GainPanel,
    dependence_figure,
    matrix_figure,
    pairs_figure,
    weights_figure,
)
from mtlcore.plots.lines import bounds_figure, convergence_figure
from mtlcore.structure.bands import MOST_NAMED, Bands
from mtlcore.study.dependence import (
    describe_main_finding,
    measured,
    why_measurements,
    why_no_labels,
    without_skill,
)
from mtlcore.study.recovery import truth_of
from mtlcore.study.relations import Pairs, pairs_with_hidden
from mtlcore.study.run import StudyRun
from mtlcore.study.task_graph import TaskGraph, cluster_settings, task_graph
from mtlcore.study.verdicts import describe_split
from mtlcore.validation.gains import Gains

_MOST_NARROW_ROWS = 16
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
    measured_on : what dependence is measured on, where the data allows a choice.
    zooms : by each matrix's control, a row of each band that was zoomed into, outermost first.
    narrow : whether the figures stand three or more abreast, with room for only a few rows.
    matrix : how FETR's matrices are shown where they play.
    is_scored : False leaves room for gains that are not yet known.
    """

    run: StudyRun
    fit: Fit
    gains: Gains | None
    gains_title: str
    zooms: Mapping[str, Sequence[int]] = field(default_factory=dict)
    measure: Measure | None = None
    measured_on: Literal["auto", "predictions", "labels"] = "auto"
    shows_change: bool = False
    without_sparsity: bool = False
    height: int = 430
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

    @classmethod
    def exported(cls, run: StudyRun) -> "Views":
        """The fit on all labels, without gains."""
        return cls(run, run.exported, None, "Held-out gain")

    def at(self, values: Mapping[str, Any], work: Work, hurried: bool = False) -> "Views":
        """The same views with other settings, named by their controls' keys."""
        new = Views.of(self.run.at(values, work), self.fit.method, hurried=hurried)
        return replace(self, run=new.run, fit=new.fit, gains=new.gains, is_scored=new.is_scored)

    def describe_gain(self) -> Finding:
        if not self.is_scored:
            return Finding(f"Scoring these predictions on {self.run.study.parts[-1]} labels…")
        return describe_split(self.fit, self.run.study.parts[-1])

    @cached_property
    def why_measurements(self) -> str | None:
        """The reason, if the measurements stand in for the predictions unasked."""
        return why_measurements(self.run) if self.measured_on == "auto" else None

    @property
    def of_labels(self) -> bool:
        is_asked = self.measured_on == "labels" and why_no_labels(self.run.dataset) is None
        return is_asked or bool(self.why_measurements)

    @property
    def covariances(self) -> Covariances:
        found = self.fit.covariances
        assert found is not None
        return found

    @property
    def symbol(self) -> str:
        return _SYMBOLS[self.measure]

    @cached_property
    def graph(self) -> TaskGraph:
        return task_graph(self.fit, cluster_settings(self.run))

    def names(self) -> list[str]:
        """The tasks' names, marked where the model behind a dependence has no skill."""
        marks = without_skill(self.fit.unrefined()).tolist()
        return [
            task.name + NO_SKILL * weak
            for task, weak in zip(self.run.dataset.tasks, marks, strict=True)
        ]

    def _bands(self, key: str, similarity: Floats, names: list[str], power: int = 1) -> Bands:
        zoom = tuple(self.zooms.get(key, ()))
        bands = _bands(self.run.work, similarity, tuple(names), power, zoom)
        return Bands(bands.strongest(similarity, _MOST_NARROW_ROWS)) if self.narrow else bands

    def _unshared_dependence(self) -> Floats:
        if self.why_measurements:
            return measured(self.fit, "labels", "correlation")
        return measured(self.fit, "before")

    def fsic_bands(self, key: str = "zoom") -> Bands:
        return self._bands(key, self._unshared_dependence(), self.run.dataset.task_names)

    def fetr_bands(self, side: Side) -> Bands:
        """Their rows count among the heaviest, since a matrix has room for only those."""
        rows, names = self.covariances.heaviest(side), self.covariances.names(side)
        similarity, key = self.covariances.ridge_similarity(side, rows), f"{side}_zoom"
        if side == "task" and self.run.dataset.is_one_quantity:
            similarity = similarity.clip(min=0)
        return self._bands(key, similarity, [names[row] for row in rows], 2)

    def fetr_rows(self, side: Side) -> Indices:
        return self.covariances.heaviest(side)[self.fetr_bands(side).rows]

    def fetr_names(self, side: Side) -> list[str]:
        names = self.covariances.names(side)
        return [names[row] for row in self.fetr_rows(side)]

    def task_rows(self) -> Indices:
        return (self.fetr_bands("task") if self.fit.covariances else self.fsic_bands()).rows

    def main_finding(self) -> str:
        """From before any sharing, which no slider changes."""
        dataset, matrix = self.run.dataset, self._unshared_dependence()
        if self.why_measurements:
            return describe_main_finding(
                dataset, matrix, np.ones(len(matrix), bool), "measurements"
            )
        is_known = ~without_skill(self.fit.unrefined())
        return describe_main_finding(dataset, matrix, is_known, "predictions")

    @property
    def pairs(self) -> Pairs:
        return self.known_pairs or pairs_with_hidden(self.run.work, self.fit.experiment)

    def pair_matrices(self) -> go.Figure:
        return pairs_figure(self.pairs, self.fsic_bands("pairs_zoom"), ("explained", "left"))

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
        return pairs_figure(
            self.pairs, self.fsic_bands("pairs_zoom"), ("between", "within", "changes")
        ), note

    def pairs_note(self) -> str:
        tasks, experiment = self.run.dataset.tasks, self.fit.experiment
        n = self.pairs.n[np.triu_indices(len(tasks), 1)]
        counts = f"{n.min():,}" + f" to {n.max():,}" * bool(n.max() > n.min())
        unclear = (
            "has a cross"
            if len(self.fsic_bands("pairs_zoom").rows) <= MOST_NAMED
            else "is drawn as 0"
        )
        return (
            f"The two parts add up to about the first. What cannot be told from zero {unclear}, "
            f"and a pair with too few rows is dark grey. Each pair rests on {counts} rows. "
            + "Hidden labels count here, and test rows do not. " * bool(len(experiment.test))
            + "Outcomes on a log scale are compared on it. " * any(task.scale for task in tasks)
        )

    def skill_note(self) -> str:
        if not without_skill(self.fit.unrefined()).any():
            return ""
        return (
            f"{NO_SKILL} marks a task whose model predicts no better than the mean, so that its "
            "dependence means little. "
        )

    def rows_note(self) -> str:
        """Says so if a matrix lacks some rows, other than by a zoom."""
        found = self.fit.covariances
        totals = {"task": len(self.run.dataset.tasks)}
        totals |= {"feature": len(found.names("feature"))} if found else {}
        most, which = (
            (_MOST_NARROW_ROWS, "strongest ties")
            if self.narrow
            else (MOST_TASKS, "largest weights")
        )
        return "".join(
            f"Of the {n:,} {noun}s, the matrices show the {most} with the {which}. "
            for noun, n in totals.items()
            if n > most
        )

    def dependence_matrices(self) -> dict[str, Floats]:
        fit, symbol = self.fit, self.symbol
        if self.why_measurements:
            measure = self.measure or "correlation"
            return {f"{_SYMBOLS[measure]} of the measurements": measured(fit, "labels", measure)}
        if self.of_labels:
            measure = self.measure or fit.settings.fsic.locations
            return {
                f"{_SYMBOLS[measure]} of labels": measured(fit, "labels", measure),
                f"{_SYMBOLS[measure]} of predictions": measured(fit, "before", measure),
            }
        if not fit.refiners:
            return {f"{symbol} of the predictions": measured(fit, "after")}
        matrices = {f"{symbol} before": measured(fit, "before", self.measure)}
        later = f"Change in {symbol}" if self.shows_change else symbol
        if self.without_sparsity:
            dense = self.run.at({"lambda2": 0.0}).fit("fsic")
            matrices[f"{later} with λ2 = 0"] = measured(dense, "after", self.measure)
        matrices[later + " after" * (not self.shows_change)] = measured(fit, "after", self.measure)
        if not (self.measure or self.shows_change) and (true := self.true_fsic()) is not None:
            matrices["True Φ"] = true
        return matrices

    def true_fsic(self) -> Floats | None:
        """Φ of the noiseless signal."""
        truth, settings = truth_of(self.run), self.fit.settings.fsic
        if truth is None:
            return None
        return _fsic(self.run.work, truth.signal, settings.width, settings.locations)

    def gain_panel(self) -> GainPanel | None:
        if self.gains is None and len(self.run.dataset.labels) and not self.is_scored:
            unknown = np.full(len(self.run.dataset.tasks), np.nan)
            return GainPanel(unknown, "Scoring…", self.fit.unrefined().gains("validation").unit)
        if self.gains is None:
            return None
        return GainPanel(self.gains.per_task, self.gains_title, self.gains.unit)

    def dependence(self) -> go.Figure:
        settings = self.fit.settings.fsic
        has_threshold = self.fit.refiner and not (self.measure or self.of_labels)
        threshold = settings.lambda2 / (2 * settings.lambda1) if settings.lambda1 else np.inf
        drawn = dependence_figure(
            self.dependence_matrices(),
            self.run.dataset.task_names if self.why_measurements else self.names(),
            rows=self.fsic_bands(),
            threshold=threshold if has_threshold else None,
            gains=self.gain_panel(),
            change=self.shows_change and bool(self.fit.refiners) and not self.of_labels,
            height=self.height,
        )
        if self.fit.refiners and not self.of_labels:
            # No slider moves Φ before, so on a phone it gives the top to the panels that move.
            drawn.layout.meta |= {"lastWhenStacked": "xaxis"}
        return drawn

    def relations(
        self, side: Side, view: View = "correlation", *, keep_blank: bool = False
    ) -> go.Figure:
        """One of FETR's matrices, or the weights' similarity where that matrix is blank."""
        relations, bands = self.covariances.relations(side), self.fetr_bands(side)
        view = "similarity" if relations.is_blank and not keep_blank else view
        # A matrix of all of very many features would not fit in memory.
        kept = self.covariances.heaviest(side)
        return matrix_figure(
            relations.matrix(view, kept),
            [relations.names[row] for row in kept],
            title=f"{side.capitalize()} {view}",
            rows=bands,
            limit=1 if view in ("correlation", "similarity") else None,
            gains=self.gain_panel() if side == "task" and not self.narrow else None,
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
        names, rows = self.covariances.names(side), self.fetr_bands(side)
        return matrix_figure(
            correlation, names, title=f"True {side} correlation", rows=rows, limit=1, height=380
        )

    def weights(self) -> go.Figure:
        found = self.covariances
        features, names = found.heaviest("feature"), found.names("feature")
        return weights_figure(
            found.model.weights_[np.ix_(features, self.fetr_rows("task"))],
            [names[row] for row in features],
            self.fetr_names("task"),
            rows=self.fetr_bands("feature"),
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
def _bands(
    work: Work, similarity: Floats, names: tuple[str, ...], power: int, zoom: tuple[int, ...]
) -> Bands:
    if not zoom:
        return Bands.of(similarity, names, power)
    outer = _bands(work, similarity, names, power, zoom[:-1])
    return outer.zoomed(zoom[-1], similarity, names, power)


@stage
def _fsic(work: Work, table: Floats, width: float, locations: Locations) -> Floats:
    return fsic_matrix(table, width=width, locations=locations)
