"""One column's values: as numbers, as text, and as answers in words."""

import hashlib
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from mtlcore.base.arrays import Floats, Indices
from mtlcore.base.errors import DataError

is_number = pd.api.types.is_numeric_dtype
is_date = pd.api.types.is_datetime64_any_dtype


def is_text(column: pd.Series) -> bool:
    return not (is_number(column) or is_date(column))


def finite_numbers(column: pd.Series) -> Floats:
    """The column as float64, with NaN for gaps and infinities. Dates become days since 1970."""
    if is_date(column):
        column = (column - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1)
    try:
        values = column.to_numpy(dtype=np.float64)
    except (TypeError, ValueError):
        example = column[pd.to_numeric(column, errors="coerce").isna()].dropna().iloc[0]
        raise DataError(
            f"The column {column.name!r} must hold numbers or dates, but holds {example!r}. "
            "Correct it, or read it with the option 'as numbers'."
        ) from None
    return np.where(np.isfinite(values), values, np.nan)


def as_word(value: object) -> str:
    """One value as text, with a whole number written without a decimal point."""
    return value if isinstance(value, str) else str(value).removesuffix(".0")


def as_text(column: pd.Series) -> pd.Series:
    """The column as text, with whole numbers written without a decimal point."""
    if not is_number(column):
        return column.astype("str")
    codes, numbers = pd.factorize(column)
    words = [as_word(float(number)) for number in numbers]
    return pd.Series(np.array([*words, None])[codes], column.index, "str", column.name)


def number_groups(column: pd.Series) -> tuple[Indices, list[str]]:
    """Each row's group, or −1, and the groups' names in order."""
    codes, groups = pd.factorize(column, sort=True)
    names = as_text(pd.Series(groups))
    values = pd.to_numeric(names, errors="coerce")
    # Codes such as 2.10 and 10.1 are text, and still in the order of their numbers.
    if is_text(column) and values.notna().all() and names.str.contains(".", regex=False).any():
        order = np.argsort(values.to_numpy(), kind="stable")
        codes, names = np.append(np.argsort(order), -1)[codes], names[order]
    return codes, names.tolist()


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


BLANK = "(blank)"
"""Stands for "no" among the answers of a column of ticks."""

MOST_LEVELS = 30
_FEWEST_TICKS = 5
_TICK = re.compile(r"[x×✓✔☑✅☒✗✘√*•]\ufe0f?|checked|selected|ticked")
_NO_ANSWER = re.compile(
    r"(i )?(do(n['’]?t| not) know|prefer not to (say|answer)|can['’]?t say)|not applicable"
    r"|does not apply|no (answer|opinion|response)|refused|declined|skipped|dk"
)
_NO = re.compile(
    r"no?|f(alse)?|neg(ative)?|[-−–]|0|nein|non|nee|não|absent|fail(ed)?|low?|bad|poor|small|off"
    r"|none|controls?|normal|healthy|benign|sensitive|susceptible|placebo|wild[ -]?type|wt|ham"
    r"|inactive|un(checked|selected)|(no|not|non)[ _-].*|rejected|denied"
    r"|[✗✘☒❌×]\ufe0f?|нет|ne|nej|nie|όχι|否|いいえ|아니요"
)
_YES = re.compile(
    r"y(es)?|t(rue)?|pos(itive)?|\+|1|ja|oui|s[ií]|sim|present|pass(ed)?|cases?|patients?|sick"
    r"|diseased?|malignant|resistant|toxic|detected|active|treated|treatment|mutant|approved"
    r"|[✓✔☑✅]\ufe0f?|да|da|ano|tak|evet|ναι|是|はい|예"
)
# From the lowest step to the highest. A bar sets apart the words for one step.
_LADDERS = (
    "never, almost never|very rarely|hardly ever, rarely|seldom, occasionally, sometimes, "
    "about half the time, often|frequently, very often|very frequently, usually|most of the time, "
    "almost always, always",
    "never, yearly|once a year, a few times a year, monthly|once a month, a few times a month, "
    "weekly|once a week, a few times a week|several times a week, daily|every day|once a day",
    "none|no|absent|normal, minimal, slight, mild, moderate, marked, severe, very severe, "
    "critical|extreme",
    "none|not at all, a little|little, some|somewhat, a moderate amount, quite a bit, a lot|much, "
    "very much|a great deal",
    "none, very low, low, medium|moderate|middle|mid|med|normal|average|intermediate, high, "
    "very high, critical|extreme",
    "terrible|awful, very poor|very bad, poor|bad, below average, fair, "
    "average|ok|okay|neutral|satisfactory, above average, good, very good, great, excellent, "
    "outstanding",
    "very small|tiny|xs, small|s, medium|m, large|big|l, very large|extra large|xl, huge|xxl",
    "no, maybe|unsure|not sure|partly|partially, yes",
    "definitely not, probably not, might or might not|maybe|unsure|not sure, "
    "probably|probably yes, definitely|definitely yes",
    "sensitive|susceptible|s, intermediate|i, resistant|r",
    "-|neg|negative, ±|+/-|trace, +|1+, ++|2+, +++|3+, ++++|4+",
    "0, i, ii, iii, iv, v",
    "none, primary, secondary|high school, bachelor|bachelors|bachelor's|tertiary, "
    "master|masters|master's, phd|doctorate",
)
_STEPS = [
    {word: step for step, words in enumerate(ladder.split(", ")) for word in words.split("|")}
    for ladder in _LADDERS
]
_STRENGTHS = {
    "not at all": -6, "not very": -2, "not so": -2, "not": -4, "slightly": 1, "a little": 1,
    "somewhat": 2, "tend to": 2, "moderately": 2.3, "fairly": 2.5, "rather": 2.5, "mostly": 2.7,
    "": 3, "quite": 3.5, "much": 4, "very": 4, "highly": 4, "strongly": 4, "extremely": 5,
    "very strongly": 5, "completely": 6, "totally": 6,
}  # fmt: skip
_STRENGTH = "|".join(sorted(filter(None, _STRENGTHS), key=len, reverse=True))
_OPPOSITES = {
    "bad": "good", "poor": "good", "difficult": "easy", "hard": "easy", "negative": "positive",
    "worse": "better", "oppose": "support", "sad": "happy", "false": "true", "less": "more",
}  # fmt: skip
_NEUTRAL = re.compile(r"neutral|neither\b.*|undecided|unsure|not sure|(about )?the same|no change")
_BAND = re.compile(
    r"(?P<under>[<≤]=?|under|below|less than|up to)? ?(?P<over>[>≥]=?|over|above|more than)? ?"
    r"[$€£]?(?P<number>\d[\d,.]*)k?(?P<span> ?(-|–|to) ?[$€£]?\d[\d,.]*k?| ?\+)?[a-z %]*"
)


def natural_order(words: Sequence[str]) -> tuple[str, ...] | None:
    """The words from lowest to highest, without those such as "Don't know"; None if no scale."""
    answers = [word for word in words if not _NO_ANSWER.fullmatch(_key(word))]
    if not 2 <= len(answers) <= MOST_LEVELS:
        return None
    keys = [_key(word) for word in answers]
    # As in "Stage II" and "5 - Very good".
    bare = [
        re.sub(r"^(stage|grade|level) |^\d+ ?[-–=.:)] ?(?=[a-z])| \(\d+\)$", "", k) for k in keys
    ]
    readings: list[list[float | None]] = [[steps.get(key) for key in bare] for steps in _STEPS]
    for ranks in (*readings, _strengths(bare), _bands(keys)):
        if None not in ranks and len(set(ranks)) == len(answers):
            return tuple(word for _, word in sorted(zip(ranks, answers, strict=True)))
    return None


def _strengths(keys: list[str]) -> list[float | None]:
    """Scales such as 'strongly disagree' to 'very satisfied', of one word and its opposite."""
    scores: list[float | None] = []
    parts = [
        re.fullmatch(rf"(?:({_STRENGTH})\b ?)?(.*?)(?: ({_STRENGTH}))?", key, re.S) for key in keys
    ]
    stems = {part[2] for part in parts if part and not _NEUTRAL.fullmatch(part[0])}
    negative = {
        stem
        for stem in stems
        if {_OPPOSITES.get(stem), re.sub("^(dis|un|in|im|non[ -]?)", "", stem)} & (stems - {stem})
    }
    for part in filter(None, parts):
        strength = _STRENGTHS[part[1] or part[3] or ""]
        is_low = part[2] in negative or bool(re.match("dis|un", part[2]) and len(stems) == 1)
        scores.append(0 if _NEUTRAL.fullmatch(part[0]) else -strength if is_low else strength)
    return scores if len(stems - negative) == 1 else [None]


def _bands(keys: list[str]) -> list[float | None]:
    """Bands such as '<18', '18-24' and '65+'."""
    bands = [band for key in keys if (band := _BAND.fullmatch(key))]
    if len(bands) == len(keys) and any(b["under"] or b["over"] or b["span"] for b in bands):
        starts = pd.to_numeric([band["number"].replace(",", "") for band in bands], "coerce")
        shifts = [bool(band["over"]) - bool(band["under"]) for band in bands]
        return list(starts + 1e-6 * np.array(shifts)) if np.isfinite(starts).all() else [None]
    return [None]


def no_and_yes(words: Sequence[str]) -> tuple[str, ...]:
    """Two answers, with the one that counts as yes last. Where no word says, the alphabet does."""

    def rank(word: str) -> tuple[int, str]:
        key = _key(word)
        return bool(_YES.fullmatch(key)) - bool(_NO.fullmatch(key)), key

    return natural_order(words) or tuple(sorted(words, key=rank))


def says_yes(word: str) -> bool:
    return _YES.fullmatch(_key(word)) is not None


def choices_of(column: pd.Series) -> list[str]:
    """A column's answers, among which a blank is one if the other is a tick."""
    return [BLANK, tick] if (tick := tick_of(column)) else words_of(column)


def words_of(column: pd.Series) -> list[str]:
    """A column's answers, each in its commonest spelling."""
    spellings = as_text(column).str.strip().value_counts().index
    keys = spelling_keys(spellings)
    return list({keys[word]: word for word in spellings[::-1]}.values())


def tick_of(column: pd.Series) -> str | None:
    """The mark of a column that has one mark and blanks, as a ticked box exports."""
    if is_number(column) and column.min() != column.max():
        return None
    if not column.hasnans or column.nunique() > 2 or len(words := words_of(column)) != 1:
        return None
    key = _key(words[0])
    # A few labels that all happen to say yes are no reason to take every gap for a no.
    is_common_yes = _YES.fullmatch(key) and column.count() >= _FEWEST_TICKS
    is_tick = _TICK.fullmatch(key) or _key(str(column.name)).endswith(f": {key}") or is_common_yes
    return words[0] if is_tick else None


def uncovered(words: Sequence[str], order: Sequence[str]) -> list[str]:
    """The answers that have no place in an order."""
    placed = match_spellings(words, order)
    return [w for w in words if w not in placed and not _NO_ANSWER.fullmatch(_key(w))]


def _key(word: str) -> str:
    return word.strip().casefold()
