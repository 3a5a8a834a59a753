"""The Gaussian and Matérn kernels, and the likelihood by which a Gaussian process chooses one.

scikit-learn's checks cost more than these do on small tasks, and its likelihood builds an
n × n × d gradient at every step.
"""

import numpy as np
from scipy.linalg import cholesky

from mtlcore.base.arrays import Floats, inverse_from


def gaussian_kernel(A: Floats, B: Floats, gamma: float = 0.5) -> Floats:
    """exp(−γ‖a − b‖²) between every two rows."""
    exponent = A @ (2 * gamma * B.T)
    exponent -= gamma * np.einsum("ij,ij->i", A, A)[:, None]
    exponent -= gamma * np.einsum("ij,ij->i", B, B)
    return np.exp(np.clip(exponent, -100, 0, out=exponent), out=exponent)


def matern_kernel(A: Floats, B: Floats) -> Floats:
    """(1 + r + r² / 3) exp(−r) between every two rows, where r = √5 ‖a − b‖."""
    return _matern_and_slope(A, B)[0]


def _matern_and_slope(A: Floats, B: Floats) -> tuple[Floats, Floats]:
    """The Matérn kernel, and −2 times its slope in the squared distances."""
    squares = A @ (-2 * B.T)
    squares += np.einsum("ij,ij->i", A, A)[:, None]
    squares += np.einsum("ij,ij->i", B, B)
    # Far beyond this the kernel is denormal, which is very slow.
    np.clip(squares, 0, 2000, out=squares)
    r = np.sqrt(5 * squares)
    decay = np.exp(-r)
    first = (1 + r) * decay
    return first + 5 / 3 * squares * decay, 5 / 3 * first


def evidence(covariance: Floats, y: Floats) -> tuple[float, Floats]:
    """−log p(y) without its constant, and its slope in the covariance K.

    With a = K⁻¹y, that slope is (K⁻¹ − aaᵀ) / 2.
    """
    factor = cholesky(covariance, lower=True, check_finite=False)
    inverse = inverse_from(factor)
    a = inverse @ y
    return y @ a / 2 + np.log(np.diag(factor)).sum(), (inverse - np.outer(a, a)) / 2


def slopes_in_lengths(U: Floats, M: Floats) -> Floats:
    """A value's slopes in the logs of the length scales that the rows U were divided by.

    M is −2 times its slope in their squared distances.
    """
    return 2 * (M.sum(axis=1) @ U**2 - np.einsum("ij,ij->j", U, M @ U))


def matern_evidence(
    U: Floats,
    y: Floats,
    amplitude: float,
    noise: float,
    linear: float = 0.0,
    products: Floats | None = None,
) -> tuple[float, Floats, Floats]:
    """−log p(y) under amplitude · k + noise, and its slopes in the logs of the parameters.

    k is the Matérn kernel of U, plus linear · products + 1 if there are `products`. The slopes are
    those of U's length scales, and then those of linear, amplitude and noise.
    """
    K, slopes = _matern_and_slope(U, U)
    if products is not None:
        K += linear * products + 1
    value, G = evidence(amplitude * K + noise * np.eye(len(K)), y)
    by_linear = 0 if products is None else amplitude * linear * np.vdot(G, products)
    by_rest = np.array([by_linear, amplitude * np.vdot(G, K), noise * np.trace(G)])
    return value, slopes_in_lengths(U, amplitude * G * slopes), by_rest
