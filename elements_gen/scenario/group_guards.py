"""Refusals of groups of one's own whose concepts could look the same, or whose look something else also sets."""

import itertools
from collections.abc import Iterator

import numpy as np

from ..common.errors import SettingError
from ..common.fields import rgb
from ..concepts.legibility import MIN_CLUTTER_GAP, MIN_CONTRAST, MIN_SIZE_GAP
from ..concepts.looks import Background, Edges
from ..concepts.own_groups import CONCEPT_LOOKS, ConceptLook
from ..concepts.vocabulary import Vocabulary
from ..rendering.palettes import clutter_tones, gradient_steps
from ..settings.domains import Domain, Look
from .color_guards import colors_and_strengths, ink_distance

_WHAT_IT_TAKES = {
    "objects": "counts that do not overlap",
    "size": f"sizes at least {MIN_SIZE_GAP} px apart",
    "position": "regions that overlap by at most half an object",
    "brightness": f"brightnesses at least {MIN_CONTRAST} levels apart in every colour",
    "background": f"grounds at least {MIN_CONTRAST} levels, or {MIN_CLUTTER_GAP} and twice as many strokes, apart",
}


def check_looks_have_one_owner(vocabulary: Vocabulary) -> None:
    for group in vocabulary.own_groups:
        if not group.keys:
            raise SettingError(f"gives its concepts no look. Use {', '.join(CONCEPT_LOOKS)}.", "concepts", group.name)
        for key in group.keys:
            if (rival := vocabulary.defined_looks[key]) is not group:
                problem = f"sets {key}, and so does {group.name}. Leave each look to one group."
                raise SettingError(problem, "concepts", rival.name)


def check_domain_leaves_looks(domain: Domain, vocabulary: Vocabulary) -> None:
    settings: list[tuple[Look, tuple[str | int, ...]]] = [(domain, ())]
    settings += [(tie.look, ("ties", number, "look")) for number, tie in enumerate(domain.ties)]
    for (look, path), (key, group) in itertools.product(settings, vocabulary.defined_looks.items()):
        if key in look.model_fields_set:
            raise SettingError(
                f"cannot be set, since it defines the concepts of {group.name} in every domain. Remove it, and choose "
                "among those concepts with frequencies, correlations or only.",
                *path,
                key,
            )


def with_concepts(look: Look, vocabulary: Vocabulary) -> Iterator[Look]:
    """The look with ranges that span all concepts' sizes and brightnesses, once for each concept's background."""
    defined = vocabulary.defined_looks
    spans = {}
    for key in defined.keys() & {"size", "brightness"}:
        lows, highs = zip(*(getattr(concept, key) for concept in defined[key].looks), strict=True)
        spans[key] = (min(lows), max(highs))
    for source in defined["background"].looks if "background" in defined else [look]:
        yield look.model_copy(update=spans | {"background": source.background})


def check_concepts_differ(look: Look, task: Look, vocabulary: Vocabulary, image_size: int) -> None:
    """Two concepts of a group differ in some look, within this look and between it and the task's."""

    def differ(key: str, first: ConceptLook, second: ConceptLook) -> bool:
        if key == "objects":
            return _gap(first.objects, second.objects) >= 1
        if key == "size":
            sides = ([round(end * image_size) for end in concept.size] for concept in (first, second))
            return _gap(*sides) >= MIN_SIZE_GAP
        if key == "position":
            regions = first.position.pixels(image_size), second.position.pixels(image_size)
            return region_gap(*regions) >= -look.sides(image_size)[0] / 2
        if key == "background":
            return _backgrounds_differ(first.background, second.background)
        return all(
            ink_distance(_lit(one, first), _lit(other, second), vocabulary) >= MIN_CONTRAST
            for one, other in ((look, look), (look, task), (task, look))
        )

    for group in vocabulary.own_groups:
        named = zip(group.concepts, group.looks, strict=True)
        for (name, first), (rival, second) in itertools.combinations(named, 2):
            if not any(differ(key, first, second) for key in group.keys):
                needed = ", or ".join(_WHAT_IT_TAKES[key] for key in group.keys)
                raise SettingError(f"lets {name} look like {rival}. Give them {needed}.", group.keys[0])


def region_gap(first: Edges, second: Edges) -> int:
    """The pixels between two regions, along the axis that parts them most. It is below 0 if they overlap."""
    return max(_gap(first[0::2], second[0::2]), _gap(first[1::2], second[1::2]))


def _gap(first: tuple[int, ...] | list[int], second: tuple[int, ...] | list[int]) -> int:
    return max(first[0], second[0]) - min(first[1], second[1])


def _lit(look: Look, concept: ConceptLook) -> Look:
    return look.model_copy(update={"brightness": concept.brightness})


def _backgrounds_differ(first: Background, second: Background) -> bool:
    ends, rival_ends = _ends(first)[:, None], _ends(second)[None]
    # A gradient runs either way, so white to black looks like black to white.
    distance = min(np.abs(ends - rival_ends[:, :, ::way]).max(axis=(2, 3)).min() for way in (1, -1))
    plainer, busier = sorted((first, second), key=lambda background: background.clutter)
    has_more_strokes = busier.clutter >= max(plainer.clutter + MIN_CLUTTER_GAP, 2 * plainer.clutter)
    return distance >= MIN_CONTRAST or (has_more_strokes and _clutter_shows(busier))


def _ends(background: Background) -> np.ndarray:
    """For each of its colours, the colours at two opposite edges of the image: (n, 2, 3)."""
    colors, strengths = colors_and_strengths(background)
    towards = np.array([rgb(background.gradient)]) if background.gradient else colors
    return gradient_steps(colors, towards, strengths)[:, [0, -1]]


def _clutter_shows(background: Background) -> bool:
    colors, strengths = colors_and_strengths(background)
    faintest = clutter_tones(colors, strengths)[:, 0]
    return np.abs(faintest - colors).max(axis=1).min() >= MIN_CONTRAST
