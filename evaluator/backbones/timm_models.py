"""timm's models, without their classifiers."""

import re
from pathlib import Path
from typing import Any

from torch import nn

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from .libraries import Published, file_checksum
from .spec import BackboneSpec
from .weights import folder_checksum, load_weights, model_folder, read_config, read_state, weight_files

_PREFERRED_FILES = ("model.safetensors", "open_clip_model.safetensors", "pytorch_model.bin")


def from_timm(spec: BackboneSpec) -> Published:
    """The model of one of timm's names, of a Hub repository or of a folder."""
    import timm

    name, folder, revision = spec.name, None, None
    registered = None if "/" in name else _registered(spec)
    if registered is None:
        folder, revision = model_folder(name, spec.revision)
    else:
        name = ".".join(filter(None, [registered.architecture, registered.tag]))
        if not spec.weights:
            folder, revision = model_folder(registered.hf_hub_id, spec.revision)
    config = read_config(folder) if folder else {}

    # A repository that is not named after the model may describe another: QuickGELU CLIPs share plain GELU's.
    if registered is not None and (folder is None or registered.hf_hub_id != f"timm/{name}"):
        source, architecture, settings = name, registered.architecture, registered.to_dict()
    elif "architecture" in config:
        source, architecture = f"local-dir:{folder}", config["architecture"]
        settings = config.get("pretrained_cfg", config)
    else:
        raise ElementsError(f"{name} is not a timm model. If it is for transformers, write transformers:{name}.")
    _, height, width = settings["input_size"]

    def build(side: int) -> nn.Module:
        resized = settings.get("fixed_input_size") and (side, side) != (height, width)
        options: dict[str, Any] = {"img_size": side} if resized else {}
        if spec.weights is None:
            assert folder is not None
            return _with_published_weights(source, folder, name, options)
        # A file's position embeddings fit one size; loading it fails for another, and the native size is tried.
        module = timm.create_model(source, num_classes=0, **options)
        load_weights(module, spec.weights, name)
        return module

    sha256 = file_checksum(spec.weights) if spec.weights else folder_checksum(Path(str(folder)), name)
    patch = re.search(r"patch(\d+)", architecture)
    return Published(
        build,
        name,
        sha256,
        revision,
        settings["mean"],
        settings["std"],
        native_size=width,
        patch=int(patch[1]) if patch else 1,
        activations_version=1 if config.get("architecture", architecture) == architecture else 2,
    )


def _registered(spec: BackboneSpec) -> Any:
    """What timm itself knows of a name."""
    import timm

    try:
        config = timm.get_pretrained_cfg(spec.name)
    except RuntimeError:
        config = None
    if config is None or not (spec.weights or config.hf_hub_id):
        near = suggestion(spec.name, timm.list_pretrained())
        hint = near if near.startswith("Did") else "`timm.list_pretrained()` lists the names."
        raise ElementsError(f"timm has no pretrained backbone {spec.name}. {hint}")
    return config


def _with_published_weights(source: str, folder: Path, name: str, options: dict[str, Any]) -> nn.Module:
    """timm renames and resizes the tensors, but gets them from `read_state`, which runs no code."""
    import timm

    files = {path.name: path for path in weight_files(folder)}
    chosen = next((file for file in _PREFERRED_FILES if file in files), min(files))
    state = read_state(files[chosen])

    def create(**head: Any) -> Any:
        overlay = {"source": "", "state_dict": state}
        return timm.create_model(source, pretrained=True, pretrained_cfg_overlay=overlay, **head, **options)

    module = create(num_classes=0)
    module.pretrained_cfg.pop("state_dict", None)
    absent = [key for key in module.state_dict() if key not in state and not key.endswith("num_batches_tracked")]
    if absent:
        # timm may have found them under other names. Only with the classifier does it insist on every tensor.
        try:
            create()
        except RuntimeError as error:
            if "Missing key" not in str(error):
                raise
            raise ElementsError(f"{name} lacks weights for {absent[0]}, which would be left random.") from None
    return module
