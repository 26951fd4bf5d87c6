"""A step that most pixels share on one date: the satellite or its processing changed, not the soils.

In one pixel such a step can drown in noise, so residuals are pooled by region. Their median over the regions
ignores a patch. A drought's errors are shared too, but they fade again, and soils change over months. So a
step must have much the same size between the weeks, seasons and years on either side, and the years beyond.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from soilresponse.grid.mapping import Arrays
from soilresponse.inspection.breaks import Break, Kind
from soilresponse.inspection.profile import Z95
from soilresponse.io.cubes.geometry import Grid
from soilresponse.periods import Span
from soilresponse.physics.seasons import harmonics, year_fraction
from soilresponse.reasons import Cause, Doubt, State
from soilresponse.records import DAY, YEAR, YEAR_DAYS, Bools, Dates, Floats, Ints
from soilresponse.resilience.states import SIGNIFICANT

# Steps, by judgement:
SIDE = 6  # regions along each axis
REGIONS = SIDE**2
WIDTHS = (20, 90, 365)  # days with readings on each side: a few passes, a season, a year
LEAST_DAYS = 120  # on each side, near the record's ends
LEAST_REGIONS = 8
LEAST_SIZE = 0.5  # vol %; well below any shift that counts
LEAST_IN_DROUGHT = 1.0  # vol %; the model's own error at the first rain reaches half of that in all pixels
ALIKE = 0.5  # the least ratio of the smallest contrast to the largest
CLEAR = 4.0  # robust standard deviations; a year's is taken as half a season's
MOST = 0.75  # the share of regions that must show half the step
MOST_STEPS = 8


def regions_of(grid: Grid) -> Ints:
    """The region of each pixel: blocks of an image, or neighbourhoods in a list of locations."""
    if len(grid.dims) == 2:
        rows, columns = (np.arange(count) * SIDE // count for count in grid.shape)
        return (rows[:, None] * SIDE + columns).astype(np.int8).ravel()
    regions = np.zeros(grid.size, np.int8)
    for row, band in enumerate(np.array_split(np.argsort(grid.lat[:, 0], kind="stable"), SIDE)):
        for column, part in enumerate(
            np.array_split(band[np.argsort(grid.lon[band, 0], kind="stable")], SIDE)
        ):
            regions[part] = row * SIDE + column
    return regions


def pooled_series(sums: Floats, counts: Floats) -> Floats:
    """The mean residual of all pixels on each day."""
    return sums.sum(axis=0) / np.where(counts.any(axis=0), counts.sum(axis=0), np.nan)


def shared_steps(days: Dates, sums: Floats, counts: Floats, drought: Span) -> Iterator[Break]:
    """The steps in daily sums of expected minus observed on (region, day), the clearest first.

    During the `drought` and the year after it, when soils do change, a step must stand out within weeks.
    """
    used, seen = counts.sum(axis=1) >= 2 * LEAST_DAYS, counts.any(axis=0)
    if used.sum() < LEAST_REGIONS or seen.sum() < 2 * YEAR_DAYS:
        return
    days, counts = days[seen], counts[used][:, seen]
    sums = _without_seasons(days, sums[used][:, seen], counts)
    share = counts.sum(axis=1) / counts.sum()
    calm, free = ~Span(drought.start, drought.end + WIDTHS[-1] * DAY).holds(days), np.ones(len(days), bool)
    free[:LEAST_DAYS] = free[-LEAST_DAYS:] = False
    for _ in range(MOST_STEPS):
        by_region = [_contrast(sums, counts, width) for width in WIDTHS]
        beyond = _contrast(sums, counts, WIDTHS[-1], gap=WIDTHS[-1])
        abrupt, season, year, lasting = sizes = np.array([_median(c, share) for c in (*by_region, beyond)])
        size = np.median(sizes, axis=0)
        sign, least = np.sign(size), np.minimum(abs(year), abs(lasting))
        noise = [1.4826 * np.median(abs(c - np.median(c))) for c in (abrupt, season)]
        fitting = (
            free
            & (abs(size) >= np.where(calm, LEAST_SIZE, LEAST_IN_DROUGHT))
            & (np.min(sizes * sign, axis=0) >= ALIKE * np.max(abs(sizes), axis=0))
            & (
                (abs(abrupt) >= CLEAR * noise[0])
                | (calm & (least >= max(CLEAR * noise[1] / 2, 2 * LEAST_SIZE)))
            )
            & (share @ (np.minimum(by_region[-1] * sign, beyond * sign) >= abs(size) / 2) >= MOST)
        )
        if not fitting.any():
            return
        at = int(np.argmax(np.where(fitting, abs(abrupt + season + year), 0)))
        first = _sharpest(sums.sum(axis=0), counts.sum(axis=0), at, size[at])
        yield Break(days[first], Kind.REPLACED, float(year[at]) / 100)  # positive where readings became drier
        sums[:, first:] -= np.nan_to_num(by_region[-1][:, first, None]) * counts[:, first:]
        free[max(first - WIDTHS[1], 0) : first + WIDTHS[1]] = False


def _without_seasons(days: Dates, sums: Floats, counts: Floats) -> Floats:
    waves = np.column_stack([np.ones(len(days)), *harmonics(year_fraction(days), 3)])
    fits = [np.linalg.lstsq((waves.T * n) @ waves, s @ waves)[0] for s, n in zip(sums, counts, strict=True)]
    return sums - counts * (np.array(fits) @ waves.T)


def _contrast(sums: Floats, counts: Floats, width: int, gap: int = 0) -> Floats:
    """The mean after each day minus that before it, `gap` days away where the record has room for that."""
    total, number = (np.pad(np.cumsum(x, axis=1), ((0, 0), (1, 0))) for x in (sums, counts))
    day = np.arange(sums.shape[1])

    def mean(start: Ints, stop: Ints) -> Floats:
        readings = number[:, stop] - number[:, start]
        return (total[:, stop] - total[:, start]) / np.where(readings > 0, readings, np.nan)

    start = np.maximum(np.minimum(day + gap, len(day) - width), day)
    stop = np.minimum(np.maximum(day - gap, width), day)
    return mean(start, np.minimum(start + width, len(day))) - mean(np.maximum(stop - width, 0), stop)


def _median(values: Floats, weights: Floats) -> Floats:
    """The weighted median over the regions that have a value; zero where none has."""
    order = np.argsort(values, axis=0)
    reached = np.cumsum(np.take_along_axis(weights[:, None] * np.isfinite(values), order, 0), axis=0)
    middle = np.argmax(reached >= reached[-1] / 2, axis=0)
    return np.nan_to_num(np.take_along_axis(values, order, 0)[middle, np.arange(len(middle))])


def _sharpest(sums: Floats, counts: Floats, near: int, size: float) -> int:
    """The day near `near` on which a step of that size fits best."""
    around = slice(near - 2 * WIDTHS[0], near + 2 * WIDTHS[0])
    above = np.sign(size) * (sums[around] - counts[around] * sums[around].sum() / counts[around].sum())
    return around.start + int(np.argmin(np.cumsum(above))) + 1


# A shift that nearly all pixels share may be a change of satellite that hid in a drought. By judgement:
LEAST_PIXELS = 8
MOST_PIXELS = 0.75  # the share of pixels that must show a third of the median's shift
LEAST_DRIFT = 0.5  # of the threshold: with a pixel's own error on top, this much starts to raise alarms
LATE_YEARS = 2  # that show where a pixel ends
APART = 2.5  # robust standard deviations between pixels; more than for one test, as the best year is taken


class Shared(NamedTuple):
    """What nearly all pixels share, in vol %, and how many verdicts were withheld for it."""

    shared_drift: float = 0.0  # at the end
    shared_shift: float = 0.0  # the largest in any year
    withheld: int = 0


def withhold_doubtful(maps: Arrays, bias: Floats, years: Dates) -> Shared:
    """Make each verdict inconclusive that depends on a shared shift being the soils'.

    The shift is measured in the yearly `bias` on (pixel, year). A pixel's `drift` would understate it: that
    shrinks towards zero where the pixel alone leaves a shift in doubt.
    """
    # A year from July to June may begin in the year before the event's.
    after = years >= maps["event_start"].astype("datetime64[Y]")[:, None] - YEAR
    bias = np.where(after & np.isfinite(maps["drift"])[:, None], bias, np.nan)
    late = np.isfinite(bias) & (np.cumsum(np.isfinite(bias)[:, ::-1], axis=1)[:, ::-1] <= LATE_YEARS)
    end = bias.sum(axis=1, where=late) / np.where(late.any(axis=1), late.sum(axis=1), np.nan)
    drift, _ = _shared(end, maps["threshold"])
    yearly, spread = np.array([_shared(year, maps["threshold"]) for year in bias.T]).T
    shift = float(yearly[np.argmax(abs(yearly))])
    withheld = _withhold_lasting(maps, end, drift) if drift else 0
    withheld += _withhold_passing(maps, bias, yearly, spread)
    return Shared(drift, shift, withheld)


def _shared(values: Floats, threshold: Floats) -> tuple[float, float]:
    """The median pixel's value if nearly all share it, else zero; and the robust spread between pixels."""
    known = np.isfinite(values)
    if known.sum() < LEAST_PIXELS:
        return 0.0, np.inf
    values, median = values[known], float(np.median(values[known]))
    shown = np.mean(values * np.sign(median) >= abs(median) / 3)
    shared = shown >= MOST_PIXELS and abs(median) >= LEAST_DRIFT * np.median(threshold[known])
    return median if shared else 0.0, max(1.4826 * float(np.median(abs(values - median))), 1e-6)


def _withhold_lasting(maps: Arrays, end: Floats, shared: float) -> int:
    state, own = maps["state"], abs(end - shared)
    p_value = 2 * ndtr(-own * 2 * Z95 / (maps["drift_high"] - maps["drift_low"]))
    apart = (own >= maps["threshold"]) & (p_value < SIGNIFICANT)
    departed = maps["amplitude"] - abs(shared) >= maps["threshold"]
    doubtful = (
        ((state == "changed") & ~apart)
        | ((state == "stable") & apart)
        | ((state == "resilient") & (apart | ~departed))
    )
    maps["p_value"] = np.where(state == "changed", np.fmax(maps["p_value"], p_value), maps["p_value"])
    return _withhold(maps, doubtful, f"drifts by {shared:+.1f}", "drift")


def _withhold_passing(maps: Arrays, bias: Floats, shared: Floats, spread: Floats) -> int:
    """A pixel that departed the way the map did stays resilient only if it stands out from the map."""
    bias = np.nan_to_num(bias)
    way = np.sign(np.take_along_axis(bias, np.argmax(abs(bias), axis=1)[:, None], axis=1))
    own = way * (bias - shared)
    apart = (own >= np.maximum(maps["threshold"][:, None], APART * spread)).any(axis=1)
    doubtful = (maps["state"] == "resilient") & (way * shared > 0).any(axis=1) & ~apart
    p_value = np.minimum(2 * ndtr(-own / spread).min(axis=1), 1)
    maps["p_value"] = np.where(doubtful, np.maximum(maps["p_value"], p_value), maps["p_value"])
    sizes = {sign: sign * np.max(sign * shared) for sign in (1, -1)}
    return sum(
        _withhold(maps, doubtful & (way[:, 0] == sign), f"shifts by up to {size:+.1f} for a while", "shift")
        for sign, size in sizes.items()
    )


def _withhold(maps: Arrays, doubtful: Bools, does: str, noun: str) -> int:
    state = maps["state"]
    for alone in set(state[doubtful]):
        maps["reason"][doubtful & (state == alone)] = (
            f"Nearly the whole map {does}, as after a new satellite or weather product. "
            f"This pixel is {alone} only if that {noun} is the soils' own."
        )
    state[doubtful], maps["reason_code"][doubtful] = State.INCONCLUSIVE.value, Doubt.SHARED_DRIFT.value
    maps["cause"][doubtful] = Cause.UNKNOWN.value
    return int(doubtful.sum())
