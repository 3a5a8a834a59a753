"""`fit` makes every model that is shown, scored or exported. `tune` only finds it settings."""

import warnings
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import ParameterGrid

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks
from mtlcore.base.errors import DataError
from mtlcore.base.estimator import Explanation, MultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.solving import part_of
from mtlcore.base.stages import Work, stage
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.models import training as models
from mtlcore.models.joint.estimators import GapFiller
from mtlcore.models.joint.model import JointModel
from mtlcore.models.methods import METHODS, check_suited, needs_features
from mtlcore.models.mixed import GroupRegressor, MixedModel
from mtlcore.models.refinement import refine_each
from mtlcore.models.settings import Chosen, FETRSettings, Settings
from mtlcore.validation.experiment import Experiment, Part
from mtlcore.validation.gains import Gains, Scoring, task_scores
from mtlcore.validation.splitters import best_point, joint_merit

# Held-out rows beyond these add little to a reading's precision, and much to a slider's delay.
MOST_READ_ROWS = 4000


class Predicted(NamedTuple):
    """Predictions in the targets' own units, and which were held to a plausible range.

    `margins` are the intervals' half-widths, if the model sizes its own, on the scale that it fits.
    """

    values: Floats
    is_held: Mask
    margins: Floats | None


@dataclass(frozen=True, eq=False)
class Fit:
    """A method with concrete settings, fitted on an experiment's training labels.

    Attributes
    ----------
    model : predicts before any refinement; None where the data holds the predictions.
    refiners : one or None for each task, if the method refines.
    """

    method: str
    settings: Settings
    experiment: Experiment
    model: MultiTaskRegressor | None
    refiners: Sequence[FSICRefiner | None]
    work: Work

    @property
    def key(self) -> Hashable:
        return self.method, self.settings, self.experiment.key

    @property
    def refiner(self) -> FSICRefiner | None:
        """The refiner of all tasks, unless each has chosen its own."""
        return self.refiners[0] if self.refiners and self.settings.chosen is None else None

    @property
    def learners(self) -> list[str]:
        """The name of each task's learner, if the method has learners."""
        return list(getattr(getattr(self.model, "learners_", self.model), "chosen_", ()))

    @property
    def joint(self) -> JointModel | None:
        """The model, if it can use the targets that this data's rows have."""
        is_wide = self.experiment.dataset.layout == "wide"
        return self.model.model_ if is_wide and isinstance(self.model, GapFiller) else None

    @property
    def mixed(self) -> MixedModel | None:
        return self.model if isinstance(self.model, MixedModel) else None

    @property
    def explanation(self) -> Explanation | None:
        """What the method found besides its predictions, such as an order of the tasks."""
        model: Any = self.model
        return (
            model.explain(self.experiment.dataset.task_names)
            if METHODS[self.method].table
            else None
        )

    @property
    def uses_known(self) -> bool:
        """Whether a row's other targets change its predictions. An unshared form ignores them."""
        return self.joint is not None and METHODS[self.method].unshared is not None

    def beside(self, method: str) -> "Fit":
        """Another method on the same labels, at the same settings."""
        return fit(method, self.settings, self.experiment, self.work)

    def unrefined(self) -> "Fit":
        return self.beside("independent") if self.refiners else self

    def predict(
        self,
        X: Floats,
        groups: Indices | None = None,
        known: Floats | None = None,
        coverage: float = 0.9,
    ) -> Predicted:
        """Predict rows, whose `known` targets are in their own units, and where group −1 is unseen.

        Where the groups are the tasks, `groups` gives one column, for each row's own.
        """
        experiment, n_tasks = self.experiment, len(self.experiment.dataset.tasks)
        tasks = groups if experiment.dataset.layout == "grouped" else None
        values = np.empty((len(X), n_tasks if tasks is None else 1))
        is_held = np.zeros(values.shape, dtype=bool)
        has_margins = self.joint or (self.mixed and groups is not None)
        margins = np.empty_like(values[: len(X) * bool(has_margins)])
        width = n_tasks if self.refiners else values.shape[1]
        chunks = list(row_chunks(len(X), max(width, X.shape[1])))
        for number, chunk in enumerate(chunks):
            self.work.progress("Predicting", chunk.start / len(X))
            if self.joint:
                given = None if known is None else experiment.table_as_modelled(known[chunk])
                step = part_of(self.work.progress, "Predicting", number, len(chunks))
                raw, margins[chunk] = self.joint.predict(X[chunk], given, coverage, step)
            elif isinstance(self.model, GroupRegressor) and groups is not None:
                raw, spreads = self.model.predict_in(X[chunk], groups[chunk])
                if self.mixed:
                    margins[chunk] = self.mixed.margins(spreads, coverage)
            elif tasks is None:
                raw = self._table(X[chunk])
            else:
                raw = self._own(X[chunk], tasks[chunk])[:, None]
            rows = np.arange(chunk.start, chunk.stop)[:, None]
            columns = np.arange(n_tasks) if tasks is None else tasks[chunk, None]
            values[chunk] = experiment.plausible(raw, X, rows, columns)
            is_held[chunk] = np.abs(values[chunk] - raw) > 0
        if tasks is None or experiment.dataset.is_one_quantity:
            for task, column in enumerate(values.T):
                column[:] = experiment.in_own_units(task, column)
        else:
            values[tasks < 0] = np.nan
            for task in range(n_tasks):
                values[tasks == task] = experiment.in_own_units(task, values[tasks == task])
        return Predicted(values, is_held, margins if has_margins else None)

    def in_groups(self, cells: Labels) -> tuple[Floats, Floats]:
        """A model of groups' prediction of each of the data's cells, and its spread."""
        assert isinstance(self.model, GroupRegressor)
        rows, dataset = cells.labelled_rows, self.experiment.dataset
        places = rows.searchsorted(cells.rows), cells.tasks * (dataset.layout == "wide")
        means, spreads = self.model.predict_in(self.experiment.X[rows], dataset.row_groups[rows])
        return means[places], spreads[places]

    def _table(self, X: Floats) -> Floats:
        return self._refine(X if self.model is None else self.model.predict(X))

    def _refine(self, S: Floats) -> Floats:
        return refine_each(self.refiners, S, self.work.progress) if self.refiners else S

    def _own(self, X: Floats, tasks: Indices) -> Floats:
        if self.model is not None and not self.refiners:
            return self.model.predict_for(X, tasks)
        F = self._table(X)
        return np.where(tasks < 0, F.mean(axis=1), F[np.arange(len(F)), tasks])

    @stage
    def sample(self) -> Floats:
        """Every task's predictions on a sample of the rows that are not held out."""
        if self.refiners:
            return self._refine(self.unrefined().sample())
        X, dataset = self.experiment.sample(), self.experiment.dataset
        if isinstance(self.model, GroupRegressor) and dataset.layout == "wide":
            return self.model.predict_in(X, dataset.row_groups[self.experiment.sample_rows()])[0]
        return self._table(X)

    @stage
    def _held_out_table(self, part: Part, most_rows: int | None) -> Floats:
        return self._table(
            self.experiment.X[self.experiment.held_out(part, most_rows).labelled_rows]
        )

    @stage
    def held_out(self, part: Part, most_rows: int | None) -> Floats:
        """A prediction for each label of `Experiment.held_out`, on the scale that models fit."""
        X, cells = self.experiment.X, self.experiment.held_out(part, most_rows)
        if len(cells) == 0:
            return np.empty(0)
        if self.refiners or self.model is None:
            raw = cells.pick(self._refine(self.unrefined()._held_out_table(part, most_rows)))
        elif self.joint:
            # Where cells were held out and not rows, the rows have training labels to go by.
            rows = cells.labelled_rows
            known = self.experiment.train.on_rows(rows).to_dense()
            raw = cells.pick(self.joint.predict(X[rows], known, progress=self.work.progress)[0])
        elif isinstance(self.model, GroupRegressor):
            raw = self.in_groups(cells)[0]
        else:
            raw = self.model.predict_cells(X, cells)
        return self.experiment.plausible(raw, X, cells.rows, cells.tasks)

    @stage
    def scores(self, part: Part) -> Floats:
        cells = self.experiment.held_out(part, MOST_READ_ROWS)
        return task_scores(cells, self.held_out(part, MOST_READ_ROWS), self.experiment.metrics)

    @stage
    def gains(self, part: Part, over: str | None = None) -> Gains:
        """This split's gains over another method, by default this one without its sharing."""
        other = self.beside(over or METHODS[self.method].unshared or self.method)
        cells = self.experiment.held_out(part, MOST_READ_ROWS)
        scoring = Scoring.of(self.experiment.dataset, cells.counts[None], variances_of(cells))
        return scoring.gains(other.scores(part)[None], self.scores(part)[None])


def variances_of(labels: Labels) -> Floats:
    return labels.task_means((labels.values - labels.task_means(labels.values)[labels.tasks]) ** 2)


def fit(method: str, settings: Settings, experiment: Experiment, work: Work) -> Fit:
    """Fit a method with these settings on an experiment's training labels."""
    entry = METHODS[method]
    settings, model = entry.own(settings), None
    check_suited(method, experiment)
    if experiment.dataset.layout != "predictions":
        model = entry.train(work, experiment, settings)
    elif settings.chosen is not None:
        raise DataError(" ".join(needs_features(entry.title)))
    refiners = models.refiners(work, experiment, settings) if entry.locations else ()
    return Fit(method, settings, experiment, model, refiners, work)


def tune(method: str, settings: Settings, experiment: Experiment, work: Work) -> Settings:
    """The method's best settings on the experiment's folds. No slider's position counts."""
    if experiment.dataset.layout == "predictions":
        raise DataError(" ".join(needs_features(f"Tuning {METHODS[method].title}")))
    check_suited(method, experiment)
    with warnings.catch_warnings():
        # Poor corners of a grid may not converge; validation passes over them.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return _search(work, experiment, method, METHODS[method].own(Settings(settings.learners)))


@stage
def _search(work: Work, experiment: Experiment, method: str, start: Settings) -> Settings:
    entry = METHODS[method]
    if "learners" in entry.reads:
        learners = models.task_learners(work, experiment, start.learners)
        points = models.refinements(work, experiment, start, entry.locations)
        return replace(start, chosen=Chosen(method, (), tuple(learners.chosen_.tolist()), points))

    def at(point: dict[str, Any]) -> Settings:
        if "fetr" in entry.reads:
            return Settings(fetr=FETRSettings(**point))
        return Settings(chosen=Chosen(method, tuple(point.items())))

    grid = list(map(at, ParameterGrid(dict(entry.grid))))
    if len(grid) == 1:
        return grid[0]
    scales = (
        None if experiment.dataset.is_one_quantity else Scaling.of_tasks(experiment.train).scale
    )

    def merits(number: int) -> Iterator[float]:
        fold, n_fits = experiment.in_fold(number), len(experiment.folds) * len(grid)
        estimator = entry.build and entry.build(fold)
        for position, point in enumerate(grid):
            step = work.part("Tuning", number * len(grid) + position, n_fits)
            if estimator and getattr(estimator, "warm_start", False) and point.chosen:
                # One estimator serves every point, to go on from its last solution.
                model = models.train(
                    step, estimator.set_params(**dict(point.chosen.parameters)), fold
                )
            else:
                model = entry.train(step, fold, point)
            predicted = model.predict_cells(fold.X, fold.validation)
            yield joint_merit(fold.validation, predicted, fold.losses, scales)

    return grid[best_point(list(merits(number)) for number in range(len(experiment.folds)))]


class Procedure(NamedTuple):
    """A way to get a `Fit` from any labels: at these settings, or at those that tuning finds."""

    method: str
    settings: Settings
    tuned: bool

    def fit(self, experiment: Experiment, work: Work) -> Fit:
        settings = self.settings
        if self.tuned:
            settings = tune(self.method, settings, experiment.before_refit or experiment, work)
        return fit(self.method, settings, experiment, work)

    @property
    def is_slow(self) -> bool:
        is_quick = self.settings.learners in ("quick", "ridge", "kernel_ridge", "linear")
        is_network = self.settings.fetr.model == "network"
        return self.tuned or not is_quick or is_network or METHODS[self.method].is_joint

    def beside(self, method: str) -> "Procedure":
        """Another method, treated alike."""
        tuned = self.tuned or self.settings.chosen is not None or not METHODS[method].has_sliders
        return Procedure(method, self.settings, tuned)
