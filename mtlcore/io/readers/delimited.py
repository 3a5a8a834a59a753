"""CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, starmap
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from mtlcore.base.errors import DataError, count
from mtlcore.base.limits import MOST_COLUMNS, check_size
from mtlcore.io.cells import EXACT, Cells, is_value, to_cells
from mtlcore.io.readers.grid import read_grid
from mtlcore.io.table import SEPARATOR_NAMES, ReadOptions, Source, Written

_HEAD = 2**20
_KEEP_LINES = {"newlines_in_values": True, "ignore_empty_lines": False}
_ROWS_ABOVE = 100
_BATCH_CELLS = 500_000


class Text(NamedTuple):
    """Delimited text in UTF-8. `width` is the number of fields in the rows of its table."""

    content: bytes
    separator: str
    quote: str
    width: int

    def split(self, notes: list[str] | None = None) -> list[Cells]:
        return _split_quickly(self) or _split_by_rows(self, [] if notes is None else notes)

    def rows(self, *, strict: bool = False, trim: bool = True) -> Any:
        lines: Any = io.TextIOWrapper(io.BytesIO(self.content), "utf-8", "ignore", newline="")
        lines = starmap(_spaced, enumerate(lines)) if self.separator == " " else lines
        marks: Any = {"delimiter": self.separator, "quotechar": self.quote}
        return csv.reader(lines, **marks, skipinitialspace=trim, strict=strict)

    def records(self) -> Iterator[list[str]]:
        """The same rows as `split` gives, with their padding, comments and uneven lengths."""
        plain = self._replace(content=self.content.replace(EXACT.encode(), b""))
        return plain.rows(trim=self.separator == " " or self.pads_quotes())

    def pads_quotes(self) -> bool:
        quote = self.quote.encode()
        return quote in self.content and f"{self.separator} ".encode() + quote in self.content

    def written(self, **about: Any) -> Written:
        return Written(self.split, self.records, self.width, **about)


def read_delimited(content: bytes, options: ReadOptions) -> Source:
    """Read UTF-8 text."""
    text = _find_dialect(content, options.separator)
    separator, notes = text.separator, list[str]()
    source = read_grid(text.split(notes), text.written(separator=separator), options, notes)
    name = SEPARATOR_NAMES.get(separator, separator) if text.width > 1 else "none (one column)"
    source.details = {"format": "delimited text", "separator": name} | source.details
    return source


def count_delimited(blocks: Iterable[str], options: ReadOptions) -> Iterator[tuple[int, int]]:
    """The numbers of rows and columns so far, after each block of the text."""
    n_rows, is_quoted, text = -1, False, None
    for block in blocks:
        text = text or _find_dialect(block.encode(), options.separator)
        _, separator, quote, width = text
        n_lines = block.count("\n") or block.count("\r")
        n_separators = len(block.split()) if separator == " " else block.count(separator)
        n_full_rows = min(n_lines, n_separators // max(width - 1, 1))
        n_quotes = block.count(quote)
        if n_quotes and (n_full_rows < n_lines or n_separators > n_lines * MOST_COLUMNS):
            # Line breaks and separators may stand inside quotes.
            unquoted = "".join(block.split(quote)[is_quoted::2])
            n_lines = max(n_full_rows, unquoted.count("\n") or unquoted.count("\r"))
            n_separators = min(n_separators, unquoted.count(separator))
        is_quoted ^= n_quotes % 2 == 1
        n_rows += n_lines
        # Rows far down may be much longer than the first.
        n_fields = n_separators // (n_lines + 1)
        yield n_rows, max(width, n_fields) if n_fields > MOST_COLUMNS else width


def _spaced(place: int, line: str) -> str:
    if line.startswith("# "):
        # NumPy writes the names as a comment on the first line.
        line = "" if place else line[2:]
    return line.replace("\t", " ").strip() + "\n"


def _find_dialect(content: bytes, given: str | None) -> Text:
    """Choose the separator under which the most rows have one length."""
    declared = re.match(rb'"?sep=([\t -~])"?(?=[\r\n])', content)
    given = given or (declared[1].decode() if declared else None)
    # With no separator the table is one column, whose cells may hold commas.
    best, best_score = Text(content, given or "\x1f", '"', 1), 0
    head = content[:_HEAD].decode(errors="ignore")
    for separator in given or SEPARATOR_NAMES:
        if separator not in head or (separator == " " and best_score):
            continue
        text = Text(content, separator, _find_quote(head, separator), 1)
        records = _first_records(text)
        lengths = Counter(map(len, records))
        width = max(lengths, key=lambda n: (lengths[n] * min(n, 8), n), default=1)
        if width == 1 or (given is None and _is_one_column(records, separator)):
            continue
        # The header may be longer than the rows, where they end early or it is all there is.
        if lengths[width] > best_score:
            longest = max(len(record) for record in records[: len(records) // 2 + 1])
            first = next(record for record in records if len(record) >= width)
            is_longer = len(first) == longest and separator != " "
            best, best_score = text._replace(width=longest if is_longer else width), lengths[width]
    return best


def _first_records(text: Text) -> list[list[str]]:
    records: list[list[str]] = []
    with suppress(csv.Error):  # Reading the whole file will say where.
        rows = islice(text.rows(), 200)
        records.extend(row for row in rows if any(map(str.strip, row)) and not _is_remark(row))
    return records


def _is_remark(record: list[str]) -> bool:
    """Whether a line is a comment or a code fence. A cell such as #N/A or #12 is neither."""
    return len(record) == 1 and record[0].startswith(("# ", "##", "```"))


def _find_quote(head: str, separator: str) -> str:
    if "'" not in head:
        return '"'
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


def _split_quickly(text: Text) -> list[Cells] | None:
    """Let Arrow split the file, unless its rows are uneven or its quotes need care."""
    content, separator, quote, width = text
    is_aligned = separator == " " and re.search(rb"^[ #]|  |\t", content[:_HEAD], re.M)
    if content.count(quote.encode()) % 2 or text.pads_quotes() or is_aligned:
        return None
    names = [str(place) for place in range(width)]
    marks = re.escape(separator + quote).encode()
    above = re.match(rb"(?:[^%s\r\n]*(?:\r\n?|\n)){0,%d}" % (marks, _ROWS_ABOVE), content)
    titles = [title.decode() for title in above[0].splitlines()] if above else []
    tops = [titles] + [[""] * len(titles)] * (width - 1)
    with suppress(pa.ArrowInvalid):
        grid = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(content)[above.end() if above else 0 :]),
            # Threads would save little, and outlive a failed read while they use its buffer.
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=quote, **_KEEP_LINES),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
        return [pa.chunked_array([to_cells(t), *c.chunks]) for t, c in zip(tops, grid, strict=True)]
    return None


def _split_by_rows(text: Text, notes: list[str]) -> list[Cells]:
    content, separator, quote, width = text
    # An odd quote would swallow the rows after it.
    reader = text.rows(strict=content.count(quote.encode()) % 2 == 1)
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
                record = [separator.join(record)]
            elif len(record) >= width and not started and any(record):
                started = True
                if _lacks_index_name(batch, record, width):
                    # R quotes its names. Bare ones point to decimal commas that split a field.
                    if separator == "," and b'"' not in content:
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
