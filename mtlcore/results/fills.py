"""What goes into the gaps of a user's table, written as its columns are."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats
from mtlcore.base.columns import BLANK, match_spellings, words_of
from mtlcore.data.dataset import Dataset, Task
from mtlcore.io.completed import Completed
from mtlcore.io.reading import read_frame
from mtlcore.io.styles import NumberStyle, number_styles
from mtlcore.io.table import Fill, Reading
from mtlcore.study.predictions import Predictions, chances_of_yes
from mtlcore.study.run import StudyRun


def complete(run: StudyRun, predictions: Predictions) -> Completed:
    """The rows behind some predictions, with those in their gaps."""
    reading = predictions.reading or read_frame(run.dataset.table)
    fills = partial(_find_fills, run, predictions, reading)
    return Completed(reading, fills, predictions.identifiers.columns[0])


def _find_fills(run: StudyRun, predictions: Predictions, reading: Reading) -> list[Fill]:
    """A target that the rows lack gets a new place, at the right."""
    written, fills = reading.written, list[Fill]()
    assert written is not None
    table, n_fields = reading.table, written.width
    predicted = np.zeros(len(table), dtype=bool)
    predicted[predictions.identifiers.iloc[:, 0] - 1] = True
    targets = list(_targets(run, predictions))
    styles = _styles(run.whole_dataset, reading, [name for name, _, _ in targets])
    for name, task, values in targets:
        is_gap = np.array(table[name].isna()) if name in table else np.ones(len(table), bool)
        is_gap[reading.unread.get(name, [])] = False
        if BLANK in task.words and not is_gap.all():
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
        if task.words:
            own = _spellings(run.dataset, reading, name, task.words)
            words = [(own | {BLANK: ""}).get(w, w) for w in task.words]
            fills.append(Fill(name, place, rows, [words[int(v)] for v in values], None))
        else:
            style = styles.get(name, NumberStyle())
            texts, numbers = list(map(style.write, values)), list(map(style.rounded, values))
            fills.append(Fill(name, place, rows, texts, numbers))
    return fills


def _spellings(
    dataset: Dataset, reading: Reading, name: str, known: tuple[str, ...]
) -> dict[str, str]:
    """How the column writes each of the `known` words."""
    table, found = reading.table, dataset.origin.found
    words = words_of(table[name]) if name in table else []
    codes = {word: code for code, word in dict(found.labels).get(name, ())}
    # The reader puts a mix of Yes and yes in lower case, and labels in the place of codes.
    if reading.written and words and (codes or {"yes", "no", "true", "false"} & set(words)):
        words = words_of(reading.written.cells([name])[name].to_pandas())
    if set(words) & set(codes.values()):
        return {word: codes[same] for word, same in match_spellings(known, list(codes)).items()}
    return match_spellings(known, words)


def _styles(dataset: Dataset, reading: Reading, names: list[str]) -> dict[str, NumberStyle]:
    """A column's own style or, where new rows show none, its style in training."""
    if reading is dataset.reading:
        return dataset.styles
    mark = reading.found.decimal or (
        "." if not reading.written or reading.written.separator in (",", None) else None
    )
    trained = {
        name: replace(style, mark=mark, thousands="") if mark not in (None, style.mark) else style
        for name, style in dataset.styles.items()
    }
    return trained | number_styles(reading, names)


def _targets(run: StudyRun, predictions: Predictions) -> Iterator[tuple[str, Task, Floats]]:
    """Each target's name, with its predictions or the positions of its likeliest words."""
    dataset = run.dataset
    truths = dataset.roles.targets if dataset.layout == "predictions" else None
    if any(task.binary and not task.class_of for task in predictions.tasks):
        chances = chances_of_yes(run.exported, predictions, run.assessment)
    for positions, table in predictions.by_target():
        task, values = predictions.tasks[positions[0]], table.to_numpy()[:, 0]
        name = task.column if truths is None else truths[positions[0]]
        if len(positions) > 1:
            values = table.to_numpy().argmax(axis=1).astype(float)
        elif task.class_of or (truths and (not name or truths.count(name) > 1)):
            continue  # No one prediction stands for the column.
        elif task.binary:
            codes, yes = dataset.codes(positions[0]), chances[:, positions[0]]
            values = np.where(np.isnan(yes), np.nan, codes[(yes > 0.5).astype(int)])
        elif task.words:
            values = np.clip(np.round(values) - task.is_scale, 0, len(task.words) - 1)
        yield name, task, values
