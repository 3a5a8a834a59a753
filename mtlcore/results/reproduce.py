"""The study file and the script that write an export again."""

from pprint import pformat

from mtlcore.io.table import ReadOptions
from mtlcore.results.result import File, Result
from mtlcore.study.settings import study_to_dict, study_to_json

# Users' text enters only through `pformat` and `repr`, which write it as string literals.
_SCRIPT = '''"""Repeat an mtlcore run. Name its files unless they are in this folder."""

import argparse
import sys
from pathlib import Path

import mtlcore

STUDY = {study}
NEW_ROWS = {new_rows!r}
NEW_ROWS_OPTIONS = {options}


def find(name, remedy):
    here = Path(__file__).resolve().parent
    for folder in (Path(), here, here.parent):
        if (folder / name).is_file():
            return folder / name
    sys.exit(f"Error: {{name!r}} is missing. Give its path {{remedy}}.")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", nargs="?", help="the data file")
parser.add_argument("--predict", help="a file of new rows to predict")
parser.add_argument("--out", default="reproduced", help="the folder to write")
parser.add_argument("--overwrite", action="store_true", help="replace an earlier run's files")
arguments = parser.parse_args()

data_file = STUDY["data"]["origin"]["file"]
data = arguments.data or (data_file and find(data_file, "as the first argument"))
new_rows = arguments.predict or (NEW_ROWS and find(NEW_ROWS, "after --predict"))
try:
    run = mtlcore.run_study(STUDY, data)
    paths = mtlcore.export_results(
        run,
        arguments.out,
        new_rows=new_rows,
        new_rows_options=NEW_ROWS_OPTIONS,
        overwrite=arguments.overwrite,
    )
except mtlcore.DataError as error:
    sys.exit(f"Error: {{error}}")
sys.stdout.reconfigure(errors="backslashreplace")
print(*paths, sep="\\n")
'''


class Reproduction(Result):
    names = "nobody"

    def files(self) -> dict[str, File]:
        study, options = self.run.exported_study(), self.export.options
        script = _SCRIPT.format(
            study=pformat(study_to_dict(study), width=92, compact=True, sort_dicts=False),
            new_rows=self.export.new_rows,
            options=options and ReadOptions(**options).given(),
        )
        return {
            "reproduce.py": File(script.encode, "A Python script that writes these files again."),
            "study.json": File(
                study_to_json(study).encode,
                "Every setting. Open it on the Data page, or with `mtlcore fit`.",
            ),
        }
