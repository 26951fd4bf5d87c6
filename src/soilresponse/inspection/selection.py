"""Which terms of a linear model are there? Each is either absent, or has a normal prior of unit variance."""

import numpy as np

from soilresponse.compiled import kernel
from soilresponse.records import Floats, Ints


@kernel
def _sweep(moments: Floats, k: int, sign: float) -> None:
    """Take term k into the regression (sign 1) or out of it (-1): Goodnight (1979), doi:10.2307/2683825."""
    pivot, row = moments[k, k], moments[k].copy()
    for i in range(len(row)):
        factor = row[i] / pivot
        for j in range(len(row)):
            moments[i, j] -= factor * row[j]
    for i in range(len(row)):
        moments[i, k] = moments[k, i] = sign * row[i] / pivot
    moments[k, k] = -1 / pivot


@kernel
def select(gram: Floats, terms: Ints, log_odds: Floats) -> tuple[float, Floats]:
    """The log evidence for some `terms` of a Gram matrix, and each one's probability, size and variance.

    `gram` is X'C⁻¹X for the terms and, last, the data. A term with infinite log odds is always there.
    Terms are added and dropped one at a time until the most probable set is reached. The sets that differ
    from it in one term each add to the evidence, and give that term's probability.
    """
    count = len(terms)
    moments = np.empty((count + 1, count + 1))
    for i in range(count + 1):
        for j in range(count + 1):
            moments[i, j] = gram[terms[i] if i < count else -1, terms[j] if j < count else -1] + (i == j)
    present, odds, evidence = np.zeros(count, np.bool_), np.empty(count), -gram[-1, -1] / 2
    for _ in range(5 * count + 1):
        best, most = -1, 1e-9
        for k in range(count):
            own, sign = abs(moments[k, k]), 1 - 2 * present[k]
            odds[k] = (moments[k, count] ** 2 / own - sign * np.log(own)) / 2
            if sign * (odds[k] + log_odds[k]) > most:
                best, most = k, sign * (odds[k] + log_odds[k])
        if best < 0:
            break
        evidence += most if np.isfinite(most) else odds[best]
        _sweep(moments, best, 1.0 - 2 * present[best])
        present[best] = not present[best]
    found = np.empty((3, count))
    for k in range(count):
        evidence += np.log1p(np.exp(-abs(odds[k] + log_odds[k])))
        evidence -= np.log1p(np.exp(log_odds[k])) if np.isfinite(log_odds[k]) else 0.0
        found[0, k] = 1 / (1 + np.exp(-odds[k] - log_odds[k]))
        found[1, k] = moments[k, count] / (1 if present[k] else moments[k, k])
        found[2, k] = -moments[k, k] if present[k] else 1 / moments[k, k]
    return evidence, found
