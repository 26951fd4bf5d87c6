"""What the variables of satellite and weather products mean: names, quality flags, units and clocks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from soilresponse.errors import InputError
from soilresponse.variables import MEASURED, PET_INPUTS, Unit

GRIDDED = MEASURED | PET_INPUTS  # the variables that a cube may hold

# What a value's time stamp stands for:
#   day        it belongs to the date of its stamp
#   hour       it is the total of the hour that ends at its stamp
#   midnight   it is the total since the midnight before its stamp
#   ecmwf      one of the last two; ERA5 and ERA5-Land files look alike, so their values must tell
Clock = Literal["day", "hour", "midnight", "ecmwf"]


@dataclass(frozen=True)
class Field:
    """One variable of a product. Fill codes and packing come from the file's own attributes."""

    role: str
    name: str
    product: str = ""
    unit: str = ""  # for files that have lost theirs
    flag: str = ""
    good: tuple[int, ...] = (0,)
    valid: tuple[float, float] = (-np.inf, np.inf)  # in the file's unit, where codes lie among the data
    clock: Clock = "day"
    depth_cm: float = np.nan  # the middle of the layer


def _named(**names: str) -> list[Field]:
    return [Field(role, name) for role, name in names.items()]


# Where a file has several variables for one role, the first of these is taken.
PRODUCTS = {
    "": [Field(role, role) for role in GRIDDED],
    "SMAP L3": [  # the flag 8 only says that the freeze-thaw retrieval failed
        Field("theta", "soil_moisture", flag="retrieval_qual_flag", good=(0, 8), depth_cm=2.5),
        Field("theta", "soil_moisture_pm", flag="retrieval_qual_flag_pm", good=(0, 8), depth_cm=2.5),
    ],
    "SMAP L4": [
        *(Field("theta", f"sm_surface{kind}", depth_cm=2.5) for kind in ("", "_analysis")),
        *(Field("theta", f"sm_rootzone{kind}", depth_cm=50) for kind in ("", "_analysis")),
        Field("precip_mm", "precipitation_total_surface_flux", unit="kg m-2 s-1"),
        Field("tair_c", "temp_lowatmmodlay", unit="K"),
        Field("solar_mj", "radiation_shortwave_downward_flux", unit="W m-2"),
    ],
    "SMOS": [Field("theta", "Soil_Moisture", flag="Quality_Flag", depth_cm=2.5)],
    "ESA CCI or C3S": [Field("theta", "sm", flag="flag", depth_cm=2.5)],
    "Sentinel-1 SSM": [Field("theta", "ssm", unit="%", valid=(0, 100), depth_cm=2.5)],
    "ERA5 or ERA5-Land": [  # not pev, which is no grass reference evapotranspiration
        *(Field("theta", f"swvl{n}", depth_cm=cm) for n, cm in enumerate((3.5, 17.5, 64, 194.5), 1)),
        Field("precip_mm", "tp", unit="m", clock="ecmwf"),
        Field("solar_mj", "ssrd", unit="J m-2", clock="ecmwf"),
        Field("tair_c", "t2m", unit="K"),
        Field("dewpoint_c", "d2m", unit="K"),
    ],
    "E-OBS": [
        *_named(precip_mm="rr", tair_c="tg", tmin_c="tn", tmax_c="tx", rh_pct="hu"),
        Field("solar_mj", "qq", unit="W m-2"),
    ],
    "CF names": [
        *_named(precip_mm="pr", tair_c="tas", tmin_c="tasmin", tmax_c="tasmax", dewpoint_c="tdps"),
        Field("solar_mj", "rsds", unit="W m-2"),
    ],
}
FIELDS = [replace(field, product=product) for product, fields in PRODUCTS.items() for field in fields]
STANDARD_NAMES = {
    "volume_fraction_of_condensed_water_in_soil": "theta",
    "precipitation_flux": "precip_mm",
    "precipitation_amount": "precip_mm",
    "lwe_precipitation_rate": "precip_mm",
    "lwe_thickness_of_precipitation_amount": "precip_mm",
    "air_temperature": "tair_c",
}
# The choices of --accumulation, for ERA5 rain and radiation whose clock the values cannot tell.
ACCUMULATIONS: dict[str, Clock] = {"era5": "hour", "era5-land": "midnight", "daily-sum": "day"}


def recognise(
    variables: Mapping[str, Mapping[str, Any]], chosen: Mapping[str, str | None]
) -> dict[str, Field]:
    """The field for each role in `chosen` among a file's variables, given with their attributes.

    >>> recognise({"sm_rootzone": {}, "sm_surface": {}}, {"theta": "sm_rootzone"})["theta"].depth_cm
    50
    """
    declared = {field.name for field in FIELDS}
    others = [Field(role, name) for role, name in chosen.items() if name] + [
        Field(STANDARD_NAMES[attrs["standard_name"]], name)
        for name, attrs in variables.items()
        if name not in declared
        and attrs.get("standard_name") in STANDARD_NAMES
        and not re.search(r"time: (max|min)", str(attrs.get("cell_methods")))
    ]
    found: dict[str, Field] = {}
    for field in FIELDS + others:
        if field.name in variables and chosen.get(field.role, "") in (None, field.name):
            found.setdefault(field.role, field if field.flag in variables else replace(field, flag=""))
    return found


def unit_of(field: Field, written: str) -> Unit:
    """How to convert a variable whose `units` attribute is as written."""
    units = [unit for unit in GRIDDED[field.role].units if unit.cf]
    spelling = _spelling(written or field.unit)
    if field.name == "theta" and spelling == "%":  # our own name is volumetric unless it says otherwise
        spelling = "vol%"
    if not spelling and (field.product or field.name == field.role):
        return min(units, key=lambda unit: (unit.factor != 1, unit.rate))  # our own
    for unit in units:
        if spelling in unit.cf.split():
            return unit
    known = ", ".join(unit.cf.split()[0] for unit in units)
    raise InputError(
        f"{field.name} has the unit '{written}', which is none for {field.role}. "
        f"Set its units to one of: {known}."
    )


def _spelling(unit: str) -> str:
    """One spelling for the many of a unit.

    >>> {_spelling(unit) for unit in ("m³/m³", "m**3 m**-3", "m3.m-3", "m^3/m^3")}, _spelling("kg/m2/s")
    ({'m3m-3'}, 'kgm-2s-1')
    """
    bare = re.sub(r"[\s*^.]", "", unit.lower().translate(str.maketrans("²³", "23")))
    return re.sub(r"/([a-z]+)(\d?)", lambda found: f"{found[1]}-{found[2] or 1}", bare)
