"""`mtlcore compare`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from mtlcore.base.errors import DataError
from mtlcore.base.settings import controls_of
from mtlcore.cli.console import console, printable
from mtlcore.cli.figure import file_names, rendered
from mtlcore.cli.opening import open_file
from mtlcore.cli.options import data_flags, given, setting_flags, study_flag
from mtlcore.io.folder import OutputFolder
from mtlcore.models.methods import METHODS
from mtlcore.plots.by_name import COMPARISON_FIGURES, comparison_figure
from mtlcore.plots.saving import FORMATS, check_renderer
from mtlcore.results.comparison import COMPARISON_FILES, comparison_files
from mtlcore.study.comparison import run_comparison
from mtlcore.study.protocol import Protocol
from mtlcore.study.settings import CONTROLS


@click.command()
@click.argument("file", required=False)
@study_flag
@click.option(
    "--methods", metavar="NAMES", help=f"Separated by commas, or 'all': {', '.join(METHODS)}."
)
@setting_flags(controls_of(Protocol()).values())
@click.option(
    "--jobs", type=int, default=1, show_default=True, help="Processes; -1 for one a core."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run the splits on this Dask cluster.")
@click.option(
    "--out", "-o", type=click.Path(path_type=Path), help="Also write the tables to this folder."
)
@click.option(
    "--figures",
    "formats",
    type=click.Choice(FORMATS),
    multiple=True,
    help="With --out, also save the Compare page's figures in this format.",
)
@click.option("--overwrite", is_flag=True, help="Replace the files of an earlier run.")
@data_flags
@setting_flags(each for each in CONTROLS.values() if each.path.startswith("split."))
def compare(
    file: str | None,
    study_path: Path | None,
    methods: str | None,
    jobs: int,
    scheduler: str | None,
    out: Path | None,
    formats: tuple[str, ...],
    overwrite: bool,
    **values: Any,
) -> None:
    """Compare methods over repeated splits, and say whether sharing helps.

    FILE is a data file, a data set's name, or a study file.
    """
    names = list(METHODS) if methods == "all" else (methods or "").replace(",", " ").split()
    if formats and not out:
        raise click.UsageError("--figures needs a folder. Add --out FOLDER.")
    with console() as progress:
        run = open_file(file, study_path, values, progress).run.at(given(values))
        folder = out and OutputFolder(out, "compare", [run.dataset.origin.sha256], overwrite)
        if folder:
            folder.check([*COMPARISON_FILES, *file_names(COMPARISON_FIGURES, formats)])
        if formats:
            check_renderer()
        protocol, tasks = Protocol.of(run.study.split, given(values)), run.study.tasks
        found = run_comparison(run.whole_dataset, tasks, names, protocol, progress, jobs, scheduler)
        # The baselines that came along are no answer by themselves.
        if not set(names or found.results.methods) & set(found.results.methods):
            reasons = (found.failures[name] for name in names or found.failures)
            raise DataError(" ".join(dict.fromkeys(reasons)))
        if folder:
            draw = partial(comparison_figure, found)
            figures = rendered(draw, COMPARISON_FIGURES, formats, progress) if formats else {}
            builders = {name: partial(bytes, content) for name, content in figures.items()}
            folder.write({**comparison_files(found), **builders})
        click.echo(found.table().rename(index=printable).to_string(max_rows=60, min_rows=60) + "\n")
        click.echo("\n".join(map(printable, str(found).splitlines())))
