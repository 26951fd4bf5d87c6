import csv
import errno
import hashlib
import io
import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import soilresponse as sr
from soilresponse.errors import InputError
from soilresponse.io import output
from soilresponse.io.output import Run, write_file, write_folder, write_table

READ = Run("read")


def visible(folder):
    return {p.name: p.read_text() for p in folder.iterdir() if p.name[0] != "." and p.name != "run.json"}


def logger(path, theta=0.3):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("date,theta\n" + "".join(f"2021-03-{day},{theta + day / 1e3}\n" for day in range(10, 30)))
    return path


def sites(*given, **options):
    return sorted(sr.read(given, **options)["site"].values)


def as_of_0_2_0(folder):
    """Its run.json has names alone."""
    record = json.loads((folder / "run.json").read_text())
    del record["checksums"], record["record_checksum"]
    (folder / "run.json").write_text(json.dumps(record))


def test_a_new_run_replaces_the_last_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    write_folder(tmp_path, {"a.csv": "old", "report.html": "old"}, Run("check"))
    write_folder(tmp_path, {"a.csv": "new"}, Run("check", inputs=(str(tmp_path / "notes.txt"),)))
    assert visible(tmp_path) == {"notes.txt": "mine", "a.csv": "new"}
    checksums = json.loads((tmp_path / "run.json").read_text())["inputs"]
    assert list(checksums.values()) == [hashlib.sha256(b"mine").hexdigest()]


def test_a_subfolder_goes_with_its_last_result_and_is_never_a_users_file_or_link(tmp_path):
    out, mine, files = tmp_path / "out", tmp_path / "mine", {"a.csv": "new", "figures/a.svg": "new"}
    write_folder(out, files, Run("check"))
    write_folder(out, {"a.csv": "old"}, Run("check"))
    assert not (out / "figures").exists()
    mine.mkdir()
    for make in (lambda path: path.write_text("mine"), lambda path: path.symlink_to(mine)):
        make(out / "figures")
        with pytest.raises(InputError, match="figures: not an earlier result"):
            write_folder(out, files, Run("check"))
        (out / "figures").unlink()
        assert visible(out) == {"a.csv": "old"} and not visible(mine)


def test_other_files_and_other_results_are_never_replaced(tmp_path):
    (tmp_path / "a.csv").write_text("mine")
    with pytest.raises(InputError, match="not an earlier result"):
        write_folder(tmp_path, {"a.csv": "new"}, Run("check"))
    with pytest.raises(InputError, match="is an input"):
        write_table(tmp_path / "a.csv", pd.DataFrame(), Run("read", inputs=(str(tmp_path / "a.csv"),)))
    write_folder(tmp_path, {"b.csv": "checked"}, Run("check"))
    with pytest.raises(InputError, match="results of `check`"):
        write_folder(tmp_path, {"c.csv": "new"}, Run("resilience"))
    assert visible(tmp_path) == {"a.csv": "mine", "b.csv": "checked"}


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_the_last_run_whole(tmp_path, monkeypatch, failure):
    write_folder(tmp_path, {"a.csv": "old", "b.csv": "old"}, Run("check"))

    def write(path, content):
        path.write_text(content)
        if path.name == "b.csv":
            raise failure

    monkeypatch.setattr(output, "_write", write)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        write_folder(tmp_path, {"a.csv": "new", "b.csv": "new"}, Run("check"))
    assert visible(tmp_path) == {"a.csv": "old", "b.csv": "old"}


def test_runs_into_one_folder_never_mix(tmp_path):
    def run(seed):
        write_folder(tmp_path, {f"{name}.csv": str(seed) for name in range(30)}, Run("check", seed=seed))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(12)))
    assert set(visible(tmp_path).values()) == {str(json.loads((tmp_path / "run.json").read_text())["seed"])}


@pytest.mark.parametrize("name", ["a.csv", "stale.csv", "run.json"])
def test_a_result_that_was_changed_is_neither_replaced_nor_deleted(tmp_path, name):
    write_folder(tmp_path, {"a.csv": "old", "stale.csv": "old"}, Run("check"))
    file = tmp_path / name
    stamp, mine = file.stat().st_mtime_ns, file.read_text().replace("old", "own").replace("seed", "note")
    file.write_text(mine)
    os.utime(file, ns=(stamp, stamp))
    with pytest.raises(InputError, match=f"{name}.*changed.*Move it"):
        write_folder(tmp_path, {"a.csv": "new"}, Run("check"))
    assert file.read_text() == mine


def test_a_record_reaches_nothing_outside_its_folder(tmp_path):
    mine = logger(tmp_path / "mine.csv")
    (out := tmp_path / "out").mkdir()
    (out / "up").symlink_to(tmp_path)
    names = ["../mine.csv", str(mine), "up/mine.csv"]
    (out / "run.json").write_text(json.dumps({"program": "soilresponse", "outputs": names}))
    write_folder(out, {"a.csv": "new"}, Run("check"))
    assert mine.exists()


def test_results_of_0_2_0_are_replaced_unless_newer_than_their_record(tmp_path):
    write_folder(tmp_path, {"a.csv": "old", "stale.csv": "old"}, Run("check"))
    as_of_0_2_0(tmp_path)
    write_folder(tmp_path, {"a.csv": "new"}, Run("check"))
    assert visible(tmp_path) == {"a.csv": "new"}
    as_of_0_2_0(tmp_path)
    os.utime(tmp_path / "run.json", (0, 0))
    with pytest.raises(InputError, match=r"a\.csv.*changed"):
        write_folder(tmp_path, {"a.csv": "newer"}, Run("check"))


def crashing(moves):
    """Lets that many files take their places, and then ends the run."""
    left, replace = iter(range(moves)), Path.replace

    def move(path, target):
        if next(left, None) is None:
            raise SystemExit
        return replace(path, target)

    return patch.object(Path, "replace", move)


@pytest.mark.parametrize("moves", range(4))
@pytest.mark.parametrize("earlier", ["nothing", "this version", "0.2.0"])
def test_a_run_follows_crashes_at_any_point(tmp_path, earlier, moves):
    if earlier != "nothing":
        write_folder(tmp_path, {"a.csv": "old", "stale.csv": "old"}, Run("check"))
    if earlier == "0.2.0":
        as_of_0_2_0(tmp_path)
    for text, most in (("first", moves), ("second", 3 - moves)):
        with crashing(most), pytest.raises(SystemExit):
            write_folder(tmp_path, {"a.csv": text, f"{text}.csv": text}, Run("check"))
    write_folder(tmp_path, {"a.csv": "new"}, Run("check"))
    assert visible(tmp_path) == {"a.csv": "new"}


def test_a_table_replaces_only_what_the_same_command_wrote(tmp_path):
    table, out = pd.DataFrame({"site": ["a"], "date": ["2020-01-01"], "theta": [0.3]}), tmp_path / "out.csv"
    (tmp_path / "raw.csv").write_text(raw := "site,date,theta\nb,2020-01-01,0.4\n")
    for name, words in (("raw.csv", "not an earlier result"), ("new.xlsx", "as CSV"), (".", "not a file")):
        with pytest.raises(InputError, match=words):
            write_table(tmp_path / name, table, READ)
    write_file(out, table)  # without a record, but nothing is lost
    write_table(out, table, READ)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda theta: write_table(out, table.assign(theta=theta), READ), range(12)))
    write_table(out, table.assign(theta=0.2), READ)
    assert visible(tmp_path) == {"raw.csv": raw, "out.csv": "site,date,theta\na,2020-01-01,0.2\n"}
    with pytest.raises(InputError, match="results of `read`"):
        write_table(out, table, Run("fill"))
    out.write_text(raw)
    with pytest.raises(InputError, match="changed"):
        write_table(out, table, READ)


@pytest.mark.parametrize("moves", range(3))
@pytest.mark.parametrize("name", ["daily.csv", "below/daily.csv"])
def test_a_table_is_no_input_of_the_folder_it_was_made_from(tmp_path, command, name, moves):
    folder = logger(tmp_path / "in/a.csv").parent
    with crashing(moves):
        command("read", folder, "--out", folder / name)
    assert command("read", folder, "--out", folder / name).status == 0
    first, folder = (folder / name).read_bytes(), folder.rename(tmp_path / "moved")
    assert command("read", folder, "--out", folder / name).status == 0
    assert (folder / name).read_bytes() == first
    (folder / "a.csv").rename(folder / "b.csv")
    assert sites(folder) == ["b"]
    assert "is an input" in command("read", folder / name, "--out", folder / name).err


def test_tables_from_elsewhere_are_inputs(tmp_path, command):
    daily = tmp_path / "daily"
    daily.mkdir()
    (daily / "sites.csv").write_text("site,depth_cm\na,10\nb,20\n")
    for name in "ab":
        source = logger(tmp_path / name / f"{name}.csv").parent
        done = command("read", source, "--sites", daily / "sites.csv", "--out", daily / f"{name}.csv")
        assert done.status == 0
    assert sites(daily) == ["a", "b"]
    assert "is an input" in command("read", daily, "--out", daily / "a.csv").err


def test_a_file_that_was_left_out_is_not_replaced(tmp_path, command):
    logger(tmp_path / "dry.csv")
    (tmp_path / "wet.csv").write_text(mine := "site,date,theta\nwet,2021-03-01,0.4\nwet,2021-31-31,0.4\n")
    assert command("read", tmp_path, "--skip-unreadable", "--out", tmp_path / "wet.csv").status == 2
    assert (tmp_path / "wet.csv").read_text() == mine


def test_results_among_the_inputs_hide_only_themselves(tmp_path):
    logger(tmp_path / "a/dry.csv")
    table = logger(tmp_path / "b/wet.csv").read_text()
    write_folder(tmp_path / "b", {"cleaned.csv": table, "input/made.csv": table}, Run("demo"))
    assert sites(tmp_path) == ["dry", "wet"]
    assert sites(tmp_path / "b/input") == ["made"]
    logger(tmp_path / "b/cleaned.csv", 0.4)
    assert sites(tmp_path) == ["cleaned", "dry", "wet"]
    assert "cleaned.csv: changed since" in "\n".join(sr.read(tmp_path).attrs["notes"])


@pytest.mark.parametrize("start", ["{root}/ursula", "../ursula"])
def test_no_output_tells_where_the_inputs_lie(tmp_path, command, monkeypatch, start):
    home, given = tmp_path / "ursula", start.format(root=tmp_path)
    files = [logger(home / "in" / side / "plot.csv", theta) for side, theta in (("e", 0.2), ("w", 0.3))]
    (home / "sites.csv").write_text("site,depth_cm\ne/plot,35\n")
    (home / "rain.csv").write_text("date,precip_mm,pet_mm\n2021-03-13,1,2\n2021-03-14,0,2\n")
    (home / "in/lost.csv").touch()
    shutil.copy(Path(__file__).parent / "fixtures/suction-model-v1.npz", home / "model.npz")
    (www := tmp_path / "www").mkdir()
    monkeypatch.chdir(www)
    monkeypatch.setenv("HOME", str(home))
    reading = [f"{given}/in", "--weather", f"{given}/rain.csv", "--sites", f"{given}/sites.csv"]
    for words in (["suction", "predict", "--model", f"{given}/model.npz"], ["check"], ["read"], ["fill"]):
        done = command(*words, *reading, "--skip-unreadable", "--out", words[0])
        assert done.status == 0, done.err
    write_folder("grid", {}, Run("grid auv", {"weather": Path(given)}, (given,)))
    for file in filter(Path.is_file, www.rglob("*")):
        assert not any(word in file.read_text() for word in ("ursula", tmp_path.name)), file
    record = json.loads((www / "suction/run.json").read_text())
    assert record["options"]["reading"]["weather"] == ["rain.csv"]
    assert [record["inputs"][name] for name in ("plot.csv", "plot.csv (2)")] == [
        hashlib.sha256(file.read_bytes()).hexdigest() for file in files
    ]


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    write_file(tmp_path / "t.csv", pd.DataFrame({"site": ["=1+1", "007"], "@x": [-1.5, 2]}))
    assert (tmp_path / "t.csv").read_text() == "site,'@x\n'=1+1,-1.5\n007,2\n"


@given(
    st.lists(
        st.tuples(st.text(st.characters(codec="utf-8", min_codepoint=9)), st.floats(-1e12, 1e12)), max_size=9
    )
)
def test_any_text_and_number_reads_back(rows):
    table = pd.DataFrame([(f"a{text}", number) for text, number in rows], columns=["site", "x"])
    with patch.object(output, "BLOCK_ROWS", 4):
        text = b"".join(output.csv_blocks(table)).decode()
    _, *found = csv.reader(io.StringIO(text, newline=""))
    assert [site for site, _ in found] == list(table["site"])
    assert [float(x) for _, x in found] == pytest.approx(list(table["x"]), rel=5.1e-6, abs=1e-290)


def test_a_read_only_subfolder_stops_the_run_before_anything_is_replaced(tmp_path, monkeypatch):
    write_folder(tmp_path, {"a.csv": "old", "figures/a.svg": "old"}, Run("check"))
    monkeypatch.setattr("os.access", lambda path, mode: path.name != "figures")  # as root, chmod does nothing
    with pytest.raises(sr.InputError, match="read-only"):
        write_folder(tmp_path, {"a.csv": "new", "figures/a.svg": "new"}, Run("check"))
    assert (tmp_path / "a.csv").read_text(encoding="utf-8") == "old"
