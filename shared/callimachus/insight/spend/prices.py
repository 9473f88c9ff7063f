"""List prices in dollars a million tokens: the bundled table, and the user's own, which override it."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from callimachus import core

TABLE = Path(__file__).with_name("prices.json")
_RUN_LOCALLY = ("ollama", "lmstudio", "lm_studio")
_Entry = TypeVar("_Entry")


class Rates(NamedTuple):
    input: float
    output: float
    cache_read: float
    cache_write: float


class Surcharges(NamedTuple):
    """The factors by which a model's rates change for some calls."""

    hour: float = 1
    """For writing to a cache that lasts an hour."""
    long_above: int | None = None
    long: Sequence[float] = ()
    """For each of the rates, in a call whose input and cache counts add up to more than `long_above`."""
    speeds: Mapping[str, float] = {}
    """For all rates, by the name of the speed."""


def plain(model: str) -> str:
    """A model's name without what gateways and clouds put around it."""
    name = model.lower().rpartition("/")[2]
    name = re.sub(r"^(?:[\w-]+\.)?anthropic\.(.*?)(?:-v\d+(?::\d+)?)?$", r"\1", name.removesuffix("[1m]"))
    return re.sub(r"[.@ ]", "-", name.removesuffix("@default"))


def undated(name: str) -> str:
    """A model's name without the date at its end."""
    return re.sub(r"-20\d\d-?\d\d-?\d\d$", "", name)


class Prices:
    """The price of each model. Making one fails if a price in the settings file is unusable."""

    def __init__(self) -> None:
        table = json.loads(TABLE.read_bytes())
        self.source: str = table["source"]
        self.date: str = table["date"]
        self._listed = {name: Rates(*rates) for name, rates in table["models"].items()}
        self._surcharges = {name: Surcharges(**factors) for name, factors in table["surcharges"].items()}
        self._surcharges_of: dict[str, Surcharges] = {}
        given = _prices_in_settings()
        self.overridden = sorted(given)
        self._known: dict[str, Rates | None] = {model: self._with_missing_rates(model, given[model]) for model in given}
        self._users_own = {plain(model): rates for model, rates in self._known.items() if rates}

    def of(self, model: str) -> Rates | None:
        """A model's rates, or None if it has no price. A model that runs locally gets none from the bundled table."""
        if model not in self._known:
            listed = None if model.lower().startswith(_RUN_LOCALLY) else _look_up(self._listed, model)
            self._known[model] = _look_up(self._users_own, model) or listed
        return self._known[model]

    def surcharges(self, model: str) -> Surcharges:
        """A model's surcharges. They apply to the user's own rates too, and a model that is not bundled has none."""
        if model not in self._surcharges_of:
            self._surcharges_of[model] = _look_up(self._surcharges, model) or Surcharges()
        return self._surcharges_of[model]

    def _with_missing_rates(self, model: str, given: dict[str, float]) -> Rates:
        if listed := _look_up(self._listed, model):
            return listed._replace(**given)
        if not {"input", "output"} <= given.keys():
            raise _unusable(f'prices."{model}" needs input and output, since the bundled table lacks that model')
        return Rates(**{"cache_read": given["input"], "cache_write": given["input"], **given})


def _look_up(table: dict[str, _Entry], model: str) -> _Entry | None:
    """Find a model by its whole name only, since a model with a similar name may cost ten times as much."""
    return table.get(plain(model)) or table.get(undated(plain(model)))


def _prices_in_settings() -> dict[str, dict[str, float]]:
    given: dict[str, dict[str, float]] = {}
    for key, value in core.saved_settings().items():
        section, _, rest = key.partition(".")
        if section != "prices":
            continue
        model, _, field = rest.rpartition(".")
        if not model or field not in Rates._fields:
            raise _unusable(f'{key} is not a price: a [prices."MODEL"] table takes {", ".join(Rates._fields)}')
        if type(value) not in (int, float) or not 0 <= value < math.inf:
            raise _unusable(f"{key} takes a number of dollars a million tokens, 0 or more")
        given.setdefault(model, {})[field] = value
    return given


def _unusable(reason: str) -> core.Failure:
    return core.Failure(reason, f"correct it in {core.settings_path()}")
