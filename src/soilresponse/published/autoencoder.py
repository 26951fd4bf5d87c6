"""The autoencoder value: one number for a site's water content dynamics (Aqel et al. 2024, 2.3 and 4.2).

One autoencoder serves all sites, since the sign and scale of separately trained ones are arbitrary. It reads
year-long windows, so that records of any dates and length can be compared; a site's value is their mean.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from soilresponse.errors import InputError, SiteDeclined
from soilresponse.published.network import Architecture, Ensemble
from soilresponse.reasons import Doubt, Reason
from soilresponse.records import DAY, VOLUMETRIC, YEAR_DAYS, Floats, Site, grouped
from soilresponse.suction.method import Arrays, Header
lazy from soilresponse.published.training import HOLDOUT, train

# Literature: Aqel et al. (2024).
KINDS = ("type 1", "transitional", "type 2")
LOWEST, HIGHEST = 1.9, 7.0  # the paper's scale

# Judgement.
PENTADS = 73  # five-day means in a year, which also bridge the days between a satellite's passes
WINDOW_STEP = 6  # pentads: a window starts every month
LEAST_SPAN = 60  # pentads: ten months
LEAST_READ = 0.4  # share of a window's pentads with a reading; frozen winters must pass
MOST_WINDOWS = 2048  # to learn from; more cost time and do not change one number a window
LEAST_WINDOWS = 30  # for some to be held out
MOST_EPOCHS = 300
MEMBERS = 8  # their mean code hardly depends on the seed, where a single one's does
DIVERGENCE_WEIGHT = 0.05  # twice the unexplained variance (0.3) over a year's independent values (12)
MOST_VALUES = 1000  # the search for types is quadratic, so more values are thinned to quantiles


class Windows(NamedTuple):
    """Years of water content on (window, pentad), each turned so that it starts in midwinter."""

    read: Floats  # NaN in gaps: what is to be reconstructed
    bridged: Floats  # gaps interpolated: what is encoded


def windows(site: Site) -> Windows:
    """The site's year-long windows. Raises SiteDeclined if none has enough readings."""
    known = np.isfinite(site.theta)
    season = site.dates[known].astype(np.int64) / YEAR_DAYS + (0.5 if site.lat < 0 else 0)
    pentad = np.floor(season * PENTADS).astype(int)
    if not pentad.size or pentad[-1] - pentad[0] < LEAST_SPAN:
        text = "The autoencoder value needs water content over at least ten months."
        raise SiteDeclined(Reason(Doubt.FEW_READINGS, text))
    count = np.bincount(pentad - pentad[0], minlength=PENTADS)
    read = np.bincount(pentad - pentad[0], site.theta[known], PENTADS) / np.where(count, count, np.nan)
    bridged = np.interp(np.arange(len(read)), np.flatnonzero(count), read[count > 0])
    starts = np.arange(0, len(read) - PENTADS + 1, WINDOW_STEP)[:, None]
    at = starts + (np.arange(PENTADS) - pentad[0] - starts) % PENTADS
    at = at[(count[at] > 0).mean(axis=1) >= LEAST_READ]
    if not at.size:
        text = "No year has water content in {share:.0%} of its five-day periods."
        raise SiteDeclined(Reason(Doubt.FEW_READINGS, text, share=LEAST_READ))
    return Windows(read[at], bridged[at])


def type_boundaries(values: Floats) -> tuple[float, float]:
    """The two cuts that leave the least spread within three groups.

    >>> type_boundaries(np.array([2.0, 2.2, 4.0, 4.4, 6.8, 7.0]))
    (3.1, 5.6)
    """
    ordered = np.sort(values)
    if len(ordered) < len(KINDS):
        ordered = np.linspace(ordered[0], ordered[-1], len(KINDS))
    elif len(ordered) > MOST_VALUES:
        ordered = np.quantile(ordered, np.linspace(0, 1, MOST_VALUES))
    count, sums = len(ordered), np.append(0, np.cumsum(ordered))
    low, high = (index + 1 for index in np.triu_indices(count - 1, 1))
    # The least spread within the groups is the most between them.
    between = sum((sums[b] - sums[a]) ** 2 / (b - a) for a, b in ((0, low), (low, high), (high, count)))
    best = np.argmax(between)
    first, second = (float(ordered[cut - 1 : cut + 1].mean()) for cut in (low[best], high[best]))
    return first, second


class Description(NamedTuple):
    """What the autoencoder makes of one site. Errors are root mean squares in the unit of water content."""

    auv: float = np.nan
    type: str = ""
    mean_theta: float = np.nan
    auv_spread: float = np.nan  # standard deviation over the windows, with a variational code's own
    rmse: float = np.nan  # of the reconstruction
    rmse_overall_mean: float = np.nan  # of one constant for all training sites
    rmse_window_mean: float = np.nan  # of each window's mean water content, which is also one number
    reasons: tuple[Reason, ...] = ()  # why there is no value

    @property
    def reason_code(self) -> str:
        return self.reasons[0].code.value if self.reasons else ""


@dataclass(frozen=True, eq=False)
class Autoencoder:
    """A trained autoencoder, with the scale and the types of its training sites."""

    network: Ensemble
    theta_unit: str
    theta_mean: float
    theta_spread: float
    gains: Floats  # the value is `offset` plus the members' codes times these
    offset: float = 0.0
    boundaries: tuple[float, float] = (np.nan, np.nan)

    @classmethod
    def fit(cls, sites: Sequence[Site], *, seed: int = 0, variational: bool = False) -> Self:
        """Learn from every site with enough water content; if units are mixed, from volumetric ones only."""
        unit = min((site.theta_unit for site in sites), key=lambda u: (u != VOLUMETRIC, u), default="")
        each = []
        for site in sorted(sites, key=lambda site: site.name):
            with suppress(SiteDeclined):
                each += [windows(site)] if site.theta_unit == unit else []
        if len({float(one.bridged.mean()) for one in each}) < 2:
            raise InputError(
                "The autoencoder value compares sites: give at least two different ones, each with water "
                "content in the same unit over ten months or more."
            )
        rng = np.random.default_rng(seed)
        read, bridged = map(np.concatenate, zip(*each, strict=True))
        share = np.concatenate([np.full(len(one.read), 1 / len(one.read)) for one in each])
        used = rng.permutation(len(read))[:MOST_WINDOWS]
        mean, spread = float(np.nanmean(read)), float(np.nanstd(read))
        network = train(
            (bridged[used] - mean) / spread,
            (read[used] - mean) / spread,
            Architecture((32, 8, 1, 8, 32), outputs=PENTADS, code_layer=3, variational=variational),
            seed=rng,
            members=MEMBERS,
            holdout=HOLDOUT if len(used) >= LEAST_WINDOWS else 0,
            sample_weight=share[used],
            standardise=False,
            epochs=MOST_EPOCHS,
            divergence_weight=DIVERGENCE_WEIGHT,
        ).network

        # Each member counts by its agreement with wetness, which also turns all to rise with it.
        encoded = network.encode((bridged[used] - mean) / spread)
        codes = encoded[..., 0] - encoded[..., 0].mean(axis=1, keepdims=True)
        # A collapsed variational member's code varies less than its own noise, which must not be amplified.
        noise = np.exp(encoded[..., 1]).mean(axis=1) if variational else 1e-12
        gains = (codes * bridged[used].mean(axis=1)).mean(axis=1) / codes.var(axis=1).clip(noise)
        unscaled = cls(network, unit, mean, spread, gains)
        values = np.array([unscaled._encode(one)[0].mean() for one in each])
        stretch = (HIGHEST - LOWEST) / np.ptp(values)
        offset = float(LOWEST - stretch * values.min())
        boundaries = type_boundaries(offset + stretch * values)
        return replace(unscaled, gains=gains * stretch, offset=offset, boundaries=boundaries)

    def _windows(self, site: Site) -> Windows:
        if site.theta_unit != self.theta_unit:
            text = "Its water content is in {unit}, the autoencoder's in {own_unit}."
            raise SiteDeclined(Reason(Doubt.UNIT, text, unit=site.theta_unit, own_unit=self.theta_unit))
        return windows(site)

    def _encode(self, years: Windows) -> tuple[Floats, float]:
        """Each window's value, and the variance that a variational code gives it."""
        code = self.network.encode((years.bridged - self.theta_mean) / self.theta_spread)
        own = np.abs(self.gains) @ np.exp(code[..., 1] / 2) if self.network.layout.variational else 0
        return self.offset + self.gains @ code[..., 0], float(np.mean(own**2))

    def value(self, site: Site) -> float:
        """The site's autoencoder value, without unit (Aqel et al. 2024, doi:10.5194/gmd-17-6949-2024).

            value = offset + the mean over the site's year-long windows of Σ gain · a member's code

        It runs from 1.9 to 7.0 over the training sites and rises with wetness, so it compares within one fit
        only. Raises SiteDeclined with under ten months of water content, or with another unit.
        """
        return float(self._encode(self._windows(site))[0].mean())

    def describe(self, site: Site) -> Description:
        """The value, its spread, and how well the site's years are rebuilt from one number each."""
        try:
            years = self._windows(site)
        except SiteDeclined as declined:
            return Description(reasons=declined.reasons)
        values, variance = self._encode(years)
        rebuilt = self.network.predict((years.bridged - self.theta_mean) / self.theta_spread).mean(axis=0)
        guesses = (
            rebuilt * self.theta_spread + self.theta_mean,
            self.theta_mean,
            np.nanmean(years.read, axis=1, keepdims=True),
        )
        own, overall, window = (float(np.sqrt(np.nanmean((years.read - guess) ** 2))) for guess in guesses)
        value, spread = float(values.mean()), float(np.sqrt(values.var() + variance))
        return Description(
            value, self.kind(value), float(np.nanmean(site.theta)), spread, own, overall, window
        )

    def kind(self, value: float) -> str:
        """Which of the paper's three types a value belongs to."""
        return KINDS[np.searchsorted(self.boundaries, value)]

    @staticmethod
    def outside(value: float, lowest: float = LOWEST, highest: float = HIGHEST) -> bool:
        """Whether a value, as it is printed, lies beyond those of the training sites."""
        return not round(lowest, 2) <= round(value, 2) <= round(highest, 2)

    def stored(self) -> tuple[Header, Arrays]:
        layout, arrays = self.network.stored("autoencoder_")
        header = {name: value for name, value in vars(self).items() if name not in ("network", "gains")}
        return header | {"layout": layout}, arrays | {"autoencoder_gains": self.gains}

    @classmethod
    def restored(cls, header: Header, arrays: Arrays) -> Self:
        low, high = map(float, header["boundaries"])
        return cls(
            Ensemble.restored(header["layout"], arrays, "autoencoder_"),
            header["theta_unit"],
            float(header["theta_mean"]),
            float(header["theta_spread"]),
            arrays["autoencoder_gains"],
            float(header["offset"]),
            (low, high),
        )


ON_THE_GROUND = ("", "station", "in situ", "in-situ")  # labels in `product` that name no satellite
EARTH_RADIUS_KM = 6371.0
WITHIN_KM = 30.0  # judgement: a little over half the diagonal of a 36 km SMAP pixel


class Pair(NamedTuple):
    """A station and a product's nearest series, with their values over the period that both cover."""

    site: str
    product: str
    pixel: str = ""
    distance_km: float = np.nan
    station_auv: float = np.nan
    product_auv: float = np.nan
    station_type: str = ""
    product_type: str = ""
    reasons: tuple[Reason, ...] = ()


def product_of(site: Site) -> str:
    """The satellite product that a series comes from; empty for a station."""
    product = site.groups.get("product", "")
    return "" if product.casefold() in ON_THE_GROUND else product


def distances_km(site: Site, lat: Floats, lon: Floats) -> Floats:
    """Great-circle distances from a site; infinite where a position is unknown."""
    north, east = np.radians(lat - site.lat), np.radians(lon - site.lon)
    across = np.cos(np.radians(lat)) * np.cos(np.radians(site.lat))
    haversine = np.sin(north / 2) ** 2 + across * np.sin(east / 2) ** 2
    return np.nan_to_num(2 * EARTH_RADIUS_KM * np.arcsin(np.sqrt(haversine.clip(0, 1))), nan=np.inf)


def _shared_period(one: Site, other: Site) -> list[Site]:
    read = [site.dates[np.isfinite(site.theta)] for site in (one, other)]
    if not all(days.size for days in read):
        raise SiteDeclined(Reason(Doubt.NO_READINGS, "One of the two has no water content."))
    start, end = max(days[0] for days in read), min(days[-1] for days in read)
    return [site.cut(slice(*np.searchsorted(site.dates, [start, end + DAY]))) for site in (one, other)]


def compare(autoencoder: Autoencoder, sites: Sequence[Site], within_km: float = WITHIN_KM) -> list[Pair]:
    """A pair for each station and product, with the reason where they cannot be compared."""
    by_product = grouped(sorted(sites, key=lambda site: site.name), product_of)
    stations, pairs = by_product.pop("", []), []
    for product, pixels in sorted(by_product.items()):
        lat, lon = np.array([(pixel.lat, pixel.lon) for pixel in pixels]).T
        for station in stations:
            km = distances_km(station, lat, lon)
            if not km.min() <= within_km:
                text = "The product's nearest series is {km:.0f} km away, over {most:g} km."
                if np.isinf(km.min()):
                    text = "The station or the product has no lat and lon."
                far = Reason(Doubt.NOT_COMPARABLE, text, km=km.min(), most=within_km)
                pairs.append(Pair(station.name, product, reasons=(far,)))
                continue
            pixel = pixels[km.argmin()]
            place = (station.name, product, pixel.name, float(km.min()))
            try:
                here, above = map(autoencoder.value, _shared_period(station, pixel))
                pairs.append(Pair(*place, here, above, autoencoder.kind(here), autoencoder.kind(above)))
            except SiteDeclined as declined:
                apart = Reason(Doubt.NOT_COMPARABLE, "Not comparable over their shared period.")
                pairs.append(Pair(*place, reasons=(apart, *declined.reasons)))
    return pairs


def correlation(first: pd.Series, second: pd.Series) -> float:
    """Pearson's r; NaN with under three values, or if either never varies."""
    return first.corr(second) if len(first) > 2 and first.std() > 0 and second.std() > 0 else np.nan


def agreement(comparison: pd.DataFrame) -> pd.DataFrame:
    """How well each product follows the stations, from a table of pairs."""
    return pd.DataFrame(
        {
            "Product": product,
            "Stations": len(own),
            "Same type": int((own["station_type"] == own["product_type"]).sum()),
            "Correlation": correlation(own["station_auv"], own["product_auv"]),
            "Range at the stations": np.ptp(own["station_auv"]),
            "Range of the product": np.ptp(own["product_auv"]),
        }
        for product, own in comparison.dropna(subset="product_auv").groupby("product")
    )
