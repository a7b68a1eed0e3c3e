"""Small scenarios for tests."""

from elements_gen import SceneDataset, load_scenario

SHAPES = ["square", "circle", "triangle", "plus", "cross"]
COLORS = ["red", "green", "blue", "yellow", "cyan", "magenta"]
TEXTURES = ["solid", "spots_random", "spots_regular", "spots_polka", "spots_chequerboard"]
TEXTURES += ["stripes_horizontal", "stripes_vertical", "stripes_diagonal", "stripes_diagonal_alt"]
EVERYTHING = {"shape": SHAPES, "color": COLORS, "texture": TEXTURES}


def small(task=None, **rest):
    return {"name": "small", "image_size": 64, "task": {"splits": {"train": 40}} | (task or {})} | rest


def scenes(rows, task=None, **rest):
    return SceneDataset(load_scenario(small(task, **rest))).scenes(range(rows))
