"""Polygons against an independent drawing, and the refusal of those that could not be made out."""

import math
import re

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from scenarios import KITE, STAR, TEXTURES, scenes, small
from skimage.measure import points_in_poly

from elements_gen import NUISANCES, ElementsError, Painting, load_scenario

DIAMOND = [[0.5, 0], [1, 0.5], [0.5, 1], [0, 0.5]]
HORSESHOE = [[0, 0], [0.3, 0], [0.3, 0.7], [0.7, 0.7], [0.7, 0], [1, 0], [1, 1], [0, 1]]


def around(radii):
    turns = [2 * math.pi * number / len(radii) for number in range(len(radii))]
    points = zip(radii, turns, strict=True)
    return [[round(0.5 + r * math.sin(turn), 3), round(0.5 - r * math.cos(turn), 3)] for r, turn in points]


def inside(corners, side, nudge=(0, 0)):
    y, x = np.mgrid[:side, :side] + 0.5
    centres = np.stack([x.ravel(), y.ravel()], axis=1) + nudge
    return points_in_poly(centres, np.array(corners) * side).reshape(side, side)


def painted(batch):
    """Each scene's first object, and its pixels' slots in the palette: 0 ground, 1 ink, 2 gap."""
    for drawn, plane in zip(batch.objects[:, 0], Painting(batch).indices(), strict=True):
        yield drawn, plane[drawn["y"] : drawn["y"] + drawn["size"], drawn["x"] : drawn["x"] + drawn["size"]]


POLYGONS = st.lists(st.floats(0.05, 0.5), min_size=3, max_size=12).map(around)


@settings(max_examples=60)
@given(POLYGONS | st.sampled_from([KITE, STAR, HORSESHOE]), st.sampled_from([64, 128, 256]), st.sampled_from(TEXTURES))
def test_an_accepted_polygon_is_painted_exactly_and_shows_its_texture(corners, side, texture):
    concepts = {"shape": "own", "texture": texture}
    try:
        batch = scenes(20, {"objects": 1}, image_size=side, shapes={"own": corners}, concepts=concepts)
    except ElementsError:
        reject()
    for drawn, box in painted(batch):
        nudges = [(x * 1e-6, y * 1.7e-6) for x in (-1, 1) for y in (-1, 1)]
        readings = np.array([inside(corners, drawn["body"], nudge) for nudge in nudges])
        assert (box > 0)[readings.all(axis=0)].all()
        assert not (box > 0)[~readings.any(axis=0)].any()
        assert (box == 1).sum() >= 0.1 * (box > 0).sum()
        assert (box == 2).any() == (texture != "solid")


@settings(max_examples=40)
@given(st.lists(st.floats(0.3, 0.5), min_size=3, max_size=24).map(around), st.sampled_from([64, 128]))
def test_an_accepted_polygon_never_has_the_pixels_of_another_shape(corners, side):
    concepts = {"shape": ["own", "circle", "square", "triangle"], "color": "red", "texture": "solid"}
    try:
        batch = scenes(40, {"objects": 1}, image_size=side, shapes={"own": corners}, concepts=concepts)
    except ElementsError:
        reject()
    for changed in (NUISANCES["size"](batch), batch):
        own, *others = (Painting(changed.with_types(np.full((40, 1), shape))).masks() for shape in range(4))
        assert min((own != other).sum(axis=(1, 2)).min() for other in others) >= 4


def test_a_symmetric_polygon_has_symmetric_pixels_whichever_way_its_corners_run():
    forwards, backwards = (
        scenes(30, {"objects": 1}, image_size=128, shapes={"own": corners}, concepts={"shape": "own"})
        for corners in (DIAMOND, [*DIAMOND, DIAMOND[0]][::-1])
    )
    assert np.array_equal(Painting(forwards).pixels(), Painting(backwards).pixels())
    for _, box in painted(forwards):
        assert np.array_equal(box > 0, np.rot90(box > 0))


@pytest.mark.parametrize("side", [64, 128, 256])
def test_everyday_shapes_are_accepted_beside_the_built_in_ones(side):
    shapes = {"kite": KITE, "star": STAR, "horseshoe": HORSESHOE, "diamond": DIAMOND}
    concepts = {"shape": ["square", "circle", "triangle", "plus", *shapes]}
    assert (
        load_scenario(small(image_size=side, shapes=shapes, concepts=concepts)).vocabulary.phrases["star"] == "a star"
    )


REFUSALS = {
    "is too like square: they differ in 0%": ([[0.1, 0.1], [0.9, 0.1], [0.9, 0.9], [0.1, 0.9]], {}),
    "is too like circle: they": (around([0.5] * 12), {}),
    "is too like circle at 10 px": (around([0.5] * 6), {"size": [10 / 128, 0.3]}),
    "is too like square when one is turned by": (DIAMOND, {"rotation": [0, 45]}),
    "is too thin to be made out at 24 px": ([[0, 0.5], [1, 0.5], [1, 0.54], [0, 0.54]], {}),
    "is too thin to show stripes_horizontal": ([[0, 0.4], [1, 0.4], [1, 0.6], [0, 0.6]], {"texture_scale": 2}),
    "crosses or touches itself": ([[0, 0], [1, 1], [1, 0], [0, 1]], {}),
    "touches itself": ([[0, 0], [1, 0], [1, 1], [0.5, 0], [0, 1]], {}),
    "enclose no area": ([[0, 0], [0.5, 0.5], [1, 1]], {}),
    "must be a corner": ([[0, 0], [1], [1, 1]], {}),
    "less than or equal to 1": ([[0, 0], [10, 0], [10, 10]], {}),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_a_polygon_is_refused_if_any_domain_would_make_it_illegible(words):
    corners, look = REFUSALS[words]
    texture = "stripes_horizontal" if "texture_scale" in look else "solid"
    concepts = {"shape": ["square", "circle", "own"], "texture": texture}
    with pytest.raises(ElementsError, match=f"shapes.own.*{re.escape(words)}"):
        load_scenario(
            small(image_size=128, shapes={"own": corners}, concepts=concepts, domains={"other": {"objects": 1} | look})
        )


def test_the_drawing_key_tells_polygons_of_one_name_apart():
    kite, star = (load_scenario(small(shapes={"own": own}, concepts={"shape": "own"})) for own in (KITE, STAR))
    plain = load_scenario(small()).vocabulary
    assert kite.vocabulary.drawing_key != star.vocabulary.drawing_key
    assert plain.drawing_key == [plain.groups, plain.paints]
