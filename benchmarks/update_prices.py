"""Rewrite the bundled price table from the one in a LiteLLM wheel, which is read and not installed.

pip download --no-deps litellm -d FOLDER && uv run benchmarks/update_prices.py FOLDER/litellm-*.whl
"""

import json
import re
import sys
import zipfile
from datetime import date
from pathlib import Path

from callimachus.insight.spend import prices

MAKERS = "anthropic openai gemini vertex_ai-language-models xai deepseek mistral moonshot zai minimax dashscope".split()
FIELDS = "input_cost_per_token output_cost_per_token cache_read_input_token_cost cache_creation_input_token_cost"

SAME_PRICE = {
    # These give, to the last digit, the costs that Claude Code logged in tests/samples, and those that its version
    # 2.1.358 reports for a fast reply and for a one-hour cache write.
    "claude-opus-5-6": "claude-opus-5-5",
    # By genai-prices 0.4.0, which cites https://developers.openai.com/api/docs/models/gpt-6.3-astra.
    "gpt-6-3-astra": "gpt-6-2-astra",
}
"""Models that are newer than the wheel, each with a listed one that has the same prices. The wheel's own entry wins."""
OTHER_SPEEDS = {
    # The wheel drops a fast mode once it is retired, but a history keeps its calls. Anthropic listed $30 and $150 for
    # the first two and $10 and $50 for the third: https://platform.claude.com/docs/en/build-with-claude/fast-mode.
    "claude-opus-4-6": {"fast": 6},
    "claude-opus-4-7": {"fast": 6},
    "claude-opus-4-8": {"fast": 2},
    "gpt-6-3-astra": {"fast": 2},  # Unlike its twin, it has no ultrafast mode.
}
SPEEDS = {"priority": "fast", "ultrafast": "ultrafast", "flex": "flex"}


def surcharges_of(entry: dict) -> dict:
    """The fields of `prices.Surcharges` that one of LiteLLM's entries gives."""
    input, _, _, write = fields = FIELDS.split()

    def factor(field: str, suffix: str) -> float | None:
        dearer = entry.get(f"{field}_{suffix}")
        return round(dearer / entry[field], 4) if dearer and entry.get(field) else None

    found = {"hour": factor(write, "above_1hr")}
    if sizes := [int(tier[1]) for key in entry if (tier := re.fullmatch(rf"{input}_above_(\d+)k_tokens", key))]:
        suffix = f"above_{min(sizes)}k_tokens"
        found["long_above"] = min(sizes) * 1000
        found["long"] = [factor(field, suffix) or factor(input, suffix) for field in fields]
    speeds = {speed: factor(input, tier) for tier, speed in SPEEDS.items()}
    speeds["fast"] = entry.get("provider_specific_entry", {}).get("fast") or speeds["fast"]
    found["speeds"] = {speed: times for speed, times in speeds.items() if times}
    return {name: value for name, value in found.items() if value}


def lines(table: dict) -> str:
    """A table as JSON, with a line for each model that has anything in it."""
    rows = ",\n".join(f"{json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table) if table[name])
    return f"{{\n{rows}\n}}"


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as files:
        listed = json.loads(files.read("litellm/model_prices_and_context_window_backup.json"))
    names = [name for maker in MAKERS for name in listed if listed[name].get("litellm_provider") == maker]
    # Retired Claude models are left only under resellers, some of whose entries lack the cache rates.
    resold = [name for start in ("anthropic.claude", "vertex_ai/claude") for name in listed if name.startswith(start)]
    names += [name for name in resold if listed[name].get("cache_read_input_token_cost")]
    models: dict[str, list[float]] = {}
    surcharges: dict[str, dict] = {}
    for name in names:
        input, output, read, write = map(listed[name].get, FIELDS.split())
        if listed[name].get("mode") in ("chat", "responses") and input and output and not name.startswith("ft:"):
            rates = [round(rate * 1e6, 6) for rate in (input, output, read or input, write or input)]
            models.setdefault(prices.plain(name), rates)
            surcharges.setdefault(prices.plain(name), surcharges_of(listed[name]))
    for name in sorted(models, reverse=True):
        models.setdefault(prices.undated(name), models[name])
        surcharges.setdefault(prices.undated(name), surcharges[name])
    for name, twin in SAME_PRICE.items():
        models.setdefault(name, models[twin])
        surcharges.setdefault(name, surcharges[twin])
    for name in surcharges:
        if speeds := OTHER_SPEEDS.get(prices.undated(name)):
            surcharges[name] = {**surcharges[name], "speeds": speeds}
    about = {"source": f"LiteLLM {wheel.name.split('-')[1]}", "licence": "MIT", "date": date.today().isoformat()}
    text = f'{json.dumps(about)[:-1]}, "models": {lines(models)}, "surcharges": {lines(surcharges)}}}\n'
    prices.TABLE.write_text(text, "utf-8")
    print(f"{len(models)} names in {prices.TABLE}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
