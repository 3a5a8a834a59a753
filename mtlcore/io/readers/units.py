"""The units and currencies that are written beside numbers. They are compared, never converted."""

import re
import unicodedata

import numpy as np

from mtlcore.base.arrays import Floats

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


def is_hundredfold(larger: Floats, smaller: Floats) -> bool:
    """Whether one set of numbers looks like percentages, and the other like their shares of 1."""
    sizes = [np.abs(each[np.isfinite(each) & (each != 0)]) for each in (larger, smaller)]
    if not all(map(len, sizes)):
        return False
    return bool(np.median(sizes[0]) > max(10 * np.median(sizes[1]), 1))
