"""What the weather record itself says about a change of gauge or source.

Two series are tested, quarter by quarter, as shares of their usual value in that season: PET, and the rain of
a wet day. A drought has fewer wet days, but a gauge that catches less makes every wet day smaller.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from soilresponse.inspection.breaks import Break, Kind
from soilresponse.inspection.priors import PRIORS, Priors
from soilresponse.inspection.quarters import quarter_of
from soilresponse.inspection.selection import select, whitened, whitening
from soilresponse.physics.seasons import harmonics, year_fraction
from soilresponse.records import Dates, Floats, Site

LEAST_DAYS = {Kind.RAIN: 3, Kind.PET: 60}  # wet days, and days with PET, in a quarter
AROUND = 9  # quarters, against whose median an odd one is seen
MOST_BREAKS = 3  # in each series
EDGE = 2  # quarters that must lie between two breaks, and between a break and the record's ends


class Candidates(NamedTuple):
    """The likeliest dates for a break in one series."""

    kind: Kind
    dates: Dates
    probability: Floats  # from the weather alone
    gram: Floats  # of a step at each date and, last, the series: see `selection.select`


def candidates(site: Site, priors: Priors = PRIORS) -> Iterator[Candidates]:
    """Those for rain, then those for PET. A series that is too short has none."""
    if not len(site.dates):
        return
    quarter = quarter_of(site.dates)
    quarter -= quarter[0]
    cycle = np.ones((7, len(quarter)))
    cycle[1:] = harmonics(year_fraction(site.dates).astype(np.float32), 3)
    # The square root tames cloudbursts, and halves the effect of a factor.
    wet = np.sqrt(np.where(site.precip_mm > 0, site.precip_mm, np.nan))
    for kind, values, power, years in (
        (Kind.RAIN, wet, 2, priors.rain_years),
        (Kind.PET, site.pet_mm, 1, priors.pet_years),
    ):
        days = np.flatnonzero(np.isfinite(values))
        daily, own, waves = values[days], quarter[days], cycle.take(days, axis=1)
        counts = np.bincount(own, minlength=1)
        number = np.flatnonzero(counts >= LEAST_DAYS[kind])
        if len(number) <= 2 * EDGE or not (daily > 0).any():
            continue
        weights = np.linalg.solve(waves @ waves.T + 1e-6 * np.eye(len(waves)), waves @ daily)
        usual = np.maximum(weights @ waves, 0.05 * daily.mean())
        seen, due = (np.bincount(own, x)[number] for x in (daily, usual))
        share = power * (seen / due - 1)
        if kind is Kind.RAIN:
            variance = power**2 * daily.var() / daily.mean() ** 2 / counts[number]
        else:  # the small PET of winter varies most
            spread = np.sqrt(due.mean() / due)
            variance = (1.25 * np.mean(abs(np.diff(share)) / np.hypot(spread[1:], spread[:-1])) * spread) ** 2
            # A drought's summer stands out from the years on both sides, and a step does not.
            variance = np.maximum(variance, (share - median_filter(share, AROUND, mode="mirror")) ** 2 / 2)
        covariance = np.diag(variance + 1e-5) + years**2 * np.exp(-abs(number[:, None] - number) / 4) + 1
        starts = number[EDGE:-EDGE]
        table = np.column_stack([priors.weather_break * (number[:, None] >= starts), share])
        table = whitened(whitening(covariance), table)
        gram, odds = table.T @ table, np.full(len(starts), np.log(priors.weather_breaks_a_year / 4))
        probability, size, _ = select(gram, np.arange(len(starts)), odds)[1]
        chosen: list[int] = []
        dates = []
        for k in np.argsort(-probability):
            if all(abs(starts[k] - starts[other]) > EDGE for other in chosen):
                near = slice(*np.searchsorted(own, [starts[k] - EDGE, starts[k] + EDGE]))
                dates.append(site.dates[days[near][_step_day(np.sign(size[k]) * daily[near] / usual[near])]])
                chosen.append(k)
                if len(chosen) == MOST_BREAKS:
                    break
        yield Candidates(
            kind, np.array(dates), probability[chosen], gram[np.ix_([*chosen, -1], [*chosen, -1])]
        )


def _step_day(values: Floats) -> int:
    """The first value after the best-fitting step upwards."""
    return min(int(np.argmin(np.cumsum(values - values.mean()))) + 1, len(values) - 1)


def weather_breaks(site: Site) -> list[Break]:
    """The breaks that the weather alone makes more likely than not."""
    return [
        Break(date, found.kind, probability=probability)
        for found in candidates(site)
        for date, probability in zip(found.dates, found.probability, strict=True)
        if probability > 0.5
    ]
