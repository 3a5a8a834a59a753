"""The completed table, and the predictions and intervals behind it.

`mtlcore predict` needs only this result, so it imports nothing that draws.
"""

from collections.abc import Iterator
from dataclasses import replace

from mtlcore.results.fills import complete
from mtlcore.results.result import File, Result, Table
from mtlcore.study.fitted_model import FittedModel
from mtlcore.study.predictions import Predictions

# These are always written, so a folder can be checked for them before the long work.
PREDICTION_FILES = ("completed.csv", "completed_cells.csv", "predictions.csv", "intervals.csv")

_FIRST_ROWS, _MOST_COLUMNS = 100, 30


class CompletedTable(Result):
    title = "The predictions"

    def blocks(self) -> Iterator[Table]:
        source = "your table" if self.export.new_rows is None else "the new file"
        yield preview(self.run, self.export.predictions, source)

    def files(self) -> dict[str, File]:
        files = prediction_files(self.run, self.export.predictions)
        if self.export.new_rows is None:
            return files
        own = prediction_files(self.run, self.run.predictions())
        return {
            name: replace(file, about=f"About the new rows. {file.about}")
            for name, file in files.items()
        } | self.export.of_own_rows(own)


def prediction_files(run: FittedModel, predictions: Predictions) -> dict[str, File]:
    completed = complete(run.predictor, predictions)
    files = {
        "completed.csv": File(
            completed.csv,
            "The table as you wrote it, with the gaps in the targets filled. For regressions and "
            "tests, use imputations.csv instead.",
        )
    }
    if completed.workbook_name:
        files[completed.workbook_name] = File(
            completed.workbook,
            "Your own workbook, with the gaps in the targets filled and coloured.",
        )
    files["completed_cells.csv"] = File(
        completed.marks_csv, "The row and column of every cell that was filled."
    )
    files["predictions.csv"] = File.csv(
        lambda: predictions.table, "A prediction for every row and task, in the targets' own units."
    )
    files["intervals.csv"] = File.csv(
        lambda: run.predictor.intervals(predictions),
        "A lower and an upper end for each prediction.",
    )
    if any(task.binary for task in predictions.tasks):
        files["classes.csv"] = File.csv(
            lambda: run.predictor.classes(predictions),
            "The likeliest class in your own words, and each class's probability.",
        )
    return files


def preview(run: FittedModel, predictions: Predictions, source: str) -> Table:
    # Rounding keeps each column's total, so the first rows depend on all the others.
    cells, is_filled = complete(run.predictor, predictions, _FIRST_ROWS).head(_FIRST_ROWS)
    if not is_filled.any(axis=None):
        return Table(predictions.table[:_FIRST_ROWS], f"The first predictions for {source}.")
    # Wide tables show the columns with filled cells, and the first others.
    others = cells.columns[~is_filled.any()]
    cells = cells.drop(columns=others[_MOST_COLUMNS:])
    caption = f"The first rows of completed.csv: {source}, with the filled cells coloured."
    return Table(cells, caption, marked=is_filled[cells.columns])
