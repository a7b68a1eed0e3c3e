"""Labels against pixels, read back by code that shares nothing with the painter."""

import colorsys
import itertools
import math
import os
import subprocess
import sys

import numpy as np
import pytest
import xxhash
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from scenarios import COLORS, EVERYTHING, SHAPES, TEXTURES, scenes, small
from scipy import ndimage

from elements_gen import ElementsError, Painting, generate, render
from elements_gen.concepts import shapes as shape_definitions
from elements_gen.concepts import textures as texture_definitions
from elements_gen.dataset.columns import objects_column

TINY_DIGEST = "0c7f12cfb3541294460d1c693e276c129d5db6fdc3c67955ead2f7998ff99f60"
EVERY_SHIFT_DIGEST = "121c0c3e2ac0d138380f5c5960a8a211cd3daba8523088e70bf2e6bf78573ca7"
EVERY_SHIFT = small(
    {
        "objects": [1, 3],
        "mixed": True,
        "rotation": 20,
        "hue_drift": 15,
        "color_contrast": [0.7, 1],
        "texture_scale": [1, 2],
        "texture_contrast": [0.7, 1],
        "position": {"y": [0.1, 1]},
        "frequencies": {"red": 0.4},
        "correlations": [{"given": "blue", "then": "cross", "rate": 0.8}],
        "masks": True,
        "counterfactuals": True,
        "background": {"color": ["#eee", "#ddd"], "gradient": "#bbb", "clutter": 9, "strength": 0.8},
        "ties": [{"when": "square", "rate": 0.7, "look": {"noise": 0.03, "blur": 0.6}}],
        "splits": {"train": 120},
    },
    image_size=128,
    concepts=EVERYTHING,
    labels={"some": {"error_rate": 0.07, "steps": [{"kind": "flip", "when": {"position": "left"}}]}},
)


def drawn_by_pillow(shape, side, turn=0, box=None):
    """The shape's coverage of each pixel, from polygons at eight times the size."""
    span, box = 8 * side, 8 * (box or side)
    image, eighth = Image.new("L", (span, span)), span / 8
    draw = ImageDraw.Draw(image)
    if shape == "square":
        draw.rectangle((0, 0, span, span), 255)
    elif shape == "circle":
        draw.ellipse((0, 0, span - 1, span - 1), 255)
    elif shape == "triangle":
        draw.polygon([(span / 2, 0), (span, span), (0, span)], 255)
    elif shape == "plus":
        draw.rectangle((3 * eighth, 0, 5 * eighth, span), 255)
        draw.rectangle((0, 3 * eighth, span, 5 * eighth), 255)
    else:
        draw.polygon(
            [(0, 0), (eighth, 0), (span, span - eighth), (span, span), (span - eighth, span), (0, eighth)], 255
        )
        draw.polygon(
            [(span, 0), (span, eighth), (eighth, span), (0, span), (0, span - eighth), (span - eighth, 0)], 255
        )
    canvas = Image.new("L", (box, box))
    canvas.paste(image, ((box - span) // 2,) * 2)
    return np.asarray(canvas.rotate(-turn).reduce(8)) / 255


def boxes(batch, planes):
    for plane, objects in zip(planes, objects_column(batch).to_pylist(), strict=True):
        for number, drawn in enumerate(objects, start=1):
            yield number, drawn, plane[drawn["y"] : drawn["y"] + drawn["size"], drawn["x"] : drawn["x"] + drawn["size"]]


@pytest.mark.parametrize(("shape", "rotation"), list(itertools.product(SHAPES, [0, [8, 22]])))
def test_painted_shapes_match_an_independent_drawing(shape, rotation):
    batch = scenes(6, {"rotation": rotation}, image_size=256, concepts={"shape": shape, "texture": "solid"})
    for _, drawn, box in boxes(batch, render(batch)):
        painted, expected = (
            (box != 255).any(axis=2),
            drawn_by_pillow(shape, drawn["body"], drawn["rotation"], drawn["size"]),
        )
        surely_in, surely_out = (
            ndimage.binary_erosion(side, np.ones((3, 3))) for side in (expected > 0.5, expected < 0.5)
        )
        assert painted[surely_in].all()
        assert not painted[surely_out].any()
        assert painted.sum() == pytest.approx(expected.sum(), rel=0.09)


def read_shape(inside, drawn):
    """Name the shape whose independent drawing is nearest to the pixels `inside` an object's box."""
    drawings = {name: drawn_by_pillow(name, drawn["body"], drawn["rotation"], drawn["size"]) for name in SHAPES}
    return min(drawings, key=lambda name: np.abs(drawings[name] - inside).sum())


def read_texture(gaps):
    """Name a texture from the gaps of an upright square."""
    if not gaps.any():
        return "solid"
    moves = {"horizontal": (0, 1), "vertical": (1, 0), "diagonal": (-1, 1), "diagonal_alt": (1, 1)}
    for name, move in moves.items():
        if (np.roll(gaps, move, (0, 1)) == gaps)[1:-1, 1:-1].all():
            return f"stripes_{name}"
    if gaps.mean() > 0.4:
        return "spots_chequerboard"
    labelled, count = ndimage.label(gaps)
    centres = np.array(ndimage.center_of_mass(gaps, labelled, range(1, count + 1)))
    inner = centres[((centres > len(gaps) / 8) & (centres < len(gaps) * 7 / 8)).all(axis=1)]
    steps = np.abs(inner[:, None] - inner)
    nearest = steps[np.arange(len(inner)), (np.hypot(*steps.T).T + 1e9 * np.eye(len(inner))).argmin(axis=1)]
    if np.ptp(np.hypot(*nearest.T)) > 0.01:
        return "spots_random"
    return "spots_regular" if nearest.min() == 0 else "spots_polka"


@pytest.mark.parametrize("image_size", [192, 256])
def test_each_texture_is_the_one_named(image_size):
    batch = scenes(27, image_size=image_size, concepts={"shape": "square", "color": "red", "texture": TEXTURES})
    for _, drawn, box in boxes(batch, render(batch)):
        assert read_texture((box == 255).all(axis=2)) == drawn["texture"]


@pytest.fixture
def twenty_of_each(monkeypatch):
    """Concepts of twenty shapes and twenty textures. Each is a built-in one under a name such as `plus__13`."""
    concepts = {"color": "red", "shape": [], "texture": []}
    for group, built_in, definitions in (
        ("shape", SHAPES, shape_definitions.SHAPES),
        ("texture", TEXTURES[2:], texture_definitions.TEXTURES),  # seven, so that those 16 apart differ
    ):
        for number, original in zip(range(20), itertools.cycle(built_in)):
            name = f"{original}__{number}"
            monkeypatch.setitem(definitions, name, definitions[original])
            concepts[group].append(name)
    return concepts


def test_each_of_twenty_shapes_is_the_one_named(twenty_of_each):
    batch = scenes(100, {"objects": 1}, image_size=256, concepts=twenty_of_each)
    assert batch.concepts.any(axis=0)[:20].all()
    for _, drawn, box in boxes(batch, Painting(batch).masks()):
        assert read_shape(box > 0, drawn) == drawn["shape"].partition("__")[0]


def test_each_of_twenty_textures_is_the_one_named(twenty_of_each):
    batch = scenes(80, {"objects": 1}, image_size=256, concepts=twenty_of_each | {"shape": ["square__0", "square__15"]})
    for _, drawn, box in boxes(batch, render(batch)):
        assert read_texture((box == 255).all(axis=2)) == drawn["texture"].partition("__")[0]


@pytest.mark.parametrize(("side", "scale"), [(64, 1), (64, [1, 2]), (256, 1), (256, [0.3, 2])])
def test_no_phase_leaves_a_textured_object_looking_solid_or_without_ink(side, scale):
    look = {"objects": 1, "texture_scale": scale, "rotation": [0, 22], "background": "#000"}
    painting = Painting(
        scenes(8000, look, image_size=side, concepts={"shape": SHAPES, "color": "red", "texture": TEXTURES[1:]})
    )
    for part in painting.slices():
        slots = painting.indices(part)
        ink, gaps = ((slots == slot).sum(axis=(1, 2)) for slot in (1, 2))
        assert (gaps / (ink + gaps)).min() > 0.005
        assert (ink / (ink + gaps)).min() > 0.15


def ranges(low, high):
    return st.lists(st.floats(low, high), min_size=2, max_size=2).map(sorted)


def subset(names):
    return st.lists(st.sampled_from(names), min_size=1, max_size=4, unique=True)


LOOKS = st.fixed_dictionaries(
    {},
    optional={
        "objects": st.integers(1, 9),
        "size": ranges(0.07, 0.35),
        "rotation": st.integers(0, 26),
        "brightness": ranges(0.2, 1),
        "hue_drift": st.integers(0, 33),
        "color_contrast": ranges(0.1, 1),
        "texture_scale": ranges(0.4, 2),
        "texture_contrast": ranges(0.02, 1),
        "position": st.sampled_from(["left", "bottom", {"x": [0.1, 0.9]}]),
        "probe": st.sampled_from(["forall", "exists"]),
        "mixed": st.booleans(),
        "background": st.fixed_dictionaries(
            {"color": st.sampled_from(["#fff", "#000", "#888", "#a33", "#ffd"])},
            optional={"gradient": st.sampled_from(["#444", "#cdf"]), "clutter": st.integers(0, 60)},
        ),
    },
)


@settings(max_examples=120)
@given(LOOKS, subset(SHAPES), subset(COLORS), subset(TEXTURES), st.sampled_from([96, 128, 200]))
def test_whatever_scenario_is_accepted_has_labels_true_of_its_pixels(look, shapes, colors, textures, side):
    try:
        batch = scenes(4, look, image_size=side, concepts={"shape": shapes, "color": colors, "texture": textures})
    except ElementsError:
        reject()
    painting = Painting(batch)
    images, masks = painting.pixels(), painting.masks()
    backgrounds = render(batch.with_types(np.full(batch.objects.shape, -1)))
    assert ((images == backgrounds).all(axis=3) | (masks > 0)).all()
    for image, mask, background, concepts, row in zip(
        images, masks, backgrounds, batch.concepts, range(4), strict=True
    ):
        seen = set()
        for number, drawn, box in boxes(batch[row : row + 1], [mask]):
            assert box.shape == (drawn["size"],) * 2
            assert set(np.unique(box)) <= {0, number}
            assert (box == number).sum() == (mask == number).sum()
            shape = read_shape(box > 0, drawn)
            shades = np.unique(image[mask == number], axis=0).astype(int)
            ink = shades[shades.sum(axis=1).argmin()]
            hue = round(colorsys.rgb_to_hsv(*ink)[0] * 6) % 6
            assert (shape, ["red", "yellow", "green", "cyan", "blue", "magenta"][hue]) == (
                drawn["shape"],
                drawn["color"],
            )
            assert len(shades) == (1 if drawn["texture"] == "solid" else 2)
            assert (
                np.abs(background[mask == number] - ink).max(axis=1).min() >= 28
            )  # the guard's grid is 4 levels coarse
            seen |= {shape, drawn["color"], drawn["texture"]}
        assert seen == {name for name, present in zip(batch.vocabulary.concepts, concepts, strict=True) if present}


def test_the_most_crowded_scene_that_is_accepted_still_has_no_overlap():
    batch = scenes(50, {"objects": 9, "size": 20 / 64}, concepts={"shape": "square", "texture": "solid"})
    for mask in Painting(batch).masks():
        assert ndimage.label(mask > 0)[1] == 9
        assert (mask > 0).sum() == 9 * 20 * 20


def test_noise_has_the_deviation_asked_for_and_is_uncorrelated():
    grey = {"background": "#808080", "objects": 1}
    noise = render(scenes(8, grey | {"noise": 0.1})).astype(float) - render(scenes(8, grey))
    noise = noise[Painting(scenes(8, grey)).masks() == 0]
    assert noise.std() == pytest.approx(25.5, rel=0.02)
    assert abs(noise.mean()) < 0.3
    assert abs(np.corrcoef(noise[:, 0], noise[:, 1])[0, 1]) < 0.02


def test_blur_matches_scipy():
    sharp, blurred = (render(scenes(3, {"blur": blur}, image_size=256)) for blur in (0, 1.5))
    expected = ndimage.gaussian_filter(sharp.astype(float), (0, 1.5, 1.5, 0), mode="nearest")
    assert np.abs(blurred - expected).max() < 1


def test_no_entry_of_the_rotation_table_is_near_a_rounding_tie():
    assert min(abs(math.cos(math.radians(degrees)) * 2**14 % 1 - 0.5) for degrees in range(360)) > 1e-6


def test_pixels_and_labels_are_pinned(tiny, tmp_path):
    assert tiny.digest == TINY_DIGEST
    assert generate(EVERY_SHIFT, tmp_path).digest == EVERY_SHIFT_DIGEST


def test_a_generic_cpu_draws_the_same(tmp_path):
    script = f"import elements_gen as g; print(g.generate('tiny', 'a').digest, g.generate({EVERY_SHIFT!r}, 'b').digest)"
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path / "numba")}
    environment |= {"NUMBA_BOUNDSCHECK": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True)
    assert printed.split() == [TINY_DIGEST, EVERY_SHIFT_DIGEST]


def test_an_id_ends_in_the_hash_of_its_pixels(tiny):
    image = next(tiny.images("task", "test", redraw=False))[5]
    assert (
        tiny.table("task", "test", ["id"])["id"][5].as_py()
        == f"task/test/5-{xxhash.xxh3_128_hexdigest(image.tobytes())[:8]}"
    )
