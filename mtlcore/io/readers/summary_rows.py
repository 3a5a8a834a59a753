"""Finding the rows that summarise the others, such as Mean, SD and subtotals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import dropwhile, islice, pairwise
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats, Mask
from mtlcore.base.errors import count
from mtlcore.io.cells import (
    Cells,
    is_one_of,
    is_word,
    matches,
    show,
)
from mtlcore.io.readers.header_rows import (
    Row,
    label_of,
    rows_at,
)
from mtlcore.io.readers.numbers import take_apart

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


def drop_footer(grid: list[Cells], keep: Mask, valued: list[int], notes: list[str]) -> None:
    """Take the last summaries and remarks out of `keep`. The `valued` columns have numbers."""
    places = np.flatnonzero(keep)[-30:]
    tail = rows_at(grid, places)
    alone = [len(row) - row.count(None) == 1 < len(row) for row in tail]
    footer: list[tuple[int, bool]] = []
    for i in range(len(tail) - 1, 0, -1):
        column, label = label_of(tail[i])
        block = max((j for j in range(i + 1) if not alone[j]), default=i)
        apart = places[i] - places[block] > i - block
        # A row of data may have only its name filled, or be a stray word and gaps.
        remark = alone[i] and is_word(label) and (apart or (column in valued and " " in label))
        if not (remark or _may_be_summary(tail[i], grid, valued)):
            break
        footer.insert(0, (i, remark))
    else:
        if tail and _is_any(_ANY, label_of(tail[0])[1]):
            return  # The statistics are the table.

    def is_summary(i: int) -> bool:
        column, label = label_of(row := tail[i])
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
        kind, label = "a remark" if remark else "a summary", show(label_of(tail[i])[1])
        notes.append(f"Left out row {places[i] + 1}, {kind} below the data ({label}).")


def _may_be_summary(row: Row, grid: list[Cells], valued: list[int]) -> bool:
    column, label = label_of(row)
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


def drop_subtotals(grid: list[Cells], keep: Mask, valued: list[int], notes: list[str]) -> None:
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
