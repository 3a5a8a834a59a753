"""An uploaded file while it is worked on."""

import hashlib
from dataclasses import dataclass, field, replace
from uuid import uuid4

from mtlcore.base.errors import DataError, quote_names
from mtlcore.data.dataset import Dataset
from mtlcore.data.loading import OpenTable, open_upload
from mtlcore.data.roles import Roles
from mtlcore.io.table import ReadOptions
from mtlcore.study.migrations import with_detected_encoding
from mtlcore.ui.role_history import Choices, History
from mtlcore.ui.uploader import Upload

_MOST_READINGS = 3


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
            if choices.saved is not None:
                self.options = with_detected_encoding(self.options, choices.saved, self._open)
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
            present = known.options_for(self.table, options)
            if present != self.options:
                self.options = present
                self.read()

    def read(self) -> None:
        """Read the file, and give it the latest roles that fit it, or else the suggested ones."""
        self.revision, self.dataset, self.remark, self.unconfirmed = uuid4().hex, None, None, {}
        try:
            table = self._open(self.options)
        except DataError as problem:
            self.table, self.problem = None, str(problem)
            return
        had_roles, self.roles = self.roles is not None, table.roles
        earlier = self.history.choices
        if (choices := self.history.find(table) or self._corrected(table)) is not None:
            self.roles, self.unconfirmed = choices.roles_for(table), choices.new_columns(table)
            self.remark = f"It has the roles and options that were chosen for {choices.file}."
            if lacking := [n for n in choices.lacking(table) if n not in self.unconfirmed.values()]:
                self.remark += f" It lacks {quote_names(lacking)}."
        elif earlier and had_roles:
            self.remark = "These roles are suggested. Yours return when their columns do."
        elif earlier:
            self.remark = f"These roles are suggested. Those of {earlier[0].file} are kept for it."
        self.build()

    def _open(self, options: ReadOptions) -> OpenTable:
        if self.table is None or self.table.origin.options != options:
            self.table = open_upload(self.name, self.file.content, options)
        return self.table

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
