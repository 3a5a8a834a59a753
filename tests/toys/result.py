"""A toy result: which task has the most labels."""

import pandas as pd
import plotly.graph_objects as go

from mtlcore.base.wording import Finding
from mtlcore.results.result import Figure, File, Result, Table


class LabelCounts(Result):
    title = "Labels for each task"
    needs, names = "fit", "tasks"

    def applies(self):
        return len(self.dataset.tasks) > 1

    def blocks(self):
        table = self.table()
        most = table.loc[table["label count"].idxmax()]
        yield Finding(f"{most['task']!r} has the most labels: {most['label count']}.")
        yield Table(table)
        yield Figure(go.Figure(go.Bar(y=table["label count"], name="label counts")))

    def files(self):
        return {"label_counts.csv": File.csv(self.table, "How many labels each task has.")}

    def table(self):
        counts = self.dataset.labels.counts
        return pd.DataFrame({"task": self.dataset.task_names, "label count": counts})
