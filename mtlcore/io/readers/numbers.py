"""Numbers as people write them: 1.234,5 and $12 and (3.5) and 40 %."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mtlcore.base.arrays import Floats, Mask
from mtlcore.io.cells import EXACT, UNDER_LIMIT, Cells, as_mask, blank, matches, only

SAMPLE = 1000
_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_MARK = {
    # The last form is the Indian grouping, 12,34,567.
    ".": r"(?:(?:\d+|[1-9]\d{0,2}(?:[, ']\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)"
    + _EXPONENT,
    ",": r"(?:(?:\d+|[1-9]\d{0,2}(?:[. ']\d{3})+)(?:,\d+)?|,\d+)" + _EXPONENT,
}
CURRENCY = r"(?:US|R|A|C)?\p{Sc}|(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD) "
_SHORT_UNITS = "kg|mg|g|km|cm|mm|m|ml|ms|s|h|kWh|kW|lbs?|oz|ft|mi|min|mph|mL"
_PARTS = (
    rf"^(?P<sign>[-+]?) ?(?P<before>(?:{CURRENCY})?) ?(?P<late_sign>-?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?{_EXPONENT})(?P<last_sign>-?)"
    rf"(?P<after> ?(?:%|\p{{Sc}}|°[CF]?|{_SHORT_UNITS})| \pL[\pL/.]{{0,7}}[23]?|)$"
)


class Spelled(NamedTuple):
    """A column's cells taken apart. `digits` is null where a cell is no number."""

    digits: Cells
    negative: Mask
    units: Cells
    fits: dict[str, Mask]
    """For each decimal mark, the cells that are numbers under it."""
    certain: Floats
    """Stored numbers and infinities, which need no decimal mark; NaN elsewhere."""

    def shows(self, mark: str) -> bool:
        """Whether only this decimal mark explains some cell."""
        return bool((self.fits[mark] & ~self.fits[other_mark(mark)]).any())

    def ambiguous(self) -> Mask:
        """The cells such as 1,234, whose value depends on the decimal mark."""
        return self.fits["."] & self.fits[","] & matches(self.digits, ".*[.,].*")

    def is_number(self) -> Mask:
        return self.fits["."] | self.fits[","] | ~np.isnan(self.certain)

    def values(self, mark: str, where: Mask) -> Floats:
        digits = only(self.digits, where & self.fits[mark])
        digits = pc.replace_substring_regex(digits, f"[{other_mark(mark)} ']", "")
        digits = pc.replace_substring(digits, ",", ".")
        percent = as_mask(pc.equal(self.units, "%"))
        if percent.any():
            # Moving the point in the text gives exactly 0.071, which 7.1 / 100 does not.
            plain = percent & ~matches(digits, ".*[eE].*")
            digits = pc.if_else(plain, pc.binary_join_element_wise(digits, "e-2", ""), digits)
            percent = percent & ~plain
        return cast(digits) * np.where(self.negative, -1, 1) / np.where(percent, 100, 1)


def other_mark(mark: str) -> str:
    return "," if mark == "." else "."


def cast(cells: Cells) -> Floats:
    return pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True)


def read_plain(cells: Cells, mark: str) -> Floats | None:
    """The quick way, for a column of nothing but stored numbers, or bare ones with this mark."""
    try:
        for part in (cells[:SAMPLE], cells):
            if pc.any(pc.starts_with(part, EXACT)).as_py():
                is_typed = matches(part, f"[^{EXACT}]*[.,].*")
                part = pc.if_else(is_typed, "?", pc.utf8_ltrim(part, EXACT))
            elif mark == ",":
                part = pc.replace_substring(pc.replace_substring(part, ".", "?"), ",", ".")
            values = cast(part)
    except pa.ArrowInvalid:
        return None
    return values


def shows_mark(cells: Cells, mark: str) -> bool | None:
    """Whether bare numbers prove their decimal mark, as 1.234 does not. None if they have none."""
    for part in (cells[:SAMPLE], cells):
        marked = part.filter(pc.match_substring(part, mark))
        marked = marked.filter(pc.invert(pc.starts_with(marked, EXACT)))
        if not matches(marked, r"[-+]?[1-9]\d{0,2}[.,]\d{3}").all():
            return True
    return False if len(marked) else None


def listed_choices(cells: Cells) -> list[list[int]]:
    """The distinct cells as lists, if they could be ticked choices such as 1,3."""
    pattern = r"[1-9]\d?(?:, ?[1-9]\d?)*"
    if not all(matches(part.drop_null(), pattern).all() for part in (cells[:20], cells)):
        return []
    lists = [list(map(int, text.split(","))) for text in cells.unique().drop_null().to_pylist()]
    return lists if all(each == sorted(set(each)) for each in lists) else []


def are_numbered(cells: Cells) -> bool:
    """Whether the cells each name a thing: 1.1 beside 1.10, or a plate's wells 1E1 and 1E2."""
    first = cells[:200].drop_null()
    if len(first) < 8 or len(texts := set(first.to_pylist())) < len(first):
        return False
    merges = any("." in text and f"{text}0" in texts for text in texts)
    return bool(matches(first, r"\d+\.[1-9]\d?" if merges else r"\d\d?E\d\d?").all())


def split_limits(cells: Cells) -> tuple[Cells, Mask, Mask]:
    """The numbers of values such as <0.05, >10 and 5+; and which are below, and which above."""
    unstated = matches(cells, rf"(?i:{UNDER_LIMIT}|> ?[a-z ]+|tntc)")
    above = matches(cells, r"[>≥＞].+|.*\d ?\+|(?i:tntc)")
    below = (unstated & ~above) | matches(cells, r"[<≤＜][^>]+|ND ?[(<].*\d.*")
    if not (above | below).any():
        return cells, below, above
    bare = pc.replace_substring_regex(cells, r"^(?:ND ?\(?<?|[<≤＜>≥＞]=?) *| ?\+$|\)$", "")
    return blank(pc.if_else(below | above, bare, cells), unstated), below, above


def detection_limit(values: Floats) -> float:
    """The lowest value, where one that is not detected could lie under it; else NaN."""
    levels = np.unique(values[np.isfinite(values)])
    levels = levels[1:] if (levels <= -9).sum() == 1 else levels  # A code for missing.
    # Years, heights, counts with zeros and a few codes have no detection limit.
    is_code = len(levels) <= 10 and not (levels % 1).any()
    return levels[0] if not is_code and 0 < 1.5 * levels[0] <= levels[-1] else np.nan


def are_codes(cells: Cells, values: Floats) -> bool:
    """Whether whole numbers would lose something as floats: leading zeros, or last digits."""
    if not np.array_equal(values, np.floor(values), equal_nan=True):
        return False
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    suspects = cells.filter(as_mask(padded) | (np.abs(values) >= 2**53))
    return bool(matches(suspects, r"-?\d+").any())


def take_apart(cells: Cells) -> Spelled:
    text = cells
    if not pc.all(pc.string_is_ascii(text)).as_py():
        # NFKC turns full-width digits and no-break spaces into the plain ones.
        text = pc.utf8_normalize(text, "NFKC")
        for typographic, plain in (("−", "-"), ("–", "-"), ("’", "'"), ("∞", "inf")):
            text = pc.replace_substring(text, typographic, plain)
    # Capturing the parts is slow, so the cells that have only digits go round it.
    is_bare = matches(text, r"-?\d[\d.,]*")
    bare, text = text, only(text, ~is_bare)
    is_certain = matches(text, rf"{EXACT}-?[\d.]+{_EXPONENT}|{EXACT}?[-+]?(?i:inf|infinity)")
    certain = cast(only(pc.utf8_ltrim(text, EXACT + "+"), is_certain))
    text = pc.replace_substring_regex(text, r"^\((.+)\)$", r"-\1")
    parts = pc.extract_regex(text, _PARTS)
    sign, before, late_sign, digits, last_sign, after = parts.flatten()
    signs = pc.binary_join_element_wise(sign, late_sign, last_sign, "")
    digits = blank(digits, pc.greater(pc.binary_length(signs), 1))
    digits = pc.if_else(is_bare, pc.ascii_ltrim(bare, "-"), digits)
    units = pc.utf8_trim_whitespace(pc.binary_join_element_wise(before, after, ""))
    negative = as_mask(pc.equal(signs, "-")) | (is_bare & as_mask(pc.starts_with(bare, "-")))
    fits = {mark: matches(digits, pattern) for mark, pattern in _WITH_MARK.items()}
    return Spelled(digits, negative, units, fits, certain)
