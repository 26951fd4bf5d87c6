"""Which terms of a linear model are there? Each is either absent, or has a normal prior of unit variance."""

import numpy as np
from scipy.linalg.blas import dtrsm
from scipy.linalg.lapack import dpotrf

from soilresponse.compiled import kernel
from soilresponse.records import Floats, Ints


def whitening(covariance: Floats) -> Floats:
    """The Cholesky factor L of C = L·L', from LAPACK itself: SciPy's checks take longer than the work."""
    factor, failed = dpotrf(covariance, lower=True)
    if failed:
        raise np.linalg.LinAlgError("a covariance is not positive definite")
    return factor


def whitened(factor: Floats, table: Floats) -> Floats:
    """L⁻¹·table, whose rows have independent errors of unit variance."""
    return dtrsm(1.0, factor, table.T, side=1, lower=True, trans_a=True).T


@kernel
def select(gram: Floats, terms: Ints, log_odds: Floats) -> tuple[float, Floats]:
    """The log evidence for some `terms` of a Gram matrix, and each one's probability, size and variance.

    `gram` is X'C⁻¹X for the terms and, last, the data. A term with infinite log odds is always there.
    Terms are added and dropped one at a time until the most probable set is reached. The sets that differ
    from it in one term each add to the evidence, and give that term's probability.

    Each step is a sweep (Goodnight 1979, doi:10.2307/2683825) of M = gram + I, that is M ← M - v·v'/pivot.
    Only M's diagonal and last column are kept; a row is rebuilt from the earlier v when it is needed.
    """
    count = len(terms)
    diagonal, data = np.empty(count), np.empty(count)
    for k in range(count):
        diagonal[k], data[k] = gram[terms[k], terms[k]] + 1, gram[-1, terms[k]]
    present, odds, evidence = np.zeros(count, np.bool_), np.empty(count), -gram[-1, -1] / 2
    swept, pivots = np.empty((2 * count + 1, count)), np.empty(2 * count + 1)
    for step in range(len(pivots)):
        best, most = -1, 1e-9
        for k in range(count):
            own, sign = abs(diagonal[k]), 1 - 2 * present[k]
            odds[k] = (data[k] ** 2 / own - sign * np.log(own)) / 2 + log_odds[k]
            if sign * odds[k] > most:
                best, most = k, sign * odds[k]
        if best < 0:
            break
        v, pivot, along, sign = swept[step], diagonal[best], data[best], 1 - 2 * present[best]
        evidence += most if np.isfinite(most) else (along**2 / pivot - np.log(pivot)) / 2
        for k in range(count):
            v[k] = gram[terms[best], terms[k]]
        for earlier in range(step):
            factor = swept[earlier, best] / pivots[earlier]
            for k in range(count):
                v[k] -= factor * swept[earlier, k]
        v[best], pivots[step], present[best] = pivot - sign, pivot, not present[best]
        for k in range(count):
            diagonal[k] -= v[k] ** 2 / pivot
            data[k] -= v[k] * along / pivot
        diagonal[best] = -1 / pivot
    found, neighbours = np.empty((3, count)), 1.0
    for k in range(count):
        other = np.exp(-abs(odds[k]))  # the odds of the set that differs in this term
        neighbours *= 1 + other
        found[0, k] = (1 if odds[k] > 0 else other) / (1 + other)
        found[1, k] = data[k] / (1 if present[k] else diagonal[k])
        found[2, k] = -diagonal[k] if present[k] else 1 / diagonal[k]
    return evidence + np.log(neighbours), found


def probabilities(log_weights: Floats) -> Floats:
    """Weights that add up to 1."""
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def log_chance_of_none(log_odds: Floats) -> float:
    """The prior's normalising constant, which `select` leaves out of the evidence."""
    return -float(np.logaddexp(0, log_odds[np.isfinite(log_odds)]).sum())


@kernel
def select_each(gram: Floats, sets: Ints, log_odds: Floats) -> tuple[Floats, Floats]:
    """`select` for each row of terms in `sets`."""
    evidence, found = np.empty(len(sets)), np.empty((len(sets), 3, sets.shape[1]))
    for n, terms in enumerate(sets):
        evidence[n], own = select(gram, terms, log_odds)
        for row in range(3):
            for k in range(len(terms)):
                found[n, row, k] = own[row, k]
    return evidence, found
