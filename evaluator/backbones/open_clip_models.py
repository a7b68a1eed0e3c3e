"""OpenAI's CLIP models, built by open_clip. Their weights are read from safetensors, so no code in a file can run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from elements_gen import ElementsError
from elements_gen.common.errors import suggestion

from ..runtime.devices import computing_in
from ..runtime.torch_settings import seeded
from .libraries import Published, file_checksum, import_extra
from .spec import BackboneSpec, Preprocessing
from .weights import load_weights, model_folder, read_config

REPOSITORIES = {
    "RN50": "timm/resnet50_clip.openai",
    "RN101": "timm/resnet101_clip.openai",
    "RN50x4": "timm/resnet50x4_clip.openai",
    "RN50x16": "timm/resnet50x16_clip.openai",
    "RN50x64": "timm/resnet50x64_clip.openai",
    "ViT-B-32": "timm/vit_base_patch32_clip_224.openai",
    "ViT-B-16": "timm/vit_base_patch16_clip_224.openai",
    "ViT-L-14": "timm/vit_large_patch14_clip_224.openai",
    "ViT-L-14-336": "timm/vit_large_patch14_clip_336.openai",
}
"""Where open_clip finds each model's `openai` weights."""
PENULTIMATE = "-penultimate"
MEAN, STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)

_SIZES = ("image_size", "layers", "width", "head_width", "patch_size", "context_length", "vocab_size", "heads")
"""All that is taken from a config. Its other keys could name further models to download."""
_CPU = torch.device("cpu")


@dataclass(frozen=True)
class Clip:
    """The files of one of OpenAI's models."""

    name: str
    folder: Path
    revision: str

    @property
    def weights(self) -> Path:
        return self.folder / "open_clip_model.safetensors"

    @property
    def _config(self) -> dict[str, Any]:
        config = read_config(self.folder, "open_clip_config.json")
        if "model_cfg" not in config:
            raise ElementsError(f"{self.folder} lacks open_clip_config.json. Delete it, so that it is fetched again.")
        return dict(config["model_cfg"])

    @property
    def preprocessing(self) -> Preprocessing:
        """OpenAI's own. Its centre crop takes nothing from a square image."""
        return Preprocessing(size=self._config["vision_cfg"]["image_size"], mean=MEAN, std=STD)

    def load(self) -> Any:
        """Both encoders, in fp32 and in evaluation mode."""
        open_clip, config = import_extra("open_clip", "vlm"), self._config
        towers = config["vision_cfg"], config["text_cfg"]
        vision, text = ({key: tower[key] for key in _SIZES if key in tower} for tower in towers)
        with seeded(0, _CPU):
            model = open_clip.CLIP(config["embed_dim"], vision, text, quick_gelu=True)
        load_weights(model, self.weights, self.name)
        return model.eval()


def find_clip(name: str, revision: str | None = None) -> Clip:
    """A model's files, downloaded if need be. Its name may be ViT-B-16, ViT-B-16-quickgelu or OpenAI's ViT-B/16."""
    plain = name.lower().replace("/", "-").replace("@336px", "-336").removesuffix("-quickgelu")
    for known, repository in REPOSITORIES.items():
        if known.lower() == plain:
            return Clip(known, *model_folder(repository, revision))
    raise ElementsError(f"{name} is not one of OpenAI's CLIP models. {suggestion(name, REPOSITORIES)}")


def embed_phrases(model: Any, phrases: list[str]) -> Tensor:
    """The embeddings (K, d), of length 1, by a model from `Clip.load` that is on the CPU."""
    tokens = import_extra("open_clip", "vlm").tokenize(phrases, model.context_length)
    with computing_in("fp32", _CPU):
        return torch.cat([model.encode_text(part, normalize=True) for part in tokens.split(64)])


def from_open_clip(spec: BackboneSpec) -> Published:
    """The image encoder of a name such as `RN50`. `RN50-penultimate` stops before its last linear layer."""
    suffix = PENULTIMATE if spec.name.endswith(PENULTIMATE) else ""
    clip = find_clip(spec.name.removesuffix(suffix), spec.revision)
    if suffix and not clip.name.startswith("RN"):
        raise ElementsError(f"Only CLIP's ResNets have a {PENULTIMATE} form, and {clip.name} is none.")
    size = clip.preprocessing.size
    assert size

    def build(side: int) -> nn.Module:
        if side != size:
            raise ElementsError(f"CLIP's {clip.name} takes {size} px, not {side}. Leave `size` and `crop` out.")
        encoder = clip.load().visual
        if suffix:  # still a layer, since VLG-CBM's fine-tuned files hold one
            width = encoder.attnpool.c_proj.in_features
            encoder.attnpool.c_proj = nn.Linear(width, width)
            encoder.attnpool.c_proj.load_state_dict({"weight": torch.eye(width), "bias": torch.zeros(width)})
        if spec.weights:
            load_weights(encoder, spec.weights, clip.name + suffix)
        return encoder

    sha256 = file_checksum(spec.weights or clip.weights)
    return Published(build, clip.name + suffix, sha256, clip.revision, MEAN, STD, native_size=size)
