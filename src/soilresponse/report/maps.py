"""The pages of the grid commands, drawn from the maps alone."""

import io
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from soilresponse.published.autoencoder import agreement
from soilresponse.records import percent_unit
from soilresponse.report import borders
from soilresponse.report import figures as fig
from soilresponse.report.auv import satellites
from soilresponse.report.map_figure import PALE, flag_names, map_figure
from soilresponse.report.page import Block, Chart, Facts, Heading, Note, Row, Table, render
from soilresponse.report.resilience import TONES
from soilresponse.resilience.drought import BASELINE_YEARS
from soilresponse.resilience.states import LEAST_WAIT_YEARS
from soilresponse.resilience.verdict import FALSE_DISCOVERY_RATE
from soilresponse.suction.band import NO_LIMIT_KPA

NO_READING = "There is no usable water content here."
MOST_REASONS = 15
HOLDING = (
    "An alarm is a resilient or changed pixel. Those in red still stand when the number of pixels is allowed "
    f"for: at most {100 * FALSE_DISCOVERY_RATE:g} % of them are expected to be false. Report these."
)
METHOD = (
    "Each pixel is compared with its own past. A water balance gives the water content that the weather "
    "implies, and the verdict says whether the readings moved away from it with the event."
)
VERDICTS = {
    "stable": "There is no sign of a shift that began with the event. A small one may have gone unseen.",
    "resilient": "The water content left its usual response to the weather, and came back.",
    "changed": "It left its usual response, and had not come back by the end of the record.",
    "inconclusive": "The record cannot tell: it may be too short or too noisy. This does not mean stable.",
}
RECORD_NEEDED = (
    f"A verdict needs about {BASELINE_YEARS} years of readings before the event and a year after it. A pixel "
    f"is called changed only {LEAST_WAIT_YEARS:g} years or more after the event, since it might still "
    "recover."
)
MAPS = {  # each variable's title, the label of its colours, and its caption
    "state": ("Verdict", "", "Point at a pixel, or tap it, for its verdict and the reason."),
    "discovery": ("Alarms that hold over the map", "", HOLDING),
    "drift": ("Drift", "Drift ({unit})", "Positive where the soil ends drier than its weather explains."),
    "width": ("Width of the drift's 95 % interval", "Width ({unit})", ""),
    "nse": ("Skill of the response model", "NSE", "1 is perfect; 0 is no better than the mean."),
    "detection_limit": (
        "Detection limit",
        "Shift ({unit})",
        "A lasting shift of this size would be seen four times in five.",
    ),
    "median_kpa": ("Median over the record", "Suction (kPa)", ""),
    "median_low_kpa": ("Median of the band's lower edge", "Suction (kPa)", "The rules decide on it."),
    "suction_kpa": ("On {day}", "Suction (kPa)", ""),
    "trafficability": ("Class on {day}", "", "At the product's depth, from the band's lower edge."),
    "auv": ("Autoencoder value", "Value (no unit)", "Values compare within this run only."),
    "type": ("Type", "", ""),
    "mean_theta": ("Mean water content", "{unit}", ""),
    "auv_spread": ("Spread of the value over the years", "Standard deviation", ""),
}


def counts(values: xr.DataArray) -> dict[str, int]:
    """How many pixels have each flag."""
    flags = values.to_numpy()
    return {name: int((flags == number).sum()) for number, name in enumerate(flag_names(values))}


def comparison(maps: xr.Dataset) -> pd.DataFrame:
    """Stations beside the products; empty if the run had none."""
    if "comparison" not in maps.attrs:
        return pd.DataFrame()
    return pd.read_json(io.StringIO(maps.attrs["comparison"]), orient="table")


def _row(maps: xr.Dataset, *names: str, **words: str) -> Row:
    """These variables side by side, with `words` filled into their texts. One without a value is left out."""
    charts = []
    for name in (name for name in names if maps[name].notnull().any()):
        title, label, caption = (text.format(**words) for text in MAPS[name])
        charts.append(Chart(map_figure(maps, name, label), title, caption))
    return Row(charts)


def reasons(maps: xr.Dataset) -> pd.DataFrame:
    """The commonest kinds of reason, each with one pixel's. Without a code, each text is a kind."""
    texts = maps["reason"].to_numpy().ravel()
    codes = maps["reason_code"].to_numpy().ravel() if "reason_code" in maps else texts
    rows = pd.DataFrame({"kind": np.where(codes == "", texts, codes), "reason": texts})[texts != ""]
    table = rows.groupby("kind", sort=False)["reason"].agg(pixels="size", reason="first")
    return table.sort_values("pixels", ascending=False, kind="stable").head(MOST_REASONS)


def satellite_changes(maps: xr.Dataset) -> dict[str, str]:
    """A sentence for the date of each step that most pixels share."""
    steps = (step.split(":") for step in maps.attrs.get("satellite_changes", "").split())
    return {
        day: f"Probable change of satellite on {day}: from then on most pixels read {abs(float(size)):.1f} "
        f"{_bias_unit(maps)} {'drier' if float(size) > 0 else 'wetter'}. All were judged with that "
        "date as a new sensor. A change in the weather product would look the same."
        for day, size in steps
    }


def _bias_unit(maps: xr.Dataset) -> str:
    return percent_unit(maps.attrs["theta_unit"])


def _resilience(maps: xr.Dataset) -> Iterator[Block]:
    tested = maps["discovery"].where(maps["p_value"].notnull())
    maps = maps.assign(discovery=tested, width=maps["drift_high"] - maps["drift_low"])
    yield Heading("Verdicts")
    yield _row(maps, "state", "discovery")
    yield METHOD
    yield from (Note(meaning, TONES[state], f"{state.capitalize()}.") for state, meaning in VERDICTS.items())
    yield Note(RECORD_NEEDED + _record_at_hand(maps), "plain", "How long must the record be?")
    if maps["drift"].notnull().any():
        yield Heading("Size of the shift")
        yield _row(maps, "drift", "width", unit=_bias_unit(maps))
    yield Heading("What could be seen")
    yield _row(maps, "nse", "detection_limit", unit=_bias_unit(maps))
    if maps["pooled_residual"].notnull().any():
        caption = "A new satellite shows as a sudden step. A patch of changed soils moves this mean too."
        yield Chart(pooled_figure(maps), "All pixels together", caption)


def pooled_figure(maps: xr.Dataset) -> fig.Figure:
    """The daily mean residual of all pixels."""
    days, pooled = maps["time"].to_numpy(), maps["pooled_residual"].to_numpy()
    month = pd.Series(pooled).rolling(31, center=True, min_periods=10).median().to_numpy()
    traces = [fig.readings(days, pooled, "day", PALE), fig.line(days, month, "31-day median")]
    marks = [fig.vline(day, "probable change of satellite", fig.RED) for day in satellite_changes(maps)]
    return fig.figure(traces, y=f"Expected minus observed ({_bias_unit(maps)})", marks=marks, height=280)


def _suction(maps: xr.Dataset) -> Iterator[Block]:
    yield Note(
        "A pixel averages many fields, and most satellites sense only the top few centimetres. The rules "
        "are for one field at 35 cm, so a product from another depth can forbid driving but not clear it, "
        "unless its depth was accepted. This is guidance, not a permit.",
        "warn",
    )
    if not (maps["predicted_days"] > 0).any():
        return
    last = maps.isel(time=-1)
    yield Heading("Suction")
    yield _row(maps, "median_kpa", "median_low_kpa")
    yield _row(last, "suction_kpa", "trafficability", day=str(last["time"].dt.date.item()))


def _auv(maps: xr.Dataset) -> Iterator[Block]:
    yield Heading("Values and types")
    yield _row(maps, "auv", "type")
    yield _row(maps, "mean_theta", "auv_spread", unit=maps.attrs["theta_unit"])
    if len(pairs := comparison(maps)):
        yield from satellites(pairs, agreement(pairs))


def headline(maps: xr.Dataset) -> dict[str, int]:
    """How many pixels have each state, type or kind of answer."""
    if "state" in maps:
        return counts(maps["state"]) | {"alarms that hold over the map": counts(maps["discovery"])["yes"]}
    if "auv" in maps:
        return counts(maps["type"])
    return {
        "with water content": int(maps["predicted_days"].count()),
        "with a prediction": int((maps["predicted_days"] > 0).sum()),
        "cleared for driving on any day": int((maps["cleared_days"] > 0).sum()),
    }


def warnings(maps: xr.Dataset) -> list[str]:
    """What the reader must know before looking at any map."""
    sentences, numbers = list(satellite_changes(maps).values()), headline(maps)
    if withheld := maps.attrs.get("withheld"):
        size = maps.attrs["shared_drift"] or maps.attrs["shared_shift"]
        when = "end about" if maps.attrs["shared_drift"] else "are for a while up to"
        side = "drier" if size > 0 else "wetter"
        sentences.append(
            f"Nearly all pixels {when} {abs(size):.1f} {_bias_unit(maps)} {side} "
            "than their weather explains. A change of satellite or weather product would do that, so the "
            f"{withheld:,} verdicts that depend on it are inconclusive. Give its date with --replaced, "
            "or --same-satellite if you know that there was none."
        )
    answers = [count for name, count in numbers.items() if name not in ("inconclusive", "with water content")]
    if not any(answers) and (why := [text for text in reasons(maps)["reason"] if text != NO_READING]):
        sentences.append(f"No pixel has an answer. The commonest reason: {why[0]}")
    if numbers.get("with a prediction"):
        sentences.append(
            "No map of suction has been checked against measurements. The band allows for the noise of a "
            "retrieval, but not for the many soils within a pixel."
        )
    if "median_high_kpa" in maps and (unbounded := int((maps["median_high_kpa"] >= NO_LIMIT_KPA).sum())):
        sentences.append(
            f"At {unbounded:,} pixels the band has no upper edge on most days. There the suction is "
            "little more than a guess: use its lower edge."
        )
    return sentences


def _events(maps: xr.Dataset) -> list[tuple[pd.Timestamp, pd.Timestamp]]:
    """The first and last day of each of the pixels' events, the commonest first."""
    days = {end: maps[f"event_{end}"].to_numpy().ravel() for end in ("start", "end")}
    return pd.DataFrame(days).value_counts().index.tolist()


def _record_at_hand(maps: xr.Dataset) -> str:
    first, last = map(pd.Timestamp, maps.attrs["period"].split())
    year, events = pd.Timedelta(days=365.25), _events(maps)
    if not events:
        return f" This record is {(last - first) / year:.1f} years long."
    before, after = (max(span / year, 0) for span in (events[0][0] - first, last - events[0][1]))
    which = "commonest event" if len(events) > 1 else "event"
    return f" This record has {before:.1f} years before the {which} and {after:.1f} after it."


def _period(maps: xr.Dataset) -> str:
    text = "It covers {} to {}. ".format(*maps.attrs["period"].split())
    events = _events(maps) if "event_start" in maps else []
    for start, end in events[:1]:
        text += f"The {'commonest ' * (len(events) > 1)}event is {start:%Y-%m-%d} to {end:%Y-%m-%d}. "
    return text


def page(maps: xr.Dataset) -> str:
    """The report of whichever grid command made the maps."""
    blocks: list[Block] = [Facts({name: f"{count:,}" for name, count in headline(maps).items()}, TONES)]
    blocks += [Note(sentence, "warn") for sentence in warnings(maps)]
    blocks += (_resilience if "state" in maps else _auv if "auv" in maps else _suction)(maps)
    if len(table := reasons(maps)):
        headings = {"pixels": "Pixels", "reason": "One pixel's reason of this kind"}
        blocks += [Heading("Reasons"), Table(table, headings)]
    blocks += [Heading("Input"), *maps.attrs["comment"].splitlines()]
    blocks += [borders.CREDIT] if "lat" in maps.coords else []
    shape = " × ".join(f"{count:,}" for count in maps["reason"].shape)
    intro = f"A map of {shape} pixels. {_period(maps)}The numbers below count pixels."
    return render(maps.attrs["title"], intro, blocks)
