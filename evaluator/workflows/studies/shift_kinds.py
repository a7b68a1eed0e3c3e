"""The kinds of shift that the studies draw their auxiliary domains from."""

import shutil
from pathlib import Path
from typing import Any

import matplotlib

from elements_gen import Vocabulary


def shift_kinds(vocabulary: Vocabulary, work: Path) -> dict[str, list[dict[str, Any]]]:
    """For each kind, the settings of a domain at each strength. A photo is put into the folder `work`.

    A look that defines a group of concepts cannot be shifted, so those kinds are left out.
    """
    photos = work / "photos"
    photos.mkdir(exist_ok=True)
    shutil.copy(Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg"), photos)  # in the public domain
    shapes, colors, textures, *_ = vocabulary.groups
    pairs = list(zip(colors, shapes, strict=False))
    kinds: dict[str, list[dict[str, Any]]] = {
        "ground": [{"background": "#c0c0c0"}, {"background": "#282828"}],
        "gradient": [{"background": {"gradient": "#404040"}}],
        "clutter": [{"background": {"clutter": strokes}} for strokes in (20, 120)],
        "photos": [{"background": {"photos": photos, "strength": strength}} for strength in (0.3, 0.7)],
        "size": [{"size": [0.16, 0.19]}, {"size": [0.38, 0.48]}],
        "count": [{"objects": 1}, {"objects": 8}],
        "rotation": [{"rotation": 8}, {"rotation": [15, 22]}],
        "brightness": [{"brightness": [0.25, 0.4]}],
        "hue": [{"hue_drift": [20, 28]}],
        "texture_scale": [{"texture_scale": scale} for scale in (1.4, 2)],
        "faint": [{"texture_contrast": contrast} for contrast in (0.5, 0.15)],
        "close_colors": [{"color_contrast": 0.3}],
        "position": [{"position": "left", "objects": 3}],
        "noise": [{"noise": noise} for noise in (0.016, 0.1, 0.3)],
        "blur": [{"blur": blur} for blur in (0.5, 0.7)],
        "frequency": [{"frequencies": {shapes[0]: 0.85, colors[0]: 0.85}}],
        "correlation": [
            {"correlations": [{"given": color, "then": shape, "rate": 0.9} for color, shape in pairs]},
            # A perfect confound, in which every concept still appears.
            {"correlations": [{"given": a, "then": b, "rate": 1} for pair in pairs[:2] for a, b in (pair, pair[::-1])]},
        ],
        "held_out": [{"hold_out": [list(pair) for pair in pairs]}],
        "tie": [{"texture_contrast": 0.15, "ties": [{"when": textures[-1], "look": {"background": "#404040"}}]}],
        "probe": [{"probe": "forall"}, {"probe": "exists"}, {"probe": "exists", "carriers": 2}],
        "ood": [{"objects": 1, "size": [0.5, 0.8], "background": "#282828", "noise": 0.1}],
    }
    return {
        kind: shifts for kind, shifts in kinds.items() if not _looks_set_by(shifts) & vocabulary.defined_looks.keys()
    }


def _looks_set_by(shifts: list[dict[str, Any]]) -> set[str]:
    looks = [*shifts, *(tie["look"] for shift in shifts for tie in shift.get("ties", ()))]
    return {key for look in looks for key in look}
