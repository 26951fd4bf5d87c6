"""Scores of a prediction against observations. Days that either side lacks are left out."""

import numpy as np

from soilresponse.records import Floats


def _paired(observed: Floats, predicted: Floats) -> tuple[Floats, Floats]:
    both = np.isfinite(observed) & np.isfinite(predicted)
    return observed[both], predicted[both]


def rmse(observed: Floats, predicted: Floats) -> float:
    """Root mean square error, √mean((observed - predicted)²), in their unit. NaN without a common day."""
    observed, predicted = _paired(observed, predicted)
    return float(np.sqrt(np.mean((observed - predicted) ** 2))) if observed.size else np.nan


def nse(observed: Floats, predicted: Floats) -> float:
    """Nash-Sutcliffe efficiency, without unit.

        NSE = 1 - Σ(observed - predicted)² / Σ(observed - mean of observed)²

    1 is perfect, 0 is as good as the mean, and there is no lower limit. The same error scores worse where
    the observations vary less, so compare methods on the same days. NaN if the observations never vary.

    Examples
    --------
    >>> nse(np.array([1.0, 2.0, 3.0, np.nan]), np.array([1.0, 2.0, 4.0, 5.0]))
    0.5
    """
    observed, predicted = _paired(observed, predicted)
    if observed.size < 2 or observed.min() == observed.max():
        return np.nan
    return float(1 - np.mean((observed - predicted) ** 2) / observed.var())


def nse_rating(value: float) -> str:
    """The rating of Moriasi et al. (2015), which the resilience paper uses. Empty for NaN.

    An NSE is satisfactory above 0.5, good above 0.7, and very good above 0.8. The limits were set for
    watershed models, not for soil water.

    Examples
    --------
    >>> nse_rating(0.80)
    'good'
    """
    ratings = ((0.8, "very good"), (0.7, "good"), (0.5, "satisfactory"), (-np.inf, "unsatisfactory"))
    return next((word for floor, word in ratings if value > floor), "")
