"""What goes into the gaps of a user's table, written as its columns are."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from mtlcore.base.answers import BLANK, words_of
from mtlcore.base.limits import MOST_ROWS
from mtlcore.base.spellings import match_spellings
from mtlcore.data.kinds import ColumnKind
from mtlcore.data.kinds.censored import Censored
from mtlcore.data.schema import Schema
from mtlcore.io.completed import Completed
from mtlcore.io.styles import NumberStyle, number_styles
from mtlcore.io.table import Fill, Reading
from mtlcore.study.fills import fills_of
from mtlcore.study.predictions import Predictions, Predictor


def complete(predictor: Predictor, predictions: Predictions, n_rows: int = MOST_ROWS) -> Completed:
    """The rows behind some predictions, with those in the gaps of the first `n_rows`."""
    assert predictions.reading is not None
    fills = partial(_find_fills, predictor, predictions, predictions.reading, n_rows)
    return Completed(predictions.reading, fills, predictions.identifiers.columns[0])


def _find_fills(
    predictor: Predictor, predictions: Predictions, reading: Reading, n_rows: int
) -> list[Fill]:
    """A target that the rows lack gets a new place, at the right."""
    schema, written, fills = predictor.encoding.schema, reading.written, list[Fill]()
    assert written is not None
    table, n_fields = reading.table, written.width
    predicted = np.zeros(len(table), dtype=bool)
    predicted[predictions.identifiers.iloc[:, 0] - 1] = True
    styles = _styles(schema, reading, list(schema.kinds))
    styles = {name: _with_room(style, schema.kinds[name]) for name, style in styles.items()}
    steps = {name: style.step for name, style in styles.items()}
    for name, values in fills_of(predictor, predictions, steps).items():
        kind = schema.kinds[name]
        is_gap = np.array(table[name].isna()) if name in table else np.ones(len(table), bool)
        is_gap[reading.unread.get(name, [])] = False
        if BLANK in kind.words and not is_gap.all():
            continue
        place = written.places.get(name, n_fields)
        is_gap[n_rows:] = False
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


def _with_room(style: NumberStyle, kind: ColumnKind) -> NumberStyle:
    """With one more decimal, if the column has too few for a fill under its detection limit."""
    limits = (
        [each.limit for each in kind.beyond if each.is_below] if isinstance(kind, Censored) else []
    )
    is_coarse = 0 < min(limits, default=0) < 10 * style.step
    return replace(style, decimals=style.decimals + is_coarse)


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
    # Whole numbers show no decimal mark.
    own = {
        name: replace(style, mark=trained[name].mark)
        if name in trained and not (style.decimals or style.thousands)
        else style
        for name, style in number_styles(reading, names).items()
    }
    # A few given values, such as a single 3, do not show how precise the column is.
    return trained | {
        name: style.as_precise_as(trained.get(name, style)) for name, style in own.items()
    }
