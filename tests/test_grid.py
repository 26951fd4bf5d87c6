"""The three analyses over a grid: what they find, and what they write."""

import inspect
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import soilresponse as sr
from soilresponse.api.grid import Options
from soilresponse.demo.satellite import as_retrieved, true_cube
from soilresponse.demo.simulate import random_network
from soilresponse.grid.resilience import PIXEL_PRIORS
from soilresponse.grid.shared_shift import REGIONS, shared_steps
from soilresponse.grid.store import read_maps
from soilresponse.io.cubes.files import list_sources
from soilresponse.periods import parse_span
from soilresponse.records import to_records
from soilresponse.report.map_figure import in_words
from soilresponse.resilience.default import assess_station
from soilresponse.resilience.verdict import Verdict

QUIET = {"workers": 1, "progress": False}
PATCH = np.zeros((18, 18), bool)
PATCH[3:11, 5:13] = True


@pytest.fixture(scope="module")
def cube():
    return as_retrieved(true_cube(PATCH, seed=3))


@pytest.fixture(scope="module")
def verdicts(cube):
    return sr.grid_resilience(cube, event=2018, chunk=100, **QUIET)


@pytest.fixture(scope="module")
def corner(cube):
    """Six pixels across the patch's edge, one of them sea."""
    part = cube.isel(lat=[2, 3], lon=[4, 5, 6]).copy(deep=True)
    part["theta"][:, 0, 0] = np.nan
    return part


def words(values):
    return in_words(values).values


def as_stations(cube, **more):
    table = cube.astype(float).to_dataframe().reset_index().rename(columns={"time": "date"})
    return table.assign(site=table["lat"].astype(str) + " " + table["lon"].astype(str), **more)


def for_a_while(cube, *corners):
    """From 0 to 1 and back, with corners at these four times in years."""
    year = cube["time"].dt.year + cube["time"].dt.dayofyear / 365
    return year.copy(data=np.interp(year, corners, [0, 1, 1, 0]))


def at_station(maps, name):
    lat, lon = map(float, name.split())
    return maps.sel(lat=lat, lon=lon)


def test_a_planted_patch_is_found_and_false_alarms_stay_nominal(verdicts):
    maps = verdicts.maps
    state, found = words(maps["state"]), maps["discovery"].values == 1
    assert (state[PATCH] == "changed").mean() > 0.9
    assert np.isin(state[~PATCH], ["changed", "resilient"]).mean() <= 0.05
    assert (state[~PATCH] == "stable").mean() > 0.8
    assert found[PATCH].mean() > 0.9
    assert found[~PATCH].sum() <= 0.05 * found.sum()
    assert maps["drift"].values[PATCH].mean() == pytest.approx(5, abs=0.7)
    assert not verdicts.warnings  # neither the patch nor the drought is a change of satellite


def test_a_pixel_equals_a_station_that_has_no_probe_to_fail(cube, monkeypatch):
    monkeypatch.setitem(assess_station.__kwdefaults__, "priors", PIXEL_PRIORS)
    part = cube.isel(lat=[0, 5, 17], lon=[6, 17])
    part["pet_mm"] = part["pet_mm"].where(part["pet_mm"] > 0.3, -0.8)  # dew
    assert (part["pet_mm"] < 0).mean() > 0.02
    verdicts = sr.grid_resilience(part, event=2018, **QUIET)
    stations = sr.assess_resilience(as_stations(part), event=2018)
    assert {"stable", "changed"} <= set(stations.summary["state"])
    for _, row in stations.summary[["site", *Verdict().row()]].iterrows():
        pixel = at_station(verdicts.maps, row["site"])
        row["reason"] = row["reason"].replace(" No other depth confirms it.", "")
        for name, value in row.drop("site").items():
            if "flag_meanings" in pixel[name].attrs:
                assert words(pixel[name]) == (value or "none")
            elif isinstance(value, float):
                assert float(pixel[name]) == pytest.approx(value, rel=1e-5, nan_ok=True), name
            else:
                assert pixel[name].values == value or (pd.isna(value) and pd.isna(pixel[name].values)), name
        yearly = stations.yearly[stations.yearly["site"] == row["site"]]
        np.testing.assert_allclose(pixel["bias"].sel(year=yearly["year"].values), yearly["bias"], rtol=1e-5)


@pytest.mark.parametrize("size", [-1.0, 4.0])
def test_a_step_that_all_share_is_a_change_of_satellite(cube, size):
    cube, patch = cube.isel(lat=slice(None, None, 2)), PATCH[::2]
    after = cube["time"] >= np.datetime64("2021-06-15")
    result = sr.grid_resilience(cube.assign(theta=cube["theta"] - after * size / 100), event=2018, **QUIET)
    day, found = result.maps.attrs["satellite_changes"].split(":")
    assert abs(np.datetime64(day) - np.datetime64("2021-06-15")) <= np.timedelta64(10, "D")
    assert float(found) == pytest.approx(size, abs=0.5)
    assert f"Probable change of satellite on {day}" in result.html()
    assert np.isin(words(result.maps["state"])[~patch], ["changed", "resilient"]).mean() <= 0.05
    assert np.median(result.maps["drift"].values[patch]) == pytest.approx(5, abs=1)  # up to the step


def test_a_step_in_scattered_pixels_is_no_change_of_satellite(cube):
    third = xr.DataArray(np.indices(PATCH.shape).sum(axis=0) % 3 == 0, dims=("lat", "lon"))
    step = 0.04 * third * (cube["time"] >= np.datetime64("2021-06-15"))
    assert not sr.grid_resilience(cube.assign(theta=cube["theta"] + step), event=2018, **QUIET).warnings


@pytest.mark.parametrize(("day", "size"), [("2019-01-15", 2), ("2018-08-01", -2)])
def test_a_step_hidden_in_the_drought_does_not_pass_for_changed_soils(day, size):
    patch = PATCH[:12, :12] & (np.arange(12) < 9)
    cube = as_retrieved(true_cube(patch, weather_cells=12, seed=1))
    cube["theta"] -= (cube["time"] >= np.datetime64(day)) * np.float32(size / 100)
    result = sr.grid_resilience(cube, event=2018, **QUIET)
    assert np.isin(result["state"].values[~patch], ["changed", "resilient"]).mean() <= 0.05
    assert (result["discovery"].values[~patch] == "yes").sum() <= 1
    assert "change of satellite" in repr(result)
    trusted = sr.grid_resilience(cube, event=2018, same_satellite=True, **QUIET)
    assert (trusted["state"].values[~patch] == "changed").mean() > 0.05  # the step does raise alarms
    assert not trusted.warnings


@pytest.mark.parametrize(("size", "overlap"), [(3, 0.001), (3, 0.5), (-3, 0.5)])
def test_a_satellite_in_use_for_two_years_does_not_pass_for_resilient_soils(cube, size, overlap):
    """Where a product blends two satellites for a while, there is no step to date."""
    part = cube.isel(lat=slice(11, None), lon=slice(10))
    in_use = for_a_while(part, 2018.415, 2018.415 + overlap, 2020.415, 2020.415 + overlap)
    part = part.assign(theta=part["theta"] - in_use * size / 100)
    trusted = sr.grid_resilience(part, event=2018, same_satellite=True, **QUIET)
    assert (trusted["state"] == "resilient").mean() > 0.2
    assert not trusted.warnings
    result = sr.grid_resilience(part, event=2018, **QUIET)
    assert (result["state"] == "resilient").mean() <= 0.05
    assert (result["state"] == "changed").sum() <= 1
    assert "change of satellite" in result.warnings[0]
    assert ("drier" if size > 0 else "wetter") in result.warnings[0]
    if len(result.maps.attrs["satellite_changes"].split()) == 2:  # both ends were sharp enough to be dated
        assert overlap < 0.01
        return
    assert "for a while up to" in result.warnings[0]
    withheld = result.table[result.table["reason_code"] == "the whole map drifts"]
    assert len(withheld) == result.maps.attrs["withheld"]
    assert (set(withheld["state"]), set(withheld["cause"])) == ({"inconclusive"}, {"unknown"})


@pytest.mark.parametrize("shared", [0, 2])
def test_a_resilient_patch_stands_out_from_the_map(cube, shared):
    part = cube.isel(lat=slice(11, None), lon=slice(10))
    patch, course = part["lon"] < -0.6, for_a_while(part, 2018.3, 2018.8, 2020, 2020.9)
    part = part.assign(theta=part["theta"] - course * (5 * patch + shared) / 100)
    found = sr.grid_resilience(part, event=2018, **QUIET)["state"] == "resilient"
    alone = sr.grid_resilience(part, event=2018, same_satellite=True, **QUIET)["state"] == "resilient"
    assert found.where(patch).mean() == alone.where(patch).mean() > 0.6
    assert found.where(~patch).mean() <= 0.05


@pytest.mark.parametrize(
    ("day", "size", "reported"),
    [
        ("2018-11-01", 0.7, False),  # the model's own error at the first rain is about this large
        ("2019-03-01", -0.7, False),  # where the rain returns only in the next year
        ("2018-11-01", 1.5, True),
        ("2021-11-01", 0.7, True),
    ],
)
def test_the_end_of_a_drought_is_no_change_of_satellite(day, size, reported):
    days = np.arange("2014", "2024", dtype="datetime64[D]")
    noise = np.random.default_rng(0).normal(0, 0.3, (REGIONS, len(days)))
    residuals = size * (days >= np.datetime64(day)) + noise
    steps = shared_steps(days, residuals, np.ones_like(residuals), parse_span("2018", "--event"))
    assert [str(step.date) for step in steps] == ([day] if reported else [])


def test_a_patch_that_changes_at_once_is_no_change_of_satellite(cube):
    part = cube.isel(lat=slice(11, None), lon=slice(None, None, 2))
    patch = part["lon"] < 0.1
    step = 0.05 * patch * (part["time"] >= np.datetime64("2018-08-01"))
    result = sr.grid_resilience(part.assign(theta=part["theta"] - step), event=2018, **QUIET)
    assert not result.warnings
    assert ((result["state"] == "changed") == patch).mean() > 0.9


def test_the_result_reads_well_in_a_notebook(corner):
    result = sr.grid_resilience(corner["theta"], weather=corner, event=2018, **QUIET)
    assert result["state"].values.tolist() == [["", "stable", "stable"], ["stable", "changed", "changed"]]
    assert result.table["state"].tolist() == ["stable"] * 3 + ["changed"] * 2
    assert result.table.loc[4, ["lat", "lon"]].tolist() == [54.25, 0.5]
    assert "2 changed" in result.maps["state"].attrs["long_name"]
    assert len(result.plot("pooled_residual").data) == 2
    for name, at in (("NSE", {}), ("reason", {}), ("event_start", {}), ("bias", {"year": 1990})):
        with pytest.raises(sr.InputError, match=name):
            result.plot(name, **at)
    with pytest.raises(sr.InputError, match="named DataArray"):
        sr.grid_resilience(corner.to_dataframe())
    with pytest.raises(TypeError, match="no option 'chunks'"):
        sr.grid_resilience(corner, chunks=4)


@pytest.fixture(scope="module")
def sites():
    return [made.site for made in random_network(4, years=3, state="stable", suction="tensiometer")]


@pytest.fixture(scope="module")
def model(sites):
    return sr.SuctionModel().fit(to_records(sites))


def test_a_pixel_is_not_taken_for_the_station_with_its_number(sites, model):
    records = to_records(sites)
    pixels = records.drop_vars("suction_kpa")
    numbered = sr.SuctionModel().fit(records.assign_coords(site=list("0123")))
    found, expected = (sr.grid_suction(pixels, model=m, **QUIET)["low_kpa"] for m in (numbered, model))
    assert expected.count() > 1000
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_suction_of_a_pixel_equals_that_of_a_station(sites, model, tmp_path):
    records = to_records(sites).drop_vars("suction_kpa").assign_coords(site=list("abcd"))
    maps = sr.grid_suction(records, tmp_path / "suction.nc", model=model, chunk=3, **QUIET).maps
    daily = model.predict(records).daily.set_index(["site", "date"])
    assert len(daily) > 1000
    pixels = maps[["suction_kpa", "low_kpa", "high_kpa", "obstacle"]].to_dataframe().loc[daily.index]
    for name in ("suction_kpa", "low_kpa", "high_kpa"):
        np.testing.assert_allclose(pixels[name], daily[name], rtol=1e-6)
    assert maps["suction_kpa"].count() == len(daily)
    assert not (maps["may_drive"] == 1).any()  # 10 cm is not the depth of the rules
    assert (sr.grid_suction(records, model=model, accept_depth=True, **QUIET)["may_drive"] == "yes").any()


def test_a_pixel_keeps_ponded_suction_and_dew_as_a_station_does(sites, model):
    records = to_records(sites).assign_coords(site=list("abcd"))
    records["suction_kpa"] -= records["suction_kpa"].quantile(0.2, "time").drop_vars("quantile")
    records["pet_mm"] = records["pet_mm"].where(records["pet_mm"] > 0.6, -0.8)
    assert min((records[name] < -0.5).sum() for name in ("suction_kpa", "pet_mm")) > 100
    maps = sr.grid_suction(records, model=model, **QUIET).maps
    daily = model.predict(records).daily.set_index(["site", "date"])
    pixels = maps[["suction_kpa", "low_kpa", "high_kpa"]].to_dataframe().loc[daily.index]
    for name in ("suction_kpa", "low_kpa", "high_kpa"):
        np.testing.assert_allclose(pixels[name], daily[name], rtol=1e-5)


def test_stored_maps_open_as_the_result_that_made_them(corner, tmp_path):
    made = sr.grid_resilience(corner, tmp_path / "maps.zarr", event=2018, **QUIET)
    opened = sr.open_maps(str(tmp_path / "maps.zarr"))
    assert opened.table.equals(made.table)
    assert repr(opened) == repr(made)
    with pytest.raises(sr.InputError, match="holds no maps"):
        sr.open_maps(tmp_path / "other.zarr")


def test_auv_compares_stations_with_each_product(corner, tmp_path, command):
    corner.to_netcdf(tmp_path / "passive.nc")
    (corner[["theta"]] * 0.7).to_netcdf(tmp_path / "drier.nc")
    table = as_stations(corner.isel(lat=[1]))
    pd.concat([table, table[table["lon"] == 0].assign(site="far", lat=10.0)]).to_csv(
        tmp_path / "st.csv", index=False
    )
    products = (tmp_path / "passive.nc", tmp_path / "drier.nc")
    done = command(
        "grid", "auv", *products, "--stations", tmp_path / "st.csv", "--out", tmp_path / "auv", "--workers", 1
    )
    assert done.status == 0, done.err
    pairs = pd.read_csv(tmp_path / "auv" / "comparison.csv").set_index(["product", "site"])
    assert "no water content at this station" in pairs.loc[("drier", "far"), "reason"]
    same, drier = (pairs.loc[name].drop("far") for name in ("passive", "drier"))
    np.testing.assert_allclose(same["product_auv"], same["station_auv"], rtol=1e-3)
    assert (drier["product_auv"] < drier["station_auv"]).all()
    maps = read_maps(tmp_path / "auv")
    np.testing.assert_allclose(
        [at_station(maps, s)["auv"] for s in same.index], same["station_auv"], rtol=1e-3
    )


@pytest.mark.parametrize("name", ["Ergebnis ü.zarr", "maps.nc"])
def test_the_command_writes_maps_that_follow_cf(corner, tmp_path, command, name):
    corner.to_netcdf(tmp_path / "cube.nc")
    words_ = ("grid", "resilience", tmp_path, "--event", 2018, "--out", tmp_path / name, "--workers", 1)
    done = command(*words_)
    assert done.status == 0, done.err
    assert "inconclusive" in done.out
    with xr.open_dataset(tmp_path / name, mask_and_scale=False, decode_times=False) as maps:
        assert maps["state"].dtype == np.int8
        assert maps["state"].attrs["flag_meanings"] == "stable resilient changed inconclusive"
        assert maps["state"][0, 0] == maps["state"].attrs["_FillValue"]
        assert "no usable water content" in str(maps["reason"].values[0, 0])
        assert maps[maps["drift"].attrs["grid_mapping"]].attrs["grid_mapping_name"] == "latitude_longitude"
        assert all("long_name" in maps[variable].attrs for variable in maps if variable != "crs")
    (record,) = tmp_path.rglob("*run.json")
    assert json.loads(record.read_bytes())["options"]["event"] == "2018-01-01 to 2018-12-31"
    assert len(list(tmp_path.rglob("*report.html"))) == 1
    assert not list(tmp_path.glob("*.unfinished"))

    assert "already holds" in command(*words_).err  # though the maps now lie among the inputs
    refused = command(*words_, "--min-change", 3)
    assert refused.status == 2
    assert "min_change" in refused.err
    assert command(*words_, "--min-change", 3, "--overwrite").status == 0
    assert read_maps(tmp_path / name)["threshold"].min() == 3


@pytest.mark.filterwarnings("ignore:Object at")
def test_nothing_of_the_users_is_replaced(corner, tmp_path, command):
    corner.to_netcdf(tmp_path / "cube.nc")
    corner.to_netcdf(tmp_path / "other.nc")
    sr.grid_resilience(corner, tmp_path / "earlier", **QUIET)
    sr.grid_resilience(corner, tmp_path / "plain.nc", report=False, **QUIET).maps.to_netcdf(
        tmp_path / "copy.nc"
    )
    sr.grid_resilience(corner, tmp_path / "grown", **QUIET)
    corner[["tair_c"]].isel(time=0, drop=True).to_zarr(tmp_path / "grown", mode="a")
    mine = [
        "notes/mine.txt",
        "earlier/.git",
        "maps.report.html",
        "plain.report.html",
        "busy.unfinished/.mine",
    ]
    for name in mine:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("mine", encoding="utf-8")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = contents()
    files = ("cube.nc", "other.nc", "maps.nc", "plain.nc", "plain.nc4", "copy.nc", "maps.tif")
    for out in (*files, "notes", "earlier", "grown", "busy", "notes/mine.txt/below"):
        done = command("grid", "resilience", tmp_path / "cube.nc", "--out", tmp_path / out, "--overwrite")
        assert (done.status, "another --out" in done.err) == (2, True), done.err
    assert contents() == before


@pytest.mark.parametrize(
    ("name", "part"),
    [("m.zarr", "m.zarr/drift/.zattrs"), ("m.zarr", "m.zarr/report.html"), ("m.nc", "m.report.html")],
)
@pytest.mark.parametrize("by_0_2_0", [False, True])
def test_overwrite_replaces_maps_only_while_they_are_unchanged(corner, tmp_path, name, part, by_0_2_0):
    def run():
        sr.grid_resilience(corner, tmp_path / name, overwrite=True, **QUIET)
        (file,) = tmp_path.rglob("*run.json")
        if by_0_2_0:  # its record has names alone, and lists itself
            record = json.loads(file.read_bytes())
            del record["checksums"], record["record_checksum"]
            file.write_text(json.dumps(record | {"outputs": [*record["outputs"], file.name]}))
        return file.stat().st_mtime

    run()
    later = run() + 1
    (tmp_path / part).write_text("{}")
    os.utime(tmp_path / part, (later, later))
    with pytest.raises(sr.InputError, match=r"(drift|report\.html): .*changed since"):
        run()
    assert (tmp_path / part).read_text() == "{}"


@pytest.mark.parametrize("name", ["m.run.json", "m.report.html", "m.nc"])
def test_a_run_follows_a_crash_among_the_companions(corner, tmp_path, monkeypatch, name):
    run, replace = partial(sr.grid_resilience, corner, tmp_path / "m.nc", **QUIET), Path.replace
    run()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", lambda a, b: sys.exit() if b == tmp_path / name else replace(a, b))
        run(event=2018, overwrite=True)
    run(event=2018)
    assert {path.name for path in tmp_path.iterdir()} == {"m.nc", "m.report.html", "m.run.json"}


def test_maps_among_the_inputs_hide_only_themselves(corner, tmp_path):
    mine = [tmp_path / name for name in ("a.unfinished/a.nc", "maps.nc", "maps.zarr/b.nc")]
    for name in ("maps.nc", "maps.zarr", "other.nc"):
        sr.grid_resilience(corner, tmp_path / name, report=False, **QUIET).maps.close()
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"mine")
    assert list_sources([tmp_path]) == mine


def test_maps_do_not_tell_where_their_inputs_lie(corner, tmp_path):
    corner.to_netcdf(tmp_path / "cube.nc")
    result = sr.grid_resilience(tmp_path / "cube.nc", tmp_path / "m", weather=tmp_path / "cube.nc", **QUIET)
    texts = [(tmp_path / "m" / name).read_text() for name in ("run.json", "report.html", ".zmetadata")]
    assert not any(tmp_path.name in text for text in (*texts, *result.table["reason"]))


def test_maps_that_lost_a_part_do_not_pass_for_whole(corner, tmp_path):
    run = partial(sr.grid_resilience, corner, tmp_path / "maps.zarr", **QUIET)
    run(report=False)
    run()
    assert (tmp_path / "maps.zarr" / "report.html").exists()
    shutil.rmtree(tmp_path / "maps.zarr" / "drift")
    with pytest.raises(sr.InputError, match="drift is missing"):
        run()
    assert run(overwrite=True)["drift"].count() == 5


def test_an_input_is_not_taken_for_the_maps_that_share_its_name(corner, tmp_path):
    corner.to_netcdf(tmp_path / "smap.h5", engine="netcdf4")
    first, again = (sr.grid_resilience(tmp_path, tmp_path / "smap.nc", **QUIET) for _ in range(2))
    assert first.summary.equals(again.summary)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": 1990}, "outside the records"),
        ({"chunk": 0}, "--chunk"),
        ({"variables": {"rain": "x"}}, "one of"),
    ],
)
def test_a_refused_run_leaves_nothing(corner, tmp_path, options, message):
    with pytest.raises(sr.InputError, match=message):
        sr.grid_resilience(corner, tmp_path / "maps", **options, **QUIET)
    assert not list(tmp_path.iterdir())


def test_pixels_that_cannot_be_judged_say_why(corner):
    cube = corner.copy(deep=True)
    cube["theta"][:, 0, 1] = 0.2
    cube["precip_mm"][:, 0, 2] = cube["theta"][100:, 1, 0] = np.nan
    maps = sr.grid_resilience(cube, event=2018, **QUIET).maps
    assert words(maps["state"]).ravel().tolist() == ["", *["inconclusive"] * 3, "changed", "changed"]
    assert len(set(maps["reason"].values.ravel()[:4])) == 4
    with pytest.raises(sr.InputError, match="No pixel has water content"):
        sr.grid_resilience(cube.assign(theta=cube["theta"] * np.nan), **QUIET)


def test_maps_of_format_1_open_and_newer_ones_are_refused(tmp_path):
    result = sr.open_maps(Path(__file__).parent / "fixtures" / "maps-v1.nc")
    assert result.summary.set_index("pixels")["count"]["changed"] == 2
    assert result.plot("bias", year=2020).data[0].z.shape == (2, 2)
    assert "Drought resilience" in result.html()
    assert not {"cause", "probability", "reason_code"} & set(result.table)
    result.maps.assign_attrs(soilresponse_store_version=2).to_netcdf(tmp_path / "newer.nc")
    with pytest.raises(sr.InputError, match="newer soilresponse"):
        read_maps(tmp_path / "newer.nc")


@pytest.mark.parametrize("function", [sr.grid_resilience, sr.grid_suction, sr.grid_auv])
def test_help_explains_every_option(function):
    names = {*inspect.signature(function).parameters, *Options.__annotations__} - {"options"}
    assert names == {line.split(" : ")[0] for line in function.__doc__.splitlines() if " : " in line}


def test_without_the_extra_there_is_one_message():
    code = "import sys; sys.modules.update(zarr=None, dask=None); import soilresponse.cli as c; c.main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "grid", "auv", "x.nc", "--out", "y"], capture_output=True, text=True
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "soilresponse[grid]" in done.stderr


def test_all_three_run_on_two_real_years_of_smap(data, tmp_path):
    with xr.open_dataset(data / "satellite" / "smap_nldas_412_pixels.nc", decode_cf=False) as whole:
        whole.isel(location=slice(None, None, 10)).to_netcdf(path := tmp_path / "every_tenth.nc")
    maps = sr.grid_resilience(path, **QUIET).maps
    assert set(words(maps["state"])) == {"inconclusive"}
    assert maps["nse"].count() > 38
    assert maps["nse"].median() > 0.6
    maps = sr.grid_suction(path, **QUIET).maps
    assert not (maps["may_drive"] == 1).any()
    assert ((maps["predicted_days"] > 0) | (maps["reason"] != "")).all()
    maps = sr.grid_auv(path, **QUIET).maps
    assert (float(maps["auv"].min()), float(maps["auv"].max())) == pytest.approx((1.9, 7.0), abs=0.01)
