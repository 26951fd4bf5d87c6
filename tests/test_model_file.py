import io
import json
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.demo.simulate import simulate
from soilresponse.demo.weather import make_weather
from soilresponse.io.model_file import BUNDLED, HEADER, METHODS, save_model
from soilresponse.records import to_records

FIXTURES = Path(__file__).parent / "fixtures"
VERSION_1 = FIXTURES / "suction-model-v1.npz"  # fitted to simulated soils
VERSION_2 = FIXTURES / "suction-model-v2.npz"  # the same model


@pytest.fixture(scope="module")
def records():
    weather = make_weather("oceanic", start=2014, years=3, drought=None, seed=0)
    return to_records(
        [simulate(soil, weather, soil, suction="tensiometer").site for soil in ("loam", "silt", "clay")]
    )


def rewritten(path, header=None, members=None):
    with zipfile.ZipFile(VERSION_1) as source, zipfile.ZipFile(path, "w") as target:
        content = {name: source.read(name) for name in source.namelist()} | (members or {})
        content[HEADER] = json.dumps(json.loads(content[HEADER]) | (header or {}))
        for name, data in content.items():
            target.writestr(name, data)
    return path


@pytest.mark.parametrize(
    ("method", "options"), [("default", {}), ("curve", {}), ("dnn", {}), ("aunn-dnn", {"runs": 2})]
)
def test_a_second_fit_gives_the_same_file_which_predicts_the_same(records, tmp_path, method, options):
    model = sr.SuctionModel(method, **options).fit(records)
    for name in ("one.npz", "two"):
        model.save(tmp_path / name)
    sr.SuctionModel(method, **options).fit(records.isel(site=slice(None, None, -1))).save(tmp_path / "two")
    assert (tmp_path / "one.npz").read_bytes() == (tmp_path / "two").read_bytes()
    before, after = (m.predict(records).daily for m in (model, sr.SuctionModel.load(tmp_path / "one.npz")))
    assert before["suction_kpa"].notna().mean() > 0.9
    pd.testing.assert_frame_equal(before, after, check_exact=True)


@pytest.mark.parametrize(
    ("method", "file"),
    [("default", VERSION_1), ("default", VERSION_2)]
    + [(method, FIXTURES / f"suction-model-v1-{method}.npz") for method in METHODS if method != "default"],
)
def test_a_file_of_any_version_predicts_what_it_did(method, file):
    table = pd.read_csv(FIXTURES / "suction-model-v1.csv")  # simulated: one site that it knows, and a new one
    given = table[["site", "date", "theta", "precip_mm", "pet_mm"]]
    daily = given.assign(date=pd.to_datetime(given["date"])).merge(
        sr.SuctionModel.load(file).predict(given, check=False).daily, "left"
    )
    own = daily["source"] != "forecast"  # days ahead also rest on the water balance, which is not in the file
    daily, table = daily[own], table[own]
    assert table[method].notna().sum() > 70
    np.testing.assert_allclose(daily["suction_kpa"], table[method], atol=0.01)
    if method == "default":
        np.testing.assert_allclose(daily[["low_kpa", "high_kpa"]], table[["low_kpa", "high_kpa"]], atol=0.01)


def test_a_file_with_laboratory_curves_predicts_what_it_did():
    table = pd.read_csv(
        FIXTURES / "suction-model-v2-curves.csv"
    )  # simulated: a known site, and an unlike one
    model = sr.SuctionModel.load(FIXTURES / "suction-model-v2-curves.npz")
    daily = model.predict(table[["site", "date", "theta", "precip_mm", "pet_mm"]], check=False).daily
    answers = ["suction_kpa", "low_kpa", "high_kpa"]
    assert table["suction_kpa"].max() > 500
    np.testing.assert_allclose(daily[answers], table[answers], rtol=2e-3, atol=0.01)


def saved_as(path, header, arrays):
    save_model(path, "default", SimpleNamespace(stored=lambda: (header, arrays)), {})
    return sr.SuctionModel.load(path).fitted


def test_coefficients_are_matched_by_name(tmp_path):
    header, arrays = sr.SuctionModel.load(VERSION_2).fitted.stored()
    named = [name for name in arrays if name.endswith(("coefficients", ".adapted", ".own"))]
    # In reverse, and without the first predictor.
    fewer = {kind: names[:0:-1] for kind, names in header["predictors"].items()}
    turned = arrays | {name: arrays[name][:0:-1] for name in named}
    found = saved_as(tmp_path / "turned.npz", header | {"predictors": fewer}, turned).stored()[1]
    assert len(named) > 2
    for name in named:
        np.testing.assert_equal(found[name], [0, *arrays[name][1:]])


def test_an_unknown_predictor_is_named(tmp_path):
    header, arrays = sr.SuctionModel.bundled().fitted.stored()
    names = {"shared": [*header["predictors"]["shared"][:-1], "snow depth"]}
    with pytest.raises(sr.InputError, match=r"snow depth.*fit the model again"):
        saved_as(tmp_path / "other.npz", header | {"predictors": names}, arrays)


def test_the_bundled_model_is_small():
    assert BUNDLED.stat().st_size < 2_000_000


def test_a_newer_file_says_so(tmp_path):
    with pytest.raises(sr.InputError, match=r"9\.0.*Upgrade"):
        sr.SuctionModel.load(rewritten(tmp_path / "new.npz", {"format_version": 3, "written_by": "9.0"}))


@pytest.mark.parametrize("array", [np.zeros(3), np.array([{"an": "object"}])])
def test_changed_or_pickled_arrays_are_refused(tmp_path, array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    with pytest.raises(sr.InputError, match="damaged"):
        sr.SuctionModel.load(
            rewritten(tmp_path / "changed.npz", members={"coefficients.npy": buffer.getvalue()})
        )


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", values=np.ones(3))
    for path in (tmp_path / "arrays.npz", tmp_path / "absent.npz", tmp_path, Path(__file__)):
        with pytest.raises(sr.InputError, match=path.name):
            sr.SuctionModel.load(path)


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_is_refused_or_harmless(tmp_path_factory, where, flip, cut):
    data, path = bytearray(VERSION_1.read_bytes()), tmp_path_factory.mktemp("damage") / "model.npz"
    at = int(where * len(data))
    data[at] ^= flip
    path.write_bytes(data[:at] if cut else data)
    try:
        loaded = sr.SuctionModel.load(path).fitted
    except sr.InputError:
        return
    np.testing.assert_equal(loaded.stored(), sr.SuctionModel.load(VERSION_1).fitted.stored())
