"""A verdict for each pixel, with false discoveries and changes of satellite judged over the whole map."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr
from threadpoolctl import threadpool_limits

from soilresponse.grid.job import Job
from soilresponse.grid.mapping import Arrays, Meaning, Row, Tiles, as_dataset, by_pixel, dates_axis
from soilresponse.grid.shared_shift import (
    REGIONS,
    Shared,
    pooled_series,
    regions_of,
    shared_steps,
    withhold_doubtful,
)
from soilresponse.inspection.breaks import Break
from soilresponse.inspection.priors import PRIORS
from soilresponse.periods import Span
from soilresponse.reasons import Cause
from soilresponse.records import NO_DATE, YEAR, Dates, Floats, Ints, Site, Station, percent_unit
from soilresponse.resilience.default import assess_station
from soilresponse.resilience.verdict import (
    FALSE_DISCOVERY_RATE,
    STATES,
    Assessment,
    Question,
    false_discovery_q,
)

CAUSES = tuple(cause.value for cause in Cause if cause is not Cause.MANAGEMENT)
QUARTER_DAYS = 91  # each pixel's residuals are kept in such means, to ask it later about a step
# By judgement. A pixel has no probe to be knocked or replaced, to settle or to wander, and a gap is only a
# missed pass. A satellite's steps are looked for in the whole map.
PIXEL_PRIORS = PRIORS._replace(jumps_a_year=0.002, outage=0.0, settles=0.001, slow=0.6, wander=0.15)


def _meanings(unit: str) -> dict[str, Meaning]:
    def bias(text: str) -> Meaning:
        return Meaning(f"{text}, in {percent_unit(unit)}", "percent")

    return {
        "state": Meaning("state of the soil after the drought", flags=STATES),
        "drift": bias("bias at the end minus that of the baseline, positive where drier than expected"),
        "drift_low": bias("lower end of the drift's 95 % interval"),
        "drift_high": bias("upper end of the drift's 95 % interval"),
        "amplitude": bias("largest departure from the baseline"),
        "p_value": Meaning("probability of so large a shift in an unchanged soil"),
        "q_value": Meaning("Benjamini-Hochberg q-value over the map"),
        "discovery": Meaning(
            f"alarm that holds at a false discovery rate of {FALSE_DISCOVERY_RATE}", flags=("no", "yes")
        ),
        "detection_limit": bias("shift that would be seen four times in five"),
        "nse": Meaning("Nash-Sutcliffe efficiency of the response model"),
        "reason": Meaning("why the pixel has its state"),
        "reason_code": Meaning("the kind of that reason"),
        "readings": Meaning("days with water content after the checks"),
        "threshold": bias("least shift that counts"),
        "event_start": Meaning("first day of the event"),
        "event_end": Meaning("last day of the event"),
        "event_deficit_mm": Meaning("the event's largest 30-day PET minus rain", "mm"),
        "event_severity": Meaning("the event's dryness in standard deviations above the usual"),
        "baseline_years": Meaning("length of the baseline", "year"),
        "onset": Meaning("when the shift began"),
        "onset_fits_event": Meaning("whether the onset fits the event", flags=("", "no", "yes", "unclear")),
        "prior_trend": bias("yearly trend of the bias within the baseline"),
        "prior_trend_p": Meaning("p-value of that trend"),
        "recovery_years": Meaning("time to recovery", "year"),
        "shift_range": Meaning("range of wetness that shifted", flags=("", "wet", "dry", "whole")),
        "break_kind": Meaning("break in the record", flags=("", "sensor", "weather", "management")),
        "break_date": Meaning("date of that break"),
        "cause": Meaning("what is behind the largest shift", flags=CAUSES),
        "probability": Meaning("probability that a shift began with the event"),
        "bias": bias("yearly mean of expected minus observed water content"),
    }


@dataclass(frozen=True, eq=False)
class _Verdicts:
    """The analysis of one tile."""

    question: Question
    min_change: float | None
    check: bool
    replaced: tuple[np.datetime64, ...]
    days: Dates
    years: Dates
    regions: Ints

    def __call__(self, sites: Iterable[Site]) -> Arrays:
        pooled = np.zeros((2, REGIONS, len(self.days)))
        with threadpool_limits(1, "blas"):  # sums then run in the same order on every worker
            arrays = by_pixel(partial(self._row, pooled), sites)
        used = np.flatnonzero(pooled[1].any(axis=1))
        return arrays | {"regions": used[:, None], "pooled": pooled[:, used].astype(np.float32)}

    def _row(self, pooled: Floats, site: Site) -> Row:
        """The pixel's verdict. Its residuals are added to the sums and counts in `pooled`."""
        site = replace(site, replaced=self.replaced)
        station = Station(site.name, (site,))
        (answer,) = assess_station(
            station, [self.question], check=self.check, min_change=self.min_change, priors=PIXEL_PRIORS
        )
        (found,) = answer.sensors
        day, residual = self._residuals(found)
        pooled[0, self.regions[int(site.name)], day] += residual
        pooled[1, self.regions[int(site.name)], day] += 1
        length = len(self.days) // QUARTER_DAYS + 1
        quarters = np.array([np.bincount(day // QUARTER_DAYS, x, length) for x in (residual, None)], "f4")
        bias = np.full(len(self.years), np.nan, np.float32)
        bias[(found.periods.start.astype("datetime64[Y]") - self.years[0]).astype(int)] = found.periods.bias
        row = found.verdict.row(pixel=True) | {"reason_code": found.verdict.reasons[0].code.value}
        row["readings"] = np.isfinite(found.site.theta).sum()
        return row | {"bias": bias, "quarters": quarters}

    def _residuals(self, found: Assessment) -> tuple[Ints, Floats]:
        """The days with a reading and a fit, and expected minus observed about its mean, in vol %."""
        residual = 100 * (found.expected - found.site.theta) if found.expected.size else found.expected
        day = np.flatnonzero(np.isfinite(residual))
        if not day.size:
            return day, residual[day]
        return day + (found.site.dates[0] - self.days[0]).astype(int), residual[day] - residual[day].mean()


def _pooled(tiles: Tiles) -> Floats:
    """Sums and counts of residuals on (region, day)."""
    pooled = np.zeros((2, REGIONS, len(tiles.cube.days)))
    for arrays in tiles:
        pooled[:, arrays["regions"][:, 0]] += arrays["pooled"]
    return pooled


def _yearly_bias(tiles: Tiles, years: int) -> Floats:
    """On (pixel, year)."""
    bias = np.full((tiles.cube.grid.size, years), np.nan, np.float32)
    for arrays in tiles:
        bias[arrays["pixel"]] = arrays["bias"]
    return bias


def _usual_event(maps: Arrays) -> Span:
    """The median pixel's event; no day at all if none has one."""
    known = [np.sort(days[~np.isnat(days)]) for days in (maps["event_start"], maps["event_end"])]
    return Span(*(days[len(days) // 2] if days.size else NO_DATE for days in known))


def _in_most_pixels(step: Break, tiles: Tiles) -> bool:
    """Pixels scattered over all regions move the regions' means too, but not the median pixel."""
    at, sizes = int((step.date - tiles.cube.days[0]).astype(int)) // QUARTER_DAYS, []
    for arrays in tiles:
        quarters = arrays["quarters"]
        before, after = (
            quarters[..., part].sum(axis=2) for part in (slice(max(at - 4, 0), at), slice(at + 1, at + 5))
        )
        both = (before[:, 1] > 0) & (after[:, 1] > 0)
        sizes.append(after[both, 0] / after[both, 1] - before[both, 0] / before[both, 1])
    size = np.concatenate(sizes) * np.sign(step.size)
    return bool(size.size and np.median(size) >= size.mean() / 2)


def map_resilience(
    job: Job,
    *,
    question: Question,
    min_change: float | None,
    check: bool,
    replaced: tuple[np.datetime64, ...],
    same_satellite: bool,
) -> xr.Dataset:
    """After a step that most pixels share, all are judged again with its date as a known new sensor."""
    cube = job.cube
    first, last = cube.days[[0, -1]].astype("datetime64[Y]")
    years = np.arange(first - YEAR, last + YEAR)  # a year from July to June counts for its first
    analysis = _Verdicts(question, min_change, check, replaced, cube.days, years, regions_of(cube.grid))
    tiles = job.run(analysis, "verdicts", "Judging pixels")
    maps, (sums, counts) = tiles.maps(), _pooled(tiles)
    steps = sorted(
        step
        for step in (() if same_satellite else shared_steps(cube.days, sums, counts, _usual_event(maps)))
        if _in_most_pixels(step, tiles)
        and all(abs(step.date - day) > np.timedelta64(30, "D") for day in replaced)
    )
    if steps:
        analysis = replace(analysis, replaced=tuple(sorted([*replaced, *(step.date for step in steps)])))
        tiles = job.run(analysis, "verdicts-after-steps", "Judging again, with the change of satellite")
        maps = tiles.maps()
    shared = Shared() if same_satellite else withhold_doubtful(maps, _yearly_bias(tiles, len(years)), years)
    maps["q_value"] = false_discovery_q(maps["p_value"])
    holds = np.isin(maps["state"], ("resilient", "changed")) & (maps["q_value"] < FALSE_DISCOVERY_RATE)
    maps["discovery"] = np.where(np.isnan(maps["readings"]), -1, holds).astype(np.int8)
    maps["bias"] = tiles.series("bias", len(years), np.float32(np.nan))
    year = xr.Variable(
        "year", years.astype(np.int32) + np.int32(1970), {"long_name": "year in which the period begins"}
    )
    dataset = as_dataset(cube.grid, maps, _meanings(cube.theta_unit), year, title="Drought resilience")
    attrs = {"long_name": "mean of expected minus observed water content over all pixels", "units": "percent"}
    dataset = dataset.assign_coords(time=dates_axis(cube.days))
    dataset["pooled_residual"] = ("time", pooled_series(sums, counts).astype(np.float32), attrs)
    changes = " ".join(f"{step.date}:{100 * step.size:+.2f}" for step in steps)
    return dataset.assign_attrs(
        shared._asdict(), satellite_changes=changes, withheld=np.int32(shared.withheld)
    )
