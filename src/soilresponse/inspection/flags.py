"""Every check of a site, and the site without the readings that failed."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from soilresponse.inspection.soil import frozen_soil, stuck_values
from soilresponse.inspection.steps import dropouts, jumps, rises_without_rain, spikes
from soilresponse.inspection.suction import emptied_tensiometer, wrong_suction_unit
from soilresponse.inspection.thermometer import dead_thermometer
from soilresponse.inspection.weather import doubtful_dry_spell, stopped_gauge
from soilresponse.records import Bools, Site
from soilresponse.variables import MEASURED

SOIL = ("theta", "suction_kpa")


def out_of_range(site: Site, variable: str, causal: bool) -> Bools:
    """Values that cannot occur."""
    return MEASURED[variable].outside(getattr(site, variable))


@dataclass(frozen=True)
class Check:
    """A kind of fault. `find(site, variable, causal)` gives its days."""

    name: str
    find: Callable[[Site, str, bool], Bools]
    variables: tuple[str, ...]
    reason: str
    removes: bool = True


SUCTION_UNIT = Check(
    "suction_unit",
    wrong_suction_unit,
    ("suction_kpa",),
    "The suction stays too high for kPa in soaked soil: it is probably in hPa or cm. "
    'If so, give --column "HEADING=suction:hPa".',
)
# In this order: each check sees the record without what the earlier ones removed.
CHECKS = (
    SUCTION_UNIT,
    Check("range", out_of_range, tuple(MEASURED), "The value is physically impossible."),
    Check(
        "dead_thermometer",
        dead_thermometer,
        ("tair_c", "tsoil_c"),
        "The thermometer reads a cold that is too steady, or that the other one contradicts.",
    ),
    Check("frozen", frozen_soil, SOIL[::-1], "The soil is frozen, and ice reads as dry soil."),
    Check("stuck", stuck_values, SOIL, "The reading stays on one value for longer than this sensor does."),
    Check(
        "stopped_gauge",
        stopped_gauge,
        ("precip_mm",),
        "No rain or irrigation is recorded for weeks, though the soil got wet or the season is never so dry.",
    ),
    Check("spike", spikes, SOIL, "The reading leaps away and is back within two days."),
    Check(
        "emptied_tensiometer",
        emptied_tensiometer,
        ("suction_kpa",),
        "The tensiometer reads wet while the soil is dry: it has probably drawn air.",
    ),
    Check("dropout", dropouts, SOIL, "The reading jumps to a level that the weather cannot explain."),
    Check("jump", jumps, ("theta",), "The reading falls unusually fast: look at the sensor.", removes=False),
    Check(
        "rise_without_rain",
        rises_without_rain,
        ("theta",),
        "The soil gets wetter with next to no rain: a local shower, irrigation, groundwater or a fault.",
        removes=False,
    ),
    Check(
        "doubtful_dry_spell",
        doubtful_dry_spell,
        ("precip_mm",),
        "No rain is recorded for weeks, which does not fit the soil or the season: see to the gauge.",
        removes=False,
    ),
)


@dataclass(frozen=True, eq=False)
class Flag:
    """The days on which one variable of a site failed one check."""

    check: Check
    variable: str
    days: Bools


def screen(site: Site, *, causal: bool = False, remarks: bool = True) -> tuple[Site, list[Flag]]:
    """The cleaned site and its flags. `remarks` adds the flags that remove nothing."""
    flags = []
    present = {variable: ~np.isnan(getattr(site, variable)) for variable in MEASURED}
    present = {variable: days for variable, days in present.items() if days.any()}
    for check in CHECKS:
        for variable in check.variables:
            if variable not in present or not (check.removes or remarks):
                continue
            days = check.find(site, variable, causal) & present[variable]
            if days.any():
                flags.append(Flag(check, variable, days))
                if check.removes:
                    present[variable] &= ~days
                    kept: dict[str, Any] = {variable: np.where(days, np.nan, getattr(site, variable))}
                    site = replace(site, **kept)
    return site, flags


def clean(site: Site, *, causal: bool = False) -> Site:
    """The site with NaN in place of faulty values. With `causal`, no later day bears on an earlier one."""
    return screen(site, causal=causal, remarks=False)[0]
