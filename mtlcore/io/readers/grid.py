"""Cutting the table out of a grid of text, which also holds titles, blanks and totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import dropwhile, islice, pairwise
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import DataError, count
from mtlcore.io.cells import (
    EXACT,
    Cells,
    as_mask,
    is_one_of,
    is_value,
    is_word,
    matches,
    show,
    tidy,
)
from mtlcore.io.readers.numbers import take_apart
from mtlcore.io.readers.units import unit_in_row
from mtlcore.io.table import Column, ReadOptions, Source, Written

Row = list[str | None]
_MOST_TITLE_ROWS = 50
_SURVEY_ANSWER = ("Response", "Open-Ended Response")


def read_grid(
    grid: list[Cells], written: Written, options: ReadOptions, notes: list[str]
) -> Source:
    """Find the table in columns of raw text. Empties `grid`, so that each can be freed."""
    width, filled = len(grid), np.zeros(len(grid[0]), dtype=bool)
    for place in range(width):
        grid[place] = tidy(grid[place])
        filled |= as_mask(grid[place].is_valid())
    if not filled.any():
        raise DataError("The table is empty.")
    used = [place for place, cells in enumerate(grid) if cells.null_count < len(cells)]
    grid[:] = [grid[place] for place in used]

    places = np.flatnonzero(filled)
    if options.header:
        if options.header not in places + 1:
            raise DataError(f"Row {options.header} is empty. Change the option 'header'.")
        places = places[places + 1 >= options.header]
    top = places[: max(60, min(200, 20_000 // len(grid)))]
    head, numbers = _rows_at(grid, top), (top + 1).tolist()
    valued = _value_columns(head)
    header, first_data = _find_top(head, numbers, valued, options.header)
    names: Row = [None] * len(grid) if header is None else head[header]
    start = int(top[first_data if header is None else header])
    if len(titles := np.flatnonzero(filled[:start])):
        first = show(_label_of(_rows_at(grid, titles[:1])[0])[1])
        notes.append(f"Left out {count(len(titles), 'row')} above the table, from {first} on.")
    keep = np.zeros_like(filled)
    keep[places[first_data:]] = True
    if header is None:
        notes.append("The table has no header, so its columns are numbered.")
    else:
        if options.header is None and 2 * sum(map(is_value, names)) > len(names):
            notes.append(
                f"Row {start + 1} is mostly numbers, and was read as the names. "
                "If it is data, set the option 'header' to 0."
            )
        for extra in range(header + 1, first_data):
            shown = show(_label_of(head[extra])[1])
            notes.append(f"Row {numbers[extra]} holds units or labels, not data ({shown}).")
        _drop_repeated_headers(grid, names, keep, notes)
        if _spans(head, header, valued):
            names = _join_names(names, head[header + 1])
    _drop_footer(grid, keep, valued, notes)
    _drop_subtotals(grid, keep, valued, notes)
    if n_blank := int((~filled[start : places[-1]]).sum()):
        notes.append(f"Left out {count(n_blank, 'blank row')}.")

    columns, kept = [], np.flatnonzero(keep)
    if len(kept) == 0:
        raise DataError("The table has column names but no rows.")
    in_one_run = kept[-1] - kept[0] + 1 == len(kept)
    has_units = header is not None and first_data == header + 2
    units = head[first_data - 1] if has_units else [None] * len(used)
    for name, place, unit in zip(names, used, units, strict=True):
        cells = grid.pop(0)
        cells = cells[kept[0] : kept[-1] + 1] if in_one_run else cells.take(kept)
        if name is not None or cells.null_count < len(cells):
            name = (name or "").removeprefix(EXACT)
            columns.append(Column(name, cells, True, place=place, unit=unit_in_row(unit)))
    if columns and len(columns) < width:
        notes.append(f"Left out {count(width - len(columns), 'blank column')}.")
    details = {"header row": "none" if header is None else str(start + 1)}
    written = replace(written, rows=kept, header=None if header is None else start)
    return Source(columns, details, notes, written=written)


def _drop_repeated_headers(grid: list[Cells], names: Row, keep: Mask, notes: list[str]) -> None:
    """Files that were joined end to end repeat their header."""
    if sum(map(is_word, names)) < 2:
        return
    repeats = keep.copy()
    for cells, name in zip(grid, names, strict=True):
        if name is not None and repeats.any():
            repeats &= is_one_of(cells, [name])
    if repeats.any():
        keep &= ~repeats
        notes.append(f"Left out {count(int(repeats.sum()), 'repeat')} of the header.")


def _value_columns(rows: list[Row]) -> list[int]:
    """The columns that hold numbers or dates, judged by the lower rows, which are surely data."""
    lower = rows[min(len(rows) // 2, _MOST_TITLE_ROWS) :]
    return [
        place
        for place, cells in enumerate(zip(*lower, strict=True))
        if sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))
    ]


def _find_top(
    rows: list[Row], numbers: list[int], valued: list[int], given: int | None
) -> tuple[int | None, int]:
    """The places of the names and of the first data. `numbers` count the rows in the file."""
    if given == 0:
        return None, 0
    if given is not None:
        first = numbers.index(given)
    elif spanning := [place for place in range(5) if _spans(rows, place, valued)]:
        first = spanning[0]
    else:
        first = _skip_titles(rows, numbers, valued)
        if not _is_header(rows[first], rows[first + 1 :], valued, numbers[first]):
            while first > 0 and _is_data(rows[first - 1], valued):
                first -= 1
            return None, first
        if _labels(rows, first + 1, valued) and _variety(rows[first + 1]) > _variety(rows[first]):
            first += 1  # Names of groups stand above the names of columns.
    # Qualtrics follows its names with the questions, and those with its own codes.
    for place in range(first + 1, min(first + 3, len(rows))):
        if any(cell and cell.startswith('{"ImportId"') for cell in rows[place]):
            return place - 2 if given is None and place > 1 else first, place + 1
    asks = "ResponseId" in rows[first] and "Response ID" in rows[min(first + 1, len(rows) - 1)]
    extra = asks or _spans(rows, first, valued) or _are_units(rows, first + 1, valued)
    return first, first + 1 + extra


def _spans(rows: list[Row], place: int, valued: list[int]) -> bool:
    """Whether a row has questions, each above one or more of the next row's names."""
    if place + 2 >= len(rows):
        return False
    upper, lower = rows[place : place + 2]
    pairs = list(zip(upper, lower, strict=True))
    first_below = next(question for question, part in pairs if part)
    if not (upper[0] and first_below) or lower[0] or any(map(is_value, upper)):
        return False
    has_span = any(part and not question for question, part in pairs)
    is_survey = re.fullmatch(r"respondent ?id", upper[0], re.I)
    return any(part in _SURVEY_ANSWER for part in lower) or (
        has_span and bool(is_survey or _labels(rows, place + 1, valued))
    )


def _join_names(upper: Row, lower: Row) -> Row:
    names, question = Row(), None
    for above, part in zip(upper, lower, strict=True):
        question = above or question
        names.append(above if part in (None, *_SURVEY_ANSWER) else f"{question}: {part}")
    return names


def _variety(row: Row) -> int:
    return len(set(row) - {None})


def _filled(row: Row) -> int:
    return len(row) - row.count(None)


def _is_data(row: Row, valued: list[int]) -> bool:
    return any(is_value(row[j]) for j in valued) and not any(is_word(row[j]) for j in valued)


def _labels(rows: list[Row], place: int, valued: list[int]) -> bool:
    """Whether a row has words, and no numbers, where the rows below it have numbers."""
    if place >= len(rows) - 1:
        return False
    cells = [rows[place][j] for j in valued]
    return any(map(is_word, cells)) and not any(map(is_value, cells))


def _are_units(rows: list[Row], place: int, valued: list[int]) -> bool:
    if place < len(rows) - 1 and not any(re.search(r"[^-–—]", cell or "") for cell in rows[place]):
        return True  # A dash stands for "no unit".
    if not _labels(rows, place, valued):
        return False
    words = [str(rows[place][j]) for j in valued if is_word(rows[place][j])]
    # One word alone may be a stray in a row of data.
    return (
        len(words) > 1
        or (not re.search(r"[^-–—]", rows[place][0] or "-") and "-" in rows[place])
        or words[0][0] in "(["
        or sum(map(is_word, rows[place])) == 1 < len(rows[place])
    )


def _skip_titles(rows: list[Row], numbers: list[int], valued: list[int]) -> int:
    usual = sorted(map(_filled, rows))[len(rows) * 3 // 4]
    candidates = range(min(len(rows) - 1, _MOST_TITLE_ROWS))

    def is_title(row: Row) -> bool:
        filled = _filled(row)
        if row[0] is None and filled == len(row) - 1:
            return False  # Only a saved index lacks its name.
        if re.match(r"#\s", row[0] or "") and filled < len(row):
            return True
        return filled < usual and (filled <= max(1, usual // 2) or filled == 2 < len(row))

    first = next((i for i in candidates if not is_title(rows[i])), len(candidates))
    # Pairs such as "Exported, 2024-01-31" are as wide as a narrow table, but stand apart from it.
    for i in candidates[first + 1 :]:
        if _filled(rows[i - 1]) > 2:
            break
        if numbers[i] > numbers[i - 1] + 1 and all(map(is_word, rows[i])) and valued:
            return i
    # A header with few names is still the header, if the data follow it at once.
    if first > 0 and _filled(rows[first - 1]) > 1 and _is_data(rows[first], valued):
        adjacent = numbers[first] == numbers[first - 1] + 1
        return first - (adjacent and _labels(rows, first - 1, valued))
    return first


def _is_header(row: Row, below: list[Row], valued: list[int], number: int) -> bool:
    if not below:
        return not any(map(is_value, row))
    if not valued or any(is_word(row[j]) for j in valued):
        return True
    columns = list(zip(*below, strict=True))
    if any(row[j] and not any(columns[j]) and is_word(row[j]) for j in range(len(row))):
        return True

    # What is left is a row of data, or names such as 1, 2, 10 or 2019, 2020.
    named = [j for j in valued if row[j] is not None]
    if not named or not all(re.fullmatch(r"\d{1,9}", str(row[j])) for j in named):
        return bool(named) and not any(is_value(row[j]) for j in named) and _filled(row) == len(row)
    names = [int(str(row[j])) for j in named]
    worded = [j for j in range(len(row)) if j not in valued and row[j] is not None]
    if len(set(names)) < len(names) or any(row[j] in columns[j] for j in worded):
        return False
    whole = [[int(c) for c in columns[j] if c and re.fullmatch(r"-?\d{1,18}", c)] for j in named]
    unlike = all(
        not cells or (len(cells) >= 5 and _is_far(name, cells))
        for name, cells in zip(names, whole, strict=True)
    )
    rising = len(names) > 1 and all(a < b for a, b in pairwise(names))
    if rising and (
        (unlike and len(below) >= 5) or (worded and names[0] >= 1900 and names[-1] <= 2100)
    ):
        return True
    if not worded:
        # pandas calls the columns of a bare matrix 0, 1, 2, ...
        counted = names == list(range(len(names)))
        return counted and (len(names) > 3 or (row[0] is None and below[0][0] == "0") or unlike)
    if unlike or not rising:
        return unlike
    raise DataError(
        f"Row {number} ({', '.join(show(cell or '') for cell in row[:4])}) may hold names or data. "
        f"Set the option 'header' to {number}, or to 0 if the table has no names."
    )


def _is_far(name: int, cells: list[int]) -> bool:
    spread = max(cells) - min(cells) + 1
    return not min(cells) - spread <= name <= max(cells) + spread


def _rows_at(grid: list[Cells], places: Indices) -> list[Row]:
    columns = [cells.take(places).to_pylist() for cells in grid]
    return [list(row) for row in zip(*columns, strict=True)]


def _label_of(row: Row) -> tuple[int, str]:
    """The place and the text of the first cell that is not empty."""
    return next((place, cell) for place, cell in enumerate(row) if cell is not None)


# The labels of summary rows, as `_is_any` strips them.
_TOTAL = "(grand|sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計|итого"
_MEAN = "means?|avg|mittelwert|moyenne|promedio|平均值?|среднее"
_DEVIATION = "(std?|standard)dev(iation|s|p)?|standardabweichung|[eé]carttype"
_ERROR = "(std?|standard)err(or)?(of(the)?mean)?"
_WITH_SPREAD = "(mean|median|average)(sd|sem?|std|iqr|range)"
# No row of data is called so.
_CERTAIN = f"{_TOTAL}|{_MEAN}|{_DEVIATION}|{_ERROR}|{_WITH_SPREAD}|median|variance"


def _deviation(values: Floats) -> Any:
    return values.std(ddof=1)


# What a label promises, and by what share of the column's spread and of itself it may be off.
# The statistics may have been worked out before some cells were emptied.
_STATISTICS: dict[str, tuple[Callable[[Floats], Any], float, float]] = {
    "min(imum)?|lowest": (np.min, 0, 0),
    "max(imum)?|highest": (np.max, 0, 0),
    "n|count|anzahl|(valid|total)n|n(valid|obs)": (len, 0, 0),
    "average|media|overall|all": (np.mean, 0.1, 0),
    "sd|std": (_deviation, 0, 0.1),
    "sem?": (lambda values: _deviation(values) / len(values) ** 0.5, 0, 0.1),
    "var": (lambda values: values.var(ddof=1), 0, 0.2),
    "range": (np.ptp, 0, 0),
    "q1|25%": (lambda values: np.quantile(values, 0.25), 0.1, 0),
    "q2|50%": (np.median, 0.1, 0),
    "q3|75%": (lambda values: np.quantile(values, 0.75), 0.1, 0),
}
_OTHERS = r"%?(cv|rsd)%?|iqr|mode|skew(ness)?|kurtosis|missing|(\d\d%)?ci(\d\d%?)?|geomean"
_ANY = "|".join([_CERTAIN, *_STATISTICS, _OTHERS])
_MOST_COLUMNS_CHECKED = 12


def _drop_footer(grid: list[Cells], keep: Mask, valued: list[int], notes: list[str]) -> None:
    """Take the last summaries and remarks out of `keep`. The `valued` columns have numbers."""
    places = np.flatnonzero(keep)[-30:]
    tail = _rows_at(grid, places)
    alone = [len(row) - row.count(None) == 1 < len(row) for row in tail]
    footer: list[tuple[int, bool]] = []
    for i in range(len(tail) - 1, 0, -1):
        column, label = _label_of(tail[i])
        block = max((j for j in range(i + 1) if not alone[j]), default=i)
        apart = places[i] - places[block] > i - block
        # A row of data may have only its name filled, or be a stray word and gaps.
        remark = alone[i] and is_word(label) and (apart or (column in valued and " " in label))
        if not (remark or _may_be_summary(tail[i], grid, valued)):
            break
        footer.insert(0, (i, remark))
    else:
        if tail and _is_any(_ANY, _label_of(tail[0])[1]):
            return  # The statistics are the table.

    def is_summary(i: int) -> bool:
        column, label = _label_of(row := tail[i])
        is_set_off = i > 1 and places[i] - places[i - 1] > places[i - 1] - places[i - 2]
        if _is_any(_CERTAIN, label) or column in valued or (is_set_off and i < len(tail) - 1):
            return True
        if label.lower().startswith("average") and None in row:
            return True
        upto = np.flatnonzero(keep[: places[i] + 1])
        holds = _holds_statistic(label, (grid[j].take(upto) for j in valued if row[j]))
        return is_set_off if holds is None else holds

    # The last rows of data may be called Max or SD, so the footer starts where that is ruled out.
    for i, remark in dropwhile(lambda each: not (each[1] or is_summary(each[0])), footer):
        keep[places[i]] = False
        kind, label = "a remark" if remark else "a summary", show(_label_of(tail[i])[1])
        notes.append(f"Left out row {places[i] + 1}, {kind} below the data ({label}).")


def _may_be_summary(row: Row, grid: list[Cells], valued: list[int]) -> bool:
    column, label = _label_of(row)
    if not _is_any(_ANY, label):
        return False
    # A label that recurs is a category, though Max may be a person as well as a summary.
    n_uses = int(is_one_of(grid[column], [label]).sum())
    if _is_any(_TOTAL, label):
        return n_uses == 1
    words = [cell for j, cell in enumerate(row) if j != column and j not in valued]
    return n_uses <= (1 if _is_any(_CERTAIN, label) else 2) and not any(map(is_word, words))


def _holds_statistic(label: str, columns: Iterable[Cells]) -> bool | None:
    """Whether these columns end in what the label says of them. None if that cannot be checked."""
    pattern = next((each for each in _STATISTICS if _is_any(each, label)), None)
    if pattern is None:
        return None
    statistic, of_spread, of_itself = _STATISTICS[pattern]
    verdicts = []
    for cells in islice(columns, _MOST_COLUMNS_CHECKED):
        column = _as_floats(cells)
        stated, values = column[-1], column[:-1][np.isfinite(column[:-1])]
        # Half the rows have the maximum of a yes/no column.
        if not np.isfinite(stated) or len(np.unique(values)) < 3:
            continue
        true = statistic(values)
        is_near = abs(stated - true) <= of_spread * values.std() + of_itself * abs(true)
        is_near |= np.isclose([round(true, digits) for digits in range(7)], stated, 1e-6, 0).any()
        # What stood in a column's gaps may have been its extreme.
        is_beyond = stated < true if statistic is np.min else stated > true
        if is_near or not (is_beyond and not of_spread + of_itself and np.isnan(column).any()):
            verdicts.append(is_near)
    return bool(np.mean(verdicts) >= 0.75) if verdicts else None


def _drop_subtotals(grid: list[Cells], keep: Mask, valued: list[int], notes: list[str]) -> None:
    """Their label is in the first column, or in the first that holds words."""
    for column in sorted({0, next((j for j in range(len(grid)) if j not in valued), 0)}):
        kept = np.flatnonzero(keep)
        labels = grid[column].take(kept)
        if found := _find_subtotals(labels, (grid[j].take(kept) for j in valued)):
            keep[kept[found]] = False
            notes.append(
                f"Left out {count(len(found), 'row')} of subtotals, from row "
                f"{kept[found[0]] + 1} on ({show(labels[found[0]].as_py())})."
            )


def _find_subtotals(labels: Cells, columns: Iterable[Cells]) -> list[int]:
    """The rows such as 'Block 1 total' whose numbers are the sums since the last such row."""
    named = np.flatnonzero(matches(labels, r"(?i:(?:.* )?(?:sub[ -]?)?total\b.*)"))
    texts = labels.take(named).to_pylist()
    # A plain 'Total' that recurs is a category, as in a long table of regions.
    uses = Counter(texts)
    named = named[[uses[text] == 1 or "sub" in text.lower() for text in texts]]
    values = (
        [_as_floats(cells) for cells in islice(columns, _MOST_COLUMNS_CHECKED)]
        if len(named)
        else []
    )
    found = []
    for above, row in pairwise([-1, *named.tolist()]):
        agree = [
            np.isclose(column[row], np.nansum(column[above + 1 : row]), rtol=1e-3, atol=0)
            for column in values
            if np.isfinite(column[row]) and column[row] != 0
        ]
        found += [row] * bool(row - above > 2 and agree and np.mean(agree) >= 0.5)
    return found


def _as_floats(cells: Cells) -> Floats:
    spelled = take_apart(cells)
    typed = spelled.values("," if spelled.shows(",") else ".", spelled.is_number())
    return np.where(np.isnan(typed), spelled.certain, typed)


def _is_any(pattern: str, label: str) -> bool:
    """As in 'Std. Dev.', 'Mean ± SD' and 'Mean (n = 12):'."""
    bare = re.sub(r"[(,]? ?\bn ?= ?\d+|[^\w%]|_", "", label.lower())
    return re.fullmatch(pattern, bare) is not None
