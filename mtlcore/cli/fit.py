"""`mtlcore fit`."""

import warnings
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import click
import pandas as pd

from mtlcore.base.wording import Finding
from mtlcore.cli.console import console, printable
from mtlcore.cli.opening import open_with_settings
from mtlcore.cli.options import data_flags, folder_flags, given, study_flag, study_setting_flags
from mtlcore.models.methods import METHODS
from mtlcore.results.export import files_of, start_export
from mtlcore.results.registry import results_of
from mtlcore.results.result import Result, Table
from mtlcore.study.settings import CONTROLS

_MOST_TASKS = 30


@click.command()
@click.argument("file", required=False)
@study_flag
@click.option("--predict", type=click.Path(path_type=Path), help="A file of new rows to predict.")
@folder_flags("results")
@data_flags
@study_setting_flags
def fit(
    file: str | None,
    study_path: Path | None,
    predict: Path | None,
    out: Path,
    overwrite: bool,
    **values: Any,
) -> None:
    """Fit a method, and write predictions, intervals, the model, tables and a report.

    FILE is a data file, a data set's name, or a study file.
    """
    with console() as terminal:
        run = open_with_settings(file, study_path, values, terminal)
        controls = [control for key, control in CONTROLS.items() if key in given(values)]
        sections = {method.section for method in METHODS.values()}
        overruled = [each.symbol for each in controls if each.section in sections]
        if run.study.tuned and overruled:
            warnings.warn(
                f"Tuning overrules what was given for {', '.join(overruled)}. "
                "Add --no-tune to use it.",
                stacklevel=1,
            )
        export, output = start_export(run, out, predict, None, overwrite)
        run.warned(export.predictions, of_intervals=True)
        paths = output.write(files_of(export))
        lines = [printable(f"{run.dataset.name}: {run.dataset.summary}.")]
        for result in results_of(export).values():
            if own := list(_lines(result, terminal.warned)):
                lines += ["", result.title, *own] if result.title else own
    click.echo("\n".join(lines))
    click.echo(f"\nWrote {', '.join(path.name for path in paths)} to {printable(out)}")


def _lines(result: Result, warned: Collection[str]) -> Iterator[str]:
    """A result's sentences and its main tables. The files have the rest."""
    blocks = list(result.blocks())
    most = _MOST_TASKS if result.names == "tasks" else len(blocks)
    for block in blocks[:most]:
        if isinstance(block, Finding | str) and str(block) not in warned:
            yield printable(block)
        elif isinstance(block, Table) and _is_main(block, result):
            yield from ["", printable(block.caption)] if block.caption else []
            yield _as_text(block.frame)
    if len(blocks) > most:
        yield "report.html has the rest."


def _is_main(table: Table, result: Result) -> bool:
    return result.needs != "request" and (table.names or result.names) != "rows"


def _as_text(table: pd.DataFrame) -> str:
    safe = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
    return safe.rename(columns=printable).to_string(
        index=False, na_rep="", float_format="{:.4g}".format, max_rows=_MOST_TASKS
    )
