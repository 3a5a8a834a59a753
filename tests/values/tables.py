"""Small tables for the tests of values, and ways to look at what a run makes of them."""

import io

import numpy as np
import pandas as pd

from mtlcore import load_dataset, run_study
from mtlcore.results.fills import complete
from tests.inputs import INPUTS


def run_on(table, targets, method="", **roles):
    source = INPUTS / f"{table}.csv" if isinstance(table, str) else table
    return run_study({"method": method}, load_dataset(source, targets=targets, **roles))


def completed(run, new_rows=None, **options):
    content = complete(run.predictor, run.predictions(new_rows)).csv()
    return pd.read_csv(io.BytesIO(content), **options)


def with_column(values, **others):
    """The values as the target `y`, beside a feature that says nothing about them."""
    x = np.random.default_rng(99).normal(size=len(values))
    return pd.DataFrame({"x": x, **others, "y": values})


def blanked(table, names, share=0.3, seed=0):
    is_blank = np.random.default_rng(seed).random((len(table), len(names))) < share
    return table.assign(**table[names].mask(is_blank))


def ends(run, name, new_rows=None):
    intervals = run.predict_interval(new_rows)
    return intervals[f"{name}_lower"], intervals[f"{name}_upper"]
