"""The user's own table, with the gaps in its targets filled."""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from itertools import chain, islice, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mtlcore.data import answers
from mtlcore.data.arrays import Floats, Indices
from mtlcore.data.columns import is_number
from mtlcore.data.dataset import Task
from mtlcore.data.readers.cells import is_value
from mtlcore.data.readers.result import Reading
from mtlcore.data.reading import read_frame
from mtlcore.data.styles import NumberStyle, number_styles
from mtlcore.data.written import Written
from mtlcore.study.predicting import Predictions
from mtlcore.study.run import StudyRun
from mtlcore.study.uncertainty import chances_of_yes

_FILL_COLOUR = "FFF2CC"
_EXAMPLES = 200
# A sign before digits, or before more signs as in ++, runs nothing.
_FORMULA = re.compile(r"\s*(?:[=@].|[+-].*(?:[^\W\d]|\d\s*[-+*/^]\s*\d))", re.S)


class _Fill(NamedTuple):
    """One column's new cells, in the table's `rows`. `numbers` is None for words."""

    name: str
    place: int
    rows: Indices
    texts: list[str]
    numbers: list[float] | None


@dataclass(frozen=True, eq=False)
class Completed:
    """The rows behind some predictions. A target that they lack is added at the right."""

    run: StudyRun
    predictions: Predictions

    @cached_property
    def _reading(self) -> Reading:
        return self.predictions.reading or read_frame(self.run.dataset.table)

    @cached_property
    def _written(self) -> Written:
        assert self._reading.written is not None
        return self._reading.written

    @property
    def is_workbook(self) -> bool:
        reading = self.predictions.reading
        return bool(reading and reading.written and reading.written.workbook)

    def csv(self) -> bytes:
        is_numeric = {
            p for n, p in self._written.places.items() if is_number(self._reading.table[n])
        }
        is_numeric |= {fill.place for fill in self._fills}
        return self._to_bytes(
            [
                _as_text(cell, place in is_numeric) if cell.lstrip()[:1] in "=@+-" else cell
                for place, cell in enumerate(record)
            ]
            for record in self._records()
        )

    def _to_bytes(self, records: Iterable[Iterable[object]]) -> bytes:
        given = self._written.separator or ""
        text = io.TextIOWrapper(content := io.BytesIO(), "utf-8-sig", newline="")
        # Spaces cannot set off a blank cell.
        csv.writer(text, delimiter="," if given in " \x1f" else given).writerows(records)
        text.flush()
        return content.getvalue()

    def marks_csv(self) -> bytes:
        """A row for each filled cell, with its row in `csv`, from 1, and what stood there."""
        written, fills = self._written, self._fills
        given = written.cells([fill.name for fill in fills if fill.name in written.places])
        marks = []
        for fill in fills:
            was = given[fill.name].take(fill.rows).to_pylist() if fill.name in given else []
            lines = (self._lines[fill.rows] + 1).tolist()
            for line, old, new in zip_longest(lines, was, fill.texts):
                marks.append(
                    (
                        line,
                        _as_text(fill.name, False),
                        _as_text(old or "", True),
                        _as_text(new, True),
                    )
                )
        marks.sort(key=lambda mark: mark[0])
        return self._to_bytes(chain([("row", "column", "was", "filled")], marks))

    def head(self, n_rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The first rows as text under the table's names, and which of their cells are filled."""
        places = {**self._written.places, **{fill.name: fill.place for fill in self._fills}}
        lines = self._lines[:n_rows]
        records = list(islice(self._records(), lines[-1] + 1))
        rows = [dict(enumerate(records[line])) for line in lines]
        cells = {name: [row.get(place, "") for row in rows] for name, place in places.items()}
        is_filled = pd.DataFrame(False, range(len(lines)), list(places))
        for fill in self._fills:
            is_filled.loc[fill.rows[fill.rows < n_rows], fill.name] = True
        return pd.DataFrame(cells), is_filled

    def xlsx(self) -> bytes:
        """The workbook with its sheets and formats. A formula gives way to its saved value."""
        # Imported here, so that `import mtlcore` does not wait for it.
        from openpyxl.styles import PatternFill

        book, colour = self._book(), PatternFill("solid", fgColor=_FILL_COLOUR)
        sheet = book[self._reading.details["sheet"]]
        for fill in self._fills:
            if fill.name not in self._written.places and self._written.header is not None:
                _put(sheet.cell(self._written.header + 1, fill.place + 1), fill.name)
            example, lines = self._example(sheet, fill), self._lines[fill.rows]
            for area in list(sheet.merged_cells.ranges):
                is_inside = (area.min_row <= lines + 1) & (lines < area.max_row)
                if area.min_col <= fill.place + 1 <= area.max_col and is_inside.any():
                    sheet.unmerge_cells(area.coord)
            for number, line in enumerate(lines.tolist()):
                cell = sheet.cell(line + 1, fill.place + 1)
                _put(cell, _stored_like(example and example.value, fill, number))
                cell.fill = colour
                if example is not None:
                    cell.number_format, cell.font = example.number_format, copy(example.font)
                    cell.alignment = copy(example.alignment)
        book.save(content := io.BytesIO())
        return content.getvalue()

    def _book(self) -> Any:
        import openpyxl
        from python_calamine import CalamineWorkbook

        content = self._written.workbook or b""
        if b"xl/workbook.xml" in content:
            return openpyxl.load_workbook(io.BytesIO(content), data_only=True, rich_text=True)
        # Of xls and ods, the sheet's values alone carry over.
        book, name = openpyxl.Workbook(), self._reading.details["sheet"]
        book.active.title = name
        rows = CalamineWorkbook.from_filelike(io.BytesIO(content)).get_sheet_by_name(name)
        for line, row in enumerate(rows.to_python(skip_empty_area=False), 1):
            for place, value in enumerate(row, 1):
                if value != "":
                    _put(book.active.cell(line, place), value)
        return book

    def _example(self, sheet: Any, fill: _Fill) -> Any:
        """A given cell of the column's commonest type, or None."""
        table = self._reading.table
        lines = self._lines[table[fill.name].notna()][:_EXAMPLES] if fill.name in table else []
        cells = [sheet.cell(int(line) + 1, fill.place + 1) for line in lines]
        kinds = Counter(cell.data_type for cell in cells)
        return max(cells, key=lambda cell: kinds[cell.data_type], default=None)

    @property
    def _lines(self) -> Indices:
        """The positions of the table's rows among `_records`."""
        return self._written.rows + (self._written.names is not None)

    def _records(self) -> Iterator[list[str]]:
        written, changes = self._written, defaultdict[int | None, list[tuple[int, str]]](list)
        has_names = written.names is not None
        for fill in self._fills:
            if fill.name not in written.places:
                changes[0 if has_names else written.header].append((fill.place, fill.name))
            for line, text in zip(self._lines[fill.rows].tolist(), fill.texts, strict=True):
                changes[line].append((fill.place, text))
        for line, record in enumerate(
            chain([list(written.names or ())] * has_names, written.records())
        ):
            is_short = line == written.header and len(record) == written.width - 1
            if is_short and line in changes and self._reading.hints.identifiers:
                record.insert(0, "")  # R leaves out the name of its index.
            for place, text in changes.get(line, ()):
                record += [""] * (place + 1 - len(record))
                record[place] = text
            yield record

    @cached_property
    def _fills(self) -> list[_Fill]:
        reading, fills = self._reading, list[_Fill]()
        table, n_fields = reading.table, self._written.width
        predicted = np.zeros(len(table), dtype=bool)
        predicted[self.predictions.identifiers.iloc[:, 0] - 1] = True
        targets = list(self._targets())
        styles = self._styles([name for name, _, _ in targets])
        for name, task, values in targets:
            is_gap = np.array(table[name].isna()) if name in table else np.ones(len(table), bool)
            is_gap[reading.unread.get(name, [])] = False
            if answers.BLANK in task.words and not is_gap.all():
                continue
            wanted = is_gap[predicted] & ~np.isnan(values)
            rows, values = np.flatnonzero(predicted)[wanted], values[wanted]
            place = self._written.places.get(name, n_fields)
            n_fields += name not in table
            if task.words:
                own = self._spellings(name)
                words = [(own | {answers.BLANK: ""}).get(w.casefold(), w) for w in task.words]
                fills.append(_Fill(name, place, rows, [words[int(v)] for v in values], None))
            else:
                style = styles.get(name, NumberStyle())
                texts, numbers = list(map(style.write, values)), list(map(style.rounded, values))
                fills.append(_Fill(name, place, rows, texts, numbers))
        return fills

    def _spellings(self, name: str) -> dict[str, str]:
        """How the column writes each word, which is given in lower case."""
        table, found = self._reading.table, self.run.dataset.origin.found
        words = answers.words_of(table[name]) if name in table else []
        codes = {word.casefold(): code for code, word in dict(found.labels).get(name, ())}
        # The reader puts a mix of Yes and yes in lower case, and labels in the place of codes.
        if words and (codes or {"yes", "no", "true", "false"} & set(words)):
            words = answers.words_of(self._written.cells([name])[name].to_pandas())
        is_coded = set(words) & set(codes.values())
        return codes if is_coded else {word.casefold(): word for word in words}

    def _styles(self, names: list[str]) -> dict[str, NumberStyle]:
        """A column's own style or, where new rows show none, its style in training."""
        if self._reading is self.run.dataset.reading:
            return self.run.whole_dataset.styles
        mark = self._reading.found.decimal or (
            "." if self._written.separator in (",", None) else None
        )
        trained = {
            name: replace(style, mark=mark, thousands="")
            if mark not in (None, style.mark)
            else style
            for name, style in self.run.whole_dataset.styles.items()
        }
        return trained | number_styles(self._reading, names)

    def _targets(self) -> Iterator[tuple[str, Task, Floats]]:
        """Each target's name, with its predictions or the positions of its likeliest words."""
        predictions, dataset = self.predictions, self.run.dataset
        truths = dataset.roles.targets if dataset.layout == "predictions" else None
        if any(task.binary and not task.class_of for task in predictions.tasks):
            chances = chances_of_yes(self.run.exported, predictions, self.run.assessment)
        for positions, table in predictions.by_target():
            task, values = predictions.tasks[positions[0]], table.to_numpy()[:, 0]
            name = task.column if truths is None else truths[positions[0]]
            if len(positions) > 1:
                values = table.to_numpy().argmax(axis=1).astype(float)
            elif task.class_of or (truths and (not name or truths.count(name) > 1)):
                continue  # No one prediction stands for the column.
            elif task.binary:
                codes, yes = dataset.codes(positions[0]), chances[:, positions[0]]
                values = np.where(np.isnan(yes), np.nan, codes[(yes > 0.5).astype(int)])
            elif task.words:
                values = np.clip(np.round(values) - task.is_scale, 0, len(task.words) - 1)
            yield name, task, values


def _as_text(cell: str, is_numeric: bool) -> str:
    """With an apostrophe if a spreadsheet would run it as a formula."""
    is_quantity = is_numeric and cell.lstrip()[:1] in "+-" and is_value(cell.strip())
    return "'" + cell if _FORMULA.match(cell) and not is_quantity else cell


def _stored_like(example: Any, fill: _Fill, number: int) -> Any:
    text = fill.texts[number]
    if isinstance(example, bool):
        return text == "True"
    if isinstance(example, str) or (fill.numbers is None and not re.fullmatch(r"-?\d+", text)):
        return text
    value = int(text) if fill.numbers is None else fill.numbers[number]
    return timedelta(seconds=value) if ":" in text else value


def _put(cell: Any, value: Any) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    cell.value = ILLEGAL_CHARACTERS_RE.sub("", value) if isinstance(value, str) else value
    if isinstance(value, str):
        cell.data_type = "s"  # Else text that starts with = would be a formula.
