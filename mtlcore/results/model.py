"""The fitted model: its settings, its file, what it uses for each task, and its weights."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from mtlcore.models.methods import METHODS
from mtlcore.results.result import Block, File, Result, Table
from mtlcore.results.tables import labelled
from mtlcore.study.model_file import HOLDS_DATA, model_to_bytes


class FittedModel(Result):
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
