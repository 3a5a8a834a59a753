"""The headings that usually stand over people and other individuals, and over places."""

import re

import pandas as pd

from mtlcore.io.readers.inference import ID_NAME

_NUMBERED = r"[ _.-]?(id|no\.?|nr\.?|num|number|code|name|#)"
PERSON_NAME = re.compile(
    r"(patient|pt|subject|u?subj|participant|respondent|person|student|pupil|child|employee|customer"
    r"|client|user|donor|household|family|mrn|individual|volunteer|athlete|player|animal|mouse"
    r"|rat|cow|chick|proband|teilnehmer|paciente|paziente|sujet|sujeto)"
    rf"s?({_NUMBERED})?|((first|last|full|sur)[ _.-]?)?name",
    re.I,
)
_PUBLIC_PLACES = "task|site|school|clinic|hospital|cent(er|re)|station|country|region|city|batch"
PLACE_NAME = re.compile(
    rf"({_PUBLIC_PLACES}|class(room)?|ward|state|county|district|town|village|plot|block|field|farm"
    r"|herd|litter|cage|well|sensor|device|machine|store|shop|firm|company|team|lab|location)s?"
    rf"({_NUMBERED})?",
    re.I,
)
# A farm or a device may be somebody's.
_PUBLIC_PLACE = re.compile(rf"({_PUBLIC_PLACES})s?(?P<suffix>{_NUMBERED})?", re.I)
_FREE_TEXT = re.compile(r"(note|comment|remark)s?", re.I)
# Other values are taken for individuals unless they have many rows each, or are a few categories.
_MANY_ROWS, _FEW_CATEGORIES, _FEWEST_ROWS = 30, 5, 5


def names_individuals(column: pd.Series) -> bool:
    """Whether its values may be people, of whom a report or a model file must say nothing."""
    name, sizes = str(column.name), column.value_counts()
    are_large = sizes.median() >= _MANY_ROWS
    if place := _PUBLIC_PLACE.fullmatch(name):
        # A "hospital number" is a patient's.
        return bool(place["suffix"] and not are_large and name.lower().startswith(("hosp", "clin")))
    are_few = len(sizes) <= _FEW_CATEGORIES and sizes.min() >= _FEWEST_ROWS
    is_personal = any(each.fullmatch(name) for each in (PERSON_NAME, ID_NAME, _FREE_TEXT))
    return is_personal or not (are_large or are_few)


def is_named(name: str) -> bool:
    """Whether it is a usual heading for subjects. One such as 'students' is that of a count."""
    is_plural = name.lower().endswith("s") and not name.lower().endswith("class")
    return not is_plural and any(
        each.fullmatch(name) for each in (ID_NAME, PERSON_NAME, PLACE_NAME)
    )
