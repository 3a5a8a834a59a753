"""Opening the studies of earlier releases, where their files are now read differently."""

from collections.abc import Callable
from dataclasses import replace

from mtlcore.data.roles import Roles
from mtlcore.io.table import Reading, ReadOptions

_ONCE_DETECTED = (
    "utf-8", "cp1252", "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5",
)  # fmt: skip


def with_detected_encoding(
    options: ReadOptions, roles: Roles, content: Callable[[], bytes]
) -> ReadOptions:
    """The code page in which the file spells a name from the study.

    The first release guessed among these code pages, and its studies do not record which it took.
    """
    name = max(roles.by_column(), key=lambda each: len(each.encode()) - len(each), default="")
    if options.encoding or name.isascii():
        return options
    head = content()[: 2**20]
    for encoding in _ONCE_DETECTED:
        spelled = name.encode(encoding, "replace")
        if spelled.decode(encoding) == name and spelled in head:
            return options if encoding == "utf-8" else replace(options, encoding=encoding)
    return options


def with_present_names(roles: Roles, reading: Reading) -> Roles:
    """Saved roles may know a survey's matrix by its upper row alone: 'Rate it', 'column 4'."""
    names, question = {}, ""
    for place, name in enumerate(reading.table, 1):
        earlier, (question, _, part) = question, name.rpartition(": ")
        if part and question:
            names[f"column {place}" if question == earlier else question] = name
    return roles.renamed({old: new for old, new in names.items() if old not in reading.table})
