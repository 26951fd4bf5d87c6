"""Weather by position, against a server on loopback. No test reaches the real service."""

import json
import logging
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
from reading import on, only_site, rows, said, sites_of, write

import soilresponse as sr
from soilresponse.errors import InputError
from soilresponse.io import open_meteo, service

TODAY = pd.Timestamp("2024-06-15")
HERE = {"lat": 47.2, "lon": 8.5}
BOTH = {"weather": "open-meteo", "forecast": "open-meteo"}
KEY = "s3cret/key+1"
UNITS = {"precipitation_sum": "mm", "et0_fao_evapotranspiration": "mm", "temperature_2m_mean": "°C"}


def day(offset):
    return f"{TODAY + pd.Timedelta(days=offset):%F}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        part, query = url.path.removeprefix("/v1/"), dict(parse_qsl(url.query))
        self.server.asked.append((part, query))
        faults = self.server.faults.get(part)
        fault = faults.pop(0) if isinstance(faults, list) and faults else faults or None
        if fault == "hang":
            self.server.over.wait(5)
            return
        whole = json.dumps(self.server.reply(part, query)).encode()
        status, body = fault if isinstance(fault, tuple) else (200, whole)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if status == 429:
            self.send_header("Retry-After", "7")
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """ERA5 has 1 mm of rain and 2 of PET a day; the forecast 0.5 and 4; member n has n / 10 of rain."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.asked, self.slept, self.over = [], [], threading.Event()
        self.faults = {}  # by part: "hang", "cut" or (status, body); a list of them is used up
        self.nulls, self.now = set(), TODAY + pd.Timedelta(hours=6)

    def reply(self, part, query):
        today = (self.now + pd.Timedelta(hours=1)).normalize()
        if part == "archive":
            days, values = pd.date_range(query["start_date"], query["end_date"]), (1.0, 2.0, 10.0)
        else:
            offsets = range(-int(query.get("past_days", 0)), int(query["forecast_days"]))
            days, values = today + pd.to_timedelta(offsets, "D"), (0.5, 4.0, 12.0)
        daily = dict(zip(UNITS, values, strict=True))
        if part == "ensemble":
            daily = {"precipitation_sum" + f"_member{n:02}" * bool(n): n / 10 for n in range(51)}
        time = list(days.strftime("%F"))
        columns = {key: [None if (part, t) in self.nulls else mm for t in time] for key, mm in daily.items()}
        return {
            "daily_units": {key: UNITS.get(key, "mm") for key in daily},
            "daily": {"time": time, **columns},
        }

    @property
    def parts(self):
        return [part for part, _ in self.asked]

    def fail(self, fault):
        self.faults = dict.fromkeys(service.HOSTS, fault)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        monkeypatch.setenv(service.ADDRESS_SETTING, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("SOILRESPONSE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv(service.KEY_SETTING, raising=False)
        monkeypatch.setattr(open_meteo, "time", lambda: server.now.timestamp())
        monkeypatch.setattr(service, "sleep", server.slept.append)
        yield server
        server.over.set()
        server.shutdown()


def station(tmp_path, name="plot", until=-1, count=60, **columns):
    days = pd.date_range(end=day(until), periods=count)
    columns = {"cbar_35cm": 40 + np.arange(count) / 10} | columns
    (tmp_path / "in").mkdir(exist_ok=True)
    pd.DataFrame({"date": days, **columns}).to_csv(path := tmp_path / f"in/{name}.csv", index=False)
    return path


def days_of(site, variable, first, last):
    return [on(site, variable, day(offset)) for offset in range(first, last + 1)]


def credit(records):
    return json.loads(records.attrs["reading"]).get("weather_credit")


def cleared(path, **options):
    result = sr.SuctionModel.bundled().predict(sr.read(path, clay_pct=20, **HERE, **options), today=day(0))
    return result.stations["may_drive"][0] == "yes"


def test_a_probes_file_and_two_coordinates_are_enough(tmp_path, server, command):
    out = tmp_path / "daily.csv"
    run = command(
        "read", station(tmp_path), "--lat", 47.20004, "--lon", 8.5, "--weather", "open-meteo", "--out", out
    )
    assert run.status == 0 and "position is sent to Open-Meteo" in run.err and "rain is modelled" in run.err
    assert server.parts == ["archive", "forecast"]
    assert server.asked[0][1] == {
        **{"latitude": "47.2", "longitude": "8.5", "timezone": "Etc/GMT-1", "models": "era5"},
        **{"daily": ",".join(UNITS), "start_date": day(-60 - 731), "end_date": day(-6)},
    }
    site = only_site(out)
    assert str(site.dates[-1]) == day(0)
    assert days_of(site, "precip_mm", -7, 0) == [1, 1, *[0.5] * 6]
    assert set(site.pet_mm) == {2}  # the forecast model's 4 mm, on ERA5's scale


@pytest.mark.parametrize(("lon", "sent", "zone"), [(3, "3.0", "GMT"), (262, "-98.0", "Etc/GMT+7")])
def test_the_time_zone_is_fixed_by_longitude(tmp_path, server, lon, sent, zone):
    sr.read(station(tmp_path), lat=40, lon=lon, **BOTH)
    assert {(query["longitude"], query["timezone"]) for _, query in server.asked} == {(sent, zone)}


def test_one_request_for_each_position_even_without_a_cache(tmp_path, server, monkeypatch):
    monkeypatch.setenv("SOILRESPONSE_CACHE", str(write(tmp_path / "a file")))
    for name in ("east", "twin", "west"):
        station(tmp_path, name, cbar_20cm=[np.nan] * 30 + [30] * 30)
    table = pd.DataFrame({"site": ["east_35cm", "twin", "west"], "lat": 47.2, "lon": [8.5, 8.5, 9]})
    records = sr.read(tmp_path / "in", sites=table, **BOTH)
    assert server.parts == ["archive", "forecast", "ensemble"] * 2
    assert len(set(records.weather_from.values)) == 2 and records.wet_precip_mm.count() == 6 * 15
    assert "set SOILRESPONSE_CACHE" in "\n".join(records.attrs["notes"])


def test_nothing_is_sent_or_credited_unless_asked(tmp_path, server, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soil = station(tmp_path)
    write(tmp_path / "open-meteo", "date,precip_mm", *rows("{t:%F},7", day(-3)))
    for weather in (None, "./open-meteo", Path("open-meteo")):
        assert credit(sr.read(soil, weather=weather, **HERE)) is None
    assert command("read", soil, "--forecast", "./open-meteo", "--out", "daily.csv").status == 0
    assert on(only_site("daily.csv"), "precip_mm", day(0)) == 7
    for given in ("./open-meteo", "open-meteo"):
        command("init", "in", "--weather", given, "--out", f"{len(given)}.toml")
        assert f'weather = ["{given}"]' in Path(f"{len(given)}.toml").read_text()
    assert not server.asked and not (tmp_path / "cache").exists()


def test_a_label_among_the_readings_asks_for_nothing(tmp_path, server):
    site = only_site(station(tmp_path, weather="open-meteo"), **HERE)
    assert not server.asked and not site.weather_from


def test_reading_files_does_not_load_httpx(tmp_path):
    code = "import sys, soilresponse as sr; sr.read(sys.argv[1]); assert 'httpx' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, station(tmp_path)], check=True)


@pytest.mark.parametrize("in_table", [False, True])
def test_a_network_file_or_table_asks_for_single_stations(tmp_path, server, in_table):
    for name in ("east", "west"):
        station(tmp_path, name, precip_mm=3)
    if not in_table:
        write(tmp_path / "in/network.toml", "format = 1", "[sites.east]", 'weather = "open-meteo"')
    table = write(tmp_path / "sites.csv", "site,weather", "east,open-meteo", "west,") if in_table else None
    records = sr.read(tmp_path / "in", sites=table, **HERE)
    assert list(records.precip_mm.sel(site=["east", "west"], time=day(-10))) == [1, 3]
    expected = {"text": "Weather data by Open-Meteo.com (CC BY 4.0)", "url": "https://open-meteo.com/"}
    assert credit(records) == credit(sr.read(records, clay_pct=20)) == expected


def test_what_cannot_be_asked_is_refused_with_a_way_out(tmp_path, server, monkeypatch):
    soil = station(tmp_path)
    with pytest.raises(InputError, match=r"plot has no position.*--lon"):
        sr.read(soil, lat=47, forecast="open-meteo")
    assert "WEATHER MISSING" in said(soil, forecast="open-meteo", skip_unreadable=True)
    with pytest.raises(InputError, match="--weather FILE --forecast open-meteo"):
        sr.read(soil, weather=[soil, "open-meteo"], **HERE)
    monkeypatch.setenv(service.ADDRESS_SETTING, f"127.0.0.1:{server.server_port}")
    with pytest.raises(InputError, match=service.ADDRESS_SETTING):
        sr.read(soil, **BOTH, **HERE)
    assert not server.asked


def test_an_old_record_gets_the_reanalysis_alone_in_parts(tmp_path, server):
    site = only_site(station(tmp_path, until=-400, count=4000), weather="open-meteo", **HERE)
    assert server.parts == ["archive"] * 2 and str(site.dates[-1]) == day(-400)
    assert site.precip_mm.sum() == 4000 + 731


def test_nulls_are_gaps_and_are_asked_for_again(tmp_path, server):
    server.nulls = {("archive", day(-20)), ("archive", day(-6)), ("forecast", day(-2))}
    site = only_site(station(tmp_path), weather="open-meteo", **HERE)
    np.testing.assert_equal([on(site, "precip_mm", day(n)) for n in (-20, -6, -2)], [np.nan, 0.5, np.nan])
    server.nulls = set()
    assert on(only_site(station(tmp_path), weather="open-meteo", **HERE), "precip_mm", day(-20)) == 1
    assert server.asked[-1][1]["start_date"] == day(-20)


def test_only_what_is_new_is_fetched(tmp_path, server):
    soil = station(tmp_path)
    first = sr.read(soil, **BOTH, **HERE)
    assert first.identical(sr.read(soil, **BOTH, **HERE)) and len(server.asked) == 3
    server.now += pd.Timedelta(days=2)
    sr.read(soil, **BOTH, **HERE)
    assert server.parts[3:] == ["archive", "forecast", "ensemble"]
    assert [server.asked[3][1][end] for end in ("start_date", "end_date")] == [day(-5), day(-4)]
    for file in (tmp_path / "cache").rglob("*.json"):
        file.write_bytes(file.read_bytes()[:99])
    assert sr.read(soil, **BOTH, **HERE).precip_mm.count() == 731 + 60 + 2 + 16


@pytest.mark.parametrize(("fetched", "read"), [("06:00", "07:01"), ("22:50", "23:10")])
def test_a_stale_forecast_is_never_served(tmp_path, server, fetched, read):
    soil, server.now = station(tmp_path, precip_mm=0), pd.Timestamp(f"{day(0)} {fetched}")
    assert credit(sr.read(soil, forecast="open-meteo", **HERE))
    server.now = pd.Timestamp(f"{day(0)} {read}")
    server.fail((500, b""))
    records = sr.read(soil, forecast="open-meteo", **HERE)
    assert records.time[-1] == pd.Timestamp(day(-1)) and not credit(records)


def test_a_forecast_continues_the_gauge_and_takes_the_scale_of_its_pet(tmp_path):
    site = only_site(station(tmp_path, precip_mm=0.2, pet_mm=3), forecast="open-meteo", **HERE)
    assert days_of(site, "precip_mm", -2, 15) == [0.2, 0.2, *[0.5] * 16]
    assert set(site.pet_mm) == {3} and not site.weather_from
    np.testing.assert_allclose(days_of(site, "wet_precip_mm", -1, 15), [np.nan, *[4.5] * 15, np.nan])
    np.testing.assert_allclose(days_of(site, "wet_24h_precip_mm", -1, 2), [np.nan, 4.7, 9, 9])


def test_forecast_pet_also_takes_the_scale_of_worked_out_pet(tmp_path):
    soil = station(tmp_path, precip_mm=0, tmin_c=8, tmax_c=20, solar_mj=15)
    own, site = only_site(soil, **HERE), only_site(soil, forecast="open-meteo", **HERE)
    np.testing.assert_array_equal(site.pet_mm[:60], own.pet_mm)
    np.testing.assert_allclose(site.pet_mm[60:], own.pet_mm[-30:].mean())


def test_modelled_rain_does_not_stand_in_for_a_silent_gauge(tmp_path):
    assert cleared(station(tmp_path, until=0, precip_mm=[0] * 59 + [np.nan]), forecast="open-meteo")
    silent = station(tmp_path, until=0, precip_mm=[0] * 57 + [np.nan] * 3)
    assert not cleared(silent, forecast="open-meteo")
    assert f"rain from {day(-2)} until the forecast begins is unknown" in said(
        silent, forecast="open-meteo", **HERE
    )


def test_a_storm_in_the_stations_own_gauge_still_forbids(tmp_path):
    assert cleared(station(tmp_path, until=0, precip_mm=0), weather="open-meteo")
    storm = station(tmp_path, until=0, precip_mm=[0] * 59 + [30])
    assert not cleared(storm, weather="open-meteo")
    site = only_site(storm, forecast="open-meteo", **HERE)
    assert on(site, "precip_mm", day(0)) == on(site, "wet_precip_mm", day(0)) == 30


def test_either_of_forecast_and_ensemble_is_enough(tmp_path, server):
    soil = station(tmp_path, precip_mm=0)
    server.faults = {"ensemble": (500, b"")}
    site = only_site(soil, forecast="open-meteo", **HERE)
    assert on(site, "precip_mm", day(1)) == 0.5 and np.isnan(site.wet_precip_mm).all()
    server.faults = {"forecast": (500, b"")}
    site = only_site(soil, forecast="open-meteo", lat=46, lon=8)
    assert [on(site, key, day(1)) for key in ("precip_mm", "wet_precip_mm")] == pytest.approx([2.5, 4.5])


def test_a_busy_service_is_asked_again_after_a_visible_wait(tmp_path, server, capsys):
    server.faults = {"archive": [(429, b"{}"), (503, b""), "cut"]}
    notes = said(station(tmp_path), weather="open-meteo", **HERE)
    assert "MISSING" not in notes and sum(server.slept) == 7 + 10 + 50
    out, err = capsys.readouterr()
    assert not out and "Waiting to ask Open-Meteo again" in err


@pytest.mark.parametrize(
    ("fault", "cause", "attempts"),
    [
        ("hang", "did not answer", 1),
        ("cut", "cut its reply short", 4),
        ((503, b'{"error":true,"reason":"Overloaded"}'), "503 (Overloaded)", 4),
        ((200, b"<html>"), "not JSON", 4),
        ((200, b'{"daily": {"time": ["2024-06-15"], "precipitation_sum": []}}'), "no daily rain", 2),
        ("closed", "cannot be reached", 0),
    ],
)
def test_stations_own_data_answer_when_the_service_fails(
    tmp_path, server, monkeypatch, fault, cause, attempts
):
    for name in ("east", "west"):
        station(tmp_path, name, precip_mm=3, pet_mm=2)
    table = pd.DataFrame({"site": ["east", "west"], "lat": 47, "lon": [8, 9]})
    server.fail(fault)
    monkeypatch.setattr(service, "TIMEOUT_S", 0.2 if fault == "hang" else 5)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        if fault == "closed":
            monkeypatch.setenv(service.ADDRESS_SETTING, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        records = sr.read(tmp_path / "in", sites=table, **BOTH)
    assert records.equals(sr.read(tmp_path / "in", sites=table)) and not credit(records)
    assert any("WEATHER MISSING" in note and cause in note for note in records.attrs["notes"])
    assert server.parts.count("archive") == attempts


def test_a_gauge_is_not_replaced_by_weather_that_stops_short(tmp_path, server):
    server.faults = {"forecast": (500, b"")}
    site = only_site(station(tmp_path, precip_mm=3), weather="open-meteo", **HERE)
    assert days_of(site, "precip_mm", -9, -1) == [3] * 9 and on(site, "pet_mm", day(-9)) == 2


def test_the_free_limits_are_kept(server, monkeypatch):
    monkeypatch.setattr(service, "monotonic", lambda: float(sum(server.slept)))
    free, times = service.Service(), []
    with pytest.raises(service.NoReply, match="later run"):
        for _ in range(30):
            free.get("ensemble", {"forecast_days": 1}, cost=250)
            times.append(sum(server.slept))
    assert times == [60 * (n // 2) for n in range(20)]


def test_a_key_selects_the_customer_hosts():
    assert service.Service("", "").url("archive") == "https://archive-api.open-meteo.com/v1/archive"
    assert service.Service("", KEY).url("forecast") == "https://customer-api.open-meteo.com/v1/forecast"


def test_the_key_is_sent_and_shown_nowhere(tmp_path, server, command, monkeypatch, caplog):
    monkeypatch.setenv(service.KEY_SETTING, KEY)
    caplog.set_level(logging.DEBUG, "httpx")
    caplog.set_level(logging.DEBUG, "httpcore")
    server.faults = {
        "ensemble": (400, json.dumps({"reason": f"Bad key {KEY}"}).encode()),
        "forecast": ["cut"],
    }
    options = ("--lat", 47, "--lon", 8, "--weather", "open-meteo", "--forecast", "open-meteo")
    run = command("check", station(tmp_path), *options, "--out", tmp_path / "out")
    assert run.status == 0 and {query["apikey"] for _, query in server.asked} == {KEY}
    assert "Bad key [key]" in run.err and "apikey=[key]" in caplog.text
    assert "Open-Meteo.com" in (tmp_path / "out/run.json").read_text()
    files = [f"{path}{path.read_bytes()}" for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(
        "s3cret" in text for text in (run.out, run.err, caplog.text, repr(service.Service()), *files)
    )


def test_saved_replies_without_rain_give_no_rain(tmp_path, server, data):
    soil = station(tmp_path, precip_mm=3)
    for path in sorted((data / "services").iterdir()):
        server.fail((400 if "400" in path.name else 200, path.read_bytes()))
        records = sr.read(soil, **BOTH, **HERE)
        assert records.equals(sr.read(soil, **HERE)), path.name
        cause = "Cannot initialize TemperatureUnit" if "400" in path.name else "WEATHER MISSING"
        assert cause in "\n".join(records.attrs["notes"])


@pytest.mark.parametrize("name", ["archive_daily_tpisel.json", "forecast_daily_nulls_tpisel.json"])
def test_the_days_and_nulls_of_a_saved_reply_are_read(tmp_path, server, data, name):
    body = (data / "services" / name).read_bytes().replace(b"2m_max", b"2m_mean")
    server.fail((200, body))
    soil = write(tmp_path / "plot.csv", "date,theta", *rows("{t:%F},0.3", "2022-12-29", 11))
    expected = np.array(json.loads(body)["daily"]["temperature_2m_mean"], float)
    np.testing.assert_array_equal(only_site(soil, weather="open-meteo", **HERE).tair_c, expected)
    assert "archive has no precip_mm" in said(soil, weather="open-meteo", **HERE)


def ensemble_file(tmp_path, members, first=0, control=True):
    """`members` has a row for each day. The first column is the control run."""
    numbers = range(1 - control, len(members[0]) + 1 - control)
    table = pd.DataFrame(
        members, columns=[f"precipitation_sum{f'_member{n:02}' * bool(n)} (mm)" for n in numbers]
    )
    table.insert(0, "time", pd.date_range(day(first), periods=len(table)))
    table.assign(**{"temperature_2m_mean_member01 (°C)": 30.5}).to_csv(tmp_path / "ahead.csv", index=False)
    return tmp_path / "ahead.csv"


@pytest.mark.parametrize("control", [True, False])
@pytest.mark.parametrize("as_weather", [True, False])
def test_a_files_members_give_the_wet_case_after_the_gauges_days(tmp_path, control, as_weather):
    members = np.random.default_rng(0).gamma(0.5, 6, (9, 21)).round(1)
    members[:3] = members[:3].clip(max=2)
    soil, ahead = station(tmp_path, precip_mm=2), ensemble_file(tmp_path, members, -3, control)
    gauge = write(tmp_path / "gauge.csv", "date,precip_mm", *rows("{t:%F},2", day(-60), 60))
    site = only_site(soil, **({"weather": [gauge, ahead]} if as_weather else {"forecast": ahead}))
    members, before = members[3:], np.vstack([np.full(21, 2), members[3:-1]])
    np.testing.assert_allclose(site.precip_mm[60:], members[:, 0] if control else members.mean(axis=1))
    np.testing.assert_allclose(site.wet_precip_mm[60:].cumsum(), np.percentile(members.cumsum(0), 90, axis=1))
    np.testing.assert_allclose(site.wet_24h_precip_mm[60:], np.percentile(before + members, 90, axis=1))
    assert set(site.precip_mm[:60]) == {2} and np.isnan(site.tair_c).all()
    assert np.isnan([site.wet_precip_mm[:60], site.wet_24h_precip_mm[:60]]).all()


def test_the_wet_case_ends_with_most_members(tmp_path):
    members = [[1, 1, 1, 1, 9], [1, 1, 1, 1, np.nan], [1, 1, np.nan, np.nan, np.nan]]
    members = np.tile(members, 2)
    site = only_site(station(tmp_path, precip_mm=0), forecast=ensemble_file(tmp_path, members))
    np.testing.assert_allclose(site.wet_precip_mm[60:], [9, 0, np.nan])


def test_the_wet_case_has_the_rain_so_far(tmp_path):
    gauge = write(
        tmp_path / "gauge.csv", "time,precip_mm", *rows("{t},0", day(-3), 72, "h"), f"{day(0)} 00:00,6"
    )
    site = only_site(station(tmp_path), weather=gauge, forecast=ensemble_file(tmp_path, [[2] * 10, [1] * 10]))
    assert days_of(site, "wet_precip_mm", 0, 1) == [6, 1] and days_of(site, "wet_24h_precip_mm", 0, 1) == [
        8,
        7,
    ]


def test_the_wet_case_has_each_plots_irrigation_and_survives_the_plain_table(tmp_path, command):
    lines = [*rows("{t:%F},0.3,0.3,1,0", day(-20), 20), f"{day(0)},,,,0", f"{day(1)},,,,12"]
    soil = write(tmp_path / "in/field.csv", "date,L1 VWC,L2 VWC,precip_mm,L1 irrigation (mm)", *lines)
    options = ("--forecast", "open-meteo", "--lat", 47.2, "--lon", 8.5)
    assert command("read", soil, *options, "--out", tmp_path / "daily.csv").status == 0
    direct, again = sites_of(soil, forecast="open-meteo", **HERE), sites_of(tmp_path / "daily.csv")
    for name, mm in {"field_l1": 12, "field_l2": 0}.items():
        assert days_of(direct[name], "wet_precip_mm", 0, 2) == [4.5, 4.5 + mm, 4.5]
        assert days_of(direct[name], "wet_24h_precip_mm", 0, 3) == [5.5, 9 + mm, 9 + mm, 9]
        for key in ("precip_mm", "wet_precip_mm", "wet_24h_precip_mm"):
            np.testing.assert_allclose(getattr(again[name], key), getattr(direct[name], key))
    assert "holds an earlier forecast" in said(tmp_path / "daily.csv", forecast="open-meteo")


def test_a_few_members_are_no_ensemble(tmp_path):
    site = only_site(station(tmp_path, precip_mm=0), forecast=ensemble_file(tmp_path, [[2, 2], [1, 1]]))
    assert np.isnan(site.wet_precip_mm).all() and site.precip_mm[60:].tolist() == [2, 1]


def test_a_files_rain_does_not_stand_in_for_a_silent_gauge(tmp_path):
    ahead = write(tmp_path / "ahead.csv", "date,precip_mm", *rows("{t:%F},0", day(-5), 9))
    assert "is unknown" not in said(station(tmp_path, precip_mm=1), forecast=ahead)
    silent = station(tmp_path, precip_mm=[1] * 57 + [np.nan] * 3)
    assert f"rain from {day(-3)} until the forecast begins is unknown" in said(silent, forecast=ahead)
    np.testing.assert_array_equal(
        only_site(silent, forecast=ahead).precip_mm[56:61], [1, np.nan, np.nan, 0, 0]
    )
