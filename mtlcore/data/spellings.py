"""Which spellings are one word: `Clay` and `clay` are, but cobalt's `Co` and `CO` are not."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence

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
    plain = {word: unicodedata.normalize("NFKC", word).strip().removesuffix(".") for word in words}
    variants = defaultdict[str, set[str]](set)
    for spelling in plain.values():
        variants[spelling.casefold()].add(spelling)
    apart = {key for key, each in variants.items() if _are_symbols(each)}
    # No and NO are an answer, unless other formulas stand beside them.
    others = (each for each in plain.values() if each.casefold() not in _ANSWERS)
    if apart & _ANSWERS and not any(len(each) > 1 and _FORMULA.fullmatch(each) for each in others):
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


def _are_symbols(variants: set[str]) -> bool:
    if len(variants) == 1:
        return False
    n_formulas = sum(_FORMULA.fullmatch(each) is not None for each in variants)
    return n_formulas > 1 or any(map(_CASE_MATTERS.fullmatch, variants))
