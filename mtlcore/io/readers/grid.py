"""Cutting the table out of a grid of text, which also holds titles, blanks and totals."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from mtlcore.base.arrays import Indices, Mask
from mtlcore.base.errors import DataError, count
from mtlcore.io.readers import summaries
from mtlcore.io.readers.cells import Cells, as_mask, is_value, is_word, show, tidy
from mtlcore.io.readers.sheet_job import EXACT
from mtlcore.io.readers.units import unit_in_row
from mtlcore.io.table import Column, ReadOptions, Source, Written

Row = list[str | None]
_MOST_TITLE_ROWS = 50
_SURVEY_ANSWER = ("Response", "Open-Ended Response")


def read_grid(
    grid: list[Cells], written: Written, options: ReadOptions, notes: list[str]
) -> Source:
    """Find the table in columns of raw text. Empties `grid`, so that each can be freed."""
    rows = np.arange(1, len(grid[0]) + 1)
    filled = np.zeros(len(rows), dtype=bool)
    for place in range(len(grid)):
        grid[place] = tidy(grid[place])
        filled |= as_mask(grid[place].is_valid())
    if not filled.any():
        raise DataError("The table is empty.")
    width = len(grid)
    used = [place for place, cells in enumerate(grid) if cells.null_count < len(cells)]
    grid[:] = [grid[place] for place in used]

    keep = filled.copy()
    if options.header:
        if options.header not in rows[keep]:
            raise DataError(f"Row {options.header} is empty. Change the option 'header'.")
        keep &= rows >= options.header
    places = np.flatnonzero(keep)[: max(60, min(200, 20_000 // len(grid)))]
    head = _rows_at(grid, places)
    header, first_data = _find_top(head, rows[places].tolist(), options.header)
    names: Row = [None] * len(grid) if header is None else head[header]
    start = places[first_data if header is None else header]
    details = {"header row": "none" if header is None else str(rows[start])}
    if len(titles := np.flatnonzero(filled[:start])):
        first = _describe(_rows_at(grid, titles[:1])[0])
        notes.append(f"Left out {count(len(titles), 'row')} above the table, from {first} on.")
    keep[:start] = False
    if header is None:
        notes.append("The table has no header, so its columns are numbered.")
    else:
        keep[start] = False
        if options.header is None and 2 * sum(map(is_value, names)) > len(names):
            notes.append(
                f"Row {rows[start]} is mostly numbers, and was read as the names. "
                "If it is data, set the option 'header' to 0."
            )
        for extra in range(header + 1, first_data):
            keep[places[extra]] = False
            shown = _describe(head[extra])
            notes.append(f"Row {rows[places[extra]]} holds units or labels, not data ({shown}).")
        _drop_repeated_headers(grid, names, keep, notes)
        if _spans(head, header, _value_columns(head)):
            names = _join_names(names, head[header + 1])
    _drop_footer(grid, rows, keep, _value_columns(head), notes)
    _drop_subtotals(grid, rows, keep, _value_columns(head), notes)
    if n_blank := int((~filled[start : rows[filled][-1]]).sum()):
        notes.append(f"Left out {count(n_blank, 'blank row')}.")

    columns = []
    kept = np.flatnonzero(keep)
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
    written = replace(written, rows=kept, header=None if header is None else int(start))
    return Source(columns, details, notes, rows=rows[keep], written=written)


def _rows_at(grid: list[Cells], places: Indices) -> list[Row]:
    columns = [cells.take(places).to_pylist() for cells in grid]
    return [list(row) for row in zip(*columns, strict=True)]


def _describe(row: Row) -> str:
    return show(_label(row)[1])


def _drop_repeated_headers(grid: list[Cells], names: Row, keep: Mask, notes: list[str]) -> None:
    """Files that were joined end to end repeat their header."""
    if sum(map(is_word, names)) < 2:
        return
    repeats = keep.copy()
    for cells, name in zip(grid, names, strict=True):
        if name is not None and repeats.any():
            repeats &= as_mask(pc.equal(cells, name))
    if repeats.any():
        keep &= ~repeats
        notes.append(f"Left out {count(int(repeats.sum()), 'repeat')} of the header.")


def _drop_footer(
    grid: list[Cells], rows: Indices, keep: Mask, valued: list[int], notes: list[str]
) -> None:
    """Drop the summaries and remarks below the data."""
    places = np.flatnonzero(keep)[-30:]
    tail = _rows_at(grid, places)
    alone = [len(row) - row.count(None) == 1 < len(row) for row in tail]
    footer: list[tuple[int, bool]] = []
    for i in range(len(tail) - 1, 0, -1):
        column, label = _label(tail[i])
        block = max((j for j in range(i + 1) if not alone[j]), default=i)
        apart = rows[places[i]] - rows[places[block]] > i - block
        # A row of data may have only its name filled, or be a stray word and gaps.
        remark = alone[i] and is_word(label) and (apart or (column in valued and " " in label))
        if not (remark or _may_be_summary(tail[i], grid, valued)):
            break
        footer.insert(0, (i, remark))
    else:
        if tail and summaries.is_statistic(_label(tail[0])[1]):
            return  # The statistics are the table.
    # The last rows of data may be called Max or SD, so the footer starts where that is ruled out.
    while footer:
        i, remark = footer[0]
        is_set_off = i > 1 and places[i] - places[i - 1] > places[i - 1] - places[i - 2]
        if remark or _is_summary(grid, keep, places[i], valued, is_set_off, len(footer) > 1):
            break
        del footer[0]
    for i, remark in footer:
        keep[places[i]] = False
        kind = "a remark" if remark else "a summary"
        notes.append(
            f"Left out row {rows[places[i]]}, {kind} below the data ({_describe(tail[i])})."
        )


def _drop_subtotals(
    grid: list[Cells], rows: Indices, keep: Mask, valued: list[int], notes: list[str]
) -> None:
    """Their label is in the first column, or in the first that holds words."""
    for column in sorted({0, next((j for j in range(len(grid)) if j not in valued), 0)}):
        kept = np.flatnonzero(keep)
        labels, numbers = grid[column].take(kept), (grid[j].take(kept) for j in valued)
        if found := summaries.find_subtotals(labels, numbers):
            keep[kept[found]] = False
            notes.append(
                f"Left out {count(len(found), 'row')} of subtotals, from row "
                f"{rows[kept[found[0]]]} on ({show(labels[found[0]].as_py())})."
            )


def _label(row: Row) -> tuple[int, str]:
    return next((place, cell) for place, cell in enumerate(row) if cell is not None)


def _may_be_summary(row: Row, grid: list[Cells], valued: list[int]) -> bool:
    column, label = _label(row)
    if not summaries.is_statistic(label):
        return False
    # A label that recurs is a category, though Max may be a person as well as a summary.
    n_uses = pc.sum(pc.equal(grid[column], label)).as_py()
    if summaries.is_total(label):
        return bool(n_uses == 1)
    words = [cell for j, cell in enumerate(row) if j != column and j not in valued]
    return n_uses <= (1 if summaries.is_certain(label) else 2) and not any(map(is_word, words))


def _is_summary(
    grid: list[Cells], keep: Mask, place: int, valued: list[int], is_set_off: bool, has_more: bool
) -> bool:
    """`is_set_off` says that a blank row is above it, and `has_more` that more follows."""
    row = _rows_at(grid, np.array([place]))[0]
    column, label = _label(row)
    if summaries.is_certain(label) or column in valued or (is_set_off and has_more):
        return True
    if label.lower().startswith("average") and None in row:
        return True
    upto = np.flatnonzero(keep[: place + 1])
    holds = summaries.holds_statistic(label, (grid[j].take(upto) for j in valued if row[j]))
    return is_set_off if holds is None else holds


def _value_columns(rows: list[Row]) -> list[int]:
    """The columns that hold numbers or dates, judged by the lower rows, which are surely data."""
    lower = rows[min(len(rows) // 2, _MOST_TITLE_ROWS) :]
    return [
        place
        for place, cells in enumerate(zip(*lower, strict=True))
        if sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))
    ]


def _find_top(rows: list[Row], numbers: list[int], given: int | None) -> tuple[int | None, int]:
    """The places of the names and of the first data. `numbers` count the rows in the file."""
    if given == 0:
        return None, 0
    valued = _value_columns(rows)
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
