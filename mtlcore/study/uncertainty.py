"""Intervals and class probabilities beside a table of predictions."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mtlcore.base.calibration import too_few_labels
from mtlcore.data.arrays import Floats, Indices, Mask
from mtlcore.data.columns import as_text
from mtlcore.evaluation.fitting import Fit
from mtlcore.study.assessment import Assessment
from mtlcore.study.predicting import Predictions

# Called only for a model without errors of its own, since it may have to cross-validate.
Assess = Callable[[], Assessment | None]


def intervals(fit: Fit, predictions: Predictions, assess: Assess) -> pd.DataFrame:
    """Two columns for each column of predictions, blank where too few labels allow none."""
    values, margins = predictions.values.to_numpy(), predictions.margins
    ends = np.full((*values.shape, 2), np.nan)
    by_task = _margins(fit, predictions, assess) if margins is None else np.empty(0)
    for task, rows, column in _cells(fit, predictions):
        own = by_task[task] if margins is None else margins[rows, column]
        ends[rows, column, 0], ends[rows, column, 1] = fit.experiment.interval(
            task, values[rows, column], own
        )
    names = [f"{name}_{end}" for name in predictions.values for end in ("lower", "upper")]
    table = pd.DataFrame(ends.reshape(len(values), len(names)), columns=names, copy=False)
    return pd.concat([predictions.identifiers, table], axis=1)


def check_intervals(fit: Fit, predictions: Predictions, assess: Assess) -> list[str]:
    """A sentence on each kind of prediction that gets no interval."""
    tasks, notes = predictions.tasks if fit.mixed else fit.experiment.dataset.tasks, []
    if lacking := np.flatnonzero(np.isinf(_margins(fit, predictions, assess))).tolist():
        notes.append(too_few_labels([tasks[t].name for t in lacking], predictions.coverage))
    if (
        not fit.mixed
        and predictions.row_tasks is not None
        and (n_unseen := np.sum(predictions.row_tasks < 0))
    ):
        notes.append(f"Rows of an unseen task, which get no interval: {n_unseen:,}.")
    return notes


def classes(fit: Fit, predictions: Predictions, assess: Assess) -> pd.DataFrame:
    """For each yes/no target or target with classes: the answer, and each one's probability."""
    columns, chances = [predictions.identifiers], chances_of_yes(fit, predictions, assess)
    known = np.full_like(chances, np.nan) if predictions.known is None else predictions.known
    for positions, values in predictions.by_target():
        task, yes = predictions.tasks[positions[0]], chances[:, positions[0]]
        if len(positions) > 1:
            likeliest = predictions.likeliest(positions, values)
            columns += [_answers(likeliest, known[:, positions] == 1, task.words), values]
        elif task.class_of:
            columns.append(pd.Series(yes, name=task.name))
        elif task.binary:
            codes = pd.Series(fit.experiment.dataset.codes(positions[0]))
            words = np.array(task.words or as_text(codes), dtype=object)
            likelier = pd.Series(words[(yes > 0.5).astype(int)], name=task.name, dtype="str")
            both = {f"{task.name}={word}": p for word, p in zip(words, (1 - yes, yes), strict=True)}
            is_answer = known[:, positions] == codes.to_numpy()
            columns += [
                _answers(likelier.mask(np.isnan(yes)), is_answer, words),
                pd.DataFrame(both),
            ]
    return pd.concat(columns, axis=1)


def _answers(predicted: pd.Series, is_answer: Mask, words: ArrayLike) -> pd.DataFrame:
    """A row's own answer, marked under its word in `is_answer`, stands before a prediction."""
    is_measured = is_answer.any(axis=1)
    if not is_measured.any():
        return predicted.to_frame()
    answers = predicted.mask(is_measured, np.asarray(words)[is_answer.argmax(axis=1)])
    source = pd.Series(
        np.where(is_measured, "measured", "predicted"), name=f"{answers.name}_source"
    )
    return pd.concat([answers, source], axis=1)


def chances_of_yes(fit: Fit, predictions: Predictions, assess: Assess) -> Floats:
    dataset, values = fit.experiment.dataset, predictions.values.to_numpy()
    chances, assessment = np.full_like(values, np.nan), None if fit.joint else assess()
    # Tasks that are one quantity have one curve, which also serves a task that is unseen.
    cells = [(0, slice(None), 0)] if dataset.is_one_quantity else _cells(fit, predictions)
    for task, rows, column in cells:
        if dataset.tasks[task].binary:
            no, yes = dataset.codes(task)
            scores = (values[rows, column] - no) / (yes - no or 1)
            chances[rows, column] = (
                assessment.probability(task, scores) if assessment else scores.clip(0, 1)
            )
    return chances


def _margins(fit: Fit, predictions: Predictions, assess: Assess) -> Floats:
    """Each task's margin; the widest, if they differ from row to row."""
    if predictions.margins is not None:
        return predictions.margins.max(axis=0, initial=0)
    if (assessment := assess()) is None:
        return np.full(len(fit.experiment.dataset.tasks), np.inf)
    return assessment.margins(predictions.coverage)


def _cells(fit: Fit, predictions: Predictions) -> Iterator[tuple[int, Indices | slice, int]]:
    """Each task, and the rows and the column where it is predicted."""
    if fit.experiment.dataset.is_one_quantity and predictions.row_tasks is not None:
        # Only the mixed model knows how far off an unseen group may be.
        yield 0, slice(None) if fit.mixed else np.flatnonzero(predictions.row_tasks >= 0), 0
        return
    for task in range(len(fit.experiment.dataset.tasks)):
        if predictions.row_tasks is None:
            yield task, slice(None), task
        else:
            yield task, np.flatnonzero(predictions.row_tasks == task), 0
