"""Image models of transformers. Nothing that a repository names is imported or run."""

import inspect
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from elements_gen import ElementsError

from ..runtime.memory import is_out_of_memory
from .libraries import Published, file_checksum, import_extra
from .spec import BackboneSpec
from .weights import folder_checksum, load_weights, model_folder, named_weight_files, read_config, weight_files

_CLASS_TOKENS = ("cls_token", "class_embedding", "class_token")


class _Normalisation(NamedTuple):
    """A network's input is (pixel / 255 - mean) / std, with both given for red, green and blue."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    bgr: bool


def import_transformers() -> ModuleType:
    transformers = import_extra("transformers", "vlm")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def pretrained(loader: Any, folder: Path, name: str) -> Any:
    """Load a model by a class such as `AutoModel`, in fp32 and in evaluation mode, with no part left random.

    It has no pooler if the files hold no weights for that.
    """
    files = {path.name for path in weight_files(folder)}
    if absent := sorted(named_weight_files(folder) - files):
        raise ElementsError(f"{name} names the weights file {absent[0]}, which is not among its own.")
    try:
        model, loaded = loader.from_pretrained(
            folder,
            trust_remote_code=False,
            weights_only=True,
            use_safetensors=any(file.endswith(".safetensors") for file in files),
            attn_implementation=_attention(folder),
            dtype=torch.float32,
            output_loading_info=True,
        )
    except Exception as error:  # the readers raise a dozen types
        if is_out_of_memory(error):
            raise
        # torch's own message for a file that holds code advises turning the guard off.
        cause = "it holds more than tensors; nothing in it was run" if "weights_only" in str(error) else _gist(error)
        raise ElementsError(f"{name} cannot be loaded by transformers: {cause}") from None
    if untrained := sorted(key for key in loaded["missing_keys"] if not key.startswith("pooler.")):
        raise ElementsError(f"{name} lacks weights for {untrained[0]}, which would be left random.")
    if loaded["missing_keys"]:
        model.pooler = None
    return model.eval()


def _attention(folder: Path) -> str | dict[str, str]:
    """Always stated, since a config could name a kernel to download and run."""
    if read_config(folder).get("model_type") == "grounding-dino":
        # It gives its text model a boolean mask, which eager attention adds to the scores and so does not apply.
        return {"": "eager", "backbone_config": "eager", "text_config": "sdpa"}
    return "eager"


def _gist(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def from_transformers(spec: BackboneSpec) -> Published:
    """The model of a Hub repository or of a folder."""
    transformers = import_transformers()
    folder, revision = model_folder(spec.name, spec.revision)
    if not any(folder.glob("*processor_config.json")):
        raise ElementsError(f"{spec.name} has no processor's config, so it is not an image model for transformers.")
    published_sha256 = folder_checksum(folder, spec.name)
    model = pretrained(transformers.AutoModel, folder, spec.name)
    normalisation = _normalisation(transformers, folder, spec.name)
    if spec.weights:
        load_weights(model, spec.weights, spec.name)
    masks = model.config.model_type == "vit_mae"
    if masks:
        model.config.mask_ratio = 0.0  # it masks in evaluation mode too
    vision = getattr(model.config, "vision_config", model.config)
    return Published(
        lambda _side: model,
        spec.name,
        file_checksum(spec.weights) if spec.weights else published_sha256,
        revision,
        normalisation.mean,
        normalisation.std,
        native_size=_side(getattr(vision, "image_size", None) or 224),
        patch=_side(getattr(vision, "patch_size", None) or 1),
        bgr=normalisation.bgr,
        call=_image_embedding,
        activations_version=2 if masks or normalisation.bgr else 1,
    )


def _side(size: int | list[int]) -> int:
    return size if isinstance(size, int) else size[0]


def _image_embedding(model: Any, inputs: Tensor) -> Tensor:
    """An image-text model's image embedding; else the pooler's output; else the class token; else all positions."""
    run = getattr(model, "get_image_features", model.forward)
    options: dict[str, Any] = {}
    if "interpolate_pos_encoding" in inspect.signature(run).parameters:
        options["interpolate_pos_encoding"] = True
    if model.config.model_type == "vit_mae":  # it sorts the patches by this, which is otherwise random
        patch_count = (inputs.shape[-1] // _side(model.config.patch_size)) ** 2
        options["noise"] = torch.arange(patch_count, device=inputs.device).expand(len(inputs), -1)
    output = run(pixel_values=inputs, **options)
    pooled = output if isinstance(output, Tensor) else getattr(output, "pooler_output", None)
    if pooled is not None:
        is_vector = sum(length > 1 for length in pooled.shape[1:]) <= 1
        return pooled.flatten(1) if is_vector else pooled
    states = output.last_hidden_state
    if states.ndim == 3 and any(name.endswith(_CLASS_TOKENS) for name, _ in model.named_parameters()):
        return states[:, 0]
    return states


def _normalisation(transformers: ModuleType, folder: Path, name: str) -> _Normalisation:
    """Measured on plain colours, since a processor may skip, repeat or add steps that its mean and std do not show."""
    colours = [(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255), (51, 102, 204)]
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
        images = [Image.new("RGB", (64, 64), colour) for colour in colours]
        pixels = processor(images, return_tensors="pt")["pixel_values"].double().numpy()
    except (OSError, ValueError, KeyError, ImportError) as error:
        raise ElementsError(f"{name} has no usable image processor: {_gist(error)}") from None
    unusable = ElementsError(
        f"{name} prepares images in a way that a mean and a std cannot express. Pass it as a Python `backbone`, "
        "with its processor as `preprocess`."
    )
    if pixels.ndim != 4 or pixels.shape[1] != 3:
        raise unusable
    values = pixels[:, :, pixels.shape[2] // 2, pixels.shape[3] // 2]
    bgr = bool(values[1, 0] == values[0, 0])  # red leaves the first channel as black does
    values = values[:, ::-1] if bgr else values
    gain = (values[1:4] - values[0]).diagonal()
    if not gain.all() or not np.allclose((values - values[0]) / gain, np.array(colours) / 255, atol=1e-3):
        raise unusable
    mean = _as_stated(-values[0] / gain, getattr(processor, "image_mean", None))
    std = _as_stated(1 / gain, getattr(processor, "image_std", None))
    return _Normalisation(mean, std, bgr)


def _as_stated(measured: np.ndarray, stated: Any) -> tuple[float, ...]:
    """The processor's own numbers where they hold, so that no rounding error reaches a record."""
    if np.shape(stated) == measured.shape and np.allclose(measured, stated, rtol=1e-4, atol=1e-6):
        return tuple(float(value) for value in stated)
    return tuple(float(f"{value:.5g}") + 0.0 for value in measured)  # adding 0 turns -0 into 0
