"""Reading a file or a DataFrame into a table, by the reader that its content calls for."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path, PurePath
from typing import IO, Any, BinaryIO, Literal

import pandas as pd
from charset_normalizer import from_bytes
from charset_normalizer.utils import identify_sig_or_bom

from mtlcore.base.errors import DataError, quote_names
from mtlcore.base.limits import MOST_BYTES, check_bytes, check_expansion, check_size
from mtlcore.io.readers.arff import count_arff, is_arff, read_arff
from mtlcore.io.readers.arrays import read_arrays
from mtlcore.io.readers.delimited import count_delimited, read_delimited
from mtlcore.io.readers.frames import read_dataframe, read_parquet, read_statistics
from mtlcore.io.readers.inference import infer_types
from mtlcore.io.readers.workbook import read_workbook
from mtlcore.io.table import LimitRule, Reading, ReadOptions, Source, guessed_encoding_note

FORMATS = "delimited text, xlsx, xls, ods, Parquet, SPSS, Stata, SAS, ARFF, npz or MATLAB"
# The first that decodes the file is taken. Judging by a chunk of it misreads ✓, € and °C.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
_BLOCK = 2**22
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "workbook, npz or zip": rb"PK(\x03\x04|\x05\x06)",
    "xls": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1.{0,8}?[\0-\x08\x0e-\x1f]",
    "npy": rb"\x93NUMPY",
    "MATLAB": rb"MATLAB \d\.\d MAT-file",
    "SPSS sav": rb"\$FL[23]@",
    "SPSS por": rb"(?s).{40}ASCII SPSS PORT FILE",
    "Stata dta": rb"<stata_dta>|[h-s][\x01\x02]\x01\0",
    "SAS sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "SAS xport": rb"HEADER RECORD\*{7}LIB",
}
_SAVE = "Save the table as CSV, xlsx or Parquet."
_OTHER_FORMATS = {
    rb"RD[XAB][23]\n|[XB]\n\0*[\x02\x03]\0|A\n[23]\n": "R data. Load it in R, and save the "
    "table with write.csv(table, 'table.csv', row.names = FALSE).",
    rb"(ARROW|FEA)1\0": "Feather. Convert it with pandas.read_feather(path).to_parquet(new_path).",
    rb"\0{12}\xc2\xea\x81\x63": "a SAS catalog of labels. Zip it together with its sas7bdat file.",
    rb"SQLite format 3|(?s:.{4})Standard (Jet|ACE) DB": "a database. Export one table as CSV.",
    rb"7z\xbc\xaf|Rar!\x1a|\x28\xb5\x2f\xfd|(?s:.{257})ustar *\0": "an archive. Unpack it first.",
    rb"\x80[\x02-\x05]": f"a pickle, which is never loaded because it can run code. {_SAVE}",
    rb"%PDF-|\{\\rtf|\x89PNG|\xff\xd8\xff": f"a document or a picture. {_SAVE}",
    rb"\x89HDF|CDF[\x01\x02]": f"NetCDF, or HDF5 that is not from MATLAB. {_SAVE}",
    rb"(?i)\s*<(!doctype|html|\?xml|table)": f"a web page or XML. {_SAVE}",
    rb'\s*(\[\s*)?\{\s*"|\s*\[\s*\[': f"JSON. {_SAVE}",
    rb"version https://git-lfs": "a Git LFS pointer, and not the data. Run git lfs pull.",
}
_PROGRAMS = {".doc": "Word", ".docx": "Word", ".numbers": "Numbers", ".jmp": "JMP", ".jasp": "JASP"}
_PROGRAMS |= {".mtw": "Minitab", ".mpx": "Minitab", ".omv": "jamovi", ".spv": "SPSS Viewer"}


class EncodingError(DataError):
    """A refusal that another text encoding might avoid."""


def read_content(
    content: bytes | IO[bytes], options: ReadOptions, name: str, packing: str | None = None
) -> Source:
    """Read bytes or a seekable file. `packing` names its archive, which is unpacked only once."""
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    file.seek(0)
    head, suffix = file.read(1000), PurePath(name).suffix.lower()
    file.seek(0)
    if suffix in _PROGRAMS:
        raise DataError(f"The file is from {_PROGRAMS[suffix]}. Open it there. {_SAVE}")
    for signature, what in _OTHER_FORMATS.items():
        if re.match(signature, head):
            raise DataError(f"The file is {what}")
    kind = next((kind for kind, sign in _SIGNATURES.items() if re.match(sign, head)), "text")
    # MATLAB 4 has no signature.
    kind = "MATLAB" if kind == "text" and suffix == ".mat" and b"\0" in head[:20] else kind
    try:
        if kind in _OPENERS and not packing:
            with _OPENERS[kind](file) as inner:
                return _read_unpacked(inner, options, PurePath(name).stem, kind)
        match kind:
            case "workbook, npz or zip":
                return _read_zip(io.BytesIO(_whole(file)) if packing else file, options, packing)
            case "xls":
                return read_workbook(content := _whole(file), options, kind, len(content))
            case "Parquet":
                return read_parquet(_whole(file))
            case "npy" | "MATLAB":
                return read_arrays(_whole(file), options, kind)
        if kind.startswith(("SPSS", "Stata", "SAS")):
            return read_statistics(_whole(file), options, kind)
        return _read_text(file, options, suffix)
    except DataError:
        raise
    except MemoryError as error:
        raise DataError("There is not enough memory to read the file.") from error
    except Exception as error:  # The libraries raise nearly every kind on a damaged file.
        kind = packing or kind
        raise DataError(f"The {kind} file is damaged or was cut off. Save it again.") from error


def _blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Compressed files do not declare their size truthfully, so it is checked on the way."""
    while block := file.read(_BLOCK):
        check_expansion(file.tell(), MOST_BYTES)
        yield block


def _whole(file: IO[bytes]) -> bytes:
    """All of a file. What has not been read yet is first only measured."""
    size = file.tell() + sum(map(len, _blocks(file)))
    file.seek(0)
    return file.read(size)


def _check_text(file: IO[bytes], options: ReadOptions) -> None:
    """Count rows and columns a block at a time, and stop as soon as they pass a limit."""
    encoding = options.encoding or identify_sig_or_bom(file.read(4))[0] or "utf-8"
    file.seek(0)
    rest = codecs.iterdecode(_blocks(file), encoding, "replace")
    try:
        first = next(rest, "").removeprefix("\ufeff")
    except UnicodeError as error:  # UTF-16 that does not say its byte order.
        raise _not_text(options) from error
    if first[:1000].count("\0") > 2:
        raise _not_text(options)
    blocks = chain([first], rest)
    shapes = count_arff(blocks) if is_arff(first.encode()) else count_delimited(blocks, options)
    for shape in shapes:
        check_size(*shape, so_far=file.tell() % _BLOCK == 0)


def _not_text(options: ReadOptions) -> DataError:
    return EncodingError(
        f"The file is not {FORMATS}, or its encoding is not {options.encoding or 'known'}. "
        "Save it in one of these formats, or set the option 'encoding'."
    )


def _read_text(file: IO[bytes], options: ReadOptions, suffix: str) -> Source:
    _check_text(file, options)
    content = _whole(file)
    if not content or content.isspace():
        raise DataError("The file is empty.")
    encodings = [options.encoding] if options.encoding else _ENCODINGS
    text = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False
    ).best()
    if text is None:
        raise _not_text(options)
    encoding = text.encoding.replace("ascii", "utf_8").replace("_", "-")
    content = str(text).removeprefix("\ufeff").removesuffix("\x1a").encode()
    del text
    if suffix == ".arff" and not is_arff(content) and content.lstrip().startswith((b"%", b"@")):
        raise DataError("The ARFF file has no @relation line. It may have been cut off.")
    is_guessed = not (options.encoding or encoding.startswith("utf"))
    try:
        source = read_arff(content) if is_arff(content) else read_delimited(content, options)
    except DataError as error:
        if is_guessed:  # In some code pages, half of a character looks like a separator.
            raise EncodingError(str(error)) from error
        raise
    source.details["encoding"] = encoding
    if is_guessed:
        source.notes.insert(0, guessed_encoding_note(encoding))
    return source


def _read_unpacked(file: IO[bytes], options: ReadOptions, name: str, kind: str) -> Source:
    source = read_content(file, options, name, kind)
    source.details["compression"] = kind
    return source


def _read_zip(file: IO[bytes], options: ReadOptions, packing: str | None) -> Source:
    archive = zipfile.ZipFile(file)
    names = archive.namelist()
    expanded = sum(member.file_size for member in archive.infolist())
    if any(name.startswith("xl/") for name in names):
        return read_workbook(_whole(file), options, "xlsx", expanded)
    if "content.xml" in names:
        return read_workbook(_whole(file), options, "ods", expanded)
    if names and all(name.endswith(".npy") for name in names):
        check_expansion(expanded)
        return read_arrays(_whole(file), options, "npz")
    files = [name for name in names if not re.search(r"^__MACOSX/|(^|/)\.|/$", name)]
    if sorted(PurePath(name).suffix.lower() for name in files) == [".sas7bcat", ".sas7bdat"]:
        check_expansion(expanded, MOST_BYTES)
        catalog, data = map(archive.read, sorted(files, key=lambda name: name[-3:].lower()))
        return read_statistics(data, options, "SAS sas7bdat", catalog)
    if len(files) != 1 or packing:
        held = quote_names(files) or "nothing"
        raise DataError(f"The zip file holds {held}. Unpack it and choose one table.")
    member = archive.getinfo(files[0])
    if member.flag_bits & 1:
        raise DataError("The zip file has a password. Unpack it first.")
    check_expansion(member.file_size, MOST_BYTES)
    with archive.open(member) as inner:
        return _read_unpacked(inner, options, files[0], "zip")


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
        What `<0.05` and `ND` count as: half the limit, the limit over √2, the limit, zero or a gap.
        Without it, the table has half the limit, and `load_dataset` takes the cell as censored.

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
