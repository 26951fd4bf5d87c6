"""Figures packed small for the page. `unpack` in unpack.js is the inverse."""

import base64
import json
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from soilresponse.report.figures import DAY_MS, Figure, is_cloud

SHORT = 32  # an array up to this length is written out as JSON
FLOAT_BITS = 23  # in a float32's mantissa
LEAST_BITS = 10  # three significant digits
THINNED_FROM = 1000  # points; shorter traces stay whole, unless they are clouds


def pack(content: Any, level: int = 3) -> str:
    """JSON, a line end and the long arrays' bytes, deflated at zlib's `level` and in Base64."""
    blob = bytearray()

    def encode(value: Any) -> Any:
        array = np.asarray(value)
        if array.dtype.kind not in "fiuM" or array.size <= SHORT or array.ndim > 2:
            return _listed(array)
        entry = {"packedAt": len(blob), "shape": array.shape, "scale": 1}
        if array.dtype.kind == "M":
            array, entry["scale"] = (array - np.datetime64(0, "D")) / np.timedelta64(1, "D"), DAY_MS
        exact = entry["scale"] != 1 or array.dtype.kind != "f"
        entry["dropped"] = dropped = 0 if exact else _spare_bits(array)
        blob.extend(_byte_planes(array, dropped))
        return entry

    # A lone NaN is not JSON: reading it back as None is cheaper than looking for it everywhere.
    text = json.dumps(content, default=encode, separators=(",", ":"))
    if "NaN" in text or "Infinity" in text:
        text = json.dumps(json.loads(text, parse_constant=lambda _: None), separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode() + b"\n" + blob, level)).decode()


def _listed(array: NDArray[Any]) -> Any:
    if array.dtype.kind == "f":
        return np.where(np.isfinite(array), array, np.array(None)).tolist()
    return (array.astype(str) if array.dtype.kind in "MO" else array).tolist()


def _spare_bits(array: NDArray[Any]) -> int:
    """The mantissa bits that neither three significant digits nor a thousandth of the range need."""
    known = array[np.isfinite(array)]
    if not known.size or known.min() == known.max():
        return 0
    needed = np.log2(500 * np.abs(known).max() / np.ptp(known))
    return FLOAT_BITS - int(np.clip(np.ceil(needed), LEAST_BITS, FLOAT_BITS))


def _byte_planes(array: NDArray[Any], dropped: int) -> bytes:
    """Steps between rounded float32 patterns, sign in the last bit, byte by byte: mostly runs of zeros."""
    bits = np.where(np.isfinite(array), array, np.nan).astype(np.float32).ravel().view(np.uint32)
    steps = np.diff((bits + (1 << dropped >> 1)) >> dropped, prepend=np.uint32(0)).view(np.int32)
    return ((steps << 1) ^ (steps >> 31)).astype("<i4").view(np.uint8).reshape(-1, 4).T.tobytes()


def thinned(drawing: Figure, step: int) -> Figure:
    """The figure with every `step`-th point of its long series and clouds, which have only x and y."""

    def thin(trace: dict[str, Any]) -> dict[str, Any]:
        if "z" in trace or len(trace.get("y", ())) <= (SHORT if is_cloud(trace) else THINNED_FROM):
            return trace
        across = {"dx": trace["dx"] * step} if "dx" in trace else {"x": trace["x"][::step]}
        return trace | across | {"y": trace["y"][::step]}

    return drawing | {"data": [thin(trace) for trace in drawing["data"]]}
