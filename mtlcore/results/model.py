"""The fitted model: its settings, its file, what it uses for each task, and its weights."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from mtlcore.models.methods import METHODS
from mtlcore.results.result import Block, File, Result, Table
from mtlcore.results.tables import labelled
from mtlcore.study.model_file import HOLDS_DATA, can_be_saved, model_to_bytes

_HOLDS_TRACES = (
    "It holds no table and no identifiers. But values of the training rows can be worked out from "
    "a model with kernels or trees, so it is not anonymous."
)


class ModelSummary(Result):
    title = "The model"
    names = "nobody"

    def blocks(self) -> Iterator[Block]:
        fit = self.fit
        if self.hides("tasks"):  # What it found may name them, and not only in quotes.
            yield f"{METHODS[fit.method].title}, with the settings below."
        else:
            yield fit.describe(self.run.procedure.tuned)
        if explanation := fit.explanation:
            yield Table(explanation.table, names="tasks")
        yield self._about_file()

    def _about_file(self) -> str:
        if not can_be_saved(self.run):
            return (
                "There is no model.mtl, because this method cannot be stored without its training "
                "table. To get one with the table in it, turn on “Keep the table in the model "
                "file”, or add --model-with-data."
            )
        holds = HOLDS_DATA if self.run.study.model_with_data else _HOLDS_TRACES
        return (
            "model.mtl predicts new rows later, with “mtlcore predict” or under Saved model on "
            f"the Data page. {holds}"
        )

    def files(self) -> dict[str, File]:
        files = {}
        if can_be_saved(self.run):
            files["model.mtl"] = File(partial(model_to_bytes, self.run), self._about_file())
        if explanation := self.fit.explanation:
            files[f"{METHODS[self.fit.method].table}.csv"] = File.csv(
                explanation.table.copy, "What the method found besides its predictions."
            )
        return files


class EachTask(Result):
    title = "What the model uses for each task"
    needs, names = "request", "tasks"

    def applies(self) -> bool:
        return bool(self.fit.describe_tasks())

    def blocks(self) -> list[str]:
        return self.fit.describe_tasks()


class Weights(Result):
    names = "nobody"

    def applies(self) -> bool:
        return hasattr(self.fit.model, "coef_")

    def files(self) -> dict[str, File]:
        return {"weights.csv": File.csv(self._table, "The weights behind the predictions.")}

    def _table(self) -> pd.DataFrame:
        model, experiment = self.fit.model, self.fit.experiment
        kind, names = experiment.targets.kind, self.dataset.task_names
        tasks = [kind(number).label(name) for number, name in enumerate(names)]
        weights = np.vstack([model.intercept_, model.coef_.T])
        return labelled(weights, "feature", ["(intercept)", *experiment.encoder.labels], tasks)
