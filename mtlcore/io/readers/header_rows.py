"""Telling the names of the columns from the titles above them and the units below."""

import re
from itertools import pairwise

from mtlcore.base.arrays import Indices
from mtlcore.base.errors import DataError
from mtlcore.io.cells import (
    Cells,
    is_value,
    is_word,
    show,
)

Row = list[str | None]
_MOST_TITLE_ROWS = 50
_SURVEY_ANSWER = ("Response", "Open-Ended Response")


def value_columns(rows: list[Row]) -> list[int]:
    """The columns that hold numbers or dates, judged by the lower rows, which are surely data."""
    lower = rows[min(len(rows) // 2, _MOST_TITLE_ROWS) :]
    return [
        place
        for place, cells in enumerate(zip(*lower, strict=True))
        if sum(map(is_value, cells)) >= max(1, sum(map(is_word, cells)))
    ]


def find_top(
    rows: list[Row], numbers: list[int], valued: list[int], given: int | None
) -> tuple[int | None, int]:
    """The places of the names and of the first data. `numbers` count the rows in the file."""
    if given == 0:
        return None, 0
    if given is not None:
        first = numbers.index(given)
    elif spanning := [place for place in range(5) if spans(rows, place, valued)]:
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
    extra = asks or spans(rows, first, valued) or _are_units(rows, first + 1, valued)
    return first, first + 1 + extra


def spans(rows: list[Row], place: int, valued: list[int]) -> bool:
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


def join_names(upper: Row, lower: Row) -> Row:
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


def rows_at(grid: list[Cells], places: Indices) -> list[Row]:
    columns = [cells.take(places).to_pylist() for cells in grid]
    return [list(row) for row in zip(*columns, strict=True)]


def label_of(row: Row) -> tuple[int, str]:
    """The place and the text of the first cell that is not empty."""
    return next((place, cell) for place, cell in enumerate(row) if cell is not None)
