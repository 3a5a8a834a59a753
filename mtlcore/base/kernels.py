"""The Gaussian and Matérn kernels. scikit-learn's checks cost more than these on small tasks."""

import numpy as np

from mtlcore.base.arrays import Floats


def gaussian_kernel(A: Floats, B: Floats, gamma: float = 0.5) -> Floats:
    """exp(−γ‖a − b‖²) between every two rows."""
    exponent = A @ (2 * gamma * B.T)
    exponent -= gamma * np.einsum("ij,ij->i", A, A)[:, None]
    exponent -= gamma * np.einsum("ij,ij->i", B, B)
    return np.exp(np.clip(exponent, -100, 0, out=exponent), out=exponent)


def matern_kernel(A: Floats, B: Floats) -> Floats:
    """(1 + r + r² / 3) exp(−r) between every two rows, where r = √5 ‖a − b‖."""
    return matern_and_slope(A, B)[0]


def matern_and_slope(A: Floats, B: Floats) -> tuple[Floats, Floats]:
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
