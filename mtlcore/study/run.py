"""A study on its data, and the questions that users ask of it."""

import warnings
from collections.abc import Iterable

import pandas as pd

from mtlcore.base.errors import DataError, check_choice, check_share, quote_names
from mtlcore.base.wording import Finding
from mtlcore.models.methods import METHODS
from mtlcore.study import relations
from mtlcore.study.clusters import stability_of
from mtlcore.study.curved_pairs import CurvedPairs, curved_measurements, curved_predictions
from mtlcore.study.dependence import why_no_labels
from mtlcore.study.drivers import Drivers, drivers, find_tasks
from mtlcore.study.effects import Effects
from mtlcore.study.fits import Fits
from mtlcore.study.imputations import imputations
from mtlcore.study.measuring import priorities_of, redundancy_of
from mtlcore.study.verdicts import verdicts_of


class StudyRun(Fits):
    """A study on its data, from `run_study`. Nothing is computed until it is asked for.

    All predictions come from one fit of the study's method, on all labels. What is computed is kept
    for later calls, and `export_results` writes it all.

    Attributes
    ----------
    study : object
        Every setting, frozen, under the names that `run_study` takes. Its `method` is the one in
        use.
    dataset : `Dataset`
        The data, with the tasks that the study keeps.

    Examples
    --------
    >>> import mtlcore
    >>> run = mtlcore.run_study({"method": "fetr"}, "voters")
    >>> run.study.method, run.study.coverage, run.dataset.task_names
    ('fetr', 0.9, ['selfLR', 'ClinLR', 'DoleLR', 'PID'])
    """

    def verdicts(self) -> list[Finding]:
        """Say whether sharing helps the predictions that `predict` gives.

        The whole procedure, tuning included, is cross-validated beside the same method with its
        sharing turned off. Like `predict`, it uses the labels that the pages hide. The intervals
        allow for the overlap between splits [1]_.

        Returns
        -------
        list of `Finding`
            The first is the verdict. Its tone is "good" only where sharing helps, "warning" where
            it does harm, a simple rival does better or the labels are too few, and otherwise
            "neutral". With `test_scores`, the second reads the test rows. Those are about new rows.
            If the method fills gaps from a row's other targets, the next says whether that helps.
            Any others are reasons in the data to doubt the scores.

        References
        ----------
        .. [1] C. Nadeau and Y. Bengio, "Inference for the Generalization Error", Machine Learning
           52, 2003.

        Examples
        --------
        With ρ = 0, FETR shares nothing.

        >>> import mtlcore
        >>> run = mtlcore.run_study({"method": "fetr", "fetr": {"rho": 0}}, "voters")
        >>> run.verdicts()[0].tone
        'neutral'
        """
        return verdicts_of(self)

    def imputations(self, m: int = 20) -> list[pd.DataFrame]:
        """Complete the table m times, with other random draws in its blanks each time.

        One completed table makes an analysis too sure of itself, since its fills have no noise.
        Run the analysis on each of these tables instead, and combine the results with `pool`.
        The draws come from a Bayesian model of all features and targets, whatever the study's
        method is, and its parameters are drawn anew for each table. See :doc:`/filling`.

        Parameters
        ----------
        m : int, default=20
            The number of tables. Take about as many as the percentage of incomplete rows.

        Returns
        -------
        list of DataFrame
            Each has the rows and columns of `Dataset.table`, with the blanks of the features and
            of the targets drawn. So are censored cells, and cells that are no measurements. A cell
            that does not apply stays blank.

        Raises
        ------
        DataError
            If the data holds only predictions, or is too large.

        See Also
        --------
        pool : Combine the analyses of these tables.

        Examples
        --------
        >>> import mtlcore
        >>> table = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=60)[0].table
        >>> table.loc[0, "t2"] = None
        >>> tables = mtlcore.run_study({}, table).imputations(5)
        >>> len({each.loc[0, "t2"] for each in tables}), len({each.loc[1, "t2"] for each in tables})
        (5, 1)
        """
        drawn = imputations(self.work, self.dataset, m, self.study.split.seed)
        for note in drawn.notes:
            warnings.warn(note, stacklevel=2)
        return list(drawn.tables(self.dataset.table))[1:]

    def pairs(self) -> pd.DataFrame:
        """Tell how each two targets relate, on all labels.

        The parts come from the joint process, whatever the study's method. :doc:`/relations` has
        the details.

        Returns
        -------
        DataFrame with a row for each pair
            `task` and `other` are the pair, and `n` counts the rows that have both. `measured` is
            their correlation. `explained` is the part of it that the features explain, and `left`
            the part that is left within a row; the two add up to about the first. `NAME_clear` says
            whether each can be told from zero. `explained_correlation` and `left_correlation` are
            those of the two predictions and of the two errors. What the data cannot show is
            missing. With subjects, `between` and `within` split `measured` another way, each with
            its `NAME_clear` and `NAME_correlation`. For one series in time, `changes` is the
            correlation of the changes from row to row. The tests then count effective rows.

        Raises
        ------
        DataError
            If the data has one target, or holds only predictions.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, n_features=3, n_rows=150)
        >>> pair = mtlcore.run_study({}, data).pairs().iloc[0]  # Their noise is independent.
        >>> pair["task"], pair["other"], bool(pair["explained"] > 0.6 > 0.1 > pair["left"])
        ('t1', 't2', True)
        """
        return relations.pairs(self.work, self.on_all_labels()).table()

    def clusters(self) -> pd.DataFrame:
        """Cluster the tasks, and check each cluster on resampled labels.

        The clusters are a level of the tree of the fit that `predict` uses; see :doc:`/map`. The
        check is by Jaccard overlap, as in [1]_.
        Beyond 500 groups it takes the largest, and there is a warning.

        Returns
        -------
        DataFrame with n_tasks rows
            Each `task`, its `cluster`, from 1, and whether that is `reliable`. `stability` is the
            cluster's mean overlap with those found on resampled labels, and is missing for a task
            that stands alone. `name` is the cluster's.

        References
        ----------
        .. [1] C. Hennig, "Cluster-wise assessment of cluster stability", Computational Statistics &
           Data Analysis 52(1), 2007.

        Examples
        --------
        >>> import mtlcore
        >>> found = mtlcore.run_study({"method": "fetr"}, mtlcore.make_tasks()[0]).clusters()
        >>> found[found["reliable"]]["cluster"].nunique()
        3
        """
        if self.pairs_note:
            warnings.warn(self.pairs_note, stacklevel=2)
        return stability_of(self.for_pairs).table()

    def drivers(self, tasks: Iterable[str], method: str = "fsic") -> Drivers:
        """Find the columns that drive a pair or a cluster of tasks together.

        Each column of the table is shuffled in turn, to see how much R² each task loses on
        validation labels. The model is the one that the dashboard shows, fitted on the training
        labels, and not the one behind `predict`. See :doc:`/why-related`.

        Parameters
        ----------
        tasks : list of str
            The names of two or more tasks. A target with classes stands for all its classes.
        method : {"fsic", "fetr"}, default="fsic"
            "fsic" asks each task's own model, whose predictions give Φ before refinement. "fetr"
            asks FETR, at the study's settings.

        Returns
        -------
        `Drivers`
            Print it for the finding, or call its `table`. That is empty if there are no features,
            or if they do not predict the tasks.

        Raises
        ------
        DataError
            If a name is no task's, or there are fewer than two.

        Examples
        --------
        The first two tasks are made from x1 and x2, and the other two from x3 and x4.

        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=4, relatedness=1)
        >>> print(mtlcore.run_study({}, data).drivers(["t1", "t2"]))
        2 columns drive both 't1' and 't2': 'x1', 'x2'. Shuffling 'x1' lowers their held-out R² ...
        """
        check_choice("method", method, ("fsic", "fetr"))
        run, positions = self, find_tasks(self.dataset, tasks)
        if self.dataset.has_too_many_pairs:
            kept = self.study.tasks or range(len(self.dataset.tasks))
            run = self.with_settings(tasks=tuple(kept[each] for each in positions))
            positions = tuple(range(len(positions)))
        return drivers(run.fit("independent" if method == "fsic" else method), positions)

    def curved_pairs(self, of: str | None = None) -> CurvedPairs:
        """Find the pairs of tasks whose Φ is high while their correlation is low.

        One may be a U-shaped function of the other, for example. Chance, single outliers and
        sparse counts are guarded against. See :doc:`/why-related`. Beyond 500 groups it takes the
        largest, and there is a warning.

        Parameters
        ----------
        of : {"measurements", "predictions"}, optional
            What to compare: all labels, or the predictions of each task's own model as the
            dashboard fits it. By default it is the measurements, if a row can have two.

        Returns
        -------
        `CurvedPairs`
            Print it for the finding, or call its `table`.

        Raises
        ------
        DataError
            If the measurements are asked for, and no row can have two.

        Examples
        --------
        Here t2 is about the square of t1.

        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=2, n_clusters=1, link="nonlinear", noise=0.2)
        >>> print(mtlcore.run_study({}, data).curved_pairs())
        The measurements show 1 curved pair that a correlation matrix would miss. 't1' and 't2' ...
        """
        if of is None:
            of = "predictions" if why_no_labels(self.dataset) else "measurements"
        check_choice("of", of, ("measurements", "predictions"))
        if of == "measurements":
            return curved_measurements(self.work, self.on_all_labels())
        if self.pairs_note:
            warnings.warn(self.pairs_note, stacklevel=2)
        return curved_predictions(self.for_pairs.fit("independent"))

    def stop_measuring(self, level: float | None = None) -> pd.DataFrame:
        """Find the targets that the features and the other targets can stand in for.

        Parameters
        ----------
        level : float, optional
            The held-out R² that a target must reach to be left out. By default it is the study's,
            which is 0.8 unless set.

        Returns
        -------
        DataFrame with n_tasks rows
            `keep` marks each `task` of the smallest set that predicts the rest. `r2_features`,
            `r2_with_others` and `r2_from_kept` are its held-out R² from the features alone, with
            all other targets, and with that set. `n` counts the labels behind the last that it has.
            `helped_by` names the kept targets that add most to it. `scale` is "log" or "logit"
            where these R² are on that scale, and otherwise "own units".

        Raises
        ------
        DataError
            If the data has one target, or holds only predictions.

        Examples
        --------
        The features stand in for t1, but not for noise.

        >>> import numpy as np
        >>> import mtlcore
        >>> table = mtlcore.make_tasks(n_tasks=1, n_clusters=1, n_features=3, n_rows=150)[0].table
        >>> table["noise"] = np.random.default_rng(1).normal(size=150)
        >>> run = mtlcore.run_study({}, mtlcore.load_dataset(table, targets=["t1", "noise"]))
        >>> run.stop_measuring(level=0.6).set_index("task")["keep"].to_dict()
        {'t1': False, 'noise': True}
        """
        run = self if level is None else self.with_settings(level=level)
        return redundancy_of(run).table.copy()

    def measure_next(self, level: float | None = None) -> pd.DataFrame:
        """Rank the targets' blank cells by how much uncertainty measuring them would remove.

        Only the targets that `stop_measuring` keeps are ranked. The others' blanks still count
        in the uncertainty, so a cell is credited with what it tells about them.

        Parameters
        ----------
        level : float, optional
            As in `stop_measuring`. By default it is the study's, which is 0.8 unless set.

        Returns
        -------
        DataFrame with at most 10,000 rows
            The best cells, each with its `rank`, its `row` counted from 1, the identifiers and its
            `target`. `share_removed` is the share of all blanks' variance that it removes once
            those above it are measured, `share_own` the part that is its own, and `share_so_far`
            the sum.

        Raises
        ------
        DataError
            If the data has one target, or holds only predictions.

        Examples
        --------
        Row 8 lacks both targets, so measuring one tells about the other too.

        >>> import mtlcore
        >>> table = mtlcore.load_dataset("voters").table[["age", "vote", "selfLR", "PID"]][:200]
        >>> table.loc[[4, 7], "PID"] = table.loc[7, "selfLR"] = None
        >>> dataset = mtlcore.load_dataset(table, targets=["selfLR", "PID"])
        >>> mtlcore.run_study({}, dataset).measure_next()["row"].tolist()[0]
        8
        """
        run = self if level is None else self.with_settings(level=level)
        return priorities_of(run).table.copy()

    def effects(self, coverage: float | None = None) -> pd.DataFrame:
        """Tell how each group differs from the average one, under the mixed model.

        If the study's method is `auto`, `joint` or `linked`, that model is fitted beside it.

        Parameters
        ----------
        coverage : float, optional
            The coverage of the intervals. By default it is the study's, which is 0.9 unless set.

        Returns
        -------
        DataFrame with a row for each group, target and term
            `task` is the group. `term` is "intercept", or a feature that has a slope in each group.
            `n` counts the group's labels of the `target`. `lower` and `upper` are an interval
            around `estimate`.

        Raises
        ------
        DataError
            If the data has no task column, or the study's method gives no effects.

        Examples
        --------
        >>> import mtlcore
        >>> effects = mtlcore.run_study({}, "flights").effects()
        >>> list(effects), effects["task"].nunique()
        (['task', 'target', 'term', 'n', 'estimate', 'lower', 'upper'], 65)
        """
        check_share("coverage", coverage := self.study.coverage if coverage is None else coverage)
        if self.dataset.roles.task_column is None:
            raise DataError("Effects need rows in groups. Choose a task column.")
        if not METHODS[(run := self.for_effects).study.method].gives_effects:
            raise DataError(
                f"{METHODS[self.study.method].title} gives no effects. Use the method 'mixed'."
            )
        tables = [each.table() for each in Effects.of(run.exported, coverage)]
        return pd.concat(tables, ignore_index=True)

    def explanation(self) -> pd.DataFrame:
        """Give what the method found besides its predictions: the order of `curriculum`.

        Returns
        -------
        DataFrame with a row for each task
            The table that an export has as `task_order.csv`: each `place`, its `task`, the task
            that it `learns_from`, and the `risk` and `distance` that chose it.

        Raises
        ------
        DataError
            If the study's method has no such table.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=3, n_clusters=1, n_features=3, n_rows=60)
        >>> order = mtlcore.run_study({"method": "curriculum"}, data).explanation()
        >>> order["place"].tolist(), order["learns_from"][1] == order["task"][0]
        ([1, 2, 3], True)
        """
        method = METHODS[self.study.method]
        if not (explanation := method.table and self.exported.explanation):
            others = quote_names(name for name, each in METHODS.items() if each.table)
            raise DataError(f"{method.title} gives no explanation. Use the method {others}.")
        return explanation.table.copy()
