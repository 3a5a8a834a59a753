"""A comparison of methods as files, and as a table for people."""

import numpy as np
import pandas as pd

from mtlcore.base.wording import significant
from mtlcore.io.folder import Files
from mtlcore.models.methods import METHODS
from mtlcore.results.tables import to_csv
from mtlcore.study.comparison import Comparison
from mtlcore.validation.gains import Interval

# These are always written, so a folder can be checked for them before the long work.
COMPARISON_FILES = ("summary.csv", "table.csv", "gains.csv", "all_scores.csv", "verdict.txt")


def comparison_files(comparison: Comparison) -> Files:
    return {
        "summary.csv": lambda: to_csv(comparison.summary().reset_index()),
        "table.csv": lambda: to_csv(comparison.table().reset_index()),
        "gains.csv": lambda: to_csv(comparison.gains()),
        "all_scores.csv": lambda: to_csv(comparison.scores()),
        "verdict.txt": lambda: f"{comparison}\n".encode(),
    }


def readable_summary(comparison: Comparison) -> pd.DataFrame:
    """A comparison's summary as text, a row a method, with a blank where there is no figure."""
    summary, unit = comparison.summary(), comparison.results.scoring.unit

    def gains(mean: str, margin: str) -> list[str]:
        intervals = map(Interval, summary[mean], summary[margin])
        return ["" if np.isnan(each.mean) else str(each) for each in intervals]

    titles = [METHODS[name].title for name in summary.index]
    columns = {
        f"Gain over ridge ({unit})": gains("gain_over_ridge", "margin"),
        f"Gain from sharing ({unit})": gains("gain_from_sharing", "sharing_margin"),
        "Its form without sharing": [name and METHODS[name].title for name in summary["unshared"]],
        "Seconds a split": [significant(each, 2) for each in summary["seconds"]],
    }
    return pd.DataFrame(columns, pd.Index(titles, name="Method"))
