"""Requests to Open-Meteo: one at a time, within its limits, and without ever showing the key."""

import json
import logging
import os
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from math import ceil
from time import monotonic, sleep
from typing import Any
from urllib.parse import quote, quote_plus

from rich.console import Console
from rich.progress import track
lazy import httpx

from soilresponse import __version__
from soilresponse.errors import InputError

ADDRESS_SETTING, KEY_SETTING = "SOILRESPONSE_OPEN_METEO_URL", "SOILRESPONSE_OPEN_METEO_KEY"
HOSTS = {"archive": "archive-api", "forecast": "api", "ensemble": "ensemble-api"}
CALLS_A_MINUTE, CALLS_AN_HOUR = 600, 5000  # the free service's limits

# Judgement.
TIMEOUT_S = 30.0
WAITS_S = (2, 10, 50)  # before each new attempt; together they outlast the limit of a minute
LONGEST_WAIT_S = 120  # that the service may ask for
MOST_BYTES = 10_000_000  # ten years of daily weather are 100 kB


class NoReply(Exception):
    """The service gave nothing usable. The text continues a sentence whose subject is the service."""


class Busy(NoReply):
    """It may answer after a wait."""

    def __init__(self, cause: str, wait_s: int = 0) -> None:
        super().__init__(cause)
        self.wait_s = wait_s


class Refused(NoReply):
    """It will not answer this request, but may answer others."""


@dataclass
class Service:
    """The service during one run. A part of it that has failed is not asked again."""

    address: str = field(default_factory=lambda: _setting(ADDRESS_SETTING).rstrip("/"), repr=False)
    key: str = field(default_factory=lambda: _setting(KEY_SETTING), repr=False)
    _calls: list[tuple[float, float]] = field(default_factory=list)  # the time and cost of each request
    _down: dict[str, str] = field(default_factory=dict)  # the cause, for each part

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.url("forecast"))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.query:
            raise InputError(
                f"{ADDRESS_SETTING} must look like https://weather.example.org:8080, or be unset."
            )

    def url(self, part: str) -> str:
        """Of the archive, the forecast or the ensemble."""
        host = f"https://{'customer-' * bool(self.key)}{HOSTS[part]}.open-meteo.com"
        return f"{self.address or host}/v1/{part}"

    def get(self, part: str, query: dict[str, Any], cost: float) -> Any:
        """The reply's JSON. `cost` is the number of calls that the service counts for it."""
        waits = list(WAITS_S)
        while part not in self._down:
            self._keep_within_limits(cost)
            try:
                with Console(stderr=True).status(f"Asking Open-Meteo's {part}"):
                    return self._request(part, query)
            except Refused:
                raise
            except NoReply as fault:
                if isinstance(fault, Busy) and waits and fault.wait_s <= LONGEST_WAIT_S:
                    _wait(max(waits.pop(0), fault.wait_s), "Waiting to ask Open-Meteo again")
                else:
                    self._down[part] = str(fault)
        raise NoReply(self._down[part])

    def _keep_within_limits(self, cost: float) -> None:
        if self.key:
            return
        if cost + sum(spent for _, spent in self._calls) > CALLS_AN_HOUR:
            raise NoReply("allows no more free calls in this hour; a later run fetches the rest")
        minute = [(at, spent) for at, spent in self._calls if monotonic() - at < 60]
        if minute and cost + sum(spent for _, spent in minute) > CALLS_A_MINUTE:
            _wait(ceil(minute[-1][0] + 60 - monotonic()), "Keeping within Open-Meteo's limit")
        self._calls.append((monotonic(), cost))

    def _request(self, part: str, query: dict[str, Any]) -> Any:
        """httpx's errors and log records hold the address with the key, so none is passed on as it is."""
        query, body, start = query | ({"apikey": self.key} if self.key else {}), bytearray(), monotonic()
        log, headers = logging.getLogger("httpx"), {"User-Agent": f"soilresponse/{__version__}"}
        log.addFilter(self._hide_key_in)
        try:
            with httpx.stream(
                "GET", self.url(part), params=query, headers=headers, timeout=TIMEOUT_S, verify=self._trust
            ) as reply:
                for chunk in reply.iter_bytes():
                    body += chunk
                    if len(body) > MOST_BYTES or monotonic() - start > 2 * TIMEOUT_S:
                        raise NoReply("sent a reply that did not end")
        except httpx.TimeoutException:
            raise NoReply(f"did not answer within {TIMEOUT_S:g} s") from None
        except httpx.RemoteProtocolError, httpx.ReadError:
            raise Busy("cut its reply short") from None
        except httpx.HTTPError:
            raise NoReply("cannot be reached") from None
        finally:
            log.removeFilter(self._hide_key_in)
        return self._content(reply, body)

    def _content(self, reply: httpx.Response, body: bytearray) -> Any:
        try:
            content = json.loads(body)
        except ValueError, RecursionError:
            content = None
        if reply.is_success:
            if content is None:
                raise Busy("sent a reply that is not JSON")
            return content
        reason = content.get("reason", "") if isinstance(content, dict) else ""
        reason = " ".join(self._without_key(str(reason)).split())[:200]
        cause = f"answered with status {reply.status_code}" + f" ({reason})" * bool(reason)
        if reply.status_code in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            asked = reply.headers.get("Retry-After", "")[:9]
            raise Busy(cause, int(asked) if asked.isdecimal() else 0)
        raise Refused(cause) if reply.status_code == HTTPStatus.BAD_REQUEST else NoReply(cause)

    @cached_property
    def _trust(self) -> Any:
        """The certificates, which are slow to load."""
        return httpx.create_ssl_context()

    def _without_key(self, text: str) -> str:
        for spelling in (self.key, quote_plus(self.key), quote(self.key, safe="")) if self.key else ():
            text = text.replace(spelling, "[key]")
        return text

    def _hide_key_in(self, record: logging.LogRecord) -> bool:
        record.msg, record.args = self._without_key(record.getMessage()), ()
        return True


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _wait(seconds: int, why: str) -> None:
    for _ in track(range(seconds), why, console=Console(stderr=True)):
        sleep(1)
