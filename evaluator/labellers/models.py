"""Three kinds of model that give each image a raw score for each concept."""

import math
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

from ..backbones.network import Normaliser
from ..backbones.open_clip_models import Clip, embed_phrases
from ..backbones.transformers_models import import_transformers, pretrained
from ..runtime.devices import computing_in

RawScores = Callable[[np.ndarray], Tensor]
"""uint8 images (n, side, side, 3) to raw scores (n, K)."""


@dataclass(frozen=True)
class LoadedModel:
    """A transformers model, and the processor that prepares its inputs."""

    model: Any
    processor: Any
    device: torch.device

    def pixels(self, images: np.ndarray) -> dict[str, Tensor]:
        processor = getattr(self.processor, "image_processor", self.processor)
        return processor([Image.fromarray(image) for image in images], return_tensors="pt").to(self.device)

    def tokens(self, phrases: list[str], **options: Any) -> dict[str, Tensor]:
        return self.processor.tokenizer(phrases, return_tensors="pt", truncation=True, **options).to(self.device)

    def padded_tokens(self, phrases: list[str]) -> dict[str, Tensor]:
        length = self.model.config.text_config.max_position_embeddings
        return self.tokens(phrases, padding="max_length", max_length=length)


def _image_text(loaded: LoadedModel, phrases: list[str], _examples: list[np.ndarray]) -> RawScores:
    """The cosine between the image's embedding and the phrase's."""
    # SigLIP was trained on text padded to its full length, and reads the last position.
    tokens = loaded.padded_tokens(phrases)
    if loaded.model.config.model_type == "siglip":
        tokens = {"input_ids": tokens["input_ids"]}
    phrase_embeddings = normalize(loaded.model.get_text_features(**tokens).pooler_output)

    def score(images: np.ndarray) -> Tensor:
        image_embeddings = loaded.model.get_image_features(**loaded.pixels(images)).pooler_output
        return normalize(image_embeddings) @ phrase_embeddings.T

    return score


def _owl(loaded: LoadedModel, phrases: list[str], _examples: list[np.ndarray]) -> RawScores:
    """The confidence of the phrase's best box. Phrases do not affect each other."""
    tokens = loaded.padded_tokens(phrases)
    encoders = getattr(loaded.model, loaded.model.config.model_type)
    queries = normalize(encoders.get_text_features(tokens["input_ids"], tokens["attention_mask"]).pooler_output)

    def score(images: np.ndarray) -> Tensor:
        feature_map = loaded.model.image_embedder(pixel_values=loaded.pixels(images)["pixel_values"])[0]
        box_features = feature_map.flatten(1, 2)
        logits = loaded.model.class_predictor(box_features, queries.expand(len(images), -1, -1))[0]
        return logits.amax(dim=1).sigmoid()

    return score


def _caption(phrase: str) -> str:
    """Lower case, without a leading article or punctuation, and closed by a full stop, as VLG-CBM asks."""
    words = re.sub(r"[-,.()]", " ", phrase.lower()).split()
    if words[:1] in (["a"], ["an"]):
        words = words[1:]
    if not words:
        raise ElementsError(f"The phrase {phrase!r} has no word for a detector to look for. Change it in --prompts.")
    return " ".join(words) + " ."


def _grounding_dino(loaded: LoadedModel, phrases: list[str], _examples: list[np.ndarray]) -> RawScores:
    """The geometric mean of the probabilities of the phrase's tokens, at its best box.

    Phrases in one prompt would compete, so each runs alone.
    """
    captions = [_caption(phrase) for phrase in phrases]

    def score(images: np.ndarray) -> Tensor:
        pixels = loaded.pixels(images)
        columns = []
        for caption in captions:
            tokens = loaded.tokens([caption] * len(images))
            words = slice(1, tokens["input_ids"].shape[1] - 2)  # not the start mark, the full stop or the end mark
            logits = loaded.model(**pixels, **tokens).logits[:, :, words]  # (images, boxes, tokens)
            columns.append(logsigmoid(logits).mean(dim=2).amax(dim=1).exp())
        return torch.stack(columns, dim=1)

    return score


def _nearest_examples(loaded: LoadedModel, _phrases: list[str], examples: list[np.ndarray]) -> RawScores:
    """The cosine between the image's class token and the mean token of the concept's examples, all centred."""

    def embed(images: np.ndarray) -> Tensor:
        batches = np.array_split(images, math.ceil(len(images) / 8))
        tokens = [loaded.model(**loaded.pixels(batch)).last_hidden_state[:, 0] for batch in batches]
        return normalize(torch.cat(tokens))

    means = torch.stack([embed(images).mean(dim=0) for images in examples])
    centre = means.mean(dim=0)  # what all these drawings share would otherwise swamp the concept
    prototypes = normalize(means - centre)
    return lambda images: normalize(embed(images) - centre) @ prototypes.T


@dataclass(frozen=True)
class Kind:
    """How a family of models is loaded and asked."""

    name: str
    auto_class: str
    """The class of transformers that loads it."""
    prepare: Callable[[LoadedModel, list[str], list[np.ndarray]], RawScores]


_DETECTOR = "AutoModelForZeroShotObjectDetection"
KINDS = {
    **dict.fromkeys(("clip", "siglip"), Kind("image-text", "AutoModel", _image_text)),
    **dict.fromkeys(("owlvit", "owlv2"), Kind("detector", _DETECTOR, _owl)),
    "grounding-dino": Kind("detector", _DETECTOR, _grounding_dino),
    **dict.fromkeys(("dinov2", "dinov2_with_registers", "vit"), Kind("examples", "AutoModel", _nearest_examples)),
}
"""By the `model_type` of a model's config."""


def load_transformers(
    kind: Kind, folder: Path, name: str, phrases: list[str], examples: list[np.ndarray], device: torch.device
) -> RawScores:
    """Load the transformers model in `folder`, which errors call `name`.

    Each concept has one of the `phrases`, for the kinds that read text. For the kind that compares images, it has
    `examples` (m, side, side, 3) of uint8.
    """
    transformers = import_transformers()
    model = pretrained(getattr(transformers, kind.auto_class), folder, name)
    try:
        processor = transformers.AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise ElementsError(f"{name} has no usable processor: {str(error).splitlines()[0]}") from None
    # A crop would cut objects. Resizing to the crop's size keeps them all.
    image_processor = getattr(processor, "image_processor", processor)
    if getattr(image_processor, "do_center_crop", False):
        image_processor.do_center_crop = False
        image_processor.size = image_processor.crop_size
    with computing_in("fp32", device):
        raw_scores = kind.prepare(LoadedModel(model.to(device), processor, device), phrases, examples)

    def score(batch: np.ndarray) -> Tensor:
        with computing_in("fp32", device):
            return raw_scores(batch)

    return score


def load_open_clip(clip: Clip, phrases: list[str], device: torch.device) -> RawScores:
    """Load OpenAI's CLIP. A raw score is the cosine between the image's embedding and the phrase's."""
    model = clip.load()
    phrase_embeddings = embed_phrases(model, phrases).to(device)
    encoder, prepare = model.visual.to(device), Normaliser(clip.preprocessing, device)

    def score(images: np.ndarray) -> Tensor:
        with computing_in("fp32", device):
            embeddings = encoder(prepare(torch.from_numpy(images).to(device)))
            return normalize(embeddings) @ phrase_embeddings.T

    return score
