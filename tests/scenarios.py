"""Small scenarios for tests."""

from elements_gen import SceneDataset, load_scenario

SHAPES = ["square", "circle", "triangle", "plus", "cross"]
COLORS = ["red", "green", "blue", "yellow", "cyan", "magenta"]
TEXTURES = ["solid", "spots_random", "spots_regular", "spots_polka", "spots_chequerboard"]
TEXTURES += ["stripes_horizontal", "stripes_vertical", "stripes_diagonal", "stripes_diagonal_alt"]
EVERYTHING = {"shape": SHAPES, "color": COLORS, "texture": TEXTURES}

KITE = [[0.5, 0], [0.9, 0.35], [0.5, 1], [0.1, 0.35]]
STAR = [[0.5, 0], [0.65, 0.33], [1, 0.38], [0.74, 0.63], [0.81, 1], [0.5, 0.81], [0.19, 1], [0.26, 0.63], [0, 0.38]]
STAR += [[0.35, 0.33]]
OWN_GROUPS = {
    "scale": {"small": {"size": [0.16, 0.18]}, "large": {"size": [0.22, 0.24]}},
    "number": {"few": {"objects": [1, 2]}, "many": {"objects": [3, 4]}},
    "side": {"west": {"position": "left"}, "east": {"position": "right"}},
    "shade": {"dim": {"brightness": [0.4, 0.5]}, "bright": {"brightness": [0.9, 1]}},
    "ground": {"day": {"background": ["#fff", "#eee"]}, "night": {"background": "#111"}},
}
XOR = {"odd": {"any": [{"all": ["red", {"not": "triangle"}]}, {"all": ["triangle", {"not": "red"}]}]}}
XOR |= {"even": "otherwise"}


def small(task=None, **rest):
    return {"name": "small", "image_size": 64, "task": {"splits": {"train": 40}} | (task or {})} | rest


def scenes(rows, task=None, **rest):
    return SceneDataset(load_scenario(small(task, **rest))).scenes(range(rows))
