# What editors and type checkers see of the names that __init__.py loads on first use.
from soilresponse.api.auv import autoencoder_values as autoencoder_values
from soilresponse.api.check import check as check
from soilresponse.api.evaluate import evaluate_suction as evaluate_suction
from soilresponse.api.fill import fill as fill
from soilresponse.api.grid import grid_auv as grid_auv
from soilresponse.api.grid import grid_resilience as grid_resilience
from soilresponse.api.grid import grid_suction as grid_suction
from soilresponse.api.grid import open_maps as open_maps
from soilresponse.api.inputs import list_columns as list_columns
from soilresponse.api.inputs import read as read
from soilresponse.api.resilience import assess_resilience as assess_resilience
from soilresponse.api.retention import retention_curves as retention_curves
from soilresponse.api.suction import SuctionModel as SuctionModel
from soilresponse.api.water_balance import water_balance as water_balance
from soilresponse.errors import InputError as InputError
from soilresponse.trafficability.rules import Machine as Machine
from soilresponse.trafficability.rules import Rules as Rules

__version__: str
