"""The methods that fill gaps, which learn from linked rows too where the data has any."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import quote_names
from mtlcore.base.labels import Labels
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.data.column_names import names_individuals
from mtlcore.data.linking import MANY_SUBJECTS
from mtlcore.models.interface import Prediction, Rows
from mtlcore.models.joint.estimators import AutoMultiTask, GapFiller
from mtlcore.models.joint.method import GapFillingMethod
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
        dataset, labels, rows = experiment.dataset, experiment.train, experiment.training_rows
        roles, links, encoder = dataset.roles, dataset.links, experiment.encoder
        if links is None or not self.uses_links(dataset):
            return super().train(work, estimator, experiment)
        # The blend is for unknown subjects, so it is not told them, and is tried on whole ones.
        is_told = roles.task_column not in (roles.subject, roles.outer_group)
        X = experiment.X if is_told else experiment.X[:, : encoder.n_features]
        if links.series.max() + 1 >= MANY_SUBJECTS or not labels.splitter:
            labels = labels.under(splitter_of(dataset, experiment.seed, "subject"))
        alone = self.train_on(work.part(None, 0, 2), estimator, experiment, X, labels)
        # With few series, a curve in time would take their drift for known, also in an outage.
        clock = roles.time if links.series.max() + 1 < MANY_SUBJECTS else None
        features = np.flatnonzero([name != clock for name in encoder.names[: X.shape[1]]])
        is_group = roles.subject in (None, roles.task_column) or not names_individuals(
            dataset.table[roles.subject]
        )
        rows = np.union1d(rows, labels.labelled_rows)
        model = LinkedModel.fit(
            alone.model_, X[rows], labels.on_rows(rows),
            Linking(links.take(rows), features, dataset.task_columns, is_group, experiment.warps),
            self.unshared is not None, np.random.default_rng([experiment.seed, 4]),
            work.part(None, 1, 2).progress,
        )  # fmt: skip
        return Linked(alone, model, [encoder.names[each] for each in features])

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
        known, links = on.train.on_rows(rows).to_dense(), on.dataset.links.take(rows)
        return cells.pick(part.predict_linked(on.X[rows], known, links, work.progress)[0])

    def describe(self, model: Any, settings: Settings, task_names: list[str]) -> list[str]:
        if not isinstance(model, Linked):
            return super().describe(model, settings, task_names)
        part, history = model.model, model.model.history
        terms = [term for each in part.sets for term in each.process.covariance.terms]
        slopes = dict.fromkeys(model.features[t.feature] for t in terms if t.feature is not None)
        notes = ["It also learns from each row's linked rows, by a Kalman smoother."]
        if slopes:
            notes.append(f"Each subject has its own slope in {quote_names(slopes)}.")
        if len(part.sets) > 1:
            notes.append(f"There the outcomes are in {len(part.sets)} sets of related ones.")
        if history and len(history.Y) > MOST_SAMPLED_ROWS:
            notes.append(
                f"Its parameters come from about {MOST_SAMPLED_ROWS:,} rows, and its predictions "
                "use all of them."
            )
        return [*notes, *model.alone.notes_]
