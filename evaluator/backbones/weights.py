"""Weights from files and from the Hub. Only tensors are ever read."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from elements_gen import ElementsError
from elements_gen.common.files import checksum
from elements_gen.dataset.hub_failures import hub_failure_kind

from ..runtime.memory import is_out_of_memory
from .layers import uncompiled_name

MAX_BYTES = 8 << 30
SETTINGS_FILES = ["*.json", "*.txt", "*.model"]
"""Configs, and the vocabularies of tokenizers."""
_SAFE_FILES = [*SETTINGS_FILES, "*.safetensors"]
_PICKLED_FILES = "pytorch_model*.bin"
_HEADS = ("fc", "head", "heads", "classifier", "last_linear", "head_dist", "AuxLogits", "aux1", "aux2", "pooler")


def read_tensors(path: Path) -> Any:
    """A safetensors file, or what `torch.save` wrote if it holds only tensors and plain containers."""
    if not path.is_file():
        raise ElementsError(f"{path} does not exist.")
    if path.stat().st_size > MAX_BYTES:
        raise ElementsError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB.")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # the readers raise a dozen types, and torch's message advises turning the guard off
        if is_out_of_memory(error):
            raise
        raise ElementsError(
            f"{path} is damaged, or holds more than tensors; nothing in it was run. Save a plain state dict."
        ) from None


def read_state(path: Path) -> dict[str, Tensor]:
    """A file's state dict, without what `DataParallel` and `torch.compile` add to the names."""
    content = read_tensors(path)
    state = content.get("state_dict", content) if isinstance(content, dict) else None
    tensors = (
        {key: value for key, value in state.items() if isinstance(value, Tensor)} if isinstance(state, dict) else {}
    )
    if not tensors:
        raise ElementsError(f"{path} holds no state dict. Save the model's `state_dict()`.")
    return {uncompiled_name(str(key)).removeprefix("module."): value for key, value in tensors.items()}


def load_weights(module: nn.Module, path: Path, name: str, rename: Callable[[str], str] = str) -> None:
    """Fill every tensor of the architecture `name` from a file, which may hold a classifier too.

    `rename` takes a tensor's name in the file to its name in the module.
    """
    state: Any = OrderedDict((rename(key), value) for key, value in read_state(path).items())
    current: Any = module.state_dict()
    wanted = {key: value for key, value in current.items() if not key.endswith("num_batches_tracked")}
    wrong = [key for key, value in wanted.items() if key not in state or state[key].shape != value.shape]
    wrong += [key for key in state if key not in current and key.split(".")[0] not in _HEADS]
    if wrong:
        raise ElementsError(f"{path} does not hold weights of {name}: {len(wrong)} tensors differ, such as {wrong[0]}.")
    state._metadata = current._metadata  # the versions of the layers, without which MNASNet loads nothing
    module.load_state_dict(state, strict=False)


def weight_files(folder: Path) -> list[Path]:
    """A model's safetensors files, or if it has none, its `pytorch_model.bin` or the shards of that."""
    return sorted(folder.glob("*.safetensors")) or sorted(folder.glob(_PICKLED_FILES))


def model_files(folder: Path) -> list[Path]:
    """The configs and weights that make up a local model. A copy of them has its revision and its checksum."""
    return sorted(folder.glob("*.json")) + weight_files(folder)


def read_config(folder: Path, file: str = "config.json") -> dict[str, Any]:
    """A JSON file of a model's folder. Empty if there is none."""
    if not (folder / file).is_file():
        return {}
    try:
        return dict(json.loads((folder / file).read_bytes()))
    except (TypeError, ValueError):
        raise ElementsError(f"{folder / file} is not a JSON mapping. Download or save the model again.") from None


def named_weight_files(folder: Path) -> set[str]:
    """The files that a model's config and its index of shards tell transformers to read."""
    index = "model.safetensors.index.json" if any(folder.glob("*.safetensors")) else "pytorch_model.bin.index.json"
    if (folder / index.removesuffix(".index.json")).is_file():
        shards = set()
    else:
        shards = set(read_config(folder, index).get("weight_map", {}).values())
    chosen = read_config(folder).get("transformers_weights")
    return shards | ({chosen} if chosen else set())


def folder_checksum(folder: Path, name: str) -> str:
    """One checksum for all of a model's weights. `name` is what messages call the model."""
    sums = [checksum(path) for path in weight_files(folder)]
    if not sums:
        raise ElementsError(f"{name} has no weights as safetensors or pytorch_model.bin. Name a local weights file.")
    return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()


def _cached_model(name: str, revision: str | None) -> Path | None:
    """The model's folder in the Hub's cache, if nothing is missing from it."""
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SAFE_FILES, local_files_only=True))
    except (OSError, ValueError):
        return None
    config, files = read_config(folder), {path.name for path in weight_files(folder)}
    described = "architecture" in config or (config and any(folder.glob("*processor_config.json")))
    unindexed = any("-of-" in file for file in files) and not named_weight_files(folder)
    return folder if described and files and named_weight_files(folder) <= files and not unindexed else None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    folder = Path(snapshot_download(name, revision=revision, allow_patterns=_SAFE_FILES))
    if not any(folder.glob("*.safetensors")):
        snapshot_download(name, revision=folder.name, allow_patterns=[_PICKLED_FILES])
    return folder


def model_folder(name: str, revision: str | None) -> tuple[Path, str]:
    """A model's files, and their revision: the Hub's commit, or for a folder a hash of its config."""
    if Path(name).is_dir():
        if not (Path(name) / "config.json").is_file():
            raise ElementsError(f"{name} is not a model's folder: it has no config.json.")
        found = "config-" + checksum(Path(name) / "config.json")[:16]
        if revision not in (None, found):
            raise ElementsError(f"{name}/config.json is {found}, not the revision {revision} that is named.")
        return Path(name), found
    # A cached model is used as it is: no wait for the network, and no new revision in the middle of a project.
    # If only its `.bin` is cached, the Hub is asked whether that revision has safetensors, which others would get.
    cached = _cached_model(name, revision)
    if cached and any(cached.glob("*.safetensors")):
        return cached, cached.name
    try:
        folder = _download(name, cached.name if cached else revision)
    except Exception as error:  # the Hub's errors, and those of whichever HTTP library it uses
        if cached:
            return cached, cached.name
        if hub_failure_kind(error) == "missing":
            cause = "the Hub has no such model or revision, or does not let you read it. Check the name"
        else:
            cause = "the Hub cannot be reached or refuses it, and it is not cached. Check the network and the name"
        raise ElementsError(f"No weights for {name}: {cause}. `--backbone cnn` needs no download.") from None
    return folder, folder.name
