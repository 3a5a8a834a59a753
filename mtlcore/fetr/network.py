"""FETR on the last layer of a neural network."""

import itertools
import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.sparse import csr_array

from mtlcore.base.arrays import Floats
from mtlcore.base.errors import Auto, check_count, check_number
from mtlcore.base.estimator import MultiTaskRegressor
from mtlcore.base.labels import Labels, Scaling
from mtlcore.base.parts import Linear, Network, Standardised
from mtlcore.base.solving import Callback, Monitor
from mtlcore.fetr.estimator import LearnsCovariances, resolve_bounds
from mtlcore.fetr.objective import Precision, State, joint_precisions


class Perceptron:
    """All parameters lie in one vector, so that Adam is a few array operations a step."""

    def __init__(
        self, sizes: list[int], rng: np.random.Generator, dtype: DTypeLike = np.float32
    ) -> None:
        self._shapes = list(itertools.pairwise(sizes))
        self.parameters = np.zeros(sum((a + 1) * b for a, b in self._shapes), dtype)
        layers = self._layers = self.layers(self.parameters)
        for weights, _ in layers:
            weights[:] = rng.standard_normal(weights.shape) / np.sqrt(len(weights))
        # A small start keeps the last layer's covariance a matter of the data, not of the seed.
        layers[-1][0][:] *= 0.1

    def layers(self, vector: Floats) -> list[tuple[Floats, Floats]]:
        """Views of a parameter or gradient vector as each layer's (weights, biases)."""
        ends = itertools.accumulate((a + 1) * b for a, b in self._shapes)
        blocks = (
            vector[end - (a + 1) * b : end].reshape(a + 1, b)
            for (a, b), end in zip(self._shapes, ends, strict=True)
        )
        return [(block[:-1], block[-1]) for block in blocks]

    @property
    def last_weights(self) -> Floats:
        return self._layers[-1][0]

    def forward(self, X: Floats) -> list[Floats]:
        """The input of every layer, and then the output."""
        activations, layers = [X], self._layers
        for depth, (weights, biases) in enumerate(layers, start=1):
            output = activations[-1] @ weights
            output += biases
            activations.append(np.maximum(output, 0, out=output) if depth < len(layers) else output)
        return activations

    def gradient(self, activations: list[Floats], by_output: Floats, decay: float) -> Floats:
        """Backpropagate ∂loss/∂output, and add that of decay × ‖hidden weights‖²."""
        gradient, delta = np.empty_like(self.parameters), by_output
        layers, slopes = self._layers, self.layers(gradient)
        for depth in reversed(range(len(layers))):
            (weights, _), (by_weights, by_biases) = layers[depth], slopes[depth]
            np.matmul(activations[depth].T, delta, out=by_weights)
            delta.sum(axis=0, out=by_biases)
            if depth < len(layers) - 1:
                by_weights += 2 * decay * weights
            if depth:
                delta = delta @ weights.T
                delta *= activations[depth] > 0
        return gradient


class Adam:
    def __init__(self, parameters: Floats) -> None:
        self._parameters, self._steps = parameters, 0
        self._mean, self._square = np.zeros_like(parameters), np.zeros_like(parameters)

    def step(self, gradient: Floats, rate: float) -> None:
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += 0.01 * (gradient * gradient - self._square)
        unbiased = rate * (1 - 0.99**self._steps) ** 0.5 / (1 - 0.9**self._steps)
        self._parameters -= float(unbiased) * self._mean / (np.sqrt(self._square) + 1e-8)
        if self._steps % 20 == 0:
            # A dead unit's numbers decay until they are denormal, which is very slow.
            for values, least in (
                (self._parameters, 1e-10),
                (self._mean, 1e-16),
                (self._square, 1e-30),
            ):
                values *= np.abs(values) > least


_BATCH_ROWS = 128
_MOST_AUTO_EPOCHS = 150
_MOST_AUTO_STEPS = 20_000


class FETRNetwork(LearnsCovariances, MultiTaskRegressor):
    """One ReLU network for all tasks, with FETR's penalty on its last layer W.

    On z-scored data, Adam minimises `FETR`'s objective with X replaced by the last hidden layer,
    and with η on every layer's weights. Both Σ are updated exactly between epochs.

    Parameters
    ----------
    hidden : tuple of int, default=(256, 100)
        The sizes of the hidden layers. Below, n_units is the last.
    eta : float, default=0.1
        The penalty η on the squares of all weights.
    rho : float, default=0.003
        The weight ρ of the covariances; 0 gives a plain shared network.
    lower, upper : float or "auto", default="auto"
        The bounds l and u on the eigenvalues of Σ1 and Σ2. With both "auto", l is √max(n_units,
        n_tasks) / 2, and u is 30 l.
    epochs : int or "auto", default="auto"
        Passes over the labelled rows. "auto" is 150, or fewer beyond 17,000 rows.
    learning_rate : float, default=0.003
        Adam's first rate, which falls to zero along a cosine.
    shared_scale : bool, default=False
        For tasks that measure one quantity, so that they share one mean and scale.
    random_state : int or None, default=0
        The seed of the starting weights and the batches.

    Attributes
    ----------
    weights_, feature_covariance_, feature_precision_ : ndarray
        W, the inverse of Σ1, and Σ1.
    task_covariance_, task_precision_, task_similarity_ : ndarray of shape (n_tasks, n_tasks)
        The inverse of Σ2, Σ2, and the cosines between the tasks' weights.
    eta_, rho_, lower_, upper_ : float
        The values that were used.
    history_ : DataFrame with `n_iter_` + 1 rows
        The start and each epoch: the z-scores' mean squared error as `loss`, the share that is
        `done`, and `seconds`.
    n_iter_ : int
        The number of epochs.
    state_ : object
        The solver's own record, from which the matrices are read.
    n_features_in_, n_tasks_ : int
        The numbers of features and of tasks in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The features' names, if X was a DataFrame with text for names.

    See Also
    --------
    FETR : The linear model.

    Examples
    --------
    >>> import mtlcore
    >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=1, n_features=3, link="nonlinear")
    >>> X, Y = data.X, data.Y
    >>> network = mtlcore.FETRNetwork(hidden=(32, 16)).fit(X[:500], Y[:500])
    >>> linear = mtlcore.FETR().fit(X[:500], Y[:500])
    >>> network.score(X[500:], Y[500:]) > linear.score(X[500:], Y[500:])
    True
    >>> network.weights_.shape
    (16, 4)
    """

    def __init__(
        self,
        hidden: tuple[int, ...] = (256, 100),
        eta: float = 0.1,
        rho: float = 0.003,
        lower: Auto = "auto",
        upper: Auto = "auto",
        *,
        epochs: int | str = "auto",
        learning_rate: float = 3e-3,
        shared_scale: bool = False,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.eta = eta
        self.rho = rho
        self.lower = lower
        self.upper = upper
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.shared_scale = shared_scale
        self.random_state = random_state

    def fit(self, X: ArrayLike, Y: Any, *, callback: Callback | None = None) -> Self:
        """Train the network and both covariances.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
            Numeric features, with no gaps.
        Y : array-like of shape (n_rows, n_tasks) or (n_rows,), or `Labels`
            The targets, with NaN where there is no label.
        callback : callable, optional
            Called at the start and after each epoch, as in `FETR.fit`.

        Returns
        -------
        self
            The fitted estimator.

        Raises
        ------
        DataError
            If a parameter is out of range, X and Y differ in rows, or Y has no label.

        Examples
        --------
        >>> import mtlcore
        >>> data, _ = mtlcore.make_tasks(n_tasks=4, n_clusters=2, n_features=6, n_rows=100)
        >>> loss = mtlcore.FETRNetwork(epochs=20).fit(data.X, data.Y).history_["loss"]
        >>> len(loss), bool(loss[20] < loss[0])
        (21, True)
        """
        features, labels = self._validate_training(X, Y)
        self._set_parameters(labels.n_tasks)
        features, labels = features[labels.labelled_rows], labels.on_rows(labels.labelled_rows)
        scaling = Scaling.of_columns(features)
        targets = (Scaling.of_pooled_tasks if self.shared_scale else Scaling.of_tasks)(labels)
        monitor = Monitor(callback)
        Z = scaling.apply(features).astype(np.float32)
        self._train(Z, targets.apply_to_labels(labels), monitor)
        layers = [Linear(*layer) for layer in self._network.layers(self._network.parameters)]
        self._part = Standardised(scaling, Network(layers), targets)
        self.history_ = monitor.report("max_iter").history
        self.n_iter_ = len(self.history_) - 1
        return self

    def _train(self, X: Floats, labels: Labels, monitor: Monitor) -> None:
        rng = np.random.default_rng(self.random_state)
        network = self._network = Perceptron([X.shape[1], *self.hidden, labels.n_tasks], rng)
        adam, n_batches = Adam(network.parameters), math.ceil(len(X) / _BATCH_ROWS)
        most_epochs = max(min(_MOST_AUTO_EPOCHS, _MOST_AUTO_STEPS // n_batches), 2)
        n_epochs = most_epochs if self.epochs == "auto" else int(self.epochs)
        # Positions from 1, since a label of 0 would be taken for a gap.
        cell_numbers = csr_array(
            (np.arange(len(labels)) + 1, (labels.rows, labels.tasks)), labels.shape
        )
        values = np.append(0, labels.values).astype(np.float32)

        start = float(np.clip(1, self.lower_, self.upper_))
        W = network.last_weights.astype(float)
        self.state_ = State(W, *(Precision.isotropic(size, start) for size in W.shape))
        monitor.record(self.state_.matrices, loss=float(np.mean(labels.values**2)), done=0)
        for epoch in range(n_epochs):
            squared_error = 0.0
            for batch, rows in enumerate(np.array_split(rng.permutation(len(X)), n_batches)):
                cells, activations = cell_numbers[rows].toarray(), network.forward(X[rows])
                residuals = (activations[-1] - values[cells]) * (cells > 0)
                squared_error += float(np.vdot(residuals, residuals))
                done = (epoch + batch / n_batches) / n_epochs
                rate = self.learning_rate * (1 + math.cos(math.pi * done)) / 2
                adam.step(self._gradient(activations, residuals, len(X)), rate)
            W = network.last_weights.astype(float)
            self.state_ = State(W, *self._precisions(W))
            monitor.record(
                self.state_.matrices, loss=squared_error / len(labels), done=(epoch + 1) / n_epochs
            )

    def _gradient(self, activations: list[Floats], residuals: Floats, n_rows: int) -> Floats:
        """One batch's estimate of the objective's gradient, over the number of rows."""
        network, W = self._network, self._network.last_weights
        gradient = network.gradient(activations, 2 / len(residuals) * residuals, self.eta / n_rows)
        penalty = self.eta * W + (self.rho * self.state_.couple(W) if self.rho else 0)
        network.layers(gradient)[-1][0][:] += 2 / n_rows * penalty
        return gradient

    def _precisions(self, W: Floats) -> tuple[Precision, Precision]:
        return joint_precisions(W, self.lower_, self.upper_)

    def _set_parameters(self, n_tasks: int) -> None:
        check_count("hidden", min(self.hidden, default=0))
        check_number("eta", self.eta)
        check_number("rho", self.rho)
        check_number("lower", self.lower, positive=True, auto=True)
        check_number("upper", self.upper, positive=True, auto=True)
        check_number("learning_rate", self.learning_rate, positive=True)
        if self.epochs != "auto":
            check_count("epochs", self.epochs)
        self.eta_, self.rho_ = self.eta, self.rho
        default_lower = math.sqrt(max(self.hidden[-1], n_tasks)) / 2
        self.lower_, self.upper_ = resolve_bounds(self.lower, self.upper, default_lower)
