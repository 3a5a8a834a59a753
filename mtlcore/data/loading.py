"""Loading a data set by name, from a file or from a DataFrame."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias, cast

import pandas as pd

from mtlcore.base.paths import APP_ROOT
from mtlcore.base.solving import Progress
from mtlcore.data.building import build_dataset
from mtlcore.data.chosen_roles import Names, RoleChoices, choose_roles
from mtlcore.data.dataset import Dataset, Origin
from mtlcore.data.links.finding import with_found_links
from mtlcore.data.links.times import is_time
from mtlcore.data.roles import Roles, require_columns
from mtlcore.data.samples import PUBLIC, SAMPLES, read_public
from mtlcore.data.suggested_roles import answers_by_column, suggest_roles
from mtlcore.data.typing_by_role import typed_by_role
from mtlcore.io.reading import read_file, read_frame
from mtlcore.io.table import Reading, ReadOptions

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
    def answers(self) -> dict[str, list[str]]:
        """The answers of each column that has few words, or two numbers."""
        return answers_by_column(self.reading.table)

    def with_roles(self, roles: Roles) -> Dataset:
        require_columns(self.reading.table, roles.by_column())
        # Samples, and files that give their own layout as the papers' do, keep their roles.
        if self.origin.file and not self.reading.hints.targets:
            roles = with_found_links(self.reading.table, roles)
        measured = (*roles.inputs, *roles.targets)
        if roles.time and not is_time(self.reading.table[roles.time]):
            measured += (roles.time,)
        self.reading.require_types(name for name in measured if name not in roles.categorical)
        reading = typed_by_role(self.reading, roles, self.origin.options)
        origin = replace(self.origin, found=reading.found) if self.origin.file else self.origin
        return build_dataset(
            self.name, reading.table, roles, self.labels_per_task,
            notes=reading.notes, origin=origin, reading=reading,
        )  # fmt: skip

    def with_choices(self, choices: RoleChoices) -> Dataset:
        if all(choice is None for choice in choices.values()):
            return self.with_roles(self.roles)
        return self.with_roles(choose_roles(self.reading, self.roles, choices))


def open_table(
    source: DataSource, options: ReadOptions | None = None, progress: Progress | None = None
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
        # The papers model these numbers as they are.
        roles = replace(suggest_roles(reading), plain=True)
        return OpenTable(name, reading, roles, Origin(), PUBLIC[name].labels_per_task)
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
    """Load a data set by name, from a file or from a DataFrame.

    Roles that are not given are suggested. `Dataset.roles` has the result, and the data set's
    `notes` say what was changed.

    Parameters
    ----------
    source : path-like, DataFrame or str
        A file, a table, or a name. "foods", "flights" and "voters" come with the package. "enb",
        "rf1", "wq", "school", "sarcos" and "pubfig" are looked for in the folder that
        `MTLCORE_DATA` names, and else downloaded once.
    targets : str, sequence of str or int, optional
        The columns to predict, or -k for the last k columns.
    task_column : str, optional
        The column that names each row's group, such as its site. With one target the groups are the
        tasks, and with several the targets are.
    features : str or sequence of str, optional
        The columns to predict from. By default, every other column that does not identify rows.
    **options : dict
        Any option of `read_table`, and the other roles:

        - `identifiers`, `log`, `rank`, `categorical`, `group`, `outer_group` and `time` take names,
          as in `Roles`. The last three are found where they are not given.
        - `predictions` are columns to refine, as names or as a dictionary from each to its true
          column or None.
        - `yes` is a dictionary from a column to the answer that counts as yes.
        - `order` is a dictionary from a column to its answers, from the lowest.
        - `kinds` is a dictionary from a column to "number", "amount", "count", "share", "codes",
          "angle", "censored" or "category", in place of the kind that would be recognised.
        - `bounds` is a dictionary from a column to the least and the most that it can be, with
          None for an open end.
        - `as_written` and `no_rules` take names, and `plain` and `independent` take True, as in
          `Roles`.

    Returns
    -------
    `Dataset`
        The table with its roles.

    Raises
    ------
    DataError
        If the file cannot be read, or the roles do not suit the table.
    TypeError
        If there is no such option.

    See Also
    --------
    read_table : Read a file without giving it roles.
    make_tasks : Generate a data set.

    Examples
    --------
    >>> import pandas as pd
    >>> import mtlcore
    >>> table = pd.DataFrame({"site": ["1.1", "1.10"] * 3, "dose": [1, 4, 2, 8, 5, 7]})
    >>> table["state"] = ["ill", "ill", "well", "well", "ill", "well"]
    >>> data = mtlcore.load_dataset(table, task_column="site", yes={"state": "ill"})
    >>> data.task_names, data.tasks[0].words
    (['1.1', '1.10'], ('well', 'ill'))
    """
    reading = {
        each.name: options.pop(each.name) for each in fields(ReadOptions) if each.name in options
    }
    if unknown := set(options) - set(RoleChoices.__annotations__):
        raise TypeError(f"load_dataset() got an unexpected keyword argument {min(unknown)!r}")
    choices = {"targets": targets, "task_column": task_column, "features": features, **options}
    return open_table(source, ReadOptions(**reading)).with_choices(cast(RoleChoices, choices))
