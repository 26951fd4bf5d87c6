"""Runs on real Dask processes, on loopback only, that are killed along the way."""

import json
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, Security

import soilresponse as sr
from soilresponse.demo.satellite import as_retrieved, true_cube
from soilresponse.grid.cluster import Cluster, Progress
from soilresponse.grid.store import read_maps

OPTIONS = {"event": 2018, "chunk": 2, "progress": False}
TILES = 18
LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    """Stored image by image, so that it is rewritten first."""
    path = tmp_path_factory.mktemp("cube") / "cube.nc"
    as_retrieved(true_cube(np.eye(6, dtype=bool), weather_cells=3)).to_netcdf(path)
    return path


@pytest.fixture(scope="module")
def undisturbed(cube):
    return sr.grid_resilience(cube, workers=1, **OPTIONS).maps


@pytest.fixture
def start():
    """Starts Python with these words, and ends it after the test."""
    with ExitStack() as stack:

        def run(*words):
            process = stack.enter_context(subprocess.Popen([sys.executable, *map(str, words)]))
            stack.callback(process.kill)
            return process

        yield run


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def tiles(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*.unfinished/*/verdicts/*.npz")}


def ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_cluster_that_loses_a_worker_gives_the_same_maps(cube, undisturbed, tmp_path, start):
    note = tmp_path / "scheduler.json"
    start("-m", "dask", "scheduler", "--port=0", *LOOPBACK, "--scheduler-file", note)
    until(lambda: note.exists() and note.read_bytes().rstrip().endswith(b"}"))
    address = json.loads(note.read_bytes())["address"]
    workers = [
        start("-m", "dask", "worker", address, *LOOPBACK, "--nthreads=1", "--no-nanny", f"--name={name}")
        for name in "ab"
    ]
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=300)
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(sr.grid_resilience, cube, tmp_path / "maps.zarr", scheduler=address, **OPTIONS)
        until(lambda: run.done() or tiles(tmp_path))
        workers[0].kill()
        assert 0 < len(tiles(tmp_path)) < TILES
        xr.testing.assert_equal(run.result(timeout=300).maps, undisturbed)


def test_a_killed_run_resumes_with_its_own_options_only(cube, undisturbed, tmp_path, start):
    out, script = tmp_path / "maps.zarr", tmp_path / "without_main_guard.py"
    call = f"sr.grid_resilience({str(cube)!r}, {str(out)!r}, workers=2, **{OPTIONS})"
    script.write_text(f"import soilresponse as sr\n{call}\n", encoding="utf-8")
    run = start(script)
    until(lambda: run.poll() is not None or tiles(tmp_path))
    family = [psutil.Process(run.pid), *psutil.Process(run.pid).children()]
    listening = [c.laddr.ip for p in family for c in p.net_connections() if c.status == "LISTEN"]
    run.kill()
    until(lambda: all(map(ended, family)))  # the workers do not outlive their run
    assert (len(family), set(listening)) == (3, {"127.0.0.1"})
    assert 0 < len(tiles(tmp_path)) < TILES
    assert not out.exists()
    with pytest.raises(sr.InputError, match="unfinished"):
        read_maps(out)

    kept = tiles(tmp_path)
    with pytest.raises(sr.InputError, match=r"unfinished run with other inputs or options \(event"):
        sr.grid_resilience(cube, out, **OPTIONS | {"event": 2019})
    assert tiles(tmp_path) == kept
    with pytest.MonkeyPatch.context() as patch:
        stages = []
        patch.setattr("soilresponse.grid.cluster.Progress.__call__", lambda _, *said: stages.append(said))
        xr.testing.assert_equal(sr.grid_resilience(cube, out, workers=1, **OPTIONS).maps, undisturbed)
    assert next(said for said in stages if said[0] == "Judging pixels")[1:] == (len(kept), TILES)
    assert not list(tmp_path.glob("*.unfinished"))


def test_local_workers_serve_their_own_run_only():
    with Cluster(Progress(False), workers=2) as cluster:
        assert list(cluster.map(abs, [-1, -2], "Testing")) == [1, 2]
        client = cluster._client
        client.wait_for_workers(2, timeout=300)
        scheduler = client.scheduler_info()
        servers = [scheduler, *scheduler["workers"].values()]
        assert all(address.startswith("tls://127.0.0.1:") for address in scheduler["workers"])

        address, stranger = scheduler["address"], Security.temporary()
        stranger.tls_ca_file = client.security.tls_ca_file  # it trusts the run, which does not trust it
        for target, security in ((address.replace("tls:", "tcp:"), None), (address, stranger)):
            with pytest.raises(OSError):
                Client(target, security=security, timeout=1, set_as_default=False)
        Client(address, security=client.security, set_as_default=False).close()

        for server in servers:
            web = HTTPConnection("127.0.0.1", server["services"]["dashboard"], timeout=30)
            web.request("GET", "/sitemap.json")
            assert json.load(web.getresponse()) == {"paths": ["/sitemap.json"]}
            web.close()

        assert not any("BEGIN" in " ".join(process.args) for process in cluster._processes)
        scratch = Path(servers[1]["local_directory"]).parents[1]
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o700
    assert not scratch.exists()


def test_two_runs_cannot_write_the_same_maps(cube, tmp_path, monkeypatch):
    def second_run(*_):
        with pytest.raises(sr.InputError, match="Another run"):
            sr.grid_resilience(cube, tmp_path / "maps.nc", **OPTIONS)
        raise KeyboardInterrupt

    monkeypatch.setattr("soilresponse.grid.job.find_layers", second_run)
    with pytest.raises(KeyboardInterrupt):
        sr.grid_resilience(cube, tmp_path / "maps.nc", **OPTIONS)
    assert not list(tmp_path.iterdir())
