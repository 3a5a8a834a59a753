"""An uploaded file while it is worked on, and the choices that outlast it."""

import hashlib
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches
from threading import Lock
from typing import NamedTuple
from uuid import uuid4

from cachetools import TTLCache

from mtlcore.base.errors import DataError, quote_names
from mtlcore.data.dataset import Dataset
from mtlcore.data.loading import OpenTable, open_upload
from mtlcore.data.roles import Roles
from mtlcore.io.table import ReadOptions
from mtlcore.study.opening import with_detected_encoding, with_present_names
from mtlcore.ui.uploader import Upload

_MOST_CHOICES, _MOST_READINGS = 20, 3


class Choices(NamedTuple):
    """What a visitor or a study chose for one file. `columns` is None for a study."""

    file: str
    sha256: str | None
    options: ReadOptions
    roles: Roles
    columns: tuple[str, ...] | None = None

    def lacking(self, table: OpenTable) -> list[str]:
        named = with_present_names(self.roles, table.reading).by_column()
        return [name for name in named if name not in table.reading.table]

    def fits(self, table: OpenTable) -> bool:
        """Whether this is the same table, perhaps corrected. A study needs all of its columns."""
        if self.columns is None:
            return not self.lacking(table)
        n_columns = max(len(self.columns), len(table.reading.table.columns))
        n_shared = len(set(self.columns) & set(table.reading.table))
        return 2 * n_shared > n_columns or (n_shared, n_columns) == (1, 2)

    def with_guessed_columns(self, table: OpenTable) -> "Choices":
        """A study's choices, with the columns that its file had if this is that file corrected.

        A study names only the columns that have a role, so a lacking one is matched by spelling.
        """
        named, lacking = self.roles.by_column(), self.lacking(table)
        if self.columns is not None or not 0 < 2 * len(lacking) < len(named):
            return self
        columns = list(table.reading.table)
        for name in lacking:
            unnamed = [each for each in columns if each not in named]
            least = 0 if len(unnamed) == len(lacking) == 1 else 0.5
            for nearest in get_close_matches(name, unnamed, n=1, cutoff=least):
                columns[columns.index(nearest)] = name
        return self._replace(columns=tuple(columns))

    def new_columns(self, table: OpenTable) -> dict[str, str | None]:
        """Each column that is new, with the one that is gone from its place, if any."""
        if self.columns is None:
            return {}
        now = list(table.reading.table)
        new: dict[str, str | None] = {name: None for name in now if name not in self.columns}
        matcher = SequenceMatcher(None, self.columns, now, autojunk=False)
        for _, start, end, new_start, new_end in matcher.get_opcodes():
            gone = [name for name in self.columns[start:end] if name not in now]
            came = [name for name in now[new_start:new_end] if name in new]
            if len(gone) == len(came):
                new.update(zip(came, gone, strict=True))
        return new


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

    def find(self, table: OpenTable) -> Choices | None:
        """The latest choices that fit. Those for these very columns come before near ones."""
        fitting = [each for each in self.choices if each.fits(table)]
        guessed = (each.with_guessed_columns(table) for each in self.choices)
        fitting = fitting or [each for each in guessed if each.fits(table)]
        if fitting and fitting[0].columns is not None:
            fitting.sort(key=lambda each: set(each.columns or ()) != set(table.reading.table))
        return next(iter(fitting), None)

    def forget(self, table: OpenTable) -> None:
        others = (each for each in self.choices if not each.with_guessed_columns(table).fits(table))
        self._keep(tuple(others))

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
    replaced : the roles of the file that was in use before, even if they were only suggested.
    table, dataset : None if the file cannot be read with these options, or used with these roles.
    problem : why there is no data set.
    remark : what became of the roles that were chosen earlier.
    unconfirmed : the columns that those roles did not know, as `Choices.new_columns` gives them.
        The file waits until the visitor has confirmed their roles.
    revision, file_key : parts of the keys of the roles' and the options' widgets, which start
        afresh when these change.
    """

    file: Upload
    history: History
    options: ReadOptions = field(default_factory=ReadOptions)
    replaced: Choices | None = None
    roles: Roles | None = None
    table: OpenTable | None = None
    dataset: Dataset | None = None
    problem: str | None = None
    remark: str | None = None
    unconfirmed: dict[str, str | None] = field(default_factory=dict)
    revision: str = field(default_factory=lambda: uuid4().hex)
    file_key: str = field(default_factory=lambda: uuid4().hex)

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def is_unread(self) -> bool:
        return self.table is None and self.problem is None

    def read_like_earlier(self) -> None:
        """Read a new file with the options of an earlier one that it turns out to match."""
        sha256, tried = hashlib.sha256(self.file.content).hexdigest(), set[ReadOptions]()
        for choices in self.history.choices:
            # A file that was saved again may have another encoding, and read wrongly unnoticed.
            is_same = choices.sha256 == sha256
            self.options = choices.options if is_same else replace(choices.options, encoding=None)
            if choices.columns is None:
                self.options = with_detected_encoding(
                    self.options, choices.roles, lambda: self.file.content
                )
            if self.options not in tried and (is_same or len(tried) < _MOST_READINGS):
                tried.add(self.options)
                self._read_with_present_names(choices)
                fits = self.table and choices.with_guessed_columns(self.table).fits(self.table)
                if fits and (is_same or self.dataset is not None or self.unconfirmed):
                    return
        self.options = ReadOptions()
        if tried != {self.options}:
            self.read()

    def _read_with_present_names(self, choices: Choices) -> None:
        """Options name columns too, and follow a corrected heading as its roles do."""
        options = self.options
        self.read()
        if self.table is None and (options.as_text or options.as_numbers):
            self.options = replace(options, as_text=(), as_numbers=())
            self.read()
        if self.table is not None:
            known = choices.with_guessed_columns(self.table)
            present = _options_carried_over(options, known, self.table)
            if present != self.options:
                self.options = present
                self.read()

    def read(self) -> None:
        """Read the file, and give it the latest roles that fit it, or else the suggested ones."""
        self.revision, self.dataset, self.remark, self.unconfirmed = uuid4().hex, None, None, {}
        try:
            self.table = table = open_upload(self.name, self.file.content, self.options)
        except DataError as problem:
            self.table, self.problem = None, str(problem)
            return
        had_roles, self.roles = self.roles is not None, table.roles
        earlier = self.history.choices
        if (choices := self.history.find(table) or self._corrected(table)) is not None:
            self.roles, self.unconfirmed = _carried_over(choices, table), choices.new_columns(table)
            self.remark = f"It has the roles and options that were chosen for {choices.file}."
            if lacking := [n for n in choices.lacking(table) if n not in self.unconfirmed.values()]:
                self.remark += f" It lacks {quote_names(lacking)}."
        elif earlier and had_roles:
            self.remark = "These roles are suggested. Yours return when their columns do."
        elif earlier:
            self.remark = f"These roles are suggested. Those of {earlier[0].file} are kept for it."
        self.build()

    def _corrected(self, table: OpenTable) -> Choices | None:
        """The replaced file's roles, if this is that file with another heading."""
        earlier = self.replaced
        is_corrected = earlier and earlier.fits(table) and any(earlier.new_columns(table).values())
        return earlier if is_corrected else None

    def build(self) -> None:
        assert self.table is not None and self.roles is not None
        try:
            self.dataset, self.problem = self.table.with_roles(self.roles), None
        except DataError as problem:
            self.dataset, self.problem = None, str(problem)

    def choices(self) -> Choices | None:
        if self.table is None or self.roles is None:
            return None
        columns, sha256 = tuple(self.table.reading.table), self.table.origin.sha256
        return Choices(self.name, sha256, self.options, self.roles, columns)

    def remember(self) -> None:
        if not self.unconfirmed and (choices := self.choices()):
            self.history.add(choices)


def _carried_over(choices: Choices, table: OpenTable) -> Roles:
    """A new column has the role of the one whose place it takes, or else a suggested one."""
    new = choices.new_columns(table)
    roles = with_present_names(choices.roles, table.reading)
    roles = roles.renamed({old: name for name, old in new.items() if old})
    gone = [name for name in roles.by_column() if name not in table.reading.table]
    if roles.predictions:
        # Predictions and their true values are paired by position.
        pairs = zip(roles.predictions, roles.targets, strict=False)
        truths = ("" if truth in gone else truth for name, truth in pairs if name not in gone)
        roles = replace(roles, targets=tuple(truths))
    roles = roles.renamed(dict.fromkeys(gone))
    added = [name for name, old in new.items() if old is None]
    identifiers = tuple(n for n in added if n in table.roles.identifiers or roles.predictions)
    features = tuple(name for name in added if name not in identifiers)
    return replace(
        roles, features=roles.features + features, identifiers=roles.identifiers + identifiers
    )


def _options_carried_over(options: ReadOptions, choices: Choices, table: OpenTable) -> ReadOptions:
    renamed = {old: name for name, old in choices.new_columns(table).items() if old}

    def present(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            name for old in names if (name := renamed.get(old, old)) in table.reading.table
        )

    codes = (code.rpartition("=") for code in options.missing)
    return replace(
        options,
        missing=tuple(renamed.get(column, column) + sign + code for column, sign, code in codes),
        as_text=present(options.as_text),
        as_numbers=present(options.as_numbers),
    )
