"""The value for each gap: its prediction, made into one that its column can have."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import finite_numbers, is_number
from mtlcore.data.kinds import Number
from mtlcore.data.rules.rounding import possible_cells
from mtlcore.study.predictions import Predictions, Predictor


def _outputs(predictor: Predictor, predictions: Predictions) -> dict[str, list[int]]:
    """Each target's positions among the predictions."""
    are_given, outputs = predictor.task_set.are_given, defaultdict[str, list[int]](list)
    names = predictor.roles.targets if are_given else [task.column for task in predictions.tasks]
    for position, name in enumerate(names):
        outputs[name].append(position)
    # No one prediction stands for a true column that several share.
    return {n: own for n, own in outputs.items() if n and not (are_given and len(own) > 1)}


def fills_of(
    predictor: Predictor,
    predictions: Predictions,
    steps: Mapping[str, float],
    without: Collection[str] = (),
) -> dict[str, Floats]:
    """For each target, the number that would fill each row. `steps` are the columns' precisions."""
    forecaster, forecast, known = predictor.forecaster, predictions.forecast, predictions.known
    rules, chances = forecaster.rules, cache(partial(predictor.chances_of_yes, predictions))
    cells = dict(zip(rules.columns, forecast.given.T, strict=True))
    variances = (
        dict(zip(rules.columns, forecaster.variances(forecast).T, strict=True)) if rules else {}
    )
    targets = []
    for name, positions in _outputs(predictor, predictions).items():
        task, values = predictions.tasks[positions[0]], predictions.values.iloc[:, positions]
        if name in without and name not in cells:
            continue
        filled: Floats | None
        if task.binary and not task.class_of:
            yes = chances()[:, positions[0]]
            filled = np.where(np.isnan(yes), np.nan, np.take(task.codes, yes > 0.5))
        elif (filled := predictions.kinds[name].fill(values.to_numpy())) is None:
            continue
        is_gap = np.ones(len(filled), bool) if known is None else np.isnan(known[:, positions[0]])
        if (
            (reading := predictions.reading)
            and name in reading.table
            and is_number(reading.table[name])
        ):
            # A cell that is no measurement is not filled, so it has no part in the total.
            is_gap &= reading.table[name].isna().to_numpy()[predictions.identifiers.iloc[:, 0] - 1]
        cells[name] = np.where(is_gap, filled, cells.get(name, filled))
        variances[name] = variances.get(name, 1.0) * is_gap
        targets.append(name)
    found = possible_cells(cells, variances, forecaster.kinds, rules, steps)
    return {name: found[name] for name in targets}


def filled_table(predictor: Predictor, predictions: Predictions) -> pd.DataFrame:
    """The table of predictions with the rows' own labels, and with fills in their gaps.

    A yes/no target and a class keep their probabilities.
    """
    if predictor.task_set.are_given:
        return predictions.table
    outputs, tasks, known = _outputs(predictor, predictions), predictions.tasks, predictions.known
    answers = [name for name, own in outputs.items() if tasks[own[0]].binary]
    fills, values = fills_of(predictor, predictions, {}, answers), predictions.values.copy()
    for name, filled in fills.items():
        values.iloc[np.isnan(filled), outputs[name]] = np.nan
        if name not in answers and len(outputs[name]) == 1:
            values.iloc[:, outputs[name][0]] = filled
    values = values if known is None else values.where(np.isnan(known), known)
    table, rows = replace(predictions, values=values).table, predictions.identifiers.iloc[:, 0] - 1
    given = predictions.reading.table if predictions.reading else {}
    for name in (name for name in fills if name not in answers and name in table):
        if len(outputs[name]) > 1:
            table[name] = fills[name]
        if name in given and is_number(given[name]) and isinstance(predictions.kinds[name], Number):
            written = finite_numbers(given[name])[rows]
            table[name] = np.where(np.isnan(written), table[name], written)
    return table
