"""Our concept embedding model beside one that is built from pytorch-concepts' layers. `pytest -s` prints both."""

import numpy as np
import pytest
import torch
from torch import nn

from elements_gen import generate
from evaluator import Bench, evaluate, fit_seeds
from evaluator.methods import embeddings

pytestmark = pytest.mark.slow


class Theirs(embeddings.ConceptEmbeddingModel):
    """Only the standardising and the hidden layer are ours."""

    def __init__(self, activations, concept_count, class_count):
        from torch_concepts import Annotations
        from torch_concepts.nn import LinearEmbeddingEncoder, LinearEmbeddingToConcept, MixConceptEmbeddingToConcept

        super().__init__(activations, concept_count, class_count)
        names = Annotations([f"c{number}" for number in range(concept_count)], cardinalities=[1] * concept_count)
        encoder = LinearEmbeddingEncoder(embeddings.LATENT, embeddings.WIDTH, n_embeddings=concept_count)
        self.embed = nn.Sequential(*self.embed[:2], encoder)
        self.score = LinearEmbeddingToConcept(embeddings.WIDTH, 1)
        self.head = MixConceptEmbeddingToConcept(names, embeddings.WIDTH, class_count)

    def _classify(self, embeddings, probabilities):
        return self.head(probabilities, embeddings)


def test_both_give_the_same_figures_on_the_same_data(tmp_path, monkeypatch):
    pytest.importorskip("torch_concepts")
    bench = Bench(generate("intervention", tmp_path))

    def figures():
        reports = [evaluate(run, bench, on=on) for run in fit_seeds("cem", bench) for on in ("task", "shifted")]
        keys = ("acc_task", "h_own", "intervention")
        return torch.tensor([[report.metric(key).value for key in keys] for report in reports]).view(3, -1).mean(dim=0)

    ours = figures().numpy()
    monkeypatch.setattr(embeddings, "ConceptEmbeddingModel", Theirs)
    theirs = figures().numpy()
    print(np.round([ours, theirs], 3))
    assert ours[:3] == pytest.approx(theirs[:3], abs=0.01)
    assert ours[3:] == pytest.approx(theirs[3:], abs=0.08)
