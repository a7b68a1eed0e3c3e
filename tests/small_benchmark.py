"""The built-in scenarios shrunk to a few rows, frozen datasets included, so that any command runs in a moment."""

import yaml

from elements_gen import builtin_scenarios, generate
from evaluator.leaderboard.benchmarks import DIGESTS

MOST_ROWS = 108
HOSTILE = '=1+1;<img src=x onerror="window.hacked=1">$x^$'


def _shrunk(value, key=None):
    if key == "splits":
        return {split: min(rows, MOST_ROWS * (2 if split == "train" else 1)) for split, rows in value.items()}
    if key == "image_size":
        return min(value, 128)
    return {name: _shrunk(item, name) for name, item in value.items()} if isinstance(value, dict) else value


def shrink_builtins(patch, folder):
    (folder / "specs").mkdir()
    for name, path in builtin_scenarios().items():
        (folder / "specs" / f"{name}.yaml").write_text(
            yaml.safe_dump(_shrunk(yaml.safe_load(path.read_text())), sort_keys=False)
        )
    patch.setattr("elements_gen.scenario.loading.files", lambda _: folder / "specs")
    patch.setenv("ELEMENTS_CACHE", str(folder / "cache"))
    for name in DIGESTS:
        patch.setitem(DIGESTS, name, generate(name, folder / "cache" / "benchmark-1" / name).digest)
