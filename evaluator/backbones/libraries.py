"""Published models from timm, torchvision and transformers, each as a module that gives its pooled output."""

import hashlib
import inspect
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from elements_gen import ElementsError, checksum, suggestion

from .spec import BackboneSpec
from .weights import load_weights, model_folder

IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


@dataclass(frozen=True)
class Published:
    build: Callable[[int], nn.Module]
    """The model for inputs of a given side."""
    name: str
    sha256: str
    revision: str | None
    mean: tuple[float, ...]
    std: tuple[float, ...]
    native_size: int
    patch: int = 1


def folder_checksum(folder: Path, name: str) -> str:
    sums = [checksum(path) for path in sorted(folder.glob("*.safetensors"))]
    if not sums:
        raise ElementsError(f"{name} has no safetensors weights. Convert them, or name a local weights file.")
    return sums[0] if len(sums) == 1 else hashlib.sha256("".join(sums).encode()).hexdigest()


def file_checksum(path: Path) -> str:
    if not path.is_file():
        raise ElementsError(f"{path} does not exist.")
    return checksum(path)


def from_timm(spec: BackboneSpec) -> Published:
    import timm

    name, architecture, folder, revision = spec.name, spec.name, None, None
    if "/" not in name:
        try:
            config = timm.get_pretrained_cfg(name)
        except RuntimeError:
            config = None
        if config is None or not (spec.weights or config.hf_hub_id):
            names = timm.list_pretrained()
            near = suggestion(name, names)
            hint = near if near.startswith("Did") else "`timm.list_pretrained()` lists the names."
            raise ElementsError(f"timm has no pretrained backbone {name}. {hint}")
        settings = config.to_dict()
        name = ".".join(filter(None, [config.architecture, config.tag]))
    if not spec.weights or "/" in name:
        folder, revision = model_folder(name if "/" in name else settings["hf_hub_id"], spec.revision)
        stored = json.loads((folder / "config.json").read_bytes()) if (folder / "config.json").exists() else {}
        if "architecture" not in stored:
            raise ElementsError(f"{name} is not a timm model. If it is for transformers, write transformers:{name}.")
        settings, architecture = stored.get("pretrained_cfg", stored), stored["architecture"]
    native = settings["input_size"][-1]

    def build(side: int) -> nn.Module:
        sized: dict[str, Any] = {"img_size": side} if settings.get("fixed_input_size") and side != native else {}
        if not spec.weights:
            return timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **sized)
        # A file's position embeddings fit one size; loading it fails for another, and the native size is tried.
        module = timm.create_model(f"local-dir:{folder}" if folder else name, num_classes=0, **sized)
        load_weights(module, spec.weights, name)
        return module

    sha256 = file_checksum(spec.weights) if spec.weights else folder_checksum(Path(str(folder)), name)
    patch = re.search(r"patch(\d+)", architecture)
    return Published(
        build, name, sha256, revision, settings["mean"], settings["std"], native, int(patch[1]) if patch else 1
    )


def from_torchvision(spec: BackboneSpec) -> Published:
    import torchvision
    from torchvision import models

    architecture, _, tag = spec.name.partition(".")
    if architecture not in (known := models.list_models(torchvision.models)):
        raise ElementsError(f"torchvision has no backbone {architecture}. {suggestion(architecture, known)}")
    choices = models.get_model_weights(architecture).__members__
    if (tag := tag.upper() or "DEFAULT") not in choices:
        raise ElementsError(f"{architecture} has no weights {tag}. Choose from {', '.join(choices)}.")
    weights = choices[tag]
    path = spec.weights or Path(torch.hub.get_dir(), "checkpoints", Path(weights.url).name)
    if not spec.weights and not path.exists():
        try:
            weights.get_state_dict(check_hash=True, weights_only=True)
        except OSError:
            raise ElementsError(
                f"No weights for {spec.name}: {weights.url} cannot be reached. Check the network."
            ) from None

    def build(_side: int) -> nn.Module:
        module = models.get_model(architecture, weights=None)
        if hasattr(module, "transform_input"):  # set by torchvision only when it loads the weights itself
            module.transform_input = True
        linear = [name for name, layer in module.named_modules() if isinstance(layer, nn.Linear)]
        module.set_submodule(linear[-1] if linear else "classifier", nn.Identity())
        load_weights(module, path, architecture)
        return module

    steps = weights.transforms()
    name = f"{architecture}.{weights.name}"
    return Published(build, name, file_checksum(path), None, steps.mean, steps.std, steps.crop_size[0])


def import_transformers() -> ModuleType:
    try:
        import transformers
    except ImportError:
        raise ElementsError('This needs transformers. In the checkout, run: pip install ".[vlm]"') from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def pretrained(loader: Any, folder: Path, name: str) -> tuple[Any, bool]:
    """The model in fp32, and whether its pooler is trained. Nothing that a repository names is imported or run."""
    try:
        model, loaded = loader.from_pretrained(
            folder, trust_remote_code=False, attn_implementation="eager", dtype=torch.float32, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise ElementsError(f"{name} cannot be loaded by transformers: {str(error).splitlines()[0]}") from None
    if untrained := [key for key in loaded["missing_keys"] if "pooler" not in key]:
        raise ElementsError(f"{name} lacks weights for {untrained[0]}, which would be left random.")
    return model.eval(), not loaded["missing_keys"]


class _ImageEmbedding(nn.Module):
    """An image-text model's image embedding; else the trained pooler's output; else the first token."""

    def __init__(self, model: Any, has_pooler: bool) -> None:
        super().__init__()
        self.has_pooler = has_pooler
        self.run = getattr(model, "get_image_features", model.forward)
        stretches = "interpolate_pos_encoding" in inspect.signature(self.run).parameters
        self.options = {"interpolate_pos_encoding": True} if stretches else {}
        for name, child in model.named_children():  # so that layers go by the model's own names
            self.add_module(name, child)

    def forward(self, inputs: Tensor) -> Tensor:
        output = self.run(pixel_values=inputs, **self.options)
        if self.has_pooler and getattr(output, "pooler_output", None) is not None:
            return output.pooler_output.flatten(1)
        return output.last_hidden_state[:, 0] if output.last_hidden_state.ndim == 3 else output.last_hidden_state


def from_transformers(spec: BackboneSpec) -> Published:
    transformers = import_transformers()
    folder, revision = model_folder(spec.name, spec.revision)
    files = [
        folder / name for name in ("preprocessor_config.json", "processor_config.json") if (folder / name).exists()
    ]
    if not files:
        raise ElementsError(f"{spec.name} has no processor's config, so it is not an image model for transformers.")
    steps = json.loads(files[0].read_bytes())
    steps = steps.get("image_processor", steps)
    sha256 = file_checksum(spec.weights) if spec.weights else folder_checksum(folder, spec.name)
    model, has_pooler = pretrained(transformers.AutoModel, folder, spec.name)
    if spec.weights:
        load_weights(model, spec.weights, spec.name)
    vision = getattr(model.config, "vision_config", model.config)
    mean, std = steps.get("image_mean", IMAGENET[0]), steps.get("image_std", IMAGENET[1])
    native, patch = getattr(vision, "image_size", 224), getattr(vision, "patch_size", 1)
    return Published(
        lambda _: _ImageEmbedding(model, has_pooler), spec.name, sha256, revision, mean, std, native, patch
    )
