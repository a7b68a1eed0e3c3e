"""Two methods for combinations of concepts that training never shows. Both imagine them with the additive model."""

import math

import torch
from torch import Tensor

from elements_gen import ElementsError

from ..fitting.additive import discriminant, fit_additive
from ..fitting.linear import Linear
from ..fitting.probes import fit_probes
from ..metrics.decoding import Groups, decode, exact_share, free_concepts
from ..submissions.projection import Projection
from .baselines import MAX_CLASSES, complete_rows

DEALS = 4
"""How often the labels are dealt anew in search of unseen combinations."""
STEPS = 20
"""Of the way from `pcbm`'s probes to those that have seen imagined rows."""


def recombined(
    activations: Tensor,
    labels: Tensor,
    groups: Groups,
    seed: int,
    spread: float = 4.0,
    penalty: float = 0.1,
    price: float = 0.02,
) -> Projection:
    """Fit probes on the real rows and on imagined rows of unseen combinations. If none is unseen, this is `pcbm`.

    Only groups are recombined. Free concepts keep `pcbm`'s probes, since they may exclude each other without saying so.

    Imagined rows scatter `spread` times as widely as real ones, which allows for the additive model's error. The new
    probes have this L2 `penalty`. They move back towards `pcbm`'s until they lose no more than the share `price` of the
    training rows against it.
    """
    complete = complete_rows(labels, "recombined")
    real, real_labels = activations[complete], labels[complete]
    probes = fit_probes(activations, labels)
    if len(groups) < 2:
        return Projection(probes)
    grouped = [concept for group in groups for concept in group]
    generator = torch.Generator().manual_seed(seed)
    unseen = _unseen_combinations(real_labels[:, grouped], [len(group) for group in groups], generator)
    if not len(unseen):
        return Projection(probes)

    new_labels = real_labels.clone()
    new_labels[:, grouped] = unseen[torch.randint(len(unseen), (len(real),), generator=generator)].to(labels.device)
    expected = fit_additive(real, real_labels)
    imagined = expected(new_labels) + spread * (real - expected(real_labels))
    all_labels = torch.cat([labels, new_labels])[:, grouped]
    refitted = fit_probes(torch.cat([activations, imagined]), all_labels, penalty=penalty)
    bold = Linear(probes.weight.clone(), probes.bias.clone())
    bold.weight[grouped], bold.bias[grouped] = refitted
    needed = _accuracy(probes(real), real_labels, groups) - price
    for step in range(STEPS, 0, -1):
        blend = Linear(probes.weight.lerp(bold.weight, step / STEPS), probes.bias.lerp(bold.bias, step / STEPS))
        if _accuracy(blend(real), real_labels, groups) >= needed:
            return Projection(blend)
    return Projection(probes)


def composed(
    activations: Tensor, labels: Tensor, groups: Groups, ridge: float = 1.0, price: float = 0.01
) -> Projection:
    """Classify among all combinations, with a bonus for the unseen ones, and read the concepts back.

    `ridge` is the share of the residuals' mean variance that is added in every direction. `price` is the share of the
    training rows that the bonus may hand to unseen combinations.
    """
    if not 0 <= price < 1:
        raise ElementsError(f"The price of composed is a share of the rows, so it cannot be {price}. Try 0.01.")
    complete = complete_rows(labels, "composed")
    activations, labels = activations[complete], labels[complete]
    combinations = _all_combinations(groups, labels.shape[1]).to(labels)
    if not _is_among(labels, combinations).all():
        raise ElementsError("composed needs labels of 0 and 1, with one concept of each group in a row. Use pcbm.")
    expected = fit_additive(activations, labels)
    classifier = discriminant(expected(combinations), activations - expected(labels), ridge)
    seen = _is_among(combinations, labels)
    if not seen.all():
        logits = classifier(activations)
        leads = logits[:, seen].amax(dim=1) - logits[:, ~seen].amax(dim=1)
        classifier = Linear(classifier.weight, classifier.bias + leads.quantile(price) * ~seen)
    output = Linear(combinations.T.contiguous(), labels.new_zeros(labels.shape[1]))
    return Projection(output, scale="probability", hidden=(classifier,), between_layers="softmax")


def _accuracy(scores: Tensor, labels: Tensor, groups: Groups) -> Tensor:
    """The share of rows with every concept decoded right."""
    return exact_share(decode(scores, torch.ones_like(scores[0], dtype=torch.bool), groups), labels, groups).mean()


def _unseen_combinations(labels: Tensor, sizes: list[int], generator: torch.Generator) -> Tensor:
    """The distinct new rows, on the CPU, that come of dealing each group of `labels` (n, sum of `sizes`) on its own."""
    labels = labels.cpu()
    hands = [
        group[torch.randint(len(labels), (DEALS * len(labels),), generator=generator)]
        for group in labels.split(sizes, dim=1)
    ]
    dealt = torch.cat(hands, dim=1).unique(dim=0)
    return dealt[~_is_among(dealt, labels)]


def _is_among(rows: Tensor, others: Tensor) -> Tensor:
    """Which `rows` (n, K) equal one of the `others` (m, K)."""
    _, numbers = torch.cat([rows, others]).cpu().unique(dim=0, return_inverse=True)
    return torch.isin(numbers[: len(rows)], numbers[len(rows) :]).to(rows.device)


def _all_combinations(groups: Groups, concept_count: int) -> Tensor:
    """Every row of labels (C, K) with one concept of each group, and with or without each free concept."""
    alone = torch.eye(concept_count)
    choices = [alone[group] for group in groups]
    choices += [torch.stack([0 * alone[free], alone[free]]) for free in free_concepts(groups, concept_count)]
    if math.prod(map(len, choices)) > MAX_CLASSES:
        raise ElementsError(
            f"composed lists every combination of the concepts, and these have over {MAX_CLASSES:,}. Use recombined."
        )
    combinations = torch.zeros(1, concept_count)
    for choice in choices:
        combinations = (combinations[:, None] + choice).flatten(end_dim=1)
    return combinations
