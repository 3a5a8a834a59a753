"""A column's words, which new rows can match even where a model file must not name them."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Indices
from mtlcore.base.columns import ANSWERS, CASE_MATTERS, FORMULA, as_text, plain_spelling

_UNKNOWN = -1


@dataclass(frozen=True)
class Vocabulary:
    """Words in order. 'Clay' matches 'clay' and '01' matches '1', but 'CO' does not match 'Co'.

    Attributes
    ----------
    words : the words or, if there is a `salt`, their digests.
    hidden_keys : if there is a salt, a position for the digest of each other way to write a word.
    """

    words: tuple[str, ...] = ()
    salt: str = ""
    hidden_keys: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.words)

    def find(self, column: pd.Series) -> Indices:
        """Each row's position among the words, or −1."""
        codes, words = pd.factorize(as_text(column))
        found = self._as_written(words) | self.respellings(words)
        return np.array([*(found.get(word, _UNKNOWN) for word in words), _UNKNOWN])[codes]

    def respellings(self, words: Iterable[str]) -> dict[str, int]:
        """The position of each of these words that is known only in another spelling."""
        words = list(words)
        known = self._as_written(words)
        others = {word: _bare(word) for word in words if word not in known}
        if not others:
            return {}
        symbols = {bare.casefold() for bare in map(_bare, words) if _case_matters(bare)}
        found = {}
        for word, bare in others.items():
            folded = bare.casefold()
            is_other_formula = FORMULA.fullmatch(bare) and self._look_up("formula", folded) >= 0
            if folded in symbols or is_other_formula:
                found[word] = self._look_up("symbol", bare)
            else:
                found[word] = max(self._look_up("symbol", bare), self._look_up("word", folded))
        return {word: place for word, place in found.items() if place != _UNKNOWN}

    def anonymous(self, codes: Mapping[str, str]) -> "Vocabulary":
        """With digests alone. `codes` has the word that a statistics program's code stands for."""
        if self.salt:
            return self
        # From the words themselves, so that every run writes the same file.
        salt = _digest("", ascii(self.words))
        keys = self._keys | {
            f"code {code}": self._places[word]
            for code, word in codes.items()
            if word in self._places
        }
        hidden_keys = {_digest(salt, key): place for key, place in keys.items()}
        return Vocabulary(tuple(_digest(salt, word) for word in self.words), salt, hidden_keys)

    def _as_written(self, words: Iterable[str]) -> dict[str, int]:
        if not self.salt:
            return {word: self._places[word] for word in words if word in self._places}
        found = {}
        for word in words:
            as_code = self._look_up("code", word.removesuffix(".0"))
            found[word] = self._places.get(_digest(self.salt, word), as_code)
        return {word: place for word, place in found.items() if place != _UNKNOWN}

    def _look_up(self, sort: str, spelling: str) -> int:
        if self.salt:
            return self.hidden_keys.get(_digest(self.salt, f"{sort} {spelling}"), _UNKNOWN)
        return self._keys.get(f"{sort} {spelling}", _UNKNOWN)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    @cached_property
    def _keys(self) -> dict[str, int]:
        """What `_look_up` searches. A spelling that could mean two words means neither."""
        spellings = [_bare(word) for word in self.words]
        formulas = {each for each in spellings if FORMULA.fullmatch(each)}
        # No and NO are an answer, unless other formulas stand beside them.
        if not any(len(each) > 1 and each.casefold() not in ANSWERS for each in formulas):
            formulas = {each for each in formulas if each.casefold() not in ANSWERS}
        keys: dict[str, int] = {}
        for place, bare in enumerate(spellings):
            word, symbol = f"word {bare.casefold()}", f"symbol {bare}"
            keys[word] = _UNKNOWN if word in keys or _case_matters(bare) else place
            if bare in formulas or _case_matters(bare):
                keys[symbol] = _UNKNOWN if symbol in keys else place
            if bare in formulas:
                keys[f"formula {bare.casefold()}"] = place
        return keys


def _bare(word: str) -> str:
    # A spreadsheet drops the zeros of 01, and pandas adds one to make 1.0.
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", plain_spelling(word))


def _case_matters(word: str) -> bool:
    return word.casefold() not in ANSWERS and CASE_MATTERS.fullmatch(word) is not None


def _digest(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}{text}".encode(errors="surrogatepass")).hexdigest()[:16]
