"""`fit` makes every model that is shown, scored or exported. `tune` only finds it settings."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError, count
from mtlcore.base.estimator import Explanation
from mtlcore.base.links import Links
from mtlcore.base.settings import controls_of
from mtlcore.base.stages import Work, stage
from mtlcore.base.wording import Finding, significant
from mtlcore.fsic.refiner import FSICRefiner
from mtlcore.models.covariances import Covariances
from mtlcore.models.interface import Obstacle, Rows
from mtlcore.models.learner_methods import learners_of
from mtlcore.models.methods import METHODS
from mtlcore.models.mixed.estimators import MixedModel
from mtlcore.models.settings import Settings
from mtlcore.validation.experiment import Experiment, Part
from mtlcore.validation.gains import Gains, Scoring, task_scores

# Held-out rows beyond these add little to a reading's precision, and much to a slider's delay.
MOST_READ_ROWS = 4000


@dataclass(frozen=True, eq=False)
class Fit:
    """A method with concrete settings, and its `model`, fitted on the training labels."""

    method: str
    settings: Settings
    experiment: Experiment
    model: Any
    work: Work

    @property
    def key(self) -> Hashable:
        return self.method, self.settings, self.experiment.key

    @cached_property
    def part(self) -> Any:
        """The model as a `Part`, through which it predicts."""
        return self.model.as_part()

    @property
    def refiners(self) -> Sequence[FSICRefiner | None]:
        """One or None for each task, if the method refines."""
        return getattr(self.model, "refiners_", ())

    @property
    def refiner(self) -> FSICRefiner | None:
        """The refiner of all tasks, unless each has chosen its own."""
        return self.refiners[0] if self.refiners and self.settings.chosen is None else None

    @property
    def learners(self) -> list[str]:
        """The name of each task's learner, if the method has learners."""
        is_given = self.experiment.dataset.task_set.are_given
        return (
            ["your own model"] * self.experiment.train.n_tasks
            if is_given
            else learners_of(self.model)
        )

    @property
    def fills_gaps(self) -> bool:
        """Whether the model has errors of its own for gaps, beside those for new rows."""
        has_gaps = self.experiment.dataset.task_set.are_targets or self.links is not None
        return METHODS[self.method].fills_gaps and has_gaps

    @property
    def links(self) -> Links | None:
        """The data's, if the model uses them."""
        dataset = self.experiment.dataset
        return dataset.links if METHODS[self.method].uses_links(dataset) else None

    @property
    def mixed(self) -> MixedModel | None:
        return self.model if isinstance(self.model, MixedModel) else None

    @property
    def covariances(self) -> Covariances | None:
        return Covariances.of(self.work, self.experiment, self.model)

    @property
    def explanation(self) -> Explanation | None:
        """What the method found besides its predictions, such as an order of the tasks."""
        task_names = self.experiment.dataset.task_names
        return self.model.explain(task_names) if METHODS[self.method].table else None

    @property
    def uses_known(self) -> bool:
        """Whether a row's other targets change its predictions. An unshared form ignores them."""
        return METHODS[self.method].uses_known(self.experiment.dataset.task_set)

    def describe(self, tuned: bool) -> str:
        """The method, every setting that it has, and what it found."""
        method, settings, dataset = METHODS[self.method], self.settings, self.experiment.dataset
        sections = set(method.reads) - ({method.section} if settings.chosen else set())
        if dataset.task_set.are_given:
            start, sections = f"{method.title}, on the given predictions.", sections - {"learners"}
        else:
            has_choices = "learners" in sections or len(method.points) > 1
            how = ", tuned by cross-validation within them" * (tuned and has_choices)
            start = f"{method.title}, fitted on {count(len(self.experiment.train), 'label')}{how}."
        controls = controls_of(settings).values()
        values = [each.describe(settings) for each in controls if each.section in sections]
        values += [
            f"{name.split('__')[-1]} = {significant(value, 6)}"
            for name, value in (settings.chosen.parameters if settings.chosen else ())
        ]
        sentences = [start, "; ".join(values) + "." * bool(values)]
        sentences += [explanation.text] if (explanation := self.explanation) else []
        sentences += method.describe(self.model, settings, dataset.task_names)
        return " ".join(filter(None, sentences))

    def warnings(self, *, matrices: bool = True) -> list[Finding]:
        """What needs care in the solver, in the data and, if they are shown, in the `matrices`."""
        method = METHODS[self.method]
        return method.warnings(self.work, self.experiment, self.model, self.settings, matrices)

    def describe_tasks(self) -> list[str]:
        """A line for each task on what its model uses, if the method has that much to say."""
        texts: list[str] = getattr(self.model, "describe_tasks", list)()
        names = self.experiment.dataset.task_names
        return [f"{name}. {text}" for name, text in zip(names, texts, strict=False)]

    def beside(self, method: str) -> "Fit":
        """Another method on the same labels, at the same settings."""
        return fit(method, self.settings, self.experiment, self.work)

    def unrefined(self) -> "Fit":
        return self.beside(str(METHODS[self.method].unshared)) if self.refiners else self

    def _table(self, rows: Indices) -> Floats:
        """Every task's prediction on some of the data's rows."""
        dataset, groups = self.experiment.dataset, None
        if dataset.task_set.are_targets and dataset.roles.task_column:
            groups = dataset.row_groups[rows]
        wanted = Rows(self.experiment.X[rows], groups=groups)
        return METHODS[self.method].predict(self.part, wanted, self.work.progress).means

    # A refinement starts from its learners' cached predictions, which no slider changes.

    @stage
    def sample(self) -> Floats:
        """Every task's predictions on a sample of the rows that are not held out."""
        if self.refiners:
            return self.part.refine(self.unrefined().sample(), self.work.progress)
        return self._table(self.experiment.sample_rows())

    @stage
    def _held_out_table(self, part: Part, most_rows: int | None) -> Floats:
        return self._table(self.experiment.held_out(part, most_rows).labelled_rows)

    @stage
    def held_out(self, part: Part, most_rows: int | None) -> Floats:
        """A prediction for each label of `Experiment.held_out`, on the scale that models fit."""
        experiment, cells = self.experiment, self.experiment.held_out(part, most_rows)
        if len(cells) == 0:
            return np.empty(0)
        if self.refiners:
            unrefined = self.unrefined()._held_out_table(part, most_rows)
            raw = cells.pick(self.part.refine(unrefined, self.work.progress))
        else:
            raw = METHODS[self.method].predict_cells(self.work, self.part, experiment, cells)
        return experiment.targets.plausible(raw, experiment.X, cells.rows, cells.tasks)

    @stage
    def scores(self, part: Part) -> Floats:
        cells = self.experiment.held_out(part, MOST_READ_ROWS)
        return task_scores(cells, self.held_out(part, MOST_READ_ROWS), self.experiment.metrics)

    @stage
    def gains(self, part: Part, over: str | None = None) -> Gains:
        """This split's gains over another method, by default this one without its sharing."""
        other = self.beside(over or METHODS[self.method].unshared or self.method)
        cells = self.experiment.held_out(part, MOST_READ_ROWS)
        scoring = Scoring.of(self.experiment.dataset, cells.counts[None], cells.task_variances())
        return scoring.gains(other.scores(part)[None], self.scores(part)[None])


def fit(name: str, settings: Settings, experiment: Experiment, work: Work) -> Fit:
    """Fit a method with these settings on an experiment's training labels."""
    method = METHODS[name]
    method.check(experiment.dataset, experiment.train)
    settings = method.own(settings)
    return Fit(name, settings, experiment, method.fit(work, experiment, settings), work)


def tune(name: str, settings: Settings, experiment: Experiment, work: Work) -> Settings:
    """The method's best settings on the experiment's folds. No slider's position counts."""
    method = METHODS[name]
    if experiment.dataset.task_set.are_given:
        raise DataError(str(Obstacle.no_features(f"Tuning {method.title}")))
    method.check(experiment.dataset, experiment.train)
    with warnings.catch_warnings():
        # Poor corners of a grid may not converge; validation passes over them.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return _tuned(work, experiment, name, method.own(Settings(settings.learners)))


@stage
def _tuned(work: Work, experiment: Experiment, name: str, start: Settings) -> Settings:
    return METHODS[name].tune(work, experiment, name, start)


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
        return self.tuned or METHODS[self.method].is_slow(self.settings)

    def beside(self, method: str) -> "Procedure":
        """Another method, treated alike."""
        tuned = self.tuned or self.settings.chosen is not None or not METHODS[method].has_sliders
        return Procedure(method, self.settings, tuned)
