"""How a column writes its numbers, so that a filled cell can look like its neighbours."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from mtlcore.base.columns import is_number
from mtlcore.io.readers.dates import DURATION
from mtlcore.io.stored_values import write_clock
from mtlcore.io.table import Reading

_NUMBER = re.compile(
    r"[-+−(]?(?P<before>[^\d.,<>≤≥−-]*)[-−]?(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)"
    r"(?:[eE](?P<exponent>[-+]?\d+))?\.?-?(?P<after>[^+)]*)\)?"
)
_PLAIN_MARKS = str.maketrans("．，", ".,")
_SAMPLE = 500
# Computed columns carry 17 digits, which no prediction has.
_MOST_DIGITS = 6


@dataclass(frozen=True)
class NumberStyle:
    """`decimals` counts the digits after the mark, of the mantissa if it `is_scientific`."""

    decimals: int = _MOST_DIGITS
    mark: str = "."
    thousands: str = ""
    before: str = ""
    after: str = ""
    is_scientific: bool = False
    is_duration: bool = False
    exponent: str = "e"

    def rounded(self, value: float) -> float:
        """The value of what `write` gives."""
        if self.is_scientific:
            return float(f"{value:.{self.decimals}e}")
        return round(float(value), self.decimals + 2 * ("%" in self.after))

    @property
    def step(self) -> float:
        """From one number that it can write to the next, or 0 if that depends on their size."""
        return 0.0 if self.is_scientific else 10.0 ** -(self.decimals + 2 * ("%" in self.after))

    def as_precise_as(self, other: "NumberStyle") -> "NumberStyle":
        """With more decimals, if the other style has them."""
        if self.is_scientific != other.is_scientific:
            return replace(self, decimals=other.decimals, is_scientific=other.is_scientific)
        shift = 0 if self.is_scientific else 2 * (("%" in other.after) - ("%" in self.after))
        return replace(self, decimals=max(self.decimals, other.decimals + shift))

    def write(self, value: float) -> str:
        value = self.rounded(value)
        if self.is_duration:
            return write_clock(round(1000 * value), 3)
        size = abs(value) * (100 if "%" in self.after else 1)
        digits = f"{size:,.{self.decimals}{self.exponent if self.is_scientific else 'f'}}"
        digits = digits.translate({ord(","): self.thousands, ord("."): self.mark})
        return f"{'-' * (value < 0)}{self.before}{digits}{self.after}"


def number_styles(reading: Reading, names: list[str]) -> dict[str, NumberStyle]:
    """The styles of those of these columns that show one."""
    table, styles = reading.table, {}
    names = [name for name in names if name in table and is_number(table[name])]
    for name, cells in (reading.written.cells(names) if reading.written else {}).items():
        rows = np.flatnonzero(np.isfinite(table[name]))
        rows = rows[:: 1 + len(rows) // _SAMPLE]
        texts = [text.strip().translate(_PLAIN_MARKS) for text in cells.take(rows).to_pylist()]
        if style := _style(texts, table[name].to_numpy()[rows].tolist(), reading.found.decimal):
            styles[name] = style
    return styles


def _style(texts: list[str], values: list[float], usual_mark: str | None) -> NumberStyle | None:
    if texts and re.fullmatch(DURATION, texts[0]):
        return NumberStyle(3 * any("." in text for text in texts), is_duration=True)
    marks, groupings, units = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
    decimals, exponents = [], []
    for text, value in zip(texts, values, strict=True):
        if (parts := _NUMBER.fullmatch(text)) is None:
            continue
        digits, exponent = parts["digits"], parts["exponent"]
        size = abs(value) * (100 if "%" in parts["after"] else 1) / 10.0 ** int(exponent or 0)
        # The value says whether the last sign of 1,234 sets off decimals or thousands.
        joined = float(re.sub(r"\D", "", digits))
        n_decimals = round(np.log10(joined / size)) if size else len(digits.lstrip("0")[1:])
        if 0 < n_decimals < len(digits):
            marks[digits[-n_decimals - 1]] += 1
            digits = digits[: -n_decimals - 1]
        groupings.update(re.findall(r"\D", digits))
        units[parts["before"], parts["after"]] += 1
        decimals.append(n_decimals)
        exponents.append(np.nan if exponent is None else int(exponent))
    if not units:
        return None
    before, after = units.most_common(1)[0][0]
    thousands = max(groupings, key=groupings.__getitem__, default="")
    mark = max(marks, key=marks.__getitem__, default="," if thousands == "." else usual_mark or ".")
    is_scientific = bool(np.isnan(exponents).mean() < 0.5)
    places = np.array(decimals) - (0 if is_scientific else np.nan_to_num(exponents))
    spread = 1 if is_scientific else np.std(values) * (100 if "%" in after else 1) or 1
    most = _MOST_DIGITS - np.floor(np.log10(spread))
    n_decimals = int(max(0, min(np.quantile(places, 0.95, method="higher"), most)))
    letter = "E" if any(re.search(r"\dE[-+\d]", text) for text in texts) else "e"
    return NumberStyle(n_decimals, mark, thousands, before, after, is_scientific, exponent=letter)
