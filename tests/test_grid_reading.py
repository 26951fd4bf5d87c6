"""Products as their makers write them, read as daily series."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.errors import InputError
from soilresponse.grid.cluster import Cluster, Progress
from soilresponse.grid.mapping import coordinates
from soilresponse.io.cubes import cube as cube_module
from soilresponse.io.cubes import layer as layer_module
from soilresponse.io.cubes.cube import Cube, CubeOptions, find_layers
from soilresponse.io.cubes.files import list_sources
from soilresponse.io.cubes.geometry import Grid
from soilresponse.physics.pet import hargreaves
from soilresponse.records import UNITS, to_sites

LAT, LON = np.array([47.5, 47.25, 47.0]), np.array([-0.5, -0.25, 0.0, 0.25])
DAYS = pd.date_range("2020-06-01", periods=6)
HOURS = pd.date_range("2020-06-01 01:00", "2020-06-07 00:00", freq="h")
DIMS = ("time", "lat", "lon")


@pytest.fixture
def read(tmp_path):
    """The pixels as sites by flat index; without `weather`, water content alone."""
    folders = iter(range(100))

    def run(*soil, weather=None, **options):
        reading = CubeOptions(**options)
        with Cluster(Progress(False), workers=1) as cluster:
            forcing = None if weather is None else list_sources(weather)
            cube = Cube.of(find_layers(list_sources(soil), forcing, reading, cluster.map), reading)
            cube = cube.along_time(tmp_path / f".work{next(folders)}", cluster.map)
        run.cube = cube
        return {int(site.name): site for tile in cube.tiles for site in cube.sites(tile)}

    return run


def soil(days=DAYS):
    theta = np.random.default_rng(0).uniform(0.1, 0.4, (len(days), 3, 4)).astype("float32")
    return xr.Dataset({"theta": (DIMS, theta)}, {"time": days, "lat": LAT, "lon": LON})


def assert_same(sites, theta):
    assert sorted(sites) == list(np.flatnonzero(theta.notnull().any("time")))
    for number, site in sites.items():
        series = theta[:, number // 4, number % 4]
        np.testing.assert_allclose(site.theta, series.sel(time=site.dates), rtol=1e-6)
        assert np.isfinite(site.theta).sum() == series.count()
        assert (site.lat, site.lon) == pytest.approx((float(series["lat"]), float(series["lon"])))


def era5(land=False):
    """Hourly weather on a global grid from 0 to 360 degrees, and the rain of each hour in mm."""
    lat, lon = np.arange(48, 46.9, -0.5), np.arange(0, 360, 0.5)
    shape, rng = (len(HOURS), len(lat), len(lon)), np.random.default_rng(1)
    rain = rng.exponential(1, shape) * (rng.random(shape) < 0.3)
    stored = rain.reshape(6, 24, *shape[1:]).cumsum(axis=1).reshape(shape) if land else rain
    kelvin = np.broadcast_to(290 + 5 * np.sin(HOURS.hour.values / 24 * 2 * np.pi)[:, None, None], shape)
    dims = ("valid_time", "latitude", "longitude")
    fields = {"tp": (dims, stored / 1000, {"units": "m"}), "t2m": (dims, kelvin, {"units": "K"})}
    fields["pev"] = (dims, -stored, {"units": "m"})
    return xr.Dataset(fields, dict(zip(dims, (HOURS, lat, lon), strict=True))), rain


def test_every_layout_gives_the_same_series(read, tmp_path, monkeypatch):
    monkeypatch.setattr(cube_module, "SLAB_VALUES", 256)
    monkeypatch.setattr(layer_module, "READ_VALUES", 300)
    cube = soil(pd.date_range("2020-01-01", periods=70))
    cube["theta"][::3, 1] = cube["theta"][:, 2, 3] = np.nan
    cube.to_netcdf(tmp_path / "cube.nc")
    cube.transpose("lon", "lat", "time").to_netcdf(tmp_path / "turned.nc")
    cube.chunk(lat=2, lon=2).to_zarr(tmp_path / "cube.zarr", zarr_format=2)
    (tmp_path / "täglich 1").mkdir()
    for day in cube["time"].to_index()[::-1]:
        cube.sel(time=day, drop=True).to_netcdf(tmp_path / "täglich 1" / f"v2_{day:%Y%m%d}.nc")
    listed = cube.stack(location=("lat", "lon")).reset_index("location").transpose("location", "time")
    (tmp_path / "cells").mkdir()
    listed.isel(location=slice(5)).to_netcdf(tmp_path / "cells" / "a.nc")
    listed.isel(location=slice(5, None)).to_netcdf(tmp_path / "cells" / "b.nc")
    place, day = np.nonzero(listed["theta"].notnull().values)
    ragged = listed.drop_dims("time").assign(
        theta=("obs", listed["theta"].values[place, day]), time=("obs", cube["time"].values[day])
    )
    ragged.assign(n=("location", np.bincount(place, minlength=12), {"sample_dimension": "obs"})).to_netcdf(
        tmp_path / "counted.nc"
    )
    indexed = ragged.assign(at=("obs", place, {"instance_dimension": "location"}))
    indexed.isel(obs=np.random.default_rng(0).permutation(len(day))).to_netcdf(tmp_path / "indexed.nc")
    for name in ("cube.nc", "turned.nc", "cube.zarr", "täglich 1", "cells", "counted.nc", "indexed.nc"):
        assert_same(read(tmp_path / name, chunk=4), cube["theta"])
        direct = read.cube.layers["theta"].pieces[0].source.name != "series.zarr"
        assert direct == (name in ("turned.nc", "cube.zarr", "cells"))
    assert_same(read(cube), cube["theta"])
    assert_same(read(cube.stack(location=("lat", "lon"))), cube["theta"])
    assert not read.cube.grid.labels  # pairs could not be stored
    assert_same(read(cube.chunk(time=7)), cube["theta"])


def test_smap_l3_groups_flags_and_positions_only_along_the_swath(read, tmp_path):
    truth = soil()["theta"]
    for number, day in enumerate(DAYS):
        flag = np.full((3, 4), 0)
        flag[0], flag[1, 0], flag[2, 1] = 8, 1, 9
        seen = np.broadcast_to(np.arange(4) != number % 3, (3, 4)) & (np.arange(4) < 3)
        with netCDF4.Dataset(tmp_path / f"SMAP_L3_SM_P_{day:%Y%m%d}_R18290_001.h5", "w") as file:
            for name, suffix in (("AM", ""), ("PM", "_pm")):
                group = file.createGroup(f"Soil_Moisture_Retrieval_Data_{name}")
                dims = [group.createDimension(f"phony{suffix}{n}", size) for n, size in enumerate((3, 4))]
                images = {
                    "soil_moisture": truth.values[number] + 0.05 * bool(suffix),
                    "latitude": LAT[:, None],
                    "longitude": LON,
                    "retrieval_qual_flag": flag,
                }
                for key, values in images.items():
                    group.createVariable(key + suffix, "f4", dims, fill_value=-9999)[:] = np.where(
                        seen, values, -9999
                    )
        truth.values[number][~seen | (flag % 8 > 0)] = np.nan
    assert_same(read(tmp_path), truth)
    np.testing.assert_allclose(read.cube.grid.lon[0], LON, atol=1e-6)
    assert_same(read(tmp_path, variables={"theta": "soil_moisture_pm"}), truth + 0.05)


def test_smap_l4_granules_are_averaged_and_its_flux_becomes_millimetres(read, tmp_path):
    for stamp in pd.date_range("2020-06-01 01:30", periods=15, freq="3h"):
        path, flat = tmp_path / f"SMAP_L4_SM_gph_{stamp:%Y%m%dT%H%M%S}_Vv7032_001.h5", np.ones((3, 4))
        xr.Dataset(
            {"cell_lat": (("y", "x"), flat * LAT[:, None]), "cell_lon": (("y", "x"), flat * LON)}
        ).to_netcdf(path, engine="netcdf4")
        fields = {
            "sm_surface": stamp.hour / 100 + 0.1,
            "sm_rootzone": 0.3,
            "precipitation_total_surface_flux": 1e-4,
            "temp_lowatmmodlay": 283.15,
        }
        xr.Dataset({k: (("y", "x"), flat * v) for k, v in fields.items()}).to_netcdf(
            path, "a", group="Geophysical_Data", engine="netcdf4"
        )
    site = read(tmp_path, weather=[])[5]
    np.testing.assert_allclose([site.theta[0], site.precip_mm[0], site.tair_c[0]], [0.215, 8.64, 10])
    assert np.isnan(site.precip_mm[1])  # seven granules of eight
    assert (site.depth_cm, read(tmp_path, variables={"theta": "sm_rootzone"})[5].depth_cm) == (2.5, 50)


def test_a_relative_product_keeps_its_unit_and_loses_its_codes(read):
    codes = np.resize(np.array([100, 200, 241, 253, 255, 0], "uint8")[:, None, None], (6, 1, 1)) * np.ones(
        (3, 4), "uint8"
    )
    image = (
        soil()
        .drop_vars("theta")
        .assign(ssm=(DIMS, codes, {"units": "%", "scale_factor": 0.5, "_FillValue": 255}))
    )
    site = read(image)[0]
    np.testing.assert_array_equal(site.theta, [0.5, 1, np.nan, np.nan, np.nan, 0])
    assert site.theta_unit == "fraction of saturation"


@pytest.mark.parametrize("land", [False, True])
def test_hourly_reanalysis_on_another_grid(read, tmp_path, land):
    weather, rain = era5(land)
    weather.isel(valid_time=slice(30)).to_netcdf(tmp_path / "a.nc")
    weather.isel(valid_time=slice(30, None)).drop_sel(valid_time="2020-06-04 00:00").to_netcdf(
        tmp_path / "b.nc"
    )
    pixels = soil().assign_coords(lat=[47.6, 47.1, 46.6], lon=[-0.6, -0.2, 0.2, 0.6])
    sites = read(pixels, weather=[tmp_path])
    for number, (row, column) in {0: (1, 719), 1: (1, 0), 2: (1, 0), 7: (2, 1)}.items():
        expected = rain[:, row, column].reshape(6, 24).sum(axis=1)
        expected[2] = np.nan  # its last hour is missing
        np.testing.assert_allclose(sites[number].precip_mm, expected)
    pet = hargreaves(sites[0].dates, 47.6, np.full(6, 11.85), np.full(6, 21.85))
    np.testing.assert_allclose(sites[0].pet_mm, pet * [np.nan, 1, 1, np.nan, 1, 1])
    assert np.isnan(sites[8].precip_mm).all()
    assert "4 places lie outside" in read.cube.notes[1]


def test_reanalysis_whose_clock_cannot_be_told_is_refused_until_it_is_given(read):
    weather, rain = era5(land=True)
    midnights = weather.isel(valid_time=slice(23, None, 24))
    with pytest.raises(InputError, match="--accumulation"):
        read(soil(), weather=[midnights])
    site = read(soil(), weather=[midnights], accumulation="era5-land")[2]
    np.testing.assert_allclose(site.precip_mm, rain[:, 1, 0].reshape(6, 24).sum(axis=1))
    with pytest.raises(InputError, match="needs all 24"):
        read(soil(), weather=[era5()[0].isel(valid_time=slice(5, None, 6))])


def test_time_bounds_say_which_day_a_total_belongs_to(read):
    ends = DAYS + pd.Timedelta(days=1)
    rain = xr.Dataset({name: soil(ends)["theta"] * 10 for name in ("precip_mm", "pet_mm")})
    rain["time_bnds"] = (("time", "nv"), np.column_stack([DAYS, ends]))
    rain["time"].attrs["bounds"] = "time_bnds"
    np.testing.assert_allclose(read(soil(), weather=[rain])[0].precip_mm, rain["precip_mm"][:, 0, 0])


def test_one_weather_series_without_a_position_serves_all_pixels(read):
    sites = read(soil().assign(precip_mm=("time", np.arange(6)), pet_mm=("time", np.ones(6))), weather=[])
    assert {tuple(site.precip_mm) for site in sites.values()} == {(0, 1, 2, 3, 4, 5)}


def test_finer_weather_is_averaged_over_the_pixel_and_its_sea_left_out(read):
    fine = {"lat": np.repeat(LAT, 3) + np.tile([1, 0, -1], 3) / 12, "lon": np.arange(-7, 5) / 12}
    values = np.random.default_rng(2).uniform(0, 9, (6, 9, 12))
    values[:, :2, :2] = np.nan  # the first pixel's centre too
    weather = xr.Dataset(dict.fromkeys(("precip_mm", "pet_mm"), (DIMS, values)), fine | {"time": DAYS})
    means = weather["precip_mm"].coarsen(lat=3, lon=3).mean().values.reshape(6, 12)
    sites = read(soil(), weather=[weather])
    np.testing.assert_allclose(np.transpose([sites[n].precip_mm for n in range(12)]), means)


@pytest.mark.parametrize(
    "weather", [["pet_mm"], ["tair_c"], ["tmin_c", "tmax_c", "dewpoint_c", "sunshine_h"]]
)
def test_a_pixel_has_the_series_of_the_same_station(read, weather):
    cube = soil(pd.date_range("2018-01-01", periods=900)).astype(float)
    noise = cube["theta"] * 10  # 1 to 4
    every = {"pet_mm": noise - 2, "tair_c": 4 * noise, "tmin_c": noise, "tmax_c": 5 * noise}
    every |= {"dewpoint_c": noise - 1, "sunshine_h": noise}
    cube = cube.assign(suction_kpa=10 * noise - 20, precip_mm=noise, **{key: every[key] for key in weather})
    cube["theta"][:800, 0, 0] = cube["suction_kpa"][:800, 0, 0] = np.nan
    pixel = read(cube, weather=[])[0]
    (station,) = to_sites(sr.read(cube.isel(lat=0, lon=0).to_dataframe()))
    assert np.nanmin(station.suction_kpa) < -5
    for name in UNITS:
        np.testing.assert_allclose(getattr(pixel, name), getattr(station, name), err_msg=name)


def test_pixels_have_their_soil_and_know_whose_weather_they_share(read):
    flags = {"flag_values": [1, 2], "flag_meanings": "Sandy_Loam peat"}
    cube = soil().assign(sand_pct=("lon", [80.5, -9999, 3, 4]), texture=("lon", [1, 2, 0, 1], flags))
    sites = read(cube, weather=[era5()[0]])
    assert [sites[n].texture for n in range(3)] == ["sandy loam", "", ""]
    np.testing.assert_equal([sites[0].sand_pct, sites[1].sand_pct], [80.5, np.nan])
    assert read(cube.assign(texture=("lat", ["CLAY", "", "silt"])))[0].texture == "clay"
    for one in sites.values():
        for other in sites.values():
            assert (one.weather_id == other.weather_id) == np.array_equal(one.precip_mm, other.precip_mm)


def test_a_transect_keeps_its_latitude(read):
    assert [(s.lat, s.lon) for s in read(soil().isel(lat=1)).values()] == [(47.25, lon) for lon in LON]


def with_weather(cube, **changes):
    return cube.assign(precip_mm=cube["theta"] * 10, pet_mm=cube["theta"] * 10).assign(changes)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (lambda c: [c], "no rain"),
        (
            lambda c: [with_weather(soil(pd.date_range("2020", periods=24, freq="MS")))],
            "theta has one value a month",
        ),
        (
            lambda c: [
                c.rename(lat="y", lon="x"),
                with_weather(c).drop_vars("theta").rename(lat="y", lon="x").sortby("y"),
            ],
            "none of the places",
        ),
        (lambda c: [with_weather(c).drop_vars("pet_mm")], "no PET"),
        (lambda c: [with_weather(c).rename(theta="wet")], "--variable theta=NAME"),
        (lambda c: [with_weather(c, theta=c["theta"] * 100)], "typical theta of 2"),
        (lambda c: [with_weather(c, suction_kpa=-200 * c["theta"])], "its sign"),
        (lambda c: [with_weather(c, pet_mm=-10 * c["theta"])], "its sign"),
        (lambda c: [with_weather(c, precip_mm=c["theta"].assign_attrs(units="in"))], "has the unit 'in'"),
        (lambda c: [with_weather(c), c.copy()], "both have theta for 2020-06-01"),
        (lambda c: [with_weather(c), c.rename(theta="swvl1")], "--variable theta=swvl1"),
        (lambda c: [with_weather(c), c.assign_coords(lat=LAT + 1)], "different grids"),
        (lambda c: [with_weather(c).expand_dims(depth=[5, 10])], "Select one level"),
        (lambda c: [with_weather(c).isel(time=slice(0))], "is empty"),
        (lambda c: [with_weather(c).drop_vars("time")], "no time coordinate"),
        (lambda c: [with_weather(c).convert_calendar("noleap")], "calendar"),
        (lambda c: [c, with_weather(c).drop_vars("theta").assign_coords(lon=LON + 9)], "none of the places"),
        (
            lambda c: [c, with_weather(soil(DAYS + pd.Timedelta(days=99))).drop_vars("theta")],
            "covers 2020-09",
        ),
        (lambda c: [c, with_weather(c).drop_vars("theta").isel(time=[0, 5])], "daily or finer"),
    ],
)
def test_unusable_input_is_named(read, inputs, message):
    with pytest.raises(InputError, match=message):
        read(*inputs(soil()), weather=[])


def test_a_damaged_file_is_named(read, tmp_path):
    soil().to_netcdf(tmp_path / "cut.nc")
    (tmp_path / "cut.nc").write_bytes((tmp_path / "cut.nc").read_bytes()[:3000])
    with pytest.raises(InputError, match=r"cut\.nc cannot be read"):
        read(tmp_path)


@given(st.floats(-80, 80), st.floats(-180, 360), st.sampled_from([0, -180]), st.booleans())
def test_a_place_falls_in_the_cell_around_it(lat, lon, west, descending):
    rows, columns = np.arange(-90, 91.0, 2)[:: -1 if descending else 1], np.arange(west, west + 360.0, 2)
    cell = Grid(("lat", "lon"), rows[:, None], columns[None]).cells_at(np.array([lat]), np.array([lon]))[0]
    assert cell >= 0
    assert abs(rows[cell // 180] - lat) <= 1.001
    assert abs((columns[cell % 180] - lon + 180) % 360 - 180) <= 1.001


@pytest.mark.parametrize(
    ("path", "name", "flag", "good"),
    [
        ("esa_cci_v081", "sm", "flag", [0]),
        ("smap_l3_v8_am", "soil_moisture", "retrieval_qual_flag", [0, 8]),
        ("smos_ic", "Soil_Moisture", "Quality_Flag", [0]),
    ],
)
def test_real_series_keep_what_their_flags_allow(read, data, path, name, flag, good):
    path = data / "satellite" / "tuw_cell_timeseries" / path / "0165.nc"
    with xr.open_dataset(path) as file:
        kept = file[name].where(file[flag].isin(good) & (file[name] >= 0)).load()
    sites = read(path)
    assert sum(np.isfinite(site.theta).sum() for site in sites.values()) == kept.count() > 500
    assert sum(np.nansum(site.theta) for site in sites.values()) == pytest.approx(float(kept.sum()), rel=1e-5)


def test_real_images(read, data):
    sites = read(data / "satellite" / "smos_l3", chunk=20_000)
    dims, coords, crs = coordinates(read.cube.grid)
    assert (dims, crs["grid_mapping_name"]) == (("y", "x"), "lambert_cylindrical_equal_area")
    steps = [np.diff(xr.Coordinates(coords)[dim]).mean() for dim in dims]
    np.testing.assert_allclose(steps, 25_025.26, rtol=1e-5)  # EASE-2
    assert {str(day) for site in sites.values() for day in site.dates} == {"2015-05-06", "2015-05-07"}
    (site, *_) = read(data / "satellite" / "smap_l4", chunk=4000).values()
    assert (str(site.dates[0]), site.depth_cm) == ("2015-04-01", 50)
    with pytest.raises(InputError, match="Swaths"):
        read(data / "satellite" / "smap_l2_h5")
