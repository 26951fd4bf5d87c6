"""Drought resilience, suction and trafficability of soils from water content and weather.

Start with `assess_resilience` or `SuctionModel` for stations, and with `grid_resilience` for a cube.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each public name loads on first use, so that `import soilresponse` and `--help` stay quick.
_HOMES = {
    "InputError": "errors",
    "read": "api.inputs",
    "list_columns": "api.inputs",
    "check": "api.check",
    "assess_resilience": "api.resilience",
    "fill": "api.fill",
    "water_balance": "api.water_balance",
    "SuctionModel": "api.suction",
    "Machine": "trafficability.rules",
    "Rules": "trafficability.rules",
    "evaluate_suction": "api.evaluate",
    "autoencoder_values": "api.auv",
    "retention_curves": "api.retention",
    "grid_resilience": "api.grid",
    "grid_suction": "api.grid",
    "grid_auv": "api.grid",
    "open_maps": "api.grid",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'soilresponse' has no attribute {name!r}")
    return getattr(import_module(f"soilresponse.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
