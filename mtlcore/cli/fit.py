"""`mtlcore fit`."""

import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import click

from mtlcore.cli.console import console, printable
from mtlcore.cli.opening import open_file
from mtlcore.cli.options import data_flags, folder_flags, given, setting_flags, study_flag
from mtlcore.results.export import export_results
from mtlcore.results.tables import readable_scores
from mtlcore.study.findings import describe_blends, describe_settings
from mtlcore.study.model_file import HOLDS_DATA
from mtlcore.study.relations import pairs, why_no_pairs
from mtlcore.study.run import StudyRun
from mtlcore.study.settings import CONTROLS, FSIC_FIELDS
from mtlcore.study.sweeps import controls_for

_MOST_TASKS = 30


@click.command()
@click.argument("file", required=False)
@study_flag
@click.option("--predict", type=click.Path(path_type=Path), help="A file of new rows to predict.")
@folder_flags("results")
@data_flags
@setting_flags(each for each in CONTROLS.values() if not each.path.startswith("data."))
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
    with console() as progress:
        if values["method"] and not values["source"]:
            values["source"] = "fetr" if values["method"] == "fetr" else "fsic_after"
        run = open_file(file, study_path, values, progress).run
        fields = {CONTROLS[key].section for key in CONTROLS.keys() & given(values)}
        if not run.asked.method and fields.intersection(FSIC_FIELDS):
            run = run.with_settings(method="fsic")
        run = run.at(given(values))
        _warn_of_overruled(run, given(values))
        paths = export_results(run, out, new_rows=predict, overwrite=overwrite)
        dataset, scores = run.dataset, readable_scores(run)
        lines = [
            f"{dataset.name}: {dataset.summary}.",
            *dataset.notes,
            describe_settings(
                run.exported, run.procedure.tuned, by_task=len(dataset.tasks) <= _MOST_TASKS
            ),
            *describe_blends(run.exported)[:_MOST_TASKS],
            *map(str, run.verdicts() + run.cautions()),
            f"{run.for_pairs.stability().describe()}",
        ]
        if not why_no_pairs(dataset):
            lines.append(pairs(run.work, run.on_all_labels()).describe_strongest())
            lines += map(str, (run.redundancy().describe(), run.priorities().describe()))
    click.echo("\n".join(map(printable, dict.fromkeys(lines))))
    for question, table in scores.items() if len(dataset.labels) else ():
        safe = table.map(lambda cell: printable(cell) if isinstance(cell, str) else cell)
        shown = safe.to_string(
            index=False, na_rep="", float_format="{:.4g}".format, max_rows=_MOST_TASKS
        )
        click.echo(f"\n{question}:\n{shown}")
    click.echo(f"\nmodel.mtl predicts new rows, with `mtlcore predict`. {HOLDS_DATA}")
    click.echo(f"Wrote {', '.join(path.name for path in paths)} to {printable(out)}")


def _warn_of_overruled(run: StudyRun, keys: Collection[str]) -> None:
    controls = controls_for("fsic") + controls_for("fetr")
    if run.study.tuned and (overruled := [each.symbol for each in controls if each.key in keys]):
        warnings.warn(
            f"Tuning overrules what was given for {', '.join(overruled)}. Add --no-tune to use it.",
            stacklevel=1,
        )
