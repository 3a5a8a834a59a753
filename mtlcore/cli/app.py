"""`mtlcore app`."""

from pathlib import Path
from typing import Any

import click

from mtlcore.cli.console import console
from mtlcore.cli.options import data_flags, study_flag
from mtlcore.ui.launcher import Start, launch, streamlit_arguments


@click.command()
@click.argument("file", required=False)
@study_flag
@click.option(
    "--port", type=click.IntRange(1, 65535), help="The port; by default 8501 or the next."
)
@click.option("--host", help="The address to listen on; by default 127.0.0.1.")
@click.option("--allow-host", multiple=True, help="A name that visitors may use. Repeat for more.")
@click.option("--base-path", default="", help="Serve under this path prefix.")
@click.option("--no-browser", is_flag=True, help="Do not open a browser.")
@data_flags
def app(
    file: str | None,
    study_path: Path | None,
    port: int | None,
    host: str | None,
    allow_host: tuple[str, ...],
    base_path: str,
    no_browser: bool,
    **values: Any,
) -> None:
    """Open the dashboard, on FILE if one is given.

    FILE is a data file, a data set's name, or a study file. Every visitor sees it.
    """
    start = None
    if file or study_path:
        # Here, since otherwise the server starts before the methods are imported.
        from mtlcore.cli.opening import open_file

        with console() as progress:
            run, path = open_file(file, study_path, values, progress)
        start = Start(run.asked, run.whole_dataset, path.read_bytes() if path else None)
    arguments = streamlit_arguments(
        host=host, allowed_hosts=allow_host, port=port, base_path=base_path, browser=not no_browser
    )
    launch(arguments, start)
