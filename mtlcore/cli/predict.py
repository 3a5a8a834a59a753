"""`mtlcore predict`."""

from pathlib import Path
from typing import Any

import click

from mtlcore.cli.console import console, printable
from mtlcore.cli.options import folder_flags, given_read_options, read_flags
from mtlcore.io.folder import OutputFolder, sha256_of
from mtlcore.results.predictions import PREDICTION_FILES, prediction_files
from mtlcore.study.model_file import load_model


@click.command()
@click.argument("model_path", metavar="MODEL", type=click.Path(path_type=Path))
@click.argument("file", type=click.Path(path_type=Path))
@folder_flags("predicted")
@click.option(
    "--coverage",
    type=float,
    help="The share of true values that the intervals should hold. Default: as in the model.",
)
@read_flags
def predict(
    model_path: Path, file: Path, out: Path, overwrite: bool, coverage: float | None, **values: Any
) -> None:
    """Predict the rows of FILE with a saved MODEL, and write it completed, with intervals.

    MODEL is the model.mtl of an export. Columns are matched by name. If the model is auto or
    joint, any targets that FILE has help to predict its others.
    """
    with console() as progress:
        folder = OutputFolder(out, "predict", {sha256_of(file), sha256_of(model_path)}, overwrite)
        folder.check(PREDICTION_FILES)
        model = load_model(model_path, progress=progress)
        predictions = model.predictions(file, coverage, given_read_options(values))
        model.warned(predictions, of_intervals=True)
        paths = folder.write(prediction_files(model, predictions))
    click.echo(printable(f"{model.describe()} {model.describe(predictions)}"))
    click.echo(f"Wrote {', '.join(path.name for path in paths)} to {printable(out)}")
