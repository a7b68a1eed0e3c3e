"""OpenAI's CLIP as a labeller."""

import numpy as np
import torch
from torch import Tensor

from ..backbones.network import Normaliser
from ..backbones.open_clip_models import Clip, embed_phrases
from ..runtime.devices import computing_in
from .models import RawScores


def clip_scorer(clip: Clip, phrases: list[str], device: torch.device) -> RawScores:
    """Load a model, and prepare it to score images.

    Args:
        clip: The model's files.
        phrases: A phrase for each concept.
        device: Where it runs.

    Returns:
        The function from images to the cosines between their embeddings and the phrases'.
    """
    model = clip.load()
    phrase_embeddings = embed_phrases(model, phrases).to(device)
    encoder, prepare = model.visual.to(device), Normaliser(clip.preprocessing, device)

    def score(images: np.ndarray) -> Tensor:
        with computing_in("fp32", device):
            embeddings = encoder(prepare(torch.from_numpy(images).to(device)))
            return torch.nn.functional.normalize(embeddings) @ phrase_embeddings.T

    return score
