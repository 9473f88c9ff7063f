"""The embedding model: any that fastembed knows, an ONNX repository on Hugging Face, or a local folder."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from callimachus import core

_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
GET_IT = "run `callimachus embed` to download it"


class Model:
    def __init__(self, embedder: Any, name: str) -> None:
        self._embedder = embedder
        self._prefixed = "e5-" in name.lower()  # These models were trained to be told which is which.

    def embed(self, texts: Sequence[str], *, query: bool = False) -> list[bytes]:
        """Each text's direction as signed bytes, scaled to fill them; cosines do not depend on the scale."""
        import numpy

        prefix = ("query: " if query else "passage: ") * self._prefixed
        embed = self._embedder.query_embed if query else self._embedder.embed
        # One at a time: padding would be wasted work, and an int8 model's output shifts with its batch.
        vectors = embed([prefix + text for text in texts], batch_size=1)
        return [numpy.rint(v * (127 / max(numpy.abs(v).max(), 1e-9))).astype(numpy.int8).tobytes() for v in vectors]


def configured() -> str:
    return str(core.setting("embeddings.model"))


def is_here() -> bool:
    """Without loading it, which would create folders."""
    name = Path(configured()).expanduser()
    if name.is_absolute():
        return any((name / file).exists() for file in _FILES)
    return any(path.exists() for path in (core.cache_dir() / "models").rglob("*.onnx"))


def load(*, download: bool = False, threads: int | None = None) -> Model:
    return _load(configured(), str(core.cache_dir() / "models"), download, threads)


@lru_cache(maxsize=1)
def _load(name: str, cache_dir: str, download: bool, threads: int | None) -> Model:
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
    try:
        from fastembed import TextEmbedding
        from huggingface_hub.utils.tqdm import disable_progress_bars
        from loguru import logger

        if not sys.stderr.isatty():
            disable_progress_bars()
        logger.disable("fastembed")
        options: dict[str, Any] = {"cache_dir": cache_dir, "threads": threads, "local_files_only": not download}
        known = name.lower() in {model["model"].lower() for model in TextEmbedding.list_supported_models()}
        with warnings.catch_warnings(action="ignore"):
            if known:
                return Model(TextEmbedding(name, **options), name)
            folder = Path(name).expanduser()
            folder = folder if folder.is_absolute() else _fetched(name, cache_dir, download)
            return Model(TextEmbedding(_registered(folder), specific_model_path=str(folder), **options), name)
    except core.Failure:
        raise
    except Exception as error:  # The hub, the runtime and the tokenizer each raise their own.
        remedy = "check the network and the setting embeddings.model" if download else GET_IT
        cause = f"cannot be loaded ({str(error).splitlines()[0][:200]})" if download and str(error) else "is not here"
        raise core.Failure(f"the embedding model {name} {cause}", f"{remedy}") from None


def _fetched(name: str, cache_dir: str, download: bool) -> Path:
    """Only the smallest ONNX file is fetched: a repository can hold a dozen."""
    from huggingface_hub import snapshot_download

    for offline in (True, False) if download else (True,):
        for file in _FILES:
            with suppress(*[Exception] * offline):
                patterns = [file, "config.json", "tokenizer*.json", "special_tokens_map.json"]
                folder = snapshot_download(name, cache_dir=cache_dir, allow_patterns=patterns, local_files_only=offline)
                if all(Path(folder, needed).exists() for needed in (file, "config.json", "tokenizer.json")):
                    return Path(folder)
    raise FileNotFoundError("it has no ONNX file")


def _registered(folder: Path) -> str:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    file = next((file for file in _FILES if (folder / file).exists()), None)
    if file is None or not (folder / "config.json").exists():
        raise core.Failure(
            f"{folder} needs onnx/model.onnx, config.json and its tokenizer files", "export the model there"
        )
    name, size = (
        f"local/{core.digest(str(folder), file)}",
        json.loads((folder / "config.json").read_bytes())["hidden_size"],
    )
    with suppress(ValueError):  # Registered already.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), size, file)
    return name
