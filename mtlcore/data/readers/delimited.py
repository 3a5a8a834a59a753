"""CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice, starmap
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from mtlcore.data.errors import DataError, count
from mtlcore.data.limits import MOST_COLUMNS, check_size
from mtlcore.data.readers.cells import Cells, is_value, to_cells
from mtlcore.data.readers.grid import read_grid
from mtlcore.data.readers.options import SEPARATOR_NAMES, ReadOptions
from mtlcore.data.readers.result import Source
from mtlcore.data.readers.sheet_job import EXACT
from mtlcore.data.written import Written

_HEAD = 2**20
_ROWS_ABOVE = 100
_BATCH_CELLS = 500_000


class Dialect(NamedTuple):
    separator: str
    quote: str
    width: int
    """The number of fields in the rows of the table."""

    def split(self, lines: Iterable[str], strict: bool = False, trim: bool = True) -> Any:
        if self.separator == " ":
            lines = starmap(_spaced, enumerate(lines))
        return csv.reader(
            lines,
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=trim,
            strict=strict,
        )


class Text(NamedTuple):
    """Delimited text in UTF-8."""

    content: bytes
    dialect: Dialect

    def split(self, notes: list[str] | None = None) -> list[Cells]:
        return _split_quickly(*self) or _split_by_rows(*self, [] if notes is None else notes)

    def records(self) -> Iterator[list[str]]:
        """The same rows as `split` gives, with their padding, comments and uneven lengths."""
        content, dialect = self.content.replace(EXACT.encode(), b""), self.dialect
        lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
        return dialect.split(lines, trim=dialect.separator == " " or _pads_quotes(*self))

    def written(self, **about: Any) -> Written:
        return Written(self.split, self.records, self.dialect.width, **about)


def read_delimited(content: bytes, options: ReadOptions) -> Source:
    """Read UTF-8 text."""
    given = options.separator
    if declared := re.match(rb'"?sep=([\t -~])"?(?=[\r\n])', content):
        given = given or declared[1].decode()
        content = content[declared.end() :]
    dialect = _find_dialect(_head(content), given)
    _check_shape(content, dialect)
    text, separator, notes = Text(content, dialect), dialect.separator, list[str]()
    source = read_grid(text.split(notes), text.written(separator=separator), options, notes)
    name = SEPARATOR_NAMES.get(separator, separator) if dialect.width > 1 else "none (one column)"
    source.details = {"format": "delimited text", "separator": name} | source.details
    return source


def split_regular(content: bytes, dialect: Dialect) -> list[Cells]:
    """Split text whose rows all have the dialect's width, or raise `ArrowInvalid`."""
    names = [str(place) for place in range(dialect.width)]
    return pyarrow.csv.read_csv(
        pa.BufferReader(content),
        # Threads would save little, and outlive a failed read while they still use its buffer.
        pyarrow.csv.ReadOptions(column_names=names, block_size=2**24, use_threads=False),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.separator,
            quote_char=dialect.quote,
            newlines_in_values=True,
            ignore_empty_lines=False,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    ).columns


def _spaced(place: int, line: str) -> str:
    if line.startswith("# "):
        # NumPy writes the names as a comment on the first line.
        line = "" if place else line[2:]
    return line.replace("\t", " ").strip() + "\n"


def _head(content: bytes) -> str:
    head = content[:_HEAD].decode(errors="ignore")
    is_cut = len(content) > _HEAD
    return (is_cut and head[: max(head.rfind("\n"), head.rfind("\r")) + 1]) or head


def _find_dialect(head: str, given: str | None) -> Dialect:
    """Choose the separator under which the most rows have one length."""
    # With no separator the table is one column, whose cells may hold commas.
    best, best_score = Dialect(given or "\x1f", '"', 1), 0
    for separator in given or SEPARATOR_NAMES:
        if separator not in head or (separator == " " and best_score):
            continue
        dialect = Dialect(separator, _find_quote(head, separator), 1)
        records = _first_records(head, dialect)
        lengths = Counter(map(len, records))
        if not lengths:
            continue
        width = max(lengths, key=lambda n: (lengths[n] * min(n, 8), n))
        if width == 1 or (given is None and _is_one_column(records, separator)):
            continue
        # The header may be longer than the rows, where they end early or it is all there is.
        if lengths[width] > best_score:
            longest = max(len(record) for record in records[: len(records) // 2 + 1])
            first = next(record for record in records if len(record) >= width)
            best = dialect._replace(
                width=longest if len(first) == longest and separator != " " else width
            )
            best_score = lengths[width]
    return best


def _first_records(head: str, dialect: Dialect) -> list[list[str]]:
    records = []
    try:
        for record in islice(dialect.split(io.StringIO(head, newline="")), 200):
            if any(map(str.strip, record)) and not _is_remark(record):
                records.append(record)
    except csv.Error:
        pass  # Reading the whole file will say where.
    return records


def _is_remark(record: list[str]) -> bool:
    """Whether a line is a comment or a code fence. A cell such as #N/A or #12 is neither."""
    return len(record) == 1 and record[0].startswith(("# ", "##", "```"))


def _find_quote(head: str, separator: str) -> str:
    start = rf"(?:^|{re.escape(separator)}) *"
    opened = len(re.findall(start + "'", head, re.M))
    closed = len(re.findall(rf"{start}'[^'\r\n]*' *(?={re.escape(separator)}|\r|$)", head, re.M))
    return "'" if 1 < opened == closed and not re.search(start + '"', head, re.M) else '"'


def _is_one_column(records: list[list[str]], separator: str) -> bool:
    if separator == " ":
        return not any(map(is_value, records[-1])) or len(records[0]) == 1 == len(records) - 1
    return (
        separator == ","
        and len(records[0]) == 1
        and all(re.fullmatch(r"-?\d+(,\d+)?", ",".join(record)) for record in records[1:])
    )


def _pads_quotes(content: bytes, dialect: Dialect) -> bool:
    return f"{dialect.separator} {dialect.quote}".encode() in content


def _check_shape(content: bytes, dialect: Dialect) -> None:
    n_lines = max(content.count(b"\n"), content.count(b"\r"))
    check_size(0, dialect.width)
    if dialect.width > 1 and dialect.quote.encode() in content:
        # Line breaks may stand inside quotes.
        n_lines = min(n_lines, content.count(dialect.separator.encode()) // (dialect.width - 1))
    check_size(n_lines - 1, dialect.width)


def _split_quickly(content: bytes, dialect: Dialect) -> list[Cells] | None:
    """Let Arrow split the file, unless its rows are uneven or its quotes need care."""
    head = _head(content)
    if content.count(dialect.quote.encode()) % 2 or _pads_quotes(content, dialect):
        return None
    if dialect.separator == " " and re.search(r"^[ #]|  |\t", head, re.M):
        return None
    try:
        return split_regular(content, dialect)
    except pa.ArrowInvalid:
        return None


def _split_by_rows(content: bytes, dialect: Dialect, notes: list[str]) -> list[Cells]:
    width = dialect.width
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    # An odd quote would swallow the rows after it.
    reader = dialect.split(lines, strict=content.count(dialect.quote.encode()) % 2 == 1)
    chunks: list[list[Cells]] = [[] for _ in range(width)]
    batch: list[list[str]] = []
    short, n_remarks, number, started = [], 0, 0, False

    def flush() -> None:
        check_size(number - _ROWS_ABOVE, width)
        for chunk, cells in zip(chunks, zip(*batch, strict=True), strict=False):
            chunk.append(to_cells(cells))
        batch.clear()

    try:
        for number, record in enumerate(reader, 1):
            if _is_remark(record):
                n_remarks += 1
                record = []
            elif len(record) > width and any(map(str.strip, record[width:])):
                if started or len(record) > MOST_COLUMNS:
                    raise _too_many_fields(number, len(record), width)
                record = [dialect.separator.join(record)]
            elif len(record) >= width and not started and any(record):
                started = True
                if _lacks_index_name(batch, record, width):
                    # R quotes its names. Bare ones point to decimal commas that split a field.
                    if dialect.separator == "," and b'"' not in content:
                        raise _too_many_fields(number, width, width - 1)
                    batch[-1] = ["", *batch[-1][:-1]]
            elif started and len(record) < width and _holds_data(record):
                short.append(number)
            batch.append(record if len(record) == width else (record + [""] * width)[:width])
            if len(batch) * width >= _BATCH_CELLS:
                flush()
    except csv.Error as error:
        raise DataError(
            f"Row {number + 1} has a quote that is not closed, or a field that is far too long. "
            "Correct that row."
        ) from error
    flush()
    if short == [number] and not content.endswith((b"\n", b"\r")):
        raise DataError(
            f"The file ends in the middle of row {number}, so it may have been cut off. "
            "Copy it again, or complete that row."
        )
    if short:
        notes.append(
            f"Gaps fill the end of {count(len(short), 'row')} with fewer than {width} fields; "
            f"the first is row {short[0]}."
        )
    if n_remarks:
        notes.append(f"Read {count(n_remarks, 'comment line')} as blank.")
    return [pa.chunked_array(chunk, pa.string()) for chunk in chunks]


def _holds_data(record: list[str]) -> bool:
    return any(map(str.strip, record)) and (len(record) > 1 or is_value(record[0]))


def _lacks_index_name(above: list[list[str]], first: list[str], width: int) -> bool:
    """R writes no field for the name of its index, so its names start one column late."""
    if not above or not first[width - 1].strip() or above[-1][-1]:
        return False
    names = above[-1][:-1]
    return all(names) and any(map(is_value, first)) and not all(map(is_value, names))


def _too_many_fields(number: int, n_fields: int, width: int) -> DataError:
    return DataError(
        f"Row {number} has {n_fields:,} fields, and the table has {width:,}. "
        "Put quotes around values that hold the separator, or set the option 'separator'."
    )
