"""Reading a file or a DataFrame into a table."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Literal

import pandas as pd

from mtlcore.data.errors import DataError
from mtlcore.data.limits import MOST_BYTES, check_bytes
from mtlcore.data.readers.formats import read_content
from mtlcore.data.readers.frames import read_dataframe
from mtlcore.data.readers.options import ReadOptions
from mtlcore.data.readers.result import Reading


def read_file(
    source: str | PathLike[str] | bytes, options: ReadOptions | None = None, *, name: str = ""
) -> Reading:
    """Read the file at a path, or the bytes of an upload whose file name is `name`."""
    if not isinstance(source, bytes):
        name, source = name or Path(source).name, read_bytes(source)
    check_bytes(len(source))
    return read_content(source, options or ReadOptions(), name)


def read_bytes(source: str | PathLike[str]) -> bytes:
    """A file's content, unless it is past the limit."""
    path = Path(source).expanduser()
    try:
        check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            return file.read(MOST_BYTES + 1)
    except OSError as error:
        raise DataError(f"{str(path)!r} cannot be opened: {error.strerror}.") from error


def read_frame(frame: pd.DataFrame, options: ReadOptions | None = None) -> Reading:
    """Bring a DataFrame to the form that files are read into, with every row in its place."""
    return read_dataframe(frame, options or ReadOptions())


def read_table(
    source: str | PathLike[str] | bytes | BinaryIO,
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    header: int | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    missing: Sequence[str] = (),
    as_text: Sequence[str] = (),
    as_numbers: Sequence[str] = (),
) -> pd.DataFrame:
    """Read delimited text, a workbook, or a Parquet, ARFF, npz or MATLAB file.

    Parameters
    ----------
    source : a path, a file's bytes, or a file opened in binary mode.
    sheet : a workbook's sheet, or the array of an npz or MATLAB file.
    separator, decimal, encoding : of delimited text; found in the file if not given.
    header : the number of the row that holds the names, from 1; 0 if there is none.
    date_order : whether 01/02/2024 is day-first or month-first.
    missing : more spellings of a missing value.
    as_text, as_numbers : columns to read so, whatever they look like.

    Returns
    -------
    A table with unique names and float64, str or datetime64 columns.

    Raises
    ------
    DataError : if the file is damaged, ambiguous or too large.
    """
    lists = [(v,) if isinstance(v, str) else tuple(v) for v in (missing, as_text, as_numbers)]
    options = ReadOptions(sheet, separator, decimal, encoding, header, date_order, *lists)
    if isinstance(source, str | PathLike | bytes):
        return read_file(source, options).table
    content = source.read(MOST_BYTES + 1) if hasattr(source, "read") else None
    if not isinstance(content, bytes):
        raise DataError("Give a path, bytes, or a file opened in binary mode ('rb').")
    return read_file(content, options, name=str(getattr(source, "name", ""))).table
