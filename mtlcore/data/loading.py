"""Loading a data set by name, from a file or from a DataFrame."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, cast

import pandas as pd

from mtlcore.data.building import build_dataset
from mtlcore.data.dataset import Dataset, Origin
from mtlcore.data.paths import APP_ROOT
from mtlcore.data.public import PUBLIC, read_public
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Reading
from mtlcore.data.reading import read_file, read_frame
from mtlcore.data.roles import Roles
from mtlcore.data.samples import SAMPLES
from mtlcore.data.suggestions import Names, RoleChoices, choose_roles, skewed_columns, suggest_roles

DataSource: TypeAlias = str | PathLike[str] | pd.DataFrame

NAMES = (*SAMPLES, *PUBLIC)


@dataclass(frozen=True, eq=False)
class OpenTable:
    """A table that has been read, with the roles that it has unless the user says otherwise."""

    name: str
    reading: Reading
    roles: Roles
    origin: Origin = field(default_factory=Origin)
    labels_per_task: int | None = None

    @cached_property
    def skewed(self) -> list[str]:
        """The columns that a log transform would suit."""
        return skewed_columns(self.reading.table)

    def with_roles(self, roles: Roles) -> Dataset:
        table, notes = self.reading.table, self.reading.notes
        return build_dataset(
            self.name, table, roles, self.labels_per_task, notes=notes, origin=self.origin
        )

    def with_choices(self, choices: RoleChoices) -> Dataset:
        if all(choice is None for choice in choices.values()):
            return self.with_roles(self.roles)
        return self.with_roles(choose_roles(self.reading.table, self.roles, choices))


def open_table(
    source: DataSource,
    options: ReadOptions | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> OpenTable:
    options = options or ReadOptions()
    if isinstance(source, pd.DataFrame):
        reading = read_frame(source, options)
        return OpenTable("table", reading, suggest_roles(reading), Origin("table", None, options))
    if source in SAMPLES:
        sample = SAMPLES[str(source)]
        reading = read_file(APP_ROOT / "sample_data" / sample.file_name)
        return OpenTable(str(source), reading, sample.roles, Origin(), sample.labels_per_task)
    if source in PUBLIC:
        name, reading = str(source), read_public(str(source), progress)
        return OpenTable(
            name, reading, suggest_roles(reading), Origin(), PUBLIC[name].labels_per_task
        )
    path = Path(source)
    reading = read_file(path, options)
    with path.open("rb") as file:
        origin = Origin(path.name, hashlib.file_digest(file, "sha256").hexdigest(), options)
    return OpenTable(path.name, reading, suggest_roles(reading), origin)


def open_upload(name: str, content: bytes, options: ReadOptions) -> OpenTable:
    """Read a file's content. Its name is only a label, and is never opened."""
    reading = read_file(content, options, name=name)
    origin = Origin(name, hashlib.sha256(content).hexdigest(), options)
    return OpenTable(name, reading, suggest_roles(reading), origin)


def load_dataset(
    source: DataSource,
    *,
    targets: Names | int | None = None,
    task_column: str | None = None,
    features: Names | None = None,
    **options: Any,
) -> Dataset:
    """Load a data set. Roles that are not given are suggested; `Dataset.roles` has the result.

    Parameters
    ----------
    source : a path, a DataFrame, or one of "foods", "flights", "voters", "enb", "rf1", "wq",
        "school", "sarcos" and "pubfig".
    targets : column names, or -k for the last k columns.
    task_column : the column that names each row's group, such as its site. With one target the
        groups are the tasks, and with several the targets are.
    features : column names; by default every other column that does not identify rows.
    options : the other roles, which are `predictions` (columns to refine, with `targets` as
        their true values), `identifiers`, `log`, `rank`, `categorical`, `group` and `time`;
        and any option of `read_table`.
    """
    reading = {
        each.name: options.pop(each.name) for each in fields(ReadOptions) if each.name in options
    }
    if unknown := set(options) - set(RoleChoices.__annotations__):
        raise TypeError(f"load_dataset() got an unexpected keyword argument {min(unknown)!r}")
    choices = {"targets": targets, "task_column": task_column, "features": features, **options}
    return open_table(source, ReadOptions(**reading)).with_choices(cast(RoleChoices, choices))
