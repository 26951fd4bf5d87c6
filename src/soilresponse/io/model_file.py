"""The suction methods by name, and a model as one .npz file of numbers and JSON. Opening it runs no code."""

import hashlib
import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from soilresponse import __version__
from soilresponse.errors import InputError
from soilresponse.inspection.flags import clean
from soilresponse.io.output import write_file
from soilresponse.records import Site
from soilresponse.suction.method import Arrays, Fitted, Header

METHODS = {
    "default": ("suction.default", "Default"),
    "curve": ("suction.curve", "Curves"),
    "dnn": ("published.dnn", "SiteNetworks"),
    "aunn-dnn": ("published.aunn_dnn", "AunnDnn"),
}
WITH_APPENDIX_A = ("dnn", "aunn-dnn")  # these clean what they learn from as the paper does


def method_class(name: str) -> Any:
    """The class with `fit` and `restored`."""
    if name not in METHODS:
        raise InputError(f"--method {name}: choose from {', '.join(METHODS)}.")
    module, attribute = METHODS[name]
    return getattr(import_module(f"soilresponse.{module}"), attribute)


def fit_method(name: str, sites: Sequence[Site], *, check: bool, **options: Any) -> Any:
    """Fit to records as they were read. With `check`, each method cleans them in its own way."""
    if name in WITH_APPENDIX_A:
        return method_class(name).fit(sites, clean=check, **options)
    return method_class(name).fit([clean(site) for site in sites] if check else sites, **options)


BUNDLED = Path(__file__).parents[1] / "suction" / "bundled.npz"
KIND = "soilresponse suction model"
FORMAT_VERSION = 1  # raise it whenever stored numbers change their meaning, and keep reading the old ones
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
    model = {**model, "stations": dict(sorted(stations.items()))}
    header = {"kind": KIND, "format_version": FORMAT_VERSION, "written_by": __version__, "method": method}
    header |= {"model": model, "sha256": _checksum(json.loads(json.dumps(model)), arrays)}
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
        model = header["model"]
        stations = dict.fromkeys(model.get("known", ()), "") | model.get("stations", {})
        return header["method"], method_class(header["method"]).restored(model, arrays), stations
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
        header = _header(archive)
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


def _header(archive: zipfile.ZipFile) -> Header:
    if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
        raise ValueError("too large")
    header = json.loads(archive.read(HEADER))
    if header["kind"] != KIND:
        raise ValueError("another kind of file")
    return header


def _checksum(model: Header, arrays: Arrays) -> str:
    digest = hashlib.sha256(json.dumps(model).encode())
    for name in sorted(arrays):
        digest.update(f"{name}{arrays[name].dtype.str}{arrays[name].shape}".encode() + arrays[name].tobytes())
    return digest.hexdigest()
