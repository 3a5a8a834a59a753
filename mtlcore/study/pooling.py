"""Rubin's rules, which combine the analyses of several completed tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import t as student_t

from mtlcore.base.errors import DataError, check_share


def pool(results: Iterable[Any], coverage: float = 0.95) -> pd.DataFrame:
    """Combine one analysis of each imputed table, by Rubin's rules.

    An estimate is the mean of the m estimates. Its variance is their mean variance, plus 1 + 1/m
    times the variance between them [1]_. The degrees of freedom are those of [2]_.

    Parameters
    ----------
    results : iterable of statsmodels results
        The same model, fitted on each table of `StudyRun.imputations`. Any object with `params`
        and `bse` will do. Its `df_resid` is used if it has one.
    coverage : float, default=0.95
        The coverage of the confidence intervals.

    Returns
    -------
    DataFrame with a row for each term
        The `estimate`, its `std_error`, the `lower` and `upper` ends of its interval, the two-sided
        `p_value` and the degrees of freedom `df`. `missing_information` is the share of the
        estimate's variance that is due to the blanks.

    Raises
    ------
    DataError
        If there are under two results, they are not fitted models, or their terms differ.

    See Also
    --------
    run_study : Its result has `imputations`, which gives the tables.

    References
    ----------
    .. [1] D. B. Rubin, "Multiple Imputation for Nonresponse in Surveys", Wiley, 1987.
    .. [2] J. Barnard and D. B. Rubin, "Small-sample degrees of freedom with multiple imputation",
       Biometrika 86(4), 1999.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import statsmodels.formula.api as smf
    >>> import mtlcore
    >>> rng = np.random.default_rng(0)
    >>> table = pd.DataFrame({"dose": rng.normal(size=200)})
    >>> table["effect"] = (2 * table["dose"] + rng.normal(size=200)).mask(rng.random(200) < 0.3)
    >>> tables = mtlcore.run_study({}, table).imputations(20)
    >>> slope = mtlcore.pool(smf.ols("effect ~ dose", each).fit() for each in tables).loc["dose"]
    >>> bool(slope["lower"] < 2 < slope["upper"])
    True
    """
    check_share("coverage", coverage)
    fits = list(results) if isinstance(results, Iterable) else [results]
    if not all(hasattr(each, "params") and hasattr(each, "bse") for each in fits):
        raise DataError(
            "pool takes fitted models, which have `params` and `bse`. Fit your model on each "
            "table first, as in [smf.ols(formula, table).fit() for table in tables]."
        )
    if (m := len(fits)) < 2:
        raise DataError("pool needs the results of two tables or more. Use run.imputations(20).")
    estimates, errors = ([_by_term(getattr(f, name)) for f in fits] for name in ("params", "bse"))
    terms = estimates[0].index
    if not all(each.index.equals(terms) for each in estimates):
        raise DataError(
            "The results do not all have the same terms. Fit the same model on each table, and "
            "merge any category that is so rare that some tables lack it."
        )
    between = (1 + 1 / m) * np.var(estimates, axis=0, ddof=1)
    total = np.mean(np.square(errors), axis=0) + between
    share = np.divide(between, total, out=np.zeros(len(terms)), where=total > 0)
    # 1 / df is the sum of a part from the imputations and one from the rows.
    inverse = share**2 / (m - 1)
    n = np.mean([getattr(each, "df_resid", np.inf) for each in fits])
    if 0 < n < np.inf:
        inverse += (n + 3) / ((n + 1) * n * np.maximum(1 - share, 1e-12))
    df = np.divide(1, inverse, out=np.full(len(terms), np.inf), where=inverse > 0)
    estimate, error = np.mean(estimates, axis=0), np.sqrt(total)
    half = student_t.ppf((1 + coverage) / 2, df) * error
    statistic = np.divide(np.abs(estimate), error, out=np.full(len(terms), np.nan), where=error > 0)
    columns = {
        "estimate": estimate, "std_error": error, "lower": estimate - half,
        "upper": estimate + half, "p_value": 2 * student_t.sf(statistic, df), "df": df,
        "missing_information": share,
    }  # fmt: skip
    return pd.DataFrame(columns, terms)


def _by_term(values: Any) -> pd.Series:
    """A multinomial model has a table of them, with a column for each outcome."""
    return pd.DataFrame(values).stack() if np.ndim(values) == 2 else pd.Series(values)
