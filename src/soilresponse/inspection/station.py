"""One inspection of a station's sensors, which every analysis of water content starts from."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from soilresponse.compiled import side_by_side
from soilresponse.errors import SiteDeclined
from soilresponse.inspection.breaks import SAME_BREAK_DAYS, Break, Stretch, joined, known_breaks
from soilresponse.inspection.flags import Flag, screen
from soilresponse.inspection.shifts import level_shifts, suspect_days
from soilresponse.inspection.weather import weather_breaks
from soilresponse.periods import Span
from soilresponse.records import YEAR_DAYS, Site, to_stations
from soilresponse.response.model import Response, fit_response

Result = TypeVar("Result")

# By judgement:
SPIN_UP_DAYS = 730  # of weather before the first reading, for the stores to settle
LEAST_STRETCH_DAYS = 2 * YEAR_DAYS  # a shorter stretch gets the model of the whole record


@dataclass(frozen=True, eq=False)
class Inspection:
    """A sensor's flags, fitted response and breaks. Fits and breaks are worked out when first asked for."""

    site: Site  # without the readings that failed a check
    flags: Sequence[Flag] = ()
    _weather: dict[bytes, list[Break]] = field(default_factory=dict)  # shared by the sensors of a station
    _fits: dict[Span | None, Response] = field(default_factory=dict, init=False)

    def of(self, site: Site) -> Self:
        """The inspection of a part of the record: its readings, and the weather that leads up to them."""
        read = np.flatnonzero(np.isfinite(site.theta))
        days = slice(max(read[0] - SPIN_UP_DAYS, 0), read[-1] + 1) if read.size else slice(None)
        return replace(self, site=site.cut(days))

    @property
    def readings(self) -> Span:
        """From the first reading of water content to the last."""
        return Span(*self.site.dates[np.isfinite(self.site.theta)][[0, -1]])

    def response(self, stretch: Span | None = None) -> Response:
        """The model of all readings, or of a stretch if that is enough for one. Raises SiteDeclined."""
        site = self.site
        if stretch not in self._fits and stretch is None:
            self._fits[None] = fit_response(site, suspect_days(site))
        elif stretch not in self._fits and stretch is not None:
            self._fits[stretch], inside = self.response(), stretch.holds(site.dates)
            if stretch != self.readings and inside.sum() > LEAST_STRETCH_DAYS:
                with suppress(SiteDeclined):
                    self._fits[stretch] = fit_response(site, suspect_days(site), learn_from=inside)
        return self._fits[stretch]

    def weather_breaks(self) -> list[Break]:
        """Changes in the source of rain or PET."""
        site = self.site
        key = b"".join(x.tobytes() for x in (site.dates[:1], site.precip_mm, site.pet_mm, site.tair_c))
        if key not in self._weather:
            self._weather[key] = weather_breaks(site)
        return self._weather[key]

    def other_breaks(self) -> list[Break]:
        """Those that do not come from the readings: known dates, and changes in the weather record."""
        return joined(known_breaks(self.site), self.weather_breaks())

    def sensor_steps(self) -> list[Break]:
        """Steps in the readings, sought between the other breaks: a model that spans one shows false ones."""
        try:
            whole = self.response()
        except SiteDeclined:
            return level_shifts(self.site)
        others, known = self.other_breaks(), known_breaks(self.site)
        starts = (self.readings.start, *(one.date for one in others))
        steps = []
        for span in dict.fromkeys(Stretch.around(day, self.readings, others).span for day in starts):
            fit = self.response(span)
            steps += level_shifts(
                self.site, np.where(fit.scored & span.holds(self.site.dates), fit.expected, np.nan)
            )
        across = level_shifts(self.site, whole.expected) if known else []  # no stretch spans a known date
        at_known = [step for step in across if any(abs(step.date - k.date) <= SAME_BREAK_DAYS for k in known)]
        return joined(steps, at_known)


def inspect(
    sites: Sequence[Site],
    analyse: Callable[[Inspection], Result],
    *,
    check: bool = True,
    remarks: bool = False,
) -> list[Result]:
    """An analysis of each site's inspection, in the order given.

    Without `check` no reading is removed. `remarks` adds the flags that remove nothing.
    """
    shared: dict[Site, dict[bytes, list[Break]]] = {}
    for station in to_stations(sites):
        weather: dict[bytes, list[Break]] = {}
        shared |= dict.fromkeys(station.sites, weather)

    def one(raw: Site) -> Result:
        site, flags = screen(raw, remarks=remarks) if check else (raw, [])
        return analyse(Inspection(site, flags, shared[raw]))

    return side_by_side(one, sites) if len(sites) > 1 else list(map(one, sites))
