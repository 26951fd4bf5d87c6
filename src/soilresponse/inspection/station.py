"""One inspection of a station's sensors, which every analysis of water content starts from."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from soilresponse.errors import SiteDeclined
from soilresponse.inspection.flags import Flag, screen
from soilresponse.inspection.priors import PRIORS, Priors
from soilresponse.inspection.profile import Profile
from soilresponse.inspection.quarters import Quarters
from soilresponse.periods import Span
from soilresponse.records import Site, grouped
from soilresponse.response.model import Response, fit_response

# By judgement:
SPIN_UP_DAYS = 730  # of weather before the first reading, for the stores to settle
LEAST_QUARTERS = 6  # fewer cannot show how a sensor scatters


@dataclass(frozen=True, eq=False)
class Inspection:
    """A sensor's flags and fitted response. The fit is worked out when first asked for."""

    site: Site  # without the readings that failed a check
    flags: Sequence[Flag] = ()

    @classmethod
    def screened(cls, raw: Site, *, check: bool = True, remarks: bool = False) -> Self:
        """Without `check` no reading is removed. `remarks` adds the flags that remove nothing."""
        return cls(*screen(raw, remarks=remarks)) if check else cls(raw)

    def of(self, site: Site) -> Self:
        """The inspection of a part of the record: its readings, and the weather that leads up to them."""
        read = np.flatnonzero(np.isfinite(site.theta))
        days = slice(max(read[0] - SPIN_UP_DAYS, 0), read[-1] + 1) if read.size else slice(None)
        return replace(self, site=site.cut(days))

    @cached_property
    def _response(self) -> Response:
        site = self.site
        return fit_response(
            site, np.searchsorted(site.dates, np.array(site.replaced + site.managed, "M8[D]"))
        )

    def response(self) -> Response:
        """The model of the readings. Raises SiteDeclined."""
        return self._response


def profiles(
    station: Iterable[Inspection], unused: Span | None = None, priors: Priors = PRIORS
) -> Iterator[Profile]:
    """The models of a station's sensors, leaving out the days `unused` and the sensors without a fit.

    Sensors form one profile if each has a depth of its own. Otherwise those with the same labels may; and
    failing that, each stands alone.
    """
    sensors = []
    for one in station:
        with suppress(SiteDeclined):
            response = one.response()
            if unused:
                response = replace(response, scored=response.scored & ~unused.holds(one.site.dates))
            if (
                response.scored.any()
                and len((own := Quarters.of(one.site, response)).starts) >= LEAST_QUARTERS
            ):
                sensors.append(own)
    plots = [sensors] if _one_above_another(sensors) else grouped(sensors, _labels).values()
    for plot in filter(None, plots):
        yield from (
            [Profile(plot, priors)] if _one_above_another(plot) else (Profile([own], priors) for own in plot)
        )


def _one_above_another(sensors: Sequence[Quarters]) -> bool:
    return len({own.site.depth_cm for own in sensors if np.isfinite(own.site.depth_cm)}) == len(sensors)


def _labels(own: Quarters) -> str:
    return str(sorted(own.site.groups.items()))
