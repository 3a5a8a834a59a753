"""The roles and options that were chosen for a file, and carrying them over to the next."""

from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches
from threading import Lock
from typing import NamedTuple
from uuid import uuid4

from cachetools import TTLCache

from mtlcore.data.loading import OpenTable
from mtlcore.data.roles import Roles
from mtlcore.io.table import ReadOptions
from mtlcore.study.migrations import with_present_names
from mtlcore.study.settings import UPLOAD, DataSettings, Study

_MOST_CHOICES = 20


class Choices(NamedTuple):
    """What a visitor or a study chose for one file. A study has `saved`, and no `columns`."""

    file: str
    sha256: str | None
    options: ReadOptions
    roles: Roles
    columns: tuple[str, ...] | None = None
    saved: DataSettings | None = None

    @classmethod
    def of_study(cls, study: Study) -> "Choices | None":
        origin, roles = study.data.origin, study.data.roles
        if study.data.name != UPLOAD or roles is None:
            return None
        return cls(
            origin.file or "the study", origin.sha256, origin.options, roles, saved=study.data
        )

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

    def roles_for(self, table: OpenTable) -> Roles:
        """A new column has the role of the one whose place it takes, or else a suggested one."""
        new = self.new_columns(table)
        roles = with_present_names(self.roles, table.reading)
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

    def options_for(self, table: OpenTable, options: ReadOptions) -> ReadOptions:
        renamed = {old: name for name, old in self.new_columns(table).items() if old}

        def present(names: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(
                name for old in names if (name := renamed.get(old, old)) in table.reading.table
            )

        codes = (code.rpartition("=") for code in options.missing)
        return replace(
            options,
            missing=tuple(
                renamed.get(column, column) + sign + code for column, sign, code in codes
            ),
            as_text=present(options.as_text),
            as_numbers=present(options.as_numbers),
        )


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
