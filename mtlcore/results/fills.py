"""What goes into the gaps of a user's table, written as its columns are."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from mtlcore.base.answers import BLANK, words_of
from mtlcore.base.arrays import Floats
from mtlcore.base.spellings import match_spellings
from mtlcore.data.schema import Schema
from mtlcore.io.completed import Completed
from mtlcore.io.styles import NumberStyle, number_styles
from mtlcore.io.table import Fill, Reading
from mtlcore.study.predictions import Predictions, Predictor

Chances = Callable[[], Floats]


def complete(predictor: Predictor, predictions: Predictions) -> Completed:
    """The rows behind some predictions, with those in their gaps."""
    assert predictions.reading is not None
    chances = partial(predictor.chances_of_yes, predictions)
    fills = partial(
        _find_fills, predictor.encoding.schema, predictions, chances, predictions.reading
    )
    return Completed(predictions.reading, fills, predictions.identifiers.columns[0])


def _find_fills(
    schema: Schema, predictions: Predictions, chances: Chances, reading: Reading
) -> list[Fill]:
    """A target that the rows lack gets a new place, at the right."""
    written, fills = reading.written, list[Fill]()
    assert written is not None
    table, n_fields = reading.table, written.width
    predicted = np.zeros(len(table), dtype=bool)
    predicted[predictions.identifiers.iloc[:, 0] - 1] = True
    targets = dict(_targets(schema, predictions, cache(chances)))
    styles = _styles(schema, reading, list(targets))
    for name, values in targets.items():
        kind = schema.kinds[name]
        is_gap = np.array(table[name].isna()) if name in table else np.ones(len(table), bool)
        is_gap[reading.unread.get(name, [])] = False
        if BLANK in kind.words and not is_gap.all():
            continue
        place = written.places.get(name, n_fields)
        is_gap &= ~written.is_fixed(name)
        if written.sheet and place in written.sheet.anchors:
            # A merged cell has one value for all its rows.
            merged = pd.Series(values).groupby(
                written.sheet.anchors[place][written.rows][predicted]
            )
            values = merged.transform("quantile", 0.5, interpolation="lower").to_numpy()
        wanted = is_gap[predicted] & ~np.isnan(values)
        rows, values = np.flatnonzero(predicted)[wanted], values[wanted]
        n_fields += name not in table
        if (words := kind.write(values)) is not None:
            own = _spellings(schema, reading, name, kind.words) | {BLANK: ""}
            fills.append(Fill(name, place, rows, [own.get(word, word) for word in words], None))
        else:
            style = styles.get(name, NumberStyle())
            texts, numbers = list(map(style.write, values)), list(map(style.rounded, values))
            fills.append(Fill(name, place, rows, texts, numbers))
    return fills


def _spellings(
    schema: Schema, reading: Reading, name: str, known: tuple[str, ...]
) -> dict[str, str]:
    """How the column writes each of the `known` words."""
    words = words_of(reading.table[name]) if name in reading.table else []
    codes = {word: code for code, word in schema.codes_of(name).items()}
    # The reader puts a mix of Yes and yes in lower case, and labels in the place of codes.
    if reading.written and words and (codes or {"yes", "no", "true", "false"} & set(words)):
        words = words_of(reading.written.cells([name])[name].to_pandas())
    if set(words) & set(codes.values()):
        return {word: codes[same] for word, same in match_spellings(known, list(codes)).items()}
    return match_spellings(known, words)


def _styles(schema: Schema, reading: Reading, names: list[str]) -> dict[str, NumberStyle]:
    """A column's own style, with at least the training decimals; or else its style in training."""
    if reading.found is schema.found:
        return schema.styles  # This is the training file, which need not be gone through again.
    mark = reading.found.decimal or (
        "." if not reading.written or reading.written.separator in (",", None) else None
    )
    trained = {
        name: replace(style, mark=mark, thousands="") if mark not in (None, style.mark) else style
        for name, style in schema.styles.items()
    }
    own = number_styles(reading, names)
    # A few given values, such as a single 3, do not show how precise the column is.
    return trained | {
        name: style.as_precise_as(trained.get(name, style)) for name, style in own.items()
    }


def _targets(
    schema: Schema, predictions: Predictions, chances: Chances
) -> Iterator[tuple[str, Floats]]:
    """Each target's name, with the value that would fill each row."""
    names = [task.column for task in predictions.tasks]
    outputs = defaultdict[str, list[int]](list)
    for position, name in enumerate(schema.roles.targets if schema.task_set.are_given else names):
        outputs[name].append(position)
    for name, positions in outputs.items():
        if schema.task_set.are_given and (not name or len(positions) > 1):
            continue  # No one prediction stands for the column.
        task, values = predictions.tasks[positions[0]], predictions.values.iloc[:, positions]
        if task.binary and not task.class_of:
            yes = chances()[:, positions[0]]
            yield name, np.where(np.isnan(yes), np.nan, np.take(task.codes, yes > 0.5))
        elif (filled := schema.kinds[name].fill(values.to_numpy())) is not None:
            yield name, filled
