"""One variable over all its files, read as daily values in our unit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import xarray as xr

from soilresponse.errors import InputError
from soilresponse.io.cubes.files import Piece, opened, stamps_of
from soilresponse.io.cubes.geometry import Grid
from soilresponse.io.cubes.products import ACCUMULATIONS, Clock, Field
from soilresponse.records import Bools, Dates, Floats, Ints
from soilresponse.variables import DAY_S, DEEPEST_PONDING_KPA, EXTREMES, TOTALS, VARIABLES, Unit

HOUR_S = 3600
READINGS = ("theta", "suction_kpa", "tsoil_c")  # one value makes a day; weather needs every time step

# Judgement, in each variable's own unit.
FILL_CODES = 9000  # no variable but suction reaches this, and fill codes like -9999 do
PACKING_ERROR = 0.5  # packing turns a total of none into a little less than none
LEAST_MEDIAN = {"pet_mm": -0.5, "suction_kpa": -DEEPEST_PONDING_KPA}  # below it, the sign is wrong

# Judgement, as counts.
READ_VALUES = 4_000_000  # taken from a file at once; one whole image may be more
SAMPLE_CELLS, SAMPLE_STEPS = 2000, 1500  # looked at before the run
LEAST_RISES = 200  # within days and without a fall, to take values for totals since midnight


@dataclass(frozen=True, eq=False)
class Layer:
    """The pieces of one variable, on their own grid and time step."""

    role: str
    grid: Grid
    pieces: Sequence[Piece]
    clock: Clock = "day"

    @property
    def field(self) -> Field:
        return self.pieces[0].field

    @property
    def unit(self) -> Unit:
        return self.pieces[0].unit

    @property
    def dtype(self) -> type[np.floating[Any]]:
        return np.float64 if any(piece.double for piece in self.pieces) else np.float32

    @cached_property
    def stamps(self) -> Dates:
        stamps = np.unique(np.concatenate([piece.stamps for piece in self.pieces]))
        return stamps[~np.isnat(stamps)]

    @cached_property
    def step_s(self) -> int:
        """The usual time step."""
        steps, counts = np.unique(np.diff(self.stamps).astype(int), return_counts=True)
        return int(steps[counts.argmax()]) if steps.size else DAY_S

    @property
    def span(self) -> Dates:
        """The first and the last day."""
        return self._dates(self.stamps[[0, -1]])

    def _dates(self, stamps: Dates) -> Dates:
        return (stamps if self.clock == "day" else stamps - np.timedelta64(1, "s")).astype("datetime64[D]")

    @property
    def steps_a_day(self) -> int:
        """How many values a day must have."""
        whole = self.role not in READINGS and self.clock != "midnight"
        return max(DAY_S // self.step_s, 1) if whole else 1

    def daily(self, cells: Ints, days: Dates) -> Floats:
        """Values on (day, cell) for consecutive days. NaN where flagged, incomplete, or in cell -1."""
        if self._at_most_daily:
            values = np.full((len(days), len(cells)), np.nan, self.dtype)
            for at, some in self._runs(cells, days):
                values[at] = some
        else:
            values = self._combined(cells, days).astype(self.dtype)
        values = self._unpacked(values)
        values[VARIABLES[self.role].outside(values)] = np.nan
        return values

    def _unpacked(self, values: Floats) -> Floats:
        """The values, changed in place: zero for a total that packing has pushed just below it."""
        if self.role in TOTALS and VARIABLES[self.role].low == 0:
            values[(values < 0) & (values >= -PACKING_ERROR)] = 0
        return values

    @cached_property
    def _at_most_daily(self) -> bool:
        """Whether no day has several values. Files that share a list of locations each hold only a part."""
        whole = not any(piece.ragged or piece.first_cell for piece in self.pieces)
        dates = self._dates(np.concatenate([piece.stamps for piece in self.pieces]))
        return whole and self.steps_a_day == 1 and len(np.unique(dates)) == len(dates)

    def _combined(self, cells: Ints, days: Dates) -> Floats:
        """Each day's sum, mean or extreme."""
        combine = EXTREMES.get(self.role, np.add)
        start = {np.add: 0, np.minimum: np.inf, np.maximum: -np.inf}[combine]
        total, count = np.full((len(days), len(cells)), start, float), np.zeros((len(days), len(cells)), "u2")
        for piece in (piece for piece in self.pieces if piece.ragged):
            for day, place, values in self._listed(piece, cells, days):
                combine.at(total, (day, place), values)
                np.add.at(count, (day, place), 1)
        for at, values in self._runs(cells, days):
            known = self._known(values)
            combine(total[at], values, out=total[at], where=known)
            count[at] += known
        summed = self.role in TOTALS and not self.unit.rate
        whole = count == self.steps_a_day if summed or self.steps_a_day > 1 else count > 0
        if combine is np.add and not summed:
            total /= count.clip(1)
        total[~whole] = np.nan
        return total

    def _known(self, values: Floats) -> Bools:
        """Neither NaN nor a fill code that the file forgot to declare."""
        return abs(values) <= max(FILL_CODES * min(self.unit.factor, 1), VARIABLES[self.role].high)

    def _runs(self, cells: Ints, days: Dates) -> Iterator[tuple[slice, Floats]]:
        """Runs of values on consecutive days, each with those days' place. A daily series is one run."""
        for piece in (piece for piece in self.pieces if not piece.ragged):
            day = (self._dates(piece.stamps) - days[0]).astype(int)
            wanted = (day >= 0) & (day < len(days))
            if self.clock == "midnight":
                wanted &= piece.stamps.astype(int) % DAY_S == 0
            for steps, values in self._blocks(piece, cells, np.flatnonzero(wanted)):
                for start, stop in pairwise([0, *np.flatnonzero(np.diff(day[steps]) != 1) + 1, len(steps)]):
                    yield slice(day[steps[start]], day[steps[stop - 1]] + 1), values[start:stop]

    def _blocks(self, piece: Piece, cells: Ints, steps: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Time steps of a piece, a few at a time, with their values on (step, cell)."""
        if not steps.size:
            return
        with opened(piece.source, piece.group) as dataset:
            rows, columns = np.divmod(cells - piece.first_cell, self.grid.shape[1])
            inside = (cells >= 0) & (rows >= 0) & (rows < (dataset.sizes[piece.dims[0]] if piece.dims else 1))
            if not inside.any():
                return
            rows, columns = rows[inside], columns[inside]
            box = [slice(at.min(), at.max() + 1) for at in (rows, columns)]
            height, width = (part.stop - part.start for part in box)
            places = (rows - box[0].start) * width + columns - box[1].start
            whole_box = np.array_equal(places, np.arange(height * width)) and inside.all()
            batch = (steps - steps[0]) // max(READ_VALUES // max(height * width, len(cells)), 1)
            for part in np.split(steps, np.flatnonzero(np.diff(batch)) + 1):
                window = dict(zip(piece.dims, box, strict=False)) | {
                    piece.time_dim: slice(part[0], part[-1] + 1)
                }
                values = _read(dataset, piece, window).reshape(-1, height * width)
                values = values if len(values) == len(part) else values[part - part[0]]
                if not whole_box:
                    values, in_box = np.full((len(part), len(cells)), np.nan), values
                    values[:, inside] = in_box[:, places]
                yield part, values

    def _listed(self, piece: Piece, cells: Ints, days: Dates) -> Iterator[tuple[Ints, Ints, Floats]]:
        """The day, the place among `cells` and the value of each entry of a ragged list."""
        order = np.argsort(cells)
        with opened(piece.source, piece.group) as dataset:
            link = dataset.variables[piece.ragged]
            ends = np.cumsum(link.values) if "sample_dimension" in link.attrs else None
            for start in range(0, dataset.sizes[piece.time_dim], READ_VALUES):
                part = dataset.isel({piece.time_dim: slice(start, start + READ_VALUES)})
                values = _read(part, piece, {})
                day = (self._dates(stamps_of(part, piece.time_dim)) - days[0]).astype(int)
                entries = start + np.arange(len(values))
                cell = part[piece.ragged].values if ends is None else np.searchsorted(ends, entries, "right")
                first, last = (
                    np.searchsorted(cells[order], cell + piece.first_cell, s) for s in ("left", "right")
                )
                users = (last - first) * (self._known(values) & (day >= 0) & (day < len(days)))
                for nth in range(users.max()):  # several pixels may share one cell
                    used = users > nth
                    yield day[used], order[first[used] + nth], values[used]

    def checked(self, accumulation: str | None) -> Self:
        """With its clock settled, after a look at its time step and its first values."""
        name, weather = f"{self.pieces[0].file}: {self.field.name}", self.role not in READINGS
        if weather and (self.pieces[0].ragged or DAY_S % self.step_s):
            raise InputError(
                f"{name} has no regular time step of a day or less. Give daily or finer weather."
            )
        if len(self.stamps) >= 12 and 28 * DAY_S <= self.step_s <= 31 * DAY_S:
            raise InputError(f"{name} has one value a month. Give the product's daily version.")
        layer, declared = self, VARIABLES[self.role]
        if self.field.clock == "ecmwf":
            layer = replace(
                self, clock=ACCUMULATIONS[accumulation] if accumulation else self._ecmwf_clock(name)
            )
        if layer.clock == "hour" and self.step_s != HOUR_S:
            raise InputError(
                f"{name}: each ERA5 value covers one hour, so a day needs all 24. Download every hour."
            )
        if layer.clock == "midnight" and (self.stamps.astype(int) % DAY_S).all():
            raise InputError(
                f"{name}: ERA5-Land has each day's total at 00:00, which is missing. Download it."
            )
        values = next((v[self._known(v)] for _, v in self._sample() if self._known(v).any()), np.empty(0))
        least = LEAST_MEDIAN.get(self.role, declared.low)
        if values.size and not least <= np.median(self._unpacked(values)) <= declared.high:
            raise InputError(
                f"{name} would give a typical {self.role} of {np.median(values):.4g}, which is not "
                "plausible. Check its sign and its units attribute."
            )
        return layer

    def _sample(self) -> Iterator[tuple[Dates, Floats]]:
        """The first time steps at cells all over the grid."""
        cells: Ints = np.arange(0, self.grid.size, self.grid.size // SAMPLE_CELLS + 1)
        left = SAMPLE_STEPS
        for piece in (piece for piece in self.pieces if not piece.ragged):
            if piece.chunks[0] > 24:  # stored along time: cells all over would mean reading the whole file
                rows, columns = (slice(max(n // 2 - 8, 0), min(n // 2 + 8, n)) for n in self.grid.shape)
                cells = self.grid.numbers((rows, columns))
            steps = np.arange(min(len(piece.stamps), left))
            left -= max(len(steps), 10)
            yield from ((piece.stamps[part], values) for part, values in self._blocks(piece, cells, steps))
            if left <= 0:
                return

    def _ecmwf_clock(self, name: str) -> Clock:
        """Totals since midnight never fall within a day. Hourly ones do so all the time."""
        rises = falls = 0
        last: tuple[Dates, Floats] | None = None
        for stamps, values in self._sample() if self.step_s < DAY_S else ():
            if last is not None:
                stamps, values = np.append(last[0], stamps), np.vstack([last[1], values])
            last, days = (stamps[-1:], values[-1:]), (stamps - np.timedelta64(1, "s")).astype("datetime64[D]")
            telling = (days[1:] == days[:-1])[:, None] & (values[:-1] > 0.1)  # above the noise of packing
            falls += np.sum(telling & (values[1:] < 0.7 * values[:-1]))
            rises += np.sum(telling & (values[1:] >= 0.7 * values[:-1]))
            if rises + falls > 50 * LEAST_RISES:
                break
        if falls > 0.05 * rises + 5:
            return "hour"
        if falls == 0 and rises >= LEAST_RISES:
            return "midnight"
        raise InputError(
            f"{name}: cannot tell which hours each value covers. Give --accumulation era5 (the hour before), "
            "era5-land (since the midnight before) or daily-sum (the day of its stamp)."
        )


def _read(dataset: xr.Dataset, piece: Piece, window: dict[str, slice]) -> Floats:
    """Values in our unit with time first; NaN where the product's own flag or range rejects them."""

    def array(name: str) -> Floats:
        part = dataset.variables[name].isel(window, missing_dims="ignore").load()
        return part.transpose(piece.time_dim, *piece.dims, ..., missing_dims="ignore").values

    field, values = piece.field, array(piece.field.name)
    if field.flag:
        values = np.where(np.isin(array(field.flag), field.good), values, np.nan)
    if np.isfinite(field.valid).any():
        values = np.where((values >= field.valid[0]) & (values <= field.valid[1]), values, np.nan)
    return piece.unit.convert(values)
