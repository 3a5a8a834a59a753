"""Keeping studies of earlier releases working, where their files are now read differently."""

from collections.abc import Callable
from dataclasses import replace

from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Reading
from mtlcore.data.roles import Roles

_ONCE_DETECTED = (
    "utf-8", "cp1252", "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5",
)  # fmt: skip


def with_detected_encoding(
    options: ReadOptions, roles: Roles, content: Callable[[], bytes]
) -> ReadOptions:
    """A study that records no encoding may rely on one that its release told by itself."""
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
