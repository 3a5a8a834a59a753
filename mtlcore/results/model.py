"""The fitted model: its settings, its file, what it uses for each task, and its weights."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from mtlcore.base.errors import count
from mtlcore.base.estimator import LinearMultiTaskRegressor
from mtlcore.base.settings import controls_of
from mtlcore.base.wording import significant
from mtlcore.data.kinds import LogTransform
from mtlcore.models.fitting import Fit
from mtlcore.models.joint.estimators import AutoMultiTask, GapFiller
from mtlcore.models.methods import METHODS
from mtlcore.results.result import Block, File, Result, Table
from mtlcore.results.tables import labelled
from mtlcore.study.findings import describe_learners, tasks_by
from mtlcore.study.model_file import HOLDS_DATA, model_to_bytes


class FittedModel(Result):
    title = "The model"
    names = "nobody"

    def blocks(self) -> Iterator[Block]:
        fit = self.fit
        yield describe_settings(fit, self.run.procedure.tuned)
        if not self.hides("tasks"):
            yield from filter(None, _describe_choices(fit))
        if fit.explanation:
            yield Table(fit.explanation.table, names="tasks")
        yield (
            "model.mtl predicts new rows later, with “mtlcore predict” or under Saved model on "
            f"the Data page. {HOLDS_DATA}"
        )

    def files(self) -> dict[str, File]:
        about = f"The model, for the Data page or `mtlcore predict`. {HOLDS_DATA}"
        files = {"model.mtl": File(partial(model_to_bytes, self.run), about)}
        if explanation := self.fit.explanation:
            files[f"{METHODS[self.fit.method].table}.csv"] = File.csv(
                explanation.table.copy, "What the method found besides its predictions."
            )
        return files


def describe_settings(fit: Fit, tuned: bool) -> str:
    """The fit's method and every setting that it has."""
    method, settings, chosen = METHODS[fit.method], fit.settings, fit.settings.chosen
    unused = {"fsic"} if chosen else set()
    unused |= {"learners"} if fit.model is None else set()
    values = [
        control.describe(settings)
        for control in controls_of(settings).values()
        if control.section in set(method.reads) - unused
    ]
    values += [
        f"{name.split('__')[-1]} = {significant(value, 6)}"
        for name, value in (chosen.parameters if chosen else ())
    ]
    has_choices = "learners" in method.reads or method.grid
    how = ", tuned by cross-validation within them" if tuned and has_choices else ""
    text = f"{method.title}, fitted on {count(len(fit.experiment.train), 'label')}{how}."
    if fit.model is None:
        text = f"{method.title}, on the given predictions."
    return f"{text} {'; '.join(values)}." if values else text


def _describe_choices(fit: Fit) -> Iterator[str]:
    if explanation := fit.explanation:
        yield explanation.text
    if isinstance(fit.model, GapFiller):
        yield from fit.model.notes_
    if (chosen := fit.settings.chosen) and chosen.refinements:
        words = [
            "λ1 = {lambda1:g}, λ2 = {lambda2:g}, {locations}".format(**asdict(each))
            if each
            else "Unrefined"
            for each in chosen.refinements
        ]
        yield tasks_by(fit.experiment.dataset.task_names, words)
    yield describe_learners(fit)


class EachTask(Result):
    title = "What the model uses for each task"
    needs, names = "request", "tasks"

    def applies(self) -> bool:
        return isinstance(self.fit.model, AutoMultiTask)

    def blocks(self) -> Iterator[str]:
        assert isinstance(self.fit.model, AutoMultiTask)
        lines = zip(self.dataset.task_names, self.fit.model.describe_tasks(), strict=True)
        return (f"{name}. {text}" for name, text in lines)


class Weights(Result):
    names = "nobody"

    def applies(self) -> bool:
        return isinstance(self.fit.model, LinearMultiTaskRegressor)

    def files(self) -> dict[str, File]:
        return {"weights.csv": File.csv(self._table, "The weights behind the predictions.")}

    def _table(self) -> pd.DataFrame:
        model, experiment = self.fit.model, self.fit.experiment
        assert isinstance(model, LinearMultiTaskRegressor)
        logs = {each.column: getattr(each, "log", None) for each in experiment.encoder.encodings}
        features = [_as_modelled(name, logs.get(name)) for name in experiment.encoder.names]
        tasks = list(map(_as_modelled, experiment.dataset.task_names, experiment.transforms))
        weights = np.vstack([model.intercept_, model.coef_.T])
        return labelled(weights, "feature", ["(intercept)", *features], tasks)


def _as_modelled(name: str, log: LogTransform | None) -> str:
    return name if log is None else f"log({name} + {log.offset:.12g})"
