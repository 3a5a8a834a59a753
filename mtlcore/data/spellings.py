"""Which spellings are one word: `Clay` and `clay` are, but cobalt's `Co` and `CO` are not."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

_FORMULA = re.compile(r"(?:[A-Z][a-z]?\d*){1,8}[-+]?")
# A genotype such as Aa or AaBb, or a unit such as mM.
_CASE_MATTERS = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?:([A-Za-z])(?i:\1))+|[a-z][A-Z]")
_ANSWERS = ("no", "ok", "ja", "si")


def spelling_keys(words: Iterable[str]) -> dict[str, str]:
    """A key for each word. Words with one key are the same word, differently written."""
    plain = {word: unicodedata.normalize("NFKC", word).strip().removesuffix(".") for word in words}
    variants = defaultdict[str, set[str]](set)
    for spelling in plain.values():
        variants[spelling.casefold()].add(spelling)
    apart = {key for key, each in variants.items() if key not in _ANSWERS and _are_symbols(each)}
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


def _are_symbols(variants: set[str]) -> bool:
    if len(variants) == 1:
        return False
    n_formulas = sum(_FORMULA.fullmatch(each) is not None for each in variants)
    return n_formulas > 1 or any(map(_CASE_MATTERS.fullmatch, variants))
