"""The methods that fill gaps, which learn from linked rows too where the data has any."""

from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from sklearn.base import clone

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import quote_names
from mtlcore.base.labels import Labels, fair_rows
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.data.column_names import names_individuals
from mtlcore.data.dataset import Dataset
from mtlcore.data.links.reading import MANY_SUBJECTS, has_links
from mtlcore.data.tasks import TaskSet
from mtlcore.models.interface import Obstacle, Prediction, Rows
from mtlcore.models.joint.estimators import AutoMultiTask, GapFiller
from mtlcore.models.joint.method import GapFillingMethod
from mtlcore.models.joint.model import JointModel
from mtlcore.models.linked.hiding import MOST_SAMPLED_ROWS
from mtlcore.models.linked.model import LinkedModel, Linking
from mtlcore.models.settings import Settings
from mtlcore.validation.experiment import Experiment
from mtlcore.validation.splitters import splitter_of


@dataclass(frozen=True, eq=False)
class Linked:
    """The fitted estimator for rows that stand alone, the whole model, and its inputs' names."""

    alone: GapFiller
    model: LinkedModel
    features: list[str]

    def as_part(self) -> LinkedModel:
        return self.model

    def describe_tasks(self) -> list[str]:
        """What sets each outcome's rows apart, and then what predicts a row that stands alone."""
        model, sentences = self.model, [""] * self.model.n_tasks
        if model.n_groups:
            return []
        is_one = model.history is not None and model.history.links.subjects is None
        for task in model.steady:
            sentences[task] = "It is constant within subjects, and is copied between their rows. "
        for each in model.sets:
            for task, shares in zip(
                each.tasks, each.process.covariance.shares(is_one), strict=True
            ):
                parts = ", ".join(f"{share:.0%} {name}" for name, share in shares.items())
                sentences[task] = f"What the features leave of its variance is {parts}. "
        if is_one or not isinstance(self.alone, AutoMultiTask):
            return [each.strip() for each in sentences]
        blends = zip(sentences, self.alone.describe_tasks(), strict=True)
        return [f"{text}A new subject gets the blend. {blend}" for text, blend in blends]


class LinkedMethod(GapFillingMethod):
    def train(self, work: Work, estimator: Any, experiment: Experiment) -> Any:
        return self._train(work, estimator, experiment, experiment.train)

    def _train(self, work: Work, estimator: Any, experiment: Experiment, labels: Labels) -> Any:
        dataset, rows = experiment.dataset, experiment.training_rows
        roles, links, encoder = dataset.roles, dataset.links, experiment.encoder
        if links is None or not self.uses_links(dataset):
            return super().train(work, estimator, experiment)
        # The blend is for unknown subjects, so it is not told them, and is tried on whole ones.
        inputs = encoder.positions_without({roles.subject, roles.outer_group} - {None})
        is_many = links.n_subjects >= MANY_SUBJECTS
        if is_many or not labels.splitter:
            labels = labels.under(splitter_of(dataset, experiment.seed, "subject"))
        rng = np.random.default_rng([experiment.seed, 4])
        some = labels.select(np.isin(labels.rows, fair_rows(labels, MOST_SAMPLED_ROWS, rng)))
        alone = self.train_on(work.part(None, 0, 2), estimator, experiment, inputs, some)
        # With few series, a curve in time would take their drift for known, also in an outage.
        names = (name.partition("=")[0] if name != roles.time else name for name in encoder.names)
        clocks = np.flatnonzero([name == roles.time and not is_many for name in names])
        is_group = roles.subject in (None, roles.task_column, *roles.features)
        rows = np.union1d(rows, labels.labelled_rows)
        columns = dataset.task_columns[: labels.n_tasks]

        def fit_blend(X: Floats, labels: Labels, progress: Progress) -> JointModel:
            return clone(estimator).fit(X, labels, together=columns, progress=progress).model_

        linking = Linking(
            links.take(rows), inputs, np.setdiff1d(inputs, clocks).astype(np.intp), columns,
            is_group or not names_individuals(dataset.table[roles.subject]), experiment.warps,
            fit_blend,
        )  # fmt: skip
        model = LinkedModel.fit(
            alone.model_, experiment.X[rows], labels.on_rows(rows), linking,
            self.unshared is not None, rng, work.part(None, 1, 2).progress,
        )  # fmt: skip
        return Linked(alone, model, [encoder.names[each] for each in linking.features])

    def predict(self, part: Any, rows: Rows, progress: Progress) -> Prediction:
        if not isinstance(part, LinkedModel):
            return super().predict(part, rows, progress)
        if rows.links is None:
            return super().predict(part.alone, rows._replace(X=part.for_blend(rows.X)), progress)
        return Prediction(*part.predict_linked(rows.X, rows.known, rows.links, progress))

    def predict_cells(self, work: Work, part: Any, on: Experiment, cells: Labels) -> Floats:
        if not isinstance(part, LinkedModel) or on.dataset.links is None:
            return super().predict_cells(work, part, on, cells)
        rows = cells.labelled_rows
        task_set, links = on.dataset.task_set, on.dataset.links.take(rows)
        known = task_set.known(on.train.on_rows(rows))
        means = part.predict_linked(on.X[rows], known, links, work.progress)[0]
        return means[rows.searchsorted(cells.rows), task_set.output_of(cells.tasks)]

    def for_unseen_group(self, tasks: TaskSet, settings: Settings) -> str:
        if tasks.are_groups and self.needs is None:
            return super().for_unseen_group(tasks, settings)
        return "the prediction for an average group, as far as the new rows do not show their own"

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        if not isinstance(model, Linked):
            return super().describe(model, settings, task_names)
        part, history = model.model, model.model.history
        terms = [term for each in part.sets for term in each.process.covariance.terms]
        slopes = dict.fromkeys(model.features[t.feature] for t in terms if t.feature is not None)
        notes = ["It also learns from each row's linked rows, by a Kalman smoother."]
        if slopes:
            notes.append(f"Each subject has its own slope in {quote_names(slopes)}.")
        if part.within:
            notes.append("A second blend predicts what the subjects' levels and drifts leave.")
        if len(part.sets) > 1:
            notes.append(f"There the outcomes are in {len(part.sets)} sets of related ones.")
        if history and len(history.Y) > MOST_SAMPLED_ROWS:
            notes.append(
                f"Its parameters come from about {MOST_SAMPLED_ROWS:,} rows, and its predictions "
                "use all of them."
            )
        return [*notes, *model.alone.notes_]


class LinkedGroupsMethod(LinkedMethod):
    """The same model for one target, where the tasks are its groups."""

    quick_form = "mixed"

    def uses_links(self, dataset: Dataset) -> bool:
        roles = dataset.roles
        return bool(dataset.is_one_quantity and roles.time and has_links(roles) and not roles.group)

    def obstacle(self, dataset: Dataset, labels: Labels | None = None) -> Obstacle | None:
        if (obstacle := super().obstacle(dataset, labels)) or self.uses_links(dataset):
            return obstacle
        return Obstacle(
            f"{self.title} needs groups of one quantity that are followed over time.",
            "Name the time column, or use the method Mixed model (mixed).",
        )

    def train(self, work: Work, estimator: Any, experiment: Experiment) -> Any:
        train = experiment.train
        labels = Labels.from_dense(np.asarray(experiment.dataset.task_set.known(train)))
        estimator.set_params(loss=experiment.losses[0])
        fitted = self._train(work, estimator, experiment, labels.under(train.splitter))
        return replace(fitted, model=msgspec.structs.replace(fitted.model, n_groups=train.n_tasks))

    def predict(self, part: Any, rows: Rows, progress: Progress) -> Prediction:
        if rows.links is None and rows.tasks is None:
            return Prediction(part.in_every_group(rows.X))
        return super().predict(part, rows._replace(tasks=None), progress)
