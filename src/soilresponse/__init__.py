"""Drought resilience, suction and trafficability of soils from water content and weather.

Start with `assess_resilience` or `SuctionModel` for stations, and with `grid_resilience` for a cube.
"""

# Each name loads on first use, so that `import soilresponse` and `--help` stay quick.
lazy from soilresponse.api.auv import autoencoder_values
lazy from soilresponse.api.check import check
lazy from soilresponse.api.evaluate import evaluate_suction
lazy from soilresponse.api.fill import fill
lazy from soilresponse.api.grid import grid_auv, grid_resilience, grid_suction, open_maps
lazy from soilresponse.api.inputs import list_columns, read
lazy from soilresponse.api.resilience import assess_resilience
lazy from soilresponse.api.retention import retention_curves
lazy from soilresponse.api.suction import SuctionModel
lazy from soilresponse.api.water_balance import water_balance
lazy from soilresponse.errors import InputError
lazy from soilresponse.trafficability.rules import Machine, Rules

__version__ = "0.3.0"
__all__ = [
    "InputError",
    "Machine",
    "Rules",
    "SuctionModel",
    "assess_resilience",
    "autoencoder_values",
    "check",
    "evaluate_suction",
    "fill",
    "grid_auv",
    "grid_resilience",
    "grid_suction",
    "list_columns",
    "open_maps",
    "read",
    "retention_curves",
    "water_balance",
]
