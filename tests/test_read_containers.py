import gzip
import sys
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reading import on, only_site, rows, said, sites_of, workbook, write

import soilresponse as sr

TEXT = "\n".join(["date,theta", *rows("{t:%F},0.3{n}"), ""]).encode()
THETA = [0.30, 0.31, 0.32, 0.33]
DAYS = pd.date_range("2021-03-13", periods=4)
WATER = {"standard_name": "volume_fraction_of_condensed_water_in_soil", "units": "1"}
RAIN = {"standard_name": "precipitation_amount", "units": "kg m-2"}


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name, content in members.items():
            out.writestr(name, content)
    return path


def netcdf(path, variables, coords=None, **options):
    xr.Dataset(variables, {"time": DAYS} if coords is None else coords).to_netcdf(path, **options)
    return path


def test_gzip_is_read_by_its_inner_name_alone_in_a_folder_and_in_a_zip(tmp_path):
    book = workbook(tmp_path / "b.xlsx", data=[["date", "theta"], *zip(DAYS, THETA, strict=True)])
    members = {"a.csv.gz": gzip.compress(TEXT), "b.xlsx.GZ": gzip.compress(book.read_bytes())}
    (folder := tmp_path / "in").mkdir()
    for name, content in members.items():
        (folder / name).write_bytes(content)
    for given in (folder, [folder / name for name in members], archive(tmp_path / "c.zip", members)):
        assert {name: list(site.theta) for name, site in sites_of(given).items()} == {"a": THETA, "b": THETA}


def test_a_gzip_file_does_not_hide_behind_an_unpacked_one(tmp_path):
    (tmp_path / "a.csv").write_bytes(TEXT)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT.replace(b"0.3", b"0.2")))
    assert sorted(site.theta[0] for site in sites_of(tmp_path).values()) == [0.2, 0.3]


def test_a_cut_gzip_file_is_refused_and_a_whole_one_read(tmp_path):
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(TEXT)[:-12])
    with pytest.raises(sr.InputError, match="download it again"):
        sr.read(path)
    path.write_bytes(gzip.compress(TEXT))
    assert list(only_site(path).theta) == THETA


def test_a_tar_archive_is_read_once_unpacked(tmp_path):
    (tmp_path / "a.csv").write_bytes(TEXT)
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as out:
        out.add(tmp_path / "a.csv", "a.csv")
    with pytest.raises(sr.InputError, match="Unpack it"):
        sr.read(tmp_path / "all.tar.gz")
    assert list(only_site(tmp_path / "a.csv").theta) == THETA


def test_an_unclean_description_is_set_aside_but_an_unclean_record_is_not(tmp_path):
    ragged = b"id;from\n7;20200101;20201231;mast\n7;20210101;20211231;mast\n"
    path = archive(tmp_path / "a.zip", {"a.csv": TEXT, "Metadaten_Geraete.txt": ragged, "README.txt": ragged})
    assert list(only_site(path).theta) == THETA
    assert "Metadaten_Geraete.txt" in said(path) and "README.txt" in said(path)
    with pytest.raises(sr.InputError, match="not a number"):
        sr.read(archive(path, {"a.csv": TEXT, "wet_with_metadata.csv": TEXT.replace(b"0.31", b"0.3l")}))


def test_netcdf_of_stations_and_depths(tmp_path):
    theta = 0.1 + np.arange(16).reshape(2, 2, 4) / 100
    variables = {
        "v1": (("z", "n", "time"), theta, WATER),
        "v2": (("time", "n"), [[1.0, 2.0]] * 4, RAIN),
        "v3": (("n", "time"), np.full((2, 4), 283.15), {"standard_name": "air_temperature", "units": "K"}),
        "name": ("n", np.array([b"east", b"west"]), {"cf_role": "timeseries_id"}),
        "y": ("n", [47.0, 48.0], {"units": "degrees_north"}),
        "alt": ("n", [400.0, 900.0], {"standard_name": "altitude", "positive": "up", "units": "m"}),
    }
    coords = {"time": DAYS, "z": ("z", [-0.1, -0.3], {"positive": "up", "units": "m"})}
    path = netcdf(tmp_path / "a.nc", variables, coords, format="NETCDF3_CLASSIC")
    for given in (path, archive(tmp_path / "a.zip", {"a.nc": path.read_bytes()})):
        sites = sites_of(given)
        assert list(sites) == ["east_10cm", "east_30cm", "west_10cm", "west_30cm"]
        site = sites["west_30cm"]
        assert (site.depth_cm, site.lat, site.elevation_m, site.precip_mm[0]) == (30, 48, 900, 2)
        assert site.theta == pytest.approx(theta[1, 1]) and site.tair_c == pytest.approx(10)


def test_netcdf_packing_fill_values_and_valid_range(tmp_path):
    stored = np.array([300, -5, 900, 330], "i2")
    attributes = WATER | {"scale_factor": 0.001, "_FillValue": np.int16(-5), "valid_max": np.int16(600)}
    site = only_site(netcdf(tmp_path / "a.nc", {"v": ("time", stored, attributes)}))
    assert site.theta == pytest.approx([0.3, np.nan, np.nan, 0.33], nan_ok=True)


@pytest.mark.parametrize(
    ("unit", "value"), [("kg m-2 s-1", 1 / 3600), ("mm h-1", 1), ("m", 0.001), ("m s-1", 1 / 3.6e6)]
)
def test_netcdf_bounds_place_rain_in_its_day_on_the_files_own_clock(tmp_path, unit, value):
    ends = np.arange(1.0, 49)
    time = {"units": "hours since 2021-03-13 00:00:00 +09:00", "bounds": "edges"}
    variables = {
        "pr": ("time", np.repeat([value, 0], 24), {"standard_name": "precipitation_flux", "units": unit}),
        "edges": (("time", "nv"), np.stack([ends - 1, ends], axis=1)),
    }
    site = only_site(netcdf(tmp_path / "a.nc", variables, {"time": ("time", ends, time)}))
    assert on(site, "precip_mm", "2021-03-13") == pytest.approx(24) and len(site.dates) == 2


def test_netcdf_cell_methods_heights_and_other_quantities(tmp_path):
    def series(value, standard_name, units, **others):
        return "time", np.full(4, value), {"standard_name": standard_name, "units": units, **others}

    variables = {
        "a": series(5.0, "air_temperature", "degC", cell_methods="time: minimum"),
        "b": series(21.0, "air_temperature", "degree_Celsius", cell_methods="time: maximum"),
        "c": series(0.6, "relative_humidity", "1"),
        "d": series(4.0, "wind_speed", "m s-1", coordinates="height"),
        "e": series(200.0, "surface_downwelling_shortwave_flux_in_air", "W m-2"),
        "wind": series(15.0, "wind_speed_of_gust", "m s-1"),
        "rain": series(3.0, "convective_precipitation_amount", "kg m-2"),
        "height": ((), 10.0, {"standard_name": "height", "units": "m"}),
    }
    site = only_site(netcdf(tmp_path / "a.nc", variables), lat=47)
    head = "date,tmin_c,tmax_c,rh_pct,wind speed at 10 m (m/s),solar_mj"
    plain = only_site(write(tmp_path / "b.csv", head, *rows("{t:%F},5,21,60,4,17.28")), lat=47)
    assert site.pet_mm == pytest.approx(plain.pet_mm) and np.isnan(site.precip_mm).all()


@pytest.mark.parametrize(
    "index",
    [("s", [3, 1], {"sample_dimension": "obs"}), ("obs", [0, 0, 0, 1], {"instance_dimension": "s"})],
    ids=["contiguous", "indexed"],
)
def test_netcdf_ragged_lists(tmp_path, index):
    variables = {
        "v": ("obs", THETA, WATER),
        "t": ("obs", DAYS),
        "index": index,
        "name": ("s", ["east", "west"], {"cf_role": "timeseries_id"}),
        "depth": ("s", [0.1, 0.25], {"units": "m"}),
    }
    sites = sites_of(netcdf(tmp_path / "a.nc", variables, {}))
    assert [(s.depth_cm, on(s, "theta", day)) for s, day in zip(sites.values(), DAYS[2:], strict=True)] == [
        (10, 0.32),
        (25, 0.33),
    ]


def test_netcdf_without_standard_names_goes_by_long_names_or_by_the_user(tmp_path):
    variables = {
        "p1": ("time", THETA, {"long_name": "Soil moisture at 20 cm", "units": "m3 m-3"}),
        "bucket": ("time", [0.1, 0, 0, 0], {"units": "cm"}),
    }
    path = netcdf(tmp_path / "a.nc", variables)
    assert "bucket" in said(path)
    site = only_site(path, columns={"bucket": "precip"})
    assert (site.depth_cm, list(site.theta), site.precip_mm[0]) == (20, THETA, 1)


def test_records_saved_as_netcdf_read_back_the_same(tmp_path):
    head = "date,theta_10cm,theta_30cm,suction_kpa_30cm,precip_mm,pet_mm,tair_c,lat,clay_pct,treatment"
    records = sr.read(write(tmp_path / "a.csv", head, *rows("{t:%F},0.2{n},0.3,4{n},1.5,2.5,9,47,22,dry")))
    records.drop_attrs(deep=False).to_netcdf(tmp_path / "b.nc")
    xr.testing.assert_equal(sr.read(tmp_path / "b.nc"), records)


def test_a_cube_is_for_the_grid_commands_and_one_cell_of_it_is_read(tmp_path):
    cube = xr.Dataset(
        {"v": (("time", "lat", "lon"), np.full((4, 2, 2), 0.3), WATER)},
        {"time": DAYS, "lat": [47.0, 48.0], "lon": [7.0, 8.0]},
    )
    cube.to_netcdf(tmp_path / "cube.nc")
    with pytest.raises(sr.InputError, match="soilresponse grid"):
        sr.read(tmp_path / "cube.nc")
    cube.isel(lat=[1], lon=[0]).to_netcdf(tmp_path / "cell.nc")
    site = only_site(tmp_path)
    assert (site.name, site.lat, site.lon, site.theta[0]) == ("cell", 48, 7, 0.3)


def test_netcdf_without_its_library_or_damaged(tmp_path, monkeypatch):
    with pytest.raises(sr.InputError, match="not readable as NetCDF"):
        sr.read(write(tmp_path / "b.nc", "Not found"))
    path = netcdf(tmp_path / "a.nc", {"v": ("time", THETA, WATER)})
    with monkeypatch.context() as patch, pytest.raises(sr.InputError, match=r"soilresponse\[netcdf\]"):
        patch.setitem(sys.modules, "netCDF4", None)
        sr.read(path)
    assert list(only_site(path).theta) == THETA
