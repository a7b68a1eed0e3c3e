"""Weights from files and from the Hub. Only tensors are ever read."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from elements_gen import ElementsError, checksum

MAX_BYTES = 8 << 30
MODEL_FILES = ["*.json", "*.safetensors", "*.txt", "*.model"]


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
    except Exception:  # the readers raise a dozen types, and torch's message advises turning the guard off
        raise ElementsError(
            f"{path} is damaged, or holds more than tensors; nothing in it was run. Save a plain state dict."
        ) from None


def load_weights(module: nn.Module, path: Path, name: str) -> None:
    """Fill every tensor of `module` from the file. The file may hold a classifier too."""
    state = read_tensors(path)
    state = state.get("state_dict", state) if isinstance(state, dict) else {}
    state = {str(key).removeprefix("module."): value for key, value in state.items() if isinstance(value, Tensor)}
    wanted = {key: value for key, value in module.state_dict().items() if not key.endswith("num_batches_tracked")}
    wrong = [key for key, value in wanted.items() if key not in state or state[key].shape != value.shape]
    heads = ("fc", "head", "heads", "classifier", "last_linear", "head_dist", "AuxLogits", "aux1", "aux2")
    wrong += [key for key in state.keys() - module.state_dict().keys() if key.split(".")[0] not in heads]
    if wrong:
        raise ElementsError(f"{path} does not hold weights of {name}: {len(wrong)} tensors differ, such as {wrong[0]}.")
    module.load_state_dict(state, strict=False)


def _cached_model(name: str, revision: str | None) -> Path | None:
    """A cached model is used as it is: no wait for the network, and no new revision in the middle of a project."""
    from huggingface_hub import snapshot_download

    try:
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=MODEL_FILES, local_files_only=True))
        for_timm = b'"architecture"' in (folder / "config.json").read_bytes()
    except (OSError, ValueError):
        return None
    whole = any(folder.glob("*.safetensors")) and (for_timm or any(folder.glob("*processor_config.json")))
    return folder if whole else None


def model_folder(name: str, revision: str | None) -> tuple[Path, str]:
    """A model's files, and their revision: the Hub's commit, or for a folder a hash of its config."""
    if Path(name).is_dir():
        if not (Path(name) / "config.json").is_file():
            raise ElementsError(f"{name} is not a model's folder: it has no config.json.")
        found = "config-" + checksum(Path(name) / "config.json")[:16]
        if revision not in (None, found):
            raise ElementsError(f"{name}/config.json is {found}, not the revision {revision} that is named.")
        return Path(name), found
    from huggingface_hub import snapshot_download

    try:
        folder = _cached_model(name, revision) or Path(
            snapshot_download(name, revision=revision, allow_patterns=MODEL_FILES)
        )
    except Exception as error:  # the Hub's errors, and those of whichever HTTP library it uses
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404) or type(error).__name__ == "HFValidationError":
            cause = "the Hub has no such model or revision, or does not let you read it. Check the name"
        else:
            cause = "the Hub cannot be reached or refuses it, and it is not cached. Check the network and the name"
        raise ElementsError(f"No weights for {name}: {cause}. `--backbone cnn` needs no download.") from None
    return folder, folder.name
