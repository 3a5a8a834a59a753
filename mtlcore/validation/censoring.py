"""Giving censored labels a value beyond their limit, so that any method can learn from them."""

from itertools import islice

import numpy as np

from mtlcore.base.arrays import Floats, Indices, Mask, row_chunks, sample_rows
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.latent import Basis, Latent, Parameters, chain

_MOST_ROWS, _MOST_OTHER_TARGETS = 3000, 20
_SWEEPS, _AVERAGED, _LAST_SWEEPS = 120, 60, 15


def draw_censored(
    X: Floats,
    groups: Indices,
    labels: Labels,
    columns: Indices,
    ranges: Floats,
    is_training: Mask,
    rng: np.random.Generator,
) -> Labels:
    """Each censored label becomes a draw from its range, given its row's features and labels.

    It is a Tobit model of all targets together, fitted to the training labels by stochastic EM.
    A training label's draw sees no other kind of label. `columns` has each label's target, and
    `ranges` (2, labels) its range, or NaN.
    """
    is_censored = ~np.isnan(ranges[0])
    if not (is_censored.any() and is_training.any()):
        return labels
    censored = np.unique(columns[is_censored])
    others = np.setdiff1d(np.unique(columns), censored)[:_MOST_OTHER_TARGETS]
    kept = np.union1d(censored, others)
    is_kept, places = np.isin(columns, kept), kept.searchsorted(columns)

    def tables(rows: Indices, cells: Mask) -> Floats:
        """(3, rows, targets): the values of these cells, and the two ends of their ranges."""
        cells = cells & is_kept & np.isin(labels.rows, rows)
        found = np.full((3, len(rows), len(kept)), np.nan)
        own = rows.searchsorted(labels.rows[cells]), places[cells]
        found[:, *own] = np.vstack([labels.values[cells], ranges[:, cells]])
        return found

    rows = np.unique(labels.rows[is_training & is_kept])
    if len(rows := rows[sample_rows(len(rows), _MOST_ROWS)]) < 2:
        return labels
    training, basis = tables(rows, is_training), Basis.of(X[rows])
    scaling, n_groups = Scaling.of_tasks(Labels.from_dense(training[0])), int(groups.max()) + 1
    latent = Latent(*scaling.apply(training))
    sweeps = chain(basis(X[rows]), basis.blocks, groups[rows], n_groups, latent, rng)
    last = zip(*islice(sweeps, _SWEEPS - _AVERAGED, _SWEEPS), strict=True)
    fitted = Parameters(*(np.mean(each, axis=0) for each in last))

    values = labels.values.copy()
    for wanted, visible in ((is_training, is_training), (~is_training, is_kept)):
        cells = np.flatnonzero(is_censored & wanted)
        rows = np.unique(labels.rows[cells])
        latent, means = (
            Latent(*scaling.apply(tables(rows, visible))),
            np.empty((len(rows), len(kept))),
        )
        for chunk in row_chunks(len(rows), X.shape[1] + len(basis.blocks)):
            means[chunk] = fitted.means(basis(X[rows[chunk]]), groups[rows[chunk]])
        for _ in range(_LAST_SWEEPS):
            latent.redraw(means, fitted.precision, rng)
        drawn = scaling.invert(latent.values)
        values[cells] = drawn[rows.searchsorted(labels.rows[cells]), places[cells]]
    return labels.with_values(values)
