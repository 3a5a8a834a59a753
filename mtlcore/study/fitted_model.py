"""The ways to predict that a run and a saved model have in common."""

import warnings
from collections.abc import Hashable, Mapping
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import pandas as pd

from mtlcore.base.errors import check_share
from mtlcore.base.solving import Progress
from mtlcore.base.stages import Work
from mtlcore.data.loading import DataSource
from mtlcore.study.fills import filled_table
from mtlcore.study.predictions import Predictions, Predictor
from mtlcore.study.settings import Study
from mtlcore.validation.intervals import FewLabelsWarning


class Source(NamedTuple):
    """What a model was fitted on, and how that was read. With its `key`, it decides every file."""

    name: str
    sha256: str
    origin: Hashable = None


class FittedModel:
    """A subclass has a `predictor`, and says what its own rows are."""

    study: Study
    work: Work

    @property
    def key(self) -> Hashable:
        raise NotImplementedError

    @property
    def source(self) -> Source:
        raise NotImplementedError

    @property
    def predictor(self) -> Predictor:
        raise NotImplementedError

    def _own_rows(self, coverage: float) -> Predictions:
        raise NotImplementedError

    def reporting_to(self, progress: Progress) -> Self:
        """The same, with all that it has computed, under another's progress."""
        other = copy(self)
        other.work = replace(self.work, progress=progress)
        return other

    def predict(self, new_rows: DataSource | None = None) -> pd.DataFrame:
        """Predict every target's expected value, for the data's own rows or for new ones.

        The methods `auto` and `joint` predict a gap from its row's other targets too, and a
        measured cell from the features alone. Where there are :doc:`subjects or times </subjects>`,
        they predict each cell from all the others. Each fallback for an unseen, missing or
        implausible value gives a warning.

        Parameters
        ----------
        new_rows : DataFrame or path-like, optional
            Rows with the features' columns, and any of the targets. By default the data's own rows.

        Returns
        -------
        DataFrame with n_rows rows
            `row`, counted from 1, the identifiers, and a column for each target, in its own units.
            A target with several classes has the likeliest, and then a column `NAME=CLASS` for
            each.

        Raises
        ------
        DataError
            If the new rows cannot be read or lack a column, or the method does not suit the data.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"dose": range(30), "effect": range(0, 60, 2)})
        >>> run = mtlcore.run_study({"method": "ridge"}, table)
        >>> run.predict(pd.DataFrame({"dose": [3, 10.5]})).round()
           row  effect
        0    1     6.0
        1    2    21.0
        """
        return self.warned(self.predictions(new_rows)).table

    def fill(self, new_rows: DataSource | None = None) -> pd.DataFrame:
        """Fill the gaps in the targets, and leave the measured values as they are.

        A fill is the expected value, made into one that the column can have: a code, or a whole
        number that is rounded so that the column's total is kept. A cell that does not apply stays
        NaN. To analyse the completed table, use `StudyRun.imputations` instead.

        Parameters
        ----------
        new_rows : DataFrame or path-like, optional
            Rows with the features' columns, and any of the targets. By default the data's own rows.

        Returns
        -------
        DataFrame with n_rows rows
            The columns of `predict`, with the rows' own labels where they have them.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"dose": range(30), "effect": [0, None, *range(4, 60, 2)]})
        >>> mtlcore.run_study({}, table).fill()["effect"][:3].round().tolist()
        [0.0, 2.0, 4.0]
        """
        predictions = self.warned(self.predictions(new_rows))
        return filled_table(self.predictor, predictions)

    def predict_interval(
        self, new_rows: DataSource | None = None, coverage: float | None = None
    ) -> pd.DataFrame:
        """Give intervals around the predictions, sized by held-out errors.

        The coverage holds on average over rows like the labelled ones, and not for each row.

        Parameters
        ----------
        new_rows : DataFrame or path-like, optional
            Rows with the features' columns, and any of the targets. By default the data's own rows.
        coverage : float, optional
            The share of true values that the intervals should hold. By default it is the study's,
            which is 0.9 unless set.

        Returns
        -------
        DataFrame with n_rows rows
            `row`, the identifiers, and `NAME_lower` and `NAME_upper` for each target, or each
            class of a target with several. An angle's interval runs clockwise, as from 340 to 20.

        Warns
        -----
        FewLabelsWarning
            If a task has too few labels for the coverage. Its ends are then NaN.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)
        >>> ends = mtlcore.run_study({"method": "fetr"}, data).predict_interval(coverage=0.8)
        >>> list(ends)
        ['row', 't1_lower', 't1_upper', 't2_lower', 't2_upper']
        >>> bool(0.7 < data.Y["t1"].between(ends["t1_lower"], ends["t1_upper"]).mean() < 0.95)
        True
        """
        predictions = self.warned(self.predictions(new_rows, coverage), of_intervals=True)
        return self.predictor.intervals(predictions)

    def predict_classes(self, new_rows: DataSource | None = None) -> pd.DataFrame:
        """Answer the yes/no targets and those with classes, in the data's own words.

        Parameters
        ----------
        new_rows : DataFrame or path-like, optional
            Rows with the features' columns, and any of the targets. By default the data's own rows.

        Returns
        -------
        DataFrame with n_rows rows
            `row`, the identifiers, and for each such target its answer and a column `NAME=CLASS`
            with each class's predicted probability. The answer is the row's own where it has one,
            which `NAME_source` then marks, and otherwise the likeliest.

        Examples
        --------
        >>> import pandas as pd
        >>> import mtlcore
        >>> table = pd.DataFrame({"dose": range(40), "cured": ["No"] * 20 + ["Yes"] * 20})
        >>> answers = mtlcore.run_study({}, table).predict_classes(pd.DataFrame({"dose": [3, 35]}))
        >>> list(answers), answers["cured"].tolist()
        (['row', 'cured', 'cured=No', 'cured=Yes'], ['No', 'Yes'])
        """
        return self.predictor.classes(self.warned(self.predictions(new_rows)))

    def predictions(
        self,
        new_rows: DataSource | None = None,
        coverage: float | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Predictions:
        check_share("coverage", coverage := self.study.coverage if coverage is None else coverage)
        if new_rows is None:
            return self._own_rows(coverage)
        return self.predictor.for_new_rows(new_rows, coverage, options=options)

    def warned(self, predictions: Predictions, *, of_intervals: bool = False) -> Predictions:
        """The same predictions, after a warning for each of their notes."""
        for note in predictions.notes:
            warnings.warn(note, stacklevel=3)
        for note in self.predictor.without_intervals(predictions) if of_intervals else ():
            warnings.warn(note, FewLabelsWarning, stacklevel=3)
        return predictions
