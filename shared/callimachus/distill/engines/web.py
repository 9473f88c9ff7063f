"""Post to a model server: one deadline, retries of what was surely not billed, and errors that hold no key."""

from __future__ import annotations

import json
import random
import re
import time
from collections.abc import Callable
from itertools import count
from time import sleep
from typing import NamedTuple

import httpx

from callimachus import __version__
from callimachus.core import Json
from callimachus.distill.engines import keys, registry
from callimachus.distill.engines.contract import (
    CallFailure,
    ModelCall,
    Unavailable,
    json_or_none,
    quoted,
    says_too_long,
    text_at,
    value_at,
)
from callimachus.text.redact import MARK

Simplify = Callable[[Json, str], Json | None]
"""Given a request and the server's complaint about it, a request that asks for less, if there is one."""

_TRIES = 4
_LARGEST_RESPONSE = 8 << 20
_GATEWAY_TIME_OUTS = (504, 524)
"""The model may have run to its end behind these."""
_NO_CREDIT = r"insufficient_quota|credit balance|PerDay|per.day|usage limit|spend.limit"


class Response(NamedTuple):
    status: int
    text: str
    retry_after: str

    def complaint(self) -> str:
        """The server's own words about an error."""
        data = json_or_none(self.text)
        data = value_at(data, 0) or data  # Gemini wraps its error in a list.
        found = text_at(data, "error", "message") or text_at(data, "error") or text_at(data, "message") or self.text
        return f"{found} {text_at(data, 'error', 'metadata', 'raw')}".strip()  # OpenRouter relays its provider's there.

    def is_temporary(self) -> bool:
        """Whether the same request may work in a moment."""
        busy = self.status in (408, 409, 429) or (self.status >= 500 and self.status not in _GATEWAY_TIME_OUTS)
        return busy and not re.search(_NO_CREDIT, self.text) and not says_too_long(self.complaint())

    def seconds_to_wait(self) -> float | None:
        """The seconds that the server asks for: a number or a date in the header, or Gemini's field."""
        from email.utils import mktime_tz, parsedate_tz

        in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', self.text)
        asked = self.retry_after.strip() or (in_body[1] if in_body else "")
        if re.fullmatch(r"\d{1,12}(\.\d+)?", asked):
            return float(asked)
        try:
            return max(0.0, mktime_tz(date) - time.time()) if (date := parsedate_tz(asked)) else None
        except (ValueError, OverflowError):
            return None


class ModelServer:
    """The server that one call goes to. All its requests share the call's deadline."""

    def __init__(
        self, call: ModelCall, key_header: str = "Authorization", headers: dict[str, str] | None = None
    ) -> None:
        self.call = call
        self.label = call.engine.label
        self.url = registry.address(call.choice)
        key = keys.needed(call.choice)
        self._key = key.secret if key else ""
        self._headers = {"Content-Type": "application/json", "User-Agent": f"callimachus/{__version__}"}
        self._headers.update(headers or {})
        if self._key:
            self._headers[key_header] = f"Bearer {self._key}" if key_header == "Authorization" else self._key
        self._deadline = time.monotonic() + call.timeout

    def post(self, path: str, body: Json, simplify: Simplify | None = None) -> Json:
        """Post JSON and return the JSON answer, trying again while the server is busy.

        If the server rejects the request, `simplify` may offer one that asks for less.
        """
        for tries in count(1):
            response = self._post_once(path, body)
            if 200 <= response.status < 300:
                break
            if simplify and response.status in (400, 422, 500) and (simpler := simplify(body, response.complaint())):
                return self.post(path, simpler, simplify)
            wait = response.seconds_to_wait()
            pause = 2 ** (tries - 1) * random.uniform(1, 1.25) if wait is None else wait
            if not response.is_temporary() or tries == _TRIES or time.monotonic() + pause >= self._deadline:
                raise self._failure(response, None if response.status in _GATEWAY_TIME_OUTS else 0)
            sleep(pause)
        data = json_or_none(response.text)
        if not isinstance(data, dict):
            raise self.not_an_answer()
        if error := data.get("error") or value_at(data, "choices", 0, "error"):  # It failed after the model had begun.
            code = value_at(error, "code")
            raise self._failure(
                Response(code if isinstance(code, int) else 502, json.dumps({"error": error}), ""), None
            )
        return data

    def not_an_answer(self) -> Unavailable:
        """The failure for a response that is not in the API's form."""
        return Unavailable(f"what {self.url} sent is not a model's answer", "check the engine's URL", tokens=None)

    def _without_key(self, text: str) -> str:
        """Take the key out of a text, since servers repeat a key that they reject."""
        return text.replace(self._key, MARK) if self._key else text

    def _post_once(self, path: str, body: Json) -> Response:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise self.call.timed_out(0)
        try:
            with httpx.stream(
                "POST",
                self.url + path,
                content=json.dumps(body),
                headers=self._headers,
                timeout=httpx.Timeout(left, connect=min(left, 15)),
                follow_redirects=False,  # The key and the text go only where the user agreed to.
                trust_env=not registry.is_loopback(self.url),  # A proxy would take the text off this machine.
            ) as response:
                return Response(response.status_code, self._read(response), response.headers.get("Retry-After", ""))
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            remedy = "start it, or correct its URL" if registry.is_loopback(self.url) else "check the URL and network"
            raise Unavailable(f"cannot connect to {self.label} at {self.url} ({quoted(error)})", remedy) from None
        except httpx.TimeoutException:
            raise self.call.timed_out() from None
        except httpx.HTTPError as error:
            cause = f"the connection to {self.label} broke ({quoted(self._without_key(str(error)))})"
            raise Unavailable(cause, "try again", tokens=None) from None
        except (httpx.InvalidURL, ImportError, OSError, ValueError) as error:  # Such as a SOCKS proxy.
            cause = f"cannot make a request to {self.url} ({quoted(self._without_key(str(error)))})"
            raise Unavailable(cause, "check the URL, and the proxy and certificate variables") from None

    def _read(self, response: httpx.Response) -> str:
        """Read a response's body within the deadline.

        httpx times each read alone, and some servers send blanks for as long as the model runs.
        """
        data = bytearray()
        for chunk in response.iter_bytes():
            data += chunk
            if time.monotonic() > self._deadline:
                raise self.call.timed_out()
            if len(data) > _LARGEST_RESPONSE:
                raise self.not_an_answer()
        return data.decode("utf-8", "replace")

    def _failure(self, response: Response, tokens: int | None) -> CallFailure:
        """The failure that explains an error response."""
        status = response.status
        complaint = self._without_key(response.complaint())
        if status == 413 or says_too_long(complaint):
            return self.call.too_long(tokens)
        if status in (400, 403) and re.search(r"content_filter|content_policy|moderation|flagged", response.text):
            return self.call.refused(complaint, tokens)
        later = f"try again in {wait:,.0f} s" if (wait := response.seconds_to_wait()) else "try again later"
        if 300 <= status < 400:
            cause, remedy = "redirects elsewhere, which is never followed", "give `engine use` the final URL"
        elif status == 402 or re.search(_NO_CREDIT, response.text):
            cause, remedy = "has no quota or credit left for you", "check your plan and billing there"
        elif status in (401, 403) or (status == 400 and "api key" in complaint.lower()):
            name = keys.variable(self.call.choice)
            # Its words are left out, since some providers show a part of the key.
            remedy = f"check the key in {name}, and its rights" if name else "name a key with --key-variable"
            return Unavailable(f"{self.label} denied access (HTTP {status})", remedy, tokens=tokens)
        elif status == 404:
            cause, remedy = "has no such model or path", "check the model's name and the URL"
            if self.call.choice.name == "ollama":
                remedy += f", or run `ollama pull {self.call.choice.model}`"
        elif status == 429:
            cause, remedy = "is limiting your rate", later
        elif status >= 500 or response.is_temporary():
            cause = "is overloaded" if status in (503, 529) else "has a fault"
            remedy = later
        else:
            cause, remedy = "rejected the request", "check the model's name, or choose another model"
        return Unavailable(f"{self.label} {cause} (HTTP {status}: {quoted(complaint)})", remedy, tokens=tokens)
