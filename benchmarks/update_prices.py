"""Rewrite the bundled price table from the one in a LiteLLM wheel, which is read and not installed.

pip download --no-deps litellm -d FOLDER && uv run benchmarks/update_prices.py FOLDER/litellm-*.whl
"""

import json
import sys
import zipfile
from datetime import date
from pathlib import Path

from callimachus.insight.spend import prices

MAKERS = "anthropic openai gemini vertex_ai-language-models xai deepseek mistral moonshot zai minimax dashscope".split()
FIELDS = "input_cost_per_token output_cost_per_token cache_read_input_token_cost cache_creation_input_token_cost"


def main(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as files:
        listed = json.loads(files.read("litellm/model_prices_and_context_window_backup.json"))
    names = [name for maker in MAKERS for name in listed if listed[name].get("litellm_provider") == maker]
    # Retired Claude models are left only under resellers, some of whose entries lack the cache rates.
    resold = [name for start in ("anthropic.claude", "vertex_ai/claude") for name in listed if name.startswith(start)]
    names += [name for name in resold if listed[name].get("cache_read_input_token_cost")]
    models: dict[str, list[float]] = {}
    for name in names:
        input, output, read, write = map(listed[name].get, FIELDS.split())
        if listed[name].get("mode") in ("chat", "responses") and input and output and not name.startswith("ft:"):
            rates = [round(rate * 1e6, 6) for rate in (input, output, read or input, write or input)]
            models.setdefault(prices.plain(name), rates)
    for name in sorted(models, reverse=True):
        models.setdefault(prices.undated(name), models[name])
    about = {"source": f"LiteLLM {wheel.name.split('-')[1]}", "licence": "MIT", "date": date.today().isoformat()}
    rows = ",\n".join(f"{json.dumps(name)}: {models[name]}" for name in sorted(models))
    prices.TABLE.write_text(f'{json.dumps(about)[:-1]}, "models": {{\n{rows}\n}}}}\n', "utf-8")
    print(f"{len(models)} names in {prices.TABLE}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
