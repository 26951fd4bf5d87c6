"""The suction methods by name, and a model as one .npz file of numbers and JSON. Opening it runs no code."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from soilresponse import __version__
from soilresponse.errors import InputError
from soilresponse.inspection import flags
from soilresponse.io.output import write_file
from soilresponse.records import Site
from soilresponse.suction.method import Arrays, Fitted, Header
from soilresponse.suction.neighbours import with_lent_probes
lazy from soilresponse.suction.any_soil import AnySoil
lazy from soilresponse.suction.default import Default
lazy from soilresponse.suction.learning import learn

METHODS = {  # what fits each and what restores it; imported on first use
    "default": ("io.model_file:fit_default", "suction.default:Default"),
    "curve": ("suction.method:Curves.fit", "suction.method:Curves"),
    "dnn": ("published.dnn:SiteNetworks.fit", "published.dnn:SiteNetworks"),
    "aunn-dnn": ("published.dnn:AunnDnn.fit", "published.dnn:AunnDnn"),
}


def fit_function(name: str) -> Any:
    """The function `(sites, *, seed, clean, ...)` that fits a method."""
    if name not in METHODS:
        raise InputError(f"--method {name}: choose from {', '.join(METHODS)}.")
    return resolve_name(f"soilresponse.{METHODS[name][0]}")


def fit_method(name: str, sites: Sequence[Site], *, check: bool, **options: Any) -> Any:
    """Fit to records as they were read. With `check`, each method cleans them in its own way."""
    return fit_function(name)(sites, clean=check, **options)


def fit_default(
    sites: Sequence[Site],
    *,
    seed: int = 0,
    clean: bool = True,
    start: Default | None = None,
    any_soil: AnySoil | None = None,
) -> Default:
    """The default model, with the laboratory's curves of the bundled one. Nothing in it is random."""
    sites = [flags.clean(site) if clean else site for site in with_lent_probes(sites)]
    bundled: Any = start or load_model()[1]
    return learn(sites, any_soil=any_soil or bundled.any_soil, start=start)


BUNDLED = Path(__file__).parents[1] / "suction" / "bundled.npz"
KIND = "soilresponse suction model"
FORMAT_VERSION = 2  # raise it whenever stored numbers change their meaning, and keep reading the old ones
MOST_BYTES = 500_000_000  # unpacked; a network for each of 10,000 sites takes less
HEADER = "header.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    RuntimeError,
    MemoryError,
)

# Format 1 stored the default model's coefficients in this order, without names. Never change it.
_SHARED_V1 = (
    "constant", "dryness", "dryness by regression", "below the wet level",
    "below the wet level, in its spreads", "dryness of the season", "hysteresis branch", "direction",
    "days since a rise", "change", "below the week's mean", "drawdown", "drawdown by roots",
    "drawdown when dry", "demand since a wetting", "demand since any rise", "demand on dry soil",
    "loss per demand", "topsoil deficit", "deficit", "subsoil deficit", "days since rain", "rain",
    "recent rain", "recent demand", "demand of the month", "winter", "dryness in spring",
    "dryness in winter", "deficit in winter",
)  # fmt: skip
_OWN_V1 = (
    *_SHARED_V1, *(f"own dryness above {knot}" for knot in (-0.2, 0.15, 0.35, 0.6, 0.8)),
    "own dryness within the year", "wet level of the year", "dry level of the year", "own dryness",
)  # fmt: skip


def save_model(
    path: str | os.PathLike[str], method: str, fitted: Fitted, stations: Mapping[str, str]
) -> None:
    """Write the file whole or not at all. It replaces only a model that matches its own checksum."""
    if Path(path).exists():
        try:
            _verified(Path(path))
        except (InputError, OSError, *_DAMAGE):
            raise InputError(
                f"{path} exists and is not a suction model as this version writes it. "
                "Move it, or choose another --out."
            ) from None
    model, arrays = fitted.stored()
    model = json.loads(json.dumps({**model, "stations": dict(sorted(stations.items()))}, default=vars))
    header = {"kind": KIND, "format_version": FORMAT_VERSION, "written_by": __version__, "method": method}
    header |= {"model": model, "sha256": _checksum(model, arrays)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)  # type: ignore[arg-type]
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header), zipfile.ZIP_DEFLATED)
    write_file(path, buffer.getvalue())


def load_model(path: str | os.PathLike[str] | None = None) -> tuple[str, Fitted, dict[str, str]]:
    """The method's name, the model, and the station of each sensor it knows. No path: the bundled one."""
    path = BUNDLED if path is None else Path(path)
    try:
        header, arrays = _verified(path)
        method, model = header["method"], header["model"]
        if header["format_version"] == 1:
            model["predictors"] = {"shared": _SHARED_V1, "own": _OWN_V1}
        stations = dict.fromkeys(model.get("known", ()), "") | model.get("stations", {})
        return method, resolve_name(f"soilresponse.{METHODS[method][1]}").restored(model, arrays), stations
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the model {path}: {error.strerror or error}. Check --model."
        ) from error
    except (*_DAMAGE, AttributeError) as error:
        raise InputError(
            f"{path} is damaged, or is not a suction model. Copy it again, or run `suction fit`."
        ) from error


def _verified(path: Path) -> tuple[Header, Arrays]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
            raise ValueError("too large")
        header = json.loads(archive.read(HEADER))
        if header["kind"] != KIND:
            raise ValueError("another kind of file")
        if header["format_version"] > FORMAT_VERSION or header["method"] not in METHODS:
            raise InputError(
                f"{path} was written by soilresponse {header['written_by']} in a format that "
                f"{__version__} does not know. Upgrade soilresponse, or fit the model again."
            )
        arrays = {
            name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            for name in set(archive.namelist()) - {HEADER}
        }
    if _checksum(header["model"], arrays) != header["sha256"]:
        raise ValueError("the checksum differs")
    return header, arrays


def _checksum(model: Header, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(model).encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype.str}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return digest.hexdigest()
