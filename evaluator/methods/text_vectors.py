"""Concept vectors from text alone, as in the multimodal variant of PCBM (Yuksekgonul et al., 2023)."""

from torch import Tensor

from elements_gen import ElementsError

from ..backbones.open_clip_models import PENULTIMATE, embed_phrases, find_clip
from ..backbones.spec import BackboneSpec
from ..fitting.linear import Linear
from ..submissions.projection import Projection


def text_vectors(
    _activations: Tensor | None, _labels: Tensor | None, backbone: BackboneSpec, phrases: dict[str, str]
) -> Projection:
    """Take CLIP's embedding of each concept's phrase as its direction. No image or label is used.

    The `backbone` must be one of OpenAI's CLIP models. The directions have length 1 and no offsets, so the scores are
    unscaled.
    """
    if backbone.source != "open_clip" or backbone.layer or backbone.weights or backbone.name.endswith(PENULTIMATE):
        raise ElementsError(
            f"Text vectors need the image embedding of a published CLIP, which {backbone.label} does not give. "
            "Use a backbone such as open_clip:ViT-B-32."
        )
    directions = embed_phrases(find_clip(backbone.name, backbone.revision).load(), list(phrases.values()))
    return Projection(Linear(directions, directions.new_zeros(len(directions))), list(phrases), "unscaled")
