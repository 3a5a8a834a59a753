"""`mtlcore inspect`."""

from typing import Any

import click

from mtlcore.base.errors import DataError, count, quote_names
from mtlcore.cli.console import console, printable
from mtlcore.cli.options import data_flags, given_read_options, role_choices
from mtlcore.data.loading import open_table
from mtlcore.io.table import ReadOptions
from mtlcore.results.tables import describe_columns

_MOST_COLUMNS = 60


@click.command()
@click.argument("file")
@click.option("--all-columns", is_flag=True, help="List every column of a wide table.")
@data_flags
def inspect(file: str, all_columns: bool, **values: Any) -> None:
    """Print how FILE is read, and the roles that its columns would get."""
    with console():
        opened = open_table(file, ReadOptions(**given_read_options(values)))
        reading, table = opened.reading, opened.reading.table
        choices = role_choices(values, table)
        try:
            dataset = opened.with_choices(choices)
            table, roles, kinds, notes = dataset.table, dataset.roles, dataset.kinds, dataset.notes
            layout = f"{dataset.layout}: {dataset.summary}"
        except DataError as problem:
            # A file may read well and still need its roles set.
            if any(choices.values()):
                raise
            roles, kinds, notes = opened.roles, {}, reading.notes
            layout = f"not ready to fit. {problem}"

    facts = {
        "size": f"{count(len(table), 'row')}, {count(table.shape[1], 'column')}",
        **reading.details,
    }
    if len(reading.sheets) > 1:
        facts["sheets"] = quote_names(reading.sheets, most=50)
    for name, fact in (facts | {"layout": layout}).items():
        click.echo(printable(f"{name}: {fact}"))
    most = None if all_columns else _MOST_COLUMNS
    columns = describe_columns(table, roles, kinds).map(printable)
    click.echo(f"\n{columns.to_string(index=False, max_rows=most, min_rows=most)}\n")
    for note in notes:
        click.echo(printable(f"- {note}"))
