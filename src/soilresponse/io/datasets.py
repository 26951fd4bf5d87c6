"""Records as xarray and pandas hold them: a user's Dataset coming in, and the plain table going out."""

import numpy as np
import pandas as pd
import xarray as xr

from soilresponse.errors import InputError
from soilresponse.io.properties import property_value
from soilresponse.io.roles import FACTS
from soilresponse.io.tables import RawTable, frame_table
from soilresponse.records import KNOWN_DATES, UNITS, Ints
from soilresponse.variables import PROPERTIES, VOLUMETRIC

# Judgement, in each variable's own unit: a site's mean that leaves no doubt of unit and sign.
USUAL_MEANS = {"theta": (0, 1), "suction_kpa": (0, 1e6), "precip_mm": (0, 30), "pet_mm": (0.4, 9)}
USUAL_MEAN_C = (-50, 40)


def is_ready(records: xr.Dataset) -> bool:
    """Whether a Dataset is as `read` returns it: sound calendar and names, our units, nothing to work out."""
    daily = {key: values for key, values in records.data_vars.items() if "time" in values.dims}
    if not daily or set(records.dims) != {"site", "time"} or not {"site", "time"} <= set(records.indexes):
        return False
    time = records.indexes["time"]
    if not isinstance(time, pd.DatetimeIndex) or time.empty or not records.indexes["site"].is_unique:
        return False
    if time.tz or not time.is_normalized or (np.diff(time.to_numpy()) != np.timedelta64(1, "D")).any():
        return False
    for key, values in daily.items():
        ours = key in UNITS and values.attrs.get("units", UNITS[str(key)]) == UNITS[str(key)]
        if not ours or values.ndim != 2 or values.dtype.kind != "f":
            return False
    for key in {*PROPERTIES, *KNOWN_DATES} & set(records.variables):
        for value in set(records[key].to_numpy().ravel().tolist()):
            property_value(key, value, "The Dataset")
    placed = "lat" in records.variables and bool(records["lat"].notnull().any())
    lacks_pet = placed and "tair_c" in daily and "pet_mm" not in daily
    return not lacks_pet and all(_looks_right(str(key), values) for key, values in daily.items())


def _looks_right(key: str, values: xr.DataArray) -> bool:
    """Whether each site's mean leaves no doubt of unit and sign. Otherwise the table reader decides."""
    low, high = USUAL_MEANS.get(key, USUAL_MEAN_C)
    with np.errstate(invalid="ignore"):
        known, axis = ~np.isnan(values.to_numpy()), values.get_axis_num("time")
        means = np.sum(values.to_numpy(), axis, where=known) / known.sum(axis)
    return not ((means < low) | (means > high)).any()


def dataset_table(records: xr.Dataset) -> RawTable:
    """Any Dataset of stations as a long table, with the units of its attributes."""
    if len(records.dims) > 2 or not records.dims:
        raise InputError(
            f"The Dataset has the dimensions {tuple(records.dims)}, not (site, time). "
            "Select or stack its sites, or use the grid functions."
        )
    if (sites := records.indexes.get("site")) is not None and sites.has_duplicates:
        raise InputError(
            f"The Dataset has several sites called {sites[sites.duplicated()][0]!r}. Rename them."
        )
    frame = records.to_dataframe()
    units = [str(records[name].attrs.get("units", "")) if name not in FACTS else "" for name in frame]
    return frame_table("The Dataset", frame, units)


def plain_table(records: xr.Dataset) -> pd.DataFrame:
    """A row for each site and day with a value, and what is known of the sites. It reads back the same."""
    daily = {key: records[key].transpose("site", "time").to_numpy() for key in UNITS if key in records}
    site, day = np.nonzero(np.any([np.isfinite(values) for values in daily.values()], axis=0))
    names = records["site"].to_numpy()
    dates = records["time"].to_numpy().astype("datetime64[D]").astype(str)
    table = {"site": _repeated(names, site), "date": _repeated(dates, day)}
    table |= {key: values[site, day] for key, values in daily.items()}
    usual = {"station": names, "theta_unit": VOLUMETRIC}
    for key, variable in records.coords.items():
        if variable.dims == ("site",) and key not in ("site", "weather_from"):
            values = pd.Series(variable.to_numpy())
            if (values.notna() & (values != usual.get(str(key), ""))).any():
                table[str(key)] = _repeated(variable.to_numpy(), site)
    return pd.DataFrame(table, copy=False)


def _repeated(values: np.ndarray, rows: Ints) -> np.ndarray | pd.Categorical:
    """The value of each row. Text is held once, since a long table has millions of rows."""
    return values[rows] if values.dtype.kind == "f" else pd.Categorical(values).take(rows)
