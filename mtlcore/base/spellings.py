"""Which differently written words are the same word, as 'Clay' and 'clay' are."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Indices
from mtlcore.base.columns import as_text

_ELEMENT = (
    "A[cglmrstu]|B[aeikr]?|C[adeflmorsu]?|Dy|E[rsu]|F[emr]?|G[ade]|H[efgo]?|I[nr]?|Kr?|L[airu]"
    "|M[dgno]|N[abdeiop]?|Os?|P[abdmortu]?|R[abehnu]|S[bceimnr]?|T[abcehilm]|U|V|W|Xe|Yb?|Z[nr]"
)
_FORMULA = re.compile(rf"(?:(?:{_ELEMENT})\d*){{1,8}}[-+]?")
# A genotype such as Aa or AaBb, or a unit such as mM.
_CASE_MATTERS = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?:([A-Za-z])(?i:\1))+|[a-z][A-Z]")
_ANSWERS = {"y", "n", "no", "si", "ok"}


def spelling_keys(words: Iterable[str]) -> dict[str, str]:
    """A key for each word. Words with one key are the same word, differently written."""
    plain = {word: _plain(word) for word in words}
    variants = _variants(plain.values())
    apart = {key for key, each in variants.items() if len(each) > 1 and _are_symbols(each)}
    if apart & _ANSWERS and not _has_formulas(plain.values()):
        apart -= _ANSWERS
    return {
        word: spelling if spelling.casefold() in apart else spelling.casefold()
        for word, spelling in plain.items()
    }


def match_spellings(words: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """For each of the words that has one, the first known word that is the same."""
    words = list(words)
    keys = spelling_keys([*known, *words])
    by_key = {keys[word]: word for word in reversed(known)}
    matched = {word: by_key[keys[word]] for word in words if keys[word] in by_key}
    return matched | {word: word for word in set(known).intersection(words)}


@dataclass(frozen=True)
class Vocabulary:
    """Words in order, which new rows can match even where a model file must not name them.

    As with `spelling_keys`, 'Clay' matches 'clay', but 'CO' does not match 'Co'. Also '01' matches
    '1'.

    Attributes
    ----------
    words : the words or, if there is a `salt`, their digests.
    hidden_keys : if there is a salt, what matching needs to know of the words, by digest.
    """

    words: tuple[str, ...] = ()
    salt: str = ""
    hidden_keys: dict[str, int] = field(default_factory=dict)

    def find(self, column: pd.Series) -> Indices:
        """Each row's position among the words, or −1."""
        codes, distinct = pd.factorize(as_text(column))
        found = self.respellings(words := distinct.tolist())
        return np.array([*(found.get(word, self._as_written(word)) for word in words), -1])[codes]

    def respellings(self, words: Sequence[str]) -> dict[str, int]:
        """The position of each of these words that is known only in another spelling."""
        if not (others := [word for word in words if self._as_written(word) < 0]):
            return {}
        spellings = set(map(_bare, words))
        apart = {key for key, each in _variants(spellings).items() if self._tells_apart(key, each)}
        if not (_has_formulas(spellings) or self._look_up("formulas") >= 0):
            apart -= _ANSWERS
        found = {}
        for word in others:
            key = (bare := _bare(word)).casefold()
            found[word] = self._as_spelled(bare) if key in apart else self._look_up(f"word {key}")
        return {word: place for word, place in found.items() if place >= 0}

    def anonymous(self, codes: Mapping[str, str]) -> "Vocabulary":
        """With digests alone. `codes` has the word that a statistics program's code stands for."""
        if self.salt or not self.words:
            return self
        # From the words themselves, so that every run writes the same file.
        salt = _digest("", ascii(self.words))
        keys = self._keys | {f"code {code}": self._as_written(word) for code, word in codes.items()}
        hidden_keys = {_digest(salt, key): place for key, place in keys.items() if place >= 0}
        return Vocabulary(tuple(_digest(salt, word) for word in self.words), salt, hidden_keys)

    def _as_written(self, word: str) -> int:
        if not self.salt:
            return self._places.get(word, -1)
        as_code = self._look_up(f"code {word.removesuffix('.0')}")
        return self._places.get(_digest(self.salt, word), as_code)

    def _as_spelled(self, bare: str) -> int:
        return max(self._as_written(bare), self._look_up(f"spelling {bare}"))

    def _tells_apart(self, key: str, variants: set[str]) -> bool:
        """Whether these new spellings of a word are symbols, together with the known ones."""
        if _are_symbols(variants) or self._look_up(f"symbol {key}") >= 0:
            return True
        unknown = (each for each in variants if self._as_spelled(each) < 0)
        return self._look_up(f"formula {key}") >= 0 and any(map(_FORMULA.fullmatch, unknown))

    def _look_up(self, key: str) -> int:
        if self.salt:
            return self.hidden_keys.get(_digest(self.salt, key), -1)
        return self._keys.get(key, -1)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {word: place for place, word in enumerate(self.words)}

    @cached_property
    def _keys(self) -> dict[str, int]:
        """All that `respellings` asks of the words. What could mean two words means neither."""
        spellings = [_bare(word) for word in self.words]
        keys = {"formulas": 0} if _has_formulas(spellings) else {}
        for place, bare in enumerate(spellings):
            key = f"word {bare.casefold()}"
            keys[key] = -1 if key in keys else place
            if bare != self.words[place]:
                keys[f"spelling {bare}"] = place
            if _FORMULA.fullmatch(bare):
                keys[f"formula {bare.casefold()}"] = place
        symbols = (key for key, each in _variants(spellings).items() if _are_symbols(each))
        return keys | {f"symbol {key}": 0 for key in symbols}


def _plain(word: str) -> str:
    return unicodedata.normalize("NFKC", word).strip().removesuffix(".")


def _bare(word: str) -> str:
    # A spreadsheet drops the zeros of 01, and pandas adds one to make 1.0.
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", _plain(word))


def _variants(spellings: Iterable[str]) -> dict[str, set[str]]:
    """The spellings that differ only in letter case."""
    variants = defaultdict[str, set[str]](set)
    for spelling in spellings:
        variants[spelling.casefold()].add(spelling)
    return variants


def _are_symbols(variants: set[str]) -> bool:
    n_formulas = sum(_FORMULA.fullmatch(each) is not None for each in variants)
    return n_formulas > 1 or any(map(_CASE_MATTERS.fullmatch, variants))


def _has_formulas(spellings: Iterable[str]) -> bool:
    """No and NO are one answer, unless other formulas stand beside them."""
    others = (each for each in spellings if len(each) > 1 and each.casefold() not in _ANSWERS)
    return any(map(_FORMULA.fullmatch, others))


def _digest(salt: str, text: str) -> str:
    return hashlib.sha256(f"{salt}{text}".encode(errors="surrogatepass")).hexdigest()[:16]
