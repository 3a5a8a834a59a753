"""How to read a file, where the reader should not decide."""

import codecs
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NoReturn

from mtlcore.data.columns import as_word
from mtlcore.data.errors import DataError, quote_names

LimitRule = Literal["half", "sqrt2", "limit", "zero", "missing"]
LIMIT_RULES = {
    "half": "half the limit",
    "sqrt2": "the limit over √2",
    "limit": "the limit",
    "zero": "zero",
    "missing": "a gap",
}
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", "|": "bar", ",": "comma", " ": "space"}
DECIMAL_NAMES = {".": "point", ",": "comma"}
DATE_ORDERS = {"dmy": "day first", "mdy": "month first"}


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise found in the file. `read_table` explains them."""

    sheet: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    header: int | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    missing: tuple[str, ...] = ()
    as_text: tuple[str, ...] = ()
    as_numbers: tuple[str, ...] = ()
    below_limit: LimitRule | None = None

    def __post_init__(self) -> None:
        for option, names in {
            "sheet": {},
            "encoding": {},
            "separator": SEPARATOR_NAMES,
            "decimal": DECIMAL_NAMES,
            "date_order": DATE_ORDERS,
            "below_limit": LIMIT_RULES,
        }.items():
            if not isinstance(given := getattr(self, option), str | None):
                self._refuse(option, "text")
            by_name = {name: value for value, name in names.items()}
            value = given and by_name.get(given.lower().replace("-", " "), given)
            if names and option != "separator" and value not in (None, *names):
                self._refuse(option, f"one of {quote_names(by_name)}")
            object.__setattr__(self, option, "\t" if value == "\\t" else value)
        if (mark := self.separator) is not None and (
            len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'
        ):
            self._refuse("separator", "one sign, such as ',' or ';', or 'tab' or 'space'")
        if self.header is not None and (type(self.header) is not int or self.header < 0):
            self._refuse("header", "a row number from 1, or 0 for no header")
        try:
            "a".encode(codecs.lookup("ascii" if self.encoding is None else self.encoding).name)
        except (LookupError, ValueError):
            self._refuse("encoding", "the name of an encoding, such as 'utf-8' or 'cp1252'")
        for option in ("missing", "as_text", "as_numbers"):
            object.__setattr__(self, option, self._texts(option, getattr(self, option)))
        if both := sorted(set(self.as_text) & set(self.as_numbers)):
            raise DataError(f"Column {both[0]!r} is in both options 'as text' and 'as numbers'.")

    def given(self) -> dict[str, Any]:
        """The options that are set, by name."""
        return {name: value for name, value in vars(self).items() if value not in (None, ())}

    def missing_in(self, column: str) -> list[str]:
        """The codes for a gap that hold everywhere, or as in 'age=99' for this column."""
        return [code.removeprefix(f"{column}=").strip() for code in self.missing]

    def _texts(self, option: str, given: Any) -> tuple[str, ...]:
        if isinstance(given, Mapping) and option == "missing":
            return tuple(
                f"{c}={t}" for c, codes in given.items() for t in self._texts(option, codes)
            )
        items = [given] if isinstance(given, str | Real) else given
        items = list(items) if isinstance(items, Iterable) else [None]
        if not all(isinstance(i, str | Real) for i in items):
            self._refuse(option, "a list of texts or numbers")
        return tuple(map(as_word, items))

    def _refuse(self, option: str, wanted: str) -> NoReturn:
        given = getattr(self, option)
        raise DataError(f"The option {option.replace('_', ' ')!r} must be {wanted}, not {given!r}.")


def guessed_encoding_note(encoding: str) -> str:
    return f"The file was read as {encoding}. If letters look wrong, set the option 'encoding'."
