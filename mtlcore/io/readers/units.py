"""The units and currencies that are written beside numbers. They are compared, never converted."""

import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from mtlcore.base.arrays import Floats, Indices, Mask
from mtlcore.base.errors import DataError
from mtlcore.io.cells import Cells, cite, is_one_of, matches, show, to_cells
from mtlcore.io.readers.numbers import CURRENCY, Spelled

# A bar sets apart the spellings of one unit, without the s of the plural.
_KNOWN = (
    "$|us$|usd|dollar €|eur|euro £|gbp ¥|jpy|cny|yen|yuan ₹|inr|rupee chf c$|cad a$|aud r$|brl "
    "kg|kilo|kilogram g|gram mg lb|pound oz|ounce t|ton|tonne "
    "km m|meter|metre cm mm mi|mile ft|feet|foot in|inch|inche l|liter|litre ml gal|gallon "
    "s|sec|second ms min|minute h|hr|hour d|day wk|week mo|month y|yr|year "
    "°c|c|celsius|degc °f|f|degf km/h|kmh|kph mph kwh kw kcal kj mmhg kpa psi"
)
_USUAL = {word: unit.split("|")[0] for unit in _KNOWN.split() for word in unit.split("|")}
_MEGA = re.compile(r"M(Wh?|J|Pa|Hz|V|Ω)")


class OtherUnitError(DataError):
    """New rows have another unit than the training rows, which no role of the column excuses."""


def unit_key(unit: str) -> str:
    """The same for the spellings of one unit, such as lb, lbs and LB, or $ and USD."""
    if _MEGA.fullmatch(unit):
        return unit  # Not milli.
    key = unicodedata.normalize("NFKC", unit).lower().replace("μ", "u").removesuffix(".")
    key = key.removesuffix("s") if len(key) > 2 and key not in _USUAL else key
    return _USUAL.get(key, key)


def is_known(unit: str) -> bool:
    return unit_key(unit) in _USUAL


def unit_in_name(name: str) -> str | None:
    """As in 'weight_kg' or 'Price (€)'. The letter of 'group_c' is no unit."""
    found = re.search(r"[(\[] ?([^\s()\[\]]+) ?[)\]]$|[ _.]([^\s_.]{2,})$", name)
    unit = found and (found[1] or found[2])
    # In 'cost per day' and 'weight_min', the last word is not what the numbers count.
    is_word = found and found[2] and (len(found[2]) > 3 or found[2].lower() in ("day", "min", "in"))
    return unit if unit and is_known(unit) and not is_word else None


def unit_in_row(cell: str | None) -> str | None:
    """The row under the names may have units, such as '(kg)' or 'mg/dL', or other labels."""
    unit = (cell or "").strip("()[] ")
    return unit if is_known(unit) or re.fullmatch(r"(?i)(?!n/a$)\w{1,5}/\w{1,4}", unit) else None


def common_unit(spelled: Spelled) -> tuple[str, Mask]:
    """The column's unit or sign, and the numbers that agree with it: 5 g is not 5 kg."""
    is_number = spelled.is_number()
    units = spelled.units.fill_null("")
    bare = is_one_of(units, [""]) & is_number
    marked = units.filter(is_number & ~bare)
    if len(marked) == 0:
        return "", is_number
    counts = {each["values"]: each["counts"] for each in pc.value_counts(marked).to_pylist()}
    totals = Counter[str]()
    for written, n in counts.items():
        totals[unit_key(written)] += n
    key, total = totals.most_common(1)[0]
    spellings = [written for written in counts if unit_key(written) == key]
    unit = max(spellings, key=counts.__getitem__)
    if total <= bare.sum() and not matches(to_cells([unit]), CURRENCY)[0]:
        return "", bare
    if unit == "%":
        # Beside percentages, a bare 12 may be 12% or 1200%.
        bare &= matches(spelled.digits, "[0.,]+")
    return unit, is_number & (bare | is_one_of(units, spellings))


def in_other_unit(spelled: Spelled, unit: str) -> Mask:
    """The numbers that have a unit, and not this one."""
    written = spelled.units.unique().drop_null().to_pylist()
    others = [each for each in written if each and unit_key(each) != unit_key(unit)]
    return spelled.is_number() & is_one_of(spelled.units, others)


def cite_unit(spelled: Spelled, cells: Cells, where: Mask, rows: Indices) -> str:
    """Name the unit of the first of some cells, and that cell."""
    return f"{show(spelled.units.filter(where)[0].as_py())} ({cite(cells, where, rows, 1)})"


def other_unit_error(name: str, cited: str, trained_unit: str) -> OtherUnitError:
    return OtherUnitError(
        f"Column {show(name)} is in {cited} in the new rows, but was in {show(trained_unit)} in "
        f"the training data. Convert it to {show(trained_unit)}."
    )


def check_like_training(
    name: str, values: Floats, unit: str | None, trained: pd.Series, trained_unit: str | None
) -> None:
    """Refuse new rows whose numbers do not mean what those of the training rows did."""
    if unit and trained_unit and unit_key(unit) != unit_key(trained_unit):
        raise other_unit_error(name, show(unit), trained_unit)
    earlier = trained.to_numpy() if trained.dtype == float else np.zeros(0)
    if unit == "%" and not trained_unit and _is_hundredfold(earlier, values):
        raise OtherUnitError(
            f"Column {show(name)} has '%' in the new rows, where 7% counts as 0.07, but "
            "had larger numbers without it in the training data. Take the '%' off."
        )
    if trained_unit == "%" and not unit and _is_hundredfold(values, earlier):
        raise OtherUnitError(
            f"Column {show(name)} had '%' in the training data, where 7% counts as 0.07, "
            "but has larger numbers without it in the new rows. Add the '%', or divide by 100."
        )


def _is_hundredfold(larger: Floats, smaller: Floats) -> bool:
    """Whether one set of numbers looks like percentages, and the other like their shares of 1."""
    sizes = [np.abs(each[np.isfinite(each) & (each != 0)]) for each in (larger, smaller)]
    if not all(map(len, sizes)):
        return False
    return bool(np.median(sizes[0]) > max(10 * np.median(sizes[1]), 1))
