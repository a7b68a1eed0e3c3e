"""Train and score a concept embedding model built from the pytorch-concepts package.

pip install pytorch-concepts==1.0.0a7
python examples/concept_embedding_model.py [SCENARIO] [STEPS]
"""

import sys

import torch
from joint_cbm import small_encoder, train
from torch import Tensor, nn
from torch_concepts import Annotations
from torch_concepts.nn import LinearEmbeddingEncoder, LinearEmbeddingToConcept, MixConceptEmbeddingToConcept

import elements_gen
import evaluator

WIDTH = 16


class CEM(nn.Module):
    def __init__(self, concepts: list[str], classes: int) -> None:
        super().__init__()
        self.encoder = small_encoder()
        self.embed = LinearEmbeddingEncoder(96, WIDTH, n_embeddings=len(concepts))
        self.score = LinearEmbeddingToConcept(WIDTH, 1)
        self.head = MixConceptEmbeddingToConcept(
            Annotations(concepts, cardinalities=[1] * len(concepts)), WIDTH, classes
        )

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        embeddings = self.embed(self.encoder(images))
        scores = self.score(embeddings)[..., 0]
        return {"scores": scores, "embeddings": embeddings, "classes": self.head(scores.sigmoid(), embeddings)}

    def intervene(self, embeddings: Tensor, truth: Tensor, corrected: Tensor) -> Tensor:
        return self.head(torch.where(corrected, truth, self.score(embeddings)[..., 0].sigmoid()), embeddings)

    def with_random_interventions(self, images: Tensor, truth: Tensor) -> dict[str, Tensor]:
        out = self(images)
        return out | {"classes": self.intervene(out["embeddings"], truth, torch.rand_like(truth) < 0.25)}


def main(scenario: str = "quick", steps: str = "600") -> None:
    torch.manual_seed(0)
    data = elements_gen.generate(scenario, "runs/examples/data")
    model = CEM(data.vocabulary.concepts, len(data.vocabulary.classes))
    train(model, model.with_random_interventions, scenario, int(steps))
    report = evaluator.evaluate(
        model, data, scale="logit", trained_on="task", layer="encoder", intervene=model.intervene
    )
    evaluator.write_page(report, data, "runs/examples/cem.html")
    print(report)


if __name__ == "__main__":
    main(*sys.argv[1:])
