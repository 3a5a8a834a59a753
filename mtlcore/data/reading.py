"""Reading a file or a DataFrame into a table."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO, Literal

import pandas as pd

from mtlcore.data.errors import DataError
from mtlcore.data.limits import MOST_BYTES, check_bytes
from mtlcore.data.readers.formats import read_content
from mtlcore.data.readers.frames import read_dataframe
from mtlcore.data.readers.inference import infer_types
from mtlcore.data.readers.options import LimitRule, ReadOptions
from mtlcore.data.readers.result import Reading, Source

Codes = Sequence[str | float] | str | float
FileSource = str | PathLike[str] | bytes | BinaryIO


def read_file(source: FileSource, options: ReadOptions | None = None, *, name: str = "") -> Reading:
    """Read the file at a path, or the bytes of an upload whose file name is `name`."""
    options = options or ReadOptions()
    return infer_types(read_source(source, options, name), options)


def read_source(source: FileSource, options: ReadOptions, name: str = "") -> Source:
    """A file's columns, before they have types. Too large a table is never loaded."""
    if isinstance(source, str | PathLike):
        with _open(source) as file:
            return read_source(file, options, name or Path(source).name)
    if isinstance(source, bytes):
        source = io.BytesIO(source)
    elif not (isinstance(source, io.IOBase) and source.seekable() and source.tell() == 0):
        source = io.BytesIO(source.read(MOST_BYTES + 1))
    check_bytes(source.seek(0, io.SEEK_END))
    return read_content(source, options, name)


def read_bytes(source: str | PathLike[str]) -> bytes:
    """A file's content, unless it is past the limit."""
    with _open(source) as file:
        return file.read(MOST_BYTES + 1)


@contextmanager
def _open(source: str | PathLike[str]) -> Iterator[BinaryIO]:
    path = Path(source).expanduser()
    try:
        check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise DataError(f"{str(path)!r} cannot be opened: {error.strerror}.") from error


def read_frame(frame: pd.DataFrame, options: ReadOptions | None = None) -> Reading:
    """Bring a DataFrame to the form that files are read into, with every row in its place."""
    return infer_types(read_dataframe(frame), options or ReadOptions())


def read_table(
    source: str | PathLike[str] | bytes | BinaryIO,
    *,
    sheet: str | None = None,
    separator: str | None = None,
    decimal: Literal[".", ",", "point", "comma"] | None = None,
    encoding: str | None = None,
    header: int | None = None,
    date_order: Literal["dmy", "mdy", "day first", "month first"] | None = None,
    missing: Codes | Mapping[str, Codes] = (),
    as_text: Sequence[str] = (),
    as_numbers: Sequence[str] = (),
    below_limit: LimitRule | None = None,
) -> pd.DataFrame:
    """Read delimited text, a workbook, or a Parquet, SPSS, Stata, SAS, ARFF, npz or MATLAB file.

    It knows no roles, so every column that looks like numbers is numbers. An option that is not
    given is found from the file.

    Parameters
    ----------
    source : path-like, bytes or file
        A path, a file's bytes, or a file opened in binary mode.
    sheet : str, optional
        A workbook's sheet, or the array of an npz or MATLAB file.
    separator : str, optional
        The sign between the cells of delimited text, or a name such as "tab" or "space".
    decimal : {".", ",", "point", "comma"}, optional
        The decimal mark.
    encoding : str, optional
        The text's encoding, such as "utf-8" or "cp1252".
    header : int, optional
        The number of the row that holds the names, from 1; 0 if there is none.
    date_order : {"dmy", "mdy", "day first", "month first"}, optional
        How to read a date such as 01/02/2024.
    missing : str, float, sequence or dict, default=()
        More words or numbers that mean a gap, for all columns or by column.
    as_text, as_numbers : sequence of str, default=()
        Columns to read so, whatever they look like.
    below_limit : {"half", "sqrt2", "limit", "zero", "missing"}, optional
        What `<0.05` and `ND` count as: half the limit, which is the default, the limit over √2, the
        limit, zero or a gap.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        It has unique names, and float64, str or datetime64 columns.

    Raises
    ------
    DataError
        If the file is missing, damaged, ambiguous or too large.

    See Also
    --------
    load_dataset : Also give roles, keep identifiers as written, and note what was changed.

    Examples
    --------
    >>> import mtlcore
    >>> content = b"well;lead\\nA;0,4\\nB;<0,1\\nC;-999\\n"
    >>> mtlcore.read_table(content, missing=[-999])["lead"].tolist()
    [0.4, 0.05, nan]
    """
    given = sheet, separator, decimal, encoding, header, date_order, missing, as_text, as_numbers
    options, name = ReadOptions(*given, below_limit), ""  # type: ignore[arg-type]
    if not isinstance(source, str | PathLike | bytes):
        name = str(getattr(source, "name", ""))
        if not (hasattr(source, "read") and isinstance(source.read(0), bytes)):
            raise DataError("Give a path, bytes, or a file opened in binary mode ('rb').")
    reading = read_file(source, options, name=name)
    reading.require_types(reading.table)
    return reading.table
