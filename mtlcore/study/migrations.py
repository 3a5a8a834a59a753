"""Opening the studies of earlier releases, where their files are now read differently."""

from collections.abc import Callable
from dataclasses import replace

from mtlcore.base.errors import DataError
from mtlcore.data.dataset import digest_of
from mtlcore.data.loading import OpenTable
from mtlcore.data.roles import Roles
from mtlcore.io.reading import EncodingError
from mtlcore.io.table import Reading, ReadOptions
from mtlcore.study.settings import DataSettings

_ONCE_DETECTED = (
    "cp1250", "cp1251", "cp1253", "cp932", "gb18030", "cp949", "big5", "utf-16-le", "utf-16-be",
)  # fmt: skip


def with_detected_encoding(
    options: ReadOptions, saved: DataSettings, read: Callable[[ReadOptions], OpenTable]
) -> ReadOptions:
    """The options, with the encoding in which the file gives the study's table.

    The first release guessed among several, and its studies do not record which it took. If the
    file has changed since, the first one that spells the study's columns is taken.
    """
    if options.encoding or saved.origin.found.encoding or saved.roles is None:
        return options
    with_names = []
    for encoding in (None, *_ONCE_DETECTED):
        try:
            reading = read(tried := replace(options, encoding=encoding)).reading
        except DataError as error:
            # An option that names a column or a word fails where that is garbled.
            if encoding or isinstance(error, EncodingError) or not repr(options).isascii():
                continue
            return options
        is_certain = encoding is None and (reading.found.encoding or "utf").startswith("utf")
        if is_certain or digest_of(reading.table) == saved.table_sha256:
            return tried
        if with_present_names(saved.roles, reading).by_column().keys() <= set(reading.table):
            with_names.append(tried)
    return with_names[0] if with_names else options


def with_present_names(roles: Roles, reading: Reading) -> Roles:
    """Saved roles may know a survey's matrix by its upper row alone: 'Rate it', 'column 4'."""
    names, question = {}, ""
    for place, name in enumerate(reading.table, 1):
        earlier, (question, _, part) = question, name.rpartition(": ")
        if part and question:
            names[f"column {place}" if question == earlier else question] = name
    return roles.renamed({old: new for old, new in names.items() if old not in reading.table})
