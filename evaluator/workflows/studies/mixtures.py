"""The shift study on a random task, whose auxiliary domains each mix several kinds of shift."""

import random
from pathlib import Path
from typing import Any

from elements_gen import ElementsError, load_scenario

from .runner import Settings
from .shift import METRICS, figure, jobs, summary
from .shift_kinds import shift_kinds

__all__ = ["METRICS", "figure", "jobs", "scenario", "summary"]

DOMAINS = 16
IMAGE_SIZES = (96, 112, 160)
_MOST_TRIES = 1000


def scenario(settings: Settings, work: Path) -> dict[str, Any]:
    """`settings.draw` picks the vocabulary, the image size and the mixtures. The given scenario sets the rows."""
    dice = random.Random(f"mixtures {settings.draw}")
    rows = load_scenario(settings.scenario).task.splits.get("train", 0) // 10
    task = _random_task(dice, {"train": 3 * rows, "validation": rows, "test": 3 * rows})
    task |= {"name": f"mixtures of shifts, draw {settings.draw}", "seed": settings.draw}
    kinds = shift_kinds(load_scenario(task).vocabulary, work)
    domains: dict[str, Any] = {}
    for _ in range(_MOST_TRIES):
        chosen = sorted(dice.sample(list(kinds), dice.randint(1, 3)))
        domain: dict[str, Any] = {"splits": {"train": 2 * rows, "test": rows}}
        for kind in chosen:
            domain |= dice.choice(kinds[kind])
        if can_be_drawn(task | {"domains": {"mixture": domain}}):
            domains[f"{'-'.join(chosen)}_{len(domains) + 1}"] = domain
        if len(domains) == DOMAINS:
            break
    return task | {"domains": domains}


def _random_task(dice: random.Random, splits: dict[str, int]) -> dict[str, Any]:
    everything = load_scenario("full_vocabulary").vocabulary
    for _ in range(_MOST_TRIES):
        shapes, colors, textures = (dice.sample(group, dice.randint(2, 4)) for group in everything.groups)
        task = {
            "name": "random",
            "image_size": dice.choice(IMAGE_SIZES),
            "concepts": {"shape": shapes, "color": colors, "texture": textures},
            "task": {"objects": dice.randint(2, 4), "splits": splits},
        }
        if can_be_drawn(task):
            return task
    raise ElementsError("No random task can be drawn with so few rows. Choose a larger scenario.")


def can_be_drawn(candidate: dict[str, Any]) -> bool:
    """The guards refuse a mixture that would hide a concept."""
    try:
        load_scenario(candidate)
    except ElementsError:
        return False
    return True
