"""From the channels of one sensor, at any time step and in overlapping downloads, to one value a day."""

from dataclasses import replace
from functools import reduce
from itertools import pairwise

import numpy as np
import pandas as pd

from soilresponse.errors import InputError
from soilresponse.io.channels import Channel
from soilresponse.io.dates import day_text
from soilresponse.io.notes import short, some
from soilresponse.io.plausible import require_amounts, require_plausible
from soilresponse.io.questions import Question, Unusable
from soilresponse.io.vocabulary import SOIL, TEMPERATURES, UNITS_OF, usual_units
from soilresponse.records import Bools, Floats, Ints, grouped
from soilresponse.variables import (
    CELSIUS,
    DAY_S,
    DEEPEST_PONDING_KPA,
    EXTREMES,
    FRACTION,
    HUMIDITY_UNITS,
    KELVIN,
    MM,
    PERCENT,
    TOTALS,
    VARIABLES,
    WATER_UNITS,
    Unit,
)

# Judgement, as shares.
WHOLE_DAY = 0.995  # of a day's readings make a total: all of them, but for a few minutes of one-minute data
MOST_OF_DAY = 0.8  # of them make a mean of weather, which swings within the day. Soil needs one reading
MOST_DISAGREEING = 0.25  # of the readings; more means that two sensors share a name

WATER = ("precip_mm", "irrigation_mm")
MAX_24H = "max_24h_precip_mm"
AT_LEAST = "least_precip_mm"  # of a day whose record is incomplete
TWO_DAYS = "two_days_precip_mm"  # the total of the two days from which MAX_24H was worked out
Daily = dict[str, pd.Series]  # by variable; the index counts days since 1970


def filled(daily: Daily, other: Daily) -> Daily:
    """With the other's values where the first has none."""
    both = {key: series.combine_first(other[key]) for key, series in daily.items() if key in other}
    return daily | other | both


def set_aside(pieces: list[Channel], reason: str) -> None:
    """Say why a column is not used, in the notes and in the list of columns."""
    pieces[0].note(f"set aside: {reason}")
    for piece in pieces:
        piece.use.reason = reason


def daily_series(pieces: list[Channel]) -> Daily:
    """The sensor's variable in our unit. Readings finer than a day also give extremes and last values."""
    for piece in pieces:
        if code := piece.meaning.code:
            piece.values = np.where(piece.values == code[0], code[1], piece.values)
        if piece.meaning.variable == "theta":
            piece.values = in_one_unit(piece)
            piece.meaning = replace(piece.meaning, unit=_theta_unit(piece))
    alike = grouped(pieces, lambda piece: (piece.step, piece.ends, piece.meaning.unit))
    finest_first = sorted(alike.values(), key=lambda group: group[0].step)
    return reduce(filled, map(_days, finest_first))


def _open(piece: Channel, question: str, units: str) -> Unusable:
    advice = f"Say which with {{}}, where UNIT is {units}"
    return Unusable(piece, Question(question, f"{piece.meaning.variable}:UNIT", advice))


def _theta_unit(piece: Channel) -> Unit | None:
    """Water content shows its unit file by file, so downloads may differ in it."""
    meaning, values = piece.meaning, _sample(piece.values[np.isfinite(piece.values)])
    if not values.size:
        return meaning.unit
    if meaning.unit is PERCENT and meaning.rank and 0.02 < np.median(values) <= values.max() <= 1:
        raise _open(piece, "the heading says %, but the values look like fractions", "% or m3/m3")
    return meaning.unit or only_unit("theta", values)


def _differ(one: Floats, other: Floats, fractions: bool) -> Bools:
    """Where readings differ by more than rounding: one export may show fewer digits than another."""
    rounding = 0.00051 if fractions else 0.051 if np.abs(other).max() > 3 else 0.0051
    return np.abs(one - other) > rounding + 1e-3 * np.abs(other)


def disagreement(one: Channel, other: Channel) -> float:
    """The share of their readings with the same stamp that differ; 0 if they have none."""
    _, here, there = np.intersect1d(one.stamps, other.stamps, return_indices=True)
    ours, theirs = one.values[here], other.values[there]
    both = np.isfinite(ours + theirs)
    if one.meaning.variable in WATER:  # any two gauges agree on dry days
        both &= (ours != 0) | (theirs != 0)
    return (
        float(_differ(ours[both], theirs[both], bool(theirs[both].max() <= 1)).mean()) if both.any() else 0.0
    )


def _merged(pieces: list[Channel]) -> tuple[Floats, Floats]:
    """The finite readings in order, each stamp once. Readings that contradict each other are dropped."""
    stamps = np.concatenate([piece.stamps for piece in pieces])
    values = np.concatenate([piece.values for piece in pieces])
    known = np.isfinite(values)
    stamps, values = stamps[known], values[known]
    if (stamps[1:] > stamps[:-1]).all():
        return stamps, values
    order = np.argsort(stamps, kind="stable")
    stamps, values = stamps[order], values[order]
    first = np.flatnonzero(np.diff(stamps, prepend=-np.inf))
    low, high = np.minimum.reduceat(values, first), np.maximum.reduceat(values, first)
    differ = _differ(low, high, pieces[0].meaning.unit is FRACTION)
    if differ.any():
        places, heading = some((short(piece.place) for piece in pieces), 3), pieces[0].heading
        detail = f"{differ.sum()} of {heading!r}, the first on {day_text(stamps[first][differ][0])}"
        telling = np.count_nonzero(high) if pieces[0].meaning.variable in WATER else len(first)
        if differ.all() or differ.sum() > max(5, MOST_DISAGREEING * telling):
            raise InputError(
                f"{places}: readings with the same time disagree ({detail}). If sensors differ, "
                'name the column that tells them apart with --column "HEADING=site", or give each file its '
                "own station in a network file."
            )
        pieces[0].notes.add(places, "set aside: readings with the same time that disagree", detail)
    return stamps[first][~differ], values[first][~differ]


def _sample(values: Floats) -> Floats:
    """Enough of a long column to judge its unit and sign by."""
    return values[:: len(values) // 10_000 | 1]  # an odd stride does not lock on to the hour of the day


def only_unit(variable: str, values: Floats, *, days: int = 0, metric: bool = False) -> Unit | None:
    """The one unit in which these finite values make sense; None if there are several, or none.

    The limits, in °C, mm and days, are judgement.
    """
    if variable == "theta":
        return FRACTION if np.median(values) <= 1 else PERCENT
    if variable in TEMPERATURES:
        middle, high = np.percentile(values, [50, 99])
        # A winter in °F looks like a summer in °C. Over most of a year, °F passes any air's record in °C.
        could_be_winter = not metric and days < 300 and middle > 20
        too_hot = middle > 36 or high > {"tmin_c": 34, "tmax_c": 49}.get(variable, 42)
        return KELVIN if 200 < middle < 330 else None if could_be_winter or too_hot else CELSIUS
    if UNITS_OF[variable] == HUMIDITY_UNITS:
        return HUMIDITY_UNITS[bool(np.median(values) <= 1)]
    if VARIABLES[variable].units is WATER_UNITS:
        could_be_tenths = np.array_equal(values, values.round())
        # No place gets 20 inches in a day as a matter of course, or 0.6 a day for two months on end.
        could_be_inches = not metric and values.max() < 20 and (days < 60 or values.sum() / days < 0.6)
        if variable == "pet_mm" and values.sum() > 1.5 * days:  # no air takes up 1.5 cm day after day
            could_be_inches = False
        return MM if not values.any() or not (could_be_tenths or could_be_inches) else None
    return None


def dry_sign(kpa: Floats, by_name: int, *, sure: bool) -> int | None:
    """Whether dry soil reads positive (1) or negative (-1) in a whole column; None if that stays open."""
    for share in (10, 1):
        low, high = np.percentile(kpa, [share, 100 - share])
        negative, positive = low < -DEEPEST_PONDING_KPA, high > DEEPEST_PONDING_KPA
        if negative != positive:
            return 1 if positive else -1
        if negative and share == 10:
            return None
        if sure:
            break
    return by_name if sure or (by_name and np.median(kpa) * by_name >= 0) else None


def _in_our_unit(piece: Channel, stamps: Floats, values: Floats) -> tuple[Unit, Floats]:
    meaning, unit = piece.meaning, piece.meaning.unit
    if unit is None:
        days = int(np.count_nonzero(np.diff(stamps // DAY_S))) + 1
        judged = np.abs(values) if meaning.variable in TOTALS else _sample(values)
        unit = only_unit(meaning.variable, judged, days=days, metric=meaning.metric)
    if unit is None:
        names = usual_units(meaning.variable)
        raise _open(piece, "the file states no unit, and the values allow several", f"one of {names}")
    piece.meaning, values = replace(meaning, unit=unit), unit.convert(values)
    if meaning.variable == "suction_kpa" and unit.name != "pF":
        values = values * _sign(piece, _sample(values), unit)
    elif meaning.variable in TOTALS and meaning.sign_is_sure and meaning.dry_sign < 0:
        values = 0 - values
    return unit, values


def _days(pieces: list[Channel]) -> Daily:
    stamps, values = _merged(pieces)
    piece, variable, step = pieces[0], pieces[0].meaning.variable, pieces[0].step
    if not values.size:
        return {}
    if variable in TOTALS and len(piece.stamps) > 3 and np.abs(np.diff(piece.stamps)).min() >= 7 * DAY_S:
        set_aside(pieces, "totals of weeks or months are not daily ones")
        return {}
    if variable in WATER:
        require_amounts(piece, values)
    unit, values = _in_our_unit(piece, stamps, values)
    if piece.ends:  # a daily row belongs to the day that holds most of its interval
        stamps = stamps - (DAY_S / 2 if step == DAY_S else 1)
    start, last = (int(stamp // DAY_S) for stamp in stamps[[0, -1]])
    edges = np.searchsorted(stamps, np.arange(start, last + 2) * float(DAY_S))
    days = np.flatnonzero(np.diff(edges))  # those with readings
    first, counts = edges[days], np.diff(edges)[days]
    sums = values if len(first) == len(values) else np.add.reduceat(values, first)
    daily = {variable: sums if variable in TOTALS and not unit.rate else sums / counts}
    gained_s = np.zeros(len(days))
    for day, seconds in {day: s for own in pieces for day, s in own.clock_changes.items()}.items():
        gained_s[days == day - start] = seconds
    if variable in TOTALS and unit.rate:
        daily[variable] = daily[variable] * (1 + gained_s / DAY_S)
    if variable == "suction_kpa" and (step < DAY_S or counts.max() > 1):
        daily["last_suction_kpa"] = values[first + counts - 1]
    for key, extreme in EXTREMES.items():
        if key == variable or (variable == "tair_c" and key.startswith("t") and step <= 3 * 3600):
            daily[key] = extreme.reduceat(values, first)
    share = WHOLE_DAY if variable in TOTALS else MOST_OF_DAY
    whole = counts >= (1 if variable in SOIL else share * (_expected(stamps, counts, step) + gained_s / step))
    if variable == "precip_mm" and not whole.all():
        piece.note("incomplete days get no rain total", str((~whole).sum()))
    result = {key: np.full(last - start + 1, np.nan) for key in daily}
    for key, calendar in result.items():
        calendar[days[whole]] = daily[key][whole]
    series = {key: pd.Series(result[key], pd.RangeIndex(start, last + 1), copy=False) for key in result}
    if (kept := require_plausible(piece, series[variable])) is not series[variable]:
        series = {key: own.where(kept.notna()) for key, own in series.items()}  # with the day's extremes
    if variable == "precip_mm" and (step < DAY_S or counts.max() > 1):
        step = min(step, ((DAY_S + gained_s) / counts).min())
        series |= within_days(stamps, values * (step / DAY_S if unit.rate else 1), step, series[variable])
    return series


def within_days(stamps: Floats, amounts_mm: Floats, step: float, totals: pd.Series) -> dict[str, pd.Series]:
    """From readings finer than a day, and the totals of their whole days."""
    stamps, amounts_mm = stamps[amounts_mm > 0], amounts_mm[amounts_mm > 0]
    # Readings some hours apart cannot place a storm within their interval, so one more of them counts.
    window_s = DAY_S + step * (step > 3600) - step / 2
    fallen = np.append(0, amounts_mm.cumsum())
    in_window = fallen[1:] - fallen[np.searchsorted(stamps, stamps - window_s)]
    day, most = (stamps // DAY_S).astype(int) - totals.index[0], np.zeros(len(totals))
    np.maximum.at(most, day, in_window)
    return {
        MAX_24H: pd.Series(most, totals.index),
        AT_LEAST: pd.Series(np.bincount(day, amounts_mm, len(totals)), totals.index).where(totals.isna()),
        TWO_DAYS: totals + totals.shift(),
    }


def _expected(stamps: Floats, counts: Ints, table_step: float) -> Floats | float:
    """How many readings each day should have, by the step of the days around it: loggers get reprogrammed."""
    steps = np.diff(stamps)
    if len(steps) < 5:  # too few to show a step of their own
        return DAY_S // table_step
    if steps.min() >= DAY_S or steps.min() == steps.max():
        return np.floor(DAY_S / steps.min() + 0.01)
    usual = pd.Series(np.append(steps, steps[-1])).groupby(np.repeat(np.arange(len(counts)), counts)).median()
    around = usual.rolling(5, center=True, min_periods=1).quantile(0.5, interpolation="lower")
    return np.floor(DAY_S / np.minimum(usual, around).to_numpy() + 0.01)


def _sign(piece: Channel, kpa: Floats, unit: Unit) -> int:
    meaning = piece.meaning
    by_user = meaning.sign_is_sure and meaning.rank == 0
    sign = meaning.dry_sign if by_user else dry_sign(kpa, meaning.dry_sign, sure=meaning.sign_is_sure)
    if sign is None or (meaning.sign_is_sure and meaning.dry_sign < 0 < sign):
        raise _open(
            piece, "it is open whether dry soil reads positive or negative", f"+{unit.name} or -{unit.name}"
        )
    if sign < 0:
        piece.notes.add(piece.station, "suction is negative when dry in the files, and is turned positive")
    return sign


# Judgement. The ratio of two successive readings, one on each side of 1.
SURE_RATIO = (65, 150)  # the same soil in the other unit
POSSIBLE_RATIO = (20, 500)  # the same after a storm or a gap; but also a dry sand, or a failing probe
LEAST_FRACTION = 0.02  # m³/m³; a probe in the air reads less
LASTING_VALUES = 3  # fewer different readings are a glitch or an error code, which the checks remove


def in_one_unit(piece: Channel) -> Floats:
    """The readings, with each part in the other unit converted. Raises InputError where that is unsure."""
    rows = np.flatnonzero((piece.values > 0) & (piece.values <= 100))
    if not rows.size or not piece.values[rows].min() <= 1 < piece.values[rows].max():
        return piece.values
    rows = rows[np.argsort(piece.stamps[rows], kind="stable")]
    values, converted = piece.values[rows], piece.values.copy()
    in_percent = (piece.meaning.unit or only_unit("theta", values)) is PERCENT
    edges = np.flatnonzero(np.diff(values > 1)) + 1
    ratios = np.exp(np.abs(np.log(values[edges] / values[edges - 1])))
    for number, (start, stop) in enumerate(pairwise([0, *edges, len(values)])):
        part, jumps = values[start:stop], ratios[max(number - 1, 0) : number + 1]
        if (part[0] > 1) == in_percent or jumps.min() < POSSIBLE_RATIO[0] or part.max() < LEAST_FRACTION:
            continue
        days = " to ".join(day_text(piece.stamps[rows[at]]) for at in (start, stop - 1))
        if ((SURE_RATIO[0] < jumps) & (jumps < SURE_RATIO[1])).any():
            converted[rows[start:stop]] *= 100 if in_percent else 0.01
            piece.note("switches between % and fractions, and is converted part by part", days)
        elif piece.meaning.rank and len(set(part)) >= LASTING_VALUES and jumps.min() < POSSIBLE_RATIO[1]:
            cause = f"it seems to switch between % and fractions for {days}"
            advice = "Convert those rows. If they are right, give the one unit with {}"
            raise Unusable(piece, Question(cause, f"theta:{'%' if in_percent else 'm3/m3'}", advice))
    return converted
