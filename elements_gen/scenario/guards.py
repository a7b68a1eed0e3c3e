"""Refusals of settings under which a scene would not fit, or a label would be false of its pixels."""

from functools import lru_cache

from ..common.errors import SettingError, within_setting
from ..concepts.colors import thousandths
from ..concepts.legibility import MAX_TURN, shape_problem
from ..concepts.textures import TEXTURES
from ..concepts.vocabulary import Vocabulary
from ..scenes.frequencies import probed_concepts, type_weights
from ..settings.domains import Domain, Look
from ..settings.patterns import matching
from .color_guards import check_background, check_colors, check_hue, check_photos, check_textures
from .group_guards import check_concepts_differ, check_domain_leaves_looks, check_looks_have_one_owner, with_concepts
from .room_guards import check_regions_are_apart, check_room

_SMALLEST_SIDES = 12
"""Shapes are checked at this many sides from the smallest up, since rounding to pixels treats each differently."""


def check_domains(domains: dict[str, Domain], vocabulary: Vocabulary, image_size: int) -> None:
    """`domains` has the task and the auxiliary domains. Errors have their path from the top of the scenario."""
    check_looks_have_one_owner(vocabulary)
    checked_photos = set()
    for name, domain in domains.items():
        path = ["task"] if name == "task" else ["domains", name]
        with within_setting(*path):
            check_domain_leaves_looks(domain, vocabulary)
        try:
            _check_domain(domain, domains["task"], vocabulary, image_size)
            for look in domain.looks:
                if look.background.photos and look not in checked_photos:
                    with within_setting("background", "photos"):
                        check_photos(next(with_concepts(look, vocabulary)), vocabulary, image_size)
                    checked_photos.add(look)
        except SettingError as error:
            if group := vocabulary.defined_looks.get(str(error.path[-1])):
                where = "" if name == "task" else f"in the domain {name} "
                raise SettingError(where + error.problem, "concepts", group.name) from None
            raise error.under(*path) from None
    if vocabulary.own_shapes:
        _check_shapes([look for domain in domains.values() for look in domain.looks], vocabulary, image_size)


def _check_domain(domain: Domain, task: Domain, vocabulary: Vocabulary, image_size: int) -> None:
    weights = type_weights(domain, vocabulary)
    if domain.probe and not len(probed_concepts(weights, vocabulary)):
        raise SettingError("needs a concept that some objects carry and others do not.", "probe")
    counted = vocabulary.defined_looks.get("objects")
    fewest = min(look.objects[0] for look in counted.looks) if counted else domain.objects[0]
    if domain.probe == "exists" and domain.carriers[1] > fewest:
        raise SettingError(f"cannot exceed the {fewest} objects of an image. Lower it.", "carriers")
    for number, tie in enumerate(domain.ties):
        matching(tie.when, vocabulary, "ties", number, "when")
        if "objects" in tie.look.model_fields_set and not domain.one_type:
            raise SettingError("cannot be tied where objects differ in type.", "ties", number, "look", "objects")
    task_look = next(with_concepts(task.look(0), vocabulary))
    for ties, look in enumerate(domain.looks):
        last_tie = ties.bit_length() - 1
        path = ("ties", last_tie, "look") if ties else ()
        with within_setting(*path):
            _check_look(look, task_look, vocabulary, image_size)
    if not domain.one_type:
        check_regions_are_apart(vocabulary, image_size)


@lru_cache(maxsize=256)
def _check_look(look: Look, task: Look, vocabulary: Vocabulary, image_size: int) -> None:
    on_each_background = list(with_concepts(look, vocabulary))
    look = on_each_background[0]
    check_room(look, vocabulary, image_size)
    _check_rotation(look, vocabulary)
    check_hue(look, vocabulary)
    check_colors(look, task, vocabulary)
    for variant in on_each_background:
        check_background(variant, vocabulary)
    check_textures(look, vocabulary, image_size)
    check_concepts_differ(look, task, vocabulary, image_size)


def _check_shapes(looks: list[Look], vocabulary: Vocabulary, image_size: int) -> None:
    """A shape must differ from the others of any domain, so the turn is that between the extremes of all."""
    turn = max(look.rotation[1] for look in looks) - min(look.rotation[0] for look in looks)
    for look in dict.fromkeys(next(with_concepts(look, vocabulary)) for look in looks):
        smallest, largest = look.sides(image_size)
        for side in range(smallest, largest + 1)[:_SMALLEST_SIDES]:
            for scale in look.texture_scale:
                if found := shape_problem(vocabulary, side, turn, thousandths(scale), look.blur):
                    name, problem = found
                    raise SettingError(problem, "shapes", name)


def _check_rotation(look: Look, vocabulary: Vocabulary) -> None:
    confusions = _confusions_when_turned(vocabulary)
    if confusions and max(map(abs, look.rotation)) > MAX_TURN:
        concept, taken_for = next(iter(confusions.items()))
        raise SettingError(
            f"would turn {concept} into {taken_for}. "
            f"Keep it within {MAX_TURN} degrees, or drop {', '.join(confusions)} from the concepts.",
            "rotation",
        )


def _confusions_when_turned(vocabulary: Vocabulary) -> dict[str, str]:
    """The concepts that depend on their direction, and what each would be taken for."""
    confusions = {name: shape.when_turned for name, shape in vocabulary.outlines.items()}
    confusions |= {name: TEXTURES[name].when_turned for name in vocabulary.textures if TEXTURES[name].when_turned}
    for name in vocabulary.textures:
        if TEXTURES[name].turned_twin in vocabulary.textures:
            confusions[name] = TEXTURES[name].turned_twin
    return {name: taken_for for name, taken_for in confusions.items() if taken_for}
