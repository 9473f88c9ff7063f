"""The embedding model: any that fastembed knows, an ONNX repository on Hugging Face, or a local folder."""

from __future__ import annotations

import json
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from callimachus import core

_DEFAULT = "Xenova/all-MiniLM-L6-v2"
_MOST_TOKENS = 512
_LONGEST_QUERY = 2000
_FILES = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
GET_IT = "run `callimachus embed` to download it"

_Run = Callable[[str, bool], Any]
"""Given a text and whether it is a query, returns the text's vector as an array."""


class EmbeddingModel:
    """A loaded model, which turns texts into vectors."""

    def __init__(self, run: _Run, name: str) -> None:
        self._run = run
        self._prefixed = "e5-" in name.lower()  # These models were trained to be told whether a text is a query.

    def embed_query(self, text: str) -> bytes:
        """The vector of a query, of which only the start is read."""
        return self.embed([text[:_LONGEST_QUERY]], query=True)[0]

    def embed(self, texts: Sequence[str], *, query: bool = False) -> list[bytes]:
        """Each text's direction as signed bytes, scaled to fill them; cosines do not depend on the scale."""
        import numpy

        prefix = ""
        if self._prefixed:
            prefix = "query: " if query else "passage: "
        # One at a time: padding would be wasted work, and an int8 model's output shifts with its batch.
        vectors = (self._run(prefix + text, query) for text in texts)
        return [numpy.rint(v * (127 / max(numpy.abs(v).max(), 1e-9))).astype(numpy.int8).tobytes() for v in vectors]


def cosines(vector: bytes, others: Sequence[bytes]) -> Any:
    """An array of a vector's cosine with each of some others. That with a vector of zeros is 0."""
    import numpy

    rows = numpy.frombuffer(b"".join([vector, *others]), numpy.int8)
    matrix = rows.reshape(-1, len(vector)).astype(numpy.float32)
    matrix /= numpy.maximum(numpy.linalg.norm(matrix, axis=1, keepdims=True), 1)
    return matrix[1:] @ matrix[0]


def configured() -> str:
    """The name or the folder of the model that the settings ask for."""
    return str(core.setting("embeddings.model"))


def is_here() -> bool:
    """Whether a model is on this machine. This does not load it, which would create folders."""
    name = Path(configured()).expanduser()
    if name.is_absolute():
        return any((name / file).exists() for file in _FILES)
    return any(path.exists() for path in (core.cache_dir() / "models").rglob("*.onnx"))


def load(*, download: bool = False, threads: int | None = None) -> EmbeddingModel:
    """Load the configured model, once a process. Raises a Failure if it is not here and may not be downloaded."""
    return _load(configured(), str(core.cache_dir() / "models"), download, threads)


@lru_cache(maxsize=1)
def _load(name: str, cache_dir: str, download: bool, threads: int | None) -> EmbeddingModel:
    os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", TOKENIZERS_PARALLELISM="false")
    try:
        if name == _DEFAULT:
            folder = _cached(name, cache_dir) or _fetched(name, cache_dir, download)
            return EmbeddingModel(_through_onnxruntime(folder, threads), name)
        return EmbeddingModel(_through_fastembed(name, cache_dir, download, threads), name)
    except core.Failure:
        raise
    except Exception as error:  # The hub, the runtime and the tokenizer each raise their own.
        remedy = "check the network and the setting embeddings.model" if download else GET_IT
        cause = f"cannot be loaded ({str(error).splitlines()[0][:200]})" if download and str(error) else "is not here"
        raise core.Failure(f"the embedding model {name} {cause}", remedy) from None


def _through_onnxruntime(folder: Path, threads: int | None) -> _Run:
    """Run the default model without fastembed, whose import takes longer than all the rest of a search."""
    import numpy
    import onnxruntime
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(_MOST_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 3  # Errors only: its warnings would land among a command's output.
    file = next(folder / file for file in _FILES if (folder / file).exists())
    session = onnxruntime.InferenceSession(str(file), options, providers=["CPUExecutionProvider"])

    def run(text: str, _is_query: bool) -> Any:
        ids = numpy.array([tokenizer.encode(text).ids], numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        [of_each_token] = session.run(None, inputs)[0]
        return of_each_token.mean(axis=0)

    return run


def _through_fastembed(name: str, cache_dir: str, download: bool, threads: int | None) -> _Run:
    from fastembed import TextEmbedding
    from loguru import logger

    _quieten_hub()
    logger.disable("fastembed")
    options: dict[str, Any] = {"cache_dir": cache_dir, "threads": threads, "local_files_only": not download}
    known = name.lower() in {model["model"].lower() for model in TextEmbedding.list_supported_models()}
    with warnings.catch_warnings(action="ignore"):
        if known:
            embedder = TextEmbedding(name, **options)
        else:
            folder = Path(name).expanduser()
            folder = folder if folder.is_absolute() else _fetched(name, cache_dir, download)
            embedder = TextEmbedding(_registered(folder), specific_model_path=str(folder), **options)

    def run(text: str, is_query: bool) -> Any:
        [vector] = embedder.query_embed([text]) if is_query else embedder.embed([text])
        return vector

    return run


def _quieten_hub() -> None:
    from huggingface_hub.utils.tqdm import disable_progress_bars

    if not sys.stderr.isatty():
        disable_progress_bars()


def _cached(name: str, cache_dir: str) -> Path | None:
    """The folder of a model that is already here, found without importing the hub's client, which is slow."""
    repository = Path(cache_dir, f"models--{name.replace('/', '--')}")
    try:
        folder = repository / "snapshots" / (repository / "refs" / "main").read_text("ascii").strip()
    except (OSError, ValueError):
        return None
    is_whole = (folder / "tokenizer.json").exists() and any((folder / file).exists() for file in _FILES)
    return folder if is_whole else None


def _fetched(name: str, cache_dir: str, download: bool) -> Path:
    """The folder of a Hugging Face repository's model, downloaded if that is needed and allowed.

    Only the smallest ONNX file is fetched, since a repository can hold a dozen.
    """
    _quieten_hub()
    for file in _FILES:
        # The hub raises errors of several kinds for what is not in its cache.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            if folder := _snapshot_with(file, name, cache_dir, offline=True):
                return folder
    if download:
        for file in _FILES:
            if folder := _snapshot_with(file, name, cache_dir, offline=False):
                return folder
    raise FileNotFoundError("it has no ONNX file")


def _snapshot_with(file: str, name: str, cache_dir: str, *, offline: bool) -> Path | None:
    """The folder that holds one ONNX file of a repository and its tokenizer, or None if any of them is missing."""
    from huggingface_hub import snapshot_download

    patterns = [file, "config.json", "tokenizer*.json", "special_tokens_map.json"]
    folder = Path(snapshot_download(name, cache_dir=cache_dir, allow_patterns=patterns, local_files_only=offline))
    return folder if all((folder / needed).exists() for needed in (file, "config.json", "tokenizer.json")) else None


def _registered(folder: Path) -> str:
    """Tell fastembed about the model in a folder, and return the name that it now knows it by."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    file = next((file for file in _FILES if (folder / file).exists()), None)
    if file is None or not (folder / "config.json").exists():
        raise core.Failure(
            f"{folder} needs onnx/model.onnx, config.json and its tokenizer files", "export the model there"
        )
    name = f"local/{core.digest(str(folder), file)}"
    size = json.loads((folder / "config.json").read_bytes())["hidden_size"]
    with suppress(ValueError):  # Registered already.
        TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), size, file)
    return name
