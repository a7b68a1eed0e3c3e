"""Three kinds of model that give each image a raw score for each concept."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from elements_gen import ElementsError

from ..backbones.transformers_models import import_transformers, pretrained
from ..runtime.devices import computing_in

Scorer = Callable[[np.ndarray], Tensor]
"""uint8 images (n, side, side, 3) to raw scores (n, K)."""


@dataclass(frozen=True)
class Loaded:
    model: Any
    processor: Any
    device: torch.device

    def pixels(self, images: np.ndarray) -> dict[str, Tensor]:
        processor = getattr(self.processor, "image_processor", self.processor)
        return processor([Image.fromarray(image) for image in images], return_tensors="pt").to(self.device)

    def tokens(self, phrases: list[str], **options: Any) -> dict[str, Tensor]:
        return self.processor.tokenizer(phrases, return_tensors="pt", truncation=True, **options).to(self.device)


def _image_text(loaded: Loaded, phrases: list[str], _examples: Any) -> Scorer:
    """The cosine between the image's embedding and the phrase's."""
    # SigLIP was trained on text padded to its full length, and reads the last position.
    length = loaded.model.config.text_config.max_position_embeddings
    tokens = loaded.tokens(phrases, padding="max_length", max_length=length)
    if loaded.model.config.model_type == "siglip":
        tokens = {"input_ids": tokens["input_ids"]}
    texts = normalize(loaded.model.get_text_features(**tokens).pooler_output)
    return lambda images: normalize(loaded.model.get_image_features(**loaded.pixels(images)).pooler_output) @ texts.T


def _owl(loaded: Loaded, phrases: list[str], _examples: Any) -> Scorer:
    """The confidence of the phrase's best box. Phrases do not affect each other."""
    length = loaded.model.config.text_config.max_position_embeddings
    tokens = loaded.tokens(phrases, padding="max_length", max_length=length)
    core = getattr(loaded.model, loaded.model.config.model_type)
    queries = normalize(core.get_text_features(tokens["input_ids"], tokens["attention_mask"]).pooler_output)

    def score(images: np.ndarray) -> Tensor:
        features = loaded.model.image_embedder(pixel_values=loaded.pixels(images)["pixel_values"])[0].flatten(1, 2)
        return loaded.model.class_predictor(features, queries.expand(len(images), -1, -1))[0].amax(dim=1).sigmoid()

    return score


def _caption(phrase: str) -> str:
    """Lower case, without a leading article or punctuation, and closed by a full stop, as VLG-CBM asks."""
    words = re.sub(r"[-,.()]", " ", phrase.lower()).split()
    if words[:1] in (["a"], ["an"]):
        words = words[1:]
    if not words:
        raise ElementsError(f"The phrase {phrase!r} has no word for a detector to look for. Change it in --prompts.")
    return " ".join(words) + " ."


def _grounding_dino(loaded: Loaded, phrases: list[str], _examples: Any) -> Scorer:
    """The geometric mean of the probabilities of the phrase's tokens, at its best box.

    Phrases in one prompt would compete, so each runs alone.
    """
    captions = [_caption(phrase) for phrase in phrases]

    def score(images: np.ndarray) -> Tensor:
        pixels, columns = loaded.pixels(images), []
        for caption in captions:
            tokens = loaded.tokens([caption] * len(images))
            words = slice(1, tokens["input_ids"].shape[1] - 2)  # not the start mark, the full stop or the end mark
            logits = loaded.model(**pixels, **tokens).logits[:, :, words]  # (images, boxes, tokens)
            columns.append(logsigmoid(logits).mean(dim=2).amax(dim=1).exp())
        return torch.stack(columns, dim=1)

    return score


def _matched(loaded: Loaded, _phrases: list[str], examples: list[np.ndarray]) -> Scorer:
    """The cosine between the image's class token and the mean token of the concept's examples, all centred."""

    def embed(images: np.ndarray) -> Tensor:
        batches = np.array_split(images, -(-len(images) // 8))
        tokens = [loaded.model(**loaded.pixels(batch)).last_hidden_state[:, 0] for batch in batches]
        return normalize(torch.cat(tokens))

    means = torch.stack([embed(images).mean(dim=0) for images in examples])
    centre = means.mean(dim=0)  # what all these drawings share would otherwise swamp the concept
    return lambda images: normalize(embed(images) - centre) @ normalize(means - centre).T


@dataclass(frozen=True)
class Kind:
    name: str
    loader: str
    scorer: Callable[[Loaded, list[str], Any], Scorer]


_DETECTOR = "AutoModelForZeroShotObjectDetection"
KINDS = {
    **dict.fromkeys(("clip", "siglip"), Kind("image-text", "AutoModel", _image_text)),
    **dict.fromkeys(("owlvit", "owlv2"), Kind("detector", _DETECTOR, _owl)),
    "grounding-dino": Kind("detector", _DETECTOR, _grounding_dino),
    **dict.fromkeys(("dinov2", "dinov2_with_registers", "vit"), Kind("examples", "AutoModel", _matched)),
}
"""By the `model_type` of a model's config."""


def load_scorer(
    kind: Kind, folder: Path, name: str, phrases: list[str], examples: list[np.ndarray], device: torch.device
) -> Scorer:
    transformers = import_transformers()
    model = pretrained(getattr(transformers, kind.loader), folder, name)
    try:
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ElementsError(f"{name} has no usable processor: {str(error).splitlines()[0]}") from None
    # A crop would cut objects. Resizing to the crop's size keeps them all.
    images = getattr(processor, "image_processor", processor)
    if getattr(images, "do_center_crop", False):
        images.do_center_crop, images.size = False, images.crop_size
    with computing_in("fp32", device):
        scorer = kind.scorer(Loaded(model.to(device), processor, device), phrases, examples)

    def score(batch: np.ndarray) -> Tensor:
        with computing_in("fp32", device):
            return scorer(batch)

    return score
