"""ARFF, Weka's format: dense or sparse, with numeric, nominal, string and date attributes."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mtlcore.base.arrays import Indices
from mtlcore.base.errors import DataError
from mtlcore.base.limits import check_size
from mtlcore.io.cells import Cells, as_mask, cite, is_one_of, show, tidy, to_cells
from mtlcore.io.readers import numbers
from mtlcore.io.readers.dates import parse_dates
from mtlcore.io.table import Column, RoleHints, Source

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(rf"{_QUOTED}|%.*|[{{}}]|[^\s,{{}}%]+")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.I)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_NUMERIC = ("numeric", "real", "integer")
# Java's fields of a date. One letter stands for a run of any length that is not listed.
_JAVA_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"} | {
    java: f"%{c}" for java, c in zip("yYuMLdDHkhKmsSaEZXz", "YYYmmdjHHIIMSfpazzZ", strict=True)
}


class Attribute(NamedTuple):
    name: str
    kind: str
    declared: list[str]
    """The values of a nominal, or the format of a date."""
    unsaid: str | None
    """What a sparse row leaves out."""


def is_arff(content: bytes) -> bool:
    return re.match(rb"(?:\s|%[^\r\n]*+)*+@(?:relation|attribute)\s", content, re.I) is not None


def count_arff(blocks: Iterable[str]) -> Iterator[tuple[int, int]]:
    """The numbers of rows and columns so far, after each block of the text."""
    n_rows = n_columns = 0
    for block in blocks:
        n_columns += len(re.findall(r"(?im)(?:^|\r)[ \t]*@attr", block)) if "@" in block else 0
        n_lines = len(re.findall(r"[\r\n][ \t]*[^%@\s]", block))
        n_rows += n_lines
        # A row may be much longer than is declared. Commas also stand in texts and declarations.
        is_plain = n_rows and not any(sign in block for sign in "@%'\"")
        n_fields = block.count(",") // (n_lines + 1) if is_plain else 0
        yield n_rows, max(n_columns, n_fields)


def read_arff(content: bytes) -> Source:
    """Read UTF-8 text. SciPy's reader lacks sparse rows and strings, and liac-arff dates."""
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (data := re.search(rb"^[ \t]*@data\b.*\n?", content, re.I | re.M)) is None:
        raise DataError("The ARFF file has no @data line. It may have been cut off.")
    header = [line.strip() for line in content[: data.start()].decode().split("\n")]
    attributes = [_read_attribute(line) for line in header if line.lower().startswith("@attr")]
    body = content[data.end() :]
    n_rows = sum(1 for _ in re.finditer(rb"^[ \t]*[^%\s]", body, re.M))
    check_size(n_rows, len(attributes))
    if n_rows == 0 or not attributes:
        raise DataError(f"The ARFF file has no {'rows' if attributes else 'attributes'}.")
    lines = enumerate(body.decode().split("\n"), len(header) + 1)
    rows = {number: tokens for number, line in lines if (tokens := _tokens(line))}
    notes = ["The rows' weights were left out."] * any(map(_has_weight, rows.values()))
    unsaid = [attribute.unsaid for attribute in attributes]
    grid = zip(*(_fields(tokens, unsaid, number) for number, tokens in rows.items()), strict=True)
    lines_of_rows = np.array(list(rows))
    columns = [_read_column(a, to_cells(next(grid)), lines_of_rows) for a in attributes]
    relation = next((line for line in header if line.lower().startswith("@relation")), "")
    hints = RoleHints(_meka_targets(relation, [column.name for column in columns]))
    return Source(columns, {"format": "ARFF"}, notes, hints, rows=lines_of_rows)


def _meka_targets(relation: str, names: list[str]) -> tuple[str, ...]:
    """MEKA's -C n marks the first n attributes as labels, or the last if n is negative."""
    found = re.search(r":.*?-C (-?\d+)", relation)
    # A filter that moves or removes attributes keeps the old name, whose count is then wrong.
    if found is None or re.search(r"weka\.filters\.\w+\.attribute", relation):
        return ()
    n = int(found[1])
    return tuple(names[:n] if n >= 0 else names[n:]) if abs(n) < len(names) else ()


def _unquote(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])


def _tokens(line: str) -> list[str]:
    return [token for token in _TOKEN.findall(line) if token[0] != "%"]


def _read_attribute(line: str) -> Attribute:
    found = _ATTRIBUTE.fullmatch(line)
    if found and (tokens := _tokens(found[2])):
        name, kind, rest = _unquote(found[1]), tokens[0].lower(), list(map(_unquote, tokens[1:]))
        if kind == "{" and tokens[-1] == "}":
            return Attribute(name, "nominal", rest[:-1], rest[0])
        if kind in (*_NUMERIC, "string", "date"):
            return Attribute(name, kind, rest, "0" if kind in _NUMERIC else None)
    raise DataError(f"The ARFF line {show(line)} is not numeric, nominal, string or date.")


def _has_weight(tokens: list[str]) -> bool:
    return len(tokens) > 3 and tokens[-3] == "{"


def _fields(tokens: list[str], unsaid: list[str | None], number: int) -> list[str | None]:
    tokens, fields = tokens[:-3] if _has_weight(tokens) else tokens, unsaid.copy()
    keys = tokens[1:-1:2]
    is_sparse = tokens[0] == "{" and tokens[-1] == "}" and len(tokens) % 2 == 0
    if is_sparse and all(key.isdecimal() and int(key) < len(fields) for key in keys):
        entries = zip(map(int, keys), tokens[2:-1:2], strict=True)
    elif len(tokens) == len(fields) and tokens[0] != "{":
        entries = zip(range(len(fields)), tokens, strict=True)
    else:
        raise DataError(f"Row {number} of the ARFF file does not fit its attributes. Correct it.")
    for place, token in entries:
        fields[place] = None if token == "?" else _unquote(token)
    return fields


def _read_column(attribute: Attribute, cells: Cells, rows: Indices) -> Column:
    name, kind, declared, _ = attribute
    if kind == "string":
        return Column(name, cells)
    if kind in _NUMERIC:
        values = numbers.read_plain(cells, ".")
        return Column(name, tidy(cells) if values is None else values, values is None, cells)
    if kind == "nominal":
        fits = is_one_of(cells, declared)
    else:
        form = re.sub(
            r"'([^']*)'|([A-Za-z])\2*",
            lambda m: _JAVA_FIELDS.get(m[0], _JAVA_FIELDS.get(m[2], m[1] or m[2] or "'")),
            " ".join(declared),
        )
        dates = parse_dates(cells.to_pandas(), form or "ISO8601")
        fits = ~np.isnat(dates)
    if (wrong := as_mask(cells.is_valid()) & ~fits).any():
        raise DataError(
            f"Column {show(name)} has values that its @attribute line does not allow: "
            f"{cite(cells, wrong, rows)}. Correct them or that line."
        )
    if kind == "date":
        return Column(name, dates, given=cells)
    return Column(name, numbers.cast(cells) if set(declared) == {"0", "1"} else cells)
