"""Train a CBM end to end on streamed images, then score it: python examples/joint_cbm.py [SCENARIO] [STEPS]"""

import sys
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy
from torch.utils.data import DataLoader, RandomSampler
from torchvision.transforms.functional import to_tensor

import elements_gen
import evaluator


def small_encoder() -> nn.Sequential:
    widths = [(3, 16), (16, 32), (32, 64), (64, 96)]
    blocks = [nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU()) for a, b in widths]
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class JointCBM(nn.Module):
    def __init__(self, concepts: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.bottleneck, self.head = (
            small_encoder(),
            nn.Linear(96, concepts),
            nn.Linear(concepts, classes),
        )

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        scores = self.bottleneck(self.encoder(images))
        return {"scores": scores, "classes": self.head(scores.sigmoid())}

    def intervene(self, scores: Tensor, truth: Tensor, corrected: Tensor) -> Tensor:
        return self.head(torch.where(corrected, truth, scores.sigmoid()))


def train(model: nn.Module, forward: Callable[[Tensor, Tensor], dict[str, Tensor]], scenario: str, steps: int) -> None:
    """`forward` takes images and their true concepts."""
    rows = elements_gen.SceneDataset(scenario, "task", "train", transform=to_tensor)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, total_steps=steps)
    for batch in DataLoader(rows, 32, sampler=RandomSampler(rows, replacement=True, num_samples=32 * steps)):
        concepts = batch["concepts"].float()
        out = forward(batch["image"], concepts)
        loss = 5 * binary_cross_entropy_with_logits(out["scores"], concepts) + cross_entropy(
            out["classes"], batch["label"]
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()


def main(scenario: str = "quick", steps: str = "600") -> None:
    torch.manual_seed(0)
    data = elements_gen.generate(scenario, "runs/examples/data")
    model = JointCBM(len(data.vocabulary.concepts), len(data.vocabulary.classes))
    train(model, lambda images, _: model(images), scenario, int(steps))
    report = evaluator.evaluate(
        model, data, scale="logit", trained_on="task", layer="encoder", save="runs/examples/joint", export=True
    )
    evaluator.write_page(report, data, "runs/examples/joint.html")
    print(report)


if __name__ == "__main__":
    main(*sys.argv[1:])
