"""An uploaded file while it is worked on, and the choices that outlast it."""

import hashlib
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import NamedTuple
from uuid import uuid4

from cachetools import TTLCache

from mtlcore.data.dataset import Dataset
from mtlcore.data.errors import DataError, quote_names
from mtlcore.data.loading import OpenTable, open_upload
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.roles import Roles
from mtlcore.study.migrations import with_detected_encoding, with_present_names

_MOST_CHOICES, _MOST_READINGS = 20, 3


class Choices(NamedTuple):
    """What a visitor or a study chose for one file. `columns` is None for a study."""

    file: str
    sha256: str | None
    options: ReadOptions
    roles: Roles
    columns: frozenset[str] | None = None

    def lacking(self, table: OpenTable) -> list[str]:
        named = with_present_names(self.roles, table.reading).by_column()
        return [name for name in named if name not in table.reading.table]

    def fits(self, table: OpenTable) -> bool:
        """Whether this is the same table, perhaps corrected. A study needs all of its columns."""
        lacking = set(self.lacking(table))
        if self.columns is None or lacking & {*self.roles.targets, *self.roles.predictions}:
            return not lacking
        now = set(table.reading.table)
        return 2 * len(self.columns & now) > len(self.columns | now)


# A reload starts a new session. These hold names and options, and never a file.
_HISTORIES: TTLCache[str, tuple[Choices, ...]] = TTLCache(maxsize=2000, ttl=24 * 3600)
_LOCK = Lock()


@dataclass
class History:
    """A visitor's choices, the latest first. `token`, in the address, finds them after a reload."""

    choices: tuple[Choices, ...] = ()
    token: str = field(default_factory=lambda: uuid4().hex)

    @classmethod
    def after_reload(cls, token: str) -> "History":
        """A copy under a new token, so that a pasted address cannot change the original."""
        with _LOCK:
            history = cls(_HISTORIES.get(token, ()))
        history._keep(history.choices)
        return history

    def add(self, new: Choices) -> None:
        others = (old for old in self.choices if new.columns is None or old.columns != new.columns)
        self._keep((new, *others)[:_MOST_CHOICES])

    def forget(self, table: OpenTable) -> None:
        self._keep(tuple(each for each in self.choices if not each.fits(table)))

    def _keep(self, choices: tuple[Choices, ...]) -> None:
        self.choices = choices
        with _LOCK:
            if choices or self.token in _HISTORIES:
                _HISTORIES[self.token] = choices


@dataclass(eq=False)
class Draft:
    """A file with its options and roles, and what came of them.

    Attributes
    ----------
    table, dataset : None if the file cannot be read with these options, or used with these roles.
    problem : why there is no data set.
    remark : what became of the roles that were chosen earlier.
    revision, file_key : parts of the keys of the roles' and the options' widgets, which start
        afresh when these change.
    """

    name: str
    content: bytes
    history: History
    options: ReadOptions = field(default_factory=ReadOptions)
    roles: Roles | None = None
    table: OpenTable | None = None
    dataset: Dataset | None = None
    problem: str | None = None
    remark: str | None = None
    revision: str = field(default_factory=lambda: uuid4().hex)
    file_key: str = field(default_factory=lambda: uuid4().hex)

    @property
    def is_unread(self) -> bool:
        return self.table is None and self.problem is None

    def read_like_earlier(self) -> None:
        """Read a new file with the options of an earlier one that it turns out to match."""
        sha256, tried = hashlib.sha256(self.content).hexdigest(), set[ReadOptions]()
        for choices in self.history.choices:
            # A file that was saved again may have another encoding, and read wrongly unnoticed.
            is_same = choices.sha256 == sha256
            self.options = choices.options if is_same else replace(choices.options, encoding=None)
            if choices.columns is None:
                self.options = with_detected_encoding(
                    self.options, choices.roles, lambda: self.content
                )
            if self.options not in tried and (is_same or len(tried) < _MOST_READINGS):
                tried.add(self.options)
                self.read()
                fits = self.table is not None and choices.fits(self.table)
                if fits and (is_same or self.dataset is not None):
                    return
        self.options = ReadOptions()
        if tried != {self.options}:
            self.read()

    def read(self) -> None:
        """Read the file, and give it the latest roles that fit it, or else the suggested ones."""
        self.revision, self.dataset, self.remark = uuid4().hex, None, None
        try:
            self.table = table = open_upload(self.name, self.content, self.options)
        except DataError as problem:
            self.table, self.problem = None, str(problem)
            return
        had_roles, self.roles = self.roles is not None, table.roles
        earlier = self.history.choices
        if (choices := next((each for each in earlier if each.fits(table)), None)) is not None:
            self.roles = _carried_over(choices, table)
            self.remark = f"It has the roles and options that were chosen for {choices.file}."
            if lacking := choices.lacking(table):
                self.remark += f" It lacks {quote_names(lacking)}."
        elif earlier and had_roles:
            self.remark = "These roles are suggested. Yours return when their columns do."
        elif earlier:
            self.remark = f"These roles are suggested. Those of {earlier[0].file} are kept for it."
        self.build()

    def build(self) -> None:
        assert self.table is not None and self.roles is not None
        try:
            self.dataset, self.problem = self.table.with_roles(self.roles), None
        except DataError as problem:
            self.dataset, self.problem = None, str(problem)

    def remember(self) -> None:
        if self.table is not None and self.roles is not None:
            columns, sha256 = frozenset(self.table.reading.table), self.table.origin.sha256
            self.history.add(Choices(self.name, sha256, self.options, self.roles, columns))


def _carried_over(choices: Choices, table: OpenTable) -> Roles:
    """The roles without the columns that are gone, and with the suggested ones for new columns."""
    roles, suggested = with_present_names(choices.roles, table.reading), table.roles
    roles = roles.renamed(dict.fromkeys(choices.lacking(table)))
    if choices.columns is None:
        return roles
    new = [name for name in table.reading.table if name not in choices.columns]
    identifiers = tuple(n for n in new if n in suggested.identifiers or roles.predictions)
    features = tuple(name for name in new if name not in identifiers)
    return replace(
        roles, features=roles.features + features, identifiers=roles.identifiers + identifiers
    )
