"""The fits and scores of a study on its data. All else is read from them."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, Literal, Self

import numpy as np

from mtlcore.base.limits import MOST_TASKS
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work, stage
from mtlcore.data.dataset import Dataset
from mtlcore.data.encoding import Encoding
from mtlcore.data.non_measurements import describe_non_measurements
from mtlcore.data.schema import Schema
from mtlcore.io.reading import read_frame
from mtlcore.models.fitting import Fit, Procedure, fit
from mtlcore.models.interface import Rows
from mtlcore.models.methods import METHODS
from mtlcore.models.settings import Settings
from mtlcore.study.assessment import Assessment
from mtlcore.study.fitted_model import FittedModel, Source
from mtlcore.study.forecasts import Forecaster
from mtlcore.study.predictions import (
    Predictions,
    Predictor,
)
from mtlcore.study.protocol import Protocol
from mtlcore.study.settings import (
    UPLOAD,
    DataSettings,
    Study,
)
from mtlcore.study.trials import Results, score_alone, try_out
from mtlcore.validation.experiment import Experiment, Part, narrowed, prepare
from mtlcore.validation.intervals import Errors
from mtlcore.validation.splitters import SplitSettings

Scored = Part | Literal["known"]


class Fits(FittedModel):
    """The pages' fits, the exported one, and its held-out scores. Each is made when asked for."""

    def __init__(
        self, study: Study, dataset: Dataset, work: Work, difference: str | None = None
    ) -> None:
        """`difference` says so if the study was saved with other data."""
        self.difference = difference
        name = UPLOAD if dataset.origin.file else dataset.name
        data = DataSettings(
            name, dataset.origin, dataset.sha256, dataset.roles, study.data.generator
        )
        # Other settings may change which method is the default, so what was asked is kept.
        self.asked, self.whole_dataset, self.work = replace(study, data=data), dataset, work
        self.study = replace(self.asked, method=study.method_for(dataset))
        self.dataset = narrowed(work, dataset, study.tasks) if study.tasks else dataset
        self.scored: dict[Scored, Results | None] = {}

    @property
    def key(self) -> Hashable:
        return self.whole_dataset.key, self.study

    @property
    def source(self) -> Source:
        return Source(self.dataset.name, self.dataset.sha256, self.dataset.origin)

    def with_settings(self, **changes: Any) -> Self:
        """The same data under other settings, sharing whatever is already computed."""
        return self._under(replace(self.asked, **changes), self.work)

    def at(self, values: Mapping[str, Any], work: Work | None = None) -> Self:
        """The same, with settings named by their controls' keys."""
        return self._under(self.asked.with_values(values), work or self.work)

    def _under(self, study: Study, work: Work) -> Self:
        return type(self)(study, self.whole_dataset, work, self.difference)

    def reporting_to(self, progress: Progress) -> Self:
        """The same run, with all that it has computed, under another's progress."""
        run = super().reporting_to(progress)
        vars(run).pop("for_pairs", None)
        if "exported" in vars(self):
            run.exported = replace(self.exported, work=run.work)
        return run

    @cached_property
    def for_pairs(self) -> Self:
        """This run or, where a matrix of all pairs would be too large, the largest tasks'."""
        if not self.dataset.has_too_many_pairs:
            return self
        tasks = np.array(self.study.tasks or range(len(self.dataset.tasks)))
        largest = tuple(tasks[list(self.dataset.largest_tasks())].tolist())
        return self.with_settings(method=self.study.method, tasks=largest)

    @property
    def pairs_note(self) -> str | None:
        if self.for_pairs is self:
            return None
        return (
            f"Matrices, clusters and the embedding take the {MOST_TASKS} largest of the "
            f"{len(self.dataset.tasks):,} groups, fitted on their own."
        )

    def experiment(self, split: SplitSettings | None = None) -> Experiment:
        return prepare(self.work, self.whole_dataset, split or self.study.split, self.study.tasks)

    def fit(self, method: str) -> Fit:
        """A method as its page shows it: at the sliders, on this split's training labels."""
        return fit(method, self._at_sliders(method), self.experiment(), self.work)

    def key_of(self, method: str) -> Hashable:
        """The key that `fit` would have, without fitting."""
        return method, self._at_sliders(method), self.experiment().key

    def _at_sliders(self, method: str) -> Settings:
        return METHODS[method].own(replace(self.study, chosen=None))

    @property
    def procedure(self) -> Procedure:
        """How the study's method is fitted for an export."""
        study, method = self.study, METHODS[self.study.method]
        if study.chosen is not None and study.chosen.method != study.method:
            study = replace(study, chosen=None)
        tuned = study.tuned or (study.chosen is None and not method.has_sliders)
        return Procedure(
            study.method, method.own(Settings(study.learners) if tuned else study), tuned
        )

    @cached_property
    def exported(self) -> Fit:
        """The procedure on all labels. Every prediction and every exported file comes from it."""
        return self.procedure.fit(self.on_all_labels(), self.work)

    @property
    def for_effects(self) -> Self:
        """This run or, where its method takes the task column's groups for subjects, `mixed`."""
        is_linked = METHODS[self.study.method].uses_links(self.dataset)
        if is_linked and self.dataset.roles.task_column:
            return self.with_settings(method="mixed", tuned=False)
        return self

    def on_all_labels(self) -> Experiment:
        return self.experiment(SplitSettings("all", "own", 0, 0, self.study.split.seed))

    def exported_study(self) -> Study:
        """The study, with the settings that the exported fit has and with its columns' kinds."""
        settings, reads = self.exported.settings, METHODS[self.study.method].reads
        fitted = {name: getattr(settings, name) for name in (*reads, "chosen")}
        data = replace(self.study.data, roles=self.whole_dataset.roles_with_kinds)
        return replace(self.study, **fitted, data=data, tuned=self.procedure.tuned)

    def protocol(self, part: Part = "validation") -> Protocol:
        """How the procedure is scored: by cross-validation, or on the pages' test rows."""
        split = self.study.split
        if part == "validation":
            protocol = Protocol.cross_validation(self.whole_dataset, self.procedure, split.seed)
        else:
            validation = split.validation if self.dataset.task_set.are_given else 0
            protocol = Protocol.once(replace(split, labels_per_task="all", validation=validation))
        return replace(protocol, is_of_export=True)

    def results(self, part: Scored = "validation") -> Results | None:
        """Where these are for new subjects, "known" has those for a known one's further rows."""
        if part in self.scored:
            return self.scored[part]
        if part == "known":
            self.scored[part] = self._for_known_subjects()
        else:
            self.scored[part] = self.try_out(self.procedure, self.protocol(part))
        return self.scored[part]

    def _for_known_subjects(self) -> Results | None:
        dataset = self.whole_dataset
        if not METHODS[self.study.method].uses_links(dataset):
            return None
        if (protocol := self.protocol().for_known_subjects(dataset)) is None:
            return None
        return score_alone(self.work, dataset, self.study.tasks, self.procedure, protocol)

    def assessment(self, part: Scored = "validation") -> Assessment | None:
        if (results := self.results(part)) is None:
            return None
        return Assessment(self.exported, results.held_out(self.study.method), results.protocol)

    def try_out(self, procedure: Procedure, protocol: Protocol) -> Results | None:
        return try_out(self.work, self.whole_dataset, self.study.tasks, procedure, protocol)

    @property
    def predictor(self) -> Predictor:
        fitted = self.exported

        def errors() -> list[Errors]:
            # A model that fills gaps has its own, in both questions.
            return each.errors if not fitted.fills_gaps and (each := self.assessment()) else []

        def encoding() -> Encoding:
            # The cached experiment may be of another file with the same table.
            on = fitted.experiment
            return Encoding(self._schema, on.encoder, on.targets, on.rules)

        forecaster = Forecaster.of(replace(fitted, work=self.work), cache(errors))
        return Predictor(self.study, self.dataset.roles, forecaster, encoding)

    @cached_property
    def _schema(self) -> Schema:
        return self.whole_dataset.schema_of(self.study.tasks)

    def _own_rows(self, coverage: float) -> Predictions:
        # Not in the cache, where another file with the same table would find it.
        reading = self.whole_dataset.reading or read_frame(self.dataset.table)
        return self._predict_own(self.exported, coverage).of_reading(reading)

    @stage
    def _predict_own(self, fitted: Fit, coverage: float) -> Predictions:
        dataset, experiment = self.dataset, fitted.experiment
        groups = dataset.row_groups if dataset.roles.task_column else None
        table, known = dataset.table, dataset.task_set.known(dataset.labels)
        # The labels as the model learned them, so that it knows its own rows again.
        learned = dataset.task_set.known(experiment.labels) if fitted.fills_gaps else None
        rows = Rows(experiment.X, None, groups, learned, fitted.links)
        if self.study.tasks and dataset.task_set.are_groups and known is not None:
            kept = dataset.row_groups >= 0
            table, rows, known = table[kept], rows.take(kept), known[kept]
        notes = [*describe_non_measurements(dataset.table, dataset.set_aside), *experiment.notes]
        return self.predictor.for_rows(table, rows, known, coverage, notes)
