"""The concept embedding model (Espinosa Zarlenga et al., 2022), from its mathematics."""

import torch
from torch import Tensor, nn

from ..fitting.linear import moments
from ..fitting.training import class_loss, concept_loss, train

WIDTH = 16
LATENT = 64
BATCH = 128
INTERVENTION_RATE = 0.25


class ConceptEmbeddingModel(nn.Module):
    """Each concept has an embedding for its presence and one for its absence. The head reads their mixture.

    Its inputs are standardised by the training rows' `activations` (n, d).
    """

    mean: Tensor
    deviation: Tensor

    def __init__(self, activations: Tensor, concept_count: int, class_count: int) -> None:
        super().__init__()
        mean, deviation = moments(activations)
        self.register_buffer("mean", mean)
        self.register_buffer("deviation", deviation.square().mean().sqrt())
        self.embed = nn.Sequential(
            nn.Linear(len(mean), LATENT),
            nn.LeakyReLU(),
            nn.Linear(LATENT, concept_count * 2 * WIDTH),
            nn.LeakyReLU(),
            nn.Unflatten(1, (concept_count, 2 * WIDTH)),
        )
        self.score = nn.Linear(2 * WIDTH, 1)
        self.head = nn.Linear(concept_count * WIDTH, class_count)

    def forward(self, activations: Tensor) -> dict[str, Tensor]:
        embeddings = self.embed((activations - self.mean) / self.deviation)
        scores = self.score(embeddings)[..., 0]
        return {"scores": scores, "embeddings": embeddings, "classes": self._classify(embeddings, scores.sigmoid())}

    def intervene(self, embeddings: Tensor, truth: Tensor, corrected: Tensor) -> Tensor:
        return self._classify(embeddings, torch.where(corrected, truth, self.score(embeddings)[..., 0].sigmoid()))

    def _classify(self, embeddings: Tensor, probabilities: Tensor) -> Tensor:
        present, absent = embeddings.split(WIDTH, dim=2)
        return self.head((absent + probabilities[..., None] * (present - absent)).flatten(1))


def cem(
    activations: Tensor,
    labels: Tensor,
    classes: Tensor,
    class_names: list[str],
    concept_weight: float = 5.0,
    steps: int = 1000,
) -> nn.Module:
    """Train a concept embedding model, on `steps` batches of 128 rows.

    In training, each probability gives way to its label with a chance of 0.25. `concept_weight` is the weight of the
    mean concept loss beside the class's.
    """
    model = ConceptEmbeddingModel(activations, labels.shape[1], len(class_names)).to(activations.device)

    def loss_of(rows: Tensor) -> Tensor:
        outputs, given = model(activations[rows]), labels[rows]
        corrected = (torch.rand(given.shape).to(given.device) < INTERVENTION_RATE) & ~given.isnan()
        logits = model.intervene(outputs["embeddings"], given.nan_to_num(0), corrected)
        return class_loss(logits, classes[rows]) + concept_weight * concept_loss(outputs["scores"], given)

    train(model, loss_of, torch.randint(len(labels), (steps, BATCH)).to(labels.device), steps, rate=5e-3)
    return model
