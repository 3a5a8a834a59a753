"""Telling a row of statistics under a table from a row of data that is called Max or SD."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import islice, pairwise
from typing import Any

import numpy as np

from mtlcore.base.arrays import Floats
from mtlcore.io.readers import numbers
from mtlcore.io.readers.cells import Cells, matches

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
_MOST_COLUMNS = 12


def is_statistic(label: str) -> bool:
    """Whether a row with this label may be a summary."""
    return _is_any("|".join([_CERTAIN, *_STATISTICS, _OTHERS]), label)


def is_certain(label: str) -> bool:
    return _is_any(_CERTAIN, label)


def is_total(label: str) -> bool:
    return _is_any(_TOTAL, label)


def holds_statistic(label: str, columns: Iterable[Cells]) -> bool | None:
    """Whether the last cell of these columns is what the label says of the cells above it.

    None if that cannot be checked.
    """
    pattern = next((each for each in _STATISTICS if _is_any(each, label)), None)
    if pattern is None:
        return None
    statistic, of_spread, of_itself = _STATISTICS[pattern]
    verdicts = []
    for cells in islice(columns, _MOST_COLUMNS):
        column = _numbers(cells)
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


def find_subtotals(labels: Cells, columns: Iterable[Cells]) -> list[int]:
    """The rows such as 'Block 1 total' whose numbers are the sums since the last such row."""
    named = np.flatnonzero(matches(labels, r"(?i:(?:.* )?(?:sub[ -]?)?total\b.*)"))
    texts = labels.take(named).to_pylist()
    # A plain 'Total' that recurs is a category, as in a long table of regions.
    uses = Counter(texts)
    named = named[[uses[text] == 1 or "sub" in text.lower() for text in texts]]
    values = [_numbers(cells) for cells in islice(columns, _MOST_COLUMNS)] if len(named) else []
    found = []
    for above, row in pairwise([-1, *named.tolist()]):
        agree = [
            np.isclose(column[row], np.nansum(column[above + 1 : row]), rtol=1e-3, atol=0)
            for column in values
            if np.isfinite(column[row]) and column[row] != 0
        ]
        found += [row] * bool(row - above > 2 and agree and np.mean(agree) >= 0.5)
    return found


def _numbers(cells: Cells) -> Floats:
    spelled = numbers.take_apart(cells)
    typed = spelled.values("," if spelled.shows(",") else ".", spelled.is_number())
    return np.where(np.isnan(typed), spelled.certain, typed)


def _is_any(pattern: str, label: str) -> bool:
    """As in 'Std. Dev.', 'Mean ± SD' and 'Mean (n = 12):'."""
    bare = re.sub(r"[(,]? ?\bn ?= ?\d+|[^\w%]|_", "", label.lower())
    return re.fullmatch(pattern, bare) is not None
